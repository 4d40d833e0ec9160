//! Which patterns a matcher runs: at the start, and after a change of rules.
//! A pattern keeps its state if its name and fingerprint are the same.

use std::sync::Arc;

use cep_core::{Text, Time, expr::Expr};
use foldhash::{HashMap, HashSet};

use super::{
    Matcher, Member, Options, Progress, Unseen,
    deadlines::Deadlines,
    expectations::Expectations,
    index::{Index, LEAST_INDEXED},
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

impl Member {
    pub(super) fn new(operator: Box<dyn Operator>, missed_events: u64, derived_events: u64) -> Self {
        Self {
            status: operator.status(),
            operator,
            missed_events,
            derived_events,
            is_prepared: false,
            is_indexed: false,
            demand: Default::default(),
        }
    }
}

fn all_patterns(rules: &Rules) -> Vec<Arc<Pattern>> {
    rules.patterns().iter().chain(rules.assumptions()).cloned().collect()
}

fn input_fields(rules: &Rules) -> Vec<Text> {
    rules.fields().into_iter().map(|field| field.name).collect()
}

/// Plans the patterns that run together.
pub(super) struct Planner<'a> {
    /// Those on which others are built.
    inputs: HashSet<&'a Text>,
    patterns: usize,
}

impl<'a> Planner<'a> {
    pub fn new(all: &'a [Arc<Pattern>]) -> Self {
        Self { inputs: all.iter().flat_map(|pattern| &pattern.inputs).collect(), patterns: all.len() }
    }

    /// Counting lists no matches, so it does not serve a pattern whose matches are needed.
    pub fn plan(&self, pattern: &Arc<Pattern>, options: &Options) -> Plan {
        let mut plan = Plan::new(pattern, options, !pattern.is_assumption && !self.inputs.contains(&pattern.name));
        plan.patterns = self.patterns;
        plan
    }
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
            index: Index::default(),
            expectations: Expectations::default(),
            deadlines: Deadlines::default(),
            attending: Vec::new(),
            full: 0,
            refusing: 0,
            refusals: Vec::new(),
            next_deadline: Time::MAX,
            clock: Time::MIN,
            events: 0,
            skipped_rows: 0,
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
        let (planner, mut changes) = (Planner::new(patterns), Changes::default());
        changes.removed = self.members.iter().map(|member| member.pattern().name.clone()).collect();
        let mut old: HashMap<_, _> = changes.removed.iter().cloned().zip(self.members.drain(..)).collect();
        for pattern in patterns {
            let namesake = old.remove(&pattern.name);
            let list = if namesake.is_some() { &mut changes.changed } else { &mut changes.added };
            // Declarations and the host's functions may be new, so even a pattern that stays gets a new plan.
            let kept =
                namesake.filter(|member| member.pattern().fingerprint == pattern.fingerprint).and_then(|mut member| {
                    let way = member.operator.plan().way;
                    let plan = planner.plan(pattern, &self.options.clone().force_way(way));
                    (plan.way == way).then(|| member.operator.replan(plan, self.clock)).map(|()| member)
                });
            if kept.is_some() { &mut changes.kept } else { list }.push(pattern.name.clone());
            self.members.push(kept.unwrap_or_else(|| {
                let plan = planner.plan(pattern, &self.options);
                Member::new(Saved::empty(&plan).resume(plan, self.clock), self.events, 0)
            }));
        }
        changes.removed.retain(|name| old.contains_key(name));
        self.fields = fields;
        self.connect(&seen);
        changes
    }

    pub(super) fn seen(&self) -> Unseen {
        self.routes.names(true, self.fields.iter().cloned())
    }

    /// Works out everything that follows from the list of members.
    pub(super) fn connect(&mut self, seen: &Unseen) {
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
        self.refusing = self.members.iter().filter(|member| member.status.may_refuse).count();
        self.deadlines = Deadlines::new(self.members.iter().map(|member| member.status.next_deadline));
        self.next_deadline = self.deadlines.first().0;
        self.expectations = Expectations::new(self.members.iter().map(|member| &member.operator.plan().pattern));
        let indexed = self.routes.hand_over(&mut self.members, self.options.least_indexed.unwrap_or(LEAST_INDEXED));
        self.index = Index::new(&self.members, indexed, self.clock);
    }

    /// Has a pattern describe each event that it sees to [`Sink::on_observation`](super::Sink::on_observation), with
    /// these one-event expressions as features. Its keys then live until `until` or `idle` ends them.
    /// Calling it again changes the features and keeps the state. None if there is no such pattern.
    pub fn watch(&mut self, pattern: &str, features: &[Expr]) -> Option<Progress> {
        self.watch_as(pattern, features, None)
    }

    /// The same, with the alphabet of release 0.1 if the fingerprint in one of its models is given.
    pub fn watch_as(&mut self, pattern: &str, features: &[Expr], version_1: Option<&str>) -> Option<Progress> {
        let member = self.members.iter_mut().find(|member| member.pattern().name == pattern)?;
        let progress = member.operator.watch(features, version_1);
        self.connect(&self.seen());
        Some(progress)
    }
}
