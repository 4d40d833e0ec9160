//! The graph of operators: it routes events and time to them, and the matches of one to those that are built on it.

mod batches;
mod deadlines;
mod division;
mod expectations;
mod index;
mod lists;
mod membership;
mod memory;
mod routes;
mod screen;
mod snapshot;
mod stepping;

use std::sync::Arc;

use cep_automata::automaton::Pattern;
use cep_core::{Event, EventRef, Span, Text, Time, Value};

use self::{
    deadlines::Deadlines,
    expectations::{Expectations, check_kinds},
    index::Index,
    lists::Singles,
    memory::Budget,
    routes::Routes,
};
use crate::{Limits, MatchError, Operator, Sink, Statistics, Status, Validator, pattern::Loss, sink::Outlet};

pub(crate) use self::snapshot::SavedNode;
pub use self::{
    membership::{Changes, Operators},
    routes::Unseen,
    snapshot::MatcherState,
    stepping::Feed,
};

/// Recognises a set of patterns.
///
/// ```
/// use cep_automata::Rules;
/// use cep_runtime::{Match, Matcher, Options};
/// use cep_core::{Event, Time};
///
/// let rules = Rules::parse("pattern Pair { match A then B }")?;
/// let mut matcher = Matcher::new(&rules, Options::default());
/// let mut rows = Vec::new();
/// for (second, name) in (0..).zip(["A", "X", "B"]) {
///     let event = Event::new(Time::from_secs(second)).with_type(name);
///     matcher.push((&event).into(), &mut |found: Match<'_>| rows = found.rows())?;
/// }
/// assert_eq!(rows, [1, 3]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Matcher {
    limits: Limits,
    /// The index serves the types that at least so many nodes see.
    least_indexed: usize,
    /// In dependency order.
    nodes: Vec<Node>,
    /// The input fields that they read.
    fields: Vec<Text>,
    routes: Routes,
    index: Index,
    expectations: Expectations,
    singles: Singles,
    validator: Option<Arc<dyn Validator>>,
    budget: Budget,
    deadlines: Deadlines,
    /// The nodes that need events of every type just now, in order.
    unfiltered: Vec<usize>,
    /// How many nodes are at a limit.
    full: usize,
    /// How many may refuse an event.
    refusing: usize,
    /// The nodes that refuse the current event while others take it.
    refusals: Vec<(usize, MatchError)>,
    /// No node has an earlier one.
    next_deadline: Time,
    clock: Time,
    /// How many input events have been taken.
    events: u64,
    /// How many rows have been used up by events that were not taken.
    skipped_rows: u64,
    /// Kept only for patterns that run elsewhere.
    losses: Option<Vec<Feed>>,
}

#[derive(Clone, Debug)]
struct Node {
    operator: Box<dyn Operator>,
    status: Status,
    /// The input events that came before it was added.
    missed_events: u64,
    derived_events: u64,
    is_prepared: bool,
    is_indexed: bool,
    traffic: batches::Traffic,
}

impl Node {
    fn pattern(&self) -> &Pattern {
        self.operator.pattern()
    }

    fn may_need_all_events(&self) -> bool {
        self.operator.plan().is_some_and(|plan| plan.traits.may_need_all_events) && self.pattern().sees_input
    }
}

impl Matcher {
    /// The time of the newest event, or the time advanced to.
    #[inline]
    pub fn clock(&self) -> Time {
        self.clock
    }

    /// Its limits.
    #[inline]
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// The row that the next event gets, if it has none.
    #[inline]
    pub fn next_row(&self) -> u64 {
        self.events + self.skipped_rows + 1
    }

    /// Uses up a row, for an event that the matcher does not get.
    pub fn skip_row(&mut self) {
        self.skipped_rows += 1;
    }

    /// A time no later than the first at which [`advance_to`](Self::advance_to) has something to do.
    pub fn next_deadline(&self) -> Option<Time> {
        let (first, _) = self.deadlines.first();
        (first != Time::MAX).then(|| first + Span::from_nanos(1))
    }

    /// Checks an event's type and the kinds of its fields, as [`push`](Self::push) would.
    pub fn check(&self, event: EventRef<'_>) -> Result<(), MatchError> {
        self.check_on_route(event, self.routes.find(event.event_type()))?;
        self.validate(event)
    }

