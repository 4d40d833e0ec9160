//! Where a job's events come from.

use cep_core::{Batch, Event, EventSource, Time};
use cep_io::{
    Reader,
    pieces::{Pieces, Remarks},
};

use super::HostError;

/// A source of events that can be the input of a job on workers. Only process 0 takes events from it, on the calling thread.
///
/// A `Reader` is one, and its files are then read by all the workers at once where that gives the same events.
/// So is an iterator of batches in memory, and `None`, for another process that has no copy of the input.
/// For a source of the host's own, `impl JobInput for MySource {}` is enough.
pub trait JobInput: EventSource {
    /// After an empty batch: a time before which no event will come, if the source can promise one.
    fn clock(&mut self) -> Option<Time> {
        None
    }

    /// Is told of an event that is late or that the rules refuse.
    ///
    /// # Errors
    ///
    /// An error, which is the default, ends the job.
    fn reject(&mut self, event: &Event, reason: &str) -> Result<(), HostError> {
        Err(format!("row {}: {reason}", event.row().unwrap_or_default()).into())
    }

    /// After the last save of a job that closes: says that no later run will add to it. True if it then has more events.
    fn close(&mut self) -> bool {
        false
    }

    /// Is told how the job is run, where that may surprise, such as of a pattern that only one worker can run.
    fn note(&mut self, _note: String) {}

    /// The input as pieces that any worker can read, or why it cannot be cut, if that is worth a note.
    #[doc(hidden)]
    fn pieces(&self) -> Result<Pieces, Option<String>> {
        Err(None)
    }

    /// Is told of the notes and bad rows that a worker met in a piece.
    #[doc(hidden)]
    fn report_remarks(&mut self, _remarks: Remarks) -> Result<(), HostError> {
        Ok(())
    }
}

impl JobInput for Reader {
    fn clock(&mut self) -> Option<Time> {
        Reader::clock(self)
    }

    fn reject(&mut self, event: &Event, reason: &str) -> Result<(), HostError> {
        Ok(Reader::reject(self, event, reason)?)
    }

    fn close(&mut self) -> bool {
        Reader::close(self)
    }

    fn note(&mut self, note: String) {
        Reader::note(self, note);
    }

    fn pieces(&self) -> Result<Pieces, Option<String>> {
        Reader::pieces(self).map_err(|why| (!self.is_live()).then_some(why))
    }

    fn report_remarks(&mut self, remarks: Remarks) -> Result<(), HostError> {
        Ok(Reader::report_remarks(self, remarks)?)
    }
}

impl JobInput for std::slice::Iter<'_, Batch> {}

impl<S: JobInput> JobInput for Option<S> {
    fn clock(&mut self) -> Option<Time> {
        self.as_mut()?.clock()
    }

    fn reject(&mut self, event: &Event, reason: &str) -> Result<(), HostError> {
        self.as_mut().map_or(Ok(()), |source| source.reject(event, reason))
    }

    fn close(&mut self) -> bool {
        self.as_mut().is_some_and(S::close)
    }

    fn note(&mut self, note: String) {
        if let Some(source) = self {
            source.note(note);
        }
    }

    fn pieces(&self) -> Result<Pieces, Option<String>> {
        self.as_ref().map_or(Err(None), S::pieces)
    }

    fn report_remarks(&mut self, remarks: Remarks) -> Result<(), HostError> {
        self.as_mut().map_or(Ok(()), |source| source.report_remarks(remarks))
    }
}
