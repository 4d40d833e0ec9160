//! Runs a driver's job on workers, with the same checkpoint, signals and metrics as on one thread.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use cep_io::pieces::{Pieces, Remarks};
use serde::{Serialize, de::DeserializeOwned};

use super::{Driver, DriverError, HostError, Sink, Source};
use crate::{
    Batch, EngineBuilder, Event, EventSource, Output, Rules, Time,
    cluster::{ClusterError, JobHost, JobInput, Next, Summary, Workers},
};

impl Driver<'_> {
    /// Does what [`run`](Self::run) does, on workers, as process 0 if there are several. `builder` must have the settings
    /// of its engine. `keep` is as for [`Workers::run`], and `write` gives each thing that it keeps to the sink.
    ///
    /// A reload takes only the tables and parameters of the new rules, and nothing if there are several processes.
    ///
    /// # Errors
    ///
    /// As for `Workers::run`, and if the checkpoint cannot be saved.
    pub fn run_on<S: Source + JobInput, K: Sink, T: Serialize + DeserializeOwned>(
        mut self,
        (workers, builder): (Workers, &EngineBuilder),
        source: &mut S,
        sink: &mut K,
        keep: impl Fn(Output<'_>) -> Option<T> + Send + Sync + 'static,
        write: impl FnMut(&mut K, T) -> Result<(), HostError>,
    ) -> Result<Summary, ClusterError> {
        let failure = |error: DriverError| ClusterError::Host(error.into());
        self.save(false, source, sink).map_err(failure)?;
        let mut workers = workers.close_at_end(self.closes);
        if self.checkpoint.is_kept() {
            workers = workers.resume(self.checkpoint.snapshot().map(Vec::from));
        }
        self.metrics.start_from(&self.engine);
        // The workers have the state from here on.
        self.engine = builder.clone().build().map_err(|error| ClusterError::Setup(error.to_string()))?;

        let builder = builder.clone().with_rules(&builder.rules().detached());
        let rules = workers.is_one_process().then(|| builder.rules().clone());
        let (untaken, stop) = (self.checkpoint.take_untaken(), Arc::clone(&self.stop));
        let unsaved = (self.checkpoint.is_kept() && !source.is_replayable()).then(Vec::new);
        let mut feed = Feed { source, untaken, unsaved, stop, has_ended: false };
        let mut host = Host { driver: &mut self, sink, write, rules, has_news: false, has_saved_last: false };
        let summary = workers.run_for(&builder, &mut feed, keep, &mut host);
        if let Some(unsaved) = feed.unsaved.filter(|_| summary.is_err() && !host.has_saved_last) {
            // What was salvaged is among the events that are held.
            self.checkpoint.take_untaken();
            unsaved.into_iter().chain(feed.untaken).for_each(|batch| self.checkpoint.hold(batch));
            self.rewind(source, sink);
        }
        summary.and_then(|summary| self.confirm(source, sink).map(|()| summary).map_err(failure))
    }

    fn reload_values(&mut self, running: Option<&Rules>) -> Result<(), HostError> {
        let running = running.ok_or("a job of several processes must be stopped and started again")?;
        let Some((_, load)) = &mut self.reload else { return Ok(()) };
        let rules = load(&mut self.engine)?.unwrap_or_else(|| self.engine.rules().clone());
        running.variables().follow(rules.variables());
        Ok(())
    }
}

/// A source as the input of a job.
struct Feed<'a, S> {
    source: &'a mut S,
    untaken: Option<Batch>,
    /// If it cannot be read again: what it has given since the checkpoint was last told.
    unsaved: Option<Vec<Batch>>,
    stop: Arc<AtomicBool>,
    has_ended: bool,
}

impl<S: Source> EventSource for Feed<'_, S> {
    type Error = HostError;

    fn next_batch(&mut self) -> Result<Option<Batch>, HostError> {
        if self.stop.load(Relaxed) {
            self.source.stop();
        }
        let batch = self.untaken.take().map_or_else(|| self.source.next_batch(), |batch| Ok(Some(batch)));
        if let (Some(unsaved), Ok(Some(batch))) = (&mut self.unsaved, &batch) {
            unsaved.push(batch.clone());
        }
        self.has_ended = matches!(batch, Ok(None));
        batch.map_err(Into::into)
    }
}

