//! The raw feature row of an event: what the learned alphabet may ask about.
//!
//! A row depends on the event and on the key's earlier events, never on a later one or on a model. So a
//! key's last rows can be read again under any later alphabet.

use cep_automata::{Rules, RulesError};
use cep_core::{Span, Text, Time, Value, expr::Expr};
use cep_runtime::Observation;
use serde::{Deserialize, Serialize};

/// Stands for no value. It is below every other, and unlike NaN it survives JSON.
pub(crate) const MISSING: f32 = f32::MIN;
/// The most categories of a field. One more code stands for any other, and all fit a 64-bit set.
pub(crate) const MAX_CATEGORIES: usize = 32;
/// The weight of the newest value in a recent average.
const AVERAGE_WEIGHT: f64 = 0.2;
/// Numbers are capped here, so that they and their differences fit a row.
const LARGEST: f64 = 1e37;
const HOUR: i64 = 3_600_000_000_000;
const DAY: i64 = 24 * HOUR;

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
}

/// Which features there are, in the order of a row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FeatureLayout {
    pub sources: Vec<FeatureSource>,
    /// Whether the row ends with [`CIRCUMSTANCES`].
    pub has_circumstances: bool,
}

/// What one place of a row holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Feature<'a> {
    Value(&'a FeatureSource),
    Change(&'a FeatureSource),
    Average(&'a FeatureSource),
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
    State,
}

const CIRCUMSTANCES: [Feature<'static>; 6] =
    [Feature::Gap, Feature::SinceMatch, Feature::Age, Feature::TimeOfDay, Feature::Weekday, Feature::State];

/// What a key remembers in order to make its next row.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Memory {
    previous_event: Option<Time>,
    last_match: Option<Time>,
    /// Each source's last known value and recent average.
    known: Vec<Option<[f64; 2]>>,
}

impl Memory {
    pub fn note_match(&mut self, time: Time) {
        self.last_match = Some(time);
    }

    pub fn clear(&mut self) {
        (self.previous_event, self.last_match) = (None, None);
        self.known.clear();
    }
}

#[inline]
fn seconds(span: Option<Span>) -> f32 {
    span.map_or(MISSING, |span| (span.as_nanos() as f64 * 1e-9) as f32)
}

/// A value as the name of a category.
pub(crate) fn category(value: &Value) -> Option<Text> {
    match value {
        Value::Text(text) => Some(text.clone()),
        _ if value.is_missing() => None,
        other => Some(other.to_string().into()),
    }
}

/// The place of a value among the categories, or their number if it is none of them, or NaN if it is missing.
fn code(value: &Value, categories: &[Text]) -> f64 {
    category(value).map_or(f64::NAN, |name| categories.binary_search(&name).unwrap_or(categories.len()) as f64)
}

impl FeatureLayout {
    /// What the matcher must evaluate on each event.
    pub fn expressions(&self, rules: &Rules) -> Result<Vec<Expr>, RulesError> {
        let compile = |source: &FeatureSource| match &source.origin {
            FeatureOrigin::Field(name) => Ok(Expr::field(name)),
            FeatureOrigin::Expression(text) => rules.expression(text),
        };
        self.sources.iter().map(compile).collect()
    }

    pub fn features(&self) -> Vec<Feature<'_>> {
        let of_sources = self.sources.iter().flat_map(|source| {
            let count = if source.kind == SourceKind::Number { 3 } else { 1 };
            [Feature::Value(source), Feature::Change(source), Feature::Average(source)].into_iter().take(count)
        });
        of_sources.chain(CIRCUMSTANCES.into_iter().filter(|_| self.has_circumstances)).collect()
    }

    pub fn width(&self) -> usize {
        self.features().len()
    }

    /// Whether the alphabet is simply every combination of some conditions, so that nothing needs learning.
    pub fn is_hand_picked(&self) -> bool {
        !self.has_circumstances && self.sources.iter().all(|source| source.kind == SourceKind::Predicate)
    }

    /// Writes the row of a key's next event.
    #[inline]
    pub fn extract(&self, seen: &Observation<'_>, memory: &mut Memory, row: &mut [f32]) {
        if memory.known.len() != self.sources.len() {
            memory.known.resize(self.sources.len(), None);
        }
        let mut at = 0;
        for (index, (source, known)) in self.sources.iter().zip(&mut memory.known).enumerate() {
            if matches!(source.kind, SourceKind::Number) {
                number_features(seen.number(index), known, &mut row[at..at + 3]);
                at += 3;
            } else {
                row[at] = other_feature(&source.kind, seen, index, known);
                at += 1;
            }
        }
        if self.has_circumstances {
            let time = seen.time();
            // The epoch was a Thursday.
            let of_week = time.as_nanos().wrapping_add(3 * DAY).rem_euclid(7 * DAY) as u64;
            let (weekday, of_day) = ((of_week / DAY as u64) as u8 + 1, (of_week % DAY as u64) as i64);
            row[at..].copy_from_slice(&[
                seconds(memory.previous_event.replace(time).map(|previous| time - previous)),
                seconds(memory.last_match.map(|last| time - last)),
                seconds(seen.age()),
                (of_day as f64 * (1.0 / HOUR as f64)) as f32,
                weekday.into(),
                seen.progress() as f32,
            ]);
        }
    }
}

/// Writes a number's last known value, change and average.
#[inline]
fn number_features(number: f64, known: &mut Option<[f64; 2]>, features: &mut [f32]) {
    match known {
        Some([last, average]) if number.abs() <= LARGEST => {
            let change = number - std::mem::replace(last, number);
            *average += AVERAGE_WEIGHT * (number - *average);
            features.copy_from_slice(&[number as f32, change as f32, *average as f32]);
        }
        _ => unusual_number_features(number, known, features),
    }
}

/// The same for a number that is missing, huge or the first.
#[inline(never)]
fn unusual_number_features(number: f64, known: &mut Option<[f64; 2]>, features: &mut [f32]) {
    let number = number.clamp(-LARGEST, LARGEST);
    if !number.is_nan() {
        if known.is_some() {
            return number_features(number, known, features);
        }
        *known = Some([number; 2]);
    }
    features.copy_from_slice(&known.map_or([MISSING; 3], |[last, average]| [last as f32, MISSING, average as f32]));
}

#[inline(never)]
fn other_feature(kind: &SourceKind, seen: &Observation<'_>, source: usize, known: &mut Option<[f64; 2]>) -> f32 {
    let code = match kind {
        SourceKind::Category(all) => code(&seen.value(source), all),
        SourceKind::Predicate => f64::from(seen.number(source) == 1.0),
        SourceKind::Flag | SourceKind::Number => seen.number(source).clamp(0.0, 1.0),
    };
    if !code.is_nan() {
        *known = Some([code; 2]);
    }
    known.map_or(MISSING, |[last, _]| last as f32)
}

impl<'a> Feature<'a> {
    pub fn source(self) -> Option<&'a FeatureSource> {
        match self {
            Self::Value(source) | Self::Change(source) | Self::Average(source) => Some(source),
            _ => None,
        }
    }

    /// Whether its values are codes with no order, given how many states there are.
    pub fn is_categorical(self, states: usize) -> bool {
        match self {
            Self::Value(source) => source.kind != SourceKind::Number,
            Self::Weekday => true,
            Self::State => states <= MAX_CATEGORIES,
            _ => false,
        }
    }
}
