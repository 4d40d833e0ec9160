//! Which patterns a matcher runs: at the start, after a change of rules, and after a snapshot.
//! A pattern keeps its state through either if its name and fingerprint are the same.

use std::sync::Arc;

use cep_core::{Text, Time, expr::Expr};
use serde::{Deserialize, Serialize};

use super::{
    Matcher, Member, Options, Progress, Unseen,
    plan::Plan,
    routes::Routes,
    runner::{Operator, Saved},
};
use crate::{Rules, automaton::Pattern};

/// What became of each pattern when the rules changed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Changes {
    /// Unchanged, and running on with their state.
    pub kept: Vec<Text>,
    /// Written differently now, and started afresh.
    pub changed: Vec<Text>,
    /// New.
    pub added: Vec<Text>,
    /// Gone, with their state.
    pub removed: Vec<Text>,
}

/// Everything that a [`Matcher`] remembers, for serde's binary formats.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MatcherState {
    clock: Time,
    events: u64,
    skipped_rows: u64,
    seen: Unseen,
    members: Vec<SavedMember>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct SavedMember {
    name: Text,
    fingerprint: String,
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

impl Member {
    fn new(operator: Box<dyn Operator>, missed_events: u64, derived_events: u64) -> Self {
        Self { status: operator.status(), operator, missed_events, derived_events, is_prepared: false }
    }
}

fn all_patterns(rules: &Rules) -> Vec<Arc<Pattern>> {
    rules.patterns().iter().chain(rules.assumptions()).cloned().collect()
}

fn input_fields(rules: &Rules) -> Vec<Text> {
    rules.fields().into_iter().map(|(name, _)| name).collect()
}

/// Plans a pattern. Counting lists no matches, so it does not serve one whose matches are needed.
fn plan(pattern: &Arc<Pattern>, all: &[Arc<Pattern>], options: &Options) -> Plan {
    let is_needed = pattern.is_assumption || all.iter().any(|other| other.inputs.contains(&pattern.name));
    Plan::new(pattern, options, !is_needed)
}

impl Matcher {
    /// A matcher for the patterns and assumptions of some rules.
    pub fn new(rules: &Rules, options: Options) -> Self {
        let mut matcher = Self::from_patterns(&[], options);
        matcher.set_rules(rules);
        matcher
    }

    /// A matcher for patterns in dependency order.
    pub fn from_patterns(patterns: &[Arc<Pattern>], options: Options) -> Self {
        let mut matcher = Self {
            options,
            members: Vec::new(),
            fields: Vec::new(),
            routes: Routes::default(),
            attending: Vec::new(),
            full: 0,
            next_deadline: Time::MAX,
            clock: Time::MIN,
            events: 0,
            skipped_rows: 0,
            targets: Vec::new(),
        };
        matcher.set_patterns(patterns, Vec::new());
        matcher
    }

    /// Adds, replaces and removes patterns so that it runs these rules. The unchanged ones keep their state.
    pub fn set_rules(&mut self, rules: &Rules) -> Changes {
        self.set_patterns(&all_patterns(rules), input_fields(rules))
    }

    /// The same for patterns in dependency order, given the input fields that they read.
    pub fn set_patterns(&mut self, patterns: &[Arc<Pattern>], fields: Vec<Text>) -> Changes {
        let seen = self.seen();
        let (mut old, mut changes) = (std::mem::take(&mut self.members), Changes::default());
        for pattern in patterns {
            let namesake =
                old.iter().position(|member| member.pattern().name == pattern.name).map(|index| old.remove(index));
            let plan = plan(pattern, patterns, &self.options);
            let can_stay = |member: &Member| {
                member.pattern().fingerprint == pattern.fingerprint
                    && (member.operator.plan().way.keeps_events() || !plan.way.keeps_events())
            };
            let list = match &namesake {
                None => &mut changes.added,
                Some(member) if can_stay(member) => &mut changes.kept,
                Some(_) => &mut changes.changed,
            };
            list.push(pattern.name.clone());
            let member = namesake.filter(can_stay);
            self.members.push(
                member.unwrap_or_else(|| Member::new(Saved::empty(&plan).resume(plan, self.clock), self.events, 0)),
            );
        }
        changes.removed = old.iter().map(|member| member.pattern().name.clone()).collect();
        self.fields = fields;
        self.connect(&seen);
        changes
    }

    fn seen(&self) -> Unseen {
        self.routes.names(true, self.fields.iter().cloned())
    }

    /// Works out everything that follows from the list of members.
    fn connect(&mut self, seen: &Unseen) {
        self.routes = Routes::new(&self.members, self.fields.iter().cloned());
        self.routes.mark_seen(seen);
        for member in &mut self.members {
            let feeds = self.routes.is_fed_by(&member.pattern().name);
            member.operator.set_feeds(feeds);
            member.status = member.operator.status();
        }
        let is_attending =
            |&index: &usize| self.members[index].status.is_attending && self.members[index].pattern().sees_input;
        self.attending = (0..self.members.len()).filter(is_attending).collect();
        self.full = self.members.iter().filter(|member| member.status.is_full).count();
        self.next_deadline = self.members.iter().map(|member| member.status.next_deadline).min().unwrap_or(Time::MAX);
    }

    /// Has a pattern describe each event that it sees to [`Sink::on_observation`](super::Sink::on_observation), with
    /// these one-event expressions as features. Its keys then live until `until` or `idle` ends them.
    /// Calling it again changes the features and keeps the state. None if there is no such pattern.
    pub fn watch(&mut self, pattern: &str, features: &[Expr]) -> Option<Progress> {
        let member = self.members.iter_mut().find(|member| member.pattern().name == pattern)?;
        let progress = member.operator.watch(features);
        self.connect(&self.seen());
        Some(progress)
    }

    /// A copy of its state.
    pub fn snapshot(&self) -> MatcherState {
        let save = |member: &Member| SavedMember {
            name: member.pattern().name.clone(),
            fingerprint: member.pattern().fingerprint.clone(),
            lists_expired: self.options.expired,
            missed_events: member.missed_events,
            derived_events: member.derived_events,
            state: member.operator.save(self.clock),
        };
        let Self { clock, events, skipped_rows, .. } = *self;
        MatcherState {
            clock,
            events,
            skipped_rows,
            seen: self.seen(),
            members: self.members.iter().map(save).collect(),
        }
    }

    /// Resumes from a snapshot, which may come from other rules. Patterns must be watched again.
    pub fn restore(rules: &Rules, options: Options, state: MatcherState) -> Result<(Self, Changes), RestoreError> {
        let mut matcher = Self::new(rules, options);
        let changes = matcher.load(state)?;
        Ok((matcher, changes))
    }

    /// Replaces the state of a new matcher with a snapshot's.
    pub fn load(&mut self, state: MatcherState) -> Result<Changes, RestoreError> {
        let MatcherState { clock, events, skipped_rows, seen, members: mut saved } = state;
        let is_plausible = |count: u64| count < u64::MAX / 4;
        let patterns: Vec<_> = self.members.iter().map(|member| Arc::clone(&member.operator.plan().pattern)).collect();
        let mut changes = Changes::default();
        for (member, pattern) in self.members.iter_mut().zip(&patterns) {
            let name = pattern.name.clone();
            member.missed_events = events;
            match saved.iter().position(|saved| saved.name == name).map(|index| saved.remove(index)) {
                None => changes.added.push(name),
                Some(saved) if saved.fingerprint != pattern.fingerprint => changes.changed.push(name),
                Some(saved) => {
                    let plan = plan(pattern, &patterns, &self.options.clone().force_way(saved.state.way()));
                    let lacks_alarms = self.options.expired && !saved.lists_expired && pattern.time_window().is_some();
                    if plan.way != saved.state.way() || lacks_alarms {
                        return Err(RestoreError::OtherSettings(name));
                    }
                    if !saved.state.is_sound(&plan)
                        || saved.missed_events > events
                        || !is_plausible(saved.derived_events)
                    {
                        return Err(RestoreError::Damaged(name));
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
        changes.removed = saved.into_iter().map(|saved| saved.name).collect();
        (self.clock, self.events, self.skipped_rows) = (clock, events, skipped_rows);
        self.connect(&seen);
        Ok(changes)
    }
}
