//! What a pattern has done and what it holds.

use cep_automata::plan::Way;
use cep_core::Text;
use serde::{Deserialize, Serialize};

/// The figures of one pattern.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Statistics {
    /// Its name.
    pub pattern: Text,
    /// The events that it has seen, other patterns' matches among them.
    pub events: u64,
    /// The keys that hold any state.
    pub live_keys: usize,
    /// Partial matches. Where they share structure, all those from one first event count once.
    pub partial_matches: usize,
    /// Finished matches that wait for an absence's deadline or for `report longest`.
    pub pending: usize,
    /// Matches reported or counted. It stops at `u128::MAX`.
    pub matches: u128,
    /// Matches that `throttle` left out.
    pub throttled: u64,
    /// Partial matches and remembered events that were dropped to stay within the limits.
    pub shed: u64,
    /// How it runs, unless it is uncertain.
    pub way: Option<Way>,
}

impl Statistics {
    /// The figures of a pattern that has seen nothing.
    #[doc(hidden)]
    pub fn new(pattern: Text) -> Self {
        Self { pattern, ..Self::default() }
    }
}
