//! Where a matcher's results go.

use cep_core::{Event, Time};
use serde::{Deserialize, Serialize};

use super::{Match, MatchError, Observation, SetAside};

/// Receives results in stream order. Any `FnMut(Match)` is one.
pub trait Sink {
    /// A match is reported.
    fn on_match(&mut self, found: Match<'_>);

    /// A partial match has timed out, and [`Options::expired`](super::Options::expired) asked for those.
    fn on_expired(&mut self, _partial: Match<'_>) {}

    /// The body of an `assume never` has matched.
    fn on_broken_assumption(&mut self, _found: Match<'_>) {}

    /// A [watched](super::Matcher::watch) pattern has seen an event, and reported that event's matches.
    fn on_observation(&mut self, _observation: &Observation<'_>) {}

    /// A key has lost its partial matches at a limit.
    fn on_set_aside(&mut self, _key: SetAside) {}

    /// A key of a watched pattern has ended. Its id may be given to another.
    fn on_key_end(&mut self, _pattern: &str, _key: KeyId, _time: Time) {}
}

impl<F: FnMut(Match<'_>)> Sink for F {
    fn on_match(&mut self, found: Match<'_>) {
        self(found);
    }
}

/// Stands for one key of one pattern, for as long as that key holds state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct KeyId(pub(super) u32);

impl KeyId {
    /// Of events with a missing key field.
    pub(super) const NONE: Self = Self(0);

    /// A small number, fit to index a table.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Everything that a pattern hands back while it runs.
pub(super) struct Outlet<'a> {
    pub sink: &'a mut dyn Sink,
    /// Matches that other patterns have yet to see.
    pub derived: Vec<Event>,
    /// A limit that was reached after the event had been taken.
    pub failure: Option<MatchError>,
}

impl<'a> Outlet<'a> {
    #[inline]
    pub fn new(sink: &'a mut dyn Sink) -> Self {
        Self { sink, derived: Vec::new(), failure: None }
    }

    #[inline]
    pub fn take_failure(&mut self) -> Result<(), MatchError> {
        let Some(mut failure) = self.failure.take() else { return Ok(()) };
        if let MatchError::Limit { was_taken, .. } = &mut failure {
            *was_taken = true;
        }
        Err(failure)
    }
}
