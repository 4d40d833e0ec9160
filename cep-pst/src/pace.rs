//! How quickly a stream's keys have their events, and whether they stop for good.

use cep_core::{Span, Time};
use cep_runtime::KeyId;
use serde::{Deserialize, Serialize};

use crate::Horizon;

/// The lengths that an inferred `idle` may have, in seconds.
const ROUND_SPANS: [(i64, &[i64]); 4] = [
    (1, &[1, 2, 5, 10, 20, 30]),
    (60, &[1, 2, 5, 10, 20, 30]),
    (3600, &[1, 2, 3, 6, 12]),
    (
        86_400,
        &[1, 2, 3, 5, 7, 10, 14, 20, 30, 45, 60, 90, 120, 180, 270, 365, 450, 550, 640, 730, 1100, 1500, 2200, 3650],
    ),
];
/// A silence means that a key has stopped if at most this share of the keys that were silent so long came back,
const RETURNING: f64 = 0.1;
/// and at most this share of all gaps are longer,
const LONGER_GAPS: f64 = 0.01;
/// and at most this share of all matches come soon after a longer one.
const LATER_MATCHES: f64 = 0.03;
/// Keys that have stopped are worth an `idle` once they are so many, and leave this share of all forecasts open.
const LEAST_STOPPED: (usize, f64) = (10, 0.01);

/// What a task has measured of its first training data. Other data of the same stream would give about the same.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Pace {
    /// The horizon in seconds, or for a horizon in events, about how long they take.
    pub unit: f64,
    /// The silence after which a key has stopped for good, where the pattern needs an `idle` and has none.
    pub inferred_idle: Option<Span>,
    /// A key that has been silent for longer than this is unlike any that training saw go on.
    pub longest_gap: Span,
}

impl Default for Pace {
    fn default() -> Self {
        Self { unit: 1.0, inferred_idle: None, longest_gap: Span::ZERO }
    }
}

pub(crate) struct PaceSurvey {
    horizon: Horizon,
    keys: Vec<Option<LiveKey>>,
    gaps: Vec<Span>,
    /// For each match, the longest silence of its key shortly before.
    gaps_before_matches: Vec<Span>,
    events: usize,
}

#[derive(Clone, Copy)]
struct LiveKey {
    last: Time,
    events: usize,
    /// A gap that none since has exceeded, and the key's events after which it is beyond the horizon.
    long_gap: (Span, usize),
}

impl PaceSurvey {
    pub fn new(horizon: Horizon) -> Self {
        Self { horizon, keys: Vec::new(), gaps: Vec::new(), gaps_before_matches: Vec::new(), events: 0 }
    }

    pub fn note_event(&mut self, key: KeyId, time: Time, is_match: bool) {
        self.keys.resize(self.keys.len().max(key.index() + 1), None);
        let key = self.keys[key.index()].get_or_insert(LiveKey { last: time, events: 0, long_gap: (Span::ZERO, 0) });
        let gap = time - std::mem::replace(&mut key.last, time);
        self.gaps.extend((key.events > 0).then_some(gap));
        if let Horizon::Events(count) = self.horizon
            && (gap >= key.long_gap.0 || key.events >= key.long_gap.1)
        {
            key.long_gap = (gap, key.events + count as usize);
        }
        self.gaps_before_matches.extend(is_match.then_some(key.long_gap.0));
        (key.events, self.events) = (key.events + 1, self.events + 1);
    }

    pub fn note_end(&mut self, key: KeyId) {
        self.keys.get_mut(key.index()).map(Option::take);
    }

    /// `has_idle` says whether the pattern has one, and `end` is the time of the last event.
    pub fn finish(mut self, has_idle: bool, end: Time) -> Pace {
        self.gaps.sort_unstable();
        let positive = &self.gaps[self.gaps.partition_point(|&gap| gap <= Span::ZERO)..];
        let longest_gap = positive.last().copied().unwrap_or(Span::ZERO);
        match self.horizon {
            Horizon::Time(span) => Pace { unit: span.as_secs_f64(), inferred_idle: None, longest_gap },
            Horizon::Events(count) => {
                let median = positive.get(positive.len() / 2).map_or(1.0, |gap| gap.as_secs_f64());
                let inferred_idle = if has_idle { None } else { self.idle(count as usize, end) };
                let longest_gap = inferred_idle.map_or(longest_gap, |idle| idle.min(longest_gap));
                Pace { unit: f64::from(count) * median, inferred_idle, longest_gap }
            }
        }
    }

    /// The shortest round silence from which keys hardly ever come back, if enough keys have been silent so long.
    fn idle(&self, horizon: usize, end: Time) -> Option<Span> {
        let spans = ROUND_SPANS.iter().flat_map(|(unit, counts)| counts.iter().map(move |n| Span::from_secs(n * unit)));
        spans.into_iter().find(|&idle| {
            let returned = (self.gaps.len() - self.gaps.partition_point(|&gap| gap <= idle)) as f64;
            let silent = self.keys.iter().flatten().filter(|key| end - key.last > idle);
            let (stopped, open) = silent.fold((0, 0), |(keys, open), key| (keys + 1, open + key.events.min(horizon)));
            returned <= LONGER_GAPS * self.gaps.len() as f64
                && returned <= RETURNING * (returned + stopped as f64)
                && self.gaps_before_matches.iter().filter(|&&gap| gap > idle).count() as f64
                    <= LATER_MATCHES * self.gaps_before_matches.len() as f64
                && stopped >= LEAST_STOPPED.0
                && open as f64 >= LEAST_STOPPED.1 * self.events as f64
        })
    }
}
