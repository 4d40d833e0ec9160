//! Evaluates the conditions that read other events: taken ones, look-backs and absences.

mod recall;

use cep_automata::{
    automaton::{AbsenceSet, Aggregate},
    plan::{Check, Edge, Plan, Residual, Start},
};
use cep_core::{
    Time, Value,
    expr::{Expr, Field, Scope, Slot},
};

use super::history::History;
use crate::state::{
    entry::{Entry, EventId, Taken},
    store::Store,
};

/// What conditions can see of one key.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub plan: &'a Plan,
    pub store: &'a Store,
    pub history: &'a History,
}

/// One event being tested, on behalf of one partial match.
struct Tested<'a> {
    context: Context<'a>,
    event: EventId,
    at: Start,
    frame: &'a [Value],
}

impl Scope for Tested<'_> {
    #[inline]
    fn time(&self) -> Time {
        self.at.time
    }

    #[inline]
    fn field(&self, field: &Field) -> Value {
        // The type predicates that guards add are not among the pattern's fields.
        if field.index >= self.context.plan.pattern.fields.len() {
            return self.context.store.get(self.event).get(&field.name);
        }
        self.context.store.field(self.event, field.index).into_owned()
    }

    #[inline]
    fn slot(&self, slot: &Slot) -> Value {
        let Self { context, at, frame, .. } = *self;
        context.plan.registers.read(slot.index, frame).unwrap_or_else(|| context.look_back(slot.index, at, frame))
    }
}

