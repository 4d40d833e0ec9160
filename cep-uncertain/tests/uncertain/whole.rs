//! An uncertain `int` is the reading minus the error, rounded.

use cep_runtime::{Match, Options};
use cep_uncertain::Uncertainty;

use crate::support::{Run, above, assert_close, event, rules};

/// The matches by the fast ways and by the symbolic one.
fn both_ways(error: &str, body: &str, readings: &[i64]) -> [Vec<Match<'static>>; 2] {
    let rules = rules(&format!("event T {{ n: int error {error} }} pattern P {{ match {body} }}"));
    let events: Vec<_> = (0..).zip(readings).map(|(second, &n)| event(second, "T").with("n", n)).collect();
    [false, true].map(|lists| Run::with(&rules, &Uncertainty::new(), Options::default().expired(lists)).over(&events))
}

/// Checks the match from the first reading to the last.
#[track_caller]
fn check(error: &str, body: &str, readings: &[i64], expected: f64) {
    for found in both_ways(error, body, readings) {
        let spans = |found: &&Match<'_>| found.rows()[0] == 1 && found.rows().last() == Some(&(readings.len() as u64));
        let found = found.iter().find(spans).map_or((0.0, None), |it| (it.probability().unwrap(), it.standard_error()));
        assert!(
            (found.0 - expected).abs() <= 1e-7 * expected && found.1.is_none(),
            "{body}: {found:?}, not {expected}"
        );
    }
}

/// The chance that a standard normal error rounds to `k`.
fn cell(k: i32) -> f64 {
    above(f64::from(k.abs()) - 0.5) - above(f64::from(k.abs()) + 0.5)
}

#[test]
fn conditions_that_agree_on_whole_numbers_have_one_probability() {
    for condition in [
        "n > 100",
        "n >= 101",
        "n > 100.9",
        "not n <= 100",
        "2 * n - 1 > 200",
        "-n < -100",
        "n / 100 >= 1.01",
        "n * n > 10000",
        "floor(n) > 100",
    ] {
        check("normal(0, 1)", &format!("T({condition})"), &[100], above(0.5));
    }
    for condition in ["n = 101", "n in (101, 101.5)", "n > 100 and n < 102", "abs(n - 101) < 1", "n / 10 = 10.1"] {
        check("normal(0, 1)", &format!("T({condition})"), &[100], cell(1));
    }
    check("normal(0, 1)", "T(n != 100)", &[100], 1.0 - cell(0));
    check("normal(0, 1)", "T(n > 100 and n < 101) confidence 0", &[100], 0.0);
    check("normal(0, 1)", "T(n = 100.5) confidence 0", &[100], 0.0);
    check("normal(0, 1)", "T(n = 120) confidence 0", &[100], cell(20));
    check("normal(0, 1)", "T(n / 100 >= 0.07)", &[7], above(-0.5));
    check("normal(0, 1)", "t: T{2} having max(t.n) / 100 >= 0.07", &[7, 7], 1.0 - above(0.5).powi(2));
}

#[test]
fn rounding_can_reach_further_than_the_error() {
    check("uniform(-0.6, 0.6)", "T(n >= 101)", &[100], 0.1 / 1.2);
    check("normal(0.7, 0)", "T(n <= 99)", &[100], 1.0);
    check("uniform(-0.4, 0.4)", "T(n = 100)", &[100], 1.0);
}

#[test]
fn readings_can_be_equal() {
    let tie: f64 = (-12..=12).map(|k| cell(k).powi(2)).sum();
    for selection in ["next", "any"] {
        for (condition, expected) in
            [("n = a.n", tie), ("n > a.n", (1.0 - tie) / 2.0), ("n - a.n >= 0", (1.0 + tie) / 2.0)]
        {
            check("normal(0, 1)", &format!("a: T then T({condition}) select {selection}"), &[5, 5], expected);
        }
    }
    // Forty coins, of which more than half fall heads.
    let half = (1..=20).map(|k| f64::from(2 * k - 1) / f64::from(2 * k)).product::<f64>();
    check("uniform(-1.5, 0.5)", "t: T{40} having avg(t.n) > 0.5 select strict", &[0; 40], (1.0 - half) / 2.0);
    // Three dice.
    let die = "uniform(-3.5, 2.5)";
    check(die, "t: T{3} having sum(t.n) = 10", &[3; 3], 27.0 / 216.0);
    check(die, "t: T{3} having avg(t.n) >= 5", &[3; 3], 20.0 / 216.0);
    check(die, "t: T{3} having count(distinct t.n) = 3", &[3; 3], 120.0 / 216.0);
    check(die, "T then T(n > prev.n){2} select strict", &[3; 3], 20.0 / 216.0);
    check(die, "a: T then T(n > a.n)", &[3; 3], 35.0 / 216.0);
}

#[test]
fn an_emitted_one_has_whole_quantiles() {
    let [found, _] = both_ways("uniform(-3.5, 2.5)", "T(n > 2) emit x = n, half = n / 2", &[3]);
    let spread = 1.25_f64.sqrt();
    for (name, expected) in
        [("x", 4.5), ("x.sd", spread), ("x.q05", 3.0), ("x.q95", 6.0), ("half", 2.25), ("half.q05", 1.5)]
    {
        assert_close(found[0].get(name).as_f64().unwrap(), expected, 1e-9);
    }
    let [found, _] = both_ways("cauchy(0, 1)", "T emit x = n", &[7]);
    assert_eq!(["x", "x.q05", "x.q95"].map(|name| found[0].get(name).as_f64()), [7.0, 1.0, 13.0].map(Some));
}

#[test]
fn too_many_values_are_sampled() {
    let [found, _] = both_ways("cauchy(0, 1000)", "a: T then T(n > a.n) select any", &[0, 2000]);
    assert!((found[0].probability().unwrap() - 0.75).abs() < 4.0 * found[0].standard_error().unwrap());
}
