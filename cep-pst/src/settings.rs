//! What a forecaster is asked for, and the settings that training chooses.

use std::{fmt, str::FromStr};

use cep_core::Span;
use serde::{Deserialize, Serialize};

/// How far ahead a forecast looks.
///
/// ```
/// use cep_pst::Horizon;
///
/// assert_eq!("10".parse(), Ok(Horizon::events(10)));
/// assert_eq!("15m".parse(), Ok(Horizon::time(std::time::Duration::from_secs(900))));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
}

/// Text that is not a [`Horizon`] or a [`Goal`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {0}")]
pub struct ParseError(&'static str);

/// The hyperparameters of a model. A value out of range counts as the nearest one in range.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// The length of the longest context, `m`: from 1 to [`Self::MAX_ORDER`].
    pub order: usize,
    /// The calibrated probability from which a forecast is positive.
    pub threshold: f64,
    /// The share of events that a context of several symbols must precede to be kept, `pMin`.
    pub p_min: f64,
    /// The least probability that a context gives to any symbol.
    pub gamma: f64,
    /// The most leaves that the learned alphabet may have: from 1 to [`Self::MAX_LEAVES`].
    pub leaves: usize,
}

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
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let horizon = text.parse().map(Self::Events).or_else(|_| text.parse().map(Self::Time));
        let expected = ParseError("a number of events such as 10, or a duration such as 15m, above zero");
        horizon.ok().filter(|horizon| !horizon.is_empty()).ok_or(expected)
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
        }
    }
}

impl FromStr for Goal {
    type Err = ParseError;

    /// Reads `mcc`, `f1`, `precision=0.9` or `recall=0.9`.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let goal = match text.to_ascii_lowercase().split_once('=') {
            Some(("precision", share)) => share.parse().ok().map(Self::Precision),
            Some(("recall", share)) => share.parse().ok().map(Self::Recall),
            None if text.eq_ignore_ascii_case("mcc") => Some(Self::Mcc),
            None if text.eq_ignore_ascii_case("f1") => Some(Self::F1),
            _ => None,
        };
        let expected = ParseError("mcc, f1, precision=X or recall=X, with X above 0 and at most 1");
        goal.filter(|goal| goal.is_valid()).ok_or(expected)
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mcc => f.write_str("mcc"),
            Self::F1 => f.write_str("f1"),
            Self::Precision(share) => write!(f, "precision={share}"),
            Self::Recall(share) => write!(f, "recall={share}"),
        }
    }
}

impl Settings {
    /// The longest context of any model, and so the number of feature rows that each key keeps.
    pub const MAX_ORDER: usize = 5;
    /// The most leaves of any learned alphabet.
    pub const MAX_LEAVES: usize = 256;

    /// Settings with these values.
    pub fn new(order: usize, threshold: f64, p_min: f64, gamma: f64, leaves: usize) -> Self {
        Self { order, threshold, p_min, gamma, leaves }
    }

    pub(crate) fn clamped(self, max_leaves: usize) -> Self {
        let share = |value: f64| if value.is_nan() { 0.0 } else { value.clamp(0.0, 1.0) };
        Self {
            order: self.order.clamp(1, Self::MAX_ORDER),
            threshold: share(self.threshold),
            p_min: share(self.p_min),
            gamma: share(self.gamma),
            leaves: self.leaves.clamp(1, max_leaves),
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::new(1, 0.5, 0.001, 0.0001, 32)
    }
}
