//! Writes a rule of an explanation in the pattern language.

use std::{collections::BTreeSet, fmt, sync::Arc};

use cep_automata::syntax::{self, build};
use cep_core::{
    Event, Span, Time, Value,
    expr::{Comparison, Expr, Op},
    steers_terminal,
};

use super::layout::{Layout, literal, not_true, number};
use crate::{
    Cell, Traces,
    round::round_up,
    rule::{Condition, Rule, Test},
    traces::Symbol,
};

/// A rule in the terms of the data. It displays on one line, without what only repeats the cut.
#[derive(Clone, Debug)]
pub(crate) struct RuleText {
    rule: Rule,
    meanings: Vec<(Symbol, Cell)>,
    layout: Arc<Layout>,
    names: Vec<String>,
}

impl RuleText {
    /// The `window` applies besides the rule's own.
    pub fn new(rule: &Rule, window: Option<Span>, layout: &Arc<Layout>, traces: &Traces) -> Self {
        let meaning = |condition| match condition {
            Condition::Is { symbol, .. } | Condition::IsNot { symbol, .. } => {
                Some((symbol, traces.meaning(symbol).clone()))
            }
            _ => None,
        };
        Self {
            rule: rule.edited(|rule| rule.window = rule.window.into_iter().chain(window).min()),
            meanings: rule.conditions().filter_map(meaning).collect(),
            layout: Arc::clone(layout),
            names: layout.step_names(rule.steps.len()),
        }
    }

    pub fn attributes(&self) -> impl Iterator<Item = &str> {
        let read = self.rule.conditions().flat_map(|condition| match condition {
            Condition::Is { attribute, .. }
            | Condition::IsNot { attribute, .. }
            | Condition::Threshold { attribute, .. } => [attribute; 2],
            Condition::Related { relation, .. } => [relation.attribute, relation.other],
        });
        BTreeSet::from_iter(read).into_iter().map(|attribute| self.layout.attributes[attribute].as_str())
    }

    /// A pattern that, on the uncut history, matches inside exactly the traces that the rule matches.
    pub fn pattern(&self, name: &str) -> String {
        let (Rule { steps, window, wait, .. }, scope) = (&self.rule, &self.layout.scope);
        let whole_trace = round_up(self.layout.longest).max(Span::from_secs(1));
        // A waiting absence outlives `until`, so the label that ends the trace must also be able to end the match.
        let closing = scope.until.as_ref().filter(|_| scope.left_out.is_some() && self.rule.ends_in_absence());
        // Taking the first event that fits loses no match, unless something later depends on the choice.
        let has_choice = (1..steps.len()).any(|step| self.rule.is_choice(step));
        let having = window.filter(|_| closing.is_some());

        let mut parts = Vec::new();
        for (at, step) in steps.iter().enumerate() {
            for test in self.rule.absent_in(at) {
                // Without `for`, a leading absence reaches back only as far as the window.
                let is_limited = at == 0 && (window.is_some() || test.iter().any(|it| it.step().is_some()));
                let reach = if is_limited { format!(" for {whole_trace}") } else { String::new() };
                parts.push(format!("no {}{reach}", self.test(test, scope.until.is_none())));
            }
            // Where a label ends the key, only the last step could complete a match with it.
            let is_last = at + 1 == steps.len();
            let text = self.step(at, having.is_some() && (at == 0 || is_last), scope.until.is_none() || is_last);
            parts.push(if has_choice && step.count > 1 { format!("next({text})") } else { text });
        }
        let (wait, last) = (wait.unwrap_or(whole_trace), self.rule.absent_in(steps.len()));
        if let Some(label) = closing {
            let absent: Vec<String> = last.map(|test| format!("no {}", self.test(test, false))).collect();
            let (label, waiting) = (format!("event({label})"), format!(" for {wait} then "));
            let (to_label, to_wait) = (absent.join(" then "), absent.join(&waiting));
            parts.push(format!("(({to_label} then {label})\n       or ({to_wait}{waiting}no {label} for {wait}))"));
        } else {
            parts.extend(last.map(|test| format!("no {} for {wait}", self.test(test, true))));
        }

        let (first, last) = (&self.names[0], &self.names[steps.len() - 1]);
        let having = having.map(|window| format!("having {last}.time - first({first}.time) <= {window}"));
        let clauses: Vec<String> = has_choice.then(|| "select any".to_owned()).into_iter().chain(having).collect();
        self.layout.pattern(name, &parts, &clauses, window.filter(|_| closing.is_none()))
    }

