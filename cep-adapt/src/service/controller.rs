//! The Controller: it leads the factory through a retraining, or the three phases of an optimisation.

use cep_core::Time;
use cep_pst::{Method, Model, Sample, Settings, Task, version_1::SavedKind};
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use super::{
    Service,
    message::{Channel, FactoryCommand, Message, MessageBody, Reply},
};
use crate::{AdaptError, Adaptation, BayesianTuner, optimise::generator, policy::Action, tuner::SettingsSearch};

const FORMAT: SavedKind = SavedKind("controller");

/// Runs one job at a time, and is the optimiser: it initialises a search with some of the last one's
/// samples, steps it until the budget is spent or it converges, and finalises it. Instructions that
/// arrive meanwhile are merged into one, which waits.
#[derive(Clone, Debug)]
pub struct Controller {
    task: Task,
    tuner: BayesianTuner,
    retained_share: f64,
    /// Whether a new model may be a suffix tree. Boosted trees alone have no settings to search.
    searches: bool,
    state: ControllerState,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct ControllerState {
    /// Those of the model in use.
    settings: Settings,
    /// Those of the last optimisation.
    samples: Vec<Sample>,
    /// The time of the latest instruction.
    instructed: Time,
    /// What the instructions since the start of the job ask for.
    waiting: Action,
    job: Option<PendingCommand>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct PendingCommand {
    time: Time,
    /// The number of the command whose reply is awaited.
    step: u32,
    command: FactoryCommand,
    search: Option<SettingsSearch>,
}

impl Controller {
    /// An idle controller that starts from this model's settings and samples.
    pub fn new(adaptation: &Adaptation, model: &Model) -> Self {
        let (settings, samples) = (*model.settings(), model.samples().to_vec());
        let state = ControllerState { settings, samples, instructed: Time::MIN, waiting: Action::Noop, job: None };
        let searches = model.approach().method != Method::Boosted;
        Self {
            task: model.task().clone(),
            tuner: adaptation.tuner,
            retained_share: adaptation.retained_share,
            searches,
            state,
        }
    }

    fn start_waiting_job(&mut self) {
        let state = &mut self.state;
        let command = match std::mem::replace(&mut state.waiting, Action::Noop) {
            Action::Noop => return,
            Action::Retrain => FactoryCommand::Retrain { settings: state.settings, samples: state.samples.clone() },
            Action::Optimise => FactoryCommand::Initialise,
        };
        state.job = Some(PendingCommand { time: state.instructed, step: 0, command, search: None });
    }

    fn initialise(&self, time: Time, max_leaves: usize) -> SettingsSearch {
        let ControllerState { settings, samples, .. } = &self.state;
        let seed = self.tuner.seed ^ time.as_nanos() as u64;
        let count = (self.retained_share * samples.len() as f64) as usize;
        let retained: Vec<Sample> = samples.sample(&mut generator(seed, 0), count).cloned().collect();
        self.tuner.seed(seed).begin(max_leaves, settings, &retained)
    }

    fn proceed(&mut self, job: PendingCommand, reply: &Reply) {
        let mut search = match (reply, job.search) {
            (Reply::Locked { max_leaves }, _) => self.initialise(job.time, *max_leaves),
            (Reply::Scores(samples), Some(mut search)) => {
                search.tell(samples);
                search
            }
            (Reply::Scores(_), None) => return,
            (Reply::Done(settings), _) => return self.state.settings = *settings,
        };
        let command = if self.searches
            && let Some(batch) = search.ask()
        {
            FactoryCommand::Step(batch)
        } else {
            self.state.samples.clone_from(&search.samples);
            FactoryCommand::Finalise(search.samples.clone())
        };
        self.state.job =
            Some(PendingCommand { time: job.time, step: job.step.saturating_add(1), command, search: Some(search) });
    }
}

impl Service for Controller {
    fn reads(&self) -> &'static [Channel] {
        &[Channel::Instructions, Channel::Scores]
    }

    fn writes(&self) -> &'static [Channel] {
        &[Channel::Commands]
    }

    fn handle(&mut self, message: &Message) -> Vec<Message> {
        match message.body_for(&self.task) {
            Some(MessageBody::Instruction(action)) if message.time > self.state.instructed => {
                self.state.instructed = message.time;
                self.state.waiting = self.state.waiting.max(*action);
            }
            Some(MessageBody::Reply { step, reply }) => {
                let Some(job) = self.state.job.take_if(|job| (job.time, job.step) == (message.time, *step)) else {
                    return Vec::new();
                };
                self.proceed(job, reply);
            }
            _ => return Vec::new(),
        }
        if self.state.job.is_none() {
            self.start_waiting_job();
        }
        // An instruction that finds a job under way repeats its command, in case the factory has lost it.
        let command = |job: &PendingCommand| MessageBody::Command { step: job.step, command: job.command.clone() };
        self.state.job.iter().map(|job| Message::new(&self.task, job.time, command(job))).collect()
    }

    fn snapshot(&self) -> Result<Vec<u8>, AdaptError> {
        super::seal(FORMAT, &self.task, &self.state)
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), AdaptError> {
        super::open(FORMAT, &self.task, saved).map(|state| self.state = state)
    }
}
