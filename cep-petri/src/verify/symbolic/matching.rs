//! Encodes that a list of events is a match, and that it is reported.

use cep_automata::automaton::{
    Absence, AbsenceSet, Guard, Link, Over, Pattern, Place, PositionId, Report, Selection, StepId, Window, Windowing,
};
use cep_core::{
    Schema, Span,
    expr::{Comparison, Expr},
};

use super::{Encoder, EventId, Purpose, Scope, Taken, Term, Trend, Unit, vocabulary::is_collection};
use crate::verify::{
    solver::{Exact, Formula, Linear},
    values::EPOCH,
};

/// The most ways through a stream that are encoded, and the most steps spent on finding them.
const MAX_RUNS: usize = 96;
const MAX_STEPS: usize = 4000;
/// No zone has had a longer day.
const LONGEST_DAY: Span = Span::from_hours(49);

/// A part of a way through an automaton, which begins and ends with an event.
#[derive(Clone)]
pub enum Stop {
    Take(EventId, PositionId),
    /// One or more events, which these steps take.
    Repeat(Vec<StepId>, Vec<Trend>),
}

/// One way for a pattern to match.
#[derive(Clone)]
pub struct Run {
    pub holds: Formula,
    pub events: Vec<EventId>,
    /// When it is decided: at its last event, its deadline or its window's closing.
    pub finish: Linear,
    /// For each [`Stop::Repeat`], how many events each step takes.
    pub repeats: Vec<Vec<Linear>>,
    taken: Vec<Taken>,
    bounds: Option<[Linear; 2]>,
}

impl Run {
    /// What `having` and `emit` see.
    pub fn scope<'s>(&'s self, pattern: &'s Pattern, stream: &'s [EventId]) -> Scope<'s> {
        Scope { pattern, stream, taken: &self.taken, event: self.last(), bounds: self.bounds.as_ref() }
    }

    pub fn last(&self) -> EventId {
        self.events[self.events.len() - 1]
    }
}

pub fn reads_look_back(pattern: &Pattern, expr: &Expr) -> bool {
    expr.contains(|part| matches!(part, Expr::Slot(slot) if matches!(pattern.slots[slot.index].over, Over::Recent(..))))
}

