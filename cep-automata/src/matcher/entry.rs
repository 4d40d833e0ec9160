//! Plain-data references to a key's events, which are what partial matches are made of.

use cep_core::Time;
use serde::{Deserialize, Serialize};

use super::{
    plan::Plan,
    store::{EventId, Store},
};
use crate::automaton::AbsenceSet;

/// An event of a key, with the tests that it passes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub time: Time,
    /// Its position among the key's events, from 1.
    pub seq: u64,
    pub mask: u64,
    pub event: EventId,
}

/// An event of a match, with the step that took it and the absences on the link that led there.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Taken {
    pub time: Time,
    pub seq: u64,
    pub event: EventId,
    pub step: u32,
    pub absences: AbsenceSet,
}

/// Where a partial match began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Start {
    pub time: Time,
    pub seq: u64,
}

/// The earliest start from which a partial match can still be reported.
#[derive(Clone, Copy, Debug)]
pub(super) struct Horizon(pub Start);

impl Horizon {
    #[inline]
    pub fn admits(self, start: Start) -> bool {
        (start.time >= self.0.time) & (start.seq >= self.0.seq)
    }
}

impl Entry {
    #[inline]
    pub fn start(&self) -> Start {
        Start { time: self.time, seq: self.seq }
    }

    #[inline]
    pub fn taken_by(&self, step: u32, absences: AbsenceSet) -> Taken {
        Taken { time: self.time, seq: self.seq, event: self.event, step, absences }
    }
}

impl Taken {
    /// Whether one from a snapshot refers only to what exists.
    pub fn is_sound(&self, plan: &Plan, store: &Store) -> bool {
        store.has(self.event) && (self.step as usize) < plan.steps.len()
    }

    #[inline]
    pub fn start(&self) -> Start {
        Start { time: self.time, seq: self.seq }
    }
}
