//! A serde serialiser that flattens a value into dotted names and plain values.

use std::{
    fmt::{Display, Write},
    marker::PhantomData,
};

use serde::ser::{self, Error, Serialize};

use super::{
    lists::{Items, Wanted},
    shapes::DottedName,
};
use crate::{ConvertError, Schema, Span, Text, Time, Value};

type Done = Result<(), ConvertError>;

/// Takes the fields of a value, in order.
pub(super) trait Target {
    /// Whether it is inside a list, where the items of a sequence all have the sequence's name.
    const IS_IN_LIST: bool = false;

    /// The lists that it takes.
    fn wanted(&self) -> &Wanted {
        &Wanted::ALL
    }

    /// Inside a list: how many values with a name it has had.
    fn count(&self, _name: &str) -> usize {
        0
    }

    fn value(&mut self, name: DottedName<'_>, value: Value);

    #[inline]
    fn int(&mut self, name: DottedName<'_>, number: i64) {
        self.value(name, Value::Int(number));
    }

    #[inline]
    fn text(&mut self, name: DottedName<'_>, text: &str) {
        self.value(name, text.into());
    }
}

/// Writes the fields of a value to a target. `prefix` is scratch space.
#[inline(always)]
pub(super) fn flatten<T: Serialize + ?Sized>(value: &T, target: &mut impl Target, prefix: &mut String) -> Done {
    prefix.clear();
    value.serialize(At::<_, Root>::new(target, prefix, ""))
}

/// Writes an item of a list under the list's name. An object is also its JSON text there, if that is wanted.
fn flatten_item<T: Serialize + ?Sized, W: Target>(item: &T, target: &mut W, name: &mut String) -> Done {
    let before = target.count(name);
    item.serialize(At::<_, Nested>::new(target, name, ""))?;
    if target.count(name) == before && target.wanted().has(name) {
        let json = serde_json::to_string(item).ok().filter(|json| json.starts_with('{'));
        target.value(DottedName { prefix: name, last: "" }, json.into());
    }
    Ok(())
}

/// Counts fields, and keeps the last.
#[derive(Default)]
struct Last(usize, Value);

impl Target for Last {
    fn value(&mut self, _: DottedName<'_>, value: Value) {
        *self = Self(self.0 + 1, value);
    }
}

/// Serialises something that must come out as one plain value.
fn plain<T: Serialize + ?Sized>(value: &T) -> Result<Value, ConvertError> {
    let mut last = Last::default();
    value.serialize(At::<_, Top>::new(&mut last, &mut String::new(), ""))?;
    if last.0 == 1 { Ok(last.1) } else { Err(ConvertError::custom("a map's keys must be text or numbers")) }
}

#[cold]
fn not_an_event() -> ConvertError {
    ConvertError::custom("an event must be a struct, a map or an enum of those")
}

/// How deep a place is. It is a type, so that the fields of a flat struct pay nothing for nesting.
trait Depth {
    const IS_FIELD: bool;
    const HAS_PREFIX: bool;
    type Child: Depth;
}

/// The event itself, one of its own fields, or anything inside one.
enum Root {}
enum Top {}
enum Nested {}

impl Depth for Root {
    const IS_FIELD: bool = false;
    const HAS_PREFIX: bool = false;
    type Child = Top;
}

impl Depth for Top {
    const IS_FIELD: bool = true;
    const HAS_PREFIX: bool = false;
    type Child = Nested;
}

impl Depth for Nested {
    const IS_FIELD: bool = true;
    const HAS_PREFIX: bool = true;
    type Child = Self;
}

/// A place in the value. A field's name is the prefix and then `name`.
struct At<'a, W, D> {
    target: &'a mut W,
    prefix: &'a mut String,
    name: &'static str,
    depth: PhantomData<D>,
}

impl<'a, W: Target, D: Depth> At<'a, W, D> {
    #[inline(always)]
    fn new(target: &'a mut W, prefix: &'a mut String, name: &'static str) -> Self {
        Self { target, prefix, name, depth: PhantomData }
    }

    #[inline(always)]
    fn field(self) -> Result<(&'a mut W, DottedName<'a>), ConvertError> {
        let name = DottedName { prefix: if D::HAS_PREFIX { self.prefix } else { "" }, last: self.name };
        if D::IS_FIELD { Ok((self.target, name)) } else { Err(not_an_event()) }
    }

    #[inline(always)]
    fn put(self, value: impl Into<Value>) -> Done {
        let (target, name) = self.field()?;
        target.value(name, value.into());
        Ok(())
    }

