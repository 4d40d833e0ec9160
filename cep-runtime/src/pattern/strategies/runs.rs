//! Follows each partial match, or run, through the position automaton.

use std::{borrow::Cow, ops::Range};

use cep_automata::{
    automaton::AbsenceSet,
    plan::{ALL_OPEN, Edge, Horizon, Open, Plan, Start, still_open, text_mask},
};
use cep_core::{Time, Value};
use serde::{Deserialize, Serialize};

use super::{
    FEW_RUNS, Merged, Strategy, Which, earlier_starts_dominate,
    trails::{EMPTY, TrailId, Trails},
};
use crate::{
    pattern::{
        buckets::{Buckets, JoinValue},
        context::Context,
        join_index::{Index, Item},
        report::{Demand, Reporter},
        timers::Timer,
    },
    state::{
        entry::{Entry, Taken},
        moves::Moves,
        store::{Collector, Store},
    },
};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Run {
    start: Start,
    trail: TrailId,
    position: u32,
    /// The early absences that an event has broken since the last one taken.
    broken: AbsenceSet,
    /// Shared by the runs that have taken the same events.
    list: u64,
    open: Open,
}

impl Item<Trails> for Run {
    fn position(&self, _: Context<'_>) -> u32 {
        self.position
    }

    fn frame<'a>(&'a self, context: Context<'_>, trails: &'a Trails) -> Cow<'a, [Value]> {
        Cow::Borrowed(trails.frame(context.plan, self.trail))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Buckets<Run>", into = "Buckets<Run>")]
pub struct State {
    runs: Index<Run>,
    /// At least the predicates that the runs listen to.
    listens: u64,
}

impl From<Buckets<Run>> for State {
    fn from(saved: Buckets<Run>) -> Self {
        let mut state = Self::default();
        saved.for_each(|run| state.runs.loose.push(*run));
        state
    }
}

