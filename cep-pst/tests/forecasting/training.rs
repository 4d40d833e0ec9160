//! What training learns, and what it refuses.

use std::{ops::ControlFlow, sync::mpsc};

use cep_automata::Rules;
use cep_core::{Batch, Column, Span, TimeUnit};
use cep_pst::{Features, Goal, Method, Settings, TrainError, Trainer};
use rand::RngExt;

use crate::harness::{FULL, Run, random, series, tanks, trainer};

fn picked(texts: &[&str]) -> Features {
    Features::Picked(texts.iter().map(|text| (*text).to_owned()).collect())
}

#[test]
fn a_learned_alphabet_beats_picked_bands_which_beat_none() {
    let history = [tanks(8000, 1)];
    let mcc =
        |features| trainer(FULL, "4").features(features).fit_batches(&history).unwrap().validation().mcc().unwrap();
    let (none, bands, learned) = (mcc(Features::None), mcc(picked(&["level > 30", "level > 50"])), mcc(Features::Auto));
    assert!(none + 0.1 < bands && bands + 0.1 < learned, "{none} {bands} {learned}");
}

#[test]
fn probabilities_and_intervals_match_a_known_process() {
    // Each event is a six with chance 1/6, so the wait for one is geometric.
    let mut random = random(3);
    let dice = series((0..30_000).map(|_| random.random_range(1..=6)));
    for (horizon, is_exact) in [("5", true), ("5s", false)] {
        let model =
            trainer("pattern Six { match event(x = 6) }", horizon).fit_batches(std::slice::from_ref(&dice)).unwrap();
        assert_eq!(model.is_exact(), is_exact);
        let mut run = Run::new(&model);
        run.push(&dice, 0..200);
        let error: f64 = run.forecasts().map(|f| (f.probability() - (1.0 - (5.0_f64 / 6.0).powi(5))).abs()).sum();
        assert!(error / 200.0 < 0.02, "{horizon}: {error}");
        assert!(run.forecasts().filter(|forecast| forecast.eta().events() == (1..=4)).count() > 180);
    }
}

#[test]
fn with_few_matches_validation_keeps_the_tree_small() {
    let mut random = random(4);
    let mut history = tanks(800, 1);
    for index in 0..30 {
        let noise: Column = (0..history.len()).map(|_| random.random::<f64>()).collect();
        history = history.with_column(&format!("noise{index}"), noise).unwrap();
    }
    let model = trainer(FULL, "4").fit_batches(&[history]).unwrap();
    assert!(model.settings().leaves() <= 8, "{:?}", model.settings());
    assert!(model.fields().contains(&"level"));
}

#[test]
fn a_required_precision_or_recall_holds_on_new_data() {
    let stream = tanks(8000, 2);
    let score = |goal| {
        let mut run = Run::new(&trainer(FULL, "6").goal(goal).fit_batches(&[tanks(12_000, 1)]).unwrap());
        run.push(&stream, 0..stream.len());
        run.log.forecaster.score(run.matcher.clock())
    };
    let (precise, thorough) = (score(Goal::Precision(0.98)), score(Goal::Recall(0.99)));
    assert!(precise.precision() > Some(0.96) && precise.recall() > Some(0.4), "{:?}", precise.precision());
    assert!(thorough.recall() > Some(0.97) && thorough.precision() < precise.precision());
}

#[test]
fn leaves_and_forecasts_read_as_conditions() {
    let rules = "pattern Top { match event(x * 2 >= 38) }";
    let sawtooth = series((0..2000).map(|n| n % 20));
    let model = trainer(rules, "3")
        .features(picked(&["x >= 16", "x = 19"]))
        .fit_batches(std::slice::from_ref(&sawtooth))
        .unwrap();
    let conditions: Vec<_> = model.conditions().iter().map(|leaf| (leaf.to_string(), leaf.rate())).collect();
    assert_eq!(conditions[0], ("(x >= 16) and not (x = 19)".to_owned(), 1.0));
    assert_eq!(conditions.len(), 3);

    let mut run = Run::new(&model);
    run.push(&sawtooth, 0..17);
    let explanation = run.forecasts().last().unwrap().explain();
    assert!(explanation.starts_with("state 0: no partial match\nthis event: "), "{explanation}");
    assert!(explanation.contains("; (x >= 16) and not (x = 19)"), "{explanation}");

    let learned = trainer(rules, "3").ignore(["x"]).fit_batches(&[sawtooth]).unwrap();
    assert!(learned.task().fields().is_empty());
    assert!(
        learned.conditions()[0].to_string().starts_with("time since last match >= 17s"),
        "{:?}",
        learned.conditions()
    );
}

