//! The parts of the language that have no probability.

use cep_automata::automaton::Over;
use cep_core::expr::{Expr, Op};

use crate::{UncertaintyError, doubt::Doubt};

/// Refuses a pattern that reads something uncertain and uses one of them.
pub fn refuse_unweighable(doubt: Doubt<'_>) -> Result<(), UncertaintyError> {
    let types: Vec<_> = doubt.pattern.guards().map(|guard| guard.event_type.as_ref()).collect();
    let is_uncertain = doubt.is_any() || doubt.pattern.computed_key.iter().any(|part| doubt.expr(part, &types));
    let Some(part) = is_uncertain.then(|| unweighable(doubt)).flatten() else { return Ok(()) };
    let cause = format!("it reads uncertain events or values, and no probability is worked out for {part}");
    Err(UncertaintyError::unsupported(doubt.pattern, cause))
}

fn unweighable(Doubt { pattern, .. }: Doubt<'_>) -> Option<String> {
    let clauses = [
        (pattern.windowing.is_some(), "a `window`"),
        (pattern.throttle.is_some(), "`throttle`"),
        (!pattern.computed_key.is_empty(), "a computed key in `by`"),
        (pattern.compares_lists, "a comparison with a list"),
    ];
    let slots = pattern.slots.iter().filter_map(|slot| match &slot.over {
        Over::Recent(_, reach) if reach.is_trailing => Some("`trailing`"),
        Over::Recent(_, reach) if reach.span().is_none() => Some("`recent` by a number of events"),
        _ => slot.aggregate.keeps_readings().then_some("`stddev`, `percentile`, `median` or `collect`"),
    });
    // It could change between the event and the working out of a probability.
    let mut changing = None;
    for expression in pattern.expressions() {
        expression.walk(&mut |part| match part {
            Expr::Apply(Op::Call(function), _) if function.may_change() => {
                let name = function.access().map_or(function.name(), |access| access.name());
                changing = Some(format!("a table, a `param` or a function that may change, as `{name}` does"));
            }
            _ => {}
        });
    }
    let named = clauses.into_iter().filter_map(|(has, part)| has.then_some(part)).chain(slots).next();
    named.map(String::from).or(changing)
}
