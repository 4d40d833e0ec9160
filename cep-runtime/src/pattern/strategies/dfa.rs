//! Runs a strict pattern as one DFA state per key. The events since the oldest live start are logged,
//! and looked at again only when the DFA accepts.

use cep_automata::{
    dfa::Dfa,
    plan::{EVERY, Horizon, Plan, Projection, Start},
};
use cep_core::{Time, prefetch};
use serde::{Deserialize, Serialize};

use super::{Strategy, paths::Paths, trim_log};
use crate::{
    pattern::{context::Context, report::Reporter},
    state::{
        entry::Entry,
        moves::Moves,
        store::{Collector, Store},
    },
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    /// It follows from the log, so snapshots do not depend on how states are numbered.
    #[serde(skip)]
    gate: u32,
    pub log: Vec<Entry>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Gated {
    #[serde(skip)]
    paths: Paths,
    #[serde(skip)]
    projection: Projection,
}

impl Gated {
    #[inline(always)]
    fn next(&self, dfa: &Dfa, gate: u32, entry: &Entry) -> u32 {
        dfa.next(gate, dfa.minterms().classify(self.projection.apply(entry.mask)))
    }

    #[inline(never)]
    fn make_room(&self, log: &mut Vec<Entry>, horizon: Horizon) {
        self.trim(log, |start| horizon.admits(start));
        // Room for many more events than remain, so that trimming is rare.
        log.reserve(4 * log.len() + 1);
    }

    fn trim(&self, log: &mut Vec<Entry>, keep: impl Fn(Start) -> bool) {
        let mut oldest = None;
        self.paths.live_starts(log, |entry| oldest = keep(entry.start()).then_some(entry.seq).or(oldest));
        trim_log(log, |entry| Some(entry.seq) == oldest);
    }
}

impl Strategy for Gated {
    type State = State;

    fn prepare(&mut self, plan: &Plan) {
        self.paths = Paths::new(plan);
        self.projection = match &plan.checks.steps[..] {
            [only] if only.bit == 1 => Projection::Prefix(1),
            [only] => Projection::Gather(vec![only.bit]),
            _ => plan.gate.as_ref().and_then(|dfa| plan.predicates.project(dfa.minterms())).unwrap_or_default(),
        };
    }

    fn prepare_key(&self, plan: &Plan, state: &mut State) {
        let Some(dfa) = &plan.gate else { return };
        state.gate = state.log.iter().fold(Dfa::START, |gate, entry| self.next(dfa, gate, entry));
    }

    #[inline(always)]
    fn take(&mut self, state: &mut State, now: &Entry, horizon: Horizon, context: Context<'_>) -> bool {
        let Some(dfa) = &context.plan.gate else { return false };
        state.gate = self.next(dfa, state.gate, now);
        if state.log.len() == state.log.capacity() {
            self.make_room(&mut state.log, horizon);
        }
        // Pushing and then clearing avoids a branch that would mispredict.
        state.log.push(*now);
        state.log.truncate(state.log.len() * usize::from(state.gate != Dfa::START));
        dfa.is_accepting(state.gate)
    }

    fn report(&mut self, state: &mut State, _: &Entry, horizon: Horizon, reporter: &mut Reporter<'_, '_>) {
        self.paths.offer_all(&state.log, horizon, reporter);
    }

    #[inline]
    fn prefetch(state: &State) {
        prefetch(state.log.as_ptr_range().end);
    }

    #[inline]
    fn listens(&self, plan: &Plan, state: &State) -> u64 {
        // A pattern of one step has no partial match that the next event could end.
        (plan.bits.moving & EVERY) * u64::from(state.gate != Dfa::START)
    }

    fn starts(&self, _: &Plan, state: &State, mut visit: impl FnMut(Start)) {
        self.paths.live_starts(&state.log, |entry| visit(entry.start()));
    }

    fn retain(&self, _: &Plan, state: &mut State, keep: impl Fn(Start) -> bool) {
        self.trim(&mut state.log, keep);
        if state.log.is_empty() {
            state.gate = Dfa::START;
        }
    }

    fn sweep<'a>(&mut self, states: impl Iterator<Item = &'a mut State>, events: &mut Collector) -> usize {
        states.for_each(|state| events.keep_all(&mut state.log));
        0
    }

    fn renumber(&mut self, state: &mut State, visit: &mut dyn FnMut(Time, &mut u64)) {
        state.log.iter_mut().for_each(|entry| visit(entry.time, &mut entry.seq));
    }

    fn append(state: &mut State, other: State) {
        state.log.extend(other.log);
        state.log.sort_by_key(|entry| entry.seq);
    }

    fn absorb<'a>(&mut self, _: Self, states: impl Iterator<Item = &'a mut State>, events: &Moves) {
        states.flat_map(|state| &mut state.log).for_each(|entry| events.apply(&mut entry.event));
    }

    fn is_sound<'a>(&self, _: &Plan, store: &Store, mut states: impl Iterator<Item = &'a State>) -> bool {
        states.all(|state| store.has_all(&state.log))
    }
}
