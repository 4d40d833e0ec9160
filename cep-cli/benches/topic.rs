//! `portent run` with W2 on a topic of four partitions of Apache Kafka, beside a loop that only fetches the same
//! messages with `rdkafka` and parses them with `serde_json`. Both times include connecting.

#[allow(dead_code, reason = "the library's benchmarks use the rest")]
#[path = "../../benches/matching/handwritten.rs"]
mod handwritten;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/cli/kafka/node.rs"]
mod node;
#[allow(dead_code, reason = "the library's benchmarks use the rest")]
#[path = "../../benches/matching/workload.rs"]
mod workload;

use std::{
    fs::{self, File},
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use handwritten::E;
use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    consumer::{BaseConsumer, Consumer},
    producer::{BaseProducer, BaseRecord, Producer},
};

const EVENTS: u64 = 3_000_000;
const PARTITIONS: i32 = 4;
const ROUNDS: usize = 5;
const TOPIC: &str = "events";
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(serde::Serialize, serde::Deserialize)]
struct Line<'a> {
    ts: u64,
    r#type: &'a str,
    key: u32,
    value: u8,
}

fn fill(config: &ClientConfig, events: &[E]) {
    let (admin, topic): (AdminClient<_>, _) =
        (config.create().unwrap(), NewTopic::new(TOPIC, PARTITIONS, TopicReplication::Fixed(1)));
    node::block_on(admin.create_topics([&topic], &AdminOptions::new())).unwrap().remove(0).unwrap();
    let producer: BaseProducer = config.clone().set("enable.idempotence", "true").create().unwrap();
    for event @ &E { ts, key, v, .. } in events {
        let json = serde_json::to_vec(&Line { ts, r#type: &workload::type_name(event), key, value: v }).unwrap();
        while producer.send(BaseRecord::<(), _>::to(TOPIC).partition(key as i32 % PARTITIONS).payload(&json)).is_err() {
            producer.poll(Duration::from_millis(1));
        }
    }
    producer.flush(TIMEOUT).unwrap();
}

fn bare(config: &ClientConfig) {
    // Portent's own settings. By default, librdkafka rests for a second whenever its queue is full.
    let mut config = config.clone();
    config.set("group.id", "bare").set("enable.auto.commit", "false");
    let consumer: BaseConsumer =
        config.set("fetch.queue.backoff.ms", "10").set("fetch.wait.max.ms", "100").create().unwrap();
    let mut list = TopicPartitionList::new();
    (0..PARTITIONS).for_each(|partition| list.add_partition_offset(TOPIC, partition, Offset::Offset(0)).unwrap());
    consumer.fetch_metadata(Some(TOPIC), TIMEOUT).and_then(|_| consumer.assign(&list)).unwrap();
    for _ in 0..EVENTS {
        let message = consumer.poll(TIMEOUT).unwrap().unwrap();
        std::hint::black_box(serde_json::from_slice::<Line>(message.payload().unwrap()).unwrap());
    }
}

fn run(folder: &Path, address: &str) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_portent"));
    command.args(["run", "w2.cep", &format!("kafka://{address}/{TOPIC}"), "--stop-at-end", "--time-unit", "ms"]);
    command.current_dir(folder).stdout(File::create(folder.join("matches.jsonl")).unwrap()).stderr(Stdio::null());
    assert!(command.status().unwrap().success());
}

fn seconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

fn main() {
    let (node, folder) = (node::Node::start(), tempfile::tempdir().unwrap());
    let (config, folder) = (ClientConfig::new().set("bootstrap.servers", &node.address).clone(), folder.path());
    let events = Vec::from_iter(workload::events(EVENTS, 1000));
    let expected = handwritten::w2(&events).n;
    fill(&config, &events);
    fs::write(folder.join("w2.cep"), workload::rules("W2").source()).unwrap();

    let round = |_| {
        let (bare, portent) = (seconds(|| bare(&config)), seconds(|| run(folder, &node.address)));
        assert_eq!(fs::read_to_string(folder.join("matches.jsonl")).unwrap().lines().count() as u64, expected);
        println!("bare loop {bare:.2} s, portent {portent:.2} s");
        (bare / portent, EVENTS as f64 / portent / 1e6)
    };
    let mut rounds = Vec::from_iter((0..ROUNDS).map(round));
    rounds.sort_by(|one, other| one.0.total_cmp(&other.0));
    let (ratio, speed) = rounds[ROUNDS / 2];
    println!("median: {speed:.2}M events a second, {ratio:.2} of the bare loop's speed, with {expected} matches");
}
