//! One input of a reader, opened when its first event is due and closed after its last.

use std::sync::Arc;

use cep_core::{Batch, Span, Time};

use super::{
    merge::{Merge, SortedInput},
    spill::{self, SortedRun},
};
use crate::{
    ReadError,
    bytes::InputOrigin,
    formats::NextRecord,
    journal::Journal,
    rows::{Rows, Scan},
    survey::ReadPlan,
};

pub struct InputPart {
    pub origin: InputOrigin,
    pub plan: Arc<ReadPlan>,
    mark: usize,
    scan: Option<Scan>,
    /// How many inputs share the memory for sorting.
    siblings: usize,
    state: PartState,
}

enum PartState {
    Unopened,
    Streaming(Box<Rows>),
    /// With the number of rows that were sorted.
    Sorted(Merge<SortedRun>, u64),
    Closed,
}

impl InputPart {
    pub fn new(origin: InputOrigin, plan: ReadPlan, mark: usize, scan: Option<Scan>, siblings: usize) -> Self {
        Self { origin, plan: Arc::new(plan), mark, scan, siblings, state: PartState::Unopened }
    }

    /// The name of the input and, unless it is a stream, the line of a row. It reads the input again.
    pub fn locate(&self, row: u64, journal: &Journal) -> (&str, Option<u64>) {
        let line = || {
            let stream = self.origin.preview().ok().filter(|_| !self.origin.is_live())?;
            let mut records = self.plan.times(stream).ok()?;
            for _ in self.base(journal) + 1..row {
                records.next().ok().filter(|step| !matches!(step, NextRecord::End))?;
            }
            if let Ok(NextRecord::Record(record)) = records.next() {
                Some(record.line).filter(|&line| line > 0)
            } else {
                None
            }
        };
        (&self.origin.name, line())
    }

    /// The number of rows in the inputs before it.
    pub fn base(&self, journal: &Journal) -> u64 {
        journal.position.marks[self.mark].base
    }

    fn open(&mut self, journal: &mut Journal) -> Result<PartState, ReadError> {
        let options = &self.plan.options;
        let is_streamed = options.max_delay.is_some() || self.origin.is_live() || self.plan.time.is_none();
        let is_in_order =
            is_streamed || self.scan.map_or_else(|| Scan::of(&self.plan, self.origin.preview()?, true), Ok)?.is_sorted;
        let delay = if is_in_order { options.max_delay.unwrap_or(Span::ZERO) } else { Span::MAX };
        let stream = self.origin.open()?;
        let mut rows = Rows::new(&self.plan, &self.origin.name, stream, self.mark, delay, journal)?;
        if is_in_order {
            return Ok(PartState::Streaming(Box::new(rows)));
        }
        let memory = (options.sort_memory, options.sort_memory / self.siblings);
        let runs = spill::sort(&mut rows, memory, options.batch_size, journal)?;
        journal.position.marks[self.mark].rows = rows.count();
        Ok(PartState::Sorted(runs, rows.count()))
    }

    fn advance(&mut self, journal: &mut Journal) -> Result<Option<Batch>, ReadError> {
        if matches!(self.state, PartState::Unopened) {
            self.state = self.open(journal)?;
        }
        let (batch, rows) = match &mut self.state {
            PartState::Streaming(rows) => (rows.next(journal)?, rows.count()),
            PartState::Sorted(runs, rows) => (runs.next(journal)?, *rows),
            PartState::Unopened | PartState::Closed => return Ok(None),
        };
        if batch.is_none() {
            journal.position.marks[self.mark].done = rows;
            self.state = PartState::Closed;
        }
        Ok(batch)
    }
}

impl SortedInput for InputPart {
    fn next(&mut self, journal: &mut Journal) -> Result<Option<Batch>, ReadError> {
        self.advance(journal).map_err(|error| error.in_input(&self.origin.name))
    }

    fn yielded(&mut self, time: Time, row: u64, journal: &mut Journal) {
        let mark = &mut journal.position.marks[self.mark];
        let row = row.saturating_sub(mark.base);
        mark.last = Some((time, row));
        match self.state {
            PartState::Sorted(_, rows) => mark.sorted = Some((rows, (time, row))),
            _ => mark.done = row,
        }
        mark.identify(&self.plan.checksums, mark.sorted.map_or(0, |(rows, _)| rows).max(mark.done));
    }
}
