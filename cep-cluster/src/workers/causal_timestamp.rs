//! Causal timestamps, which sort events and matches into the order in which one thread would have handled them.
//!
//! A pattern that is built on others may get their matches from any worker, and its own depend on their order, also at
//! equal times. So each match carries the path of its causes, and such paths compare lexicographically.

use cep_core::Time;
use serde::{Deserialize, Serialize};

use super::{Moment, Round};

/// At one time, events come before deadlines.
const EVENT: i64 = 0;
const ALARM: i64 = 1;
/// Ends a timestamp that is nested in another, so that a cause comes before what follows from it.
const STOP: i64 = i64::MIN;

/// The place of an input event, a timer or a match in the run of one thread.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct CausalTimestamp(Vec<i64>);

impl CausalTimestamp {
    pub fn of_event(Moment { time, row }: Moment, round: Round, place: u32) -> Self {
        Self([&Self::path_of_event(time, round, place)[..], &[row as i64]].concat())
    }

    /// The input event or the deadline that it follows from.
    pub fn moment(&self) -> Moment {
        match self.0[..] {
            [time, EVENT, _, _, row, ..] => Moment { time: Time::from_nanos(time), row: row as u64 },
            _ => Moment::of_deadline(self.0.first().copied().map_or(Time::MIN, Time::from_nanos)),
        }
    }

    fn path_of_event(time: Time, round: Round, place: u32) -> [i64; 4] {
        [time.as_nanos(), EVENT, round as i64, place.into()]
    }

    /// Whether an input event comes before this.
    pub fn follows_event(&self, time: Time, round: Round, place: u32) -> bool {
        Self::path_of_event(time, round, place)[..] <= self.0[..]
    }

    /// Equal deadlines fire by the rank of their pattern, and then in the order in which they were set.
    pub fn of_alarm(deadline: Time, rank: usize, cause: &Self, number: u64) -> Self {
        Self([&[deadline.as_nanos(), ALARM, rank as i64], &cause.0[..], &[STOP, number as i64]].concat())
    }

    /// The timestamp of a match that this causes. Such matches come right after it, by the rank of their pattern.
    pub fn of_match(&self, rank: usize, index: usize) -> Self {
        Self([&self.0[..], &[rank as i64, index as i64]].concat())
    }
}
