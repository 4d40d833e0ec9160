//! Runs a short plain sequence under `select next`. Each start leads to one run, which is updated in
//! place and carries the number that its next step compares with, so most events touch nothing else.

use std::borrow::Cow;

use cep_automata::{
    automaton::AbsenceSet,
    plan::{Horizon, MAX_STAGES, Plan, Residual, Stage, StageComparison, Start},
};
use cep_core::{Time, Value, expr::Comparison, prefetch};
use serde::{Deserialize, Serialize};

use super::Strategy;
use crate::{
    pattern::{
        context::Context,
        history::History,
        join_index::{Index, Item},
        report::{Demand, Reporter},
    },
    state::{
        entry::{Entry, EventId, Taken},
        moves::Moves,
        store::{Collector, Store},
    },
};

/// So few runs are quicker to scan than to file, since each takes a few instructions.
const FEW_RUNS: usize = 48;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Run {
    start: Start,
    /// What the next step compares with; NaN if that is not a plain number.
    bound: f64,
    /// How many events it has taken, which is also its next stage.
    taken: u32,
    /// Snapshots depend on its length.
    events: [EventId; MAX_STAGES - 1],
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    runs: Index<Run>,
    #[serde(skip)]
    listens: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Chain {
    /// The runs that the current event has finished.
    #[serde(skip)]
    finished: Vec<Run>,
    #[serde(skip)]
    path: Vec<Taken>,
    #[serde(skip)]
    frame: Vec<Value>,
}

impl Run {
    /// Takes an event on the strategy to `next`.
    #[inline(always)]
    fn take(&mut self, event: EventId, next: &Stage, store: &Store) {
        self.events[self.taken as usize] = event;
        self.taken += 1;
        if let Some(predicate) = next.comparison {
            self.bound = store.number(self.events[predicate.other_stage], predicate.other_field);
        }
    }

    /// Whether the stage takes an event, given whether it `may` by its predicate and its window.
    #[inline(always)]
    fn is_accepted_by(&self, stage: &Stage, may: bool, event: EventId, store: &Store) -> bool {
        let Some(predicate) = &stage.comparison else { return may };
        // Comparing in any case leaves one branch to mispredict, not two.
        match store.number_at_hand(event, predicate.field).and_then(|number| predicate.of_numbers(number, self.bound)) {
            Some(holds) => may & holds,
            None => may && self.compares_as_values(predicate, event, store),
        }
    }

    #[inline(never)]
    fn compares_as_values(&self, predicate: &StageComparison, event: EventId, store: &Store) -> bool {
        if let Some(holds) = predicate.of_numbers(store.number(event, predicate.field), self.bound) {
            return holds;
        }
        let other = store.field(self.events[predicate.other_stage], predicate.other_field);
        let apply = if predicate.is_of_texts { Comparison::apply_to_texts } else { Comparison::apply };
        apply(predicate.comparison, &store.field(event, predicate.field), &other) == Some(true)
    }
}

impl Item<()> for Run {
    fn position(&self, context: Context<'_>) -> u32 {
        context.plan.stages[self.taken as usize - 1].position
    }

    /// Only the register that the next step reads is filled in.
    fn frame<'a>(&'a self, Context { plan, store, .. }: Context<'_>, (): &'a ()) -> Cow<'a, [Value]> {
        let (stage, mut frame) = (&plan.stages[self.taken as usize], plan.registers.initial().to_vec());
        if let Some(predicate) = stage.comparison
            && let [Residual::FieldVersusRegister(.., register) | Residual::TextVersusRegister(.., register)] =
                plan.checks.steps[stage.step as usize].rest[..]
        {
            frame[register] = store.field(self.events[predicate.other_stage], predicate.other_field).into_owned();
        }
        Cow::Owned(frame)
    }
}

#[cold]
#[inline(never)]
fn wake(runs: &mut Index<Run>, plan: &Plan, store: &Store, history: &History, now: Entry) {
    runs.wake(&plan.joins.filings, Context { plan, store, history }, now, &());
}

/// Out of line and by value, so that the loop around it need not keep its arguments in memory.
#[inline(never)]
fn may_start(plan: &Plan, store: &Store, history: &History, now: Entry) -> bool {
    Context { plan, store, history }.may_start(&plan.nfa.starts[0], &now)
}

impl Strategy for Chain {
    type State = State;

    fn first_bytes(_: &Plan) -> usize {
        super::LEAST_CAPACITY * size_of::<Run>()
    }

