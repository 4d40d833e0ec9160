//! When to retrain a model, and when to optimise its settings too.
//!
//! A policy holds no state: it reads the history that the change detector keeps, so a host's own
//! policy survives a snapshot as well as the built-in ones do.
//!
//! ```
//! use portent::adapt::policy::{Action, Decision, Past, Policy};
//!
//! #[derive(Debug)]
//! struct Floor(f64);
//!
//! impl Policy for Floor {
//!     fn decide(&self, score: f64, _earlier: &[Past]) -> Decision {
//!         let action = if score < self.0 { Action::Optimise } else { Action::Noop };
//!         Decision::new(action, format!("scored {score:.2} against a floor of {}", self.0))
//!     }
//! }
//!
//! assert_eq!(Floor(0.6).decide(0.4, &[]).action(), Action::Optimise);
//! ```

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

/// The names that [`named`] knows, the default first.
pub const NAMES: &[&str] = &["auto", "trend", "periodic", "never"];

/// The most earlier periods that a policy is shown.
pub const MAX_PERIODS: usize = 1000;

/// Decides what to do after each period. A period that has no score, such as one with no matches, is not put to it.
pub trait Policy: fmt::Debug + Send + Sync {
    /// Judges the latest score: MCC, or whichever measure the model was tuned for. `earlier` ends with the period before.
    fn decide(&self, score: f64, earlier: &[Past]) -> Decision;
}

impl Policy for Arc<dyn Policy> {
    fn decide(&self, score: f64, earlier: &[Past]) -> Decision {
        self.as_ref().decide(score, earlier)
    }
}

/// The built-in policy of this name, with its default settings.
pub fn named(name: &str) -> Option<Arc<dyn Policy>> {
    Some(match name {
        "auto" => Arc::new(Auto::new()),
        "trend" => Arc::new(Trend::new()),
        "periodic" => Arc::new(Periodic::every(1)),
        "never" => Arc::new(Never),
        _ => return None,
    })
}

/// What can be done about a model, cheapest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Action {
    /// Nothing.
    Noop,
    /// Fit the same settings to recent data, and retune the threshold.
    Retrain,
    /// Search for new settings on recent data.
    Optimise,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Noop => "noop",
            Self::Retrain => "retrain",
            Self::Optimise => "optimise",
        })
    }
}

/// An action, and the reason that the log gives for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    action: Action,
    reason: String,
}

impl Decision {
    /// A decision.
    pub fn new(action: Action, reason: impl Into<String>) -> Self {
        Self { action, reason: reason.into() }
    }

    /// What to do.
    pub fn action(&self) -> Action {
        self.action
    }

    /// Why.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}

/// An earlier period's score, and what was decided on it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Past {
    score: f64,
    action: Action,
}

impl Past {
    /// An earlier period.
    pub fn new(score: f64, action: Action) -> Self {
        Self { score, action }
    }

    /// Its score.
    pub fn score(&self) -> f64 {
        self.score
    }

    /// What was decided.
    pub fn action(&self) -> Action {
        self.action
    }
}

/// How many periods ago `action`, or a costlier one, was last decided on.
fn periods_since(action: Action, earlier: &[Past]) -> Option<usize> {
    earlier.iter().rev().position(|past| past.action >= action).map(|position| position + 1)
}

/// The last `count` scores, the latest included.
fn last_scores(count: usize, score: f64, earlier: &[Past]) -> Vec<f64> {
    let first = earlier.len().saturating_sub(count.saturating_sub(1));
    earlier[first..].iter().map(Past::score).chain([score]).collect()
}

fn mean(scores: &[f64]) -> f64 {
    scores.iter().sum::<f64>() / scores.len() as f64
}

/// Leaves the model as it is, and only logs its scores.
#[derive(Clone, Copy, Debug, Default)]
pub struct Never;

impl Policy for Never {
    fn decide(&self, score: f64, _: &[Past]) -> Decision {
        Decision::new(Action::Noop, format!("scored {score:.3}; the model is frozen"))
    }
}

/// Retrains by the calendar, whatever the score.
#[derive(Clone, Copy, Debug)]
pub struct Periodic {
    periods: usize,
}

impl Periodic {
    /// Retrains after this many periods: from 1 to [`MAX_PERIODS`].
    pub fn every(periods: usize) -> Self {
        Self { periods: periods.clamp(1, MAX_PERIODS) }
    }
}

