//! Reference data that rules look up by key.

use std::{
    borrow::Cow,
    fmt,
    hash::{BuildHasher, Hash, Hasher},
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use serde::Serialize;

use super::Comparison;
use crate::{Kind, Span, Text, Value, from_serde::read_fields, networks::Networks};

/// What `table Name { … } by …` declares. `Rules::table` gives one, from which a [`Table`] is made.
#[derive(Clone, Debug, PartialEq)]
pub struct TableSchema {
    /// The table's name.
    #[doc(hidden)]
    pub name: Text,
    /// Those of the key come first, in its order.
    #[doc(hidden)]
    pub fields: Vec<(Text, Kind)>,
    /// How many fields the key has.
    #[doc(hidden)]
    pub key_width: usize,
    /// Whether the rules take its keys for networks.
    #[doc(hidden)]
    pub holds_networks: bool,
    /// The fields that the rules use where no list can stand.
    #[doc(hidden)]
    pub single_fields: Vec<Text>,
    /// What `from` names, beside the rules.
    #[doc(hidden)]
    pub file: Option<PathBuf>,
}

/// Why a table cannot be made or used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("table `{table}`: {cause}")]
pub struct TableError {
    table: Text,
    cause: String,
}

impl TableError {
    #[doc(hidden)]
    pub fn new(table: &str, cause: impl fmt::Display) -> Self {
        Self { table: table.into(), cause: cause.to_string() }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn in_file(self, path: &std::path::Path) -> Self {
        Self { cause: format!("{}: {}", path.display(), self.cause), ..self }
    }
}

impl TableSchema {
    /// The table's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file that `from` names, as a path from where the rules were read.
    pub fn file(&self) -> Option<&std::path::Path> {
        self.file.as_deref()
    }

    /// A table of the host's own structs or maps. Fields that are not declared are left out, as is a row whose key is missing.
    ///
    /// # Errors
    ///
    /// If a value is not of its declared kind, two rows have one key, or a key that must be a network is none.
    pub fn rows(&self, rows: impl IntoIterator<Item = impl Serialize>) -> Result<Table, TableError> {
        let (mut builder, names) =
            (self.builder(), self.fields.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>());
        for (row, number) in rows.into_iter().zip(1..) {
            let values =
                read_fields(&row, &names).map_err(|cause| self.error(format_args!("row {number}: {cause}")))?;
            builder.add(number, values)?;
        }
        builder.finish()
    }

    /// Starts a table with no rows.
    #[doc(hidden)]
    pub fn builder(&self) -> TableBuilder {
        TableBuilder {
            schema: self.clone(),
            cells: Vec::new(),
            numbers: Vec::new(),
            lists: vec![None; self.fields.len()],
        }
    }

    #[doc(hidden)]
    pub fn error(&self, cause: impl fmt::Display) -> TableError {
        TableError::new(&self.name, cause)
    }
}

/// Takes the rows of a table one by one.
#[derive(Debug)]
pub struct TableBuilder {
    schema: TableSchema,
    cells: Vec<Value>,
    /// What messages call each row.
    numbers: Vec<u64>,
    lists: Vec<Option<u64>>,
}

/// A value as its declared kind, unless it is of another.
fn converted(value: Value, kind: Kind) -> Result<Value, Value> {
    let other = match (&value, kind) {
        _ if value.kind().is_none_or(|own| own == kind) => return Ok(value),
        (Value::List(list), _) => {
            return list.iter().map(|item| converted(item.clone(), kind)).collect::<Result<_, _>>().map(Value::List);
        }
        (_, Kind::Int) if value.is_wide_number() => return Ok(value),
        (_, Kind::Int) => value.number().and_then(|number| number.as_i64()).map(Value::Int),
        (_, Kind::Float) => value.as_f64().map(Value::Float),
        (_, Kind::Text) => value.spelling().map(|text| (*text).into()),
        (_, Kind::Time) => value.as_time().map(Value::Time),
        (_, Kind::Duration) => Span::of(&value).ok().map(Value::Duration),
        _ => None,
    };
    other.ok_or(value)
}

impl TableBuilder {
    /// Adds a row with a value for each field of the schema.
    pub fn add(&mut self, number: u64, values: impl IntoIterator<Item = Value>) -> Result<(), TableError> {
        let (schema, start) = (&self.schema, self.cells.len());
        for (place, (value, (name, kind))) in values.into_iter().zip(&schema.fields).enumerate() {
            let refusal = |value: Value, why| {
                schema.error(format_args!("row {number}: `{name}` holds {:?}, {why}", value.to_string()))
            };
            if value.is_list() && place < schema.key_width {
                return Err(refusal(value, "but a key cannot be a list".to_owned()));
            }
            self.cells
                .push(converted(value, *kind).map_err(|value| refusal(value, format!("but it is declared `{kind}`")))?);
        }
        if self.cells[start..][..schema.key_width].iter().any(Value::is_missing) {
            self.cells.truncate(start);
        } else {
            self.numbers.push(number);
            for (first, _) in self.lists.iter_mut().zip(&self.cells[start..]).filter(|(_, cell)| cell.is_list()) {
                first.get_or_insert(number);
            }
        }
        Ok(())
    }

    /// Indexes the rows.
    pub fn finish(self) -> Result<Table, TableError> {
        let Self { schema, cells, numbers, lists } = self;
        let count = u32::try_from(numbers.len()).map_err(|_| schema.error("it has more than 4 billion rows"))?;
        let mut index = HashTable::with_capacity(numbers.len());
        let rows = Rows {
            schema,
            cells,
            lists,
            index: HashTable::new(),
            hasher: RandomState::default(),
            networks: OnceLock::new(),
        };
        for row in 0..count {
            let (key, hash_of) = (rows.key(row), |&row: &u32| rows.hash(rows.key(row)).unwrap_or(0));
            let hash = hash_of(&row);
            if let Some(&first) = index.find(hash, |&other| rows.has_key(other, key)) {
                let key: Vec<_> = key.iter().map(|value| format!("{:?}", value.to_string())).collect();
                let (first, second, key) = (numbers[first as usize], numbers[row as usize], key.join(", "));
                return Err(rows.schema.error(format_args!("rows {first} and {second} have the same key, {key}")));
            }
            index.insert_unique(hash, row, hash_of);
        }
        let table = Table(Arc::new(Rows { index, ..rows }));
        table.check_fits(&table.0.schema).map(|()| table)
    }
}

/// The rows of a table, indexed by key. Making one takes time; handing it to an engine does not. Clones share the rows.
#[derive(Clone)]
pub struct Table(Arc<Rows>);

struct Rows {
    schema: TableSchema,
    /// Row by row.
    cells: Vec<Value>,
    /// For each field, the first row in which it is a list.
    lists: Vec<Option<u64>>,
    index: HashTable<u32>,
    hasher: RandomState,
    /// Its keys as networks, or why one is none.
    networks: OnceLock<Result<Networks, String>>,
}

/// The same for a text and for each number that equals it.
#[inline]
fn unpadded(value: &Value) -> Option<Cow<'_, str>> {
    match value.as_str() {
        Some(text)
            if text.ends_with('0')
                && text.contains('.')
                && let Some(number) = value.equal_number() =>
        {
            Some(number.spelling()?.into_owned().into())
        }
        _ => value.spelling(),
    }
}

impl Rows {
    #[inline]
    fn row(&self, row: u32) -> &[Value] {
        &self.cells[row as usize * self.schema.fields.len()..][..self.schema.fields.len()]
    }

    fn key(&self, row: u32) -> &[Value] {
        &self.row(row)[..self.schema.key_width]
    }

    #[inline]
    fn has_key(&self, row: u32, key: &[Value]) -> bool {
        self.row(row).iter().zip(key).all(|(own, other)| Comparison::Equal.apply(own, other) == Some(true))
    }

    /// The same for keys that are equal under `=`. None for one that can equal no row's.
    #[inline]
    fn hash(&self, key: &[Value]) -> Option<u64> {
        let mut hasher = self.hasher.build_hasher();
        for (value, (_, kind)) in key.iter().zip(&self.schema.fields) {
            match kind {
                _ if value.is_list() => return None,
                Kind::Text => unpadded(value)?.hash(&mut hasher),
                Kind::Time => value.as_time()?.hash(&mut hasher),
                _ => value.equal_number().as_ref().unwrap_or(value).hash(&mut hasher),
            }
        }
        Some(hasher.finish())
    }
}

impl Table {
    /// The name that it was made for.
    pub fn name(&self) -> &str {
        &self.0.schema.name
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.0.index.len()
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The values of the row with this key: first those of the key, then the others as declared.
    #[inline]
    pub fn get(&self, key: &[Value]) -> Option<&[Value]> {
        let rows = &*self.0;
        (key.len() == rows.schema.key_width).then_some(())?;
        rows.index.find(rows.hash(key)?, |&row| rows.has_key(row, key)).map(|&row| rows.row(row))
    }

    /// The values of each row, in that order.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[Value]> {
        (0..self.len() as u32).map(|row| self.0.row(row))
    }

    pub(crate) fn key_width(&self) -> usize {
        self.0.schema.key_width
    }

    /// A checksum of its rows, which is the same in every process.
    #[doc(hidden)]
    pub fn checksum(&self) -> u32 {
        postcard::to_stdvec(&self.0.cells).map_or(0, |bytes| crc32fast::hash(&bytes))
    }

    pub(crate) fn networks(&self) -> Result<&Networks, &String> {
        let parse = |row| {
            let text = self.0.key(row)[0].as_str().unwrap_or_default();
            text.parse().map_err(|cause| format!("the key {text:?} is not a network: {cause}"))
        };
        self.0
            .networks
            .get_or_init(|| (0..self.len() as u32).map(parse).collect::<Result<_, _>>().map(Networks::new))
            .as_ref()
    }

    /// Checks that it can stand for the table of some rules.
    pub(crate) fn check_fits(&self, schema: &TableSchema) -> Result<(), TableError> {
        if (&self.0.schema.fields, self.0.schema.key_width) != (&schema.fields, schema.key_width) {
            return Err(schema.error("these rows were made for another declaration of it"));
        }
        for ((name, _), row) in schema.fields.iter().zip(&self.0.lists) {
            if let Some(row) = row.filter(|_| schema.single_fields.contains(name)) {
                let why = "but the rules use it in a key, in arithmetic or in a function that takes no list";
                return Err(schema.error(format_args!("row {row}: `{name}` holds a list, {why}")));
            }
        }
        schema.holds_networks.then(|| self.networks()).transpose().map(drop).map_err(|cause| schema.error(cause))
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("name", &self.name()).field("rows", &self.len()).finish()
    }
}
