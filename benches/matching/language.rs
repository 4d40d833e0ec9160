//! Windows and look-backs as they hold more, and tables.

use std::{cell::LazyCell, collections::HashMap, net::Ipv4Addr};

use criterion::{Criterion, Throughput};
use portent::{Batch, Column, Engine, Rules, Table};

use crate::{
    MILLION, group,
    handwritten::{E, h},
    per_event,
    workload::{BATCH, batch, events, feed},
};

/// Events of one key come one a millisecond, and `~` is the length of the window.
pub fn as_windows_hold_more(criterion: &mut Criterion) {
    let with_id = |events: &[E]| {
        let ids: Column = events.iter().map(|event| (h(1, event.ts) % 100_000) as u32).collect();
        batch(events).with_column("id", ids).unwrap()
    };
    let batches = LazyCell::new(|| Vec::from_iter(Vec::from_iter(events(MILLION / 4, 1)).chunks(BATCH).map(with_id)));
    for aggregate in ["sum", "max", "stddev", "median"] {
        for (name, text) in [
            ("tumbling", "window W { of e: event  every ~  having f(e.id) < 0 }"),
            ("hopping", "window W { of e: event  every 10ms length ~  having f(e.id) < 0 }"),
            ("trailing", "pattern P { match event(f(trailing(event, ~).id) < 0) }"),
        ] {
            let mut group = group(criterion, &format!("language/{name} {aggregate} of"));
            group.throughput(Throughput::Elements(MILLION / 4));
            for held in [100, 10_000] {
                let text = text.replace('~', &format!("{held}ms")).replace("f(", &format!("{aggregate}("));
                let rules = Rules::parse(&text).unwrap();
                group.bench_function(format!("{held} events"), |bencher| per_event(bencher, &rules, &batches));
            }
        }
    }
}

#[derive(serde::Serialize)]
struct Row {
    name: String,
    top: u32,
}

/// The rows in no order, since sorted networks are quicker to index.
#[cfg(feature = "io")]
fn as_csv(rows: &[Row]) -> tempfile::NamedTempFile {
    let mut lines = Vec::from_iter((0..).zip(rows).map(|(n, Row { name, top })| (h(1, n), format!("{name},{top}\n"))));
    lines.sort_unstable();
    let file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
    std::fs::write(&file, lines.iter().fold("name,top\n".to_owned(), |text, (_, line)| text + line)).unwrap();
    file
}

/// A table of a million rows, and as many events, half of which find a row.
pub fn tables(criterion: &mut Criterion) {
    type Case = (&'static str, &'static str, fn(u32) -> String, &'static str);
    let cases: [Case; 2] = [
        ("keys", "value > T[name].top", |number| format!("card-{number}"), ""),
        ("networks", "in_network(name, T) and value > 98", |number| Ipv4Addr::from(number << 8).to_string(), "/24"),
    ];
    for (name, condition, spell, ending) in cases {
        let text = format!("table T {{ name: text, top: int }} by name  pattern P {{ match event({condition}) }}");
        let (rules, mut group) = (Rules::parse(&text).unwrap(), group(criterion, &format!("language/table of {name}")));
        let rows =
            LazyCell::new(|| Vec::from_iter((0..MILLION as u32).map(|n| Row { name: spell(2 * n) + ending, top: 98 })));
        let load = || rules.table("T").unwrap().rows(&*rows).unwrap();
        #[cfg(feature = "io")]
        let csv = LazyCell::new(|| as_csv(&rows));
        let table: LazyCell<Table, _> = LazyCell::new(load);
        let engine = || Engine::builder(&rules.with_table(table.clone()).unwrap()).build().unwrap();
        let name_of = |event: &E| spell((h(1, event.ts) % (2 * MILLION)) as u32);
        let names = LazyCell::new(|| Vec::from_iter(events(MILLION, 1).map(|event| name_of(&event))));
        let named =
            |events: &[E]| batch(events).with_column("name", Column::from_iter(events.iter().map(name_of))).unwrap();
        let batches: LazyCell<Vec<Batch>, _> =
            LazyCell::new(|| Vec::from_iter(events(MILLION, 1)).chunks(BATCH).map(named).collect());

        group.bench_function("loading", |bencher| bencher.iter_with_large_drop(load));
        #[cfg(feature = "io")]
        group.bench_function("loading from CSV", |bencher| {
            let file = LazyCell::force(&csv).path();
            bencher.iter_with_large_drop(|| {
                let table = portent::io::read_table(rules.table("T").unwrap(), file).unwrap();
                assert_eq!(table.len() as u64, MILLION);
                rules.with_table(table).unwrap()
            });
        });
        group.bench_function("HashMap", |bencher| {
            let map: HashMap<_, _> = (0..MILLION as u32).map(|n| (spell(2 * n), 98)).collect();
            bencher.iter(|| names.iter().filter_map(|name| map.get(name)).sum::<u32>());
        });
        group.bench_function("look-ups", |bencher| bencher.iter(|| feed(&mut engine(), &batches)));
        group.throughput(Throughput::Elements(1));
        group.bench_function("replacing", |bencher| {
            let mut engine = engine();
            bencher.iter(|| engine.set_table(table.clone()).unwrap());
        });
    }
}
