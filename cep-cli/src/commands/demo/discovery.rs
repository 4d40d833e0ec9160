//! The discovery demo: a cause of failure is planted in a generated cluster log, and found again.

use anyhow::Result;
use portent::{
    Batch, Event, Time,
    discovery::{Cut, Discovery},
};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::IndexedRandom};

use crate::{
    Status,
    commands::discover::rules::{as_patterns, print_rows},
    results::OutputFormat,
    terminal::{self, counted},
};

const JOBS: i64 = 2_000;
const MACHINES: i64 = 12;

pub fn run(args: &super::Args) -> Result<Status> {
    let history = cluster_log();
    let cut = Cut::after(r#"status = "fail""#).by(["job"]);
    let traces = cut.traces(&history, cut.other_fields(&history))?;
    let explanation = Discovery::new().explain(&traces)?;

    let format = args.format.get();
    let tell = |text: String| if format == OutputFormat::Table { terminal::print(text) } else { Ok(()) };
    tell(format!(
        "A generated cluster log: {} of {}, of which {} fail. Nothing in it says why.\n\
         This is what tells the failing jobs from the others, checked on the 30% that the search did not see.\n\n",
        counted(history.len() as u64, "event", "events"),
        counted(JOBS as u64, "job", "jobs"),
        traces.positives(),
    ))?;
    print_rows(&explanation, format, "Failure")?;
    tell(format!(
        "\nThe planted cause: a job is evicted while it uses 80% of memory or more, and returns to that machine.\n\
         The answer is a pattern, ready for `portent run` and `portent train`:\n\n{}\n\
         On your own data:\n  portent discover jobs.csv --trace-by job --cut-after 'status = \"fail\"' --report why.html",
        as_patterns(&explanation, "Failure"),
    ))?;
    Ok(Status::Done)
}

/// Jobs that are scheduled, report, and are evicted at random. One that returns to a machine that it
/// nearly filled usually fails, and any other rarely does.
fn cluster_log() -> Batch {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut events = Vec::new();
    for job in 0..JOBS {
        let (mut seconds, mut machine) = (30 * job, random.random_range(0..MACHINES));
        let (mut overfilled, mut is_doomed) = (Vec::new(), false);
        let mut log = |status: &str, machine: i64, random: &mut Xoshiro256PlusPlus| {
            seconds += random.random_range(5..120);
            let memory = f64::from(random.random_range(10..100)) / 100.0;
            let event = Event::new(Time::from_secs(seconds)).with("job", job).with("status", status);
            events.push(event.with("machine", machine).with("memory", memory));
            memory
        };
        for evictions_left in (0..random.random_range(1..=4)).rev() {
            log("schedule", machine, &mut random);
            is_doomed |= overfilled.contains(&machine);
            for _ in 0..random.random_range(0..3) {
                log(["report", "resize", "checkpoint"].choose(&mut random).unwrap_or(&"report"), machine, &mut random);
            }
            if evictions_left > 0 {
                if log("evict", machine, &mut random) >= 0.8 {
                    overfilled.push(machine);
                }
                if random.random_bool(0.6) {
                    machine = random.random_range(0..MACHINES);
                }
            }
        }
        let fails = random.random_bool(if is_doomed { 0.9 } else { 0.01 });
        log(if fails { "fail" } else { "finish" }, machine, &mut random);
    }
    events.sort_by_key(Event::time);
    events.iter().collect()
}
