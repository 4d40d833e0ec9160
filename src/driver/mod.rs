//! Runs an engine from a [`Source`] to a [`Sink`], with one [`Checkpoint`], so that it can be stopped or killed.
//!
//! ```
//! use portent::{Engine, Rules, driver::{Checkpoint, Driver, JsonLines}, io::ReadOptions};
//!
//! # let folder = tempfile::tempdir()?;
//! # let (state, matches) = (folder.path().join("state"), folder.path().join("matches.jsonl"));
//! let rules = Rules::parse("pattern Pair { match A then B }")?;
//! for day in ["time,type\n1,A\n", "time,type\n2,B\n"] {
//!     let mut checkpoint = Checkpoint::open(&state)?;
//!     let engine = checkpoint.engine(Engine::builder(&rules))?;
//!     let mut source = checkpoint.read_options(ReadOptions::new()).open_bytes("day.csv", day)?;
//!     checkpoint.goes_on_with(&source);
//!     let mut sink = JsonLines::open(&matches, &checkpoint)?;
//!     Driver::new(engine).checkpoint(checkpoint).run(&mut source, &mut sink)?;
//! }
//! assert_eq!(std::fs::read_to_string(&matches)?.lines().count(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod checkpoint;
mod error;
mod file;
mod metrics;
mod recovery;
mod sink;
mod source;
#[cfg(feature = "cluster")]
mod workers;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

#[cfg(feature = "metrics")]
pub use cep_io::Monitor;

use self::metrics::Metrics;
pub use self::{
    checkpoint::Checkpoint,
    error::{DriverError, HostError},
    file::ResultFile,
    sink::{JsonLines, Sink},
    source::Source,
};
use crate::{Batch, Engine, Error, Event, Output, Rules, Statistics, Time};

/// Gives the rules to go on with, if there are any. It may prepare the engine for them.
type Reload<'a> = Box<dyn FnMut(&mut Engine) -> Result<Option<Rules>, HostError> + 'a>;

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The source had no more.
    Exhausted,
    /// It was [asked to](Driver::stop_on).
    Stopped,
}

/// Feeds an engine, hands its outputs on, and saves it as it goes. The module has an example.
#[must_use]
pub struct Driver<'a> {
    engine: Engine,
    checkpoint: Checkpoint,
    stop: Arc<AtomicBool>,
    reload: Option<(Arc<AtomicBool>, Reload<'a>)>,
    closes: bool,
    metrics: Metrics,
    events: u64,
    is_whole: bool,
    /// Of the patterns that were stopped at a limit.
    stopped: Vec<Statistics>,
}

/// What a call of the engine has left to do, since its callback cannot fail.
#[derive(Default)]
struct Pending {
    /// Each with the reason.
    handed_back: Vec<(Event, String)>,
    errors: Vec<Arc<Error>>,
    failure: Option<HostError>,
    has_outputs: bool,
}

impl<'a> Driver<'a> {
    /// A driver with no checkpoint.
    pub fn new(engine: Engine) -> Self {
        let (checkpoint, stop, metrics, stopped) = Default::default();
        Self { engine, checkpoint, stop, reload: None, closes: false, metrics, events: 0, is_whole: true, stopped }
    }

    /// Saves to this, which the engine, the source and the sink must have been opened from.
    /// The end of the input is then a pause.
    pub fn checkpoint(mut self, checkpoint: Checkpoint) -> Self {
        self.checkpoint = checkpoint;
        self
    }

    /// Ends the input as [`Engine::close`] does. That comes after the last save, so a later run takes its results back.
    pub fn close_at_end(mut self, closes: bool) -> Self {
        self.closes = closes;
        self
    }

    /// Stops once this is set, when all that has been read from a pipe is taken.
    pub fn stop_on(mut self, flag: &Arc<AtomicBool>) -> Self {
        self.stop = Arc::clone(flag);
        self
    }

    /// Whenever this is set, clears it and goes on with the rules that `load` gives. After a mistake the old ones go on.
    pub fn reload_on(
        mut self,
        flag: &Arc<AtomicBool>,
        load: impl FnMut(&mut Engine) -> Result<Option<Rules>, HostError> + 'a,
    ) -> Self {
        self.reload = Some((Arc::clone(flag), Box::new(load)));
        self
    }

