//! Many events stored by column, which is the fast way into the engine.

mod event_ref;

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub use self::event_ref::EventRef;
use crate::{Column, Event, Schema, Text, Time, column::Picks};

/// Events stored by column. A few thousand at a time is a good size.
///
/// ```
/// # use cep_core::{Batch, Time};
/// let batch = Batch::new(vec![Time::from_secs(1), Time::from_secs(2)])
///     .with_column("vessel", vec!["v1", "v2"])?
///     .with_column("speed", vec![11.5, 0.2])?;
/// assert_eq!(batch.event(1).get("speed"), 0.2.into());
/// # Ok::<(), cep_core::BatchError>(())
/// ```
///
/// Clones share their memory, and the engine keeps one for as long as that saves it copying events.
/// Text formats such as JSON hold it as a list of [`Event`]s.
#[derive(Clone, Debug, Default)]
pub struct Batch(Arc<BatchParts>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct BatchParts {
    schema: Schema,
    times: Vec<Time>,
    /// Empty until some event has a row; zero stands for none.
    rows: Vec<u64>,
    columns: Vec<Column>,
}

/// Columns that do not fit together.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BatchError {
    /// A column is not as long as the times.
    #[error("column `{name}` has {len} values for {events} events")]
    #[non_exhaustive]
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
    #[non_exhaustive]
    Width {
        /// The number of names.
        names: usize,
        /// The number of columns.
        columns: usize,
    },
}

impl BatchParts {
    fn check_length(&self, name: &str, len: usize) -> Result<(), BatchError> {
        if len == self.times.len() {
            return Ok(());
        }
        Err(BatchError::Length { name: name.to_owned(), len, events: self.times.len() })
    }

    fn checked(self) -> Result<Batch, BatchError> {
        let names = self.schema.names();
        if names.len() != self.columns.len() {
            return Err(BatchError::Width { names: names.len(), columns: self.columns.len() });
        }
        names.iter().zip(&self.columns).try_for_each(|(name, column)| self.check_length(name, column.len()))?;
        if !self.rows.is_empty() {
            self.check_length("row", self.rows.len())?;
        }
        Ok(Batch(Arc::new(self)))
    }

    /// The index of a column, which starts out all missing if it is new.
    fn column_index(&mut self, name: &str) -> usize {
        self.schema.index_of(name).unwrap_or_else(|| {
            self.schema = self.schema.with(name.into());
            self.columns.push(Column::missing(self.times.len()));
            self.columns.len() - 1
        })
    }

    fn push(&mut self, event: EventRef<'_>) {
        let len = self.times.len();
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

    fn emptied(&self) -> Self {
        Self { schema: self.schema.clone(), columns: vec![Column::new(); self.columns.len()], ..Self::default() }
    }
}

impl Batch {
    /// Events at these times, with no fields yet.
    pub fn new(times: Vec<Time>) -> Self {
        Self(Arc::new(BatchParts { times, ..BatchParts::default() }))
    }

    /// Events with one column for each field of `schema`.
    ///
    /// # Errors
    ///
    /// If the columns are not as many as the fields, or not as long as the times.
    pub fn from_columns(schema: &Schema, times: Vec<Time>, columns: Vec<Column>) -> Result<Self, BatchError> {
        BatchParts { schema: schema.clone(), times, rows: Vec::new(), columns }.checked()
    }

    /// Adds or replaces a column. The one called `type` holds the events' types.
    ///
    /// # Errors
    ///
    /// If it is not as long as the times.
    pub fn with_column(mut self, name: &str, column: impl Into<Column>) -> Result<Self, BatchError> {
        let (parts, column) = (Arc::make_mut(&mut self.0), column.into());
        parts.check_length(name, column.len())?;
        let index = parts.column_index(name);
        parts.columns[index] = column;
        Ok(self)
    }

    /// Sets each event's 1-based position in the input. Otherwise the engine numbers them as they arrive.
    ///
    /// # Errors
    ///
    /// If they are not as many as the times.
    pub fn with_rows(mut self, rows: Vec<u64>) -> Result<Self, BatchError> {
        self.0.check_length("row", rows.len())?;
        Arc::make_mut(&mut self.0).rows = rows;
        Ok(self)
    }

    /// Appends an event. Fields that the batch has not seen become new columns.
    pub fn push<'a>(&mut self, event: impl Into<EventRef<'a>>) {
        Arc::make_mut(&mut self.0).push(event.into());
    }

    /// Removes every event, and keeps the memory unless it is shared.
    pub fn clear(&mut self) {
        let Some(parts) = Arc::get_mut(&mut self.0) else { return self.0 = Arc::new(self.0.emptied()) };
        parts.times.clear();
        parts.rows.clear();
        parts.columns.iter_mut().for_each(Column::clear);
    }