impl Encoder<'_> {
    /// Whether the types leave it open that a guard accepts an event.
    fn may_accept(&self, pattern: &Pattern, guard: &Guard, event: EventId) -> bool {
        match (&guard.event_type, &self.events[event].event_type) {
            (Some(wanted), Some(own)) => wanted == own,
            (Some(wanted), None) => self.purpose == Purpose::Proof || !pattern.inputs.contains(wanted),
            (None, _) => true,
        }
    }

    pub fn accepts(&mut self, guard: &Guard, scope: Scope<'_>) -> Formula {
        if !self.may_accept(scope.pattern, guard, scope.event) {
            return Formula::FALSE;
        }
        let is_of_type = guard.event_type.as_ref().and_then(|wanted| {
            let (own, wanted) = (self.field(scope.event, &Schema::TYPE.into()), self.literal(&wanted.clone().into()));
            self.compare_alike(&own, Comparison::Equal, &wanted)
        });
        let parts = [self.holds(&guard.condition, scope), is_of_type.map_or(Formula::TRUE, |it| it.is_true())];
        self.solver.all(parts)
    }

    pub fn key(&mut self, pattern: &Pattern, event: EventId) -> Vec<Term> {
        let parts = pattern.key.iter().enumerate().map(|(place, field)| match pattern.computed_key.get(place) {
            Some(computed) => self.term(computed, Scope::of(pattern, event)),
            None => self.field(event, &field.name),
        });
        parts.collect()
    }

    /// That a pattern sees an event, and under the same key as `anchor`.
    pub fn is_seen(&mut self, pattern: &Pattern, anchor: EventId, event: EventId) -> Formula {
        let own = &self.events[event];
        let is_read = match &own.event_type {
            Some(name) if own.is_match => pattern.inputs.contains(name),
            Some(name) => pattern.sees_input || pattern.inputs.contains(name),
            None => pattern.sees_input || self.purpose == Purpose::Proof,
        };
        let mut parts = vec![is_read.into()];
        for (one, other) in self.key(pattern, anchor).iter().zip(self.key(pattern, event)).filter(|_| is_read) {
            let is_same = self.compare_alike(one, Comparison::Equal, &other);
            self.is_unsound |= is_same.is_none();
            parts.push(is_same.map_or(Formula::TRUE, |it| it.is_true()));
        }
        self.solver.all(parts)
    }

    /// Encodes one way through an automaton and a stream.
    pub fn along(&mut self, pattern: &Pattern, stream: &[EventId], stops: &[Stop]) -> Run {
        let event_of = |stop: &Stop| if let Stop::Take(event, at) = *stop { Some((event, at)) } else { None };
        let (events, positions): (Vec<_>, Vec<_>) = stops.iter().filter_map(event_of).unzip();
        let (first, last) = (events[0], events[events.len() - 1]);
        let (mut parts, mut taken, mut repeats) = (Vec::new(), Vec::new(), Vec::new());
        // Each pair of neighbours, with how much had been taken at the earlier one.
        let mut hops = Vec::new();
        for (place, stop) in stops.iter().enumerate() {
            let before = place.checked_sub(1).and_then(|place| event_of(&stops[place]));
            match stop {
                &Stop::Take(event, position) => {
                    let scope = Scope { stream, taken: &taken, ..Scope::of(pattern, event) };
                    parts
                        .extend([self.accepts(pattern.guard_of(position), scope), self.is_seen(pattern, first, event)]);
                    hops.extend(before.map(|before| (before, (event, position), taken.len())));
                    taken.push(Taken::event(pattern.steps[pattern.positions[position].step].name, event));
                }
                Stop::Repeat(steps, trends) => {
                    let between = [before, event_of(&stops[place + 1])].map(|it| it.map(|(event, _)| event));
                    let steps: Vec<_> = steps.iter().map(|&step| &pattern.steps[step]).collect();
                    let (crowds, counts): (Vec<_>, Vec<_>) =
                        self.repetition(pattern, &steps, &taken, between, trends).into_iter().unzip();
                    let total = counts.iter().fold(Linear::ZERO, |total, count| &total + count);
                    parts.push(self.solver.below(&Linear::ZERO, &total));
                    taken.extend(crowds);
                    repeats.push(counts);
                }
            }
        }
        let mut run = Run { holds: Formula::TRUE, events, finish: self.time(last), repeats, taken, bounds: None };
        if let Some(windowing) = &pattern.windowing {
            parts.push(self.in_one_window(pattern, windowing, stream, &mut run));
        } else {
            let scope = run.scope(pattern, stream);
            let entries = pattern.starts.iter().filter(|link| link.to == positions[0]);
            let entries: Vec<_> = entries.map(|link| self.are_absent(link.absences, first, last, scope)).collect();
            parts.push(self.solver.any(entries));
            for (from, to, taken) in hops {
                parts.push(self.hop(from, to, Scope { taken: &run.taken[..taken], ..scope }, scope));
            }
            let exits = &pattern.positions[positions[positions.len() - 1]].exits;
            let passed: Vec<_> = exits.iter().map(|&exit| self.are_absent(exit, first, last, scope)).collect();
            parts.extend([
                self.solver.any(passed),
                self.fits(pattern, stream, &run),
                self.lasts(pattern, stream, &run),
            ]);
            let waits = exits.iter().flat_map(|exit| exit.iter()).map(|it| &pattern.absences[it]);
            let ends: Vec<_> = waits.filter_map(|absence| self.reach_of(absence, first, last, pattern)).collect();
            let ends: Vec<_> = ends.into_iter().map(|end| Term::number(end, Unit::Time)).collect();
            if let Some(Term::Number { value, .. }) = self.extreme(&ends, Comparison::AtLeast) {
                run.finish = value;
            }
        }
        parts.extend(pattern.having.as_ref().map(|having| self.holds(having, run.scope(pattern, stream))));
        run.holds = self.solver.all(parts);
        run
    }

    /// That some link between two positions lets the events between pass.
    fn hop(
        &mut self,
        (from, position): (EventId, PositionId),
        (to, next): (EventId, PositionId),
        so_far: Scope<'_>,
        finished: Scope<'_>,
    ) -> Formula {
        let (pattern, links) = (so_far.pattern, &so_far.pattern.positions[position].links);
        let mut options = Vec::new();
        for link in links.iter().filter(|link| link.to == next) {
            let (mut parts, mut is_first) = (vec![self.are_absent(link.absences, from, to, finished)], Formula::TRUE);
            for &event in so_far.stream.iter().filter(|&&it| from < it && it < to && link.selection != Selection::Any) {
                let is_seen = self.is_seen(pattern, from, event);
                let closes = |other: &Link| {
                    let is_open = if other.selection == Selection::Strict { is_first } else { Formula::TRUE };
                    let parts = [self.accepts(pattern.guard_of(other.to), so_far.at(event)), is_open];
                    self.solver.all(parts)
                };
                let closers = if link.selection == Selection::Next {
                    links.iter().map(closes).collect()
                } else {
                    vec![Formula::TRUE]
                };
                let closes = self.solver.any(closers);
                parts.push(!self.solver.all([closes, is_seen]));
                is_first = self.solver.all([is_first, !is_seen]);
            }
            options.push(self.solver.all(parts));
        }
        self.solver.any(options)
    }

    /// How far back or ahead an absence at an end of a match reaches, unless that is for ever.
    fn reach_of(&self, absence: &Absence, first: EventId, last: EventId, pattern: &Pattern) -> Option<Linear> {
        let (first, last, window) = (self.time(first), self.time(last), pattern.time_window());
        match (absence.place, absence.duration) {
            (Place::Leading, Some(span)) => Some(&first - &span.into()),
            (Place::Leading, None) => window.map(|span| &last - &span.into()),
            (Place::Trailing, Some(span)) => Some(&last + &span.into()),
            (Place::Trailing, None) => window.map(|span| &first + &span.into()),
            (Place::Inner, _) => None,
        }
    }

    /// That no event breaks these absences, which stand before `from`, between the two, or after `to`.
    fn are_absent(&mut self, absences: AbsenceSet, from: EventId, to: EventId, scope: Scope<'_>) -> Formula {
        let (pattern, mut parts) = (scope.pattern, Vec::new());
        for absence in absences.iter().map(|absence| &pattern.absences[absence]) {
            let is_there = |event: &&EventId| match absence.place {
                Place::Leading => **event < from,
                Place::Inner => from < **event && **event < to,
                Place::Trailing => to < **event,
            };
            let events: Vec<_> = scope.stream.iter().filter(is_there).copied().collect();
            let mut events: Vec<_> = events.into_iter().map(|it| (it, self.is_seen(pattern, from, it))).collect();
            // What the first event looks back on came before it.
            let is_plain = absence.place == Place::Leading && !reads_look_back(pattern, &absence.guard.condition);
            let behind = self.look_backs.iter().filter(|it| it.event == from && is_plain);
            for crowd in behind.map(|look_back| look_back.crowd).collect::<Vec<_>>() {
                events.push((self.last_member(crowd, pattern), self.crowds[crowd].is_peopled));
            }
            let reach = self.reach_of(absence, from, to, pattern);
            for (event, is_seen) in events {
                let how = if absence.place == Place::Leading { Comparison::AtLeast } else { Comparison::AtMost };
                let is_near =
                    reach.as_ref().map_or(Formula::TRUE, |it| self.solver.compare(&self.time(event), how, it));
                let breaks = [self.accepts(&absence.guard, scope.at(event)), is_near, is_seen];
                parts.push(!self.solver.all(breaks));
            }
        }
        self.solver.all(parts)
    }

    /// That a run is within a pattern's `within`.
    pub fn fits(&mut self, pattern: &Pattern, stream: &[EventId], run: &Run) -> Formula {
        let (first, last) = (run.events[0], run.last());
        match pattern.window {
            None => Formula::TRUE,
            Some(Window::Time(span)) => self.solver.at_most(&(&self.time(last) - &self.time(first)), &span.into()),
            Some(Window::Events(most)) => {
                let mut count = run.repeats.iter().flatten().fold(Linear::ZERO, |total, count| &total + count);
                for &event in stream.iter().filter(|event| (first..=last).contains(event)) {
                    let counts =
                        if run.events.contains(&event) { Formula::TRUE } else { self.is_seen(pattern, first, event) };
                    count = &count + &self.choose_number(counts, &self.events[event].copies.into(), &Linear::ZERO);
                }
                self.solver.at_most(&count, &Exact::whole(most.into()).into())
            }
        }
    }

    /// That neither `until` nor `idle` ends the key during a run.
    fn lasts(&mut self, pattern: &Pattern, stream: &[EventId], run: &Run) -> Formula {
        let (first, last, mut parts) = (run.events[0], run.last(), Vec::new());
        // Events that a proof knows nothing of can keep the key alive, unless there can be none.
        let is_whole = self.purpose != Purpose::Proof
            || run.repeats.is_empty() && pattern.links().all(|link| link.selection == Selection::Strict);
        let mut heard = self.time(first);
        for &event in stream.iter().filter(|event| (first..=last).contains(event)) {
            if pattern.until.is_none() && pattern.idle.is_none() {
                break;
            }
            let is_seen = if run.events.contains(&event) { Formula::TRUE } else { self.is_seen(pattern, first, event) };
            if let Some(until) = pattern.until.as_ref().filter(|_| event != last) {
                let ends = [self.holds(until, Scope::of(pattern, event)), is_seen];
                parts.push(!self.solver.all(ends));
            }
            if let Some(idle) = pattern.idle.filter(|_| is_whole) {
                parts.push(self.solver.at_most(&(&self.time(event) - &heard), &idle.into()));
                heard = self.choose_number(is_seen, &self.time(event), &heard);
            }
        }
        self.solver.all(parts)
    }

    /// That a run's events are all those of one window, whose bounds and closing it is given.
    fn in_one_window(
        &mut self,
        pattern: &Pattern,
        windowing: &Windowing,
        stream: &[EventId],
        run: &mut Run,
    ) -> Formula {
        let (first, last, mut parts) = (self.time(run.events[0]), self.time(run.last()), Vec::new());
        let (hop, length) = match *windowing {
            Windowing::Every { hop, length } => (hop, length),
            Windowing::Days(_) => (Span::from_days(1), Span::from_days(1)),
            Windowing::Sessions(gap) => (gap, gap),
        };
        let (bounds, reach) = if !windowing.is_fixed() {
            let steps = run.repeats.iter().flatten().fold(Linear::from(1), |total, count| &total + count);
            for pair in run.events.windows(2) {
                let gap = &self.time(pair[1]) - &self.time(pair[0]);
                parts.push(self.solver.at_most(&gap, &(&steps * Exact::seconds(hop))));
            }
            run.finish = &last + &hop.into();
            ([first.clone(), last], [&first - &hop.into(), run.finish.clone()])
        } else {
            let (start, end);
            if self.purpose == Purpose::Proof {
                [start, end] = [(); 2].map(|()| self.solver.number(0.0, false));
                let lengths =
                    if matches!(windowing, Windowing::Days(_)) { [Span::ZERO, LONGEST_DAY] } else { [length; 2] };
                self.assert_between(Formula::TRUE, &lengths[0].into(), &(&end - &start), &lengths[1].into());
                parts.push(self.solver.at_most(&start, &first));
            } else {
                // It is the last to begin by the first event.
                let origin = Linear::from(windowing.end_after(EPOCH) - length - EPOCH);
                start = &origin + &(&self.solver.number(0.0, true) * Exact::seconds(hop));
                end = &start + &length.into();
                let is_last = [self.solver.at_most(&start, &first), self.solver.below(&first, &(&start + &hop.into()))];
                self.solver.prefer(&first, &start, 8.0);
                is_last.into_iter().for_each(|fact| self.solver.assert(fact));
            }
            // The result of another window counts just before its time.
            let how = if pattern.follows_window { Comparison::AtMost } else { Comparison::Less };
            parts.push(self.solver.compare(&last, how, &end));
            run.finish = end.clone();
            ([start.clone(), end.clone()], [start, end])
        };
        for &event in stream.iter().filter(|event| !run.events.contains(event)) {
            let is_in = [
                self.accepts(pattern.guard_of(0), Scope::of(pattern, event)),
                self.solver.at_most(&reach[0], &self.time(event)),
                self.solver.at_most(&self.time(event), &reach[1]),
                self.is_seen(pattern, run.events[0], event),
            ];
            parts.push(!self.solver.all(is_in));
        }
        run.bounds = Some(bounds);
        self.solver.all(parts)
    }

    /// Every way for a pattern to match in a stream, or `only` on these events. `None` if there are too many.
    pub fn runs(&mut self, pattern: &Pattern, stream: &[EventId], only: Option<&[EventId]>) -> Option<Vec<Run>> {
        let events = only.unwrap_or(stream);
        let (mut stack, mut ways, mut steps) = (vec![Vec::<(usize, PositionId)>::new()], Vec::new(), 0..MAX_STEPS);
        while let Some(way) = stack.pop() {
            steps.next().filter(|_| ways.len() <= MAX_RUNS)?;
            let (from, links) =
                way.last().map_or((0, &pattern.starts), |&(at, position)| (at + 1, &pattern.positions[position].links));
            let mut onward: Vec<_> =
                links.iter().map(|link| link.to).chain(pattern.windowing.as_ref().map(|_| 0)).collect();
            onward.sort_unstable();
            onward.dedup();
            for at in (from..events.len()).take(if only.is_some() { 1 } else { usize::MAX }) {
                let open = onward.iter().filter(|&&to| self.may_accept(pattern, pattern.guard_of(to), events[at]));
                stack.extend(open.map(|&to| [&way[..], &[(at, to)]].concat()));
            }
            let can_end = way.last().is_some_and(|&(_, position)| !pattern.positions[position].exits.is_empty());
            ways.extend((can_end && (only.is_none() || from == events.len())).then_some(way));
        }
        let stops = |way: &Vec<(usize, _)>| way.iter().map(|&(at, to)| Stop::Take(events[at], to)).collect::<Vec<_>>();
        let runs = ways.iter().map(|way| self.along(pattern, stream, &stops(way)));
        Some(runs.filter(|run| run.holds != Formula::FALSE).collect())
    }

    /// Makes each run hold only if `report` and `throttle` let it through, given that there are no others.
    pub fn keep_reported(&mut self, pattern: &Pattern, runs: &mut [Run]) {
        let by_end = |runs: &mut [Run]| runs.sort_by(|a, b| (a.last(), &a.events).cmp(&(b.last(), &b.events)));
        by_end(runs);
        if pattern.report == Report::Longest {
            runs.sort_by_key(|run| (run.events[0], std::cmp::Reverse(run.last())));
        }
        self.thin(pattern, runs, |_, earlier, run| match pattern.report {
            Report::All => Formula::FALSE,
            Report::Ends => (earlier.last() == run.last()).into(),
            Report::Earliest | Report::Longest => (earlier.last() >= run.events[0]).into(),
        });
        if let Some(throttle) = pattern.throttle {
            by_end(runs);
            self.thin(pattern, runs, |own, earlier, run| {
                own.solver.below(&(&run.finish - &earlier.finish), &throttle.into())
            });
        }
    }

    /// Drops each run that an earlier one of its key, which is kept, `blocks`.
    fn thin(&mut self, pattern: &Pattern, runs: &mut [Run], blocks: impl Fn(&mut Self, &Run, &Run) -> Formula) {
        for index in 0..runs.len() {
            let (run, mut parts) = (&runs[index], vec![runs[index].holds]);
            for earlier in &runs[..index] {
                let blocks = blocks(self, earlier, run);
                if blocks != Formula::FALSE {
                    let is_rival = [earlier.holds, blocks, self.is_seen(pattern, run.events[0], earlier.events[0])];
                    parts.push(!self.solver.all(is_rival));
                }
            }
            runs[index].holds = self.solver.all(parts);
        }
    }

    /// That an event has the fields that a run's match gives it, as far as their kinds agree.
    pub fn is_made_by(&mut self, event: EventId, pattern: &Pattern, stream: &[EventId], run: &Run) -> Formula {
        let names = pattern.key.iter().map(|field| &field.name);
        let mut fields: Vec<_> = names.zip(self.key(pattern, run.events[0])).collect();
        let is_list = |it: &Expr| matches!(it, Expr::Slot(slot) if is_collection(pattern.slots[slot.index].aggregate));
        for (name, value) in pattern.emit.iter().filter(|(_, value)| !value.contains(is_list)) {
            self.ignores_rounding |= !matches!(value, Expr::Field(_));
            fields.push((name, self.term(value, run.scope(pattern, stream))));
        }
        let parts = fields.iter().filter_map(|(name, value)| {
            let own = self.field(event, name);
            self.are_alike(&own, value)
        });
        let parts: Vec<_> = parts.collect();
        self.solver.all(parts)
    }
}