    /// Shows its figures and its health there.
    #[cfg(feature = "metrics")]
    pub fn monitor(mut self, monitor: &Arc<Monitor>) -> Self {
        self.metrics = Metrics::on(monitor);
        self
    }

    /// Its engine.
    pub fn engine(&mut self) -> &mut Engine {
        &mut self.engine
    }

    /// Its engine, for good. That lets go of the checkpoint.
    pub fn into_engine(self) -> Engine {
        self.engine
    }

    /// How many events it has read.
    pub fn events(&self) -> u64 {
        self.events
    }

    /// Its engine's statistics, and then those of any patterns that it has stopped at a limit.
    pub fn statistics(&self) -> Vec<Statistics> {
        [self.engine.statistics(), self.stopped.clone()].concat()
    }

    /// False once a key was set aside or a pattern stopped at a limit, so that matches may be missing.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// Runs until the source ends or a stop is asked for, and then saves. With no checkpoint it ends the engine's input.
    ///
    /// # Errors
    ///
    /// If the source, the sink or the checkpoint fails, the source does not let a bad event go, or no pattern can go
    /// on. A source that cannot be read again has by then been saved as far as it was read, and if the sink failed, the
    /// results since the last save will come again.
    pub fn run(&mut self, source: &mut impl Source, sink: &mut impl Sink) -> Result<Ending, DriverError> {
        let fed = self.save(false, source, sink).and_then(|()| self.feed(source, sink));
        fed.and_then(|()| self.save(true, source, sink)).inspect_err(|error| {
            if !source.is_replayable() && matches!(error, DriverError::Sink(_)) {
                self.rewind(source, sink);
            }
        })?;
        let ending = if self.stop.load(Relaxed) { Ending::Stopped } else { Ending::Exhausted };
        let closes = self.closes && ending == Ending::Exhausted;
        if closes || !self.checkpoint.is_kept() {
            // Nothing from here on is saved. The lock is held all the same.
            let checkpoint = std::mem::take(&mut self.checkpoint);
            let ended = self.end(closes, source, sink);
            self.checkpoint = checkpoint;
            ended?;
        }
        Ok(ending)
    }

