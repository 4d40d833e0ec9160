//! The breadth-first loop: expand a batch of markings, then insert all their successors.

use cep_core::Listener;

use super::enabling::Enabling;
use super::packing::Packing;
use super::store::{self, MarkingStore};
use super::stubborn::Stubborn;
use super::{Checker, SearchError, SearchLimit, SearchProgress, StateSpace};
use crate::net::{Net, PlaceId, TransitionId};

/// Successors gathered before they are inserted: enough for their cache misses to overlap.
const BATCH: usize = 192;
/// Markings expanded between reports of progress.
const REPORT_EVERY: usize = 1 << 14;
/// What is looked for may lie near the start of an unbounded net, so look this far regardless.
const PATIENCE: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SearchGoal {
    Everything,
    Deadlock,
    Marked(PlaceId),
}

pub(super) struct MarkingSearch<'a> {
    net: &'a Net,
    goal: SearchGoal,
    listener: &'a Listener<SearchProgress>,
    packing: Packing,
    store: MarkingStore,
    stubborn: Option<Stubborn<'a>>,
    /// The marking being expanded, packed and unpacked.
    current: Vec<u64>,
    enabling: Enabling,
    firing: Vec<u32>,
    /// Successors not yet inserted, end to end, and the state that each came from.
    successors: Vec<u64>,
    parents: Vec<u32>,
    hashes: Vec<u64>,
    space: StateSpace,
}

impl<'a> MarkingSearch<'a> {
    pub(super) fn new(&Checker { net, limits, ref listener }: &'a Checker<'a>, goal: SearchGoal) -> Self {
        let packing = Packing::narrowest(net);
        let mut initial = vec![0; packing.stride()];
        packing.pack(net.initial_marking().iter().copied(), &mut initial);
        Self {
            net,
            goal,
            listener,
            store: MarkingStore::new(packing.stride(), limits),
            stubborn: (goal == SearchGoal::Deadlock).then(|| Stubborn::new(net)),
            current: vec![0; packing.stride()],
            packing,
            enabling: Enabling::new(net),
            firing: Vec::new(),
            successors: initial,
            parents: vec![0],
            hashes: Vec::new(),
            space: StateSpace::default(),
        }
    }

    /// The figures of what was explored, and a path to the goal if that was reached.
    pub(super) fn run(mut self) -> Result<(StateSpace, Option<Vec<TransitionId>>), SearchError> {
        let mut state = 0;
        let witness = loop {
            if state == self.store.len() || self.parents.len() >= BATCH {
                self.flush()?;
                if state == self.store.len() {
                    break None;
                }
            }
            self.visit(state);
            let reached = match self.goal {
                SearchGoal::Everything => false,
                SearchGoal::Deadlock => self.firing.is_empty(),
                SearchGoal::Marked(place) => self.enabling.tokens().get(place.index()) > Some(&0),
            };
            if reached {
                break Some(self.firings(&self.store.path_to(state)));
            }
            if self.firing.is_empty() {
                self.space.dead_markings += 1;
                if self.space.deadlock.is_none() {
                    self.space.deadlock = Some(self.firings(&self.store.path_to(state)));
                }
            }
            while let Err(transition) = self.expand(state) {
                self.widen(state, transition)?;
            }
            state += 1;
            if state % REPORT_EVERY == 0 {
                self.report(state)?;
            }
        };
        self.space.states = self.store.len() as u64;
        self.space.memory = self.store.bytes();
        Ok((self.space, witness))
    }

    /// Makes `state` the current marking, and lists the transitions to fire in it.
    fn visit(&mut self, state: usize) {
        let (marking, space) = (self.store.marking(state), &mut self.space);
        self.packing.diff(&self.current, marking, |place, tokens| {
            space.max_tokens_in_place = space.max_tokens_in_place.max(tokens);
            self.enabling.set(place, tokens);
        });
        self.current.copy_from_slice(marking);
        space.max_tokens_per_marking = space.max_tokens_per_marking.max(self.enabling.total());
        self.enabling.list(&mut self.firing);
        space.edges += self.firing.len() as u64;
        if let Some(stubborn) = &mut self.stubborn {
            stubborn.reduce(&self.enabling, &mut self.firing);
        }
    }

