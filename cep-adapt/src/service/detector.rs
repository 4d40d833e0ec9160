//! The Change Detector: it turns each period's score into an instruction.

use std::sync::Arc;

use cep_core::Time;
use cep_pst::{Model, Score, Task, version_1::SavedKind};
use serde::{Deserialize, Serialize};

use super::{
    Service,
    message::{Channel, Message, MessageBody},
};
use crate::{
    AdaptError, Adaptation, Entry,
    log::Detail,
    measure::{measure, why_unmeasured},
    policy::{Action, Decision, MAX_PERIODS, Past, Policy},
};

const FORMAT: SavedKind = SavedKind("detector");

/// Keeps the history of scores, puts each new one to the [`Policy`], and logs the decision.
#[derive(Clone, Debug)]
pub struct ChangeDetector {
    task: Task,
    policy: Arc<dyn Policy>,
    history: ScoreHistory,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct ScoreHistory {
    until: Option<Time>,
    periods: Vec<Past>,
}

impl ChangeDetector {
    /// A detector with no history, for this model and its successors.
    pub fn new(adaptation: &Adaptation, model: &Model) -> Self {
        Self { task: model.task().clone(), policy: Arc::clone(&adaptation.policy), history: ScoreHistory::default() }
    }

    fn decide(&mut self, score: &Score) -> Decision {
        let Some(value) = measure(score, self.task.goal()) else {
            return Decision::new(Action::Noop, format!("no score, as {}", why_unmeasured(score)));
        };
        let periods = &mut self.history.periods;
        let decision = self.policy.decide(value, periods);
        periods.push(Past::new(value, decision.action()));
        periods.drain(..periods.len().saturating_sub(MAX_PERIODS));
        decision
    }
}

impl Service for ChangeDetector {
    fn reads(&self) -> &'static [Channel] {
        &[Channel::Reports]
    }

    fn writes(&self) -> &'static [Channel] {
        &[Channel::Instructions, Channel::Log]
    }

    fn handle(&mut self, message: &Message) -> Vec<Message> {
        let time = message.time;
        let report = message.body_for(&self.task).filter(|_| Some(time) > self.history.until);
        let Some(&MessageBody::Report { start, version, ref score }) = report else { return Vec::new() };
        self.history.until = Some(time);
        let decision = self.decide(score);
        let (action, detail) = (decision.action(), Detail::Period { start, score: score.clone() });
        let entry = Entry::new(&self.task, time, version, action, decision.reason().to_owned(), detail);
        let instruction = (action != Action::Noop).then_some(MessageBody::Instruction(action));
        [MessageBody::Log(entry)]
            .into_iter()
            .chain(instruction)
            .map(|body| Message::new(&self.task, time, body))
            .collect()
    }

    fn snapshot(&self) -> Result<Vec<u8>, AdaptError> {
        super::seal(FORMAT, &self.task, &self.history)
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), AdaptError> {
        super::open(FORMAT, &self.task, saved).map(|history| self.history = history)
    }
}
