//! Finds every match among one key's events by trying every way to take them.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
};

use cep_automata::syntax::{Body, Report, Selection, Shape, ShapeKind, Window};
use cep_core::{Span, Time};

use super::{
    AFTER_ALL, Given, Moment, Placed,
    evaluate::Scope,
    walk::{Move, Walk},
};

/// A pattern and all the events of one key.
pub struct Key<'a> {
    pub given: &'a Given,
    pub body: &'a Body,
    pub events: Vec<Placed>,
    /// For each event, the first one since the key last ended.
    pub born: Vec<usize>,
    /// The pattern's place in the running order.
    pub rank: usize,
    pub now: Time,
    effort: &'a Cell<u64>,
    /// The lists of events that `matches` saw expire, and when.
    pub expired: RefCell<BTreeMap<Vec<usize>, Time>>,
}

/// An event, the step that took it, and the absences crossed on the way there.
#[derive(Clone)]
pub struct Taken<'a> {
    pub at: usize,
    pub step: &'a Shape,
    pub absences: Vec<&'a Shape>,
}

#[derive(Clone)]
pub struct Found<'a> {
    pub taken: Vec<Taken<'a>>,
    /// When it is decided.
    pub finished: Moment,
    /// Whether a trailing absence fails.
    pub is_broken: bool,
    /// Of a window.
    pub bounds: Option<[Time; 2]>,
}

impl Found<'_> {
    pub fn first(&self) -> usize {
        self.taken[0].at
    }

    pub fn last(&self) -> usize {
        self.taken[self.taken.len() - 1].at
    }
}

impl<'a> Key<'a> {
    pub fn new(
        given: &'a Given,
        body: &'a Body,
        rank: usize,
        events: Vec<Placed>,
        now: Time,
        effort: &'a Cell<u64>,
    ) -> Self {
        let mut key = Self { given, body, rank, events, born: vec![0], now, effort, expired: RefCell::default() };
        for at in 1..key.events.len() {
            let before = Scope::new(&key, &[], at - 1);
            let has_ended = body.until.as_ref().is_some_and(|until| before.holds(until))
                || body.idle.as_ref().is_some_and(|idle| key.time(at) - key.time(at - 1) > idle.value);
            key.born.push(if has_ended { at } else { key.born[at - 1] });
        }
        key
    }

    pub fn time(&self, at: usize) -> Time {
        self.events[at].event.time()
    }

