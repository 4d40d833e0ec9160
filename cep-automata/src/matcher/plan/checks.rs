//! Splits each condition into a test on one event, which runs over columns, and the rest.

use cep_core::expr::{Comparison, Expr, Op};

use super::single::SingleTests;
use crate::{dfa::Minterms, matcher::registers::Registers};

/// The test that every event passes.
pub const EVERY: u64 = 1 << 63;

/// The distinct one-event conditions of a pattern. An event's mask has a bit for each that it passes.
#[derive(Clone, Debug, Default)]
pub struct Tests {
    conditions: Vec<Expr>,
    pub single: SingleTests,
}

/// Turns a pattern's mask into the mask of some of its tests.
#[derive(Clone, Debug)]
pub enum Projection {
    /// They are its first tests, in order.
    Prefix(u64),
    Gather(Vec<u64>),
}

impl Default for Projection {
    fn default() -> Self {
        Self::Prefix(0)
    }
}

impl Projection {
    #[inline]
    pub fn apply(&self, mask: u64) -> u64 {
        match self {
            Self::Prefix(bits) => mask & bits,
            Self::Gather(bits) => (0..).zip(bits).map(|(index, bit)| u64::from(mask & bit != 0) << index).sum(),
        }
    }
}

/// A condition: a test, and what is left to evaluate on the events that pass it.
#[derive(Clone, Debug)]
pub struct Check {
    pub bit: u64,
    pub rest: Vec<Residual>,
}

#[derive(Clone, Debug)]
pub enum Residual {
    /// The commonest form, as in `value > a.value`, which is compared in place.
    FieldVersusRegister(usize, Comparison, usize),
    /// The same, for what is known to be text.
    TextVersusRegister(usize, Comparison, usize),
    General(Expr),
}

impl Tests {
    pub fn conditions(&self) -> &[Expr] {
        &self.conditions
    }

    /// How to get the masks of some minterms, if all their conditions are among the tests.
    pub fn project(&self, minterms: &Minterms) -> Option<Projection> {
        let index_of =
            |condition: &Expr| self.conditions.iter().position(|known| known.conjuncts() == condition.conjuncts());
        let indices: Vec<_> = minterms.conditions().iter().map(index_of).collect::<Option<_>>()?;
        Some(if indices.iter().copied().eq(0..indices.len()) {
            Projection::Prefix((1 << indices.len()) - 1)
        } else {
            Projection::Gather(indices.into_iter().map(|index| 1 << index).collect())
        })
    }

    /// The bit of a one-event condition, unless all are taken.
    fn bit(&mut self, condition: &Expr) -> Option<u64> {
        let index = self.conditions.iter().position(|known| known == condition).unwrap_or(self.conditions.len());
        if index == self.conditions.len() && index < EVERY.ilog2() as usize {
            self.single.add(condition);
            self.conditions.push(condition.clone());
        }
        (index < self.conditions.len()).then(|| 1 << index)
    }

    pub(super) fn split(&mut self, condition: &Expr, registers: &Registers) -> Check {
        let (local, mut rest): (Vec<_>, Vec<_>) = condition.conjuncts().into_iter().partition(|part| part.is_local());
        let bit = self.bit(&Expr::all(local.into_iter().cloned())).unwrap_or_else(|| {
            rest = condition.conjuncts();
            EVERY
        });
        Check { bit, rest: rest.into_iter().map(|part| Residual::new(part, registers)).collect() }
    }
}

/// Reads a condition as `<this event> <comparison> <register>`.
pub(super) fn versus_register<'a>(condition: &'a Expr, registers: &Registers) -> Option<(&'a Expr, Comparison, usize)> {
    let Expr::Apply(Op::Compare(comparison) | Op::CompareTexts(comparison), sides) = condition else { return None };
    let (own, comparison, slot) = match &sides[..] {
        [own, Expr::Slot(slot)] if own.is_local() => (own, *comparison, slot),
        [Expr::Slot(slot), own] if own.is_local() => (own, comparison.flipped(), slot),
        _ => return None,
    };
    Some((own, comparison, registers.register_of(slot.index)?))
}

impl Residual {
    fn new(condition: &Expr, registers: &Registers) -> Self {
        match versus_register(condition, registers) {
            Some((Expr::Field(field), comparison, register))
                if matches!(condition, Expr::Apply(Op::CompareTexts(_), _)) =>
            {
                Self::TextVersusRegister(field.index, comparison, register)
            }
            Some((Expr::Field(field), comparison, register)) => {
                Self::FieldVersusRegister(field.index, comparison, register)
            }
            _ => Self::General(condition.with_sets()),
        }
    }
}