    #[inline(always)]
    fn validate(&self, event: EventRef<'_>) -> Result<(), MatchError> {
        self.validator.as_ref().map_or(Ok(()), |validator| validator.check(event))
    }

    /// The same, but quicker, since it binds the expectations to each schema once.
    #[inline(always)]
    pub fn screen(&mut self, event: EventRef<'_>) -> Result<(), MatchError> {
        if self.routes.screen.passes(event) && !self.routes.is_reserved(event.event_type()) {
            return self.validate(event);
        }
        self.bind_and_check(event)
    }

    #[cold]
    fn bind_and_check(&mut self, event: EventRef<'_>) -> Result<(), MatchError> {
        let expectations = event.schema().names().iter().flat_map(|field| self.expectations.of(field));
        let singles = self.singles.columns(event.schema());
        self.routes.screen.bind(event.schema(), expectations.map(|(_, expectation)| expectation), singles);
        self.check(event).map(|()| self.notice_lists(event))
    }

    fn check_on_route(&self, event: EventRef<'_>, route: usize) -> Result<(), MatchError> {
        let route = &self.routes.all[route];
        if route.is_pattern {
            return Err(MatchError::ReservedType { pattern: event.event_type().unwrap_or_default().into() });
        }
        if route.is_indexed && self.expectations.are_met_by(event) {
            return Ok(());
        }
        route.nodes.iter().try_for_each(|&node| check_kinds(self.nodes[node].pattern(), event))
    }

    /// Takes one event.
    #[inline(always)]
    pub fn push(&mut self, event: EventRef<'_>, sink: &mut dyn Sink) -> Result<(), MatchError> {
        match event {
            EventRef::Owned(event) => self.push_event(event, sink),
            EventRef::InBatch(..) => self.push_to(event, &mut Outlet::new(sink)),
        }
    }

    fn push_event(&mut self, event: &Event, sink: &mut dyn Sink) -> Result<(), MatchError> {
        let route = self.admit(event.into())?;
        let mut outlet = Outlet::new(sink);
        self.take(event.into(), route, &mut outlet);
        if outlet.failure.is_some() || outlet.derived.capacity() > 0 {
            return outlet.take_failure();
        }
        // It owns nothing, and finding that out again costs a twentieth of the event.
        std::mem::forget(outlet);
        Ok(())
    }

    fn push_to(&mut self, event: EventRef<'_>, outlet: &mut Outlet<'_>) -> Result<(), MatchError> {
        let route = self.admit(event)?;
        self.take(event, route, outlet);
        outlet.take_failure()
    }

    /// Gives an event's route, unless it is refused.
    #[inline(always)]
    fn admit(&mut self, event: EventRef<'_>) -> Result<usize, MatchError> {
        let (time, route) = (event.time(), self.routes.find(event.event_type()));
        if time < self.clock {
            return Err(MatchError::OutOfOrder { time, clock: self.clock });
        }
        if !self.routes.screen.passes(event) || self.routes.all[route].is_pattern {
            self.bind_and_check(event)?;
        } else {
            self.validate(event)?;
        }
        self.wake(route, event);
        if self.refusing > 0
            && !self.admit_at_limit(route, event)
            && let Some((_, error)) = self.refusals.drain(..).next()
        {
            return Err(error);
        }
        let on_route = &mut self.routes.all[route];
        on_route.is_seen = true;
        if on_route.awaits_keys() {
            on_route.note_keys(event);
        }
        self.routes.note_fields(event.schema());
        Ok(route)
    }

    /// Notes which patterns refuse an event, and says whether it may concern another. That goes by the rules alone, since
    /// who is woken or needs all events depends on the index and on when sweeps ran.
    #[cold]
    fn admit_at_limit(&mut self, route: usize, event: EventRef<'_>) -> bool {
        let route = &self.routes.all[route];
        let refusal = |&node: &usize| Some((node, self.nodes[node].operator.admit(event, self.clock).err()?));
        self.refusals = route.targets.iter().filter_map(refusal).collect();
        let is_bystander =
            |(index, node): (usize, &Node)| node.may_need_all_events() && route.nodes.binary_search(&index).is_err();
        self.refusals.is_empty()
            || self.refusals.len() < route.nodes.len()
            || self.nodes.iter().enumerate().any(is_bystander)
    }

