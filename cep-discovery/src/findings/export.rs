//! Writes a query in Portent's language and in SASE.

use cep_automata::{Rules, RulesError};
use cep_core::{
    Span, Text, Value,
    expr::{Comparison, Expr, Op, Slot, write_name},
    steers_terminal,
};

use super::Query;
use crate::Cell;

/// SASE's units of time, the longest first.
const UNITS: [(&str, i64); 7] = [
    ("days", 86_400_000_000_000),
    ("hours", 3_600_000_000_000),
    ("minutes", 60_000_000_000),
    ("seconds", 1_000_000_000),
    ("milliseconds", 1_000_000),
    ("microseconds", 1_000),
    ("nanoseconds", 1),
];

impl Query {
    /// Rules with one pattern of this name, which matches inside exactly the traces that the query matches.
    ///
    /// Its `by`, `until` and `within` clauses repeat the [`Cut`](crate::Cut), so it runs on the uncut history.
    ///
    /// # Errors
    ///
    /// If no pattern can have that name, or the query is too long to compile.
    pub fn to_rules(&self, name: &str) -> Result<Rules, RulesError> {
        Rules::parse(&self.to_pattern(name))
    }

    /// The text of that pattern, to save or to put beside others.
    pub fn to_pattern(&self, name: &str) -> String {
        let (scope, steps) = (&self.layout.scope, self.step_names());
        let mut lines = vec![format!("pattern {} {{", quoted(name))];
        for (event, step) in steps.iter().enumerate() {
            let condition = Expr::all(self.conditions(event, &steps));
            lines.push(format!("    {:>5} {step}: event({condition})", if event == 0 { "match" } else { "then" }));
        }
        // Taking the first event that fits loses no match, unless the choice binds a variable.
        if self.events().enumerate().skip(1).any(|(event, cells)| self.binds(event, cells)) {
            lines.push("    select any".to_owned());
        }
        if !scope.by.is_empty() {
            lines.push(format!("    by     {}", scope.by.iter().map(|key| quoted(key)).collect::<Vec<_>>().join(", ")));
        }
        lines.extend(self.bounded_window().map(|window| format!("    within {window}")));
        lines.extend(scope.until.iter().map(|label| format!("    until  {label}")));
        lines.push("    report ends\n}\n".to_owned());
        lines.join("\n")
    }

    /// The query in SASE, with an equivalence test for each key field. SASE has nothing like `until`, so there a
    /// match may reach across a label.
    pub fn to_sase(&self) -> String {
        let steps = self.step_names();
        let events: Vec<String> = steps.iter().map(|step| format!("Event {step}")).collect();
        let mut tests: Vec<String> = self.layout.scope.by.iter().map(|key| format!("[{}]", quoted(key))).collect();
        for (event, cells) in self.events().enumerate() {
            for attribute in 0..cells.len() {
                let own = self.field_of(&steps[event], attribute);
                tests.extend(self.tests(event, attribute, &own, &steps).iter().map(Expr::to_string));
            }
        }
        let mut text = format!("PATTERN SEQ({})\nWHERE {}\n", events.join(", "), tests.join(" AND "));
        if let Some(nanos) = self.bounded_window().map(Span::as_nanos) {
            let is_whole = |&&(_, unit): &&(&str, i64)| nanos != 0 && nanos % unit == 0;
            let (name, unit) = UNITS.iter().find(is_whole).unwrap_or(&UNITS[3]);
            text += &format!("WITHIN {} {name}\n", nanos / unit);
        }
        text
    }

    fn bounded_window(&self) -> Option<Span> {
        self.window.into_iter().chain(self.layout.scope.within).min()
    }

    /// `e1`, `e2` and so on, or `ee1` if a field has such a name.
    fn step_names(&self) -> Vec<String> {
        let scope = &self.layout.scope;
        let mut fields: Vec<&Text> = self.attributes().iter().chain(&scope.by).collect();
        for label in scope.until.iter().chain(&scope.left_out) {
            label.walk(&mut |part| fields.extend(if let Expr::Field(field) = part { Some(&field.name) } else { None }));
        }
        let mut names: Vec<String> = (1..=self.events().len()).map(|number| format!("e{number}")).collect();
        while fields.iter().any(|field| names.iter().any(|name| field.split('.').next() == Some(name))) {
            names.iter_mut().for_each(|name| name.insert(0, 'e'));
        }
        names
    }

