//! Which patterns a matcher runs: at the start, and after a change of rules.
//! A pattern keeps its state if its name and fingerprint are the same.

use std::sync::Arc;

use cep_automata::{Rules, automaton::Pattern};
use cep_core::{Text, Time, expr::Expr};
use foldhash::{HashMap, HashSet};

use super::{
    Budget, Matcher, Node, Unseen,
    deadlines::Deadlines,
    expectations::Expectations,
    index::{Index, LEAST_INDEXED},
    lists::Singles,
    routes::Routes,
};
use crate::{Limit, Operator, Options, Progress, Status, Validator, Wiring, exact_operator};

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

impl Node {
    pub(super) fn new(operator: Box<dyn Operator>, missed_events: u64, derived_events: u64) -> Self {
        Self {
            status: operator.status(),
            operator,
            missed_events,
            derived_events,
            is_prepared: false,
            is_indexed: false,
            traffic: Default::default(),
        }
    }
}

/// What a matcher runs.
#[derive(Debug, Default)]
pub struct Operators {
    /// In dependency order.
    pub all: Vec<Box<dyn Operator>>,
    /// The input fields that they read.
    pub fields: Vec<Text>,
    /// What else an event must pass.
    pub validator: Option<Arc<dyn Validator>>,
}

impl Operators {
    /// For the patterns and assumptions of rules whose events are exact.
    pub fn exact(rules: &Rules, options: &Options) -> Self {
        let patterns: Vec<_> = rules.patterns().iter().chain(rules.assumptions()).cloned().collect();
        let fields = rules.fields().into_iter().map(|field| field.name).collect();
        Self { fields, ..Self::of_patterns(&patterns, options) }
    }

    /// For such patterns, in dependency order.
    pub fn of_patterns(patterns: &[Arc<Pattern>], options: &Options) -> Self {
        let inputs: HashSet<_> = patterns.iter().flat_map(|pattern| &pattern.inputs).collect();
        let operator = |pattern: &Arc<Pattern>| exact_operator(pattern, options, inputs.contains(&pattern.name));
        Self { all: patterns.iter().map(operator).collect(), ..Self::default() }
    }
}

impl Matcher {
    /// A matcher for the patterns and assumptions of rules whose events are exact.
    pub fn new(rules: &Rules, options: Options) -> Self {
        Self::of(Operators::exact(rules, &options), &options)
    }

    /// A matcher for operators that were made with these options.
    pub fn of(operators: Operators, options: &Options) -> Self {
        let mut matcher = Self {
            limits: options.limits,
            least_indexed: options.least_indexed.unwrap_or(LEAST_INDEXED),
            nodes: Vec::new(),
            fields: Vec::new(),
            routes: Routes::default(),
            index: Index::default(),
            expectations: Expectations::default(),
            singles: Singles::default(),
            validator: None,
            budget: Budget::default(),
            deadlines: Deadlines::default(),
            unfiltered: Vec::new(),
            full: 0,
            refusing: 0,
            refusals: Vec::new(),
            next_deadline: Time::MAX,
            clock: Time::MIN,
            events: 0,
            skipped_rows: 0,
            losses: None,
        };
        matcher.set_operators(operators);
        matcher
    }

    /// Its operators, in order.
    pub fn operators(&self) -> impl Iterator<Item = &dyn Operator> {
        self.nodes.iter().map(|node| &*node.operator)
    }

    /// Runs these from now on. Those of unchanged patterns take over the state.
    pub fn set_operators(&mut self, Operators { all, fields, validator }: Operators) -> Changes {
        let (seen, mut changes) = (self.seen(), Changes::default());
        changes.removed = self.nodes.iter().map(|node| node.pattern().name.clone()).collect();
        let mut old: HashMap<_, _> = changes.removed.iter().cloned().zip(self.nodes.drain(..)).collect();
        for operator in all {
            let pattern = operator.pattern();
            let namesake = old.remove(&pattern.name);
            let list = if namesake.is_some() { &mut changes.changed } else { &mut changes.added };
            let kept = namesake.filter(|node| node.pattern().fingerprint == pattern.fingerprint).and_then(|node| {
                Some(Node::new(
                    node.operator.hand_over(&*operator, self.clock)?,
                    node.missed_events,
                    node.derived_events,
                ))
            });
            if kept.is_some() { &mut changes.kept } else { list }.push(pattern.name.clone());
            self.nodes.push(kept.unwrap_or_else(|| Node::new(operator, self.events, 0)));
        }
        changes.removed.retain(|name| old.contains_key(name));
        (self.fields, self.validator) = (fields, validator);
        self.connect(&seen);
        changes
    }

    pub(super) fn seen(&self) -> Unseen {
        self.routes.names(true, self.fields.iter().cloned())
    }

    /// Works out everything that follows from the list of nodes.
    pub(super) fn connect(&mut self, seen: &Unseen) {
        self.routes = Routes::new(&self.nodes, self.fields.iter().cloned());
        self.routes.mark_seen(seen);
        let operators = self.nodes.len();
        for node in &mut self.nodes {
            let feeds = self.routes.is_fed_by(&node.pattern().name);
            node.operator.connect(Wiring { feeds, operators });
            node.status = node.operator.status();
        }
        let needs_all_events =
            |&index: &usize| self.nodes[index].status.needs_all_events && self.nodes[index].pattern().sees_input;
        self.unfiltered = (0..self.nodes.len()).filter(needs_all_events).collect();
        self.full = self.nodes.iter().filter(|node| node.status.is_full).count();
        self.refusing = self.nodes.iter().filter(|node| node.status.may_refuse).count();
        let pages = self.nodes.iter().map(|node| u64::from(node.status.pages)).sum();
        self.budget = Budget { pages, allowed: Status::pages_of(self.limits.get(Limit::Memory)).into() };
        self.deadlines =
            Deadlines::new(self.nodes.iter().map(|node| (node.status.next_deadline, node.pattern().closes_early())));
        self.singles = Singles::new(&self.nodes);
        self.next_deadline = self.deadlines.first().0;
        self.expectations = Expectations::new(self.nodes.iter().map(|node| node.operator.pattern()));
        let indexed = self.routes.hand_over(&mut self.nodes, self.least_indexed);
        self.index = Index::new(&self.nodes, indexed, self.clock);
    }

    /// Replaces the features of every watched pattern, so that they read other tables and parameters.
    pub fn rebind_features(&mut self, bind: impl Fn(&Expr) -> Expr) {
        self.nodes.iter_mut().for_each(|node| node.operator.rebind_features(&bind));
    }

    /// Has a pattern describe each event that it sees to [`Sink::on_observation`](super::Sink::on_observation), with
    /// these one-event expressions as features. Its keys then live until `until` or `idle` ends them.
    /// Calling it again changes the features and keeps the state. None if there is no such pattern.
    pub fn watch(&mut self, pattern: &str, features: &[Expr]) -> Option<Progress> {
        self.watch_as(pattern, features, None)
    }

    /// The same, with the alphabet of release 0.1 if the fingerprint in one of its models is given.
    pub fn watch_as(&mut self, pattern: &str, features: &[Expr], version_1: Option<&str>) -> Option<Progress> {
        let node = self.nodes.iter_mut().find(|node| node.pattern().name == pattern)?;
        let progress = node.operator.watch(features, version_1)?;
        self.connect(&self.seen());
        Some(progress)
    }
}
