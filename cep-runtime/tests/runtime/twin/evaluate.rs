//! Evaluates expressions straight from the syntax tree.

use std::cmp::Ordering;

use cep_automata::syntax::{Aggregate, Expr, ExprKind, Name, ShapeKind, Test, Window};
use cep_core::{
    Event, Span, Time, Value,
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
    /// Of the window that has taken them.
    pub bounds: Option<[Time; 2]>,
}

fn apply(op: Op, operands: &[Value]) -> Value {
    op.apply(operands.len(), |index| operands[index].clone())
}

impl<'a> Scope<'a> {
    pub fn new(key: &'a Key<'a>, taken: &'a [Taken<'a>], at: usize) -> Self {
        Self { key, taken, at, bounds: None }
    }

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
            ExprKind::Recent { field, .. } => self.read(self.at, field),
            ExprKind::Prev(field) => self.taken.last().map_or(Value::Missing, |taken| self.read(taken.at, field)),
            ExprKind::Aggregate(aggregate, argument) => sum_up(*aggregate, self.readings(argument)),
            ExprKind::Call(name, arguments) => {
                // A table of networks stands for its keys.
                let keys =
                    |argument| self.key.given.keys(&Expr::to_string(argument)).filter(|_| name.value == "in_network");
                let arguments = arguments.iter().flat_map(|it| keys(it).unwrap_or_else(|| vec![self.value(it)]));
                let arguments = arguments.map(expr::Expr::Literal).collect();
                Functions::new().call(name, arguments).expect("a built-in function").evaluate(self.event())
            }
            ExprKind::Lookup { table, key, field } => {
                self.key.given.row(table, &values(key)).and_then(|row| row.get(field[0].as_str())).cloned().into()
            }
            ExprKind::InTable(operand, table) => {
                let (operand, is_key) =
                    (self.value(operand), |item| self.key.given.row(table, std::slice::from_ref(item)).is_some());
                operand.kind().map(|_| operand.items().iter().any(is_key)).into()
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
            ExprKind::Percentile(argument, fraction) => {
                percentile(self.readings(argument), self.value(fraction).to_number())
            }
            ExprKind::Remainder(left, right) => match [left, right].map(|side| self.value(side)) {
                [Value::Duration(a), Value::Duration(b)] => {
                    a.as_nanos().checked_rem(b.as_nanos()).map(Span::from_nanos).into()
                }
                [Value::Int(a), Value::Int(b)] => a.checked_rem(b).into(),
                [a, b] => Some(a.to_number() % b.to_number()).filter(|rest| rest.is_finite()).into(),
            },
            ExprKind::Like { subject: operand, patterns, ignores_case } => {
                let letters = |value: &Value| {
                    let text = value.spelling().unwrap_or_default();
                    Vec::from_iter(if *ignores_case { text.to_lowercase() } else { text.into() }.chars())
                };
                let is_like = |item| values(patterns).iter().any(|pattern| fits(&letters(item), &letters(pattern)));
                let operand = self.value(operand);
                operand.kind().map(|_| operand.items().iter().any(is_like)).into()
            }
            other => panic!("the twin does not know {other}"),
        }
    }

    fn path(&self, path: &[Name]) -> Value {
        let names_a_step = |shape: &&cep_automata::syntax::Shape| is_named(&shape.value, &path[0]);
        if path.len() > 1 && shapes_in(&self.key.body.shape).iter().any(names_a_step) {
            return self.taken_by(&path[0]).last().map_or(Value::Missing, |at| self.read(*at, &path[1..]));
        }
        match (self.bounds, &Vec::from_iter(path.iter().map(|name| name.as_str()))[..]) {
            (Some([start, _]), ["window", "start"]) => return start.into(),
            (Some([_, end]), ["window", "end"]) => return end.into(),
            _ => {}
        }
        let file = &self.key.given.file;
        match file.lets.iter().chain(&file.parameters).find(|it| std::slice::from_ref(&it.name) == path) {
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
        let events = match self.source(argument).map(|source| &source.value) {
            Some(ExprKind::Path(path)) => self.taken_by(&path[0]),
            Some(ExprKind::Recent { test, reach, .. }) => {
                let earlier = self.key.born[self.at]..self.at + usize::from(reach.is_trailing);
                let mut accepted: Vec<_> = earlier.filter(|&at| Self { at, ..*self }.passes(test)).collect();
                match reach.extent {
                    Window::Time(span) => accepted.retain(|&at| self.key.time(self.at) - self.key.time(at) <= span),
                    Window::Events(count) => drop(accepted.drain(..accepted.len().saturating_sub(count as usize))),
                }
                accepted
            }
            _ => panic!("the twin cannot sum up {argument}"),
        };
        let read = |at| {
            let own =
                self.taken.iter().position(|taken| taken.at == at).map_or(&[][..], |index| &self.taken[index..=index]);
            match &argument.value {
                ExprKind::Path(path) => self.read(at, &path[1..]),
                _ => Self { taken: own, at, ..*self }.value(argument),
            }
        };
        events.into_iter().flat_map(|at| read(at).items().to_vec()).collect()
    }

    /// The part of an aggregate's argument that names its events.
    fn source<'e>(&self, argument: &'e Expr) -> Option<&'e Expr> {
        match &argument.value {
            ExprKind::Path(_) | ExprKind::Recent { .. } => Some(argument),
            ExprKind::Call(_, operands) => operands.iter().find_map(|operand| self.source(operand)),
            ExprKind::Arithmetic(left, _, right)
            | ExprKind::Compare(left, _, right)
            | ExprKind::Remainder(left, right) => self.source(left).or_else(|| self.source(right)),
            _ => None,
        }
    }
}

