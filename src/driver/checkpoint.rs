//! One file with all that a run needs to go on: the engine, the place in the input, and the lengths of the results.

mod version_1;

use std::{
    collections::BTreeMap,
    num::NonZeroUsize,
    path::Path,
    time::{Duration, Instant},
};

use cep_core::envelope::{EnvelopeError, Format};
use cep_io::{Position, ReadOptions, Reader, Store, StoreError};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::DriverError;
use crate::{Batch, Engine, EngineBuilder, Error, Event, Time};

const FORMAT: Format = Format::new("checkpoint", 2);
const VALUE: Format = Format::new("value", 1);
const BATCH_EVENTS: usize = 4096;
/// So many bytes of held events bring a save forward, unless the state is large enough to make saves dear.
const HELD_BYTES: usize = 64 << 20;

/// How much of a file had been written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Written {
    /// As it was given, and in full.
    pub names: [String; 2],
    /// None for JSON Lines.
    pub columns: Option<Vec<String>>,
    pub len: u64,
    pub tail: Vec<u8>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Saved {
    pub engine: Vec<u8>,
    pub position: Position,
    /// Whether the run took no event after it. Version 1 does not say.
    pub is_last: Option<bool>,
    /// Events that had been read from a pipe when an error ended the run.
    pub untaken: Vec<Event>,
    /// By role, each with whether results after it cannot be found again. One that a run does not write stays.
    pub files: BTreeMap<String, (Written, bool)>,
    pub values: BTreeMap<String, Vec<u8>>,
}

/// The saved state of a run, which no other process can use while this lives. The default has no file, and saves nothing.
///
/// Result files are synced first, and the checkpoint then replaces the last one in one step.
#[derive(Debug)]
pub struct Checkpoint {
    store: Option<Store>,
    saved: Saved,
    /// Whether this run will find again what the last one found after it had saved.
    repeats: bool,
    forgets_after: Option<Time>,
    interval: Duration,
    every: Option<NonZeroUsize>,
    unsaved: usize,
    /// The events of a pipe since the last save, and about how many bytes they take.
    held: (Vec<Batch>, usize),
    has_news: bool,
    saved_at: Instant,
}

impl Default for Checkpoint {
    fn default() -> Self {
        Self {
            store: None,
            saved: Saved::default(),
            repeats: false,
            forgets_after: None,
            interval: Duration::from_secs(10),
            every: None,
            unsaved: 0,
            held: Default::default(),
            has_news: false,
            saved_at: Instant::now(),
        }
    }
}

