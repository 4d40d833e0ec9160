//! The answer to a question, as data.

use std::{ops::Deref, sync::Arc};

use serde::{Serialize, Serializer, ser::SerializeMap};

use crate::{Event, Span, Text, Time, Value};

/// Why one pattern matched as it did. It displays as `portent why` prints it.
///
/// An **attempt** is all the partial matches that begin at one event, or one window of one key.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The pattern.
    pub pattern: Text,
    /// The part of the key that was asked about.
    pub key: NamedValues,
    /// The first and the last time that were asked about.
    pub period: Option<(Time, Time)>,
    /// How many events the pattern saw for that key and in that period.
    pub events: u64,
    /// If that is none: the times of the first and the last event for that key,
    pub extent: Option<(Time, Time)>,
    /// or else a few of the keys that there were.
    pub other_keys: Vec<NamedValues>,
    /// How many matches the engine reported.
    pub matches: u64,
    /// The first that was reported.
    pub first_match: Option<Trail>,
    /// Its steps and absences, in the order written.
    pub steps: Vec<StepCounts>,
    /// How many attempts led to a reported match.
    pub matched: u64,
    /// What became of the others, nearest to a match first.
    pub outcomes: Vec<Outcome>,
    /// How many attempts were not followed to their end, to save time or memory. With any, `taken` may be too low.
    pub unfollowed: u64,
    /// To save memory, one key in so many was followed to the end. With a look-back, `accepted` may then be too low.
    pub keys_sampled: u64,
    /// False if the search for what `select any` would have matched was cut short.
    pub is_any_exhausted: bool,
    /// False if the engine reached a limit, so that matches may be missing.
    pub is_whole: bool,
    /// The nearest misses, with as many different outcomes as there are.
    pub misses: Vec<Miss>,
    #[serde(skip)]
    pub(crate) wording: Wording,
}

/// What the prose needs of the rules.
#[derive(Clone, Debug, Default)]
pub(crate) struct Wording {
    /// The fields worth showing.
    pub fields: Vec<Text>,
    pub key: Vec<Text>,
    /// Clauses as they are written, such as `within 5m`.
    pub within: String,
    pub report: String,
    pub until: String,
    pub idle: String,
    pub throttle: String,
    pub is_window: bool,
    /// In a test, times are written as durations since this.
    pub origin: Option<Time>,
}

/// Values under their names, which serialise as a map.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NamedValues(pub Vec<(Text, Value)>);

/// How events fared at one step or absence.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct StepCounts {
    /// The step's number, from 1; none for an absence.
    pub number: Option<usize>,
    /// How it is written, with any `let` written out.
    pub text: String,
    /// Its type; none for `event`.
    pub event_type: Option<Text>,
    /// Whether that is another pattern.
    pub is_pattern: bool,
    /// The events of that type that had a key.
    pub events: u64,
    /// Those that had none, and were passed over.
    pub no_key: u64,
    /// Those for which its condition was true. One that reads other steps is tested only for the partial matches that wait.
    pub accepted: u64,
    /// Those that a partial match took here; for an absence, those that ruled a match out.
    pub taken: u64,
    /// Each part of its condition between `and`s.
    pub parts: Vec<PartCounts>,
}

/// How often a part of a condition was true.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct PartCounts {
    /// How it is written.
    pub text: String,
    /// How often it was tested.
    pub tested: u64,
    /// How often it was true.
    pub held: u64,
    /// If it never was: what it tests, such as the `amount` of `amount > 5000`.
    pub subject: Option<String>,
    /// The first few values of that.
    pub values: Vec<Value>,
    /// Whether there were others.
    pub has_more: bool,
    /// The least and the greatest, unless they are words.
    pub range: Option<(Value, Value)>,
}

/// The attempts that ended alike.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// How many there were.
    pub attempts: u64,
    /// How many of them `select any` would have brought to a match.
    pub with_any: u64,
    /// The nearest of them.
    pub nearest: Miss,
}

/// The events that a match or a partial match took.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trail {
    /// Its key.
    pub key: NamedValues,
    /// For a window, its start and its end.
    pub bounds: Option<(Time, Time)>,
    /// Its events, in order; of a window, the first and the last.
    pub events: Vec<StepEvent>,
}

/// An event at a step.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StepEvent {
    /// The step's number, from 1.
    pub step: usize,
    /// The event.
    #[serde(flatten)]
    pub event: Sighting,
}

/// An event that a pattern saw. It serialises as its `rows` and the `event`.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub(super) event: Arc<Event>,
    /// Its place among those that the pattern saw.
    pub(super) seq: u64,
}

/// The furthest that an attempt came, or an event that began none.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Miss {
    /// What it took.
    #[serde(flatten)]
    pub trail: Trail,
    /// The numbers of the steps that would have brought it nearer to a match; none if it had all its events.
    pub awaited: Vec<usize>,
    /// The event that came closest to being accepted by one of those.
    pub refused: Option<StepEvent>,
    /// What was not true of that event, or of `having`.
    pub false_parts: Vec<FalsePart>,
    /// What ended it.
    #[serde(flatten)]
    pub ending: Ending,
    /// An event that an awaited step accepts, but that came after the end.
    pub late: Option<StepEvent>,
    /// The match that `select any` would have found from the same first event.
    pub with_any: Option<Detour>,
}

/// A part of a condition that was not true.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FalsePart {
    /// How it is written.
    pub text: String,
    /// Whether it was missing rather than false.
    pub is_missing: bool,
    /// The values of what it reads and compares.
    pub values: NamedValues,
}

/// A match that passes over an event which `select next` had to take.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Detour {
    /// The first such event.
    pub passed_over: StepEvent,
    /// The match's events.
    pub events: Vec<StepEvent>,
}

/// What ended an attempt.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "ending", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant says what its fields are")]
pub enum Ending {
    /// No first step accepted the event, so there was no attempt.
    Refused,
    /// `within` ran out, at this time.
    Window { at: Time },
    /// A strict link did not accept the key's next event.
    Strict { by: Sighting },
    /// `until` ended the key at this event.
    Until { by: Sighting },
    /// `idle` ended the key at this time.
    Idle { at: Time },
    /// It was still waiting when the input ended.
    Open,
    /// `having` was not true.
    Having,
    /// An event broke this absence.
    Absence { absence: String, by: Sighting },
    /// It waits for time to pass a deadline: its own, or with none, that of a match which `report` prefers.
    Pending { deadline: Option<Time> },
    /// `report` chose the match over these rows, which rules this one out.
    Report { rows: Vec<u64> },
    /// `throttle` held it back, this long after the match over these rows.
    Throttle { rows: Vec<u64>, after: Span },
}

impl Explanation {
    /// How many attempts there were.
    pub fn attempts(&self) -> u64 {
        self.matched + self.unfollowed + self.outcomes.iter().map(|outcome| outcome.attempts).sum::<u64>()
    }
}

impl Deref for Sighting {
    type Target = Event;

    fn deref(&self) -> &Event {
        &self.event
    }
}

impl Serialize for Sighting {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(2))?;
        map.serialize_entry("rows", self.rows())?;
        map.serialize_entry("event", &*self.event)?;
        map.end()
    }
}

impl Serialize for NamedValues {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}
