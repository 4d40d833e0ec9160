//! Two steps under `select next`, where the second may or may not accept the events that it meets.
//!
//! Each possible first event waits, with the chance that it still does, until that is under the confidence
//! or its window ends.

use std::sync::Arc;

use cep_automata::automaton::{Aggregate, Guard, Over, Pattern, Selection, StepId, Window};
use cep_core::{
    Event, EventRef, Time, Value,
    expr::{Expr, Field, Scope, Slot},
};
use cep_runtime::{Limits, Match, MatchError};

use super::{
    constraint::{Constraint, Locator, Normal, is_read},
    constraints, product,
    rivals::{Accuracy, Offer, Rivals},
    sequence,
    waiting::{Run, Waiting},
};
use crate::{
    Method, Uncertainty,
    chance::{Chance, normal_quantile},
    confidence::{MAX_READINGS, negligible, reaches},
    doubt::Doubt,
    readings::{Readings, owned, plain_key},
    widen::Widener,
};

/// Further out in the tails, the adaptive quadrature of the symbolic way is the better one.
const LEAST_CONFIDENCE: f64 = 1e-12;

#[derive(Clone, Debug)]
pub(crate) struct Pair {
    pattern: Arc<Pattern>,
    pub steps: [StepId; 2],
    key_fields: Vec<Locator>,
    /// The key of the latest event.
    key: Vec<Value>,
    confidence: f64,
    accuracy: Accuracy,
    heeds_occurrence: bool,
    /// The constraints on the first event alone, on the second alone, and on both.
    on_first: Vec<Constraint>,
    on_second: Vec<Constraint>,
    on_both: Option<Constraint>,
    /// The widened guards of the steps, as far as they read one event.
    pub guards: [Expr; 2],
    /// What is certain of the second step's condition and reads the first event.
    join: Option<Expr>,
    pub waiting: Waiting,
}

impl Pair {
    /// None if the pattern is not such a pair.
    pub fn new(
        pattern: &Arc<Pattern>,
        doubt: Doubt<'_>,
        confidence: f64,
        settings: &Uncertainty,
        limits: Limits,
    ) -> Option<Self> {
        let steps: [StepId; 2] = sequence(doubt)?.try_into().ok()?;
        let [first, second] = steps.map(|step| &pattern.steps[step].guard);
        let is_plain = settings.method == Method::Exact
            && confidence >= LEAST_CONFIDENCE
            && pattern.links().all(|link| link.selection == Selection::Next)
            && (pattern.absences.is_empty() && pattern.inputs.is_empty() && first.condition.is_local())
            && pattern.computed_key.is_empty()
            && (pattern.having.is_none() && pattern.until.is_none() && pattern.idle.is_none())
            && !matches!(pattern.window, Some(Window::Events(_)))
            && pattern.slots.iter().all(|it| it.aggregate == Aggregate::Latest && !matches!(it.over, Over::Recent(..)));
        let mut on_both = constraints(doubt, &steps, Method::Exact).filter(|_| is_plain)?;
        let is_normal = |constraint: &Constraint| constraint.operands.iter().all(|operand| operand.is_normal);
        if !on_both.iter().all(|constraint| constraint.operands.len() == 1 || is_normal(constraint)) {
            return None;
        }
        let [on_first, on_second] = [0, 1].map(|event| {
            on_both.extract_if(.., |it| it.operands.iter().all(|operand| operand.event == event)).collect::<Vec<_>>()
        });
        if on_both.len() > 1 {
            return None;
        }

        let negligible = negligible(confidence);
        let (local, rest): (Vec<_>, Vec<_>) =
            second.condition.conjuncts().into_iter().cloned().partition(Expr::is_local);
        let join: Vec<_> = rest.into_iter().filter(|part| !doubt.expr(part, &[second.event_type.as_ref()])).collect();
        let mut widener = Widener::new(doubt);
        let guards = [(first, first.condition.clone(), confidence), (second, Expr::all(local), negligible)];
        let guards = guards.map(|(Guard { event_type, .. }, condition, floor)| {
            Guard { event_type: event_type.clone(), condition: widener.widen(&condition, event_type.as_ref(), floor) }
                .to_expr()
        });
        Some(Self {
            pattern: Arc::clone(pattern),
            steps,
            key: Vec::new(),
            key_fields: pattern.key.iter().map(|field| Locator::new(&field.name)).collect(),
            confidence,
            accuracy: Accuracy { negligible, reach: 0.3 - normal_quantile(negligible), solver: settings.solver },
            heeds_occurrence: doubt.occurrence(None),
            on_first,
            on_second,
            on_both: on_both.pop(),
            guards,
            join: (!join.is_empty()).then(|| Expr::all(join)),
            waiting: Waiting::new(pattern.time_window(), limits),
        })
    }

