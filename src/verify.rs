//! Petri nets, and the verification of Portent patterns with them.
//!
//! A [`Verifier`] proves or refutes that a pattern can match, and that late events, parallel workers
//! or schedules can change its output. It composes a [`Net`] from a stream net, pattern nets and an
//! architecture net, as sketched by Offel, van der Aa and Weidlich in "Towards Net-based Formal
//! Methods for Complex Event Processing". A [`Checker`] explores any place/transition net.

pub use cep_petri::{
    Answer, Checker, Intake, Net, NetError, PlaceId, PnmlError, Question, Reachability, Schedule, SearchError,
    SearchLimit, SearchProgress, Split, StateSpace, TransitionId, Verdict, Verifier, VerifyError, Witness,
};
