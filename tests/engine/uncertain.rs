//! Snapshots of uncertain rules.

use std::panic::{AssertUnwindSafe, catch_unwind};

use portent::{
    Engine, EngineBuilder, Event, Output,
    uncertain::{Method, Uncertainty},
};

use crate::{builder, event};

/// One pattern for each way of weighing, and for each kind of state and of lineage.
const RULES: &str = "
event A { k: text, v: float error normal(0, 1), p: probability }
event B { k: text, v: float error normal(0, 1), w: float error laplace(0, 1) }
pattern Sequence { match A(v > 0) then B(v > 0)  by k  select any }
pattern Pair     { match a: A then B(v > a.v)  by k  within 1m }
pattern Alarm    { match B(v > 0){2}  by k  within 1m  report ends }
pattern Quiet    { match a: A(v > 0) then no B(v > 1) for 10s  by k  emit v = a.v }
pattern Curved   { match no A(v > 1) then B(sqrt(w) > 1) then End  by k  select any  idle 1h }
pattern Busy     { match B(count(recent(B(v > 0), 1m)) >= 2) then End  by k  within 4 events }
pattern Loud     { match B(w > 2)  by k  emit size = abs(w) }
pattern Above    { match l: Loud then Quiet(v < l.size)  by k }
";
const METHODS: [(Method, &str); 2] = [(Method::Exact, "exact"), (Method::Cep2u, "cep2u")];
const CUT: usize = 4;
/// Of the format that is written today.
const VERSION: u32 = 2;

fn settings(method: Method) -> EngineBuilder {
    builder(RULES).uncertainty(Uncertainty::new().method(method).samples(200))
}

fn events() -> Vec<Event> {
    let a = event(1, "A").with("v", 0.0).with("p", 0.5);
    let b = |second| event(second, "B").with("v", 0.0).with("w", 1.0);
    [a, b(2), b(3), b(4), b(5), event(6, "End"), event(20, "End")].map(|event| event.with("k", "x")).into()
}

fn cut(method: Method) -> Engine {
    let mut engine = settings(method).build().unwrap();
    events()[..CUT].iter().for_each(|event| engine.push_event(event, |_| {}).unwrap());
    engine
}

fn rest(engine: &mut Engine) -> Result<Vec<String>, portent::Error> {
    lines(engine, &events()[CUT..])
}

/// Each match, with its probability.
fn lines(engine: &mut Engine, events: &[Event]) -> Result<Vec<String>, portent::Error> {
    let mut lines = Vec::new();
    for event in events {
        engine.push_event(event, |output| {
            if let Output::Match(found) = output {
                lines.push(format!("{} {:?} {:.4}", found.pattern(), found.rows(), found.probability().unwrap_or(1.0)));
            }
        })?;
    }
    Ok(lines)
}

