//! Turns the records of one input into batches, in the order given.

mod bulk;
pub mod excerpt;
mod scan;

use std::sync::Arc;

use cep_core::{Batch, Column, Schema, Span, Time};

use self::bulk::Pace;
use crate::{
    ErrorKind, ReadError,
    bytes::{ByteStream, ByteWindow},
    cells::{CellReading, Odd, TimeReader},
    clock::{Clock, is_in_future},
    error::quoted,
    formats::{NextRecord, Record, Records},
    journal::Journal,
    note::Note,
    position::InputPosition,
    survey::{
        ReadPlan, TimeColumns,
        fields::{self, BoundField},
    },
};

pub use self::scan::Scan;

/// A batch ends early once its rows hold this many bytes, so that its texts are still in the cache when they are matched.
const BATCH_BYTES: usize = 256 << 10;

#[inline]
fn is_in_time(time: Time, floor: Time, newest: Time, delay: Span) -> bool {
    time >= floor && (time >= newest || time >= newest - delay || delay == Span::MAX)
}

pub struct Rows {
    records: Box<dyn Records>,
    builder: PendingBatch,
    /// Held back until the rows before it have been yielded.
    failure: Option<ReadError>,
    has_ended: bool,
    /// Whether the last batch ended because the input had no more just then.
    pub is_starved: bool,
    pace: Pace,
}

/// The batch in the making.
struct PendingBatch {
    plan: Arc<ReadPlan>,
    input: String,
    time: Option<(TimeColumns, TimeReader)>,
    bound: Vec<BoundField>,
    schema: Schema,
    type_column: Option<usize>,
    /// How many names `bound` was made from.
    names_seen: usize,
    /// The columns that a note has been made about. The last two numbers stand for the time.
    is_noted: foldhash::HashSet<usize>,
    mark_index: usize,
    /// The input's mark when reading began.
    resumed: InputPosition,
    delay: Span,
    clock: Clock,
    /// By how much the last event that came out of order did so.
    lag: Span,
    row: u64,
    times: Vec<Time>,
    rows: Vec<u64>,
    columns: Vec<Column>,
    /// Whether a row was left out after its cells were appended. Its number is zero.
    has_gaps: bool,
}

impl Rows {
    /// Events more than `delay` older than an earlier one are refused.
    pub fn new(
        plan: &Arc<ReadPlan>,
        input: &str,
        stream: ByteStream,
        mark_index: usize,
        delay: Span,
        journal: &mut Journal,
    ) -> Result<Self, ReadError> {
        let mut builder = PendingBatch {
            plan: plan.clone(),
            input: input.into(),
            time: plan.time.clone(),
            bound: Vec::new(),
            schema: Schema::default(),
            type_column: None,
            names_seen: 0,
            is_noted: Default::default(),
            mark_index,
            resumed: journal.position.marks[mark_index],
            delay,
            clock: Clock::default(),
            lag: Span::ZERO,
            row: 0,
            times: Vec::new(),
            rows: Vec::new(),
            columns: Vec::new(),
            has_gaps: false,
        };
        builder.bind(&plan.names, journal)?;
        let records = plan.records(stream, plan.options.all_fields)?;
        Ok(Self { records, builder, failure: None, has_ended: false, is_starved: false, pace: Pace::new(plan) })
    }

    /// The number of rows read so far.
    pub fn count(&self) -> u64 {
        self.builder.row
    }

    /// Guards the stream's clock against wrong times.
    pub fn guard(&mut self, is_stream: bool) {
        self.builder.clock = Clock::new(&self.builder.plan.options, is_stream && self.builder.time.is_some());
    }

    pub fn window(&mut self) -> Option<&mut ByteWindow> {
        self.records.window()
    }

    /// The time of the newest event, and how far behind the last late one was, if any was.
    pub fn lag(&self) -> Option<(Time, Span)> {
        (self.builder.lag > Span::ZERO).then_some((self.builder.clock.newest, self.builder.lag))
    }

    /// Goes on under a plan that differs only in its fields.
    pub fn replan(&mut self, plan: &Arc<ReadPlan>, journal: &mut Journal) -> Result<(), ReadError> {
        self.records.keep(&plan.names, &plan.keep(plan.options.all_fields));
        let builder = &mut self.builder;
        (builder.plan, builder.schema, builder.names_seen) = (Arc::clone(plan), Schema::default(), 0);
        (builder.bound, builder.columns) = Default::default();
        builder.bind(&plan.names, journal)
    }

