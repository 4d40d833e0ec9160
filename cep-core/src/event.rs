//! One event that owns its fields.

use std::fmt;

use serde::de::DeserializeOwned;

use crate::{ConvertError, Schema, Text, Time, Value, deserialize_fields};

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
