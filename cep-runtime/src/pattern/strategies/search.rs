//! Runs `select any` with conditions across events. As in the shared way, events are logged once;
//! an event that may finish a match starts a depth-first search that remembers its dead ends.

use cep_automata::{
    automaton::{AbsenceSet, Place},
    plan::{ALL_OPEN, Edge, Horizon, Open, Plan, Start, still_open, text_mask},
};
use cep_core::{Time, Value};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::{
    Strategy, opens,
    shared::{finish_with, log_event},
    trails::{EMPTY, TrailId, Trails},
    trim_log,
};
use crate::{
    Limit,
    pattern::{
        buckets::{Buckets, JoinValue},
        context::Context,
        report::{Demand, Reporter},
    },
    state::{
        entry::{Entry, Taken},
        moves::Moves,
        store::{Collector, Store},
    },
};

/// Past this many dead ends, no more are remembered.
const REMEMBERED_DEAD_ENDS: usize = 1 << 20;

/// An event, a position and registers from which no match follows.
type DeadEnd = (usize, u32, u64, Vec<Value>);

/// One way of sharing out the events on the current path.
#[derive(Clone, Copy, Debug)]
struct Thread {
    trail: TrailId,
    position: u32,
    open: Open,
}

/// An event on the current path.
#[derive(Clone, Copy, Debug)]
struct Level {
    index: usize,
    /// Where its threads begin.
    first_thread: usize,
    /// The event to try after it next.
    next: usize,
    has_match: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Search {
    #[serde(skip)]
    walk: Walk,
}

#[derive(Clone, Debug, Default)]
struct Walk {
    trails: Trails,
    threads: Vec<Thread>,
    levels: Vec<Level>,
    /// For each position, one past the last event that it can take on the strategy to a match, going by predicates alone.
    ends: Vec<usize>,
    dead_ends: HashSet<DeadEnd>,
    /// False if what follows depends on more than those.
    remembers: bool,
    steps_since_match: usize,
    path: Vec<Taken>,
}

impl Walk {
    fn find_ends(&mut self, plan: &Plan, log: &[Entry]) {
        self.ends.clear();
        self.ends.resize(plan.nfa.states.len(), 0);
        for (index, entry) in log.iter().enumerate().rev() {
            for (position, nfa_state) in plan.nfa.states.iter().enumerate() {
                if self.ends[position] == 0
                    && entry.mask & plan.checks.steps[plan.pattern.positions[position].step].bit != 0
                {
                    let goes_on = || nfa_state.edges.iter().any(|edge| self.ends[edge.to as usize] > index + 1);
                    if if index + 1 == log.len() { nfa_state.is_final } else { goes_on() } {
                        self.ends[position] = index + 1;
                    }
                }
            }
        }
    }

    fn dead_end(&self, plan: &Plan, index: usize, thread: &Thread) -> DeadEnd {
        let frame = &self.trails.frame(plan, thread.trail)[..plan.registers.significant()];
        (index, thread.position, text_mask(frame), frame.to_vec())
    }

    /// Adds a thread that takes the event at `index`, unless it is known to lead nowhere.
    fn spawn(&mut self, context: Context<'_>, parent: TrailId, edge: &Edge, log: &[Entry], index: usize) {
        if index < self.ends[edge.to as usize] {
            let trail = self.trails.extend(context, parent, log[index].taken_by(edge.step, edge.absences));
            let thread = Thread { trail, position: edge.to, open: ALL_OPEN };
            if !self.dead_ends.is_empty() && self.dead_ends.contains(&self.dead_end(context.plan, index, &thread)) {
                self.trails.discard(trail);
            } else {
                self.threads.push(thread);
            }
        }
    }

