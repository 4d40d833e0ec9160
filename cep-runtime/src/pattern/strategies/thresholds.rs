//! The parts of a condition that compare an aggregate with a constant, which need no evaluator.

use cep_core::{
    Value,
    expr::{Comparison, Expr, Op},
};

/// Each is a register, and how it must compare with a bound.
#[derive(Clone, Debug, Default)]
pub(super) struct Thresholds(Vec<(usize, Comparison, Value)>);

impl Thresholds {
    /// Adds a condition if it is one, on a slot that has a register, and says so.
    pub fn add(&mut self, condition: &Expr, register_of: impl Fn(usize) -> Option<usize>) -> bool {
        let Expr::Apply(Op::Compare(comparison), sides) = condition else { return false };
        let (slot, comparison, bound) = match &sides[..] {
            [Expr::Slot(slot), bound] => (slot, *comparison, bound),
            [bound, Expr::Slot(slot)] => (slot, comparison.flipped(), bound),
            _ => return false,
        };
        let found = register_of(slot.index).zip(bound.constant());
        found.map(|(register, bound)| self.0.push((register, comparison, bound))).is_some()
    }

    #[inline(always)]
    pub fn hold(&self, frame: &[Value]) -> bool {
        self.0.iter().all(|(register, comparison, bound)| comparison.apply(&frame[*register], bound) == Some(true))
    }
}