    /// The next batch, which may be empty.
    pub fn next(&mut self, journal: &mut Journal) -> Result<Option<Batch>, ReadError> {
        if self.has_ended {
            return self.failure.clone().map_or(Ok(None), Err);
        }
        if let Err(failure) = self.fill(journal) {
            (self.failure, self.has_ended) = (Some(failure), true);
        }
        self.builder.finish(journal).map(Some)
    }

    fn fill(&mut self, journal: &mut Journal) -> Result<(), ReadError> {
        self.is_starved = false;
        let builder = &mut self.builder;
        let (mut bytes, last_row) = (0, builder.row.saturating_add(builder.plan.options.batch_size as u64));
        while builder.row < last_row {
            if let Some(tried) = self.pace.next().filter(|_| builder.takes_blocks()) {
                let tried = (last_row - builder.row).min(tried as u64) as usize;
                let (taken, length) = self.records.take_block(tried, &mut |block| builder.add_block(block, journal))?;
                self.pace.note(taken, tried);
                bytes += length;
                if bytes > BATCH_BYTES {
                    break;
                } else if taken == tried {
                    continue;
                }
            }
            let added = match self.records.next()? {
                NextRecord::Record(record) => {
                    if record.names.len() > builder.names_seen {
                        builder.bind(record.names, journal)?;
                    }
                    builder.row += 1;
                    bytes += record.raw.len();
                    builder.add(&record, journal).map_err(|error| error.on_line(record.line).with_text(record.raw))
                }
                NextRecord::Bad(error) => {
                    builder.row += 1;
                    Err(error)
                }
                NextRecord::Starved => {
                    self.is_starved = true;
                    break;
                }
                NextRecord::End if builder.row < builder.resumed.done => return Err(changed("it has fewer rows")),
                NextRecord::End => {
                    self.has_ended = true;
                    break;
                }
            };
            match added {
                Err(error) if error.kind() == ErrorKind::Malformed => return Err(error),
                Err(error) if builder.row > builder.resumed.done => {
                    // Units come before any event.
                    let dialect = builder.plan.format.dialect().filter(|_| builder.clock.newest == Time::MIN);
                    let error = error.with_layout_advice(builder.row, dialect.map_or(0, |it| it.header_line));
                    journal.reject(builder.mark_index, builder.row, error.in_input(&builder.input))?;
                }
                _ if bytes > BATCH_BYTES => break,
                _ => {}
            }
        }
        Ok(())
    }
}

impl PendingBatch {
    /// Adds the fields that these names give and earlier ones did not.
    #[cold]
    fn bind(&mut self, names: &[cep_core::Text], journal: &mut Journal) -> Result<(), ReadError> {
        let mut notes = Vec::new();
        for wanted in fields::wanted(&self.plan, names) {
            if wanted.1 >= self.names_seen && self.schema.index_of(&wanted.0.name).is_none() {
                let source = &names[wanted.1];
                self.bound.push(fields::bind(&self.plan, wanted, source, &mut notes)?);
                self.columns.push(Column::missing(self.times.len()));
            }
        }
        journal.note(&self.input, notes);
        self.schema = journal.schema(self.bound.iter().map(|bound| bound.name.clone()));
        self.type_column = self.plan.type_column(names);
        self.names_seen = names.len();
        Ok(())
    }

    #[inline]
    fn add(&mut self, record: &Record<'_>, journal: &mut Journal) -> Result<(), ReadError> {
        let number = self.resumed.base.saturating_add(self.row);
        let time = match &mut self.time {
            Some((columns, reader)) => columns
                .read(reader, record)
                .map_err(|reason| ReadError::new(ErrorKind::BadRow, reason).in_column(&record.names[columns.main]))?,
            None => Time::from_secs(number as i64),
        };
        let mut failure = None;
        for index in 0..self.bound.len() {
            let (bound, column) = (&mut self.bound[index], &mut self.columns[index]);
            let field = bound.field_for(|| self.type_column.map(|at| record.cell(at).text()).unwrap_or_default());
            let (field, cell) = (&mut bound.fields[field], record.cell(bound.column));
            if !field.push_plain(cell, column)
                && let Err(odd) = field.push(cell, column)
            {
                failure = failure.or(self.mend(index, odd, record, journal));
            }
        }
        let is_new = !self.resumed.covers(time, self.row);
        let floor = journal.position.floor.filter(|_| is_new).unwrap_or(Time::MIN);
        let known = self.known(journal);
        failure = failure.or_else(|| self.clock.check(time, known).err());
        if failure.is_none() && !is_in_time(time, floor, self.clock.newest, self.delay) {
            failure = Some(self.late(time, floor));
        }
        if self.resumed.last.is_some_and(|last| last.1 == self.row && last.0 != time) {
            failure = Some(changed("this row had another time"));
        }
        let is_kept = is_new && failure.is_none();
        self.has_gaps |= !is_kept;
        self.times.push(time);
        self.rows.push(if is_kept { number } else { 0 });
        failure.map_or(Ok(()), Err)?;
        self.clock.advance(time, known);
        Ok(())
    }

