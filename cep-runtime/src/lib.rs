//! Runs Portent's patterns over a stream that is in time order.
//!
//! The [`Matcher`] is a graph of [`Operator`]s, one for each pattern. It routes events, time and the matches that
//! other patterns see. Hosts depend on the `portent` crate, which re-exports what they need from here.

mod error;
mod limits;
mod matcher;
mod matches;
mod operator;
mod options;
mod pattern;
mod sink;
mod state;
mod statistics;
pub mod version_1;
mod watch;

pub use self::{
    error::{MatchError, Refusal, RestoreError, SetAside},
    limits::{Limit, Limits},
    matcher::{Changes, Feed, Matcher, MatcherState, Operators, Unseen},
    matches::{Match, TakenEvent},
    operator::{KeyFilter, MovedKeys, Operator, Status, TimerOrder, Validator, Wiring},
    options::Options,
    pattern::{BlindSpots, Loss, exact_operator},
    sink::{Derived, Outlet, Sink},
    state::keys::KeyId,
    statistics::Statistics,
    watch::{Observation, Progress},
};
