//! The operator for an exact pattern. It owns the keys, timers and memory, and leaves the finding of matches to
//! the cheapest strategy that can run the pattern.

mod blind_spots;
mod buckets;
mod cache;
mod context;
mod history;
mod join_index;
mod operator;
mod report;
mod strategies;
mod timers;
mod waiting;

pub(crate) use self::operator::{Saved, version_1};
pub use self::{
    blind_spots::{BlindSpots, Loss},
    operator::exact_operator,
};
