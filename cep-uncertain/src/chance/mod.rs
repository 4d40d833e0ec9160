//! The probability of a condition over independent random variables.
//!
//! A reading with an error is a [`Linear`] function of a [`Variable`]. Expressions over readings are
//! [`Term`]s, conditions are [`Formula`]s, and the [`Solver`] gives a formula's [`Chance`].

mod bounds;
mod comparison;
mod discrete;
mod evaluation;
mod form;
mod formula;
mod law;
mod nonlinear;
mod normal;
mod plane;
mod propagation;
mod quadrature;
mod rewrite;
mod sampling;
pub(crate) mod shared;
mod solver;
mod summary;
mod tape;
mod term;
mod turning;
mod worlds;

pub(crate) use bounds::Bounds;
pub(crate) use comparison::{compare, opposite};
pub(crate) use form::{Linear, Variable};
pub(crate) use formula::Formula;
pub(crate) use law::{ErrorLaw, Family, Law};
pub(crate) use normal::{normal_between, normal_quantile};
pub(crate) use summary::Summary;
pub(crate) use term::{Gather, Term};
pub(crate) use worlds::Worlds;

/// How to sample, when it comes to that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Solver {
    pub seed: u64,
    pub samples: u32,
}

/// The probability of something and of its opposite. Each is computed in its own right, because
/// `1 - p` loses a small tail.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Chance {
    pub yes: f64,
    pub no: f64,
    /// The squared standard error, which is 0 unless it was sampled.
    pub variance: f64,
}

impl Chance {
    pub const CERTAIN: Self = Self::new(1.0, 0.0);
    pub const IMPOSSIBLE: Self = Self::new(0.0, 1.0);
    /// The start of a weighted sum.
    const NOTHING: Self = Self::new(0.0, 0.0);

    pub const fn new(yes: f64, no: f64) -> Self {
        Self { yes, no, variance: 0.0 }
    }

    /// The estimate from so many samples.
    fn of_hits(hits: f64, samples: f64) -> Self {
        // Laplace's rule keeps the standard error above zero when every sample agrees.
        let smoothed = (hits + 1.0) / (samples + 2.0);
        Self { yes: hits / samples, no: 1.0 - hits / samples, variance: smoothed * (1.0 - smoothed) / samples }
    }

    /// The chance of both this and something independent of it. Estimates must be of different [`Solver::stream`]s.
    #[inline]
    pub fn and(self, other: Self) -> Self {
        let variance = self.variance * (other.yes.powi(2) + other.variance) + other.variance * self.yes.powi(2);
        Self { yes: self.yes * other.yes, no: self.no + self.yes * other.no, variance }
    }

    #[inline]
    pub fn negated_if(self, negate: bool) -> Self {
        if negate { Self { yes: self.no, no: self.yes, ..self } } else { self }
    }

    /// Adds a case that arises with probability `weight`.
    fn plus(self, weight: f64, case: Self) -> Self {
        Self::new(self.yes + weight * case.yes, self.no + weight * case.no)
    }

    /// The chance of lying between two points, from the chances of lying below each.
    #[inline]
    pub fn between(below_low: Self, below_high: Self) -> Self {
        let inside = if below_low.yes < 0.5 { below_high.yes - below_low.yes } else { below_low.no - below_high.no };
        Self::new(inside.max(0.0), below_low.yes + below_high.no)
    }

    /// No less than the true chance, even if this is an estimate.
    pub fn upper(self) -> f64 {
        self.standard_error().map_or(self.yes, |error| self.yes + 4.0 * error)
    }

    /// The standard error, if it was sampled.
    pub fn standard_error(self) -> Option<f64> {
        (self.variance > 0.0).then(|| self.variance.sqrt())
    }
}

/// Folds a word into a fingerprint, with the finaliser of SplitMix64. Fingerprints stand for equality,
/// and are the same on every machine.
pub(crate) fn mix(fingerprint: u64, word: u64) -> u64 {
    let mut bits = (fingerprint.rotate_left(23) ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}
