//! The engine's service: events in; matches, forecasts and reports out; new models in.

use std::{
    sync::{Arc, Mutex, PoisonError, atomic::AtomicBool},
    time::Duration,
};

use cep_adapt::service::Channel;
use cep_cluster::services::{Inbox, Outbox, Role, ServeError, Setup};
use cep_io::{
    Monitor, Reader, Reject,
    kafka::{KafkaError, Publisher, Topic},
};

use crate::{
    Batch, Compiler, Engine, EngineBuilder, Event, EventSource, Output, Rules, Span,
    driver::{Checkpoint, Driver, DriverError, HostError, Sink, Source},
    forecast::rules_of,
    io::{Position, ReadError, load_tables, with_values},
};

/// What the checkpoint knows the offset in the topic of models by.
const MODELS: &str = "models";

/// Runs until `stop` is set, and then saves.
pub(super) fn serve(
    setup: &Setup,
    monitor: &Arc<Monitor>,
    stop: &Arc<AtomicBool>,
    reload: &Arc<AtomicBool>,
) -> Result<(), ServeError> {
    let checkpoint = Checkpoint::open(setup.state_of(Role::Engine)?)?.every(setup.checkpoint_every);
    let engine = checkpoint.engine(builder(setup)?).map_err(failure)?;
    for pattern in engine.restored().iter().flat_map(|changes| &changes.changed) {
        tracing::warn!(pattern = pattern.as_str(), "the pattern has changed, and starts afresh");
    }
    let learned_from = setup.models.iter().flat_map(|model| model.task().fields());
    let options = checkpoint.read_options(setup.read_options.clone()).max_delay(engine.max_delay());
    let mut reader = options.fields(learned_from).expect_fields(engine.rules().fields()).open_topic(&setup.input)?;

    let rejects = Arc::new(Mutex::new(open(&setup.rejects)?));
    let (publisher, counter) = (Arc::clone(&rejects), monitor.rejects.with_label_values::<&str>(&[]));
    reader.skip_bad_rows(move |bad| {
        let mut publisher = publisher.lock().unwrap_or_else(PoisonError::into_inner);
        let reject = Reject::from(bad).shortened(publisher.max_message_bytes());
        counter.inc();
        publisher.publish(&reject).map_err(std::io::Error::other)
    });
    let learning = (!setup.models.is_empty()).then(|| -> Result<_, ServeError> {
        let models = Inbox::open(setup, Channel::Models, checkpoint.get(MODELS)?)?;
        let (forecasts, outbox) =
            (open(&setup.forecasts)?, Outbox::open(setup, &[Channel::Buckets, Channel::Reports])?);
        Ok(Learning { forecasts, only_alerts: setup.only_alerts, models, outbox })
    });
    let mut topics = Topics { matches: open(&setup.matches)?, rejects, learning: learning.transpose()?, monitor };
    tracing::info!(resumed = checkpoint.snapshot().is_some(), input = %setup.input, "started");
    let load = |_: &mut Engine| load_rules(setup).map(Some);
    let mut driver = Driver::new(engine).checkpoint(checkpoint).monitor(monitor).stop_on(stop).reload_on(reload, load);
    driver.run(&mut Logged(reader), &mut topics).map(drop).map_err(failure)
}

fn failure(error: DriverError) -> ServeError {
    match error {
        DriverError::Checkpoint(error) => error.into(),
        DriverError::Limit(message) => {
            ServeError::Engine(format!("{message}; the settings take limits under [limits]"))
        }
        other => ServeError::Engine(other.to_string()),
    }
}

fn load_rules(setup: &Setup) -> Result<Rules, HostError> {
    let rules = if setup.models.is_empty() {
        let files = cep_io::read_rules(&[&setup.source])?;
        Compiler::new().parse_files(files.iter().map(|(name, text)| (&**name, &**text)))?
    } else {
        rules_of(&setup.models, &setup.source)?
    };
    rules.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    let rules = load_tables(&with_values(&rules, &setup.parameters, &setup.tables)?)?;
    match rules.tables().find(|(schema, rows)| rows.is_none() && rules.reads(schema.name())) {
        Some((schema, _)) => {
            Err(format!("table `{}` has no `from`; name its file under [tables]", schema.name()).into())
        }
        None => Ok(rules.clone()),
    }
}

fn builder(setup: &Setup) -> Result<EngineBuilder, ServeError> {
    let builder = Engine::builder(&load_rules(setup).map_err(|error| ServeError::Config(error.to_string()))?);
    let builder = if setup.models.is_empty() {
        builder.limits(setup.limits.set_aside(true))
    } else {
        let builder = builder.limits(setup.limits).cool_down(setup.cool_down).adapt(setup.adaptation.clone());
        let builder = setup.threshold.into_iter().fold(builder, EngineBuilder::threshold);
        setup.models.iter().cloned().fold(builder, EngineBuilder::forecast)
    };
    Ok(setup
        .max_delay
        .into_iter()
        .fold(builder, EngineBuilder::max_delay)
        .max_jump(setup.max_jump.unwrap_or(Span::MAX)))
}

