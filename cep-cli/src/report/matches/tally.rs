//! Counts matches by time, pattern and key, in memory that does not grow with their number.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
};

use cep_core::write_fields;
use portent::{Match, Span, TakenEvent, Time, Value};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use serde::{Deserialize, Serialize};

/// The lengths that a bar may stand for, in milliseconds. Each divides the next, so bars can be merged.
const WIDTHS: [i64; 17] = {
    let (s, m, h, d) = (1000, 60_000, 3_600_000, 86_400_000);
    [1, 10, 100, s, 5 * s, 15 * s, m, 5 * m, 15 * m, h, 3 * h, 6 * h, d, 7 * d, 28 * d, 364 * d, 3640 * d]
};
const MAX_BARS: i64 = 160;
/// Past this many keys in all, the half with the fewest matches is forgotten.
const MAX_KEYS: usize = 50_000;
const EXAMPLES: usize = 3;
/// Of a longer match, the middle is left out.
const MAX_EVENTS: usize = 200;
const MAX_TEXT: usize = 400;

/// Counts for each stretch of time.
#[derive(Clone, Default)]
pub struct Histogram {
    /// An index into `WIDTHS`.
    pub level: usize,
    bars: BTreeMap<i64, u64>,
    pub total: u64,
}

impl Histogram {
    fn add(&mut self, time: Time) {
        *self.bars.entry(time.as_nanos().div_euclid(self.width().as_nanos())).or_default() += 1;
        self.total += 1;
        while self.bars.last_key_value().zip(self.bars.first_key_value()).is_some_and(|(a, b)| a.0 - b.0 >= MAX_BARS) {
            *self = self.at_level(self.level + 1);
        }
    }

    pub fn width(&self) -> Span {
        Span::from_millis(WIDTHS[self.level])
    }

    /// The same with bars that are as wide or wider.
    pub fn at_level(&self, level: usize) -> Self {
        let mut bars = BTreeMap::new();
        for (bar, count) in &self.bars {
            *bars.entry(bar.div_euclid(WIDTHS[level] / WIDTHS[self.level])).or_default() += count;
        }
        Self { level, bars, total: self.total }
    }

    /// The start and the count of each bar that has any.
    pub fn bars(&self) -> impl DoubleEndedIterator<Item = (Time, u64)> {
        let width = self.width().as_nanos();
        self.bars.iter().map(move |(bar, count)| (Time::from_nanos(bar.saturating_mul(width)), *count))
    }
}

/// A match in words, as a worker can send it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Example {
    pub pattern: String,
    pub key: String,
    pub end: Time,
    pub fields: String,
    pub events: Vec<ExampleEvent>,
    pub left_out: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ExampleEvent {
    /// Its step, after those of the matches above it.
    pub steps: Vec<String>,
    pub time: Time,
    /// None for the match of another pattern.
    pub row: Option<u64>,
    pub text: String,
}

pub fn in_words<'a>(fields: impl Iterator<Item = (&'a str, &'a Value)>) -> String {
    let fields: Vec<_> = fields.collect();
    cut(fmt::from_fn(|f| write_fields(f, fields.iter().copied())).to_string().trim_start())
}

fn cut(text: &str) -> String {
    console::truncate_str(text, MAX_TEXT, "…").into_owned()
}

impl Example {
    pub fn of(found: &Match<'_>) -> Self {
        let (taken, mut steps) = (found.taken(), Vec::new());
        let left_out = taken.len().saturating_sub(MAX_EVENTS);
        let events = taken.iter().enumerate().filter_map(|(place, TakenEvent { depth, step, event, .. })| {
            steps.truncate(usize::from(*depth));
            steps.push(step.to_string());
            let text = || cut(&cep_automata::syntax::written_event(event).to_string());
            let is_shown = !(MAX_EVENTS / 2..MAX_EVENTS / 2 + left_out).contains(&place);
            is_shown.then(|| ExampleEvent { steps: steps.clone(), time: event.time(), row: event.row(), text: text() })
        });
        let (pattern, key, fields) = (found.pattern().into(), in_words(found.key()), in_words(found.fields()));
        Self { pattern, key, end: found.end(), fields, events: events.collect(), left_out }
    }
}

#[derive(Default)]
pub struct PatternTally {
    pub all: Histogram,
    pub keys: HashMap<String, Histogram>,
    /// Whether some keys were forgotten, so that the counts of the others may be too low.
    pub has_lost_keys: bool,
    /// The first match, and an even sample of the rest.
    pub examples: Vec<Example>,
}

pub struct Tally {
    pub all: Histogram,
    pub patterns: HashMap<String, PatternTally>,
    keys: usize,
    random: Xoshiro256PlusPlus,
}

impl Tally {
    pub fn new() -> Self {
        Self { all: Histogram::default(), patterns: HashMap::new(), keys: 0, random: SeedableRng::seed_from_u64(0) }
    }

    pub fn add(&mut self, found: &Match<'_>) {
        self.count(found.pattern(), in_words(found.key()), found.end(), || Example::of(found));
    }

    #[cfg(feature = "cluster")]
    pub fn add_example(&mut self, example: Example) {
        self.count(&example.pattern.clone(), example.key.clone(), example.end, || example);
    }

    pub fn count(&mut self, pattern: &str, key: String, end: Time, example: impl FnOnce() -> Example) {
        let tally = self.patterns.entry(pattern.into()).or_default();
        let of_key = tally.keys.entry(key).or_default();
        self.keys += usize::from(of_key.total == 0);
        [&mut self.all, &mut tally.all, of_key].into_iter().for_each(|histogram| histogram.add(end));
        if tally.examples.len() < EXAMPLES {
            tally.examples.push(example());
        } else if let Some(replaced) = tally.examples.get_mut(self.random.random_range(1..tally.all.total) as usize) {
            *replaced = example();
        }
        if self.keys > MAX_KEYS {
            self.forget_keys();
        }
    }

    fn forget_keys(&mut self) {
        let mut counts: Vec<_> = self.patterns.values().flat_map(|it| it.keys.values()).map(|it| it.total).collect();
        let median = *counts.select_nth_unstable(MAX_KEYS / 2).1;
        self.keys = 0;
        // A pattern with few keys is not the one that takes the room.
        let few = MAX_KEYS / 4 / self.patterns.len();
        for tally in self.patterns.values_mut() {
            let before = tally.keys.len();
            tally.keys.retain(|_, histogram| before <= few || histogram.total > median);
            tally.has_lost_keys |= tally.keys.len() < before;
            self.keys += tally.keys.len();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_key_outlasts_many_quiet_ones() {
        let mut tally = Tally::new();
        for second in 0..120_000 {
            let key = if second % 100 == 0 { "busy".into() } else { second.to_string() };
            tally.count("P", key, Time::from_secs(second), Example::default);
        }
        let pattern = &tally.patterns["P"];
        assert!(pattern.has_lost_keys && pattern.keys.len() <= MAX_KEYS && pattern.keys["busy"].total == 1200);
        assert_eq!(pattern.all.width(), Span::from_mins(15));
        assert!(pattern.all.bars().rev().skip(1).all(|(_, count)| count == 900));
    }
}
