//! Writes a command's results as a table, JSON Lines or CSV.

mod cells;
mod events;
mod table;

use std::{
    io::{self, IsTerminal, Write},
    path::Path,
};

use anyhow::{Context, Result};
use portent::driver::{Checkpoint, ResultFile};
use serde::Serialize;
use serde_json::Value;

use self::table::ColumnWidths;
use crate::{
    Usage,
    kafka::{self, KafkaArgs, Sink},
    terminal,
};

/// Rows of a table that are measured before any is printed.
const MEASURED_ROWS: usize = 1000;
const BUFFER_BYTES: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum OutputFormat {
    /// Aligned columns, for people.
    Table,
    /// One JSON object a line.
    Jsonl,
    /// Comma-separated, safe to open in a spreadsheet.
    Csv,
}

impl OutputFormat {
    /// A table on a terminal, and JSON Lines when piped.
    pub fn for_stdout() -> Self {
        if io::stdout().is_terminal() { Self::Table } else { Self::Jsonl }
    }

    /// CSV if the name ends that way, and JSON Lines otherwise.
    pub fn for_file(path: &Path) -> Self {
        let is_csv = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("csv"));
        if is_csv && !kafka::is_topic(path) { Self::Csv } else { Self::Jsonl }
    }
}

#[derive(Clone, Copy, Default, clap::Args)]
pub struct FormatArgs {
    /// How to print results [default: a table on a terminal, else jsonl].
    #[arg(long, value_enum)]
    pub format: Option<OutputFormat>,
}

impl FormatArgs {
    /// The format of standard output.
    pub fn get(self) -> OutputFormat {
        self.format.unwrap_or_else(OutputFormat::for_stdout)
    }

    /// The format of a command's `--output`, or of standard output without that.
    pub fn for_output(self, output: Option<&Path>) -> OutputFormat {
        self.format.or(output.map(OutputFormat::for_file)).unwrap_or_else(OutputFormat::for_stdout)
    }

    /// A writer to standard output.
    pub fn results(self) -> Results {
        Results::stdout(self.get())
    }
}

/// The format of a command whose answer is for people, in a pipe or a CI log too.
#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum ProseFormat {
    /// Sentences and aligned columns.
    #[default]
    Table,
    /// One JSON object a line.
    Jsonl,
}

/// Takes one serialisable struct or map for each result. Call [`finish`](Self::finish) at the end.
pub struct Results {
    format: OutputFormat,
    /// Standard output if there is none.
    file: Option<ResultFile>,
    /// In the place of both.
    topic: Option<Sink>,
    buffer: Vec<u8>,
    /// Rows that wait for their columns to be known or measured.
    rows: Vec<Value>,
    /// Each column's title, and the keys that lead to its value.
    columns: Vec<(String, Vec<String>)>,
    has_header: bool,
    has_events: bool,
    table: ColumnWidths,
}

impl Results {
    pub fn stdout(format: OutputFormat) -> Self {
        let (buffer, rows, columns) = Default::default();
        Self {
            format,
            file: None,
            topic: None,
            buffer,
            rows,
            columns,
            has_header: false,
            has_events: false,
            table: ColumnWidths::default(),
        }
    }

    /// Sends the results to a file, going on with the one that had this role in the checkpoint.
    fn into_file(mut self, path: &Path, role: &str, checkpoint: &Checkpoint) -> Result<Self> {
        let columns =
            (self.format == OutputFormat::Csv).then(|| self.columns.iter().map(|(title, _)| title.clone()).collect());
        let file = ResultFile::open(path, role, columns, checkpoint)?;
        (self.has_header, self.file) = (file.is_resumed(), Some(file));
        Ok(self)
    }

    /// Makes the results so far last, for a checkpoint that is about to be saved.
    pub fn save(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        self.confirm()?;
        Ok(self.file.iter_mut().try_for_each(|file| file.save(checkpoint))?)
    }

    /// Goes on with the columns of `other`. CSV cannot gain any.
    pub fn take_columns_of(&mut self, mut other: Self) -> Result<()> {
        if self.format != OutputFormat::Csv {
            self.flush()?;
            (self.columns, self.table) = (std::mem::take(&mut other.columns), ColumnWidths::default());
        } else if let Some((title, _)) = other.columns.iter().find(|column| !self.columns.contains(column)) {
            anyhow::bail!(
                "the CSV header has no column for `{title}`; start again with a new file, or write JSON Lines"
            );
        }
        Ok(())
    }

    /// Sends the results to a topic, or to a file as [`into_file`](Self::into_file) does.
    pub fn into_place(mut self, place: &Path, role: &str, checkpoint: &Checkpoint, kafka: &KafkaArgs) -> Result<Self> {
        if !kafka::is_topic(place) {
            return self.into_file(place, role, checkpoint);
        }
        if self.format != OutputFormat::Jsonl {
            return Err(Usage("a topic takes JSON; leave --format out".into()).into());
        }
        self.topic = Some(kafka.sink(place)?);
        Ok(self)
    }

    pub fn format(&self) -> OutputFormat {
        self.format
    }

    /// The largest result that it takes, if there is a limit.
    pub fn max_bytes(&self) -> Option<usize> {
        self.topic.as_ref().map(Sink::max_bytes)
    }

    /// Waits until a topic has all that was written.
    pub fn confirm(&mut self) -> Result<()> {
        self.flush()?;
        self.topic.iter_mut().try_for_each(Sink::confirm)
    }

