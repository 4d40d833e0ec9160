//! How well a query or a rule tells positive traces from negative ones.

use std::{cmp::Ordering, fmt};

use crate::{contingency::Counts, traces::TraceSubset};

/// The 95th percentile of the standard normal distribution.
const Z: f64 = 1.645;

/// The traces that a query or a rule matches, out of those that it was tried on.
///
/// It displays as `9 of 10 positive and 2 of 50 negative traces`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    pub(super) support: usize,
    pub(super) positives: usize,
    pub(super) false_positives: usize,
    pub(super) negatives: usize,
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} positive", self.support, self.positives)?;
        if self.negatives > 0 {
            write!(f, " and {} of {} negative", self.false_positives, self.negatives)?;
        }
        f.write_str(" traces")
    }
}

impl Coverage {
    pub(crate) fn new((support, false_positives): (usize, usize), among: &TraceSubset) -> Self {
        Self { support, false_positives, positives: among.positives.len(), negatives: among.negatives.len() }
    }

    /// The number of positive traces matched.
    pub fn support(self) -> usize {
        self.support
    }

    /// The number of positive traces.
    pub fn positives(self) -> usize {
        self.positives
    }

    /// The number of negative traces matched.
    pub fn false_positives(self) -> usize {
        self.false_positives
    }

    /// The number of negative traces.
    pub fn negatives(self) -> usize {
        self.negatives
    }

    /// The share of the positive traces matched.
    pub fn recall(self) -> f64 {
        self.support as f64 / self.positives as f64
    }

    /// The share of positives among the traces matched; none without negatives or without a match.
    pub fn precision(self) -> Option<f64> {
        (self.negatives > 0 && self.matched() > 0).then(|| self.support as f64 / self.matched() as f64)
    }

    /// How many times likelier a trace is to be positive once it matches.
    pub fn lift(self) -> Option<f64> {
        Some(self.precision()? * (self.positives + self.negatives) as f64 / self.positives as f64)
    }

    /// The Matthews correlation coefficient: 1 for matching just the positives and 0 for chance; none without both
    /// kinds of traces.
    pub fn mcc(self) -> Option<f64> {
        let (matched, all) = self.counts();
        (self.positives > 0 && self.negatives > 0).then(|| matched.correlation(all))
    }

    pub(super) fn evidence(self) -> f64 {
        let (matched, all) = self.counts();
        matched.evidence(all)
    }

    fn counts(self) -> (Counts, Counts) {
        (Counts::new(self.support, self.false_positives), Counts::new(self.positives, self.negatives))
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            support: self.support + other.support,
            positives: self.positives + other.positives,
            false_positives: self.false_positives + other.false_positives,
            negatives: self.negatives + other.negatives,
        }
    }

    fn matched(self) -> usize {
        self.support + self.false_positives
    }

    /// The better first: by precision, compared exactly, then by support.
    pub(super) fn rank(self, other: Self) -> Ordering {
        let cross = |a: Self, b: Self| a.support as u128 * b.matched() as u128;
        cross(other, self).cmp(&cross(self, other)).then(other.support.cmp(&self.support))
    }

    pub(super) fn falls_short_of(self, training: Self) -> bool {
        let is_below = |trials: usize, rate: f64| {
            // The score test, of which the Wilson bound is the inverse.
            let expected = trials as f64 * rate;
            expected - self.support as f64 > Z * (expected * (1.0 - rate)).sqrt()
        };
        is_below(self.positives, training.recall())
            || training.precision().is_some_and(|precision| is_below(self.matched(), precision))
    }
}
