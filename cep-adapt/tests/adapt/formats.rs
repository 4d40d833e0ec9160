//! What each format version wrote is still understood: messages, the services' states, and an adapting engine's snapshot.
//!
//! With `PORTENT_WRITE_FIXTURES` set, the newest version's files that are missing are written first. Those of a release are never rewritten.

use std::{collections::VecDeque, fs, ops::Range, path::PathBuf, sync::LazyLock};

use cep_adapt::{
    Adaptation, BayesianTuner, Entry, Outcome,
    policy::Action,
    service::{Channel, Message, Service},
};
use portent::{
    Batch, Engine, EngineBuilder, Event, Rules, Span, Time,
    forecast::{Features, Horizon, Model, Trainer},
};

use crate::{
    drift::Run,
    services::{Script, services},
};

const RULES: &str = "pattern Full { match event(level = 1) then event(level = 2)  by tank  select strict }";
const VERSIONS: [u32; 2] = [1, 2];
const PERIOD: i64 = 100;
const STATES: [&str; 4] = ["collector", "detector", "controller", "factory"];
/// The engine is saved here, in its fourth period and between the two events of a match.
const CUT: i64 = 354;

/// A tank that is full once in ten seconds, at uneven times. The valve gives warning before time zero, and the pump after.
fn tank(seconds: Range<i64>) -> Batch {
    let event = |second: i64| {
        let phase = second.rem_euclid(10) - second.div_euclid(10).pow(3).rem_euclid(5);
        let is_filling = (1..=3).contains(&phase);
        (Event::new(Time::from_secs(second)).with("tank", "a"))
            .with("level", if (3..=4).contains(&phase) { phase - 2 } else { 0 })
            .with("valve", is_filling && second < 0)
            .with("pump", i64::from(is_filling && second >= 0))
    };
    seconds.map(event).collect::<Vec<_>>().iter().collect()
}

fn adaptation() -> Adaptation {
    let tuner = BayesianTuner::new().max_evaluations(4);
    Adaptation::new().period(Span::from_secs(PERIOD)).tuner(tuner).policy(Script)
}

fn builder(model: &Model, adaptation: Adaptation) -> EngineBuilder {
    Engine::builder(&Rules::parse(RULES).unwrap()).forecast(model.clone()).adapt(adaptation)
}

fn answers(services: &mut [Box<dyn Service>], message: &Message) -> Vec<Message> {
    services.iter_mut().flat_map(|service| service.handle(message)).collect()
}

/// The command at which the services are saved: the optimisation's second step.
fn is_at_cut(earlier: &[Message], next: &Message) -> bool {
    next.channel() == Channel::Commands && earlier.iter().filter(|it| it.channel() == Channel::Commands).count() == 2
}

fn path(name: &str, version: u32) -> PathBuf {
    PathBuf::from(format!("{}/tests/adapt/fixtures/{name}-v{version}.bin", env!("CARGO_MANIFEST_DIR")))
}

fn write_fixtures() {
    let write = |name: &str, bytes: Vec<u8>| {
        let path = path(name, VERSIONS[VERSIONS.len() - 1]);
        if !path.exists() {
            fs::write(path, bytes).unwrap();
        }
    };
    let features = Features::Picked(vec!["valve".into(), "pump".into()]);
    let trainer = Trainer::new(&Rules::parse(RULES).unwrap(), Horizon::events(3)).features(features);
    let model = trainer.fit_batches(&[tank(-300..0)]).unwrap();
    write("model", model.to_bytes().unwrap());

    let mut engine = builder(&model, adaptation()).build().unwrap();
    engine.push_batch(&tank(0..CUT), |_| {}).unwrap();
    write("snapshot", engine.snapshot().unwrap());

    let mut engine = builder(&model, adaptation().remote()).build().unwrap();
    let (mut services, mut sent) = (services(&adaptation(), &model), Vec::new());
    for period in 0..4 {
        engine.push_batch(&tank(period * PERIOD..(period + 1) * PERIOD), |_| {}).unwrap();
        engine.advance_to(Time::from_secs((period + 1) * PERIOD)).unwrap().for_each(drop);
        let mut queue = VecDeque::from(engine.take_messages());
        while let Some(message) = queue.pop_front() {
            if is_at_cut(&sent, &message) {
                STATES.iter().zip(&services).for_each(|(name, service)| write(name, service.snapshot().unwrap()));
            }
            engine.receive_message(&message).unwrap();
            queue.extend(answers(&mut services, &message));
            sent.push(message);
        }
    }
    let framed =
        sent.iter().map(|it| it.to_bytes().unwrap()).flat_map(|it| [(it.len() as u32).to_le_bytes().into(), it]);
    write("messages", framed.collect::<Vec<Vec<u8>>>().concat());
}

fn fixture(name: &str, version: u32) -> Vec<u8> {
    static WRITTEN: LazyLock<Option<()>> =
        LazyLock::new(|| std::env::var_os("PORTENT_WRITE_FIXTURES").map(|_| write_fixtures()));
    LazyLock::force(&WRITTEN);
    fs::read(path(name, version)).unwrap()
}