    /// Takes the source's events, and leaves the engine's input open.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub fn feed(&mut self, source: &mut impl Source, sink: &mut impl Sink) -> Result<(), DriverError> {
        let mut untaken = self.checkpoint.take_untaken();
        // What the last run left is matched again after a kill, until a save has passed it.
        let mut is_fresh = !source.is_replayable() && self.checkpoint.is_kept();
        loop {
            if self.stop.load(Relaxed) && source.is_replayable() && untaken.is_none() {
                return Ok(());
            } else if self.stop.load(Relaxed) {
                source.stop();
            }
            let batch = match untaken.take().map_or_else(|| source.next_batch(), |batch| Ok(Some(batch))) {
                Ok(Some(batch)) => batch,
                Ok(None) => return Ok(()),
                Err(error) => return Err(self.salvage(DriverError::Source(error.into()), None, source, sink)),
            };
            let (mut next, mut pending) = (0, Pending::default());
            let pushed = self.push(&batch, &mut next, &mut pending, source, sink);
            let (len, has_news) = (batch.len(), !batch.is_empty() || pending.has_outputs);
            let settled = self.settle(pending, source, sink).and(pushed);
            let failure = settled.err().map(|error| (error, batch.select(next..len)));
            if !source.is_replayable() {
                self.checkpoint.hold(batch);
            }
            if let Some((error, untaken)) = failure {
                return Err(self.salvage(error, Some(untaken), source, sink));
            }
            self.events += len as u64;
            self.metrics.note_batch(&self.engine, len, source.backlog());
            let has_news = has_news | sink.tend(&mut self.engine).map_err(DriverError::Sink)?;
            self.reload_if_asked(source, sink);
            let is_first_pause = len == 0 && std::mem::take(&mut is_fresh);
            if self.checkpoint.is_due(len, has_news, || source.position()) || is_first_pause {
                self.save(false, source, sink)?;
            }
        }
    }

    /// Takes a batch, and leaves `next` at the first event that has not been dealt with.
    fn push(
        &mut self,
        batch: &Batch,
        next: &mut usize,
        pending: &mut Pending,
        source: &mut impl Source,
        sink: &mut impl Sink,
    ) -> Result<(), DriverError> {
        while let Err(error) = self.call(pending, sink, |engine, to| engine.push_range(batch, *next..batch.len(), to)) {
            let Error::Refused(refused) = &error else { return Err(DriverError::of(&error)) };
            let (index, outcome) = (refused.index().unwrap_or(batch.len()), self.get_past(&error, source, sink));
            // With a higher limit, the next run can take it.
            let is_kept = matches!(outcome, Err(DriverError::Limit(_))) && refused.event().row() == batch.row(index);
            *next = batch.len().min(index + usize::from(!is_kept || refused.was_taken()));
            outcome?;
        }
        *next = batch.len();
        if let Some(now) = batch.is_empty().then(|| source.clock()).flatten() {
            self.advance_to(now, pending, sink);
        }
        Ok(())
    }

    fn advance_to(&mut self, time: Time, pending: &mut Pending, sink: &mut impl Sink) {
        let advanced =
            self.call(pending, sink, |engine, to| engine.advance_to(time).map(|outputs| outputs.for_each(to)));
        if let Err(error) = advanced {
            self.call(pending, sink, |engine, to| engine.take_outputs().for_each(to));
            pending.errors.push(error.into());
        }
    }

    fn end(&mut self, closes: bool, source: &mut impl Source, sink: &mut impl Sink) -> Result<(), DriverError> {
        if closes && source.close() {
            self.feed(source, sink)?;
        }
        let mut pending = Pending::default();
        let mut ended = Ok(());
        while ended.is_ok()
            && let Err(error) = self.call(&mut pending, sink, |engine, to| engine.end(closes, to))
        {
            ended = self.get_past(&error, source, sink);
        }
        self.settle(pending, source, sink).and(ended)?;
        self.confirm(source, sink)
    }

    /// Calls the engine with a callback that sorts its outputs out.
    fn call<R>(
        &mut self,
        pending: &mut Pending,
        sink: &mut impl Sink,
        call: impl FnOnce(&mut Engine, &mut dyn FnMut(Output<'_>)) -> R,
    ) -> R {
        let Self { engine, metrics, is_whole, .. } = self;
        call(engine, &mut |output| match output {
            Output::Late(_) | Output::Leap(_) => pending.handed_back.extend(output.handed_back()),
            Output::Error(error) => pending.errors.push(error),
            _ if pending.failure.is_some() => {}
            output => {
                *is_whole &= !matches!(output, Output::SetAside(_));
                metrics.note_output(&output);
                (pending.has_outputs, pending.failure) = (true, sink.write(output).err());
            }
        })
    }

    /// Hands over the outputs so far.
    fn settle(&mut self, pending: Pending, source: &mut impl Source, sink: &mut impl Sink) -> Result<(), DriverError> {
        pending.failure.map_or_else(|| sink.flush(), Err).map_err(DriverError::Sink)?;
        pending.errors.iter().try_for_each(|error| self.get_past(error, source, sink))?;
        pending
            .handed_back
            .iter()
            .try_for_each(|(event, reason)| source.reject(event, reason))
            .map_err(DriverError::Source)
    }

    fn confirm(&mut self, source: &mut impl Source, sink: &mut impl Sink) -> Result<(), DriverError> {
        sink.save(&mut self.checkpoint).map_err(DriverError::Sink)?;
        source.save(&mut self.checkpoint).map_err(DriverError::Source)
    }

    /// The output is made to last, then the checkpoint, and only then is the source told.
    fn save(&mut self, is_last: bool, source: &mut impl Source, sink: &mut impl Sink) -> Result<(), DriverError> {
        self.confirm(source, sink)?;
        if !self.checkpoint.is_kept() {
            return Ok(());
        }
        let snapshot = self.engine.snapshot().map_err(|error| DriverError::of(&error))?;
        self.store(snapshot, is_last, source, sink)
    }

    fn store(
        &mut self,
        snapshot: Vec<u8>,
        is_last: bool,
        source: &mut impl Source,
        sink: &mut impl Sink,
    ) -> Result<(), DriverError> {
        self.checkpoint.save(snapshot, source.position(), is_last)?;
        self.metrics.note_save();
        source.saved().map_err(DriverError::Source)?;
        sink.saved().map_err(DriverError::Sink)
    }
}
