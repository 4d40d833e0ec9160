//! Topics whose schemas are in a registry, which is a mock on loopback. The Avro is encoded here, from its specification.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};

use super::broker::Broker;
use crate::sandbox::Sandbox;

/// Serves what `answer` gives for a path, a login and the number of requests before. Returns its URL and the paths asked for.
fn registry(answer: fn(&str, Option<&str>, usize) -> (u16, Value)) -> (String, Arc<Mutex<Vec<String>>>) {
    let (listener, paths) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<String>>>::default());
    let handle = (format!("http://{}", listener.local_addr().unwrap()), paths.clone());
    thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let head =
                Vec::from_iter(BufReader::new(&socket).lines().map_while(|it| it.ok().filter(|it| !it.is_empty())));
            let (path, mut paths) = (head[0].split(' ').nth(1).unwrap(), paths.lock().unwrap());
            let login = head.iter().find_map(|line| line.strip_prefix("Authorization: Basic "));
            let (status, body) = answer(path, login, paths.len());
            paths.push(path.into());
            let body = body.to_string();
            _ = write!(socket, "HTTP/1.1 {status} -\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        }
    });
    handle
}

fn record(name: &str, fields: &[(&str, Value)]) -> String {
    let fields = Vec::from_iter(fields.iter().map(|(name, kind)| json!({ "name": name, "type": kind })));
    json!({ "type": "record", "name": name, "namespace": "sea", "fields": fields }).to_string()
}

fn logical(kind: &str, meaning: &str) -> Value {
    json!({ "type": kind, "logicalType": meaning })
}

