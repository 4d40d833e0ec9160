//! Boosted hazards, the choice of a method, and the features that both methods have.

use cep_core::{Batch, Event, Time};
use cep_pst::{Features, Method, Model, Settings};
use rand::RngExt;

use crate::harness::{FULL, METHODS, Run, random, series, tanks, trainer};

const FAULT: &str = "pattern P { match event(fault) }";

/// The chance of a fault at the next event rises with the sum of six readings, which no small tree can follow.
fn sensors(events: i64, seed: u64) -> (Batch, Vec<f64>) {
    let (mut random, mut chances) = (random(seed), vec![0.0]);
    let event = |second| {
        let readings: [f64; 6] = std::array::from_fn(|_| random.random());
        let event = Event::new(Time::from_secs(second)).with("fault", random.random_bool(chances[chances.len() - 1]));
        chances.push(1.0 / (1.0 + (14.0 - 4.0 * readings.iter().sum::<f64>()).exp()));
        (0..).zip(readings).fold(event, |event, (n, reading)| event.with(&format!("s{n}"), reading))
    };
    ((0..events).map(event).collect::<Vec<_>>().iter().collect(), chances.split_off(1))
}

fn run(model: &Model, events: &Batch) -> Run {
    let mut run = Run::new(model);
    run.push(events, 0..events.len());
    run
}

#[test]
fn validation_takes_boosting_where_it_is_better_and_else_the_suffix_tree() {
    let (history, (stream, chances)) = ([sensors(8000, 1).0], sensors(2000, 2));
    let error = |model: &Model| {
        let run = run(model, &stream);
        run.forecasts().zip(&chances).map(|(it, chance)| (it.probability() - chance).abs()).sum::<f64>() / 2000.0
    };
    let [chosen, tree] =
        [Method::Auto, Method::SuffixTree].map(|it| trainer(FAULT, "1").method(it).fit_batches(&history).unwrap());
    assert_eq!(chosen.method(), Method::Boosted);
    assert!(error(&chosen) < 0.07 && error(&chosen) < 0.6 * error(&tree), "{} {}", error(&chosen), error(&tree));
    assert!(chosen.importance()[..6].iter().all(|(feature, _)| feature.contains(" s") || feature.starts_with('s')));
    assert!(chosen.conditions().len() > 1);

    let sawtooth = trainer("pattern Top { match event(x = 19) }", "3").method(Method::Auto);
    assert_eq!(sawtooth.fit_batches(&[series((0..1000).map(|n| n % 20))]).unwrap().method(), Method::SuffixTree);
}

#[test]
fn a_forecast_names_the_features_that_moved_it_with_their_values() {
    let history = [sensors(3000, 1).0];
    for method in METHODS {
        let model = trainer(FAULT, "1").method(method).fit_batches(&history).unwrap();
        let run = run(&model, &history[0]);
        let likeliest = run.forecasts().max_by(|a, b| a.probability().total_cmp(&b.probability())).unwrap();
        let explanation = likeliest.explain();
        let is_named = |name: String| {
            let reading = history[0].column(&name).unwrap().get(likeliest.row() as usize - 1).to_number();
            let ending = format!(": {name} = {}", reading as f32);
            reading > 0.5 && explanation.lines().any(|line| line.starts_with("odds ×") && line.ends_with(&ending))
        };
        assert!((0..6).any(|n| is_named(format!("s{n}"))), "{explanation}");
    }
}

#[test]
fn given_settings_fix_the_trees_and_a_seed_fixes_the_model() {
    let history = [tanks(1500, 1)];
    let settings = Settings::default().with_trees(7).with_threshold(0.3);
    let fit =
        |seed| trainer(FULL, "4").method(Method::Auto).settings(settings).seed(seed).fit_batches(&history).unwrap();
    assert_eq!((fit(1).method(), fit(1).settings().trees(), fit(1).settings().threshold()), (Method::Boosted, 7, 0.3));
    assert_eq!(fit(1).to_bytes().unwrap(), fit(1).to_bytes().unwrap());
    assert_ne!(run(&fit(1), &history[0]).lines(), run(&fit(2), &history[0]).lines());
}

