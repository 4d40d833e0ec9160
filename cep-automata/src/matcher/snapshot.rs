//! Saves a matcher's state, and loads it into one whose rules may have changed since.

use std::sync::Arc;

use cep_core::{Text, Time, version_1};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Changes, Matcher, Member, Unseen, membership::Planner, runner::Saved};

/// Everything that a [`Matcher`] remembers, for serde's binary formats.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MatcherState {
    clock: Time,
    events: u64,
    skipped_rows: u64,
    seen_types: Vec<Text>,
    seen_fields: Vec<Text>,
    members: Vec<SavedMember>,
    /// Whether it comes from a snapshot of format version 1, which is migrated as it is loaded.
    #[serde(skip)]
    pub is_version_1: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct SavedMember {
    name: Text,
    fingerprint: String,
    layout: u32,
    #[serde(skip)]
    is_layout_waived: bool,
    lists_expired: bool,
    missed_events: u64,
    derived_events: u64,
    state: Saved,
}

/// Why saved state cannot be resumed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RestoreError {
    /// It contradicts itself or the rules.
    #[error("the saved state of pattern {0} does not make sense")]
    Damaged(Text),
    /// It lacks what the present settings need.
    #[error(
        "pattern {0} was saved with other settings for counting or for expired matches; use the same ones, or start afresh"
    )]
    OtherSettings(Text),
}

impl MatcherState {
    /// For a migration that knows a pattern's tests to have changed in their constants alone.
    pub fn waive_layout(&mut self, pattern: &str) {
        self.members.iter_mut().filter(|saved| saved.name == pattern).for_each(|saved| saved.is_layout_waived = true);
    }
}

impl Matcher {
    /// A copy of its state.
    pub fn snapshot(&self) -> MatcherState {
        let save = |member: &Member| SavedMember {
            name: member.pattern().name.clone(),
            fingerprint: member.pattern().fingerprint.clone(),
            layout: member.operator.plan().layout().checksum(),
            is_layout_waived: false,
            lists_expired: self.options.expired,
            missed_events: member.missed_events,
            derived_events: member.derived_events,
            state: member.operator.save(self.clock),
        };
        let Self { clock, events, skipped_rows, .. } = *self;
        let Unseen { types: seen_types, fields: seen_fields, .. } = self.seen();
        MatcherState {
            clock,
            events,
            skipped_rows,
            seen_types,
            seen_fields,
            members: self.members.iter().map(save).collect(),
            is_version_1: false,
        }
    }

    /// Replaces the state of a new matcher with a snapshot's. Patterns must be watched again.
    pub fn load(&mut self, state: MatcherState) -> Result<Changes, RestoreError> {
        let MatcherState { clock, events, skipped_rows, seen_types, seen_fields, members: saved, is_version_1 } = state;
        let is_plausible = |count: u64| count < u64::MAX / 4;
        let patterns: Vec<_> = self.members.iter().map(|member| Arc::clone(&member.operator.plan().pattern)).collect();
        let (planner, mut changes) = (Planner::new(&patterns), Changes::default());
        changes.removed = saved.iter().map(|saved| saved.name.clone()).collect();
        let mut saved: HashMap<_, _> = changes.removed.iter().cloned().zip(saved).collect();
        for (member, pattern) in self.members.iter_mut().zip(&patterns) {
            let name = pattern.name.clone();
            member.missed_events = events;
            let is_alike = |saved: &str| {
                saved == pattern.fingerprint
                    || is_version_1 && version_1::fingerprint(&pattern.fingerprint, saved).as_str() == saved
            };
            match saved.remove(&name) {
                None => changes.added.push(name),
                Some(saved) if !is_alike(&saved.fingerprint) => changes.changed.push(name),
                Some(mut saved) => {
                    let mut plan = planner.plan(pattern, &self.options.clone().force_way(saved.state.way()));
                    let is_other_way = plan.way != saved.state.way();
                    let lacks_events = !saved.state.way().keeps_events() && !self.options.count_only;
                    let lacks_alarms = self.options.expired && !saved.lists_expired;
                    if lacks_events || lacks_alarms && (is_other_way || pattern.time_window().is_some()) {
                        return Err(RestoreError::OtherSettings(name));
                    }
                    let (mut layout, is_respelled) = (plan.layout(), saved.fingerprint != pattern.fingerprint);
                    if is_respelled {
                        layout = version_1::fingerprint(layout.as_str(), &saved.fingerprint);
                    }
                    let is_laid_out_alike = saved.layout == layout.checksum() || saved.is_layout_waived;
                    // As when another pattern now needs the matches that this one only counted, or when two
                    // conditions were one because their numbers were rounded.
                    if is_other_way || is_respelled && !is_laid_out_alike {
                        changes.changed.push(name);
                        continue;
                    }
                    if is_version_1 && is_laid_out_alike && saved.state.is_sound(&plan) {
                        saved.state.upgrade_from_version_1(&plan);
                    }
                    if !is_laid_out_alike
                        || !saved.state.is_sound(&plan)
                        || saved.missed_events > events
                        || !is_plausible(saved.derived_events)
                    {
                        return Err(RestoreError::Damaged(name));
                    }
                    if is_version_1 {
                        (saved.state, plan) = saved.state.merge_runs(plan, planner.plan(pattern, &self.options));
                    }
                    *member = Member::new(saved.state.resume(plan, clock), saved.missed_events, saved.derived_events);
                    changes.kept.push(name);
                }
            }
        }
        if !is_plausible(events) || !is_plausible(skipped_rows) {
            return Err(RestoreError::Damaged(
                patterns.first().map(|pattern| pattern.name.clone()).unwrap_or_default(),
            ));
        }
        changes.removed.retain(|name| saved.contains_key(name));
        (self.clock, self.events, self.skipped_rows) = (clock, events, skipped_rows);
        self.connect(&Unseen { types: seen_types, fields: seen_fields, keys: Vec::new() });
        Ok(changes)
    }
}
