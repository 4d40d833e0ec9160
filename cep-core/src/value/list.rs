//! Lists of values.

use std::{cmp::Ordering, fmt, ops::Deref, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Value;
use crate::{Span, Text, Time};

/// Values in order, none of them missing or a list: collecting flattens those. Clones share the items.
///
/// ```
/// # use cep_core::Value;
/// let ports = Value::from(vec![Some(22), None, Some(443)]);
/// assert_eq!(ports.items(), [22.into(), 443.into()]);
/// ```
#[derive(Clone, Debug, Default)]
pub struct List(Arc<Vec<Value>>);

impl List {
    /// Appends the [items](Value::items) of a value.
    pub(crate) fn push(&mut self, value: &Value) {
        Arc::make_mut(&mut self.0).extend_from_slice(value.items());
    }

    #[inline(never)]
    pub(super) fn heap_bytes(&self) -> usize {
        2 * size_of::<usize>() + size_of::<Vec<Value>>() + self.iter().map(Value::footprint).sum::<usize>()
    }

    #[inline(never)]
    pub(super) fn total_cmp(&self, other: &Self) -> Ordering {
        let first_difference = self.iter().zip(other.iter()).map(|(a, b)| a.total_cmp(b)).find(|order| order.is_ne());
        first_difference.unwrap_or_else(|| self.len().cmp(&other.len()))
    }
}

impl Value {
    /// The items of a list. Any other value is its own one item, unless it is missing.
    #[inline]
    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(list) => list,
            _ if self.is_missing() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// Whether it is a list.
    #[inline]
    pub fn is_list(&self) -> bool {
        matches!(self, Self::List(_))
    }

    /// A test's result on this value, or for a list whether some item passes.
    #[inline]
    pub(crate) fn any_item(&self, test: impl Fn(&Self) -> Option<bool>) -> Option<bool> {
        match self {
            Self::List(list) => Some(list.iter().any(|item| test(item) == Some(true))),
            single => test(single),
        }
    }

    /// The same for a test of two values. None if one is missing.
    pub(crate) fn any_pair(&self, other: &Self, test: impl Fn(&Self, &Self) -> Option<bool>) -> Option<bool> {
        if !self.is_list() && !other.is_list() {
            return test(self, other);
        }
        self.kind().and(other.kind())?;
        Some(self.items().iter().any(|own| other.items().iter().any(|item| test(own, item) == Some(true))))
    }
}

impl Deref for List {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        &self.0
    }
}

impl<V: Into<Value>> FromIterator<V> for List {
    fn from_iter<I: IntoIterator<Item = V>>(values: I) -> Self {
        let mut items = Vec::new();
        for value in values {
            match value.into() {
                Value::List(inner) => items.extend_from_slice(&inner),
                single => items.extend((!single.is_missing()).then_some(single)),
            }
        }
        Self(items.into())
    }
}

impl<V: Into<Value>> From<Vec<V>> for Value {
    fn from(items: Vec<V>) -> Self {
        Self::List(items.into_iter().collect())
    }
}

/// Texts must be spelled alike: `12` and `"12"` are one key, but only the first equals `"12.0"`.
impl PartialEq for List {
    #[inline(never)]
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().zip(other.iter()).all(|(a, b)| a.as_str() == b.as_str() && a == b)
    }
}

impl fmt::Display for List {
    /// `["a", 1]`
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[")?;
        for (index, item) in self.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { ", " })?;
            if let Value::Text(text) = item { write!(f, "{text:?}") } else { write!(f, "{item}") }?;
        }
        f.write_str("]")
    }
}

impl Serialize for List {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

/// The binary form of a value, but for lists, so that no saved file can nest them past the stack.
#[derive(Deserialize)]
#[serde(remote = "Value")]
enum Single {
    Missing,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Text),
    Time(Time),
    Duration(Span),
}

impl<'de> Deserialize<'de> for List {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Item(#[serde(with = "Single")] Value);

        if deserializer.is_human_readable() {
            return Ok(Vec::<Value>::deserialize(deserializer)?.into_iter().collect());
        }
        Ok(Vec::<Item>::deserialize(deserializer)?.into_iter().map(|item| item.0).collect())
    }
}
