//! Where one thread would have stopped. Workers go on to the end of the round, so their results are cut back to there.

use std::collections::BTreeSet;

use cep_core::{EventRef, Text, Time};
use serde::{Deserialize, Serialize};

use super::{ClusterError, Fault};

/// When something happens in the run of one thread: on an input event, or at a deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment {
    /// That of the event, or the deadline.
    pub time: Time,
    /// The event's row. A deadline has the highest, as it comes after the events of its time.
    pub row: u64,
}

impl Moment {
    /// That of an event.
    pub fn of_event(event: EventRef<'_>) -> Self {
        Self { time: event.time(), row: event.row().unwrap_or_default() }
    }

    /// That of a deadline.
    pub fn of_deadline(time: Time) -> Self {
        Self { time, row: u64::MAX }
    }
}

/// The point at which a job or a pattern ends.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Ending {
    /// An event is not taken.
    Before(Moment),
    /// An event is taken, or a deadline passes with the event that moves the clock past it.
    After(Moment),
}

impl Ending {
    /// After all of a round.
    pub const AFTER_ROUND: Self = Self::After(Moment { time: Time::MAX, row: u64::MAX });

    /// How many of a round's events are taken, unless it comes after them all.
    fn taken(self, events: &[Moment]) -> Option<usize> {
        let (Self::Before(moment) | Self::After(moment)) = self;
        let index = events.iter().position(|&event| event == moment || event.time > moment.time)?;
        Some(index + usize::from(matches!(self, Self::After(_))))
    }

    /// Sorts the endings of a round. An event that fails once it is taken comes before the next that is refused.
    pub(super) fn rank(self, events: &[Moment]) -> (usize, bool) {
        (self.taken(events).unwrap_or(usize::MAX), matches!(self, Self::Before(_)))
    }

    /// Says whether a moment of the round has come by then.
    pub(super) fn has_come(self, events: &[Moment]) -> impl Fn(Moment) -> bool + use<> {
        let taken = self.taken(events).map(|taken| &events[..taken]);
        let clock = taken.map(|taken| taken.last().map_or(Time::MIN, |last| last.time));
        let latest = taken.into_iter().flatten().filter(|event| Some(event.time) == clock);
        let latest: BTreeSet<_> = latest.copied().collect();
        move |moment| clock.is_none_or(|clock| moment.time < clock) || latest.contains(&moment)
    }
}

/// An error with its place in a round.
pub(super) struct Setback {
    pub ending: Ending,
    /// If a pattern has reached a limit.
    pub pattern: Option<Text>,
    pub error: ClusterError,
}

impl From<(Ending, Fault)> for Setback {
    fn from((ending, fault): (Ending, Fault)) -> Self {
        let pattern = if let Fault::Limit(_, pattern) = &fault { pattern.clone() } else { None };
        Self { ending, pattern, error: fault.into() }
    }
}
