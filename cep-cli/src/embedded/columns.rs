//! Builds tables a row at a time, and reads them back.

use std::sync::Arc;

use anyhow::Result;
use arrow_schema::Schema;
use cep_core::arrow::{array_of, leaves};
use portent::{
    Column, TableSchema, Text, Time, Value,
    arrow::{
        RecordBatch,
        array::{ArrayRef, Int64Array, StringArray, TimestampNanosecondArray},
    },
};
use serde_json::Value as Json;

/// Stands for a time that is not known.
pub const NO_TIME: Time = Time::MIN;

/// Columns of any kind that are found by name. A row is missing in those in which it is not set.
#[derive(Clone, Default)]
pub struct NamedColumns(Vec<(Text, Column)>);

impl NamedColumns {
    /// With these first, even if they stay empty.
    pub fn of<'a>(names: impl IntoIterator<Item = &'a Text>) -> Self {
        let mut columns = Self::default();
        names.into_iter().for_each(|name| _ = columns.column(name));
        columns
    }

    #[inline]
    fn column(&mut self, name: &str) -> &mut Column {
        let place = self.0.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            self.0.push((name.into(), Column::new()));
            self.0.len() - 1
        });
        &mut self.0[place].1
    }

    /// Sets values of a row that comes after all the others.
    #[inline]
    pub fn set<'a>(&mut self, row: usize, values: impl IntoIterator<Item = (&'a str, &'a Value)>) {
        for (name, value) in values {
            let column = self.column(name);
            if column.len() <= row {
                (column.len()..row).for_each(|_| column.push_missing());
                column.push(value.clone());
            }
        }
    }

    /// Takes the columns of the same names.
    pub fn fill_from(&mut self, events: &portent::Batch) {
        for (name, column) in &mut self.0 {
            *column = events.column(name).cloned().unwrap_or_default();
        }
    }

    pub fn get(&self, row: usize, name: &str) -> Value {
        let found = self.0.iter().find(|(known, column)| known == name && row < column.len());
        found.map(|(_, column)| column.get(row)).unwrap_or_default()
    }
}

/// A table in the making. A user's column gives way to the table's own, as it does in CSV.
#[derive(Default)]
pub struct Table(Vec<(String, ArrayRef, Option<&'static str>)>);

impl Table {
    pub fn own(mut self, name: &str, array: ArrayRef) -> Self {
        self.0.push((name.into(), array, None));
        self
    }

    /// Adds columns of so many rows. One whose name is taken has that of the group before it.
    pub fn group(mut self, group: &'static str, columns: &NamedColumns, rows: usize) -> Self {
        for (name, column) in &columns.0 {
            let padded = (column.len() < rows).then(|| {
                let mut padded = column.clone();
                (column.len()..rows).for_each(|_| padded.push_missing());
                padded
            });
            self.0.push((name.to_string(), array_of(padded.as_ref().unwrap_or(column)).slice(0, rows), Some(group)));
        }
        self
    }

    pub fn finish(self) -> Result<RecordBatch> {
        if self.0.is_empty() {
            return Ok(RecordBatch::new_empty(Schema::empty().into()));
        }
        let mut taken: Vec<String> = self.0.iter().filter(|it| it.2.is_none()).map(|it| it.0.clone()).collect();
        let columns = self.0.into_iter().map(|(mut name, array, group)| {
            if let Some(group) = group {
                while taken.contains(&name) {
                    name = format!("{group}.{name}");
                }
                taken.push(name.clone());
            }
            (name, array, true)
        });
        Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
    }
}

pub fn times(times: &[Time]) -> ArrayRef {
    let nulls = times.contains(&NO_TIME).then(|| times.iter().map(|&time| time != NO_TIME).collect());
    let nanos = times.iter().map(|time| time.as_nanos()).collect();
    Arc::new(TimestampNanosecondArray::new(nanos, nulls).with_timezone("UTC"))
}

/// The position, from 0, of a row that is numbered from 1.
pub fn index(row: u64) -> i64 {
    row as i64 - 1
}

pub fn indices(rows: impl IntoIterator<Item = u64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(rows.into_iter().map(index)))
}

pub fn texts(texts: impl IntoIterator<Item = impl AsRef<str>>) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(texts))
}

/// A row for each JSON object. Nested objects give dotted names, and a list of anything but plain values is JSON text.
pub fn table_of(records: &[Json]) -> Result<RecordBatch> {
    fn plain(json: &Json) -> Option<Value> {
        Some(match json {
            Json::Null => Value::Missing,
            Json::Bool(truth) => (*truth).into(),
            Json::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Value::Int),
            Json::String(text) => text.as_str().into(),
            Json::Array(_) | Json::Object(_) => return None,
        })
    }

    fn add(columns: &mut NamedColumns, row: usize, name: &str, json: &Json) {
        let value = match json {
            Json::Object(members) => {
                let dot = if name.is_empty() { "" } else { "." };
                return members.iter().for_each(|(key, json)| add(columns, row, &format!("{name}{dot}{key}"), json));
            }
            Json::Array(items) => items.iter().map(plain).collect::<Option<Vec<_>>>().map(Value::from),
            _ => plain(json),
        };
        columns.set(row, [(name, &value.unwrap_or_else(|| json.to_string().into()))]);
    }

    let mut columns = NamedColumns::default();
    records.iter().enumerate().for_each(|(row, record)| add(&mut columns, row, "", record));
    Table::default().group("fields", &columns, records.len()).finish()
}

/// A table of the rules, with its rows.
pub fn table_of_rows(schema: &TableSchema, rows: &portent::Table) -> Result<RecordBatch> {
    let names = || schema.fields.iter().map(|(name, _)| name);
    let mut columns = NamedColumns::of(names());
    rows.rows().enumerate().for_each(|(row, values)| columns.set(row, names().map(Text::as_str).zip(values)));
    Table::default().group("fields", &columns, rows.len()).finish()
}

/// The values in each column of a table of results.
pub fn columns_of(table: &RecordBatch) -> Vec<Column> {
    leaves(table).iter().filter_map(|leaf| leaf.column()).collect()
}
