//! The fast ways, for a plain sequence whose uncertain constraints are linear and share no reading.
//!
//! The ordinary matcher finds candidates with widened guards, and each candidate's probability is a product
//! of closed forms. Two steps between which a doubtful event may interfere run as a [`Pair`] instead. No lineage
//! is built. The symbolic way is their slow twin.

mod constraint;
mod pair;
mod rivals;
mod waiting;

use std::sync::Arc;

use cep_automata::automaton::{Pattern, Report, Selection, StepId};
use cep_core::{
    EventRef, Text,
    expr::{Expr, Field},
};
use cep_runtime::Match;

use self::constraint::{Constraint, Place};
use crate::{
    Method,
    chance::{Chance, Solver},
    doubt::Doubt,
    readings::Readings,
    widen::Widener,
};

pub(crate) use self::{pair::Pair, waiting::Saved as SavedRuns};

/// In a longer sequence, the product of the chances rules out far more than widened guards do.
const MAX_STEPS: usize = 4;

/// How to weigh a candidate. The default is for a pattern whose events are certain.
#[derive(Clone, Debug, Default)]
pub(crate) struct Direct {
    constraints: Vec<Constraint>,
    /// Whether its events may not have happened.
    heeds_occurrence: bool,
    reads_events: bool,
}

impl Direct {
    /// The way to weigh a pattern, and the pattern that finds its candidates; none if it is not that plain.
    pub fn new(doubt: Doubt<'_>, method: Method, confidence: f64) -> Option<(Self, Pattern)> {
        let pattern = doubt.pattern;
        if pattern.links().any(|link| link.selection == Selection::Next && doubt.guard(pattern.guard_of(link.to))) {
            return None;
        }
        let steps = sequence(doubt)?;
        let constraints = constraints(doubt, &steps, method)?;
        let (mut widener, mut widened) = (Widener::new(doubt), pattern.clone());
        let mut widen = |condition: &mut Expr, step: StepId| {
            let event_type = pattern.steps[step].guard.event_type.as_ref();
            let parts = condition.conjuncts().into_iter().map(|part| widener.widen(part, event_type, confidence));
            *condition = Expr::all(parts);
        };
        steps.iter().for_each(|&step| widen(&mut widened.steps[step].guard.condition, step));
        widened.having.iter_mut().for_each(|having| widen(having, steps[steps.len() - 1]));
        widened.slots = widener.slots;
        index_fields(&mut widened);
        let heeds_occurrence = method == Method::Exact && doubt.occurrence(None);
        Some((Self { constraints, heeds_occurrence, reads_events: true }, widened))
    }

    /// Whether it reads an uncertain `int`.
    pub fn rounds(&self) -> bool {
        self.constraints.iter().any(Constraint::rounds)
    }

    /// The chance that a candidate is a match.
    #[inline]
    pub fn chance(&mut self, candidate: &Match<'_>, readings: &Readings, solver: &Solver) -> Chance {
        let mut taken = candidate.taken_in_place().map(|(_, event)| event);
        let Some(first) = self.reads_events.then(|| taken.next()).flatten() else { return Chance::CERTAIN };
        let (mut events, mut count) = ([first; MAX_STEPS], 1);
        for event in taken {
            (events[count], count) = (event, count + 1);
        }
        let doubtful = if self.heeds_occurrence { &events[..count] } else { &[] };
        let occurs = doubtful.iter().fold(Chance::CERTAIN, |all, &event| all.and(readings.occurrence(event)));
        product(occurs, &mut self.constraints, &events, readings, solver)
    }
}

/// The chance of something, and of constraints that are independent of it and of each other.
#[inline]
fn product(
    first: Chance,
    constraints: &mut [Constraint],
    events: &[EventRef<'_>],
    readings: &Readings,
    solver: &Solver,
) -> Chance {
    let numbered = (0..).zip(constraints);
    numbered.fold(first, |all, (number, it)| all.and(it.chance(events, readings, &solver.stream(number))))
}

/// The uncertain parts of a sequence's conditions; none unless they are linear and independent.
fn constraints(doubt: Doubt<'_>, steps: &[StepId], method: Method) -> Option<Vec<Constraint>> {
    let (pattern, mut constraints) = (doubt.pattern, Vec::new());
    let conditions = steps.iter().map(|&step| &pattern.steps[step].guard.condition).chain(&pattern.having);
    for (taken, condition) in conditions.enumerate() {
        let place = Place { doubt, steps, taken, tested: taken.min(steps.len() - 1) };
        let event_type = pattern.steps[steps[place.tested]].guard.event_type.as_ref();
        for part in condition.conjuncts().into_iter().filter(|part| doubt.expr(part, &[event_type])) {
            place.constraint(part)?.add_to(&mut constraints, method)?;
        }
    }
    Some(constraints)
}

/// The steps in order, if the pattern is one sequence in which only the steps are in doubt.
fn sequence(doubt: Doubt<'_>) -> Option<Vec<StepId>> {
    let pattern = doubt.pattern;
    let is_plain = pattern.report == Report::All
        && (doubt.inputs.is_empty() && !doubt.any_bias() && !doubt.any_class())
        && !pattern.absences.iter().any(|absence| doubt.guard(&absence.guard))
        && !pattern.emit.iter().any(|(_, expr)| doubt.expr(expr, &doubt.last_types()))
        && !pattern.until.as_ref().is_some_and(|until| doubt.expr(until, &[None]))
        && !((doubt.counts_every_event() || pattern.until.is_some()) && doubt.occurrence(None));
    let (mut links, mut steps) = (&pattern.starts, Vec::new());
    while let ([link], true) = (&links[..], is_plain && steps.len() < MAX_STEPS) {
        let position = &pattern.positions[link.to];
        if steps.contains(&position.step) {
            return None;
        }
        steps.push(position.step);
        links = &position.links;
        if !position.exits.is_empty() {
            return links.is_empty().then_some(steps);
        }
    }
    None
}

/// Lists the parameters of errors, which widened conditions read, among the pattern's fields.
fn index_fields(pattern: &mut Pattern) {
    fn index(expr: &mut Expr, fields: &mut Vec<Text>) {
        match expr {
            Expr::Field(Field { name, index }) => {
                *index = fields.iter().position(|known| known == name).unwrap_or_else(|| {
                    fields.push(name.clone());
                    fields.len() - 1
                });
            }
            Expr::Apply(_, operands) => Arc::make_mut(operands).iter_mut().for_each(|operand| index(operand, fields)),
            _ => {}
        }
    }
    let conditions = pattern.steps.iter_mut().map(|step| &mut step.guard.condition).chain(&mut pattern.having);
    conditions
        .chain(pattern.slots.iter_mut().map(|slot| &mut slot.argument))
        .for_each(|expr| index(expr, &mut pattern.fields));
}
