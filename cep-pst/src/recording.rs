//! What a forecaster saw of a stream, kept so that models can be fitted to it later.

use std::ops::Range;

use cep_core::{Span, Time};
use serde::{Deserialize, Serialize};

/// A stretch of a stream as one pattern's forecaster sees it: each event's raw features and place in the
/// automaton, the matches, and the ends of keys. It holds all that fitting or scoring a model needs.
///
/// A [`Trainer`](crate::Trainer) makes one from events, and a [`Forecaster`](crate::Forecaster) as it runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recording {
    entries: Vec<RecordedEntry>,
    /// One row for each entry that is an event.
    rows: Vec<f32>,
    events: usize,
    /// Every match before this time is here.
    end: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RecordedEntry {
    pub time: Time,
    pub key: u32,
    pub what: Happening,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Happening {
    Event {
        minterm: u32,
        progress: u32,
    },
    /// One or more matches. Those that an event ends come just before it.
    Match,
    KeyEnd,
    /// What became of every key is unknown.
    Break,
}

impl RecordedEntry {
    pub fn is_event(&self) -> bool {
        matches!(self.what, Happening::Event { .. })
    }
}

impl Recording {
    /// The number of events.
    pub fn len(&self) -> usize {
        self.events
    }

    /// Whether there are no events.
    pub fn is_empty(&self) -> bool {
        self.events == 0
    }

    /// The number of matches, where those that end together count as one.
    pub fn matches(&self) -> usize {
        self.entries.iter().filter(|entry| entry.what == Happening::Match).count()
    }

    /// When it starts.
    pub fn start(&self) -> Option<Time> {
        self.entries.first().map(|entry| entry.time)
    }

    /// The time up to which it knows the stream.
    pub fn end(&self) -> Option<Time> {
        self.end.max(self.entries.last().map(|entry| entry.time))
    }

    /// The time from its start to its end.
    pub fn length(&self) -> Span {
        self.end().zip(self.start()).map_or(Span::ZERO, |(end, start)| end - start)
    }

    /// About how much memory it takes.
    pub fn size_bytes(&self) -> usize {
        size_of_val(&self.entries[..]) + size_of_val(&self.rows[..])
    }

    /// The part within a range of time.
    #[must_use]
    pub fn between(&self, times: Range<Time>) -> Self {
        let first = self.entries.partition_point(|entry| entry.time < times.start);
        let (before, rest) = self.entries.split_at(first);
        let within = &rest[..rest.partition_point(|entry| entry.time < times.end)];
        let [skipped, events] = [before, within].map(|part| part.iter().filter(|entry| entry.is_event()).count());
        let width = self.rows.len().checked_div(self.events).unwrap_or(0);
        Self {
            entries: within.to_vec(),
            rows: self.rows.iter().skip(skipped * width).take(events * width).copied().collect(),
            events,
            end: self.end().map(|end| end.min(times.end)),
        }
    }

    /// Adds the next stretch of the same stream.
    pub fn append(&mut self, later: &Self) {
        self.entries.extend_from_slice(&later.entries);
        self.rows.extend_from_slice(&later.rows);
        self.events = self.events.saturating_add(later.events);
        self.end = self.end.max(later.end);
    }

    /// Says that what is appended next does not continue this: it follows a gap, or comes from another engine.
    pub fn close(&mut self) {
        if let Some(time) = self.end() {
            self.entries.push(RecordedEntry { time, key: 0, what: Happening::Break });
        }
    }

    pub(crate) fn push_event(&mut self, time: Time, key: u32, minterm: u32, progress: u32, row: &[f32]) {
        self.entries.push(RecordedEntry { time, key, what: Happening::Event { minterm, progress } });
        self.rows.extend_from_slice(row);
        self.events += 1;
    }

    pub(crate) fn push(&mut self, time: Time, key: u32, what: Happening) {
        let entry = RecordedEntry { time, key, what };
        if self.entries.last() != Some(&entry) {
            self.entries.push(entry);
        }
    }

    pub(crate) fn know_until(&mut self, time: Time) {
        self.end = self.end.max(Some(time));
    }

    pub(crate) fn entries(&self) -> &[RecordedEntry] {
        &self.entries
    }

    pub(crate) fn rows(&self) -> &[f32] {
        &self.rows
    }

    /// Whether it can be of a task with rows this wide and this many minterms and states.
    pub(crate) fn fits(&self, width: usize, minterms: usize, states: usize) -> bool {
        let in_range = |entry: &RecordedEntry| match entry.what {
            Happening::Event { minterm, progress } => (minterm as usize) < minterms && (progress as usize) < states,
            _ => true,
        };
        self.entries.iter().filter(|entry| entry.is_event()).count() == self.events
            && self.rows.len() == self.events * width
            && self.rows.iter().all(|value| value.is_finite())
            && self.entries.iter().all(in_range)
    }
}
