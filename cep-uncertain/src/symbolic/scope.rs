//! Evaluates the pattern's expressions on symbolic values.

use std::collections::VecDeque;

use cep_automata::automaton::{Aggregate, Over, Window};
use cep_core::{
    Schema, Time,
    expr::{Builtin, Comparison, Expr, Op},
};
use smallvec::SmallVec;

use super::{
    LineagePlan,
    key::{Past, Taken},
};
use crate::{
    Method,
    chance::{Formula, Gather, Term, compare, opposite},
    readings::{Ids, Seen},
};

/// One event being tested, on behalf of one partial match.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub plan: &'a LineagePlan,
    pub ids: &'a Ids,
    pub history: &'a VecDeque<Past>,
    pub path: &'a [Taken],
    pub tested: &'a Seen,
    /// The place of that event among those that the pattern has seen.
    pub place: u64,
}

impl<'a> Scope<'a> {
    /// That the event happened and passes the part of a check that reads nothing else.
    pub fn passes_locally(self, check: usize) -> Formula {
        let check = &self.plan.checks[check];
        let is_of_type = match &check.event_type {
            Some(wanted) if check.is_type_in_doubt => {
                compare(&self.tested.field(Schema::TYPE), Comparison::Equal, &Term::Known(wanted.clone().into()), 0.0)
            }
            wanted => wanted.as_deref().is_none_or(|wanted| self.tested.event.event_type() == Some(wanted)).into(),
        };
        if is_of_type.is_false() {
            return is_of_type;
        }
        is_of_type.and(self.is(&check.local, true)).and(self.tested.occurs.clone())
    }

    /// That it passes the whole check, given the condition for the local part.
    pub fn passes(self, check: usize, local: &Formula) -> Formula {
        match &self.plan.checks[check].rest {
            Some(rest) if !local.is_false() => local.clone().and(self.is(rest, true)),
            _ => local.clone(),
        }
    }

    /// For each remembered event that `is_in_range`, that it passes a check.
    pub fn remembered(
        self,
        check: usize,
        is_in_range: impl Fn(&Past) -> bool,
    ) -> impl Iterator<Item = (Formula, Self)> {
        let index = self.plan.remembered.iter().position(|&known| known == check);
        self.history.iter().filter(move |past| is_in_range(past)).filter_map(move |past| {
            let scope = Self { tested: &past.seen, place: past.place, ..self };
            Some((scope.passes(check, &past.passes[index?]), scope)).filter(|(passes, _)| !passes.is_false())
        })
    }

    /// That a condition has this truth value, rather than the other or none.
    pub fn is(self, condition: &Expr, truth: bool) -> Formula {
        let Expr::Apply(op, operands) = condition else { return self.term(condition).is(truth, self.plan.negligible) };
        match op {
            Op::Not => self.is(&operands[0], !truth),
            Op::IsTrue => self.is(&operands[0], true).negated_if(!truth),
            Op::IsMissing => self.term(&operands[0]).is_present().negated_if(truth),
            Op::And | Op::Or => {
                let parts = operands.iter().map(|part| self.is(part, truth));
                if (*op == Op::And) == truth { Formula::all(parts) } else { Formula::any(parts) }
            }
            Op::Compare(comparison) => {
                let comparison = if truth { *comparison } else { opposite(*comparison) };
                compare(&self.term(&operands[0]), comparison, &self.term(&operands[1]), self.plan.negligible)
            }
            _ => self.term(condition).is(truth, self.plan.negligible),
        }
    }

    pub fn term(self, expr: &Expr) -> Term {
        match expr {
            Expr::Literal(value) => Term::Known(value.clone()),
            Expr::Time => Term::Known(self.tested.event.time().into()),
            Expr::Field(field) => match self.tested.field(&field.name) {
                // This is all that CEP2U's independence amounts to: it forgets that two uses are one reading.
                term if self.plan.method == Method::Cep2u && term.known().is_none() => term.relabelled(self.ids.next()),
                term => term,
            },
            Expr::Slot(slot) => self.slot(slot.index),
            Expr::Apply(Op::Not | Op::IsTrue | Op::IsMissing | Op::And | Op::Or | Op::Compare(_), _) => {
                let is_true = self.is(expr, true);
                let is_false = if self.plan.method == Method::Cep2u && !is_true.ids().is_empty() {
                    !is_true.clone()
                } else {
                    self.is(expr, false)
                };
                Term::truth(is_true, is_false)
            }
            Expr::Apply(Op::Call(function), operands) if function.builtin() == Some(Builtin::If) => {
                let holds = self.is(&operands[0], true);
                Term::gather(
                    Gather::Choice,
                    vec![(holds, self.term(&operands[1])), (Formula::True, self.term(&operands[2]))],
                )
            }
            Expr::Apply(op, operands) => {
                Term::apply(op, &operands.iter().map(|operand| self.term(operand)).collect::<SmallVec<[_; 2]>>())
            }
        }
    }

    /// The scopes of the taken events that a slot reads.
    pub fn taken(self, slot: usize) -> impl DoubleEndedIterator<Item = Self> {
        let pattern = &self.plan.pattern;
        let is_read = move |taken: &&Taken| match pattern.slots[slot].over {
            Over::Named(name) => pattern.steps[taken.step].name == Some(name),
            _ => true,
        };
        self.path.iter().filter(is_read).map(move |taken| Self { tested: &taken.seen, place: taken.place, ..self })
    }

    pub fn slot(self, slot: usize) -> Term {
        let source = &self.plan.pattern.slots[slot];
        let read = |(counts, scope): (Formula, Self)| (counts, scope.term(&source.argument));
        let mut members: Vec<_> = match (&source.over, self.plan.look_backs[slot]) {
            (Over::Recent(_, reach), Some(check)) => {
                let since = reach.span().map_or(Time::MIN, |span| self.tested.event.time() - span);
                let earlier = self.remembered(check, |past| past.place < self.place && past.seen.event.time() >= since);
                let own = reach.is_trailing.then(|| (self.passes(check, &self.passes_locally(check)), self));
                let mut accepted: Vec<_> = earlier.chain(own.filter(|(passes, _)| !passes.is_false())).collect();
                if let Window::Events(count) = reach.extent {
                    accepted.drain(..accepted.len().saturating_sub(count as usize));
                }
                accepted.into_iter().map(read).collect()
            }
            _ if source.aggregate == Aggregate::Latest => {
                return self.taken(slot).next_back().map_or(Term::MISSING, |last| last.term(&source.argument));
            }
            _ => self.taken(slot).map(|scope| read((Formula::True, scope))).collect(),
        };
        let gather = match source.aggregate {
            Aggregate::First => return Term::first_present(members.into_iter()),
            Aggregate::Last => return Term::first_present(members.into_iter().rev()),
            Aggregate::Latest => {
                members.reverse();
                Gather::Choice
            }
            Aggregate::Count => Gather::Count,
            Aggregate::CountDistinct => Gather::CountDistinct,
            Aggregate::Sum => Gather::Sum,
            Aggregate::Avg => Gather::Avg,
            Aggregate::Min => Gather::Min,
            Aggregate::Max => Gather::Max,
            Aggregate::MinText => Gather::MinText,
            Aggregate::MaxText => Gather::MaxText,
            Aggregate::Stddev => Gather::Stddev,
            Aggregate::Percentile(fraction) => Gather::Percentile(fraction.get()),
            Aggregate::Collect | Aggregate::CollectDistinct => unreachable!("the planner refuses these"),
        };
        Term::gather(gather, members)
    }
}