impl Checkpoint {
    /// Locks a file, and reads it if it exists.
    ///
    /// # Errors
    ///
    /// If another run has it, or it is damaged or from a later release.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        let store = Store::open(path.as_ref())?;
        let open = |bytes: Vec<u8>| version_1::open(&bytes).unwrap_or_else(|| FORMAT.open(&bytes));
        let saved = store.load()?.map(open).transpose().map_err(|error| store.unfit(error))?.unwrap_or_default();
        Ok(Self { store: Some(store), saved, ..Self::default() })
    }

    /// Saves so often while anything happens. It is 10 seconds by default.
    #[must_use]
    pub fn every(mut self, interval: Duration) -> Self {
        self.interval = interval;
        self
    }

    /// Saves after so many events instead.
    #[must_use]
    pub fn every_events(mut self, events: NonZeroUsize) -> Self {
        self.every = Some(events);
        self
    }

    /// Sets back a clock that a wrong time has taken past this, as [`EngineBuilder::forget_after`] says.
    #[must_use]
    pub fn forget_after(mut self, time: Time) -> Self {
        self.saved.position.forget_after(time);
        self.forgets_after = Some(time);
        self
    }

    /// Whether it has a file.
    pub fn is_kept(&self) -> bool {
        self.store.is_some()
    }

    /// The saved engine, if there is one.
    pub fn snapshot(&self) -> Option<&[u8]> {
        (!self.saved.engine.is_empty()).then_some(&self.saved.engine)
    }

    /// Restores the engine, or builds it if nothing has been saved.
    ///
    /// # Errors
    ///
    /// If the settings are wrong, or do not fit what was saved.
    pub fn engine(&self, builder: EngineBuilder) -> Result<Engine, DriverError> {
        let Some((store, snapshot)) = self.store.as_ref().zip(self.snapshot()) else {
            return builder.build().map_err(|error| DriverError::of(&error));
        };
        let restored = self.forgets_after.into_iter().fold(builder, EngineBuilder::forget_after).restore(snapshot);
        Ok(restored.map_err(|error| match error {
            Error::UnusedState { setting: "adapt", .. } => {
                store.unfit("it was made with --adapt; give that again, or name a new file")
            }
            Error::UnusedState { .. } => store.unfit("it was made by `portent forecast`; use that, or name a new file"),
            other => store.unfit(other),
        })?)
    }

    /// Has a reader go on from the saved position, in batches that end where a save is due.
    pub fn read_options(&self, options: ReadOptions) -> ReadOptions {
        let options = self.every.into_iter().fold(options, |it, every| it.batch_size(every.get().min(BATCH_EVENTS)));
        options.resume(self.saved.position.clone()).may_grow(self.is_kept())
    }

    /// Says what this run reads, before result files are opened. Unless that has all that the last run was reading,
    /// they keep what was written after the last save, since it would not be found again.
    pub fn goes_on_with(&mut self, reader: &Reader) {
        self.repeats = reader.repeats() || self.saved.is_last.is_none() && reader.is_replayable();
    }

    /// A value that a source or a sink has [set](Self::set), in this run or an earlier one.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, EnvelopeError> {
        self.saved.values.get(name).map(|bytes| VALUE.open(bytes)).transpose()
    }

    /// Sets a value, such as an offset, for the next save. Its type cannot use serde's `flatten` or `untagged`.
    pub fn set(&mut self, name: &str, value: &impl Serialize) -> Result<(), EnvelopeError> {
        VALUE.seal(value).map(|bytes| _ = self.saved.values.insert(name.into(), bytes))
    }

    fn keeps_rest(&self) -> bool {
        !self.repeats && self.saved.is_last != Some(true)
    }

    /// What was noted of a file, and whether anything after that must stay.
    pub(super) fn written(&self, role: &str) -> Option<(&Written, bool)> {
        self.saved.files.get(role).map(|(written, keeps_rest)| (written, *keeps_rest || self.keeps_rest()))
    }

    pub(super) fn note_written(&mut self, role: &str, written: Written) {
        self.settle_files();
        self.saved.files.insert(role.into(), (written, false));
    }

    /// Keeps the answer for the files that this run does not write. From here on, the last run is this one.
    fn settle_files(&mut self) {
        let keeps_rest = self.keeps_rest();
        self.saved.files.values_mut().for_each(|(_, keeps)| *keeps |= keeps_rest);
        self.repeats = true;
    }

    /// The events that the last run had read and not taken. They come before those of the source.
    pub fn take_untaken(&mut self) -> Option<Batch> {
        (!self.saved.untaken.is_empty()).then(|| std::mem::take(&mut self.saved.untaken).iter().collect())
    }

    /// Keeps such events for the next run.
    pub fn keep_untaken(&mut self, events: Option<Batch>) {
        self.saved.untaken.extend(events.iter().flat_map(Batch::iter).map(|event| event.to_event()));
    }

    /// Holds events that cannot be read again until the next save, in case their results cannot be written.
    pub(super) fn hold(&mut self, batch: Batch) {
        const SAMPLE_STEP: usize = 64;
        if self.is_kept() && !batch.is_empty() {
            let sample = (0..batch.len()).step_by(SAMPLE_STEP).map(|index| batch.event(index).footprint());
            self.held.1 += sample.sum::<usize>() * batch.len().min(SAMPLE_STEP);
            self.held.0.push(batch);
        }
    }

    /// Saves the last state again, with the events since then left to take.
    pub(super) fn rewind(&mut self, position: Position) -> Result<(), DriverError> {
        std::mem::take(&mut self.held.0).into_iter().for_each(|batch| self.keep_untaken(Some(batch)));
        let snapshot = std::mem::take(&mut self.saved.engine);
        self.save(snapshot, position, false)
    }

    /// Counts events that were taken, and says whether it is time to save. `has_news` if anything else has changed.
    pub fn is_due(&mut self, events: usize, has_news: bool, position: impl FnOnce() -> Position) -> bool {
        (self.unsaved, self.has_news) = (self.unsaved + events, self.has_news || has_news || events > 0);
        let is_stale =
            || self.saved_at.elapsed() >= self.interval && (self.has_news || position() != self.saved.position);
        let is_full = self.held.1 > HELD_BYTES.max(4 * self.saved.engine.len());
        self.is_kept() && (is_full || self.every.map_or_else(is_stale, |every| self.unsaved >= every.get()))
    }

    /// Saves an engine's snapshot with the position that belongs to it, once the results before that have been made to
    /// last. `is_last` if the run will take no more events, other than to close.
    pub fn save(&mut self, snapshot: Vec<u8>, position: Position, is_last: bool) -> Result<(), DriverError> {
        self.settle_files();
        (self.saved.engine, self.saved.position, self.saved.is_last) = (snapshot, position, Some(is_last));
        if let Some(store) = &self.store {
            store.save(&FORMAT.seal(&self.saved)?)?;
        }
        (self.unsaved, self.held, self.has_news, self.saved_at) = (0, Default::default(), false, Instant::now());
        Ok(())
    }
}