    /// The first event with this cell in this attribute.
    fn first_with(&self, cell: &Cell, attribute: usize) -> Option<usize> {
        self.events().position(|cells| cells[attribute] == *cell)
    }

    fn binds(&self, event: usize, cells: &[Cell]) -> bool {
        let mut variables = cells.iter().enumerate().filter(|(_, cell)| matches!(cell, Cell::Variable(_)));
        variables.any(|(attribute, cell)| self.first_with(cell, attribute) == Some(event))
    }

    fn field_of(&self, step: &str, attribute: usize) -> Expr {
        verbatim(format!("{step}.{}", quoted(&self.attributes()[attribute])))
    }

    /// All that one step asks of its event.
    fn conditions(&self, event: usize, steps: &[String]) -> Vec<Expr> {
        let scope = &self.layout.scope;
        let own = |attribute: usize| Expr::field(&self.attributes()[attribute]);
        let attributes = 0..self.attributes().len();
        let mut conditions: Vec<Expr> =
            attributes.clone().flat_map(|attribute| self.tests(event, attribute, &own(attribute), steps)).collect();
        // A step that only binds would otherwise start matches that can never end.
        if conditions.is_empty() {
            let bound = attributes.filter(|&attribute| *self.cell(event, attribute) != Cell::Any);
            conditions.extend(bound.map(|attribute| is_present(own(attribute))));
        }
        // Where a label ends the key, only the last step could complete a match with it.
        if let Some(label) = scope.left_out.as_ref().filter(|_| scope.until.is_none() || event + 1 == steps.len()) {
            conditions.push(Expr::Apply(Op::Not, [Expr::Apply(Op::IsTrue, [label.clone()].into())].into()));
        }
        conditions
    }

    fn cell(&self, event: usize, attribute: usize) -> &Cell {
        &self.cells[event * self.attributes().len() + attribute]
    }

    /// What one cell asks of the value `own`.
    fn tests(&self, event: usize, attribute: usize, own: &Expr, steps: &[String]) -> Vec<Expr> {
        let test = |comparison, value: Value| Expr::compare(own.clone(), comparison, literal(value));
        let number = |edge: f64| Value::Float(edge).as_i64().map_or(Value::Float(edge), Value::Int);
        match self.cell(event, attribute) {
            Cell::Any => Vec::new(),
            // Infinity has no literal.
            Cell::Value(Value::Float(f64::INFINITY)) => vec![test(Comparison::Greater, f64::MAX.into())],
            Cell::Value(Value::Float(f64::NEG_INFINITY)) => vec![test(Comparison::Less, f64::MIN.into())],
            Cell::Value(value) => vec![test(Comparison::Equal, value.clone())],
            Cell::Range { from: None, below: None } => vec![is_present(own.clone())],
            Cell::Range { from, below } => [(Comparison::AtLeast, from), (Comparison::Less, below)]
                .into_iter()
                .filter_map(|(comparison, edge)| Some(test(comparison, number((*edge)?))))
                .collect(),
            variable @ Cell::Variable(_) => {
                let first = self.first_with(variable, attribute).filter(|&first| first < event);
                let bound = first.map(|first| self.field_of(&steps[first], attribute));
                bound.map(|bound| Expr::compare(own.clone(), Comparison::Equal, bound)).into_iter().collect()
            }
        }
    }
}

/// An expression that prints as this text.
fn verbatim(text: String) -> Expr {
    Expr::Slot(Slot { label: text.into(), index: 0 })
}

fn is_present(field: Expr) -> Expr {
    verbatim(format!("{field} is not missing"))
}

/// A constant, with escapes for the characters that could steer a terminal.
fn literal(value: Value) -> Expr {
    let escape = |c: char| if steers_terminal(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    verbatim(Expr::Literal(value).to_string().chars().map(escape).collect())
}

fn quoted(name: &str) -> String {
    std::fmt::from_fn(|f| write_name(f, name)).to_string()
}
