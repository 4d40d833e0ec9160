//! What the workers need of an engine.

use std::ops::Range;

use cep_automata::Rules;
use cep_core::{Batch, Event, Schema, Span, Text, Time};
use cep_runtime::{Limits, Match, MatchError};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{ClusterError, HostError};

/// Rules and settings, from which any worker can build its evaluators.
pub trait Job: Send + Sync {
    /// All of the rules.
    fn rules(&self) -> &Rules;

    /// How long events are held back to put them in order.
    fn max_delay(&self) -> Span;

    /// Its limits, of which the one on events that are held back is the driver's to keep.
    fn limits(&self) -> &Limits;

    /// Whether time runs on when the input ends.
    fn closes(&self) -> bool;

    /// Why one worker must see every event, if one must.
    fn indivisible(&self) -> Option<&str>;

    /// Everything that the processes of one job must agree on.
    fn fingerprint(&self) -> &[u8];

    /// The first event of a batch, from an index on, that an engine with all of the rules would refuse, and why.
    fn first_refused(&self, batch: &Batch, from: usize) -> Option<(usize, MatchError)>;

    /// An evaluator of just these patterns, even if they are built on others. One that `feeds` others runs one
    /// pattern, and gives each match to [`Outbox::feed`].
    fn evaluator(&self, patterns: &[Text], feeds: bool) -> Result<Box<dyn Evaluator>, Fault>;
}

/// Runs some patterns over events that are in time order.
pub trait Evaluator {
    /// Takes input events.
    fn push(&mut self, batch: &Batch, range: Range<usize>, outbox: &mut Outbox) -> Result<(), Fault>;

    /// Takes a match from another evaluator.
    fn push_match(&mut self, event: Event, outbox: &mut Outbox) -> Result<(), Fault>;

    /// Decides every deadline before `time`.
    fn advance_to(&mut self, time: Time, outbox: &mut Outbox) -> Result<(), Fault>;

    /// Ends the input, letting time run on if it `closes`.
    fn end(&mut self, closes: bool, outbox: &mut Outbox) -> Result<(), Fault>;

    /// How many timers its one pattern has set.
    fn timers_set(&self) -> u64;

    /// The deadline and the number of its next timer.
    fn next_timer(&self) -> Option<(Time, u64)>;

    /// Fires that timer alone.
    fn fire_next_timer(&mut self, outbox: &mut Outbox) -> Result<(), Fault>;

    /// Its figures at the end, in an encoding of its own.
    fn tally(&self) -> Result<Vec<u8>, Fault>;
}

/// Why an evaluator cannot go on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Fault {
    /// A pattern has reached a limit.
    Limit(String),
    /// Anything else.
    Other(String),
}

impl From<Fault> for ClusterError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Limit(message) => Self::Limit(message),
            Fault::Other(message) => Self::Failed(message),
        }
    }
}

/// Takes what an evaluator finds.
#[derive(Debug, Default)]
pub struct Outbox {
    pub(super) records: EncodedResults,
    pub(super) fed: Vec<Event>,
    pub(super) fault: Option<Fault>,
    /// That of the matches that are fed to other patterns.
    schema: Option<Schema>,
}

impl Outbox {
    /// Sends a result to process 0, where those of a round are sorted by `order`. [`decode`] reads it there.
    pub fn record(&mut self, order: (Time, u64), result: &impl Serialize) {
        let EncodedResults { bytes, ends } = &mut self.records;
        match postcard::to_extend(result, std::mem::take(bytes)) {
            Ok(extended) => {
                ends.push((order, extended.len()));
                *bytes = extended;
            }
            Err(error) => {
                ends.clear();
                self.fail(Fault::Other(format!("a result cannot be sent between workers: {error}")));
            }
        }
    }

    /// Ends the job after this round.
    pub fn fail(&mut self, fault: Fault) {
        self.fault.get_or_insert(fault);
    }

    /// Sends a match to the patterns that are built on it.
    pub fn feed(&mut self, found: &Match<'_>) {
        let schema = self.schema.get_or_insert_with(|| found.to_event().schema().clone());
        self.fed.push(found.to_event_of(schema));
    }
}

/// Reads what [`Outbox::record`] was given.
pub fn decode<T: DeserializeOwned>(record: &[u8]) -> Result<T, HostError> {
    postcard::from_bytes(record).map_err(|error| format!("a result cannot be read back from a worker: {error}").into())
}

/// Encoded results, one after the other.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct EncodedResults {
    pub bytes: Vec<u8>,
    /// What each is sorted by, and where it ends.
    pub ends: Vec<((Time, u64), usize)>,
}
