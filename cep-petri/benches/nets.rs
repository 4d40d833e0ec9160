//! The checker beside a plain breadth-first search, on Model Checking Contest nets.
//!
//! `PORTENT_DATA` names the folder that holds `nets/`. Each sample is one whole search, which takes
//! the baseline many seconds; `--quick` takes one search in place of eleven.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use cep_petri::{Checker, Net};
use criterion::{BatchSize, Criterion, SamplingMode, Throughput};

const PETERSON_STATES: u64 = 3_407_946;

fn contest_net(name: &str) -> Net {
    let folder = std::env::var("PORTENT_DATA").expect("set PORTENT_DATA");
    let text = std::fs::read_to_string(format!("{folder}/nets/{name}.pnml")).unwrap();
    Net::from_pnml(&text).unwrap()
}

/// The baseline: a byte a place, every transition tested in every marking.
fn plain_search(net: &Net) -> HashSet<Vec<u8>> {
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
    seen
}

fn compare(criterion: &mut Criterion, name: &str, states: u64) {
    let (net, mut group, mut bytes) = (contest_net(name), criterion.benchmark_group(name), None);
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(states));
    group.bench_function("checker", |bencher| {
        bencher.iter(|| {
            let space = Checker::new(&net).explore().unwrap();
            assert_eq!(space.states, states);
            bytes = Some(space.memory);
        })
    });
    group.bench_function("plain", |bencher| {
        let search = |()| Some(plain_search(&net)).filter(|seen| seen.len() as u64 == states).unwrap();
        // Freeing millions of markings is no part of searching.
        bencher.iter_batched(|| (), search, BatchSize::PerIteration)
    });
    if let Some(bytes) = bytes {
        let visited = Checker::new(&net).find_deadlock().unwrap().states;
        println!("{name}: {:.1} bytes a state; stubborn sets visit {visited} states", bytes as f64 / states as f64);
    }
}

/// Peterson-3 beside a token that circles 15 places: 51 million markings of 259 places.
fn fifty_million() {
    let mut net = contest_net("Peterson-PT-3");
    let ring: Vec<_> = (0..15).map(|i| net.add_place(format!("r{i}"), u32::from(i == 0))).collect();
    for i in 0..15 {
        net.add_transition(format!("turn{i}"), &[(ring[i], 1)], &[(ring[(i + 1) % 15], 1)]).unwrap();
    }
    let space = Checker::new(&net).explore().unwrap();
    assert_eq!(space.states, 15 * PETERSON_STATES);
    println!("fifty-million: {} states in {:.2} GB", space.states, space.memory as f64 / 1e9);
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().filter_map(|line| line.strip_prefix("VmHWM:")).for_each(|peak| println!("peak resident:{peak}"));
}

fn main() {
    // This one measures memory, so it runs once, and in a process of its own.
    if std::env::args().any(|argument| argument == "fifty-million") {
        return fifty_million();
    }
    let criterion = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(500));
    let mut criterion = criterion.measurement_time(Duration::from_secs(1)).configure_from_args();
    compare(&mut criterion, "Kanban-PT-00005", 2_546_432);
    compare(&mut criterion, "Peterson-PT-3", PETERSON_STATES);
}