    /// A new batch of the events at these indices, such as a range.
    ///
    /// # Panics
    ///
    /// If an index is past the end.
    #[must_use]
    pub fn select(&self, indices: impl IntoIterator<Item = usize>) -> Self {
        let (BatchParts { times, rows, .. }, indices) = (&*self.0, Vec::from_iter(indices));
        let picks = indices.iter().map(|&index| (0, index));
        let rows = if rows.is_empty() { Vec::new() } else { indices.iter().map(|&index| rows[index]).collect() };
        Self::interleave(&[self], picks, indices.iter().map(|&index| times[index]).collect(), rows)
    }

    /// A new batch of the events picked from some others, with these times and rows, and every field that any has.
    pub(crate) fn interleave(sources: &[&Self], picks: impl Picks, times: Vec<Time>, rows: Vec<u64>) -> Self {
        let mut schema = sources[0].schema().clone();
        for source in sources.iter().filter(|source| source.schema() != sources[0].schema()) {
            let more: Vec<_> = source.schema().names().iter().filter(|name| schema.index_of(name).is_none()).collect();
            if !more.is_empty() {
                schema = Schema::new(schema.names().iter().chain(more));
            }
        }
        let are_alike: Vec<_> = sources.iter().map(|source| *source.schema() == schema).collect();
        let column = |(index, name): (usize, &Text)| {
            let sources = sources.iter().zip(&are_alike);
            let columns = sources
                .map(|(source, &is_alike)| if is_alike { source.columns().get(index) } else { source.column(name) });
            Column::interleave(&Vec::from_iter(columns), picks.clone())
        };
        let columns = schema.names().iter().enumerate().map(column).collect();
        Self::assemble(schema, times, rows, columns)
    }

    /// A batch of parts that are known to fit together.
    pub(crate) fn assemble(schema: Schema, times: Vec<Time>, rows: Vec<u64>, columns: Vec<Column>) -> Self {
        debug_assert!(
            columns.len() == schema.names().len() && columns.iter().all(|column| column.len() == times.len())
        );
        Self(Arc::new(BatchParts { schema, times, rows, columns }))
    }

    /// The number of events.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.times.len()
    }

    /// Whether there are no events.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.times.is_empty()
    }

    /// The names of the columns.
    #[inline]
    pub fn schema(&self) -> &Schema {
        &self.0.schema
    }

    /// The events' times.
    #[inline]
    pub fn times(&self) -> &[Time] {
        &self.0.times
    }

    /// The position in the input of the event at an index, if it has one.
    #[inline]
    pub fn row(&self, index: usize) -> Option<u64> {
        self.0.rows.get(index).copied().filter(|&row| row != 0)
    }

    /// The position of the first event in a range, if each of the others has the next.
    #[doc(hidden)]
    pub fn consecutive_rows(&self, range: std::ops::Range<usize>) -> Option<u64> {
        let rows = self.0.rows.get(range)?;
        let first = rows.first().copied().filter(|&row| row != 0)?;
        let strays =
            rows.iter().enumerate().fold(0, |bits, (offset, row)| bits | row ^ first.wrapping_add(offset as u64));
        (strays == 0).then_some(first)
    }

    /// Whether any event may have a position in the input.
    pub(crate) fn has_rows(&self) -> bool {
        !self.0.rows.is_empty()
    }

    /// The columns, in the order of the schema.
    #[inline]
    pub fn columns(&self) -> &[Column] {
        &self.0.columns
    }

    /// The column with this name.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.0.columns.get(self.0.schema.index_of(name)?)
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

impl Serialize for Batch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_seq(self.iter()) } else { self.0.serialize(serializer) }
    }
}

impl<'de> Deserialize<'de> for Batch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return Ok(Vec::<Event>::deserialize(deserializer)?.iter().collect());
        }
        BatchParts::deserialize(deserializer)?.checked().map_err(de::Error::custom)
    }
}

impl<'a> Extend<EventRef<'a>> for Batch {
    fn extend<I: IntoIterator<Item = EventRef<'a>>>(&mut self, events: I) {
        let parts = Arc::make_mut(&mut self.0);
        events.into_iter().for_each(|event| parts.push(event));
    }
}

impl<'a> FromIterator<EventRef<'a>> for Batch {
    fn from_iter<I: IntoIterator<Item = EventRef<'a>>>(events: I) -> Self {
        let mut batch = Self::default();
        batch.extend(events);
        batch
    }
}

impl<'a> FromIterator<&'a Event> for Batch {
    fn from_iter<I: IntoIterator<Item = &'a Event>>(events: I) -> Self {
        events.into_iter().map(EventRef::from).collect()
    }
}
