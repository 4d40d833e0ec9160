//! A frozen model beside an adaptive one, period by period.

use std::collections::BTreeMap;

use anyhow::Result;
use portent::{
    Batch, EngineBuilder, Output, Time,
    adapt::{Entry, Outcome, measure, policy::Action},
    forecast::{Goal, Model, Score},
};

use crate::{replay::replay, terminal::counted};

/// What came of backtesting an adapting engine.
pub struct Decisions {
    pub log: Vec<Entry>,
    /// Of all the forecasts of each model and its successors.
    pub scores: Vec<Score>,
}

impl Decisions {
    pub fn of(builder: EngineBuilder, parts: &[Batch; 2]) -> Result<Self> {
        let mut log = Vec::new();
        let scores = replay(builder.build()?, parts, |output| {
            if let Output::Adaptation(entry) = output {
                log.push(*entry);
            }
        })?;
        Ok(Self { log, scores })
    }
}

pub struct PolicyComparison {
    /// The frozen model's MCC and the adaptive one's. They are of all forecasts together: a mean of the periods' would
    /// weigh one with three matches like one with three hundred.
    pooled: Option<(f64, f64)>,
    pub periods: Vec<Period>,
}

pub struct Period {
    pub start: Time,
    pub end: Time,
    /// The frozen model's MCC and the adaptive one's, unless the period says nothing about them.
    pub mcc: Option<(f64, f64)>,
    pub action: Action,
    pub outcome: Option<Outcome>,
    pub reason: String,
}

impl PolicyComparison {
    /// Pairs up two runs of these models over the same periods.
    pub fn of_each(models: &[Model], frozen: &Decisions, adaptive: &Decisions) -> Vec<Self> {
        let scores = frozen.scores.iter().zip(&adaptive.scores);
        let pooled = scores.map(|(frozen, adaptive)| measure(frozen, Goal::Mcc).zip(measure(adaptive, Goal::Mcc)));
        models.iter().zip(pooled).map(|(model, pooled)| Self::new(model, pooled, &frozen.log, &adaptive.log)).collect()
    }

    fn new(model: &Model, pooled: Option<(f64, f64)>, frozen: &[Entry], adaptive: &[Entry]) -> Self {
        let (task, mcc) = (model.task(), |entry: &Entry| measure(entry.period()?.1, Goal::Mcc));
        let is_its = |entry: &&Entry| (entry.pattern(), entry.horizon()) == (task.pattern(), Some(task.horizon()));
        let frozen: BTreeMap<Time, Option<f64>> =
            frozen.iter().filter(is_its).map(|entry| (entry.time(), mcc(entry))).collect();
        let mut periods: Vec<Period> = Vec::new();
        for entry in adaptive.iter().filter(is_its) {
            if let Some((start, _)) = entry.period() {
                let (end, action, reason) = (entry.time(), entry.action(), entry.reason().to_owned());
                let mcc = frozen.get(&end).copied().flatten().zip(mcc(entry));
                periods.push(Period { start, end, mcc, action, outcome: None, reason });
            } else if let Some(period) = periods.last_mut() {
                period.outcome = entry.outcome();
                period.reason = format!("{}; {}", period.reason, entry.reason());
            }
        }
        Self { pooled, periods }
    }

    /// The two scores, in words.
    pub fn verdict(&self) -> String {
        let Some((frozen, adaptive)) = self.pooled else {
            return "the test data lacks either matches or quiet spells, so there is no MCC to compare".into();
        };
        let periods = counted(self.periods.len() as u64, "period", "periods");
        format!("MCC of all forecasts, over {periods}, is {adaptive:.3} adaptive, {frozen:.3} frozen")
    }
}

impl Period {
    /// What was done when it ended, in a few words.
    pub fn deed(&self) -> String {
        match self.outcome {
            None => String::new(),
            Some(Outcome::Deployed) => format!("{}: new model", self.action),
            Some(Outcome::Failed) => format!("{}: failed", self.action),
            Some(_) => format!("{}: old model kept", self.action),
        }
    }
}
