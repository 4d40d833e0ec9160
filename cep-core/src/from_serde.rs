//! Turns a host's own types into events, through serde.

mod flatten;
mod lists;
mod shapes;
mod targets;

use serde::Serialize;

pub(crate) use self::flatten::read_fields;
use self::{
    flatten::flatten,
    lists::Wanted,
    targets::{Columns, Row},
};
use crate::{Batch, ConvertError, Event, Schema, Text, Time, TimeUnit, Value};

/// An iterator that promises more values than this may still fail at the first.
const MOST_RESERVED: usize = 1 << 16;

/// Turns anything serialisable into an [`Event`], reusing memory from one to the next.
///
/// A struct or a map gives the fields, and an enum's variant name the type. Nested fields get
/// dotted names, and a sequence is a list. The time is ISO 8601 text, a `SystemTime`, a [`Time`] or a number.
///
/// ```
/// #[derive(serde::Serialize)]
/// enum Bank {
///     Login { time: u64, ok: bool },
/// }
///
/// # use cep_core::{EventConverter, Time};
/// let mut converter = EventConverter::new();
/// let event = converter.convert(&Bank::Login { time: 7, ok: true })?;
/// assert_eq!(event.event_type(), Some("Login"));
/// assert_eq!(event.time(), Time::from_secs(7));
/// # Ok::<(), cep_core::ConvertError>(())
/// ```
#[derive(Clone, Debug)]
pub struct EventConverter {
    time_unit: Option<TimeUnit>,
    row: Row,
    columns: Columns,
    prefix: String,
    /// That of the last batch.
    schema: Schema,
}

impl Default for EventConverter {
    fn default() -> Self {
        Self::new()
    }
}

impl EventConverter {
    /// A converter that reads the time from the field `time`.
    pub fn new() -> Self {
        let (row, columns) = (Row::new("time".into()), Columns::new("time".into()));
        Self { time_unit: None, row, columns, prefix: String::new(), schema: Schema::default() }
    }

    /// Reads the time from another field.
    #[must_use]
    pub fn time_field(mut self, name: impl Into<Text>) -> Self {
        let (name, wanted) = (name.into(), self.row.wanted.clone());
        (self.row, self.columns) = (Row::new(name.clone()), Columns::new(name));
        (self.row.wanted, self.columns.wanted) = (wanted.clone(), wanted);
        self
    }

    /// Makes lists only for these fields. The items of every sequence are still fields by their places.
    #[doc(hidden)]
    pub fn list_only(&mut self, fields: impl IntoIterator<Item = Text>) {
        let wanted = Wanted::only(fields);
        (self.row.wanted, self.columns.wanted) = (wanted.clone(), wanted);
    }

    /// Sets the unit of a numeric time, which is otherwise seconds, unless it looks like a finer epoch time.
    #[must_use]
    pub fn time_unit(mut self, unit: TimeUnit) -> Self {
        self.time_unit = Some(unit);
        self
    }

    /// Converts a value. The event is overwritten by the next call.
    ///
    /// # Errors
    ///
    /// If it is not a struct, a map or an enum of those, or has no time.
    #[inline]
    pub fn convert<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<&Event, ConvertError> {
        self.convert_mut(value).map(|event| &*event)
    }

    /// The same. The event may be swapped for any other that has no row, whose memory is then used.
    #[inline]
    #[doc(hidden)]
    pub fn convert_mut<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<&mut Event, ConvertError> {
        let row = &mut self.row;
        row.shapes.start();
        row.has_time = false;
        flatten(value, row, &mut self.prefix)?;
        row.shapes.update(&mut row.event.schema);
        if row.event.values.len() > row.event.schema.names().len() {
            row.event.values.truncate(row.event.schema.names().len());
        }
        row.event.time = time_of(row.has_time.then_some(&row.time), self.time_unit, &row.shapes.time_name)?;
        Ok(&mut row.event)
    }

    /// Converts many values, in the order given.
    ///
    /// # Errors
    ///
    /// As [`convert`](Self::convert), with the value's position.
    pub fn batch(&mut self, values: impl IntoIterator<Item = impl Serialize>) -> Result<Batch, ConvertError> {
        let (batch, outcome) = self.batch_until_error(values, 1);
        outcome.map(|()| batch)
    }

    /// Converts the values before the first that is no event. An error counts them from `first_row`.
    #[doc(hidden)]
    pub fn batch_until_error(
        &mut self,
        values: impl IntoIterator<Item = impl Serialize>,
        first_row: usize,
    ) -> (Batch, Result<(), ConvertError>) {
        let mut values = values.into_iter();
        let expected = values.size_hint().0.min(MOST_RESERVED);
        let (mut times, columns) = (Vec::with_capacity(expected), &mut self.columns);
        columns.clear();
        let outcome = values.try_for_each(|value| {
            columns.shapes.start();
            columns.has_time = false;
            flatten(&value, columns, &mut self.prefix)?;
            times.push(time_of(columns.has_time.then_some(&columns.time), self.time_unit, &columns.shapes.time_name)?);
            columns.end_row(expected);
            Ok(())
        });
        let outcome =
            outcome.map_err(|error: ConvertError| ConvertError(format!("row {}: {error}", first_row + times.len())));
        let (names, columns) = columns.take();
        if self.schema.names() != names {
            self.schema = Schema::new(names);
        }
        (Batch::assemble(self.schema.clone(), times, Vec::new(), columns), outcome)
    }
}

impl Batch {
    /// A host's own values as events, in the order given. [`EventConverter`] says how, and has the settings.
    ///
    /// ```
    /// #[derive(serde::Serialize)]
    /// struct Reading { time: u64, celsius: f64 }
    ///
    /// # use cep_core::Batch;
    /// let batch = Batch::from_events([Reading { time: 1, celsius: 20.5 }, Reading { time: 2, celsius: 21.0 }])?;
    /// assert_eq!(batch.event(1).get("celsius"), 21.0.into());
    /// # Ok::<(), cep_core::ConvertError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If one is not a struct, a map or an enum of those, or has no `time`.
    pub fn from_events(events: impl IntoIterator<Item = impl Serialize>) -> Result<Self, ConvertError> {
        EventConverter::new().batch(events)
    }
}

#[inline(always)]
fn time_of(value: Option<&Value>, unit: Option<TimeUnit>, name: &Text) -> Result<Time, ConvertError> {
    match value {
        Some(&Value::Int(count))
            if let Some(time) = unit.unwrap_or_else(|| TimeUnit::by_magnitude(count as f64)).time(count) =>
        {
            Ok(time)
        }
        other => other_time(other.unwrap_or(&Value::Missing), unit, name),
    }
}

#[inline(never)]
fn other_time(value: &Value, unit: Option<TimeUnit>, name: &str) -> Result<Time, ConvertError> {
    if value.is_missing() {
        return Err(ConvertError(format!("the event has no `{name}`; add it, or name another time field")));
    }
    TimeUnit::time_of(unit, value).map_err(|error| ConvertError(error.to_string()).in_field(name))
}
