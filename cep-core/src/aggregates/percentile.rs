//! `percentile` and `median`: exact, and linear between two ranks.

use std::collections::BTreeSet;

use super::{Accumulator, Position, stddev::Units};
use crate::Value;

/// A number from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fraction(u64);

impl Fraction {
    /// That of the median.
    pub const HALF: Self = Self(0.5_f64.to_bits());

    /// None unless it is from 0 to 1.
    pub fn new(number: f64) -> Option<Self> {
        (0.0..=1.0).contains(&number).then(|| Self(number.abs().to_bits()))
    }

    /// The number.
    pub fn get(self) -> f64 {
        f64::from_bits(self.0)
    }

    /// How many of so many readings are at or below the lower rank, and how far it is on to the next.
    fn rank(self, count: usize) -> (usize, f64) {
        let rank = self.get() * count.saturating_sub(1) as f64;
        ((rank as usize + 1).min(count), rank.fract())
    }
}

fn between(low: f64, high: Option<f64>, share: f64) -> f64 {
    match high.filter(|&high| share > 0.0 && high != low) {
        Some(high) if (high - low).is_finite() => low + (high - low) * share,
        Some(high) => low * (1.0 - share) + high * share,
        None => low,
    }
}

pub(super) fn of(fraction: Fraction, readings: impl Iterator<Item = Value>) -> Value {
    let mut units = Units::default();
    let mut amounts: Vec<f64> = readings.filter_map(|reading| units.count(&reading, 1)).collect();
    let (count, share) = fraction.rank(amounts.len());
    let Some(rank) = count.checked_sub(1) else { return Value::Missing };
    let (_, low, above) = amounts.select_nth_unstable_by(rank, f64::total_cmp);
    units.value(between(*low, above.iter().copied().min_by(f64::total_cmp), share))
}

/// Maps a float's bits to a number that sorts as it does, and back.
fn sortable(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

/// The readings up to the lower rank and those above it. Each change moves at most one across.
pub(super) struct Percentile {
    fraction: Fraction,
    units: Units,
    low: BTreeSet<(i64, Position)>,
    high: BTreeSet<(i64, Position)>,
}

impl Percentile {
    pub fn new(fraction: Fraction) -> Self {
        Self { fraction, units: Units::default(), low: BTreeSet::new(), high: BTreeSet::new() }
    }

    fn change(&mut self, position: Position, reading: &Value, sign: i64) {
        let Some(amount) = self.units.count(reading, sign) else { return };
        let entry = (sortable(amount.to_bits() as i64), position);
        let side = if self.low.last().is_some_and(|last| entry <= *last) { &mut self.low } else { &mut self.high };
        _ = if sign > 0 { side.insert(entry) } else { side.remove(&entry) };
        let (wanted, _) = self.fraction.rank(self.low.len() + self.high.len());
        if self.low.len() > wanted {
            self.high.extend(self.low.pop_last());
        } else if self.low.len() < wanted {
            self.low.extend(self.high.pop_first());
        }
    }
}

impl Accumulator for Percentile {
    fn add(&mut self, position: Position, reading: Value) {
        self.change(position, &reading, 1);
    }

    fn evict(&mut self, position: Position, reading: Value) {
        self.change(position, &reading, -1);
    }

    fn result(&self) -> Option<Value> {
        let amount = |&(bits, _): &(i64, Position)| f64::from_bits(sortable(bits) as u64);
        let (_, share) = self.fraction.rank(self.low.len() + self.high.len());
        let result = self.low.last().map(|low| between(amount(low), self.high.first().map(amount), share));
        Some(result.map_or(Value::Missing, |amount| self.units.value(amount)))
    }
}

#[test]
fn readings_may_be_further_apart_than_a_float_holds() {
    assert_eq!(of(Fraction::HALF, [1e308.into(), (-1e308).into()].into_iter()).as_f64(), Some(0.0));
}
