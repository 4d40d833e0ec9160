//! The flags that say how to read events, which every command shares.

use std::{
    collections::BTreeSet,
    io,
    ops::ControlFlow,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use indicatif::ProgressBar;
use portent::{
    Batch, Event, EventSource, Rules, Span, Text, Time, TimeUnit,
    io::{DecimalMark, Description, ErrorKind, Position, Progress, ReadError, ReadOptions, Reader, Reject},
};

use crate::{
    Usage, files,
    kafka::{self, KafkaArgs},
    results::{Format, Results, Written},
    terminal,
};

/// How far `--clock wall` stays behind, so that an event which is a moment slower than the last is not late.
const CLOCK_SLACK: Duration = Duration::from_millis(100);
/// Notes past this many are only counted, as when a thousand files each have the same.
const SHOWN_NOTES: usize = 20;

#[derive(Clone, clap::Args)]
pub struct InputArgs {
    /// Files of events (CSV, TSV, JSON or XES, gzipped or not), - for standard input, or kafka://BROKERS/TOPIC.
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// The time column, or a date and a time (or hour) column [default: found by name and content].
    #[arg(long, value_name = "COL[,COL]", help_heading = "Input")]
    time: Option<String>,
    /// The unit of a numeric time [default: by magnitude].
    #[arg(long, value_name = "s|ms|us|ns", help_heading = "Input")]
    time_unit: Option<TimeUnit>,
    /// The strptime format of times, such as '%d/%m/%Y %H:%M', or `excel` for day numbers [default: inferred].
    #[arg(long, value_name = "FMT", help_heading = "Input")]
    time_format: Option<String>,
    /// The zone of times that carry none, such as Europe/Paris [default: UTC].
    #[arg(long, value_name = "TZ", help_heading = "Input", allow_hyphen_values = true)]
    time_zone: Option<String>,
    /// The event type column [default: type, event_type, activity or concept:name].
    #[arg(long = "type", value_name = "COL", help_heading = "Input")]
    event_type: Option<String>,
    /// One more spelling of a missing value.
    #[arg(long, value_name = "TEXT", help_heading = "Input", allow_hyphen_values = true)]
    missing: Vec<String>,
    /// The decimal mark, where the numbers do not tell.
    #[arg(long, value_enum, help_heading = "Input")]
    decimal: Option<Decimal>,
    /// Stream instead of sorting, holding events back this long to reorder them.
    #[arg(long, value_name = "DURATION", help_heading = "Input", value_parser = delay)]
    max_delay: Option<Span>,
    /// What moves time on a pipe or a topic.
    #[arg(long, value_enum, default_value_t = Clock::Events, help_heading = "Input")]
    clock: Clock,
    /// Go on past bad rows and late events, writing each to this file or topic with its reason.
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    pub rejects: Option<PathBuf>,
    #[command(flatten)]
    pub kafka: KafkaArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Decimal {
    Point,
    Comma,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Clock {
    /// Only events.
    Events,
    /// The real clock too, while no events come.
    Wall,
}

pub fn delay(text: &str) -> Result<Span> {
    Some(text.parse()?).filter(|&delay| delay >= Span::ZERO).ok_or_else(|| anyhow!("a delay cannot be negative"))
}

impl InputArgs {
    /// Opens an input that must end, and checks that it has the fields that the rules read.
    pub fn open_for(&self, rules: &Rules, options: ReadOptions) -> Result<Input> {
        self.check_distinct(&[], &[])?;
        let input = self.start(options.expect_fields(rules.fields()), true)?;
        input.header().map_or(Ok(()), |header| rules.check_fields(header))?;
        input.with_rejects(self, None)
    }

    /// Opens an input that must end. `options` says which fields to read, and the flags add the rest.
    pub fn open(&self, options: ReadOptions) -> Result<Input> {
        self.check_distinct(&[], &[])?;
        self.start(options, true)?.with_rejects(self, None)
    }

    /// Opens an input that may go on for ever, and goes on with a file of rejects. `check` is given any header.
    pub fn follow(
        &self,
        options: ReadOptions,
        rejects: Option<&Written>,
        check: impl Fn(&[Text]) -> Result<()>,
    ) -> Result<Input> {
        let input = self.start(options, false)?;
        input.header().map_or(Ok(()), check)?;
        input.with_rejects(self, rejects)
    }

    /// For a process other than 0: opens its copy of the files, if it has one, to read a share of them.
    #[cfg(feature = "cluster")]
    pub fn open_copy(&self, options: ReadOptions) -> Result<Option<Input>> {
        self.inputs.iter().all(|input| input.is_file()).then(|| self.start(options, false)).transpose()
    }

    /// Whether the events come from Kafka.
    pub fn is_topic(&self) -> bool {
        self.inputs.iter().any(|input| kafka::is_topic(input))
    }

    /// What to give the engine as its `max_delay`.
    pub fn max_delay(&self) -> Span {
        self.max_delay.unwrap_or_default()
    }

    /// Refuses to write over an input, or to write two things to one file.
    pub fn check_distinct(&self, others: &[&Path], outputs: &[&Option<PathBuf>]) -> Result<()> {
        let writes_topic = outputs.iter().copied().chain([&self.rejects]).flatten().any(|path| kafka::is_topic(path));
        self.kafka.check(self.is_topic(), writes_topic)?;
        let read = self.inputs.iter().map(PathBuf::as_path).chain(others.iter().copied());
        files::check_distinct(read, outputs.iter().copied().chain([&self.rejects]).flatten().map(PathBuf::as_path))
    }

    fn start(&self, mut options: ReadOptions, must_end: bool) -> Result<Input> {
        options = self.time.as_deref().into_iter().fold(options, ReadOptions::time_column);
        options = self.time_unit.into_iter().fold(options, ReadOptions::time_unit);
        options = self.time_format.as_deref().into_iter().fold(options, ReadOptions::time_format);
        options = self.time_zone.as_deref().into_iter().fold(options, ReadOptions::time_zone);
        options = self.event_type.as_deref().into_iter().fold(options, ReadOptions::type_column);
        options = self.missing.iter().map(String::as_str).fold(options, ReadOptions::missing);
        options = self.max_delay.into_iter().fold(options, ReadOptions::max_delay);
        options = match self.decimal {
            Some(Decimal::Point) => options.decimal_mark(DecimalMark::Point),
            Some(Decimal::Comma) => options.decimal_mark(DecimalMark::Comma),
            None => options,
        };
        let progress = terminal::progress("reading", Some(1));
        let bar = progress.downgrade();
        let options = options.on_progress(move |progress| show_progress(bar.upgrade(), progress));
        let reader = match &self.inputs[..] {
            files if !self.is_topic() => options.open(files)?,
            [topic] => self.kafka.reader(topic, &options, must_end)?,
            _ => return Err(Usage("a topic must be the only INPUT".into()).into()),
        };
        if self.clock == Clock::Wall && !reader.is_live() {
            return Err(Usage("--clock wall is for a pipe or a topic; the events of a file do not wait".into()).into());
        }
        let (max_delay, follows_wall) = (self.max_delay(), self.clock == Clock::Wall);
        let mut input = Input {
            reader,
            max_delay,
            follows_wall,
            newest: None,
            rejects: None,
            progress,
            notes: 0,
            fields: BTreeSet::new(),
        };
        input.show_notes();
        Ok(input)
    }
}

fn show_progress(bar: Option<ProgressBar>, Progress { input, read, size, .. }: Progress) -> ControlFlow<()> {
    if let Some(bar) = bar {
        if read < bar.position() {
            bar.reset();
        }
        bar.set_length(size);
        bar.set_position(read);
        bar.set_message(terminal::harmless(&input).into_owned());
    }
    ControlFlow::Continue(())
}

/// An open input. It shows its own progress and notes, and deals with bad rows and late events.
pub struct Input {
    pub reader: Reader,
    /// The fields that have been seen, if there is no header.
    pub fields: BTreeSet<Text>,
    max_delay: Span,
    follows_wall: bool,
    /// The newest event's time, and when the last batch came.
    newest: Option<(Time, Instant)>,
    rejects: Option<Arc<Mutex<Rejects>>>,
    progress: ProgressBar,
    notes: usize,
}

struct Rejects {
    results: Results,
    path: PathBuf,
    count: u64,
}

impl Rejects {
    fn write(&mut self, reject: &Reject) -> Result<()> {
        self.count += 1;
        match self.results.max_bytes() {
            Some(max_bytes) => self.results.write(&reject.shortened(max_bytes)),
            None => self.results.write(reject),
        }
    }
}

fn lock(rejects: &Mutex<Rejects>) -> MutexGuard<'_, Rejects> {
    rejects.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Input {
    fn with_rejects(mut self, args: &InputArgs, written: Option<&Written>) -> Result<Self> {
        let Some(path) = &args.rejects else { return Ok(self) };
        let mut results = Results::stdout(Format::for_file(path));
        ["file", "line", "row", "column", "reason", "text"].iter().for_each(|name| results.column(name, &[name]));
        let rejects = Rejects { results: results.into_place(path, written, &args.kafka)?, path: path.into(), count: 0 };
        let rejects = self.rejects.insert(Arc::new(Mutex::new(rejects))).clone();
        self.reader.skip_bad_rows(move |bad| {
            lock(&rejects).write(&bad.into()).map_err(|error| io::Error::other(format!("{error:#}")))
        });
        Ok(self)
    }

    /// The next events, out of order by at most `--max-delay`. Empty while a pipe is quiet.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        let batch = self.reader.next_batch();
        let batch = self.after_reading(batch)?;
        if self.header().is_none() {
            self.fields.extend(batch.iter().flat_map(|batch| batch.schema().names()).cloned());
        }
        if let Some(&newest) = batch.iter().filter(|_| self.follows_wall).flat_map(Batch::times).max() {
            self.newest = Some((self.newest.map_or(newest, |(known, _)| known.max(newest)), Instant::now()));
        }
        if batch.is_none() || self.reader.is_live() {
            self.progress.finish_and_clear();
        }
        Ok(batch)
    }

    /// Every event, sorted by time.
    pub fn read_all(mut self) -> Result<Batch> {
        let all = self.reader.read_all();
        self.after_reading(all)
    }

    pub fn after_reading<T>(&mut self, read: Result<T, ReadError>) -> Result<T> {
        self.show_notes();
        self.rejects.iter().try_for_each(|rejects| lock(rejects).results.flush())?;
        read.map_err(|error| match error.kind() {
            ErrorKind::BadRow | ErrorKind::Late => {
                anyhow!("{error} (--rejects FILE goes on past such rows)")
            }
            _ => error.into(),
        })
    }

    fn show_notes(&mut self) {
        for note in self.reader.take_notes() {
            self.notes += 1;
            if self.notes <= SHOWN_NOTES {
                terminal::note(note);
            }
        }
    }

    /// Sets aside an event that the engine did not take, or without `--rejects` returns the error that names its place.
    pub fn reject(&self, event: &Event, reason: &str) -> Result<()> {
        let Some(rejects) = &self.rejects else { return Err(anyhow!("{}: {reason}", self.place_of(event))) };
        lock(rejects).write(&Reject::of_event(event, reason))
    }

    /// The file and line of an event, for a message.
    pub fn place_of(&self, event: &Event) -> String {
        match event.row().map(|row| (row, self.reader.locate(row))) {
            Some((_, Some((name, Some(line))))) => format!("{name}, line {line}"),
            Some((row, Some((name, None)))) => format!("{name}, row {row}"),
            Some((row, None)) => format!("row {row}"),
            None => format!("the event at {}", event.time()),
        }
    }

    /// Under `--clock wall`, after an empty batch, the time to advance the engine to:
    /// the newest event's, plus the real time since it came.
    pub fn clock(&mut self) -> Option<Time> {
        let (newest, arrival) = self.newest.filter(|_| kafka::is_caught_up(&self.reader))?;
        let now = newest + Span::from(arrival.elapsed().checked_sub(CLOCK_SLACK)?) - self.max_delay;
        self.reader.advance_to(now);
        Some(now)
    }

    /// The names of the input's fields, if it has a header.
    pub fn header(&self) -> Option<&[Text]> {
        self.reader.header()
    }

    pub fn descriptions(&self) -> &[Description] {
        self.reader.descriptions()
    }

    /// Waits until a topic of rejects has them all.
    pub fn finish(&self) -> Result<()> {
        self.rejects.iter().try_for_each(|rejects| lock(rejects).results.confirm())
    }

    /// Makes the rejects so far last. Returns the place in the input, and in their file.
    pub fn commit(&self) -> Result<(Position, Option<Written>)> {
        let written = self.rejects.as_ref().map(|rejects| lock(rejects).results.commit()).transpose()?;
        Ok((self.reader.position(), written.flatten()))
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        if self.notes > SHOWN_NOTES {
            terminal::note(format_args!("{} more notes on the input are not shown", self.notes - SHOWN_NOTES));
        }
        if let Some(rejects) = self.rejects.as_deref().map(lock).filter(|rejects| rejects.count > 0) {
            let rows = terminal::counted(rejects.count, "row was", "rows were");
            terminal::warn(format_args!("{rows} rejected; the reasons are in {}", rejects.path.display()));
        }
    }
}
