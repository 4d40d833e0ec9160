//! Saves a matcher's state, and loads it into one whose rules may have changed since.

use cep_core::{
    Text, Time,
    envelope::{EnvelopeError, Part},
};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Changes, Matcher, Node, Unseen};
use crate::RestoreError;

/// Everything that a [`Matcher`] remembers, for serde's binary formats.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MatcherState<N = SavedNode> {
    pub(crate) clock: Time,
    pub(crate) events: u64,
    pub(crate) skipped_rows: u64,
    pub(crate) seen_types: Vec<Text>,
    pub(crate) seen_fields: Vec<Text>,
    /// One for each operator.
    pub nodes: Vec<N>,
}

/// An operator's state stays encoded, so that of a pattern that has changed is never read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedNode {
    pub(crate) name: Text,
    pub(crate) fingerprint: String,
    pub(crate) missed_events: u64,
    pub(crate) derived_events: u64,
    pub(crate) parts: Vec<Part>,
}

impl MatcherState {
    /// Has the next event get this row, if it has none.
    pub fn number_from(&mut self, row: u64) {
        self.skipped_rows = row.saturating_sub(self.events + 1);
    }
}

impl Matcher {
    /// A copy of its state.
    pub fn snapshot(&self) -> Result<MatcherState, EnvelopeError> {
        let save = |node: &Node| {
            Ok(SavedNode {
                name: node.pattern().name.clone(),
                fingerprint: node.pattern().fingerprint.clone(),
                missed_events: node.missed_events,
                derived_events: node.derived_events,
                parts: node.operator.save(self.clock)?,
            })
        };
        let Self { clock, events, skipped_rows, .. } = *self;
        let Unseen { types: seen_types, fields: seen_fields, .. } = self.seen();
        let nodes = self.nodes.iter().map(save).collect::<Result<_, _>>()?;
        Ok(MatcherState { clock, events, skipped_rows, seen_types, seen_fields, nodes })
    }

    /// Sets back a clock that is past `time`, to the latest event that is left. Says whether it was.
    pub fn forget_after(&mut self, time: Time) -> bool {
        let is_past = self.clock > time;
        if is_past {
            self.clock = self.nodes.iter_mut().map(|node| node.operator.forget_after(time)).max().unwrap_or(Time::MIN);
            self.connect(&self.seen());
        }
        is_past
    }

    /// Replaces the state of a new matcher with a snapshot's. Patterns must be watched again.
    pub fn load(&mut self, state: MatcherState) -> Result<Changes, RestoreError> {
        let MatcherState { clock, events, skipped_rows, seen_types, seen_fields, nodes: saved } = state;
        let is_plausible = |count: u64| count < u64::MAX / 4;
        if !is_plausible(events) || !is_plausible(skipped_rows) {
            let first = self.nodes.first().map(|node| node.pattern().name.clone());
            return Err(RestoreError::Damaged(first.unwrap_or_default()));
        }
        let mut changes = Changes { removed: saved.iter().map(|it| it.name.clone()).collect(), ..Changes::default() };
        let mut saved: HashMap<_, _> = changes.removed.iter().cloned().zip(saved).collect();
        for node in &mut self.nodes {
            let name = node.pattern().name.clone();
            node.missed_events = events;
            let Some(saved) = saved.remove(&name) else {
                changes.added.push(name);
                continue;
            };
            let is_same = saved.fingerprint == node.pattern().fingerprint;
            match is_same.then(|| node.operator.restore(&saved.parts, clock)).transpose()?.flatten() {
                None => changes.changed.push(name),
                Some(_) if saved.missed_events > events || !is_plausible(saved.derived_events) => {
                    return Err(RestoreError::Damaged(name));
                }
                Some(operator) => {
                    *node = Node::new(operator, saved.missed_events, saved.derived_events);
                    changes.kept.push(name);
                }
            }
        }
        changes.removed.retain(|name| saved.contains_key(name));
        (self.clock, self.events, self.skipped_rows) = (clock, events, skipped_rows);
        self.connect(&Unseen { types: seen_types, fields: seen_fields, keys: Vec::new() });
        Ok(changes)
    }
}
