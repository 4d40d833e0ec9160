//! The flags that say how to read events, which every command shares.

use std::path::PathBuf;

use anyhow::Result;
use cep_automata::Rules;
use cep_core::{Batch, EventSource, Span, Time, TimeUnit};
use cep_io::{ReadOptions, Reader};

#[derive(Clone, clap::Args)]
pub struct InputArgs {
    /// Files of events, or - for standard input: CSV, JSON or XES, gzipped or not.
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// The time column.
    #[arg(long, value_name = "COL", help_heading = "Input")]
    time: Option<String>,
    /// The unit of a numeric time.
    #[arg(long, value_name = "s|ms|us|ns", help_heading = "Input")]
    time_unit: Option<TimeUnit>,
    /// The column that holds the event's type.
    #[arg(long = "type", value_name = "COL", help_heading = "Input")]
    event_type: Option<String>,
    /// Stream instead of sorting, holding events back this long to reorder them.
    #[arg(long, value_name = "DURATION", help_heading = "Input")]
    max_delay: Option<Span>,
}

impl InputArgs {
    /// Opens the input for just the fields that the rules read.
    pub fn open_only_for(&self, rules: &Rules) -> Result<Input> {
        self.open_for(rules, ReadOptions::new().fields(rules.fields()))
    }

    /// Opens the input, and checks that it has the fields that the rules read.
    pub fn open_for(&self, rules: &Rules, options: ReadOptions) -> Result<Input> {
        let input = self.open(options.expect(rules.fields()))?;
        input.header().map_or(Ok(()), |header| rules.check_fields(header))?;
        Ok(input)
    }

    /// Opens the input. `options` says which fields to read, and the flags add the rest.
    pub fn open(&self, mut options: ReadOptions) -> Result<Input> {
        if let Some(name) = &self.time {
            options = options.time_column(name);
        }
        if let Some(unit) = self.time_unit {
            options = options.time_unit(unit);
        }
        if let Some(name) = &self.event_type {
            options = options.type_column(name);
        }
        if let Some(delay) = self.max_delay {
            options = options.max_delay(delay);
        }
        Ok(Input { reader: options.open(&self.inputs)?, max_delay: self.max_delay.unwrap_or_default() })
    }
}

/// An open input. It shows its own progress and notes, and deals with bad rows and late events.
pub struct Input {
    reader: Reader,
    max_delay: Span,
}

impl Input {
    /// The next events, out of order by at most [`max_delay`](Self::max_delay). Empty while a pipe is quiet.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        Ok(self.reader.next_batch()?)
    }

    /// Every event, sorted by time.
    pub fn read_all(mut self) -> Result<Batch> {
        Ok(self.reader.read_all()?)
    }

    /// What to give the engine as its `max_delay`.
    pub fn max_delay(&self) -> Span {
        self.max_delay
    }

    /// Under `--clock wall`, after an empty batch, the time to advance the engine to.
    pub fn clock(&mut self) -> Option<Time> {
        None
    }

    /// The names of the input's fields, if it has a header.
    pub fn header(&self) -> Option<&[cep_core::Text]> {
        self.reader.header()
    }
}
