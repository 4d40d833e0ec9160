//! Errors that readings share.

use cep_core::{Event, Value};

use crate::support::{Run, above, assert_close, event, exact_chance, refusal};

const BIASED: &str = "event T { v: float error normal(0, 1) bias normal(0, 2) by sensor, sensor: text }";

fn readings(value: f64, sensors: impl IntoIterator<Item = impl Into<Value>>) -> Vec<Event> {
    (0..).zip(sensors).map(|(second, sensor)| event(second, "T").with("v", value).with("sensor", sensor)).collect()
}

#[test]
fn a_bias_does_not_average_out_but_the_biases_of_many_sensors_do() {
    let text = format!("{BIASED} pattern P {{ match t: T{{25}} select strict having avg(t.v) > 30 }}");
    assert_close(exact_chance(&text, &readings(31.0, ["a"; 25])), above(-1.0 / 4.04_f64.sqrt()), 1e-9);
    assert_close(exact_chance(&text, &readings(31.0, 0..25)), above(-1.0 / 0.2_f64.sqrt()), 1e-9);
}

#[test]
fn it_cancels_in_a_difference_however_the_key_is_spelled() {
    let text = format!("{BIASED} pattern P {{ match a: T then T(v > a.v + 1) }}");
    assert_close(exact_chance(&text, &readings(0.0, [Value::from("12"), 12.into()])), above(0.5_f64.sqrt()), 1e-9);
    assert_close(exact_chance(&text, &readings(0.0, ["a", "b"])), above(0.1_f64.sqrt()), 1e-9);
}

#[test]
fn steps_that_read_one_event_each_still_share_it() {
    // Sheppard's formula for the orthant of three normal variables, here with a correlation of 0.8.
    let expected = 0.125 + 3.0 * 0.8_f64.asin() / (4.0 * std::f64::consts::PI);
    for clauses in ["select any", "select strict within 9s report ends", "select strict report ends", ""] {
        let text = format!("{BIASED} pattern P {{ match T(v > 0) then T(v > 0) then T(v > 0) {clauses} }}");
        assert_close(exact_chance(&text, &readings(0.0, ["a"; 3])), expected, 1e-6);
    }
}

#[test]
fn so_do_the_events_that_a_match_passes_over() {
    let found =
        Run::new(&format!("{BIASED} pattern P {{ match T(v > 0) then T(v > 0) }}")).over(&readings(0.0, ["a"; 3]));
    let skips = found.iter().find(|found| found.rows() == [1, 3]).unwrap();
    assert_close(skips.probability().unwrap(), 0.125 - 0.8_f64.asin() / (4.0 * std::f64::consts::PI), 1e-6);
}

#[test]
fn a_reading_far_from_the_bound_is_still_weighed() {
    let text = "event T { v: float bias normal(0, 3) by type bias normal(0, sd) by sensor, sensor: text, sd: float }
                pattern P { match T(v > 0) }";
    let stream: Vec<_> = readings(-15.0, ["a"; 8]).into_iter().map(|event| event.with("sd", 4.0)).collect();
    assert_close(exact_chance(text, &stream), above(3.0), 1e-9);
}

#[test]
fn a_bias_needs_its_key() {
    let mut run = Run::new(&format!("{BIASED} pattern P {{ match T(v > 0) }}"));
    let error = run.push(&event(0, "T").with("v", 1.0)).unwrap_err();
    assert_eq!(error.to_string(), "field `v`: its bias is shared by `sensor`, which is missing");
    run.push(&event(0, "T")).unwrap();
    assert!(refusal("event T { v: float bias normal(0, 2) }").contains("this bias has no key to share it by"));
    assert!(refusal("event T { v: float bias normal(0, -2) by type }").contains("negative"));
    assert!(refusal("event T { v: float bias laplace(0, s) by type, s: float }").contains("needs fixed parameters"));
}
