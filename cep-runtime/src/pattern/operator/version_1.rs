//! Migrates state of format version 1, in which `"12"` and 12 were two keys, and two values in a join,
//! and in which no strategy merged partial matches.

use std::{collections::hash_map::Entry, mem};

use cep_automata::{
    automaton::Selection,
    plan::{Plan, Way},
};
use cep_core::{
    Time, Value,
    envelope::{Format, Part},
};
use foldhash::HashMap;

use super::{
    Key, Saved, State,
    saved::{plan_for, with_state},
};
use crate::{
    KeyId, RestoreError,
    pattern::{
        buckets::JoinValue,
        strategies::{Merged, Strategy},
        timers::Timer,
    },
};

/// Holds the fingerprint, the layout unless that is waived, whether expired matches were listed, and the state.
pub(crate) const FORMAT: Format = Format::new("pattern", 1);

/// What [`Saved::open`] would give, if the parts are of this version.
pub(super) fn open(parts: &[Part], today: &Plan) -> Option<Result<Option<(Saved, Plan)>, RestoreError>> {
    let (fingerprint, layout, listed_expired, state): (String, _, _, _) = FORMAT.among(parts).ok()??;
    Some(migrate(&fingerprint, layout, listed_expired, state, today))
}

fn migrate(
    fingerprint: &str,
    saved_layout: Option<u32>,
    listed_expired: bool,
    mut state: Saved,
    today: &Plan,
) -> Result<Option<(Saved, Plan)>, RestoreError> {
    let Some(plan) = plan_for(&state, listed_expired, false, today)? else { return Ok(None) };
    let (mut layout, is_respelled) = (plan.layout(), fingerprint != plan.pattern.fingerprint);
    if is_respelled {
        layout = cep_core::version_1::fingerprint(layout.as_str(), fingerprint);
    }
    let is_laid_out_alike = saved_layout.is_none_or(|saved| saved == layout.checksum());
    // As when two conditions were one because their numbers were rounded.
    if is_respelled && !is_laid_out_alike {
        return Ok(None);
    }
    if is_laid_out_alike && state.is_sound(&plan) {
        state.upgrade(&plan);
    }
    if !is_laid_out_alike || !state.is_sound(&plan) {
        return Err(RestoreError::Damaged(plan.pattern.name.clone()));
    }
    Ok(Some(state.merge_runs(plan, Plan::new(&today.pattern, today.settings))))
}

impl Saved {
    /// Migrates sound state.
    fn upgrade(&mut self, plan: &Plan) {
        with_state!(self, state => state.upgrade(plan));
    }

    /// Moves sound state to the strategy of the plan that would be chosen today, if it can. Gives the plan that it then fits.
    fn merge_runs(self, plan: Plan, today: Plan) -> (Self, Plan) {
        let state = match self {
            Self::Runs(state) if today.way == Way::Merged => state,
            other => return (other, plan),
        };
        (
            Self::Merged(
                state.converted(|runs, merged: &mut Merged, partials, _| runs.hand_over(&plan, &partials, merged)),
            ),
            today,
        )
    }
}

