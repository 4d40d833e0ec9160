//! The loop inside an engine.

use std::{
    sync::{Mutex, mpsc},
    thread,
    time::Duration,
};

use cep_adapt::{
    Adaptation, Entry, Outcome,
    policy::{Action, Decision, Never, Past, Periodic, Policy},
};
use portent::{Batch, Span, Time, forecast::Horizon};

use crate::drift::{PERIOD_SECS, Run, Sign, adaptation, builder, drifting, model, model_of, pieces, stream};

fn outcomes(run: &Run) -> Vec<Outcome> {
    run.log.iter().filter_map(Entry::outcome).collect()
}

#[test]
fn recovers_from_drift_that_ruins_a_frozen_model() {
    for horizon in [Horizon::events(4), Horizon::time(Span::from_secs(4))] {
        let (model, events) = (model_of(Sign::Heat, horizon), drifting());
        let frozen = Run::of(&model, adaptation().policy(Never), &events).scores();
        let adaptive = Run::of(&model, adaptation(), &events).scores();
        assert_eq!((frozen.len(), adaptive.len()), (9, 9));
        assert!(frozen[0] > Some(0.75) && frozen[8] < Some(0.55), "{frozen:?}");
        assert!(adaptive[8] > Some(0.75), "{adaptive:?}");
    }
}

#[test]
fn swaps_under_load_lose_no_match_forecast_or_score() {
    let models = [model(), model_of(Sign::Noise, Horizon::events(4))];
    let events = stream(200, &[Sign::Heat], 2);
    let run = |model_for_piece: fn(usize) -> usize| {
        let (mut engine, mut run) = (builder(&models[0]).build().unwrap(), Run::default());
        for (index, piece) in pieces(&events, 1013).enumerate() {
            engine.swap_model(models[model_for_piece(index)].clone()).unwrap();
            run.push(&mut engine, &piece);
        }
        (run, engine.score("Overload").unwrap())
    };
    let ((first, score), (second, _), (swapped, swapped_score)) = (run(|_| 0), run(|_| 1), run(|index| index % 2));

    assert!(first.matches.len() > 500);
    assert_eq!(swapped.matches, first.matches);
    let tally = |score: &portent::forecast::Score| (score.hits(), score.scored(), score.unscored());
    assert_eq!(tally(&swapped_score), tally(&score));
    // From its first event on, each model says just what it would have said had it been there all along.
    assert_eq!(swapped.forecasts.len(), events.len());
    assert_ne!(first.forecasts, second.forecasts);
    for (index, forecast) in swapped.forecasts.iter().enumerate() {
        assert_eq!(*forecast, [&first, &second][index / 1013 % 2].forecasts[index]);
    }
}

/// Blocks the services' thread until it is let go.
#[derive(Debug)]
struct Gate(Mutex<mpsc::Receiver<()>>);

impl Policy for Gate {
    fn decide(&self, _: f64, _: &[Past]) -> Decision {
        let waited = self.0.lock().unwrap().recv_timeout(Duration::from_secs(60));
        assert_eq!(waited, Err(mpsc::RecvTimeoutError::Disconnected), "the engine waited for the services");
        Decision::new(Action::Optimise, "let go")
    }
}

#[test]
fn the_engine_never_waits_for_the_background() {
    let (model, events) = (model(), drifting());
    let (hold, gate) = mpsc::channel();
    let mut engine = builder(&model).adapt(adaptation().policy(Gate(gate.into())).background()).build().unwrap();
    let (mut run, most) = (Run::default(), events.len() - 400);
    run.push(&mut engine, &events.select(0..most));
    let snapshot = engine.snapshot().unwrap();
    assert_eq!((run.forecasts.len(), engine.model_version("Overload")), (most, Some(1)));

    drop(hold);
    let mut restored = builder(&model).adapt(adaptation().background()).restore(&snapshot).unwrap();
    for engine in [&mut engine, &mut restored] {
        let mut rest = Run::default();
        for _ in 0..6000 {
            engine.advance_to(events.times()[most]).unwrap().for_each(|output| rest.note(output));
            if engine.model_version("Overload") > Some(1) {
                break;
            }
            thread::sleep(Duration::from_millis(10));
        }
        rest.push(engine, &events.select(most..events.len()));
        assert!(outcomes(&rest).contains(&Outcome::Deployed), "{:?}", rest.log);
        assert_eq!(rest.forecasts.len(), 400);
        assert_eq!(
            [run.matches.clone(), rest.matches].concat(),
            Run::of(&model, adaptation().policy(Never), &events).matches
        );
    }
}

