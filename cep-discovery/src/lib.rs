//! Learns patterns from labelled history. Hosts use `portent::discovery`, whose page has an example.
//!
//! A [`Cut`] turns events into [`Traces`], and a [`Discovery`] searches them: for an [`Explanation`], which is a few
//! rules that tell the positives from the negatives, or for the [`Findings`], which are all the strictest frequent
//! queries. Both compile to patterns.

mod algorithm;
mod bits;
mod budget;
mod cell;
mod contingency;
mod discovery;
mod error;
mod explain;
mod findings;
mod matching;
mod round;
mod rule;
mod search;
mod shape;
mod traces;

pub use algorithm::{Algorithm, Design, Direction, Separation, Traversal};
pub use budget::{DiscoveryLimit, DiscoveryProgress};
pub use cell::Cell;
pub use discovery::{Absences, Discovery};
pub use error::DiscoveryError;
pub use findings::{
    Coverage, Culprit, DiscoveredRule, Example, ExampleTrace, Explanation, Finding, Findings, Incomplete, Query, Split,
};
pub use round::round_up;
pub use traces::{Attribute, Cut, Traces};