    /// Shows the next event to the threads of the deepest level, and says whether any of them could take a later one.
    fn try_next(&mut self, context: Context<'_>, log: &[Entry], level: Level) -> bool {
        let (plan, entry, from) = (context.plan, &log[level.next], log[level.index].seq);
        let mut is_open = false;
        for slot in level.first_thread..self.threads.len() {
            let Thread { trail, position, mut open } = self.threads[slot];
            if entry.seq != from.wrapping_add(1) {
                open = still_open(open, false);
            }
            let (edges, mut accepted) = (&plan.nfa.states[position as usize].edges, false);
            for edge in edges.iter().filter(|edge| open & edge.selection != 0) {
                let frame = self.trails.frame(plan, trail);
                if context.passes(&plan.checks.steps[edge.step as usize], entry, frame) {
                    accepted = true;
                    if context.hold_between(AbsenceSet(edge.absences.0 & plan.absences.early.0), from, entry.seq, frame)
                    {
                        self.spawn(context, trail, edge, log, level.next);
                    }
                }
            }
            let open = still_open(open, accepted);
            self.threads[slot].open = open;
            is_open |=
                edges.iter().any(|edge| open & edge.selection != 0 && level.next + 1 < self.ends[edge.to as usize]);
        }
        is_open
    }

    /// Orders the threads from `first` on by preference, and of those with the same future keeps the best.
    fn merge(&mut self, plan: &Plan, first: usize) {
        self.threads[first..].sort_by(|a, b| self.trails.preference(a.trail, b.trail));
        let mut kept = first;
        for index in first..self.threads.len() {
            let thread = self.threads[index];
            let is_twin = |other: &Thread| {
                other.position == thread.position && self.trails.are_alike(plan, other.trail, thread.trail)
            };
            if self.threads[first..kept].iter().any(is_twin) {
                self.trails.discard(thread.trail);
            } else {
                self.threads[kept] = thread;
                kept += 1;
            }
        }
        self.threads.truncate(kept);
    }

    /// Offers the finished threads of the deepest level, which has taken the last event.
    fn offer(&mut self, level: &mut Level, reporter: &mut Reporter<'_, '_>) -> Demand {
        let plan = reporter.context.plan;
        let finished = self.threads[level.first_thread..]
            .iter()
            .filter(|thread| plan.nfa.states[thread.position as usize].is_final);
        for (count, thread) in finished.enumerate() {
            self.path.clear();
            self.trails.append_to(&mut self.path, thread.trail);
            match reporter.offer(&self.path, self.trails.frame(plan, thread.trail), thread.position, count > 0) {
                Demand::Rejected => {}
                Demand::Accepted => (level.has_match, self.steps_since_match) = (true, 0),
                enough => return enough,
            }
        }
        Demand::Accepted
    }

    fn drop_threads(&mut self, first: usize) {
        self.threads.drain(first..).for_each(|thread| self.trails.discard(thread.trail));
    }

    fn leave(&mut self, plan: &Plan, level: Level) {
        if let Some(parent) = self.levels.last_mut() {
            parent.has_match |= level.has_match;
        }
        if !level.has_match && self.remembers && self.dead_ends.len() < REMEMBERED_DEAD_ENDS {
            for slot in level.first_thread..self.threads.len() {
                self.dead_ends.insert(self.dead_end(plan, level.index, &self.threads[slot]));
            }
        }
        self.drop_threads(level.first_thread);
    }

    fn offer_from(&mut self, log: &[Entry], first: usize, reporter: &mut Reporter<'_, '_>) -> Demand {
        let (context, plan) = (reporter.context, reporter.context.plan);
        for edge in plan.nfa.starts.iter().filter(|edge| context.may_start(edge, &log[first])) {
            self.spawn(context, EMPTY, edge, log, first);
        }
        let mut entered = (!self.threads.is_empty()).then_some((first, 0));
        loop {
            if let Some((index, first_thread)) = entered.take() {
                self.merge(plan, first_thread);
                let mut level = Level { index, first_thread, next: index + 1, has_match: false };
                if level.next == log.len() {
                    match self.offer(&mut level, reporter) {
                        _ if reporter.has_failed() => return Demand::Enough,
                        Demand::Accepted => {}
                        enough => return enough,
                    }
                }
                self.levels.push(level);
            }
            let Some(level) = self.levels.pop() else { return Demand::Accepted };
            if level.next == log.len() {
                self.leave(plan, level);
                continue;
            }
            self.steps_since_match += 1;
            if self.steps_since_match > reporter.ledger.limits.get(Limit::SearchSteps) {
                reporter.fail(Limit::SearchSteps, self.steps_since_match);
                return Demand::Enough;
            }
            let first_child = self.threads.len();
            let next = if self.try_next(context, log, level) { level.next + 1 } else { log.len() };
            self.levels.push(Level { next, ..level });
            entered = (self.threads.len() > first_child).then_some((level.next, first_child));
        }
    }

