//! Counts the matches of `select any` within a window. A key logs the window's events at two words each, and an event
//! that can end a match counts the paths that lead to it, going back through the log.

use cep_automata::{
    automaton::set_bits,
    plan::{EVERY, Horizon, MAX_RECOUNTED_PREDICATES, Plan, Start},
};
use cep_core::{Time, prefetch};
use serde::{Deserialize, Serialize};

use super::Strategy;
use crate::{
    pattern::{context::Context, report::Reporter},
    state::{
        entry::Entry,
        moves::Moves,
        store::{Collector, Store},
    },
};

/// So many counts fit in the processor's registers.
const FEW: usize = 4;

/// A set of positions.
type Set = u64;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Logged {
    time: Time,
    /// Its position among the key's events, above the byte of its predicates.
    seq_and_mask: u64,
}

impl Logged {
    #[inline]
    fn start(self) -> Start {
        Start { time: self.time, seq: self.seq_and_mask >> MAX_RECOUNTED_PREDICATES }
    }

    #[inline]
    fn predicates(self) -> usize {
        usize::from(self.seq_and_mask as u8)
    }

    /// As much of the event as is left.
    pub fn entry(self) -> Entry {
        Entry { time: self.time, seq: self.start().seq, mask: self.predicates() as u64 | EVERY, event: u32::MAX }
    }

    fn opens(self, plan: &Plan) -> bool {
        (self.predicates() as u64 | EVERY) & plan.bits.opens != 0
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Recount {
    #[serde(skip)]
    links: Links,
    /// The matches that the current event ends.
    #[serde(skip)]
    finished: u128,
}

#[derive(Clone, Debug, Default)]
struct Links {
    starts: Set,
    finals: Set,
    /// By position.
    follow: Vec<Set>,
    /// By an event's mask, the positions that take it.
    accepting: Vec<Set>,
    /// If there are few positions: by an event's mask, `[to][from]` is all ones where `from` takes it and leads to `to`.
    matrices: Vec<[[u64; FEW]; FEW]>,
}

/// All ones if the set holds the position, and else zero.
#[inline]
fn word(set: Set, position: usize) -> u64 {
    (set >> position & 1).wrapping_neg()
}

impl Links {
    fn new(plan: &Plan) -> Self {
        let set_of =
            |holds: &dyn Fn(usize) -> bool| (0..plan.nfa.states.len()).map(|at| u64::from(holds(at)) << at).sum();
        let takes = |predicates: u64, at: usize| {
            (predicates | EVERY) & plan.checks.steps[plan.pattern.positions[at].step].bit != 0
        };
        let follow: Vec<Set> = plan
            .nfa
            .states
            .iter()
            .map(|nfa_state| nfa_state.edges.iter().fold(0, |set, edge| set | 1 << edge.to))
            .collect();
        let accepting: Vec<Set> =
            (0..1 << MAX_RECOUNTED_PREDICATES).map(|predicates| set_of(&|at| takes(predicates, at))).collect();
        let matrix = |&taking: &Set| {
            let onward = |from: usize| follow.get(from).map_or(0, |set| set & word(taking, from));
            std::array::from_fn(|to| std::array::from_fn(|from| word(onward(from), to)))
        };
        Self {
            starts: plan.nfa.starts.iter().fold(0, |set, edge| set | 1 << edge.to),
            finals: set_of(&|at| plan.nfa.states[at].is_final),
            matrices: accepting.iter().filter(|_| follow.len() <= FEW).map(matrix).collect(),
            follow,
            accepting,
        }
    }

    /// Counts the matches that `last` ends. For each position it keeps how many lists of the events visited so far
    /// begin there and end at `last`; the pattern is unambiguous, so no list is counted twice.
    #[inline]
    fn count(&self, log: &[Logged], last: Logged, horizon: Horizon) -> u128 {
        let ending = self.accepting[last.predicates()] & self.finals;
        let window = log.iter().rev().take_while(|event| horizon.admits(event.start()));
        // Fewer than 64 events cannot make more lists than a word counts.
        let Some(matrices) =
            self.matrices.first_chunk::<{ 1 << MAX_RECOUNTED_PREDICATES }>().filter(|_| log.len() < 64)
        else {
            return self.count_many(window, ending);
        };
        let mut lists: [u64; FEW] = std::array::from_fn(|at| ending >> at & 1);
        for event in window {
            for (onward, leading_there) in lists.into_iter().zip(&matrices[event.predicates()]) {
                lists = std::array::from_fn(|from| lists[from].wrapping_add(onward & leading_there[from]));
            }
        }
        (0..FEW).map(|at| u128::from(lists[at] & word(self.starts, at))).sum()
    }

    #[inline(never)]
    fn count_many<'a>(&self, window: impl Iterator<Item = &'a Logged>, ending: Set) -> u128 {
        let sum = |lists: &[u128], set| set_bits(set).fold(0_u128, |all, at| all.saturating_add(lists[at]));
        let mut lists: Vec<u128> = (0..self.follow.len()).map(|at| (ending >> at & 1).into()).collect();
        let mut added = Vec::new();
        for event in window {
            added.extend(set_bits(self.accepting[event.predicates()]).map(|at| (at, sum(&lists, self.follow[at]))));
            added.drain(..).for_each(|(at, more)| lists[at] = lists[at].saturating_add(more));
        }
        sum(&lists, self.starts)
    }
}

fn trim(log: &mut Vec<Logged>, plan: &Plan, keep: impl Fn(Start) -> bool) {
    super::trim_log(log, |event| event.opens(plan) & keep(event.start()));
}

impl Strategy for Recount {
    type State = Vec<Logged>;

