//! `collect` and `collect(distinct …)`

use foldhash::HashSet;

use super::{Accumulator, Position};
use crate::Value;

/// Appends in place, unless another partial match shares the list.
#[inline(never)]
pub(super) fn fold(kept: &mut Value, reading: &Value) {
    match kept {
        Value::List(list) => list.push(reading),
        _ => *kept = Value::List(reading.items().iter().cloned().collect()),
    }
}

pub(super) fn distinct(readings: impl Iterator<Item = Value>) -> Value {
    let mut seen = HashSet::default();
    Value::List(readings.filter(|reading| seen.insert(reading.clone())).collect())
}

/// Listing the readings takes as long as going through them, so nothing is kept.
pub(super) struct Rescan;

impl Accumulator for Rescan {
    fn add(&mut self, _: Position, _: Value) {}

    fn evict(&mut self, _: Position, _: Value) {}

    fn result(&self) -> Option<Value> {
        None
    }
}