#[test]
fn weekdays_are_learned_and_huge_numbers_do_no_harm() {
    // Day 3 after the epoch was a Sunday.
    let event = |hour: i64| {
        let is_busy = hour / 24 % 7 == 3 && hour * hour % 11 < 6;
        serde_json::json!({ "time": hour * 3600, "busy": is_busy, "x": if hour % 5 == 0 { -1e300 } else { 1e300 } })
    };
    let model = trainer("pattern Busy { match event(busy) }", "1").fit((0..24 * 70).map(event)).unwrap();
    assert!(model.validation().mcc() > Some(0.7));
    assert!(
        model.conditions().iter().any(|leaf| leaf.to_string().contains("weekday (UTC) = Sun")),
        "{:?}",
        model.conditions()
    );
}

#[test]
fn training_is_repeatable_and_sorts_a_hosts_events() {
    let events: Vec<_> = (0..400).map(|n| serde_json::json!({ "time": n, "x": n * 7 % 23 })).collect();
    let trainer = trainer("pattern Top { match event(x > 20) }", "2");
    let bytes = trainer.fit(&events).unwrap().to_bytes().unwrap();
    assert_eq!(bytes, trainer.fit(events.iter().rev()).unwrap().to_bytes().unwrap());
}

#[test]
fn a_hosts_time_may_have_any_name_and_unit() {
    let events = (0..400).map(|n| serde_json::json!({ "at": n, "x": n * 7 % 23 }));
    let trainer = trainer("pattern Top { match event(x > 20) }", "2").time_field("at").time_unit(TimeUnit::Millis);
    assert_eq!(trainer.fit(events).unwrap().history(), Span::from_millis(399));
}

#[test]
fn progress_rises_to_one_and_can_cancel_at_any_point() {
    let history = [tanks(600, 1)];
    let stopping_at = |last: usize| {
        let ((sender, shares), mut calls) = (mpsc::channel(), 0);
        let trainer = trainer(FULL, "4").method(Method::Auto).on_progress(move |progress| {
            sender.send(progress.share()).unwrap();
            calls += 1;
            if calls == last { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        (trainer.fit_batches(&history), Vec::from_iter(shares.try_iter()))
    };
    let (model, shares) = stopping_at(0);
    assert!(model.is_ok() && shares.len() > 10 && shares.is_sorted(), "{shares:?}");
    assert_eq!((shares[0], shares[shares.len() - 1]), (0.0, 1.0));
    for last in 1..=shares.len() {
        let (model, earlier) = stopping_at(last);
        assert!(matches!(model, Err(TrainError::Cancelled)) && earlier == shares[..last]);
    }
}

#[test]
fn each_refusal_says_why_and_what_to_do() {
    let refusal =
        |trainer: Trainer, history: &Batch| trainer.fit_batches(std::slice::from_ref(history)).unwrap_err().to_string();
    let (full, history) = (|| trainer(FULL, "4"), tanks(1000, 1));
    let first = full().settings(Settings::default()).fit_batches(std::slice::from_ref(&history)).unwrap();
    let successor = |rules: &str| Trainer::for_task(&Rules::parse(rules).unwrap(), first.task());
    let cases = [
        (refusal(successor(FULL).ignore(["noise"]), &history), "must keep its pattern, goal and features"),
        (refusal(successor(FULL).goal(Goal::F1), &history), "must keep its pattern, goal and features"),
        (refusal(successor(&FULL.replace("90", "80")), &history), "must keep its pattern, goal and features"),
        (refusal(successor(FULL), &series([0])), "no field `level` for the task's features"),
        (refusal(full(), &Batch::default()), "saw 0 events"),
        (
            refusal(full(), &tanks(20, 1)),
            "saw 20 events in the training data, and learning needs at least 30; train on more",
        ),
        (refusal(full(), &tanks(50, 1)), "has no match in 50 training events"),
        (refusal(full(), &tanks(130, 1)), "has only 4 matches"),
        (refusal(trainer(FULL, "100"), &history), "use a shorter horizon"),
        (
            refusal(trainer("pattern P { match event(x > 0) }", "1ms"), &series([0, 1].repeat(50))),
            "use a longer horizon",
        ),
        (refusal(trainer(&FULL.replace("level", "levl"), "4"), &history), "did you mean `level`?"),
        (refusal(full().ignore(["nois"]), &history), "no field `nois` to ignore; the events have `level`, `noise`"),
        (refusal(full().features(picked(&["depth > 1"])), &history), "no field `depth` for the feature `depth > 1`"),
        (refusal(full().features(picked(&["noise"])).ignore(["noise"]), &history), "is to be ignored"),
        (refusal(full().pattern("Empty"), &history), "no pattern `Empty`; the rules have `Full`"),
        (refusal(trainer("pattern A { match Fill } pattern B { match Drain }", "4"), &history), "`A`, `B`"),
        (refusal(full().goal(Goal::Recall(1.5)), &history), "at most 1"),
    ];
    for (message, expected) in cases {
        assert!(message.contains(expected), "{message}");
    }
}