fn open(topic: &Topic) -> Result<Publisher, KafkaError> {
    topic.create_if_missing().and_then(|()| Publisher::open(topic))
}

/// A reader whose notes go to the log.
struct Logged(Reader);

impl EventSource for Logged {
    type Error = ReadError;

    fn next_batch(&mut self) -> Result<Option<Batch>, ReadError> {
        let batch = self.0.next_batch();
        self.0.take_notes().iter().for_each(|note| tracing::warn!("{note}"));
        batch
    }
}

impl Source for Logged {
    fn position(&self) -> Position {
        self.0.position()
    }

    fn saved(&mut self) -> Result<(), HostError> {
        self.0.saved()
    }

    fn reject(&mut self, event: &Event, reason: &str) -> Result<(), HostError> {
        Ok(self.0.reject(event, reason)?)
    }

    fn set_rules(&mut self, rules: &Rules) -> Result<(), HostError> {
        self.0.set_rules(rules)
    }

    fn backlog(&self) -> Option<(u64, bool)> {
        self.0.backlog()
    }
}

struct Topics<'a> {
    matches: Publisher,
    rejects: Arc<Mutex<Publisher>>,
    learning: Option<Learning>,
    monitor: &'a Monitor,
}

/// What an engine with models needs besides.
struct Learning {
    forecasts: Publisher,
    only_alerts: bool,
    models: Inbox,
    outbox: Outbox,
}

impl Topics<'_> {
    fn each(&mut self, call: fn(&mut Publisher) -> Result<(), KafkaError>) -> Result<(), HostError> {
        let mut rejects = self.rejects.lock().unwrap_or_else(PoisonError::into_inner);
        let forecasts = self.learning.as_mut().map(|learning| &mut learning.forecasts);
        [&mut self.matches, &mut rejects].into_iter().chain(forecasts).try_for_each(|publisher| {
            let called = call(publisher);
            publisher.take_notes().iter().for_each(|note| tracing::warn!("{note}"));
            Ok(called?)
        })
    }
}

impl Sink for Topics<'_> {
    fn write(&mut self, output: Output<'_>) -> Result<(), HostError> {
        match (&output, &mut self.learning) {
            (Output::Match(_), _) => self.matches.write(output)?,
            (Output::Forecast(forecast), Some(it)) if forecast.is_alert() || !it.only_alerts => {
                it.forecasts.write(output)?
            }
            (Output::SetAside(_) | Output::BrokenAssumption(_), _) => tracing::warn!("{output}"),
            _ => {}
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), HostError> {
        self.each(Publisher::poll)
    }

    /// Sends the engine's reports, and takes the models that have come.
    fn tend(&mut self, engine: &mut Engine) -> Result<bool, HostError> {
        let Some(Learning { models, outbox, .. }) = &mut self.learning else { return Ok(false) };
        for message in engine.take_messages() {
            if let Some(mcc) = message.score().and_then(|score| score.mcc()) {
                self.monitor.period_mcc.with_label_values(&[message.pattern()]).set(mcc);
            }
            outbox.send(&message)?;
        }
        let offset = models.offset();
        while let Some(message) = models.receive(Duration::ZERO)? {
            let (pattern, period) = (message.pattern(), message.time());
            let before = engine.model_version(pattern);
            match engine.receive_message(&message).map(|()| engine.model_version(pattern)) {
                Ok(model) if model == before => {}
                Ok(model) => tracing::info!(pattern, %period, model, "deployed a model"),
                Err(error) => tracing::warn!(pattern, %period, %error, "kept the model in use"),
            }
        }
        Ok(models.offset() != offset)
    }

    fn save(&mut self, checkpoint: &mut Checkpoint) -> Result<(), HostError> {
        self.each(Publisher::confirm)?;
        let Some(Learning { models, outbox, .. }) = &mut self.learning else { return Ok(()) };
        outbox.confirm()?;
        Ok(checkpoint.set(MODELS, &models.offset())?)
    }

    fn saved(&mut self) -> Result<(), HostError> {
        tracing::debug!("saved");
        Ok(self.learning.iter_mut().try_for_each(|learning| learning.models.commit())?)
    }

    fn note(&mut self, message: &str) {
        tracing::info!("{message}");
    }

    fn warn(&mut self, message: &str) {
        tracing::warn!("{message}");
    }
}