    #[inline(always)]
    fn take(&mut self, state: &mut State, now: &Entry, horizon: Horizon, context: Context<'_>) -> bool {
        let (stages, store) = (&context.plan.stages[..], context.store);
        if now.mask & state.listens != 0 {
            let mut listens = 0;
            if state.runs.exceeds(FEW_RUNS) {
                wake(&mut state.runs, context.plan, store, context.history, *now);
                listens = state.listens * u64::from(state.runs.has_filed());
            }
            let (runs, mut kept) = (&mut state.runs.loose[..], 0);
            for index in 0..runs.len() {
                let run = &mut runs[index];
                let mut stage = &stages[run.taken as usize];
                let mut is_alive = horizon.admits(run.start);
                if run.is_accepted_by(stage, is_alive & (now.mask & stage.bit != 0), now.event, store) {
                    if let Some(next) = stages.get(run.taken as usize + 1) {
                        run.take(now.event, next, store);
                        stage = next;
                    } else {
                        self.finished.push(*run);
                        is_alive = false;
                    }
                } else {
                    is_alive &= now.mask & stage.breaks == 0;
                }
                listens |= (stage.bit | stage.breaks) * u64::from(is_alive);
                runs[kept] = runs[index];
                kept += usize::from(is_alive);
            }
            state.runs.loose.truncate(kept);
            state.listens = listens;
        }
        if now.mask & stages[0].bit != 0
            && (context.plan.traits.starts_freely || may_start(context.plan, store, context.history, *now))
        {
            let bound =
                stages[1].comparison.map_or(f64::NAN, |predicate| store.number(now.event, predicate.other_field));
            state.runs.loose.push(Run { start: now.start(), bound, taken: 1, events: [now.event; MAX_STAGES - 1] });
            state.listens |= stages[1].bit | stages[1].breaks;
        }
        !self.finished.is_empty()
    }

    fn report(&mut self, _: &mut State, now: &Entry, _: Horizon, reporter: &mut Reporter<'_, '_>) {
        let Context { plan, store, .. } = reporter.context;
        let Some((last, earlier)) = plan.stages.split_last() else { return };
        self.path.resize(plan.stages.len(), now.taken_by(last.step, AbsenceSet::EMPTY));
        let Some(end) = self.path.last_mut() else { return };
        *end = now.taken_by(last.step, AbsenceSet::EMPTY);
        // Runs leave the index in another order than they started in.
        if self.finished.len() > 1 {
            self.finished.sort_unstable_by_key(|run| run.start.seq);
        }
        for run in &self.finished {
            for (index, (taken, stage)) in self.path.iter_mut().zip(earlier).enumerate() {
                let event = run.events[index];
                let time = if index == 0 { run.start.time } else { store.get(event).time() };
                // No two matches share a start, so nothing needs the positions of the events in the middle.
                *taken = Taken { time, seq: run.start.seq, event, step: stage.step, absences: AbsenceSet::EMPTY };
            }
            if !plan.traits.is_transparent {
                reporter.context.replay(&self.path, &mut self.frame);
            }
            if reporter.offer(&self.path, &self.frame, last.position, false) == Demand::Enough {
                break;
            }
        }
        self.finished.clear();
    }

    #[inline]
    fn prefetch(state: &State) {
        prefetch(state.runs.loose.as_ptr());
        prefetch(state.runs.loose.as_ptr_range().end);
    }

    #[inline]
    fn listens(&self, _: &Plan, state: &State) -> u64 {
        state.listens
    }

    fn starts(&self, _: &Plan, state: &State, visit: impl FnMut(Start)) {
        state.runs.iter().map(|run| run.start).for_each(visit);
    }

    fn retain(&self, plan: &Plan, state: &mut State, keep: impl Fn(Start) -> bool) {
        state.runs.update_all(|runs| runs.retain(|run| keep(run.start)));
        let stages = state.runs.iter().map(|run| &plan.stages[run.taken as usize]);
        state.listens = stages.fold(0, |bits, stage| bits | stage.bit | stage.breaks);
    }

    fn sweep<'a>(&mut self, states: impl Iterator<Item = &'a mut State>, events: &mut Collector) -> usize {
        let mut keep = |run: &mut Run| run.events[..run.taken as usize].iter_mut().for_each(|event| events.keep(event));
        states.for_each(|state| state.runs.update_all(|runs| runs.iter_mut().for_each(&mut keep)));
        0
    }

    fn positions(&self, plan: &Plan, state: &State, mut visit: impl FnMut(u32, Start)) -> bool {
        state.runs.iter().for_each(|run| visit(plan.stages[run.taken as usize - 1].position, run.start));
        true
    }

    fn renumber(&mut self, state: &mut State, visit: &mut dyn FnMut(Time, &mut u64)) {
        state.runs.update_all(|runs| runs.iter_mut().for_each(|run| visit(run.start.time, &mut run.start.seq)));
    }

    fn append(state: &mut State, other: State) {
        state.runs.append(other.runs);
    }

    fn absorb<'a>(&mut self, _: Self, states: impl Iterator<Item = &'a mut State>, events: &Moves) {
        let follow = |run: &mut Run| run.events.iter_mut().for_each(|event| events.apply(event));
        states.for_each(|state| state.runs.update_all(|runs| runs.iter_mut().for_each(follow)));
    }

    fn is_sound<'a>(&self, plan: &Plan, store: &Store, states: impl Iterator<Item = &'a State>) -> bool {
        states.flat_map(|state| state.runs.iter()).all(|run| {
            (1..plan.stages.len()).contains(&(run.taken as usize))
                && run.events[..run.taken as usize].iter().all(|&event| store.has(event))
        })
    }
}
