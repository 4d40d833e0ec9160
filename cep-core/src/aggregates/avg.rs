//! `avg`

use crate::{Value, expr::Arithmetic};

use super::{Accumulator, Position, Sum, count, sum};

#[inline]
pub(super) fn fold(registers: &mut [Value], reading: Value) {
    sum::fold(&mut registers[0], reading);
    count::fold(&mut registers[1]);
}

#[derive(Default)]
pub(super) struct Avg(Sum);

impl Accumulator for Avg {
    fn add(&mut self, position: Position, reading: Value) {
        self.0.add(position, reading);
    }

    fn evict(&mut self, position: Position, reading: Value) {
        self.0.evict(position, reading);
    }

    fn result(&self) -> Option<Value> {
        Some(Arithmetic::Divide.apply(&self.0.result()?, &self.0.count().into()))
    }
}
