//! The baseline of `run.py`: W2 through `push_batch`, from batches that are built already.
//!
//! Prints the matches and the seconds for each line that it reads, so that the two can take turns.

#![allow(dead_code, reason = "the workloads have more than this needs")]

#[path = "../../benches/matching/handwritten.rs"]
mod handwritten;
#[path = "../../benches/matching/workload.rs"]
mod workload;

use std::time::Instant;

fn main() {
    let rows = std::env::args().find_map(|argument| argument.parse().ok()).expect("give the number of rows");
    let (rules, batches) = (workload::rules("W2"), workload::batches(&Vec::from_iter(workload::events(rows, 1000))));
    for _ in std::io::stdin().lines() {
        let started = Instant::now();
        let matches = workload::deliver(&rules, &batches).n;
        println!("{matches} {}", started.elapsed().as_secs_f64());
    }
}