impl Policy for Periodic {
    fn decide(&self, score: f64, earlier: &[Past]) -> Decision {
        let age = periods_since(Action::Retrain, earlier).unwrap_or(earlier.len() + 1);
        let action = if age >= self.periods { Action::Retrain } else { Action::Noop };
        Decision::new(action, format!("scored {score:.3}; period {age} of {} between retrainings", self.periods))
    }
}

/// The paper's Algorithm 1. A falling trend asks for a retraining, or for an optimisation if it comes
/// within the grace period of the last change; a very low score asks for an optimisation at once.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Trend {
    periods: usize,
    grace: usize,
    max_slope: f64,
    min_score: f64,
}

impl Default for Trend {
    fn default() -> Self {
        Self { periods: 3, grace: 4, max_slope: -0.02, min_score: 0.2 }
    }
}

impl Trend {
    /// The policy with `periods` 3, `grace` 4, `max_slope` -0.02 and `min_score` 0.2.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many scores the trend line is fitted to, the paper's `k`. With fewer than three there is none.
    pub fn periods(self, periods: usize) -> Self {
        Self { periods, ..self }
    }

    /// How many periods a new model's grace lasts, the paper's `grace_n`.
    pub fn grace(self, periods: usize) -> Self {
        Self { grace: periods, ..self }
    }

    /// The slope, per period, below which the trend is falling.
    pub fn max_slope(self, max_slope: f64) -> Self {
        Self { max_slope, ..self }
    }

    /// The score below which a model is optimised at once.
    pub fn min_score(self, min_score: f64) -> Self {
        Self { min_score, ..self }
    }
}

/// The slope of the least-squares line through evenly spaced scores.
fn slope(scores: &[f64]) -> f64 {
    let offsets = || (0..scores.len()).map(|i| i as f64 - (scores.len() - 1) as f64 / 2.0);
    offsets().zip(scores).map(|(x, y)| x * y).sum::<f64>() / offsets().map(|x| x * x).sum::<f64>()
}

impl Policy for Trend {
    fn decide(&self, score: f64, earlier: &[Past]) -> Decision {
        let scores = last_scores(self.periods, score, earlier);
        let in_grace = periods_since(Action::Retrain, earlier).is_some_and(|age| age <= self.grace);
        let (action, why) = match (scores.len() > 2).then(|| slope(&scores)) {
            _ if score < self.min_score => (Action::Optimise, format!("that is below {}", self.min_score)),
            Some(slope) if slope < self.max_slope && in_grace => {
                (Action::Optimise, format!("the trend is {slope:+.3} a period, soon after the last change"))
            }
            Some(slope) => {
                let action = if slope < self.max_slope { Action::Retrain } else { Action::Noop };
                (action, format!("the trend is {slope:+.3} a period"))
            }
            None => (Action::Noop, "too few scores for a trend".to_owned()),
        };
        Decision::new(action, format!("scored {score:.3}; {why}"))
    }
}

/// The default. It retrains after every period, since a challenger is cheap and replaces nothing unless it wins.
/// It optimises when the score is well under its recent best, however slowly it sank, and when the settings are old.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Auto {
    tolerance: f64,
    max_age: usize,
}

impl Default for Auto {
    fn default() -> Self {
        Self { tolerance: 0.03, max_age: 4 }
    }
}

impl Auto {
    /// The policy with a tolerance of 0.03, whose settings last 4 periods at most.
    pub fn new() -> Self {
        Self::default()
    }

    /// How far the score may fall below its best since the last optimisation.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// The most periods between two optimisations.
    pub fn max_age(self, periods: usize) -> Self {
        Self { max_age: periods.min(MAX_PERIODS), ..self }
    }
}

impl Policy for Auto {
    fn decide(&self, score: f64, earlier: &[Past]) -> Decision {
        let age = periods_since(Action::Optimise, earlier).unwrap_or(earlier.len() + 1);
        // Pairs of periods set the level, so that one lucky period does not.
        let level = last_scores(age + 1, score, earlier).windows(2).map(mean).fold(score, f64::max);
        let (action, why) = if level - score > self.tolerance {
            (Action::Optimise, format!("that is down from {level:.3}"))
        } else if age >= self.max_age {
            (Action::Optimise, format!("the settings are {age} periods old"))
        } else {
            (Action::Retrain, "there is new data to learn from".to_owned())
        };
        Decision::new(action, format!("scored {score:.3}; {why}"))
    }
}
