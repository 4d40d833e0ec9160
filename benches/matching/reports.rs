//! What criterion does not measure: the slowest events, and memory.

use std::time::Instant;

use portent::{Engine, TimeUnit};

use crate::{
    MILLION,
    handwritten::E,
    workload::{BATCH, Reading, batch, events, rules},
};

/// Times each `push`, reading the clock included.
pub fn latency() {
    for name in ["W1", "W2", "W3", "W4"] {
        let mut engine = Engine::builder(&rules(name)).time_unit(TimeUnit::Millis).build().unwrap();
        // W3 ends 34 matches an event, and `push` hands each over as an owned copy.
        let count = if name == "W3" { MILLION / 10 } else { MILLION };
        let time = |event: E| {
            let start = Instant::now();
            engine.push(&Reading::from(&event)).unwrap().for_each(drop);
            start.elapsed()
        };
        let mut times: Vec<_> = events(count, 1000).map(time).collect();
        times.sort_unstable();
        let [p50, p99, p999, max] = [500, 990, 999, 1000].map(|per_mille| times[(times.len() - 1) * per_mille / 1000]);
        println!("{name}: p50 {p50:?}, p99 {p99:?}, p99.9 {p999:?}, max {max:?}");
    }
}

/// Prints the resident memory (on Linux) after each million events whose keys never return.
pub fn memory() {
    let resident = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap_or("?").trim().to_owned()
    };
    let ending =
        portent::Rules::parse(&rules("W1").source().replace("select strict", "select strict  idle 10s")).unwrap();
    for (name, rules) in [("W1 with idle 10s", ending), ("W2", rules("W2")), ("W3", rules("W3")), ("W4", rules("W4"))] {
        let mut engine = Engine::builder(&rules).build().unwrap();
        let mut stream = events(10 * MILLION, 1).map(|event| E { key: (event.ts / 4) as u32, ..event });
        print!("{name}:");
        for _ in 0..10 {
            let mut million = stream.by_ref().take(MILLION as usize).peekable();
            while million.peek().is_some() {
                engine.push_batch(&batch(&million.by_ref().take(BATCH).collect::<Vec<_>>()), |_| {}).unwrap();
            }
            print!(" {};", resident());
        }
        println!();
    }
}
