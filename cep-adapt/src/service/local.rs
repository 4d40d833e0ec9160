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
struct LocalState {
    services: Services,
    /// A message stays here until it has been handled.
    queue: VecDeque<Message>,
    for_engine: Vec<Message>,
}

#[derive(Debug)]
struct SharedState {
    state: Mutex<LocalState>,
    /// Whether `for_engine` holds anything, so that the engine need not lock to find out.
    has_messages: AtomicBool,
}

impl SharedState {
    fn state(&self) -> MutexGuard<'_, LocalState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Handles one message, if there is any. Commands go last, so that a factory that has fallen
    /// behind skips to the latest data.
    fn handle_one(&self) -> bool {
        let (index, message, mut services) = {
            let state = self.state();
            let index = state.queue.iter().position(|message| message.channel() != Channel::Commands).unwrap_or(0);
            let Some(message) = state.queue.get(index) else { return false };
            (index, message.clone(), state.services.clone())
        };
        let answers: Vec<Message> = services.each().into_iter().flat_map(|service| service.handle(&message)).collect();
        let mut state = self.state();
        // The old state is freed after the lock is released.
        std::mem::swap(&mut state.services, &mut services);
        state.queue.remove(index);
        for answer in answers {
            match answer.channel() {
                Channel::Models | Channel::Log => state.for_engine.push(answer),
                _ => state.queue.push_back(answer),
            }
        }
        self.has_messages.store(!state.for_engine.is_empty(), Ordering::Release);
        true
    }
}

/// The services, and the thread that runs them if they have one.
#[derive(Debug)]
pub(crate) struct LocalServices {
    shared: Arc<SharedState>,
    /// Wakes the thread; dropping it ends the thread after the message in hand.
    worker: Option<(mpsc::SyncSender<()>, JoinHandle<()>)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedServices {
    services: Vec<Vec<u8>>,
    queue: VecDeque<Message>,
    for_engine: Vec<Message>,
}

impl LocalServices {
    pub(crate) fn new(
        adaptation: &Adaptation,
        model: &Model,
        saved: Option<SavedServices>,
    ) -> Result<Self, AdaptError> {
        let services = Services {
            collector: Collector::new(adaptation, model),
            detector: ChangeDetector::new(adaptation, model),
            controller: Controller::new(adaptation, model),
            factory: ModelFactory::new(adaptation, model),
        };
        let mut state = LocalState { services, queue: VecDeque::new(), for_engine: Vec::new() };
        if let Some(saved) = saved {
            state
                .services
                .each()
                .into_iter()
                .zip(&saved.services)
                .try_for_each(|(service, snapshot)| service.restore(snapshot))?;
            state.services.factory.replace_latest(state.services.collector.dataset.clone());
            (state.queue, state.for_engine) = (saved.queue, saved.for_engine);
        }
        let has_messages = AtomicBool::new(!state.for_engine.is_empty());
        Ok(Self { shared: Arc::new(SharedState { state: Mutex::new(state), has_messages }), worker: None })
    }

    pub(crate) fn move_to_background(&mut self) -> Result<(), AdaptError> {
        let (wake, wakes) = mpsc::sync_channel(1);
        let shared = Arc::downgrade(&self.shared);
        let work = move || loop {
            while shared.upgrade().is_some_and(|shared| shared.handle_one()) {}
            if wakes.recv().is_err() {
                return;
            }
        };
        let thread = thread::Builder::new().name("portent-adapt".to_owned()).spawn(work).map_err(AdaptError::Thread)?;
        self.worker = Some((wake, thread));
        Ok(())
    }

    /// Queues the engine's messages. With no thread, all that follows from them is done before this returns.
    /// False if the thread has died, as a host's own policy can make it.
    pub(crate) fn post(&self, messages: Vec<Message>) -> bool {
        if self.worker.as_ref().is_some_and(|(_, thread)| thread.is_finished()) {
            return false;
        }
        self.shared.state().queue.extend(messages);
        match &self.worker {
            // If the channel is full, the thread is about to look anyway.
            Some((wake, _)) => _ = wake.try_send(()),
            None => while self.shared.handle_one() {},
        }
        true
    }

    #[inline]
    pub(crate) fn has_messages(&self) -> bool {
        self.shared.has_messages.load(Ordering::Acquire)
    }

    /// The models and log entries that are ready.
    pub(crate) fn collect(&self) -> Vec<Message> {
        let mut state = self.shared.state();
        self.shared.has_messages.store(false, Ordering::Release);
        std::mem::take(&mut state.for_engine)
    }

    pub(crate) fn save(&self) -> Result<SavedServices, AdaptError> {
        let LocalState { mut services, queue, for_engine } = self.shared.state().clone();
        services.factory.replace_latest(Dataset::default());
        let services = services.each().into_iter().map(|service| service.snapshot()).collect::<Result<_, _>>()?;
        Ok(SavedServices { services, queue, for_engine })
    }
}
