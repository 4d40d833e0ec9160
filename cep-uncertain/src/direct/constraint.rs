//! A linear constraint on the readings of a match's events, and its chance in closed form.

use cep_automata::automaton::{Aggregate, Over, Pattern, StepId};
use cep_core::{
    ColumnView, EventRef, Schema, Text, Value,
    expr::{Arithmetic, Builtin, Comparison, Expr, Op},
};
use serde::{Deserialize, Serialize};

use crate::{
    Method,
    chance::{Chance, ErrorLaw, Family, Formula, Law, Linear, Solver, normal_between},
    doubt::Doubt,
    readings::Readings,
    widen::constant,
};

/// A weighted sum of readings that must lie in an interval.
#[derive(Clone, Debug)]
pub(super) struct Constraint {
    /// In order of event.
    pub operands: Vec<Operand>,
    pub low: Bound,
    pub high: Bound,
}

/// A point, and whether it is inside, which matters when every reading is whole or turns out to be exact.
type Bound = (f64, bool);

#[derive(Clone, Debug)]
pub(super) struct Operand {
    /// Which of the match's events.
    pub event: usize,
    field: Locator,
    weight: f64,
    /// The error, if it is the same normal one for every event.
    fixed: Option<Normal>,
    /// Whether any error that it can have is normal, before it is rounded.
    pub is_normal: bool,
    /// Whether it is rounded in any type of event.
    is_whole: bool,
}

/// A normal distribution, or with no variance a number.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Normal {
    pub mean: f64,
    pub variance: f64,
}

/// A field's name, and where it was last found.
#[derive(Clone, Debug)]
pub(super) struct Locator {
    name: Text,
    schema: Schema,
    column: usize,
}

impl Locator {
    pub fn new(name: &Text) -> Self {
        Self { name: name.clone(), schema: Schema::default(), column: usize::MAX }
    }

    #[inline]
    fn locate(&mut self, event: EventRef<'_>) -> usize {
        if !self.schema.is_clone_of(event.schema()) {
            self.schema = event.schema().clone();
            self.column = self.schema.index_of(&self.name).unwrap_or(usize::MAX);
        }
        self.column
    }

    /// The field's column and the event's place in it, if the event is in a batch.
    #[inline(always)]
    fn view<'a>(&mut self, event: EventRef<'a>) -> Option<(ColumnView<'a>, usize)> {
        let (column, EventRef::InBatch(batch, index)) = (self.locate(event), event) else { return None };
        Some((batch.columns().get(column)?.view(), index))
    }

    #[inline(always)]
    fn number(&mut self, event: EventRef<'_>) -> Option<f64> {
        match self.view(event) {
            Some((ColumnView::Floats(values), index)) => Some(values[index]).filter(|number| !number.is_nan()),
            _ => event.value(self.column).as_f64(),
        }
    }

    /// Says whether the field is present.
    #[inline(always)]
    pub fn read_into(&mut self, event: EventRef<'_>, target: &mut Value) -> bool {
        match (self.view(event), &mut *target) {
            (Some((ColumnView::Ints(values), index)), Value::Int(number)) => *number = values[index],
            _ => *target = event.value(self.column),
        }
        !target.is_missing()
    }
}

impl Normal {
    fn of(error: &ErrorLaw) -> Option<Self> {
        matches!(error.law, Law::Normal).then(|| Self { mean: error.offset, variance: error.scale.powi(2) })
    }

    /// The true value of a weighted sum of readings; none if one is missing or its error is not normal.
    #[inline]
    pub fn sum<'a>(
        operands: impl IntoIterator<Item = &'a mut Operand>,
        events: &[EventRef<'_>],
        readings: &Readings,
    ) -> Option<Self> {
        let mut sum = Self::default();
        for operand in operands {
            let event = events[operand.event];
            let error = match operand.fixed {
                Some(fixed) => fixed,
                None => operand.error(event, readings).map_or(Some(Self::default()), |error| Self::of(&error))?,
            };
            sum.mean += operand.weight * (operand.field.number(event)? - error.mean);
            sum.variance += operand.weight.powi(2) * error.variance;
        }
        Some(sum)
    }
}

impl Operand {
    fn error(&self, event: EventRef<'_>, readings: &Readings) -> Option<ErrorLaw> {
        readings.of(event.event_type())?.error_of(&self.field.name)?.of(&event).ok()
    }

    fn is_reading_of(&self, other: &Self) -> bool {
        self.event == other.event && self.field.name == other.field.name
    }
}

