//! Where events come from.

use std::{convert::Infallible, error::Error, slice};

use crate::Batch;

/// A file, a pipe or a topic that yields events in batches.
pub trait EventSource {
    /// Why reading failed.
    type Error: Into<Box<dyn Error + Send + Sync>>;

    /// The next events, or `None` at the end. A live source returns what it has without waiting
    /// to fill a batch, and an empty batch when nothing has come for a while.
    fn next_batch(&mut self) -> Result<Option<Batch>, Self::Error>;
}

/// Batches in memory.
impl EventSource for slice::Iter<'_, Batch> {
    type Error = Infallible;

    fn next_batch(&mut self) -> Result<Option<Batch>, Infallible> {
        Ok(self.next().cloned())
    }
}

/// `None` has no events.
impl<S: EventSource> EventSource for Option<S> {
    type Error = S::Error;

    fn next_batch(&mut self) -> Result<Option<Batch>, S::Error> {
        self.as_mut().map_or(Ok(None), S::next_batch)
    }
}
