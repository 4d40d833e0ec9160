//! The flags of `discover` that say what to print, and the words that both of its searches use.

use std::path::PathBuf;

use indicatif::HumanBytes;
use portent::discovery::{Coverage, DiscoveryLimit, Split};
use serde_json::{Map, Value};

use crate::results::OutputFormat;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Style {
    /// Aligned columns, for people.
    Table,
    /// One JSON object a line.
    Jsonl,
    /// Comma-separated, safe to open in a spreadsheet.
    Csv,
    /// A rules file, for `run` and `train`.
    Cep,
    /// The SASE language, for queries.
    Sase,
}

#[derive(clap::Args)]
pub struct OutputArgs {
    /// How to print the answer [default: a table on a terminal, else jsonl].
    #[arg(long, value_enum)]
    pub format: Option<Style>,
    /// Find at most N rules, or print only the best N queries [default: 10 rules; 20 queries in a table, else all].
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
    /// What to call the patterns; each gets its rank after the name [default: Rule, or Query].
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// Also write a page that shows each rule with a positive and a negative trace.
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
}

impl OutputArgs {
    /// The format of the rows, unless text is asked for.
    pub fn rows(&self) -> Option<OutputFormat> {
        match self.format {
            Some(Style::Cep | Style::Sase) => None,
            Some(Style::Table) => Some(OutputFormat::Table),
            Some(Style::Jsonl) => Some(OutputFormat::Jsonl),
            Some(Style::Csv) => Some(OutputFormat::Csv),
            None => Some(OutputFormat::for_stdout()),
        }
    }

    pub fn name<'a>(&'a self, default: &'a str) -> &'a str {
        self.name.as_deref().unwrap_or(default)
    }
}

pub fn counts(coverage: Coverage) -> Map<String, Value> {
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

/// It is 100% only if nothing is lacking.
pub fn percent(share: f64) -> String {
    if (0.995..1.0).contains(&share) {
        format!("{:.1}%", (100.0 * share).min(99.9))
    } else {
        format!("{:.0}%", 100.0 * share)
    }
}

/// Precision, recall and MCC, with their names.
pub fn measures(coverage: Coverage) -> [(&'static str, String); 3] {
    let or_none = |figure: Option<String>| figure.unwrap_or_else(|| "none".to_owned());
    [
        ("precision", or_none(coverage.precision().map(percent))),
        ("recall", or_none((coverage.positives() > 0).then(|| percent(coverage.recall())))),
        ("MCC", or_none(coverage.mcc().map(|mcc| format!("{mcc:.3}")))),
    ]
}

pub fn limit_in_words(limit: DiscoveryLimit) -> String {
    match limit {
        DiscoveryLimit::Memory(bytes) => {
            format!("the search needs more than {} (--max-memory)", HumanBytes(bytes as u64))
        }
        DiscoveryLimit::Results(count) => format!("there are more than {count} results (--max-results)"),
        _ => "time ran out (--timeout)".to_owned(),
    }
}

/// The figures to judge rules by, and where they are from.
pub fn judged(split: Split) -> (Coverage, &'static str) {
    match split.held_out.filter(|held_out| held_out.mcc().is_some()) {
        Some(held_out) => (held_out, "held out"),
        None => (split.training, "in training"),
    }
}
