//! Reads one value into a host's own type. A time arrives as RFC 3339 text or a `SystemTime`, a duration as seconds
//! or a `Duration`, and a missing value as `None`.

use serde::de::{
    Deserializer, Error, IntoDeserializer, Visitor,
    value::{MapDeserializer, SeqDeserializer, StrDeserializer},
};

use crate::{ConvertError, Value};

#[derive(Clone, Copy)]
pub(super) struct FieldDeserializer<'a> {
    pub name: &'a str,
    pub value: &'a Value,
}

macro_rules! numbers {
    ($($method:ident => $visit:ident),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConvertError> {
            match self.value {
                Value::Time(_) => {
                    let advice = "a number has no unit; read a time as `portent::Time`, `SystemTime` or text";
                    Err(ConvertError::custom(advice).in_field(self.name))
                }
                // Such as an id that was too large for an `int`.
                Value::Text(digits) if let Ok(id) = digits.parse() => visitor.$visit(id),
                _ => self.deserialize_any(visitor),
            }
        }
    )*};
}

impl IntoDeserializer<'_, ConvertError> for FieldDeserializer<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for FieldDeserializer<'_> {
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
            Value::List(list) => {
                return visitor.visit_seq(SeqDeserializer::new(list.iter().map(|value| Self { value, ..self })));
            }
        };
        result.map_err(|error| error.in_field(self.name))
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

    /// An id that is text to the host may have come as a number.
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConvertError> {
        match self.value.spelling() {
            Some(text) => visitor.visit_str::<ConvertError>(&text).map_err(|error| error.in_field(self.name)),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConvertError> {
        self.deserialize_string(visitor)
    }

    numbers!(deserialize_i8 => visit_i8, deserialize_i16 => visit_i16, deserialize_i32 => visit_i32);
    numbers!(deserialize_u8 => visit_u8, deserialize_u16 => visit_u16, deserialize_f32 => visit_f32);
    numbers!(deserialize_u32 => visit_u32, deserialize_u64 => visit_u64, deserialize_i64 => visit_i64);
    numbers!(deserialize_i128 => visit_i128, deserialize_u128 => visit_u128, deserialize_f64 => visit_f64);

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConvertError> {
        if self.value.is_missing() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, ConvertError> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        bool char bytes byte_buf unit unit_struct seq tuple tuple_struct map identifier ignored_any
    }
}
