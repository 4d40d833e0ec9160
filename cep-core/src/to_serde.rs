//! Reads named values into a host's own types, through serde.

use serde::de::{
    DeserializeOwned, Deserializer, IntoDeserializer, Visitor,
    value::{MapDeserializer, StrDeserializer},
};

use crate::{ConvertError, Value};

/// Builds a `T` from named values. A time arrives as RFC 3339 text, a duration as a
/// `std::time::Duration` or as seconds, and a missing value as `None`.
pub fn deserialize_fields<'a, T: DeserializeOwned>(
    fields: impl Iterator<Item = (&'a str, &'a Value)>,
) -> Result<T, ConvertError> {
    T::deserialize(MapDeserializer::new(fields.map(|(name, value)| (name, Field { name, value }))))
}

#[derive(Clone, Copy)]
struct Field<'a> {
    name: &'a str,
    value: &'a Value,
}

impl<'de> IntoDeserializer<'de, ConvertError> for Field<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// An id too large for an `int` was kept as text.
macro_rules! wide_numbers {
    ($($method:ident => $visit:ident),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConvertError> {
            match self.value.as_str().and_then(|digits| digits.parse().ok()) {
                Some(id) => visitor.$visit(id),
                None => self.deserialize_any(visitor),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Field<'_> {
    type Error = ConvertError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConvertError> {
        let result: Result<_, ConvertError> = match self.value {
            Value::Missing => visitor.visit_unit(),
            Value::Bool(truth) => visitor.visit_bool(*truth),
            Value::Int(n) => visitor.visit_i64(*n),
            Value::Float(x) => visitor.visit_f64(*x),
            Value::Text(text) => visitor.visit_str(text),
            Value::Time(time) => visitor.visit_string(time.to_string()),
            Value::Duration(span) => visitor.visit_f64(span.as_secs_f64()),
        };
        result.map_err(|error| error.in_field(self.name))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConvertError> {
        if self.value.is_missing() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, ConvertError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &[&str],
        visitor: V,
    ) -> Result<V::Value, ConvertError> {
        // The standard library's `Duration` and `SystemTime` are structs of seconds and nanoseconds.
        let nanos = match (self.value, fields) {
            (Value::Duration(span), ["secs", "nanos"]) => span.as_nanos(),
            (Value::Time(time), ["secs_since_epoch", "nanos_since_epoch"]) => time.as_nanos(),
            _ => return self.deserialize_any(visitor),
        };
        let parts = [nanos.div_euclid(1_000_000_000), nanos.rem_euclid(1_000_000_000)];
        visitor.visit_map(MapDeserializer::new(fields.iter().copied().zip(parts)))
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, ConvertError> {
        match self.value {
            Value::Text(variant) => visitor.visit_enum(StrDeserializer::new(variant)),
            _ => self.deserialize_any(visitor),
        }
    }

    wide_numbers!(deserialize_u64 => visit_u64, deserialize_i128 => visit_i128, deserialize_u128 => visit_u128);

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 f32 f64 char str string bytes byte_buf
        unit unit_struct seq tuple tuple_struct map identifier ignored_any
    }
}
