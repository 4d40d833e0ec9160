//! What only a real broker shows: transactions, retention, compaction, new partitions, logins and restarts.

use std::{
    io::Write,
    process::{Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use rdkafka::producer::{BaseRecord, Producer};
use serde_json::{Value, json};

use super::{
    broker::{Broker, TIMEOUT, distinct},
    node,
    topics::{dealt, expecting},
};
use crate::{adapt, running::Running, sandbox::Sandbox};

fn any() -> Sandbox {
    Sandbox::new().with("r.cep", "pattern Any { match e: event  emit n = e.n }")
}

/// An event that `any` reports by its time.
fn at(time: u64) -> String {
    json!({ "time": time, "n": time }).to_string()
}

fn times(stdout: &str) -> Vec<u64> {
    let lines = stdout.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    lines.map(|line| line.parse::<Value>().unwrap()["fields"]["n"].as_u64().unwrap()).collect()
}

impl Running {
    #[track_caller]
    fn until_times(&mut self, expected: &[u64]) {
        self.until(|run| times(&run.stdout()).len() >= expected.len());
        assert_eq!(times(&self.stdout()), expected);
    }
}

/// Sets the flag also when a test fails.
struct Finally<'a>(&'a AtomicBool);

impl Drop for Finally<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
#[ignore = "starts Apache Kafka"]
fn a_topic_that_never_rests_is_read_to_an_end() {
    let (broker, sandbox) = (Broker::apache(), any());
    let (input, writer) = (broker.create("events", 1), broker.writer("events", &[]));
    writer.send([(0, at(1))]);
    for command in [format!("inspect {input}"), format!("run r.cep {input} --stop-at-end")] {
        // No fetch comes back empty.
        let mut run = sandbox.start(&format!("{command} --kafka fetch.wait.max.ms=5000"));
        let started = Instant::now();
        while run.child.try_wait().unwrap().is_none() {
            assert!(started.elapsed() < TIMEOUT, "it does not end");
            writer.send([(0, at(1))]);
        }
        assert!(!run.outcome().exits(0).stdout.is_empty());
    }
}

#[test]
#[ignore = "starts Apache Kafka"]
fn runs_that_stop_at_the_end_of_a_busy_topic_leave_no_event_late() {
    let (broker, sandbox, is_over) = (Broker::apache(), any(), AtomicBool::new(false));
    let input = broker.create("events", 2);
    broker.send("events", [(0, at(0))]);
    let (writer, command) = (broker.writer("events", &[]), format!("run r.cep {input} --stop-at-end --checkpoint s"));
    let mut read = Vec::new();
    let last = thread::scope(|scope| {
        let producing = scope.spawn(|| {
            let more = (1..).take_while(|_| !is_over.load(Ordering::Relaxed));
            // Each event reaches its partition after the next has reached the other.
            let write = |pair: u64| {
                writer.send([(0, at(2 * pair))]);
                writer.send([(1, at(2 * pair - 1))]);
                2 * pair
            };
            more.map(write).last().unwrap()
        });
        let finally = Finally(&is_over);
        for _ in 0..4 {
            let before = read.len();
            read.extend(times(&sandbox.finish(&format!("{command} --partition-idle 2s")).exits(0).stdout));
            assert!(read.len() > before);
        }
        drop(finally);
        producing.join().unwrap()
    });
    read.extend(times(&sandbox.finish(&command).exits(0).stdout));
    assert!(read.into_iter().eq(0..=last));
}

#[test]
#[ignore = "starts Apache Kafka"]
fn a_partition_with_an_open_transaction_is_waited_for() {
    let (broker, sandbox) = (Broker::apache(), any());
    let input = broker.create("events", 2);
    let transaction = broker.transaction("events");
    transaction.send([(1, at(1))]);
    broker.send("events", [(0, at(2))]);
    let mut runs =
        ["", " --stop-at-end"].map(|flag| sandbox.start(&format!("run r.cep {input} --partition-idle 1ms{flag}")));
    for run in &mut runs {
        run.until(|run| {
            run.stderr().contains("partition 1, which has an open transaction") || !run.stdout().is_empty()
        });
        assert_eq!(run.stdout(), "");
    }
    transaction.producer.commit_transaction(TIMEOUT).unwrap();
    let [mut run, ending] = runs;
    run.until_times(&[1, 2]);
    assert_eq!(times(&ending.outcome().exits(0).stdout), [1, 2]);

    transaction.producer.begin_transaction().unwrap();
    transaction.send([(1, at(3))]);
    broker.send("events", [(0, at(4))]);
    transaction.producer.abort_transaction(TIMEOUT).unwrap();
    run.until_times(&[1, 2, 4]);
}

#[test]
#[ignore = "starts Apache Kafka"]
fn an_older_event_that_lands_a_moment_later_is_not_late() {
    let (broker, sandbox) = (Broker::apache(), any());
    let (input, writer) = (broker.create("events", 3), broker.writer("events", &[]));
    writer.send([(0, at(1)), (1, at(2))]);
    let mut run = sandbox.start(&format!("run r.cep {input} --partition-idle 2s"));
    for (done, gap) in [(2, 2), (4, 300)] {
        // The empty partition has held these back, so all have been quiet since.
        run.until_times(&Vec::from_iter(1..=done));
        writer.send([(0, at(done + 2))]);
        thread::sleep(Duration::from_millis(gap));
        writer.send([(1, at(done + 1))]);
    }
    run.until_times(&[1, 2, 3, 4, 5, 6]);
}

#[test]
#[ignore = "starts Apache Kafka"]
fn a_new_partition_is_merged_from_its_first_event() {
    let (broker, sandbox) = (Broker::apache(), any());
    let input = broker.create("events", 1);
    broker.send("events", [(0, at(1))]);
    let mut run = sandbox.start(&format!("run r.cep {input}"));
    run.until_times(&[1]);
    broker.add_partitions("events", 2);
    broker.send("events", [(1, at(2)), (0, at(3))]);
    run.until_times(&[1, 2, 3]);
}

#[test]
#[ignore = "starts Apache Kafka"]
fn a_topic_that_was_made_anew_is_refused() {
    let (broker, sandbox) = (Broker::apache(), any());
    let input = broker.create("events", 1);
    let command = format!("run r.cep {input} --checkpoint state --stop-at-end");
    broker.send("events", [(0, at(1))]);
    sandbox.finish(&command).exits(0);
    let mut running = sandbox.start(&format!("run r.cep {input}"));
    running.until_times(&[1]);

    // It sleeps through the time in which there is no such topic.
    running.signal("-STOP");
    broker.delete("events");
    broker.create("events", 1);
    broker.send("events", [2, 3, 4].map(|time| (0, at(time))));
    running.signal("-CONT");
    sandbox.finish(&command).exits(1).says("made anew").says("auto.offset.reset=earliest");
    let outcome = sandbox.finish(&format!("{command} --kafka auto.offset.reset=earliest")).exits(0);
    assert_eq!(times(&outcome.says("goes on from its beginning").stdout), [2, 3, 4]);
    assert_eq!(times(&running.outcome().exits(1).says("made anew").stdout), [1]);
}

#[test]
#[ignore = "starts Apache Kafka"]
fn messages_that_expired_unread_are_not_passed_over() {
    // The second partition is empty at the checkpoint, or is added after it.
    for (topic, partitions) in [("empty", 2), ("added", 1)] {
        let (broker, sandbox) = (Broker::apache(), any());
        let command = format!("run r.cep {} --checkpoint state --stop-at-end", broker.create(topic, partitions));
        broker.send(topic, [(0, at(1))]);
        sandbox.finish(&command).exits(0);
        if partitions == 1 {
            broker.add_partitions(topic, 2);
        }
        broker.send(topic, [2, 3, 4].map(|time| (1, at(time))));
        broker.expire(topic, 1, 2);
        let gap = "offsets 0 to 1 of partition 1 were deleted unread";
        sandbox.finish(&command).exits(1).says(gap);
        let outcome = sandbox.finish(&format!("{command} --kafka auto.offset.reset=earliest")).exits(0).says(gap);
        assert_eq!(times(&outcome.stdout), [4]);
    }
}

#[test]
#[ignore = "starts Apache Kafka"]
fn the_marker_of_a_transaction_counts_as_read() {
    let (broker, sandbox) = (Broker::apache(), any());
    let input = broker.create("events", 2);
    // So many that their partition is paused with its end in sight, while the empty one holds it back.
    let transaction = broker.transaction("events");
    transaction.send((1..=5000).map(|time| (0, at(time))));
    transaction.producer.commit_transaction(TIMEOUT).unwrap();
    let command = format!("run r.cep {input} --checkpoint state --checkpoint-every 250 --stop-at-end");
    assert_eq!(times(&sandbox.finish(&command).exits(0).stdout).len(), 5000);
    let committed = broker.committed("events");

    broker.expire("events", 0, 5001);
    broker.send("events", [(0, at(6000))]);
    assert_eq!(times(&sandbox.finish(&command).exits(0).stdout), [6000]);
    assert_eq!(committed, 5001);
}

#[test]
#[ignore = "starts Apache Kafka"]
fn a_service_has_no_lag_after_a_transaction() {
    let broker = Broker::apache();
    let sandbox = adapt::sandbox().with("s.toml", super::serve::config(&broker, "[input]\ntopic = 'events'"));
    sandbox.finish("train r.cep early.csv --horizon 3 --features none -o m").exits(0);
    broker.create("events", 1);
    let transaction = broker.transaction("events");
    transaction.send(super::serve::messages(&sandbox.read("late.csv")).into_iter().take(5));
    let mut engine = sandbox.start("serve engine --config s.toml");
    engine.until(|engine| engine.metric("lag_messages") == 5.0);
    transaction.producer.commit_transaction(TIMEOUT).unwrap();
    engine.until(|engine| engine.metric("events_total") == 5.0);
    // By then it has heard of the marker.
    thread::sleep(Duration::from_secs(3));
    engine.until(|engine| engine.metric("lag_messages") == 0.0);
}

#[test]
#[ignore = "starts Apache Kafka"]
fn a_compacted_topic_is_read_past_its_gaps_and_tombstones() {
    let (broker, sandbox) = (Broker::apache(), any());
    let settings = [("cleanup.policy", "compact"), ("segment.ms", "1"), ("min.cleanable.dirty.ratio", "0")];
    let (input, writer) = (broker.create_with("events", 1, &settings), broker.writer("events", &[]));
    for (key, time) in [("a", Some(1)), ("b", Some(2)), ("b", Some(3)), ("c", None), ("d", Some(4)), ("e", None)] {
        let value = time.map(at);
        writer.put(BaseRecord { payload: value.as_ref(), ..BaseRecord::to(&writer.topic).key(key) });
        thread::sleep(Duration::from_millis(5));
    }
    sandbox.start(&format!("run r.cep {input}")).until(|_| broker.messages("events").len() == 5);
    let outcome = sandbox.finish(&format!("run r.cep {input} --stop-at-end --checkpoint state")).exits(0);
    assert_eq!(times(&outcome.says("tombstones are no events").stdout), [1, 3, 4]);
    assert_eq!(broker.committed("events"), 6);
}

#[test]
#[ignore = "starts Apache Kafka"]
fn what_the_java_client_compresses_is_read() {
    let (broker, jars) = (Broker::apache(), node::script("fetch").output().unwrap().stdout);
    let (input, jars) = (broker.create("events", 1), format!("{}/*", str::from_utf8(&jars).unwrap().trim()));
    for (time, codec) in (1..).zip(["snappy", "lz4", "zstd"]) {
        let mut java = Command::new("java");
        java.args(["-XX:TieredStopAtLevel=1", "-cp", &jars, "org.apache.kafka.tools.ConsoleProducer"]);
        java.args(["--bootstrap-server", &broker.address, "--topic", &broker.name("events")]);
        let mut producer =
            java.args(["--compression-codec", codec]).stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        writeln!(producer.stdin.as_ref().unwrap(), "{}", at(time)).unwrap();
        assert!(producer.wait().unwrap().success());
    }
    assert_eq!(times(&any().finish(&format!("run r.cep {input} --stop-at-end")).exits(0).stdout), [1, 2, 3]);
}

#[test]
#[cfg(feature = "kafka-tls")]
#[ignore = "starts Apache Kafka"]
fn a_login_by_scram_over_tls() {
    let (broker, (sandbox, expected), node) = (Broker::apache(), expecting(300), super::broker::shared_node());
    let topics = [broker.create("events", 2), broker.create("matches", 1)];
    let [input, output] = topics.map(|topic| topic.replace(&broker.address, &node.secure_address));
    broker.send("events", dealt(0..300, 2));
    let run = |password: &str, more: &str| {
        let flags = "--stop-at-end --kafka security.protocol=sasl_ssl --kafka sasl.mechanism=SCRAM-SHA-256";
        let login = [("PORTENT_KAFKA_SASL_USERNAME", "ada"), ("PORTENT_KAFKA_SASL_PASSWORD", password)];
        let outcome = sandbox.start_with(&format!("run r.cep {input} -o {output} {flags}{more}"), &login).outcome();
        assert!(!outcome.stderr.contains(password), "{}", outcome.stderr);
        outcome
    };
    let trust = format!(" --kafka ssl.ca.location={}", node.certificate.display());
    run("lovelace", "").exits(1).says("certificate verify failed");
    run("hunter2", &trust).exits(1).says("Authentication failed");
    run("lovelace", &format!("{trust} --kafka debug=all")).exits(0).says("SCRAM").says("300 events");
    assert_eq!(distinct(broker.values("matches")), expected);
}

#[test]
#[ignore = "starts Apache Kafka"]
fn a_run_outlives_a_restart_of_the_broker() {
    let (mut node, (sandbox, expected)) = (node::Node::start(), expecting(1500));
    let broker = Broker::of(&node);
    let (input, output) = (broker.create("events", 3), broker.create("matches", 2));
    broker.send("events", dealt(0..600, 3));
    let mut run = sandbox.start(&format!("run r.cep {input} -o {output} --checkpoint state --checkpoint-every 100"));
    run.until(|_| broker.committed("events") > 0);
    node.order("stop");
    run.until(|run| run.stderr().contains("waiting for"));
    node.order("start");
    broker.send("events", dealt(600..1500, 3));
    run.until(|_| broker.values("matches").len() >= expected.len());
    run.signal("-TERM");
    run.outcome().says("1,500 events");
    let values = broker.values("matches");
    assert_eq!((values.len(), distinct(values), broker.committed("events")), (expected.len(), expected, 1500));
}
