//! A recording sorted by key, with each event labelled by what then happened.

use std::{collections::BTreeMap, ops::Range};

use cep_core::{Span, Time};

use crate::{
    Horizon, Recording, Task,
    eta::ObservedWait,
    recording::{Happening, RecordedEntry},
};

/// A count of events that no recording reaches.
const NEVER: u32 = u32::MAX;
/// The parts of the horizon, each of which has a hazard of its own.
pub(crate) const QUARTERS: usize = 4;

/// The events of a recording, each key's together.
#[derive(Debug)]
pub(crate) struct Examples {
    pub all: Vec<LabelledEvent>,
    pub lives: Vec<Life>,
    horizon: Horizon,
    /// Of the events, in the stream's order.
    times: Vec<Time>,
    /// How long the matches took that came in each quarter, and last those of all quarters. Each is sorted.
    waits: [Vec<Span>; QUARTERS + 1],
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
    pub matches: Vec<MatchArrival>,
    /// The number of the stream's events after which it had ended.
    ended: u32,
    /// The time up to which the recording knows of it.
    pub known_until: Time,
}

#[derive(Default)]
struct OpenLife {
    events: Vec<LabelledEvent>,
    matches: Vec<MatchArrival>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct MatchArrival {
    pub time: Time,
    /// The number of the key's events before it.
    pub after: usize,
    /// The number of the stream's events after which it is known.
    known: u32,
}

/// What is known at some point of the stream about the outcome of a forecast.
///
/// A match settles a forecast sooner than its absence does, so the settled ones alone hold too many matches. An open
/// forecast is therefore censored: it counts as a miss, by the share of matches that would have come in the time that it has waited.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Outcome {
    /// The quarter in which a match came.
    pub hit: Option<u8>,
    /// How much it counts as a hit or a miss.
    pub weight: f32,
    /// How much it counts for the hazard of each quarter.
    pub exposure: [f32; QUARTERS],
}

impl LabelledEvent {
    /// The number of the stream's events after which the outcome is known, if it ever is.
    pub fn settled(&self) -> Option<u32> {
        (self.settled != NEVER).then_some(self.settled)
    }

    #[inline]
    pub fn is_hit(&self) -> bool {
        self.wait.is_some()
    }
}

impl Outcome {
    /// What it adds to a count of examples, and to one of hits.
    #[inline]
    pub fn counts(&self) -> [f64; 2] {
        [self.weight.into(), self.hit.is_some().into()]
    }
}

impl Life {
    pub fn has_ended_by(&self, events: u32) -> bool {
        self.ended <= events
    }
}

impl Horizon {
    /// The quarter in which a wait ends.
    fn quarter(self, wait: ObservedWait) -> usize {
        (0..QUARTERS - 1).filter(|&quarter| !self.is_within(quarter, wait)).count()
    }

    /// Whether a wait ends no later than a quarter does.
    fn is_within(self, quarter: usize, wait: ObservedWait) -> bool {
        match self {
            Self::Events(count) => u64::from(wait.events) <= last_event(count, quarter),
            Self::Time(span) => wait.time.as_secs_f64() * QUARTERS as f64 <= span.as_secs_f64() * (quarter + 1) as f64,
        }
    }

    /// 1 for each quarter in which a match can come, and 0 for the others: three events have only three.
    pub(crate) fn quarters(self) -> [f32; QUARTERS] {
        std::array::from_fn(|quarter| match self {
            Self::Events(count) if quarter > 0 => {
                f32::from(last_event(count, quarter) > last_event(count, quarter - 1))
            }
            _ => 1.0,
        })
    }
}

fn last_event(horizon: u32, quarter: usize) -> u64 {
    (u64::from(horizon) * (quarter as u64 + 1)).div_ceil(QUARTERS as u64)
}

impl Examples {
    pub fn new(recording: &Recording, task: &Task) -> Self {
        let (horizon, idle) = (task.horizon(), task.inferred_idle());
        let (mut all, mut lives) = (Vec::with_capacity(recording.len()), Vec::new());
        let mut times = Vec::with_capacity(recording.len());
        for stretch in recording.entries().split_inclusive(|entry| entry.what == Happening::Break) {
            let end = stretch.last().filter(|last| last.what == Happening::Break).map(|last| last.time);
            let of_stretch = split_into_lives(stretch, &mut times);
            let clock = EventTimes { times: &times, end: end.or(recording.end()).unwrap_or(Time::MIN) };
            for (mut life, ended) in of_stretch {
                life.label(horizon, idle, ended, &clock);
                let start = all.len();
                all.append(&mut life.events);
                lives.push(Life { range: start..all.len(), matches: life.matches, ended, known_until: clock.end });
            }
        }
        let mut waits: [Vec<Span>; QUARTERS + 1] = Default::default();
        for wait in all.iter().filter_map(|example| example.wait) {
            [horizon.quarter(wait), QUARTERS].into_iter().for_each(|part| waits[part].push(wait.time));
        }
        waits.iter_mut().for_each(|part| part.sort_unstable());
        Self { all, lives, horizon, times, waits }
    }

