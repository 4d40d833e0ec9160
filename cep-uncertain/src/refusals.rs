//! The parts of the language that have no probability.

use cep_automata::automaton::{Aggregate, Over};
use cep_core::expr::{Expr, Op};

use crate::{
    UncertaintyError,
    doubt::{Doubt, Types},
};

/// Refuses a pattern that reads something uncertain and uses one of them.
pub fn refuse_unweighable(doubt: Doubt<'_>) -> Result<(), UncertaintyError> {
    let types: Vec<_> = doubt.pattern.guards().map(|guard| guard.event_type.as_ref()).collect();
    let is_uncertain = doubt.is_any() || doubt.pattern.computed_key.iter().any(|part| doubt.expr(part, &types));
    let Some(part) = is_uncertain.then(|| unweighable(doubt, &types)).flatten() else { return Ok(()) };
    let cause = format!("it reads uncertain events or values, and no probability is worked out for {part}");
    Err(UncertaintyError::unsupported(doubt.pattern, cause))
}

fn unweighable(doubt: Doubt<'_>, types: &Types<'_>) -> Option<String> {
    let pattern = doubt.pattern;
    let clauses = [
        (pattern.windowing.is_some(), "a `window`"),
        (pattern.throttle.is_some(), "`throttle`"),
        (pattern.computed_key.iter().any(|part| doubt.expr(part, types)), "a key that is computed from them"),
        (pattern.compares_lists, "a comparison with a list"),
    ];
    let slots = pattern.slots.iter().filter_map(|slot| match &slot.over {
        // There would be no telling how far back it reaches.
        Over::Recent(guard, reach) if reach.span().is_none() && (doubt.guard(guard) || doubt.key_end()) => {
            Some("a look-back by a number of events, if it is in doubt which events those are")
        }
        _ => matches!(slot.aggregate, Aggregate::Collect | Aggregate::CollectDistinct).then_some("`collect`"),
    });
    let named = clauses.into_iter().filter_map(|(has, part)| has.then_some(part)).chain(slots).next();
    named.map(String::from).or_else(|| changing(doubt, types))
}

/// A table or the like that could change between an event and the working out of its probability.
fn changing(doubt: Doubt<'_>, types: &Types<'_>) -> Option<String> {
    let (pattern, mut found) = (doubt.pattern, None);
    let mut look_in = |expression: &Expr, is_late: bool| {
        expression.walk(&mut |part| match part {
            Expr::Apply(Op::Call(function), _) if function.may_change() && (is_late || doubt.expr(part, types)) => {
                let name = function.access().map_or(function.name(), |access| access.name());
                let place = if is_late {
                    "in an aggregate, or in an absence or a look-back that reads a step"
                } else {
                    "of an uncertain value"
                };
                found = Some(format!("`{name}`, which may change, {place}"));
            }
            _ => {}
        });
    };
    pattern.expressions().for_each(|expression| look_in(expression, false));
    let joined = pattern.guards().skip(pattern.steps.len()).map(|guard| &guard.condition).filter(|it| !it.is_local());
    joined.chain(pattern.slots.iter().map(|slot| &slot.argument)).for_each(|expression| look_in(expression, true));
    found
}
