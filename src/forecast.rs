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

use crate::{Compiler, Rules, RulesError};

/// The rules that the models of one file carry: their patterns, and those that they are built on. A table's `from` is
/// taken to be beside that file.
///
/// # Errors
///
/// If the rules call a host's function.
pub fn rules_of(models: &[Model], file: &std::path::Path) -> Result<Rules, RulesError> {
    let source = models.first().map_or("", |model| model.task().source());
    let rules = Compiler::new().file_name(&file.display().to_string()).parse(source)?;
    Ok(needed_by(models, &rules))
}

/// Of some rules, the patterns of these models and those that they are built on.
#[doc(hidden)]
pub fn needed_by(models: &[Model], rules: &Rules) -> Rules {
    rules.subset(&Vec::from_iter(models.iter().map(|model| model.task().pattern())))
}
