//! Forecasts of a pattern's matches.
//!
//! After each event, a [`Forecast`] gives the chance that a match of the event's key follows within a [`Horizon`].
//! It is a look-up in a table that a [`Trainer`] fills:
//!
//! 1. A decision tree sorts each event into a leaf, by its fields and by what came before it. An event's symbol
//!    is its leaf together with its minterm: which of the pattern's conditions it satisfies.
//! 2. A prediction suffix tree learns which symbol follows which. The longest of its contexts that a key's last
//!    symbols spell is that key's context.
//! 3. Each pair of automaton state and context gets the distribution of the wait for a match: by an exact
//!    recursion if the pattern is a finite automaton and the horizon is in events, and otherwise as observed.
//! 4. Probabilities are calibrated, and [`Settings`] chosen, on later data than the rest was fitted to.
//!
//! Start at [`Trainer`], and give its [`Model`] to [`EngineBuilder::forecast`](crate::EngineBuilder::forecast).

pub use cep_pst::{
    Bin, Eta, Features, Forecast, Goal, Horizon, LearnedCondition, Model, ModelError, ParseGoalError,
    ParseHorizonError, Sample, Score, Settings, Task, TrainError, Trainer, TrainingProgress, Tuner,
};
