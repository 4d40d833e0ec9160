//! varpulis-sase beside Portent and the hand-written matchers, on the first 200,000 events of the workloads.
//!
//! It runs with one engine per key, on events built beforehand. W3 is left out: it gives other matches there.

#[allow(dead_code, reason = "the main benchmarks use the rest")]
#[path = "../../benches/matching/handwritten.rs"]
mod handwritten;
#[path = "../../benches/matching/input.rs"]
mod input;
#[allow(dead_code, reason = "the main benchmarks use the rest")]
#[path = "../../benches/matching/workload.rs"]
mod workload;

use std::{hint::black_box, sync::Arc, time::Duration};

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use handwritten::{E, Out};
use varpulis_core::{Event, Value};
use varpulis_sase::{CompareOp, PatternBuilder, Predicate, SaseEngine, SasePattern, SelectionStrategy};

const EVENTS: u64 = 200_000;
const KEYS: u64 = 1000;

fn step(event_type: &str, predicate: Option<Predicate>) -> SasePattern {
    SasePattern::Event { event_type: event_type.into(), predicate, alias: Some(event_type.to_lowercase()) }
}

fn above(alias: &str) -> Option<Predicate> {
    Some(Predicate::CompareRef {
        field: "value".into(),
        op: CompareOp::Gt,
        ref_alias: alias.into(),
        ref_field: "value".into(),
    })
}

fn windowed(steps: Vec<SasePattern>) -> SaseEngine {
    let pattern = PatternBuilder::within(PatternBuilder::seq(steps), Duration::from_millis(9999));
    SaseEngine::new(pattern).with_event_time().with_strategy(SelectionStrategy::SkipTillNextMatch)
}

fn w1() -> SaseEngine {
    let high = Predicate::Compare { field: "value".into(), op: CompareOp::Gt, value: Value::Int(50) };
    let pattern = PatternBuilder::seq(vec![step("A", Some(high)), step("B", None), step("C", None)]);
    SaseEngine::new(pattern).with_event_time().with_strategy(SelectionStrategy::StrictContiguous)
}

fn w2() -> SaseEngine {
    windowed(vec![step("A", None), step("B", above("a")), step("C", above("b"))])
}

fn w4() -> SaseEngine {
    windowed(vec![step("A", None), step("C", above("a"))]).with_negation("D".into(), None)
}

fn compare(criterion: &mut Criterion) {
    type Case = (&'static str, fn(&[E]) -> Out, fn() -> SaseEngine);
    let cases: [Case; 3] = [("W1", handwritten::w1, w1), ("W2", handwritten::w2, w2), ("W4", handwritten::w4, w4)];
    let events: Vec<E> = workload::events(EVENTS, KEYS).collect();
    let convert = |event: &E| {
        let time = chrono::DateTime::from_timestamp_millis(event.ts as i64).unwrap();
        (
            event.key as usize,
            Arc::new(Event::new_at(workload::type_name(event), time).with_field("value", i64::from(event.v))),
        )
    };
    let shared: Vec<_> = events.iter().map(convert).collect();
    for (name, by_hand, new_engine) in cases {
        let (rules, expected) = (workload::rules(name), by_hand(&events).n as usize);
        let mut group = criterion.benchmark_group(name);
        group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(EVENTS));
        group.bench_function("handwritten", |bencher| bencher.iter(|| by_hand(black_box(&events))));
        input::ways_in(&mut group, &rules, &events, expected as u64);
        group.bench_function("varpulis-sase", |bencher| {
            bencher.iter(|| {
                let mut engines: Vec<_> = (0..KEYS).map(|_| new_engine()).collect();
                let found: usize =
                    shared.iter().map(|(key, event)| engines[*key].process_shared(Arc::clone(event)).len()).sum();
                assert_eq!(found, expected, "{name}");
            });
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1)).nresamples(2000);
    targets = compare
}
criterion_main!(benches);
