//! Fields and types with a probability for each value.

use cep_core::{Batch, Event, Time};
use cep_runtime::{Match, Matcher, Options};

use crate::support::{Run, assert_close, event, exact_chance, refusal, rules};

const WITH_REST: &str =
    r#"event Frame { label: text one of ("cat": cat, "dog": dog, "none": 1 - cat - dog), cat: float, dog: float }"#;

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
        (r#"event T { k: text one of ("a": 0.5, "b": 0.6) }"#.to_owned(), "sum to 1.1, not 1\n --> <rules>:1:19"),
        (format!("{LABELLED} pattern P {{ match Frame by label }}"), "split by `label`"),
        (
            r#"event T { p: float error normal(0, 1), k: text likeliest of ("a": p, "b": 1 - p) }"#.to_owned(),
            "`likeliest of` cannot read an uncertain field",
        ),
        (format!("{typed} pattern P {{ match Frame }}"), "no true event is a `Frame`"),
        (format!("{typed} event Car {{ p: probability }}"), "`Car`, which has uncertain fields of its own"),
    ] {
        assert!(refusal(&text).contains(message), "{}", refusal(&text));
    }
}

#[test]
fn what_is_left_of_one_may_be_rounded_away_or_read_a_missing_probability() {
    let text = |label| format!(r#"{WITH_REST} pattern P {{ match Frame(label = "{label}") }}"#);
    for (cat, dog, expected) in [
        (Some(0.6667), Some(0.3334), [0.6667 / 1.0001, 0.0]),
        (Some(0.67), Some(0.34), [0.67 / 1.01, 0.0]),
        (Some(0.7), None, [0.7, 0.3]),
        (None, None, [1.0, 0.0]),
    ] {
        let stream = vec![event(0, "Frame").with("label", "cat").with("cat", cat).with("dog", dog); 4];
        for (label, expected) in ["cat", "none"].into_iter().zip(expected) {
            assert_close(exact_chance(&text(label), &stream), expected, 1e-12);
        }
    }
    let refusal = Run::new(&text("cat")).push(&frame(0, [0.7, 0.32, 0.0])).unwrap_err();
    assert_eq!(refusal.to_string(), r#"field `label`: the probability of "none" is from 0 to 1, not -0.02"#);
}

#[test]
fn a_value_that_is_not_listed_gets_a_warning() {
    for (body, expected) in [
        (r#"Frame(label = "cta")"#, Some(r#""cta" is not among the values of `label`; did you mean "cat"?"#)),
        (r#"a: Frame then Frame(a.label in ("dog", "owl"))"#, Some(r#""owl" is not among the values of `label`"#)),
        (r#"Frame("none" != label)"#, None),
        (r#"Sign(label = "owl")"#, None),
    ] {
        let rules = rules(&format!("{WITH_REST} pattern P {{ match {body} within 1s }}"));
        assert_eq!(rules.warnings().first().map(|it| it.message()), expected, "{body}");
    }
}

#[test]
fn as_read_a_field_or_a_type_is_its_likeliest_value() {
    let typed = r#"{ type: text one of ("Cat": cat, "Dog": dog, "Fox": fox), cat: float, dog: float, fox: float }"#;
    let (of_frames, of_any) = (format!("event Frame {typed}"), format!("event {typed}"));
    let chances = [[0.5, 0.3, 0.2], [0.1, 0.6, 0.3], [0.4, 0.4, 0.2], [0.1, 0.1, 0.8]];
    for (declaration, read_as, body, expected) in [
        (LABELLED, "Frame", r#"Frame(label = "cat")"#, &[1, 3, 5][..]),
        (LABELLED, "Frame", r#"event(label = "dog")"#, &[2]),
        (LABELLED, "Sign", r#"event(label = "dog")"#, &[]),
        (LABELLED, "Frame", "a: Frame then Frame(label = a.label)", &[1, 3, 3, 5]),
        (LABELLED, "Frame", "Frame{3} by label", &[1, 3, 5]),
        (WITH_REST, "Frame", r#"Frame(label = "none")"#, &[4]),
        (&of_frames, "Frame", "Cat then no Dog then Fox", &[3, 4]),
        (&of_frames, "Frame", r#"event(type = "Dog" or count(recent(Fox, 9s)) = 1)"#, &[2, 5]),
        (&of_any, "Fox", "Cat then Dog", &[1, 2]),
    ] {
        // A model holds its rules as text.
        let as_read = rules(rules(&format!("{declaration} pattern P {{ match {body} }}")).as_read().source());
        assert!(!as_read.is_uncertain());
        let frames = (0..).zip(chances).map(|(second, chances)| frame(second, chances));
        let (mut matcher, mut rows) = (Matcher::new(&as_read, Options::default()), Vec::new());
        for frame in frames.chain([event(4, "Frame").with("label", "cat")]) {
            let sink = &mut |found: Match<'_>| rows.extend(found.rows());
            matcher.push((&frame.with_type(read_as)).into(), sink).unwrap();
        }
        assert_eq!(rows, expected, "{body}");
    }
}
