//! Intervals of numbers.

use cep_core::{Value, expr::Comparison};

/// The range of a number that is not missing. False is 0 and true is 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bounds {
    pub low: f64,
    pub high: f64,
}

impl Bounds {
    pub const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    pub fn around(centre: f64, reach: f64) -> Self {
        Self::new(centre - reach, centre + reach)
    }

    /// None unless the value is a number.
    pub fn of_value(value: &Value) -> Option<Self> {
        match *value {
            Value::Float(number) => Some(number),
            Value::Int(number) => cep_core::exact_float(number),
            _ => None,
        }
        .map(|number| Self::new(number, number))
    }

    pub(super) fn of_truth(truth: Option<bool>) -> Self {
        truth.map_or(Self::new(0.0, 1.0), |truth| Self::around(truth.into(), 0.0))
    }

    /// The truth value of a condition, if it can have only one.
    pub fn truth(self) -> Option<bool> {
        (self.low == self.high).then_some(self.low == 1.0)
    }

    pub fn centre(self) -> f64 {
        self.low.midpoint(self.high)
    }

    pub fn reach(self) -> f64 {
        (self.high - self.low) / 2.0
    }

    /// Whether it has a point in common with the stretch between two numbers.
    #[inline]
    pub fn meets(self, a: f64, b: f64) -> bool {
        (self.low <= a || self.low <= b) && (a <= self.high || b <= self.high)
    }

    /// Its image under a function that only rises, or only falls.
    pub fn map(self, function: impl Fn(f64) -> f64) -> Self {
        let (a, b) = (function(self.low), function(self.high));
        if a <= b { Self::new(a, b) } else { Self::new(b, a) }
    }

    /// The same for a function of two arguments that does so in each.
    pub(super) fn combine(self, other: Self, function: impl Fn(f64, f64) -> f64) -> Self {
        self.map(|x| function(x, other.low)).hull(self.map(|x| function(x, other.high)))
    }

    pub(super) fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub(super) fn abs(self) -> Self {
        Self::new(self.low.max(-self.high).max(0.0), self.high.max(-self.low))
    }

    pub fn finite(self) -> Option<Self> {
        (self.high - self.low).is_finite().then_some(self)
    }

    pub(super) fn compare(self, comparison: Comparison, other: Self) -> Option<bool> {
        let orders = [self.low.partial_cmp(&other.high)?, self.high.partial_cmp(&other.low)?];
        let [least, most] = orders.map(|order| comparison.accepts(order));
        (least == most && (orders[0] == orders[1] || !comparison.is_equality())).then_some(least)
    }
}
