//! The policies, on series of scores.

use cep_adapt::policy::{self, Action, Auto, Never, Past, Periodic, Policy, Trend};
use proptest::{prelude::*, test_runner::RngSeed};
use serde::Deserialize;

fn actions(policy: &impl Policy, scores: &[f64]) -> Vec<Action> {
    let mut earlier = Vec::new();
    for &score in scores {
        let decision = policy.decide(score, &earlier);
        assert!(decision.reason().contains(&format!("{score:.3}")), "{decision:?}");
        earlier.push(Past::new(score, decision.action()));
    }
    earlier.iter().map(Past::action).collect()
}

#[derive(Clone, Copy, Debug, Deserialize)]
struct Parameters {
    k: usize,
    grace_n: usize,
    max_slope: f64,
    min_score: f64,
}

impl Parameters {
    fn trend(self) -> Trend {
        Trend::new().periods(self.k).grace(self.grace_n).max_slope(self.max_slope).min_score(self.min_score)
    }
}

#[test]
fn trend_gives_the_worked_answers() {
    #[derive(Deserialize)]
    struct Case {
        name: String,
        params: Parameters,
        scores: Vec<f64>,
        decisions: Vec<Action>,
    }
    let cases: Vec<Case> =
        include_str!("change-detector.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(cases.len(), 4);
    for case in cases {
        assert_eq!(actions(&case.params.trend(), &case.scores), case.decisions, "{}", case.name);
    }
}

/// Algorithm 1, line by line, with its counter and the normal equations.
fn algorithm_1_slow(Parameters { k, grace_n, max_slope, min_score }: Parameters, reports: &[f64]) -> Vec<Action> {
    let (mut scores, mut grace, mut sent) = (Vec::new(), -1, Vec::new());
    for &score in reports {
        scores.push(score);
        if scores.len() > k {
            scores.remove(0);
        }
        let pit_cond = score < min_score;
        let mut slope_cond = false;
        if grace >= 0 {
            grace -= 1;
        }
        if scores.len() > 2 {
            let sum =
                |term: fn(f64, f64) -> f64| scores.iter().enumerate().map(|(x, &y)| term(x as f64, y)).sum::<f64>();
            let (n, x) = (scores.len() as f64, sum(|x, _| x));
            slope_cond = (n * sum(|x, y| x * y) - x * sum(|_, y| y)) / (n * sum(|x, _| x * x) - x * x) < max_slope;
        }
        if (slope_cond && grace >= 0) || pit_cond {
            sent.push(Action::Optimise);
            grace = grace_n as i64;
        } else if slope_cond {
            sent.push(Action::Retrain);
            grace = grace_n as i64;
        } else {
            sent.push(Action::Noop);
        }
    }
    sent
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn trend_is_algorithm_1(
        (k, grace_n, max_slope, min_score) in (1..7_usize, 0..6_usize, -0.2..0.0, 0.0..0.3),
        scores in prop::collection::vec(0.0..1.0, 0..40),
    ) {
        let parameters = Parameters { k, grace_n, max_slope, min_score };
        prop_assert_eq!(actions(&parameters.trend(), &scores), algorithm_1_slow(parameters, &scores));
    }
}

#[test]
fn auto_notices_a_decline_too_slow_for_trend() {
    let sinking: Vec<f64> = (0..40).map(|period| 0.9 - 0.01 * f64::from(period)).collect();
    assert!(actions(&Trend::new(), &sinking).iter().all(|&action| action == Action::Noop));

    let by_level_alone = Auto::new().max_age(100);
    assert!(actions(&by_level_alone, &sinking)[..10].contains(&Action::Optimise));
    assert!(!actions(&by_level_alone, &[0.9; 40]).contains(&Action::Optimise));
}

#[test]
fn auto_renews_old_settings() {
    use Action::{Optimise, Retrain};
    assert_eq!(actions(&Auto::new().max_age(3), &[0.9; 6]), [Retrain, Retrain, Optimise, Retrain, Retrain, Optimise]);
}

#[test]
fn periodic_and_never_ignore_the_score() {
    use Action::{Noop, Retrain};
    let scores = [0.9, 0.0, 0.9, 0.9, -0.5, 0.9];
    assert_eq!(actions(&Periodic::every(3), &scores), [Noop, Noop, Retrain, Noop, Noop, Retrain]);
    assert_eq!(actions(&Never, &scores), [Noop; 6]);
}

#[test]
fn each_listed_name_is_a_policy() {
    assert!(policy::NAMES.iter().all(|name| policy::named(name).is_some()));
    assert!(policy::named("sometimes").is_none());
}
