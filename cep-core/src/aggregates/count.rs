//! `count`

use crate::{Value, expr::Arithmetic};

use super::{Accumulator, Position};

#[inline]
pub(super) fn fold(count: &mut Value) {
    *count = Arithmetic::Add.apply(count, &Value::Int(1));
}

#[derive(Default)]
pub(super) struct Count(i64);

impl Accumulator for Count {
    fn add(&mut self, _: Position, _: Value) {
        self.0 += 1;
    }

    fn evict(&mut self, _: Position, _: Value) {
        self.0 -= 1;
    }

    fn result(&self) -> Option<Value> {
        Some(self.0.into())
    }
}