impl From<State> for Buckets<Run> {
    fn from(state: State) -> Self {
        let mut saved = Self::default();
        saved.loose.extend(state.runs.iter());
        saved
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Runs {
    trails: Trails,
    lists: u64,
    /// The runs that take the current event. Until they are settled, `list` is their parent's.
    #[serde(skip)]
    children: Vec<Run>,
    #[serde(skip)]
    paths: Vec<Taken>,
    /// Runs to report, each with its place in `paths`.
    #[serde(skip)]
    listed: Vec<(Run, Range<usize>)>,
}

impl Runs {
    #[inline]
    fn spawn(&mut self, context: Context<'_>, parent: &Run, edge: &Edge, now: &Entry) {
        let trail = self.trails.extend(context, parent.trail, now.taken_by(edge.step, edge.absences));
        self.children.push(Run { trail, position: edge.to, broken: AbsenceSet::EMPTY, open: ALL_OPEN, ..*parent });
    }

    /// Shows an event to some runs, and says what those that remain listen to.
    #[inline]
    fn advance(&mut self, runs: &mut Vec<Run>, context: Context<'_>, now: &Entry, horizon: Horizon) -> u64 {
        let plan = context.plan;
        let (mut listens, mut kept) = (0, 0);
        for index in 0..runs.len() {
            let mut run = runs[index];
            let nfa_state = &plan.nfa.states[run.position as usize];
            let mut is_alive = horizon.admits(run.start);
            if is_alive & (now.mask & nfa_state.listens != 0) {
                let mut accepted = false;
                for edge in
                    nfa_state.edges.iter().filter(|edge| (now.mask & edge.bit != 0) & (run.open & edge.selection != 0))
                {
                    if context.passes(&plan.checks.steps[edge.step as usize], now, self.trails.frame(plan, run.trail)) {
                        // A link over a broken absence leads to no match, but it still closes `next` links.
                        accepted = true;
                        if edge.absences.0 & run.broken.0 == 0 {
                            self.spawn(context, &run, edge, now);
                        }
                    }
                }
                run.open = still_open(run.open, accepted);
                if now.mask & nfa_state.guard_bits != 0 {
                    run.broken.0 |= context.broken_by(nfa_state.guarded_by, now, self.trails.frame(plan, run.trail)).0;
                }
                is_alive = nfa_state.can_go_on(run.open, run.broken);
            }
            runs[kept] = run;
            kept += usize::from(is_alive);
            listens |= nfa_state.listens * u64::from(is_alive);
        }
        runs.truncate(kept);
        listens
    }

    /// Gives a key's runs to the strategy that merges them.
    pub fn hand_over(&self, plan: &Plan, state: &State, merged: &mut Merged) -> <Merged as Strategy>::State {
        let (mut groups, mut path) = Default::default();
        for run in state.runs.iter() {
            self.trails.append_to(&mut path, run.trail);
            merged.adopt(&mut groups, &path, self.trails.frame(plan, run.trail), (run.position, run.broken, run.open));
            path.clear();
        }
        groups
    }

    /// Adds a partial match that another strategy has followed so far, and whose events no other has.
    pub fn adopt(&mut self, context: Context<'_>, state: &mut State, path: &[Taken], at: (u32, AbsenceSet, Open)) {
        let (Some(first), (position, broken, open)) = (path.first(), at) else { return };
        let trail = path.iter().fold(EMPTY, |trail, &taken| self.trails.extend(context, trail, taken));
        self.lists = self.lists.wrapping_add(1);
        state.runs.loose.push(Run { start: first.start(), trail, position, broken, list: self.lists, open });
    }

    /// Numbers the lists of a key, which is left undone while no two runs can have the same events.
    pub fn tell_apart(&mut self, state: &mut State) {
        state.runs.update_all(|runs| {
            for run in runs.iter_mut().filter(|run| run.list == 0) {
                self.lists = self.lists.wrapping_add(1);
                run.list = self.lists;
            }
        });
    }

    /// Of children that have taken the same events and have the same future, keeps the preferred one.
    /// Otherwise a pattern such as `(A or B)+` would double its runs on every event that fits both.
    #[inline(never)]
    fn merge_siblings(&mut self, plan: &Plan) {
        let trails = &mut self.trails;
        self.children.sort_by(|a, b| a.list.cmp(&b.list).then_with(|| trails.preference(a.trail, b.trail)));
        let (mut kept, mut first_sibling, mut parent_list) = (0, 0, None);
        for index in 0..self.children.len() {
            let child = self.children[index];
            if parent_list.replace(child.list) != Some(child.list) {
                first_sibling = kept;
                self.lists = self.lists.wrapping_add(1);
            }
            let is_twin =
                |other: &Run| other.position == child.position && trails.are_alike(plan, other.trail, child.trail);
            if self.children[first_sibling..kept].iter().any(is_twin) {
                trails.discard(child.trail);
            } else {
                self.children[kept] = Run { list: self.lists, ..child };
                kept += 1;
            }
        }
        self.children.truncate(kept);
    }

    #[inline]
    fn list(&mut self, run: Run) {
        let start = self.paths.len();
        self.trails.append_to(&mut self.paths, run.trail);
        self.listed.push((run, start..self.paths.len()));
    }

    /// Puts the listed runs in word order, and those with the same events in order of preference.
    fn sort_listed(&mut self) {
        let path = |range: &Range<usize>| self.paths[range.clone()].iter();
        self.listed.sort_by(|(_, a), (_, b)| {
            let by_events = path(a).map(|taken| taken.seq).cmp(path(b).map(|taken| taken.seq));
            by_events.then_with(|| path(a).map(|taken| taken.step).cmp(path(b).map(|taken| taken.step)))
        });
    }

    fn offer_listed(&mut self, reporter: &mut Reporter<'_, '_>) {
        let plan = reporter.context.plan;
        if self.listed.len() > 1 {
            self.sort_listed();
        }
        let (mut previous, mut done_with) = (None, 0);
        for (run, range) in self.listed.drain(..) {
            let is_repeat = plan.traits.is_ambiguous && previous.replace(run.list) == Some(run.list);
            if run.start.seq > done_with {
                match reporter.offer(&self.paths[range], self.trails.frame(plan, run.trail), run.position, is_repeat) {
                    Demand::Enough => break,
                    Demand::EnoughFromStart => done_with = run.start.seq,
                    Demand::Accepted | Demand::Rejected => {}
                }
            }
        }
        self.paths.clear();
    }

    /// Reports the children that are finished, and files those that can go on.
    #[inline]
    fn settle_children(&mut self, state: &mut State, now: &Entry, reporter: &mut Reporter<'_, '_>) {
        let plan = reporter.context.plan;
        if plan.traits.is_ambiguous {
            self.merge_siblings(plan);
        }
        for index in 0..self.children.len() {
            let child = self.children[index];
            let nfa_state = &plan.nfa.states[child.position as usize];
            // Listing takes time for each event of the run, so what `having` turns down is left out first.
            let holds = |having| reporter.context.holds(having, now, self.trails.frame(plan, child.trail));
            if nfa_state.is_final && plan.pattern.having.as_ref().is_none_or(holds) {
                self.list(child);
            }
            if nfa_state.edges.is_empty() {
                // Nothing is allocated before it has been reported.
                self.trails.discard(child.trail);
                continue;
            }
            if plan.settings.expired
                && let Some(window) = plan.pattern.time_window()
                && (child.start.seq == now.seq || plan.joins.has_common())
            {
                let register = plan.joins.positions[child.position as usize];
                let value =
                    register.map(|register| JoinValue::new(self.trails.frame(plan, child.trail)[register].clone()));
                reporter.set_timer(child.start.time + window, Timer::Expire(value));
            }
            state.runs.loose.push(child);
            state.listens |= nfa_state.listens;
        }
        self.children.clear();
        if !self.listed.is_empty() {
            self.offer_listed(reporter);
        }
    }

    /// When only the first match at each end can be reported and no run ever expires, a run is worthless
    /// beside an equal one that started earlier. This keeps `A+ then B` from holding a run per `A`.
    #[inline(never)]
    fn drop_later_twins(&mut self, plan: &Plan) {
        let mut earliest = foldhash::HashMap::default();
        let future = |run: &Run| {
            let frame = &self.trails.frame(plan, run.trail)[..plan.registers.significant()];
            (run.position, text_mask(frame), frame)
        };
        for child in &self.children {
            earliest
                .entry(future(child))
                .and_modify(|seq: &mut u64| *seq = child.start.seq.min(*seq))
                .or_insert(child.start.seq);
        }
        self.children.retain(|child| earliest[&future(child)] == child.start.seq);
    }
}

impl Strategy for Runs {
    type State = State;

    fn first_bytes(_: &Plan) -> usize {
        super::LEAST_CAPACITY * size_of::<Run>()
    }

    #[inline]
    fn take(&mut self, state: &mut State, now: &Entry, horizon: Horizon, context: Context<'_>) -> bool {
        let plan = context.plan;
        if now.mask & state.listens != 0 {
            if state.runs.exceeds(FEW_RUNS) {
                state.runs.wake(&plan.joins.filings, context, *now, &self.trails);
            }
            let listens = self.advance(&mut state.runs.loose, context, now, horizon);
            if !state.runs.has_filed() {
                state.listens = listens;
            }
        }
        if now.mask & plan.bits.starts != 0 {
            let root = Run {
                start: now.start(),
                trail: EMPTY,
                position: 0,
                broken: AbsenceSet::EMPTY,
                list: 0,
                open: ALL_OPEN,
            };
            for edge in plan.nfa.starts.iter().filter(|edge| context.may_start(edge, now)) {
                self.spawn(context, &root, edge, now);
            }
        }
        !self.children.is_empty()
    }

    #[inline]
    fn report(&mut self, state: &mut State, now: &Entry, _: Horizon, reporter: &mut Reporter<'_, '_>) {
        reporter.ledger.growth += self.children.len() - 1;
        if self.children.len() > 8 && earlier_starts_dominate(reporter.context.plan) {
            self.drop_later_twins(reporter.context.plan);
        }
        self.settle_children(state, now, reporter);
    }

    #[inline]
    fn listens(&self, _: &Plan, state: &State) -> u64 {
        state.listens
    }

    fn starts(&self, _: &Plan, state: &State, mut visit: impl FnMut(Start)) {
        state.runs.iter().for_each(|run| visit(run.start));
    }

    #[inline]
    fn retain(&self, plan: &Plan, state: &mut State, keep: impl Fn(Start) -> bool) {
        state.runs.update_all(|runs| runs.retain(|run| keep(run.start)));
        state.listens = 0;
        state.runs.iter().for_each(|run| state.listens |= plan.nfa.states[run.position as usize].listens);
    }

    fn sweep<'a>(&mut self, states: impl Iterator<Item = &'a mut State>, events: &mut Collector) -> usize {
        let mut nodes = self.trails.marks();
        states.for_each(|state| state.runs.iter().for_each(|run| self.trails.mark(run.trail, &mut nodes, events)));
        self.trails.free_unmarked(&nodes)
    }

    fn expire(&mut self, state: &mut State, which: Which<'_>, horizon: Horizon, reporter: &mut Reporter<'_, '_>) {
        let (plan, floor) = (reporter.context.plan, reporter.reports.floor);
        // Runs with the same events are reported once, but may be filed apart.
        let is_filed = !plan.traits.is_ambiguous && plan.joins.has_common();
        let value = if let (Which::FiledUnder(value), true) = (which, is_filed) { Some(value) } else { None };
        if let Some(value) = value {
            state.runs.wake_value(&plan.joins.filings, reporter.context, value.map(|value| &value.0), &self.trails);
        }
        let mut list_expired = |runs: &mut Vec<Run>| {
            for run in runs.extract_if(.., |run| !horizon.admits(run.start)) {
                if run.start.seq > floor && !plan.nfa.states[run.position as usize].is_final {
                    self.list(run);
                }
            }
        };
        if value.is_some() {
            list_expired(&mut state.runs.loose)
        } else {
            state.runs.update_all(list_expired)
        }
        self.sort_listed();
        self.listed.dedup_by(|(a, _), (b, _)| plan.traits.is_ambiguous && a.list == b.list);
        for (run, range) in self.listed.drain(..) {
            reporter.expire(&self.paths[range], self.trails.frame(plan, run.trail));
        }
        self.paths.clear();
        if state.runs.is_empty() {
            state.listens = 0;
        }
    }

    fn positions(&self, _: &Plan, state: &State, mut visit: impl FnMut(u32, Start)) -> bool {
        state.runs.iter().for_each(|run| visit(run.position, run.start));
        true
    }

    fn renumber(&mut self, state: &mut State, visit: &mut dyn FnMut(Time, &mut u64)) {
        let mut nodes = self.trails.marks();
        state.runs.update_all(|runs| {
            for run in runs {
                visit(run.start.time, &mut run.start.seq);
                self.trails.visit(run.trail, &mut nodes, visit);
            }
        });
    }

    fn append(state: &mut State, other: State) {
        state.runs.append(other.runs);
    }

    fn absorb<'a>(&mut self, other: Self, states: impl Iterator<Item = &'a mut State>, events: &Moves) {
        // Lists are compared only within a key.
        self.lists = self.lists.max(other.lists);
        let trails = self.trails.absorb(other.trails, events);
        let follow = |run: &mut Run| trails.apply(&mut run.trail);
        states.for_each(|state| state.runs.update_all(|runs| runs.iter_mut().for_each(follow)));
    }

    fn is_sound<'a>(&self, plan: &Plan, store: &Store, mut states: impl Iterator<Item = &'a State>) -> bool {
        let mut checked = self.trails.marks();
        let mut fits = |run: &Run| {
            (run.position as usize) < plan.nfa.states.len()
                && self.trails.is_sound(plan, store, run.trail, &mut checked)
        };
        self.trails.has_frames_for(plan) && states.all(|state| state.runs.iter().all(&mut fits))
    }
}
