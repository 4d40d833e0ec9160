//! Where events come from.

use crate::Batch;

/// A file, a pipe or a topic that yields events in batches.
pub trait EventSource {
    /// Why reading failed.
    type Error: std::error::Error;

    /// The next events, or `None` at the end. A live source returns what it has without waiting
    /// to fill a batch, and an empty batch when nothing has come for a while.
    fn next_batch(&mut self) -> Result<Option<Batch>, Self::Error>;
}
