//! The Collector: a sliding window of time buckets.

use std::sync::Arc;

use cep_core::{Span, Time};
use cep_pst::{Model, Recording, Task, version_1::SavedKind};

use super::{
    Service,
    message::{Bucket, Channel, Dataset, Message, MessageBody},
};
use crate::{AdaptError, Adaptation};

const FORMAT: SavedKind = SavedKind("collector");

/// Keeps one bucket for each recent period, drops the old ones, and publishes a new version of the
/// dataset as each bucket arrives.
#[derive(Clone, Debug)]
pub struct Collector {
    task: Task,
    window: Span,
    max_memory: usize,
    pub(super) dataset: Dataset,
}

impl Collector {
    /// An empty collector for this model and its successors.
    pub fn new(adaptation: &Adaptation, model: &Model) -> Self {
        let (window, max_memory) = (adaptation.window_for(model), adaptation.max_memory);
        Self { task: model.task().clone(), window, max_memory, dataset: Dataset::default() }
    }

    fn add(&mut self, start: Time, end: Time, recording: &Arc<Recording>) {
        let last_end = self.dataset.end();
        let recording = match last_end {
            // An engine that started afresh has recorded some of the same time again.
            Some(last_end) if start < last_end => Arc::new(recording.between(last_end..end)),
            _ => Arc::clone(recording),
        };
        let buckets = &mut self.dataset.buckets;
        let continues = last_end == Some(start);
        buckets.push(Bucket { start: start.max(last_end.unwrap_or(start)), end, continues, recording });
        buckets.retain(|bucket| end - bucket.end < self.window);

        let mut bytes = 0;
        let affordable = buckets.iter().rev().take_while(|bucket| {
            bytes += bucket.recording.size_bytes();
            bytes <= self.max_memory
        });
        let excess = buckets.len().saturating_sub(affordable.count().max(1));
        buckets.drain(..excess);
        self.dataset.is_cut_short = excess > 0;
        self.dataset.version = self.dataset.version.saturating_add(1);
    }
}

impl Service for Collector {
    fn reads(&self) -> &'static [Channel] {
        &[Channel::Buckets]
    }

    fn writes(&self) -> &'static [Channel] {
        &[Channel::Datasets]
    }

    fn handle(&mut self, message: &Message) -> Vec<Message> {
        match message.body_for(&self.task) {
            Some(MessageBody::Bucket { start, recording }) if Some(message.time) > self.dataset.end() => {
                self.add(*start, message.time, recording);
                vec![Message::new(&self.task, message.time, MessageBody::Dataset(self.dataset.clone()))]
            }
            _ => Vec::new(),
        }
    }

    fn snapshot(&self) -> Result<Vec<u8>, AdaptError> {
        super::seal(FORMAT, &self.task, &self.dataset)
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), AdaptError> {
        super::open(FORMAT, &self.task, saved).map(|dataset| self.dataset = dataset)
    }
}
