//! Learns what comes before a failure from a log in which only the failures are known, and runs it as a pattern.
//!
//! Run with `cargo run --example discover --features discovery`.

use portent::{
    Batch, Engine, Output,
    discovery::{Cut, Discovery},
};

#[derive(serde::Serialize)]
struct Entry {
    time: u32,
    job: u32,
    status: &'static str,
    machine: u32,
}

/// Each job is evicted once. One in four then returns to the same machine, and fails.
fn log() -> impl Iterator<Item = Entry> {
    (0..80).flat_map(|job| {
        let (first, returns) = (job % 5, job % 4 == 0);
        let (second, end) = if returns { (first, "fail") } else { (first + 1, "finish") };
        let entries = [("schedule", first), ("evict", first), ("schedule", second), (end, second)];
        (10 * job..).zip(entries).map(move |(time, (status, machine))| Entry { time, job, status, machine })
    })
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let history = Batch::from_events(log())?;
    let traces = Cut::after(r#"status = "fail""#).by(["job"]).traces(&history, ["status", "machine"])?;

    let explanation = Discovery::new().explain(&traces)?;
    let coverage = explanation.coverage().ok_or("nothing tells the failing jobs from the others")?;
    let rules = explanation.to_rules("AboutToFail")?;
    println!("# Matches {coverage}.\n{rules}");

    Engine::builder(&rules).build()?.push_batch(&history, |output| {
        if let Output::Match(found) = output {
            println!("{found}");
        }
    })?;
    Ok(())
}
