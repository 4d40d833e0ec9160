//! Drives the ordinary matcher on behalf of uncertain rules.
//!
//! The matcher runs a stand-in for each pattern, and keeps the duties that do not change: the order of
//! events, the kinds of fields, the patterns that are certain. The weigher stands between it and the sink.

mod pairs;
mod relay;
mod saving;

use std::{ops::Range, sync::Arc};

use cep_automata::{
    Rules,
    automaton::Pattern,
    matcher::{Changes, MatchError, Matcher, Options, Refusal, Sink, Statistics},
};
use cep_core::{
    Batch, EventRef, Text, Time,
    expr::{Functions, Lanes, OutputId, Program},
};

use self::{pairs::Pairs, relay::Relay};
use crate::{
    Method, Network, Uncertainty, UncertaintyError,
    bayes::Reliability,
    chance::shared::Shared,
    readings::{Ids, Readings, Seen, owned},
    roles::{Member, Role, TAP, cast},
    symbolic::{Outlet, Runner},
};

/// How many events are screened at a time.
const CHUNK: usize = 4096;
/// The marks of an event that needs a closer look.
const SUSPECT: u8 = 1;
const RELEVANT: u8 = 2;

/// Gives probabilities to the matches of a [`Matcher`] that it has been [installed](Weigher::install) in.
#[derive(Clone, Debug)]
pub struct Weigher {
    members: Vec<Member>,
    assumptions: Vec<Arc<Pattern>>,
    readings: Readings,
    settings: Uncertainty,
    functions: Functions,
    fields: Vec<Text>,
    count_only: bool,
    expired: bool,
    ids: Ids,
    /// Matches that symbolic patterns have yet to see, each with its member.
    derived: Vec<(usize, Shared<Seen>)>,
    /// An error that arose after its event had been taken.
    failure: Option<MatchError>,
    screen: Program,
    marks: Vec<(OutputId, u8)>,
    scratch: (Lanes, Vec<u8>),
    has_symbolic: bool,
    pairs: Pairs,
}

impl Weigher {
    /// Plans the rules, for a matcher with these options, and runs inference on their networks.
    pub fn new(rules: &Rules, settings: &Uncertainty, options: &Options) -> Result<Self, UncertaintyError> {
        let readings = Readings::new(rules)?;
        let members = cast(rules, &readings, settings, options)?;
        let plans = || members.iter().filter_map(|member| Some(&member.runner()?.plan));
        let mut screen = Program::default();
        let mut marks: Vec<_> = readings.suspects().map(|condition| (screen.add(&condition), SUSPECT)).collect();
        marks.extend(plans().flat_map(|plan| &plan.relevant).map(|condition| (screen.add(condition), RELEVANT)));
        let pairs = Pairs::new(&members, rules);
        let guards = members.iter().filter_map(Member::pair).filter(|_| !pairs.are_alone).flat_map(|pair| &pair.guards);
        marks.extend(guards.map(|guard| (screen.add(guard), RELEVANT)));
        Ok(Self {
            has_symbolic: plans().next().is_some(),
            pairs,
            members,
            assumptions: rules.assumptions().to_vec(),
            readings,
            settings: settings.clone(),
            functions: rules.functions().clone(),
            fields: rules.fields().into_iter().map(|field| field.name).collect(),
            count_only: options.is_count_only(),
            expired: options.lists_expired(),
            ids: Ids::default(),
            derived: Vec::new(),
            failure: None,
            screen,
            marks,
            scratch: Default::default(),
        })
    }

    /// Has the matcher run the stand-ins of the patterns, and the assumptions.
    pub fn install(&self, matcher: &mut Matcher) -> Changes {
        let stand_ins = self.members.iter().flat_map(|member| [&member.stand_in].into_iter().chain(&member.tap));
        let patterns: Vec<_> = stand_ins.chain(&self.assumptions).cloned().collect();
        let mut changes = matcher.set_patterns(&patterns, self.fields.clone());
        Self::hide_helpers(&mut changes);
        changes
    }

    /// Leaves out the patterns that a weigher gave the matcher for its own ends.
    pub fn hide_helpers(changes: &mut Changes) {
        for names in [&mut changes.kept, &mut changes.changed, &mut changes.added, &mut changes.removed] {
            names.retain(|name| !name.starts_with(TAP));
        }
    }

