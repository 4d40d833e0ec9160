//! What the calling thread of process 0 does between rounds.

use cep_core::Batch;

use super::{HostError, Totals};

/// What a job is to do next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Next {
    /// Take more events.
    #[default]
    GoOn,
    /// Report its figures, and go on.
    Report,
    /// The same, and save its state if it is resumable.
    Save,
    /// Take no more events. A resumable job is saved, and any other finishes; neither closes.
    Stop,
}

/// Takes a job's results and its state.
pub trait Host<I> {
    /// Takes the [records](super::Outbox::record) of one round, in time order.
    fn deliver(&mut self, records: &[&[u8]]) -> Result<(), HostError>;

    /// Is told of so many more events.
    fn next(&mut self, input: &mut I, events: usize) -> Result<Next, HostError>;

    /// Takes the figures so far.
    fn report(&mut self, input: &mut I, totals: &Totals) -> Result<(), HostError>;

    /// Takes a snapshot, once every result up to the input's position has been delivered.
    fn save(&mut self, input: &mut I, snapshot: Vec<u8>, is_last: bool) -> Result<(), HostError>;

    /// Says whether to go on without a pattern that has reached a limit, and those that are built on it.
    fn goes_on_at_limit(&mut self, message: &str) -> bool;

    /// Says whether to save before an error of the input ends the job, given the events that were read and not taken.
    fn salvage(&mut self, input: &mut I, untaken: Batch) -> bool;
}