    #[inline(always)]
    fn take(&mut self, event: EventRef<'_>, route: usize, outlet: &mut Outlet<'_>) {
        self.pass_time(event.time(), outlet);
        if !self.refusals.is_empty() {
            // The timers that have just fired may have made room.
            self.admit_at_limit(route, event);
        }
        let row = self.next_row();
        self.for_targets(
            route,
            #[inline(always)]
            |matcher, node, candidates| {
                if matcher.refusals.iter().any(|(refuser, _)| *refuser == node) {
                    return;
                }
                let operator = &mut matcher.nodes[node].operator;
                let status = match event {
                    EventRef::Owned(event) => operator.push_event(event, candidates, row, outlet),
                    EventRef::InBatch(..) => Some(operator.push(event, row, outlet)),
                };
                if let Some(status) = status {
                    matcher.note(node, status);
                }
            },
        );
        self.events += 1;
        self.feed_matches(outlet);
        self.keep_to_budget(outlet);
        if !self.refusals.is_empty() {
            outlet.failure = self.refusals.drain(..).next().map(|(_, error)| error.missed());
        }
    }

    /// Makes a route's targets those of an event.
    #[inline(always)]
    fn wake(&mut self, route: usize, event: EventRef<'_>) {
        let route = &mut self.routes.all[route];
        if route.is_indexed {
            route.set_woken(self.index.wake(event, self.clock));
        }
    }

    /// Visits, in order, the nodes that a route targets or that need all events, with their candidate predicates if the route has those.
    /// A visit may change only whether its own node needs all.
    #[inline(always)]
    fn for_targets(&mut self, route: usize, mut visit: impl FnMut(&mut Self, usize, Option<u64>)) {
        let (mut routed, mut visited, count) = (0, 0, self.routes.all[route].targets.len());
        if self.nodes.len() == 1 {
            if count | self.unfiltered.len() != 0 {
                visit(self, 0, self.routes.all[route].candidates.first().copied());
            }
            return;
        }
        while routed < count || visited < self.unfiltered.len() {
            let route = &self.routes.all[route];
            let on_route = route.targets.get(routed).copied().unwrap_or(usize::MAX);
            let node = on_route.min(self.unfiltered.get(visited).copied().unwrap_or(usize::MAX));
            let candidates = route.candidates.get(routed).copied().filter(|_| node == on_route);
            routed += usize::from(node == on_route);
            visit(self, node, candidates);
            visited += usize::from(self.unfiltered.get(visited) == Some(&node));
        }
    }

    #[inline(always)]
    fn note(&mut self, index: usize, status: Status) {
        if status != self.nodes[index].status {
            self.note_change(index, status);
        }
    }

    #[inline(never)]
    fn note_change(&mut self, index: usize, status: Status) {
        let node = &mut self.nodes[index];
        let before = std::mem::replace(&mut node.status, status);
        self.budget.pages = self.budget.pages + u64::from(status.pages) - u64::from(before.pages);
        if status.next_deadline != before.next_deadline {
            self.deadlines.set(index, status.next_deadline);
            self.next_deadline = self.next_deadline.min(status.next_deadline);
        }
        self.full = self.full + usize::from(status.is_full) - usize::from(before.is_full);
        self.refusing = self.refusing + usize::from(status.may_refuse) - usize::from(before.may_refuse);
        if status.needs_all_events != before.needs_all_events && node.pattern().sees_input {
            match self.unfiltered.binary_search(&index) {
                Ok(place) => _ = self.unfiltered.remove(place),
                Err(place) => self.unfiltered.insert(place, index),
            }
        }
    }

    /// Shows matches to the patterns that name theirs, each right after the event that finished it.
    #[inline(always)]
    fn feed_matches(&mut self, outlet: &mut Outlet<'_>) {
        if !outlet.derived.is_empty() {
            self.feed_derived(outlet);
        }
    }

    fn feed_derived(&mut self, outlet: &mut Outlet<'_>) {
        let mut stack = Vec::new();
        while !outlet.derived.is_empty() || !stack.is_empty() {
            stack.extend(outlet.derived.drain(..).rev());
            let Some(found) = stack.pop() else { break };
            let event = &found.event;
            if let Some(&Loss(until)) = found.lineage.as_ref().and_then(|lineage| lineage.downcast_ref()) {
                self.feed_loss(event, until, outlet);
                self.losses.iter_mut().for_each(|kept| kept.push(Feed::Loss(event.clone(), until)));
                continue;
            }
            if event.values().iter().any(Value::is_list) {
                self.notice_lists(event.into());
            }
            let route = self.routes.find(event.event_type());
            for target in 0..self.routes.all[route].nodes.len() {
                let index = self.routes.all[route].nodes[target];
                let node = &mut self.nodes[index];
                // The input event has been taken by now, so a limit can only be reported.
                if let Err(error) = node.operator.admit(event.into(), event.time()) {
                    outlet.failure.get_or_insert(error.missed());
                    continue;
                }
                node.derived_events += 1;
                let status = node.operator.push_match(&found, outlet);
                self.note(index, status);
            }
        }
    }

