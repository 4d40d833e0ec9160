//! Writes a query in Portent's language and in SASE.

use cep_automata::{Rules, RulesError};
use cep_core::{
    Span,
    expr::{Comparison, Expr},
};

use super::{
    Query,
    layout::{constant_tests, is_present, not_true, quoted},
};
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
        let steps = self.layout.step_names(self.events().len());
        let step = |(event, step)| format!("{step}: event({})", Expr::all(self.conditions(event, &steps)));
        let parts: Vec<String> = steps.iter().enumerate().map(step).collect();
        // Taking the first event that fits loses no match, unless the choice binds a variable.
        let has_choice = self.events().enumerate().skip(1).any(|(event, cells)| self.binds(event, cells));
        self.layout.pattern(name, &parts, has_choice.then(|| "select any".to_owned()).as_slice(), self.window)
    }

    /// The query in SASE, with an equivalence test for each key field. SASE has nothing like `until`, so there a
    /// match may reach across a label.
    pub fn to_sase(&self) -> String {
        let steps = self.layout.step_names(self.events().len());
        let events: Vec<String> = steps.iter().map(|step| format!("Event {step}")).collect();
        let mut tests: Vec<String> = self.layout.scope.by.iter().map(|key| format!("[{}]", quoted(key))).collect();
        for (event, cells) in self.events().enumerate() {
            for attribute in 0..cells.len() {
                let own = self.layout.field_of(&steps[event], attribute);
                tests.extend(self.tests(event, attribute, &own, &steps).iter().map(Expr::to_string));
            }
        }
        let mut text = format!("PATTERN SEQ({})\nWHERE {}\n", events.join(", "), tests.join(" AND "));
        if let Some(nanos) = self.layout.bounded(self.window).map(Span::as_nanos) {
            let is_whole = |&&(_, unit): &&(&str, i64)| nanos != 0 && nanos % unit == 0;
            let (name, unit) = UNITS.iter().find(is_whole).unwrap_or(&UNITS[3]);
            text += &format!("WITHIN {} {name}\n", nanos / unit);
        }
        text
    }

    /// The first event with this cell in this attribute.
    fn first_with(&self, cell: &Cell, attribute: usize) -> Option<usize> {
        self.events().position(|cells| cells[attribute] == *cell)
    }

    fn binds(&self, event: usize, cells: &[Cell]) -> bool {
        let mut variables = cells.iter().enumerate().filter(|(_, cell)| matches!(cell, Cell::Variable(_)));
        variables.any(|(attribute, cell)| self.first_with(cell, attribute) == Some(event))
    }

    /// All that one step asks of its event.
    fn conditions(&self, event: usize, steps: &[String]) -> Vec<Expr> {
        let scope = &self.layout.scope;
        let own = |attribute: usize| self.layout.field(attribute);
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
            conditions.push(not_true(label));
        }
        conditions
    }

    fn cell(&self, event: usize, attribute: usize) -> &Cell {
        &self.cells[event * self.attributes().len() + attribute]
    }

    /// What one cell asks of the value `own`.
    fn tests(&self, event: usize, attribute: usize, own: &Expr, steps: &[String]) -> Vec<Expr> {
        match self.cell(event, attribute) {
            variable @ Cell::Variable(_) => {
                let first = self.first_with(variable, attribute).filter(|&first| first < event);
                let bound = first.map(|first| self.layout.field_of(&steps[first], attribute));
                bound.map(|bound| Expr::compare(own.clone(), Comparison::Equal, bound)).into_iter().collect()
            }
            constant => constant_tests(own, constant),
        }
    }
}