#[test]
fn neither_batching_nor_snapshots_nor_the_future_change_anything() {
    let (model, events) = (model(), drifting());
    let whole = Run::of(&model, adaptation(), &events);
    assert!(outcomes(&whole).contains(&Outcome::Deployed));

    let (mut engine, mut singly) = (builder(&model).adapt(adaptation()).build().unwrap(), Run::default());
    events.iter().for_each(|event| engine.push_event(&event.to_event(), |output| singly.note(output)).unwrap());
    assert!(singly == whole);

    let (mut engine, mut restarted) = (builder(&model).adapt(adaptation()).build().unwrap(), Run::default());
    for piece in pieces(&events, 700) {
        restarted.push(&mut engine, &piece);
        engine = builder(&model).adapt(adaptation()).restore(&engine.snapshot().unwrap()).unwrap();
    }
    assert!(restarted == whole);

    let short = Run::of(&model, adaptation(), &events.select(0..5000));
    assert!(short.forecasts == whole.forecasts[..5000]);
}

#[test]
fn a_period_with_no_matches_is_not_a_bad_score() {
    let run = Run::of(&model(), adaptation(), &stream(8, &[Sign::Calm; 4], 3));
    assert_eq!(run.log.len(), 3);
    assert!(run.log.iter().all(|entry| entry.action() == Action::Noop && entry.reason().starts_with("no score")));
}

#[test]
fn a_challenger_that_loses_is_not_deployed() {
    // It learns from the noisy periods, but is judged on one like the champion's.
    let events = stream(8, &[Sign::Noise, Sign::Noise, Sign::Noise, Sign::Heat, Sign::Heat], 4);
    let model = model();
    let run = Run::of(&model, adaptation().policy(Periodic::every(4)), &events);
    assert_eq!(outcomes(&run), [Outcome::Kept]);
    assert!(run.log[4].reason().contains("the challenger's MCC"), "{}", run.log[4]);
    assert!(run.forecasts == Run::of(&model, adaptation().policy(Never), &events).forecasts);
}

#[test]
fn a_winner_is_refitted_on_the_data_that_judged_it() {
    let mut engine = builder(&model()).adapt(adaptation().policy(Periodic::every(3))).build().unwrap();
    let mut run = Run::default();
    run.push(&mut engine, &stream(8, &[Sign::Noise; 4], 5));
    assert_eq!(outcomes(&run), [Outcome::Deployed]);
    let successor = engine.models().next().unwrap();
    assert!(successor.history() >= Span::from_secs(3 * PERIOD_SECS - 1));
    assert_eq!(successor.samples(), model().samples());
}

#[test]
fn a_failed_training_keeps_the_model() {
    // The only matches are in the period that is held out.
    let events = stream(8, &[Sign::Calm, Sign::Calm, Sign::Heat, Sign::Heat], 6);
    let run = Run::of(&model(), adaptation(), &events);
    assert_eq!(outcomes(&run), [Outcome::Failed]);
    let failure = run.log.last().unwrap();
    assert!(failure.model_version() == 1 && failure.reason().contains("has no match"), "{failure}");
    assert_eq!(run.forecasts.len(), events.len());
}

#[test]
fn a_long_silence_ends_one_period() {
    let events = stream(8, &[Sign::Heat], 7);
    let later =
        |seconds| events.iter().map(move |event| event.to_event().with_time(event.time() + Span::from_secs(seconds)));
    let events: Vec<_> = [0, 3_000_000_000, 3_000_000_100].into_iter().flat_map(later).collect();
    let run = Run::of(&model(), adaptation().policy(Never), &events.iter().collect::<Batch>());
    let periods: Vec<_> = run.log.iter().map(|entry| (entry.period().unwrap().0, entry.time())).collect();
    assert_eq!(periods, [0, 3_000_000_000].map(|start| (Time::from_secs(start), Time::from_secs(start + PERIOD_SECS))));
}

#[test]
fn events_before_the_start_are_collected_but_not_scored() {
    let start = Time::from_secs(3 * PERIOD_SECS + 30);
    let run = Run::of(&model(), adaptation().start_at(start), &stream(8, &[Sign::Noise; 5], 8));
    assert_eq!(run.log[0].period().unwrap().0, start);
    assert!(run.log[1].reason().ends_with("(dataset 5)"), "{}", run.log[1]);
}

#[test]
fn the_limit_on_memory_shrinks_the_window_and_says_so() {
    let run = Run::of(&model(), adaptation().max_memory(1), &drifting());
    assert!(run.log.last().unwrap().reason().contains("cut to the last period by max_memory"));
}

#[test]
fn settings_that_make_no_sense_are_refused() {
    let model = model();
    let refusal = |adaptation: Adaptation| builder(&model).adapt(adaptation).build().err().unwrap().to_string();
    assert!(refusal(adaptation().period(Span::ZERO)).contains("period is 0s, but must be above zero"));
    assert!(refusal(adaptation().window(Span::from_secs(5))).contains("at least the period, 100s"));
    assert!(refusal(adaptation().retained_share(50.0)).contains("from 0 to 1"));
    let without_model = portent::Engine::builder(&crate::drift::rules()).adapt(adaptation()).build();
    assert!(without_model.err().unwrap().to_string().contains("no model"));
}
