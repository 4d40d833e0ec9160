//! Widens a condition on true values into one on readings, which the ordinary engine can test over columns.
//!
//! `value > 30` becomes `value > 30 - 3.3 * sd`. Where the widened condition fails, the true one has less
//! than a given chance.

use cep_automata::automaton::{Aggregate, Over, SlotSource};
use cep_core::{
    Text,
    expr::{Arithmetic, Builtin, Comparison, Expr, Functions, Op, Slot},
};

use crate::{
    chance::{Family, Law, normal_quantile, opposite},
    doubt::Doubt,
    readings::FieldError,
};

pub(crate) struct Widener<'a> {
    doubt: Doubt<'a>,
    /// How many standard deviations each reading is allowed.
    score: f64,
    /// The pattern's slots, and those that the widened conditions add.
    pub slots: Vec<SlotSource>,
}

impl<'a> Widener<'a> {
    pub fn new(doubt: Doubt<'a>) -> Self {
        Self { doubt, score: 0.0, slots: doubt.pattern.slots.clone() }
    }

    /// A condition that holds for an event of this type unless `condition` has less than the chance `floor`.
    pub fn widen(&mut self, condition: &Expr, event_type: Option<&Text>, floor: f64) -> Expr {
        let mut readings = 0_u32;
        condition.walk(&mut |part| {
            readings +=
                u32::from(matches!(part, Expr::Field(_) | Expr::Slot(_)) && self.doubt.expr(part, &[event_type]));
        });
        // The union bound, over both tails of each reading.
        self.score = 1e-6 - normal_quantile(floor / f64::from(2 * readings.max(1)));
        self.may_be(condition, true, event_type)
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
                    return Expr::TRUE;
                };
                let moved = |comparison, towards| {
                    Expr::compare(sides[0].clone(), comparison, compute(sides[1].clone(), towards, slack.clone()))
                };
                match if truth { *comparison } else { opposite(*comparison) } {
                    Comparison::Greater | Comparison::AtLeast => moved(Comparison::AtLeast, Arithmetic::Subtract),
                    Comparison::Less | Comparison::AtMost => moved(Comparison::AtMost, Arithmetic::Add),
                    Comparison::Equal | Comparison::NotEqual => Expr::TRUE,
                }
            }
            _ => Expr::TRUE,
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
                let errors = types.iter().flat_map(|&event_type| readings.under(event_type));
                let reaches = errors.filter_map(|declared| declared.error_of(&field.name)).map(|error| {
                    let rounding = if error.is_whole { 0.5 } else { 0.0 };
                    Some(compute(self.reach(error)?, Arithmetic::Add, number(rounding)))
                });
                let mut reaches = reaches.collect::<Option<Vec<_>>>()?;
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

fn number(x: f64) -> Expr {
    Expr::Literal(x.into())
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