    /// Corrects the figures of a stand-in to those of its pattern.
    pub fn correct(&self, figures: &mut Statistics) {
        let member = self.member(&figures.pattern).map(|index| &self.members[index]);
        let Some(member) = member.filter(|member| !matches!(member.role, Role::Certain)) else { return };
        (figures.matches, figures.way) = (member.matches, None);
        if let Some(runner) = member.runner() {
            [figures.live_keys, figures.partial_matches, figures.pending] = runner.sizes();
            figures.shed = runner.state.shed;
        } else if let Some(pair) = member.pair() {
            ([figures.live_keys, figures.partial_matches], figures.shed) = (pair.waiting.sizes(), pair.waiting.shed);
        }
        let inputs = member.stand_in.inputs.iter().filter_map(|input| self.members[self.member(input)?].runner());
        figures.events += inputs.map(|runner| runner.state.passed_on).sum::<u64>();
    }

    /// Checks an event's probability and the parameters of its errors, as [`push`](Self::push) would.
    pub fn check(&self, event: EventRef<'_>) -> Result<(), MatchError> {
        self.readings.check(event).map_err(|(field, cause)| MatchError::bad_reading(field, cause))
    }

    /// Runs inference on a new network for the patterns that name `file`. After an error nothing has changed.
    pub fn set_network(&mut self, file: &str, network: &Network) -> Result<(), UncertaintyError> {
        let naming = self.members.iter_mut().filter(|member| member.stand_in.network.as_deref() == Some(file));
        let inferred = naming.map(|member| Ok((Reliability::new(&member.stand_in, network)?, member)));
        for (reliability, member) in inferred.collect::<Result<Vec<_>, UncertaintyError>>()? {
            member.reliability = reliability;
        }
        Ok(())
    }

    #[inline]
    fn member(&self, name: &str) -> Option<usize> {
        self.members.iter().position(|member| member.stand_in.name == name)
    }

    /// Takes one event.
    pub fn push(&mut self, matcher: &mut Matcher, event: EventRef<'_>, sink: &mut dyn Sink) -> Result<(), MatchError> {
        self.check(event)?;
        self.admit_to_pairs(event)?;
        if self.has_symbolic {
            self.members.iter_mut().filter_map(Member::runner_mut).try_for_each(Runner::admit)?;
        }
        let (time, row) = (event.time(), matcher.next_row());
        let result = matcher.push(event, &mut Relay { weigher: self, sink, holds_from: Some(time) });
        let is_taken = matcher.next_row() > row;
        if is_taken && self.has_symbolic {
            let held = std::mem::take(&mut self.derived);
            self.ring_before(time, sink);
            self.derived = held;
            let seen = self.readings.see(owned(event, row), &self.ids, self.settings.method == Method::Exact);
            self.show(Some(&Shared::new(seen)), 0, sink);
        }
        if is_taken {
            self.show_pairs(event, row, sink);
        }
        result.and(self.conclude(matcher))
    }

    /// Takes the events of a batch. Those that need no closer look go to the matcher in runs.
    pub fn push_batch(
        &mut self,
        matcher: &mut Matcher,
        batch: &Batch,
        range: Range<usize>,
        sink: &mut dyn Sink,
    ) -> Result<(), Refusal> {
        let mut next = range.start;
        let (mut lanes, mut marks) = std::mem::take(&mut self.scratch);
        let screened = if self.marks.is_empty() { 0..0 } else { range.clone() };
        for start in screened.step_by(CHUNK) {
            let end = range.end.min(start + CHUNK);
            let chunk = start..end;
            marks.clear();
            marks.resize(chunk.len(), 0);
            self.screen.run(batch, chunk.clone(), &mut lanes);
            self.marks.iter().for_each(|&(condition, mark)| lanes.mark_true(condition, batch, mark, &mut marks));
            for (index, &mark) in chunk.zip(&marks).filter(|(_, mark)| **mark != 0) {
                if mark & RELEVANT != 0 || self.readings.check(batch.event(index)).is_err() {
                    self.push_run(matcher, batch, next..index, sink)?;
                    self.push(matcher, batch.event(index), sink).map_err(|error| Refusal { index, error })?;
                    next = index + 1;
                }
            }
            // While the chunk is still in the cache.
            self.push_run(matcher, batch, next..end, sink)?;
            next = end;
        }
        self.scratch = (lanes, marks);
        self.push_run(matcher, batch, next..range.end, sink)
    }

    /// Takes events that need no closer look, in stretches within which no pair can reach a limit.
    fn push_run(
        &mut self,
        matcher: &mut Matcher,
        batch: &Batch,
        run: Range<usize>,
        sink: &mut dyn Sink,
    ) -> Result<(), Refusal> {
        let mut index = run.start;
        while index < run.end {
            let count = self.room_in_pairs().min(run.end - index);
            match count {
                0 => self.push(matcher, batch.event(index), sink).map_err(|error| Refusal { index, error })?,
                _ => self.push_admitted(matcher, batch, index..index + count, sink)?,
            }
            index += count.max(1);
        }
        Ok(())
    }

