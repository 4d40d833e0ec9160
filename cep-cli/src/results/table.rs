//! Aligns rows under their titles, a few at a time.

use console::{Alignment, measure_text_width, pad_str, style};
use serde_json::Value;

use super::cells;
use crate::terminal;

/// The widths so far. They only grow, so that later rows line up with earlier ones where they can.
#[derive(Default)]
pub struct ColumnWidths {
    widths: Vec<usize>,
    alignments: Vec<Alignment>,
}

impl ColumnWidths {
    /// The lines for these rows, under the titles if those are new. Each is followed by its text in `beneath`, if any.
    pub fn lay_out(&mut self, titles: &[&str], rows: &[Vec<&Value>], beneath: &[String], styled: bool) -> String {
        let known = self.widths.len();
        let titles: Vec<String> = titles.iter().map(|title| terminal::harmless(title).into_owned()).collect();
        for (column, title) in titles.iter().enumerate().skip(known) {
            let is_numeric = rows.iter().any(|row| row[column].is_number());
            self.widths.push(measure_text_width(title));
            self.alignments.push(if is_numeric { Alignment::Right } else { Alignment::Left });
        }
        let rows: Vec<Vec<String>> =
            rows.iter().map(|row| row.iter().copied().map(cells::for_table).collect()).collect();
        for row in &rows {
            for (width, cell) in self.widths.iter_mut().zip(row) {
                *width = measure_text_width(cell).max(*width);
            }
        }
        let header = (titles.len() > known).then(|| self.line(&titles));
        let header = header.map(|line| if styled { style(line).bold().to_string() } else { line });
        let lines =
            rows.iter().enumerate().map(|(at, row)| self.line(row) + "\n" + beneath.get(at).map_or("", String::as_str));
        header.map(|line| line + "\n").into_iter().chain(lines).collect()
    }

    fn line(&self, cells: &[String]) -> String {
        let padded = cells.iter().enumerate().map(|(i, cell)| pad_str(cell, self.widths[i], self.alignments[i], None));
        padded.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    }
}