    fn step(&self, at: usize, needs_name: bool, shuns_label: bool) -> String {
        let step = &self.rule.steps[at];
        let name = if needs_name || self.rule.is_read(at) { format!("{}: ", self.names[at]) } else { String::new() };
        let count = if step.count > 1 { format!("{{{}}}", step.count) } else { String::new() };
        format!("{name}{}{count}", self.test(&step.test, shuns_label))
    }

    /// `Type(conditions)`. If it `shuns_label`, it accepts no label that the traces leave out.
    fn test(&self, test: &Test, shuns_label: bool) -> String {
        let (mut kind, mut conditions) = (None, Vec::new());
        for &condition in test {
            match self.event_type(condition) {
                Some(name) if kind.is_none() => kind = Some(name),
                _ => conditions.push(self.condition(condition)),
            }
        }
        let label = self.layout.scope.left_out.as_ref().filter(|label| shuns_label && self.may_accept(test, label));
        conditions.extend(label.map(not_true));
        let kind = syntax::Test::from(kind.map_or_else(build::any_event, build::step));
        if conditions.is_empty() { kind.to_string() } else { format!("{kind}({})", Expr::all(conditions)) }
    }

    fn meaning(&self, symbol: Symbol) -> &Cell {
        self.meanings.iter().find(|(known, _)| *known == symbol).map_or(&Cell::Any, |(_, cell)| cell)
    }

    /// The field and the value that a condition pins down.
    fn fixed(&self, condition: Condition) -> Option<(&str, &Value)> {
        let Condition::Is { attribute, symbol } = condition else { return None };
        let Cell::Value(value) = self.meaning(symbol) else { return None };
        Some((&self.layout.attributes[attribute], value))
    }

    /// The type that a condition asks for, if it can stand as a name.
    fn event_type(&self, condition: Condition) -> Option<&str> {
        let name = self.fixed(condition).filter(|(field, _)| *field == "type")?.1.as_str()?;
        (name.starts_with(char::is_alphabetic) && !name.contains(steers_terminal)).then_some(name)
    }

    /// False only if the test fixes all that the label reads, at values of which it is not true.
    fn may_accept(&self, test: &Test, label: &Expr) -> bool {
        let fixed = test.iter().filter_map(|&condition| self.fixed(condition));
        let event = fixed.fold(Event::new(Time::default()), |event, (field, value)| event.with(field, value.clone()));
        let is_open = |part: &Expr| match part {
            Expr::Field(field) => event.get(&field.name).is_missing(),
            other => matches!(other, Expr::Time),
        };
        label.contains(is_open) || label.holds(&event)
    }

    fn condition(&self, condition: Condition) -> Expr {
        let layout = &self.layout;
        match condition {
            Condition::Is { attribute, symbol } => layout.is(attribute, self.meaning(symbol)),
            Condition::IsNot { attribute, symbol } => match layout.is(attribute, self.meaning(symbol)) {
                Expr::Apply(Op::Compare(Comparison::Equal), sides) => {
                    Expr::Apply(Op::Compare(Comparison::NotEqual), sides)
                }
                other => Expr::Apply(Op::Not, [other].into()),
            },
            Condition::Threshold { attribute, order, level } => {
                Expr::compare(layout.field(attribute), order.comparison(), literal(number(level.get())))
            }
            Condition::Related { relation, step } => {
                let other = layout.field_of(&self.names[step], relation.other);
                Expr::compare(layout.field(relation.attribute), relation.order.comparison(), other)
            }
        }
    }
}

impl fmt::Display for RuleText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Rule { steps, window, wait, .. } = &self.rule;
        let mut parts = Vec::new();
        for gap in 0..=steps.len() {
            let wait = wait.filter(|_| gap == steps.len()).map(|wait| format!(" for {wait}")).unwrap_or_default();
            parts.extend(self.rule.absent_in(gap).map(|test| format!("no {}{wait}", self.test(test, false))));
            parts.extend((gap < steps.len()).then(|| self.step(gap, false, false)));
        }
        f.write_str(&parts.join(" then "))?;
        window.map_or(Ok(()), |window| write!(f, " within {window}"))
    }
}
