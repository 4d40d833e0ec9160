//! The settings of a reader.

use std::{io::Read, ops::ControlFlow, path::Path};

use cep_core::{InputField, Kind, Listener, Span, Text, TimeUnit};

use crate::{DecimalMark, Position, Progress, ReadError, Reader, bytes::Origin};

/// How to read an input. Whatever is not set is found from the input itself.
///
/// ```
/// # use cep_core::{InputField, Kind, TimeUnit};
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
    pub(crate) fields: Vec<(Text, Option<Kind>)>,
    pub(crate) all_fields: bool,
    pub(crate) time_column: Option<String>,
    pub(crate) time_unit: Option<TimeUnit>,
    pub(crate) time_format: Option<String>,
    pub(crate) time_zone: Option<String>,
    pub(crate) type_column: Option<String>,
    pub(crate) missing: Vec<String>,
    pub(crate) decimal_mark: Option<DecimalMark>,
    pub(crate) max_delay: Option<Span>,
    pub(crate) batch_size: usize,
    pub(crate) sort_memory: usize,
    pub(crate) resume: Position,
    pub(crate) progress: Listener<Progress>,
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
            type_column: None,
            missing: Vec::new(),
            decimal_mark: None,
            max_delay: None,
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
    /// A value that is not of the kind given makes its row a bad one. [`Kind::Float`] admits any number.
    pub fn fields(mut self, fields: impl IntoIterator<Item = impl Into<InputField>>) -> Self {
        self.all_fields = false;
        self.expect_fields(fields)
    }

    /// Like [`fields`](Self::fields), but leaves no other field out.
    pub fn expect_fields(mut self, fields: impl IntoIterator<Item = impl Into<InputField>>) -> Self {
        for field in fields.into_iter().map(Into::into) {
            let (kind, name) = (field.kind(), field.name);
            match self.fields.iter_mut().find(|(known, _)| *known == name) {
                Some((_, known)) => *known = kind.or(*known),
                None => self.fields.push((name, kind)),
            }
        }
        self
    }

    /// Names the time column, or as `"date,hour"` a date column and one with the hour or the time of day.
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
    pub fn time_zone(mut self, zone: &str) -> Self {
        self.time_zone = Some(zone.into());
        self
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
    pub fn on_progress(mut self, callback: impl FnMut(Progress) -> ControlFlow<()> + Send + 'static) -> Self {
        self.progress = Listener::new(callback);
        self
    }

    /// Opens files, to be merged by time. `-` is standard input; it and named pipes are read as streams.
    ///
    /// # Errors
    ///
    /// If a file cannot be opened, or its first rows do not tell how it is to be read.
    pub fn open(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Reader, ReadError> {
        let paths: Vec<_> = paths.into_iter().collect();
        let origins = paths.iter().map(|path| Origin::at(path.as_ref(), paths.len() == 1, self.progress.clone()));
        Reader::new(self, origins.collect::<Result<_, _>>()?)
    }

    /// Opens a file that is already in memory. The name is for messages.
    pub fn open_bytes(&self, name: &str, bytes: impl Into<Vec<u8>>) -> Result<Reader, ReadError> {
        Reader::new(self, vec![Origin::in_memory(name, bytes.into())])
    }

    /// Opens a stream, such as a socket, and waits for its first event. The name is for messages.
    ///
    /// A thread reads the stream, so that the reader can hand over what has come without waiting for more.
    pub fn open_stream(&self, name: &str, stream: impl Read + Send + 'static) -> Result<Reader, ReadError> {
        Reader::new(self, vec![Origin::streaming(name, Box::new(stream))])
    }
}
