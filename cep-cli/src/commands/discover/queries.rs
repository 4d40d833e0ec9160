//! The complete search of `discover`, and its findings as rows, as patterns or as SASE.

use std::time::Instant;

use anyhow::Result;
use indicatif::HumanCount;
use portent::discovery::{Discovery, Finding, Findings, Incomplete, Traces, round_up};
use serde_json::{Map, Value, json};

use super::{
    Found,
    output::{OutputArgs, Style, counts, limit_in_words, percent},
};
use crate::{
    Status,
    results::{OutputFormat, Results},
    terminal::{self, counted},
};

/// The queries that a table shows unless told otherwise.
const TABLE_ROWS: usize = 20;
const NAME: &str = "Query";

pub(super) fn run(
    discovery: Discovery,
    traces: &Traces,
    output: &OutputArgs,
    show: impl FnOnce(Found<'_>) -> Result<()>,
) -> Result<Status> {
    for (name, edges) in traces.bins() {
        let edges: Vec<String> = edges.iter().map(f64::to_string).collect();
        terminal::note(format_args!("`{name}` is in bins cut at {} (--bins, --edges, --exact)", edges.join(", ")));
    }
    let started = Instant::now();
    let findings = discovery.run(traces)?;
    // Its progress bar goes with it.
    drop(discovery);
    let seconds = started.elapsed().as_secs_f64();
    if let Some(reason) = findings.reason() {
        terminal::note(format_args!("searched {}: {reason}", findings.algorithm()));
    }
    show(Found::Queries(&findings))?;

    let (found, shown) = (findings.len(), best(&findings, output).count());
    if let Some(incomplete) = findings.incomplete() {
        terminal::warn(explain(incomplete));
    } else if found == 0 {
        terminal::note("nothing is common to enough traces; try a lower --support or other --attributes");
    }
    if findings.beats_chance() == Some(false) {
        terminal::warn(
            "no query tells the positive traces from the negative ones better than chance; \
             without --support, the search is for what does",
        );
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

fn explain(incomplete: &Incomplete) -> String {
    let culprits: Vec<String> = incomplete.culprits().iter().map(ToString::to_string).collect();
    let about = if culprits.is_empty() { "the traces themselves".to_owned() } else { culprits.join(", ") };
    format!(
        "incomplete: {}. Each query given is strictest, but there may be more.\n\
         The search is mostly about {about}.\n\
         Leave such an attribute out, narrow it with --constants or --variables, \
         raise --support or lower --max-length.",
        limit_in_words(incomplete.limit()),
    )
}

/// The queries to show, each with the name of its pattern.
pub fn best<'a>(findings: &'a Findings, output: &'a OutputArgs) -> impl Iterator<Item = (String, &'a Finding)> {
    let top = output.top.unwrap_or(if output.rows() == Some(OutputFormat::Table) { TABLE_ROWS } else { usize::MAX });
    (1..).map(|rank: usize| format!("{}{rank}", output.name(NAME))).zip(findings.iter().take(top))
}

/// A rules file, with the evidence in comments.
pub fn as_patterns(findings: &Findings, output: &OutputArgs) -> String {
    let warning = findings.incomplete().map_or("", |_| "# Incomplete: the search hit a limit, so there may be more.\n");
    let patterns =
        best(findings, output).map(|(name, it)| format!("# {}\n{}", evidence(it), it.query().to_pattern(&name)));
    warning.to_owned() + &patterns.collect::<Vec<_>>().join("\n")
}

pub(super) fn print(findings: &Findings, output: &OutputArgs) -> Result<()> {
    let Some(format) = output.rows() else {
        let sase =
            || best(findings, output).map(|(_, it)| it.query().to_sase().trim_end().to_owned()).collect::<Vec<_>>();
        let text = if output.format == Some(Style::Sase) { sase().join("\n\n") } else { as_patterns(findings, output) };
        return Ok((!text.is_empty()).then_some(text).map_or(Ok(()), terminal::print)?);
    };
    let mut results = Results::stdout(format);
    for (rank, (name, finding)) in (1..).zip(best(findings, output)) {
        results.write(&match format {
            OutputFormat::Table => table_row(finding, rank),
            _ => record(finding, &name, findings.incomplete().is_none(), format),
        })?;
    }
    results.finish()
}

/// One sentence on how well a query does.
fn evidence(finding: &Finding) -> String {
    let held_out = finding.held_out().map(|coverage| format!("; held out, {coverage}")).unwrap_or_default();
    let verdict = if finding.overfits() == Some(true) { ", so it overfits" } else { "" };
    format!("Matches {}{held_out}{verdict}.", finding.coverage())
}

pub fn record(finding: &Finding, name: &str, is_complete: bool, format: OutputFormat) -> Value {
    let (query, example) = (finding.query(), finding.example());
    let cells: Vec<Vec<String>> = query.events().map(|event| event.iter().map(ToString::to_string).collect()).collect();
    let mut record = Map::new();
    // A grid of cells is no use in one cell of a spreadsheet.
    record.insert("query".into(), if format == OutputFormat::Csv { query.to_string().into() } else { cells.into() });
    record.extend(counts(finding.coverage()));
    let key: Map<_, _> = example.key().map(|(field, value)| (field.to_owned(), json!(value))).collect();
    let rest = [
        ("held_out", finding.held_out().map(counts).into()),
        ("overfits", finding.overfits().into()),
        ("window", query.window().map(|window| window.to_string()).into()),
        ("tightest_window", finding.tightest_window().to_string().into()),
        ("example", json!({ "key": key, "rows": example.rows() })),
        ("complete", is_complete.into()),
        ("rules", query.to_pattern(name).into()),
    ];
    record.extend(rest.map(|(field, value)| (field.to_owned(), value)));
    record.into()
}

fn table_row(finding: &Finding, rank: usize) -> Value {
    let coverage = finding.coverage();
    let held_out = finding.held_out().map(|held| {
        let precision = held.precision().map(|precision| format!(" {}", percent(precision))).unwrap_or_default();
        let verdict = if finding.overfits() == Some(true) { " overfits" } else { "" };
        format!("{}/{}{precision}{verdict}", held.support(), held.positives())
    });
    let rows: Vec<String> = finding.example().rows().iter().map(u64::to_string).collect();
    let mut row = Map::from_iter([("#".to_owned(), rank.into())]);
    let columns = [
        ("support", Some(format!("{}/{}", coverage.support(), coverage.positives()))),
        ("precision", coverage.precision().map(percent)),
        ("lift", coverage.lift().map(|lift| format!("{lift:.1}"))),
        ("held out", held_out),
        ("tightest", Some(round_up(finding.tightest_window()).to_string())),
        ("example rows", Some(rows.join(" "))),
        ("query", Some(finding.query().to_string())),
    ];
    row.extend(columns.into_iter().filter_map(|(title, text)| Some((title.to_owned(), text?.into()))));
    row.into()
}
