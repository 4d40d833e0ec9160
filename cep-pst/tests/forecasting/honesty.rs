//! What keeps forecasts and their scores from flattering: censoring, keys that stop, alerts, and findings about the columns.

use cep_core::{Batch, Column, Event, Span, Time};
use cep_pst::{Alerting, Features, Method, Score};
use rand::RngExt;

use crate::harness::{FULL, METHODS, Run, Step, random, series, tanks, trainer};

/// A case opens each minute and has two quick steps. One in five then escalates, after up to ten hours. The others stop,
/// or if `closes`, are closed after fifty.
fn cases(count: i64, closes: bool) -> Batch {
    let (mut random, mut events) = (random(5), Vec::new());
    for case in 0..count {
        let mut add = |minutes: i64, name: &str| events.push((case + minutes, case, name.to_owned()));
        add(0, "Open");
        add(2, "Work");
        match random.random_bool(0.2) {
            true => add(random.random_range(3..600), "Escalate"),
            false if closes => add(3000, "Close"),
            false => {}
        }
    }
    events.retain(|&(minute, ..)| minute < count);
    events.sort();
    let event = |(minute, case, name): (i64, i64, String)| {
        Event::new(Time::from_secs(60 * minute)).with_type(name).with("case", case)
    };
    events.into_iter().map(event).collect::<Vec<_>>().iter().collect()
}

/// The mean forecast when a case opens, and the score of all.
fn at_opening(rules: &str, method: Method, events: &Batch) -> (f64, Score, Option<Span>) {
    let model = trainer(rules, "5").method(method).fit_batches(std::slice::from_ref(events)).unwrap();
    let mut run = Run::new(&model);
    run.push(events, 0..events.len());
    let types = events.column("type").unwrap();
    let is_opening = |row: u64| types.get(row as usize - 1).as_str() == Some("Open");
    let openings: Vec<f64> = run.forecasts().filter(|it| is_opening(it.row())).map(|it| it.probability()).collect();
    let mean = openings.iter().sum::<f64>() / openings.len() as f64;
    (mean, run.log.forecaster.score(run.matcher.clock()), model.task().inferred_idle())
}

#[test]
fn misses_that_settle_late_do_not_raise_the_forecasts() {
    // Of the cases that are settled, half have escalated.
    let (events, rules) =
        (cases(4000, true), "pattern P { match Escalate  by case  until type in (\"Close\", \"Escalate\")  idle 7d }");
    for method in METHODS {
        let (mean, score, idle) = at_opening(rules, method, &events);
        assert!((mean - 0.2).abs() < 0.04 && idle.is_none(), "{method}: {mean}");
        let [counted, settled] = [&score, &score.settled()].map(|it| it.average_precision().unwrap());
        assert!(score.counts_open() && counted < 0.35 && settled > counted + 0.1, "{method}: {counted} {settled}");
    }
}

#[test]
fn keys_that_stop_for_good_are_noticed() {
    for method in METHODS {
        let (mean, score, idle) = at_opening("pattern P { match Escalate  by case }", method, &cases(4000, false));
        assert!((mean - 0.2).abs() < 0.04, "{method}: {mean}");
        assert_eq!(idle, Some(Span::from_hours(12)));
        assert!(score.unscored() < score.scored() / 4, "{score:?}");
    }
    assert_eq!(trainer(FULL, "4").fit_batches(&[tanks(1000, 1)]).unwrap().task().inferred_idle(), None);
}

#[test]
fn no_idle_is_inferred_that_would_cut_matches_off() {
    // The few cases that come back are just those that match.
    let steps = (0..3000).flat_map(|case| {
        let back = (case % 50 == 0).then_some((case + 200 + case % 700, case, "Back"));
        (0..4).map(move |minute| (case + minute, case, "Work")).chain(back)
    });
    let mut steps: Vec<_> = steps.collect();
    steps.sort_unstable();
    let events: Vec<_> = (steps.into_iter())
        .map(|(minute, case, name)| Event::new(Time::from_secs(60 * minute)).with_type(name).with("case", case))
        .collect();
    let model = trainer("pattern P { match Back  by case }", "2").fit_batches(&[events.iter().collect()]).unwrap();
    assert_eq!(model.task().inferred_idle(), Some(Span::from_days(1)));
}

