//! A frozen model beside an adaptive one, period by period.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use portent::{
    Batch, EngineBuilder, Output, Time,
    adapt::{Entry, Outcome, measure, policy::Action},
    forecast::Goal,
};

use crate::{replay::replay, terminal::counted};

/// Backtests an adapting engine, for its decision log alone.
pub fn decisions(builder: EngineBuilder, parts: &[Batch; 2]) -> Result<Vec<Entry>> {
    let mut log = Vec::new();
    replay(builder.build()?, parts, |output| {
        if let Output::Adaptation(entry) = output {
            log.push(*entry);
        }
    })?;
    Ok(log)
}

pub struct PolicyComparison {
    pub pattern: String,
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
    /// Pairs up the logs of two runs over the same periods.
    pub fn of_each_pattern(frozen: &[Entry], adaptive: &[Entry]) -> Vec<Self> {
        let patterns: BTreeSet<&str> = adaptive.iter().map(Entry::pattern).collect();
        patterns.into_iter().map(|pattern| Self::new(pattern, frozen, adaptive)).collect()
    }

    fn new(pattern: &str, frozen: &[Entry], adaptive: &[Entry]) -> Self {
        let mcc = |entry: &Entry| measure(entry.period()?.1, Goal::Mcc);
        let is_its = |entry: &&Entry| entry.pattern() == pattern;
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
        Self { pattern: pattern.to_owned(), periods }
    }

    /// The two means, in words.
    pub fn verdict(&self) -> String {
        let (frozen, adaptive): (Vec<f64>, Vec<f64>) = self.periods.iter().filter_map(|period| period.mcc).unzip();
        if frozen.is_empty() {
            return "no period had both matches and quiet spells to score; try a longer --period".into();
        }
        let periods = counted(frozen.len() as u64, "period", "periods");
        let [frozen, adaptive] = [frozen, adaptive].map(|scores| scores.iter().sum::<f64>() / scores.len() as f64);
        format!("mean MCC over {periods} is {adaptive:.3} adaptive, {frozen:.3} frozen")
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
