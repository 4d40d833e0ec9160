//! Splits each condition into a unary predicate, which reads one event and runs over columns, and the rest.

use cep_core::expr::{Comparison, Expr, Op};

use super::{
    registers::Registers,
    row_predicates::{EVERY, RowPredicates},
};
use crate::{
    automaton::{AbsenceSet, Guard, Over, Pattern, Reach, Window},
    dfa::Minterms,
};

/// The distinct one-event conditions of a pattern. An event's mask has a bit for each that it passes.
#[derive(Clone, Debug, Default)]
pub struct Predicates {
    conditions: Vec<Expr>,
    pub by_row: RowPredicates,
}

/// Turns a pattern's mask into the mask of some of its predicates.
#[derive(Clone, Debug)]
pub enum Projection {
    /// They are its first predicates, in order.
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

/// A condition: a predicate, and what is left to evaluate on the events that pass it.
#[derive(Clone, Debug)]
pub struct Check {
    pub bit: u64,
    pub rest: Vec<Residual>,
}

#[derive(Clone, Debug)]
pub struct Checks {
    pub steps: Vec<Check>,
    pub absences: Vec<Check>,
    pub until: Option<Check>,
    /// For each slot that is a look-back, its condition.
    pub look_backs: Vec<Option<Check>>,
}

#[derive(Clone, Debug)]
pub enum Residual {
    /// The commonest form, as in `value > a.value`, which is compared in place.
    FieldVersusRegister(usize, Comparison, usize),
    /// The same, for what is known to be text.
    TextVersusRegister(usize, Comparison, usize),
    General(Expr),
}

impl Predicates {
    pub fn conditions(&self) -> &[Expr] {
        &self.conditions
    }

    /// How to get the masks of some minterms, if all their conditions are among the predicates.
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
            self.by_row.add(condition);
            self.conditions.push(condition.clone());
        }
        (index < self.conditions.len()).then(|| 1 << index)
    }

    /// With `tests_afresh`, what may change is left out of the predicate.
    fn split(&mut self, condition: &Expr, registers: &Registers, tests_afresh: bool) -> Check {
        let is_settled = |part: &&Expr| part.is_local() && !(tests_afresh && part.may_change());
        let (local, mut rest): (Vec<_>, Vec<_>) = condition.conjuncts().into_iter().partition(is_settled);
        let bit = self.bit(&Expr::all(local.into_iter().cloned())).unwrap_or_else(|| {
            rest = condition.conjuncts();
            EVERY
        });
        Check { bit, rest: rest.into_iter().map(|part| Residual::new(part, registers)).collect() }
    }
}

pub(super) fn bits_of<'a>(checks: impl IntoIterator<Item = &'a Check>) -> u64 {
    checks.into_iter().fold(0, |bits, check| bits | check.bit)
}

impl Checks {
    /// Splits all of a pattern's conditions. Saved state depends on the order in which the predicates are met.
    pub(super) fn new(pattern: &Pattern, registers: &Registers, predicates: &mut Predicates) -> Self {
        // These must not find the bits taken: only a predicate can say which events to keep.
        for (guard, _) in pattern.look_backs().filter(|(_, reach)| matches!(reach.extent, Window::Events(_))) {
            predicates.split(&guard.to_expr(), registers, false);
        }
        let mut check = |condition| predicates.split(&condition, registers, false);
        let steps = pattern.steps.iter().map(|step| check(step.guard.to_expr())).collect();
        let absences = pattern.absences.iter().map(|absence| check(absence.guard.to_expr())).collect();
        let until = pattern.until.clone().map(&mut check);
        let look_backs = pattern.slots.iter().map(|slot| match &slot.over {
            Over::Recent(guard, _) => Some(predicates.split(&guard.to_expr(), registers, tests_afresh(guard))),
            _ => None,
        });
        Self { steps, absences, until, look_backs: look_backs.collect() }
    }

    /// The predicate of each look-back by events, with the most events that any asks for.
    pub(super) fn counted(&self, pattern: &Pattern) -> Vec<(u64, usize)> {
        let mut most = std::collections::BTreeMap::new();
        for (slot, check) in pattern.slots.iter().zip(&self.look_backs) {
            if let (Over::Recent(_, Reach { extent: Window::Events(count), .. }), Some(check)) = (&slot.over, check) {
                let known = most.entry(check.bit).or_default();
                *known = (*count as usize).max(*known);
            }
        }
        most.into_iter().collect()
    }

    pub(super) fn bits_of_absences(&self, absences: AbsenceSet) -> u64 {
        bits_of(absences.iter().map(|absence| &self.absences[absence]))
    }
}

/// Whether a look-back tests its events each time that it is asked, as one that reads named steps does.
pub(super) fn tests_afresh(guard: &Guard) -> bool {
    !guard.condition.is_local()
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
