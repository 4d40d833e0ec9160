//! Finds what an index of the history can answer of the conditions of absences and look-backs.

use cep_core::expr::{Comparison, Expr, Op};

use super::{Check, Checks, EVERY, checks::tests_afresh};
use crate::automaton::{Guard, Over, Pattern};

/// A comparison between an event of the history and the match that asks, as in `lower(user) = a.user`.
#[derive(Clone, Debug)]
pub struct Join {
    /// Reads only the event.
    pub own: Expr,
    pub comparison: Comparison,
    /// Reads only the match.
    pub bound: Expr,
}

/// What a condition demands besides its predicate and its equalities.
#[derive(Clone, Debug, Default)]
pub enum Remainder {
    #[default]
    Nothing,
    /// One of `<`, `<=`, `>` and `>=`.
    Inequality(Box<Join>),
    Other,
}

#[derive(Clone, Debug, Default)]
pub struct Lookup {
    pub equalities: Vec<Join>,
    pub remainder: Remainder,
    /// Whether an aggregate over it can be kept up as events come and go.
    pub slides: bool,
}

impl Lookup {
    /// One for each absence, and then one for each slot up to the last look-back.
    pub(super) fn all(pattern: &Pattern, Checks { absences, look_backs, .. }: &Checks) -> Vec<Self> {
        let mut lookups: Vec<_> = pattern
            .absences
            .iter()
            .zip(absences)
            .map(|(absence, check)| Self::new(pattern, &absence.guard, check, false))
            .collect();
        for (slot, source) in pattern.slots.iter().enumerate() {
            if let (Over::Recent(guard, _), Some(check)) = (&source.over, &look_backs[slot]) {
                lookups.resize_with(absences.len() + slot, Self::default);
                let lookup = Self::new(pattern, guard, check, tests_afresh(guard));
                let slides = matches!(lookup.remainder, Remainder::Nothing) && !source.argument.may_change();
                lookups.push(Self { slides, ..lookup });
            }
        }
        lookups
    }

    fn new(pattern: &Pattern, guard: &Guard, check: &Check, tests_afresh: bool) -> Self {
        // A pattern that has run out of predicates leaves the whole condition to be evaluated.
        let remainder = if check.bit == EVERY { Remainder::Other } else { Remainder::Nothing };
        let mut lookup = Self { equalities: Vec::new(), remainder, slides: false };
        for part in
            guard.condition.conjuncts().into_iter().filter(|part| !part.is_local() || tests_afresh && part.may_change())
        {
            match (Join::new(pattern, part), &lookup.remainder) {
                (Some(join), _) if join.comparison == Comparison::Equal => lookup.equalities.push(join),
                (Some(join), Remainder::Nothing) if join.comparison != Comparison::NotEqual => {
                    lookup.remainder = Remainder::Inequality(Box::new(join));
                }
                _ => lookup.remainder = Remainder::Other,
            }
        }
        lookup
    }
}

impl Join {
    fn new(pattern: &Pattern, condition: &Expr) -> Option<Self> {
        let Expr::Apply(Op::Compare(comparison) | Op::CompareTexts(comparison @ Comparison::Equal), sides) = condition
        else {
            return None;
        };
        let (own, comparison, bound) = match &sides[..] {
            [own, bound] if own.is_local() && !own.may_change() => (own, *comparison, bound),
            [bound, own] if own.is_local() && !own.may_change() => (own, comparison.flipped(), bound),
            _ => return None,
        };
        // A look-back is measured from the event being tested.
        let reads_event = bound.contains(|part| match part {
            Expr::Slot(slot) => matches!(pattern.slots[slot.index].over, Over::Recent(..)),
            _ => matches!(part, Expr::Field(_) | Expr::Time),
        });
        (!reads_event).then(|| Self { own: own.clone(), comparison, bound: bound.clone() })
    }
}
