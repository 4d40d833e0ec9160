//! What `portent serve` wrote in format version 1 is still understood: its state files, and messages in parts.
//! So is the position of a reader in a topic.
//!
//! With `PORTENT_WRITE_FIXTURES` set, the files that are missing are written first. Those of a release are never rewritten.

use std::{fs, path::PathBuf};

use portent::{
    Time,
    io::{Position, ReadOptions},
    kafka::Topic,
};

use super::{
    broker::{Broker, distinct},
    serve::{config, messages},
    topics::dealt,
};
use crate::{
    adapt,
    running::sorted,
    sandbox::{Sandbox, repository},
};

const SETTINGS: &str = "[input]\ntopic = 'events'\n[adaptation]\nperiod = '200s'\n[kafka]\nmessage.max.bytes = 2000";
/// The events that had been read when the services were saved: a period and a half.
const SAVED_AFTER: usize = 300;
const ROLES: [&str; 2] = ["engine", "detector"];

fn fixture(name: &str) -> PathBuf {
    repository(&format!("cep-cli/tests/cli/kafka/fixtures/{name}-v1.bin")).into()
}

/// A broker with the topic of events, and a folder with the settings for it.
fn deployment() -> (Broker, Sandbox) {
    let broker = Broker::mock(1);
    ["events", "p.reports", "p.models"].iter().for_each(|topic| _ = broker.create(topic, 1));
    let sandbox = adapt::sandbox().with("s.toml", config(&broker, SETTINGS));
    (broker, sandbox)
}

fn write_fixtures() {
    let write = |name: &str, bytes: Vec<u8>| {
        if !fixture(name).exists() {
            fs::write(fixture(name), bytes).unwrap();
        }
    };
    let (broker, sandbox) = deployment();
    sandbox.finish("train r.cep early.csv --horizon 3 --features valve,pump -o m").exits(0);
    write("model", fs::read(sandbox.path("m")).unwrap());
    let events = messages(&sandbox.read("late.csv"));
    broker.send("events", events[..SAVED_AFTER].iter().cloned());
    let [mut engine, mut detector] = ROLES.map(|role| sandbox.start(&format!("serve {role} --config s.toml")));
    engine.until(|engine| engine.metric("events_total") == SAVED_AFTER as f64);
    detector.until(|detector| detector.logs("scored a period").len() == 1);
    for (role, service) in ROLES.into_iter().zip([engine, detector]) {
        service.signal("-TERM");
        service.outcome().exits(0);
        write(role, fs::read(sandbox.path(&format!("state/{role}.state"))).unwrap());
    }

    let mut all = sandbox.start("serve all --config s.toml");
    broker.send("events", events[SAVED_AFTER..].iter().cloned());
    all.until(|all| all.metric("model_version") >= 2.0);
    let parts =
        broker.messages("p.models").into_iter().flat_map(|(_, it)| [(it.len() as u32).to_le_bytes().into(), it]);
    write("parts", parts.collect::<Vec<Vec<u8>>>().concat());
}

/// The values of the topic of models. In the file, each comes after its length.
fn parts() -> Vec<(usize, Vec<u8>)> {
    let (bytes, mut parts) = (fs::read(fixture("parts")).unwrap(), Vec::new());
    let mut rest = &bytes[..];
    while let Some((length, after)) = rest.split_first_chunk() {
        let part;
        (part, rest) = after.split_at(u32::from_le_bytes(*length) as usize);
        parts.push((0, part.to_vec()));
    }
    parts
}

/// Both were saved after `dealt(0..60, 2)` on a topic of three partitions. Format 1 has no offset for the last.
#[test]
fn a_reader_goes_on_from_a_position_of_any_format() {
    let open = |broker: &Broker, position| {
        let topic = Topic::new(&broker.address, "events").unwrap().stop_at_end(true);
        ReadOptions::new().resume(position).open_topic(&topic)
    };
    let [broker, shorter] = [(); 2].map(|()| Broker::mock(1));
    [&broker, &shorter].iter().for_each(|broker| _ = broker.create("events", 3));
    broker.send("events", dealt(0..60, 2));
    let second = fixture("position").with_file_name("position-v2.bin");
    if std::env::var_os("PORTENT_WRITE_FIXTURES").is_some() && !second.exists() {
        let mut reader = open(&broker, Position::default()).unwrap();
        fs::write(&second, reader.read_all().map(|_| reader.position().to_bytes()).unwrap().unwrap()).unwrap();
    }
    broker.send("events", dealt(60..200, 3));
    let [first, second] = [fixture("position"), second].map(|it| Position::from_bytes(&fs::read(it).unwrap()).unwrap());

    let mut reader = open(&broker, first.clone()).unwrap();
    let events = reader.read_all().unwrap();
    assert_eq!((events.len(), events.times()[0]), (140, Time::from_secs(30)));
    for (position, complaint) in [
        (first, "partition 0 was read up to offset 30, and now ends at 0"),
        (reader.position(), "on another cluster"),
        (second, "on another cluster"),
    ] {
        let error = open(&shorter, position).and_then(|mut reader| reader.read_all()).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn services_go_on_from_format_1() {
    if std::env::var_os("PORTENT_WRITE_FIXTURES").is_some() {
        write_fixtures();
    }
    let (broker, sandbox) = deployment();
    fs::create_dir(sandbox.path("state")).unwrap();
    fs::copy(fixture("model"), sandbox.path("m")).unwrap();
    for role in ROLES {
        fs::copy(fixture(role), sandbox.path(&format!("state/{role}.state"))).unwrap();
    }
    broker.send("p.reports", [(0, "the report that the detector has had,"), (0, "in its two parts")]);
    broker.send("events", messages(&sandbox.read("late.csv")).into_iter().take(500));
    let [mut engine, mut detector] = ROLES.map(|role| sandbox.start(&format!("serve {role} --config s.toml")));

    // The engine ends the period that was open, and the detector remembers the perfect score of the one before.
    detector.until(|detector| !detector.logs("scored a period").is_empty());
    let decision = &detector.logs("scored a period")[0];
    assert_eq!(decision["period"], "1970-01-01T00:20:00Z");
    assert!(decision["reason"].as_str().unwrap().contains("down from"), "{decision}");
    assert!(detector.logs("passed over a stray message").is_empty());

    let parts = parts();
    assert!(parts.len() > 1);
    broker.send("p.models", parts);
    engine.until(|engine| engine.metric("model_version") >= 2.0 && engine.metric("events_total") == 200.0);
    engine.signal("-TERM");
    engine.outcome().exits(0);
    let all = sandbox.finish("run r.cep late.csv").exits(0).stdout;
    let expected = Vec::from_iter(all.lines().skip(SAVED_AFTER / 20).take(10)).join("\n");
    assert_eq!(distinct(broker.values("p.matches")), sorted(&expected));
}
