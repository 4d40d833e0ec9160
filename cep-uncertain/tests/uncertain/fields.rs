//! The distributions of emitted fields.

use std::f64::consts::PI;

use cep_runtime::{Match, Options};
use cep_uncertain::{Method, Uncertainty};

use crate::support::{Run, assert_close, readings, rules, weigh};

#[track_caller]
fn check(found: &Match<'_>, expected: &[(&str, f64)]) {
    assert!(found.get("x.standard_error").is_missing(), "{found:?} was sampled");
    for (name, value) in expected {
        let number = found.get(name).as_f64().unwrap_or_else(|| panic!("no {name} in {found:?}"));
        assert!((number - value).abs() < 1e-5, "{name} is not {value} in {found:?}");
    }
}

#[test]
fn a_sum_of_normals_is_normal() {
    let found = weigh("normal(1, 2)", "match t: T{4} emit x = sum(t.v), n = count(t)", &[3.0; 4]);
    check(&found[0], &[("x", 8.0), ("x.sd", 4.0), ("x.q05", 1.420_585_5), ("x.q50", 8.0), ("x.q95", 14.579_414_5)]);
    assert_eq!((found[0].get("n"), found[0].fields().len()), (&4.into(), 6));
}

#[test]
fn a_field_is_given_that_the_match_is_real() {
    let rules = rules("event T { v: float error normal(0, 1) } pattern P { match T(v > 30) emit x = v }");
    let run =
        |method| Run::with(&rules, &Uncertainty::new().method(method), Options::default()).over(&readings([30.0]));
    check(
        &run(Method::Exact)[0],
        &[("x", 30.0 + (2.0 / PI).sqrt()), ("x.sd", (1.0 - 2.0 / PI).sqrt()), ("x.q50", 30.674_49)],
    );
    check(&run(Method::Cep2u)[0], &[("x", 30.0), ("x.sd", 1.0)]);
    check(&weigh("uniform(0, 4)", "match T(v > 9) emit x = v", &[10.0])[0], &[("x", 9.5), ("x.q05", 9.05)]);
    let found = weigh("normal(0, 1)", "match a: T then T(v > a.v) emit x = v", &[0.0; 2]);
    check(&found[0], &[("x", 1.0 / PI.sqrt()), ("x.sd", (1.0 - 1.0 / PI).sqrt())]);
}

#[test]
fn extremes_counts_and_truth_values_have_distributions() {
    let found = weigh("uniform(0, 1)", "match t: T{3} emit x = max(t.v)", &[1.0; 3]);
    check(&found[0], &[("x", 0.75), ("x.sd", 0.0375_f64.sqrt()), ("x.q50", 0.5_f64.cbrt())]);
    let found = weigh("normal(0, 1)", "match T emit x = count(recent(T(v > 0), 1h)), hot = v > -1", &[0.0; 5]);
    check(&found[4], &[("x", 2.0), ("x.sd", 1.0), ("x.q05", 0.0), ("x.q95", 4.0), ("hot.probability", 0.841_345)]);
    assert_eq!(found[4].get("hot"), &true.into());
    check(&weigh("exponential(2)", "match T emit x = v", &[0.0])[0], &[("x", -0.5), ("x.sd", 0.5)]);
}

#[test]
fn an_error_with_no_mean_gives_the_median() {
    let found = weigh("cauchy(0, 1)", "match T emit x = v", &[7.0]);
    check(&found[0], &[("x", 7.0), ("x.q95", 7.0 + (0.45 * PI).tan())]);
    assert!(found[0].get("x.sd").is_missing());
}

#[test]
fn a_field_that_is_not_linear_is_sampled() {
    let found = weigh("normal(0, 1)", "match T emit x = v * v", &[0.0]);
    let number = |name| found[0].get(name).as_f64().unwrap();
    assert!((number("x") - 1.0).abs() < 4.0 * number("x.standard_error"));
    assert_close(number("x.standard_error"), 0.014, 0.1);
}
