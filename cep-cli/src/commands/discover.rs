//! `portent discover`: cuts the input into traces, searches them and prints the queries.

mod flags;
pub mod output;

use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};

use anyhow::Result;
use indicatif::{HumanBytes, HumanCount};
use portent::{
    Span,
    discovery::{DiscoveryError, DiscoveryLimit, Findings, Incomplete, Traces},
    io::ReadOptions,
};

use self::{
    flags::{AttributeArgs, CutArgs, SearchArgs},
    output::OutputArgs,
};
use crate::{
    Status, Usage,
    input::InputArgs,
    terminal::{self, counted},
};

/// The field that tells the traces of an XES log apart.
const CASE_FIELD: &str = "case:concept:name";

/// Learn patterns from history in which the moments of interest are known.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
    portent discover jobs.csv --attributes job,status --before 'status = \"fail\"' --window 10m\n  \
    portent discover log.xes --attributes type --support 0.8 --format cep > found.cep")]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    attributes: AttributeArgs,
    #[command(flatten)]
    cut: CutArgs,
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let attributes = args.attributes.attributes()?;
    // Asking for fields by name keeps a column such as `activity` under that name, as it does for `run`.
    let named = attributes.iter().map(|attribute| (attribute.name(), None));
    let history =
        args.input.open(ReadOptions::new().expect_fields(named).expect_fields(args.cut.fields()))?.read_all()?;
    let case_field = history.column(CASE_FIELD).map(|_| CASE_FIELD);
    let traces = args.cut.cut(case_field).traces(&history, attributes).map_err(blame)?;
    drop(history);
    describe(&traces);

    let started = Instant::now();
    let findings = search(&args.search, &traces)?;
    let seconds = started.elapsed().as_secs_f64();
    if let Some(reason) = findings.reason() {
        terminal::note(format_args!("searched {}: {reason}", findings.algorithm()));
    }
    let shown = args.output.print(&findings)?;

    let found = findings.len();
    if let Some(incomplete) = findings.incomplete() {
        terminal::warn(explain(incomplete));
    } else if found == 0 {
        terminal::note("nothing is common to enough traces; try a lower --support or other --attributes");
    }
    terminal::summary(format_args!(
        "{}{} in at least {} of {} ({} negative), {} tested, {seconds:.2} s{}",
        counted(found as u64, "query", "queries"),
        if findings.incomplete().is_some() { " so far" } else { "" },
        findings.min_support(),
        counted(traces.positives() as u64, "positive trace", "positive traces"),
        HumanCount(traces.negatives() as u64),
        counted(findings.tested(), "candidate", "candidates"),
        if shown < found { format!("; the best {shown} are shown (--top)") } else { String::new() },
    ));
    Ok(if findings.incomplete().is_some() { Status::Finding } else { Status::Done })
}

/// Tells what cutting decided or left out.
fn describe(traces: &Traces) {
    for (name, edges) in traces.bins() {
        let edges: Vec<String> = edges.iter().map(f64::to_string).collect();
        terminal::note(format_args!("`{name}` is in bins cut at {} (--bins, --edges, --exact)", edges.join(", ")));
    }
    if traces.bare_labels() > 0 {
        let labels = counted(traces.bare_labels() as u64, "label has", "labels have");
        terminal::warn(format_args!("{labels} no events to learn from, and no trace"));
    }
    if traces.unkeyed_events() > 0 {
        let events = counted(traces.unkeyed_events() as u64, "event lacks", "events lack");
        terminal::warn(format_args!("{events} a --trace-by field, and so a trace"));
    }
}

fn search(args: &SearchArgs, traces: &Traces) -> Result<Findings> {
    let (bar, started) = (terminal::progress("searching", None), Instant::now());
    let timeout = args.timeout.map_or(Duration::MAX, Span::to_duration);
    let discovery = args.discovery().on_progress(move |progress| {
        let (found, tested) = (HumanCount(progress.found as u64), HumanCount(progress.tested));
        bar.set_message(format!("{found} found, {tested} tested, {}", HumanBytes(progress.memory as u64)));
        if started.elapsed() < timeout { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    discovery.run(traces).map_err(blame)
}

/// A setting out of range is a mistake in the command, not in the data.
fn blame(error: DiscoveryError) -> anyhow::Error {
    match error {
        DiscoveryError::Setting { .. } | DiscoveryError::Attribute { .. } => Usage(error.to_string()).into(),
        other => other.into(),
    }
}

fn explain(incomplete: &Incomplete) -> String {
    let limit = match incomplete.limit() {
        DiscoveryLimit::Memory(bytes) => {
            format!("the search needs more than {} (--max-memory)", HumanBytes(bytes as u64))
        }
        DiscoveryLimit::Results(count) => format!("there are more than {count} results (--max-results)"),
        _ => "time ran out (--timeout)".to_owned(),
    };
    let culprits: Vec<String> = incomplete.culprits().iter().map(ToString::to_string).collect();
    let about = if culprits.is_empty() { "the traces themselves".to_owned() } else { culprits.join(", ") };
    format!(
        "incomplete: {limit}. Each query given is strictest, but there may be more.\n\
         The search is mostly about {about}.\n\
         Leave such an attribute out, narrow it with --constants or --variables, \
         raise --support or lower --max-length."
    )
}