    #[inline(always)]
    fn child<C: Depth>(&mut self, name: &'static str) -> At<'_, W, C> {
        At::new(self.target, self.prefix, name)
    }

    #[inline(always)]
    fn variant(self, variant: &'static str) -> Result<Members<'a, W, D>, ConvertError> {
        let mut members = self.members();
        members.named(Schema::TYPE, variant)?;
        Ok(members)
    }

    #[inline(always)]
    fn members(self) -> Members<'a, W, D> {
        let outer = self.prefix.len();
        if D::IS_FIELD {
            self.prefix.extend([self.name, "."]);
        }
        Members { outer, inner: self.prefix.len(), parent: self, index: 0, clock: None, items: None }
    }

    fn sequence(self) -> Members<'a, W, D> {
        let members = self.members();
        let name = members.parent.prefix.strip_suffix('.').filter(|_| D::IS_FIELD && !W::IS_IN_LIST);
        Members { items: name.and_then(|name| members.parent.target.wanted().items_of(name)), ..members }
    }
}

/// The members of a struct, a map or a sequence.
struct Members<'a, W, D> {
    parent: At<'a, W, D>,
    /// The lengths of the parent's prefix, and of the members'.
    outer: usize,
    inner: usize,
    index: usize,
    clock: Option<StdTime>,
    /// Of a sequence of which some list is wanted.
    items: Option<Box<Items>>,
}

/// The standard library's `SystemTime` and `Duration`, which serialise as seconds and nanoseconds.
struct StdTime {
    is_instant: bool,
    total: Span,
}

impl StdTime {
    #[inline(never)]
    fn add(&mut self, name: &str, count: &Value) -> Done {
        let part = match (name, count.as_i64()) {
            ("secs" | "secs_since_epoch", Some(secs)) => Span::from_secs(secs),
            ("nanos" | "nanos_since_epoch", Some(nanos)) => Span::from_nanos(nanos),
            _ => {
                return Err(ConvertError::custom("only the standard `Duration` and `SystemTime` may have those names"));
            }
        };
        self.total = self.total + part;
        Ok(())
    }
}

impl<'a, W: Target, D: Depth> Members<'a, W, D> {
    #[inline(always)]
    fn named<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Done {
        match &mut self.clock {
            Some(clock) if D::IS_FIELD => clock.add(name, &plain(value)?),
            _ => value.serialize(self.parent.child::<D::Child>(name)),
        }
    }

    /// Makes a key or an index the name of the next member.
    fn set_key(&mut self, key: impl Display) -> Done {
        self.parent.prefix.truncate(self.inner);
        write!(self.parent.prefix, "{key}").map_err(ConvertError::custom)
    }

    fn numbered<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        self.set_key(self.index)?;
        self.index += 1;
        value.serialize(self.parent.child::<Nested>(""))
    }

    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        if W::IS_IN_LIST {
            return flatten_item(value, self.parent.target, &mut self.parent.prefix[..self.inner - 1].to_owned());
        }
        if let Some(items) = &mut self.items {
            flatten_item(value, &mut **items, &mut self.parent.prefix[..self.inner - 1].to_owned())?;
        }
        self.numbered(value)
    }

    fn finish_sequence(mut self) -> Done {
        for (name, list) in self.items.take().into_iter().flat_map(|items| items.into_lists()) {
            self.parent.target.value(DottedName { prefix: &name, last: "" }, list);
        }
        self.finish()
    }

    #[inline(always)]
    fn into_parent(self) -> At<'a, W, D> {
        if D::IS_FIELD {
            self.parent.prefix.truncate(self.outer);
        }
        self.parent
    }

    #[inline(always)]
    fn finish(mut self) -> Done {
        let (clock, parent) = (self.clock.take(), self.into_parent());
        match clock.filter(|_| D::IS_FIELD) {
            Some(StdTime { is_instant: true, total }) => parent.put(Time::default() + total),
            Some(StdTime { total, .. }) => parent.put(total),
            None => Ok(()),
        }
    }
}

macro_rules! whole_numbers {
    ($($method:ident($source:ty)),* $(,)?) => {$(
        #[inline(always)]
        fn $method(self, number: $source) -> Done {
            let Some(number) = i64::try_from(number).ok() else { return self.put(number.to_string()) };
            let (target, name) = self.field()?;
            target.int(name, number);
            Ok(())
        }
    )*};
}

