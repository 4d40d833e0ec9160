//! The engine's service: events in; matches, forecasts and reports out; new models in.

use std::{
    sync::mpsc::{self, Receiver},
    time::{Duration, Instant},
};

use cep_adapt::service::Channel;
use cep_cluster::services::{Inbox, Monitor, Outbox, Role, ServeError, Setup, Store};
use cep_io::{
    Position, Reader, Reject,
    kafka::{KafkaError, Publisher, Topic},
};
use serde::{Deserialize, Serialize};

use crate::{Batch, Engine, Error, EventSource, MatchError, Output, Rules, Time};

/// Counting partial matches takes time in proportion to the state.
const CENSUS_EVERY: Duration = Duration::from_secs(1);
const NO_LABELS: &[&str] = &[];

#[derive(Serialize, Deserialize)]
struct SavedEngineService {
    engine: Vec<u8>,
    position: Position,
    models_offset: i64,
}

fn failure(error: impl std::fmt::Display) -> ServeError {
    ServeError::Engine(error.to_string())
}

/// Runs until `should_stop` says so, and then saves.
pub(super) fn serve(setup: &Setup, monitor: &Monitor, should_stop: &dyn Fn() -> bool) -> Result<(), ServeError> {
    let mut service = EngineService::start(setup, monitor)?;
    let (mut saved_at, mut counted_at, mut has_news) = (Instant::now(), None::<Instant>, true);
    while !should_stop() {
        has_news |= service.take_models()?;
        has_news |= service.take_events()?;
        monitor.status(Role::Engine, service.reader.status().into_iter().chain([service.models.status()]));
        if counted_at.is_none_or(|at| at.elapsed() >= CENSUS_EVERY) {
            service.take_census();
            counted_at = Some(Instant::now());
        }
        if has_news && saved_at.elapsed() >= setup.checkpoint_every {
            service.save()?;
            (saved_at, has_news) = (Instant::now(), false);
        }
    }
    service.save()
}

struct EngineService<'a> {
    engine: Engine,
    store: Store,
    reader: Reader,
    bad_messages: Receiver<Reject>,
    models: Inbox,
    outbox: Outbox,
    outlets: Publishers<'a>,
    monitor: &'a Monitor,
}

struct Publishers<'a> {
    matches: Publisher,
    forecasts: Publisher,
    rejects: Publisher,
    only_alerts: bool,
    monitor: &'a Monitor,
    /// The engine's callback cannot fail, so the first error waits here.
    failure: Option<KafkaError>,
}

impl Publishers<'_> {
    fn take(&mut self, output: &Output<'_>) {
        let sent = match output {
            Output::Match(found) => {
                self.monitor.matches.with_label_values(&[found.pattern()]).inc();
                self.matches.publish(&output.with_id())
            }
            Output::Forecast(forecast) => {
                self.monitor.forecasts.with_label_values(&[forecast.pattern()]).inc();
                if forecast.is_alert() || !self.only_alerts {
                    self.forecasts.publish(&output.with_id())
                } else {
                    Ok(())
                }
            }
            Output::Late(event) => self.reject(&Reject::of_event(event, &Reject::why_late(event))),
            _ => Ok(()),
        };
        self.failure = self.failure.take().or(sent.err());
    }

    fn reject(&mut self, reject: &Reject) -> Result<(), KafkaError> {
        self.monitor.rejects.with_label_values(NO_LABELS).inc();
        self.rejects.publish(&reject.shortened(self.rejects.max_message_bytes()))
    }

    fn each(&mut self, call: fn(&mut Publisher) -> Result<(), KafkaError>) -> Result<(), KafkaError> {
        self.failure.take().map_or(Ok(()), Err)?;
        [&mut self.matches, &mut self.forecasts, &mut self.rejects].into_iter().try_for_each(|publisher| {
            let called = call(publisher);
            publisher.take_notes().iter().for_each(|note| tracing::warn!("{note}"));
            called
        })
    }
}

