//! The time for an event, as the window of its key holds ten times as many.

use criterion::{Criterion, Throughput};
use portent::{Batch, Column, Rules};

use crate::{
    group,
    handwritten::{E, h},
    per_event,
    workload::{BATCH, batch, events},
};

const EVENTS: u64 = 30_000;

/// Patterns that hold much and seldom match, so that the time is not that of their output. `~` is the window.
const PATTERNS: [(&str, &str); 14] = [
    ("W2", "a: A then b: B(value > a.value) then C(value > b.value)  within ~"),
    ("W4", "a: A then no D then C(value > a.value)  within ~"),
    ("sum", "A(sum(recent(A, ~).value) < 0)"),
    ("avg", "A(avg(recent(A, ~).value) < 0)"),
    ("max", "A(max(recent(A, ~).value) < value)"),
    ("distinct", "A(count(distinct recent(A, ~).id) > 999999)"),
    ("two counts", "A(count(recent(A, ~)) > 999999 or count(recent(B, ~)) > 999999)"),
    ("join in an absence", "no A(id = a.id) for ~ then a: A"),
    ("join across an absence", "a: A then no X then B(id = a.id)  within ~"),
    ("two equalities", "a: A then B(key = a.key and id = a.id)  within ~"),
    ("inequality", "a: A then B(value > a.value + 200)  select any  within ~"),
    ("repetition", "A{3,} then X  within ~"),
    ("having", "a: A+  within ~  having count(a) > 999999"),
    ("having distinct", "a: A+  within ~  having count(distinct a.id) >= 5  report earliest"),
];

/// Events of one key, one a millisecond, with an `id` that seldom repeats.
fn with_ids(events: &[E]) -> Batch {
    let ids: Column = events.iter().map(|event| format!("u{}", h(1, event.ts) % 100_000)).collect();
    batch(events).with_column("id", ids).unwrap()
}

pub fn as_windows_grow(criterion: &mut Criterion) {
    let batches: Vec<_> = Vec::from_iter(events(EVENTS, 1)).chunks(BATCH).map(with_ids).collect();
    for (name, body) in PATTERNS {
        let mut group = group(criterion, &format!("window/{name}"));
        group.throughput(Throughput::Elements(EVENTS));
        for held in [300, 3000] {
            let body = body.replace('~', &format!("{held}ms"));
            let rules = Rules::parse(&format!("pattern P {{ match {body}  by key }}")).unwrap();
            group.bench_function(format!("{held} events"), |bencher| per_event(bencher, &rules, &batches));
        }
    }
}
