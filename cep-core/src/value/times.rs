//! Times and spans as values spell them, and through serde.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::Value;
use crate::{ParseTimeError, Span, Time, TimeUnit};

impl TimeUnit {
    /// Reads a time, or a number of units. With no unit, that goes by magnitude.
    #[doc(hidden)]
    pub fn time_of(unit: Option<Self>, value: &Value) -> Result<Time, ParseTimeError> {
        let unit = |number| unit.unwrap_or(Self::by_magnitude(number));
        let time = match *value {
            Value::Int(count) => unit(count as f64).time(count),
            Value::Float(count) => unit(count).time_f64(count),
            _ => value.as_time(),
        };
        time.ok_or_else(|| ParseTimeError::new(&value.to_string(), "a time between the years 1678 and 2261"))
    }
}

impl Span {
    /// Marks a span in text formats, so that it can become a field of that kind.
    pub(crate) const SERDE_NAME: &str = "portent::Span";

    /// Reads text, or a number of seconds.
    pub(crate) fn of(value: &Value) -> Result<Self, ParseTimeError> {
        let after_epoch = value.as_f64().and_then(|seconds| TimeUnit::Seconds.time_f64(seconds));
        after_epoch.map_or_else(|| value.to_string().parse(), |time| Ok(Self::from_nanos(time.as_nanos())))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_i64(self.as_nanos())
        }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            TimeUnit::time_of(None, &Value::deserialize_present(deserializer)?).map_err(de::Error::custom)
        } else {
            i64::deserialize(deserializer).map(Self::from_nanos)
        }
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.serialize_newtype_struct(Self::SERDE_NAME, &self.to_string())
        } else {
            serializer.serialize_i64(self.as_nanos())
        }
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            Self::of(&Value::deserialize_present(deserializer)?).map_err(de::Error::custom)
        } else {
            i64::deserialize(deserializer).map(Self::from_nanos)
        }
    }
}
