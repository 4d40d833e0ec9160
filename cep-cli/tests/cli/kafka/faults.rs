//! What happens when the brokers or the settings are at fault.

use rdkafka::types::{RDKafkaApiKey as Api, RDKafkaRespErr as Fault};

use super::{
    broker::{Broker, distinct},
    topics::{dealt, expecting},
};
use crate::sandbox::Sandbox;

#[test]
fn offsets_stay_behind_output_that_was_not_acknowledged() {
    let (broker, (sandbox, expected)) = (Broker::mock(1), expecting(300));
    let (input, output) = (broker.create("events", 1), broker.create("matches", 1));
    broker.send("events", dealt(0..300, 1));
    let command = format!("run r.cep {input} -o {output} --checkpoint state --stop-at-end");
    broker.faults().request_errors(Api::Produce, &[Fault::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED; 50]);
    sandbox.finish(&command).exits(1).says("/matches: a message was not delivered");
    assert_eq!(broker.committed("events"), 0);

    // These are retried, and leave neither a gap nor a repeat.
    broker.faults().clear_request_errors(Api::Produce);
    let passing = [Fault::RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION, Fault::RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS];
    broker.faults().request_errors(Api::Produce, &passing);
    sandbox.finish(&command).exits(0).says("300 events");
    let values = broker.values("matches");
    assert_eq!((values.len(), distinct(values), broker.committed("events")), (expected.len(), expected, 300));
}

#[test]
fn a_partition_that_cannot_be_reached_is_waited_for() {
    // So many that the other partition is paused meanwhile.
    let (broker, (sandbox, expected)) = (Broker::mock(2), expecting(12_000));
    let input = broker.create("events", 2);
    (0..2).for_each(|partition| broker.faults().partition_leader("events", partition, Some(partition + 1)).unwrap());
    broker.send("events", dealt(0..12_000, 2));
    broker.faults().broker_down(2).unwrap();
    let flags = "--partition-idle 1ms --kafka reconnect.backoff.max.ms=200 --checkpoint state --checkpoint-every 256";
    let mut run = sandbox.start(&format!("run r.cep {input} {flags}"));
    run.until(|run| run.stderr().contains("waiting for partition 1"));
    assert_eq!(run.stdout(), "");
    broker.faults().broker_up(2).unwrap();
    run.until(|run| run.stdout().lines().count() == expected.len() && run.stdout().ends_with('\n'));
    assert_eq!(distinct(run.stdout().lines().map(|line| line.parse().unwrap()).collect()), expected);
}

#[test]
fn a_topic_of_another_cluster_is_not_skipped_into() {
    let ((sandbox, _), brokers) = (expecting(100), [Broker::mock(1), Broker::mock(1)]);
    let [first, second] = [(&brokers[0], 0..10), (&brokers[1], 10..110)].map(|(broker, rows)| {
        let input = broker.create("events", 1);
        broker.send("events", dealt(rows, 1));
        format!("run r.cep {input} --checkpoint state --stop-at-end")
    });
    sandbox.finish(&first).exits(0);
    sandbox.finish(&second).exits(1).says("on another cluster");
    sandbox.finish(&format!("{second} --kafka auto.offset.reset=earliest")).exits(0).says("100 events");
    assert!(sandbox.finish(&second).exits(0).stderr.starts_with("0 events"));
}

#[test]
fn mistakes_are_named_and_secrets_are_not() {
    let (broker, sandbox) =
        (Broker::mock(1), Sandbox::new().with("r.cep", "pattern P { match A }").with("in.csv", "time,type\n1,A"));
    let (input, brokers) = (broker.create("events", 1), &broker.address);
    let gone = broker.create("gone", 1);
    broker.faults().topic_error("gone", Fault::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART).unwrap();
    for (rest, status, message) in [
        (gone, 1, "there is no such topic"),
        (format!("kafka://{brokers}"), 2, "kafka://HOST:PORT/TOPIC"),
        (format!("kafka://me:hunter2@{brokers}/events"), 2, "holds no login"),
        (format!("{input} --kafka sasl.password=hunter2"), 2, "PORTENT_KAFKA_SASL_PASSWORD"),
        (format!("{input} --kafka sasl.pasword=hunter2"), 1, "the setting `sasl.pasword` is refused"),
        (format!("{input} --kafka enable.auto.commit=true"), 1, "only with a checkpoint"),
        (format!("{input} --kafka sasl.oauthbearer.method=oidc"), 1, "has neither OIDC nor Kerberos"),
        (format!("{input} --kafka security.protocol=sasl_plaintext"), 1, "has neither OIDC nor Kerberos"),
        (format!("in.csv -o {input} --kafka retries=0"), 1, "to keep results in order"),
        (format!("{input} in.csv"), 2, "the only INPUT"),
        (format!("{input} -o {input}"), 2, "named twice"),
        (format!("in.csv -o {input} --format csv"), 2, "takes JSON"),
        ("in.csv --stop-at-end".into(), 2, "are for an INPUT"),
    ] {
        let outcome = sandbox.finish(&format!("run r.cep {rest}")).exits(status).says(message);
        assert!(!outcome.stderr.contains("hunter2"), "{}", outcome.stderr);
    }

    // The mock has no SASL, so a login shows that the settings arrive, and librdkafka's fullest log what it lets out.
    let flags = ["--kafka=security.protocol=sasl_plaintext", "--kafka=debug=all", "--broker-timeout=1s"];
    let mut command = sandbox.command(&[&["run", "r.cep", &input], &flags[..]].concat());
    let login = [("MECHANISM", "PLAIN"), ("USERNAME", "me"), ("PASSWORD", "hunter2")];
    let output =
        command.envs(login.map(|(name, value)| (format!("PORTENT_KAFKA_SASL_{name}"), value))).output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(
        stderr.contains("cannot reach the brokers") && stderr.contains("SASL") && !stderr.contains("hunter2"),
        "{stderr}"
    );
}