    fn prepare(&mut self, plan: &Plan) {
        self.links = Links::new(plan);
    }

    #[inline(always)]
    fn take(&mut self, log: &mut Vec<Logged>, now: &Entry, horizon: Horizon, context: Context<'_>) -> bool {
        let (plan, predicates) = (context.plan, u64::from(now.mask as u8));
        let event = Logged { time: now.time, seq_and_mask: now.seq << MAX_RECOUNTED_PREDICATES | predicates };
        let may_finish = now.mask & plan.bits.finals != 0;
        if may_finish {
            self.finished = self.links.count(log, event, horizon);
        }
        if now.mask & if log.is_empty() { plan.bits.opens } else { plan.bits.logged } != 0 {
            if log.len() == log.capacity() {
                trim(log, plan, |start| horizon.admits(start));
                log.reserve(log.len());
            }
            log.push(event);
        }
        may_finish
    }

    #[inline]
    fn counted(&self) -> Option<u128> {
        Some(self.finished)
    }

    fn report(&mut self, _: &mut Vec<Logged>, _: &Entry, _: Horizon, reporter: &mut Reporter<'_, '_>) {
        reporter.count(self.finished);
    }

    #[inline]
    fn prefetch(log: &Vec<Logged>) {
        prefetch(log.as_ptr_range().end);
    }

    #[inline]
    fn listens(&self, plan: &Plan, log: &Vec<Logged>) -> u64 {
        if log.is_empty() { 0 } else { plan.bits.steps }
    }

    fn starts(&self, plan: &Plan, log: &Vec<Logged>, visit: impl FnMut(Start)) {
        log.iter().filter(|event| event.opens(plan)).map(|event| event.start()).for_each(visit);
    }

    fn retain(&self, plan: &Plan, log: &mut Vec<Logged>, keep: impl Fn(Start) -> bool) {
        trim(log, plan, keep);
    }

    fn sweep<'a>(&mut self, logs: impl Iterator<Item = &'a mut Vec<Logged>>, _: &mut Collector) -> usize {
        logs.map(|log| log.len()).sum()
    }

    fn renumber(&mut self, log: &mut Vec<Logged>, visit: &mut dyn FnMut(Time, &mut u64)) {
        for event in log {
            let mut seq = event.start().seq;
            visit(event.time, &mut seq);
            event.seq_and_mask = seq << MAX_RECOUNTED_PREDICATES | event.predicates() as u64;
        }
    }

    fn append(log: &mut Vec<Logged>, other: Vec<Logged>) {
        log.extend(other);
        log.sort_by_key(|event| event.seq_and_mask);
    }

    fn absorb<'a>(&mut self, _: Self, _: impl Iterator<Item = &'a mut Vec<Logged>>, _: &Moves) {}

    fn is_sound<'a>(&self, _: &Plan, _: &Store, _: impl Iterator<Item = &'a Vec<Logged>>) -> bool {
        true
    }
}
