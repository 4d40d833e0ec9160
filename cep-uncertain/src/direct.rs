//! The fast way, for a plain sequence whose uncertain constraints are linear and share no reading.
//!
//! The ordinary matcher finds candidates with widened guards, and each candidate's probability is a product
//! of closed forms. No lineage is built. The symbolic way is its slow twin.

use cep_automata::automaton::{Aggregate, Over, Pattern, Report, Selection, StepId};
use cep_core::{
    Event, Text,
    expr::{Arithmetic, Builtin, Comparison, Expr, Field, Op},
};
use smallvec::SmallVec;

use crate::{
    Method,
    chance::{Chance, ErrorLaw, Formula, Law, Linear, Solver, normal_tails},
    doubt::Doubt,
    readings::{Declared, Readings},
    widen::{Widener, constant},
};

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

/// A weighted sum of readings that must lie in an interval.
#[derive(Clone, Debug)]
struct Constraint {
    operands: Vec<Operand>,
    low: Bound,
    high: Bound,
}

/// A point, and whether it is inside, which matters when every reading turns out to be exact.
type Bound = (f64, bool);

#[derive(Clone, Debug, PartialEq)]
struct Operand {
    /// Which of the match's events.
    event: usize,
    field: Text,
    weight: f64,
}

impl Direct {
    /// The way to weigh a pattern, and the pattern that finds its candidates; none if it is not that plain.
    pub fn new(doubt: Doubt<'_>, method: Method, confidence: f64) -> Option<(Self, Pattern)> {
        let pattern = doubt.pattern;
        let steps = sequence(doubt)?;
        let (mut constraints, mut widener, mut widened) = (Vec::new(), Widener::new(doubt), pattern.clone());
        let mut add = |condition: &mut Expr, tested: usize, taken: usize| {
            let event_type = pattern.steps[steps[tested]].guard.event_type.as_ref();
            let place = Place { pattern, taken: &steps[..taken], tested };
            let mut kept = Vec::new();
            for part in condition.conjuncts() {
                if doubt.expr(part, &[event_type]) {
                    place.constraint(part)?.add_to(&mut constraints, method)?;
                }
                kept.push(widener.widen(part, event_type, confidence));
            }
            *condition = Expr::all(kept);
            Some(())
        };
        for (index, &step) in steps.iter().enumerate() {
            add(&mut widened.steps[step].guard.condition, index, index)?;
        }
        if let Some(having) = &mut widened.having {
            add(having, steps.len() - 1, steps.len())?;
        }
        widened.slots = widener.slots;
        index_fields(&mut widened);
        let heeds_occurrence = method == Method::Exact && doubt.occurrence(None);
        Some((Self { constraints, heeds_occurrence, reads_events: true }, widened))
    }

    /// The chance that a candidate, made of these checked events, is a match.
    #[inline]
    pub fn chance<'e>(&self, events: impl Iterator<Item = &'e Event>, readings: &Readings, solver: &Solver) -> Chance {
        if !self.reads_events {
            return Chance::CERTAIN;
        }
        let events: SmallVec<[_; MAX_STEPS]> = events.map(|event| (event, readings.of(event.event_type()))).collect();
        let mut product = Chance::CERTAIN;
        if self.heeds_occurrence {
            let all: f64 = events.iter().filter_map(|&(event, declared)| Some(declared?.occurrence(event))).product();
            product = Chance::new(all, 1.0 - all);
        }
        for constraint @ Constraint { operands, low, high } in &self.constraints {
            if let Some(chance) = constraint.of_normals(&events) {
                product = product.and(chance);
                continue;
            }
            let mut sum = Linear::default();
            for (id, operand) in (0..).zip(operands) {
                let (event, declared) = events[operand.event];
                let Some(reading) = event.get(&operand.field).as_f64() else { return Chance::IMPOSSIBLE };
                match declared.and_then(|declared| declared.error_of(&operand.field)?.of(event).ok()) {
                    Some(error) => sum.add(operand.weight, &error.truth(reading, id)),
                    None => sum.constant += operand.weight * reading,
                }
            }
            let x = sum.constant;
            product = product.and(if sum.form.0.is_empty() || !x.is_finite() {
                let is_inside = (low.0 < x || low.1 && low.0 == x) && (x < high.0 || high.1 && x == high.0);
                Chance::CERTAIN.negated_if(!is_inside)
            } else {
                sum.form
                    .mass(low.0 - x, high.0 - x)
                    .unwrap_or_else(|| solver.chance(&Formula::band(sum, low.0, high.0, 0.0)))
            });
        }
        product
    }
}

