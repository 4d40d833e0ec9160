//! A pattern's automaton, as a task keeps it.

use serde::{Deserialize, Serialize};

/// The transitions of a deterministic streaming automaton.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Transitions {
    /// By state and minterm.
    pub next: Vec<u32>,
    pub is_accepting: Vec<bool>,
}
