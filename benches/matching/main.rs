//! The engine beside hand-specialised matchers, and beside itself as the work grows.
//!
//! `cargo bench --bench matching -- latency` and `-- memory` print those two reports instead.

mod handwritten;
mod input;
mod language;
mod reports;
mod sums;
mod why;
mod windows;
mod workload;

use std::{cell::LazyCell, hint::black_box, time::Duration};

use criterion::{BatchSize, Bencher, BenchmarkGroup, Criterion, SamplingMode, Throughput, measurement::WallTime};
use handwritten::{E, Out};
use portent::{Batch, Engine, Rules};
use workload::{batches, count, deliver, events, feed, recognise, rules};

const MILLION: u64 = 1_000_000;

fn group<'a>(criterion: &'a mut Criterion, name: &str) -> BenchmarkGroup<'a, WallTime> {
    let mut group = criterion.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(MILLION));
    group
}

fn beside_handwritten(criterion: &mut Criterion) {
    type Case = (&'static str, &'static str, fn(&[E]) -> Out, fn(&Rules, &[Batch]) -> Out);
    let cases: [Case; 5] = [
        ("W1", "W1", handwritten::w1, recognise),
        ("W2", "W2", handwritten::w2, recognise),
        ("W3", "W3", handwritten::w3, deliver),
        ("W3-counting", "W3", handwritten::w3count, count),
        ("W4", "W4", handwritten::w4, recognise),
    ];
    let events: Vec<E> = events(MILLION, 1000).collect();
    let batches = batches(&events);
    for (name, pattern, by_hand, by_engine) in cases {
        let (rules, mut group) = (rules(pattern), group(criterion, name));
        let expected = LazyCell::new(|| by_hand(&events));
        let checked =
            LazyCell::new(|| assert!(name == "W3-counting" || recognise(&rules, &batches).sum == expected.sum));
        group.bench_function("handwritten", |bencher| bencher.iter(|| by_hand(black_box(&events))));
        group.bench_function("batches", |bencher| {
            LazyCell::force(&checked);
            bencher.iter(|| assert_eq!(by_engine(&rules, black_box(&batches)).n, expected.n));
        });
        // The hand-written W3 extends one hash as it recurses, so it too does constant work per match.
        if name == "W3" {
            group.bench_function("hashing every event", |bencher| bencher.iter(|| recognise(&rules, &batches)));
        }
        if pattern != "W3" {
            input::ways_in(&mut group, &rules, &events, expected.n);
        }
    }
}

/// Times the events alone, without building the engine.
fn per_event(bencher: &mut Bencher<'_>, rules: &Rules, batches: &[Batch]) {
    bencher.iter_batched_ref(
        || Engine::builder(rules).build().unwrap(),
        |engine| feed(engine, batches),
        BatchSize::PerIteration,
    );
}

/// Each case is to be compared with `alone`, or with its neighbour.
fn as_work_grows(criterion: &mut Criterion) {
    let stream = |count, keys| LazyCell::new(move || batches(&events(count, keys).collect::<Vec<_>>()));
    let (short, long, many_keys) = (stream(MILLION, 1000), stream(10 * MILLION, 1000), stream(10 * MILLION, 100_000));
    // One event in twenty is of a type that one of the other patterns starts with.
    let mixed = LazyCell::new(|| {
        let retype =
            |event: E| if event.ts % 20 == 19 { E { ty: 128 + (event.key % 100) as u8, ..event } } else { event };
        batches(&events(MILLION, 1000).map(retype).collect::<Vec<_>>())
    });
    for name in ["W1", "W2", "W4"] {
        let alone = rules(name);
        let others = (0..100)
            .map(|n| format!("pattern P{n} {{ match a: X{n} then Y{n}(value > a.value)  by key  within 10s }}\n"));
        let crowded = Rules::parse(&others.chain([alone.source().to_owned()]).collect::<String>()).unwrap();
        let mut group = group(criterion, &format!("growth/{name}"));
        group.bench_function("alone", |bencher| per_event(bencher, &alone, &short));
        group.bench_function("100 idle patterns", |bencher| per_event(bencher, &crowded, &short));
        group.bench_function("100 busy patterns", |bencher| per_event(bencher, &crowded, &mixed));
        group.throughput(Throughput::Elements(10 * MILLION));
        group.bench_function("10M events", |bencher| per_event(bencher, &alone, &long));
        if name == "W1" {
            group.bench_function("10M events, 100,000 keys", |bencher| per_event(bencher, &alone, &many_keys));
        }
    }
}

fn main() {
    match std::env::args().find(|argument| argument == "latency" || argument == "memory").as_deref() {
        Some("latency") => reports::latency(),
        Some(_) => reports::memory(),
        None => {
            let quick = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200));
            let mut criterion = quick.measurement_time(Duration::from_secs(1)).nresamples(2000).configure_from_args();
            beside_handwritten(&mut criterion);
            as_work_grows(&mut criterion);
            windows::as_windows_grow(&mut criterion);
            why::beside_the_engine(&mut criterion);
            sums::beside_handwritten(&mut criterion);
            language::as_windows_hold_more(&mut criterion);
            language::tables(&mut criterion);
            criterion.final_summary();
        }
    }
}