fn is_named(shape: &ShapeKind, wanted: &Name) -> bool {
    matches!(shape, ShapeKind::Step { name: Some(name), .. } if name == wanted)
}

fn sum_up(aggregate: Aggregate, values: Vec<Value>) -> Value {
    let count = Value::from(values.len() as i64);
    let zero = if let Some(Value::Duration(_)) = values.first() { Span::ZERO.into() } else { Value::Int(0) };
    let sum = values.iter().fold(zero, |sum, value| Arithmetic::Add.apply(&sum, value));
    let order = |a: &&Value, b: &&Value| a.compare(b).unwrap_or(Ordering::Equal);
    let as_number = |value: &Value| value.number().unwrap_or_else(|| value.clone());
    let distinct = || (0..values.len()).filter(|&i| !values[..i].contains(&values[i])).map(|i| values[i].clone());
    match aggregate {
        Aggregate::Count => count,
        Aggregate::CountDistinct => (distinct().count() as i64).into(),
        Aggregate::CollectDistinct => Vec::from_iter(distinct()).into(),
        Aggregate::Collect => values.into(),
        Aggregate::Percentile(fraction) => percentile(values, fraction.get()),
        Aggregate::Stddev => in_numbers(values, |numbers| {
            let mean = numbers.iter().sum::<f64>() / numbers.len() as f64;
            (numbers.iter().map(|number| (number - mean).powi(2)).sum::<f64>() / (numbers.len() - 1) as f64).sqrt()
        }),
        Aggregate::Sum => sum,
        Aggregate::Avg => Arithmetic::Divide.apply(&sum, &count),
        Aggregate::Min | Aggregate::MinText => values.iter().min_by(order).map(as_number).into(),
        Aggregate::Max | Aggregate::MaxText => values.iter().max_by(order).map(as_number).into(),
        Aggregate::First => values.first().cloned().into(),
        Aggregate::Last | Aggregate::Latest => values.last().cloned().into(),
    }
}

fn percentile(values: Vec<Value>, fraction: f64) -> Value {
    in_numbers(values, |numbers| {
        let rank = fraction * (numbers.len() - 1) as f64;
        let (below, above) = (numbers[rank.floor() as usize], numbers[rank.ceil() as usize]);
        below + (above - below) * rank.fract()
    })
}

/// Works on some values as numbers in order, with durations in seconds. Missing if there are none.
fn in_numbers(values: Vec<Value>, work: impl Fn(&[f64]) -> f64) -> Value {
    let mut numbers: Vec<_> = values.iter().map(Value::to_number).collect();
    numbers.sort_by(f64::total_cmp);
    let result = (!numbers.is_empty()).then(|| work(&numbers)).filter(|result| result.is_finite());
    match values.first() {
        Some(Value::Duration(_)) => result.map(|seconds| Span::from_nanos((seconds * 1e9).round() as i64)).into(),
        _ => result.into(),
    }
}

/// Whether a text fits a pattern of `like`.
fn fits(text: &[char], pattern: &[char]) -> bool {
    match pattern {
        [] => text.is_empty(),
        ['*', rest @ ..] => (0..=text.len()).any(|skipped| fits(&text[skipped..], rest)),
        ['?', rest @ ..] => !text.is_empty() && fits(&text[1..], rest),
        ['[', own, ']', rest @ ..] | [own, rest @ ..] => text.first() == Some(own) && fits(&text[1..], rest),
    }
}
