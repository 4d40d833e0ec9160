//! `min` and `max`. Of equal readings, such as `2` and `2.0`, both give the first.

use std::{cmp::Ordering, collections::BTreeMap};

use crate::{Kind, Value};

use super::{Accumulator, Aggregate, Position};

fn is_max(aggregate: Aggregate) -> bool {
    matches!(aggregate, Aggregate::Max | Aggregate::MaxText)
}

fn orders_text(aggregate: Aggregate) -> bool {
    matches!(aggregate, Aggregate::MinText | Aggregate::MaxText)
}

/// Reads text that spells a number, unless that would lose digits.
fn as_number(reading: Value) -> Value {
    if reading.as_str().is_some() && !reading.is_wide_number() { reading.number().unwrap_or(reading) } else { reading }
}

#[inline]
pub(super) fn fold(aggregate: Aggregate, best: &mut Value, reading: Value) {
    let wanted = if is_max(aggregate) { Ordering::Greater } else { Ordering::Less };
    if reading.as_str().is_some() || orders_text(aggregate) {
        fold_text(aggregate, wanted, best, reading);
    } else if best.is_missing() || reading.compare(best) == Some(wanted) {
        *best = reading;
    }
}

/// Kept off the path of plain numbers.
#[inline(never)]
fn fold_text(aggregate: Aggregate, wanted: Ordering, best: &mut Value, reading: Value) {
    let order = reading.compare(best).filter(|_| !orders_text(aggregate));
    if best.is_missing() || order.unwrap_or_else(|| reading.spelling().cmp(&best.spelling())) == wanted {
        *best = if orders_text(aggregate) { reading } else { as_number(reading) };
    }
}

/// A reading's place among the others.
struct Rank {
    /// With all numbers as one. Only readings of one kind have a consistent order: `9 < 10 < "5x" < 9`.
    kind: Option<Kind>,
    value: Value,
    tie_break: Position,
}

impl Ord for Rank {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_value = || match self.kind {
            Some(Kind::Float) => self.value.compare(&other.value).unwrap_or(Ordering::Equal),
            _ => self.value.total_cmp(&other.value),
        };
        self.kind.cmp(&other.kind).then_with(by_value).then(self.tie_break.cmp(&other.tie_break))
    }
}

impl PartialOrd for Rank {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Rank {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Rank {}

pub(super) struct Extreme {
    aggregate: Aggregate,
    readings: BTreeMap<Rank, Value>,
}

impl Extreme {
    pub fn new(aggregate: Aggregate) -> Self {
        Self { aggregate, readings: BTreeMap::new() }
    }

    fn rank(&self, position: Position, reading: &Value) -> Rank {
        let (kind, value) = match orders_text(self.aggregate) {
            true => reading.spelling().map_or((None, Value::Missing), |text| (Some(Kind::Text), (*text).into())),
            false => (reading.number().map_or(reading.kind(), |_| Some(Kind::Float)), as_number(reading.clone())),
        };
        Rank { kind, value, tie_break: if is_max(self.aggregate) { !position } else { position } }
    }
}

impl Accumulator for Extreme {
    fn add(&mut self, position: Position, reading: Value) {
        self.readings.insert(self.rank(position, &reading), reading);
    }

    fn evict(&mut self, position: Position, reading: Value) {
        self.readings.remove(&self.rank(position, &reading));
    }

    fn result(&self) -> Option<Value> {
        let mut best = Value::Missing;
        if let Some((least, most)) = self.readings.first_key_value().zip(self.readings.last_key_value()) {
            least.0.kind.filter(|&kind| Some(kind) == most.0.kind)?;
            fold(self.aggregate, &mut best, if is_max(self.aggregate) { most.1 } else { least.1 }.clone());
        }
        Some(best)
    }
}