    fn push_admitted(
        &mut self,
        matcher: &mut Matcher,
        batch: &Batch,
        mut run: Range<usize>,
        sink: &mut dyn Sink,
    ) -> Result<(), Refusal> {
        let (start, last, first_row) = (run.start, run.end - 1, matcher.next_row());
        let mut relay = Relay { weigher: self, sink, holds_from: None };
        // Binding columns does not pay for a handful of events.
        let result = if run.len() < 8 {
            run.try_for_each(|index| {
                matcher.push(batch.event(index), &mut relay).map_err(|error| Refusal { index, error })
            })
        } else {
            matcher.push_batch(batch, run, &mut relay)
        };
        self.show_pairs_run(batch, start..start + (matcher.next_row() - first_row) as usize, first_row, sink);
        self.ring_before(matcher.clock(), sink);
        result.and(self.conclude(matcher).map_err(|error| Refusal { index: last, error }))
    }

    /// Decides every deadline before `time`.
    pub fn advance_to(&mut self, matcher: &mut Matcher, time: Time, sink: &mut dyn Sink) -> Result<(), MatchError> {
        let result = matcher.advance_to(time, &mut Relay { weigher: self, sink, holds_from: None });
        self.ring_before(time, sink);
        result.and(self.conclude(matcher))
    }

    /// Ends the input. If it `closes`, that is as if time ran on with no more events.
    pub fn finish(&mut self, matcher: &mut Matcher, closes: bool, sink: &mut dyn Sink) -> Result<(), MatchError> {
        let mut relay = Relay { weigher: self, sink, holds_from: None };
        let result = if closes { matcher.close(&mut relay) } else { matcher.finish(&mut relay) };
        if closes {
            self.ring_before(Time::MAX, sink);
        }
        result.and(self.conclude(matcher))
    }

    /// The earliest time at which [`advance_to`](Self::advance_to) has work that the matcher does not know of.
    pub fn next_deadline(&self) -> Option<Time> {
        self.next_timer().map(|(time, _)| time + cep_core::Span::from_nanos(1))
    }

    /// Tells the pairs the time, and gives any error that arose after its event had been taken.
    #[inline]
    fn conclude(&mut self, matcher: &Matcher) -> Result<(), MatchError> {
        self.advance_pairs(matcher.clock());
        self.failure.take().map_or(Ok(()), Err)
    }

    fn next_timer(&self) -> Option<(Time, usize)> {
        self.members
            .iter()
            .enumerate()
            .filter_map(|(index, member)| Some((member.runner()?.next_timer()?, index)))
            .min()
    }

    fn ring_before(&mut self, time: Time, sink: &mut dyn Sink) {
        while let Some((_, index)) = self.next_timer().filter(|(due, _)| *due < time) {
            self.run(index, sink, |runner, outlet| {
                runner.ring(outlet);
                Ok(())
            });
            self.show(None, index + 1, sink);
        }
    }

    /// Shows the symbolic patterns from `first` on an input event, if any, and the matches that follow from it.
    fn show(&mut self, input: Option<&Shared<Seen>>, first: usize, sink: &mut dyn Sink) {
        for index in first..self.members.len() {
            let Some(pattern) = self.members[index].runner().map(|runner| &runner.plan.pattern) else { continue };
            self.derived.sort_by_key(|(source, _)| *source);
            let named =
                self.derived.iter().filter(|(source, _)| pattern.inputs.contains(&self.members[*source].stand_in.name));
            let (input, named): (_, Vec<_>) =
                (input.filter(|_| pattern.sees_input), named.map(|(_, seen)| seen.clone()).collect());
            if input.is_some() || !named.is_empty() {
                self.run(index, sink, |runner, outlet| {
                    input.into_iter().try_for_each(|seen| runner.push(seen, outlet))?;
                    named.iter().try_for_each(|seen| runner.admit().and_then(|()| runner.push(seen, outlet)))
                });
            }
        }
        self.derived.clear();
    }

    fn run(
        &mut self,
        index: usize,
        sink: &mut dyn Sink,
        work: impl FnOnce(&mut Runner, &mut Outlet<'_>) -> Result<(), MatchError>,
    ) {
        let Member { role: Role::Symbolic(runner), reliability, matches, .. } = &mut self.members[index] else {
            return;
        };
        let (ids, delivers, delivers_expired) = (&self.ids, !self.count_only, self.expired);
        let mut outlet = Outlet { sink, ids, reliability, delivers, delivers_expired, matches, derived: Vec::new() };
        if let Err(error) = work(runner, &mut outlet) {
            self.failure.get_or_insert(error);
        }
        runner.state.passed_on += outlet.derived.len() as u64;
        self.derived.extend(outlet.derived.into_iter().map(|seen| (index, Shared::new(seen))));
    }
}
