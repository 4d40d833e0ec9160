//! Prints findings: as rows, as patterns or as SASE.

use anyhow::Result;
use portent::discovery::{Coverage, Finding, Findings};
use serde_json::{Map, Value, json};

use crate::{
    results::{OutputFormat, Results},
    terminal,
};

/// The queries that a table shows unless told otherwise.
const TABLE_ROWS: usize = 20;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Style {
    /// Aligned columns, for people.
    Table,
    /// One JSON object a line.
    Jsonl,
    /// Comma-separated, safe to open in a spreadsheet.
    Csv,
    /// A rules file, for `run` and `train`.
    Cep,
    /// The SASE language.
    Sase,
}

#[derive(clap::Args)]
pub struct OutputArgs {
    /// How to print the queries [default: a table on a terminal, else jsonl].
    #[arg(long, value_enum)]
    format: Option<Style>,
    /// Print only the best N [default: 20 in a table, else all].
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// What to call the patterns; each gets its rank after the name.
    #[arg(long, default_value = "Query", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,
}

impl OutputArgs {
    /// Prints the best queries, and says how many that were.
    pub fn print(&self, findings: &Findings) -> Result<usize> {
        let format = match self.format {
            Some(Style::Cep | Style::Sase) => return self.print_text(findings),
            Some(Style::Table) => OutputFormat::Table,
            Some(Style::Jsonl) => OutputFormat::Jsonl,
            Some(Style::Csv) => OutputFormat::Csv,
            None => OutputFormat::for_stdout(),
        };
        let top = self.top.unwrap_or(if format == OutputFormat::Table { TABLE_ROWS } else { usize::MAX });
        print_rows(findings, format, top, &self.name)
    }

    fn print_text(&self, findings: &Findings) -> Result<usize> {
        let shown = findings.len().min(self.top.unwrap_or(usize::MAX));
        let is_sase = self.format == Some(Style::Sase);
        if !is_sase && findings.incomplete().is_some() {
            terminal::print("# Incomplete: the search hit a limit, so there may be more.")?;
        }
        for (rank, finding) in (1..).zip(findings.iter().take(shown)) {
            let text = if is_sase {
                finding.query().to_sase()
            } else {
                format!("# {}\n{}", evidence(finding), finding.query().to_pattern(&format!("{}{rank}", self.name)))
            };
            terminal::print(format_args!("{}{text}", if rank > 1 { "\n" } else { "" }))?;
        }
        Ok(shown)
    }
}

/// Prints the `top` queries one a row, and says how many that were.
pub fn print_rows(findings: &Findings, format: OutputFormat, top: usize, name: &str) -> Result<usize> {
    let (mut results, shown) = (Results::stdout(format), findings.len().min(top));
    for (rank, finding) in (1..).zip(findings.iter().take(shown)) {
        results.write(&match format {
            OutputFormat::Table => table_row(finding, rank),
            _ => record(finding, &format!("{name}{rank}"), findings.incomplete().is_none(), format),
        })?;
    }
    results.finish()?;
    Ok(shown)
}

/// One sentence on how well a query does.
pub fn evidence(finding: &Finding) -> String {
    let held_out = finding.held_out().map(|coverage| format!("; held out, {coverage}")).unwrap_or_default();
    let verdict = if finding.overfits() == Some(true) { ", so it overfits" } else { "" };
    format!("Matches {}{held_out}{verdict}.", finding.coverage())
}

fn record(finding: &Finding, name: &str, is_complete: bool, format: OutputFormat) -> Value {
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

fn counts(coverage: Coverage) -> Map<String, Value> {
    let fields = [
        ("support", coverage.support().into()),
        ("positives", coverage.positives().into()),
        ("false_positives", coverage.false_positives().into()),
        ("negatives", coverage.negatives().into()),
        ("precision", coverage.precision().into()),
        ("lift", coverage.lift().into()),
    ];
    fields.into_iter().map(|(field, value)| (field.to_owned(), value)).collect()
}

fn table_row(finding: &Finding, rank: usize) -> Value {
    let coverage = finding.coverage();
    let percent = |share: f64| format!("{:.0}%", 100.0 * share);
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
        ("tightest", Some(finding.tightest_window().to_string())),
        ("example rows", Some(rows.join(" "))),
        ("query", Some(finding.query().to_string())),
    ];
    row.extend(columns.into_iter().filter_map(|(title, text)| Some((title.to_owned(), text?.into()))));
    row.into()
}
