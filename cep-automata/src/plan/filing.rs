//! Works out how what waits at one position is indexed: by the equalities of its guards, and by one inequality.

use cep_core::expr::{Arithmetic, Comparison, Expr, Op};

use super::{Check, registers::Registers};
use crate::automaton::{Guard, Pattern};

/// A register, and whether an inequality holds for its high values rather than its low ones.
pub type Order = (usize, bool);

#[derive(Clone, Debug, Default)]
pub struct Filing {
    /// Expressions over a frame: those that the guards all join on, and those that only some do.
    pub keys: [Vec<Expr>; 2],
    pub order: Option<Order>,
    pub accesses: Vec<Access>,
    /// The predicates of the events that concern everything here.
    pub scanned_by: u64,
    /// Whether an event meets only what it changes.
    pub is_exact: bool,
}

/// What an event that passes the predicate `bit` concerns.
#[derive(Clone, Debug)]
pub struct Access {
    pub bit: u64,
    /// The event's side of each key, for as many of the two levels as its guard joins on.
    pub values: Vec<Vec<Expr>>,
    /// An inequality that holds for the first so many in the filing's order, and for none after.
    pub bound: Option<Expr>,
}

/// The parts of a guard's condition that an index can answer.
pub(super) struct GuardJoins<'a> {
    bit: u64,
    is_step: bool,
    /// The event's side, and the frame's.
    equalities: Vec<(&'a Expr, &'a Expr)>,
    inequalities: Vec<(&'a Expr, Order)>,
    /// How many parts its predicate leaves to evaluate, these among them.
    residuals: usize,
}

impl<'a> GuardJoins<'a> {
    pub fn new(pattern: &Pattern, registers: &Registers, guard: &'a Guard, check: &Check, is_step: bool) -> Self {
        let reads_more_than_frame = |part: &Expr| match part {
            // A time equals text in more spellings than a hash can allow for.
            Expr::Slot(slot) => {
                registers.of_slots()[slot.index].is_none() || reads_time(&pattern.slots[slot.index].argument)
            }
            Expr::Apply(Op::Call(function), _) => function.may_change(),
            _ => matches!(part, Expr::Field(_) | Expr::Time),
        };
        let mut join = Self::unconditional(check.bit);
        (join.is_step, join.residuals) = (is_step, check.rest.len());
        for part in guard.condition.conjuncts().into_iter().filter(|part| !part.is_local()) {
            let Expr::Apply(Op::Compare(comparison) | Op::CompareTexts(comparison), sides) = part else { continue };
            let [left, right] = &sides[..] else { continue };
            let (greater, lesser) =
                match comparison {
                    Comparison::Greater | Comparison::AtLeast => (left, right),
                    Comparison::Less | Comparison::AtMost => (right, left),
                    Comparison::NotEqual => continue,
                    Comparison::Equal => {
                        join.equalities.extend([(left, right), (right, left)].into_iter().find(|(own, key)| {
                            own.is_local() && !reads_time(own) && !key.contains(reads_more_than_frame)
                        }));
                        continue;
                    }
                };
            let mut trends = Vec::new();
            if find_trends(greater, true, &mut trends)
                && find_trends(lesser, false, &mut trends)
                && let Some(&(slot, rises)) = trends.first()
                && trends.iter().all(|&trend| trend == (slot, rises))
            {
                join.inequalities.extend(registers.register_of(slot).map(|register| (part, (register, rises))));
            }
        }
        join
    }

    /// For events that concern everything, as all do that close a strict link.
    pub fn unconditional(bit: u64) -> Self {
        Self { bit, is_step: false, equalities: Vec::new(), inequalities: Vec::new(), residuals: 0 }
    }

    /// Forgets all but the equalities with one register.
    pub fn restrict(&mut self, registers: &Registers, register: Option<usize>) {
        let is_it = |key: &Expr| matches!(key, Expr::Slot(slot) if registers.register_of(slot.index) == register);
        self.equalities.retain(|(_, key)| register.is_some() && is_it(key));
        self.inequalities.clear();
    }

    fn value_for(&self, key: &Expr) -> Option<&'a Expr> {
        self.equalities.iter().find(|(_, other)| *other == key).map(|(own, _)| *own)
    }

    fn len(&self) -> usize {
        self.equalities.len() + self.inequalities.len().min(1)
    }
}

fn reads_time(expr: &Expr) -> bool {
    expr.contains(|part| *part == Expr::Time)
}

/// Lists each slot that an expression reads, and whether the two rise together. False if that cannot be told.
fn find_trends(expr: &Expr, rises: bool, trends: &mut Vec<(usize, bool)>) -> bool {
    let is_positive = |factor: &Expr| factor.constant().and_then(|value| value.as_f64()).is_some_and(|x| x > 0.0);
    match expr {
        _ if expr.is_local() => true,
        Expr::Slot(slot) => {
            trends.push((slot.index, rises));
            true
        }
        Expr::Apply(Op::Arithmetic(arithmetic), operands) => match (arithmetic, &operands[..]) {
            (Arithmetic::Add, [a, b]) => find_trends(a, rises, trends) && find_trends(b, rises, trends),
            (Arithmetic::Subtract, [a, b]) => find_trends(a, rises, trends) && find_trends(b, !rises, trends),
            (Arithmetic::Multiply | Arithmetic::Divide, [a, b]) if is_positive(b) => find_trends(a, rises, trends),
            (Arithmetic::Multiply, [a, b]) if is_positive(a) => find_trends(b, rises, trends),
            _ => false,
        },
        _ => false,
    }
}

impl Filing {
    /// Files for the step with the most to look up, and lets the other guards use what they share with it.
    pub(super) fn new(joins: &[GuardJoins<'_>]) -> Self {
        let Some(best) = joins.iter().rev().max_by_key(|join| (join.is_step && join.len() > 0, join.len())) else {
            return Self { is_exact: true, ..Self::default() };
        };
        let keys = || best.equalities.iter().map(|(_, key)| *key);
        let sharing = || joins.iter().filter(|join| keys().any(|key| join.value_for(key).is_some()));
        let (common, others) = keys().cloned().partition(|key| sharing().all(|join| join.value_for(key).is_some()));
        let order = best.inequalities.first().map(|(_, order)| *order);
        let mut filing = Self { keys: [common, others], order, is_exact: true, ..Self::default() };
        for join in joins {
            let level = |keys: &Vec<Expr>| keys.iter().map(|key| join.value_for(key).cloned()).collect();
            let values: Vec<Vec<Expr>> = filing.keys.iter().map_while(level).collect();
            let bound = join.inequalities.iter().find(|(_, own)| values.len() == 2 && Some(*own) == order);
            let answered = values.iter().flatten().count() + usize::from(bound.is_some());
            filing.scanned_by |= join.bit * u64::from(answered == 0);
            filing.is_exact &= answered >= join.residuals;
            filing.accesses.push(Access { bit: join.bit, values, bound: bound.map(|(part, _)| (*part).clone()) });
        }
        filing
    }

    pub fn key_count(&self) -> usize {
        self.keys.iter().flatten().count()
    }

    pub fn has_joins(&self) -> bool {
        self.key_count() > 0 || self.order.is_some()
    }
}
