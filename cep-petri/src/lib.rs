//! Petri nets, and the verification of Portent patterns with them.

mod check;
mod net;

pub use check::{Checker, Finding, Limit, Limits, Progress, SearchError, StateSpace};
pub use net::{Net, NetError, PlaceId, PnmlError, TransitionId};