    /// Writes a result that is JSON already.
    #[cfg(feature = "cluster")]
    pub fn write_json(&mut self, json: &str) -> Result<()> {
        if self.format != OutputFormat::Jsonl {
            return self.write(&serde_json::from_str::<Value>(json)?);
        }
        self.buffer.extend_from_slice(json.as_bytes());
        self.buffer.push(b'\n');
        if self.buffer.len() >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    /// Adds a column to tables and CSV, for the value under these keys. With none, each key of the first rows is one.
    pub fn column(&mut self, title: &str, keys: &[&str]) {
        self.columns.push((title.into(), keys.iter().map(|&key| key.into()).collect()));
    }

    /// Each row has a match's `events`. CSV gives them as JSON in one cell, and a table on lines of their own.
    pub fn expect_events(&mut self) {
        self.has_events = true;
        if self.format == OutputFormat::Csv {
            self.column(events::KEY, &[events::KEY]);
        }
    }

    pub fn write(&mut self, row: &impl Serialize) -> Result<()> {
        if self.format == OutputFormat::Jsonl {
            serde_json::to_writer(&mut self.buffer, row)?;
            self.buffer.push(b'\n');
        } else {
            self.rows.push(serde_json::to_value(row)?);
        }
        if self.buffer.len() >= BUFFER_BYTES || self.rows.len() >= MEASURED_ROWS { self.flush() } else { Ok(()) }
    }

    /// Hands over what has been written so far. On a live input, call it after each batch.
    pub fn flush(&mut self) -> Result<()> {
        self.lay_out_rows()?;
        if let Some(topic) = &mut self.topic {
            return topic.send(&std::mem::take(&mut self.buffer));
        }
        if self.buffer.is_empty() {
            return Ok(());
        }
        let written = match &mut self.file {
            Some(file) => file.write_all(&self.buffer).map_err(Into::into),
            None => terminal::above_bars(|| io::stdout().write_all(&self.buffer)).context("cannot write the results"),
        };
        self.buffer.clear();
        written
    }

    pub fn finish(mut self) -> Result<()> {
        if self.format == OutputFormat::Csv && !self.columns.is_empty() {
            self.lay_out_csv(&[])?;
        }
        self.confirm()
    }

    fn lay_out_rows(&mut self) -> Result<()> {
        let mut rows = std::mem::take(&mut self.rows);
        if rows.is_empty() {
            return Ok(());
        }
        let mut beneath = Vec::new();
        for row in rows.iter_mut().filter(|_| self.has_events).filter_map(Value::as_object_mut) {
            let by_step = row.shift_remove(events::KEY).unwrap_or_default();
            match self.format {
                OutputFormat::Csv => _ = row.insert(events::KEY.into(), by_step.to_string().into()),
                _ => beneath.push(events::lines(&by_step)),
            }
        }
        for (key, value) in rows.iter().filter_map(Value::as_object).flatten() {
            let is_new = !self.columns.iter().any(|(_, keys)| keys.first() == Some(key));
            if is_new && needs_column(value) {
                anyhow::ensure!(
                    self.format == OutputFormat::Table || !self.has_header,
                    "the CSV header has no column for `{key}`; use --format jsonl"
                );
                self.column(key, &[key]);
            }
        }
        if self.format == OutputFormat::Csv {
            return self.lay_out_csv(&rows);
        }
        let titles: Vec<&str> = self.columns.iter().map(|(title, _)| title.as_str()).collect();
        let rows: Vec<Vec<&Value>> = rows.iter().map(|row| values(&self.columns, row).collect()).collect();
        self.buffer.extend(self.table.lay_out(&titles, &rows, &beneath, self.file.is_none()).into_bytes());
        Ok(())
    }

    fn lay_out_csv(&mut self, rows: &[Value]) -> Result<()> {
        let mut writer = csv::Writer::from_writer(&mut self.buffer);
        if !std::mem::replace(&mut self.has_header, true) {
            writer
                .write_record(self.columns.iter().map(|(title, _)| cells::for_spreadsheet(&title.as_str().into())))?;
        }
        for row in rows {
            writer.write_record(values(&self.columns, row).map(cells::for_spreadsheet))?;
        }
        Ok(writer.flush()?)
    }
}

impl Drop for Results {
    /// Results found before an error are still results.
    fn drop(&mut self) {
        let _ = self.confirm();
    }
}

/// A result as JSON, for a worker to send.
#[cfg(feature = "cluster")]
pub fn json(result: &impl Serialize) -> String {
    serde_json::to_string(result).expect("a result has only text for keys")
}

/// An empty group, such as the fields of a pattern with no `emit`, gets none.
fn needs_column(value: &Value) -> bool {
    #[cfg(test)]
    tests::ASKED.set(tests::ASKED.get() + 1);
    !value.as_object().is_some_and(|nested| nested.is_empty())
}

fn values<'a>(columns: &[(String, Vec<String>)], row: &'a Value) -> impl Iterator<Item = &'a Value> {
    let member = |value: &'a Value, key: &String| match value {
        Value::Array(_) if let Ok(index) = key.parse::<usize>() => &value[index],
        _ => &value[key],
    };
    columns.iter().map(move |(_, keys)| keys.iter().fold(row, member))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    thread_local!(pub static ASKED: Cell<usize> = const { Cell::new(0) });

    #[test]
    fn a_row_is_looked_at_once_for_new_columns() {
        let folder = tempfile::tempdir().unwrap();
        let mut results = Results::stdout(OutputFormat::Csv)
            .into_file(&folder.path().join("out.csv"), "", &Checkpoint::default())
            .unwrap();
        (0..3000).for_each(|row| results.write(&serde_json::json!({ "row": row, "fields": {} })).unwrap());
        results.finish().unwrap();
        assert!((3000..3010).contains(&ASKED.get()), "{}", ASKED.get());
    }
}
