//! The open input that a host or a command reads from.

use std::{
    fmt,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use cep_core::{Batch, Event, EventSource, InputField, Span, Text, Time};

use crate::{
    Description, ErrorKind, Position, ReadError, ReadOptions,
    bytes::{InputOrigin, Stop},
    cells::HALF_A_YEAR,
    clock::Clock,
    follow::Follower,
    formats,
    journal::Journal,
    leftover,
    note::Note,
    order::{InputPart, Merge},
    rows::Scan,
    survey::{ReadPlan, fields},
};

/// How often followed files are looked at while they do not grow.
const POLL: Duration = Duration::from_millis(25);
/// How far the wall clock stays behind, so that an event which is a moment slower than the last is not late.
const CLOCK_SLACK: Duration = Duration::from_millis(100);

/// An open input, which yields batches of events that know their rows. [`ReadOptions`] opens one.
///
/// Files come in time order unless a [`max_delay`](ReadOptions::max_delay) is set. A bad row is an error, after the
/// events before it, unless [`skip_bad_rows`](Self::skip_bad_rows) says otherwise.
pub struct Reader {
    /// What the last run left of its inputs. It comes first.
    leftovers: Option<Merge<InputPart>>,
    pub(crate) parts: Merge<InputPart>,
    /// In the place of the parts.
    followers: Option<Merge<Follower>>,
    pub(crate) journal: Journal,
    options: Arc<ReadOptions>,
    descriptions: Vec<Description>,
    header: Option<Vec<Text>>,
    is_live: bool,
    /// The marks that the last run was reading, and whether it read a topic.
    unfinished: (Vec<usize>, bool),
    /// When the last event came.
    arrival: Option<Instant>,
    /// In the place of the parts.
    #[cfg(feature = "kafka")]
    pub(crate) topic: Option<Box<crate::kafka::merge::Partitions>>,
}

impl ReadOptions {
    /// Opens files, to be merged by time. `-` is standard input; it and named pipes are read as streams.
    /// A folder stands for the Parquet files below it.
    ///
    /// # Errors
    ///
    /// If a file cannot be opened, or its first rows do not tell how it is to be read.
    pub fn open(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Reader, ReadError> {
        let mut files = Vec::new();
        paths.into_iter().try_for_each(|path| formats::list_files(path.as_ref(), &mut files))?;
        if self.follows {
            return Reader::following(self, &files);
        }
        let stop = Stop::on(&self.stop);
        let origins = files.iter().map(|path| InputOrigin::at(path, files.len() == 1, self, &stop));
        Ok(Reader::new(self, origins.collect::<Result<_, _>>()?)?.stopped_by(stop))
    }

    /// Opens a file that is already in memory. The name is for messages.
    pub fn open_bytes(&self, name: &str, bytes: impl Into<Vec<u8>>) -> Result<Reader, ReadError> {
        Reader::new(self, vec![InputOrigin::in_memory(name, bytes.into(), self.decoder()?)])
    }

    /// Opens a frame. Its events are those that a Parquet file of it would give, and their rows are its own.
    ///
    /// # Errors
    ///
    /// If two columns have one name, or the first rows do not tell how it is to be read.
    #[cfg(feature = "parquet")]
    pub fn open_frame(&self, frame: &crate::Frame) -> Result<Reader, ReadError> {
        Reader::new(self, vec![InputOrigin::of_frame(frame)])
    }

    /// Opens a stream, such as a socket, and waits for its first event. The name is for messages.
    ///
    /// A thread reads the stream, so that the reader can hand over what has come without waiting for more.
    pub fn open_stream(&self, name: &str, stream: impl Read + Send + 'static) -> Result<Reader, ReadError> {
        let stop = Stop::on(&self.stop);
        Ok(Reader::new(self, vec![InputOrigin::streaming(name, Box::new(stream), self.decoder()?, &stop)])?
            .stopped_by(stop))
    }
}

impl Reader {
    pub(crate) fn new(options: &ReadOptions, mut origins: Vec<InputOrigin>) -> Result<Self, ReadError> {
        let mut reader = Self::empty(options.clone());
        reader.is_live = origins.iter().any(InputOrigin::is_live);
        reader.open_leftovers(&mut origins)?;
        let (mut parts, count, mut first_yearless) = (Vec::<InputPart>::new(), origins.len(), None);
        for origin in origins {
            let name = origin.name.clone();
            // Merging and numbering rows need to know each file's extent beforehand.
            let part = reader.open_part(origin, count, count > 1).map_err(|error| error.in_input(&name))?;
            if let Some(Scan { earliest, lacks_year: true, .. }) = part.scan {
                let first: Time = *first_yearless.get_or_insert(earliest);
                if first.max(earliest) - first.min(earliest) > HALF_A_YEAR {
                    let reason = "its dates have no year, and may not be of the same --year as the first file's; join the files in order";
                    return Err(ReadError::new(ErrorKind::Ambiguous, reason).in_input(&name));
                }
            }
            reader.describe(&part);
            parts.push(part);
        }
        // A last line can wait only if no other file takes time past it.
        let latest =
            |part: &InputPart| part.scan.map(|scan| scan.before_unfinished.map_or(scan.latest, |(_, latest)| latest));
        let furthest = parts.iter().map(latest).max().flatten();
        for part in parts.iter_mut().filter(|part| options.may_grow && part.origin.path().is_some()) {
            part.may_grow = part.scan.map(|scan| scan.latest) >= furthest || latest(part) == Some(Time::MIN);
        }
        // New rows are numbered after those of every input that was met before, which may have grown.
        let position = &mut reader.journal.position;
        for mark in parts.iter().map(|part| part.mark).filter(|&mark| mark >= options.resume.marks.len()) {
            position.marks[mark].base = position.rows_before(mark);
        }
        position.unfinished.reading.extend(parts.iter().map(|part| part.mark));
        let inputs = parts.into_iter().map(|part| (part.scan.map_or(Time::MIN, |scan| scan.earliest), part));
        reader.parts = Merge::new(inputs, options.batch_size);
        Ok(reader)
    }

    fn following(options: &ReadOptions, paths: &[PathBuf]) -> Result<Self, ReadError> {
        let mut reader = Self::empty(options.clone().max_delay(options.max_delay.unwrap_or_default()));
        let mut origins = Vec::new();
        for path in paths.iter().filter(|path| path.is_file()) {
            origins.push(InputOrigin::at(path, false, options, &reader.journal.stop)?);
        }
        reader.open_leftovers(&mut origins)?;
        let (mut followers, has_followed) = (Vec::new(), !options.resume.unfinished.followed.is_empty());
        for path in paths {
            let follower = Follower::new(path, paths, &reader.options, &mut reader.journal);
            let follower = follower.map_err(|error| error.or_in_input(&path.display().to_string()))?;
            match follower.parts.back() {
                Some(part) => reader.describe(part),
                None => reader.header = None,
            }
            followers.push((Time::MIN, follower));
        }
        (reader.followers, reader.is_live) = (Some(Merge::new(followers, options.batch_size)), true);
        if has_followed && !reader.repeats() {
            let note = "a file that the last run was following is gone, so any rows that it gained since are not read";
            reader.journal.notes.push(Note::Said(note.into()));
        }
        Ok(reader)
    }

    fn empty(options: ReadOptions) -> Self {
        let mut journal = Journal::default();
        (journal.position, journal.stop) = (options.resume.clone(), Stop::on(&options.stop));
        journal.clock = Clock::new(&options, true);
        if let Some(floor) = journal.position.floor {
            journal.clock.newest = floor + options.max_delay.unwrap_or_default();
        }
        let reading = std::mem::take(&mut journal.position.unfinished.reading);
        let had_topic = reading.is_empty() && !journal.position.offsets.is_empty();
        Self {
            leftovers: None,
            parts: Merge::new([], options.batch_size),
            followers: None,
            journal,
            options: Arc::new(options),
            descriptions: Vec::new(),
            header: Some(Vec::new()),
            is_live: false,
            unfinished: (reading, had_topic),
            arrival: None,
            #[cfg(feature = "kafka")]
            topic: None,
        }
    }

    fn stopped_by(mut self, stop: Stop) -> Self {
        self.journal.stop = stop;
        self
    }

    fn open_part(&mut self, mut origin: InputOrigin, siblings: usize, scans: bool) -> Result<InputPart, ReadError> {
        let mut notes = Vec::new();
        let plan = ReadPlan::of(&mut origin, &self.options, &mut notes)?;
        let scan = scans.then(|| Scan::of(&plan, origin.preview()?, false)).transpose()?;
        if plan.checksums.is_empty() {
            notes = vec!["it holds no events".into()];
        }
        self.journal.note(&origin.name, notes);
        InputPart::new(origin, plan, scan, siblings, &mut self.journal)
    }

    fn open_leftovers(&mut self, origins: &mut [InputOrigin]) -> Result<(), ReadError> {
        let mut parts = Vec::new();
        for origin in leftover::resume(origins, &mut self.journal)? {
            let name = origin.name.clone();
            parts.push((Time::MIN, self.open_part(origin, 1, true).map_err(|error| error.in_input(&name))?));
        }
        self.leftovers = (!parts.is_empty()).then(|| Merge::new(parts, self.options.batch_size));
        Ok(())
    }

    fn describe(&mut self, InputPart { origin, plan, mark, .. }: &InputPart) {
        self.descriptions.push(plan.describe(&origin.name));
        self.header = self.header.take().zip(plan.format.header()).map(|(known, names)| with_names(known, plan, names));
        if self.journal.position.marks[*mark].last.is_some() {
            self.journal.note(&origin.name, ["it was read before, and goes on where it was left".into()]);
        }
    }

    /// Makes a reader of no files one of a topic.
    #[cfg(feature = "kafka")]
    pub(crate) fn follow(&mut self, topic: crate::kafka::merge::Partitions) {
        (self.topic, self.header, self.is_live) = (Some(Box::new(topic)), None, true);
    }

    fn next_of_any(&mut self) -> Result<Option<Batch>, ReadError> {
        if let Some(leftovers) = &mut self.leftovers {
            if let Some(batch) = leftovers.next(&mut self.journal)? {
                return Ok(Some(batch));
            }
            self.journal.position.unfinished.leftovers.retain(|leftover| leftover.is_piped);
            self.leftovers = None;
        }
        if self.is_live && self.is_replayable() && self.journal.stop.is_set() {
            return Ok(None);
        }
        if let Some(followers) = &mut self.followers {
            let batch = followers.next(&mut self.journal)?;
            if followers.is_idle() && batch.as_ref().is_some_and(Batch::is_empty) {
                thread::sleep(POLL);
            }
            return Ok(batch);
        }
        #[cfg(feature = "kafka")]
        if let Some(topic) = &mut self.topic {
            let batch = topic.next(&mut self.journal);
            if self.descriptions.is_empty() {
                self.descriptions.extend(topic.description());
            }
            return batch;
        }
        self.parts.next(&mut self.journal)
    }

    /// The names that fields can be asked for by, if the input has a header. `Rules::check_fields` takes them.
    pub fn header(&self) -> Option<&[Text]> {
        self.header.as_deref()
    }

    /// How each file is read.
    pub fn descriptions(&self) -> &[Description] {
        &self.descriptions
    }

    /// Whether the input is a stream, which yields empty batches while it is quiet.
    pub fn is_live(&self) -> bool {
        self.is_live
    }

    /// What was decided or noticed since the last call, for the user to see.
    pub fn take_notes(&mut self) -> Vec<String> {
        self.journal.notes.drain(..).map(|note| note.to_string()).collect()
    }

    /// Goes on past bad rows and late events, handing each to `report`. If that fails, so does reading.
    ///
    /// ```
    /// # use cep_io::ReadOptions;
    /// let mut reader = ReadOptions::new().open_bytes("log.csv", "time,type\n1,A\nsoon,B\n3,C\n")?;
    /// reader.skip_bad_rows(|row| {
    ///     assert_eq!((row.line(), row.text()), (Some(3), Some("soon,B")));
    ///     Ok(())
    /// });
    /// assert_eq!(reader.read_all()?.len(), 2);
    /// # Ok::<(), cep_io::ReadError>(())
    /// ```
    pub fn skip_bad_rows(&mut self, report: impl FnMut(&ReadError) -> io::Result<()> + Send + 'static) {
        self.journal.on_reject = Some(Box::new(report));
    }

    /// Refuses events older than `time` from now on. Call it when the engine is advanced by a clock.
    pub fn advance_to(&mut self, time: Time) {
        self.journal.position.floor = self.journal.position.floor.max(Some(time));
    }

    /// The name of the file that holds a row, and its line there if that can be told. It reads the file again.
    pub fn locate(&self, row: u64) -> Option<(&str, Option<u64>)> {
        let followed = self.followers.iter().flat_map(Merge::inputs).flat_map(|follower| &follower.parts);
        let all = self.leftovers.iter().flat_map(Merge::inputs).chain(self.parts.inputs()).chain(followed);
        let earlier = all.filter(|part| part.base(&self.journal) < row);
        Some(earlier.max_by_key(|part| part.base(&self.journal))?.locate(row, &self.journal))
    }

    /// The file and line of an event, for a message.
    pub fn place_of(&self, event: &Event) -> String {
        match event.row().map(|row| (row, self.locate(row))) {
            Some((_, Some((name, Some(line))))) => format!("{name}, line {line}"),
            Some((row, Some((name, None)))) => format!("{name}, row {row}"),
            Some((row, None)) => format!("row {row}"),
            None => format!("the event at {}", event.time()),
        }
    }

    /// Treats an event that an engine did not take as a bad row.
    ///
    /// # Errors
    ///
    /// Unless bad rows are [skipped](Self::skip_bad_rows). It names the event's place.
    pub fn reject(&mut self, event: &Event, reason: &str) -> Result<(), ReadError> {
        let error = ReadError::new(ErrorKind::BadRow, reason);
        let Some(on_reject) = &mut self.journal.on_reject else { return Err(error.in_input(&self.place_of(event))) };
        let fields: serde_json::Map<_, _> =
            event.fields().map(|(name, value)| (name.into(), serde_json::json!(value))).collect();
        let text = format!("{} {}", event.time(), serde_json::Value::from(fields));
        Ok(on_reject(&event.row().into_iter().fold(error.with_text(text.as_bytes()), ReadError::in_row))?)
    }

    /// Under [`ReadOptions::wall_clock`], after an empty batch, the time to advance the engine to: the newest event's,
    /// plus the real time since it came, less the delay. Older events are late from then on.
    pub fn clock(&mut self) -> Option<Time> {
        #[cfg(feature = "kafka")]
        if self.status().is_some_and(|status| !status.is_connected() || !status.is_at_end()) {
            return None;
        }
        let is_behind = self.followers.as_ref().is_some_and(|followers| !followers.is_idle());
        let quiet = self.arrival.filter(|_| !is_behind)?.elapsed().checked_sub(CLOCK_SLACK)?;
        let now = self.journal.clock.newest + Span::from(quiet) - self.options.max_delay.unwrap_or_default();
        self.advance_to(now);
        Some(now)
    }

    /// Whether another reader can go on from an earlier position. What has been read of a pipe is gone from it.
    pub fn is_replayable(&self) -> bool {
        self.parts.inputs().all(|part| !part.origin.is_pipe())
    }

    /// Whether it has all the inputs that were being read at the position that it resumes, and so yields the events
    /// after that again.
    pub fn repeats(&self) -> bool {
        let (marks, had_topic) = &self.unfinished;
        let has_topic = self.is_live && self.followers.is_none() && self.is_replayable();
        marks.iter().all(|mark| self.journal.position.unfinished.reading.contains(mark)) && (has_topic || !had_topic)
    }

    /// Ends a stream. A pipe first yields the rows that have been read from it, and its position keeps any part of one.
    pub fn stop(&mut self) {
        self.journal.stop.set();
    }

    /// Ends a pipe at once, as after an error. Its position keeps all that has been read from it and not yielded.
    pub fn abandon(&mut self) {
        _ = self.parts.restart(|part| {
            part.abandon(&mut self.journal);
            Ok(false)
        });
    }

    /// After the end: takes each last line that [waits](ReadOptions::may_grow) as whole. True if there is more to read.
    pub fn close(&mut self) -> bool {
        self.parts.restart(|part| Ok(part.close(&mut self.journal))).unwrap_or_default()
    }

    /// Reads these fields from now on, in the place of those given to [`ReadOptions::fields`]. It is for streams.
    ///
    /// # Errors
    ///
    /// If a column cannot be read as its field must be.
    pub fn set_fields(&mut self, fields: impl IntoIterator<Item = impl Into<InputField>>) -> Result<(), ReadError> {
        let options = ReadOptions { fields: Vec::new(), ..ReadOptions::clone(&self.options) };
        self.options = Arc::new(options.expect_fields(fields));
        #[cfg(feature = "kafka")]
        if let Some(topic) = &self.topic {
            self.topic = ReadOptions::clone(&self.options).resume(self.position()).open_topic(topic.topic())?.topic;
        }
        let (options, journal) = (&self.options, &mut self.journal);
        self.parts.restart(|part| part.replan(options, journal).map(|()| false))?;
        if let Some(followers) = &mut self.followers {
            followers.restart(|follower| follower.start_over(options, journal).map(|()| true))?;
        }
        Ok(())
    }

    /// The place just after the last batch.
    pub fn position(&self) -> Position {
        self.journal.position.clone()
    }

    /// The remaining batches, up to the first error.
    pub fn batches(&mut self) -> impl Iterator<Item = Result<Batch, ReadError>> {
        let mut has_failed = false;
        std::iter::from_fn(move || {
            let batch = (!has_failed).then(|| self.next_batch())?.transpose()?;
            has_failed = batch.is_err();
            Some(batch)
        })
    }

    /// Every remaining event, sorted by time.
    ///
    /// # Errors
    ///
    /// At the first bad row, unless those are skipped, or if the input cannot be read on.
    pub fn read_all(&mut self) -> Result<Batch, ReadError> {
        let mut all = Batch::default();
        while let Some(batch) = self.next_batch()? {
            all.extend(batch.iter());
        }
        if all.times().is_sorted() {
            return Ok(all);
        }
        let mut order: Vec<usize> = (0..all.len()).collect();
        order.sort_by_key(|&index| all.times()[index]);
        Ok(all.select(order))
    }
}

/// Adds a header's names, and those that its columns are asked for by.
fn with_names(mut known: Vec<Text>, plan: &ReadPlan, names: &[Text]) -> Vec<Text> {
    let aliases = fields::wanted(plan, names).into_iter().map(|(field, _)| field.name);
    let mut seen: foldhash::HashSet<Text> = known.iter().cloned().collect();
    known.extend(names.iter().cloned().chain(aliases).filter(|name| seen.insert(name.clone())));
    known
}

impl EventSource for Reader {
    type Error = ReadError;

    fn next_batch(&mut self) -> Result<Option<Batch>, ReadError> {
        while let Some(batch) = self.next_of_any()? {
            let (clock, delay) = (&mut self.journal.clock, self.options.max_delay.unwrap_or_default());
            clock.advance_past(batch.times());
            let newest = clock.newest;
            match batch.is_empty() {
                true if !self.is_live => continue,
                false if delay < Span::MAX => self.advance_to(newest - delay),
                _ => {}
            }
            if self.options.heeds_wall_clock && !batch.is_empty() {
                self.arrival = Some(Instant::now());
            }
            return Ok(Some(batch));
        }
        Ok(None)
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("inputs", &self.descriptions).finish_non_exhaustive()
    }
}