impl<S: Source + JobInput> JobInput for Feed<'_, S> {
    fn clock(&mut self) -> Option<Time> {
        Source::clock(self.source)
    }

    fn reject(&mut self, event: &Event, reason: &str) -> Result<(), HostError> {
        Source::reject(self.source, event, reason)
    }

    fn close(&mut self) -> bool {
        Source::close(self.source)
    }

    fn note(&mut self, note: String) {
        self.source.note(note);
    }

    fn pieces(&self) -> Result<Pieces, Option<String>> {
        if self.untaken.is_some() { Err(None) } else { self.source.pieces() }
    }

    fn report_remarks(&mut self, remarks: Remarks) -> Result<(), HostError> {
        self.source.report_remarks(remarks)
    }
}

struct Host<'a, 'd, K, W> {
    driver: &'a mut Driver<'d>,
    sink: &'a mut K,
    write: W,
    /// Those that the workers take their values from, if all are in this process.
    rules: Option<Rules>,
    /// Whether results have come since it was last asked what to do.
    has_news: bool,
    has_saved_last: bool,
}

impl<S: Source, K: Sink, T, W: FnMut(&mut K, T) -> Result<(), HostError>> JobHost<Feed<'_, S>, T>
    for Host<'_, '_, K, W>
{
    fn deliver(&mut self, results: Vec<T>) -> Result<(), HostError> {
        self.has_news |= !results.is_empty();
        results.into_iter().try_for_each(|result| (self.write)(self.sink, result))?;
        self.sink.flush()
    }

    fn next(&mut self, feed: &mut Feed<'_, S>, events: usize) -> Result<Next, HostError> {
        if self.driver.reload.as_ref().is_some_and(|(flag, _)| flag.swap(false, Relaxed)) {
            match self.driver.reload_values(self.rules.as_ref()) {
                Ok(()) => self.sink.note("reloaded the tables and parameters; patterns do not change on workers"),
                Err(error) => self.sink.warn(&format!("could not reload, so all goes on as it was: {error}")),
            }
        }
        let (Driver { checkpoint, stop, metrics, .. }, Feed { source, unsaved, has_ended, .. }) =
            (&mut *self.driver, feed);
        unsaved.iter_mut().flat_map(std::mem::take).for_each(|batch| checkpoint.hold(batch));
        let wants_census = metrics.count_events(events, source.backlog());
        Ok(if stop.load(Relaxed) && (*has_ended || source.is_replayable()) {
            Next::Stop
        } else if checkpoint.is_due(events, std::mem::take(&mut self.has_news), || source.position()) {
            Next::Save
        } else if wants_census {
            Next::Report
        } else {
            Next::GoOn
        })
    }

    fn report(&mut self, _: &mut Feed<'_, S>, summary: &Summary) -> Result<(), HostError> {
        self.driver.metrics.note_summary(summary);
        Ok(())
    }

    fn save(&mut self, feed: &mut Feed<'_, S>, snapshot: Vec<u8>, is_last: bool) -> Result<(), HostError> {
        self.driver.confirm(feed.source, self.sink)?;
        self.driver.store(snapshot, is_last, feed.source, self.sink)?;
        feed.unsaved.iter_mut().for_each(Vec::clear);
        self.has_saved_last = is_last;
        Ok(())
    }

    fn goes_on_at_limit(&mut self, message: &str) -> bool {
        self.driver.tell_of_stopped(message, self.sink);
        true
    }

    fn salvage(&mut self, Feed { source, .. }: &mut Feed<'_, S>, untaken: Batch) -> bool {
        if source.is_replayable() {
            return false;
        }
        source.abandon();
        self.driver.checkpoint.keep_untaken(Some(untaken));
        true
    }
}
