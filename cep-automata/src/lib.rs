//! Portent's pattern language, its automata and its matcher.
//!
//! Text becomes a [`syntax`] tree, which compiles to [`Rules`]: one position [`automaton`] per pattern.
//! The [`matcher`] runs those, sometimes by way of a [`dfa`]. Hosts depend on the `portent` crate,
//! which re-exports what they need from here.

mod aggregates;
pub mod automaton;
mod compile;
pub mod dfa;
pub mod matcher;
mod numbering;
pub mod syntax;

pub use compile::*;
