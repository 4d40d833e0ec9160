//! The search of `discover` for rules that separate, and its answer as rows or as patterns.

use std::time::Instant;

use anyhow::Result;
use indicatif::HumanCount;
use portent::discovery::{Coverage, DiscoveredRule, Discovery, ExampleTrace, Explanation, Split, Traces};
use serde_json::{Map, Value, json};

use super::{
    Found,
    output::{OutputArgs, counts, judged, limit_in_words, measures},
    report,
};
use crate::{
    Status,
    results::{OutputFormat, Results},
    terminal::{self, counted},
};

pub const NAME: &str = "Rule";
/// With fewer traces of a class than this, even a true rule is hard to tell from luck.
const FEW_TRACES: usize = 20;

/// Each is the path to a value of the JSON record.
const CSV_COLUMNS: [&str; 12] = [
    "rule",
    "support",
    "positives",
    "false_positives",
    "negatives",
    "adds.support",
    "adds.false_positives",
    "so_far.held_out.precision",
    "so_far.held_out.recall",
    "so_far.held_out.mcc",
    "complete",
    "rules",
];

pub(super) fn run(
    discovery: Discovery,
    traces: &Traces,
    output: &OutputArgs,
    show: impl FnOnce(Found<'_>) -> Result<()>,
) -> Result<Status> {
    let started = Instant::now();
    let explanation = output.top.into_iter().fold(discovery, Discovery::max_rules).explain(traces)?;
    let (seconds, remarks) = (started.elapsed().as_secs_f64(), remarks(&explanation, traces));
    show(Found::Rules(&explanation, &remarks))?;

    let is_wanting = explanation.limit().is_some() || explanation.rules().is_empty();
    remarks.iter().for_each(if is_wanting { terminal::warn } else { terminal::note });
    terminal::summary(format_args!(
        "{} for {} ({} negative), {} tested, {seconds:.2} s{}",
        counted(explanation.rules().len() as u64, "rule", "rules"),
        counted(traces.positives() as u64, "positive trace", "positive traces"),
        HumanCount(traces.negatives() as u64),
        counted(explanation.tested(), "candidate", "candidates"),
        explanation.coverage().map(|split| format!("; {}", scores(split))).unwrap_or_default(),
    ));
    Ok(if explanation.limit().is_some() { Status::Finding } else { Status::Done })
}

pub(super) fn print(explanation: &Explanation, remarks: &[String], output: &OutputArgs) -> Result<()> {
    let name = output.name(NAME);
    if let Some(path) = &output.report {
        report::page(explanation, name, remarks)?.save(path)?;
    }
    match output.rows() {
        Some(format) => print_rows(explanation, format, name),
        None => Ok(terminal::print(as_patterns(explanation, name))?),
    }
}

/// What a reader of the rules must know besides.
fn remarks(explanation: &Explanation, traces: &Traces) -> Vec<String> {
    let mut remarks = Vec::new();
    if let Some(limit) = explanation.limit() {
        remarks.push(format!(
            "incomplete: {}. The counts are exact, but there may be better rules",
            limit_in_words(limit)
        ));
    } else if explanation.rules().is_empty() {
        let advice = if traces.positives().min(traces.negatives()) < FEW_TRACES {
            "There are too few traces to tell a cause from luck; --support lists what the positives have in common"
        } else {
            "The cause may lie in other --attributes, or show in shorter traces (--before)"
        };
        remarks.push(format!("no rule tells the positive traces from the negative ones better than chance. {advice}"));
    }
    remarks.extend(explanation.other_outcome().map(|outcome| {
        format!(
            "the negative traces end with an outcome such as `{outcome}`, whose lack would only repeat the label, \
             so no rule ends in an absence (--absences)"
        )
    }));
    remarks
}

fn scores(split: Split) -> String {
    let (coverage, source) = judged(split);
    format!("{source}, {}", measures(coverage).map(|(name, figure)| format!("{name} {figure}")).join(", "))
}

/// A rules file, with the evidence in comments.
pub fn as_patterns(explanation: &Explanation, name: &str) -> String {
    let mut text = match explanation.coverage() {
        Some(split) => format!("# The rules match {}; {}.\n", split.overall(), scores(split)),
        None if explanation.limit().is_some() => String::new(),
        None => "# No rule beats chance.\n".to_owned(),
    };
    if explanation.limit().is_some() {
        text += "# Incomplete: the search hit a limit, so there may be better rules.\n";
    }
    for (rank, rule) in (1..).zip(explanation.rules()) {
        let added = rule.added().overall();
        let adds = format!(", and adds {} and {}", added.support(), added.false_positives());
        let pattern = rule.to_pattern(&format!("{name}{rank}"));
        text += &format!("\n# Matches {}{}.\n{pattern}", rule.coverage().overall(), if rank > 1 { &adds } else { "" });
    }
    text
}

/// Prints the rules one a row.
pub fn print_rows(explanation: &Explanation, format: OutputFormat, name: &str) -> Result<()> {
    let mut results = Results::stdout(format);
    for (rank, rule) in (1..).zip(explanation.rules()) {
        let record = record(rule, &format!("{name}{rank}"), explanation.limit().is_none());
        let cell = |title: &str| title.split('.').fold(&record, |value, key| &value[key]).clone();
        results.write(&match format {
            OutputFormat::Table => table_row(rule, rank),
            OutputFormat::Csv => CSV_COLUMNS.into_iter().map(|title| (title, cell(title))).collect(),
            _ => record,
        })?;
    }
    results.finish()
}

fn table_row(rule: &DiscoveredRule, rank: usize) -> Value {
    let (added, (together, source)) = (rule.added().overall(), judged(rule.together()));
    let [(_, precision), (_, recall), (_, mcc)] = measures(together);
    json!({
        "#": rank,
        "adds positives": added.support(),
        "negatives": added.false_positives(),
        format!("so far, {source}: precision"): precision,
        "recall": recall,
        "MCC": mcc,
        "rule": rule.to_string(),
    })
}

pub fn record(rule: &DiscoveredRule, name: &str, is_complete: bool) -> Value {
    let scored = |coverage: Coverage| {
        let mut figures = counts(coverage);
        figures.extend([("recall".to_owned(), coverage.recall().into()), ("mcc".to_owned(), coverage.mcc().into())]);
        figures
    };
    let split = |split: Split| {
        let mut figures = scored(split.overall());
        figures.insert("held_out".into(), split.held_out.map(scored).into());
        figures
    };
    let example = |trace: &ExampleTrace| {
        let key: Map<_, _> = trace.key().map(|(field, value)| (field.to_owned(), json!(value))).collect();
        json!({ "key": key, "rows": Vec::from_iter(trace.taken().iter().map(|&at| trace.events()[at].row())) })
    };
    let added = rule.added().overall();
    let mut record = Map::from_iter([("rule".to_owned(), rule.to_string().into())]);
    record.extend(split(rule.coverage()));
    let rest = [
        ("adds", json!({ "support": added.support(), "false_positives": added.false_positives() })),
        ("so_far", split(rule.together()).into()),
        ("example", rule.positive().map(example).into()),
        ("complete", is_complete.into()),
        ("rules", rule.to_pattern(name).into()),
    ];
    record.extend(rest.map(|(field, value)| (field.to_owned(), value)));
    record.into()
}
