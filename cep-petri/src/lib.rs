//! Petri nets, and the verification of Portent patterns with them. Hosts use `portent::verify`.
//!
//! A [`Verifier`] composes a [`Net`] for each question about a pattern, and a [`Checker`] explores any net.

mod check;
mod net;
mod verify;

pub use check::{Checker, Reachability, SearchError, SearchLimit, SearchProgress, StateSpace};
pub use net::{Net, NetError, PlaceId, PnmlError, TransitionId};
pub use verify::{
    Answer, DeadRule, Intake, Question, Schedule, Split, Summary, Verdict, Verifier, VerifyError, Witness,
    WrittenTests, dead_rules,
};
