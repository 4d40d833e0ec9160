//! The Model Factory: it trains and tests models, and sends the engine those that win.

use std::{fmt, sync::Arc};

use cep_core::Time;
use cep_pst::{Model, Task, TrainError, version_1::SavedKind};
use serde::{Deserialize, Serialize};

use super::{
    Service,
    contest::{Contest, WhyChampionStays},
    message::{Channel, Dataset, FactoryCommand, Message, MessageBody, Reply},
};
use crate::{AdaptError, Adaptation, BayesianTuner, Entry, Outcome, log::Detail, policy::Action};

const FORMAT: SavedKind = SavedKind("factory");

/// Carries out the controller's commands. One dataset is locked for the whole of an optimisation. A new
/// model is published only if it beats the current one on recent data that neither was fitted on.
#[derive(Clone)]
pub struct ModelFactory {
    task: Task,
    tuner: BayesianTuner,
    state: FactoryState,
    /// Made from the locked dataset, and made again after a restart.
    contest: Option<Arc<Contest>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct FactoryState {
    champion: Model,
    version: u64,
    fitted_until: Time,
    latest: Dataset,
    /// The time of the job under way, and its dataset.
    locked: Option<(Time, Dataset)>,
    /// A command that has overtaken the dataset of its period.
    deferred: Option<Message>,
    /// The last command's time and step, and what it was answered.
    answered: Option<((Time, u32), Reply)>,
}

impl fmt::Debug for ModelFactory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (pattern, version) = (self.task.pattern(), self.state.version);
        f.debug_struct("ModelFactory").field("pattern", &pattern).field("version", &version).finish_non_exhaustive()
    }
}

impl ModelFactory {
    /// A factory whose first champion is this model.
    pub fn new(adaptation: &Adaptation, model: &Model) -> Self {
        let state = FactoryState {
            champion: model.clone(),
            version: 1,
            fitted_until: adaptation.start.unwrap_or(Time::MIN),
            latest: Dataset::default(),
            locked: None,
            deferred: None,
            answered: None,
        };
        Self { task: model.task().clone(), tuner: adaptation.tuner, state, contest: None }
    }

    /// Replaces the latest dataset, which a snapshot need not hold twice.
    pub(super) fn replace_latest(&mut self, dataset: Dataset) {
        self.state.latest = dataset;
    }

    fn lock(&mut self, job: Time) {
        self.state.locked = Some((job, self.state.latest.clone()));
        self.contest = None;
    }

    fn contest(&mut self, job: Time) -> Result<Arc<Contest>, WhyChampionStays> {
        let Some((_, dataset)) = self.state.locked.as_ref().filter(|(locked_for, _)| *locked_for == job) else {
            return Err(WhyChampionStays::failed("the factory restarted without the optimisation's dataset"));
        };
        let contest = match self.contest.take() {
            Some(contest) => contest,
            None => Arc::new(Contest::new(&self.state.champion, dataset, self.state.fitted_until)?),
        };
        Ok(Arc::clone(self.contest.insert(contest)))
    }

    /// The reply to a command, after whatever else it gives rise to.
    fn execute(&mut self, job: Time, command: &FactoryCommand, said: &mut Vec<MessageBody>) -> Reply {
        if matches!(command, FactoryCommand::Retrain { .. } | FactoryCommand::Initialise) {
            self.lock(job);
        }
        let result = match (self.contest(job), command) {
            (Ok(contest), FactoryCommand::Initialise) => {
                return Reply::Locked { max_leaves: contest.study.max_leaves() };
            }
            (Ok(contest), FactoryCommand::Step(batch)) => {
                return Reply::Scores(self.tuner.evaluate(&contest.study, batch));
            }
            (Ok(contest), FactoryCommand::Finalise(samples)) => {
                self.challenge(&contest, contest.study.fit_best(samples.clone(), &mut |_| Ok(())))
            }
            (Ok(contest), FactoryCommand::Retrain { settings, samples }) => {
                let challenger = contest.study.refit(settings, &mut |_| Ok(()));
                self.challenge(&contest, challenger.map(|model| model.with_samples(samples.clone())))
            }
            (Err(refusal), _) => Err(refusal),
        };
        let (outcome, mut reason) = match result {
            Ok(reason) => {
                said.push(MessageBody::Model { version: self.state.version, model: self.state.champion.clone() });
                (Outcome::Deployed, reason)
            }
            Err(WhyChampionStays { outcome, reason }) => (outcome, reason),
        };
        self.contest = None;
        if let Some((_, Dataset { version, buckets, is_cut_short })) = self.state.locked.take() {
            let limit = if is_cut_short {
                format!(", cut to the last {} by max_memory", periods(buckets.len()))
            } else {
                String::new()
            };
            reason.push_str(&format!(" (dataset {version}{limit})"));
        }
        let action = if matches!(command, FactoryCommand::Retrain { .. }) { Action::Retrain } else { Action::Optimise };
        let settings = *self.state.champion.settings();
        let detail = Detail::Training { outcome, settings };
        said.push(MessageBody::Log(Entry::new(&self.task, job, self.state.version, action, reason, detail)));
        Reply::Done(settings)
    }

    /// Makes the challenger the champion if it wins, and says why.
    fn challenge(
        &mut self,
        contest: &Contest,
        challenger: Result<Model, TrainError>,
    ) -> Result<String, WhyChampionStays> {
        let state = &mut self.state;
        let (model, reason) = contest.challenge(&state.champion, &challenger?)?;
        state.champion = model;
        state.version = state.version.saturating_add(1);
        state.fitted_until = state.locked.as_ref().and_then(|(_, dataset)| dataset.end()).unwrap_or(state.fitted_until);
        Ok(reason)
    }

    fn obey(&mut self, message: &Message, step: u32, command: &FactoryCommand) -> Vec<Message> {
        let (id, mut said) = ((message.time, step), Vec::new());
        let reply = match &self.state.answered {
            Some((last, _)) if id < *last => return Vec::new(),
            Some((last, reply)) if id == *last => reply.clone(),
            _ if self.state.latest.end() < Some(message.time) => {
                self.state.deferred = Some(message.clone());
                return Vec::new();
            }
            _ => self.execute(message.time, command, &mut said),
        };
        self.state.answered = Some((id, reply.clone()));
        said.push(MessageBody::Reply { step, reply });
        said.into_iter().map(|body| Message::new(&self.task, message.time, body)).collect()
    }
}

impl Service for ModelFactory {
    fn reads(&self) -> &'static [Channel] {
        &[Channel::Datasets, Channel::Commands]
    }

    fn writes(&self) -> &'static [Channel] {
        &[Channel::Scores, Channel::Models, Channel::Log]
    }

    fn handle(&mut self, message: &Message) -> Vec<Message> {
        match message.body_for(&self.task) {
            Some(MessageBody::Dataset(dataset)) if dataset.end() > self.state.latest.end() => {
                self.state.latest = dataset.clone();
                self.state.deferred.take().map(|command| self.handle(&command)).unwrap_or_default()
            }
            Some(MessageBody::Command { step, command }) => self.obey(message, *step, command),
            _ => Vec::new(),
        }
    }

    fn snapshot(&self) -> Result<Vec<u8>, AdaptError> {
        super::seal(FORMAT, &self.task, &self.state)
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), AdaptError> {
        self.state = super::open(FORMAT, &self.task, saved)?;
        self.contest = None;
        Ok(())
    }
}

fn periods(count: usize) -> String {
    if count == 1 { "period".to_owned() } else { format!("{count} periods") }
}