/// The steps in order, if the pattern is one sequence in which only the events taken are in doubt.
fn sequence(doubt: Doubt<'_>) -> Option<Vec<StepId>> {
    let pattern = doubt.pattern;
    let is_plain = pattern.report == Report::All
        && doubt.inputs.is_empty()
        && !pattern.absences.iter().any(|absence| doubt.guard(&absence.guard))
        && !pattern.emit.iter().any(|(_, expr)| doubt.expr(expr, &doubt.last_types()))
        && !pattern.until.as_ref().is_some_and(|until| doubt.expr(until, &[None]))
        && !((doubt.counts_every_event() || pattern.until.is_some()) && doubt.occurrence(None));
    let (mut links, mut steps) = (&pattern.starts, Vec::new());
    while let ([link], true) = (&links[..], is_plain && steps.len() < MAX_STEPS) {
        let position = &pattern.positions[link.to];
        if steps.contains(&position.step) || link.selection == Selection::Next && doubt.guard(pattern.guard_of(link.to))
        {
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

/// Where in a sequence a condition is tested.
struct Place<'a> {
    pattern: &'a Pattern,
    taken: &'a [StepId],
    tested: usize,
}

impl Place<'_> {
    fn constraint(&self, condition: &Expr) -> Option<Constraint> {
        let Expr::Apply(Op::Compare(comparison), sides) = condition else { return None };
        let (mut operands, is_inclusive) = (Vec::new(), matches!(comparison, Comparison::AtMost | Comparison::AtLeast));
        let (lesser, greater) = match comparison {
            Comparison::Less | Comparison::AtMost => (&sides[0], &sides[1]),
            Comparison::Greater | Comparison::AtLeast => (&sides[1], &sides[0]),
            Comparison::Equal | Comparison::NotEqual => return None,
        };
        let (low, high) = match lesser {
            Expr::Apply(Op::Call(function), inner) if function.builtin() == Some(Builtin::Abs) => {
                let (offset, radius) = (self.add(&inner[0], 1.0, self.tested, &mut operands)?, constant(greater)?);
                (-radius - offset, radius - offset)
            }
            _ => {
                let offset = self.add(lesser, 1.0, self.tested, &mut operands)?
                    + self.add(greater, -1.0, self.tested, &mut operands)?;
                (f64::NEG_INFINITY, -offset)
            }
        };
        operands.sort_by(|a, b| (a.event, &a.field).cmp(&(b.event, &b.field)));
        let mut bounds = [low, high];
        if operands.first()?.weight < 0.0 {
            operands.iter_mut().for_each(|operand| operand.weight = -operand.weight);
            bounds = [-high, -low];
        }
        let [low, high] = bounds.map(|bound| (bound, is_inclusive || bound.is_infinite()));
        Some(Constraint { operands, low, high })
    }

    /// Adds `weight * expr` to the operands, and gives its constant part.
    fn add(&self, expr: &Expr, weight: f64, event: usize, operands: &mut Vec<Operand>) -> Option<f64> {
        if let Some(number) = constant(expr) {
            return Some(weight * number).filter(|number| number.is_finite());
        }
        let mut add = |expr, weight| self.add(expr, weight, event, operands);
        match expr {
            Expr::Field(field) if weight != 0.0 && weight.is_finite() => {
                let operand = Operand { event, field: field.name.clone(), weight };
                (!operands.iter().any(|other| other.is_reading_of(&operand))).then(|| operands.push(operand))?;
                Some(0.0)
            }
            Expr::Slot(slot) => {
                let source =
                    Some(&self.pattern.slots[slot.index]).filter(|source| source.aggregate == Aggregate::Latest)?;
                let is_read = |&step: &StepId| match source.over {
                    Over::Named(name) => self.pattern.steps[step].name == Some(name),
                    Over::Taken => true,
                    Over::Recent(..) => false,
                };
                self.add(&source.argument, weight, self.taken.iter().rposition(is_read)?, operands)
            }
            Expr::Apply(Op::Negate, inner) => add(&inner[0], -weight),
            Expr::Apply(Op::Arithmetic(arithmetic), sides) => match (arithmetic, constant(&sides[0])) {
                (Arithmetic::Add, _) => Some(add(&sides[0], weight)? + add(&sides[1], weight)?),
                (Arithmetic::Subtract, _) => Some(add(&sides[0], weight)? + add(&sides[1], -weight)?),
                (Arithmetic::Multiply, Some(factor)) => add(&sides[1], weight * factor),
                _ => add(&sides[0], arithmetic.on_floats(weight, constant(&sides[1])?)),
            },
            _ => None,
        }
    }
}

impl Operand {
    fn is_reading_of(&self, other: &Self) -> bool {
        self.event == other.event && self.field == other.field
    }
}

impl Constraint {
    /// Its chance in the usual case, where every reading has a normal error, without building a form.
    #[inline]
    fn of_normals(&self, events: &[(&Event, Option<&Declared>)]) -> Option<Chance> {
        let (mut mean, mut variance) = (0.0, 0.0);
        for Operand { event, field, weight } in &self.operands {
            let (event, declared) = events[*event];
            let ErrorLaw { offset, scale, law: Law::Normal } = declared?.error_of(field)?.of(event).ok()? else {
                return None;
            };
            mean += weight * (event.get(field).as_f64()? - offset);
            variance += (weight * scale).powi(2);
        }
        let deviation = Some(f64::sqrt(variance)).filter(|deviation| *deviation > 0.0 && mean.is_finite())?;
        let (low, high) = ((self.low.0 - mean) / deviation, (self.high.0 - mean) / deviation);
        // A tail this far out is lost in rounding, unless the interval itself lies in a tail.
        let below_low =
            if low < -9.0 && (high > 0.0 || low.is_infinite()) { Chance::IMPOSSIBLE } else { normal_tails(low) };
        let below_high =
            if high > 9.0 && (low < 0.0 || high.is_infinite()) { Chance::CERTAIN } else { normal_tails(high) };
        Some(Chance::between(below_low, below_high))
    }

    /// None if it shares a reading with a constraint on another sum.
    fn add_to(self, constraints: &mut Vec<Self>, method: Method) -> Option<()> {
        let shares =
            |other: &&mut Self| other.operands.iter().any(|a| self.operands.iter().any(|b| a.is_reading_of(b)));
        match constraints.iter_mut().find(shares).filter(|_| method == Method::Exact) {
            Some(same) if same.operands == self.operands => {
                let tighter = |a: Bound, b: Bound, is_a: bool| {
                    if a.0 == b.0 {
                        (a.0, a.1 && b.1)
                    } else if is_a {
                        a
                    } else {
                        b
                    }
                };
                same.low = tighter(same.low, self.low, same.low.0 > self.low.0);
                same.high = tighter(same.high, self.high, same.high.0 < self.high.0);
            }
            Some(_) => return None,
            None => constraints.push(self),
        }
        Some(())
    }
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
            Expr::Apply(_, operands) => operands.iter_mut().for_each(|operand| index(operand, fields)),
            _ => {}
        }
    }
    let conditions = pattern.steps.iter_mut().map(|step| &mut step.guard.condition).chain(&mut pattern.having);
    conditions
        .chain(pattern.slots.iter_mut().map(|slot| &mut slot.argument))
        .for_each(|expr| index(expr, &mut pattern.fields));
}
