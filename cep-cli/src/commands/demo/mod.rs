//! `portent demo`: each capability at work on data that is built in.

mod adaptation;
mod discovery;
mod ferry;
mod geofence;
mod uncertainty;
mod verification;
mod whole_loop;

use std::path::PathBuf;

use clap::ValueEnum;

use crate::{
    Status, Usage,
    results::{FormatArgs, Results},
};

/// See Portent at work on data that is built in.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portent demo --report ferry.html\n  portent demo --list")]
pub struct Args {
    /// Which demo to run.
    #[arg(value_enum, default_value_t = Demo::Ferry)]
    name: Demo,
    /// Name the demos instead of running one.
    #[arg(long, conflicts_with_all = ["name", "report"])]
    list: bool,
    /// Also write a page with charts (the ferry demo).
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
    #[command(flatten)]
    pub format: FormatArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Demo {
    /// Recognise and forecast ferry arrivals in New York harbour.
    Ferry,
    /// Keep a forecaster fresh while the stream drifts.
    Adaptation,
    /// Learn patterns from example traces.
    Discovery,
    /// Weigh matches over noisy readings.
    Uncertainty,
    /// Weigh geofences on ferry positions that have a GPS error.
    Geofence,
    /// Prove what late events and parallel workers can do to a pattern.
    Verification,
    /// All of it on one stream: discover a pattern, verify it, run it, weigh it, forecast it and adapt.
    Loop,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    if args.list {
        return list(args.format.results());
    }
    if args.report.is_some() && !matches!(args.name, Demo::Ferry) {
        return Err(Usage("only the ferry demo writes a report; leave out --report".into()).into());
    }
    match args.name {
        Demo::Ferry => ferry::run(&args),
        Demo::Adaptation => adaptation::run(&args),
        Demo::Discovery => discovery::run(&args),
        Demo::Uncertainty => uncertainty::run(&args),
        Demo::Geofence => geofence::run(&args),
        Demo::Verification => verification::run(&args),
        Demo::Loop => whole_loop::run(&args),
    }
}

fn list(mut results: Results) -> anyhow::Result<Status> {
    for demo in Demo::value_variants().iter().filter_map(Demo::to_possible_value) {
        let shows = demo.get_help().map(ToString::to_string);
        results.write(&serde_json::json!({ "name": demo.get_name(), "shows": shows }))?;
    }
    results.finish()?;
    Ok(Status::Done)
}
