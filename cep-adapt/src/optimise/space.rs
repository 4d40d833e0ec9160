//! The ranges that a search covers, and their mapping to the unit cube in which it works.

use rand::{Rng, RngExt, seq::SliceRandom};
use serde::{Deserialize, Serialize};

/// The range of one coordinate, both ends included. Each constructor refuses bounds that hold no range.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dimension {
    low: f64,
    high: f64,
    scale: Scale,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Scale {
    Linear,
    Logarithmic,
    Integer,
    LogarithmicInteger,
}

/// Bounds that hold no range.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("cannot search from {low} to {high}: bounds must be finite, in order, and positive on a logarithmic scale")]
pub struct BoundsError {
    low: f64,
    high: f64,
}

impl Dimension {
    /// Real numbers, evenly spread.
    pub fn linear(low: f64, high: f64) -> Result<Self, BoundsError> {
        Self::unchecked(low, high, Scale::Linear).checked()
    }

    /// Positive numbers, with as much room for each order of magnitude.
    pub fn logarithmic(low: f64, high: f64) -> Result<Self, BoundsError> {
        Self::unchecked(low, high, Scale::Logarithmic).checked()
    }

    /// Whole numbers.
    pub fn integer(low: i32, high: i32) -> Result<Self, BoundsError> {
        Self::unchecked(low.into(), high.into(), Scale::Integer).checked()
    }

    /// Positive whole numbers, with as much room for each order of magnitude.
    pub fn logarithmic_integer(low: i32, high: i32) -> Result<Self, BoundsError> {
        Self::unchecked(low.into(), high.into(), Scale::LogarithmicInteger).checked()
    }

    pub(crate) const fn unchecked(low: f64, high: f64, scale: Scale) -> Self {
        Self { low, high, scale }
    }

    fn checked(self) -> Result<Self, BoundsError> {
        let (start, end) = self.extent();
        let is_range = (end - start).is_finite() && self.low <= self.high;
        if is_range { Ok(self) } else { Err(BoundsError { low: self.low, high: self.high }) }
    }

    fn is_whole(self) -> bool {
        matches!(self.scale, Scale::Integer | Scale::LogarithmicInteger)
    }

    fn is_logarithmic(self) -> bool {
        matches!(self.scale, Scale::Logarithmic | Scale::LogarithmicInteger)
    }

    /// A value's place on the scale where the search is uniform.
    fn position(self, value: f64) -> f64 {
        if self.is_logarithmic() { value.ln() } else { value }
    }

    /// The positions of the ends. The first and last integer get a full share.
    fn extent(self) -> (f64, f64) {
        let margin = if self.is_whole() { 0.5 } else { 0.0 };
        (self.position(self.low - margin), self.position(self.high + margin))
    }

    fn decode(self, unit: f64) -> f64 {
        let (start, end) = self.extent();
        let position = start + unit * (end - start);
        let value = if self.is_logarithmic() { position.exp() } else { position };
        (if self.is_whole() { value.round() } else { value }).max(self.low).min(self.high)
    }

    fn encode(self, value: f64) -> f64 {
        let (start, end) = self.extent();
        let position = self.position(value.max(self.low).min(self.high));
        if end > start { (position - start) / (end - start) } else { 0.5 }
    }
}

/// A box of dimensions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Space(pub(super) Vec<Dimension>);

impl Space {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn decode(&self, unit: &[f64]) -> Vec<f64> {
        self.0.iter().zip(unit).map(|(dimension, &unit)| dimension.decode(unit)).collect()
    }

    /// A point's place in the unit cube. Coordinates that it lacks are put at the low end.
    pub(super) fn encode(&self, point: &[f64]) -> Vec<f64> {
        let values = point.iter().copied().chain(std::iter::repeat(f64::NEG_INFINITY));
        self.0.iter().zip(values).map(|(dimension, value)| dimension.encode(value)).collect()
    }

    /// Moves to the nearest place that can be evaluated, so that the model never expects a gain between two integers.
    pub(super) fn snap(&self, unit: &mut [f64]) {
        for (dimension, unit) in self.0.iter().zip(unit) {
            *unit = if dimension.is_whole() { dimension.encode(dimension.decode(*unit)) } else { unit.clamp(0.0, 1.0) };
        }
    }

    pub(super) fn draw(&self, rng: &mut impl Rng) -> Vec<f64> {
        let mut unit: Vec<f64> = self.0.iter().map(|_| rng.random()).collect();
        self.snap(&mut unit);
        unit
    }

    /// Points of which exactly one falls in each `1 / count` of every dimension.
    pub(super) fn latin_hypercube(&self, count: usize, rng: &mut impl Rng) -> Vec<Vec<f64>> {
        let mut points = vec![Vec::new(); count];
        let mut strata: Vec<usize> = (0..count).collect();
        for _ in &self.0 {
            strata.shuffle(rng);
            for (point, &stratum) in points.iter_mut().zip(&strata) {
                point.push((stratum as f64 + rng.random::<f64>()) / count as f64);
            }
        }
        points.iter_mut().for_each(|point| self.snap(point));
        points
    }
}
