//! What each key remembered when training ended, so that a new engine goes on from there.

use std::collections::BTreeMap;

use cep_core::Time;
use serde::{Deserialize, Serialize};

use crate::{Task, features::Memory};

/// The features and the look-backs' readings of all keys that are kept. It keeps this part of a model to a few megabytes.
const MAX_FEATURES: usize = 1 << 19;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct WarmStart {
    /// The time of the last training event.
    end: Time,
    /// By the hash of the key.
    memories: BTreeMap<u64, Memory>,
}

impl WarmStart {
    /// Keeps the most recent of the keys that could still go on.
    pub fn new(task: &Task, end: Time, memories: impl Iterator<Item = Memory>) -> Self {
        let mut memories: Vec<Memory> = memories.filter(|memory| goes_on(task, memory, end)).collect();
        memories.sort_by_key(|memory| std::cmp::Reverse(memory.previous_event()));
        let (width, mut size) = (task.layout().width().max(1), 0);
        memories.retain(|memory| {
            size += width + memory.readings();
            size <= MAX_FEATURES
        });
        Self { end, memories: memories.into_iter().map(|memory| (memory.key_hash(), memory)).collect() }
    }

    /// The memory for a key's first event. There is none if the stream is played again, or goes on after so long that events
    /// must have been missed.
    pub fn memory(&self, task: &Task, key_hash: u64, time: Time) -> Option<&Memory> {
        self.memories.get(&key_hash).filter(|memory| time >= self.end && goes_on(task, memory, time))
    }
}

fn goes_on(task: &Task, memory: &Memory, time: Time) -> bool {
    memory.previous_event().is_some_and(|previous| time - previous <= task.pace().longest_gap)
}
