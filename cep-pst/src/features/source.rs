//! What features are made from, and what each place of a row means.

use std::fmt::{self, Write};

use cep_core::{Span, Text, Value};
use serde::{Deserialize, Serialize};

/// Stands for no value. It is below every other, and unlike NaN it survives JSON.
pub(crate) const MISSING: f32 = f32::MIN;
/// The most categories of a field. One more code stands for any other, and all fit a 64-bit set.
pub(crate) const MAX_CATEGORIES: usize = 32;
/// Numbers are capped here, so that they and their differences fit a row.
pub(super) const LARGEST: f64 = 1e37;

/// An expression that is read from each event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FeatureSource {
    pub origin: FeatureOrigin,
    /// The fields of the input that it reads.
    pub inputs: Vec<Text>,
    pub kind: SourceKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum FeatureOrigin {
    Field(Text),
    /// In the pattern language.
    Expression(#[serde(deserialize_with = "crate::version_1::polygons")] String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum SourceKind {
    /// Gives its last known value, its change and its recent average.
    Number,
    /// Gives its last known truth value.
    Flag,
    /// Gives the place of its last known value among these, which are sorted.
    Category(Vec<Text>),
    /// A condition picked by hand, which gives whether it is true.
    Predicate,
    /// Has too many values to list, and gives the [label](Feature::is_label) of its last known one.
    Label,
}

/// What one place of a row holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Feature<'a> {
    Value(&'a FeatureSource),
    Change(&'a FeatureSource),
    Average(&'a FeatureSource),
    Trend(&'a FeatureSource, Trend),
    /// Of one value of a category.
    Occurrence(&'a FeatureSource, &'a Text, Occurrence),
    /// The label of a category's last so many values.
    Sequence(&'a FeatureSource, usize),
    /// The share of recent events at which a category changed.
    Changes(&'a FeatureSource),
    /// For how many events one of the pattern's conditions has held; negative while it has not.
    Streak(&'a str),
    /// A decayed count, at one of the [`SCALES`].
    Count(Counted, usize),
    /// The matches for each event, at one of the scales.
    MatchShare(usize),
    /// The rate at one of the scales over that at the next but one.
    Surge(Counted, usize),
    /// Seconds between the key's last two matches.
    LastInterval,
    /// The time since the key's last match, over the average between its matches.
    Overdue,
    EventsSinceMatch,
    /// Seconds since the key's previous event.
    Gap,
    /// Seconds since the key's last match.
    SinceMatch,
    /// Seconds since the furthest partial match began, where the automaton's state does not tell all.
    Age,
    /// Hours since midnight, UTC.
    TimeOfDay,
    /// Monday is 1.
    Weekday,
    DayOfYear,
    State,
    /// The label of the key.
    Key,
}

/// How a number has moved. Each count is the events that a moving average spans.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Trend {
    Average(u32),
    /// The first average less the second.
    Rise(u32, u32),
    Highest,
    Lowest,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Occurrence {
    /// Seconds since the last.
    Since,
    /// A decayed count, at one of the [`SCALES`].
    Count(usize),
    /// Its part of all events, at one of the scales.
    Share(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Counted {
    Events,
    Matches,
}

/// The times over which counts decay, in the task's unit. Each is four times the last.
pub(super) const SCALES: [f64; 6] = [0.0625, 0.25, 1.0, 4.0, 16.0, 64.0];

impl<'a> Feature<'a> {
    pub fn source(self) -> Option<&'a FeatureSource> {
        match self {
            Self::Value(source)
            | Self::Change(source)
            | Self::Average(source)
            | Self::Trend(source, _)
            | Self::Occurrence(source, ..)
            | Self::Sequence(source, _)
            | Self::Changes(source) => Some(source),
            _ => None,
        }
    }

    /// Whether its values are codes with no order, given how many states there are.
    pub fn is_categorical(self, states: usize) -> bool {
        match self {
            Self::Value(source) => !matches!(source.kind, SourceKind::Number | SourceKind::Label),
            Self::Weekday => true,
            Self::State => states <= MAX_CATEGORIES,
            _ => false,
        }
    }

    /// Whether a row holds a hash here, in whose place a model reads how often a match followed that hash in training.
    pub fn is_label(self) -> bool {
        matches!(self, Self::Sequence(..) | Self::Key | Self::Value(FeatureSource { kind: SourceKind::Label, .. }))
    }
}

#[inline]
pub(super) fn seconds(span: Option<Span>) -> f32 {
    span.map_or(MISSING, |span| (span.as_nanos() as f64 * 1e-9) as f32)
}

/// A value as the name of a category.
pub(super) fn category(value: &Value) -> Option<Text> {
    match value {
        Value::Text(text) => Some(text.clone()),
        _ if value.is_missing() => None,
        other => Some(other.to_string().into()),
    }
}

/// FNV-1a of the values' text. Models hold these, so it is the same on every machine and in every release.
pub(crate) fn hash_of(values: &[Value]) -> u64 {
    struct Hasher(u64);

    impl Write for Hasher {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0 = text.bytes().fold(self.0, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
            Ok(())
        }
    }

    let mut hasher = Hasher(0xcbf2_9ce4_8422_2325);
    values.iter().for_each(|value| _ = write!(hasher, "{value}\0"));
    hasher.0
}

/// Mixes a hash down to the 24 bits that a row holds exactly.
#[inline]
pub(super) fn label(hash: u64) -> u32 {
    ((hash ^ hash >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as u32
}

pub(super) fn label_of(value: &Value) -> Option<u32> {
    (!value.is_missing()).then(|| label(hash_of(std::slice::from_ref(value))))
}
