//! Widens a condition on true values into one on readings, which the ordinary engine can test over columns.
//!
//! `value > 30` becomes `value > 30 - 3.3 * sd`. Where the widened condition fails, the true one has less
//! than a given chance. A condition that is not linear is tested by interval arithmetic on its linear parts.

use cep_automata::automaton::{Aggregate, Over, SlotSource};
use cep_core::{
    Text, Value,
    expr::{Arithmetic, Builtin, Comparison, Expr, Functions, Op, Slot},
};

use crate::{
    chance::{Bounds, Family, Law, normal_quantile, opposite},
    doubt::Doubt,
    readings::{Declared, FieldError, number},
};

/// A condition, the type of its event, and the normal score up to which errors are allowed for.
type Question = (Expr, Option<Text>, f64);

pub(crate) struct Widener<'a> {
    doubt: Doubt<'a>,
    /// How many standard deviations each reading is allowed.
    score: f64,
    /// Whether it is making a condition that is enough for the true one, rather than needed for it.
    narrows: bool,
    /// The calls that it has made for conditions that are not linear, which a program then runs only once.
    verdicts: Vec<(Question, Expr)>,
    /// The pattern's slots, and those that the widened conditions add.
    pub slots: Vec<SlotSource>,
}

impl<'a> Widener<'a> {
    pub fn new(doubt: Doubt<'a>) -> Self {
        Self { doubt, score: 0.0, narrows: false, verdicts: Vec::new(), slots: doubt.pattern.slots.clone() }
    }

    /// A condition that holds for an event of this type unless `condition` has less than the chance `floor`.
    pub fn widen(&mut self, condition: &Expr, event_type: Option<&Text>, floor: f64) -> Expr {
        let mut readings = 0_u32;
        condition.walk(&mut |part| {
            readings +=
                u32::from(matches!(part, Expr::Field(_) | Expr::Slot(_)) && self.doubt.expr(part, &[event_type]));
        });
        // The union bound, over both tails of each error of each reading.
        let biases =
            self.doubt.readings.0.iter().map(|it| it.biases.len() as u32).max().filter(|_| self.doubt.any_bias());
        readings *= 1 + biases.unwrap_or(0);
        self.score = 1e-6 - normal_quantile(floor / f64::from(2 * readings.max(1)));
        self.may_be(condition, true, event_type)
    }

    /// A condition that fails for an event of this type unless `condition` fails with less than the chance `floor`.
    pub fn narrow(&mut self, condition: &Expr, event_type: Option<&Text>, floor: f64) -> Expr {
        self.narrows = true;
        let narrowed = self.widen(condition, event_type, floor);
        self.narrows = false;
        narrowed
    }

    fn may_be(&mut self, condition: &Expr, truth: bool, event_type: Option<&Text>) -> Expr {
        if !self.doubt.expr(condition, &[event_type]) {
            return if truth { condition.clone() } else { Expr::Apply(Op::Not, [condition.clone()].into()) };
        }
        match condition {
            Expr::Apply(Op::Not, operands) => self.may_be(&operands[0], !truth, event_type),
            Expr::Apply(op @ (Op::And | Op::Or), operands) => {
                let parts = operands.iter().map(|part| self.may_be(part, truth, event_type));
                if (*op == Op::And) == truth { Expr::all(parts) } else { Expr::Apply(Op::Or, parts.collect()) }
            }
            Expr::Apply(Op::Compare(comparison), sides) => {
                let slack = self.slack(&sides[0], &[event_type]).zip(self.slack(&sides[1], &[event_type]));
                let Some(slack) = slack.map(|(left, right)| compute(left, Arithmetic::Add, right)) else {
                    return self.by_intervals(condition, truth, event_type);
                };
                let moved = |comparison, towards| {
                    Expr::compare(sides[0].clone(), comparison, compute(sides[1].clone(), towards, slack.clone()))
                };
                match if truth { *comparison } else { opposite(*comparison) } {
                    Comparison::Greater | Comparison::AtLeast if self.narrows => {
                        moved(Comparison::Greater, Arithmetic::Add)
                    }
                    Comparison::Less | Comparison::AtMost if self.narrows => {
                        moved(Comparison::Less, Arithmetic::Subtract)
                    }
                    Comparison::Greater | Comparison::AtLeast => moved(Comparison::AtLeast, Arithmetic::Subtract),
                    Comparison::Less | Comparison::AtMost => moved(Comparison::AtMost, Arithmetic::Add),
                    Comparison::Equal | Comparison::NotEqual => self.by_intervals(condition, truth, event_type),
                }
            }
            _ => self.by_intervals(condition, truth, event_type),
        }
    }