impl Context<'_> {
    /// Whether an event passes a condition, for a partial match with this frame.
    #[inline]
    pub fn passes(&self, check: &Check, entry: &Entry, frame: &[Value]) -> bool {
        entry.mask & check.bit != 0
            && check.rest.iter().all(|residual| match residual {
                Residual::FieldVersusRegister(field, comparison, register) => {
                    comparison.apply(&self.store.field(entry.event, *field), &frame[*register]) == Some(true)
                }
                Residual::TextVersusRegister(field, comparison, register) => {
                    comparison.apply_to_texts(&self.store.field(entry.event, *field), &frame[*register]) == Some(true)
                }
                Residual::General(condition) => {
                    self.evaluate(condition, entry.event, entry.start(), frame).as_bool() == Some(true)
                }
            })
    }

    /// Whether a match may begin with an event, by way of one of the pattern's first links.
    #[inline]
    pub fn may_start(&self, edge: &Edge, entry: &Entry) -> bool {
        let (frame, early) = (self.plan.registers.initial(), AbsenceSet(edge.absences.0 & self.plan.absences.early.0));
        self.passes(&self.plan.checks.steps[edge.step as usize], entry, frame)
            && (early.is_empty() || self.hold_before(early, entry.start(), entry.time, frame))
    }

    #[inline(never)]
    pub fn evaluate(&self, expr: &Expr, event: EventId, at: Start, frame: &[Value]) -> Value {
        expr.evaluate(&Tested { context: *self, event, at, frame })
    }

    /// Evaluates an expression that reads only one event.
    #[inline]
    pub fn read(&self, expr: &Expr, event: EventId, at: Start) -> Value {
        match expr {
            Expr::Field(field) => self.store.field(event, field.index).into_owned(),
            _ => self.evaluate(expr, event, at, &[]),
        }
    }

    /// Updates a frame for one more event. `earlier` lists those taken before it, in any order.
    #[inline]
    pub fn take<I: Iterator<Item = Taken>>(&self, frame: &mut [Value], taken: &Taken, earlier: impl Fn() -> I) {
        for (source, register) in self.plan.registers.changed_by(taken.step) {
            let reading = self.read(&source.argument, taken.event, taken.start());
            if source.aggregate != Aggregate::CountDistinct {
                source.aggregate.fold(&mut frame[register..], reading);
                continue;
            }
            for (place, item) in reading.items().iter().enumerate() {
                let mut own =
                    earlier().filter(|other| self.plan.registers.changed_by(other.step).any(|(_, r)| r == register));
                let has_item =
                    |other: Taken| self.read(&source.argument, other.event, other.start()).items().contains(item);
                if !reading.items()[..place].contains(item) && !own.any(has_item) {
                    source.aggregate.fold(&mut frame[register..], item.clone());
                }
            }
        }
    }

    /// Computes the frame of a whole match.
    pub fn replay(&self, path: &[Taken], frame: &mut Vec<Value>) {
        frame.clear();
        frame.extend_from_slice(self.plan.registers.initial());
        let mut seen = foldhash::HashSet::default();
        for taken in path {
            for (source, register) in self.plan.registers.changed_by(taken.step) {
                let reading = self.read(&source.argument, taken.event, taken.start());
                if source.aggregate == Aggregate::CountDistinct {
                    let unseen = reading.items().iter().filter(|&item| seen.insert((register, item.clone())));
                    unseen.for_each(|item| source.aggregate.fold(&mut frame[register..], item.clone()));
                } else {
                    source.aggregate.fold(&mut frame[register..], reading);
                }
            }
        }
    }

    /// Whether a condition is true of an event, for a partial match with this frame.
    pub fn holds(&self, condition: &Expr, entry: &Entry, frame: &[Value]) -> bool {
        self.evaluate(condition, entry.event, entry.start(), frame).as_bool() == Some(true)
    }

    /// Those of `absences` that an event breaks.
    #[inline]
    pub fn broken_by(&self, absences: AbsenceSet, entry: &Entry, frame: &[Value]) -> AbsenceSet {
        AbsenceSet(
            absences.iter().map(|a| u64::from(self.passes(&self.plan.checks.absences[a], entry, frame)) << a).sum(),
        )
    }

    /// Whether no event strictly between two others breaks these inner absences.
    #[inline]
    pub fn hold_between(&self, absences: AbsenceSet, after: u64, before: u64, frame: &[Value]) -> bool {
        absences.iter().all(|absence| !self.is_broken_in(absence, self.history.between(after, before), frame))
    }

    /// Whether no earlier event breaks these leading absences, for a match from `first` to the time `end`.
    #[inline]
    pub fn hold_before(&self, absences: AbsenceSet, first: Start, end: Time, frame: &[Value]) -> bool {
        absences.iter().all(|absence| {
            let since = match (self.plan.pattern.absences[absence].duration, self.plan.pattern.time_window()) {
                (Some(duration), _) => first.time - duration,
                (None, Some(window)) => end - window,
                (None, None) => return self.history.first_break(absence).is_none_or(|seq| seq >= first.seq),
            };
            !self.is_broken_in(absence, self.history.before(first.seq, since), frame)
        })
    }

    /// Whether a finished match passes `having` and the absences that were left for the end.
    pub fn filters_pass(&self, path: &[Taken], frame: &[Value]) -> bool {
        let (Some(first), Some(last)) = (path.first(), path.last()) else { return false };
        let late = |taken: &Taken| AbsenceSet(taken.absences.0 & self.plan.absences.late.0);
        let having = self.plan.pattern.having.as_ref();
        having.is_none_or(|having| self.evaluate(having, last.event, last.start(), frame).as_bool() == Some(true))
            && (self.plan.absences.late.is_empty()
                || self.hold_before(late(first), first.start(), last.time, frame)
                    && path.windows(2).all(|pair| self.hold_between(late(&pair[1]), pair[0].seq, pair[1].seq, frame)))
    }

    /// A frame with the registers that only `emit` reads and that partial matches do not keep up.
    #[inline(never)]
    fn filled(&self, path: &[Taken], frame: &[Value]) -> Vec<Value> {
        let mut frame = frame.to_vec();
        for taken in path {
            for (source, register) in self.plan.registers.filled_late(taken.step) {
                source.aggregate.fold(&mut frame[register..], self.read(&source.argument, taken.event, taken.start()));
            }
        }
        frame
    }

    /// Computes the `emit` fields.
    pub fn emit(&self, path: &[Taken], frame: &[Value], fields: &mut Vec<Value>) {
        fields.clear();
        let filled = self.plan.registers.fills_late().then(|| self.filled(path, frame));
        let frame = filled.as_deref().unwrap_or(frame);
        if let Some(last) = path.last() {
            fields.extend(
                self.plan.pattern.emit.iter().map(|(_, expr)| self.evaluate(expr, last.event, last.start(), frame)),
            );
        }
    }
}
