//! An open input, as every command reads it.

mod args;
mod rejects;

use std::{
    collections::BTreeSet,
    io,
    sync::{Arc, Mutex},
};

use anyhow::{Result, anyhow};
use indicatif::ProgressBar;
use portent::{
    Batch, Event, EventSource, Rules, Text, Time,
    driver::{Checkpoint, HostError, Monitor, Source},
    io::{Description, ErrorKind, Position, ReadError, Reader},
};

use self::rejects::{Rejects, lock};
use crate::terminal;

#[cfg(feature = "embedded")]
pub use self::args::jump;
pub use self::args::{InputArgs, delay};

/// Notes past this many are only counted, as when a thousand files each have the same.
const SHOWN_NOTES: usize = 20;

/// An open input. It shows its own progress and notes, and deals with bad rows and late events.
pub struct Input {
    pub reader: Reader,
    /// The fields that have been seen, if there is no header.
    pub fields: BTreeSet<Text>,
    rejects: Option<Arc<Mutex<Rejects>>>,
    progress: ProgressBar,
    notes: usize,
}

impl Input {
    fn with_rejects(
        mut self,
        args: &InputArgs,
        checkpoint: &Checkpoint,
        monitor: Option<Arc<Monitor>>,
    ) -> Result<Self> {
        let Some(path) = &args.rejects else { return Ok(self) };
        let rejects = Rejects::open(path, checkpoint, monitor, &args.kafka)?;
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

    /// The names of the input's fields, if it has a header.
    pub fn header(&self) -> Option<&[Text]> {
        self.reader.header()
    }

    pub fn descriptions(&self) -> &[Description] {
        self.reader.descriptions()
    }
}

impl EventSource for Input {
    type Error = anyhow::Error;

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        Input::next_batch(self)
    }
}

impl Source for Input {
    fn position(&self) -> Position {
        self.reader.position()
    }

    fn save(&mut self, checkpoint: &mut Checkpoint) -> Result<(), HostError> {
        Ok(self.rejects.iter().try_for_each(|rejects| lock(rejects).results.save(checkpoint))?)
    }

    fn saved(&mut self) -> Result<(), HostError> {
        self.reader.saved()
    }

    fn is_replayable(&self) -> bool {
        self.reader.is_replayable()
    }

    fn stop(&mut self) {
        self.reader.stop();
    }

    fn abandon(&mut self) {
        self.reader.abandon();
    }

    fn close(&mut self) -> bool {
        self.reader.close()
    }

    fn clock(&mut self) -> Option<Time> {
        self.reader.clock()
    }

    fn reject(&mut self, event: &Event, reason: &str) -> Result<(), HostError> {
        let rejected = self.reader.reject(event, reason);
        Ok(self.after_reading(rejected)?)
    }

    fn place_of(&self, event: &Event) -> String {
        self.reader.place_of(event)
    }

    fn set_rules(&mut self, rules: &Rules) -> Result<(), HostError> {
        self.reader.set_rules(rules)
    }

    fn backlog(&self) -> Option<(u64, bool)> {
        self.reader.backlog()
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
