//! How far a search may go, and how far it has come.

use std::fmt;

/// How much a search may use before it gives up.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SearchLimits {
    pub states: u64,
    pub memory: usize,
}

impl SearchLimits {
    /// The store numbers its markings in 32 bits.
    const MOST_STATES: u64 = 3_000_000_000;

    pub fn new(states: u64) -> Self {
        Self { states, memory: (1_usize << 30).saturating_mul(4) }
    }

    pub fn with_states(self, states: u64) -> Self {
        Self { states: states.min(Self::MOST_STATES), ..self }
    }
}

/// The limit that a search ran into.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum SearchLimit {
    /// `max_states`: this many.
    States(u64),
    /// `max_memory`: this many bytes.
    Memory(usize),
    /// [`Verifier::max_events`](crate::Verifier::max_events): this many.
    Events(usize),
}

impl fmt::Display for SearchLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::States(states) => write!(f, "the limit of {states} states (max_states)"),
            Self::Memory(bytes) => write!(f, "the limit of {bytes} bytes (max_memory)"),
            Self::Events(events) => write!(f, "the limit of {events} events (max_events)"),
        }
    }
}

/// How far a search has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct SearchProgress {
    /// Markings found. A verifier counts them over all the nets that it has tried for one question.
    pub states: u64,
    /// Markings found but not yet expanded.
    pub waiting: u64,
    /// Bytes in use.
    pub memory: usize,
}