    fn feed_loss(&mut self, lost: &Event, until: Time, outlet: &mut Outlet<'_>) {
        for index in self.routes.all[self.routes.find(lost.event_type())].nodes.clone() {
            let node = &mut self.nodes[index];
            if node.pattern().inputs.iter().any(|input| lost.event_type() == Some(input)) {
                node.operator.miss(lost, until, outlet);
                self.note(index, self.nodes[index].operator.status());
            }
        }
    }

    #[inline]
    fn pass_time(&mut self, time: Time, outlet: &mut Outlet<'_>) {
        if time > self.next_deadline {
            self.fire_timers_before(time, outlet);
        }
        self.clock = self.clock.max(time);
    }

    fn fire_timers_before(&mut self, time: Time, outlet: &mut Outlet<'_>) {
        loop {
            let (deadline, index) = self.deadlines.first();
            self.next_deadline = deadline;
            if deadline >= time {
                return;
            }
            self.fire(index, deadline, outlet);
        }
    }

    fn fire(&mut self, node: usize, deadline: Time, outlet: &mut Outlet<'_>) {
        // The timer of a window with `every` is set for the instant before its end.
        let time = deadline + Span::from_nanos(self.nodes[node].pattern().closes_early().into());
        (self.clock, outlet.row) = (self.clock.max(time), 0);
        let status = self.nodes[node].operator.fire(outlet);
        self.note(node, status);
        self.feed_matches(outlet);
    }

    /// Promises that no event older than `time` will come, which decides every deadline before it.
    #[inline]
    pub fn advance_to(&mut self, time: Time, sink: &mut dyn Sink) -> Result<(), MatchError> {
        if time <= self.next_deadline {
            self.clock = self.clock.max(time);
            return Ok(());
        }
        let mut outlet = Outlet::new(sink);
        self.pass_time(time, &mut outlet);
        outlet.take_failure()
    }

    /// Fires the first timer that is due before `time`, and says whether there was one.
    pub fn fire_one_before(&mut self, time: Time, sink: &mut dyn Sink) -> Result<bool, MatchError> {
        let ((deadline, index), mut outlet) = (self.deadlines.first(), Outlet::new(sink));
        if deadline < time {
            self.fire(index, deadline, &mut outlet);
        }
        outlet.take_failure().map(|()| deadline < time)
    }

    /// Ends the input: `report longest` waits no more. Time does not move, so open absences stay pending.
    pub fn finish(&mut self, sink: &mut dyn Sink) -> Result<(), MatchError> {
        self.end(false, sink)
    }

    /// Ends the input as if time ran on with no more events, so that open absences hold.
    pub fn close(&mut self, sink: &mut dyn Sink) -> Result<(), MatchError> {
        self.end(true, sink)
    }

    fn end(&mut self, closes: bool, sink: &mut dyn Sink) -> Result<(), MatchError> {
        let mut outlet = Outlet::new(sink);
        for index in 0..self.nodes.len() {
            // What an earlier pattern released may have opened absences of its own.
            if closes {
                self.fire_timers_before(Time::MAX, &mut outlet);
            }
            let status = self.nodes[index].operator.finish(self.clock, &mut outlet);
            self.note(index, status);
            self.feed_matches(&mut outlet);
        }
        outlet.take_failure()
    }

    /// The figures of each pattern and assumption. It takes time in proportion to the state.
    pub fn statistics(&self) -> Vec<Statistics> {
        let of = |node: &Node| {
            let input = if node.pattern().sees_input { self.events - node.missed_events } else { 0 };
            Statistics { events: input + node.derived_events, ..node.operator.statistics(self.clock) }
        };
        self.nodes.iter().map(of).collect()
    }

    /// The types and fields that the patterns name and no event has had.
    pub fn unseen(&self) -> Unseen {
        self.routes.names(false, self.fields.iter().cloned())
    }
}
