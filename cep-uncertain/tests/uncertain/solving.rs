//! Each means of solving, against values that are known in closed form.

use std::f64::consts::{E, PI};

use cep_runtime::Options;
use cep_uncertain::Uncertainty;

use crate::support::{Run, above, assert_close, event, readings, rules, weigh};

#[track_caller]
fn check(error: &str, shape: &str, values: &[f64], expected: f64) {
    let found = weigh(error, &format!("match {shape} select strict confidence 0"), values);
    let [found] = &found[..] else { panic!("{error}, {shape}: {found:?}") };
    assert_eq!(found.standard_error(), None, "{error}, {shape} was sampled");
    let probability = found.probability().unwrap();
    assert!((probability - expected).abs() <= 1e-6 * expected, "{error}, {shape}: {probability:e}, not {expected:e}");
}

#[test]
fn every_distribution_has_its_tail() {
    // The true value is above 0 when the error is under the reading.
    for (error, reading, expected) in [
        ("normal(1, 2)", 3.0, 1.0 - above(1.0)),
        ("uniform(-1, 3)", 0.0, 0.25),
        ("triangular(0, 4, 1)", 1.0, 0.25),
        ("laplace(0, 2)", -2.0, 0.5 / E),
        ("cauchy(0, 1)", 1.0, 0.75),
        ("gumbel(0, 1)", 0.0, 1.0 / E),
        ("student_t(0, 1, 2)", 1.0, 0.5 + 0.5 / 3_f64.sqrt()),
        ("exponential(2)", 0.5, 1.0 - 1.0 / E),
        ("gamma(2, 1)", 1.0, 1.0 - 2.0 / E),
        ("weibull(2, 3)", 3.0, 1.0 - 1.0 / E),
        ("lognormal(0, 1)", E, 1.0 - above(1.0)),
        ("beta(2, 1)", 0.5, 0.25),
    ] {
        check(error, "T(v > 0)", &[reading], expected);
        check(error, "T(not v <= 0)", &[reading], expected);
        check(error, "a: T then T(v > a.v)", &[reading; 2], 0.5);
    }
    check("exponential(1)", "a: T then T(v > a.v + 2)", &[0.0; 2], 0.5 / (E * E));
    check("cauchy(0, 1)", "a: T then T(v + a.v > 2)", &[0.0; 2], 0.25);
}

#[test]
fn tails_keep_their_relative_accuracy() {
    check("normal(0, 1)", "T(v > 30)", &[0.0], above(30.0));
    check("normal(0, 1)", "T(v < -20 or v > 20)", &[0.0], 2.0 * above(20.0));
    check("normal(0, 1)", "T(v > 12 and v < 12.01)", &[0.0], above(12.0) - above(12.01));
    check("normal(0, 1)", "a: T{2} having max(a.v) > 15", &[0.0; 2], 2.0 * above(15.0));
    check("normal(0, 1)", "a: T(v > 10) then T(v > a.v)", &[0.0; 2], above(10.0).powi(2) / 2.0);
    check("uniform(0, 1)", "a: T{5} having sum(a.v) < 0.001", &[1.0; 5], 1e-15 / 120.0);
    let text = "event T { v: float error normal(0, 1) } pattern P { match S then no T(v > 0) then E confidence 0 }";
    let found = Run::new(text).over(&[event(0, "S"), event(1, "T").with("v", 9.0), event(2, "E")]);
    assert_close(found[0].probability().unwrap(), above(9.0), 1e-9);
}

#[test]
fn normal_plus_uniforms_agrees_with_simpsons_rule_far_into_the_tail() {
    let text = "event T { n: float error normal(0, 1), u: float error uniform(-1, 1), w: float error uniform(-1, 1) }";
    for bound in [0.5, 2.0, 5.0, 9.0, 20.0] {
        let reading = event(0, "T").with("n", 0.0).with("u", 0.0).with("w", 0.0);
        let found =
            Run::new(&format!("{text} pattern P {{ match T(n + u + w > {bound}) confidence 0 }}")).over(&[reading]);
        // The two uniform errors add up to a triangle from -2 to 2.
        let height = |step: i32| {
            let x = f64::from(step) / 2000.0;
            f64::from(2 + 2 * step.rem_euclid(2)) * (2.0 - x.abs()) / 4.0 * above(bound - x)
        };
        assert_close(found[0].probability().unwrap(), (-4000..=4000).map(height).sum::<f64>() / 6000.0, 1e-8);
    }
}

