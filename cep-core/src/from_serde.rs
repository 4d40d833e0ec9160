//! Turns a host's own types into events, through serde.

mod flatten;

use std::fmt;

use serde::Serialize;

use self::flatten::Fields;
use crate::{Batch, Event, Schema, Text, Time, TimeUnit};

/// Hosts with more shapes of event than this still work, but more slowly.
const REMEMBERED_SHAPES: usize = 64;

/// A host's value that is not an event, or fields that do not fit a host's type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConvertError(String);

impl ConvertError {
    pub(crate) fn in_field(self, name: &str) -> Self {
        Self(format!("field `{name}`: {}", self.0))
    }
}

impl serde::ser::Error for ConvertError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self(message.to_string())
    }
}

impl serde::de::Error for ConvertError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self(message.to_string())
    }
}

/// Turns anything serialisable into an [`Event`], reusing memory from one to the next.
///
/// A struct or a map gives the fields, and an enum's variant name the type. Nested fields get
/// dotted names. The time is ISO 8601 text, a `SystemTime`, a [`Time`] or a number.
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
    fields: Fields,
    shapes: Vec<Schema>,
    event: Event,
}

impl Default for EventConverter {
    fn default() -> Self {
        Self::new()
    }
}

impl EventConverter {
    /// A converter that reads the time from the field `time`.
    pub fn new() -> Self {
        Self { time_unit: None, fields: Fields::new("time".into()), shapes: Vec::new(), event: Event::default() }
    }

    /// Reads the time from another field.
    #[must_use]
    pub fn time_field(mut self, name: impl Into<Text>) -> Self {
        self.fields = Fields::new(name.into());
        self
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
    pub fn convert<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<&Event, ConvertError> {
        self.fields.read(value)?;
        self.event.time = self.time()?;
        if !self.fields.has_names(self.event.schema.names()) {
            self.event.schema = self.schema();
        }
        std::mem::swap(&mut self.event.values, &mut self.fields.values);
        Ok(&self.event)
    }

    /// Converts many values, in the order given.
    ///
    /// # Errors
    ///
    /// As [`convert`](Self::convert), with the value's position.
    pub fn batch(&mut self, values: impl IntoIterator<Item = impl Serialize>) -> Result<Batch, ConvertError> {
        let mut batch = Batch::default();
        for (row, value) in (1_u64..).zip(values) {
            batch.push(self.convert(&value).map_err(|error| ConvertError(format!("row {row}: {error}")))?);
        }
        Ok(batch)
    }

    fn time(&self) -> Result<Time, ConvertError> {
        let (name, value) = (&self.fields.time_name, &self.fields.time);
        if value.is_missing() {
            return Err(ConvertError(format!("the event has no `{name}`; add it, or name another time field")));
        }
        TimeUnit::time_of(self.time_unit, value).map_err(|error| ConvertError(error.to_string()).in_field(name))
    }

    fn schema(&mut self) -> Schema {
        if let Some(known) = self.shapes.iter().find(|shape| self.fields.has_names(shape.names())) {
            return known.clone();
        }
        if self.shapes.len() == REMEMBERED_SHAPES {
            self.shapes.clear();
        }
        let schema = Schema::new(self.fields.names());
        self.shapes.push(schema.clone());
        schema
    }
}
