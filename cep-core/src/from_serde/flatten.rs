//! A serde serialiser that flattens a value into dotted names and plain values.

use std::borrow::Cow;

use serde::ser::{self, Error, Serialize};

use super::ConvertError;
use crate::{Schema, Span, Text, Time, Value};

type Done = Result<(), ConvertError>;

/// Borrowed for the plain fields of a struct, so that those cost no allocation.
type Name = Cow<'static, str>;

/// The fields of the value read last.
#[derive(Clone, Debug)]
pub(super) struct Fields {
    pub(super) time_name: Text,
    pub(super) time: Value,
    pub(super) values: Vec<Value>,
    names: Vec<Name>,
}

impl Fields {
    pub(super) fn new(time_name: Text) -> Self {
        Self { time_name, time: Value::Missing, values: Vec::new(), names: Vec::new() }
    }

    pub(super) fn read<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        self.time = Value::Missing;
        self.values.clear();
        self.names.clear();
        value.serialize(At { fields: self, name: None })
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(AsRef::as_ref)
    }

    #[inline]
    pub(super) fn has_names(&self, names: &[Text]) -> bool {
        self.names.len() == names.len() && names.iter().zip(self.names()).all(|(a, b)| a == b)
    }

    #[inline]
    fn add(&mut self, name: Name, value: Value) {
        if self.time_name == *name {
            self.time = value;
        } else {
            self.names.push(name);
            self.values.push(value);
        }
    }

    /// Serialises something that must come out as one plain value.
    fn plain<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<Value, ConvertError> {
        let before = self.values.len();
        value.serialize(At { fields: self, name: Some("".into()) })?;
        if self.values.len() != before + 1 {
            return Err(ConvertError::custom("a map's keys must be text or numbers"));
        }
        self.names.pop();
        Ok(self.values.pop().unwrap_or_default())
    }
}

/// A place in the value: the event itself, or the field with this name.
struct At<'a> {
    fields: &'a mut Fields,
    name: Option<Name>,
}

impl<'a> At<'a> {
    #[inline]
    fn put(self, value: impl Into<Value>) -> Done {
        let name =
            self.name.ok_or_else(|| ConvertError::custom("an event must be a struct, a map or an enum of those"))?;
        self.fields.add(name, value.into());
        Ok(())
    }

    #[inline]
    fn child(&mut self, name: Name) -> At<'_> {
        let name = match &self.name {
            Some(parent) => format!("{parent}.{name}").into(),
            None => name,
        };
        At { fields: self.fields, name: Some(name) }
    }

    #[inline]
    fn variant(mut self, variant: &'static str) -> Result<Self, ConvertError> {
        self.child(Schema::TYPE.into()).put(variant)?;
        Ok(self)
    }

    #[inline]
    fn members(self) -> Members<'a> {
        Members { parent: self, index: 0, key: String::new(), clock: None }
    }
}

/// The members of a struct, a map or a sequence.
struct Members<'a> {
    parent: At<'a>,
    index: usize,
    key: String,
    clock: Option<Clock>,
}

/// The standard library's `SystemTime` and `Duration`, which serialise as seconds and nanoseconds.
struct Clock {
    is_instant: bool,
    total: Span,
}

impl Members<'_> {
    #[inline]
    fn named<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Done {
        let Some(clock) = &mut self.clock else {
            return value.serialize(self.parent.child(name.into()));
        };
        let count = self.parent.fields.plain(value)?.as_i64();
        let part = match (name, count) {
            ("secs" | "secs_since_epoch", Some(secs)) => Span::from_secs(secs),
            ("nanos" | "nanos_since_epoch", Some(nanos)) => Span::from_nanos(nanos),
            _ => {
                return Err(ConvertError::custom("only the standard `Duration` and `SystemTime` may have those names"));
            }
        };
        clock.total = clock.total + part;
        Ok(())
    }

    fn numbered<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        self.index += 1;
        value.serialize(self.parent.child((self.index - 1).to_string().into()))
    }

    #[inline]
    fn finish(self) -> Done {
        match self.clock {
            Some(Clock { is_instant: true, total }) => self.parent.put(Time::default() + total),
            Some(Clock { total, .. }) => self.parent.put(total),
            None => Ok(()),
        }
    }
}

