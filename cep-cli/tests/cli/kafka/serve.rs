//! `portent serve`.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::{Value, json};

use super::broker::{Broker, distinct};
use crate::{
    adapt,
    running::{Running, sorted},
    sandbox::{Sandbox, data, repository},
};

super::on_each_broker!(a_model_larger_than_a_message_is_deployed);

const ROLES: [&str; 5] = ["engine", "collector", "detector", "controller", "factory"];

pub fn config(broker: &Broker, more: &str) -> String {
    let metrics = ROLES.map(|role| format!("{role} = '127.0.0.1:0'\n")).concat();
    let (brokers, prefix) = (&broker.address, broker.name("p"));
    let more = more.replace("topic = '", &format!("topic = '{}", broker.name("")));
    format!("brokers = '{brokers}'\nprefix = '{prefix}'\nmodel = 'm'\nstate = 'state'\n{more}\n[metrics]\n{metrics}")
}

/// The rows of a CSV text as JSON messages for one partition.
pub fn messages(csv: &str) -> Vec<(usize, String)> {
    let (header, rows) = csv.split_once('\n').unwrap();
    let cell = |cell: &str| cell.parse().unwrap_or_else(|_| json!(cell));
    let object = |row: &str| Value::from_iter(header.split(',').zip(row.split(',').map(cell)));
    rows.lines().map(|row| (0, object(row).to_string())).collect()
}

impl Running {
    pub fn logs(&self, message: &str) -> Vec<Value> {
        let log = self.stderr();
        let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let lines = lines.map(|line| line.parse::<Value>().unwrap_or_else(|_| panic!("this is no JSON: {line}")));
        lines.filter(|line| line["message"] == message).collect()
    }

    /// The whole answer of its metrics server, or nothing before that is up.
    fn get(&self, route: &str) -> String {
        let mut answer = String::new();
        for line in self.logs("showing metrics") {
            let Ok(mut socket) = TcpStream::connect(line["address"].as_str().unwrap()) else { continue };
            _ = write!(socket, "GET {route} HTTP/1.0\r\n\r\n").and_then(|()| socket.read_to_string(&mut answer));
        }
        answer
    }

    pub fn metric(&self, name: &str) -> f64 {
        let metrics = self.get("/metrics");
        let line = metrics.lines().find(|line| line.starts_with(&format!("portent_{name}")));
        line.map_or(f64::NAN, |line| line.rsplit(' ').next().unwrap().parse().unwrap())
    }

    fn until_healthy(&mut self) {
        self.until(|service| service.get("/health").contains(" 200 "));
    }
}

fn a_model_larger_than_a_message_is_deployed(broker: &Broker) {
    let more = "[input]\ntopic = 'events'\n[output]\nalerts = true\n[adaptation]\nperiod = '200s'\npolicy = 'periodic'
        [kafka]\nmessage.max.bytes = 1500";
    let sandbox = adapt::sandbox().with("s.toml", config(broker, more));
    sandbox.finish("train r.cep early.csv --horizon 3 -o m").exits(0);
    broker.create("events", 1);
    let mut all = sandbox.start("serve all --config s.toml");
    all.until_healthy();
    sandbox.finish("serve factory --config s.toml").exits(1).says("factory.state is in use");

    let events = messages(&sandbox.read("late.csv"));
    broker.send("p.models", [(0, "not a model")]);
    broker.send("events", events.iter().cloned().chain([(0, "junk ".repeat(1000))]));
    all.until(|all| all.metric("model_version") >= 2.0 && all.metric("rejects_total") == 1.0);
    all.until(|all| all.metric("lag_messages{role=\"engine\"}") == 0.0);
    let expected = sandbox.finish("run r.cep late.csv").stdout;
    assert_eq!(all.metric("events_total"), events.len() as f64);
    all.until(|all| all.metric("matches_total{pattern=\"<Full>\"}") == expected.lines().count() as f64);
    assert!(all.metric("mcc").abs() <= 1.0 && all.metric("partial_matches") == 0.0);
    assert!(all.get("/other").contains(" 404 "));
    assert_eq!(all.logs("passed over a stray message").len(), 1);
    assert_eq!(all.logs("deployed a model")[0]["span"]["role"], "engine");

    #[cfg(unix)]
    {
        all.signal("-TERM");
        all.outcome().exits(0);
        assert_eq!(distinct(broker.values("p.matches")), sorted(&expected));
        assert_eq!((broker.committed("events"), broker.values("p.rejects").len()), (events.len() as i64 + 1, 1));
    }
    let deployed = broker.values("p.log").iter().filter(|line| line["outcome"] == "deployed").count();
    let parts = broker.messages("p.models");
    assert!(deployed > 0 && parts.len() > 2 * deployed + 1 && parts.iter().all(|(_, part)| part.len() < 1500));
}