impl<'a, W: Target, D: Depth> ser::Serializer for At<'a, W, D> {
    type Ok = ();
    type Error = ConvertError;
    type SerializeSeq = Members<'a, W, D>;
    type SerializeTuple = Members<'a, W, D>;
    type SerializeTupleStruct = Members<'a, W, D>;
    type SerializeTupleVariant = Members<'a, W, D>;
    type SerializeMap = Members<'a, W, D>;
    type SerializeStruct = Members<'a, W, D>;
    type SerializeStructVariant = Members<'a, W, D>;

    // Ids too large for an `int` keep all their digits as text.
    whole_numbers! {
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64), serialize_i128(i128),
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64), serialize_u128(u128),
    }

    #[inline]
    fn serialize_bool(self, truth: bool) -> Done {
        self.put(truth)
    }

    #[inline(always)]
    fn serialize_str(self, text: &str) -> Done {
        let (target, name) = self.field()?;
        target.text(name, text);
        Ok(())
    }

    fn serialize_char(self, letter: char) -> Done {
        self.serialize_str(letter.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_f64(self, number: f64) -> Done {
        self.put(number)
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
        self.serialize_str(variant)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &str, value: &T) -> Done {
        if name != Span::SERDE_NAME {
            return value.serialize(self);
        }
        let span = Span::of(&plain(value)?).map_err(ConvertError::custom)?;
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
        value.serialize(self.variant(variant)?.into_parent())
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Members<'a, W, D>, ConvertError> {
        Ok(self.sequence())
    }

    fn serialize_tuple(self, _: usize) -> Result<Members<'a, W, D>, ConvertError> {
        Ok(self.sequence())
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Members<'a, W, D>, ConvertError> {
        Ok(self.members())
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Members<'a, W, D>, ConvertError> {
        self.variant(variant)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Members<'a, W, D>, ConvertError> {
        Ok(self.members())
    }

    #[inline(always)]
    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Members<'a, W, D>, ConvertError> {
        let is_clock = D::IS_FIELD && matches!(name, "SystemTime" | "Duration");
        let clock = is_clock.then(|| StdTime { is_instant: name == "SystemTime", total: Span::ZERO });
        Ok(Members { clock, ..self.members() })
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Members<'a, W, D>, ConvertError> {
        self.variant(variant)
    }
}

macro_rules! members {
    ($($compound:ident :: $method:ident($($name:ident)?) => $add:ident, $finish:ident);* $(;)?) => {$(
        impl<W: Target, D: Depth> ser::$compound for Members<'_, W, D> {
            type Ok = ();
            type Error = ConvertError;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Done {
                self.$add($($name,)? value)
            }

            #[inline(always)]
            fn end(self) -> Done {
                self.$finish()
            }
        }
    )*};
}

members! {
    SerializeSeq::serialize_element() => item, finish_sequence;
    SerializeTuple::serialize_element() => item, finish_sequence;
    SerializeTupleStruct::serialize_field() => numbered, finish;
    SerializeTupleVariant::serialize_field() => numbered, finish;
    SerializeStruct::serialize_field(name) => named, finish;
    SerializeStructVariant::serialize_field(name) => named, finish;
}

impl<W: Target, D: Depth> ser::SerializeMap for Members<'_, W, D> {
    type Ok = ();
    type Error = ConvertError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Done {
        self.set_key(plain(key)?)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        value.serialize(self.parent.child::<Nested>(""))
    }

    fn end(self) -> Done {
        self.finish()
    }
}

impl Target for Items {
    const IS_IN_LIST: bool = true;

    fn wanted(&self) -> &Wanted {
        &self.wanted
    }

    fn count(&self, name: &str) -> usize {
        self.lists.get(name).map_or(0, Vec::len)
    }

    fn value(&mut self, DottedName { prefix, last }: DottedName<'_>, value: Value) {
        let name = if last.is_empty() { prefix.into() } else { Text::from([prefix, last].concat()) };
        if self.wanted.has(&name) {
            self.lists.entry(name).or_default().push(value);
        }
    }
}

/// The values of some fields of a struct or a map.
pub(crate) fn read_fields(row: &impl Serialize, names: &[Text]) -> Result<Vec<Value>, ConvertError> {
    struct Picked<'a>(&'a [Text], Vec<Value>);

    impl Target for Picked<'_> {
        fn value(&mut self, DottedName { prefix, last }: DottedName<'_>, value: Value) {
            if let Some(place) = self.0.iter().position(|name| name.strip_prefix(prefix) == Some(last)) {
                self.1[place] = value;
            }
        }
    }

    let mut picked = Picked(names, vec![Value::Missing; names.len()]);
    flatten(row, &mut picked, &mut String::new()).map(|()| picked.1)
}