    fn offer_all(&mut self, log: &[Entry], horizon: Horizon, reporter: &mut Reporter<'_, '_>) {
        let plan = reporter.context.plan;
        self.find_ends(plan, log);
        self.steps_since_match = 0;
        for first in 0..log.len() {
            if log[first].mask & plan.bits.starts != 0 && horizon.admits(log[first].start()) {
                let verdict = self.offer_from(log, first, reporter);
                self.levels.clear();
                self.drop_threads(0);
                if verdict == Demand::Enough {
                    break;
                }
                // A leading absence makes a dead end depend on the start.
                if !plan.absences.late.is_empty() {
                    self.dead_ends.clear();
                }
            }
        }
        self.dead_ends.clear();
    }
}

impl Strategy for Search {
    type State = Buckets<Entry>;

    fn prepare(&mut self, plan: &Plan) {
        let only_leading =
            plan.absences.late.iter().all(|absence| plan.pattern.absences[absence].place == Place::Leading);
        let starts_alike = plan.nfa.starts.iter().all(|edge| edge.absences == plan.nfa.starts[0].absences);
        self.walk.remembers = only_leading && starts_alike && !plan.registers.has_hidden_state();
    }

    fn take(&mut self, _: &mut Buckets<Entry>, now: &Entry, _: Horizon, context: Context<'_>) -> bool {
        now.mask & context.plan.bits.steps != 0
    }

    fn report(&mut self, logs: &mut Buckets<Entry>, now: &Entry, horizon: Horizon, reporter: &mut Reporter<'_, '_>) {
        let (context, plan) = (reporter.context, reporter.context.plan);
        let mut value = None;
        if let Some(probe) = plan.joins.partition.iter().flatten().find(|probe| now.mask & probe.bit != 0) {
            value = Some(JoinValue::new(context.read(&probe.value, now.event, now.start())));
        }
        logs.update(value.as_ref(), |log| {
            if now.mask & plan.bits.finals == 0 {
                log_event(log, now, horizon, plan);
            } else {
                finish_with(log, now, horizon, plan, |log| self.walk.offer_all(log, horizon, reporter));
            }
        });
    }

    fn listens(&self, plan: &Plan, logs: &Buckets<Entry>) -> u64 {
        if logs.is_empty() { 0 } else { plan.bits.steps }
    }

    fn starts(&self, plan: &Plan, logs: &Buckets<Entry>, mut visit: impl FnMut(Start)) {
        logs.for_each(|entry| {
            if opens(plan, entry) {
                visit(entry.start());
            }
        });
    }

    fn retain(&self, plan: &Plan, logs: &mut Buckets<Entry>, keep: impl Fn(Start) -> bool) {
        logs.update_all(|log| trim_log(log, |entry| opens(plan, entry) && keep(entry.start())));
    }

    fn sweep<'a>(&mut self, states: impl Iterator<Item = &'a mut Buckets<Entry>>, events: &mut Collector) -> usize {
        states.for_each(|logs| logs.update_all(|log| events.keep_all(log)));
        0
    }

    fn renumber(&mut self, logs: &mut Buckets<Entry>, visit: &mut dyn FnMut(Time, &mut u64)) {
        logs.update_all(|log| log.iter_mut().for_each(|entry| visit(entry.time, &mut entry.seq)));
    }

    fn append(logs: &mut Buckets<Entry>, other: Buckets<Entry>) {
        logs.append(other);
        logs.update_all(|log| log.sort_by_key(|entry| entry.seq));
    }

    fn absorb<'a>(&mut self, _: Self, states: impl Iterator<Item = &'a mut Buckets<Entry>>, events: &Moves) {
        states.for_each(|logs| logs.update_all(|log| log.iter_mut().for_each(|entry| events.apply(&mut entry.event))));
    }

    fn is_sound<'a>(&self, _: &Plan, store: &Store, mut states: impl Iterator<Item = &'a Buckets<Entry>>) -> bool {
        states.all(|logs| logs.all(|entry| store.has(entry.event)))
    }
}
