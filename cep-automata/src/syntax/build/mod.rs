//! Makes syntax trees in code. Names need no quoting and text no escaping, so neither can change a rule's meaning.
//!
//! ```
//! use std::time::Duration;
//!
//! # use cep_automata::syntax;
//! use syntax::build::*;
//!
//! let fails = step("Login").named("fails").when(!field("ok")).at_least(3);
//! let entry = step("Login").when(field("ok").and(field("country").differs_from(field_of("fails", "country"))));
//! let takeover = Body::new(fails.then(no("Verified")).then(entry))
//!     .by("user")
//!     .within(Duration::from_secs(600))
//!     .emit("attempts", count("fails"));
//! let file = File::new().pattern("Takeover", takeover);
//!
//! let text = "pattern Takeover {
//!     match  fails: Login(not ok){3,} then no Verified then Login(ok and country != fails.country)
//!     by     user
//!     within 10m
//!     emit   attempts = count(fails)
//! }\n";
//! assert_eq!(file.to_string(), text);
//! assert_eq!(file, syntax::parse(text)?);
//! # Ok::<(), syntax::RulesError>(())
//! ```
//!
//! Nothing is checked until the tree is compiled, and mistakes are then shown in its printed text.

mod expression;
mod shape;

use cep_core::{Kind, Span, Text};
pub use expression::{Events, call, count, events_of, field, field_of, literal, prev, recent};
pub use shape::{Absence, Compose, Step, all, any_event, complement, no, step};

#[doc(no_inline)]
pub use super::{Body, Declaration, Expr, File, Report, Selection, Shape};
use super::{ErrorModel, FieldDeclaration, FieldType, Let, Name, Node, Pattern, Window};

fn name(text: impl Into<Text>) -> Name {
    Node::built(text.into())
}

impl File {
    /// A file with nothing in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `event Type { … }`.
    #[must_use]
    pub fn declare(mut self, declaration: Declaration) -> Self {
        self.declarations.push(Node::built(declaration));
        self
    }

    /// Adds `let name = value`, which [`field`] then refers to.
    #[must_use]
    pub fn define(mut self, let_name: impl Into<Text>, value: impl Into<Expr>) -> Self {
        self.lets.push(Let { name: name(let_name), value: value.into() });
        self
    }

    /// Adds `pattern Name { … }`.
    #[must_use]
    pub fn pattern(mut self, pattern_name: impl Into<Text>, body: Body) -> Self {
        self.patterns.push(Pattern { name: name(pattern_name), body });
        self
    }

    /// Adds `assume never { … }`.
    #[must_use]
    pub fn assume_never(mut self, body: Body) -> Self {
        self.assumptions.push(Node::built(body));
        self
    }
}

impl Declaration {
    /// `event Type { }`
    pub fn new(event_type: impl Into<Text>) -> Self {
        Self { event_type: Some(name(event_type)), fields: Vec::new() }
    }

    /// `event { }`, for events with no type.
    pub fn untyped() -> Self {
        Self { event_type: None, fields: Vec::new() }
    }

    /// Adds `name: kind`.
    #[must_use]
    pub fn field(self, field_name: impl Into<Text>, kind: Kind) -> Self {
        self.with(name(field_name), FieldType::Plain(kind), None)
    }

    /// Adds `name: float error distribution(parameters)`.
    #[must_use]
    pub fn reading(
        self,
        field_name: impl Into<Text>,
        distribution: impl Into<Text>,
        parameters: impl IntoIterator<Item: Into<Expr>>,
    ) -> Self {
        let parameters = parameters.into_iter().map(Into::into).collect();
        let error = Node::built(ErrorModel { distribution: name(distribution), parameters });
        self.with(name(field_name), FieldType::Plain(Kind::Float), Some(error))
    }

    /// Adds `name: probability`.
    #[must_use]
    pub fn probability(self, field_name: impl Into<Text>) -> Self {
        self.with(name(field_name), FieldType::Probability, None)
    }

    fn with(mut self, name: Name, field_type: FieldType, error: Option<Node<ErrorModel>>) -> Self {
        let field_type = Node::built(field_type);
        self.fields.push(FieldDeclaration { name, field_type, error, biases: Vec::new(), classes: None });
        self
    }
}

impl Body {
    /// A body with no clause but `match`.
    pub fn new(shape: impl Into<Shape>) -> Self {
        Self {
            shape: shape.into(),
            by: Vec::new(),
            select: None,
            within: None,
            having: None,
            report: None,
            emit: Vec::new(),
            until: None,
            idle: None,
            confidence: None,
            network: None,
        }
    }

    /// Adds a field to `by`.
    #[must_use]
    pub fn by(mut self, key_field: impl Into<Text>) -> Self {
        self.by.push(name(key_field));
        self
    }

    /// Sets `select`.
    #[must_use]
    pub fn select(self, selection: Selection) -> Self {
        Self { select: Some(Node::built(selection)), ..self }
    }

    /// Sets `within` to a length of time.
    #[must_use]
    pub fn within(self, span: impl Into<Span>) -> Self {
        Self { within: Some(Node::built(Window::Time(span.into()))), ..self }
    }

    /// Sets `within` to a number of events.
    #[must_use]
    pub fn within_events(self, events: u64) -> Self {
        Self { within: Some(Node::built(Window::Events(events))), ..self }
    }

    /// Adds a condition to `having`; all must hold.
    #[must_use]
    pub fn having(self, condition: Expr) -> Self {
        Self { having: self.having.into_iter().chain([condition]).reduce(Expr::and), ..self }
    }

    /// Sets `report`.
    #[must_use]
    pub fn report(self, report: Report) -> Self {
        Self { report: Some(Node::built(report)), ..self }
    }

    /// Adds a field to `emit`.
    #[must_use]
    pub fn emit(mut self, field_name: impl Into<Text>, value: impl Into<Expr>) -> Self {
        self.emit.push(Let { name: name(field_name), value: value.into() });
        self
    }

    /// Adds a condition to `until`; any one ends the key.
    #[must_use]
    pub fn until(self, condition: Expr) -> Self {
        Self { until: self.until.into_iter().chain([condition]).reduce(Expr::or), ..self }
    }

    /// Sets `idle`.
    #[must_use]
    pub fn idle(self, span: impl Into<Span>) -> Self {
        Self { idle: Some(Node::built(span.into())), ..self }
    }

    /// Sets `confidence`.
    #[must_use]
    pub fn confidence(self, probability: f64) -> Self {
        Self { confidence: Some(Node::built(probability)), ..self }
    }

    /// Sets `network`.
    #[must_use]
    pub fn network(self, file_name: impl Into<Text>) -> Self {
        Self { network: Some(name(file_name)), ..self }
    }
}
