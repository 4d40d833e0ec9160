//! The features that tell how a key has been moving: trends of numbers, runs of categories, streaks of conditions and rates.
//!
//! Each takes constant time and memory for a key.

use serde::{Deserialize, Serialize};

use super::{
    rates::{self, Decay, Rates, decay, decayed},
    reading::Reading,
    source::{Feature, FeatureSource, LARGEST, MISSING, Occurrence, SourceKind, Trend, label},
};

/// The events that the moving averages span, beside that of five, which every number has.
const SPANS: [u32; 3] = [2, 16, 64];
const TRENDS: [Trend; 9] = [
    Trend::Average(2),
    Trend::Average(16),
    Trend::Average(64),
    Trend::Highest,
    Trend::Lowest,
    Trend::Rise(2, 5),
    Trend::Rise(5, 16),
    Trend::Rise(16, 64),
    Trend::Rise(1, 16),
];
/// How far an extreme relaxes towards each new value, and how much of a share of changes each event replaces.
const RELAXATION: f64 = 1.0 / 16.0;
/// The scales at which the values of a category are counted.
const SHORT: usize = 2;
const LONG: usize = 4;
const OCCURRENCES: [Occurrence; 4] =
    [Occurrence::Since, Occurrence::Count(SHORT), Occurrence::Count(LONG), Occurrence::Share(LONG)];
const DAYS_IN_NANO: f64 = 1e-9 / 86_400.0;
const DAYS_IN_YEAR: f64 = 365.2425;

/// Which of these features there are, in the order of a row. Sources are given by their places.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Dynamics {
    /// Numbers that have trends.
    pub trended: Vec<usize>,
    /// Categories whose last pair and triple of values have labels.
    pub sequenced: Vec<usize>,
    /// The pattern's conditions in words, and which of them hold in each minterm.
    pub conditions: Vec<String>,
    pub masks: Vec<u64>,
    /// Whether the rates, the day of the year and the key follow.
    pub has_rates: bool,
    /// Categories, each with its number of values, whose every value is counted. They need the rates.
    pub counted: Vec<(usize, usize)>,
    /// Whether the row ends with the automaton's state, as it has no circumstances to hold that.
    pub has_state: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct DynamicsMemory {
    pub key_hash: u64,
    pub rates: Rates,
    trends: Vec<TrendMemory>,
    sequences: Vec<SequenceMemory>,
    streaks: Vec<f32>,
    occurrences: Vec<OccurrenceMemory>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct TrendMemory {
    averages: [f64; SPANS.len()],
    highest: f64,
    lowest: f64,
    /// The values so far, up to the longest span.
    count: u32,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct SequenceMemory {
    /// One more than each of the last two codes, newest first; 0 is none.
    codes: [u32; 2],
    changes: f32,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct OccurrenceMemory {
    since: Option<f64>,
    counts: [f32; 2],
}

/// An event, with what the rest of its row has worked out.
pub(super) struct Moment<'a> {
    pub reading: Reading<'a>,
    /// Each source's last known value and recent average, this event included.
    pub known: &'a [Option<[f64; 2]>],
    /// Seconds since the key's previous event, and in the task's unit of time.
    pub gap: f64,
    pub unit: f64,
    pub since_match: f32,
}

impl DynamicsMemory {
    pub fn restart(&mut self, key_hash: u64) {
        (self.key_hash, self.rates) = (key_hash, Rates::default());
        self.trends.clear();
        self.sequences.clear();
        self.streaks.clear();
        self.occurrences.clear();
    }
}

/// The memory of `count` features, which a new key has yet to make room for.
#[inline]
fn sized<T: Clone + Default>(memory: &mut Vec<T>, count: usize) -> &mut [T] {
    if memory.len() != count {
        memory.resize(count, T::default());
    }
    memory
}

/// Cuts the next places off a row.
#[inline]
fn next<'a, const N: usize>(row: &mut &'a mut [f32]) -> &'a mut [f32; N] {
    let (first, rest) = std::mem::take(row).split_first_chunk_mut().expect("the row is as wide as its features");
    *row = rest;
    first
}

impl Dynamics {
    pub fn features<'a>(&'a self, sources: &'a [FeatureSource]) -> Vec<Feature<'a>> {
        let mut all = Vec::new();
        all.extend(self.trended.iter().flat_map(|&at| TRENDS.map(|trend| Feature::Trend(&sources[at], trend))));
        for source in self.sequenced.iter().map(|&at| &sources[at]) {
            all.extend([Feature::Sequence(source, 2), Feature::Sequence(source, 3), Feature::Changes(source)]);
        }
        all.extend(self.conditions.iter().map(|condition| Feature::Streak(condition)));
        if self.has_rates {
            Rates::features().chain([Feature::DayOfYear, Feature::Key]).for_each(|feature| all.push(feature));
            for source in self.counted.iter().map(|&(at, _)| &sources[at]) {
                let SourceKind::Category(values) = &source.kind else { continue };
                all.extend(
                    values.iter().flat_map(|value| OCCURRENCES.map(|it| Feature::Occurrence(source, value, it))),
                );
            }
        }
        all.extend(self.has_state.then_some(Feature::State));
        all
    }

