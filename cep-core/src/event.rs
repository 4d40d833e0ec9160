//! One event, owned or seen in place in a batch.

mod encoding;

use std::{borrow::Cow, fmt};

use serde::de::DeserializeOwned;

use crate::{Batch, ConvertError, Schema, Text, Time, Value, deserialize_fields};

/// Something that happened at a time, with named fields.
///
/// ```
/// # use cep_core::{Event, Time, Value};
/// let event = Event::new(Time::from_secs(3)).with_type("Login").with("ok", false);
/// assert_eq!(event.event_type(), Some("Login"));
/// assert_eq!(event.get("country"), &Value::Missing);
/// ```
///
/// Text formats such as JSON hold it as one flat object with a `time`. Binary ones keep its row too.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Event {
    pub(crate) time: Time,
    /// Zero until the event has a place in an input.
    pub(crate) row: u64,
    pub(crate) schema: Schema,
    pub(crate) values: Vec<Value>,
    /// The input rows under an event that stands for a match.
    pub(crate) beneath: Vec<u64>,
}

impl Event {
    /// An event with no type and no fields.
    pub fn new(time: Time) -> Self {
        Self { time, ..Self::default() }
    }

    /// An event with one value for each field of `schema`; fields past the last value are missing.
    ///
    /// # Panics
    ///
    /// If there are more values than fields.
    pub fn from_values(time: Time, schema: &Schema, values: impl IntoIterator<Item = Value>) -> Self {
        let mut values: Vec<Value> = values.into_iter().collect();
        assert!(values.len() <= schema.names().len(), "more values than fields");
        values.resize(schema.names().len(), Value::Missing);
        Self { time, row: 0, schema: schema.clone(), values, beneath: Vec::new() }
    }

    /// Sets the type.
    #[must_use]
    pub fn with_type(self, event_type: impl Into<Text>) -> Self {
        self.with(Schema::TYPE, event_type.into())
    }

    /// Sets a field.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.set(name, value);
        self
    }

    /// Sets the time.
    #[must_use]
    pub fn with_time(mut self, time: Time) -> Self {
        self.time = time;
        self
    }

    /// Sets the 1-based position in the input. The engine numbers events that have none as they arrive.
    #[must_use]
    pub fn with_row(mut self, row: u64) -> Self {
        self.row = row;
        self
    }

    /// Makes this event stand for a match over these input rows.
    #[must_use]
    #[doc(hidden)]
    pub fn with_rows_beneath(mut self, rows: Vec<u64>) -> Self {
        self.beneath = rows;
        self
    }

    /// Sets a field, adding it if it is new.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        let index = self.schema.index_of(name).unwrap_or_else(|| {
            self.schema = self.schema.with(name.into());
            self.schema.names().len() - 1
        });
        self.values.resize(self.schema.names().len(), Value::Missing);
        self.values[index] = value.into();
    }

    /// When it happened.
    #[inline]
    pub fn time(&self) -> Time {
        self.time
    }

    /// Its 1-based position in the input, once it has one.
    #[inline]
    pub fn row(&self) -> Option<u64> {
        (self.row != 0).then_some(self.row)
    }

    /// The input rows that it stands for: its own, or those of the match that it was made from.
    #[inline]
    pub fn rows(&self) -> &[u64] {
        if self.row == 0 { &self.beneath } else { std::slice::from_ref(&self.row) }
    }

    /// Its type, if it has one.
    #[inline]
    pub fn event_type(&self) -> Option<&str> {
        self.values.get(self.schema.type_index()?)?.as_str()
    }

    /// The value of a field, which is missing if the event has no such field.
    pub fn get(&self, name: &str) -> &Value {
        self.schema.index_of(name).and_then(|index| self.values.get(index)).unwrap_or(&Value::Missing)
    }

    /// The names of its fields.
    #[inline]
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The values of its fields, in the order of the schema.
    #[inline]
    pub fn values(&self) -> &[Value] {
        &self.values
    }

    /// Its fields by name, the type among them.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.schema.names().iter().map(Text::as_str).zip(&self.values)
    }

    /// Reads its fields and its `time` into a type of the host's. Dotted names nest again, and its type picks an
    /// enum's variant. The time can be read as a [`Time`], a `SystemTime` or text, but not as a number.
    ///
    /// # Errors
    ///
    /// If the type needs a field that is missing or of another kind.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T, ConvertError> {
        let extras = [("time", self.time.into()), (Schema::TYPE, self.get(Schema::TYPE).clone())];
        deserialize_fields(self.fields().filter(|(name, _)| !["time", Schema::TYPE].contains(name)), &extras)
    }

    /// Overwrites this event with a copy of `source`, reusing its memory.
    /// An input event with no row of its own gets `row`.
    #[inline]
    #[doc(hidden)]
    pub fn copy_from(&mut self, source: EventRef<'_>, row: u64) {
        if !self.schema.is_clone_of(source.schema()) {
            self.schema = source.schema().clone();
        }
        self.time = source.time();
        self.beneath.clear();
        match source {
            EventRef::Owned(event) => {
                if self.values.len() != event.values.len() {
                    self.values.resize(event.values.len(), Value::Missing);
                }
                for pair in self.values.iter_mut().zip(&event.values) {
                    match pair {
                        (Value::Int(old), Value::Int(new)) => *old = *new,
                        (Value::Float(old), Value::Float(new)) => *old = *new,
                        (Value::Text(old), Value::Text(new)) => *old = new.clone(),
                        (old, new) => *old = new.clone(),
                    }
                }
                if !event.beneath.is_empty() {
                    self.beneath.extend_from_slice(&event.beneath);
                }
            }
            EventRef::InBatch(batch, index) => {
                let columns = batch.columns();
                if self.values.len() != columns.len() {
                    self.values.resize(columns.len(), Value::Missing);
                }
                for (value, column) in self.values.iter_mut().zip(columns) {
                    column.copy_to(index, value);
                }
            }
        }
        self.row = if self.beneath.is_empty() { source.row().unwrap_or(row) } else { 0 };
    }
}

