//! What any live input must stand, on a topic.

use std::process::Stdio;

use rdkafka::producer::BaseRecord;

use super::broker::{Broker, distinct};
use crate::{sandbox::Sandbox, soak};

super::on_each_broker!(a_wrong_clock_holds_no_partition_up);

fn a_wrong_clock_holds_no_partition_up(broker: &Broker) {
    for (name, wrong, flags) in [("future", 7_000_000_000_u64, ""), ("leap", 1_700_900_000, " --max-jump 1h")] {
        let (topic, sandbox) = (broker.create(name, 2), Sandbox::new().with("r.cep", "pattern P { match A }"));
        let event = |n: u64| {
            let time = if n == 4 { wrong } else { 1_700_000_000 + n };
            (n as usize % 2, format!(r#"{{"time":{time},"type":"A"}}"#))
        };
        broker.send(name, (0..20).map(event));
        let command = format!("run r.cep {topic} --stop-at-end --rejects bad{flags}");
        assert_eq!(sandbox.finish(&command).exits(0).says("1 row was rejected").lines().len(), 19);
    }
}

#[test]
#[ignore = "starts Apache Kafka"]
fn apache_loses_no_match_of_a_live_producer_under_kills() {
    let (broker, sandbox) = (Broker::apache(), Sandbox::new().with("r.cep", soak::RULES));
    let (events, matches) = (broker.create("events", 4), broker.create("matches", 1));
    let (writer, name) = (broker.writer("events", &[("linger.ms", "0")]), broker.name("events"));
    // The two events of a match are in different partitions.
    let produce = |n: u64| writer.put(BaseRecord::<(), _>::to(&name).partition(n as i32 % 4).payload(&soak::event(n)));
    let command = format!("run r.cep {events} -o {matches} --checkpoint s --checkpoint-every 200 --partition-idle 5s");
    let numbers = || {
        let lines = distinct(broker.values("matches"));
        let number = |line: &String| line.parse::<serde_json::Value>().unwrap()["fields"]["n"].as_u64().unwrap();
        let mut numbers: Vec<u64> = lines.iter().map(number).collect();
        numbers.sort_unstable();
        numbers
    };
    let signals = ["-KILL", "-KILL", "-TERM"];
    let expected = soak::soak(&sandbox, (&command, Stdio::null), &signals, produce, |n| numbers().contains(&n));
    assert!(numbers() == expected, "{} of {} matches", numbers().len(), expected.len());
    assert!(!sandbox.path("s.lock").exists());
}
