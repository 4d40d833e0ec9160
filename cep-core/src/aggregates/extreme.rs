//! `min` and `max`. Of equal readings, such as `2` and `2.0`, both give the first.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, VecDeque},
};

use crate::{Kind, Number, Value};

use super::{Accumulator, Aggregate, Position};

#[inline(always)]
fn is_max(aggregate: Aggregate) -> bool {
    matches!(aggregate, Aggregate::Max | Aggregate::MaxText)
}

#[inline(always)]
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

/// Whether a number beats another of its own kind; none if the two are anything else.
#[inline(always)]
pub(super) fn beats(aggregate: Aggregate, number: Number, other: &Value) -> Option<bool> {
    match (aggregate, number, other) {
        (Aggregate::Max, Number::Int(own), &Value::Int(other)) => Some(own > other),
        (Aggregate::Min, Number::Int(own), &Value::Int(other)) => Some(own < other),
        (Aggregate::Max, Number::Float(own), &Value::Float(other)) => Some(own > other),
        (Aggregate::Min, Number::Float(own), &Value::Float(other)) => Some(own < other),
        _ => None,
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

impl Rank {
    fn new(aggregate: Aggregate, position: Position, reading: &Value) -> Self {
        let (kind, value) = match orders_text(aggregate) {
            true => reading.spelling().map_or((None, Value::Missing), |text| (Some(Kind::Text), (*text).into())),
            false => (reading.number().map_or(reading.kind(), |_| Some(Kind::Float)), as_number(reading.clone())),
        };
        Self { kind, value, tie_break: if is_max(aggregate) { !position } else { position } }
    }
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
}

impl Accumulator for Extreme {
    fn add(&mut self, position: Position, reading: Value) {
        self.readings.insert(Rank::new(self.aggregate, position, &reading), reading);
    }

    fn evict(&mut self, position: Position, reading: Value) {
        self.readings.remove(&Rank::new(self.aggregate, position, &reading));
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

/// The extreme of readings that leave in the order in which they came, in constant time on average.
pub(super) struct Peaks {
    aggregate: Aggregate,
    /// The readings that no later one beats, each with the place of its event.
    peaks: VecDeque<(u64, Value)>,
    /// The last place with a reading that the next could not be ranked against.
    unranked: Option<u64>,
}

impl Peaks {
    pub fn new(aggregate: Aggregate) -> Self {
        Self { aggregate, peaks: VecDeque::new(), unranked: None }
    }

    #[inline(always)]
    pub fn add_number(&mut self, place: u64, number: Number) {
        while let Some((_, last)) = self.peaks.back() {
            match beats(self.aggregate, number, last) {
                // It is a number, which there is no need to drop.
                Some(true) => std::mem::forget(self.peaks.pop_back()),
                Some(false) => break,
                None => return self.add(place, &number.into()),
            }
        }
        self.peaks.push_back((place, number.into()));
    }

    #[inline(never)]
    pub fn add(&mut self, place: u64, reading: &Value) {
        let (own, wanted) = (
            Rank::new(self.aggregate, 1, reading),
            if is_max(self.aggregate) { Ordering::Greater } else { Ordering::Less },
        );
        while let Some((last_place, last)) = self.peaks.back() {
            let other = Rank::new(self.aggregate, 0, last);
            if own.kind.is_none() || own.kind != other.kind {
                self.unranked = Some(*last_place);
                break;
            } else if own.cmp(&other) != wanted {
                break;
            }
            self.peaks.pop_back();
        }
        self.peaks.push_back((place, reading.clone()));
    }

    /// Drops the readings of the oldest event.
    #[inline(always)]
    pub fn evict(&mut self, place: u64) {
        while self.peaks.pop_front_if(|(own, _)| *own == place).is_some() {}
    }

    /// The reading that beats the others. None if they are of several kinds, so that only going through them can tell.
    #[inline(always)]
    pub fn best(&self) -> Option<&Value> {
        let Some((place, reading)) = self.peaks.front() else { return Some(&Value::Missing) };
        (self.unranked < Some(*place)).then_some(reading)
    }
}
