//! The cost of uncertainty: each pattern on exact values and on readings with errors, side by side.
//!
//! One stream serves all: 100 sensors take turns, one event every 10 ms, so each reports once a second.
//! Readings are even between 0 and 100, and an uncertain one has a normal error of deviation 1.

use std::{hint::black_box, time::Duration};

use cep_automata::Rules;
use cep_core::{Batch, Column, Time};
use cep_runtime::{Match, Matcher, Operators, Options};
use cep_uncertain::{Network, Uncertainty, operators};
use criterion::{
    BenchmarkGroup, Criterion, SamplingMode, Throughput, criterion_group, criterion_main, measurement::WallTime,
};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

const FIELDS: [&str; 5] = ["v", "w", "x", "y", "z"];

fn stream(len: i64, highest: f64) -> Batch {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let batch = Batch::new((0..len).map(|index| Time::from_millis(10 * index)).collect())
        .with_column("type", (0..len).map(|_| if random.random_bool(0.1) { "A" } else { "B" }).collect::<Column>())
        .and_then(|batch| batch.with_column("sensor", (0..len).map(|index| index % 100).collect::<Column>()));
    let mut readings = || (0..len).map(|_| random.random_range(0.0..highest)).collect::<Vec<f64>>();
    FIELDS.iter().fold(batch.unwrap(), |batch, field| batch.with_column(field, readings()).unwrap())
}

/// Rules in which the first `uncertain` fields have errors.
fn rules(body: &str, uncertain: usize) -> Rules {
    let field = |(index, name)| format!("{name}: float {}", if index < uncertain { "error normal(0, 1)" } else { "" });
    let fields = FIELDS.iter().enumerate().map(field).collect::<Vec<_>>().join(", ");
    let declarations = ["A", "B"].map(|name| format!("event {name} {{ sensor: int, {fields} }}")).join("\n");
    Rules::parse(&format!("{declarations} pattern P {{ match {body} }}")).unwrap()
}

/// Runs the rules as the engine does.
fn count_matches(rules: &Rules, batch: &Batch) -> usize {
    let mut count = 0;
    let sink = &mut |found: Match<'_>| count += usize::from(black_box(found).end() >= Time::default());
    let options = Options::default();
    let uncertain = rules.is_uncertain().then(|| operators(rules, &Uncertainty::new(), &options).unwrap());
    let operators = uncertain.unwrap_or_else(|| Operators::exact(rules, &options));
    Matcher::of(operators, &options).push_batch(batch, 0..batch.len(), sink).unwrap();
    count
}

fn group<'a>(criterion: &'a mut Criterion, name: &str) -> BenchmarkGroup<'a, WallTime> {
    let mut group = criterion.benchmark_group(name);
    group.sample_size(10).sampling_mode(SamplingMode::Flat).nresamples(1001);
    group.warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_millis(400));
    group
}

/// Measures a pattern with each number of uncertain fields.
fn measure(criterion: &mut Criterion, name: &str, body: &str, len: i64, counts: &[usize]) {
    measure_on(criterion, name, body, &stream(len, 100.0), counts);
}

fn measure_on(criterion: &mut Criterion, name: &str, body: &str, batch: &Batch, counts: &[usize]) {
    let mut group = group(criterion, name);
    group.throughput(Throughput::Elements(batch.len() as u64));
    for &count in counts {
        let rules = rules(body, count);
        group.bench_function(format!("{count} uncertain"), |bencher| bencher.iter(|| count_matches(&rules, batch)));
    }
}

fn rising(window: u32) -> String {
    format!("a: B then b: B(v > a.v) then B(v > b.v) by sensor within {window}s report ends")
}

fn patterns(criterion: &mut Criterion) {
    measure(criterion, "untouched", "A(z > 90) then B(z < 10) by sensor within 10s", 200_000, &[0, 4]);
    measure(criterion, "selection", "B(v > 90)", 200_000, &[0, 1]);
    measure(criterion, "selection-next", "A(v > 50) then B(v > 90) by sensor within 20s", 100_000, &[0, 1]);
    measure(criterion, "rise-next", "a: A then B(v > a.v) by sensor within 20s", 100_000, &[0, 1]);
    measure(criterion, "share", "B(v > 40 and w > 40 and x > 40 and y > 40 and z > 40)", 200_000, &[0, 1, 2, 3, 4, 5]);
    for window in [5, 20, 80] {
        let mut measure =
            |name, body: String, len| measure(criterion, &format!("{name}/{window}s"), &body, len, &[0, 1]);
        measure("combination", format!("a: A then B(v > a.v + 60) by sensor select any within {window}s"), 100_000);
        measure("combination-next", format!("a: A then B(v > a.v + 60) by sensor within {window}s"), 100_000);
        measure("negation", format!("no B(v > 98) for {window}s then A by sensor"), 30_000);
        measure("aggregation", format!("A(avg(recent(B, {window}s).v) > 55) by sensor"), 30_000);
        measure("alarm", format!("B(v > 95){{3,}} by sensor within {window}s report ends"), 20_000);
        measure("rising", rising(window), 10_000);
    }
    // Readings from 0 to 3 leave every comparison in doubt.
    for window in [5, 20] {
        measure_on(criterion, &format!("rising-in-doubt/{window}s"), &rising(window), &stream(5000, 3.0), &[0, 1]);
    }
}

/// Inference on a ladder, in which each node depends on the two before it, and the last is observed.
fn inference(criterion: &mut Criterion) {
    let mut group = group(criterion, "network");
    for size in [10, 40, 160] {
        let node = |index: usize| {
            let parents: String = (index.saturating_sub(2)..index).map(|parent| format!(" N{parent}")).collect();
            format!("variable N{index} {{ type discrete [2] {{ y, n }}; }}")
                + &format!("probability (N{index}{parents}) {{ default 0.3, 0.7; }}")
        };
        let (network, last): (Network, _) =
            ((0..size).map(node).collect::<String>().parse().unwrap(), format!("N{}", size - 1));
        group.bench_function(format!("{size} nodes"), |bencher| {
            bencher.iter(|| network.posterior("N0", &[(&last, "y")]))
        });
    }
}

criterion_group!(benches, patterns, inference);
criterion_main!(benches);
