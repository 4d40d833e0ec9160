//! The flags that say how to read events, which every command shares.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use anyhow::{Result, anyhow};
use indicatif::ProgressBar;
use portent::{
    Engine, EngineBuilder, Rules, Span, Text, TimeUnit,
    driver::{Checkpoint, Monitor},
    io::{DecimalMark, ReadOptions, ReadProgress},
};

use super::Input;
use crate::{
    Usage, files,
    kafka::{self, KafkaArgs},
    terminal, watcher,
};

#[derive(Clone, clap::Args)]
pub struct InputArgs {
    /// Files of events (CSV, TSV, JSON or XES, gzipped or not; Parquet files or folders), - for standard input, or kafka://BROKERS/TOPIC.
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// In the place of the files.
    #[cfg(feature = "embedded")]
    #[arg(skip)]
    pub frame: Option<portent::io::Frame>,
    /// The time column, a date and a time (or hour) column, or `none` [default: found by name and content].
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
    pub time_zone: Option<String>,
    /// The year of the first row, for dates that have none.
    #[arg(long, help_heading = "Input", value_parser = clap::value_parser!(i16).range(1678..=2261))]
    year: Option<i16>,
    /// The character between cells, or `tab` [default: the one of , ; | and tab that most rows fit].
    #[arg(long, value_name = "CHAR", help_heading = "Input", value_parser = separator)]
    separator: Option<u8>,
    /// Whether quotes enclose values [default: yes, but refuse a value that holds lines like rows].
    #[arg(long, value_name = "yes|no", help_heading = "Input", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    quotes: Option<bool>,
    /// Pass over the lines that start with this.
    #[arg(long, value_name = "TEXT", help_heading = "Input", allow_hyphen_values = true)]
    comment: Option<String>,
    /// The line that names the columns, or 0 if none does [default: inferred].
    #[arg(long, value_name = "N", help_heading = "Input")]
    header_line: Option<usize>,
    /// Pass over so many lines below the header, such as a row of units.
    #[arg(long, value_name = "N", help_heading = "Input")]
    skip_rows: Option<usize>,
    /// Where a JSON document holds its events, such as hits.hits, or . if each object is one.
    #[arg(long, value_name = "PATH", help_heading = "Input")]
    records: Option<String>,
    /// The encoding of text without a byte order mark, such as windows-1252 [default: UTF-8].
    #[arg(long, value_name = "NAME", help_heading = "Input")]
    encoding: Option<String>,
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
    pub max_delay: Option<Span>,
    /// Reject a lone event that is more than this ahead of the others; `none` also allows one in the future.
    #[arg(long, value_name = "DURATION", help_heading = "Input", value_parser = jump)]
    max_jump: Option<Span>,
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

pub fn jump(text: &str) -> Result<Span> {
    if text == "none" { Ok(Span::MAX) } else { delay(text) }
}

fn separator(text: &str) -> Result<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err(anyhow!("give one ASCII character other than a quote, or `tab`")),
    }
}

impl InputArgs {
    /// Opens an input that must end, and checks that it has the fields that the rules read.
    pub fn open_for(&self, rules: &Rules, options: ReadOptions) -> Result<Input> {
        self.check_distinct(&[], &[])?;
        let input = self.start(options.expect_fields(rules.fields()), true)?;
        input.header().map_or(Ok(()), |header| rules.check_fields(header))?;
        input.with_rejects(self, &Checkpoint::default(), None)
    }

    /// Opens an input that must end. `options` says which fields to read, and the flags add the rest.
    pub fn open(&self, options: ReadOptions) -> Result<Input> {
        self.check_distinct(&[], &[])?;
        self.start(options, true)?.with_rejects(self, &Checkpoint::default(), None)
    }