macro_rules! plain_values {
    ($($method:ident($source:ty) => $target:ty),* $(,)?) => {$(
        #[inline]
        fn $method(self, value: $source) -> Done {
            self.put(<$target>::from(value))
        }
    )*};
}

impl<'a> ser::Serializer for At<'a> {
    type Ok = ();
    type Error = ConvertError;
    type SerializeSeq = Members<'a>;
    type SerializeTuple = Members<'a>;
    type SerializeTupleStruct = Members<'a>;
    type SerializeTupleVariant = Members<'a>;
    type SerializeMap = Members<'a>;
    type SerializeStruct = Members<'a>;
    type SerializeStructVariant = Members<'a>;

    plain_values! {
        serialize_bool(bool) => Value, serialize_str(&str) => Value, serialize_char(char) => String,
        serialize_i8(i8) => i64, serialize_i16(i16) => i64, serialize_i32(i32) => i64,
        serialize_u8(u8) => i64, serialize_u16(u16) => i64, serialize_u32(u32) => i64,
        serialize_i64(i64) => Value, serialize_f64(f64) => Value,
        serialize_u64(u64) => Value, serialize_i128(i128) => Value, serialize_u128(u128) => Value,
    }

    fn serialize_f32(self, number: f32) -> Done {
        // Widening would turn 0.1 into 0.10000000149, which `= 0.1` then misses.
        self.put(number.to_string().parse::<f64>().ok())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Done {
        self.put(bytes.escape_ascii().to_string())
    }

    #[inline]
    fn serialize_none(self) -> Done {
        self.put(Value::Missing)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Done {
        self.put(Value::Missing)
    }

    fn serialize_unit_struct(self, _: &str) -> Done {
        self.put(Value::Missing)
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &'static str) -> Done {
        self.put(variant)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &str, value: &T) -> Done {
        if name != Span::SERDE_NAME {
            return value.serialize(self);
        }
        let span = Span::of(&self.fields.plain(value)?).map_err(ConvertError::custom)?;
        self.put(span)
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Done {
        value.serialize(self.variant(variant)?)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Members<'a>, ConvertError> {
        Ok(self.members())
    }

    fn serialize_tuple(self, _: usize) -> Result<Members<'a>, ConvertError> {
        Ok(self.members())
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Members<'a>, ConvertError> {
        Ok(self.members())
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Members<'a>, ConvertError> {
        Ok(self.variant(variant)?.members())
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Members<'a>, ConvertError> {
        Ok(self.members())
    }

    #[inline]
    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Members<'a>, ConvertError> {
        let is_clock = self.name.is_some() && matches!(name, "SystemTime" | "Duration");
        let clock = is_clock.then(|| Clock { is_instant: name == "SystemTime", total: Span::ZERO });
        Ok(Members { clock, ..self.members() })
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Members<'a>, ConvertError> {
        Ok(self.variant(variant)?.members())
    }
}

macro_rules! members {
    ($($compound:ident :: $method:ident($($name:ident)?) => $add:ident),* $(,)?) => {$(
        impl ser::$compound for Members<'_> {
            type Ok = ();
            type Error = ConvertError;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Done {
                self.$add($($name,)? value)
            }

            #[inline]
            fn end(self) -> Done {
                self.finish()
            }
        }
    )*};
}

members! {
    SerializeSeq::serialize_element() => numbered,
    SerializeTuple::serialize_element() => numbered,
    SerializeTupleStruct::serialize_field() => numbered,
    SerializeTupleVariant::serialize_field() => numbered,
    SerializeStruct::serialize_field(name) => named,
    SerializeStructVariant::serialize_field(name) => named,
}

impl ser::SerializeMap for Members<'_> {
    type Ok = ();
    type Error = ConvertError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Done {
        self.key = self.parent.fields.plain(key)?.to_string();
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        value.serialize(self.parent.child(std::mem::take(&mut self.key).into()))
    }

    fn end(self) -> Done {
        self.finish()
    }
}
