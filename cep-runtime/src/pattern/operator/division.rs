//! Divides a pattern's state by key, and puts the shares together again.

use std::{any::Any, mem};

use cep_core::Time;
use foldhash::HashMap;

use super::{Key, PatternOperator, State};
use crate::{
    KeyFilter, KeyId, MovedKeys, Operator, TimerOrder,
    pattern::{strategies::Strategy, timers::Timer},
};

impl<S: Strategy> PatternOperator<S> {
    pub(super) fn drop_other_keys(&mut self, keep: &KeyFilter<'_>, keeps_totals: bool, clock: Time) -> Vec<KeyId> {
        let State { table, keys, ledger, .. } = &mut self.state;
        let is_dropped = |&id: &KeyId| table.contains(id) && !keep(&self.plan.pattern.key, table.values(id));
        let dropped: Vec<_> = (0..keys.len() as u32).map(KeyId).filter(is_dropped).collect();
        for &id in &dropped {
            keys[id.index()] = Key::default();
            table.remove(id);
        }
        ledger.timers.retain_keys(|id| table.contains(id));
        self.suspended.retain(|&id, _| table.contains(id));
        if !keeps_totals {
            (ledger.matches, ledger.throttled, ledger.shed) = (0, 0, 0);
        }
        self.sweep(clock);
        self.state.store.wipe_free();
        dropped
    }

    pub(super) fn absorb_shares(
        &mut self,
        others: Vec<Box<dyn Operator>>,
        order: &TimerOrder<'_>,
        clock: Time,
    ) -> Option<Vec<MovedKeys>> {
        self.sweep(clock);
        let mut timers: Vec<_> = self.state.ledger.timers.drain().map(|timer| (0, timer)).collect();
        let mut moved = Vec::new();
        for (share, other) in (1..).zip(others) {
            let mut other = (other as Box<dyn Any>).downcast::<Self>().ok()?;
            other.sweep(clock);
            let own_timers = other.state.ledger.timers.drain();
            let ids = self.state.absorb(other.state);
            timers.extend(own_timers.filter_map(|(at, (id, timer))| Some((share, (at, (*ids.get(&id)?, timer))))));
            self.suspended.extend(other.suspended.iter().filter_map(|(id, until)| Some((*ids.get(id)?, *until))));
            moved.push(ids.into_iter().collect());
        }

        // Timers are numbered afresh, and with them the pending matches, whose ids are those of their timers.
        timers.sort_by_cached_key(|&(share, ((_, number), _))| (order(share, number), number, share));
        let (state, mut pending_ids) = (&mut self.state, HashMap::default());
        for (_, ((deadline, _), (id, mut timer))) in timers {
            if let Timer::Decide(pending) = &mut timer {
                let number = state.ledger.timers.next_id();
                pending_ids.insert((id, mem::replace(pending, number)), number);
            }
            state.ledger.timers.set(deadline, id, timer);
        }
        for (id, key) in (0..).map(KeyId).zip(&mut state.keys) {
            let new_id = |old| pending_ids.get(&(id, old)).copied();
            key.reports.waiting.iter_mut().for_each(|waiting| waiting.renumber(new_id));
        }

        state.store.rebind(&self.plan.pattern.fields);
        self.listens.resize(state.keys.len(), 0);
        self.sweep(clock);
        Some(moved)
    }
}

impl<S: Strategy> State<S> {
    /// Takes over all but the timers, and gives the new id of each key.
    fn absorb(&mut self, other: Self) -> HashMap<KeyId, KeyId> {
        let Self { strategy, table, mut keys, store, ledger } = other;
        self.ledger.matches = self.ledger.matches.saturating_add(ledger.matches);
        self.ledger.throttled = self.ledger.throttled.saturating_add(ledger.throttled);
        self.ledger.shed = self.ledger.shed.saturating_add(ledger.shed);
        ledger.blind_spots.into_iter().for_each(|spots| self.ledger.blind_spots.get_or_insert_default().absorb(*spots));
        let events = self.store.absorb(store);
        self.strategy.absorb(strategy, keys.iter_mut().map(|key| &mut key.partials), &events);
        let mut ids = HashMap::default();
        for (old, mut key) in (0..).map(KeyId).zip(keys).filter(|(id, _)| table.contains(*id)) {
            key.history.entries_mut().iter_mut().for_each(|entry| events.apply(&mut entry.event));
            let finished = key.reports.waiting.iter_mut().flat_map(|waiting| waiting.all_mut());
            finished.flat_map(|found| &mut found.path).for_each(|taken| events.apply(&mut taken.event));
            let new = self.table.insert(table.values(old));
            self.keys.resize_with(self.table.id_limit(), Key::default);
            self.keys[new.index()] = key;
            ids.insert(old, new);
        }
        ids
    }
}
