//! Numbers, durations, values and tables, as people like to read them.

use std::fmt::{self, Display, Formatter};

use cep_core::expr::write_literal;

use crate::{Span, Value, why::explanation::Miss};

pub(super) const STEP_WIDTH: usize = 60;
pub(super) const PART_WIDTH: usize = 160;
const TEXT_WIDTH: usize = 100;
const SHOWN_ITEMS: usize = 8;

/// `step 2 or 3`, `step 1 again`
pub(super) fn awaited(miss: &Miss) -> String {
    let last = miss.trail.events.last().map(|taken| taken.step);
    let numbers: Vec<_> = miss.awaited.iter().map(usize::to_string).collect();
    let again = if miss.awaited.len() == 1 && miss.awaited.first() == last.as_ref() { " again" } else { "" };
    format!("step {}{again}", numbers.join(" or "))
}

/// `12,000`
pub(crate) fn grouped(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

/// `1 event`, `2 events`
pub(crate) fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", grouped(count), if count == 1 { one } else { many })
}

/// `1h 5m 0.5s`
pub(super) fn lasting(span: Span) -> String {
    const SECOND: u64 = 1_000_000_000;
    let (mut rest, mut parts) = (span.as_nanos().unsigned_abs(), Vec::new());
    for (unit, nanos) in [("d", 86_400 * SECOND), ("h", 3600 * SECOND), ("m", 60 * SECOND)] {
        parts.extend((rest >= nanos).then(|| format!("{}{unit}", rest / nanos)));
        rest %= nanos;
    }
    parts.extend((rest > 0 || parts.is_empty()).then(|| format!("{}s", rest as f64 / SECOND as f64)));
    format!("{}{}", if span < Span::ZERO { "-" } else { "" }, parts.join(" "))
}

/// `row 3`, `rows 1, 2, 5`
pub(super) fn rows(rows: &[u64]) -> String {
    match rows {
        [only] => format!("row {only}"),
        [first, .., last] if rows.len() > SHOWN_ITEMS => format!("{} rows from {first} to {last}", rows.len()),
        _ => format!("rows {}", rows.iter().map(u64::to_string).collect::<Vec<_>>().join(", ")),
    }
}

pub(crate) fn shortened(text: &str, width: usize) -> String {
    if text.chars().nth(width).is_none() { text.into() } else { text.chars().take(width - 1).chain(['…']).collect() }
}

/// A piece of the rules in a sentence, in quotes that it does not hold itself.
pub(crate) fn quoted(text: &str, width: usize) -> String {
    let text = shortened(text, width);
    if text.contains('`') { format!("“{text}”") } else { format!("`{text}`") }
}

/// A value with any long text or list cut short.
pub(super) fn brief(value: &Value) -> Value {
    match value {
        Value::Text(text) => shortened(text, TEXT_WIDTH).into(),
        Value::List(items) => {
            let more = (items.len() > SHOWN_ITEMS).then(|| format!("… {} more", items.len() - SHOWN_ITEMS).into());
            items.iter().take(SHOWN_ITEMS).map(brief).chain(more).collect::<Vec<_>>().into()
        }
        other => other.clone(),
    }
}

pub(super) fn value(value: &Value) -> String {
    let mut text = String::new();
    match value {
        _ if value.is_missing() => text += "missing",
        Value::Duration(span) => text = lasting(*span),
        Value::Time(time) => text = time.to_string(),
        _ => _ = write_literal(&mut text, &brief(value)),
    }
    text
}

/// Cells in aligned columns.
pub(crate) struct Table {
    indent: &'static str,
    /// `<` or `>` for each column.
    alignments: &'static str,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(indent: &'static str, alignments: &'static str) -> Self {
        Self { indent, alignments, rows: Vec::new() }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().collect());
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let width = |column: usize| self.rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default();
        let widths: Vec<_> = (0..self.alignments.len()).map(width).collect();
        let lines = self.rows.iter().map(|row| {
            let cells = row.iter().zip(&widths).zip(self.alignments.chars()).map(|((cell, width), alignment)| {
                let padding = " ".repeat(width - cell.chars().count());
                if alignment == '<' { format!("{cell}{padding}") } else { padding + cell }
            });
            format!("{}{}", self.indent, cells.collect::<Vec<_>>().join("  ").trim_end())
        });
        f.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}
