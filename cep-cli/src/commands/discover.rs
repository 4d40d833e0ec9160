//! `portent discover`: cuts the input into traces, and searches them for rules or for queries.

mod flags;
mod output;
pub mod queries;
pub mod report;
pub mod rules;

use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};

use anyhow::Result;
use indicatif::{HumanBytes, HumanCount};
use portent::{
    Span,
    discovery::{Discovery, DiscoveryError, Explanation, Findings, Traces},
    io::ReadOptions,
};

use self::{
    flags::{AttributeArgs, CutArgs, SearchArgs},
    output::{OutputArgs, Style},
};
use crate::{
    Status, Usage,
    input::InputArgs,
    terminal::{self, counted},
    watcher,
};

/// The field that tells the traces of an XES log apart.
const CASE_FIELD: &str = "case:concept:name";

/// Learn patterns from history in which the moments of interest are known.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
    portent discover jobs.csv --trace-by job --cut-after 'status = \"fail\"' --report why.html\n  \
    portent discover jobs.csv --attributes job,status --before 'status = \"fail\"' --window 10m\n  \
    portent discover log.xes --attributes type --support 0.8 --format cep > found.cep")]
pub struct Args {
    #[command(flatten)]
    pub output: OutputArgs,
    #[command(flatten)]
    attributes: AttributeArgs,
    #[command(flatten)]
    cut: CutArgs,
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    pub input: InputArgs,
}

pub fn run(args: Args) -> Result<Status> {
    discover(&args, |found| match found {
        Found::Rules(explanation, remarks) => rules::print(explanation, remarks, &args.output),
        Found::Queries(findings) => queries::print(findings, &args.output),
    })
}

/// The answer of one of the two searches.
pub enum Found<'a> {
    /// With what their reader must know besides.
    Rules(&'a Explanation, &'a [String]),
    Queries(&'a Findings),
}

/// Searches, and gives the answer to `show` before it says how that went.
pub fn discover(args: &Args, show: impl FnOnce(Found<'_>) -> Result<()>) -> Result<Status> {
    search(args, show).map_err(blame)
}

fn search(args: &Args, show: impl FnOnce(Found<'_>) -> Result<()>) -> Result<Status> {
    args.input.check_distinct(&[], &[&args.output.report])?;
    // Asking for fields by name keeps a column such as `activity` under that name, as it does for `run`.
    let named = args.attributes.names().map(|name| (name, None));
    let history =
        args.input.open(ReadOptions::new().expect_fields(named).expect_fields(args.cut.fields()))?.read_all()?;
    let cut = args.cut.cut(history.column(CASE_FIELD).map(|_| CASE_FIELD));
    let traces = cut.traces(&history, args.attributes.attributes(cut.other_fields(&history))?)?;
    drop(history);
    describe(&traces);

    let flag = args.search.flag_for_queries().or((args.output.format == Some(Style::Sase)).then_some("--format sase"));
    let why_queries = match flag {
        Some(flag) => format!("{flag} asks for all the strictest frequent queries"),
        None if traces.negatives() == 0 => "there are no negative traces to tell the positives from".to_owned(),
        None => return rules::run(watched(&args.search), &traces, &args.output, show),
    };
    if args.output.report.is_some() {
        return Err(Usage(format!("--report shows rules that separate, but {why_queries}")).into());
    }
    if args.search.flag_for_queries() != Some("--support") {
        terminal::note(format_args!("{why_queries}, so this is the search of --support 1"));
    }
    queries::run(watched(&args.search), &traces, &args.output, show)
}

/// Tells what cutting left out.
fn describe(traces: &Traces) {
    if traces.bare_labels() > 0 {
        let labels = counted(traces.bare_labels() as u64, "label has", "labels have");
        terminal::warn(format_args!("{labels} no events to learn from, and no trace"));
    }
    if traces.unkeyed_events() > 0 {
        let events = counted(traces.unkeyed_events() as u64, "event lacks", "events lack");
        terminal::warn(format_args!("{events} a --trace-by field, and so a trace"));
    }
}

/// The search, with its progress on show and an eye on the clock.
fn watched(args: &SearchArgs) -> Discovery {
    let (bar, started) = (terminal::progress("searching", None), Instant::now());
    let (timeout, goes_on) = (args.timeout.map_or(Duration::MAX, Span::to_duration), watcher::goes_on());
    args.discovery().on_progress(move |progress| {
        let found =
            if progress.found > 0 { format!("{} found, ", HumanCount(progress.found as u64)) } else { String::new() };
        bar.set_message(format!(
            "{found}{} tested, {}",
            HumanCount(progress.tested),
            HumanBytes(progress.memory as u64)
        ));
        if started.elapsed() < timeout { goes_on() } else { ControlFlow::Break(()) }
    })
}

/// A setting out of range is a mistake in the command, not in the data.
fn blame(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(DiscoveryError::Setting { .. } | DiscoveryError::Attribute { .. }) => Usage(error.to_string()).into(),
        _ => error,
    }
}
