//! The feature row of an event: what a model may ask about.
//!
//! A row depends on the event and on the key's earlier events, never on a later one or on a model. So a
//! key's last rows can be read again under any later model.

pub(crate) mod dynamics;
mod look_back;
mod names;
mod rates;
pub(crate) mod reading;
pub(crate) mod source;
pub(crate) mod survey;

use cep_core::{Span, Time};
use serde::{Deserialize, Serialize};

pub(crate) use self::source::{Feature, FeatureOrigin, FeatureSource, MISSING, SourceKind};
use self::{
    dynamics::{Dynamics, DynamicsMemory, Moment},
    look_back::Readings,
    reading::Reading,
    source::{LARGEST, category, label_of, seconds},
};
use crate::version_1::added;

/// The weight of the newest value in a recent average.
const AVERAGE_WEIGHT: f64 = 0.2;
const HOUR: i64 = 3_600_000_000_000;
const DAY: i64 = 24 * HOUR;

/// Which features there are, in the order of a row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FeatureLayout {
    pub sources: Vec<FeatureSource>,
    /// Whether [`CIRCUMSTANCES`] follow the sources' own features.
    pub has_circumstances: bool,
    /// What comes after those.
    #[serde(deserialize_with = "added")]
    pub dynamics: Dynamics,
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
    #[serde(deserialize_with = "added")]
    dynamics: DynamicsMemory,
    /// For each source that looks back.
    #[serde(deserialize_with = "added")]
    look_backs: Vec<Vec<Readings>>,
}

impl Memory {
    /// The memory of a key that has had no event.
    pub fn restart(&mut self, key_hash: u64) {
        (self.previous_event, self.last_match) = (None, None);
        self.known.clear();
        self.look_backs.clear();
        self.dynamics.restart(key_hash);
    }

    pub fn key_hash(&self) -> u64 {
        self.dynamics.key_hash
    }

    /// The events that its look-backs hold.
    pub fn readings(&self) -> usize {
        self.look_backs.iter().flatten().map(Readings::len).sum()
    }

    pub fn previous_event(&self) -> Option<Time> {
        self.previous_event
    }

    /// `unit` is the task's unit of time, in seconds.
    pub fn note_match(&mut self, time: Time, unit: f64) {
        let since = |earlier: Time| (time - earlier).as_secs_f64();
        let interval = self.last_match.replace(time).map(since);
        self.dynamics.rates.note_match(interval, self.previous_event.map_or(0.0, since) / unit);
    }
}

impl FeatureLayout {
    pub fn features(&self) -> Vec<Feature<'_>> {
        let of_sources = self.sources.iter().flat_map(|source| {
            let count = if source.kind == SourceKind::Number { 3 } else { 1 };
            [Feature::Value(source), Feature::Change(source), Feature::Average(source)].into_iter().take(count)
        });
        let circumstances = CIRCUMSTANCES.into_iter().filter(|_| self.has_circumstances);
        of_sources.chain(circumstances).chain(self.dynamics.features(&self.sources)).collect()
    }

    pub fn width(&self) -> usize {
        self.features().len()
    }

    /// Whether the alphabet is simply every combination of some conditions, so that nothing needs learning.
    pub fn is_hand_picked(&self) -> bool {
        !self.has_circumstances && self.sources.iter().all(|source| source.kind == SourceKind::Predicate)
    }

    /// Writes the row of a key's next event. `unit` is the task's unit of time, in seconds.
    #[inline]
    pub fn extract(&self, reading: Reading<'_>, unit: f64, memory: &mut Memory, row: &mut [f32]) {
        if memory.known.len() != self.sources.len() {
            memory.known.resize(self.sources.len(), None);
        }
        let mut at = 0;
        for (index, (source, known)) in self.sources.iter().zip(&mut memory.known).enumerate() {
            if matches!(source.kind, SourceKind::Number) {
                number_features(reading.number(index), known, &mut row[at..at + 3]);
                at += 3;
            } else {
                row[at] = other_feature(&source.kind, reading, index, known);
                at += 1;
            }
        }
        let (seen, time) = (reading.seen, reading.seen.time());
        let gap = memory.previous_event.replace(time).map(|previous| time - previous);
        let since_match = seconds(memory.last_match.map(|last| time - last));
        if self.has_circumstances {
            // The epoch was a Thursday.
            let of_week = time.as_nanos().wrapping_add(3 * DAY).rem_euclid(7 * DAY) as u64;
            let (weekday, of_day) = ((of_week / DAY as u64) as u8 + 1, (of_week % DAY as u64) as i64);
            row[at..at + CIRCUMSTANCES.len()].copy_from_slice(&[
                seconds(gap),
                since_match,
                seconds(seen.age()),
                (of_day as f64 * (1.0 / HOUR as f64)) as f32,
                weekday.into(),
                seen.progress() as f32,
            ]);
            at += CIRCUMSTANCES.len();
        }
        let gap = gap.unwrap_or(Span::ZERO).as_nanos() as f64 * 1e-9;
        let moment = Moment { reading, known: &memory.known, gap, unit, since_match };
        self.dynamics.extract(&moment, &mut memory.dynamics, &mut row[at..]);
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
fn other_feature(kind: &SourceKind, reading: Reading<'_>, source: usize, known: &mut Option<[f64; 2]>) -> f32 {
    let code = match kind {
        // A value that is none of the categories gets the code after the last.
        SourceKind::Category(all) => category(&reading.value(source))
            .map_or(f64::NAN, |name| all.binary_search(&name).unwrap_or(all.len()) as f64),
        SourceKind::Label => label_of(&reading.value(source)).map_or(f64::NAN, f64::from),
        SourceKind::Predicate => f64::from(reading.number(source) == 1.0),
        SourceKind::Flag | SourceKind::Number => reading.number(source).clamp(0.0, 1.0),
    };
    if !code.is_nan() {
        *known = Some([code; 2]);
    }
    known.map_or(MISSING, |[last, _]| last as f32)
}
