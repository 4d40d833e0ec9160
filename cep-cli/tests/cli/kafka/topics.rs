//! Topics as the input and output of `run` and `forecast`.

use std::ops::Range;

use base64::{Engine, prelude::BASE64_STANDARD};
use rdkafka::producer::BaseRecord;
use serde_json::{Value, json};

use super::broker::{Broker, distinct};
use crate::{running::sorted, sandbox::Sandbox};

super::on_each_broker!(
    partitions_are_merged_into_the_matches_of_a_file,
    a_partition_that_is_far_ahead_loses_nothing,
    an_idle_partition_stalls_nothing,
    a_run_that_is_killed_loses_no_match,
    bad_messages_go_to_the_rejects,
    a_reject_keeps_the_bytes_of_its_message,
    the_time_can_be_that_of_the_record,
    results_can_be_acknowledged_by_the_leader_alone,
    the_variables_of_kubernetes_are_no_settings,
    forecasts_go_on_from_a_checkpoint
);

const RULES: &str = "pattern Pair { match a: A then B(v > a.v)  by k  within 90s  emit v = v }
    pattern Quiet { match A then no B for 40s  by k }";

pub fn event(row: usize) -> String {
    let noise = (row as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 33;
    json!({ "time": row / 2, "type": (["A", "B", "C"][noise as usize % 3]), "k": noise % 11, "v": noise % 97 })
        .to_string()
}

/// Dealt out in turn, events have the rows that they have in a file.
pub fn dealt(rows: Range<usize>, partitions: usize) -> impl Iterator<Item = (usize, String)> {
    rows.map(move |row| (row % partitions, event(row)))
}

/// A folder with the rules, and their matches in so many events.
pub fn expecting(events: usize) -> (Sandbox, Vec<String>) {
    let sandbox =
        Sandbox::new().with("r.cep", RULES).with("in.jsonl", Vec::from_iter((0..events).map(event)).join("\n"));
    let expected =
        Vec::from_iter(sorted(&sandbox.finish("run r.cep in.jsonl").exits(0).stdout).into_iter().map(String::from));
    assert!(expected.len() > events / 10);
    (sandbox, expected)
}

fn partitions_are_merged_into_the_matches_of_a_file(broker: &Broker) {
    let (sandbox, expected) = expecting(900);
    let (input, output) = (broker.create("events", 3), broker.create("matches", 2));
    broker.send("events", dealt(0..900, 3));
    sandbox.finish(&format!("run r.cep {input} --stop-at-end -o {output}")).exits(0).says("900 events");
    let (messages, values) = (broker.messages("matches"), broker.values("matches"));
    assert_eq!((values.len(), distinct(values.clone())), (expected.len(), expected));
    assert!(
        messages
            .iter()
            .all(|(key, value)| serde_json::from_slice::<Value>(value).unwrap()["key"].to_string().as_bytes() == key)
    );
    assert_eq!(broker.committed("events"), 0);

    let workers = if cfg!(feature = "cluster") { " --workers 2" } else { "" };
    let again = sandbox.finish(&format!("run r.cep {input} --stop-at-end{workers}")).exits(0).lines();
    assert_eq!((again.len(), distinct([again, values.clone()].concat()).len()), (values.len(), values.len()));
    assert_eq!(sandbox.finish(&format!("inspect {input}")).exits(0).lines()[0]["events"], 900);
}

/// It is paused until the empty one counts as idle, and resumed in the middle of a stored batch.
fn a_partition_that_is_far_ahead_loses_nothing(broker: &Broker) {
    let sandbox = Sandbox::new().with("r.cep", "pattern Any { match event }");
    let input = broker.create("events", 2);
    broker.send("events", dealt(0..6000, 1));
    let flags = "--partition-idle 1500ms --checkpoint state --checkpoint-every 250";
    let mut run = sandbox.start(&format!("run r.cep {input} {flags}"));
    run.until(|run| run.stdout().contains(r#""rows":[11999]"#));
    assert_eq!(run.stdout().lines().count(), 6000);
}

fn an_idle_partition_stalls_nothing(broker: &Broker) {
    let sandbox =
        Sandbox::new().with("r.cep", "pattern Pair { match A then B }  pattern Alone { match C then no D for 1s }");
    let input = broker.create("events", 3);
    broker.send("events", [(1, r#"{"time":2,"type":"B"}"#), (0, r#"{"time":1,"type":"A"}"#)]);
    let mut run = sandbox.start(&format!("run r.cep {input} --partition-idle 100ms"));
    run.until(|run| run.stdout().contains(r#""rows":[1,2]"#));
    let mut clocked = sandbox.start(&format!("run r.cep {input} --partition-idle 100ms --clock wall"));
    broker.send("events", [(2, r#"{"time":900,"type":"C"}"#)]);
    clocked.until(|run| run.stdout().contains("Alone"));
    assert!(!run.stdout().contains("Alone"));
}

fn a_run_that_is_killed_loses_no_match(broker: &Broker) {
    let (sandbox, expected) = expecting(3000);
    let (input, output) = (broker.create("events", 1), broker.create("matches", 2));
    let command = format!("run r.cep {input} -o {output} --checkpoint state --checkpoint-every 700");
    for rows in [0..1000, 1000..2000] {
        // The checkpoint is then some hundred events behind the output.
        let last = &format!(
            "{}]",
            expected.iter().filter_map(|line| last_row(line)).filter(|&row| row <= rows.end - 100).max().unwrap()
        );
        broker.send("events", dealt(rows.clone(), 1));
        let mut run = sandbox.start(&command);
        run.until(|_| broker.values("matches").iter().any(|found| found["rows"].to_string().ends_with(last)));
        run.until(|_| broker.committed("events") > rows.start as i64);
        drop(run);
        assert!(broker.committed("events") <= rows.end as i64);
    }
    broker.send("events", dealt(2000..3000, 1));
    sandbox.finish(&format!("{command} --stop-at-end")).exits(0);
    let values = broker.values("matches");
    assert!(values.len() > expected.len(), "nothing was repeated, so the kills showed nothing");
    assert_eq!((distinct(values), broker.committed("events")), (expected, 3000));
}

fn last_row(line: &str) -> Option<usize> {
    Some(serde_json::from_str::<Value>(line).ok()?["rows"].as_array()?.last()?.as_u64()? as usize)
}

fn bad_messages_go_to_the_rejects(broker: &Broker) {
    let sandbox = Sandbox::new().with("r.cep", "pattern Pair { match a: A then B(v > a.v) }");
    let (input, rejects) = (broker.create("events", 1), broker.create("rejects", 1));
    let huge = format!("[{}]", "\"\u{1}\",".repeat(100_000));
    let messages: [(&[u8], &str); 11] = [
        (b"\xff\x00", "not a JSON object"),
        (b"{\n  \"time\": 5,\r\n  \"type\": \"A\", \"v\": 1\n}", ""),
        (b"", "is empty"),
        (br#"{"time":6,"type":"B""#, "not a JSON object"),
        (br#"{"time":6} {"time":7}"#, "not a JSON object"),
        (br#"{"type":"B","v":2}"#, "the time is missing"),
        (br#"{"time":4,"type":"B","v":2}"#, "is late"),
        (br#"{"time":7,"type":"Pair"}"#, "also the name of a pattern"),
        (huge.as_bytes(), "not a JSON object"),
        (b"7", "not a JSON object"),
        (b"\xef\xbb\xbf{\"time\":8,\"type\":\"B\",\"v\":2}", ""),
    ];
    broker.send("events", messages.map(|(value, _)| (0, value)));
    sandbox
        .finish(&format!("run r.cep {input}"))
        .exits(1)
        .says("events, partition 0, offset 0, row 1: this is not a JSON object");
    let outcome = sandbox.finish(&format!("run r.cep {input} --stop-at-end --rejects {rejects}")).exits(0);
    assert_eq!(outcome.says("9 rows were rejected").lines()[0]["rows"], json!([2, 11]));
    let rejects = broker.values("rejects");
    for (row, (_, reason)) in (1..).zip(messages).filter(|(_, (_, reason))| !reason.is_empty()) {
        let reject = rejects.iter().find(|reject| reject["row"] == row).unwrap();
        assert!(reject["reason"].as_str().unwrap().contains(reason), "{reject}");
    }
    assert!(rejects.iter().any(|reject| reject["text"] == r#"{"time":4,"type":"B","v":2}"#));
}

fn a_reject_keeps_the_bytes_of_its_message(broker: &Broker) {
    let (input, sandbox) = (broker.create("events", 1), Sandbox::new().with("r.cep", "pattern Any { match event }"));
    let bad: [&[u8]; 5] = [
        b"\xff\x00\n",
        "\u{feff}{\r\n \"time\": 1,\n \"name\": \"e\u{301}\"\n}\n".as_bytes(),
        b"{\"time\":6,\"name\":\"a line end\nin a string\"}",
        b" ",
        b"",
    ];
    broker.send("events", [&br#"{"time":5}"#[..]].into_iter().chain(bad).map(|value| (0, value)));
    sandbox.finish(&format!("run r.cep {input} --stop-at-end --rejects bad.jsonl")).exits(0);
    let bytes = |reject: Value| match reject["base64"].as_str() {
        Some(base64) => BASE64_STANDARD.decode(base64).unwrap(),
        None => reject["text"].as_str().unwrap().into(),
    };
    assert_eq!(Vec::from_iter(sandbox.read("bad.jsonl").lines().map(|line| bytes(line.parse().unwrap()))), bad);
}

fn the_time_can_be_that_of_the_record(broker: &Broker) {
    let (input, writer) = (broker.create("events", 2), broker.writer("events", &[]));
    for (partition, millis, value) in [(0, 2500, r#"{"type":"B"}"#), (0, 2600, " { } "), (1, 1000, r#"{"type":"A"}"#)] {
        writer.put(BaseRecord::<(), _>::to(&writer.topic).partition(partition).timestamp(millis).payload(value));
    }
    let sandbox = Sandbox::new().with("r.cep", "pattern Pair { match A then B }");
    let outcome = sandbox.finish(&format!("run r.cep {input} --stop-at-end --time kafka:timestamp")).exits(0);
    let found = outcome.says("3 events").lines().remove(0);
    assert_eq!([&found["start"], &found["end"]], ["1970-01-01T00:00:01Z", "1970-01-01T00:00:02.5Z"]);
    sandbox.finish(&format!("run r.cep {input} --stop-at-end")).exits(1).says("--time kafka:timestamp");
}

fn results_can_be_acknowledged_by_the_leader_alone(broker: &Broker) {
    let ((sandbox, expected), output) = (expecting(100), broker.create("matches", 1));
    sandbox.finish(&format!("run r.cep in.jsonl -o {output} --kafka acks=1")).exits(0);
    assert_eq!(distinct(broker.values("matches")), expected);
    sandbox.finish(&format!("run r.cep in.jsonl -o {output} --kafka acks=0")).exits(1).says("to be acknowledged");
}

fn the_variables_of_kubernetes_are_no_settings(broker: &Broker) {
    let command = format!("inspect {}", broker.create("events", 1));
    broker.send("events", dealt(0..1, 1));
    let inspect = |names: &[&str]| {
        let names = Vec::from_iter(names.iter().map(|name| format!("PORTENT_KAFKA_{name}")));
        Sandbox::new().start_with(&command, &Vec::from_iter(names.iter().map(|name| (&**name, "9092")))).outcome()
    };
    inspect(&["PORT", "PORT_9092_TCP_ADDR", "SERVICE_HOST", "SERVICE_PORT_TLS", "BOOTSTRAP_SERVICE_HOST"]).exits(0);
    inspect(&["SASL_PASWORD"]).exits(1).says("`sasl.pasword` is refused");
}

fn forecasts_go_on_from_a_checkpoint(broker: &Broker) {
    let event = |n: usize| json!({ "time": n, "tank": n % 2, "level": n / 2 % 20 }).to_string();
    let sandbox = (Sandbox::new().with("in.jsonl", Vec::from_iter((0..600).map(event)).join("\n")))
        .with("r.cep", "pattern Full { match event(level < 18) then event(level >= 18)  by tank  select strict }");
    sandbox.finish("train r.cep in.jsonl --horizon 3 -o m").exits(0);
    let (input, output) = (broker.create("events", 2), broker.create("forecasts", 1));
    for rows in [0..250, 250..600] {
        broker.send("events", rows.map(|row| (row % 2, event(row))));
        sandbox.finish(&format!("forecast m {input} -o {output} --checkpoint state --stop-at-end")).exits(0);
    }
    let values = broker.values("forecasts");
    assert_eq!(values.len(), 600);
    assert_eq!(distinct(values), sorted(&sandbox.finish("forecast m in.jsonl").stdout));
}
