//! A recording sorted by key, with each event labelled by what then happened.

use std::{collections::BTreeMap, ops::Range};

use cep_core::Time;

use crate::{
    Horizon, Recording,
    eta::ObservedWait,
    recording::{Happening, RecordedEntry},
};

/// A count of events that no recording reaches.
const NEVER: u32 = u32::MAX;

/// The events of a recording, each key's together.
#[derive(Debug)]
pub(crate) struct Examples {
    pub all: Vec<LabelledEvent>,
    pub lives: Vec<Life>,
}

/// An event, and the outcome of a forecast made at it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LabelledEvent {
    pub time: Time,
    /// The number of events before it in the stream.
    pub place: u32,
    pub minterm: u32,
    pub progress: u32,
    /// The number of the stream's events after which the outcome is known.
    settled: u32,
    /// The wait for a match, if one came within the horizon.
    pub wait: Option<ObservedWait>,
}

/// A key from its first event to its end.
#[derive(Clone, Debug)]
pub(crate) struct Life {
    /// Its place in [`Examples::all`].
    pub range: Range<usize>,
    /// The number of the stream's events after which it had ended.
    ended: u32,
}

#[derive(Default)]
struct OpenLife {
    events: Vec<LabelledEvent>,
    matches: Vec<MatchArrival>,
}

struct MatchArrival {
    time: Time,
    /// The number of the key's events before it.
    after: usize,
    /// The number of the stream's events after which it is known.
    known: u32,
}

impl LabelledEvent {
    /// Whether the outcome is known once this many events have been read.
    #[inline]
    pub fn is_settled_by(&self, events: u32) -> bool {
        self.settled <= events
    }

    #[inline]
    pub fn is_hit(&self) -> bool {
        self.wait.is_some()
    }
}

impl Life {
    pub fn has_ended_by(&self, events: u32) -> bool {
        self.ended <= events
    }
}

impl Examples {
    pub fn new(recording: &Recording, horizon: Horizon) -> Self {
        let mut examples = Self { all: Vec::with_capacity(recording.len()), lives: Vec::new() };
        let mut times = Vec::with_capacity(recording.len());
        for stretch in recording.entries().split_inclusive(|entry| entry.what == Happening::Break) {
            let end = stretch.last().filter(|last| last.what == Happening::Break).map(|last| last.time);
            let lives = split_into_lives(stretch, &mut times);
            let clock = EventTimes { times: &times, end: end.or(recording.end()).unwrap_or(Time::MIN) };
            for (mut life, ended) in lives {
                life.label(horizon, ended, &clock);
                let start = examples.all.len();
                examples.all.append(&mut life.events);
                examples.lives.push(Life { range: start..examples.all.len(), ended });
            }
        }
        examples
    }

    /// The number of events, which is also the count after which all that will be known is known.
    pub fn len(&self) -> u32 {
        self.all.len() as u32
    }

    /// The part of a life that lies among the stream's first `events`.
    pub fn before(&self, life: &Life, events: u32) -> Range<usize> {
        let count = self.all[life.range.clone()].partition_point(|example| example.place < events);
        life.range.start..life.range.start + count
    }
}

/// Returns each life with the count of events at its end, and appends the events' times.
fn split_into_lives(entries: &[RecordedEntry], times: &mut Vec<Time>) -> Vec<(OpenLife, u32)> {
    let (mut open, mut lives) = (BTreeMap::<u32, OpenLife>::new(), Vec::new());
    for (index, &RecordedEntry { time, key, what }) in entries.iter().enumerate() {
        let place = times.len() as u32;
        match what {
            Happening::Event { minterm, progress } => {
                let example = LabelledEvent { time, place, minterm, progress, settled: NEVER, wait: None };
                open.entry(key).or_default().events.push(example);
                times.push(time);
            }
            Happening::Match => {
                let life = open.entry(key).or_default();
                let is_at_event = entries.get(index + 1).is_some_and(RecordedEntry::is_event);
                life.matches.push(MatchArrival {
                    time,
                    after: life.events.len(),
                    known: place + u32::from(is_at_event),
                });
            }
            Happening::KeyEnd => lives.extend(open.remove(&key).map(|life| (life, place))),
            Happening::Break => {}
        }
    }
    lives.extend(open.into_values().map(|life| (life, NEVER)));
    lives
}

struct EventTimes<'a> {
    times: &'a [Time],
    end: Time,
}

impl EventTimes<'_> {
    /// The number of events after which time is past `deadline`.
    fn passes(&self, deadline: Time) -> u32 {
        if deadline >= self.end {
            return NEVER;
        }
        (self.times.partition_point(|&time| time <= deadline) + 1).min(self.times.len()) as u32
    }
}

impl OpenLife {
    fn label(&mut self, horizon: Horizon, ended: u32, clock: &EventTimes<'_>) {
        let mut matches = self.matches.iter().peekable();
        for index in 0..self.events.len() {
            while matches.next_if(|arrival| arrival.after <= index).is_some() {}
            let time = self.events[index].time;
            let next = matches.peek().map(|arrival| {
                (ObservedWait { events: (arrival.after - index) as u32, time: arrival.time - time }, arrival.known)
            });
            let (hit, passed) = match horizon {
                Horizon::Events(count) => (
                    next.filter(|(wait, _)| wait.events <= count),
                    self.events.get(index + count as usize).map_or(NEVER, |last| last.place + 1),
                ),
                Horizon::Time(span) => (next.filter(|(wait, _)| wait.time <= span), clock.passes(time + span)),
            };
            self.events[index].wait = hit.map(|(wait, _)| wait);
            self.events[index].settled = hit.map_or(passed.min(ended), |(_, known)| known);
        }
    }
}
