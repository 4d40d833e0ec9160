//! Cases with known answers.

use cep_discovery::Algorithm;

use crate::{
    case::{Answer, Case, answer},
    every_algorithm,
};

fn worked_cases() -> impl Iterator<Item = Case> {
    include_str!("cases.jsonl").lines().map(|line| serde_json::from_str(line).unwrap())
}

fn solve(case: &Case, algorithm: Algorithm, threads: usize) -> Answer {
    let findings = case.discovery().algorithm(algorithm).threads(threads).run(&case.cut(&case.history())).unwrap();
    assert!(findings.incomplete().is_none(), "{} by {algorithm}", case.name);
    answer(&findings)
}

/// Traces of one attribute.
pub fn of_values(traces: impl IntoIterator<Item = Vec<String>>) -> Case {
    let traces = traces.into_iter().map(|trace| trace.into_iter().map(|value| vec![Some(value)]).collect()).collect();
    Case { attributes: vec!["v".into()], traces, support: 1.0, ..Case::default() }
}

fn only(cells: impl IntoIterator<Item = String>) -> Answer {
    Answer::from([cells.into_iter().map(|cell| vec![cell]).collect()])
}

#[test]
fn every_algorithm_solves_the_worked_cases() {
    for case in worked_cases() {
        for (algorithm, threads) in every_algorithm() {
            // The sixteen designs take seconds each on the larger synthetic cases.
            let is_large = case.expected.as_ref().unwrap().len() > 16;
            if !(is_large && matches!(algorithm, Algorithm::Composed(_))) {
                assert_eq!(Some(solve(&case, algorithm, threads)), case.expected, "{} by {algorithm}", case.name);
            }
        }
    }
}

#[test]
#[ignore = "needs PORTENT_DATA"]
fn the_cluster_traces_give_the_recorded_answers() {
    let cases: Vec<Case> = Case::recorded().into_iter().filter(|case| case.expected.is_some()).collect();
    assert_eq!(cases.len(), 5);
    for case in cases {
        let composed = Algorithm::Composed(Default::default());
        for (algorithm, threads) in [(Algorithm::Auto, 1), (Algorithm::ByLength, 2), (composed, 1)] {
            assert_eq!(Some(solve(&case, algorithm, threads)), case.expected, "{} by {algorithm}", case.name);
        }
    }
}

#[test]
#[ignore = "needs PORTENT_DATA"]
fn fifty_events_at_length_five_give_434_queries() {
    let mut case = Case::recorded().into_iter().find(|case| case.name.contains("201x50")).unwrap();
    case.max_length = Some(5);
    let found = solve(&case, Algorithm::Auto, 1);
    assert_eq!(found.len(), 434);
    assert_eq!(solve(&case, Algorithm::ByLength, 2), found);
}

#[test]
fn both_fast_searches_agree_on_the_synthetic_experiment() {
    for (iterations, seed) in [(20, 1), (50, 1)] {
        let case = Case::synthetic(iterations, seed);
        let found = solve(&case, Algorithm::ByTrace, 1);
        assert!(!found.is_empty());
        assert_eq!(solve(&case, Algorithm::ByLength, 1), found);
    }
}

#[test]
fn values_that_look_like_syntax_are_values() {
    let values = ["$x0", "_", "a b", "$x0", "=", ""].map(String::from);
    let case = of_values([values.to_vec(), values.to_vec()]);
    for (algorithm, threads) in every_algorithm() {
        assert_eq!(solve(&case, algorithm, threads), only(values.iter().map(|value| format!("={value}"))));
    }
}

#[test]
fn twelve_variables_work() {
    let twice = |prefix: &'static str| (0..24).map(move |event| format!("{prefix}{}", event % 12));
    let case = of_values([twice("a").collect(), twice("b").collect()]);
    assert_eq!(solve(&case, Algorithm::Auto, 1), only(twice("$x")));

    let trace = |prefix| vec![twice(prefix).take(12).map(Some).collect::<Vec<_>>(); 2];
    let attributes = twice("field").take(12).collect();
    let case = Case { attributes, traces: vec![trace("a"), trace("b")], support: 1.0, ..Case::default() };
    let expected = Answer::from([vec![twice("$x").take(12).collect(); 2]]);
    assert_eq!(solve(&case, Algorithm::Auto, 1), expected);
    assert_eq!(solve(&case, Algorithm::Composed(Default::default()), 1), expected);
}

#[test]
fn a_long_common_run_is_found_without_listing_its_parts() {
    let common = || (0..80).map(|step| format!("step{step}"));
    let noisy =
        |trace: usize| common().enumerate().flat_map(|(at, step)| [step, format!("noise{trace}.{at}")]).collect();
    let case = of_values((0..4).map(noisy));
    assert_eq!(solve(&case, Algorithm::Auto, 1), only(common().map(|step| format!("={step}"))));
}

#[test]
fn support_is_exact() {
    for (support, count, needed) in [(0.28, 25, 7), (0.07, 100, 7), (0.281, 25, 8), (1.0, 3, 3), (1e-300, 3, 1)] {
        let mut case =
            of_values((0..count).map(|trace| vec![if trace < needed { "hit".into() } else { trace.to_string() }]));
        case.support = support;
        let findings = case.discovery().run(&case.cut(&case.history())).unwrap();
        assert_eq!(findings.min_support(), needed);
        assert!(answer(&findings).is_superset(&only(["=hit".into()])));
    }
}
