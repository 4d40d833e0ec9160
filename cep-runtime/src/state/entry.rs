//! Plain-data references to a key's events, which are what partial matches are made of.

use cep_automata::{automaton::AbsenceSet, plan::Start};
use cep_core::Time;
use serde::{Deserialize, Serialize};

/// An index into the store of events.
pub(crate) type EventId = u32;

/// An event of a key, with the predicates that it passes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub time: Time,
    /// Its position among the key's events, from 1.
    pub seq: u64,
    pub mask: u64,
    pub event: EventId,
}

/// An event of a match, with the step that took it and the absences on the link that led there.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Taken {
    pub time: Time,
    pub seq: u64,
    pub event: EventId,
    pub step: u32,
    pub absences: AbsenceSet,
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
    #[inline]
    pub fn start(&self) -> Start {
        Start { time: self.time, seq: self.seq }
    }
}
