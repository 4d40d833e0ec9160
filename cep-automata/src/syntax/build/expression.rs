//! Builds expressions. Rust's `+ - * / %` and `!` work on them, and plain values turn into constants.

use std::{ops, time::Duration};

use cep_core::{
    Span, Text, Value,
    aggregates::Fraction,
    expr::{Arithmetic, Comparison},
};

use super::name;
use crate::syntax::{Aggregate, Expr, ExprKind, Literal, Name, Node, Reach, Test, Window};

/// Several events to sum up: those of a step, or those of a look-back.
#[derive(Clone, Debug)]
#[must_use]
pub struct Events(Origin);

#[derive(Clone, Debug)]
enum Origin {
    Step(Name),
    Recent(Box<Test>, Reach),
}

/// A field of the event being tested, `time`, `type`, a `let` or a `param`.
pub fn field(field_name: impl Into<Text>) -> Expr {
    Node::built(ExprKind::Path(vec![name(field_name)]))
}

/// `a.speed`: a field of the last event that a step has taken.
pub fn field_of(step_name: impl Into<Text>, field_name: impl Into<Text>) -> Expr {
    Node::built(ExprKind::Path(vec![name(step_name), name(field_name)]))
}

/// `prev.speed`: a field of the last event that the match has taken.
pub fn prev(field_name: impl Into<Text>) -> Expr {
    Node::built(ExprKind::Prev(vec![name(field_name)]))
}

/// A constant. One that the language cannot spell becomes what is equal to it: a time its text, missing `0 / 0`.
pub fn literal(value: impl Into<Value>) -> Expr {
    match value.into() {
        Value::Time(time) => literal(time.to_string()),
        Value::Float(x) if x.is_infinite() => literal(2.0_f64.copysign(x)) * 1e308,
        value if value.is_missing() => literal(0) / 0,
        value => Node::built(ExprKind::Literal(Literal(value))),
    }
}

/// A call of a built-in function, or of one that the host adds.
pub fn call(function: impl Into<Text>, arguments: impl IntoIterator<Item: Into<Expr>>) -> Expr {
    Node::built(ExprKind::Call(name(function), arguments.into_iter().map(Into::into).collect()))
}

/// `count(a)`: how many events a step has taken.
pub fn count(step_name: impl Into<Text>) -> Expr {
    events_of(step_name).count()
}

/// The events that a step has taken: `events_of("a").sum("x")` is `sum(a.x)`.
pub fn events_of(step_name: impl Into<Text>) -> Events {
    Events(Origin::Step(name(step_name)))
}

/// `recent(X, 5m)`, where `X` is a type or a step, whose name plays no part.
pub fn recent(events: impl Into<Test>, span: impl Into<Span>) -> Events {
    look_back(events.into(), Window::Time(span.into()), false)
}

/// `recent(X, 20 events)`
pub fn recent_events(events: impl Into<Test>, count: u64) -> Events {
    look_back(events.into(), Window::Events(count), false)
}

/// `trailing(X, 5m)`
pub fn trailing(events: impl Into<Test>, span: impl Into<Span>) -> Events {
    look_back(events.into(), Window::Time(span.into()), true)
}

/// `trailing(X, 20 events)`
pub fn trailing_events(events: impl Into<Test>, count: u64) -> Events {
    look_back(events.into(), Window::Events(count), true)
}

fn look_back(events: Test, extent: Window, is_trailing: bool) -> Events {
    Events(Origin::Recent(Box::new(events), Reach { extent, is_trailing }))
}

/// `Limits[card].daily`
pub fn lookup(table: impl Into<Text>, key: impl IntoIterator<Item: Into<Expr>>, field_name: impl Into<Text>) -> Expr {
    let key = key.into_iter().map(Into::into).collect();
    Node::built(ExprKind::Lookup { table: name(table), key, field: vec![name(field_name)] })
}

/// `window.start`
pub fn window_start() -> Expr {
    field_of("window", "start")
}

/// `window.end`
pub fn window_end() -> Expr {
    field_of("window", "end")
}

