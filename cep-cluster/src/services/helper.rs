//! Runs one of the four services that help the engine.

use std::time::Duration;

use cep_adapt::{
    Entry, Outcome,
    service::{ChangeDetector, Collector, Controller, Message, ModelFactory, Service},
};
use cep_core::envelope::Format;
use cep_io::{Monitor, Store};
use cep_pst::Model;
use serde::{Deserialize, Serialize};

use super::{Inbox, Outbox, Role, ServeError, Setup};

const FORMAT: Format = Format::new("service", 1);
/// How long it waits on one topic before it looks at the other.
const PATIENCE: Duration = Duration::from_millis(50);

#[derive(Default, Serialize, Deserialize)]
struct SavedService {
    /// The state of each pattern's part.
    parts: Vec<(String, Vec<u8>)>,
    /// In the order of the topics that it reads.
    offsets: Vec<i64>,
}

/// A role's part for one pattern. None for the engine.
fn part(role: Role, setup: &Setup, model: &Model) -> Option<Box<dyn Service>> {
    let adaptation = &setup.adaptation;
    Some(match role {
        Role::Engine => return None,
        Role::Collector => Box::new(Collector::new(adaptation, model)),
        Role::Detector => Box::new(ChangeDetector::new(adaptation, model)),
        Role::Controller => Box::new(Controller::new(adaptation, model)),
        Role::Factory => Box::new(ModelFactory::new(adaptation, model)),
    })
}

/// Runs a role other than the engine's until `should_stop` says so.
pub fn help(role: Role, setup: &Setup, monitor: &Monitor, should_stop: &dyn Fn() -> bool) -> Result<(), ServeError> {
    let store = Store::open(&setup.state_of(role)?)?;
    let saved = store
        .load()?
        .map(|bytes| FORMAT.open::<SavedService>(&bytes))
        .transpose()
        .map_err(|error| store.unfit(error))?;
    let (resumed, saved) = (saved.is_some(), saved.unwrap_or_default());
    let (mut parts, mut reads, mut writes) = (Vec::new(), &[][..], &[][..]);
    for (model, mut part) in setup.models.iter().filter_map(|model| Some((model, part(role, setup, model)?))) {
        let pattern = model.task().pattern();
        let states = saved.parts.iter().filter(|(name, _)| name == pattern);
        let restored = cep_adapt::AdaptError::first_own(states.map(|(_, state)| part.restore(state)));
        restored.transpose().map_err(|error| store.unfit(error))?;
        (reads, writes) = (part.reads(), part.writes());
        parts.push((pattern, part));
    }
    let mut outbox = Outbox::open(setup, writes)?;
    let open = |(index, &channel)| Inbox::open(setup, channel, saved.offsets.get::<usize>(index).copied());
    let mut inboxes = reads.iter().enumerate().map(open).collect::<Result<Vec<_>, _>>()?;
    tracing::info!(resumed, "started");

    while !should_stop() {
        monitor.status(role.name(), inboxes.iter().map(Inbox::status).map(|it| (it.lag(), it.is_connected())));
        let Some((index, message)) = receive(&mut inboxes)? else { continue };
        tracing::debug!(topic = message.channel().name(), pattern = message.pattern(), period = %message.time(), "received");
        for answer in parts.iter_mut().flat_map(|(_, part)| part.handle(&message)) {
            answer.entry().into_iter().for_each(|entry| log(entry, monitor));
            outbox.send(&answer)?;
        }
        outbox.confirm()?;
        let states = parts.iter().map(|(pattern, part)| part.snapshot().map(|state| (pattern.to_string(), state)));
        store.save(&FORMAT.seal(&SavedService {
            parts: states.collect::<Result<_, _>>()?,
            offsets: inboxes.iter().map(Inbox::offset).collect(),
        })?)?;
        inboxes[index].commit()?;
        monitor.checkpoints.with_label_values(&[role.name()]).inc();
    }
    Ok(())
}

/// Earlier topics go first, so a factory that has fallen behind takes the latest data before its next command.
fn receive(inboxes: &mut [Inbox]) -> Result<Option<(usize, Message)>, ServeError> {
    for patience in [Duration::ZERO, PATIENCE] {
        for (index, inbox) in inboxes.iter_mut().enumerate() {
            if let Some(message) = inbox.receive(patience)? {
                return Ok(Some((index, message)));
            }
        }
    }
    Ok(None)
}

fn log(entry: &Entry, monitor: &Monitor) {
    let (pattern, period, model, reason) = (entry.pattern(), entry.time(), entry.model_version(), entry.reason());
    let (action, mcc) = (entry.action(), entry.period().and_then(|(_, score)| score.mcc()));
    let outcome = match entry.outcome() {
        None => return tracing::info!(pattern, %period, model, mcc, %action, reason, "scored a period"),
        Some(Outcome::Deployed) => "deployed",
        Some(Outcome::Kept) => "kept",
        Some(_) => "failed",
    };
    monitor.trainings.with_label_values(&[pattern, outcome]).inc();
    tracing::info!(pattern, %period, model, %action, outcome, reason, "trained");
}
