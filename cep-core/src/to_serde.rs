//! Reads named values into a host's own types, through serde. It undoes what `from_serde` does.

mod field;

use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, Error, IntoDeserializer, VariantAccess, Visitor,
    value::{MapDeserializer, SeqDeserializer},
};

use self::field::FieldDeserializer;
use crate::{ConvertError, Schema, Value};

/// Builds a `T` from named values. Dotted names nest again, and the field `type` picks an enum's variant.
///
/// A struct gets only those of `extras` that it names, so that it may deny unknown fields. A field hides an extra.
pub fn deserialize_fields<'a, T: DeserializeOwned>(
    fields: impl Iterator<Item = (&'a str, &'a Value)>,
    extras: &[(&str, Value)],
) -> Result<T, ConvertError> {
    let mut members: Vec<_> =
        fields.map(|(name, value)| GroupMember { rest: name, field: FieldDeserializer { name, value } }).collect();
    let is_hidden = |name: &str| members.iter().any(|member| member.rest == name);
    let extras: Vec<_> = extras.iter().filter(|(name, _)| !is_hidden(name)).collect();
    let own = members.len();
    members.extend(
        extras.into_iter().map(|(name, value)| GroupMember { rest: name, field: FieldDeserializer { name, value } }),
    );
    T::deserialize(FieldGroup { members, own })
}

#[derive(Clone, Copy)]
struct GroupMember<'a> {
    /// Its name within the group; empty if it is the group's own value.
    rest: &'a str,
    field: FieldDeserializer<'a>,
}

/// The fields whose names begin alike.
struct FieldGroup<'a> {
    members: Vec<GroupMember<'a>>,
    /// Those after so many are extras.
    own: usize,
}

impl<'a> FieldGroup<'a> {
    /// The one value that it is, unless something is nested in it.
    fn plain(&self) -> Option<FieldDeserializer<'a>> {
        let is_nested = self.members.iter().any(|member| !member.rest.is_empty() && !member.field.value.is_missing());
        self.members.iter().find(|member| member.rest.is_empty() && !is_nested).map(|member| member.field)
    }

    /// A group for each first part of a name. A name that is `whole` is not cut at its dots.
    fn children(self, is_whole: impl Fn(&str) -> bool) -> Vec<(&'a str, Self)> {
        let mut children: Vec<(&str, Self)> = Vec::new();
        for GroupMember { rest, field } in self.members.into_iter().filter(|member| !member.rest.is_empty()) {
            let (name, rest) = rest.split_once('.').filter(|_| !is_whole(rest)).unwrap_or((rest, ""));
            let place = children.iter().position(|(known, _)| *known == name).unwrap_or_else(|| {
                children.push((name, Self { members: Vec::new(), own: usize::MAX }));
                children.len() - 1
            });
            children[place].1.members.push(GroupMember { rest, field });
        }
        children
    }

    fn is_missing(&self) -> bool {
        self.members.iter().all(|member| member.field.value.is_missing())
    }

    fn visit_items<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConvertError> {
        let numbered = self.children(|_| false).into_iter().filter_map(|(name, item)| Some((name.parse().ok()?, item)));
        let mut items: Vec<(usize, Self)> = numbered.collect();
        items.sort_by_key(|(index, _)| *index);
        // A batch has a column for each item of its longest list.
        while items.pop_if(|(_, item)| item.is_missing()).is_some() {}
        visitor.visit_seq(SeqDeserializer::new(items.into_iter().map(|(_, item)| item)))
    }
}

impl<'de> IntoDeserializer<'de, ConvertError> for FieldGroup<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Hands a plain value to [`FieldDeserializer`], and anything nested to the expression.
macro_rules! plain_or {
    ($($method:ident($($argument:ident: $kind:ty),*) |$group:ident, $visitor:ident| $nested:expr;)*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $kind,)* $visitor: V) -> Result<V::Value, ConvertError> {
            if let Some(field) = self.plain() {
                return field.$method($($argument,)* $visitor);
            }
            let $group = self;
            $nested
        }
    )*};
}

impl<'de> Deserializer<'de> for FieldGroup<'_> {
    type Error = ConvertError;

    plain_or! {
        deserialize_any() |group, visitor| match group.members.first() {
            Some(first) if first.rest.split('.').next() == Some("0") => group.visit_items(visitor),
            _ => visitor.visit_map(MapDeserializer::new(group.children(|_| false).into_iter())),
        };
        deserialize_map() |group, visitor| visitor.visit_map(MapDeserializer::new(group.children(|_| true).into_iter()));
        deserialize_struct(name: &'static str, fields: &'static [&'static str]) |group, visitor| {
            let mut group = group;
            let extras = group.members.split_off(group.own.min(group.members.len()));
            group.members.extend(extras.into_iter().filter(|extra| fields.contains(&extra.rest)));
            visitor.visit_map(MapDeserializer::new(group.children(|name| fields.contains(&name)).into_iter()))
        };
        deserialize_enum(name: &'static str, variants: &'static [&'static str]) |group, visitor| visitor.visit_enum(group);
        deserialize_seq() |group, visitor| group.visit_items(visitor);
        deserialize_tuple(len: usize) |group, visitor| group.visit_items(visitor);
        deserialize_tuple_struct(name: &'static str, len: usize) |group, visitor| group.visit_items(visitor);
        deserialize_str() |group, visitor| group.deserialize_any(visitor);
        deserialize_string() |group, visitor| group.deserialize_any(visitor);
        deserialize_i8() |group, visitor| group.deserialize_any(visitor);
        deserialize_i16() |group, visitor| group.deserialize_any(visitor);
        deserialize_i32() |group, visitor| group.deserialize_any(visitor);
        deserialize_u8() |group, visitor| group.deserialize_any(visitor);
        deserialize_u16() |group, visitor| group.deserialize_any(visitor);
        deserialize_f32() |group, visitor| group.deserialize_any(visitor);
        deserialize_u32() |group, visitor| group.deserialize_any(visitor);
        deserialize_u64() |group, visitor| group.deserialize_any(visitor);
        deserialize_i64() |group, visitor| group.deserialize_any(visitor);
        deserialize_f64() |group, visitor| group.deserialize_any(visitor);
        deserialize_i128() |group, visitor| group.deserialize_any(visitor);
        deserialize_u128() |group, visitor| group.deserialize_any(visitor);
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConvertError> {
        if self.is_missing() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, ConvertError> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        bool char bytes byte_buf unit unit_struct identifier ignored_any
    }
}

impl<'de> EnumAccess<'de> for FieldGroup<'_> {
    type Error = ConvertError;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(mut self, seed: S) -> Result<(S::Value, Self), ConvertError> {
        let place = self.members.iter().position(|member| member.rest == Schema::TYPE);
        let place = place.ok_or_else(|| ConvertError::custom("it has no `type` to pick the enum's variant by"))?;
        self.own -= usize::from(place < self.own);
        Ok((seed.deserialize(self.members.remove(place).field)?, self))
    }
}

impl<'de> VariantAccess<'de> for FieldGroup<'_> {
    type Error = ConvertError;

    fn unit_variant(self) -> Result<(), ConvertError> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, ConvertError> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, ConvertError> {
        self.visit_items(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ConvertError> {
        self.deserialize_struct("", fields, visitor)
    }
}
