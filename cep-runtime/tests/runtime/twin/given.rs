//! A rules file with the values of its parameters and the rows of its tables.

use std::collections::BTreeMap;

use cep_automata::syntax::{self, ExprKind, FieldType, File, Literal, TableDeclaration};
use cep_core::{Kind, Value, expr::Comparison};

pub type Row = BTreeMap<String, Value>;

pub struct Given {
    pub file: File,
    pub rows: BTreeMap<String, Vec<Row>>,
}

impl Given {
    pub fn parse(text: &str) -> Self {
        Self { file: syntax::parse(text).unwrap(), rows: BTreeMap::new() }
    }

    /// Gives a parameter a value, as `--set` writes it.
    pub fn set(&mut self, name: &str, written: &str) {
        let parameter = self.file.parameters.iter_mut().find(|it| it.name.value == name).unwrap();
        parameter.value.value = match &parameter.value.value {
            ExprKind::Literal(Literal(Value::Text(_))) => ExprKind::Literal(Literal(written.into())),
            _ => syntax::parse(&format!("let it = {written}")).unwrap().lets.remove(0).value.value,
        };
    }

    /// Gives a table its rows, from JSON Lines or from CSV with no quotes.
    pub fn fill(&mut self, name: &str, text: &str) {
        let fields = &self.table(name).fields;
        let cell = |(name, cell): (&str, &str)| {
            let value = match fields.iter().find(|field| field.name.value == name)?.field_type.value {
                _ if cell.is_empty() => return None,
                FieldType::Plain(Kind::Text) => cell.into(),
                FieldType::Plain(Kind::Float) => cell.parse::<f64>().unwrap().into(),
                _ => serde_json::from_str(cell).unwrap(),
            };
            Some((name.to_owned(), value))
        };
        let rows = match text.split_once('\n').filter(|_| !text.starts_with('{')) {
            Some((header, lines)) => {
                lines.lines().map(|line| header.split(',').zip(line.split(',')).filter_map(cell).collect()).collect()
            }
            None => text.lines().map(|line| serde_json::from_str(line).unwrap()).collect(),
        };
        self.rows.insert(name.to_owned(), rows);
    }

    fn table(&self, name: &str) -> &TableDeclaration {
        self.file.tables.iter().find(|table| table.name.value == name).unwrap()
    }

    /// The row with a key, found by trying each.
    pub fn row(&self, name: &str, key: &[Value]) -> Option<&Row> {
        let has = |row: &Row, field: &str, value| row.get(field).and_then(|own| Comparison::Equal.apply(own, value));
        let parts = || self.table(name).key.iter().zip(key);
        self.rows[name].iter().find(|row| parts().all(|(field, value)| has(row, field, value) == Some(true)))
    }

    /// The keys of a table with one key field; none if the name is not a table's.
    pub fn keys(&self, name: &str) -> Option<Vec<Value>> {
        let rows = self.rows.get(name)?;
        Some(rows.iter().filter_map(|row| row.get(self.table(name).key[0].as_str())).cloned().collect())
    }
}
