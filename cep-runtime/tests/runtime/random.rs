//! The matcher against its twin, on random rules and streams. `PROPTEST_CASES=20000` runs more of them.

use std::cell::{Cell, RefCell};

use cep_automata::{Rules, plan::Way};
use cep_core::Event;
use cep_runtime::{Matcher, Options};
use proptest::{
    prelude::*,
    test_runner::{Config, TestCaseResult, TestError, TestRunner},
};

use crate::{
    drive::Trial,
    generate, seeded,
    twin::{self, Expected, Given},
};

/// Judges so many trials. Those that the compiler refuses, that take the twin more than `effort` steps, or that
/// `judge` rejects are replaced by others.
fn check(
    config: Config,
    rules: impl Strategy<Value = String>,
    events: impl Strategy<Value = Vec<Event>>,
    effort: u64,
    judge: impl Fn(&Trial<'_>, &Expected) -> TestCaseResult,
) {
    let trials = (events, rules, any::<bool>());
    let config =
        Config { max_shrink_iters: 20_000, max_shrink_time: 4_000, max_global_rejects: 30 * config.cases, ..config };
    let result = TestRunner::new(config).run(&trials, |(mut events, text, closes)| {
        let mut rules = Rules::parse(&text).map_err(|_| TestCaseError::reject("the compiler refuses the rules"))?;
        let mut given = Given::parse(&text);
        if let Ok(schema) = rules.table("Tops") {
            given.fill("Tops", generate::TOPS);
            rules = rules.with_table(schema.rows(&given.rows["Tops"])?)?;
        }
        let matcher = Matcher::new(&rules, Options::default());
        events.retain(|event| !event.get("v").is_list() || matcher.check(event.into()).is_ok());
        let trial = Trial { rules: &rules, events: &events, closes };
        let expected = twin::run(&given, &events, trial.end(), effort);
        judge(&trial, &expected.ok_or_else(|| TestCaseError::reject("too much for the twin"))?)
    });
    if let Err(TestError::Fail(difference, (events, text, closes))) = &result {
        let row = |(row, event): (usize, &Event)| {
            let fields: Vec<_> = event.fields().map(|(name, value)| format!("{name}={value}")).collect();
            format!("{row}: {}s {}\n", event.time().as_nanos() / 1_000_000_000, fields.join(" "))
        };
        panic!("{text}{}closes: {closes}\n{difference}", (1..).zip(events).map(row).collect::<String>());
    }
    result.unwrap();
}

/// The rest need rules that these seldom are, and have a test of their own.
fn ways_for_sequences() -> impl Iterator<Item = Way> {
    Way::ALL.into_iter().filter(|&way| way != Way::Sliding)
}

#[test]
fn every_way_agrees_with_the_twin_on_short_streams() {
    let ways_that_matched = RefCell::new(Vec::new());
    check(seeded(150), generate::rules(), generate::events(0..=32, usize::MAX), 5_000, |trial, expected| {
        let ways = trial.check(&expected.matches).map_err(TestCaseError::fail)?;
        ways_that_matched.borrow_mut().extend((!expected.matches.is_empty()).then_some(ways));
        Ok(())
    });
    let ways = ways_that_matched.into_inner();
    assert!(ways.len() > seeded(150).cases as usize / 5, "too few trials have matches to show anything");
    assert!(ways_for_sequences().all(|way| ways.concat().contains(&way)), "a way never found a match");
}

/// Only long streams make the matcher sweep its memory and reuse the ids of keys.
#[test]
fn every_way_agrees_with_the_twin_on_long_streams() {
    let (config, ways) = (seeded(150), RefCell::new(Vec::new()));
    let events = prop_oneof![generate::events(600..=1_500, 20), generate::events(600..=1_500, 400)];
    check(Config { cases: config.cases / 6 + 1, ..config }, generate::rules(), events, 15_000, |trial, expected| {
        prop_assume!(expected.matches.len() >= 10);
        ways.borrow_mut().extend(trial.check(&expected.matches).map_err(TestCaseError::fail)?);
        Ok(())
    });
    let untried: Vec<_> = ways_for_sequences().filter(|way| !ways.borrow().contains(way)).collect();
    assert_eq!(untried, []);
}

#[test]
fn windows_throttles_and_look_backs_agree_with_the_twin() {
    let (config, matched) = (seeded(200), RefCell::new(Vec::new()));
    let judge = |trial: &Trial<'_>, expected: &Expected| {
        let ways = trial.check(&expected.matches).map_err(TestCaseError::fail)?;
        matched.borrow_mut().extend((!expected.matches.is_empty()).then_some(ways));
        Ok(())
    };
    check(
        config.clone(),
        generate::rich_rules(),
        generate::with_lists(generate::events(0..=48, usize::MAX)),
        5_000,
        judge,
    );
    let matched_as = |way| matched.borrow().iter().filter(|ways| ways.contains(&way)).count();
    assert!(
        matched_as(Way::Window) > 20 && matched_as(Way::Sliding) > 10,
        "too few trials have matches to show anything"
    );
    check(
        Config { cases: config.cases / 12, ..config },
        generate::rich_rules(),
        generate::events(600..=1_200, 200),
        15_000,
        judge,
    );
}

/// The first list makes a pattern change its plan, and maybe its strategy, with partial matches under way.
#[test]
fn lists_that_come_in_the_middle_of_a_stream_agree_with_the_twin() {
    let events = generate::with_lists(generate::events(10..=60, usize::MAX));
    check(seeded(100), generate::exclusive_steps(), events, 50_000, |trial, expected| {
        trial.check(&expected.matches).map(drop).map_err(TestCaseError::fail)
    });
}

/// Partial matches are filed only once a key has many.
#[test]
fn indexed_joins_agree_with_the_twin_on_crowded_keys() {
    let config = seeded(150);
    let config = Config { cases: config.cases / 3 + 1, ..config };
    let events = || generate::events(200..=260, usize::MAX);
    let events = prop_oneof![3 => events(), 1 => generate::with_lists(events())];
    check(config, generate::joins(), events, 2_000_000, |trial, expected| {
        prop_assume!(!expected.matches.is_empty());
        for way in [Way::Chain, Way::Merged, Way::Runs] {
            trial.check_restoring(way, 150, &expected.matches).map_err(TestCaseError::fail)?;
        }
        trial.check_expired(&expected.expired).map_err(TestCaseError::fail)
    });
}

#[test]
fn bounds_on_having_lose_no_match() {
    // Real numbers of either sign, whose sums round.
    let with_w = |event: Event| {
        let w = event.get("v").as_f64().map(|v| v / 10.0 - 0.2);
        event.with("w", w)
    };
    let events = generate::events(20..=60, usize::MAX).prop_map(move |events| events.into_iter().map(with_w).collect());
    check(seeded(150), generate::loops(), events, 200_000, |trial, expected| {
        prop_assume!(!expected.matches.is_empty());
        trial.check_restoring(Way::Merged, 25, &expected.matches).map_err(TestCaseError::fail)
    });
}

#[test]
fn partial_matches_expire_as_the_twin_says() {
    let with_expiries = Cell::new(0);
    check(seeded(300), generate::rules(), generate::events(0..=48, usize::MAX), 5_000, |trial, expected| {
        prop_assume!(!expected.expired.is_empty());
        with_expiries.update(|count| count + u32::from(expected.expired.values().any(|all| !all.is_empty())));
        trial.check_expired(&expected.expired).map_err(TestCaseError::fail)
    });
    assert!(with_expiries.get() > seeded(300).cases / 5, "too few trials have expiries to show anything");
}
