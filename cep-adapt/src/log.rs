//! The decision log.

use std::fmt;

use cep_core::Time;
use cep_pst::{Horizon, Score, Settings, Task, version_1::added};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::policy::Action;

/// A line of the decision log: what was decided when a period ended, or what came of that. It displays as a sentence.
///
/// In text formats it serialises as the flat record that `--decisions` writes. Only binary formats can be read back.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub(crate) pattern: String,
    pub(crate) time: Time,
    pub(crate) version: u64,
    pub(crate) action: Action,
    pub(crate) reason: String,
    pub(crate) detail: Detail,
    pub(crate) horizon: Option<Horizon>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Detail {
    Period { start: Time, score: Score },
    Training { outcome: Outcome, settings: Settings },
}

/// What came of a retraining or an optimisation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// The new model won, and goes to the engine.
    Deployed,
    /// The new model did not win, or there was too little to judge it on.
    Kept,
    /// No model could be trained.
    Failed,
}

impl Entry {
    pub(crate) fn new(task: &Task, time: Time, version: u64, action: Action, reason: String, detail: Detail) -> Self {
        Self {
            pattern: task.pattern().to_owned(),
            time,
            version,
            action,
            reason,
            detail,
            horizon: Some(task.horizon()),
        }
    }

    /// The pattern that is forecast.
    pub fn pattern(&self) -> &str {
        &self.pattern
    }

    /// The horizon at which it is forecast. A line that release 0.1 wrote has none.
    pub fn horizon(&self) -> Option<Horizon> {
        self.horizon
    }

    /// The end of the period.
    pub fn time(&self) -> Time {
        self.time
    }

    /// The version of the model in use, counting from 1: the one scored, or the one left standing after a training.
    pub fn model_version(&self) -> u64 {
        self.version
    }

    /// What the policy asked for.
    pub fn action(&self) -> Action {
        self.action
    }

    /// Why, in words.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// For a decision: when the period started, and the score of the forecasts settled in it.
    pub fn period(&self) -> Option<(Time, &Score)> {
        match &self.detail {
            Detail::Period { start, score } => Some((*start, score)),
            Detail::Training { .. } => None,
        }
    }

    /// For a training: what came of it.
    pub fn outcome(&self) -> Option<Outcome> {
        match self.detail {
            Detail::Period { .. } => None,
            Detail::Training { outcome, .. } => Some(outcome),
        }
    }

    /// For a training: the settings of the model left standing.
    pub fn settings(&self) -> Option<&Settings> {
        match &self.detail {
            Detail::Period { .. } => None,
            Detail::Training { settings, .. } => Some(settings),
        }
    }
}

/// Every line has every key, so that they make one table.
#[derive(Serialize)]
struct JsonEntry<'a> {
    pattern: &'a str,
    start: Option<Time>,
    time: Time,
    model: u64,
    mcc: Option<f64>,
    tp: Option<u64>,
    fp: Option<u64>,
    tn: Option<u64>,
    r#fn: Option<u64>,
    action: Action,
    outcome: Option<Outcome>,
    reason: &'a str,
    horizon: Option<String>,
}

/// The binary form, which messages hold.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Entry")]
struct BinaryEntry {
    pattern: String,
    time: Time,
    version: u64,
    action: Action,
    reason: String,
    detail: Detail,
    #[serde(deserialize_with = "added")]
    horizon: Option<Horizon>,
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BinaryEntry::deserialize(deserializer)
    }
}

impl Serialize for Entry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !serializer.is_human_readable() {
            return BinaryEntry::serialize(self, serializer);
        }
        let (start, score) = self.period().unzip();
        JsonEntry {
            pattern: &self.pattern,
            start,
            time: self.time,
            model: self.version,
            mcc: score.and_then(Score::mcc),
            tp: score.map(Score::tp),
            fp: score.map(Score::fp),
            tn: score.map(Score::tn),
            r#fn: score.map(Score::fn_),
            action: self.action,
            outcome: self.outcome(),
            reason: &self.reason,
            horizon: self.horizon.map(|horizon| horizon.to_string()),
        }
        .serialize(serializer)
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pattern, time, version, action, reason, .. } = self;
        write!(f, "{time} {}: ", pattern.escape_debug())?;
        match self.outcome() {
            None => write!(f, "{action}: {reason}"),
            Some(Outcome::Deployed) => write!(f, "deployed model {version}: {reason}"),
            Some(Outcome::Kept) => write!(f, "kept model {version}: {reason}"),
            Some(Outcome::Failed) => write!(f, "kept model {version}, as training failed: {reason}"),
        }
    }
}
