//! The host's side of a job: its results, its figures and its snapshots.

use std::marker::PhantomData;

use cep_cluster::workers::{self, HostError, Next, Totals};
use serde::de::DeserializeOwned;

use super::Summary;
use crate::{Batch, Rules};

/// Takes what a job yields, and steers it between rounds. It is called on the calling thread of process 0.
///
/// `I` is the job's input, and `T` what the workers keep of each output. A closure that takes results is one.
pub trait JobHost<I, T> {
    /// Takes the results of one stretch of the input after the other, in time order. An error ends the job, here as below.
    fn deliver(&mut self, results: Vec<T>) -> Result<(), HostError>;

    /// Is told that so many more events were read, which may be none, and says what to do. Workers that read a file
    /// themselves are a few pieces ahead, and do it that much later.
    fn next(&mut self, _input: &mut I, _events: usize) -> Result<Next, HostError> {
        Ok(Next::GoOn)
    }

    /// Takes the figures so far: when it has asked for anything, and at the end.
    fn report(&mut self, _input: &mut I, _summary: &Summary) -> Result<(), HostError> {
        Ok(())
    }

    /// Takes an ordinary engine's snapshot, if the job is [resumable](super::Workers::resume): when it has asked, and at
    /// the end of the input. Every result so far has been delivered, and the input's position belongs with it.
    /// `is_last` if the job will take no more events, other than to close.
    fn save(&mut self, _input: &mut I, _snapshot: Vec<u8>, _is_last: bool) -> Result<(), HostError> {
        Ok(())
    }

    /// Says whether to go on without a pattern that has reached a limit, and those that are built on it, where others can.
    fn goes_on_at_limit(&mut self, _message: &str) -> bool {
        false
    }

    /// Says whether to save once more before an error of the input ends a resumable job, as for an input that cannot be
    /// read again. It is given the events that were read and not taken. After a fault on a worker, nothing can be saved.
    fn salvage(&mut self, _input: &mut I, _untaken: Batch) -> bool {
        false
    }
}

impl<I, T, F: FnMut(Vec<T>) -> Result<(), HostError>> JobHost<I, T> for F {
    fn deliver(&mut self, results: Vec<T>) -> Result<(), HostError> {
        self(results)
    }
}

/// Decodes for a host what the workers send.
pub(super) struct Decoding<'a, H, T>(pub &'a mut H, pub &'a Rules, pub PhantomData<T>);

impl<I, T: DeserializeOwned, H: JobHost<I, T>> workers::Host<I> for Decoding<'_, H, T> {
    fn deliver(&mut self, records: &[&[u8]]) -> Result<(), HostError> {
        self.0.deliver(records.iter().copied().map(workers::decode).collect::<Result<_, _>>()?)
    }

    fn next(&mut self, input: &mut I, events: usize) -> Result<Next, HostError> {
        self.0.next(input, events)
    }

    fn report(&mut self, input: &mut I, totals: &Totals) -> Result<(), HostError> {
        self.0.report(input, &Summary::of(totals, self.1)?)
    }

    fn save(&mut self, input: &mut I, snapshot: Vec<u8>, is_last: bool) -> Result<(), HostError> {
        self.0.save(input, snapshot, is_last)
    }

    fn goes_on_at_limit(&mut self, message: &str) -> bool {
        self.0.goes_on_at_limit(message)
    }

    fn salvage(&mut self, input: &mut I, untaken: Batch) -> bool {
        self.0.salvage(input, untaken)
    }
}