#[test]
fn a_long_sum_of_uniforms_is_still_exact() {
    // The Edgeworth series, whose next term is about 1e-6 here.
    let expected = above(0.5) + (-0.125_f64).exp() / (2.0 * PI).sqrt() * (-1.2 / 75.0 / 24.0) * (0.125 - 1.5);
    let found = weigh("uniform(-1, 1)", "match a: T{75} having sum(a.v) > 2.5 select strict", &[0.0; 75]);
    assert_close(found[0].probability().unwrap(), expected, 2e-5);
}

#[test]
fn chains_are_integrated() {
    for (count, factorial) in [(3, 6.0), (4, 24.0), (5, 120.0)] {
        for error in ["normal(0, 1)", "uniform(0, 1)"] {
            check(error, &format!("T then T(v > prev.v){{{}}}", count - 1), &vec![0.0; count], 1.0 / factorial);
        }
    }
}

#[test]
fn conditions_that_are_not_linear_are_exact_in_few_dimensions() {
    check("normal(0, 1)", "T(v * v > 4)", &[0.0], 2.0 * above(2.0));
    check("normal(0, 1)", "T((v - 0.3) * (v - 0.3) < 0.000001)", &[0.0], above(0.299) - above(0.301));
    check("normal(0, 1)", "T(sqrt(v) < 1)", &[0.0], 0.5 - above(1.0));
    check("normal(0, 1)", "T(round(v) = 1)", &[0.0], above(0.5) - above(1.5));
    check("uniform(0, 1)", "a: T then T(v * a.v < 0.5)", &[1.0; 2], 0.5 + 0.5 * 2_f64.ln());
    check("uniform(0, 1)", "a: T then T(v / a.v > 2)", &[1.0; 2], 0.25);
}

#[test]
fn what_is_sampled_is_seeded_and_has_an_honest_error() {
    let rules = rules(
        "event T { v: float error normal(0, 1) }
         pattern P { match a: T then b: T then T(v * v + a.v * a.v < 2 and b.v > 8 and b.v * b.v > v * a.v)
                     select strict confidence 0 }",
    );
    let run = |seed| {
        Run::with(&rules, &Uncertainty::new().seed(seed).samples(2000), Options::default())
            .over(&readings([0.0; 3]))
            .remove(0)
    };
    let expected = (1.0 - 1.0 / E) * above(8.0);
    let scores: Vec<f64> = (0..30)
        .map(run)
        .map(|found| (found.probability().unwrap() - expected) / found.standard_error().unwrap())
        .collect();
    let spread = (scores.iter().map(|score| score * score).sum::<f64>() / 30.0).sqrt();
    assert!((0.6..1.5).contains(&spread), "{scores:?}");
    assert!(run(1).standard_error().unwrap() < 0.02 * expected);
    assert_eq!(run(1).probability(), run(1).probability());
}

#[test]
fn under_next_the_events_between_must_not_interfere() {
    let found = weigh("normal(0, 1)", "match a: T then T(v > a.v)", &[0.0; 4]);
    for (rows, expected) in [([1, 2], 1.0 / 2.0), ([1, 3], 1.0 / 6.0), ([1, 4], 1.0 / 12.0)] {
        assert_close(found.iter().find(|found| found.rows() == rows).unwrap().probability().unwrap(), expected, 1e-8);
    }
}

#[test]
fn a_step_that_is_less_likely_than_the_confidence_still_counts_beside_others() {
    let found = weigh("normal(0, 1)", "match T(v > 0) or T(v < -3.8)", &[0.0]);
    assert_close(found[0].probability().unwrap(), 0.5 + above(3.8), 1e-9);
}

#[test]
fn an_error_of_zero_is_an_exact_reading() {
    assert!(weigh("normal(0, 0)", "match T(v > 30)", &[30.0]).is_empty());
    check("normal(1, 0)", "T(v >= 30)", &[31.0], 1.0);
    check("normal(0, 1)", "a: T having a.v = v", &[31.0], 1.0);
}
