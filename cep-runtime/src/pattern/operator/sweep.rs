//! Frees expired partial matches, unused events and empty keys.
//!
//! A sweep visits every key, so one runs only after about as much state has been added as the last
//! one left. Its cost per event is then constant, and nothing that it drops could have been seen again.

use std::cmp::Reverse;

use cep_core::Time;

use super::{Key, PatternOperator, step::history_needed_since};
use crate::{
    KeyId, Limit,
    pattern::{report::ITEMS_PER_WAITING, strategies::Strategy},
    sink::Outlet,
};

/// So much may be added between sweeps however little is live.
const MIN_GROWTH: usize = 4096;
/// But only so many copies of single events.
const MIN_COPIES: usize = 1024;
/// More patterns than this share their allowance, or a rulebook would hold thousands of dead events for each rule.
const MOST_ALLOWANCES: usize = 4;
/// And batches of so many events may be held on to.
const MIN_HELD_EVENTS: usize = 1 << 15;
/// Small state is swept less often still, since the memory that this costs does not matter.
const GROWTH_PER_ITEM: usize = 32;
const MOST_ITEMS_SCALED: usize = 1 << 13;
/// Visiting a key that is not in the cache costs as much as a few events do.
const GROWTH_PER_KEY: usize = 4;
const MOST_GROWTH_FOR_KEYS: usize = 1 << 19;
/// Empty keys stay until there are this many for each live one, since most keys come back.
const KEYS_PER_LIVE_KEY: usize = 8;
const MIN_KEYS: usize = 8192;
/// However large its events, the store may grow by so many bytes between sweeps.
const MIN_STORED_BYTES: usize = 64 << 20;
/// What a partial match, or its hold on an event, takes besides its registers. It allows for the slack of growing lists.
const ITEM_BYTES: usize = 64;
/// What a key's history takes for its first event.
const HISTORY_BYTES: usize = 256;
/// While a pattern is full, it is looked at again after each such share of its state, so that the others keep their pace.
pub(super) const RECHECKS: usize = 1024;

/// What the last sweep left, and when the next is due.
#[derive(Clone, Debug, Default)]
pub(super) struct Load {
    pub kept_events: usize,
    partials: usize,
    /// Partial matches, and events held by them or remembered.
    pub items: usize,
    pub item_bytes: usize,
    key_bytes: usize,
    /// What the live keys and the timers take besides.
    first_bytes: usize,
    live_keys: usize,
    pub is_out_of_memory: bool,
    pub is_full: bool,
    /// The last refusal, while it may be repeated without a census.
    pub refusal: Option<Repeatable>,
    pub growth_allowed: usize,
    held_events_allowed: usize,
    copies_allowed: usize,
    stored_bytes_allowed: usize,
    keys_allowed: usize,
    /// Close to the limit on partial matches: when those that the sweep left started, the oldest last.
    starts: Vec<Time>,
    /// How much growth their expiry may yet pay for.
    credit: usize,
    /// At the limit on keys: when each had its last event, the oldest last.
    oldest_keys: Vec<(Time, KeyId)>,
}

#[derive(Clone, Debug)]
pub(super) struct Repeatable {
    pub limit: Limit,
    pub amount: usize,
    pub times: usize,
    pub until: Time,
    pub matches: u128,
}

/// How much is live.
#[derive(Clone, Copy, Default)]
pub(super) struct Census {
    pub keys: usize,
    pub partials: usize,
    pub waiting: usize,
    pub remembered: usize,
}

impl<P> Key<P> {
    /// Whether a timer, a finished match, a throttle or a watcher still refers to it.
    fn is_awaited(&self, is_watched: bool) -> bool {
        self.reports.timers > 0 || self.is_waiting() || self.reports.is_muted() || is_watched && self.tracked.is_some()
    }
}