    /// A time that the stream has reached, going by what came before this input and by its first rows.
    #[inline]
    fn known(&self, journal: &Journal) -> Time {
        self.plan.earliest.max(journal.clock.newest)
    }

    /// Deals with a cell that is not what its column holds. Returns the error if it spoils the row.
    #[cold]
    fn mend(&mut self, index: usize, odd: Odd, record: &Record<'_>, journal: &mut Journal) -> Option<ReadError> {
        let (place, column) = (self.bound[index].column, &mut self.columns[index]);
        let name = &record.names[place];
        let (is_padded, text) = match odd {
            Odd::Refused(reason) => {
                column.push_missing();
                return Some(ReadError::new(ErrorKind::BadRow, reason).in_column(name));
            }
            Odd::Padded(text) => (true, text),
            Odd::Stray(text) => (false, text),
        };
        column.push_text(&text);
        if self.is_noted.insert(place) {
            let (input, column, quoted_value) = (self.input.clone(), name.to_string(), quoted(&text));
            journal.notes.push(if is_padded {
                Note::Said(format!("{input}: numbers with a leading zero in `{name}` are ordered as numbers, but 07 does not equal 7; if it should, declare the field"))
            } else {
                Note::Stray { input, line: Some(record.line), column, quoted_value }
            });
        }
        None
    }

    /// Whether a time that was read could have been another after other rows.
    fn has_used_history(&self) -> bool {
        let fields = self.bound.iter().flat_map(|bound| &bound.fields);
        let readers = fields
            .filter_map(|field| if let CellReading::Times(times) = &field.reading { Some(&**times) } else { None });
        readers.chain(self.time.iter().map(|(_, reader)| reader)).any(|reader| reader.calendar.has_used_history())
    }

    #[cold]
    fn late(&mut self, time: Time, floor: Time) -> ReadError {
        let is_misled = is_in_future(self.clock.newest) && !is_in_future(time);
        if is_misled || is_in_time(time, Time::MIN, self.clock.newest, self.delay) {
            self.lag = Span::ZERO;
            return ReadError::late(time, if is_misled { self.clock.newest } else { floor });
        }
        self.lag = self.clock.newest - time;
        let (lag, advice) = (self.lag, ReadError::DELAY_ADVICE);
        ReadError::new(
            ErrorKind::Late,
            format!("the event at {time} is late, {lag} older than an earlier row{advice}{lag}"),
        )
    }

    fn finish(&mut self, journal: &mut Journal) -> Result<Batch, ReadError> {
        if self.time.as_ref().is_some_and(|(_, reader)| reader.calendar.history.met_clock_change)
            && self.is_noted.insert(usize::MAX)
        {
            let note = "some times fall in the hour when the clocks change; the rows before them decide which is meant";
            journal.note(&self.input, [note.into()]);
        }
        let calendar = self.time.as_ref().map(|(_, reader)| &reader.calendar);
        let new_year = calendar.and_then(|it| it.history.year.filter(|(year, _)| Some(*year) != it.first_year));
        if let Some((year, _)) = new_year
            && self.is_noted.insert(usize::MAX - 1)
        {
            journal.note(&self.input, [format!("the dates pass the turn of the year, into {year}")]);
        }
        let capacity = self.times.len();
        let times = std::mem::replace(&mut self.times, Vec::with_capacity(capacity));
        let rows = std::mem::replace(&mut self.rows, Vec::with_capacity(capacity));
        let columns = self.columns.iter_mut().map(std::mem::take).collect();
        let batch = Batch::from_columns(&self.schema, times, columns).and_then(|batch| batch.with_rows(rows));
        let batch = batch.map_err(|error| ReadError::new(ErrorKind::Malformed, error))?;
        if std::mem::take(&mut self.has_gaps) {
            return Ok(batch.select((0..batch.len()).filter(|&index| batch.row(index).is_some())));
        }
        Ok(batch)
    }
}

pub fn changed(how: &str) -> ReadError {
    let reason = format!("the input has changed since the checkpoint was made: {how}; put it back, or start afresh");
    ReadError::new(ErrorKind::Malformed, reason)
}
