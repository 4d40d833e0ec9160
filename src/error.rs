//! Why an engine could not do what it was asked.

use std::fmt;

use crate::{ConvertError, EnvelopeError, Event, MatchError, ParameterError, RestoreError, RulesError, TableError};

/// Why an engine could not do what it was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The rules have mistakes.
    #[error(transparent)]
    Rules(#[from] RulesError),
    /// A table has no rows, or has been given rows that do not fit it.
    #[error(transparent)]
    Table(#[from] TableError),
    /// A parameter cannot be set.
    #[error(transparent)]
    Parameter(#[from] ParameterError),
    /// A host's value is not an event, or a match does not fit a host's type.
    #[error(transparent)]
    Convert(#[from] ConvertError),
    /// An event was refused.
    #[error(transparent)]
    Refused(Box<Refused>),
    /// A limit was reached while time moved on or the input ended.
    #[error(transparent)]
    Limit(Box<MatchError>),
    /// The bytes are not a snapshot that this build can read.
    #[error(transparent)]
    Saved(#[from] EnvelopeError),
    /// A snapshot does not fit the rules or the settings.
    #[error(transparent)]
    Restore(#[from] RestoreError),
    /// A snapshot holds the state of something that the engine is not set up to do.
    #[error(
        "the snapshot is of an engine that was built with `{setting}`; give that again, or `drop_unused_state(true)`"
    )]
    #[non_exhaustive]
    UnusedState {
        /// The method of [`EngineBuilder`](crate::EngineBuilder): `forecast` or `adapt`.
        setting: &'static str,
    },
    /// A snapshot would lose outputs that have not been handed out.
    #[error("outputs are waiting since the last call failed; get them with `take_outputs` before taking a snapshot")]
    OutputsWaiting,
    /// The rules or the snapshot need a cargo feature that this build lacks.
    #[error("{needed_by} the `{feature}` feature of the portent crate; turn it on in Cargo.toml")]
    #[non_exhaustive]
    MissingFeature {
        /// The feature.
        feature: &'static str,
        /// What needs it.
        needed_by: &'static str,
    },
    /// A question for [`why`](crate::why) does not fit the rules.
    #[error("{0}")]
    Question(String),
    /// A model does not fit the engine.
    #[cfg(feature = "forecast")]
    #[error(transparent)]
    Forecast(#[from] crate::forecast::ModelError),
    /// Adaptation cannot be set up.
    #[cfg(feature = "adapt")]
    #[error(transparent)]
    Adapt(#[from] crate::adapt::AdaptError),
    /// Uncertain rules cannot be set up.
    #[cfg(feature = "uncertain")]
    #[error(transparent)]
    Uncertain(#[from] crate::uncertain::UncertaintyError),
}

/// An event at which the engine stopped, handed back with the cause.
///
/// The engine is as it was before that event, unless it [was taken](Self::was_taken).
#[derive(Clone, Debug, PartialEq)]
pub struct Refused {
    pub(crate) event: Event,
    pub(crate) cause: MatchError,
    pub(crate) index: Option<usize>,
}

impl Refused {
    /// The event. With a `max_delay` it may be an earlier one, which met a limit as it left the reorder buffer.
    pub fn event(&self) -> &Event {
        &self.event
    }

    /// Why it was refused.
    pub fn cause(&self) -> &MatchError {
        &self.cause
    }

    /// Whether the event was taken all the same, because the fault showed only in its matches. Do not push it again.
    pub fn was_taken(&self) -> bool {
        self.cause.was_taken()
    }

    /// Where a batch stopped. To go on, push the events after this index.
    pub fn index(&self) -> Option<usize> {
        self.index
    }
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.event.row() {
            Some(row) => write!(f, "row {row}: {}", self.cause),
            None => write!(f, "the event at {}: {}", self.event.time(), self.cause),
        }
    }
}

impl std::error::Error for Refused {}

impl Error {
    pub(crate) fn refused(event: Event, cause: MatchError, index: Option<usize>) -> Self {
        Self::Refused(Box::new(Refused { event, cause, index }))
    }

    /// The same error, for a batch that came after so many events of one call.
    pub(crate) fn after(mut self, events: usize) -> Self {
        if let Self::Refused(refused) = &mut self {
            refused.index = refused.index.map(|index| events + index);
        }
        self
    }

    pub(crate) fn limit(cause: MatchError) -> Self {
        Self::Limit(Box::new(cause))
    }
}
