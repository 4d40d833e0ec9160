//! Where a matcher's results go.

use std::any::Any;

use cep_core::{Event, Time};

use crate::{KeyId, Match, MatchError, Observation, SetAside};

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

/// A match, on its way to the operators that are built on its pattern.
#[derive(Debug)]
pub struct Derived {
    /// What they see.
    pub event: Event,
    /// What is uncertain about it, for those that can tell.
    pub lineage: Option<Box<dyn Any>>,
}

impl From<Event> for Derived {
    fn from(event: Event) -> Self {
        Self { event, lineage: None }
    }
}

/// Everything that an operator hands back while it runs.
pub struct Outlet<'a> {
    /// Takes its results.
    pub sink: &'a mut dyn Sink,
    /// Matches that other operators have yet to see.
    pub derived: Vec<Derived>,
    /// A limit that was reached after the event had been taken.
    pub failure: Option<MatchError>,
    /// The matcher's number for the input event that the results follow from, or 0 for a timer.
    pub row: u64,
}

impl<'a> Outlet<'a> {
    /// One that holds nothing.
    #[inline]
    pub fn new(sink: &'a mut dyn Sink) -> Self {
        Self { sink, derived: Vec::new(), failure: None, row: 0 }
    }

    #[inline]
    pub(crate) fn take_failure(&mut self) -> Result<(), MatchError> {
        let Some(mut failure) = self.failure.take() else { return Ok(()) };
        if let MatchError::Limit { was_taken, .. } = &mut failure {
            *was_taken = true;
        }
        Err(failure)
    }
}
