//! Migrates lineage of format version 1, in which an uncertain `int` was not rounded, and `"12"` and 12 were two keys.
//!
//! The data has the same form. What was weighed before the snapshot keeps the chance that it was given then,
//! and the readings in a saved lineage stay as they were.

use std::collections::{VecDeque, hash_map::Entry};

use cep_automata::matcher::MatcherState;
use cep_core::envelope::Format;
use foldhash::HashMap;

use super::{Runner, State, advance::Turn, key::Key, runner::CLEARING, scope::Scope};
use crate::{
    chance::{Formula, shared::Shared},
    direct::SavedRuns,
    readings::{Ids, Readings},
    roles::{Member, Role},
};

pub(crate) const FORMAT: Format = Format::new("lineage", 1);

/// Rounding widens the guards of a sequence, which changes their constants and nothing else.
pub(crate) fn admit_guards(members: &[Member], state: &mut MatcherState) {
    for member in members.iter().filter(|it| matches!(&it.role, Role::Direct(direct) if direct.rounds())) {
        [&member.stand_in].into_iter().chain(&member.tap).for_each(|pattern| state.waive_layout(&pattern.name));
    }
}

/// Takes up the runs of what was a pair, and now compares rounded readings symbolically.
pub(crate) fn resume_pair(runner: &mut Runner, (runs, _, shed): SavedRuns, readings: &Readings, ids: &Ids) {
    let mut serial = 0;
    for (place, (values, run)) in (1..).zip(runs) {
        let seen = &Shared::new(readings.see(run.event, ids, true));
        let slot = runner.slots.get(&values).copied().unwrap_or_else(|| runner.vacant_slot(&values));
        runner.update(slot, seen.event.time(), |key, plan| {
            // Only the first step sees the event again.
            let scope = Scope { plan, ids, history: &VecDeque::new(), path: &[], tested: seen, place };
            let first = plan.pattern.positions[plan.pattern.starts[0].to].step;
            let passes = (0..plan.checks.len()).map(|it| scope.passes_locally(it).and((it == first).into()));
            let passes = &Vec::from_iter(passes);
            Turn { plan, ids, seen, place, passes, types_matter: false }.advance(key, &mut serial);
            let started = key.ways.iter_mut().filter(|way| way.candidate.first().place == place);
            started.for_each(|way| way.candidate.lineage.settle(&Formula::coin(ids.next(), run.rivals.waits), plan));
        });
        runner.state.places = place;
    }
    (runner.state.serial, runner.state.shed) = (serial, shed);
}

/// Makes one key of those that are now equal.
pub(crate) fn merge_keys(mut state: State) -> State {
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
        state.timers.extend(state.keys[owner].alarm.map(|time| (time, CLEARING, owner)));
    }
    state
}

fn merge(key: &mut Key, mut other: Key) {
    key.ways.iter_mut().for_each(|way| way.sure_before = way.sure_before.saturating_add(other.sure));
    other.ways.iter_mut().for_each(|way| way.sure_before = way.sure_before.saturating_add(key.sure));
    key.sure = key.sure.saturating_add(other.sure);
    key.alarm = key.alarm.into_iter().chain(other.alarm).min();
    key.ways.extend(other.ways);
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
