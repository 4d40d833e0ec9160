//! The settings of a reader.

use std::{
    ops::ControlFlow,
    sync::{Arc, atomic::AtomicBool},
};

use cep_core::{InputField, Listener, Span, TimeUnit};
use encoding_rs::Encoding;

use crate::{DecimalMark, ErrorKind, Position, ReadError, ReadProgress, error::quoted};

/// How to read an input. Whatever is not set is found from the input itself.
///
/// ```
/// # use cep_core::{Kind, TimeUnit};
/// # use cep_io::ReadOptions;
/// let mut reader = ReadOptions::new()
///     .fields([("user", None), ("amount", Some(Kind::Float))])
///     .time_unit(TimeUnit::Millis)
///     .open_bytes("log.csv", "ts,user,amount,comment\n20,ann,5,not parsed\n10,007,7.5,\n")?;
///
/// for batch in reader.batches() {
///     let batch = batch?;
///     assert_eq!(batch.event(0).get("user"), "007".into());
///     assert_eq!(batch.row(0), Some(2));
/// }
/// # Ok::<(), cep_io::ReadError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ReadOptions {
    pub(crate) fields: Vec<InputField>,
    pub(crate) all_fields: bool,
    pub(crate) time_column: Option<String>,
    pub(crate) time_unit: Option<TimeUnit>,
    pub(crate) time_format: Option<String>,
    pub(crate) time_zone: Option<String>,
    pub(crate) year: Option<i16>,
    pub(crate) separator: Option<u8>,
    pub(crate) quotes: Option<bool>,
    pub(crate) comment: Option<String>,
    pub(crate) header_line: Option<usize>,
    pub(crate) skip_rows: usize,
    pub(crate) records: Option<String>,
    pub(crate) encoding: Option<String>,
    pub(crate) type_column: Option<String>,
    pub(crate) missing: Vec<String>,
    pub(crate) decimal_mark: Option<DecimalMark>,
    pub(crate) max_delay: Option<Span>,
    pub(crate) max_jump: Option<Span>,
    pub(crate) follows: bool,
    pub(crate) may_grow: bool,
    pub(crate) heeds_wall_clock: bool,
    pub(crate) stop: Arc<AtomicBool>,
    pub(crate) batch_size: usize,
    pub(crate) sort_memory: usize,
    pub(crate) resume: Position,
    pub(crate) progress: Listener<ReadProgress>,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            fields: Vec::new(),
            all_fields: true,
            time_column: None,
            time_unit: None,
            time_format: None,
            time_zone: None,
            year: None,
            separator: None,
            quotes: None,
            comment: None,
            header_line: None,
            skip_rows: 0,
            records: None,
            encoding: None,
            type_column: None,
            missing: Vec::new(),
            decimal_mark: None,
            max_delay: None,
            max_jump: None,
            follows: false,
            may_grow: false,
            heeds_wall_clock: false,
            stop: Arc::default(),
            batch_size: 4096,
            sort_memory: 64 << 20,
            resume: Position::default(),
            progress: Listener::default(),
        }
    }
}

impl ReadOptions {
    /// Reads every field.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads only these fields; other columns are not parsed. `Rules::fields` gives the list.
    ///
    /// A value that is not of the kind given makes its row a bad one. `Kind::Float` admits any number.
    pub fn fields(mut self, fields: impl IntoIterator<Item = impl Into<InputField>>) -> Self {
        self.all_fields = false;
        self.expect_fields(fields)
    }

    /// Like [`fields`](Self::fields), but leaves no other field out.
    pub fn expect_fields(mut self, fields: impl IntoIterator<Item = impl Into<InputField>>) -> Self {
        for field in fields.into_iter().map(Into::into) {
            match self.fields.iter_mut().find(|known| known.name == field.name) {
                Some(known) => {
                    known.is_key |= field.is_key;
                    known.is_joined |= field.is_joined;
                    known.kinds.extend(field.kinds);
                }
                None => self.fields.push(field),
            }
        }
        self
    }

    /// Names the time column, or as `"date,hour"` a date column and one with the hour or the time of day.
    /// Further columns are joined to those with spaces. `"none"` makes each row's number its time in seconds.
    pub fn time_column(mut self, name: &str) -> Self {
        self.time_column = Some(name.into());
        self
    }

    /// Sets the unit of a numeric time.
    pub fn time_unit(mut self, unit: TimeUnit) -> Self {
        self.time_unit = Some(unit);
        self
    }

    /// Sets the strptime format of times, such as `%d/%m/%Y %H:%M`, or `excel` for a spreadsheet's day numbers.
    pub fn time_format(mut self, format: &str) -> Self {
        self.time_format = Some(format.into());
        self
    }

    /// Sets the zone of times that carry none, such as `Europe/Paris` or `+02:00`. It is UTC otherwise.
    /// It also settles abbreviations such as `CST`.
    pub fn time_zone(mut self, zone: &str) -> Self {
        self.time_zone = Some(zone.into());
        self
    }

    /// Sets the year of the first row, for dates that have none. Later rows move on at the turn of the year.
    pub fn year(mut self, year: i16) -> Self {
        self.year = Some(year);
        self
    }

    /// Sets the ASCII character between the cells of a row.
    pub fn separator(mut self, separator: u8) -> Self {
        self.separator = Some(separator);
        self
    }

