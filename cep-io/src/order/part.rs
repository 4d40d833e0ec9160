//! One input of a reader, opened when its first event is due and closed after its last.

use std::{io::Cursor, sync::Arc};

use cep_core::{Batch, Span, Time};

use super::{
    merge::{Merge, SortedInput},
    spill::{self, SortedRun},
};
use crate::{
    ErrorKind, ReadError, ReadOptions,
    bytes::{ByteWindow, Growing, InputOrigin},
    clock::is_in_future,
    formats::NextRecord,
    journal::Journal,
    position::Leftover,
    rows::{self, Rows, Scan},
    survey::ReadPlan,
};

pub struct InputPart {
    pub origin: InputOrigin,
    pub plan: Arc<ReadPlan>,
    pub mark: usize,
    pub scan: Option<Scan>,
    /// How many inputs share the memory for sorting.
    siblings: usize,
    /// Whether a last line with no line end waits for the file to grow.
    pub may_grow: bool,
    /// What a later run needs to go on from the middle of it.
    leftover: Option<Leftover>,
    state: PartState,
}

enum PartState {
    Unopened,
    Streaming(Box<Rows>),
    /// At a last line that may be unfinished.
    Waiting(Box<Rows>),
    /// With the number of rows that were sorted.
    Sorted(Merge<SortedRun>, u64),
    Closed,
}

impl InputPart {
    /// Finds its mark among those that no open input has, or gives it a new one after those so far.
    pub fn new(
        origin: InputOrigin,
        plan: ReadPlan,
        scan: Option<Scan>,
        siblings: usize,
        journal: &mut Journal,
    ) -> Result<Self, ReadError> {
        #[cfg(feature = "parquet")]
        crate::position_v1::migrate(&mut journal.position, &origin, &plan);
        let (position, is_stream) = (&mut journal.position, origin.is_live() || plan.options.follows);
        let (mark, is_known) = position.claim(&plan.checksums, is_stream && plan.time.is_some(), &journal.claimed);
        journal.claimed.push(mark);
        let is_twin = !is_known && !plan.checksums.is_empty() && position.has_twin_of(mark, &journal.claimed);
        // Without times, two inputs may well begin alike.
        if is_twin && plan.time.is_some() && !is_stream {
            return Err(rows::changed("its first rows differ"));
        }
        if let Some(scan) = scan {
            position.marks[mark].rows = scan.rows;
        }
        if !is_known {
            position.marks[mark].base = position.rows_before(mark);
        }
        journal.note(
            &origin.name,
            is_twin.then(|| "it begins like an earlier input but differs, so it is read as new".into()),
        );
        let leftover = if origin.is_pipe() { Leftover::of(&origin, &plan)? } else { None };
        journal.position.unfinished.leftovers.extend(leftover.clone());
        Ok(Self {
            origin,
            plan: Arc::new(plan),
            mark,
            scan,
            siblings,
            may_grow: false,
            leftover,
            state: PartState::Unopened,
        })
    }

    /// Whether it has had nothing more just now.
    pub fn is_starved(&self) -> bool {
        matches!(&self.state, PartState::Streaming(rows) if rows.is_starved)
    }

    /// Goes on with other fields.
    pub fn replan(&mut self, options: &Arc<ReadOptions>, journal: &mut Journal) -> Result<(), ReadError> {
        Arc::make_mut(&mut self.plan).options = Arc::clone(options);
        if let PartState::Streaming(rows) = &mut self.state { rows.replan(&self.plan, journal) } else { Ok(()) }
    }

    /// Takes a last line that waits as whole, and says whether there was one.
    pub fn close(&mut self, journal: &mut Journal) -> bool {
        match std::mem::replace(&mut self.state, PartState::Closed) {
            PartState::Waiting(mut rows) => {
                rows.window().into_iter().for_each(ByteWindow::end);
                journal.position.unfinished.leftovers.retain(|leftover| leftover.name != self.origin.name);
                self.state = PartState::Streaming(rows);
                true
            }
            other => {
                self.state = other;
                false
            }
        }
    }

    /// Reads a pipe no further, and keeps in the position all that has been read and not yielded.
    pub fn abandon(&mut self, journal: &mut Journal) {
        let Some(leftover) = self.leftover.as_mut().filter(|leftover| leftover.is_piped) else { return };
        journal.stop.set();
        leftover.unread = match std::mem::replace(&mut self.state, PartState::Closed) {
            PartState::Streaming(mut rows) => rows.window().map(ByteWindow::drain).unwrap_or_default(),
            PartState::Unopened if let Ok(stream) = self.origin.open() => {
                let mut text = ByteWindow::new(stream).drain();
                text.split_off(self.plan.format.preamble().unwrap_or(0).min(text.len()))
            }
            _ => return,
        };
        let leftovers = &mut journal.position.unfinished.leftovers;
        leftovers.retain(|other| !other.is_piped);
        leftovers.push(leftover.clone());
    }