/// Defines a method for each variant of an enum, by way of one method that takes the variant.
macro_rules! shorthands {
    ($general:ident($argument:ty): $($(#[$doc:meta])* $method:ident = $variant:expr;)*) => {$(
        $(#[$doc])*
        #[must_use]
        pub fn $method(self, operand: $argument) -> Expr {
            self.$general($variant, operand)
        }
    )*};
}

impl Events {
    /// How many there are.
    pub fn count(self) -> Expr {
        self.aggregate(Aggregate::Count, Vec::new())
    }

    shorthands! { of_field(impl Into<Text>):
        /// How many different values a field has.
        count_distinct = Aggregate::CountDistinct;
        /// The sum of a field.
        sum = Aggregate::Sum;
        /// The mean of a field.
        avg = Aggregate::Avg;
        /// The least value of a field.
        min = Aggregate::Min;
        /// The greatest value of a field.
        max = Aggregate::Max;
        /// The first value of a field that is not missing.
        first = Aggregate::First;
        /// The last value of a field that is not missing.
        last = Aggregate::Last;
        /// The sample standard deviation of a field.
        stddev = Aggregate::Stddev;
        /// The median of a field.
        median = Aggregate::Percentile(Fraction::HALF);
        /// The list of a field's values.
        collect = Aggregate::Collect;
        /// The same, with each value at its first place only.
        collect_distinct = Aggregate::CollectDistinct;
    }

    /// The value of a field that a fraction of the others are below.
    #[must_use]
    pub fn percentile(self, field_name: impl Into<Text>, fraction: f64) -> Expr {
        Node::built(ExprKind::Percentile(self.reading(vec![name(field_name)]), Box::new(literal(fraction))))
    }

    fn of_field(self, aggregate: Aggregate, field_name: impl Into<Text>) -> Expr {
        self.aggregate(aggregate, vec![name(field_name)])
    }

    fn aggregate(self, aggregate: Aggregate, field: Vec<Name>) -> Expr {
        Node::built(ExprKind::Aggregate(aggregate, self.reading(field)))
    }

    fn reading(self, field: Vec<Name>) -> Box<Expr> {
        Box::new(Node::built(match self.0 {
            Origin::Step(step) => ExprKind::Path([step].into_iter().chain(field).collect()),
            Origin::Recent(test, reach) => ExprKind::Recent { test, reach, field },
        }))
    }
}

impl Expr {
    shorthands! { compare(impl Into<Expr>):
        /// `x = y`
        equals = Comparison::Equal;
        /// `x != y`
        differs_from = Comparison::NotEqual;
        /// `x < y`
        less_than = Comparison::Less;
        /// `x <= y`
        at_most = Comparison::AtMost;
        /// `x > y`
        greater_than = Comparison::Greater;
        /// `x >= y`
        at_least = Comparison::AtLeast;
    }

    /// Any comparison.
    #[must_use]
    #[doc(hidden)]
    pub fn compare(self, comparison: Comparison, other: impl Into<Self>) -> Self {
        Self::built(ExprKind::Compare(Box::new(self), comparison, Box::new(other.into())))
    }

    /// `x in (…)`, which is false if there are no options.
    #[must_use]
    pub fn is_in(self, options: impl IntoIterator<Item: Into<Self>>) -> Self {
        let options: Vec<_> = options.into_iter().map(Into::into).collect();
        if options.is_empty() { literal(false) } else { Self::built(ExprKind::In(Box::new(self), options)) }
    }

    /// `x in Table`
    #[must_use]
    pub fn is_in_table(self, table: impl Into<Text>) -> Self {
        Self::built(ExprKind::InTable(Box::new(self), name(table)))
    }

    /// `x like (…)`, which is false if there are no patterns.
    #[must_use]
    pub fn like(self, patterns: impl IntoIterator<Item: Into<Text>>) -> Self {
        self.fits(patterns, false)
    }

    /// `x ilike (…)`
    #[must_use]
    pub fn ilike(self, patterns: impl IntoIterator<Item: Into<Text>>) -> Self {
        self.fits(patterns, true)
    }

    fn fits(self, patterns: impl IntoIterator<Item: Into<Text>>, ignores_case: bool) -> Self {
        let (subject, patterns) = (Box::new(self), Vec::from_iter(patterns.into_iter().map(|it| literal(it.into()))));
        if patterns.is_empty() {
            literal(false)
        } else {
            Self::built(ExprKind::Like { subject, patterns, ignores_case })
        }
    }

    /// `x is missing`
    #[must_use]
    pub fn is_missing(self) -> Self {
        Self::built(ExprKind::IsMissing(Box::new(self)))
    }

    /// `x and y`
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        let mut parts = if let ExprKind::And(parts) = self.value { parts } else { vec![self] };
        parts.push(other);
        Self::built(ExprKind::And(parts))
    }

    /// `x or y`
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        let mut parts = if let ExprKind::Or(parts) = self.value { parts } else { vec![self] };
        parts.push(other);
        Self::built(ExprKind::Or(parts))
    }
}

macro_rules! constants {
    ($($source:ty),*) => {$(
        impl From<$source> for Expr {
            fn from(value: $source) -> Self {
                literal(value)
            }
        }
    )*};
}

constants!(bool, i32, i64, u32, u64, i128, u128, f64, &str, String, Text, Span, Value);

impl From<Duration> for Expr {
    fn from(duration: Duration) -> Self {
        literal(Span::from(duration))
    }
}

macro_rules! operators {
    ($($operator:ident::$method:ident = $arithmetic:ident),*) => {$(
        impl<T: Into<Expr>> ops::$operator<T> for Expr {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                Self::built(ExprKind::Arithmetic(Box::new(self), Arithmetic::$arithmetic, Box::new(other.into())))
            }
        }
    )*};
}

operators!(Add::add = Add, Sub::sub = Subtract, Mul::mul = Multiply, Div::div = Divide);

impl<T: Into<Expr>> ops::Rem<T> for Expr {
    type Output = Self;

    fn rem(self, other: T) -> Self {
        Self::built(ExprKind::Remainder(Box::new(self), Box::new(other.into())))
    }
}

impl ops::Neg for Expr {
    type Output = Self;

    fn neg(self) -> Self {
        Self::built(ExprKind::Negate(Box::new(self)))
    }
}

impl ops::Not for Expr {
    type Output = Self;

    fn not(self) -> Self {
        Self::built(ExprKind::Not(Box::new(self)))
    }
}
