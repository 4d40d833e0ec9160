//! `first` and `last`

use std::collections::BTreeMap;

use crate::Value;

use super::{Accumulator, Aggregate, Position};

#[inline]
pub(super) fn fold(aggregate: Aggregate, kept: &mut Value, reading: Value) {
    if aggregate != Aggregate::First || kept.is_missing() {
        *kept = reading;
    }
}

pub(super) struct Ends {
    aggregate: Aggregate,
    readings: BTreeMap<Position, Value>,
}

impl Ends {
    pub fn new(aggregate: Aggregate) -> Self {
        Self { aggregate, readings: BTreeMap::new() }
    }
}

impl Accumulator for Ends {
    fn add(&mut self, position: Position, reading: Value) {
        self.readings.insert(position, reading);
    }

    fn evict(&mut self, position: Position, _: Value) {
        self.readings.remove(&position);
    }

    fn result(&self) -> Option<Value> {
        let mut readings = self.readings.values();
        let end = if self.aggregate == Aggregate::First { readings.next() } else { readings.next_back() };
        Some(end.cloned().into())
    }
}
