//! The four services in one process, with a queue in place of a broker.

use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread::{self, JoinHandle},
};

use cep_pst::Model;
use serde::{Deserialize, Serialize};

use super::{ChangeDetector, Channel, Collector, Controller, Message, ModelFactory, Service, message::Dataset};
use crate::{AdaptError, Adaptation};

#[derive(Clone, Debug)]
struct Services {
    collector: Collector,
    detector: ChangeDetector,
    controller: Controller,
    factory: ModelFactory,
}

impl Services {
    fn each(&mut self) -> [&mut dyn Service; 4] {
        [&mut self.collector, &mut self.detector, &mut self.controller, &mut self.factory]
    }
}

/// Everything that a snapshot holds. The lock is never held while a service works.
#[derive(Clone, Debug)]
struct Floor {
    services: Services,
    /// A message stays here until it has been handled.
    queue: VecDeque<Message>,
    for_engine: Vec<Message>,
}

#[derive(Debug)]
struct Shared {
    floor: Mutex<Floor>,
    /// Whether `for_engine` holds anything, so that the engine need not lock to find out.
    has_mail: AtomicBool,
}

impl Shared {
    fn floor(&self) -> MutexGuard<'_, Floor> {
        self.floor.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Handles one message, if there is any. Commands go last, so that a factory that has fallen
    /// behind skips to the latest data.
    fn turn(&self) -> bool {
        let (index, message, mut services) = {
            let floor = self.floor();
            let index = floor.queue.iter().position(|message| message.channel() != Channel::Commands).unwrap_or(0);
            let Some(message) = floor.queue.get(index) else { return false };
            (index, message.clone(), floor.services.clone())
        };
        let answers: Vec<Message> = services.each().into_iter().flat_map(|service| service.handle(&message)).collect();
        let mut floor = self.floor();
        // The old state is freed after the lock is released.
        std::mem::swap(&mut floor.services, &mut services);
        floor.queue.remove(index);
        for answer in answers {
            match answer.channel() {
                Channel::Models | Channel::Log => floor.for_engine.push(answer),
                _ => floor.queue.push_back(answer),
            }
        }
        self.has_mail.store(!floor.for_engine.is_empty(), Ordering::Release);
        true
    }
}

/// The services, and the thread that runs them if they have one.
#[derive(Debug)]
pub(crate) struct Workshop {
    shared: Arc<Shared>,
    /// Wakes the thread; dropping it ends the thread after the message in hand.
    worker: Option<(mpsc::SyncSender<()>, JoinHandle<()>)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Saved {
    services: Vec<Vec<u8>>,
    queue: VecDeque<Message>,
    for_engine: Vec<Message>,
}

impl Workshop {
    pub(crate) fn new(adaptation: &Adaptation, model: &Model, saved: Option<Saved>) -> Result<Self, AdaptError> {
        let services = Services {
            collector: Collector::new(adaptation, model),
            detector: ChangeDetector::new(adaptation, model),
            controller: Controller::new(adaptation, model),
            factory: ModelFactory::new(adaptation, model),
        };
        let mut floor = Floor { services, queue: VecDeque::new(), for_engine: Vec::new() };
        if let Some(saved) = saved {
            floor
                .services
                .each()
                .into_iter()
                .zip(&saved.services)
                .try_for_each(|(service, state)| service.restore(state))?;
            floor.services.factory.replace_latest(floor.services.collector.dataset.clone());
            (floor.queue, floor.for_engine) = (saved.queue, saved.for_engine);
        }
        let has_mail = AtomicBool::new(!floor.for_engine.is_empty());
        Ok(Self { shared: Arc::new(Shared { floor: Mutex::new(floor), has_mail }), worker: None })
    }

    pub(crate) fn move_to_background(&mut self) -> Result<(), AdaptError> {
        let (bell, rings) = mpsc::sync_channel(1);
        let shared = Arc::downgrade(&self.shared);
        let work = move || loop {
            while shared.upgrade().is_some_and(|shared| shared.turn()) {}
            if rings.recv().is_err() {
                return;
            }
        };
        let thread = thread::Builder::new().name("portent-adapt".to_owned()).spawn(work).map_err(AdaptError::Thread)?;
        self.worker = Some((bell, thread));
        Ok(())
    }

    /// Queues the engine's messages. With no thread, all that follows from them is done before this returns.
    /// False if the thread has died, as a host's own policy can make it.
    pub(crate) fn post(&self, messages: Vec<Message>) -> bool {
        if self.worker.as_ref().is_some_and(|(_, thread)| thread.is_finished()) {
            return false;
        }
        self.shared.floor().queue.extend(messages);
        match &self.worker {
            // If the channel is full, the thread is about to look anyway.
            Some((bell, _)) => _ = bell.try_send(()),
            None => while self.shared.turn() {},
        }
        true
    }

    #[inline]
    pub(crate) fn has_mail(&self) -> bool {
        self.shared.has_mail.load(Ordering::Acquire)
    }

    /// The models and log entries that are ready.
    pub(crate) fn collect(&self) -> Vec<Message> {
        let mut floor = self.shared.floor();
        self.shared.has_mail.store(false, Ordering::Release);
        std::mem::take(&mut floor.for_engine)
    }

    pub(crate) fn save(&self) -> Result<Saved, AdaptError> {
        let Floor { mut services, queue, for_engine } = self.shared.floor().clone();
        services.factory.replace_latest(Dataset::default());
        let services = services.each().into_iter().map(|service| service.snapshot()).collect::<Result<_, _>>()?;
        Ok(Saved { services, queue, for_engine })
    }
}