fn fixture(version: u32, name: &str) -> String {
    format!("{}/tests/engine/fixtures/lineage-v{version}-{name}.bin", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn snapshots_of_each_version_go_on_with_the_right_probabilities() {
    // Under the exact method A happened with the chance 1/2, and is the second greatest of five like readings with 1/20.
    let expected = [["Sequence [1, 5] 0.1250", "Pair [1, 5] 0.0250"], ["Sequence [1, 5] 0.2500", "Pair [1, 5] 0.0625"]];
    let fixtures = (1..=VERSION).flat_map(|version| METHODS.into_iter().zip(expected).map(move |it| (version, it)));
    for (version, ((method, name), expected)) in fixtures {
        let mut restored = settings(method).restore(&std::fs::read(fixture(version, name)).unwrap()).unwrap();
        assert_eq!(restored.restored().unwrap().kept.len(), 8);
        let (lines, mut unbroken) = (rest(&mut restored).unwrap(), cut(method));
        assert!(expected.iter().all(|line| lines.contains(&line.to_string())), "{lines:#?}");
        assert_eq!(lines, rest(&mut unbroken).unwrap());
        assert_eq!(restored.statistics(), unbroken.statistics());
        assert!(restored.statistics().iter().all(|figures| figures.matches > 0));
    }
}

/// Version 1 did not round. It was saved after an `A` and a `B` that both read 0.
#[test]
fn a_version_1_snapshot_of_uncertain_ints_keeps_its_partial_matches() {
    let rules = "
        event A { k: text, n: int error normal(0, 1) }
        event B { k: text, n: int error normal(0, 1) }
        pattern Sequence { match A(n > 0) then B(n > 0)  by k  select any }
        pattern Pair     { match A then B(n > 0)  by k  within 1m }
        pattern Join     { match a: A then B(n > a.n)  by k  within 1m }
        pattern Equal    { match a: A then B(n = a.n)  by k  select any }";
    let migrated = builder(rules).restore(&std::fs::read(fixture(1, "whole")).unwrap()).unwrap();
    let saved_again = builder(rules).restore(&migrated.snapshot().unwrap()).unwrap();
    for mut engine in [migrated, saved_again] {
        assert_eq!(engine.restored().unwrap().kept.len(), 4);
        assert!(engine.statistics().iter().all(|figures| figures.partial_matches == 1));
        // A reading is over 0 with the chance 0.3085, and over another with 0.3645. Passing over the first `B`
        // keeps the chance of 1/2 that it was given, and the lineage of `Equal` holds an `A` that is not rounded.
        let mut lines = lines(&mut engine, &[event(3, "B").with("k", "x").with("n", 0)]).unwrap();
        lines.sort();
        assert_eq!(lines, ["Join [1, 3] 0.1823", "Pair [1, 3] 0.1543", "Sequence [1, 3] 0.0952"]);
    }
}

/// It was saved after a `Start` of the key 12 that read 0, and a `Begin` of the key "12" that read 1.
#[test]
fn the_keys_of_a_version_1_lineage_are_merged() {
    let rules = "
        event Start { k: int, v: float error normal(0, 1) }
        event Begin { k: text, v: float error normal(0, 1) }
        pattern Quiet { match (Start(v > 0) or Begin(v > 0)) then no Halt for 5s  by k }
        pattern Slow  { match (Start(v > 0) or Begin(v > 0)) then Stop  by k  within 1m }";
    let restore = || builder(rules).restore(&std::fs::read(fixture(1, "keys")).unwrap()).unwrap();
    let all = ["Quiet [1] 0.5000", "Quiet [2] 0.8413", "Slow [1, 3] 0.5000", "Slow [2, 3] 0.8413"];
    assert_eq!(lines(&mut restore(), &[event(9, "Stop").with("k", 12)]).unwrap(), all);
    let mut halted = restore();
    assert!(lines(&mut halted, &[event(3, "Halt").with("k", "12"), event(99, "Tick")]).unwrap().is_empty());
    assert!(halted.statistics().iter().all(|figures| figures.live_keys == 0));
}

/// Version 1 kept the lineages of an alarm with no window. It was saved after four readings of 0, a second apart.
#[test]
fn a_version_1_alarm_goes_on_as_a_chain() {
    let rules = "
        event T { v: float error normal(0, 1) }
        pattern Three { match T(v > 0){3}  report ends }
        pattern Run   { match T(v > 0){3}  select strict  report ends }";
    let mut engine = builder(rules).restore(&std::fs::read(fixture(1, "alarms")).unwrap()).unwrap();
    // The last is over 0, and so are two or more of those before it: 11 of 16 ways, and then 26 of 32.
    let expected = ["Three [3, 4, 5] 0.3438", "Run [3, 4, 5] 0.1250", "Three [4, 5, 6] 0.4062", "Run [4, 5, 6] 0.1250"];
    assert_eq!(lines(&mut engine, &[5, 6].map(|second| event(second, "T").with("v", 0.0))).unwrap(), expected);
}

#[test]
fn a_parameter_changes_a_threshold_from_then_on() {
    let rules = "param limit = 0.0
                 event T { v: float error normal(0, 1) }
                 pattern P { match T(v > limit) then T(v > limit)  select strict }";
    let (mut engine, reading) = (builder(rules).build().unwrap(), |second| event(second, "T").with("v", 0.0));
    assert_eq!(lines(&mut engine, &[1, 2].map(reading)).unwrap(), ["P [1, 2] 0.2500"]);
    engine.set_parameter("limit", 1.0).unwrap();
    assert_eq!(lines(&mut engine, &[3, 4].map(reading)).unwrap(), ["P [2, 3] 0.0793", "P [3, 4] 0.0252"]);
}

/// With `PORTENT_WRITE_FIXTURES` set, this writes them. Those of a released version must never be rewritten.
#[test]
fn a_restored_engine_saves_the_same_bytes() {
    for (method, name) in METHODS {
        let snapshot = cut(method).snapshot().unwrap();
        assert_eq!(settings(method).restore(&snapshot).unwrap().snapshot().unwrap(), snapshot);
        if std::env::var_os("PORTENT_WRITE_FIXTURES").is_some() {
            std::fs::write(fixture(VERSION, name), snapshot).unwrap();
        }
    }
}

#[test]
fn damaged_lineage_causes_no_panic_even_behind_good_checksums() {
    let (snapshot, settings) = (cut(Method::Exact).snapshot().unwrap(), settings(Method::Exact));
    let stride = std::env::var("PORTENT_DAMAGE_STRIDE").map_or(23, |stride| stride.parse().unwrap());
    let (mut refused, mut panics) = (0, Vec::new());
    let lineage = snapshot.windows(7).position(|kind| kind == b"lineage").unwrap();
    for index in (lineage..snapshot.len() - 4).step_by(stride) {
        let mut damaged = snapshot.clone();
        damaged[index] ^= [1, 2, 0x40][index % 3];
        cep_core::envelope::reseal(&mut damaged);
        match settings.clone().restore(&damaged) {
            Ok(mut engine) => panics.extend(catch_unwind(AssertUnwindSafe(|| rest(&mut engine))).err().map(|_| index)),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 10 && panics.is_empty(), "{refused} were refused, and these bytes panic: {panics:?}");
}
