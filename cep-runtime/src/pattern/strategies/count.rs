//! Counts matches without listing them. Lists of events that have the same start and leave the
//! automaton at the same set of states are one tally, and the sets are numbered as they are met.

use cep_automata::{
    automaton::AbsenceSet,
    plan::{ALL_OPEN, Edge, Horizon, Open, Plan, Start, still_open},
};
use cep_core::Time;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Strategy;
use crate::{
    pattern::{context::Context, report::Reporter},
    state::{
        entry::Entry,
        moves,
        store::{Collector, Store},
    },
};

/// Below this many sets and masks, a sweep leaves the tables alone.
const SMALL_TABLES: usize = 1024;

/// A sorted set of states: each a position, its open links and its broken absences.
type Subset = Vec<(u32, Open, AbsenceSet)>;
type SubsetId = u32;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tally {
    count: u128,
    start: Start,
    subset: SubsetId,
}

/// What an event does to the lists at one subset.
#[derive(Clone, Copy, Debug, Default)]
struct Move {
    /// Where those that pass it over go, if they can go on.
    passing: Option<SubsetId>,
    /// Where those that take it go.
    taking: Option<SubsetId>,
    finishes: bool,
}

/// The moves that are known for one mask.
#[derive(Clone, Debug, Default)]
struct Moves {
    start: Option<Move>,
    from: Vec<Option<Move>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Subsets {
    all: Vec<Subset>,
    #[serde(skip)]
    ids: HashMap<Subset, SubsetId>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Count {
    subsets: Subsets,
    #[serde(skip)]
    moves: HashMap<u64, Moves>,
    #[serde(skip)]
    next: Tallies,
}

/// Tallies being built up, in order of start.
#[derive(Clone, Debug, Default)]
struct Tallies {
    list: Vec<Tally>,
    /// For each subset, where in `list` its newest tally may be.
    newest: Vec<usize>,
}

impl Tallies {
    #[inline]
    fn add(&mut self, start: Start, subset: Option<SubsetId>, count: u128) {
        let Some(subset) = subset else { return };
        if self.newest.len() <= subset as usize {
            self.newest.resize(subset as usize + 1, 0);
        }
        let newest = &mut self.newest[subset as usize];
        match self.list.get_mut(*newest) {
            Some(same) if (same.subset == subset) & (same.start.seq == start.seq) => {
                same.count = same.count.saturating_add(count)
            }
            _ => {
                *newest = self.list.len();
                self.list.push(Tally { count, start, subset });
            }
        }
    }
}

impl Subsets {
    fn id(&mut self, mut subset: Subset) -> Option<SubsetId> {
        subset.sort_unstable();
        subset.dedup();
        (!subset.is_empty()).then(|| {
            *self.ids.entry(subset).or_insert_with_key(|subset| {
                self.all.push(subset.clone());
                self.all.len() as u32 - 1
            })
        })
    }

    /// The move of taking an event by these links.
    fn take<'a>(&mut self, plan: &Plan, edges: impl Iterator<Item = &'a Edge>) -> Move {
        let reached: Vec<_> = edges.map(|edge| (edge.to, &plan.nfa.states[edge.to as usize])).collect();
        let going_on = reached.iter().filter(|(_, nfa_state)| !nfa_state.edges.is_empty());
        let taking = self.id(going_on.map(|&(position, _)| (position, ALL_OPEN, AbsenceSet::EMPTY)).collect());
        Move { passing: None, taking, finishes: reached.iter().any(|(_, nfa_state)| nfa_state.is_final) }
    }

    #[cold]
    fn work_out(&mut self, context: Context<'_>, from: SubsetId, now: &Entry) -> Move {
        let (mut taken, mut passing) = (Vec::new(), Vec::new());
        for &(position, open, broken) in &self.all[from as usize] {
            let nfa_state = &context.plan.nfa.states[position as usize];
            let accepting =
                nfa_state.edges.iter().filter(|edge| open & edge.selection != 0 && now.mask & edge.bit != 0);
            taken.extend(accepting.clone().filter(|edge| edge.absences.0 & broken.0 == 0));
            let open = still_open(open, accepting.count() > 0);
            let broken = AbsenceSet(broken.0 | context.broken_by(nfa_state.guarded_by, now, &[]).0);
            passing.extend(nfa_state.can_go_on(open, broken).then_some((position, open, broken)));
        }
        Move { passing: self.id(passing), ..self.take(context.plan, taken.into_iter()) }
    }
}

impl Strategy for Count {
    type State = Vec<Tally>;

