//! The matcher against its twin, on random rules and streams. `PROPTEST_CASES=20000` runs more of them.

use std::cell::RefCell;

use cep_automata::{Rules, matcher::Way, syntax};
use cep_core::Event;
use proptest::{
    prelude::*,
    test_runner::{Config, TestError, TestRunner},
};

use crate::{drive::Trial, generate, seeded, twin};

/// Runs trials, but for those that the compiler refuses or that take the twin more than `effort` steps.
/// Gives the ways that found matches.
fn check(config: Config, events: impl Strategy<Value = Vec<Event>>, effort: u64) -> Vec<Way> {
    let cases = config.cases as usize;
    let ways_that_matched = RefCell::new(Vec::new());
    let trials = (events, generate::rules(), any::<bool>());
    let result = TestRunner::new(Config { max_shrink_iters: 20_000, max_shrink_time: 4_000, ..config }).run(
        &trials,
        |(events, text, closes)| {
            let Ok(rules) = Rules::parse(&text) else { return Ok(()) };
            let trial = Trial { rules: &rules, events: &events, closes };
            let Some(expected) = twin::run(&syntax::parse(&text)?, &events, trial.end(), effort) else { return Ok(()) };
            let ways = trial.check(&expected).map_err(TestCaseError::fail)?;
            ways_that_matched.borrow_mut().extend((!expected.is_empty()).then_some(ways));
            Ok(())
        },
    );
    if let Err(TestError::Fail(difference, (events, text, closes))) = &result {
        let row = |(row, event): (usize, &Event)| {
            let fields: Vec<_> = event.fields().map(|(name, value)| format!("{name}={value}")).collect();
            format!("{row}: {}s {}\n", event.time().as_nanos() / 1_000_000_000, fields.join(" "))
        };
        panic!("{text}{}closes: {closes}\n{difference}", (1..).zip(events).map(row).collect::<String>());
    }
    result.unwrap();

    let ways_that_matched = ways_that_matched.into_inner();
    println!("{} of {cases} trials had matches", ways_that_matched.len());
    assert!(ways_that_matched.len() > cases / 5, "too few trials have matches to show anything");
    ways_that_matched.concat()
}

#[test]
fn every_way_agrees_with_the_twin_on_short_streams() {
    let ways = check(seeded(150), generate::events(0..=32, usize::MAX), 5_000);
    assert!(Way::ALL.iter().all(|way| ways.contains(way)), "a way never found a match");
}

/// Only long streams make the matcher sweep its memory and reuse the ids of keys.
#[test]
fn every_way_agrees_with_the_twin_on_long_streams() {
    let config = seeded(150);
    let events = prop_oneof![generate::events(0..=2_500, 20), generate::events(0..=2_500, 700)];
    check(Config { cases: config.cases / 50 + 1, ..config }, events, 30_000);
}
