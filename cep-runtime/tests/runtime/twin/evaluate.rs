//! Evaluates expressions straight from the syntax tree.

use std::cmp::Ordering;

use cep_automata::syntax::{Aggregate, Expr, ExprKind, Name, ShapeKind, Test};
use cep_core::{
    Event, Value,
    expr::{self, Arithmetic, Comparison, Functions, Op},
};

use super::{
    search::{Key, Taken},
    shapes_in,
};

/// One of a key's events, seen from a match that has taken some.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub key: &'a Key<'a>,
    pub taken: &'a [Taken<'a>],
    pub at: usize,
}

fn apply(op: Op, operands: &[Value]) -> Value {
    op.apply(operands.len(), |index| operands[index].clone())
}

impl Scope<'_> {
    pub fn event(&self) -> &Event {
        &self.key.events[self.at].event
    }

    pub fn passes(&self, test: &Test) -> bool {
        test.event_type.as_ref().is_none_or(|name| self.event().event_type() == Some(name))
            && test.condition.as_ref().is_none_or(|condition| self.holds(condition))
    }

    pub fn holds(&self, condition: &Expr) -> bool {
        self.value(condition).as_bool() == Some(true)
    }

    pub fn value(&self, expr: &Expr) -> Value {
        let values = |exprs: &[Expr]| exprs.iter().map(|expr| self.value(expr)).collect::<Vec<_>>();
        match &expr.value {
            ExprKind::Literal(literal) => literal.0.clone(),
            ExprKind::Path(path) => self.path(path),
            ExprKind::Prev(field) => self.taken.last().map_or(Value::Missing, |taken| self.read(taken.at, field)),
            ExprKind::Aggregate(aggregate, argument) => sum_up(*aggregate, self.readings(argument)),
            ExprKind::Call(name, arguments) => {
                let arguments = values(arguments).into_iter().map(expr::Expr::Literal).collect();
                Functions::new().call(name, arguments).expect("a built-in function").evaluate(self.event())
            }
            ExprKind::Not(operand) => apply(Op::Not, &[self.value(operand)]),
            ExprKind::Negate(operand) => apply(Op::Negate, &[self.value(operand)]),
            ExprKind::IsMissing(operand) => self.value(operand).is_missing().into(),
            ExprKind::In(operand, options) => {
                let equals = |option| Comparison::Equal.apply(&self.value(operand), &self.value(option)).into();
                apply(Op::Or, &options.iter().map(equals).collect::<Vec<_>>())
            }
            ExprKind::And(parts) => apply(Op::And, &values(parts)),
            ExprKind::Or(parts) => apply(Op::Or, &values(parts)),
            ExprKind::Compare(left, sign, right) => sign.apply(&self.value(left), &self.value(right)).into(),
            ExprKind::Arithmetic(left, sign, right) => sign.apply(&self.value(left), &self.value(right)),
            other => panic!("the twin does not know {other}"),
        }
    }

    fn path(&self, path: &[Name]) -> Value {
        let names_a_step = |shape: &&cep_automata::syntax::Shape| is_named(&shape.value, &path[0]);
        if path.len() > 1 && shapes_in(&self.key.body.shape).iter().any(names_a_step) {
            return self.taken_by(&path[0]).last().map_or(Value::Missing, |at| self.read(*at, &path[1..]));
        }
        match self.key.file.lets.iter().find(|definition| std::slice::from_ref(&definition.name) == path) {
            Some(definition) => self.value(&definition.value),
            None => self.read(self.at, path),
        }
    }

    /// A field of an event; with no name, something that counts.
    fn read(&self, at: usize, field: &[Name]) -> Value {
        match field.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(".").as_str() {
            "" => true.into(),
            "time" => self.key.time(at).into(),
            name => self.key.events[at].event.get(name).clone(),
        }
    }

    fn taken_by(&self, name: &Name) -> Vec<usize> {
        self.taken.iter().filter(|taken| is_named(taken.step, name)).map(|taken| taken.at).collect()
    }

    fn readings(&self, argument: &Expr) -> Vec<Value> {
        let (events, field) = match &argument.value {
            ExprKind::Path(path) => (self.taken_by(&path[0]), &path[1..]),
            ExprKind::Recent { test, span, field } => {
                let earlier = self.key.born[self.at]..self.at;
                let is_young = |at: &usize| self.key.time(self.at) - self.key.time(*at) <= span.value;
                (earlier.filter(is_young).filter(|&at| Self { at, ..*self }.passes(test)).collect(), field.as_slice())
            }
            other => panic!("the twin cannot sum up {other}"),
        };
        events.into_iter().map(|at| self.read(at, field)).filter(|value| !value.is_missing()).collect()
    }
}

fn is_named(shape: &ShapeKind, wanted: &Name) -> bool {
    matches!(shape, ShapeKind::Step { name: Some(name), .. } if name == wanted)
}

fn sum_up(aggregate: Aggregate, values: Vec<Value>) -> Value {
    let count = Value::from(values.len() as i64);
    let sum = values.iter().fold(Value::Int(0), |sum, value| Arithmetic::Add.apply(&sum, value));
    let order = |a: &&Value, b: &&Value| a.compare(b).unwrap_or(Ordering::Equal);
    let as_number = |value: &Value| value.number().unwrap_or_else(|| value.clone());
    match aggregate {
        Aggregate::Count => count,
        Aggregate::CountDistinct => {
            ((0..values.len()).filter(|&i| !values[..i].contains(&values[i])).count() as i64).into()
        }
        Aggregate::Sum => sum,
        Aggregate::Avg => Arithmetic::Divide.apply(&sum, &count),
        Aggregate::Min | Aggregate::MinText => values.iter().min_by(order).map(as_number).into(),
        Aggregate::Max | Aggregate::MaxText => values.iter().max_by(order).map(as_number).into(),
        Aggregate::First => values.first().cloned().into(),
        Aggregate::Last | Aggregate::Latest => values.last().cloned().into(),
    }
}
