//! What a forecaster is asked for: how far to look, and what to be good at.

use std::{fmt, str::FromStr};

use cep_core::Span;
use serde::{Deserialize, Serialize};

/// How far ahead a forecast looks.
///
/// ```
/// # mod portent { pub use cep_pst as forecast; }
/// use portent::forecast::Horizon;
///
/// assert_eq!("10".parse(), Ok(Horizon::events(10)));
/// assert_eq!("15m".parse(), Ok(Horizon::time(std::time::Duration::from_secs(900))));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Horizon {
    /// This many of the key's events.
    Events(u32),
    /// This much time, its end included.
    Time(Span),
}

/// The measure that training tunes for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Goal {
    /// The best Matthews correlation coefficient.
    #[default]
    Mcc,
    /// The best harmonic mean of precision and recall.
    F1,
    /// The best recall with at least this precision.
    Precision(f64),
    /// The best precision with at least this recall.
    Recall(f64),
    /// The least total cost of the wrong forecasts.
    Cost {
        /// That of a negative forecast that a match follows.
        miss: f64,
        /// That of a positive forecast that no match follows.
        false_alarm: f64,
    },
}

/// Text that is not a [`Horizon`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a number of events such as 10, or a duration such as 15m, above zero")]
#[non_exhaustive]
pub struct ParseHorizonError;

/// Text that is not a [`Goal`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected mcc, f1, precision=X or recall=X with X above 0 and at most 1, or cost=MISS:FALSE with both above 0")]
#[non_exhaustive]
pub struct ParseGoalError;

impl Horizon {
    /// The key's next `count` events.
    pub fn events(count: u32) -> Self {
        Self::Events(count)
    }

    /// The next `span` of time.
    pub fn time(span: impl Into<Span>) -> Self {
        Self::Time(span.into())
    }

    pub(crate) fn is_empty(self) -> bool {
        match self {
            Self::Events(count) => count == 0,
            Self::Time(span) => span <= Span::ZERO,
        }
    }
}

impl FromStr for Horizon {
    type Err = ParseHorizonError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let horizon = text.parse().map(Self::Events).or_else(|_| text.parse().map(Self::Time));
        horizon.ok().filter(|horizon| !horizon.is_empty()).ok_or(ParseHorizonError)
    }
}

impl fmt::Display for Horizon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Events(1) => f.write_str("1 event"),
            Self::Events(count) => write!(f, "{count} events"),
            Self::Time(span) => span.fmt(f),
        }
    }
}

impl Goal {
    pub(crate) fn is_requirement(self) -> bool {
        matches!(self, Self::Precision(_) | Self::Recall(_))
    }

    pub(crate) fn is_valid(self) -> bool {
        match self {
            Self::Mcc | Self::F1 => true,
            Self::Precision(share) | Self::Recall(share) => share > 0.0 && share <= 1.0,
            Self::Cost { miss, false_alarm } => miss > 0.0 && false_alarm > 0.0 && (miss + false_alarm).is_finite(),
        }
    }
}

impl FromStr for Goal {
    type Err = ParseGoalError;

    /// Reads `mcc`, `f1`, `precision=0.9`, `recall=0.9` or `cost=10:1`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let goal = match text.to_ascii_lowercase().split_once('=') {
            Some(("precision", share)) => share.parse().ok().map(Self::Precision),
            Some(("recall", share)) => share.parse().ok().map(Self::Recall),
            Some(("cost", costs)) => costs.split_once(':').and_then(|(miss, false_alarm)| {
                Some(Self::Cost { miss: miss.parse().ok()?, false_alarm: false_alarm.parse().ok()? })
            }),
            None if text.eq_ignore_ascii_case("mcc") => Some(Self::Mcc),
            None if text.eq_ignore_ascii_case("f1") => Some(Self::F1),
            _ => None,
        };
        goal.filter(|goal| goal.is_valid()).ok_or(ParseGoalError)
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mcc => f.write_str("mcc"),
            Self::F1 => f.write_str("f1"),
            Self::Precision(share) => write!(f, "precision={share}"),
            Self::Recall(share) => write!(f, "recall={share}"),
            Self::Cost { miss, false_alarm } => write!(f, "cost={miss}:{false_alarm}"),
        }
    }
}
