//! Petri nets, and the verification of Portent patterns with them.
//!
//! A [`Verifier`] proves or refutes that a pattern can match, and that late events, parallel workers
//! or schedules can change its output. It composes a [`Net`] from a stream net, pattern nets and an
//! architecture net, as sketched by Offel, van der Aa and Weidlich in "Towards Net-based Formal
//! Methods for Complex Event Processing". A [`Checker`] explores any place/transition net.

mod check;
mod net;
mod verify;

pub use check::{Checker, Limit, Progress, Reachability, SearchError, StateSpace};
pub use net::{Net, NetError, PlaceId, PnmlError, TransitionId};
pub use verify::{Answer, Intake, Question, Schedule, Split, Verdict, Verifier, VerifyError, Witness};
