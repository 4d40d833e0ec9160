//! How strongly matching goes with being positive, from the four cells of a contingency table.

use std::ops::{Add, Mul, Sub};

/// Numbers of traces. They are reals because traces may be weighted, or estimated from a sample.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Counts {
    pub positives: f64,
    pub negatives: f64,
}

impl Counts {
    pub fn new(positives: usize, negatives: usize) -> Self {
        Self { positives: positives as f64, negatives: negatives as f64 }
    }

    pub fn total(self) -> f64 {
        self.positives + self.negatives
    }

    /// By class, how many times as many these are; 0 where there are none of either.
    pub fn per(self, other: Self) -> Self {
        Self {
            positives: self.positives / other.positives.max(1.0),
            negatives: self.negatives / other.negatives.max(1.0),
        }
    }

    /// The Matthews correlation of matching just these out of `all`; 0 where it is undefined.
    pub fn correlation(self, all: Self) -> f64 {
        let margins = self.total() * (all - self).total() * all.positives * all.negatives;
        if margins <= 0.0 {
            return 0.0;
        }
        (self.positives * all.negatives - self.negatives * all.positives) / margins.sqrt()
    }

    /// The nats that it takes to say which of these traces are the positives.
    pub fn entropy(self) -> f64 {
        let term = |count: f64| if count > 0.0 { count * (self.total() / count).ln() } else { 0.0 };
        term(self.positives) + term(self.negatives)
    }

    /// The nats that matching these out of `all` saves, which is half the G statistic; 0 if they lean negative.
    pub fn evidence(self, all: Self) -> f64 {
        if self.correlation(all) > 0.0 { all.entropy() - self.entropy() - (all - self).entropy() } else { 0.0 }
    }
}

/// The evidence that chance exceeds once in a hundred tries: 2.326² / 2.
pub(crate) const SIGNIFICANT: f64 = 2.706;

macro_rules! by_class {
    ($($operator:ident::$method:ident),*) => {$(
        impl $operator for Counts {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                let (positives, negatives) = (self.positives, self.negatives);
                Self { positives: positives.$method(other.positives), negatives: negatives.$method(other.negatives) }
            }
        }
    )*};
}

by_class!(Add::add, Sub::sub, Mul::mul);