#[test]
fn health_follows_the_brokers() {
    let broker = Broker::mock(1);
    let more = "[input]\ntopic = 'events'\n[kafka]\n'reconnect.backoff.max.ms' = 200";
    let sandbox = adapt::sandbox().with("s.toml", config(&broker, more));
    sandbox.finish("train r.cep early.csv --horizon 3 --features none -o m").exits(0);
    let mut collector = sandbox.start("serve collector --config s.toml");
    collector.until_healthy();
    broker.faults().broker_down(1).unwrap();
    collector.until(|it| it.get("/health").contains(" 503 ") && it.get("/health").contains("collector: no broker"));
    broker.faults().broker_up(1).unwrap();
    collector.until_healthy();

    for (more, message) in [
        ("[input]\ntopic = 'events'\nmax_dealy = '1s'", "s.toml, line 7: unknown field `max_dealy`"),
        ("[input]\ntopic = 'events'\nmax_delay = 'soon'", "s.toml, line 7: "),
        ("", "s.toml: missing field `input`"),
        ("[input]\ntopic = 'p.models'", "has two uses"),
        ("[input]\ntopic = 'events'\n[adaptation]\npolicy = 'often'", "choose from auto"),
        ("[input]\ntopic = 'events'\n[kafka]\nsasl.password = 'hunter2'", "PORTENT_KAFKA_SASL_PASSWORD"),
        ("[input]\ntopic = 'events'\n[kafka]\nsasl.password = 'hunter2", "s.toml, line 8: "),
    ] {
        std::fs::write(sandbox.path("s.toml"), config(&broker, more)).unwrap();
        assert!(!sandbox.finish("serve all --config s.toml").exits(1).says(message).stderr.contains("hunter2"));
    }
}