    /// The number of events, which is also the count after which all that will be known is known.
    pub fn len(&self) -> u32 {
        self.all.len() as u32
    }

    /// The share of the settled forecasts that a match followed.
    pub fn rate(&self) -> f64 {
        let settled = self.all.iter().filter(|example| example.settled != NEVER).count();
        self.waits[QUARTERS].len() as f64 / settled.max(1) as f64
    }

    /// The part of a life that lies among the stream's first `events`.
    pub fn before(&self, life: &Life, events: u32) -> Range<usize> {
        let count = self.all[life.range.clone()].partition_point(|example| example.place < events);
        life.range.start..life.range.start + count
    }

    /// What is known of each example after so many of the stream's events. Later examples count for nothing.
    pub fn outcomes(&self, events: u32) -> Vec<Outcome> {
        let (mut outcomes, quarters) = (vec![Outcome::default(); self.all.len()], self.horizon.quarters());
        let now = self.times.get(events as usize).copied().unwrap_or(Time::MAX);
        for life in &self.lives {
            let known = self.before(life, events);
            for index in known.clone() {
                let example = &self.all[index];
                let mut outcome = if example.settled <= events {
                    let hit = example.wait.map(|wait| self.horizon.quarter(wait) as u8);
                    let exposure = std::array::from_fn(|quarter| f32::from(hit.is_none_or(|hit| quarter as u8 <= hit)));
                    Outcome { hit, weight: 1.0, exposure }
                } else {
                    // The next match would come no sooner than this.
                    let events = (known.end - index) as u32;
                    self.censored(ObservedWait { events, time: now.min(life.known_until) - example.time })
                };
                outcome.exposure = std::array::from_fn(|quarter| outcome.exposure[quarter] * quarters[quarter]);
                outcomes[index] = outcome;
            }
        }
        outcomes
    }

    fn censored(&self, least: ObservedWait) -> Outcome {
        let share_by_now = |part: usize| {
            let waits = &self.waits[part];
            waits.partition_point(|&wait| wait < least.time) as f32 / waits.len().max(1) as f32
        };
        let exposure = |quarter| if self.horizon.is_within(quarter, least) { share_by_now(quarter) } else { 1.0 };
        let exposure: [f32; QUARTERS] = std::array::from_fn(exposure);
        let seen: f32 = exposure.iter().zip(&self.waits).map(|(share, waits)| share * waits.len() as f32).sum();
        // Sixty-fourths add up and subtract exactly.
        let weight = (64.0 * seen / self.waits[QUARTERS].len().max(1) as f32).ceil() / 64.0;
        Outcome { hit: None, weight, exposure }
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
    /// A key that is silent for longer than `idle` has no match to come for its forecasts so far.
    fn label(&mut self, horizon: Horizon, idle: Option<Span>, ended: u32, clock: &EventTimes<'_>) {
        let mut matches = self.matches.iter().peekable();
        // The last event before the next such silence, and when that silence has lasted long enough.
        let mut silence: Option<(usize, Time)> = None;
        for index in 0..self.events.len() {
            while matches.next_if(|arrival| arrival.after <= index).is_some() {}
            if let Some(idle) = idle.filter(|_| silence.is_none_or(|(last, _)| last < index)) {
                let run =
                    self.events[index..].windows(2).take_while(|pair| pair[1].time <= pair[0].time + idle).count();
                silence = Some((index + run, self.events[index + run].time + idle));
            }
            let time = self.events[index].time;
            let next = matches.peek().filter(|arrival| silence.is_none_or(|(_, deadline)| arrival.time <= deadline));
            let next = next.map(|arrival| {
                (ObservedWait { events: (arrival.after - index) as u32, time: arrival.time - time }, arrival.known)
            });
            let (hit, passed) = match horizon {
                Horizon::Events(count) => (
                    next.filter(|(wait, _)| wait.events <= count),
                    self.events.get(index + count as usize).map_or(NEVER, |last| last.place + 1),
                ),
                Horizon::Time(span) => (next.filter(|(wait, _)| wait.time <= span), clock.passes(time + span)),
            };
            let stopped = silence.map_or(NEVER, |(_, deadline)| clock.passes(deadline));
            self.events[index].wait = hit.map(|(wait, _)| wait);
            self.events[index].settled = hit.map_or(passed.min(ended).min(stopped), |(_, known)| known);
        }
    }
}