    fn by_intervals(&mut self, condition: &Expr, truth: bool, event_type: Option<&Text>) -> Expr {
        let Some(verdict) = self.verdict(condition, event_type) else { return Expr::Literal((!self.narrows).into()) };
        let not = |operand| Expr::Apply(Op::Not, [operand].into());
        let is_sure =
            |truth| Expr::Apply(Op::IsTrue, [if truth { verdict.clone() } else { not(verdict.clone()) }].into());
        if self.narrows { is_sure(truth) } else { not(is_sure(!truth)) }
    }

    /// A call that gives the truth value of a condition if its bounds show one, and is otherwise missing.
    fn verdict(&mut self, condition: &Expr, event_type: Option<&Text>) -> Option<Expr> {
        let (question, mut arguments) = ((condition.clone(), event_type.cloned(), self.score), Vec::new());
        if let Some((_, known)) = self.verdicts.iter().find(|(asked, _)| *asked == question) {
            return Some(known.clone());
        }
        let ranged = self.ranged(condition, event_type, &mut arguments).filter(|it| matches!(it, Ranged::Apply(..)))?;
        let name = format!("verdict {}", self.verdicts.len());
        let verdict = move |values: &[Value]| ranged.bounds(values).and_then(Bounds::truth).into();
        let call = Functions::new().with(&name, arguments.len(), verdict).call(&name, arguments).ok()?;
        self.verdicts.push((question, call.clone()));
        Some(call)
    }

    /// Adds to `arguments` what the bounds of an expression are worked out from. None if they are unknown.
    fn ranged(&mut self, expr: &Expr, event_type: Option<&Text>, arguments: &mut Vec<Expr>) -> Option<Ranged> {
        let mut source = |expr: &Expr| match expr.constant() {
            Some(value) => Source::Fixed(value),
            None => {
                arguments.push(expr.clone());
                Source::Argument(arguments.len() - 1)
            }
        };
        match (self.slack(expr, &[event_type]), expr) {
            (Some(slack), _) => Some(Ranged::Around(source(expr), source(&slack))),
            (None, Expr::Apply(op, operands)) => {
                let operands = operands.iter().map(|operand| self.ranged(operand, event_type, arguments));
                Some(Ranged::Apply(op.clone(), operands.collect::<Option<_>>()?))
            }
            _ => None,
        }
    }