    /// Whether every index that a saved one holds is in range.
    pub fn fits(&self, sources: &[FeatureSource], minterms: usize) -> bool {
        let has_values = |&(at, count): &(usize, usize)| matches!(sources.get(at).map(|it| &it.kind), Some(SourceKind::Category(all)) if all.len() == count);
        self.trended.iter().chain(&self.sequenced).all(|&at| at < sources.len())
            && self.counted.iter().all(has_values)
            && (self.conditions.is_empty() || (self.conditions.len() <= 64 && self.masks.len() == minterms))
    }

    #[inline]
    pub(super) fn extract(&self, moment: &Moment<'_>, memory: &mut DynamicsMemory, mut row: &mut [f32]) {
        let Moment { reading: reading @ Reading { seen, .. }, known, .. } = *moment;
        for (&at, trend) in self.trended.iter().zip(sized(&mut memory.trends, self.trended.len())) {
            *next(&mut row) = trend.update(known[at], !reading.number(at).is_nan());
        }
        for (&at, sequence) in self.sequenced.iter().zip(sized(&mut memory.sequences, self.sequenced.len())) {
            *next(&mut row) = sequence.update(known[at].map_or(0, |[code, _]| (code as u32).saturating_add(1)));
        }
        for (bit, streak) in sized(&mut memory.streaks, self.conditions.len()).iter_mut().enumerate() {
            let holds = self.masks[seen.minterm()] >> bit & 1 == 1;
            *streak = if holds { streak.max(0.0) + 1.0 } else { streak.min(0.0) - 1.0 };
            *next(&mut row) = [*streak];
        }
        if self.has_rates {
            let units = moment.gap * moment.unit.recip();
            let left = decay(units);
            memory.rates.extract((units, &left), moment.since_match, next::<{ rates::WIDTH }>(&mut row));
            let years = seen.time().as_nanos() as f64 * (DAYS_IN_NANO / DAYS_IN_YEAR) + 400.0;
            let day = ((years - f64::from(years as i32)) * DAYS_IN_YEAR) as i32 + 1;
            *next(&mut row) = [day as f32, label(memory.key_hash) as f32];
            if !self.counted.is_empty() {
                self.count_values(moment, &left, memory, &mut row);
            }
        }
        if self.has_state {
            *next(&mut row) = [seen.progress() as f32];
        }
    }

    fn count_values(&self, moment: &Moment<'_>, left: &Decay, memory: &mut DynamicsMemory, row: &mut &mut [f32]) {
        let occurrences = sized(&mut memory.occurrences, self.counted.iter().map(|&(_, count)| count).sum());
        let are_current = self.counted.iter().flat_map(|&(at, count)| {
            let current = moment.known[at].map(|[code, _]| code as usize);
            (0..count).map(move |code| Some(code) == current)
        });
        for (OccurrenceMemory { since, counts }, is_current) in occurrences.iter_mut().zip(are_current) {
            *since = if is_current { Some(0.0) } else { since.map(|seconds| seconds + moment.gap) };
            *counts = [(0, SHORT), (1, LONG)].map(|(n, scale)| decayed(counts[n], left[scale]) + f32::from(is_current));
            let share = counts[1] / memory.rates.events[LONG];
            *next(row) = [since.map_or(MISSING, |seconds| seconds as f32), counts[0], counts[1], share];
        }
    }
}

impl TrendMemory {
    /// The [`TRENDS`] after an event, which may have had no new value.
    #[inline]
    fn update(&mut self, known: Option<[f64; 2]>, is_new: bool) -> [f32; TRENDS.len()] {
        let Some([value, over_five]) = known else { return [MISSING; TRENDS.len()] };
        if is_new {
            let mut weights = SPANS.map(|span| 1.0 / f64::from(span));
            if self.count < SPANS[SPANS.len() - 1] {
                // Until a span is full, its average is the plain mean, so that the first value does not linger.
                self.count += 1;
                weights = weights.map(|weight| weight.max(1.0 / f64::from(self.count)));
                if self.count == 1 {
                    (self.highest, self.lowest) = (-LARGEST, LARGEST);
                }
            }
            self.averages = std::array::from_fn(|n| self.averages[n] + weights[n] * (value - self.averages[n]));
            let relaxed = [self.highest, self.lowest].map(|extreme| extreme + RELAXATION * (value - extreme));
            self.highest = if value > relaxed[0] { value } else { relaxed[0] };
            self.lowest = if value < relaxed[1] { value } else { relaxed[1] };
        }
        let Self { averages: [short, medium, long], highest, lowest, .. } = *self;
        [short, medium, long, highest, lowest, short - over_five, over_five - medium, medium - long, value - medium]
            .map(|number| number as f32)
    }
}

impl SequenceMemory {
    /// The labels of the last pair and triple, and the share of changes.
    fn update(&mut self, code: u32) -> [f32; 3] {
        let [last, earlier] = std::mem::replace(&mut self.codes, [code, 0]);
        self.codes[1] = last;
        self.changes += RELAXATION as f32 * (f32::from(last != 0 && last != code) - self.changes);
        let pair = u64::from(code) << 32 | u64::from(last);
        let triple = pair.wrapping_mul(0x100_0000_01b3) ^ u64::from(earlier) << 7;
        [label(pair) as f32, label(triple) as f32, decayed(self.changes, 1.0)]
    }
}