    /// The matches in the order of words, each shared out to the steps written earliest, and thinned by `report ends`.
    pub fn matches(&self) -> Option<Vec<Found<'a>>> {
        let selection = self.body.select.as_ref().map_or(Selection::Next, |selection| selection.value);
        let starts = self.walk(&[], |walk| walk.start(&self.body.shape, selection));
        let mut found = Vec::new();
        for at in 0..self.events.len() {
            for start in starts.iter().filter(|start| self.accepts(start, &[], at)) {
                self.take(start, &[], at, &mut found)?;
            }
        }
        // Of rivals only the first that passes is reported, and not before those ahead of it are decided.
        let is_ends = self.body.report.as_ref().is_some_and(|report| report.value == Report::Ends);
        let events = |found: &Found<'_>| found.taken.iter().map(|taken| taken.at).collect::<Vec<_>>();
        let steps = |found: &Found<'_>| found.taken.iter().map(|taken| taken.step.range.start).collect::<Vec<_>>();
        found.sort_by_cached_key(|found| (found.last(), events(found), steps(found), found.finished.clone()));
        let groups = found.chunk_by(|a, b| if is_ends { a.last() == b.last() } else { events(a) == events(b) });
        let winners = groups.filter_map(|rivals| {
            let winner = rivals.iter().position(|rival| !rival.is_broken)?;
            let finished = rivals[..=winner].iter().map(|rival| rival.finished.clone()).max()?;
            let is_pending = finished.1[0] == AFTER_ALL && finished.0 >= self.now;
            (!is_pending).then(|| Found { finished, ..rivals[winner].clone() })
        });
        let mut winners: Vec<_> = winners.collect();
        winners.sort_by_cached_key(events);
        Some(winners)
    }

    fn walk(&self, taken: &[usize], go: impl FnOnce(Walk<'a, '_>) -> Vec<Move<'a>>) -> Vec<Move<'a>> {
        let describes = |shape, from: usize| self.describes(shape, &taken[from..]);
        go(Walk { taken: taken.len(), describes: &describes, moves: Vec::new() })
    }

    /// Whether exactly these events spell a shape.
    fn describes(&self, shape: &'a Shape, events: &[usize]) -> bool {
        let mut moves = self.walk(&[], |walk| walk.start(shape, Selection::Strict));
        for (index, &at) in events.iter().enumerate() {
            let accepted = moves.iter().filter(|way| self.accepts(way, &[], at));
            let next = accepted.flat_map(|way| self.walk(&events[..=index], |walk| walk.resume(&way.point)));
            moves = next.take_while(|_| self.spend().is_some()).collect();
        }
        moves.iter().any(|way| way.step.is_none())
    }

    fn spend(&self) -> Option<()> {
        self.effort.get().checked_sub(1).map(|left| self.effort.set(left))
    }

    fn accepts(&self, way: &Move<'a>, taken: &[Taken<'a>], at: usize) -> bool {
        way.step.is_some_and(|step| match &step.value {
            ShapeKind::Step { test, .. } => Scope::new(self, taken, at).passes(test),
            _ => true,
        })
    }

    /// Takes an event, and then tries every way on.
    fn take(&self, way: &Move<'a>, before: &[Taken<'a>], at: usize, found: &mut Vec<Found<'a>>) -> Option<()> {
        let taken = [before, &[Taken { at, step: way.step?, absences: way.absences.clone() }]].concat();
        let events: Vec<_> = taken.iter().map(|taken| taken.at).collect();
        let mut open = self.walk(&events, |walk| walk.resume(&way.point));
        (0..=open.len()).try_for_each(|_| self.spend())?;
        for exit in open.iter().filter(|way| way.step.is_none()) {
            found.extend(self.finish(&taken, &exit.absences));
        }
        let (is_whole, mut end) = (open.iter().any(|way| way.step.is_none()), at);
        for next in (at + 1..self.events.len()).take_while(|&next| self.fits(events[0], next)) {
            let mut is_accepted = false;
            for way in open.iter().filter(|way| self.accepts(way, &taken, next)) {
                is_accepted = true;
                self.take(way, &taken, next, found)?;
            }
            open.retain(|way| match way.selection {
                Some(Selection::Any) => true,
                Some(Selection::Next) => !is_accepted,
                Some(Selection::Strict) | None => false,
            });
            if open.is_empty() {
                break;
            }
            end = next;
        }
        if !is_whole && let Some(time) = self.expiry(&taken, &open, end) {
            self.expired.borrow_mut().insert(events, time);
        }
        Some(())
    }

    fn fits(&self, first: usize, last: usize) -> bool {
        self.born[first] == self.born[last]
            && self.body.within.as_ref().is_none_or(|window| match window.value {
                Window::Time(span) => self.time(last) - self.time(first) <= span,
                Window::Events(count) => ((last - first) as u64) < count,
            })
    }

    fn time_window(&self) -> Option<Span> {
        if let Window::Time(span) = self.body.within.as_ref()?.value { Some(span) } else { None }
    }

    /// Judges a list of events that spells the pattern; none if it is ruled out at its last event already.
    fn finish(&self, taken: &[Taken<'a>], trailing: &[&'a Shape]) -> Option<Found<'a>> {
        let (first, last) = (taken[0].at, taken[taken.len() - 1].at);
        let scope = |at| Scope::new(self, taken, at);
        let parts = |absence: &'a Shape| match &absence.value {
            ShapeKind::Absence { test, duration } => (test, duration.as_ref().map(|span| span.value)),
            other => panic!("{other} is no absence"),
        };
        let mut is_broken = self.body.having.as_ref().is_some_and(|having| !scope(last).holds(having));
        for (test, duration) in taken[0].absences.iter().copied().map(parts) {
            let since = duration.map(|span| self.time(first) - span);
            let since = since.or(self.time_window().map(|span| self.time(last) - span)).unwrap_or(Time::MIN);
            is_broken |= (self.born[first]..first).any(|at| self.time(at) >= since && scope(at).passes(test));
        }
        for pair in taken.windows(2) {
            for (test, _) in pair[1].absences.iter().copied().map(parts) {
                is_broken |= (pair[0].at + 1..pair[1].at).any(|at| scope(at).passes(test));
            }
        }
        if is_broken {
            return None;
        }
        let mut finished = self.events[last].moment.clone();
        for (test, duration) in trailing.iter().copied().map(parts) {
            let deadline = duration.map(|span| self.time(last) + span);
            let deadline = deadline.or(self.time_window().map(|span| self.time(first) + span)).expect("a deadline");
            is_broken |= (last + 1..self.events.len()).any(|at| self.time(at) <= deadline && scope(at).passes(test));
            finished = finished.max((deadline, vec![AFTER_ALL, self.rank]));
        }
        Some(Found { taken: taken.to_vec(), finished, is_broken, bounds: None })
    }
}