#[test]
fn a_cool_down_outlasts_the_end_of_its_key() {
    let stream = series([0, 1, 2].repeat(100));
    let model =
        trainer("pattern P { match event(x = 2)  until x = 2 }", "1").fit_batches(std::slice::from_ref(&stream));
    let mut run = Run::new(&model.unwrap());
    run.log.forecaster.set_alerting(Alerting { threshold: None, cool_down: Span::from_secs(100) });
    run.push(&stream, 0..300);
    assert_eq!(Vec::from_iter(run.forecasts().filter(|it| it.is_alert()).map(|it| it.row())), [2, 104, 206]);
}

#[test]
fn alerts_are_scored_as_an_operator_sees_them() {
    // `x` is 1 for the two events before a match, which is 2.
    let training = series([0, 0, 0, 0, 1, 1, 2].repeat(40));
    let model = trainer("pattern P { match event(x = 2) }", "2").features(Features::Picked(vec!["x = 1".into()]));
    let model = model.fit_batches(&[training]).unwrap();
    // A warned incident of two matches, two false alerts, an incident with no warning, and one that is warned of late.
    let stream = series([0, 1, 1, 2, 2, 0, 1, 0, 1, 0, 0, 0, 2, 0, 1, 2, 0, 0, 0]);
    let run = |cool_down| {
        let mut run = Run::new(&model);
        run.log.forecaster.set_alerting(Alerting { threshold: Some(0.3), cool_down: Span::from_secs(cool_down) });
        run.log.forecaster.keep_outcomes();
        run.push(&stream, 0..stream.len());
        let alerts = Vec::from_iter(run.forecasts().filter(|it| it.is_alert()).map(|it| it.row() - 1));
        (alerts, run.log.forecaster.score(run.matcher.clock()), run)
    };
    let (alerts, score, mut first) = run(0);
    assert_eq!(alerts, [1, 6, 8, 14]);
    assert_eq!((score.incidents(), score.incidents_warned(), score.lead_time()), (3, 2, Some(Span::from_secs(1))));
    assert_eq!((score.false_alerts(), score.alert_precision()), (2, Some(0.5)));
    assert!((score.false_alerts_per_day().unwrap() - 2.0 * 86_400.0 / 18.0).abs() < 1e-6);
    // "The same as before" is positive at events 3, 4, 5, 12, 13, 15 and 16, and right at 3 and 13.
    assert!((score.baseline_mcc().unwrap() - (2.0 * 5.0 - 5.0 * 5.0) / 70.0).abs() < 1e-12);
    let outcomes = first.log.forecaster.outcomes(first.matcher.clock());
    let shown: String = outcomes.iter().map(|it| it.map_or('?', |is_hit| if is_hit { '1' } else { '0' })).collect();
    assert_eq!(shown, "01110000001101100??");

    let (alerts, score, _) = run(7);
    assert_eq!((alerts, score.incidents_warned()), (vec![1, 8], 1));
}

#[test]
fn columns_that_are_left_out_or_too_good_are_named() {
    let (history, mut random) = (tanks(3000, 1), random(2));
    let mut run = Run::new(&trainer(FULL, "4").fit_batches(std::slice::from_ref(&history)).unwrap());
    run.log.forecaster.keep_outcomes();
    run.push(&history, 0..history.len());
    assert_eq!(run.log.steps.iter().filter(|(_, step)| matches!(step, Step::Forecast(_))).count(), 3000);
    let outcomes = run.log.forecaster.outcomes(run.matcher.clock());
    let leak: Column = outcomes.iter().map(|&it| f64::from(it == Some(true)) + random.random::<f64>()).collect();
    let late: Column = outcomes.iter().map(|&it| (it == Some(true)).then(|| random.random::<f64>())).collect();
    let history = (history.with_column("audit", leak))
        .and_then(|it| it.with_column("late", late))
        .and_then(|it| it.with_column("id", Column::from_iter((0..3000).map(|n| format!("e{n}")))))
        .and_then(|it| it.with_column("serial", Column::from_iter(0..3000_i64)))
        .and_then(|it| it.with_column("site", Column::from_iter(["north"; 3000])));

    let model = trainer(FULL, "4").fit_batches(&[history.unwrap()]).unwrap();
    assert_eq!(model.giveaways(), ["audit", "late"]);
    assert_eq!(
        Vec::from_iter(model.left_out().iter().map(ToString::to_string)),
        [
            "`id` seldom has the same value twice",
            "`serial` only grows or shrinks with time, so only its changes are used",
            "`site` never changes"
        ]
    );
}
