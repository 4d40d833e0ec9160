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

use cep_core::{Kind, Span, Text, Value};
pub use expression::{
    Events, call, count, events_of, field, field_of, literal, lookup, prev, recent, recent_events, trailing,
    trailing_events, window_end, window_start,
};
pub use shape::{Absence, Compose, Step, all, any_event, complement, no, step};

#[doc(no_inline)]
pub use super::{Body, Declaration, Expr, File, Report, Selection, Shape, TableDeclaration, Windowing};
use super::{ErrorModel, FieldDeclaration, FieldType, KeyField, Let, Name, Node, Pattern, Window};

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

    /// Adds `window Name { … }`. The body's shape is its step.
    #[must_use]
    pub fn window(self, window_name: impl Into<Text>, windowing: Windowing, body: Body) -> Self {
        self.pattern(window_name, Body { windowing: Some(Node::built(windowing)), ..body })
    }

    /// Adds `param name = value`, which [`field`] then refers to.
    #[must_use]
    pub fn parameter(mut self, parameter_name: impl Into<Text>, value: impl Into<Value>) -> Self {
        self.parameters.push(Let { name: name(parameter_name), value: literal(value) });
        self
    }

    /// Adds `table Name { … } by …`.
    #[must_use]
    pub fn table(mut self, table: TableDeclaration) -> Self {
        self.tables.push(table);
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
        self.fields.push(FieldDeclaration::new(name, field_type, error));
        self
    }
}

impl TableDeclaration {
    /// `table Name { }`
    pub fn new(table_name: impl Into<Text>) -> Self {
        Self { name: name(table_name), fields: Vec::new(), key: Vec::new(), file: None }
    }

    /// Adds `name: kind`, and adds it to `by`.
    #[must_use]
    pub fn key(mut self, field_name: impl Into<Text>, kind: Kind) -> Self {
        let field_name = field_name.into();
        self.key.push(name(&field_name));
        self.field(field_name, kind)
    }

    /// Adds `name: kind`.
    #[must_use]
    pub fn field(mut self, field_name: impl Into<Text>, kind: Kind) -> Self {
        self.fields.extend(Declaration::untyped().field(field_name, kind).fields);
        self
    }

    /// Sets `from`.
    #[must_use]
    pub fn from_file(self, file_name: impl Into<Text>) -> Self {
        Self { file: Some(name(file_name)), ..self }
    }
}

impl Windowing {
    /// `every 1h`
    pub fn every(hop: impl Into<Span>) -> Self {
        Self::Every { hop: hop.into(), length: None, zone: None }
    }

    /// `every 10m length 1h`
    pub fn hopping(hop: impl Into<Span>, length: impl Into<Span>) -> Self {
        Self::Every { hop: hop.into(), length: Some(length.into()), zone: None }
    }

    /// `every 1d in "Europe/Paris"`
    pub fn days_in(zone: impl Into<Text>) -> Self {
        Self::Every { hop: Span::from_days(1), length: None, zone: Some(zone.into()) }
    }

    /// `gap 30m`
    pub fn gap(gap: impl Into<Span>) -> Self {
        Self::Gap(gap.into())
    }
}

impl Body {
    /// A body with no clause but `match`.
    pub fn new(shape: impl Into<Shape>) -> Self {
        Self {
            shape: shape.into(),
            by: Vec::new(),
            windowing: None,
            throttle: None,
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
        self.by.push(KeyField { name: name(key_field), value: None });
        self
    }

    /// Adds `name = value` to `by`.
    #[must_use]
    pub fn by_computed(mut self, key_field: impl Into<Text>, value: Expr) -> Self {
        self.by.push(KeyField { name: name(key_field), value: Some(value) });
        self
    }

    /// Sets `throttle`.
    #[must_use]
    pub fn throttle(self, span: impl Into<Span>) -> Self {
        Self { throttle: Some(Node::built(span.into())), ..self }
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
