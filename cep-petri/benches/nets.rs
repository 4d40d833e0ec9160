//! The checker beside a plain breadth-first search, on Model Checking Contest nets.
//!
//! `PORTENT_DATA` names the folder that holds `nets/`. A plain search takes many seconds, so the
//! large nets are timed once each; criterion measures the small one.

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

use cep_petri::{Checker, Net};
use criterion::Criterion;

fn contest_net(name: &str) -> Net {
    let folder = std::env::var("PORTENT_DATA").expect("set PORTENT_DATA");
    let text = std::fs::read_to_string(format!("{folder}/nets/{name}.pnml")).unwrap();
    Net::from_pnml(&text).unwrap()
}

/// The baseline: a byte a place, every transition tested in every marking.
fn plain_search(net: &Net) -> u64 {
    let initial: Vec<u8> = net.initial_marking().iter().map(|&tokens| tokens as u8).collect();
    let mut seen = HashSet::from([initial.clone()]);
    let mut queue = VecDeque::from([initial]);
    while let Some(marking) = queue.pop_front() {
        for t in net.transitions() {
            if net.inputs(t).iter().all(|&(p, weight)| marking[p.index()] >= weight as u8) {
                let mut next = marking.clone();
                net.inputs(t).iter().for_each(|&(p, weight)| next[p.index()] -= weight as u8);
                net.outputs(t).iter().for_each(|&(p, weight)| next[p.index()] += weight as u8);
                if !seen.contains(&next) {
                    seen.insert(next.clone());
                    queue.push_back(next);
                }
            }
        }
    }
    let states = seen.len() as u64;
    // Freeing millions of markings is no part of searching.
    std::mem::forget(seen);
    states
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64())
}

fn compare(name: &str) {
    let net = contest_net(name);
    let (space, seconds) = timed(|| Checker::new(&net).explore().unwrap());
    let (reduced, reduced_seconds) = timed(|| Checker::new(&net).find_deadlock().unwrap());
    let (plain_states, plain_seconds) = timed(|| plain_search(&net));
    assert_eq!(space.states, plain_states);
    let states = space.states as f64;
    println!(
        "{name}: {:.0} states/s, plain {:.0}, ratio {:.1}; {:.1} bytes a state; \
         stubborn sets visit {} states in {reduced_seconds:.2} s",
        states / seconds,
        states / plain_seconds,
        plain_seconds / seconds,
        space.bytes as f64 / states,
        reduced.states,
    );
}

/// Peterson-3 beside a token that circles 15 places: 51 million markings of 259 places.
fn fifty_million() {
    let mut net = contest_net("Peterson-PT-3");
    let ring: Vec<_> = (0..15).map(|i| net.add_place(format!("r{i}"), u32::from(i == 0))).collect();
    for i in 0..15 {
        net.add_transition(format!("turn{i}"), &[(ring[i], 1)], &[(ring[(i + 1) % 15], 1)]).unwrap();
    }
    let (space, seconds) = timed(|| Checker::new(&net).explore().unwrap());
    assert_eq!(space.states, 15 * 3_407_946);
    let gigabytes = space.bytes as f64 / 1e9;
    println!("fifty-million: {} states in {seconds:.1} s and {gigabytes:.2} GB", space.states);
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if !arguments.iter().any(|argument| argument == "--bench") {
        return;
    }
    let filter = arguments.iter().find(|argument| !argument.starts_with('-'));
    let wanted = |name: &str| filter.is_none_or(|filter| name.contains(filter));
    ["Kanban-PT-00005", "Peterson-PT-3"].into_iter().filter(|name| wanted(name)).for_each(compare);
    if wanted("fifty-million") {
        fifty_million();
    }

    let second = Duration::from_secs(1);
    let criterion = Criterion::default().sample_size(10).warm_up_time(second);
    let mut criterion = criterion.measurement_time(second).configure_from_args();
    let net = contest_net("SwimmingPool-PT-01");
    let mut group = criterion.benchmark_group("SwimmingPool-PT-01");
    group.bench_function("checker", |b| b.iter(|| Checker::new(&net).explore().unwrap()));
    group.bench_function("plain", |b| b.iter(|| plain_search(&net)));
    group.finish();
}
