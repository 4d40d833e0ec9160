//! Checks `test` blocks against the rules that they stand beside.

use std::collections::{BTreeMap, BTreeSet};

use cep_core::{Event, Kind, Schema, Text, Value, expr::Variables};
use foldhash::{HashMap, HashSet};

use super::{Rules, listed, rules::RulesContents, unknown};
use crate::syntax::{Diagnostic, ExpectedMatch, Given, Node, TestCase, did_you_mean};

/// The tests, with the kinds that a reader would give their events' fields, and their mistakes and warnings.
pub(super) fn compile(mut tests: Vec<TestCase>, rules: &RulesContents) -> (Vec<TestCase>, Vec<Diagnostic>) {
    let (source, mut diagnostics) = (&rules.definitions.source, Vec::new());
    if tests.is_empty() {
        return (tests, diagnostics);
    }
    let mut reads = Reads::default();
    for pattern in rules.patterns.iter().chain(&rules.assumptions) {
        for name in pattern.guards().map(|guard| guard.event_type.as_deref()) {
            reads.entry(name).or_default().extend(pattern.fields.iter().map(Text::as_str));
        }
    }
    let mut names = HashSet::default();
    for test in &mut tests {
        if !names.insert(test.name.value.clone()) {
            let message = format!("there are two tests called {:?}", test.name.value);
            diagnostics.push(source.error(test.name.range.clone(), message).with_help("rename one"));
        }
        diagnostics.extend(test.expected.iter().filter_map(|expected| check_expected(expected, rules)));
        diagnostics.extend(variables_of(test, rules).err());
        for event in &mut test.events {
            diagnostics.extend(check_event(event, &reads, rules));
            convert(&mut event.value, rules);
        }
    }
    (tests, diagnostics)
}

/// For each type that is named, the fields of the patterns that name it.
type Reads<'a> = HashMap<Option<&'a str>, BTreeSet<&'a str>>;

fn check_expected(expected: &Node<ExpectedMatch>, rules: &RulesContents) -> Option<Diagnostic> {
    let (definitions, name) = (&rules.definitions, &expected.pattern);
    let error = |message| definitions.source.error(expected.range.clone(), message);
    if !definitions.patterns.contains(name) {
        return Some(error(unknown("pattern", name, rules.patterns.iter().map(|pattern| pattern.name.as_str()))));
    }
    let fields: Vec<&str> = definitions.fields.get(&Some(name.clone()))?.iter().map(|(field, _)| &**field).collect();
    let is_known = |field: &str| fields.contains(&field) || field == "probability";
    let (field, _) = expected.fields.iter().find(|(field, _)| !is_known(field))?;
    let help = format!("a match has the fields of its `by` and `emit`; `{name}` has {}", listed(&fields, "none"));
    Some(error(unknown("field", field, fields)).with_help(help))
}

/// The rules' parameters and tables, with those that a test gives in their place.
fn variables_of(test: &TestCase, rules: &RulesContents) -> Result<Variables, Diagnostic> {
    let (variables, mut tables) = (rules.definitions.variables.detached(), BTreeMap::new());
    for given in &test.given {
        let error = |message: String| rules.definitions.source.error(given.range.clone(), message);
        match &given.value {
            Given::Parameter(name, _) if variables.parameter(name).is_none() => {
                return Err(error(unknown("parameter", name, variables.parameters().map(|(name, _)| name.as_str()))));
            }
            Given::Parameter(name, value) => {
                variables.set_parameter(name, value.clone()).map_err(|it| error(it.to_string()))?
            }
            Given::Row(name, fields) => {
                let known = variables.tables().map(|(schema, _)| schema.name());
                let schema = variables.schema(name).ok_or_else(|| error(unknown("table", name, known)))?;
                let names = || schema.fields.iter().map(|(name, _)| name.as_str());
                if let Some((field, _)) = fields.iter().find(|(field, _)| names().all(|name| *field != name)) {
                    return Err(error(unknown("field", field, names())));
                }
                let (builder, rows, _) = tables.entry(name).or_insert_with(|| (schema.builder(), 0, error));
                let value = |name| fields.iter().find(|(field, _)| *field == name).map(|(_, value)| value.clone());
                *rows += 1;
                builder
                    .add(*rows, names().map(|name| value(name).unwrap_or_default()))
                    .map_err(|it| error(it.to_string()))?;
            }
        }
    }
    for (builder, _, error) in tables.into_values() {
        builder.finish().and_then(|table| variables.set_table(table)).map_err(|it| error(it.to_string()))?;
    }
    Ok(variables)
}

/// A slip in an event would let `expect no` pass for the wrong reason.
fn check_event(event: &Node<Event>, reads: &Reads<'_>, rules: &RulesContents) -> Option<Diagnostic> {
    let (source, range) = (&rules.definitions.source, event.range.clone());
    if let Some(name) = event.event_type() {
        if rules.definitions.patterns.contains(name) {
            let help = "a test gives the input's events; write `expect` before a match";
            return Some(source.error(range, format!("`{name}` is a pattern")).with_help(help));
        } else if !reads.contains_key(&Some(name)) {
            let mut types: Vec<&str> = reads.keys().flatten().copied().filter(|it| it.len() > 2).collect();
            types.sort_unstable();
            let close = did_you_mean(name, types)?;
            return Some(source.warning(range, format!("no pattern names `{name}`; did you mean `{close}`?")));
        }
    }
    let read = || [event.event_type(), None].into_iter().filter_map(|name| reads.get(&name)).flatten().copied();
    let mut unread = event.fields().filter(|(name, _)| *name != Schema::TYPE && read().all(|it| it != *name));
    unread.find_map(|(name, _)| {
        let close = did_you_mean(name, read().filter(|it| it.len() > 2 && event.schema().index_of(it).is_none()))?;
        Some(source.warning(range.clone(), format!("no pattern reads `{name}`; did you mean `{close}`?")))
    })
}

fn convert(event: &mut Event, rules: &RulesContents) {
    let Some(declared) = rules.declarations.iter().find(|it| it.event_type.as_deref() == event.event_type()) else {
        return;
    };
    for field in &declared.fields {
        let converted = match (field.kind, event.get(&field.name)) {
            (Kind::Float, &Value::Int(number)) => Some(Value::Float(number as f64)),
            (Kind::Text, number @ (Value::Int(_) | Value::Float(_))) => Some(number.to_string().into()),
            (Kind::Time, text @ Value::Text(_)) => text.as_time().map(Value::Time),
            _ => None,
        };
        converted.into_iter().for_each(|value| event.set(&field.name, value));
    }
}

impl Rules {
    /// These rules with the parameters and tables that one of their tests gives.
    #[doc(hidden)]
    pub fn given(&self, test: &TestCase) -> Result<Self, super::RulesError> {
        if test.given.is_empty() { Ok(self.clone()) } else { Ok(self.with_variables(variables_of(test, &self.0)?)) }
    }

    /// Each `test` block, with the name of its file and its line.
    #[doc(hidden)]
    pub fn tests(&self) -> impl ExactSizeIterator<Item = (&TestCase, &str, usize)> {
        let source = &self.0.definitions.source;
        self.0.tests.iter().map(|test| {
            (test, source.file_at(test.name.range.start).1, source.error(test.name.range.clone(), "").line())
        })
    }
}
