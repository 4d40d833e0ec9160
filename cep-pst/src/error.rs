//! Why a model cannot be trained or used.

use cep_automata::{RulesError, matcher::MatchError};
use cep_core::{ConvertError, envelope::EnvelopeError};

use crate::Horizon;

/// Why no model was trained.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say what the fields are")]
pub enum TrainError {
    #[error(
        "pattern `{pattern}` saw {events} event{} in the training data, and learning needs at least {needed}; \
         train on more data, and check that the events have its `by` fields",
        plural(*events, "s")
    )]
    TooFewEvents { pattern: String, events: usize, needed: usize },
    #[error(
        "pattern `{pattern}` has {} match{} in {events} training events, and learning needs at least {needed}; \
         train on more data, or loosen the pattern",
        if *matches == 0 { "no".to_owned() } else { format!("only {matches}") },
        plural((*matches).max(1), "es")
    )]
    TooFewMatches { pattern: String, events: usize, matches: usize, needed: usize },
    #[error(
        "hardly any match of `{pattern}` comes within {horizon} of an earlier event of its key, \
         so there is nothing to warn from; use a longer horizon, or a `by` that gives keys more events"
    )]
    HorizonTooShort { pattern: String, horizon: Horizon },
    #[error(
        "a match of `{pattern}` follows nearly every training event within {horizon}, \
         so there is nothing to tell apart; use a shorter horizon"
    )]
    HorizonTooLong { pattern: String, horizon: Horizon },
    #[error("the recording was not made for this task of pattern `{pattern}`, or is damaged")]
    ForeignRecording { pattern: String },
    #[error("{}; {}", asked.as_ref().map_or("no pattern was named".to_owned(), |name| format!("there is no pattern `{name}`")), choice("the rules have", known))]
    WhichPattern { asked: Option<String>, known: Vec<String> },
    #[error(
        "pattern `{pattern}` has uncertain matches, which cannot be forecast; remove `error`, `probability`, `confidence` and `network`"
    )]
    Uncertain { pattern: String },
    #[error("the horizon must be above zero")]
    EmptyHorizon,
    #[error("a required precision or recall must be above 0 and at most 1")]
    Goal,
    #[error("there is no field `{name}` {purpose}; {}", choice("the events have", known))]
    NoField { name: String, purpose: String, known: Vec<String> },
    #[error("the feature `{expression}` {fault}")]
    Feature { expression: String, fault: &'static str },
    #[error(
        "there are {count} fields and expressions to learn from, and the limit is {limit}; ignore some fields, or name fewer features"
    )]
    TooManyFeatures { count: usize, limit: usize },
    #[error(transparent)]
    Rules(#[from] RulesError),
    #[error("row {row}: {cause}")]
    Refused { row: u64, cause: Box<MatchError> },
    #[error("event {} of the history: {cause}", index + 1)]
    Event { index: usize, cause: ConvertError },
}

/// Why a model cannot be loaded or used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say what the fields are")]
pub enum ModelError {
    #[error(transparent)]
    Saved(#[from] EnvelopeError),
    #[error(transparent)]
    Rules(#[from] RulesError),
    #[error("this file holds models of {count} patterns; read it with `Model::all_from_bytes`")]
    Several { count: usize },
    #[error(
        "the model was trained for another definition of pattern `{pattern}`; use its own rules, or train it again"
    )]
    OtherRules { pattern: String },
    #[error(
        "the new model of `{pattern}` differs in its pattern, horizon, goal or features; \
         fit it with a `Study` of the running model's task, or start a new engine"
    )]
    OtherTask { pattern: String },
    #[error("the engine does not forecast pattern `{pattern}`; give its builder a model first")]
    NotForecast { pattern: String },
    #[error("pattern `{pattern}` cannot be forecast {because}")]
    Unsupported { pattern: String, because: &'static str },
}

fn choice(intro: &str, names: &[String]) -> String {
    if names.is_empty() { format!("{intro} none") } else { format!("{intro} `{}`", names.join("`, `")) }
}

fn plural(count: usize, ending: &str) -> &str {
    if count == 1 { "" } else { ending }
}