    /// Looks on past a late row, so that the delay that is advised is enough.
    fn advise(&mut self, error: ReadError, journal: &mut Journal) -> ReadError {
        let PartState::Streaming(rows) = &self.state else { return error };
        let Some((newest, lag)) = rows.lag().filter(|_| error.kind() == ErrorKind::Late) else { return error };
        self.abandon(journal);
        let scan = match self.leftover.as_ref().filter(|leftover| leftover.is_piped) {
            Some(leftover) => Scan::after(newest, &self.plan, Box::new(Cursor::new(leftover.whole_text())), false).ok(),
            None => self.origin.preview().ok().and_then(|stream| Scan::of(&self.plan, stream, false).ok()),
        };
        // A row with a wrong clock will be refused, and makes no other late.
        let scan = scan.filter(|scan| !is_in_future(scan.latest) || is_in_future(newest));
        scan.map(|scan| scan.lag).filter(|&worst| worst > lag).into_iter().fold(error, ReadError::with_worst_lag)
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

    /// Notes that others have read it up to a row, and the time and the row of the last event that they met.
    pub fn pass(&self, last: Option<(Time, u64)>, row: u64, journal: &mut Journal) {
        let mark = &mut journal.position.marks[self.mark];
        mark.last = last.map(|(time, row)| (time, row.saturating_sub(mark.base))).or(mark.last);
        mark.done = row.saturating_sub(mark.base);
        mark.identify(&self.plan.checksums, mark.done);
    }

    fn open(&mut self, journal: &mut Journal) -> Result<PartState, ReadError> {
        let options = &self.plan.options;
        let is_streamed = options.max_delay.is_some() || self.origin.is_live() || self.plan.is_plainly_sorted();
        let scan =
            (!is_streamed).then(|| self.scan.map_or_else(|| Scan::of(&self.plan, self.origin.preview()?, true), Ok));
        // A file that is out of order is no log, and a line that came later still could be late.
        let is_in_order = scan.transpose()?.is_none_or(|scan| match scan.before_unfinished {
            Some((is_sorted, _)) if self.may_grow => is_sorted,
            _ => scan.is_sorted,
        });
        let delay = if is_in_order { options.max_delay.unwrap_or(Span::ZERO) } else { Span::MAX };
        let mut stream = self.origin.open()?;
        if self.may_grow && is_in_order && self.plan.format.preamble().is_some() {
            stream = Box::new(Growing(stream));
        }
        let mut rows = Rows::new(&self.plan, &self.origin.name, stream, self.mark, delay, journal)?;
        rows.guard(options.may_grow || options.max_delay.is_some() || self.origin.is_live());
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
        if let PartState::Streaming(rows) = &mut self.state
            && rows.is_starved
            && rows.window().is_some_and(|window| window.is_paused())
        {
            self.pause(journal)?;
        }
        let (batch, rows) = match &mut self.state {
            PartState::Streaming(rows) => (rows.next(journal)?, rows.count()),
            PartState::Sorted(runs, rows) => (runs.next(journal)?, *rows),
            PartState::Unopened | PartState::Waiting(_) | PartState::Closed => return Ok(None),
        };
        if batch.is_none() {
            journal.position.marks[self.mark].done = rows;
            journal.position.unfinished.leftovers.retain(|it| !it.is_piped || !self.origin.is_pipe());
            self.state = PartState::Closed;
        }
        Ok(batch)
    }

    /// This run will get no more of it.
    fn pause(&mut self, journal: &mut Journal) -> Result<(), ReadError> {
        let PartState::Streaming(rows) = &mut self.state else { return Ok(()) };
        let (count, Some(window)) = (rows.count(), rows.window()) else { return Ok(()) };
        let mark = &mut journal.position.marks[self.mark];
        if self.origin.is_pipe() {
            let note = "it was stopped inside a row, which only a checkpoint keeps";
            let is_lost = !self.plan.options.may_grow && !window.unread().trim_ascii().is_empty();
            mark.done = mark.done.max(count);
            journal.note(&self.origin.name, is_lost.then(|| note.into()));
            self.abandon(journal);
        // A line that an earlier run took as whole does not wait.
        } else if self.plan.format.may_be_unfinished(window.unread()) && count >= mark.done {
            (mark.done, mark.rows) = (count, mark.rows.min(count));
            let leftover = Leftover::of(&self.origin, &self.plan)?.map(|it| it.with_unread(window.unread()));
            journal.position.unfinished.leftovers.extend(leftover);
            let note = "the last line has no line end, so it waits for the file to grow, the next file, or run's --close-at-end";
            journal.note(&self.origin.name, [note.into()]);
            if let PartState::Streaming(rows) = std::mem::replace(&mut self.state, PartState::Closed) {
                self.state = PartState::Waiting(rows);
            }
        } else {
            window.end();
        }
        Ok(())
    }
}

impl SortedInput for InputPart {
    fn next(&mut self, journal: &mut Journal) -> Result<Option<Batch>, ReadError> {
        self.advance(journal).map_err(|error| self.advise(error, journal).in_input(&self.origin.name))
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
