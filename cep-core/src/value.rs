//! The values of fields and expressions, and how they compare.

mod list;
mod times;

use std::{
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use self::list::List;
use crate::{Span, Text, Time};

/// The value of a field or an expression.
///
/// `==` and hashing treat values as keys: `1`, `1.0`, `"1"` and `"1.0"` are equal, `"01"` is another, and missing
/// equals missing. A whole number past 63 bits is the text of its digits.
/// Text formats such as JSON get the plain value (a time in RFC 3339, a duration in seconds);
/// binary formats keep the kind too.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Value {
    /// No value. NaN counts as missing.
    #[default]
    Missing,
    /// True or false.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// A real number.
    Float(f64),
    /// Text.
    Text(Text),
    /// An instant.
    Time(Time),
    /// A length of time.
    Duration(Span),
    /// Any number of other values.
    List(List),
}

/// The type of a value that is not missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// `bool`
    Bool,
    /// `int`
    Int,
    /// `float`
    Float,
    /// `text`
    Text,
    /// `time`
    Time,
    /// `duration`
    Duration,
    /// A list. No declaration names it, since each kind admits a list of itself.
    List,
}

impl Kind {
    /// Whether this is `int` or `float`.
    pub fn is_number(self) -> bool {
        matches!(self, Self::Int | Self::Float)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Float => "float",
            Self::Text => "text",
            Self::Time => "time",
            Self::Duration => "duration",
            Self::List => "list",
        })
    }
}

impl Value {
    /// About how many bytes it holds.
    #[doc(hidden)]
    #[inline]
    pub fn footprint(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(text) => text.heap_bytes(),
                Self::List(list) => list.heap_bytes(),
                _ => 0,
            }
    }

    /// The value's type, unless it is missing.
    #[inline]
    pub fn kind(&self) -> Option<Kind> {
        match self {
            Self::Missing => None,
            Self::Bool(_) => Some(Kind::Bool),
            Self::Int(_) => Some(Kind::Int),
            Self::Float(x) => (!x.is_nan()).then_some(Kind::Float),
            Self::Text(_) => Some(Kind::Text),
            Self::Time(_) => Some(Kind::Time),
            Self::Duration(_) => Some(Kind::Duration),
            Self::List(_) => Some(Kind::List),
        }
    }

    /// Whether there is no value.
    #[inline]
    pub fn is_missing(&self) -> bool {
        self.kind().is_none()
    }

    /// The truth value, if this is one.
    #[inline]
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(truth) = self { Some(*truth) } else { None }
    }

    /// The number, if this is a whole one or its plain spelling.
    #[inline]
    pub fn as_i64(&self) -> Option<i64> {
        match *self {
            Self::Int(n) => Some(n),
            Self::Float(x) => (compare_mixed(x as i64, x) == Some(Ordering::Equal)).then_some(x as i64),
            Self::Text(_) => self.text_as_i64(),
            _ => None,
        }
    }

    #[inline(never)]
    fn text_as_i64(&self) -> Option<i64> {
        self.plain_number()?.as_i64()
    }

    /// The number, if this is an `int`, a `float` or text that spells one.
    #[inline]
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Int(n) => Some(n as f64),
            Self::Float(x) if !x.is_nan() => Some(x),
            Self::Text(_) => self.text_as_f64(),
            _ => None,
        }
    }

    #[cold]
    fn text_as_f64(&self) -> Option<f64> {
        self.number()?.as_f64()
    }

    /// The value on a numeric scale: true is 1, times and durations are seconds, and the rest NaN.
    #[doc(hidden)]
    pub fn to_number(&self) -> f64 {
        match self {
            Self::Bool(truth) => f64::from(*truth),
            Self::Time(time) => (*time - Time::default()).as_secs_f64(),
            Self::Duration(span) => span.as_secs_f64(),
            other => other.as_f64().unwrap_or(f64::NAN),
        }
    }

    /// The text, if this is one.
    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The instant, if this is one or is text in ISO 8601 (which is how date libraries serialise).
    pub fn as_time(&self) -> Option<Time> {
        match self {
            Self::Time(time) => Some(*time),
            Self::Text(text) => text.parse().ok(),
            _ => None,
        }
    }

    /// The length of time, if this is one.
    pub fn as_span(&self) -> Option<Span> {
        if let Self::Duration(span) = self { Some(*span) } else { None }
    }

    /// The order that conditions use: none if a side is missing or the kinds cannot be compared.
    /// Texts that spell numbers are ordered as those.
    #[inline]
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => Some(a.cmp(b)),
            (Self::Float(a), Self::Float(b)) => a.partial_cmp(b),
            _ => self.compare_other_kinds(other),
        }
    }

    fn compare_other_kinds(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(a), Self::Float(b)) => compare_mixed(*a, *b),
            (Self::Float(a), Self::Int(b)) => compare_mixed(*b, *a).map(Ordering::reverse),
            (Self::Text(a), Self::Text(b)) => self.compare_numerals(other).or_else(|| Some(a.cmp(b))),
            (Self::Bool(a), Self::Bool(b)) => Some(a.cmp(b)),
            (Self::Duration(a), Self::Duration(b)) => Some(a.cmp(b)),
            (Self::Time(_), _) | (_, Self::Time(_)) => Some(self.as_time()?.cmp(&other.as_time()?)),
            (Self::Text(_), _) | (_, Self::Text(_)) => self.compare_numerals(other),
            _ => None,
        }
    }

    /// An order for sorting and filing: by kind, with all numbers as one, and texts by their bytes.
    #[inline]
    #[doc(hidden)]
    pub fn total_cmp(&self, other: &Self) -> Ordering {
        let class = |value: &Self| value.kind().map(|kind| if kind.is_number() { Kind::Float } else { kind });
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::List(a), Self::List(b)) => a.total_cmp(b),
            _ => class(self).cmp(&class(other)).then_with(|| self.compare(other).unwrap_or(Ordering::Equal)),
        }
    }
}