fn schemas(path: &str, _: Option<&str>, _: usize) -> (u16, Value) {
    let refers = |name, subject| json!([{ "name": name, "subject": subject, "version": 3 }]);
    let time = ("time", logical("long", "timestamp-millis"));
    let decimal = json!({ "type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2 });
    let found = match path.trim_end_matches("?deleted=true") {
        "/schemas/ids/1" => json!({ "schema": record("Small", &[time, ("name", json!("string"))]) }),
        "/schemas/ids/2" => json!({ "schemaType": "JSON", "schema": "{}" }),
        "/schemas/ids/3" => json!({ "schemaType": "PROTOBUF", "schema": "message M {}" }),
        "/schemas/ids/4" => json!({ "schema": r#"{"type":"nonsense"}"# }),
        "/schemas/ids/5" => json!({ "schema": r#""long""# }),
        "/schemas/ids/70000" => json!({ "references": refers("sea.Berth", "port/berth"), "schema": record("Large", &[
            time,
            ("type", json!({ "type": "enum", "name": "Kind", "symbols": ["Arrive", "Leave"] })),
            ("name", json!(["null", "string"])),
            ("speed", json!("float")),
            ("depth", json!(["null", "double"])),
            ("ok", json!("boolean")),
            ("berth", json!(["null", "sea.Berth"])),
            ("built", logical("int", "date")),
            ("due", logical("long", "local-timestamp-micros")),
            ("watch", logical("int", "time-millis")),
            ("id", logical("string", "uuid")),
            ("raw", json!("bytes")),
            ("crew", json!({ "type": "array", "items": "int" })),
            ("tags", json!({ "type": "map", "values": "long" })),
        ]) }),
        "/subjects/port%2Fberth/versions/3" => {
            json!({ "references": refers("sea.Fee", "fee"), "schema": record("Berth", &[("fee", json!("Fee"))]) })
        }
        "/subjects/fee/versions/3" => json!({ "schema": record("Fee", &[("amount", decimal)]) }),
        _ => return (404, json!({ "error_code": 40403, "message": "Schema not found" })),
    };
    (200, found)
}

/// Zigzag, in groups of seven bits.
fn long(number: i64) -> Vec<u8> {
    let (mut rest, mut bytes) = ((number << 1 ^ number >> 63) as u64, Vec::new());
    while rest > 127 {
        bytes.push(rest as u8 | 128);
        rest >>= 7;
    }
    [bytes, vec![rest as u8]].concat()
}

fn bytes(text: impl AsRef<[u8]>) -> Vec<u8> {
    [&long(text.as_ref().len() as i64), text.as_ref()].concat()
}

fn framed(id: u32, parts: &[Vec<u8>]) -> Vec<u8> {
    [vec![0], id.to_be_bytes().into(), parts.concat()].concat()
}

fn small(millis: i64) -> Vec<u8> {
    framed(1, &[long(millis), bytes("Owl")])
}

const UUID: &str = "123e4567-e89b-12d3-a456-426614174000";

#[test]
fn avro_becomes_what_the_same_data_in_json_does() {
    let large = [
        long(1500),
        long(1),
        [long(1), bytes("\"Östra\"\n")].concat(),
        0.1_f32.to_le_bytes().into(),
        long(0),
        vec![1],
        [long(1), bytes((-1234_i16).to_be_bytes())].concat(),
        long(19_783),
        long(1_709_296_200_000_001),
        long(45_000_000),
        bytes(UUID),
        bytes([0xff, 1]),
        [2, 7, -8, 0].map(long).concat(),
        [long(1), bytes("pier"), long(1 << 60), long(0)].concat(),
    ];
    let plain = json!({ "time": "1970-01-01T00:00:03Z", "name": "Jay" });
    let twins = [
        json!({
            "time": "1970-01-01T00:00:01.5Z", "type": "Leave", "name": "\"Östra\"\n", "speed": 0.1, "depth": null,
            "ok": true, "berth": { "fee": { "amount": -12.34 } }, "built": "2024-03-01",
            "due": "2024-03-01T12:30:00.000001", "watch": "12:30:00", "id": UUID, "raw": "ff01", "crew": [7, -8],
            "tags": { "pier": 1_i64 << 60 },
        }),
        json!({ "time": "1970-01-01T00:00:02Z", "name": "Owl" }),
        plain.clone(),
        plain.clone(),
    ];
    let plain = plain.to_string().into_bytes();
    let messages = [framed(70_000, &large), small(2000), framed(2, std::slice::from_ref(&plain)), plain];

    let (broker, (url, paths)) = (Broker::mock(1), registry(schemas));
    let [input, twin] = ["events", "twins"].map(|topic| broker.create(topic, 1));
    broker.send("events", messages.map(|value| (0, value)));
    broker.send("twins", twins.map(|value| (0, value.to_string())));
    let fields = "type name speed depth ok berth.fee.amount built due watch id raw crew tags.pier".split(' ');
    let emit = Vec::from_iter(fields.enumerate().map(|(index, name)| format!("f{index} = `{name}`"))).join(", ");
    let sandbox = Sandbox::new().with("r.cep", format!("pattern Any {{ match event  emit {emit} }}"));
    let found = sandbox.finish(&format!("run r.cep {input} --stop-at-end --schema-registry {url}/")).exits(0).lines();
    assert_eq!(found, sandbox.finish(&format!("run r.cep {twin} --stop-at-end")).exits(0).lines());
    assert_eq!((found.len(), &found[0]["fields"]["f5"]), (4, &json!(-12.34)));
    assert_eq!(paths.lock().unwrap().len(), 5);
    sandbox.finish(&format!("run r.cep {input} --stop-at-end")).exits(1).says("give --schema-registry");
}

#[test]
fn bad_frames_are_bad_rows() {
    let messages = [
        (vec![0, 0, 1], "ends inside the id of its schema"),
        (vec![1, 0, 0, 0, 1, 2], "starts with byte 0, not 1"),
        (small(1000), ""),
        (framed(9, &[]), "the registry has no schema 9"),
        (framed(1, &[long(1000), long(50)]), "this is no Avro of schema 1"),
        (framed(1, &[long(1000), long(i64::MAX)]), "this is no Avro of schema 1"),
        ([small(1000), vec![0; 2]].concat(), "2 bytes are left over"),
        (small(i64::MAX), "a time is out of range"),
        (framed(2, &[b"[1]".into()]), "not a JSON object"),
        (framed(3, &[long(0)]), "\"PROTOBUF\", and only Avro and JSON"),
        (framed(4, &[]), "schema 4 cannot be used: it is no valid Avro schema"),
        (framed(5, &[long(1)]), "holds no record"),
        (small(2000), ""),
    ];
    let (broker, (url, _)) = (Broker::mock(1), registry(schemas));
    let (input, sandbox) = (broker.create("events", 1), Sandbox::new().with("r.cep", "pattern Any { match event }"));
    broker.send("events", messages.iter().map(|(value, _)| (0, value)));
    let command = format!("run r.cep {input} --stop-at-end --schema-registry {url}");
    sandbox.finish(&command).exits(1).says("events, partition 0, offset 0, row 1: the message ends inside");
    assert_eq!(sandbox.finish(&format!("{command} --rejects bad.jsonl")).exits(0).lines().len(), 2);
    let (rejects, bad) = (sandbox.read("bad.jsonl"), messages.iter().filter(|(_, reason)| !reason.is_empty()));
    assert_eq!(rejects.lines().count(), bad.clone().count());
    for (reject, (_, reason)) in rejects.lines().zip(bad) {
        assert!(reject.parse::<Value>().unwrap()["reason"].as_str().unwrap().contains(reason), "{reject}");
    }
}

#[test]
fn no_message_is_rejected_for_a_fault_of_the_registry() {
    let (url, _) = registry(|path, login, before| match path.strip_prefix("/locked") {
        Some(_) if login != Some("bWU6aHVudGVyMg==") => (401, json!({ "error_code": 401 })),
        Some(_) if before % 2 == 0 => (503, json!({})),
        Some(path) => schemas(path, login, before),
        None if path.starts_with("/down") => (500, json!({ "error_code": 50001 })),
        None => (404, json!({ "error_code": 404 })),
    });
    let (broker, sandbox) = (Broker::mock(1), Sandbox::new().with("r.cep", "pattern Any { match event }"));
    let input = broker.create("events", 1);
    broker.send("events", [(0, small(1000))]);
    let run = |url: &str, password: &str| {
        let flags = "--stop-at-end --checkpoint state --rejects bad --broker-timeout 3s";
        let login = [("PORTENT_SCHEMA_REGISTRY_USERNAME", "me"), ("PORTENT_SCHEMA_REGISTRY_PASSWORD", password)];
        let outcome =
            sandbox.start_with(&format!("run r.cep {input} {flags} --schema-registry {url}"), &login).outcome();
        assert!(!outcome.stderr.contains("hunter"), "{}", outcome.stderr);
        outcome
    };
    run(&url.replace("//", "//me:hunter2@"), "hunter2").exits(2).says("holds no login");
    run(&url.replace("http://", ""), "hunter2").exits(2).says("such as http://HOST:8081");
    run(&format!("{url}/elsewhere"), "hunter2").exits(1).says("gives status 404 and no schema");
    run(&format!("{url}/down"), "hunter2").exits(1).says("cannot be reached: status 500");
    run(&format!("{url}/locked"), "hunter3").exits(1).says("refuses access with status 401");
    // One of these two meets a 503 first.
    assert_eq!(run(&format!("{url}/locked"), "hunter2").exits(0).lines().len(), 1);
    broker.send("events", [(0, small(2000))]);
    assert_eq!(run(&format!("{url}/locked"), "hunter2").exits(0).lines().len(), 1);
}
