//! Answers look-backs and absences from a key's history: by a scan if the range is short, and otherwise from an index.

use std::ops::Range;

use cep_automata::{
    automaton::{Aggregate, Over, Window},
    plan::{Check, Join, Remainder, Start},
};
use cep_core::{
    Time, Value,
    expr::{Comparison, Expr},
};

use super::Context;
use crate::pattern::history::Candidates;

/// So many events are as quick to scan as to look up, and a quiet key thus never pays for an index.
const SHORT: usize = 8;

/// A range of the history, a condition, and the match that asks.
struct Query<'a> {
    context: Context<'a>,
    /// Its place among the plan's lookups.
    lookup: usize,
    check: &'a Check,
    range: Range<usize>,
    /// Of the events that pass, only the last so many count.
    most: usize,
    frame: &'a [Value],
}

impl Context<'_> {
    /// The value of a look-back's slot, seen from the event at `at`.
    pub(super) fn look_back(self, slot: usize, at: Start, frame: &[Value]) -> Value {
        let (plan, source) = (self.plan, &self.plan.pattern.slots[slot]);
        let (Over::Recent(_, reach), Some(check)) = (&source.over, plan.checks.look_backs[slot].as_ref()) else {
            return Value::Missing;
        };
        let (since, mut most) = match reach.extent {
            Window::Time(span) => (at.time - span, usize::MAX),
            Window::Events(count) => (Time::MIN, count.try_into().unwrap_or(usize::MAX)),
        };
        let mut range = self.history.before(at.seq + u64::from(reach.is_trailing), since);
        if check.rest.is_empty() && check.bit == plan.bits.remembered {
            // Every remembered event counts, so there is no need to visit them.
            range.start = range.start.max(range.end.saturating_sub(std::mem::replace(&mut most, usize::MAX)));
            if source.aggregate == Aggregate::Count && source.argument == Expr::TRUE {
                return Value::Int(range.len() as i64);
            }
        }
        let query = Query { context: self, lookup: plan.checks.absences.len() + slot, check, range, most, frame };
        query.aggregate(source.aggregate, &source.argument)
    }

    /// Whether an event in a range of the history breaks an absence.
    pub(super) fn is_broken_in(self, absence: usize, range: Range<usize>, frame: &[Value]) -> bool {
        Query {
            context: self,
            lookup: absence,
            check: &self.plan.checks.absences[absence],
            range,
            most: usize::MAX,
            frame,
        }
        .exists()
    }
}

impl Query<'_> {
    fn passes(&self, position: usize) -> bool {
        self.context.passes(self.check, &self.context.history.entries()[position], self.frame)
    }

    fn read(&self, expr: &Expr, position: usize) -> Value {
        let entry = &self.context.history.entries()[position];
        self.context.read(expr, entry.event, entry.start())
    }

    /// The match's side of a join. It reads no event, so any will do.
    fn bound(&self, join: &Join) -> Value {
        let entry = &self.context.history.entries()[self.range.start];
        self.context.evaluate(&join.bound, entry.event, entry.start(), self.frame)
    }

    /// Answers from the events that may pass the equalities, given the values of those. None calls for a scan.
    fn look_up<R>(&self, answer: impl FnOnce(Candidates<'_>, &[Value]) -> R) -> Option<R> {
        if self.range.len() <= SHORT {
            return None;
        }
        let Context { plan, history, .. } = self.context;
        let equalities = &plan.lookups[self.lookup].equalities;
        let values: Vec<_> = equalities.iter().map(|join| self.bound(join)).collect();
        let mut index = history.index(self.lookup, plan.lookups.len())?;
        index.extend(self.range.end, |position| {
            let passes_test = history.entries()[position].mask & self.check.bit != 0;
            passes_test.then(|| equalities.iter().map(move |join| self.read(&join.own, position)))
        });
        Some(answer(index.find(&values, &self.range)?, &values))
    }

    /// An event's reading if it has these values, and otherwise missing.
    fn read_if_equal(&self, expr: &Expr, position: usize, values: &[Value]) -> Value {
        let mut equalities = self.context.plan.lookups[self.lookup].equalities.iter().zip(values);
        let is_equal = equalities
            .all(|(join, value)| Comparison::Equal.apply(&self.read(&join.own, position), value) == Some(true));
        if is_equal { self.read(expr, position) } else { Value::Missing }
    }

    fn aggregate(&self, aggregate: Aggregate, argument: &Expr) -> Value {
        let reading = |position: usize| self.passes(position).then(|| self.read(argument, position));
        let slides = self.context.plan.lookups[self.lookup].slides;
        let found = self.look_up(|mut candidates, values| {
            candidates.keep_last(self.most);
            let slid = (slides && candidates.positions().len() > SHORT)
                .then(|| candidates.aggregate(aggregate, |position| self.read_if_equal(argument, position, values)));
            slid.flatten().unwrap_or_else(|| aggregate.of(candidates.positions().iter().copied().filter_map(reading)))
        });
        found.unwrap_or_else(|| {
            let newest_first = self.range.clone().rev().filter(|&position| self.passes(position));
            let first = (self.most < self.range.len()).then(|| newest_first.take(self.most).last()).flatten();
            aggregate.of((first.unwrap_or(self.range.start)..self.range.end).filter_map(reading))
        })
    }

    fn exists(&self) -> bool {
        let any_of = |positions: &[usize]| positions.iter().rev().any(|&position| self.passes(position));
        let found = self.look_up(|mut candidates, values| {
            let older = candidates.positions().len().saturating_sub(SHORT);
            any_of(&candidates.positions()[older..])
                || older > 0
                    && self
                        .extreme_passes(&mut candidates, values)
                        .unwrap_or_else(|| any_of(&candidates.positions()[..older]))
        });
        found.unwrap_or_else(|| self.range.clone().rev().any(|position| self.passes(position)))
    }

    /// Some event passes `v > a.v` if the largest `v` does. None if the condition is not of that form.
    fn extreme_passes(&self, candidates: &mut Candidates<'_>, values: &[Value]) -> Option<bool> {
        let Remainder::Inequality(join) = &self.context.plan.lookups[self.lookup].remainder else { return None };
        let wants_large = matches!(join.comparison, Comparison::Greater | Comparison::AtLeast);
        let aggregate = if wants_large { Aggregate::Max } else { Aggregate::Min };
        let extreme = candidates.aggregate(aggregate, |position| self.read_if_equal(&join.own, position, values))?;
        let bound = self.bound(join);
        // Other text is compared by its characters, or as a time, which is not the order that found the extreme.
        let is_word = |value: &Value| value.as_str().is_some() && value.number().is_none();
        let is_time = |value: &Value| matches!(value, Value::Time(_));
        let is_comparable =
            !bound.is_list() && !is_word(&extreme) && !is_word(&bound) && (is_time(&extreme) || !is_time(&bound));
        is_comparable.then(|| join.comparison.apply(&extreme, &bound) == Some(true))
    }
}