impl<S: Strategy> PatternOperator<S> {
    /// What one key would hold at `time`, were it swept.
    pub(super) fn census_of(&self, key: &Key<S::State>, time: Time) -> Census {
        #[cfg(test)]
        super::tests::visit(1);
        let (plan, strategy, horizon) = (&*self.plan, &self.state.strategy, key.horizon(&self.plan, time));
        let is_muted = key.reports.muted_until.0 > time;
        if key.has_idle_timer && key.last_time + plan.pattern.idle.unwrap_or_default() < time && !key.is_waiting() {
            return Census { keys: is_muted.into(), ..Census::default() };
        }
        let mut partials = 0;
        strategy.starts(plan, &key.partials, |start| partials += usize::from(horizon.admits(start)));
        let waiting = key.reports.waiting.as_ref().map_or(0, |waiting| waiting.len());
        let since = if plan.counted.is_empty() { time - plan.look_back } else { Time::MIN };
        let remembered = key.history.before(u64::MAX, since).len() + strategy.remembered(&key.partials, time);
        let is_live =
            partials + waiting + remembered > 0 || is_muted || key.tracked.is_some() || key.history.outlasts(since);
        Census { keys: is_live.into(), partials, waiting, remembered }
    }

    pub(super) fn census(&self, time: Time) -> Census {
        self.state.keys.iter().map(|key| self.census_of(key, time)).fold(Census::default(), |all, one| Census {
            keys: all.keys + one.keys,
            partials: all.partials + one.partials,
            waiting: all.waiting + one.waiting,
            remembered: all.remembered + one.remembered,
        })
    }

    /// How many finished matches wait to be decided, which is more than are held if they are only counted.
    pub(super) fn waiting_matches(&self) -> usize {
        let waiting = self.state.keys.iter().filter_map(|key| key.reports.waiting.as_ref());
        waiting.map(|waiting| waiting.matches()).fold(0, u128::saturating_add).try_into().unwrap_or(usize::MAX)
    }

    #[inline]
    pub(super) fn sweep_if_due(&mut self, clock: Time, outlet: &mut Outlet<'_>) {
        if self.state.ledger.growth >= self.load.growth_allowed {
            self.make_room(clock, outlet);
        }
    }

    #[inline(never)]
    fn make_room(&mut self, clock: Time, outlet: &mut Outlet<'_>) {
        let (load, expired) = (&mut self.load, self.plan.window.horizon(clock, 0, 0).0.time);
        while load.credit > 0 && load.starts.pop_if(|start| *start < expired).is_some() {
            (load.credit, load.growth_allowed) = (load.credit - 1, load.growth_allowed + 1);
        }
        if self.state.ledger.growth >= load.growth_allowed {
            self.sweep(clock);
            self.relieve(clock, outlet);
        }
    }

    /// After a sweep, does what the limits say if one is reached.
    pub(super) fn relieve(&mut self, clock: Time, outlet: &mut Outlet<'_>) {
        self.shed_if_full(clock);
        self.set_aside_if_full(clock, outlet);
    }

    /// About how much memory it holds, at most.
    #[inline]
    pub(super) fn bytes(&self) -> usize {
        let (state, load) = (&self.state, &self.load);
        let items = (load.items + state.ledger.growth) * load.item_bytes;
        state.store.bytes() + items + state.table.len() * load.key_bytes + load.first_bytes
    }

    /// Single events are copied into the store, which is quick only while it fits the processor's cache.
    #[inline]
    pub(super) fn reuse_copies_if_due(&mut self) {
        let (store, load) = (&self.state.store, &self.load);
        if store.is_full() && store.capacity() >= load.copies_allowed || store.bytes() > load.stored_bytes_allowed {
            self.load.growth_allowed = 0;
        }
    }

    pub(super) fn release_batches_if_due(&mut self, clock: Time) {
        let (store, load) = (&self.state.store, &self.load);
        if store.holds_more_than(load.held_events_allowed) || store.bytes() > load.stored_bytes_allowed {
            self.sweep(clock);
        }
    }

