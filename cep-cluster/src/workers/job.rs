//! What the workers need of an engine.

use std::ops::Range;

use cep_automata::Rules;
use cep_core::{Batch, Event, Schema, Span, Text, Time};
use cep_runtime::{Feed, KeyFilter, Match, MatchError, TimerOrder};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{ClusterError, Fault, HostError, Moment, ending::Ending};

/// Rules and settings, from which any worker can build its evaluators.
pub trait Job: Send + Sync {
    /// All of the rules.
    fn rules(&self) -> &Rules;

    /// Whether time runs on when the input ends.
    fn closes(&self) -> bool;

    /// An event that is more than this ahead of the others must go through the [intake](Self::intake).
    fn max_jump(&self) -> Span;

    /// Why one worker must see every event, if one must.
    fn indivisible(&self) -> Option<&str>;

    /// Everything that the processes of one job must agree on.
    fn fingerprint(&self) -> &[u8];

    /// The state that the evaluators start from, if the job can be saved. Only that of process 0 counts.
    fn start(&self) -> Option<&[u8]>;

    /// What the driver puts the events through that it reads.
    fn intake(&self) -> Box<dyn Intake>;

    /// The first event of a batch, from an index on, that an engine with all of the rules would refuse, and why.
    fn first_refused(&self, batch: &Batch, from: usize) -> Option<(usize, MatchError)>;

    /// An evaluator for one worker.
    fn evaluator(&self, assignment: Assignment<'_>) -> Result<Box<dyn Evaluator>, Fault>;
}

/// What one evaluator is to do.
pub struct Assignment<'a> {
    /// It runs just these, even if they are built on others.
    pub patterns: &'a [Text],
    /// Whether it runs one pattern, and gives each match to [`Outbox::feed`].
    pub feeds: bool,
    /// The job's [start](Job::start).
    pub start: Option<&'a [u8]>,
    /// Which keys of that are its own, unless all are.
    pub keys: Option<&'a KeyFilter<'a>>,
    /// Whether it goes on with the totals.
    pub keeps_totals: bool,
}

/// Is told of an event that is not taken, and why. An error ends the job.
pub type Reject<'a> = dyn FnMut(&Event, &str) -> Result<(), HostError> + 'a;

/// Numbers and checks events and puts them in order, as one engine would before it matches them.
pub trait Intake {
    /// Why it must see every event, so that the workers cannot read files themselves.
    fn needs_all_events(&self) -> Option<&str>;

    /// Takes the events out of a batch, and adds those that nothing can come before to `ready`. If it fails, the batch
    /// is left with those that a later run should take.
    fn admit(&mut self, batch: &mut Batch, ready: &mut Batch, reject: &mut Reject<'_>) -> Result<(), ClusterError>;

    /// Lets out the events up to a time before which none will come, or with none all of them.
    fn release(&mut self, time: Option<Time>, ready: &mut Batch, reject: &mut Reject<'_>) -> Result<(), ClusterError>;

    /// Goes on without a pattern and those that are built on it, and names them. None if no other can go on.
    fn stop_pattern(&mut self, pattern: &Text) -> Option<Vec<Text>>;

    /// Counts events that the workers have read themselves.
    fn pass(&mut self, events: u64);

    /// Events older than this are late.
    fn watermark(&self) -> Time;

    /// One engine's snapshot, of its own state and that of every stage.
    fn snapshot(&self, stages: Vec<SavedStage<'_>>) -> Result<Vec<u8>, Fault>;
}

/// What the evaluators of some patterns have [saved](Evaluator::save).
pub struct SavedStage<'a> {
    /// The patterns.
    pub patterns: &'a [Text],
    /// By worker.
    pub shares: Vec<Vec<u8>>,
    /// The order in which one thread would have set their timers.
    pub timer_order: Box<TimerOrder<'static>>,
}

/// Runs some patterns over events that are in time order. It tells the outbox of each fault.
pub trait Evaluator {
    /// Takes up the tables and parameters that the job has now.
    fn start_round(&mut self);

    /// Takes input events, which have rows, unless it has failed.
    fn push(&mut self, batch: &Batch, range: Range<usize>, outbox: &mut Outbox);

    /// Whether a fault has left it no pattern that can go on.
    fn has_failed(&self) -> bool;

    /// Takes what another evaluator found at a moment.
    fn push_feed(&mut self, feed: Feed, moment: Moment, outbox: &mut Outbox);

    /// If it feeds others: the losses at a limit since the last call.
    fn take_losses(&mut self) -> Vec<Feed>;

    /// Decides every deadline before `time`.
    fn advance_to(&mut self, time: Time, outbox: &mut Outbox);

    /// Ends the input, letting time run on if it `closes`.
    fn end(&mut self, closes: bool, outbox: &mut Outbox);

    /// How many timers its one pattern has set.
    fn timers_set(&self) -> u64;

    /// The deadline and the number of its next timer.
    fn next_timer(&self) -> Option<(Time, u64)>;

    /// Fires that timer alone.
    fn fire_next_timer(&mut self, outbox: &mut Outbox);

    /// Its figures, in an encoding of its own.
    fn tally(&self) -> Result<Vec<u8>, Fault>;

    /// Its state.
    fn save(&self) -> Result<Vec<u8>, Fault>;
}

/// Where a result comes from.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Origin {
    /// When it is found.
    pub moment: Moment,
    /// The place of its pattern in the [assignment](Assignment::patterns), if it has one.
    pub pattern: Option<u32>,
}

/// Takes what an evaluator finds.
#[derive(Debug, Default)]
pub struct Outbox {
    pub(super) records: EncodedResults,
    pub(super) fed: Vec<Feed>,
    pub(super) faults: Vec<(Ending, Fault)>,
    /// That of the matches that are fed to other patterns.
    schema: Option<Schema>,
}

impl Outbox {
    /// Sends a result to process 0, where those of a round are sorted by their moments. [`decode`] reads it there.
    pub fn record(&mut self, origin: Origin, result: &impl Serialize) {
        let EncodedResults { bytes, ends } = &mut self.records;
        match postcard::to_extend(result, std::mem::take(bytes)) {
            Ok(extended) => {
                ends.push((origin, extended.len()));
                *bytes = extended;
            }
            Err(error) => {
                ends.clear();
                let fault = Fault::Other(format!("a result cannot be sent between workers: {error}"));
                self.fail(Ending::After(origin.moment), fault);
            }
        }
    }

    /// Ends the job, or a pattern at its limit if the host allows. What any worker finds of it past that point is dropped.
    pub fn fail(&mut self, ending: Ending, fault: Fault) {
        self.faults.push((ending, fault));
    }

    /// Sends a match to the patterns that are built on it.
    pub fn feed(&mut self, found: &Match<'_>) {
        let schema = self.schema.get_or_insert_with(|| found.to_event().schema().clone());
        self.fed.push(Feed::Match(found.to_event_of(schema)));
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
    /// Where each comes from, and where it ends.
    pub ends: Vec<(Origin, usize)>,
}
