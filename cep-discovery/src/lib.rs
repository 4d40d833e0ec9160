//! Learns patterns from labelled history. Hosts use `portent::discovery`, whose page has an example.
//!
//! A [`Cut`] turns events into [`Traces`], a [`Discovery`] searches them, and each of the [`Findings`] holds a
//! [`Query`] that compiles to rules.

mod algorithm;
mod budget;
mod cell;
mod discovery;
mod error;
mod findings;
mod matching;
mod search;
mod shape;
mod traces;

pub use algorithm::{Algorithm, Design, Direction, Separation, Traversal};
pub use budget::{DiscoveryLimit, DiscoveryProgress};
pub use cell::Cell;
pub use discovery::Discovery;
pub use error::DiscoveryError;
pub use findings::{Coverage, Culprit, Example, Finding, Findings, Incomplete, Query};
pub use traces::{Attribute, Cut, Traces};