    #[inline(never)]
    pub(super) fn sweep(&mut self, clock: Time) {
        #[cfg(test)]
        super::tests::visit(self.state.keys.len());
        let mut events = self.state.store.collect();
        let (mut live, mut finished_events, mut first_bytes) = (Census::default(), 0, self.state.ledger.timers.bytes());
        for id in 0..self.state.keys.len() {
            let (plan, strategy, key) = (&*self.plan, &self.state.strategy, &mut self.state.keys[id]);
            let horizon = key.horizon(plan, clock);
            strategy.retain(plan, &mut key.partials, |start| horizon.admits(start));
            let before = live.partials + live.waiting;
            strategy.starts(plan, &key.partials, |_| live.partials += 1);
            strategy.forget(&mut key.partials, clock);
            first_bytes += strategy.heap_bytes(&key.partials);
            let remembers = strategy.remembered(&key.partials, clock) > 0;
            first_bytes += if live.partials + live.waiting > before || remembers { S::first_bytes(plan) } else { 0 };
            if !key.history.is_empty() {
                first_bytes += HISTORY_BYTES;
                let since = history_needed_since(strategy, plan, &key.partials, horizon, clock);
                key.history.trim(since, &plan.counted);
                events.keep_all(key.history.entries_mut());
                live.remembered += key.history.entries().len();
            }
            key.reports.waiting.take_if(|waiting| waiting.is_empty());
            // A match that waits may have finished before the throttle ran out.
            if key.reports.muted_until.0 <= clock && key.reports.waiting.is_none() {
                key.reports.muted_until = Default::default();
            }
            first_bytes += key.reports.waiting.as_ref().map_or(0, |waiting| waiting.first_bytes());
            for found in key.reports.waiting.iter_mut().flat_map(|waiting| waiting.all_mut()) {
                found.path.iter_mut().for_each(|taken| events.keep(&mut taken.event));
                (live.waiting, finished_events) = (live.waiting + 1, finished_events + found.path.len());
            }
            live.keys += usize::from(
                live.partials + live.waiting > before || remembers || !key.history.is_empty() || key.reports.is_muted(),
            );
            if id != KeyId::NONE.index() {
                self.update_listens(KeyId(id as u32));
            }
        }
        let state = &mut self.state;
        let own = state.strategy.sweep(state.keys.iter_mut().map(|key| &mut key.partials), &mut events);
        let stored = state.store.finish(events, self.chunk.is_pinned);
        state.ledger.blind_spots.take_if(|spots| !spots.outlast(&self.plan, clock));
        state.ledger.growth = 0;
        self.load.kept_events = stored.max(own + finished_events);
        // A history's indexes take about as much as it does.
        self.load.items =
            own + finished_events + live.partials + ITEMS_PER_WAITING * live.waiting + 2 * live.remembered;
        self.load.partials = live.partials + live.waiting;
        let spare_bytes = self.measure_memory(live.keys, first_bytes);
        self.schedule(spare_bytes);
    }

    /// Gives the bytes that are left. An estimate cannot be met exactly, so with less than an eighth left there is none.
    fn measure_memory(&mut self, live_keys: usize, first_bytes: usize) -> usize {
        self.load.item_bytes = ITEM_BYTES + size_of_val(self.plan.registers.initial());
        self.load.key_bytes = size_of::<Key<S::State>>() + size_of::<u64>() + self.state.table.bytes_per_key();
        (self.load.first_bytes, self.load.live_keys) = (first_bytes, live_keys);
        if self.bytes() > self.allowance / 2 {
            self.state.store.wipe_free();
        }
        let bytes = self.bytes() - self.state.table.len().saturating_sub(live_keys) * self.load.key_bytes;
        // A key that only remembers a broken absence has no item to shed.
        let holds_state = self.load.items > 0 || live_keys > 0 && !self.limits().shed_oldest;
        self.load.is_out_of_memory = bytes > self.allowance / 8 * 7 && holds_state;
        if !self.load.is_out_of_memory {
            self.allowance = self.limits().get(Limit::Memory);
        }
        let spare = self.allowance.saturating_sub(bytes).max(self.allowance / 8);
        self.state.ledger.room = (spare / self.load.item_bytes + MIN_GROWTH, bytes.saturating_add(spare));
        spare
    }

    /// So much growth pays for a sweep of what the last one left.
    pub(super) fn paid_growth(&self) -> usize {
        let (live, keys) = (self.load.kept_events.max(self.load.partials), self.state.keys.len());
        MIN_GROWTH * MOST_ALLOWANCES / self.peers.max(MOST_ALLOWANCES)
            + GROWTH_PER_ITEM * live.min(MOST_ITEMS_SCALED)
            + live
            + (GROWTH_PER_KEY * keys).min(MOST_GROWTH_FOR_KEYS)
            + keys.max(self.state.store.capacity()) / 2
    }

