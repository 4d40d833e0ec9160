//! W2 from a CSV file of ten million rows to lines of JSON: on one engine, and on one and two workers.

#[allow(dead_code, reason = "the other benchmarks use the rest")]
#[path = "matching/handwritten.rs"]
mod handwritten;
#[allow(dead_code, reason = "the other benchmarks use the rest")]
#[path = "matching/workload.rs"]
mod workload;

use std::{hint::black_box, path::Path, thread};

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use portent::{
    Engine, EventSource, Output, Rules, TimeUnit,
    cluster::Workers,
    io::{ReadOptions, Reader},
};

const ROWS: u64 = 10_000_000;

fn open(rules: &Rules, path: &Path) -> Reader {
    ReadOptions::new().fields(rules.fields()).time_unit(TimeUnit::Millis).open([path]).unwrap()
}

fn line(output: Output<'_>) -> Option<String> {
    if let Output::Match(found) = output { serde_json::to_string(&found).ok() } else { None }
}

fn on_one_engine(rules: &Rules, path: &Path) -> u64 {
    let (mut engine, mut reader, mut lines) = (Engine::builder(rules).build().unwrap(), open(rules, path), 0);
    while let Some(batch) = reader.next_batch().unwrap() {
        engine.push_batch(&batch, |output| lines += u64::from(black_box(line(output)).is_some())).unwrap();
    }
    lines
}

fn on_workers(workers: usize, rules: &Rules, path: &Path) -> u64 {
    let mut lines = 0;
    let count = |found: Vec<String>| {
        lines += black_box(found).len() as u64;
        Ok(())
    };
    Workers::new(workers).run(&Engine::builder(rules), &mut open(rules, path), line, count).unwrap();
    lines
}

fn scaling(criterion: &mut Criterion) {
    let (file, rules) = (tempfile::NamedTempFile::new().unwrap(), &workload::rules("W2"));
    let (path, events) = (file.path(), Vec::from_iter(workload::events(ROWS, 1000)));
    workload::write_csv(file.as_file(), &events);
    let expected = handwritten::w2(&events).n;
    drop(events);

    let mut group = criterion.benchmark_group("W2 from a file");
    group.sampling_mode(SamplingMode::Flat).sample_size(10).throughput(Throughput::Elements(ROWS));
    let alone = || assert_eq!(on_one_engine(rules, path), expected);
    group.bench_function("one engine", |bencher| bencher.iter(alone));
    for (name, workers) in [("1 worker", 1), ("2 workers", 2)] {
        group.bench_function(name, |bencher| bencher.iter(|| assert_eq!(on_workers(workers, rules, path), expected)));
    }
    // What the machine gives two threads that share nothing, which no job can beat.
    group.throughput(Throughput::Elements(2 * ROWS)).bench_function("two engines, each on all of it", |bencher| {
        bencher.iter(|| thread::scope(|scope| [scope.spawn(alone), scope.spawn(alone)].map(drop)));
    });
    group.finish();
}

criterion_group!(benches, scaling);
criterion_main!(benches);