impl Constraint {
    /// Its chance on checked events.
    #[inline]
    pub fn chance(&mut self, events: &[EventRef<'_>], readings: &Readings, solver: &Solver) -> Chance {
        match Normal::sum(&mut self.operands, events, readings) {
            Some(Normal { mean, variance }) if variance > 0.0 && (mean + variance).is_finite() => {
                let precision = variance.sqrt().recip();
                normal_between((self.low.0 - mean) * precision, (self.high.0 - mean) * precision)
            }
            _ => self.chance_of_any_errors(events, readings, solver),
        }
    }

    #[inline(never)]
    fn chance_of_any_errors(&mut self, events: &[EventRef<'_>], readings: &Readings, solver: &Solver) -> Chance {
        let (mut sum, low, high) = (Linear::default(), self.low, self.high);
        for (id, operand) in (0..).zip(&mut self.operands) {
            let event = events[operand.event];
            let Some(reading) = operand.field.number(event) else { return Chance::IMPOSSIBLE };
            match operand.error(event, readings) {
                Some(error) => sum.add(operand.weight, &error.truth(reading, id, 0)),
                None => sum.constant += operand.weight * reading,
            }
        }
        let x = sum.constant;
        if sum.form.0.is_empty() || !x.is_finite() {
            let is_inside = (low.0 < x || low.1 && low.0 == x) && (x < high.0 || high.1 && x == high.0);
            return Chance::CERTAIN.negated_if(!is_inside);
        }
        let tie = sum.form.tie();
        let outwards = |is_inclusive| if is_inclusive { tie } else { -tie };
        let (low, high) = (low.0 - x - outwards(low.1), high.0 - x + outwards(high.1));
        let band = |sum| Formula::band(Linear { constant: 0.0, ..sum }, low, high, 0.0);
        sum.form.mass(low, high).unwrap_or_else(|| solver.chance(&band(sum)))
    }

    /// Whether it reads an uncertain `int`.
    pub fn rounds(&self) -> bool {
        self.operands.iter().any(|operand| operand.is_whole)
    }

    /// The operands that read one of the events.
    #[inline]
    pub fn operands_of(&mut self, event: usize) -> impl Iterator<Item = &mut Operand> {
        self.operands.iter_mut().filter(move |operand| operand.event == event)
    }

    fn terms(&self) -> impl Iterator<Item = (usize, &Text, f64)> {
        self.operands.iter().map(|operand| (operand.event, &operand.field.name, operand.weight))
    }

    /// None if it shares a reading with a constraint on another sum.
    pub fn add_to(self, constraints: &mut Vec<Self>, method: Method) -> Option<()> {
        let shares =
            |other: &&mut Self| other.operands.iter().any(|a| self.operands.iter().any(|b| a.is_reading_of(b)));
        match constraints.iter_mut().find(shares).filter(|_| method == Method::Exact) {
            Some(same) if same.terms().eq(self.terms()) => {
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

/// Whether a slot reads the event that a step has taken.
pub(super) fn is_read(pattern: &Pattern, over: &Over, step: StepId) -> bool {
    match *over {
        Over::Named(name) => pattern.steps[step].name == Some(name),
        Over::Taken => true,
        Over::Recent(..) | Over::Bounds => false,
    }
}

/// Where in a sequence a condition is tested.
pub(super) struct Place<'a> {
    pub doubt: Doubt<'a>,
    pub steps: &'a [StepId],
    /// How many events have been taken, and which is being tested.
    pub taken: usize,
    pub tested: usize,
}

impl Place<'_> {
    pub fn constraint(&self, condition: &Expr) -> Option<Constraint> {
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
        operands.sort_by(|a, b| (a.event, &a.field.name).cmp(&(b.event, &b.field.name)));
        let mut bounds = [low, high];
        if operands.first()?.weight < 0.0 {
            operands.iter_mut().for_each(|operand| operand.weight = -operand.weight);
            bounds = [-high, -low];
        }
        let [low, high] = bounds.map(|bound| (bound, is_inclusive || bound.is_infinite()));
        Some(Constraint { operands, low, high })
    }

    fn operand(&self, event: usize, field: &Text, weight: f64) -> Operand {
        let event_type = self.doubt.pattern.steps[self.steps[event]].guard.event_type.as_ref();
        let errors = || self.doubt.readings.under(event_type).filter_map(|declared| declared.error_of(field));
        let fixed = match errors().next() {
            None => Some(Normal::default()),
            // A step with no type also takes events that the declaration is not about.
            Some(error) => error.fixed.as_ref().filter(|_| event_type.is_some()).and_then(Normal::of),
        };
        let is_normal = errors().all(|error| error.family == Family::Normal);
        Operand {
            event,
            field: Locator::new(field),
            weight,
            fixed,
            is_normal,
            is_whole: errors().any(|error| error.is_whole),
        }
    }

    /// Adds `weight * expr` to the operands, and gives its constant part.
    fn add(&self, expr: &Expr, weight: f64, event: usize, operands: &mut Vec<Operand>) -> Option<f64> {
        if let Some(number) = constant(expr) {
            return Some(weight * number).filter(|number| number.is_finite());
        }
        let mut add = |expr, weight| self.add(expr, weight, event, operands);
        match expr {
            Expr::Field(field) if weight != 0.0 && weight.is_finite() => {
                let operand = self.operand(event, &field.name, weight);
                (!operands.iter().any(|other| other.is_reading_of(&operand))).then(|| operands.push(operand))?;
                Some(0.0)
            }
            Expr::Slot(slot) => {
                let source = Some(&self.doubt.pattern.slots[slot.index])
                    .filter(|source| source.aggregate == Aggregate::Latest)?;
                let is_read = |&step: &StepId| is_read(self.doubt.pattern, &source.over, step);
                self.add(&source.argument, weight, self.steps[..self.taken].iter().rposition(is_read)?, operands)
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
