//! Lineages that are replaced by sampled worlds.

use cep_runtime::{Match, Options};
use cep_uncertain::Uncertainty;

use crate::{
    definition::printed,
    support::{Run, readings, rules},
};

/// With `EMIT` in the place of its last clauses.
const RISING: &str = "event T { v: float error normal(0, 1) }
                      pattern P { match a: T then b: T(v > a.v) then T(v > b.v) within 7s report ends EMIT }";

fn run(emit: &str, settings: Uncertainty) -> Run {
    Run::with(&rules(&RISING.replace("EMIT", emit)), &settings, Options::default())
}

/// The chance of a match at the last of eight like readings. Going back from it, the readings rise for `run` steps,
/// all below it, and then fall.
fn truth() -> f64 {
    (1..=6).map(|run: u32| f64::from(run) / (1..=run + 2).map(f64::from).product::<f64>()).sum()
}

#[test]
fn their_standard_error_is_honest() {
    let score = |seed| {
        let found = run("", Uncertainty::new().seed(seed).samples(1000)).over(&readings([0.0; 12])).pop().unwrap();
        assert_eq!(found.rows(), [10, 11, 12]);
        (found.probability().unwrap() - truth()) / found.standard_error().unwrap()
    };
    let scores: Vec<f64> = (0..100).map(score).collect();
    let [mean, square] = [1, 2].map(|power| scores.iter().map(|score| score.powi(power)).sum::<f64>() / 100.0);
    assert!(mean.abs() < 0.3 && (0.8..1.2).contains(&square.sqrt()), "{mean}, {square}");
}

#[test]
fn a_field_is_given_the_worlds_of_the_likeliest_match() {
    let found = run("emit top = v", Uncertainty::new()).over(&readings([0.0; 9])).pop().unwrap();
    let [mean, error] = ["top", "top.standard_error"].map(|name| found.get(name).as_f64().unwrap());
    // The mean of the greatest of three.
    assert!((mean - 1.5 / std::f64::consts::PI.sqrt()).abs() < 4.0 * error && error < 0.03, "{mean} ± {error}");
}

#[test]
fn a_restored_pattern_keeps_its_worlds_whatever_the_settings() {
    let (stream, mut before) = (readings([0.0; 14]), run("", Uncertainty::new()));
    stream[..10].iter().for_each(|reading| before.push(reading).unwrap());
    let mut after = run("", Uncertainty::new().seed(9).samples(600));
    after.matcher.load(before.matcher.snapshot().unwrap()).unwrap();
    before.found.clear();
    assert_eq!(printed(&after.over(&stream[10..])), printed(&before.over(&stream[10..])));
}

#[test]
fn a_low_confidence_asks_for_the_slow_exact_way() {
    let found = run("confidence 0.0001", Uncertainty::new()).over(&readings([0.0; 4]));
    let last: &Match<'_> = found.last().unwrap();
    assert!((last.probability().unwrap() - 0.25).abs() < 1e-6 && last.standard_error().is_none(), "{last:?}");
}
