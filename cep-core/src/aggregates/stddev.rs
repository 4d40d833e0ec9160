//! `stddev`, from exact sums of the readings and of their squares. So large readings that differ little lose nothing,
//! equal ones give exactly zero, and one that has left a window leaves no error behind.

use serde::{Deserialize, Serialize};

use super::{Accumulator, Position, Sum};
use crate::{Span, Value};

/// How many readings there are of each sort. Only numbers alone, or durations alone, have a spread.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Units {
    numbers: i64,
    durations: i64,
    others: i64,
}

impl Units {
    /// Counts a reading in or out, and gives it as a number or as nanoseconds.
    #[inline]
    pub fn count(&mut self, reading: &Value, sign: i64) -> Option<f64> {
        let (counter, amount) = match (reading.as_f64(), reading.as_span()) {
            (Some(number), _) => (&mut self.numbers, Some(number)),
            (_, Some(span)) => (&mut self.durations, Some(span.as_nanos() as f64)),
            _ => (&mut self.others, None),
        };
        *counter += sign;
        amount
    }

    /// An amount as a value of the readings' sort.
    pub fn value(self, amount: f64) -> Value {
        match self {
            Self { durations: 0, others: 0, .. } => amount.into(),
            Self { numbers: 0, others: 0, .. } => Span::from_nanos(amount.round() as i64).into(),
            _ => Value::Missing,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Moments {
    units: Units,
    sum: Sum,
    squares: Sum,
}

/// Adds a product exactly, as the nearest float and what that is off by.
fn add_product(sum: &mut Sum, a: f64, b: f64) {
    sum.add_float(a * b);
    sum.add_float(a.mul_add(b, -(a * b)));
}

/// Squares and products of smaller readings cannot overflow.
const LARGEST: f64 = 1e140;

impl Moments {
    pub fn change(&mut self, reading: &Value, sign: i64) {
        let is_too_large = reading.as_f64().is_some_and(|number| number.abs() > LARGEST);
        if let Some(amount) = self.units.count(if is_too_large { &Value::Missing } else { reading }, sign) {
            self.sum.add_float(amount * sign as f64);
            add_product(&mut self.squares, amount * sign as f64, amount);
        }
    }

    /// Takes another's readings in or out.
    pub fn merge(&mut self, other: &Self, sign: i64) {
        self.units.numbers += sign * other.units.numbers;
        self.units.durations += sign * other.units.durations;
        self.units.others += sign * other.units.others;
        self.sum.merge(&other.sum, sign);
        self.squares.merge(&other.squares, sign);
    }

    pub fn is_sound(&self) -> bool {
        let Units { numbers, durations, others } = self.units;
        [numbers, durations, others].into_iter().all(Sum::is_plausible)
            && self.sum.is_sound()
            && self.squares.is_sound()
    }
}

impl Accumulator for Moments {
    fn add(&mut self, _: Position, reading: Value) {
        self.change(&reading, 1);
    }

    fn evict(&mut self, _: Position, reading: Value) {
        self.change(&reading, -1);
    }

    fn result(&self) -> Option<Value> {
        let count = (self.units.numbers + self.units.durations) as f64;
        if count < 2.0 {
            return Some(Value::Missing);
        }
        // With m near the mean and d = Σx − nm: Σ(x − m)² = Σx² − nm² − 2md, and d²/n of that is owed to m being off.
        let (mean, mut off, mut squares) = (self.sum.rounded() / count, self.sum.clone(), self.squares.clone());
        add_product(&mut off, -count, mean);
        let (off, square) = (off.rounded(), mean * mean);
        add_product(&mut squares, -count, square);
        add_product(&mut squares, -count, mean.mul_add(mean, -square));
        add_product(&mut squares, -2.0 * mean, off);
        let spread = squares.rounded() - off * (off / count);
        Some(self.units.value((spread.max(0.0) / (count - 1.0)).sqrt()))
    }
}

#[test]
fn it_loses_nothing_to_a_large_mean() {
    let stddev = |readings: &[f64]| super::Aggregate::Stddev.of(readings.iter().map(|&it| it.into())).as_f64();
    assert_eq!(stddev(&[1e15 + 1.0, 1e15 + 2.0, 1e15 + 3.0]), Some(1.0));
    for count in 2..40 {
        assert_eq!(stddev(&vec![0.1 * count as f64; count]), Some(0.0));
    }
    assert_eq!(stddev(&[1.0, f64::INFINITY]), None);
}
