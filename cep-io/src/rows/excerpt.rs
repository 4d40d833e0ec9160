//! Reads a stretch of an input that is in memory, apart from what comes before it.

use std::{
    io::Cursor,
    sync::{Arc, mpsc},
};

use cep_core::{Batch, Span};

use super::Rows;
use crate::{ReadError, cells::CellReading, journal::Journal, note::Note, position::InputPosition, survey::ReadPlan};

/// Whole records, with the header if the format has one.
pub struct Excerpt {
    rows: Rows,
    journal: Journal,
    bad_rows: mpsc::Receiver<ReadError>,
}

/// What an excerpt holds.
#[derive(Default)]
pub struct ExcerptContents {
    pub batches: Vec<Batch>,
    pub bad_rows: Vec<ReadError>,
    pub notes: Vec<Note>,
    /// How many rows there were, good and bad.
    pub rows: u64,
    /// What stopped the reading, after the batches.
    pub failure: Option<ReadError>,
    /// Whether a time in it depends on the rows before, as in the hour that comes twice.
    pub has_used_history: bool,
}

impl Excerpt {
    /// Its rows are numbered on from `base`. Events more than `delay` older than an earlier one are bad rows.
    pub fn new(plan: &Arc<ReadPlan>, input: &str, bytes: Vec<u8>, base: u64, delay: Span) -> Result<Self, ReadError> {
        let (mut journal, mut mark) = (Journal::default(), InputPosition::default());
        mark.base = base;
        journal.position.marks.push(mark);
        let (sender, bad_rows) = mpsc::channel();
        journal.on_reject = Some(Box::new(move |bad| sender.send(bad.clone()).map_err(std::io::Error::other)));
        let rows = Rows::new(plan, input, Box::new(Cursor::new(bytes)), 0, delay, &mut journal)?;
        Ok(Self { rows, journal, bad_rows })
    }

    /// Makes the first bad row a failure.
    pub fn stop_at_bad_row(&mut self) {
        self.journal.on_reject = None;
    }

    /// Leaves out the fields that hold no times.
    pub fn keep_only_times(&mut self) {
        let builder = &mut self.rows.builder;
        builder.bound.retain(|bound| bound.fields.iter().any(|field| matches!(field.reading, CellReading::Times(_))));
        builder.columns.truncate(builder.bound.len());
        builder.schema = self.journal.schema(builder.bound.iter().map(|bound| bound.name.clone()));
    }

    pub fn read(mut self) -> ExcerptContents {
        let mut batches = Vec::new();
        let failure = loop {
            match self.rows.next(&mut self.journal) {
                Ok(Some(batch)) => batches.extend((!batch.is_empty()).then_some(batch)),
                ended => break ended.err(),
            }
        };
        let (bad_rows, has_used_history) = (self.bad_rows.try_iter().collect(), self.rows.builder.has_used_history());
        ExcerptContents {
            batches,
            bad_rows,
            notes: self.journal.notes,
            rows: self.rows.count(),
            failure,
            has_used_history,
        }
    }
}
