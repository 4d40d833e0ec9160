//! `count(distinct …)`

use std::collections::hash_map::Entry;

use crate::Value;
use foldhash::HashMap;

use super::{Accumulator, Position};

/// How often each value is held.
#[derive(Default)]
pub(super) struct Distinct(HashMap<Value, usize>);

impl Accumulator for Distinct {
    fn add(&mut self, _: Position, reading: Value) {
        *self.0.entry(reading).or_default() += 1;
    }

    fn evict(&mut self, _: Position, reading: Value) {
        if let Entry::Occupied(mut held) = self.0.entry(reading) {
            *held.get_mut() -= 1;
            if *held.get() == 0 {
                held.remove();
            }
        }
    }

    fn result(&self) -> Option<Value> {
        Some(Value::Int(self.0.len() as i64))
    }
}