    fn prepare(&mut self, _: &Plan) {
        self.subsets.ids = self.subsets.all.iter().cloned().zip(0..).collect();
    }

    fn take(&mut self, _: &mut Vec<Tally>, _: &Entry, _: Horizon, _: Context<'_>) -> bool {
        true
    }

    #[inline]
    fn report(&mut self, tallies: &mut Vec<Tally>, now: &Entry, horizon: Horizon, reporter: &mut Reporter<'_, '_>) {
        let (context, plan) = (reporter.context, reporter.context.plan);
        let known_before = self.subsets.all.len() + self.moves.len();
        let moves = self.moves.entry(now.mask).or_default();
        if moves.from.len() < self.subsets.all.len() {
            reporter.ledger.growth += self.subsets.all.len() - moves.from.len();
            moves.from.resize(self.subsets.all.len(), None);
        }
        self.next.list.clear();
        for tally in tallies.iter().filter(|tally| horizon.admits(tally.start)) {
            let step = *moves.from[tally.subset as usize]
                .get_or_insert_with(|| self.subsets.work_out(context, tally.subset, now));
            self.next.add(tally.start, step.passing, tally.count);
            self.next.add(tally.start, step.taking, tally.count);
            if step.finishes {
                reporter.offer_count(tally.start, now, tally.count);
            }
        }
        if now.mask & plan.bits.starts != 0 {
            let mut work_out =
                || self.subsets.take(plan, plan.nfa.starts.iter().filter(|edge| context.may_start(edge, now)));
            // Leading absences make a start depend on more than the event.
            let step =
                if plan.absences.early.is_empty() { *moves.start.get_or_insert_with(work_out) } else { work_out() };
            // With no window, starts need not be told apart.
            let shared_start =
                self.next.list.first().filter(|_| plan.pattern.window.is_none()).map(|tally| tally.start);
            self.next.add(shared_start.unwrap_or(now.start()), step.taking, 1);
            if step.finishes {
                reporter.offer_count(now.start(), now, 1);
            }
        }
        reporter.ledger.growth +=
            self.next.list.len().saturating_sub(tallies.len()) + self.subsets.all.len() + self.moves.len()
                - known_before;
        tallies.clone_from(&self.next.list);
    }

    #[inline]
    fn listens(&self, plan: &Plan, tallies: &Vec<Tally>) -> u64 {
        if tallies.is_empty() { 0 } else { plan.bits.moving }
    }

    fn starts(&self, _: &Plan, tallies: &Vec<Tally>, visit: impl FnMut(Start)) {
        tallies.iter().map(|tally| tally.start).for_each(visit);
    }

    fn retain(&self, _: &Plan, tallies: &mut Vec<Tally>, keep: impl Fn(Start) -> bool) {
        tallies.retain(|tally| keep(tally.start));
    }

    fn sweep<'a>(&mut self, states: impl Iterator<Item = &'a mut Vec<Tally>>, _: &mut Collector) -> usize {
        if self.subsets.all.len() + self.moves.len() > SMALL_TABLES {
            let old = std::mem::take(&mut self.subsets);
            self.moves.clear();
            for tally in states.flatten() {
                tally.subset = self.subsets.id(old.all[tally.subset as usize].clone()).unwrap_or(0);
            }
        }
        0
    }

    fn renumber(&mut self, tallies: &mut Vec<Tally>, visit: &mut dyn FnMut(Time, &mut u64)) {
        tallies.iter_mut().for_each(|tally| visit(tally.start.time, &mut tally.start.seq));
    }

    fn append(tallies: &mut Vec<Tally>, other: Vec<Tally>) {
        tallies.extend(other);
        tallies.sort_by_key(|tally| tally.start.seq);
    }

    fn absorb<'a>(&mut self, other: Self, states: impl Iterator<Item = &'a mut Vec<Tally>>, _: &moves::Moves) {
        for tally in states.flatten() {
            tally.subset = self.subsets.id(other.subsets.all[tally.subset as usize].clone()).unwrap_or(0);
        }
    }

    fn is_sound<'a>(&self, plan: &Plan, _: &Store, states: impl Iterator<Item = &'a Vec<Tally>>) -> bool {
        let fits = |subset: &Subset| {
            !subset.is_empty() && subset.iter().all(|nfa_state| (nfa_state.0 as usize) < plan.nfa.states.len())
        };
        self.subsets.all.iter().all(fits)
            && states.flatten().all(|tally| (tally.subset as usize) < self.subsets.all.len())
    }
}
