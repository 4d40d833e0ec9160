//! What workers send each other.

use std::collections::BTreeMap;

use cep_core::{Batch, Event, Time};
use cep_io::pieces::{Extent, Remarks};
use cep_runtime::Feed;
use serde::{Deserialize, Serialize};

use super::{Ending, Fault, causal_timestamp::CausalTimestamp, job::EncodedResults};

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
    Matches { stage: usize, events: Vec<(CausalTimestamp, Feed)> },
    /// What an evaluator has found.
    Findings(Box<StageResults>),
    /// What came up while a piece was read.
    Reading(Box<PieceReport>),
    /// The state that the job starts from, if it can be saved.
    Start(Vec<u8>),
    /// A worker's part of the first pass over the pieces.
    Survey { worker: usize, survey: Box<SurveyMessage> },
}

impl ParcelBody {
    pub fn to(self, worker: usize) -> Parcel {
        Parcel { to: worker, body: self }
    }
}

/// The end of a round.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Tick {
    /// No later round has an older event.
    pub clock: Time,
    pub request: Request,
}

/// What each evaluator is to do at the end of a round. For all but the first it sends its tally.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Request {
    #[default]
    Nothing,
    Tally,
    Save,
    /// End the input.
    Finish,
    /// End it, and let time run on.
    Close,
}

impl Request {
    pub fn ending(closes: bool) -> Self {
        if closes { Self::Close } else { Self::Finish }
    }

    pub fn at(self, clock: Time) -> Tick {
        Tick { clock, request: self }
    }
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
    pub faults: Vec<(Ending, Fault)>,
    /// These two on request.
    pub tally: Option<Vec<u8>>,
    pub saved: Option<SavedShare>,
}

/// One evaluator's state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct SavedShare {
    pub state: Vec<u8>,
    /// If it feeds other stages: by number, what set each timer.
    pub timer_causes: BTreeMap<u64, CausalTimestamp>,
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
