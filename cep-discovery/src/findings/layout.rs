//! What the patterns of one search have in common, and the pieces that their text is made of.

use cep_core::{
    Span, Text, Value,
    expr::{Comparison, Expr, Op, Slot, write_name},
    steers_terminal,
};

use crate::{Cell, Traces, traces::TraceBounds};

#[derive(Debug)]
pub(crate) struct Layout {
    pub attributes: Vec<Text>,
    pub scope: TraceBounds,
    /// No trace lasts longer.
    pub longest: Span,
}

impl Layout {
    pub fn new(traces: &Traces) -> Self {
        let attributes = (0..traces.width()).map(|attribute| traces.name(attribute).clone()).collect();
        Self { attributes, scope: traces.scope().clone(), longest: traces.longest() }
    }

    /// `e1`, `e2` and so on, or `ee1` if a field has such a name.
    pub(super) fn step_names(&self, steps: usize) -> Vec<String> {
        let mut fields: Vec<&Text> = self.attributes.iter().chain(&self.scope.by).collect();
        for label in self.scope.until.iter().chain(&self.scope.left_out) {
            label.walk(&mut |part| fields.extend(if let Expr::Field(field) = part { Some(&field.name) } else { None }));
        }
        let mut names: Vec<String> = (1..=steps).map(|number| format!("e{number}")).collect();
        while fields.iter().any(|field| names.iter().any(|name| field.split('.').next() == Some(name))) {
            names.iter_mut().for_each(|name| name.insert(0, 'e'));
        }
        names
    }

    pub(super) fn field(&self, attribute: usize) -> Expr {
        Expr::field(&self.attributes[attribute])
    }

    pub(super) fn field_of(&self, step: &str, attribute: usize) -> Expr {
        verbatim(format!("{step}.{}", quoted(&self.attributes[attribute])))
    }

    /// That an event has a value, or a number in a bin.
    pub fn is(&self, attribute: usize, cell: &Cell) -> Expr {
        Expr::all(constant_tests(&self.field(attribute), cell))
    }

    /// A whole pattern: the `parts` of its sequence, its own `clauses`, and those that repeat the cut.
    pub(super) fn pattern(&self, name: &str, parts: &[String], clauses: &[String], window: Option<Span>) -> String {
        let mut lines = vec![format!("pattern {} {{", quoted(name))];
        lines.extend(
            parts.iter().enumerate().map(|(at, it)| format!("    {} {it}", if at == 0 { "match" } else { " then" })),
        );
        lines.extend(clauses.iter().map(|clause| format!("    {clause}")));
        if !self.scope.by.is_empty() {
            let keys: Vec<String> = self.scope.by.iter().map(|key| quoted(key)).collect();
            lines.push(format!("    by     {}", keys.join(", ")));
        }
        lines.extend(self.bounded(window).map(|window| format!("    within {window}")));
        lines.extend(self.scope.until.iter().map(|label| format!("    until  {label}")));
        lines.push("    report ends\n}\n".to_owned());
        lines.join("\n")
    }

    /// The shorter of a window and the cut's.
    pub(super) fn bounded(&self, window: Option<Span>) -> Option<Span> {
        window.into_iter().chain(self.scope.within).min()
    }
}

/// What a value or a bin asks of the value `own`.
pub(super) fn constant_tests(own: &Expr, cell: &Cell) -> Vec<Expr> {
    let test = |comparison, value: Value| Expr::compare(own.clone(), comparison, literal(value));
    match cell {
        Cell::Any | Cell::Variable(_) => Vec::new(),
        // Infinity has no literal.
        Cell::Value(Value::Float(f64::INFINITY)) => vec![test(Comparison::Greater, f64::MAX.into())],
        Cell::Value(Value::Float(f64::NEG_INFINITY)) => vec![test(Comparison::Less, f64::MIN.into())],
        Cell::Value(value) => vec![test(Comparison::Equal, value.clone())],
        Cell::Range { from: None, below: None } => vec![is_present(own.clone())],
        Cell::Range { from, below } => [(Comparison::AtLeast, from), (Comparison::Less, below)]
            .into_iter()
            .filter_map(|(comparison, edge)| Some(test(comparison, number((*edge)?))))
            .collect(),
    }
}

/// A whole number is written without a point.
pub(super) fn number(real: f64) -> Value {
    Value::Float(real).as_i64().map_or(Value::Float(real), Value::Int)
}

/// Holds where the condition is false or undecided.
pub(super) fn not_true(condition: &Expr) -> Expr {
    Expr::Apply(Op::Not, [Expr::Apply(Op::IsTrue, [condition.clone()].into())].into())
}

/// An expression that prints as this text.
fn verbatim(text: String) -> Expr {
    Expr::Slot(Slot { label: text.into(), index: 0 })
}

pub(super) fn is_present(field: Expr) -> Expr {
    verbatim(format!("{field} is not missing"))
}

/// A constant, with escapes for the characters that could steer a terminal.
pub(super) fn literal(value: Value) -> Expr {
    let escape = |c: char| if steers_terminal(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    verbatim(Expr::Literal(value).to_string().chars().map(escape).collect())
}

pub(super) fn quoted(name: &str) -> String {
    std::fmt::from_fn(|f| write_name(f, name)).to_string()
}
