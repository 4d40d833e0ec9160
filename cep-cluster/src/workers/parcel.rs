//! What workers send each other.

use cep_core::{Batch, Event, Time};
use cep_io::pieces::{Extent, Remarks};
use serde::{Deserialize, Serialize};

use super::{Fault, stamp::Stamp};

/// The number of a stretch of the input, and the dataflow's timestamp.
pub(super) type Round = u64;

/// It goes to its worker at the first exchange, and stays there until it reaches the operator that it is for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Parcel {
    pub to: usize,
    pub body: Body,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Body {
    /// Every worker gets one in every round.
    Tick(Tick),
    /// A worker's share of a round's events.
    Events { stage: usize, shares: Vec<Share> },
    /// Matches for a pattern that is built on them.
    Matches { stage: usize, events: Vec<(Stamp, Event)> },
    /// What an evaluator has found.
    Findings(Box<Findings>),
    /// What came up while a piece was read.
    Reading(Box<Reading>),
    /// A worker's part of the first pass over the pieces.
    Survey { worker: usize, survey: Box<Survey> },
}

impl Body {
    pub fn to(self, worker: usize) -> Parcel {
        Parcel { to: worker, body: self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Tick {
    /// No later round has an older event.
    Clock(Time),
    End,
}

/// Some events of one batch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Share {
    pub batch: Batch,
    /// Each one's place among the events of the round, if the stage needs that.
    pub places: Vec<u32>,
}

/// Encoded results, one after the other.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Records {
    pub bytes: Vec<u8>,
    /// What each is sorted by, and where it ends.
    pub ends: Vec<((Time, u64), usize)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Findings {
    pub stage: usize,
    pub worker: usize,
    pub records: Records,
    pub fault: Option<Fault>,
    /// In the last round.
    pub tally: Option<Vec<u8>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Reading {
    pub events: u64,
    pub refused: Vec<(Event, String)>,
    pub remarks: Remarks,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Survey {
    Scanned {
        identity: u32,
        skips_bad_rows: bool,
        extents: Vec<(usize, Extent)>,
    },
    /// One reader must do, for this reason if it is worth a note.
    Whole(Option<String>),
}