#[cfg(unix)]
#[test]
fn the_engine_runs_plain_rules_and_reloads_them() {
    let broker = Broker::mock(1);
    let settings = config(&broker, "[input]\ntopic = 'events'").replace("model = 'm'", "rules = 'r.cep'");
    let pair = "pattern Pair { match A then B }";
    let sandbox = Sandbox::new().with("s.toml", settings).with("r.cep", pair);
    sandbox.finish("serve factory --config s.toml").exits(1).says("plain rules need only the engine");
    broker.create("events", 1);
    broker.send("events", [(0, r#"{"time":1,"type":"A"}"#)]);
    let mut engine = sandbox.start("serve engine --config s.toml");
    engine.until(|engine| engine.metric("events_total") == 1.0);

    std::fs::write(sandbox.path("r.cep"), format!("{pair}  pattern Hot {{ match B(celsius > 80) }}")).unwrap();
    engine.signal("-HUP");
    engine.until(|engine| engine.stderr().contains("1 kept; new: Hot"));
    broker.send("events", [(0, r#"{"time":2,"type":"B","celsius":90}"#)]);
    engine.until(|engine| engine.metric("events_total") == 2.0);
    engine.stop("-TERM").exits(0);
    assert!(broker.values("p.matches").iter().map(|found| &found["pattern"]).eq(["Pair", "Hot"].iter()));
}

#[cfg(unix)]
#[test]
fn the_engine_of_a_model_takes_tables_parameters_and_a_threshold() {
    let broker = Broker::mock(1);
    let more = "[input]\ntopic = 'events'\n[output]\nalerts = true\nthreshold = 0.0
        [tables]\nMarks = 'today.csv'\n[parameters]\nextra = 10";
    let rules = "table Marks { k: int, mark: int } by k  param extra = 0
        pattern Full { match event(full = Marks[0].mark + extra)  throttle 2s }";
    let sandbox = adapt::sandbox().with("s.toml", config(&broker, more)).with("r.cep", rules);
    let sandbox = sandbox.with("then.csv", "k,mark\n0,1\n").with("today.csv", "k,mark\n0,2\n");
    sandbox.finish("train r.cep early.csv --horizon 3 --table Marks=then.csv -o m").exits(0);
    broker.create("events", 1);
    broker.send("events", messages("time,full,valve,pump\n1,1,false,false\n2,12,false,false\n3,12,false,false"));
    let mut engine = sandbox.start("serve engine --config s.toml");
    engine.until(|engine| engine.metric("throttled_total") == 1.0);

    std::fs::write(sandbox.path("today.csv"), "k,mark\n0,3\n").unwrap();
    engine.signal("-HUP");
    engine.until(|engine| engine.stderr().contains("1 kept"));
    broker.send("events", messages("time,full,valve,pump\n10,12,false,false\n20,13,false,false"));
    engine.until(|engine| engine.metric("events_total") == 5.0);
    engine.stop("-TERM").exits(0);
    let rows = |topic| Vec::from_iter(broker.values(topic).iter().map(|result| result["end"].clone()));
    assert_eq!(rows("p.matches"), ["1970-01-01T00:00:02Z", "1970-01-01T00:00:20Z"]);
    assert_eq!(broker.values("p.forecasts").len(), 1);
}

#[test]
fn the_engine_stops_at_a_limit_of_its_settings() {
    let (broker, more) = (Broker::mock(1), "[input]\ntopic = 'events'\n[limits]\nmax_keys = 1");
    let sandbox = adapt::sandbox().with("s.toml", config(&broker, more));
    let sandbox = sandbox.with("r.cep", "pattern Full { match event(full = 0) then event(full = 1)  by pump }");
    sandbox.finish("train r.cep early.csv --horizon 3 --features none -o m").exits(0);
    broker.create("events", 1);
    broker.send("events", messages(&sandbox.read("late.csv")).into_iter().take(300));
    sandbox.finish("serve engine --config s.toml").exits(1).says("live keys").says("under [limits]");
}

#[test]
#[ignore = "needs PORTENT_DATA, and starts Apache Kafka"]
fn the_bikes_pass_through_five_processes_of_which_two_are_killed() {
    let (broker, bikes) = (Broker::apache(), std::fs::read_to_string(data("streams/bikeshare_hourly.csv")).unwrap());
    let first_days = Vec::from_iter(bikes.lines().take(3400)).join("\n");
    let more = "checkpoint_every = '2s'\n[input]\ntopic = 'bikes'\n[adaptation]\nperiod = '28d'\nwindow = '84d'";
    let sandbox =
        (Sandbox::new().with("s.toml", config(&broker, more)).with("first.csv", first_days).with("all.csv", &bikes))
            .with("r.cep", std::fs::read(repository("rules/bikes.cep")).unwrap());
    sandbox.finish("train r.cep first.csv --horizon 6 -o m").exits(0);
    broker.create("bikes", 1);
    let start = |role: &str| sandbox.start(&format!("serve {role} --config s.toml --log-level debug"));
    let [mut engine, collector, detector, controller, mut factory] = ROLES.map(start);
    let events = messages(&bikes);
    let send = |rows: std::ops::Range<usize>| broker.send("bikes", events[rows].iter().cloned());
    let commands =
        |factory: &Running| factory.logs("received").iter().filter(|line| line["topic"] == "commands").count();

    send(0..8000);
    engine.until(|_| broker.committed("bikes") == 8000);
    send(8000..16_000);
    engine.until(|engine| engine.metric("events_total") > 8000.0);
    drop(engine);
    let mut engine = start("engine");

    // The factory goes in the middle of a job, and the engine forecasts on without it.
    send(16_000..22_000);
    let before = commands(&factory);
    factory.until(|factory| commands(factory) > before);
    drop(factory);
    send(22_000..28_000);
    engine.until(|_| broker.committed("bikes") == 28_000);
    assert_eq!(engine.logs("started")[0]["resumed"], true);

    let (mut factory, version) = (start("factory"), engine.metric("model_version"));
    send(28_000..events.len());
    factory.until(|factory| factory.logs("trained").iter().any(|line| line["outcome"] == "deployed"));
    engine.until(|engine| engine.metric("model_version") > version);
    engine.until(|_| broker.committed("bikes") == events.len() as i64);
    assert_eq!(factory.logs("started")[0]["resumed"], true);
    [collector, detector, controller, factory].iter_mut().for_each(Running::until_healthy);

    let (matches, forecasts) = (broker.values("p.matches"), broker.values("p.forecasts"));
    println!(
        "{} matches and {} forecasts sent; model {}",
        matches.len(),
        forecasts.len(),
        engine.metric("model_version")
    );
    let expected = sandbox.finish("run r.cep all.csv").exits(0).stdout;
    assert!(expected.lines().count() == 8546 && distinct(matches) == sorted(&expected));
    assert_eq!(distinct(forecasts).len(), events.len());
}