    /// Says when the next sweep is due.
    fn schedule(&mut self, spare_bytes: usize) {
        let (state, limits, Load { kept_events, partials, .. }) = (&self.state, self.limits(), &self.load);
        let spare_events = limits.get(Limit::KeptEvents).saturating_sub(*kept_events);
        // Growth bounds both counts from above, so sweeping when the headroom is used up finds a limit at once.
        let headroom = limits.get(Limit::PartialMatches).saturating_sub(*partials).min(spare_events);
        let is_full = headroom == 0 || self.load.is_out_of_memory;
        let Load { item_bytes, key_bytes, first_bytes, live_keys, .. } = self.load;
        let paid_for =
            self.paid_growth().min(spare_bytes / 2 / (item_bytes + key_bytes + first_bytes / live_keys.max(1)));
        let most_growth = paid_for.min(spare_events);
        let mut starts = Vec::new();
        if (1..most_growth).contains(&headroom) && self.plan.pattern.time_window().is_some() {
            for key in &state.keys {
                state.strategy.starts(&self.plan, &key.partials, |start| starts.push(start.time));
            }
            starts.sort_unstable_by_key(|&time| Reverse(time));
        }
        let (stored, may_drop) = (state.store.bytes(), limits.set_aside || limits.shed_oldest);
        self.load = Load {
            starts,
            credit: most_growth.saturating_sub(headroom),
            is_full,
            refusal: None,
            growth_allowed: match is_full {
                true if may_drop => 0,
                true => self.load.items / RECHECKS,
                false => paid_for.min(headroom),
            },
            held_events_allowed: MIN_HELD_EVENTS + paid_for,
            copies_allowed: MIN_COPIES + 2 * kept_events.max(partials) + state.keys.len(),
            stored_bytes_allowed: stored + (spare_bytes / 2).min(stored + MIN_STORED_BYTES),
            ..std::mem::take(&mut self.load)
        };
    }

    #[inline]
    pub(super) fn free_keys_if_due(&mut self, clock: Time) {
        let is_due =
            self.state.table.len() > self.load.keys_allowed.max(MIN_KEYS) || self.state.store.has_stale_bindings();
        if is_due && !self.chunk.is_pinned {
            self.free_keys(clock);
        }
    }

    /// Makes room for one key, if some key has expired. Sweeping for each would take time in proportion to the limit.
    pub(super) fn free_a_key(&mut self, clock: Time) {
        while let Some((last_time, id)) = self.load.oldest_keys.pop() {
            let key = &self.state.keys[id.index()];
            if !self.state.table.contains(id) || key.last_time != last_time {
                continue;
            } else if key.is_awaited(self.watch.is_some()) || self.census_of(key, clock).keys > 0 {
                break;
            }
            self.state.keys[id.index()] = Key::default();
            self.state.table.remove(id);
            return self.update_listens(id);
        }
        self.free_keys(clock);
        let keys = (0..).map(KeyId).zip(&self.state.keys).filter(|&(id, _)| self.state.table.contains(id));
        let mut keys: Vec<_> = keys.filter(|_| !self.keys_are_full()).map(|(id, key)| (key.last_time, id)).collect();
        keys.sort_unstable_by_key(|&key| Reverse(key));
        self.load.oldest_keys = keys;
    }

    #[inline(never)]
    pub(super) fn free_keys(&mut self, clock: Time) {
        self.sweep(clock);
        let state = &mut self.state;
        state.table.retain(|id| {
            let key = &mut state.keys[id.index()];
            let is_used = state.strategy.listens(&self.plan, &key.partials) != 0
                || key.is_awaited(self.watch.is_some())
                || !key.history.is_empty();
            if !is_used {
                *key = Key::default();
            }
            is_used
        });
        if state.store.has_stale_bindings() {
            state.store.rebind(&self.plan.pattern.fields);
        }
        self.load.keys_allowed = MIN_KEYS + KEYS_PER_LIVE_KEY * state.table.len();
    }
}