fn model(version: u32) -> Model {
    Model::from_bytes(&fixture("model", version)).unwrap()
}

/// Every message of four periods, in which there is one optimisation and one retraining. Each comes after its length.
fn transcript(version: u32) -> Vec<Message> {
    let (bytes, mut messages) = (fixture("messages", version), Vec::new());
    let mut rest = &bytes[..];
    while let Some((length, after)) = rest.split_first_chunk() {
        let message;
        (message, rest) = after.split_at(u32::from_le_bytes(*length) as usize);
        messages.push(Message::from_bytes(message).unwrap());
    }
    messages
}

/// What each training was, with the dataset that it used.
fn trainings<'a>(log: impl IntoIterator<Item = &'a Entry>) -> Vec<(Action, &'a str)> {
    let done = log.into_iter().filter(|entry| matches!(entry.outcome(), Some(Outcome::Deployed | Outcome::Kept)));
    done.map(|entry| (entry.action(), entry.reason().rsplit_once(" (").unwrap().1)).collect()
}

const TRAININGS: [(Action, &str); 2] = [(Action::Optimise, "dataset 3)"), (Action::Retrain, "dataset 4)")];

/// The wrong and the right positive forecasts, and those that were missed, over two hundred seconds.
fn counts_after(engine: &mut Engine, start: i64) -> [u64; 3] {
    engine.restart_scores();
    engine.push_batch(&tank(start..start + 200), |_| {}).unwrap();
    engine.score("Full").map(|score| [score.fp(), score.tp(), score.fn_()]).unwrap()
}

#[test]
fn messages_of_each_format_get_the_answers_that_they_got() {
    for version in VERSIONS {
        let (model, transcript) = (model(version), transcript(version));
        assert!(Channel::ALL.iter().all(|&channel| transcript.iter().any(|message| message.channel() == channel)));
        assert_eq!(trainings(transcript.iter().filter_map(Message::entry)), TRAININGS);

        let mut services = services(&adaptation(), &model);
        let answered: Vec<Message> = transcript.iter().flat_map(|message| answers(&mut services, message)).collect();
        let outline = |messages: &[Message]| {
            let of_services =
                messages.iter().filter(|it| ![Channel::Buckets, Channel::Reports].contains(&it.channel()));
            let line = |it: &Message| (it.channel(), it.time(), it.entry().map(|it| (it.action(), it.outcome())));
            of_services.map(line).collect::<Vec<_>>()
        };
        assert_eq!(outline(&answered), outline(&transcript));

        let [mut frozen, mut engine] = [(); 2].map(|()| builder(&model, adaptation().remote()).build().unwrap());
        transcript.iter().for_each(|message| engine.receive_message(message).unwrap());
        assert!(engine.model_version("Full") >= Some(2));
        assert_eq!(counts_after(&mut engine, 400), [0, 60, 0]);
        assert_ne!(counts_after(&mut frozen, 400), [0, 60, 0]);
    }
}

#[test]
fn services_saved_in_each_format_finish_their_optimisation_and_go_on() {
    for version in VERSIONS {
        let (transcript, mut services) = (transcript(version), services(&adaptation(), &model(version)));
        STATES.iter().zip(&mut services).for_each(|(name, service)| service.restore(&fixture(name, version)).unwrap());
        let cut = (0..transcript.len()).find(|&index| is_at_cut(&transcript[..index], &transcript[index])).unwrap();
        let of_engine =
            transcript[cut..].iter().filter(|it| [Channel::Buckets, Channel::Reports].contains(&it.channel()));

        let mut log = Vec::new();
        for first in [&transcript[cut]].into_iter().chain(of_engine) {
            let mut queue = VecDeque::from([first.clone()]);
            while let Some(message) = queue.pop_front() {
                log.extend(message.entry().cloned());
                queue.extend(answers(&mut services, &message));
            }
        }
        assert_eq!(trainings(&log), TRAININGS);
        assert_eq!((log[0].outcome(), log[0].model_version()), (Some(Outcome::Deployed), 2));
    }
}

#[test]
fn an_engine_saved_in_each_format_keeps_its_successor_model_its_period_and_its_window() {
    for version in VERSIONS {
        let mut engine = builder(&model(version), adaptation()).restore(&fixture("snapshot", version)).unwrap();
        assert_eq!(engine.model_version("Full"), Some(2));
        let mut run = Run::default();
        run.push(&mut engine, &tank(CUT..410));
        assert_eq!(run.matches[0], [CUT as u64, CUT as u64 + 1]);

        // The period's forecasts were made on both sides of the cut.
        let (start, score) = run.log[0].period().unwrap();
        assert_eq!((start, score.fp(), score.tp(), score.fn_()), (Time::from_secs(300), 0, 30, 0));
        assert_eq!(trainings(&run.log), TRAININGS[1..]);
        assert_eq!(counts_after(&mut engine, 410), [0, 60, 0]);
    }
}
