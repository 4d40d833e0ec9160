//! Fields and types with a probability for each value.

use cep_core::{Batch, Event, Time};
use cep_runtime::Match;

use crate::support::{Run, assert_close, event, exact_chance, refusal};

const LABELLED: &str =
    r#"event Frame { label: text one of ("cat": cat, "dog": dog, "fox": fox), cat: float, dog: float, fox: float }"#;

fn frame(second: i64, [cat, dog, fox]: [f64; 3]) -> Event {
    event(second, "Frame").with("cat", cat).with("dog", dog).with("fox", fox)
}

#[test]
fn the_values_of_one_event_exclude_each_other() {
    let stream = [frame(0, [0.5, 0.3, 0.2]), frame(1, [0.1, 0.6, 0.3])];
    for (shape, expected) in [
        (r#"Frame(label = "dog")"#, 0.6),
        (r#"Frame(label = "cat" and label = "dog")"#, 0.0),
        (r#"Frame(label in ("cat", "fox"))"#, 0.4),
        (r#"Frame(contains(label, "o"))"#, 0.9),
        ("a: Frame then Frame(label = a.label)", 0.05 + 0.18 + 0.06),
        ("a: Frame{2} having count(distinct a.label) = 2", 0.71),
    ] {
        assert_close(exact_chance(&format!("{LABELLED} pattern P {{ match {shape} }}"), &stream), expected, 1e-12);
    }
    let both = r#"pattern Cat { match Frame(label = "cat") } pattern Dog { match Frame(label = "dog") }
                  pattern Both { match Cat then Dog within 0s }"#;
    assert!(Run::new(&format!("{LABELLED} {both}")).over(&stream).iter().all(|found| found.pattern() != "Both"));
}

#[test]
fn an_emitted_one_is_the_likeliest_given_the_match() {
    let text = format!(r#"{LABELLED} pattern P {{ match Frame(label != "cat") emit animal = label }}"#);
    let found = Run::new(&text).over(&[frame(0, [0.5, 0.3, 0.2])]).remove(0);
    assert_eq!(found.get("animal"), &"dog".into());
    assert_close(found.get("animal.probability").as_f64().unwrap(), 0.6, 1e-12);
}

#[test]
fn a_type_is_one_of_several_whatever_it_was_read_as() {
    let classes = r#"{ type: text one of ("Car": car, "Truck": 1 - car), car: float }"#;
    for (name, read_as) in [("Frame", Some("Frame")), ("", None), ("", Some("Truck"))] {
        let reading = |second| Event::new(Time::from_secs(second)).with("type", read_as).with("car", 0.7);
        let stream = Vec::from_iter((0..5).map(reading));
        for (body, expected) in [("Car", 0.7), ("Car or Truck", 1.0), ("Truck then Car report ends", 0.7 * 0.3)] {
            let text = format!("event {name} {classes} pattern P {{ match {body} within 1s }}");
            assert_close(exact_chance(&text, &stream), expected, 1e-12);
        }
    }
}

#[test]
fn probabilities_must_sum_to_one_but_for_rounding() {
    let text = format!(r#"{LABELLED} pattern P {{ match Frame(label = "cat") }}"#);
    assert_close(exact_chance(&text, &[frame(0, [0.33; 3])]), 1.0 / 3.0, 1e-12);
    assert_eq!(exact_chance(&text, &[event(0, "Frame").with("label", "cat")]), 1.0);
    for (bad, message) in [
        (frame(9, [0.5, 0.3, 0.1]), "field `label`: the probabilities of its values sum to 0.9, not 1"),
        (frame(9, [0.6, 0.5, -0.1]), r#"field `label`: the probability of "fox" is from 0 to 1, not -0.1"#),
    ] {
        let batch: Batch = [&frame(0, [1.0, 0.0, 0.0]); 5].into_iter().chain([&bad]).collect();
        let refusal = Run::new(&text).matcher.push_batch(&batch, 0..6, &mut |_: Match<'_>| {}).unwrap_err();
        assert_eq!((refusal.index, refusal.error.to_string().as_str()), (5, message));
    }
}

#[test]
fn what_has_no_sound_meaning_is_refused() {
    let typed = r#"event Frame { type: text one of ("Car": 0.5, "Bus": 0.5) }"#;
    for (text, message) in [
        (
            r#"event T { k: text one of ("a": 0.5, "b": 0.6) }"#.to_owned(),
            "field `T.k`: the probabilities of its values sum to 1.1",
        ),
        (format!("{LABELLED} pattern P {{ match Frame by label }}"), "split by `label`"),
        (format!("{typed} pattern P {{ match Frame }}"), "no true event is a `Frame`"),
        (format!("{typed} event Car {{ p: probability }}"), "`Car`, which has uncertain fields of its own"),
    ] {
        assert!(refusal(&text).contains(message), "{}", refusal(&text));
    }
}
