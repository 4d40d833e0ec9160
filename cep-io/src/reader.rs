//! The open input that a host or a command reads from.

use std::{fmt, io, sync::Arc};

use cep_core::{Batch, EventSource, Span, Text, Time};

use crate::{
    Description, ErrorKind, Position, ReadError, ReadOptions,
    bytes::InputOrigin,
    cells::HALF_A_YEAR,
    journal::Journal,
    order::{InputPart, Merge},
    rows::{self, Scan},
    survey::{ReadPlan, fields},
};

/// An open input, which yields batches of events that know their rows. [`ReadOptions`] opens one.
///
/// Files come in time order unless a [`max_delay`](ReadOptions::max_delay) is set. A bad row is an error, after the
/// events before it, unless [`skip_bad_rows`](Self::skip_bad_rows) says otherwise.
pub struct Reader {
    pub(crate) parts: Merge<InputPart>,
    pub(crate) journal: Journal,
    descriptions: Vec<Description>,
    header: Option<Vec<Text>>,
    delay: Span,
    is_live: bool,
    /// In the place of the parts.
    #[cfg(feature = "kafka")]
    pub(crate) topic: Option<Box<crate::kafka::merge::Partitions>>,
}

impl Reader {
    pub(crate) fn new(options: &ReadOptions, origins: Vec<InputOrigin>) -> Result<Self, ReadError> {
        let (options, count) = (Arc::new(options.clone()), origins.len());
        let is_live = origins.iter().any(InputOrigin::is_live);
        let mut journal = Journal::default();
        journal.position = options.resume.clone();
        let (mut descriptions, mut header) = (Vec::new(), Some(Vec::new()));
        let (mut parts, mut claimed, mut new_marks) = (Vec::new(), Vec::new(), Vec::new());
        let mut first_yearless = None;
        for mut origin in origins {
            let mut notes = Vec::new();
            let mut survey = || {
                let plan = ReadPlan::of(&mut origin, &options, &mut notes)?;
                // Merging and numbering rows need to know each file's extent beforehand.
                let scan = (count > 1).then(|| Scan::of(&plan, origin.preview()?, false)).transpose()?;
                Ok((plan, scan))
            };
            let (plan, scan) = survey().map_err(|error: ReadError| error.in_input(&origin.name))?;
            if let Some(Scan { earliest, lacks_year: true, .. }) = scan {
                let first: Time = *first_yearless.get_or_insert(earliest);
                if first.max(earliest) - first.min(earliest) > HALF_A_YEAR {
                    let reason = "its dates have no year, and may not be of the same --year as the first file's; join the files in order";
                    return Err(ReadError::new(ErrorKind::Ambiguous, reason).in_input(&origin.name));
                }
            }
            if plan.checksums.is_empty() {
                notes = vec!["it holds no events".into()];
            }
            journal.note(&origin.name, notes);
            descriptions.push(plan.describe(&origin.name));
            header = header.zip(plan.format.header()).map(|(known, names)| with_names(known, &plan, names));

            #[cfg(feature = "parquet")]
            crate::position_v1::migrate(&mut journal.position, &origin, &plan);
            let (mark, is_known) = journal.position.claim(&plan.checksums, is_live && plan.time.is_some(), &claimed);
            claimed.push(mark);
            if !is_known && !plan.checksums.is_empty() && journal.position.has_twin_of(mark, &claimed) {
                // Without times, two inputs may well begin alike.
                if plan.time.is_some() && !is_live {
                    return Err(rows::changed("its first rows differ").in_input(&origin.name));
                }
                journal
                    .note(&origin.name, ["it begins like an earlier input but differs, so it is read as new".into()]);
            }
            if journal.position.marks[mark].last.is_some() {
                journal.note(&origin.name, ["it was read before, and goes on where it was left".into()]);
            }
            new_marks.extend((!is_known).then_some(mark));
            if let Some(scan) = scan {
                journal.position.marks[mark].rows = scan.rows;
            }
            parts.push((scan.map_or(Time::MIN, |scan| scan.earliest), InputPart::new(origin, plan, mark, scan, count)));
        }
        for mark in new_marks {
            journal.position.marks[mark].base = journal.position.rows_before(mark);
        }
        let (parts, delay) = (Merge::new(parts, options.batch_size), options.max_delay.unwrap_or(Span::ZERO));
        Ok(Self {
            parts,
            journal,
            descriptions,
            header,
            delay,
            is_live,
            #[cfg(feature = "kafka")]
            topic: None,
        })
    }

    /// Makes a reader of no files one of a topic.
    #[cfg(feature = "kafka")]
    pub(crate) fn follow(&mut self, topic: crate::kafka::merge::Partitions) {
        (self.topic, self.header, self.is_live) = (Some(Box::new(topic)), None, true);
    }

    fn next_of_any(&mut self) -> Result<Option<Batch>, ReadError> {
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
        let earlier = self.parts.inputs().filter(|part| part.base(&self.journal) < row);
        Some(earlier.max_by_key(|part| part.base(&self.journal))?.locate(row, &self.journal))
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
            match batch.times().iter().max() {
                Some(&newest) if self.delay < Span::MAX => self.advance_to(newest - self.delay),
                None if !self.is_live => continue,
                _ => {}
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