    /// Says whether quotes enclose values, even over lines that look like rows, or are just text.
    pub fn quotes(mut self, enclose_values: bool) -> Self {
        self.quotes = Some(enclose_values);
        self
    }

    /// Passes over the lines that start with this text.
    pub fn comment(mut self, start: &str) -> Self {
        self.comment = Some(start.into()).filter(|_| !start.is_empty());
        self
    }

    /// Says which line, from 1, names the columns. With 0 none does, and they are `column_1`, `column_2` and so on.
    pub fn header_line(mut self, line: usize) -> Self {
        self.header_line = Some(line);
        self
    }

    /// Passes over so many lines below the header, such as a row of units. If the header's line is not given and is
    /// found to have just so many lines above it, they are the ones meant.
    pub fn skip_rows(mut self, rows: usize) -> Self {
        self.skip_rows = rows;
        self
    }

    /// Says where a JSON document holds its list of events, as in `hits.hits`. With `.` each object is an event.
    pub fn records(mut self, path: &str) -> Self {
        self.records = Some(path.into());
        self
    }

    /// Names the encoding of text that has no byte order mark, such as `windows-1252`. It is UTF-8 otherwise.
    pub fn encoding(mut self, label: &str) -> Self {
        self.encoding = Some(label.into());
        self
    }

    /// The encoding, unless it is UTF-8.
    pub(crate) fn decoder(&self) -> Result<Option<&'static Encoding>, ReadError> {
        let Some(label) = &self.encoding else { return Ok(None) };
        let encoding = Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            let known = "such as windows-1252, iso-8859-2, shift_jis, gbk or utf-16le";
            ReadError::new(
                ErrorKind::Options,
                format!("there is no encoding {}; give --encoding one {known}", quoted(label)),
            )
        })?;
        Ok(Some(encoding).filter(|&encoding| encoding != encoding_rs::UTF_8))
    }

    /// Whether a line is a comment.
    #[inline]
    pub(crate) fn is_comment(&self, line: &[u8]) -> bool {
        self.comment.as_ref().is_some_and(|start| line.starts_with(start.as_bytes()))
    }

    /// Names the column that holds the event's type. It becomes the field `type`.
    pub fn type_column(mut self, name: &str) -> Self {
        self.type_column = Some(name.into());
        self
    }

    /// Adds a spelling of a missing value.
    pub fn missing(mut self, text: &str) -> Self {
        self.missing.push(text.trim().into());
        self
    }

    /// Says whether `1,234` is a little more than one or than a thousand.
    pub fn decimal_mark(mut self, mark: DecimalMark) -> Self {
        self.decimal_mark = Some(mark);
        self
    }

    /// Yields events as they come instead of sorting them, and refuses one that is more than `delay` older than an
    /// earlier one. Give the engine the same delay. A stream is read this way in any case, by default with no delay.
    pub fn max_delay(mut self, delay: impl Into<Span>) -> Self {
        self.max_delay = Some(delay.into().max(Span::ZERO));
        self
    }

    /// Keeps an event that is more than `jump` ahead of the others from making them late. Give the engine the same, and it
    /// hands that event back. In any case an event is a bad row if it would take a stream from the past to over an hour
    /// beyond the real clock, unless this is [`Span::MAX`].
    pub fn max_jump(mut self, jump: impl Into<Span>) -> Self {
        self.max_jump = Some(jump.into());
        self
    }

    /// Waits at the end of each file for more, and goes on with the new file when one is rotated.
    pub fn follow(mut self, follows: bool) -> Self {
        self.follows = follows;
        self
    }

    /// Says that files may still be being written, and that a later reader will [resume](Self::resume) them. A last line
    /// with no line end then waits for that, or for [`Reader::close`](crate::Reader::close).
    pub fn may_grow(mut self, may_grow: bool) -> Self {
        self.may_grow = may_grow;
        self
    }

    /// Lets [`Reader::clock`](crate::Reader::clock) move time on while a stream is quiet.
    pub fn wall_clock(mut self, heeds: bool) -> Self {
        self.heeds_wall_clock = heeds;
        self
    }

    /// Does what [`Reader::stop`](crate::Reader::stop) does once this is set, even while the reader waits for a stream's first event.
    pub fn stop_on(mut self, flag: &Arc<AtomicBool>) -> Self {
        self.stop = Arc::clone(flag);
        self
    }

    /// Sets the most events in a batch, which is 4,096 otherwise.
    pub fn batch_size(mut self, events: usize) -> Self {
        self.batch_size = events.max(1);
        self
    }

    /// Sets about how much memory sorting may take before it uses temporary files, which is 64 MiB otherwise.
    pub fn max_memory(mut self, bytes: usize) -> Self {
        self.sort_memory = bytes;
        self
    }

    /// Leaves out the events that an earlier reader had yielded when it was at `position`.
    pub fn resume(mut self, position: Position) -> Self {
        self.resume = position;
        self
    }

    /// Calls back as files are read. `Break` ends the reading with an error.
    pub fn on_progress(mut self, callback: impl FnMut(ReadProgress) -> ControlFlow<()> + Send + 'static) -> Self {
        self.progress = Listener::new(callback);
        self
    }
}
