//! An open input, as every command reads it.

mod args;
mod rejects;

use std::{
    collections::BTreeSet,
    io,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use indicatif::ProgressBar;
use portent::{
    Batch, Event, EventSource, Span, Text, Time,
    io::{Description, ErrorKind, Position, ReadError, Reader, Reject},
};

pub use self::args::{InputArgs, delay};
use self::rejects::{Rejects, lock};
use crate::{kafka, results::Written, terminal};

/// How far `--clock wall` stays behind, so that an event which is a moment slower than the last is not late.
const CLOCK_SLACK: Duration = Duration::from_millis(100);
/// Notes past this many are only counted, as when a thousand files each have the same.
const SHOWN_NOTES: usize = 20;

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

impl Input {
    fn with_rejects(mut self, args: &InputArgs, written: Option<&Written>) -> Result<Self> {
        let Some(path) = &args.rejects else { return Ok(self) };
        let rejects = Rejects::open(path, written, &args.kafka)?;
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
