//! Stated sampling errors cover the truth as often as they claim, also where equal readings meet in one result.

use cep_core::Event;
use cep_runtime::{Match, Options};
use cep_uncertain::Uncertainty;

use crate::support::{Run, above, event, rules};

const SEEDS: u32 = 200;
const READINGS: i32 = 12;
const DECLARATIONS: &str = "
    event T { x: float error normal(0, 1), y: float error normal(0, 1) }
    event U { x: float error normal(0, 1), y: float error normal(0, 1) }
    event L { a: float error laplace(0, 1), b: float error laplace(0, 1), c: float error laplace(0, 1), d: float error laplace(0, 1) }
    let far = x * x + y * y > 5";

/// The chance of `far`, which has to be sampled.
fn far() -> f64 {
    (-2.5_f64).exp()
}

/// Equal readings, all at one time, between an `S` and an `E`.
fn stream(types: &[&str]) -> Vec<Event> {
    let reading = |name: &&str| ["x", "y"].into_iter().fold(event(0, name), |event, field| event.with(field, 0.0));
    let readings = types.iter().cycle().take(READINGS as usize).map(reading);
    [event(0, "S")].into_iter().chain(readings).chain([event(0, "E")]).collect()
}

/// The shares of seeds for which the last match is within one and two stated errors of the truth.
fn coverage(body: &str, events: &[Event], truth: f64, read: fn(&Match<'_>) -> Option<(f64, f64)>) -> [f64; 2] {
    let rules = rules(&format!("{DECLARATIONS} pattern P {{ match {body} }}"));
    let score = |seed: u32| {
        let settings = Uncertainty::new().seed(seed.into()).samples(300);
        let found = Run::with(&rules, &settings, Options::default()).over(events);
        let (estimate, error) = read(found.last().unwrap()).unwrap_or_else(|| panic!("{body} was not sampled"));
        ((estimate - truth) / error).abs()
    };
    let scores: Vec<f64> = (0..SEEDS).map(score).collect();
    let shares = [1.0, 2.0].map(|most| scores.iter().filter(|&&it| it <= most).count() as f64 / f64::from(SEEDS));
    println!("{shares:?} {body}");
    shares
}

fn probability(found: &Match<'_>) -> Option<(f64, f64)> {
    found.probability().zip(found.standard_error())
}

/// 68% and 95%, give or take three deviations of a share of 200.
#[track_caller]
fn assert_calibrated([one, two]: [f64; 2]) {
    assert!((0.58..=0.78).contains(&one) && two >= 0.91, "{one} and {two}");
}

#[test]
fn of_events_that_are_passed_over() {
    let none = (1.0 - far()).powi(READINGS);
    assert_calibrated(coverage("S then no T(far) then E", &stream(&["T"]), none, probability));
    let events = &stream(&["T"])[..=READINGS as usize];
    assert_calibrated(coverage("S then T(far)", events, none / (1.0 - far()) * far(), probability));
}

#[test]
fn of_a_lineage_in_independent_groups() {
    let none = (1.0 - far()).powi(READINGS);
    assert_calibrated(coverage("no T(far) for 1s then E", &stream(&["T"]), none, probability));
    assert_calibrated(coverage("E(count(recent(T(far), 1s)) > 0)", &stream(&["T"]), 1.0 - none, probability));
    let events = [&stream(&["T", "U"])[..3], &[event(0, "E")]].concat();
    assert_calibrated(coverage("no T(far) then no U(far) then E", &events, (1.0 - far()).powi(2), probability));
}

#[test]
fn of_a_sequence() {
    let reading = ["a", "b", "c", "d"].into_iter().fold(event(0, "L"), |event, field| event.with(field, 0.0));
    let body = "L(a + b + c + d > 0) then L(a + b + c + d > 0) then L(a + b + c + d > 0) select any";
    assert_calibrated(coverage(body, &vec![reading; 3], 0.125, probability));
}

#[test]
fn of_an_alarm_where_it_is_a_bound() {
    let some = 1.0 - (1.0 - far()).powi(READINGS);
    let [one, two] = coverage("T(far) then E within 1s report ends", &stream(&["T"]), some, probability);
    assert!((0.68..0.95).contains(&one) && two >= 0.95, "{one} and {two}");
}

#[test]
fn of_an_emitted_mean() {
    let mean = |found: &Match<'_>| found.get("f").as_f64().zip(found.get("f.standard_error").as_f64());
    assert_calibrated(coverage("T(x > 0) emit f = x * y", &stream(&["T"])[..2], 0.0, mean));
}

#[test]
fn a_pair_says_when_it_has_sampled() {
    // Exact second readings make steps of the integrand, and these are too many to integrate.
    let text = "event A { v: float error normal(0, 1) } event B { v: float, p: probability }
                pattern P { match a: A then B(v > a.v) }";
    let value = |index: i32| f64::from(index) / 100.0;
    let offers =
        (0..150).map(|index| event(1, "B").with("v", value(index)).with("p", if index < 149 { 1e-4 } else { 1.0 }));
    let events: Vec<_> = [event(0, "A").with("v", 0.0)].into_iter().chain(offers).collect();
    let found = Run::with(&rules(text), &Uncertainty::new().samples(200), Options::default()).over(&events).remove(0);
    // The last takes it if the first is under its value, and none of those above the first has happened.
    let below = |index: i32| if index < 0 { 0.0 } else { above(-value(index)) };
    let truth: f64 = (0..150).map(|index| (below(index) - below(index - 1)) * 0.9999_f64.powi(149 - index)).sum();
    assert!((found.probability().unwrap() - truth).abs() < 3.0 * found.standard_error().unwrap());
}