    /// Whether it compares an uncertain `int` with another reading, which is beyond its closed forms.
    pub fn rounds_a_sum(&self) -> bool {
        let mut constraints = self.on_first.iter().chain(&self.on_second).chain(&self.on_both);
        constraints.any(|constraint| constraint.rounds() && constraint.operands.len() > 1)
    }

    /// Reads an event's key, and says whether it has one.
    #[inline]
    fn read_key(&mut self, event: EventRef<'_>) -> bool {
        self.key.resize(self.key_fields.len(), Value::Missing);
        self.key.iter_mut().zip(&mut self.key_fields).all(|(value, field)| field.read_into(event, value))
    }

    /// Refuses an event that could take the pattern past a limit.
    pub fn admit(&mut self, event: EventRef<'_>) -> Result<(), MatchError> {
        let is_at_risk = self.waiting.room() == 0 && self.guards[0].holds(&event) && self.read_key(event);
        if is_at_risk { self.waiting.admit(&self.key, event.time(), &self.pattern.name) } else { Ok(()) }
    }

    /// Takes an event, given which of the guards it passes, and offers `report` each match that may be likely enough.
    #[inline]
    pub fn push(
        &mut self,
        (event, row): (EventRef<'_>, u64),
        [may_start, may_finish]: [bool; 2],
        readings: &Readings,
        report: impl FnMut(Chance, &dyn Fn() -> Match<'static>),
    ) -> Result<(), MatchError> {
        if !(may_start || may_finish) || !self.read_key(event) {
            return Ok(());
        }
        self.waiting.advance_to(event.time());
        let overgrown = if may_finish { self.offer((event, row), readings, report) } else { 0 };
        if may_start && let Some((started, pivot)) = self.start(event, readings) {
            let run = Run { serial: 0, event: owned(event, row), started, pivot, rivals: Rivals::NONE };
            self.waiting.add(&self.key, run);
        }
        self.waiting.count_overgrown(overgrown, &self.pattern.name)
    }

    /// Lets each run of the key take an event, and pass over it. Gives how many had to be dropped for their size.
    #[inline]
    fn offer(
        &mut self,
        (event, row): (EventRef<'_>, u64),
        readings: &Readings,
        mut report: impl FnMut(Chance, &dyn Fn() -> Match<'static>),
    ) -> u64 {
        let Some(mut runs) = self.waiting.of(&self.key) else { return 0 };
        let (events, Accuracy { reach, solver, .. }, mut overgrown) = ([event; 2], &self.accuracy, 0);
        let occurs = if self.heeds_occurrence { readings.occurrence(event) } else { Chance::CERTAIN };
        let given = product(occurs, &mut self.on_second, &events, readings, solver);
        let own = self.on_both.as_mut().and_then(|both| Normal::sum(both.operands_of(1), &events, readings));
        let is_joined = |run: &Run| {
            let taken = &[(self.steps[0], (&run.event).into())];
            self.join.as_ref().is_none_or(|join| join.holds(&Taken { pattern: &self.pattern, taken, event }))
        };
        runs.retain(|run| {
            let taken = match (&mut self.on_both, own, run.pivot) {
                (Some(both), Some(own), Some(pivot)) => {
                    // An infinite reading must not cancel an infinite bound.
                    let mean = (pivot.mean + own.mean).clamp(-f64::MAX, f64::MAX);
                    let (low, high) = (both.low.0 - mean, both.high.0 - mean);
                    let distance = low.max(-high);
                    let is_far = distance * distance.abs() > reach * reach * (pivot.variance + own.variance);
                    if is_far || !is_joined(run) {
                        return true;
                    }
                    let unit = pivot.variance.sqrt().recip();
                    let offer =
                        Offer { given, low: low * unit, high: high * unit, deviation: own.variance.sqrt() * unit };
                    run.rivals.offer(offer, self.confidence / run.started * (1.0 - 1e-9), &self.accuracy)
                }
                (Some(_), None, _) => return true,
                _ if !is_joined(run) => return true,
                (Some(both), ..) => {
                    let events = [(&run.event).into(), event];
                    run.rivals.offer_independent(given.and(both.chance(&events, readings, solver)))
                }
                (None, ..) => run.rivals.offer_independent(given),
            };
            let chance = taken.and(Chance::new(run.started, 1.0 - run.started));
            if reaches(chance.yes, self.confidence) {
                let build = || finish(&self.pattern, self.steps, &self.key, [run.event.clone(), owned(event, row)]);
                report(chance, &build);
            }
            let has_room = run.rivals.len() <= MAX_READINGS;
            overgrown += u64::from(!has_room);
            has_room && reaches(run.started * run.rivals.waits, self.confidence)
        });
        if runs.is_empty() {
            self.waiting.free(&self.key);
        }
        overgrown
    }

    /// The chance that the first step accepts an event, and its pivot; none if it can lead to no match.
    fn start(&mut self, event: EventRef<'_>, readings: &Readings) -> Option<(f64, Option<Normal>)> {
        let occurs = if self.heeds_occurrence { readings.occurrence(event) } else { Chance::CERTAIN };
        let started = product(occurs, &mut self.on_first, &[event], readings, &self.accuracy.solver).yes;
        let pivot = match &mut self.on_both {
            Some(both) => Some(Normal::sum(both.operands_of(0), &[event], readings)?),
            None => None,
        };
        let pivot = pivot.filter(|pivot| pivot.variance > 0.0 && (pivot.mean + pivot.variance).is_finite());
        reaches(started, self.confidence).then_some((started, pivot))
    }
}

fn finish(pattern: &Arc<Pattern>, steps: [StepId; 2], key: &[Value], events: [Event; 2]) -> Match<'static> {
    let taken = [0, 1].map(|index| (steps[index], EventRef::from(&events[index])));
    let scope = Taken { pattern, taken: &taken, event: taken[1].1 };
    let fields = pattern.emit.iter().map(|(name, expr)| (name.clone(), expr.evaluate(&scope))).collect();
    let time = events[1].time();
    Match::from_parts(Arc::clone(pattern), plain_key(key), steps.into_iter().zip(events).collect(), fields, time)
}

/// An event, and the events taken so far, as they were read.
struct Taken<'a> {
    pattern: &'a Pattern,
    taken: &'a [(StepId, EventRef<'a>)],
    event: EventRef<'a>,
}

impl Scope for Taken<'_> {
    fn time(&self) -> Time {
        self.event.time()
    }

    fn field(&self, field: &Field) -> Value {
        self.event.field(field)
    }

    fn slot(&self, slot: &Slot) -> Value {
        let source = &self.pattern.slots[slot.index];
        let last = self.taken.iter().rfind(|(step, _)| is_read(self.pattern, &source.over, *step));
        last.map_or(Value::Missing, |(_, event)| source.argument.evaluate(event))
    }
}
