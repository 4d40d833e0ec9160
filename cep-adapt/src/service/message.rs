//! What the parts send each other.

use std::sync::Arc;

use cep_core::Time;
use cep_pst::{
    Horizon, Model, Recording, Sample, Score, Settings, Task,
    version_1::{SavedKind, added},
};
use serde::{Deserialize, Serialize};

use crate::{AdaptError, Entry, policy::Action};

const FORMAT: SavedKind = SavedKind("message");

/// A kind of message, and the queue that carries it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Channel {
    /// What the engine saw in each period.
    Buckets,
    /// The engine's score in each period.
    Reports,
    /// Each version of the training data.
    Datasets,
    /// Requests to retrain or optimise.
    Instructions,
    /// The steps of a retraining or an optimisation.
    Commands,
    /// The results of those steps.
    Scores,
    /// Models for the engine.
    Models,
    /// The decision log.
    Log,
}

impl Channel {
    /// Every channel.
    pub const ALL: &[Self] = &[
        Self::Buckets,
        Self::Reports,
        Self::Datasets,
        Self::Instructions,
        Self::Commands,
        Self::Scores,
        Self::Models,
        Self::Log,
    ];

    /// Its name, in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Buckets => "buckets",
            Self::Reports => "reports",
            Self::Datasets => "datasets",
            Self::Instructions => "instructions",
            Self::Commands => "commands",
            Self::Scores => "scores",
            Self::Models => "models",
            Self::Log => "log",
        }
    }
}

/// A message from one part to another. Carry it as [`to_bytes`](Self::to_bytes) makes it: its serde form has no version.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pattern: String,
    /// The end of the period that led to it. It orders messages and tells repeats, with no counter to lose in a crash.
    pub(super) time: Time,
    pub(super) body: MessageBody,
    #[serde(deserialize_with = "added")]
    horizon: Option<Horizon>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum MessageBody {
    Bucket { start: Time, recording: Arc<Recording> },
    Report { start: Time, version: u64, score: Score },
    Dataset(Dataset),
    Instruction(Action),
    Command { step: u32, command: FactoryCommand },
    Reply { step: u32, reply: Reply },
    Model { version: u64, model: Model },
    Log(Entry),
}

/// One period of the stream.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Bucket {
    pub(super) start: Time,
    pub(super) end: Time,
    /// Whether the same engine recorded it right after the bucket before.
    pub(super) continues: bool,
    pub(super) recording: Arc<Recording>,
}

/// The buckets of a window, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Dataset {
    pub(super) version: u64,
    pub(super) buckets: Vec<Bucket>,
    /// Whether the limit on memory has just dropped a bucket that was still in the window.
    pub(super) is_cut_short: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum FactoryCommand {
    /// Challenge the current model with these settings, on the latest dataset.
    Retrain { settings: Settings, samples: Vec<Sample> },
    /// Lock the latest dataset.
    Initialise,
    /// Train and test on the locked dataset.
    Step(Vec<Settings>),
    /// Challenge the current model with the best of these samples, on the locked dataset, and release it.
    Finalise(Vec<Sample>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Reply {
    Locked {
        max_leaves: usize,
    },
    Scores(Vec<Sample>),
    /// The job is over, and the model left standing has these settings.
    Done(Settings),
}

impl Dataset {
    pub(super) fn end(&self) -> Option<Time> {
        self.buckets.last().map(|bucket| bucket.end)
    }

    pub(super) fn assemble(&self) -> Recording {
        let mut whole = Recording::default();
        for bucket in &self.buckets {
            if !bucket.continues {
                whole.close();
            }
            whole.append(&bucket.recording);
        }
        whole
    }
}

impl Message {
    pub(super) fn new(task: &Task, time: Time, body: MessageBody) -> Self {
        Self { pattern: task.pattern().to_owned(), time, body, horizon: Some(task.horizon()) }
    }

    /// What it says, if it is about this task.
    pub(super) fn body_for(&self, task: &Task) -> Option<&MessageBody> {
        (self.pattern == task.pattern() && self.horizon.is_none_or(|horizon| horizon == task.horizon()))
            .then_some(&self.body)
    }

    /// The pattern that it is about.
    pub fn pattern(&self) -> &str {
        &self.pattern
    }

    /// The end of the period that led to it.
    pub fn time(&self) -> Time {
        self.time
    }

    /// Where it is to be published.
    pub fn channel(&self) -> Channel {
        match self.body {
            MessageBody::Bucket { .. } => Channel::Buckets,
            MessageBody::Report { .. } => Channel::Reports,
            MessageBody::Dataset(_) => Channel::Datasets,
            MessageBody::Instruction(_) => Channel::Instructions,
            MessageBody::Command { .. } => Channel::Commands,
            MessageBody::Reply { .. } => Channel::Scores,
            MessageBody::Model { .. } => Channel::Models,
            MessageBody::Log(_) => Channel::Log,
        }
    }

    /// The line of the decision log that it carries, if its channel is [`Channel::Log`].
    pub fn entry(&self) -> Option<&Entry> {
        if let MessageBody::Log(entry) = &self.body { Some(entry) } else { None }
    }

    /// The score that it carries, if its channel is [`Channel::Reports`].
    pub fn score(&self) -> Option<&Score> {
        if let MessageBody::Report { score, .. } = &self.body { Some(score) } else { None }
    }

    /// Encodes it, with a format version and a checksum.
    ///
    /// # Errors
    ///
    /// If it cannot be encoded.
    pub fn to_bytes(&self) -> Result<Vec<u8>, AdaptError> {
        Ok(FORMAT.seal(self)?)
    }

    /// Decodes what [`to_bytes`](Self::to_bytes) made.
    ///
    /// # Errors
    ///
    /// If the bytes are something else, are damaged, or come from a later release.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, AdaptError> {
        Ok(FORMAT.open(bytes)?)
    }
}
