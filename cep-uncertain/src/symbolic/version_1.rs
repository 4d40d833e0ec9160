//! Migrates lineage of format version 1, in which an uncertain `int` was not rounded, and `"12"` and 12 were two keys.
//!
//! The data has the same form. What was weighed before the snapshot keeps the chance that it was given then,
//! and the readings in a saved lineage stay as they were.

use std::collections::{VecDeque, hash_map::Entry};

use cep_core::envelope::{Format, Part};
use foldhash::HashMap;

use super::{
    LineagePlan, State, Symbolic, advance::Transition, key::Key, runner::CLEARING, scope::Scope, subsets::Subsets,
};
use crate::{
    chance::{
        Formula,
        shared::{self, Shared},
    },
    direct::SavedRuns,
    readings::{Ids, Readings},
};

pub(crate) const FORMAT: Format = Format::new("lineage", 1);

/// A pattern's state as it was sealed then, if it was.
pub(crate) fn state_among(parts: &[Part]) -> Option<Vec<u8>> {
    FORMAT.among(parts).ok()?
}

/// A state, and the count of the matches that it had passed on. It must be opened within a session.
pub(crate) fn open(bytes: &[u8]) -> Option<(State, u64)> {
    shared::expect_version_1();
    FORMAT.open(bytes).ok()
}

pub(crate) fn open_state(bytes: &[u8], plan: &LineagePlan) -> Option<State> {
    let mut state = merge_keys(open(bytes)?.0);
    if let Some(subsets) = plan.subsets.as_ref().filter(|_| plan.pattern.window.is_none()) {
        state
            .keys
            .iter_mut()
            .filter(|key| !key.alternatives.is_empty())
            .for_each(|key| start_chain(key, subsets, plan));
    }
    Some(state)
}

/// An alarm with no window kept whole lineages, which give the distribution that its chain goes on from.
fn start_chain(key: &mut Key, subsets: &Subsets, plan: &LineagePlan) {
    let waits = |position: usize| {
        let there = key.alternatives.iter().filter(|way| way.position == position);
        Formula::any(there.map(|way| way.candidate.lineage.formula.clone()))
    };
    let waits: Vec<_> = (0..plan.pattern.positions.len()).map(waits).collect();
    for (stream, set) in (0..).zip(&subsets.sets) {
        let is_the_set =
            Formula::all((0..).zip(&waits).map(|(at, waits)| waits.clone().negated_if(set >> at & 1 == 0)));
        let chance = plan.solver.stream(stream).chance(&is_the_set);
        key.prior.chances.push(chance.yes);
        key.prior.variance += chance.variance;
    }
    for candidate in key.alternatives.iter_mut().map(|way| &mut way.candidate) {
        candidate.own.take().into_iter().for_each(|own| candidate.lineage = *own);
    }
}

/// Takes up the runs of what was a pair, and now compares rounded readings symbolically.
pub(crate) fn resume_pair(symbolic: &mut Symbolic, (runs, _, shed): SavedRuns, readings: &Readings, ids: &Ids) {
    let mut serial = 0;
    for (place, (values, run)) in (1..).zip(runs) {
        let seen = &Shared::new(readings.see(run.event, ids, true));
        let slot = symbolic.slots.get(&values).copied().unwrap_or_else(|| symbolic.vacant_slot(&values));
        symbolic.update(slot, seen.event.time(), |key, plan| {
            // Only the first step sees the event again.
            let scope = Scope { plan, ids, history: &VecDeque::new(), path: &[], tested: seen, place };
            let first = plan.pattern.positions[plan.pattern.starts[0].to].step;
            let passes = (0..plan.checks.len()).map(|it| scope.passes_locally(it).and((it == first).into()));
            let passes = &Vec::from_iter(passes);
            Transition { plan, ids, seen, place, passes, types_matter: false }.advance(key, &mut serial);
            let started = key.alternatives.iter_mut().filter(|way| way.candidate.first().place == place);
            started.for_each(|way| way.candidate.lineage.settle(&Formula::coin(ids.next(), run.rivals.waits), plan));
        });
        symbolic.state.places = place;
    }
    (symbolic.state.serial, symbolic.state.shed) = (serial, shed);
}

/// Makes one key of those that are now equal.
fn merge_keys(mut state: State) -> State {
    let mut owners = HashMap::default();
    for slot in 0..state.keys.len() {
        let owner = match owners.entry(state.keys[slot].values.clone()) {
            _ if state.keys[slot].is_empty() => continue,
            Entry::Occupied(owner) => *owner.get(),
            Entry::Vacant(unowned) => {
                unowned.insert(slot);
                continue;
            }
        };
        let vacant = Key { values: state.keys[slot].values.clone(), ..Key::default() };
        let other = std::mem::replace(&mut state.keys[slot], vacant);
        merge(&mut state.keys[owner], other);
        state.free.push(slot);
        state.timers.retain(|&(_, serial, of)| serial != CLEARING || of != slot && of != owner);
        let pending: Vec<_> = state.timers.extract_if(.., |timer| timer.2 == slot).collect();
        state.timers.extend(pending.into_iter().map(|(time, serial, _)| (time, serial, owner)));
        state.timers.extend(state.keys[owner].clearing.map(|time| (time, CLEARING, owner)));
    }
    state
}

fn merge(key: &mut Key, mut other: Key) {
    key.alternatives.iter_mut().for_each(|way| way.sure_before = way.sure_before.saturating_add(other.sure));
    other.alternatives.iter_mut().for_each(|way| way.sure_before = way.sure_before.saturating_add(key.sure));
    key.sure = key.sure.saturating_add(other.sure);
    key.clearing = key.clearing.into_iter().chain(other.clearing).min();
    key.alternatives.extend(other.alternatives);
    key.pending.extend(other.pending);
    key.unbroken.extend(other.unbroken);
    key.history.extend(other.history);
    key.history.make_contiguous().sort_by_key(|past| past.place);
    key.doubtful.extend(other.doubtful);
    key.doubtful.make_contiguous().sort_by_key(|(place, _)| *place);
    key.latest.extend(other.latest);
    key.latest.sort_by_key(|(time, _)| *time);
    key.outcomes.extend(other.outcomes);
    key.outcomes.make_contiguous().sort_by_key(|event| event.time);
}
