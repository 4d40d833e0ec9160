//! What workers send each other.

use cep_core::{Batch, Event, Time};
use cep_io::pieces::{Extent, Remarks};
use serde::{Deserialize, Serialize};

use super::{Fault, causal_timestamp::CausalTimestamp, job::EncodedResults};

/// It goes to its worker at the first exchange, and stays there until it reaches the operator that it is for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Parcel {
    pub to: usize,
    pub body: ParcelBody,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum ParcelBody {
    /// Every worker gets one in every round.
    Tick(Tick),
    /// A worker's share of a round's events.
    Events { stage: usize, shares: Vec<EventShare> },
    /// Matches for a pattern that is built on them.
    Matches { stage: usize, events: Vec<(CausalTimestamp, Event)> },
    /// What an evaluator has found.
    Findings(Box<StageResults>),
    /// What came up while a piece was read.
    Reading(Box<PieceReport>),
    /// A worker's part of the first pass over the pieces.
    Survey { worker: usize, survey: Box<SurveyMessage> },
}

impl ParcelBody {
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
pub(super) struct EventShare {
    pub batch: Batch,
    /// Each one's place among the events of the round, if the stage needs that.
    pub places: Vec<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct StageResults {
    pub stage: usize,
    pub worker: usize,
    pub records: EncodedResults,
    pub fault: Option<Fault>,
    /// In the last round.
    pub tally: Option<Vec<u8>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PieceReport {
    pub events: u64,
    pub refused: Vec<(Event, String)>,
    pub remarks: Remarks,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum SurveyMessage {
    Scanned {
        identity: u32,
        skips_bad_rows: bool,
        extents: Vec<(usize, Extent)>,
    },
    /// One reader must do, for this reason if it is worth a note.
    Whole(Option<String>),
}
