//! Why a model cannot be trained or used.

use cep_automata::RulesError;
use cep_core::{ConvertError, envelope::EnvelopeError};
use cep_runtime::MatchError;

use crate::Horizon;

/// Why no model was trained.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TrainError {
    /// The pattern saw too few events.
    #[error(
        "pattern `{pattern}` saw {events} event{} in the training data, and learning needs at least {needed}; \
         train on more data, and check that the events have its `by` fields",
        plural(*events, "s")
    )]
    #[non_exhaustive]
    TooFewEvents {
        /// Its name.
        pattern: String,
        /// How many it saw.
        events: usize,
        /// The fewest that will do.
        needed: usize,
    },
    /// The pattern matched too seldom.
    #[error(
        "pattern `{pattern}` has {} match{} in {events} training events, and learning needs at least {needed}; \
         train on more data, or loosen the pattern",
        if *matches == 0 { "no".to_owned() } else { format!("only {matches}") },
        plural((*matches).max(1), "es")
    )]
    #[non_exhaustive]
    TooFewMatches {
        /// Its name.
        pattern: String,
        /// How many events it saw.
        events: usize,
        /// How often it matched.
        matches: usize,
        /// The fewest matches that will do.
        needed: usize,
    },
    /// A match follows hardly any event within the horizon.
    #[error(
        "hardly any match of `{pattern}` comes within {horizon} of an earlier event of its key, \
         so there is nothing to warn from; use a longer horizon, or a `by` that gives keys more events"
    )]
    #[non_exhaustive]
    HorizonTooShort {
        /// The pattern's name.
        pattern: String,
        /// The horizon.
        horizon: Horizon,
    },
    /// A match follows nearly every event within the horizon.
    #[error(
        "a match of `{pattern}` follows nearly every training event within {horizon}, \
         so there is nothing to tell apart; use a shorter horizon"
    )]
    #[non_exhaustive]
    HorizonTooLong {
        /// The pattern's name.
        pattern: String,
        /// The horizon.
        horizon: Horizon,
    },
    /// What an engine recorded for adaptation is of another task.
    #[doc(hidden)]
    #[error("the recording was not made for this task of pattern `{pattern}`, or is damaged")]
    ForeignRecording { pattern: String },
    /// The rules or the settings of [`Trainer::for_task`](crate::Trainer::for_task) differ from the task's.
    #[error(
        "a successor to the model of `{pattern}` must keep its pattern, goal and features; \
         to change those, start from `Trainer::new` and build a new engine"
    )]
    #[non_exhaustive]
    OtherTask {
        /// The task's pattern.
        pattern: String,
    },
    /// The rules lack the pattern that was named, or have several and none was.
    #[error(
        "{}; {}",
        asked.as_ref().map_or("name the pattern to forecast".to_owned(), |name| format!("there is no pattern `{name}`")),
        choice("the rules have", known)
    )]
    #[non_exhaustive]
    WhichPattern {
        /// The name, if one was given.
        asked: Option<String>,
        /// The patterns that there are.
        known: Vec<String>,
    },
    /// The horizon is not above zero.
    #[error("the horizon must be above zero")]
    EmptyHorizon,
    /// The goal's precision, recall or cost is out of range.
    #[error("a required precision or recall must be above 0 and at most 1, and a cost above 0")]
    Goal,
    /// No event has a field that was named.
    #[error("there is no field `{name}` {purpose}; {}", choice("the events have", known))]
    #[non_exhaustive]
    NoField {
        /// Its name.
        name: String,
        /// What it was named for.
        purpose: String,
        /// The fields that there are.
        known: Vec<String>,
    },
    /// A [picked](crate::Features::Picked) feature cannot be learned from.
    #[error("the feature `{expression}` {fault}")]
    #[non_exhaustive]
    Feature {
        /// Its text.
        expression: String,
        /// What is wrong with it.
        fault: &'static str,
    },
    /// There is too much to learn from.
    #[error(
        "there are {count} fields and expressions to learn from, and the limit is {limit}; ignore some fields, or name fewer features"
    )]
    #[non_exhaustive]
    TooManyFeatures {
        /// How many fields and expressions there are.
        count: usize,
        /// The most that there may be.
        limit: usize,
    },
    /// A feature does not compile, or the events lack a field that the rules read.
    #[error(transparent)]
    Rules(#[from] RulesError),
    /// The matcher refused an event.
    #[error("row {row}: {cause}")]
    #[non_exhaustive]
    Refused {
        /// Its position in the history, from 1.
        row: u64,
        /// Why.
        cause: Box<MatchError>,
    },
    /// A host's value is not an event.
    #[error(transparent)]
    Convert(#[from] ConvertError),
    /// The callback for progress broke the training off.
    #[error("the training was cancelled")]
    Cancelled,
}

/// Why a model cannot be loaded or used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The bytes are not a model that this build can read.
    #[error(transparent)]
    Saved(#[from] EnvelopeError),
    /// The rules that it carries do not compile, as when a function of the host's is missing.
    #[error(transparent)]
    Rules(#[from] RulesError),
    /// A file that was to hold one model holds several.
    #[error("this file holds models of {count} patterns; read it with `Model::all_from_bytes`")]
    #[non_exhaustive]
    Several {
        /// How many.
        count: usize,
    },
    /// The engine's rules lack the model's pattern, or give it another meaning.
    #[error(
        "the model was trained for another definition of pattern `{pattern}`; use its own rules, or train it again"
    )]
    #[non_exhaustive]
    OtherRules {
        /// The pattern's name.
        pattern: String,
    },
    /// A model is not of the [`Task`](crate::Task) of the one that it was to replace.
    #[error(
        "the new model of `{pattern}` differs in its rules, horizon, goal or features; \
         train it with `Trainer::for_task`, or build a new engine"
    )]
    #[non_exhaustive]
    OtherTask {
        /// The pattern's name.
        pattern: String,
    },
    /// The engine has no model of the pattern to replace.
    #[error("the engine does not forecast pattern `{pattern}`; give its builder a model first")]
    #[non_exhaustive]
    NotForecast {
        /// The pattern's name.
        pattern: String,
    },
    /// The engine's rules or settings rule forecasts out.
    #[error("pattern `{pattern}` cannot be forecast {because}")]
    #[non_exhaustive]
    Unsupported {
        /// The pattern's name.
        pattern: String,
        /// Why, and what to do.
        because: String,
    },
}

/// For the engine, since no other crate can write these variants.
#[doc(hidden)]
impl ModelError {
    pub fn not_forecast(pattern: &str) -> Self {
        Self::NotForecast { pattern: pattern.to_owned() }
    }

    pub fn unsupported(pattern: &str, because: impl Into<String>) -> Self {
        Self::Unsupported { pattern: pattern.to_owned(), because: because.into() }
    }
}

fn choice(intro: &str, names: &[String]) -> String {
    if names.is_empty() { format!("{intro} none") } else { format!("{intro} `{}`", names.join("`, `")) }
}

fn plural(count: usize, ending: &str) -> &str {
    if count == 1 { "" } else { ending }
}
