//! Forecasts of a pattern's matches.
//!
//! After each event, a [`Forecast`] gives the chance that a match of the event's key follows within a [`Horizon`].
//! A [`Trainer`] learns that from the key's fields, how they have been moving, and the rates of its events and matches,
//! by whichever [`Method`] does better in validation:
//!
//! - **A suffix tree.** A decision tree sorts each event into a leaf, a prediction suffix tree learns which leaf follows
//!   which, and each pair of automaton state and context gets the distribution of the wait for a match.
//! - **Boosted hazards.** Many small trees give the hazard of a match in each quarter of the horizon.
//!
//! Start at [`Trainer`], and give its [`Model`] to [`EngineBuilder::forecast`](crate::EngineBuilder::forecast).

pub use cep_pst::{
    Bin, Eta, Features, Forecast, Goal, Horizon, LearnedCondition, LeftOut, Method, Model, ModelError, ParseGoalError,
    ParseHorizonError, ParseMethodError, Sample, Score, Settings, Task, TrainError, Trainer, TrainingProgress, Tuner,
    rough_duration,
};
