//! Portent's pattern language and its automata. It runs nothing.
//!
//! Text becomes a [`syntax`] tree, which compiles to [`Rules`]: one position [`automaton`] per pattern.
//! A [`plan`] says how `cep-runtime` is to run one, sometimes by way of a [`dfa`]. Hosts depend on the
//! `portent` crate, which re-exports what they need from here.

pub mod automaton;
mod compile;
pub mod dfa;
mod numbering;
#[expect(missing_docs, reason = "only the runtime reads a plan, and what is not plain has a comment")]
pub mod plan;
pub mod probabilities;
pub mod syntax;

pub use compile::*;
