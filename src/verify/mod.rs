//! Petri nets, and the verification of Portent patterns with them.
//!
//! A [`Verifier`] proves or refutes that a pattern can match, that an edit adds or loses matches, and that late events,
//! parallel workers or schedules can change its output. It also writes tests. It composes a [`Net`] from a stream net,
//! pattern nets and an architecture net, as sketched by Offel, van der Aa and Weidlich in "Towards Net-based Formal
//! Methods for Complex Event Processing", and leaves arithmetic and text to a solver.
//!
//! A [`Comparison`] lists what an edit changes on real events, and a [`Checker`] explores any place/transition net.

mod comparison;

pub use cep_petri::{
    Answer, Checker, DeadRule, Intake, Net, NetError, PlaceId, PnmlError, Question, Reachability, Schedule,
    SearchError, SearchLimit, SearchProgress, Split, StateSpace, Summary, TransitionId, Verdict, Verifier, VerifyError,
    Witness, WrittenTests, dead_rules,
};
pub use comparison::{Change, Comparison};
