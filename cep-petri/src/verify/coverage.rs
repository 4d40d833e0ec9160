//! What a net can stand for, and what a proof takes for granted.

use std::sync::Arc;

use cep_automata::{Rules, automaton::Pattern};
use cep_core::expr::{Expr, Op};

/// Whether a pattern calls a function whose results may change.
pub fn is_volatile(pattern: &Pattern) -> bool {
    let is_call = |part: &Expr| matches!(part, Expr::Apply(Op::Call(function), _) if function.is_volatile());
    pattern.expressions().any(|it| it.contains(is_call))
}

/// Names the first part of these patterns that a net does not model.
pub fn check_modelled<'a>(patterns: impl IntoIterator<Item = &'a Arc<Pattern>>) -> Result<(), String> {
    for pattern in patterns {
        let parts = [
            (pattern.windowing.is_some(), "is a `window`"),
            (pattern.throttle.is_some(), "has a `throttle`"),
            (!pattern.computed_key.is_empty(), "has a computed key in `by`"),
            (pattern.compares_lists, "compares a list"),
            (is_volatile(pattern), "calls a function whose results may change"),
        ];
        if let Some((_, what)) = parts.into_iter().find(|(has, _)| *has) {
            return Err(format!("`{}` {what}, which the nets do not model", pattern.name));
        }
    }
    Ok(())
}

/// The value of each parameter that is read, in words.
pub fn parameters(rules: &Rules) -> impl Iterator<Item = String> {
    let parameters = rules.parameters().filter(|(name, _)| rules.reads(name));
    parameters.map(|(name, value)| format!("while `{name}` is {}", Expr::Literal(value)))
}

/// What every answer takes for granted of the parameters and tables, as parts of its scope.
pub fn premises(rules: &Rules) -> Vec<String> {
    let tables = rules.tables().map(|(schema, _)| schema.name()).filter(|name| rules.reads(name));
    parameters(rules).chain(tables.map(|name| format!("while the table `{name}` does not change"))).collect()
}