#[test]
fn a_models_own_settings_fit_it_again() {
    let history = [tanks(1500, 1)];
    let boosting = || trainer(FULL, "4").method(Method::Boosted);
    let first = boosting().fit_batches(&history).unwrap();
    let again = boosting().settings(*first.settings()).fit_batches(&history).unwrap();
    assert_eq!(run(&first, &history[0]).lines(), run(&again, &history[0]).lines());
}

#[test]
fn a_column_with_hundreds_of_values_is_learned_from() {
    let stream = |seed| {
        let (mut random, mut is_doomed) = (random(seed), false);
        let event = |second| {
            let team = random.random_range(0..200);
            let fault = std::mem::replace(&mut is_doomed, team % 5 == 0);
            Event::new(Time::from_secs(second)).with("team", format!("t{team}")).with("fault", fault)
        };
        (0..6000).map(event).collect::<Vec<_>>().iter().collect::<Batch>()
    };
    for method in METHODS {
        let model = trainer(FAULT, "1").method(method).fit_batches(&[stream(1)]).unwrap();
        let run = run(&Model::from_bytes(&model.to_bytes().unwrap()).unwrap(), &stream(2));
        assert!(run.log.forecaster.score(Time::MAX).mcc() > Some(0.95), "{method}");
        assert_eq!(model.importance()[0].0, "past rate for this team");
    }
}

#[test]
fn a_feature_may_look_back() {
    // A fault follows when exactly two of the last five readings are odd.
    let stream = |seed| {
        let (mut random, mut readings) = (random(seed), vec![0_i64; 5]);
        let event = |second| {
            let fault = readings.iter().rev().take(5).filter(|&x| x % 2 == 1).count() == 2;
            readings.push(random.random_range(0..100));
            Event::new(Time::from_secs(second)).with("x", readings[readings.len() - 1]).with("fault", fault)
        };
        (0..1000).map(event).collect::<Vec<_>>().iter().collect::<Batch>()
    };
    let odd = "count(trailing(event(x % 2 = 1), 4s))";
    for features in [Features::Picked(vec![format!("{odd} = 2")]), Features::AutoAnd(vec![odd.into()])] {
        let model = trainer(FAULT, "1").features(features).fit_batches(&[stream(1)]).unwrap();
        assert_eq!(run(&model, &stream(2)).log.forecaster.score(Time::MAX).mcc(), Some(1.0));
        assert!(model.importance()[0].0.contains(odd) && model.fields().contains(&"x"));
    }
    let refusal = trainer(FAULT, "1").features(Features::Picked(vec!["prev.x".into()])).fit_batches(&[stream(1)]);
    assert!(refusal.unwrap_err().to_string().contains("use a look-back"));
}

#[test]
fn a_new_engine_goes_on_from_where_training_ended() {
    // The pattern has one step, so the automaton has nothing to remember.
    let (rules, all) = ("pattern P { match Drain  by tank }", tanks(2200, 1));
    let features = Features::AutoAnd(vec!["avg(recent(Fill, 20 events).level)".into()]);
    let model =
        trainer(rules, "4").method(Method::Boosted).features(features).fit_batches(&[all.select(0..2000)]).unwrap();
    let model = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
    let chances = |events: &Batch| Vec::from_iter(run(&model, events).forecasts().map(|it| it.probability()));
    let unbroken = chances(&all);
    assert_eq!(chances(&all.select(2000..2200)), unbroken[2000..]);

    // After a long gap, and in a replay, that memory would mislead.
    let cold = chances(&all.select(2150..2200));
    assert_ne!(cold[..4], unbroken[2150..2154]);
    let first = run(&model, &all.select(2150..2151)).forecasts().next().unwrap().explain();
    assert!(!first.contains("time since previous event ="), "{first}");
}
