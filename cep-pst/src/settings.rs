//! The settings that training chooses.

use serde::{Deserialize, Serialize};

/// The hyperparameters of a model. A value out of range counts as the nearest one in range.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub(crate) order: usize,
    pub(crate) threshold: f64,
    pub(crate) min_frequency: f64,
    pub(crate) smoothing: f64,
    pub(crate) leaves: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { order: 1, threshold: 0.5, min_frequency: 0.001, smoothing: 0.0001, leaves: 32 }
    }
}

impl Settings {
    /// The longest context of any model, and so the number of feature rows that each key keeps.
    #[doc(hidden)]
    pub const MAX_ORDER: usize = 5;
    /// The most leaves of any learned alphabet.
    pub(crate) const MAX_LEAVES: usize = 256;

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
        }
    }
}

/// Settings that a search tried, and how they did in validation.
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