/// Compares exactly, although not every `i64` is an `f64`.
#[inline]
pub(crate) fn compare_mixed(int: i64, float: f64) -> Option<Ordering> {
    match (int as f64).partial_cmp(&float)? {
        Ordering::Equal => Some(i128::from(int).cmp(&(float as i128))),
        unequal => Some(unequal),
    }
}

impl PartialEq for Value {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) => {
                a == b || a.len().abs_diff(b.len()) == ".0".len() && self.plain_number().is_some_and(|it| it == *other)
            }
            (Self::List(a), Self::List(b)) => a == b,
            (text @ Self::Text(_), value) | (value, text @ Self::Text(_)) => {
                text.plain_number().is_some_and(|number| number.total_cmp(value).is_eq())
            }
            _ => self.compare(other).map_or_else(|| self.is_missing() && other.is_missing(), Ordering::is_eq),
        }
    }
}

impl Eq for Value {}

impl Value {
    /// The same for numbers that are equal.
    #[inline]
    fn number_bits(&self) -> i64 {
        self.as_i64().unwrap_or_else(|| self.as_f64().map_or(0, |real| real.to_bits() as i64))
    }
}

impl Hash for Value {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Bool(truth) => truth.hash(state),
            Self::Int(n) => n.hash(state),
            Self::Float(x) if !x.is_nan() => self.number_bits().hash(state),
            Self::Text(text) => match self.plain_number() {
                Some(number) => number.number_bits().hash(state),
                None => text.hash(state),
            },
            Self::Time(time) => time.hash(state),
            Self::Duration(span) => span.hash(state),
            Self::List(list) => list[..].hash(state),
            Self::Missing | Self::Float(_) => {}
        }
    }
}

impl fmt::Display for Value {
    /// Text is shown bare, and a missing value as nothing.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(truth) => truth.fmt(f),
            Self::Int(n) => n.fmt(f),
            Self::Float(x) if !x.is_nan() => x.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::Time(time) => time.fmt(f),
            Self::Duration(span) => span.fmt(f),
            Self::List(list) => list.fmt(f),
            Self::Missing | Self::Float(_) => Ok(()),
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            #[inline]
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from!(bool => Bool, i64 => Int, i32 => Int, u32 => Int, Time => Time, Span => Duration, List => List);
value_from!(Duration => Duration, SystemTime => Time, Text => Text, &str => Text, String => Text);

macro_rules! value_from_wide {
    ($($source:ty),*) => {$(
        impl From<$source> for Value {
            #[inline]
            fn from(number: $source) -> Self {
                number.try_into().map_or_else(|_| number.to_string().into(), Self::Int)
            }
        }
    )*};
}

value_from_wide!(u64, i128, u128);

impl From<f64> for Value {
    #[inline]
    fn from(number: f64) -> Self {
        if number.is_nan() { Self::Missing } else { Self::Float(number) }
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    #[inline]
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Missing, Into::into)
    }
}

/// The binary form. Saved files depend on the order of these variants.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Value")]
enum Tagged {
    Missing,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Text),
    Time(Time),
    Duration(Span),
    List(List),
}

/// What a text format can tell apart.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a truth value, a number, text or a list")]
enum Plain {
    Bool(bool),
    Int(i64),
    Wide(u64),
    Float(f64),
    Text(Text),
    List(Vec<Option<Plain>>),
}

impl Plain {
    fn value(self) -> Value {
        match self {
            Self::Bool(truth) => truth.into(),
            Self::Int(n) => n.into(),
            Self::Wide(n) => n.into(),
            Self::Float(x) => x.into(),
            Self::Text(text) => text.into(),
            Self::List(items) => Value::List(items.into_iter().flatten().map(Self::value).collect()),
        }
    }
}

impl Value {
    /// Reads a value of a text format that may not be missing.
    pub(crate) fn deserialize_present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Plain::deserialize(deserializer).map(Plain::value)
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !serializer.is_human_readable() {
            return Tagged::serialize(self, serializer);
        }
        match self {
            Self::Missing => serializer.serialize_none(),
            Self::Bool(truth) => truth.serialize(serializer),
            Self::Int(n) => n.serialize(serializer),
            Self::Float(x) => x.serialize(serializer),
            Self::Text(text) => text.serialize(serializer),
            Self::Time(time) => time.serialize(serializer),
            Self::Duration(span) => serializer.serialize_newtype_struct(Span::SERDE_NAME, &span.as_secs_f64()),
            Self::List(list) => list.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return Tagged::deserialize(deserializer);
        }
        Ok(Option::<Plain>::deserialize(deserializer)?.map_or(Self::Missing, Plain::value))
    }
}

/// A whole number as a real one, if it is small enough that it and all below it are exact.
#[inline]
pub fn exact_float(number: i64) -> Option<f64> {
    (number.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS).then_some(number as f64)
}
