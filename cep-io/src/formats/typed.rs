//! Reads Arrow's typed columns as records, with dotted names for nested fields.

use std::ops::Range;

use arrow_array::RecordBatch;
use cep_core::{Column, Text, Value, arrow::leaves};

use super::{ColumnarRecords, NextRecord, Record, Records};
use crate::{ErrorKind, ReadError, ReadOptions, limits, names::WantedFields};

/// The name of each column that can be read, and whether it holds local times.
pub fn readable_columns(
    empty: &RecordBatch,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Result<Vec<(Text, bool)>, ReadError> {
    let (asked, mut columns) = (WantedFields::only(options.fields.iter().map(|field| field.name.as_str())), Vec::new());
    for leaf in leaves(empty) {
        let unread = || format!("`{}` is of the type {}, which cannot be read", leaf.name, leaf.field.data_type());
        match leaf.column() {
            Some(_) => columns.push((leaf.name.clone(), leaf.is_local())),
            None if asked.admits(&leaf.name) => return Err(ReadError::new(ErrorKind::Options, unread())),
            None => notes.extend(options.all_fields.then(unread)),
        }
    }
    if columns.len() > limits::COLUMNS { Err(ReadError::too_wide()) } else { Ok(columns) }
}

/// A column for each of these names, from a batch that has some of them, in the same order.
pub fn columns_of(batch: &RecordBatch, names: &[Text]) -> Vec<Column> {
    let (mut columns, mut place) = (vec![Column::missing(batch.num_rows()); names.len()], 0);
    for (name, column) in leaves(batch).iter().filter_map(|leaf| Some((&leaf.name, leaf.column()?))) {
        place += names[place..].iter().position(|known| known == name).unwrap_or(0);
        columns[place] = column;
    }
    columns
}

/// Records whose columns `decode` gives some rows at a time, one for each of the names that it is shown.
pub struct Typed<F> {
    decode: F,
    names: Vec<Text>,
    columns: Vec<Column>,
    unread: Range<usize>,
    row: Vec<Value>,
}

impl<F: FnMut(&[Text]) -> Result<Option<Vec<Column>>, ReadError>> Typed<F> {
    pub fn new(columns: &[(Text, bool)], decode: F) -> Self {
        let names = columns.iter().map(|(name, _)| name.clone()).collect();
        Self { decode, names, columns: Vec::new(), unread: 0..0, row: Vec::new() }
    }

    /// Decodes more rows if none is left. It leaves none at the end of the input.
    fn refill(&mut self) -> Result<(), ReadError> {
        while self.unread.is_empty()
            && let Some(columns) = (self.decode)(&self.names)?
        {
            (self.unread, self.columns) = (0..columns.first().map_or(0, Column::len), columns);
        }
        Ok(())
    }
}

impl<F: FnMut(&[Text]) -> Result<Option<Vec<Column>>, ReadError> + Send> Records for Typed<F> {
    fn take_block(
        &mut self,
        rows: usize,
        read: &mut dyn FnMut(&ColumnarRecords<'_>) -> usize,
    ) -> Result<(usize, usize), ReadError> {
        self.refill()?;
        let rows = self.unread.start..self.unread.end.min(self.unread.start.saturating_add(rows));
        let taken = if rows.is_empty() { 0 } else { read(&ColumnarRecords::Typed(&self.columns, rows)) };
        self.unread.start += taken;
        Ok((taken, 0))
    }

    fn next(&mut self) -> Result<NextRecord<'_>, ReadError> {
        self.refill()?;
        let Some(row) = self.unread.next() else { return Ok(NextRecord::End) };
        self.row.clear();
        self.row.extend(self.columns.iter().map(|column| column.get(row)));
        Ok(NextRecord::Record(Record { names: &self.names, values: &self.row, ..Record::default() }))
    }
}
