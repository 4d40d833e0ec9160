//! One forecast.

use std::{borrow::Cow, fmt};

use cep_core::{Text, Time, Value};
use serde::{Serialize, Serializer, ser::SerializeStruct};

use crate::{Eta, Model, suffix_tree::ContextId, table::Outlook, words};

/// The chance, after one event, that a match of its key follows within the horizon.
///
/// It serialises as `pattern`, `key`, `row`, `time`, `probability`, `positive` and `eta`, which holds a pair of
/// `events` and a pair of `seconds`.
#[derive(Clone)]
pub struct Forecast<'a> {
    pub(crate) model: Cow<'a, Model>,
    pub(crate) key: Cow<'a, [Value]>,
    pub(crate) row: u64,
    pub(crate) time: Time,
    pub(crate) probability: f64,
    pub(crate) state: u32,
    pub(crate) context: ContextId,
    pub(crate) is_positive: bool,
    pub(crate) was_positive: bool,
}

impl Forecast<'_> {
    /// The name of the pattern.
    pub fn pattern(&self) -> &str {
        self.model.task().pattern()
    }

    /// The `by` fields and their values.
    pub fn key(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.model.task().definition().key.iter().map(Text::as_str).zip(self.key.iter())
    }

    /// A `by` field; missing if there is none of that name.
    pub fn get(&self, name: &str) -> &Value {
        self.key().find(|(field, _)| *field == name).map_or(&Value::Missing, |(_, value)| value)
    }

    /// The event's 1-based position in the input.
    #[inline]
    pub fn row(&self) -> u64 {
        self.row
    }

    /// The event's time.
    #[inline]
    pub fn time(&self) -> Time {
        self.time
    }

    /// The calibrated chance of a match within the horizon.
    #[inline]
    pub fn probability(&self) -> f64 {
        self.probability
    }

    /// Whether the probability reaches the model's threshold.
    #[inline]
    pub fn is_positive(&self) -> bool {
        self.is_positive
    }

    /// Whether it is positive and the key's previous forecast, if there was one, was not.
    #[inline]
    pub fn is_alert(&self) -> bool {
        self.is_positive && !self.was_positive
    }

    /// When the match is expected, if it comes within the horizon.
    pub fn eta(&self) -> Eta {
        let Outlook { eta, .. } = self.model.table().outlook(self.state, self.context);
        *eta
    }

    /// What the forecast rests on, a line each: the automaton's state, and then the conditions that held for each
    /// event of the context, newest first.
    pub fn explain(&self) -> String {
        words::explain(self.model.task(), self.model.table(), self.state, self.context)
    }

    /// A forecast that borrows nothing.
    pub fn into_owned(self) -> Forecast<'static> {
        Forecast { model: Cow::Owned(self.model.into_owned()), key: Cow::Owned(self.key.into_owned()), ..self }
    }
}

impl fmt::Debug for Forecast<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Forecast").field("pattern", &self.pattern()).field("key", &self.key))
            .field("row", &self.row)
            .field("time", &self.time)
            .field("probability", &self.probability)
            .field("is_positive", &self.is_positive)
            .field("eta", &self.eta())
            .finish()
    }
}

impl Serialize for Forecast<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Key<'a>(&'a Forecast<'a>);

        impl Serialize for Key<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.key())
            }
        }

        #[derive(Serialize)]
        struct Intervals {
            events: (u32, u32),
            seconds: (f64, f64),
        }

        let (events, time) = (self.eta().events(), self.eta().time());
        let seconds = (time.start().as_secs_f64(), time.end().as_secs_f64());
        let mut fields = serializer.serialize_struct("Forecast", 7)?;
        fields.serialize_field("pattern", self.pattern())?;
        fields.serialize_field("key", &Key(self))?;
        fields.serialize_field("row", &self.row)?;
        fields.serialize_field("time", &self.time)?;
        fields.serialize_field("probability", &self.probability)?;
        fields.serialize_field("positive", &self.is_positive)?;
        fields.serialize_field("eta", &Intervals { events: events.into_inner(), seconds })?;
        fields.end()
    }
}

impl fmt::Display for Forecast<'_> {
    /// One line for a log.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.time, self.pattern().escape_debug())?;
        cep_core::write_fields(f, self.key())?;
        write!(f, " (probability {:.3}, in {})", self.probability, self.eta())
    }
}