impl fmt::Display for Event {
    /// One line for a log: `2020-12-01T06:48:44Z Login user="ada" ok=false`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.time)?;
        self.event_type().map_or(Ok(()), |name| write!(f, " {}", name.escape_debug()))?;
        write_fields(f, self.fields().filter(|(name, _)| *name != Schema::TYPE || self.event_type().is_none()))
    }
}

/// Writes each field that is not missing as ` name=value`, with text quoted and escaped.
pub fn write_fields<'a>(f: &mut fmt::Formatter<'_>, fields: impl Iterator<Item = (&'a str, &'a Value)>) -> fmt::Result {
    fields.filter(|(_, value)| !value.is_missing()).try_for_each(|(name, value)| match value {
        Value::Text(text) => write!(f, " {}={text:?}", name.escape_debug()),
        _ => write!(f, " {}={value}", name.escape_debug()),
    })
}

/// A borrowed event, wherever it lives.
#[derive(Clone, Copy, Debug)]
pub enum EventRef<'a> {
    /// An [`Event`].
    #[doc(hidden)]
    Owned(&'a Event),
    /// The event at an index of a [`Batch`].
    #[doc(hidden)]
    InBatch(&'a Batch, usize),
}

impl<'a> EventRef<'a> {
    /// When it happened.
    #[inline]
    pub fn time(self) -> Time {
        match self {
            Self::Owned(event) => event.time,
            Self::InBatch(batch, index) => batch.times()[index],
        }
    }

    /// Its 1-based position in the input, once it has one.
    #[inline]
    pub fn row(self) -> Option<u64> {
        match self {
            Self::Owned(event) => event.row(),
            Self::InBatch(batch, index) => batch.row(index),
        }
    }

    /// The names of its fields.
    #[inline]
    pub fn schema(self) -> &'a Schema {
        match self {
            Self::Owned(event) => &event.schema,
            Self::InBatch(batch, _) => batch.schema(),
        }
    }

    /// The value of the field at a position of the schema; missing past its end.
    #[inline]
    pub fn value(self, field: usize) -> Value {
        match self {
            Self::Owned(event) => event.values.get(field).cloned().unwrap_or_default(),
            Self::InBatch(batch, index) => {
                batch.columns().get(field).map_or(Value::Missing, |column| column.get(index))
            }
        }
    }

    /// The same, without a copy where the event holds it whole.
    #[inline(always)]
    #[doc(hidden)]
    pub fn lend(self, field: usize) -> Cow<'a, Value> {
        match self {
            Self::Owned(event) => Cow::Borrowed(event.values.get(field).unwrap_or(&Value::Missing)),
            Self::InBatch(..) => Cow::Owned(self.value(field)),
        }
    }

    /// About how many bytes a copy of it holds. Long text counts in full, though copies share it.
    #[doc(hidden)]
    #[inline]
    pub fn footprint(self) -> usize {
        let own = match self {
            Self::Owned(event) => {
                event.values.iter().map(Value::footprint).sum::<usize>() + size_of_val(&event.beneath[..])
            }
            Self::InBatch(batch, _) => (0..batch.columns().len()).map(|field| self.value(field).footprint()).sum(),
        };
        size_of::<Event>() + own
    }

    /// The value of a field, which is missing if the event has no such field.
    pub fn get(self, name: &str) -> Value {
        self.schema().index_of(name).map_or(Value::Missing, |field| self.value(field))
    }

    /// Its type, if it has one.
    #[inline(always)]
    pub fn event_type(self) -> Option<&'a str> {
        match self {
            Self::Owned(event) => event.event_type(),
            Self::InBatch(batch, index) => batch.columns()[batch.schema().type_index()?].text(index),
        }
    }

    /// An owned copy.
    pub fn to_event(self) -> Event {
        if let Self::Owned(event) = self {
            return event.clone();
        }
        let mut event = Event::from_values(self.time(), self.schema(), []);
        event.copy_from(self, 0);
        event
    }
}

impl<'a> From<&'a Event> for EventRef<'a> {
    #[inline]
    fn from(event: &'a Event) -> Self {
        Self::Owned(event)
    }
}