impl<S: Strategy> State<S> {
    fn upgrade(&mut self, plan: &Plan) {
        self.strategy.prepare(plan);
        let (mut owners, mut heirs) = (HashMap::<Vec<Value>, KeyId>::default(), HashMap::default());
        let mut ids: Vec<_> = (0..self.keys.len() as u32).map(KeyId).filter(|&id| self.table.contains(id)).collect();
        // A forecaster knows a key by its id, so the one with the latest context lives on.
        ids.sort_by_key(|id| std::cmp::Reverse(self.keys[id.index()].last_time));
        for id in ids {
            let values = self.table.values_mut(id);
            values.iter_mut().for_each(|value| *value = value.plain_number().unwrap_or_else(|| mem::take(value)));
            match owners.entry(values.to_vec()) {
                Entry::Vacant(unowned) => {
                    unowned.insert(id);
                    // Moving its matches out and back files them afresh.
                    let key = &mut self.keys[id.index()];
                    let (partials, waiting) = (mem::take(&mut key.partials), key.reports.waiting.take());
                    S::append(&mut key.partials, partials);
                    waiting
                        .into_iter()
                        .for_each(|waiting| key.reports.waiting.get_or_insert_default().append(*waiting));
                }
                Entry::Occupied(owner) => {
                    // No event finds it any more, and it is freed once its forecasts are settled.
                    values.fill(Value::Missing);
                    heirs.insert(id, *owner.get());
                    self.merge(plan, *owner.get(), id);
                }
            }
        }
        for (id, timer) in self.ledger.timers.timers_mut() {
            if let Timer::Expire(Some(value)) = timer {
                *value = JoinValue::new(mem::take(&mut value.0));
            }
            if let Some(&heir) = heirs.get(id).filter(|_| !matches!(timer, Timer::Idle)) {
                let Ok([old, new]) = self.keys.get_disjoint_mut([id.index(), heir.index()]) else { continue };
                old.reports.timers = old.reports.timers.saturating_sub(1);
                new.reports.timers = new.reports.timers.saturating_add(1);
                *id = heir;
            }
        }
    }

    /// Gives one key the matches and the history of another, and numbers the events of both in time order.
    fn merge(&mut self, plan: &Plan, into: KeyId, from: KeyId) {
        let Ok([into, from]) = self.keys.get_disjoint_mut([into.index(), from.index()]) else { return };
        // The later key's last event has come between. Only the DFA keeps the events to see what that leaves.
        if plan.way != Way::Dfa && plan.pattern.links().all(|link| link.selection == Selection::Strict) {
            from.partials = Default::default();
        }
        let strategy = &mut self.strategy;
        let [own, others] = [&mut *into, &mut *from].map(|key| {
            let floor = mem::take(&mut key.reports.floor);
            strategy.retain(plan, &mut key.partials, |start| start.seq > floor);
            key.reports.waiting.iter_mut().for_each(|waiting| waiting.retain(|start| start.seq > floor));
            let mut events = vec![(key.last_time, key.seen)];
            visit(strategy, key, &mut |time, seq| events.push((time, *seq)));
            events.sort_unstable();
            events.iter_mut().fold(0, |most, (_, seq)| {
                *seq = most.max(*seq);
                *seq
            });
            events
        });
        // An event moves up by as many as the other key is known to have had before it.
        let count = |events: &[(Time, u64)]| events.last().map_or(0, |(_, seq)| *seq);
        visit(strategy, into, &mut |time, seq| {
            *seq = seq.saturating_add(count(&others[..others.partition_point(|event| event.0 <= time)]));
        });
        visit(strategy, from, &mut |time, seq| {
            *seq = seq.saturating_add(count(&own[..own.partition_point(|event| event.0 < time)]));
        });
        into.seen = into.seen.saturating_add(from.seen);
        S::append(&mut into.partials, mem::take(&mut from.partials));
        into.history.append(mem::take(&mut from.history));
        for waiting in [into.reports.waiting.take(), from.reports.waiting.take()].into_iter().flatten() {
            into.reports.waiting.get_or_insert_default().append(*waiting);
        }
    }
}

/// Shows the time and the position of each event that a key refers to.
fn visit<S: Strategy>(strategy: &mut S, key: &mut Key<S::State>, visit: &mut dyn FnMut(Time, &mut u64)) {
    strategy.renumber(&mut key.partials, visit);
    key.history.entries_mut().iter_mut().for_each(|entry| visit(entry.time, &mut entry.seq));
    let finished = key.reports.waiting.iter_mut().flat_map(|waiting| waiting.all_mut());
    finished.flat_map(|found| &mut found.path).for_each(|taken| visit(taken.time, &mut taken.seq));
}