impl<'a> EngineService<'a> {
    fn start(setup: &Setup, monitor: &'a Monitor) -> Result<Self, ServeError> {
        let store = Store::open(&setup.state, Role::Engine)?;
        let saved = store.load::<SavedEngineService>()?;
        let patterns: Vec<&str> = setup.models.iter().map(|model| model.task().pattern()).collect();
        let text = setup.models.first().map_or("", |model| model.task().source());
        let rules = Rules::parse(text).map_err(|error| ServeError::Config(error.to_string()))?.subset(&patterns);
        let builder = Engine::builder(&rules).limits(setup.limits).adapt(setup.adaptation.clone());
        let builder = setup.max_delay.into_iter().fold(builder, crate::EngineBuilder::max_delay);
        let builder = setup.models.iter().cloned().fold(builder, |builder, model| builder.forecast(model));
        let engine = match &saved {
            Some(saved) => builder.restore(&saved.engine).map_err(|error| store.unfit(error))?,
            None => builder.build().map_err(|error| ServeError::Config(error.to_string()))?,
        };
        for pattern in engine.restored().iter().flat_map(|changes| &changes.changed) {
            tracing::warn!(pattern = pattern.as_str(), "the pattern has changed, and starts afresh");
        }

        let learned_from = setup.models.iter().flat_map(|model| model.task().fields());
        let options =
            setup.read_options.clone().max_delay(engine.max_delay()).fields(learned_from).expect_fields(rules.fields());
        let position = saved.as_ref().map(|saved| saved.position.clone()).unwrap_or_default();
        let mut reader = options.resume(position).open_topic(&setup.input)?;
        let (sender, bad_messages) = mpsc::channel();
        reader.skip_bad_rows(move |bad| sender.send(bad.into()).map_err(std::io::Error::other));

        let open = |topic: &Topic| topic.create_if_missing().and_then(|()| Publisher::open(topic));
        let (matches, forecasts, rejects) = (open(&setup.matches)?, open(&setup.forecasts)?, open(&setup.rejects)?);
        let outlets =
            Publishers { matches, forecasts, rejects, only_alerts: setup.only_alerts, monitor, failure: None };
        let models = Inbox::open(setup, Channel::Models, saved.as_ref().map(|saved| saved.models_offset))?;
        let outbox = Outbox::open(setup, &[Channel::Buckets, Channel::Reports])?;
        let mut service = Self { engine, store, reader, bad_messages, models, outbox, outlets, monitor };
        // With `auto.offset.reset=latest`, this is what keeps a restart from skipping further.
        service.save()?;
        tracing::info!(resumed = saved.is_some(), input = %setup.input, "started");
        Ok(service)
    }

    /// Returns whether any came.
    fn take_models(&mut self) -> Result<bool, ServeError> {
        let offset = self.models.offset();
        while let Some(message) = self.models.receive(Duration::ZERO)? {
            let (pattern, period) = (message.pattern(), message.time());
            let before = self.engine.model_version(pattern);
            match self.engine.receive_message(&message).map(|()| self.engine.model_version(pattern)) {
                Ok(model) if model == before => {}
                Ok(model) => tracing::info!(pattern, %period, model, "deployed a model"),
                Err(error) => tracing::warn!(pattern, %period, %error, "kept the model in use"),
            }
        }
        Ok(self.models.offset() != offset)
    }

    /// Returns whether any message came, good or bad.
    fn take_events(&mut self) -> Result<bool, ServeError> {
        let batch = self.reader.next_batch();
        self.reader.take_notes().iter().for_each(|note| tracing::warn!("{note}"));
        let batch = batch?.unwrap_or_default();
        let rejects: Vec<Reject> = self.bad_messages.try_iter().collect();
        rejects.iter().try_for_each(|reject| self.outlets.reject(reject))?;
        self.push(&batch)?;
        self.monitor.events.with_label_values(NO_LABELS).inc_by(batch.len() as u64);
        for message in self.engine.take_messages() {
            if let Some(mcc) = message.score().and_then(|score| score.mcc()) {
                self.monitor.period_mcc.with_label_values(&[message.pattern()]).set(mcc);
            }
            self.outbox.send(&message)?;
        }
        self.outlets.each(Publisher::poll)?;
        Ok(!batch.is_empty() || !rejects.is_empty())
    }

    fn push(&mut self, batch: &Batch) -> Result<(), ServeError> {
        let mut next = 0;
        loop {
            let refused = match self.engine.push_range(batch, next..batch.len(), |output| self.outlets.take(&output)) {
                Err(Error::Refused(refused)) if !matches!(refused.cause(), MatchError::Limit { .. }) => refused,
                other => {
                    return other
                        .map_err(|error| failure(format_args!("{error}; the settings take limits under [limits]")));
                }
            };
            self.outlets.reject(&Reject::of_event(refused.event(), &refused.cause().to_string()))?;
            next = refused.index().map_or(batch.len(), |index| index + 1);
        }
    }

    fn take_census(&self) {
        let (engine, monitor) = (&self.engine, self.monitor);
        monitor.rejects.with_label_values(NO_LABELS);
        if engine.watermark() > Time::MIN {
            monitor.event_time.with_label_values(NO_LABELS).set((engine.watermark() - Time::default()).as_secs_f64());
        }
        for figures in engine.statistics() {
            let (pattern, label) = (figures.pattern.as_str(), &[figures.pattern.as_str()]);
            monitor.matches.with_label_values(label);
            monitor.partial_matches.with_label_values(label).set(figures.partial_matches as f64);
            if let Some(version) = engine.model_version(pattern) {
                monitor.model_version.with_label_values(label).set(version as f64);
            }
            if let Some(mcc) = engine.score(pattern).and_then(|score| score.mcc()) {
                monitor.mcc.with_label_values(label).set(mcc);
            }
        }
    }

    /// The output is acknowledged, then the state is saved with its offsets, and then those are committed.
    fn save(&mut self) -> Result<(), ServeError> {
        self.outlets.each(Publisher::confirm)?;
        self.outbox.confirm()?;
        let engine = self.engine.snapshot().map_err(failure)?;
        self.store.save(&SavedEngineService {
            engine,
            position: self.reader.position(),
            models_offset: self.models.offset(),
        })?;
        self.reader.commit()?;
        self.models.commit()?;
        self.monitor.checkpoints.with_label_values(&[Role::Engine.name()]).inc();
        tracing::debug!("saved");
        Ok(())
    }
}