    /// Opens an input that may go on for ever, and goes on with a file of rejects. `check` is given any header.
    pub fn follow(
        &self,
        options: ReadOptions,
        checkpoint: &mut Checkpoint,
        monitor: Option<Arc<Monitor>>,
        check: impl Fn(&[Text]) -> Result<()>,
    ) -> Result<Input> {
        let input = self.start(options, false)?;
        input.header().map_or(Ok(()), check)?;
        checkpoint.goes_on_with(&input.reader);
        input.with_rejects(self, checkpoint, monitor)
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

    /// Gives an engine the max delay and the max jump. Without that, the reader goes by the real clock.
    pub fn delay(&self, builder: EngineBuilder) -> EngineBuilder {
        self.max_delay.into_iter().fold(builder, EngineBuilder::max_delay).max_jump(self.max_jump.unwrap_or(Span::MAX))
    }

    /// These flags, with the max delay that an engine has kept from its checkpoint.
    pub fn resumed_by(&self, engine: &Engine) -> Self {
        let kept = Some(engine.max_delay()).filter(|&delay| delay > Span::ZERO);
        Self { max_delay: self.max_delay.or(kept), ..self.clone() }
    }

    /// Refuses to write over an input, or to write two things to one file.
    pub fn check_distinct(&self, others: &[PathBuf], outputs: &[&Option<PathBuf>]) -> Result<()> {
        let writes_topic = outputs.iter().copied().chain([&self.rejects]).flatten().any(|path| kafka::is_topic(path));
        self.kafka.check(self.is_topic(), writes_topic)?;
        let read = self.inputs.iter().chain(others);
        files::check_distinct(read, outputs.iter().copied().chain([&self.rejects]).flatten().map(PathBuf::as_path))
    }

    fn start(&self, mut options: ReadOptions, must_end: bool) -> Result<Input> {
        options = self.time.as_deref().into_iter().fold(options, ReadOptions::time_column);
        options = self.time_unit.into_iter().fold(options, ReadOptions::time_unit);
        options = self.time_format.as_deref().into_iter().fold(options, ReadOptions::time_format);
        options = self.time_zone.as_deref().into_iter().fold(options, ReadOptions::time_zone);
        options = self.year.into_iter().fold(options, ReadOptions::year);
        options = self.separator.into_iter().fold(options, ReadOptions::separator);
        options = self.quotes.into_iter().fold(options, ReadOptions::quotes);
        options = self.comment.as_deref().into_iter().fold(options, ReadOptions::comment);
        options = self.header_line.into_iter().fold(options, ReadOptions::header_line);
        options = self.skip_rows.into_iter().fold(options, ReadOptions::skip_rows);
        options = self.records.as_deref().into_iter().fold(options, ReadOptions::records);
        options = self.encoding.as_deref().into_iter().fold(options, ReadOptions::encoding);
        options = self.event_type.as_deref().into_iter().fold(options, ReadOptions::type_column);
        options = self.missing.iter().map(String::as_str).fold(options, ReadOptions::missing);
        options = self.max_delay.into_iter().fold(options, ReadOptions::max_delay);
        options = self.max_jump.into_iter().fold(options, ReadOptions::max_jump).wall_clock(self.clock == Clock::Wall);
        options = match self.decimal {
            Some(Decimal::Point) => options.decimal_mark(DecimalMark::Point),
            Some(Decimal::Comma) => options.decimal_mark(DecimalMark::Comma),
            None => options,
        };
        let progress = terminal::progress("reading", Some(1));
        let (bar, goes_on) = (progress.downgrade(), watcher::goes_on());
        let options = options.on_progress(move |progress| {
            show_progress(bar.upgrade(), progress);
            goes_on()
        });
        let reader = match &self.inputs[..] {
            #[cfg(feature = "embedded")]
            _ if let Some(frame) = &self.frame => options.open_frame(frame)?,
            files if !self.is_topic() => options.open(files)?,
            [topic] => self.kafka.reader(topic, &options, must_end)?,
            _ => return Err(Usage("a topic must be the only INPUT".into()).into()),
        };
        if self.clock == Clock::Wall && !reader.is_live() {
            return Err(Usage(
                "--clock wall is for a pipe, a topic or --follow; the events of a file do not wait".into(),
            )
            .into());
        }
        let mut input = Input { reader, rejects: None, progress, notes: 0, fields: BTreeSet::new() };
        input.show_notes();
        Ok(input)
    }
}

fn show_progress(bar: Option<ProgressBar>, ReadProgress { input, read, size, .. }: ReadProgress) {
    if let Some(bar) = bar {
        if read < bar.position() {
            bar.reset();
        }
        bar.set_length(size);
        bar.set_position(read);
        bar.set_message(terminal::harmless(&input).into_owned());
    }
}
