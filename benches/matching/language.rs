//! Windows, look-backs and tables, beside hand-written loops and as they hold more.

use std::{
    cell::LazyCell,
    collections::{HashMap, VecDeque},
    hint::black_box,
    net::Ipv4Addr,
};

use criterion::{Criterion, Throughput};
use portent::{Batch, Column, Engine, Rules, Table};

use crate::{
    MILLION, group,
    handwritten::{E, h},
    per_event,
    workload::{BATCH, batch, batches, events, feed, recognise},
};

/// How many of the minutes of each key sum to more than 3,500.
fn tumbling(events: &[E]) -> u64 {
    let (mut found, mut sums, mut end) = (0, vec![0_u64; 1000], 0);
    for event in events {
        if event.ts >= end {
            found += sums.iter_mut().map(std::mem::take).filter(|&sum| sum > 3500).count() as u64;
            end = event.ts - event.ts % 60_000 + 60_000;
        }
        sums[event.key as usize] += u64::from(event.v);
    }
    found
}

/// At how many events the last minute of their key sums to more than 4,000.
fn sliding(events: &[E]) -> u64 {
    let (mut found, mut keys) = (0, vec![(0_u64, VecDeque::<(u64, u8)>::new()); 1000]);
    for event in events {
        let (sum, held) = &mut keys[event.key as usize];
        held.push_back((event.ts, event.v));
        *sum += u64::from(event.v);
        while let Some((_, old)) = held.pop_front_if(|(time, _)| event.ts - *time > 60_000) {
            *sum -= u64::from(old);
        }
        found += u64::from(*sum > 4000);
    }
    found
}

pub fn sums(criterion: &mut Criterion) {
    type Case = (&'static str, &'static str, fn(&[E]) -> u64);
    let cases: [Case; 2] = [
        ("tumbling sum", "window W { of e: event  by key  every 1m  having sum(e.value) > 3500 }", tumbling),
        ("sliding sum", "pattern P { match event(sum(trailing(event, 1m).value) > 4000)  by key }", sliding),
    ];
    let events: Vec<E> = events(MILLION, 1000).collect();
    let batches = batches(&events);
    for (name, rules, by_hand) in cases {
        let (rules, mut group) = (Rules::parse(rules).unwrap(), group(criterion, &format!("language/{name}")));
        let expected = LazyCell::new(|| by_hand(&events));
        group.bench_function("handwritten", |bencher| bencher.iter(|| by_hand(black_box(&events))));
        group
            .bench_function("batches", |bencher| bencher.iter(|| assert_eq!(recognise(&rules, &batches).n, *expected)));
    }
}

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
        let table: LazyCell<Table, _> = LazyCell::new(load);
        let engine = || Engine::builder(&rules.with_table(table.clone()).unwrap()).build().unwrap();
        let name_of = |event: &E| spell((h(1, event.ts) % (2 * MILLION)) as u32);
        let names = LazyCell::new(|| Vec::from_iter(events(MILLION, 1).map(|event| name_of(&event))));
        let named =
            |events: &[E]| batch(events).with_column("name", Column::from_iter(events.iter().map(name_of))).unwrap();
        let batches: LazyCell<Vec<Batch>, _> =
            LazyCell::new(|| Vec::from_iter(events(MILLION, 1)).chunks(BATCH).map(named).collect());

        group.bench_function("loading", |bencher| bencher.iter_with_large_drop(load));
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
