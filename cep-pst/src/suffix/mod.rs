//! The first method: a prediction suffix tree over a learned alphabet, whose forecasts fill a table.

mod calibration;
mod cells;
mod contexts;
mod fitting;
mod growing;
mod leaves;
mod study;
mod table;
mod tree;
mod waiting;
mod words;

pub use self::words::LearnedCondition;
pub(crate) use self::{
    contexts::{ContextId, ROOT},
    leaves::{Leaves, Summary},
    study::{Evaluation, SuffixStudy},
    table::ForecastTable,
    words::conditions,
};
