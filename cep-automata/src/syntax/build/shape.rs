//! Builds what follows `match`.

use cep_core::{Span, Text};

use super::name;
use crate::syntax::{Expr, Name, Node, Selection, Shape, ShapeKind, Test};

/// A step being built: `a: Login(ok)`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Step {
    name: Option<Name>,
    test: Test,
}

/// An absence being built: `no Login(ok) for 5m`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Absence {
    test: Test,
    duration: Option<Node<Span>>,
}

/// A step that takes an event of this type.
pub fn step(event_type: impl Into<Text>) -> Step {
    Step { name: None, test: Test { event_type: Some(name(event_type)), condition: None } }
}

/// `event`: a step that takes an event of any type.
pub fn any_event() -> Step {
    Step { name: None, test: Test { event_type: None, condition: None } }
}

/// `no X`, where `X` is a type or a [`Step`], whose name plays no part.
pub fn no(events: impl Into<Test>) -> Absence {
    Absence { test: events.into(), duration: None }
}

/// `all(P, Q, …)`: the parts in any order.
pub fn all(parts: impl IntoIterator<Item: Into<Shape>>) -> Shape {
    Node::built(ShapeKind::All(parts.into_iter().map(Into::into).collect()))
}

/// `complement(P)`: any stretch that `P` does not describe.
pub fn complement(shape: impl Into<Shape>) -> Shape {
    Node::built(ShapeKind::Complement(Box::new(shape.into())))
}

impl Step {
    /// Names the step, so that expressions can read its events.
    pub fn named(self, step_name: impl Into<Text>) -> Self {
        Self { name: Some(name(step_name)), ..self }
    }

    /// Adds a condition; all must hold.
    pub fn when(mut self, condition: Expr) -> Self {
        self.test.condition = self.test.condition.into_iter().chain([condition]).reduce(Expr::and);
        self
    }
}

impl Absence {
    /// Sets `for`.
    pub fn lasting(self, span: impl Into<Span>) -> Self {
        Self { duration: Some(Node::built(span.into())), ..self }
    }
}

/// The ways to make a larger shape of a step, an absence or a shape.
pub trait Compose: Into<Shape> {
    /// `P then Q`
    fn then(self, next: impl Into<Shape>) -> Shape {
        let mut parts = match self.into().value {
            ShapeKind::Sequence(parts) => parts,
            other => vec![Node::built(other)],
        };
        parts.push(next.into());
        Node::built(ShapeKind::Sequence(parts))
    }

    /// `P or Q`
    fn or(self, alternative: impl Into<Shape>) -> Shape {
        let mut parts = match self.into().value {
            ShapeKind::Choice(parts) => parts,
            other => vec![Node::built(other)],
        };
        parts.push(alternative.into());
        Node::built(ShapeKind::Choice(parts))
    }

    /// `P?`
    fn optional(self) -> Shape {
        self.between(0, 1)
    }

    /// `P{count}`
    fn times(self, count: u32) -> Shape {
        self.between(count, count)
    }

    /// `P{min,}`, which is `P*` from 0 and `P+` from 1.
    fn at_least(self, min: u32) -> Shape {
        Node::built(ShapeKind::Repeat { shape: Box::new(self.into()), min, max: None })
    }

    /// `P{min,max}`
    fn between(self, min: u32, max: u32) -> Shape {
        Node::built(ShapeKind::Repeat { shape: Box::new(self.into()), min, max: Some(max) })
    }

    /// `strict(P)`, `next(P)` or `any(P)`.
    fn selecting(self, selection: Selection) -> Shape {
        Node::built(ShapeKind::Select(selection, Box::new(self.into())))
    }
}

impl<T: Into<Shape>> Compose for T {}

impl From<Step> for Shape {
    fn from(Step { name, test }: Step) -> Self {
        Self::built(ShapeKind::Step { name, test })
    }
}

impl From<Absence> for Shape {
    fn from(Absence { test, duration }: Absence) -> Self {
        Self::built(ShapeKind::Absence { test, duration })
    }
}

impl From<Step> for Test {
    fn from(step: Step) -> Self {
        step.test
    }
}

impl From<&str> for Test {
    fn from(event_type: &str) -> Self {
        step(event_type).test
    }
}
