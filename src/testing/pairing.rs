//! Pairs the matches of one pattern with those that a test expects.

use cep_automata::syntax::ExpectedMatch;
use cep_core::expr::Comparison;

use super::report::Difference;
use crate::{Match, Time, Value};

const PROBABILITY: &str = "probability";

/// The difference, if there is one, and a match that it is about.
pub(super) fn compare(
    expected: &[&ExpectedMatch],
    actual: &[&Match<'_>],
    start: Time,
) -> Option<(Difference, ExpectedMatch)> {
    let mut owners = vec![None; actual.len()];
    let mut lacking = vec![0; expected.len()];
    for (index, wanted) in expected.iter().enumerate() {
        let claim = |_: &u32| claim(index, expected, actual, &mut owners, &mut vec![false; actual.len()]);
        lacking[index] = wanted.count - (0..wanted.count).take_while(claim).count() as u32;
    }
    let is_listed_in_full = expected.iter().any(|wanted| wanted.count > 0);
    let is_forbidden = |found: &Match<'_>| expected.iter().any(|wanted| wanted.count == 0 && fits(found, wanted));
    let is_unwanted = |index: usize| is_forbidden(actual[index]) || is_listed_in_full && owners[index].is_none();
    let is_unmet = |index: usize| match expected[index].count {
        0 => actual.iter().any(|found| fits(found, expected[index])),
        _ => lacking[index] > 0,
    };
    let missing = (0..expected.len()).find(|&index| lacking[index] > 0).map(|index| expected[index].clone());
    let odd_one = missing.or_else(|| (0..actual.len()).find(|&it| is_unwanted(it)).map(|it| described(actual[it])))?;
    let written = |it: &ExpectedMatch| it.written(start).to_string();
    let difference = Difference {
        pattern: odd_one.pattern.clone(),
        expected: (0..expected.len()).map(|index| (written(expected[index]), !is_unmet(index))).collect(),
        actual: (0..actual.len()).map(|index| (written(&described(actual[index])), !is_unwanted(index))).collect(),
        why: None,
    };
    Some((difference, odd_one))
}

/// Finds an expectation one more match. One that leaves fields out may hold the only match that fits another, so it
/// may be asked to take a different one: Kuhn's augmenting paths.
fn claim(
    index: usize,
    expected: &[&ExpectedMatch],
    actual: &[&Match<'_>],
    owners: &mut [Option<usize>],
    is_tried: &mut [bool],
) -> bool {
    let is_candidate = |place: usize| fits(actual[place], expected[index]);
    let free = (0..actual.len()).find(|&place| owners[place].is_none() && is_candidate(place));
    let found = free.or_else(|| {
        (0..actual.len()).filter(|&place| is_candidate(place)).find(|&place| match owners[place] {
            Some(owner) if owner != index && !std::mem::replace(&mut is_tried[place], true) => {
                claim(owner, expected, actual, owners, is_tried)
            }
            _ => false,
        })
    });
    found.map(|place| owners[place] = Some(index)).is_some()
}

fn fits(found: &Match<'_>, wanted: &ExpectedMatch) -> bool {
    let agrees = |(name, value): &(crate::Text, Value)| match found.probability().filter(|_| *name == PROBABILITY) {
        Some(probability) => (probability - value.to_number()).abs() <= 1e-3,
        None => is_same(found.get(name), value),
    };
    wanted.fields.iter().all(agrees)
        && wanted.time.is_none_or(|time| time == found.time())
        && wanted.rows.as_ref().is_none_or(|rows| *rows == found.rows())
}

fn is_same(actual: &Value, wanted: &Value) -> bool {
    match (actual, wanted.as_f64()) {
        (Value::Float(actual), Some(wanted)) => (actual - wanted).abs() <= 1e-9 * wanted.abs().max(1e-3),
        _ if actual.is_list() || wanted.is_list() => {
            let (items, wanted_items) = (actual.items(), wanted.items());
            actual.is_list() == wanted.is_list()
                && items.len() == wanted_items.len()
                && items.iter().zip(wanted_items).all(|(item, wanted)| is_same(item, wanted))
        }
        _ if wanted.is_missing() => actual.is_missing(),
        _ => Comparison::Equal.apply(actual, wanted) == Some(true),
    }
}

/// The expectation that says all about a match.
fn described(found: &Match<'_>) -> ExpectedMatch {
    let all = ExpectedMatch::new(found.pattern()).at(found.time()).rows(found.rows());
    let all = found.key().chain(found.fields()).fold(all, |all, (name, value)| all.with(name, value.clone()));
    found.probability().into_iter().fold(all, |all, chance| all.with(PROBABILITY, (chance * 1e3).round() / 1e3))
}