    /// How far the true value of an expression may lie from its value on the readings; none if that is unknown.
    fn slack(&mut self, expr: &Expr, types: &[Option<&Text>]) -> Option<Expr> {
        if !self.doubt.expr(expr, types) {
            return Some(number(0.0));
        }
        match expr {
            Expr::Field(field) if !types.iter().any(|&event_type| self.doubt.is_input(event_type)) => {
                let readings = self.doubt.readings;
                let declarations = types.iter().flat_map(|&event_type| readings.under(event_type));
                let uncertain =
                    declarations.filter(|it| it.error_of(&field.name).is_some() || it.has_classes(&field.name));
                let mut reaches =
                    uncertain.map(|it| self.reach_of_field(it, &field.name)).collect::<Option<Vec<_>>>()?;
                reaches.dedup();
                reaches.into_iter().reduce(|a, b| match (constant(&a), constant(&b)) {
                    (Some(a), Some(b)) => number(a.max(b)),
                    _ => compute(a, Arithmetic::Add, b),
                })
            }
            Expr::Slot(slot) => {
                let source = &self.doubt.pattern.slots[slot.index];
                if source.aggregate != Aggregate::Latest || matches!(source.over, Over::Recent(..)) {
                    return None;
                }
                let argument = self.slack(&source.argument, &self.doubt.types_of(&source.over))?;
                if constant(&argument).is_some() {
                    return Some(argument);
                }
                self.slots.push(SlotSource { argument, ..source.clone() });
                Some(Expr::Slot(Slot { label: format!("slack({})", slot.label).into(), index: self.slots.len() - 1 }))
            }
            Expr::Apply(Op::Negate, operands) => self.slack(&operands[0], types),
            Expr::Apply(Op::Call(function), operands) if function.builtin() == Some(Builtin::Abs) => {
                self.slack(&operands[0], types)
            }
            Expr::Apply(Op::Arithmetic(arithmetic), sides) => {
                match (arithmetic, constant(&sides[0]), constant(&sides[1])) {
                    (Arithmetic::Add | Arithmetic::Subtract, ..) => {
                        Some(compute(self.slack(&sides[0], types)?, Arithmetic::Add, self.slack(&sides[1], types)?))
                    }
                    (_, _, Some(factor)) => {
                        Some(compute(self.slack(&sides[0], types)?, *arithmetic, number(factor.abs())))
                    }
                    (Arithmetic::Multiply, Some(factor), _) => {
                        Some(compute(self.slack(&sides[1], types)?, *arithmetic, number(factor.abs())))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// The size that all the errors of a field are together not expected to exceed.
    fn reach_of_field(&self, declared: &Declared, field: &str) -> Option<Expr> {
        let own = declared.error_of(field)?;
        let is_whole = own.is_whole || declared.rounded_late.iter().any(|(name, _)| name == field);
        let reach = compute(self.reach(own)?, Arithmetic::Add, number(if is_whole { 0.5 } else { 0.0 }));
        declared
            .biases_of(field)
            .try_fold(reach, |sum, bias| Some(compute(sum, Arithmetic::Add, self.reach(&bias.error)?)))
    }

    /// The size that an error is not expected to exceed.
    fn reach(&self, error: &FieldError) -> Option<Expr> {
        if let Some(fixed) = &error.fixed {
            let (low, high) = match &fixed.law {
                Law::Uniform => (0.0, 1.0),
                law => (law.at_score(-self.score), law.at_score(self.score)),
            };
            return Some(number(
                (fixed.offset + fixed.scale * low).abs().max((fixed.offset + fixed.scale * high).abs()),
            ));
        }
        let call = |name, operands| Functions::new().call(name, operands).ok();
        let size = |expr: &Expr| constant(expr).map(|x| number(x.abs())).or_else(|| call("abs", vec![expr.clone()]));
        let reach = match (error.family, &error.parameters[..]) {
            (Family::Normal, [mean, deviation]) => compute(
                size(mean)?,
                Arithmetic::Add,
                compute(size(deviation)?, Arithmetic::Multiply, number(self.score)),
            ),
            (Family::Uniform, [low, high]) => call("greatest", vec![size(low)?, size(high)?])?,
            _ => return None,
        };
        // An event of another type has no such parameters, and no such error.
        call("coalesce", vec![reach, number(0.0)])
    }
}

/// An expression whose linear parts are replaced by the ranges that they lie in.
enum Ranged {
    /// A value on the readings, and how far from that the true one may be.
    Around(Source, Source),
    Apply(Op, Vec<Ranged>),
}

enum Source {
    Fixed(Value),
    Argument(usize),
}

impl Ranged {
    fn bounds(&self, arguments: &[Value]) -> Option<Bounds> {
        match self {
            Self::Around(centre, slack) => {
                let [centre, slack] = [centre, slack].map(|source| match source {
                    Source::Fixed(value) => Bounds::of_value(value),
                    Source::Argument(index) => Bounds::of_value(&arguments[*index]),
                });
                // A true value at the very end of its range must not be lost to rounding.
                Bounds::around(centre?.low, slack?.high * (1.0 + 1e-6)).finite()
            }
            Self::Apply(op, operands) => Bounds::apply(op, operands.len(), |index| operands[index].bounds(arguments)),
        }
    }
}

/// The number that an expression always is.
pub(crate) fn constant(expr: &Expr) -> Option<f64> {
    expr.constant()?.as_f64()
}

fn compute(left: Expr, arithmetic: Arithmetic, right: Expr) -> Expr {
    match (constant(&left), arithmetic, constant(&right)) {
        (Some(left), _, Some(right)) => number(arithmetic.on_floats(left, right)),
        (Some(0.0), Arithmetic::Add, _) => right,
        (_, Arithmetic::Add | Arithmetic::Subtract, Some(0.0)) => left,
        _ => Expr::Apply(Op::Arithmetic(arithmetic), [left, right].into()),
    }
}
