//! The general method: runs a position automaton on symbolic values.
//!
//! Every partial match that is possible is kept with its lineage, the condition on the true readings
//! under which the ordinary engine would hold it. A match's probability is the chance of its lineage,
//! and a pattern that sees the match inherits the lineage itself.

mod advance;
mod key;
mod lineage;
mod losses;
mod merge;
mod plan;
mod report;
mod runner;
mod scope;
mod subsets;
pub(crate) mod version_1;

pub(crate) use plan::LineagePlan;
pub(crate) use report::Output;
pub(crate) use runner::{State, Symbolic};
