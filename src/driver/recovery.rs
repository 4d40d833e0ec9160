//! What a driver does about errors and new rules, so that one fault costs as little as it can.

use std::{collections::HashSet, sync::atomic::Ordering::Relaxed};

use super::{Driver, DriverError, HostError, Sink, Source};
use crate::{Batch, Changes, Error, MatchError, Table, Text};

impl Driver<'_> {
    /// Deals with an error of the engine, unless it must end the run.
    pub(super) fn get_past(
        &mut self,
        error: &Error,
        source: &mut impl Source,
        sink: &mut impl Sink,
    ) -> Result<(), DriverError> {
        let (cause, message) = match error {
            Error::Refused(refused) if !refused.was_taken() && !matches!(refused.cause(), MatchError::Limit { .. }) => {
                return source.reject(refused.event(), &refused.cause().to_string()).map_err(DriverError::Source);
            }
            Error::Refused(it) => (it.cause(), format!("{}: {}", source.place_of(it.event()), it.cause())),
            Error::Limit(cause) => (&**cause, cause.to_string()),
            other => return Err(DriverError::of(other)),
        };
        match cause {
            MatchError::Limit { pattern: Some(pattern), .. } if self.stop_pattern(pattern) => {
                self.tell_of_stopped(&message, sink);
                Ok(())
            }
            MatchError::Limit { .. } => Err(DriverError::Limit(message)),
            _ => Err(DriverError::Engine(message)),
        }
    }

    /// Keeps the figures of those that stop.
    fn stop_pattern(&mut self, pattern: &Text) -> bool {
        let mut before = self.engine.statistics();
        let goes_on = self.engine.stop_pattern(pattern);
        let left: HashSet<_> = self.engine.statistics().into_iter().map(|figures| figures.pattern).collect();
        before.retain(|figures| !left.contains(&figures.pattern));
        self.stopped.extend(before);
        goes_on
    }

    pub(super) fn tell_of_stopped(&mut self, message: &str, sink: &mut impl Sink) {
        self.is_whole = false;
        sink.warn(&format!("{message}. It stops here, with any built on it; the others go on"));
    }

    /// Before an error ends the run, saves what a source that cannot be read again has given, taken or not.
    pub(super) fn salvage(
        &mut self,
        error: DriverError,
        untaken: Option<Batch>,
        source: &mut impl Source,
        sink: &mut impl Sink,
    ) -> DriverError {
        // Without its outputs, a state would pass over results that nobody has.
        if !source.is_replayable() && !matches!(error, DriverError::Sink(_)) {
            source.abandon();
            self.checkpoint.keep_untaken(untaken);
            if let Err(second) = self.save(true, source, sink) {
                sink.warn(&format!("what was read could not be saved: {second}"));
            }
        }
        error
    }

    /// Has the next run match again what such a source gave since the last save.
    pub(super) fn rewind(&mut self, source: &mut impl Source, sink: &mut impl Sink) {
        source.abandon();
        if let Err(second) = self.checkpoint.rewind(source.position()) {
            sink.warn(&format!("what was read could not be saved: {second}"));
        }
    }

    pub(super) fn reload_if_asked(&mut self, source: &mut impl Source, sink: &mut impl Sink) {
        if !self.reload.as_ref().is_some_and(|(flag, _)| flag.swap(false, Relaxed)) {
            return;
        }
        match self.reload(source, sink) {
            Ok(Some(Changes { kept, changed, added, removed, .. })) => {
                let lists = [("changed, and afresh", changed), ("new", added), ("gone", removed)];
                let lists = lists.iter().filter(|(_, names)| !names.is_empty());
                let lists: String = lists.map(|(what, names)| format!("; {what}: {}", names.join(", "))).collect();
                let size = |rows: Table| format!("; rows of {}: {}", rows.name(), rows.len());
                let tables: String = self.engine.rules().tables().filter_map(|(_, rows)| rows.map(size)).collect();
                sink.note(&format!("reloaded the rules: {} kept{lists}{tables}", kept.len()));
            }
            Ok(None) => sink.note("reloaded"),
            Err(error) => sink.warn(&format!("could not reload, so all goes on as it was: {error}")),
        }
    }

    fn reload(&mut self, source: &mut impl Source, sink: &mut impl Sink) -> Result<Option<Changes>, HostError> {
        let Some((_, load)) = &mut self.reload else { return Ok(None) };
        let Some(rules) = load(&mut self.engine)? else { return Ok(None) };
        let old = self.engine.rules().clone();
        let changed = sink.set_rules(&rules).and_then(|()| source.set_rules(&rules));
        changed.and_then(|()| Ok(self.engine.set_rules(&rules)?)).map(Some).or_else(|error| {
            sink.set_rules(&old).and(source.set_rules(&old))?;
            Err(error)
        })
    }
}
