//! Probabilities that were rounded when they were written, and so need not sum to exactly 1.

use cep_core::{
    Value,
    expr::{Expr, Scope},
};

/// However many and coarse the probabilities of a field's values are, their sum may be off by no more than this.
const MAX_ROUNDING: f64 = 0.05;
/// What arithmetic in single precision may leave.
const TRACE: f64 = 1e-6;

/// Whether rounding explains how far their sum is from 1: half a unit for each, in the last of two to four places,
/// and no more than `most` in all.
pub fn sums_to_one(row: &[f64], most: f64) -> bool {
    let ends_at = |unit: &f64| row.iter().all(|value| (value / unit - (value / unit).round()).abs() < 1e-9);
    // Only ties in every number reach the bound, so `0.7, 0.29` is taken for a slip.
    let half_unit = [1e-2, 1e-3].into_iter().find(ends_at).map_or(0.5e-4, |unit| 0.499 * unit);
    (row.iter().sum::<f64>() - 1.0).abs() <= (half_unit * row.len() as f64).min(most) + 1e-12
}

/// The probabilities of a field's values in an event, of which a missing one is 0. None if all are missing.
pub fn of_classes(classes: &[(Expr, Expr)], event: &impl Scope) -> Result<Option<Vec<f64>>, String> {
    let tidy = |number: f64| (number * 1e9).round() / 1e9;
    let refusal = |index: usize, shown| format!("the probability of {} is from 0 to 1, not {shown}", classes[index].0);
    let (mut all, mut is_given) = (Vec::with_capacity(classes.len()), false);
    for (index, (_, probability)) in classes.iter().enumerate() {
        let given = probability.evaluate(event);
        is_given |= !given.is_missing();
        match if given.is_missing() { Some(0.0) } else { given.as_f64() } {
            Some(number) if number <= 1.0 + TRACE => all.push(number),
            _ => return Err(refusal(index, Expr::Literal(given))),
        }
    }
    // What is left of 1, as in `1 - a - b`, is negative if the others were rounded up.
    let is_remainder = (all.iter().sum::<f64>() - 1.0).abs() <= TRACE;
    let negative = all.iter().copied().enumerate().find(|(_, number)| *number < -TRACE);
    all.iter_mut().for_each(|number| *number = number.max(0.0));
    match (negative, !is_given || sums_to_one(&all, MAX_ROUNDING)) {
        (None, true) => Ok(is_given.then_some(all)),
        (Some(_), true) if is_remainder => Ok(Some(all)),
        (Some((index, number)), _) => Err(refusal(index, Expr::Literal(Value::from(tidy(number))))),
        (None, false) => Err(format!("the probabilities of its values sum to {}, not 1", tidy(all.iter().sum()))),
    }
}