    /// Queues the current marking's successors, or fails with a transition that overflows a field.
    fn expand(&mut self, state: usize) -> Result<(), TransitionId> {
        for &transition in &self.firing {
            let start = self.successors.len();
            self.successors.extend(self.current.iter().copied());
            if !self.packing.fire(transition as usize, &mut self.successors[start..]) {
                self.successors.truncate(start);
                return Err(TransitionId(transition));
            }
            self.parents.push(state as u32);
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), SearchError> {
        let successors = self.successors.chunks_exact(self.current.len());
        self.hashes.clear();
        self.hashes.extend(successors.clone().map(store::hash));
        self.store.warm(&self.hashes);
        for ((marking, &hash), &parent) in successors.zip(&self.hashes).zip(&self.parents) {
            if let Err(limit) = self.store.insert(marking, hash, parent) {
                return Err(self.stopped(limit));
            }
        }
        self.successors.clear();
        self.parents.clear();
        Ok(())
    }

    /// Makes room for the marking that `transition` leads to from the current one.
    #[cold]
    fn widen(&mut self, state: usize, transition: TransitionId) -> Result<(), SearchError> {
        self.flush()?;
        let Some(next) = self.net.fire(self.enabling.tokens(), transition) else {
            let tokens = |place: PlaceId| i64::from(self.enabling.tokens()[place.index()]);
            let effect = self.net.transitions[transition.index()].effect();
            let fullest = effect.iter().max_by_key(|&&(place, change)| tokens(place) + change);
            let place = fullest.map_or("", |&(place, _)| self.net.place_name(place)).to_owned();
            return Err(self.pump(state).unwrap_or(SearchError::TokenOverflow { place }));
        };
        self.check_bounded(state)?;
        let wider = self.packing.widened(self.net, &next);
        let convert = |old: &[u64], new: &mut [u64]| wider.pack(self.packing.unpack(old), new);
        self.store.repack(wider.stride(), convert).map_err(|limit| self.stopped(limit))?;
        self.current = self.store.marking(state).to_vec();
        self.packing = wider;
        Ok(())
    }

    fn report(&mut self, expanded: usize) -> Result<(), SearchError> {
        let states = self.store.len() as u64;
        let waiting = states - expanded as u64;
        if self.listener.tell(SearchProgress { states, waiting, memory: self.store.bytes() }).is_break() {
            return Err(SearchError::Cancelled);
        }
        if expanded.is_power_of_two() { self.check_bounded(expanded - 1) } else { Ok(()) }
    }

    fn stopped(&self, limit: SearchLimit) -> SearchError {
        let states = self.store.len();
        let pump = states.checked_sub(1).and_then(|last| self.pump(last));
        pump.unwrap_or(SearchError::LimitReached { limit, states: states as u64 })
    }

    fn check_bounded(&self, state: usize) -> Result<(), SearchError> {
        if self.goal != SearchGoal::Everything && self.store.len() < PATIENCE {
            return Ok(());
        }
        self.pump(state).map_or(Ok(()), Err)
    }

    /// Karp and Miller's test: if a marking covers one of its ancestors, the firings between the
    /// two can repeat for ever. It runs only when a field or the search has doubled in size, on a
    /// sample of the markings that lead to `state`, since a path may pump first and drain later.
    fn pump(&self, state: usize) -> Option<SearchError> {
        let path = self.store.path_to(state);
        let tokens = |at: usize| self.packing.unpack(self.store.marking(path[at]));
        let mut ends = (1..path.len()).rev().step_by(path.len() / 32 + 1).rev();
        let (start, end) = ends.find_map(|end| {
            let covered = |&start: &usize| tokens(start).zip(tokens(end)).all(|(a, b)| a <= b);
            Some(((0..end).rfind(covered)?, end))
        })?;
        let place = tokens(start).zip(tokens(end)).position(|(a, b)| a < b)?;
        Some(SearchError::Unbounded {
            place: self.net.place_name(PlaceId(place as u32)).to_owned(),
            stem: self.firings(&path[..=start]),
            cycle: self.firings(&path[start..=end]),
        })
    }

    /// The transitions along a path. Finding them again saves storing one with every marking.
    fn firings(&self, path: &[usize]) -> Vec<TransitionId> {
        let step = |pair: &[usize]| {
            let before: Vec<u32> = self.packing.unpack(self.store.marking(pair[0])).collect();
            let after = Some(self.packing.unpack(self.store.marking(pair[1])).collect());
            let enabled =
                |&t: &TransitionId| self.net.inputs(t).iter().all(|&(place, weight)| before[place.index()] >= weight);
            self.net.transitions().filter(enabled).find(|&t| self.net.fire(&before, t) == after)
        };
        path.windows(2).filter_map(step).collect()
    }
}
