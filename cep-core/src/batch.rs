//! Many events stored by column, which is the fast way into the engine.

use serde::{Deserialize, Serialize};

use crate::{Column, Event, EventRef, Schema, Time};

/// Events stored by column. A few thousand at a time is a good size.
///
/// ```
/// use cep_core::{Batch, Column, Time};
///
/// let batch = Batch::new(vec![Time::from_secs(1), Time::from_secs(2)])
///     .with_column("vessel", Column::from_iter(["v1", "v2"]))?
///     .with_column("speed", vec![11.5, 0.2])?;
/// assert_eq!(batch.event(1).get("speed"), 0.2.into());
/// # Ok::<(), cep_core::BatchError>(())
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Parts")]
pub struct Batch {
    schema: Schema,
    times: Vec<Time>,
    /// Empty until some event has a row; zero stands for none.
    rows: Vec<u64>,
    columns: Vec<Column>,
}

#[derive(Deserialize)]
struct Parts {
    schema: Schema,
    times: Vec<Time>,
    rows: Vec<u64>,
    columns: Vec<Column>,
}

/// Columns that do not fit together.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BatchError {
    /// A column is not as long as the times.
    #[error("column `{name}` has {len} values for {events} events")]
    Length {
        /// The column's name.
        name: String,
        /// Its length.
        len: usize,
        /// The number of times.
        events: usize,
    },
    /// The schema does not name each column.
    #[error("{names} field names for {columns} columns")]
    Width {
        /// The number of names.
        names: usize,
        /// The number of columns.
        columns: usize,
    },
}

impl Batch {
    /// Events at these times, with no fields yet.
    pub fn new(times: Vec<Time>) -> Self {
        Self { times, ..Self::default() }
    }

    /// Events with one column for each field of `schema`.
    pub fn from_columns(schema: &Schema, times: Vec<Time>, columns: Vec<Column>) -> Result<Self, BatchError> {
        if schema.names().len() != columns.len() {
            return Err(BatchError::Width { names: schema.names().len(), columns: columns.len() });
        }
        let batch = Self { schema: schema.clone(), times, rows: Vec::new(), columns };
        for (name, column) in schema.names().iter().zip(&batch.columns) {
            batch.check_length(name, column.len())?;
        }
        Ok(batch)
    }

    /// Adds or replaces a column. The one called `type` holds the events' types.
    pub fn with_column(mut self, name: &str, column: impl Into<Column>) -> Result<Self, BatchError> {
        let column = column.into();
        self.check_length(name, column.len())?;
        let index = self.column_index(name);
        self.columns[index] = column;
        Ok(self)
    }

    /// Sets each event's 1-based position in the input. Otherwise the engine numbers them as they arrive.
    pub fn with_rows(mut self, rows: Vec<u64>) -> Result<Self, BatchError> {
        self.check_length("row", rows.len())?;
        self.rows = rows;
        Ok(self)
    }

    fn check_length(&self, name: &str, len: usize) -> Result<(), BatchError> {
        if len == self.len() {
            return Ok(());
        }
        Err(BatchError::Length { name: name.to_owned(), len, events: self.len() })
    }

    /// The index of a column, which starts out all missing if it is new.
    fn column_index(&mut self, name: &str) -> usize {
        self.schema.index_of(name).unwrap_or_else(|| {
            self.schema = self.schema.with(name.into());
            self.columns.push(Column::missing(self.len()));
            self.columns.len() - 1
        })
    }

    /// Appends an event. Fields that the batch has not seen become new columns.
    pub fn push<'a>(&mut self, event: impl Into<EventRef<'a>>) {
        let (event, len) = (event.into(), self.len());
        if len == 0 && !self.schema.is_clone_of(event.schema()) {
            self.schema = event.schema().clone();
            self.columns.resize_with(self.schema.names().len(), Column::new);
        }
        if self.schema == *event.schema() {
            for (field, column) in self.columns.iter_mut().enumerate() {
                column.push(event.value(field));
            }
        } else {
            for (field, name) in event.schema().names().iter().enumerate() {
                let index = self.column_index(name);
                if self.columns[index].len() == len {
                    self.columns[index].push(event.value(field));
                }
            }
            self.columns.iter_mut().filter(|column| column.len() == len).for_each(Column::push_missing);
        }
        if event.row().is_some() || !self.rows.is_empty() {
            self.rows.resize(len, 0);
            self.rows.push(event.row().unwrap_or(0));
        }
        self.times.push(event.time());
    }

    /// Removes every event and keeps the memory.
    pub fn clear(&mut self) {
        self.times.clear();
        self.rows.clear();
        self.columns.iter_mut().for_each(Column::clear);
    }

    /// A new batch of the events at these indices, such as a range.
    #[must_use]
    pub fn select(&self, indices: impl IntoIterator<Item = usize>) -> Self {
        let columns = vec![Column::new(); self.columns.len()];
        let mut selected = Self { schema: self.schema.clone(), columns, ..Self::default() };
        indices.into_iter().for_each(|index| selected.push(self.event(index)));
        selected
    }

    /// The number of events.
    #[inline]
    pub fn len(&self) -> usize {
        self.times.len()
    }

    /// Whether there are no events.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    /// The names of the columns.
    #[inline]
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The events' times.
    #[inline]
    pub fn times(&self) -> &[Time] {
        &self.times
    }

    /// The position in the input of the event at an index, if it has one.
    #[inline]
    pub fn row(&self, index: usize) -> Option<u64> {
        self.rows.get(index).copied().filter(|&row| row != 0)
    }

    /// The columns, in the order of the schema.
    #[inline]
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The column with this name.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.get(self.schema.index_of(name)?)
    }

    /// The event at an index.
    ///
    /// # Panics
    ///
    /// If the index is past the end.
    #[inline]
    pub fn event(&self, index: usize) -> EventRef<'_> {
        assert!(index < self.len(), "event {index} of a batch of {}", self.len());
        EventRef::InBatch(self, index)
    }

    /// Every event, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = EventRef<'_>> {
        (0..self.len()).map(|index| EventRef::InBatch(self, index))
    }
}

impl TryFrom<Parts> for Batch {
    type Error = BatchError;

    fn try_from(parts: Parts) -> Result<Self, BatchError> {
        let batch = Self::from_columns(&parts.schema, parts.times, parts.columns)?;
        if parts.rows.is_empty() { Ok(batch) } else { batch.with_rows(parts.rows) }
    }
}

impl<'a> FromIterator<EventRef<'a>> for Batch {
    fn from_iter<I: IntoIterator<Item = EventRef<'a>>>(events: I) -> Self {
        let mut batch = Self::default();
        events.into_iter().for_each(|event| batch.push(event));
        batch
    }
}

impl<'a> FromIterator<&'a Event> for Batch {
    fn from_iter<I: IntoIterator<Item = &'a Event>>(events: I) -> Self {
        events.into_iter().map(EventRef::from).collect()
    }
}
