//! One event, seen in place in a batch or borrowed from its owner.

use std::borrow::Cow;

use super::Batch;
use crate::{Event, Schema, Time, Value};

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

impl Event {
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
