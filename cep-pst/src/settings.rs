//! The settings that training chooses.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::version_1::added;

/// How a model turns features into chances.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Method {
    /// The better of the two in validation, and the suffix tree where it is as good.
    #[default]
    Auto,
    /// A prediction suffix tree over a learned alphabet: the faster and the more readable.
    SuffixTree,
    /// Boosted trees that give the hazard of a match in each quarter of the horizon: usually the more accurate.
    Boosted,
}

/// Text that is not a [`Method`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected auto, suffix-tree or boosted")]
#[non_exhaustive]
pub struct ParseMethodError;

impl FromStr for Method {
    type Err = ParseMethodError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        [Self::Auto, Self::SuffixTree, Self::Boosted]
            .into_iter()
            .find(|it| it.to_string() == text)
            .ok_or(ParseMethodError)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::SuffixTree => "suffix-tree",
            Self::Boosted => "boosted",
        })
    }
}

/// What a model was asked to be trained by, which adaptation keeps to for its successors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approach {
    /// The method, or that validation chooses one.
    pub method: Method,
    /// Seeds boosting.
    pub seed: u64,
}

impl Default for Approach {
    /// That of a model of release 0.1.
    fn default() -> Self {
        Self { method: Method::SuffixTree, seed: 0 }
    }
}

/// The hyperparameters of a model. A value out of range counts as the nearest one in range.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub(crate) order: usize,
    pub(crate) threshold: f64,
    pub(crate) min_frequency: f64,
    pub(crate) smoothing: f64,
    pub(crate) leaves: usize,
    #[serde(deserialize_with = "added")]
    pub(crate) trees: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { order: 1, threshold: 0.5, min_frequency: 0.001, smoothing: 0.0001, leaves: 32, trees: 0 }
    }
}

impl Settings {
    /// The longest context of any model, and so the number of feature rows that each key keeps.
    #[doc(hidden)]
    pub const MAX_ORDER: usize = 5;
    /// The most leaves of any learned alphabet.
    pub(crate) const MAX_LEAVES: usize = 256;
    pub(crate) const MAX_TREES: usize = 160;

    /// The length of the longest context, the paper's `m`: from 1 to 5.
    pub fn order(&self) -> usize {
        self.order
    }

    /// The calibrated probability from which a forecast is positive.
    pub fn threshold(&self) -> f64 {
        self.threshold
    }

    /// The share of events that a context of several symbols must precede to be kept, the paper's `pMin`.
    #[doc(alias = "pMin", alias = "p_min")]
    pub fn min_frequency(&self) -> f64 {
        self.min_frequency
    }

    /// The least probability that a context gives to any symbol, the paper's `gamma`.
    #[doc(alias = "gamma")]
    pub fn smoothing(&self) -> f64 {
        self.smoothing
    }

    /// The leaves of the learned alphabet, from 1 to 256. Training grows fewer if the data supports no more.
    pub fn leaves(&self) -> usize {
        self.leaves
    }

    /// The number of boosted trees, up to 160. With none, the model is a suffix tree; with any, only the threshold matters besides,
    /// and validation chooses the length of their steps.
    pub fn trees(&self) -> usize {
        self.trees
    }

    /// The same with another number of [`trees`](Self::trees).
    #[must_use]
    pub fn with_trees(self, trees: usize) -> Self {
        Self { trees, ..self }
    }

    /// The same with another [`order`](Self::order).
    #[must_use]
    pub fn with_order(self, order: usize) -> Self {
        Self { order, ..self }
    }

    /// The same with another [`threshold`](Self::threshold).
    #[must_use]
    pub fn with_threshold(self, threshold: f64) -> Self {
        Self { threshold, ..self }
    }

    /// The same with another [`min_frequency`](Self::min_frequency).
    #[must_use]
    pub fn with_min_frequency(self, min_frequency: f64) -> Self {
        Self { min_frequency, ..self }
    }

    /// The same with another [`smoothing`](Self::smoothing).
    #[must_use]
    pub fn with_smoothing(self, smoothing: f64) -> Self {
        Self { smoothing, ..self }
    }

    /// The same with another number of [`leaves`](Self::leaves).
    #[must_use]
    pub fn with_leaves(self, leaves: usize) -> Self {
        Self { leaves, ..self }
    }

    pub(crate) fn clamped(self, max_leaves: usize) -> Self {
        let share = |value: f64| if value.is_nan() { 0.0 } else { value.clamp(0.0, 1.0) };
        Self {
            order: self.order.clamp(1, Self::MAX_ORDER),
            threshold: share(self.threshold),
            min_frequency: share(self.min_frequency),
            smoothing: share(self.smoothing),
            leaves: self.leaves.clamp(1, max_leaves),
            trees: self.trees.min(Self::MAX_TREES),
        }
    }
}

/// Settings of a suffix tree that a search tried, and how they did in validation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub(crate) settings: Settings,
    pub(crate) value: f64,
}

impl Sample {
    /// What was tried.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The measure of the task's [`Goal`](crate::Goal); more is better.
    pub fn value(&self) -> f64 {
        self.value
    }
}
