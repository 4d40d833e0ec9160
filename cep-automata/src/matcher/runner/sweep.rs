//! Frees expired partial matches, unused events and empty keys.
//!
//! A sweep visits every key, so one runs only after about as much state has been added as the last
//! one left. Its cost per event is then constant, and nothing that it drops could have been seen again.

use std::cmp::Reverse;

use cep_core::Time;

use super::{Key, Runner, step::history_needed_since};
use crate::matcher::{KeyId, Limit, sink::Outlet, ways::Finder};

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

/// What the last sweep left, and when the next is due.
#[derive(Clone, Debug, Default)]
pub(super) struct Load {
    pub kept_events: usize,
    pub is_full: bool,
    pub growth_allowed: usize,
    held_events_allowed: usize,
    copies_allowed: usize,
    keys_allowed: usize,
    /// Close to the limit on partial matches: when those that the sweep left started, the oldest last.
    starts: Vec<Time>,
    /// How much growth their expiry may yet pay for.
    credit: usize,
    /// At the limit on keys: when each had its last event, the oldest last.
    oldest_keys: Vec<(Time, KeyId)>,
}

/// How much is live.
#[derive(Clone, Copy, Default)]
pub(super) struct Census {
    pub keys: usize,
    pub partials: usize,
    pub waiting: usize,
}

impl<S> Key<S> {
    /// Whether a timer, a finished match or a watcher still refers to it.
    fn is_awaited(&self, is_watched: bool) -> bool {
        self.reports.alarms > 0 || self.is_waiting() || is_watched && self.tracked.is_some()
    }
}

impl<F: Finder> Runner<F> {
    /// What one key would hold at `time`, were it swept.
    pub(super) fn census_of(&self, key: &Key<F::State>, time: Time) -> Census {
        let (plan, finder, horizon) = (&*self.plan, &self.state.finder, key.horizon(&self.plan, time));
        if key.has_idle_alarm && key.last_time + plan.pattern.idle.unwrap_or_default() < time && !key.is_waiting() {
            return Census::default();
        }
        let mut partials = 0;
        finder.starts(plan, &key.partials, |start| partials += usize::from(horizon.admits(start)));
        let waiting = key.reports.waiting.as_ref().map_or(0, |waiting| waiting.len());
        let is_live = partials + waiting > 0 || key.tracked.is_some() || key.history.outlasts(time - plan.look_back);
        Census { keys: is_live.into(), partials, waiting }
    }

    pub(super) fn census(&self, time: Time) -> Census {
        self.state.keys.iter().map(|key| self.census_of(key, time)).fold(Census::default(), |all, one| Census {
            keys: all.keys + one.keys,
            partials: all.partials + one.partials,
            waiting: all.waiting + one.waiting,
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
        let (load, expired) = (&mut self.load, self.plan.horizon(clock, 0, 0).0.time);
        while load.credit > 0 && load.starts.pop_if(|start| *start < expired).is_some() {
            (load.credit, load.growth_allowed) = (load.credit - 1, load.growth_allowed + 1);
        }
        if self.state.ledger.growth >= load.growth_allowed {
            self.sweep(clock);
            self.shed_if_full(clock);
            self.set_aside_if_full(clock, outlet);
        }
    }

    /// Single events are copied into the store, which is quick only while it fits the processor's cache.
    #[inline]
    pub(super) fn reuse_copies_if_due(&mut self) {
        if self.state.store.is_full() && self.state.store.capacity() >= self.load.copies_allowed {
            self.load.growth_allowed = 0;
        }
    }

    pub(super) fn release_batches_if_due(&mut self, clock: Time) {
        if self.state.store.holds_more_than(self.load.held_events_allowed) {
            self.sweep(clock);
        }
    }

    #[inline(never)]
    pub(super) fn sweep(&mut self, clock: Time) {
        let mut events = self.state.store.collect();
        let (mut partials, mut finished_events) = (0, 0);
        for id in 0..self.state.keys.len() {
            let (plan, finder, key) = (&*self.plan, &self.state.finder, &mut self.state.keys[id]);
            let horizon = key.horizon(plan, clock);
            finder.retain(plan, &mut key.partials, |start| horizon.admits(start));
            finder.starts(plan, &key.partials, |_| partials += 1);
            if !key.history.is_empty() {
                let since = history_needed_since(finder, plan, &key.partials, horizon, clock);
                key.history.retain(|entry| entry.time >= since);
                events.keep_all(key.history.entries_mut());
            }
            key.reports.waiting.take_if(|waiting| waiting.is_empty());
            for found in key.reports.waiting.iter_mut().flat_map(|waiting| waiting.all_mut()) {
                found.path.iter_mut().for_each(|taken| events.keep(&mut taken.event));
                (partials, finished_events) = (partials + 1, finished_events + found.path.len());
            }
            if id != KeyId::NONE.index() {
                self.update_listens(KeyId(id as u32));
            }
        }
        let state = &mut self.state;
        let own = state.finder.sweep(state.keys.iter_mut().map(|key| &mut key.partials), &mut events);
        let stored = state.store.finish(events, self.chunk.is_pinned);
        state.ledger.growth = 0;

        let limits = &self.plan.options.limits;
        let kept_events = stored.max(own + finished_events);
        // Growth bounds both counts from above, so sweeping when the headroom is used up finds a limit at once.
        let headroom = limits
            .get(Limit::PartialMatches)
            .saturating_sub(partials)
            .min(limits.get(Limit::KeptEvents).saturating_sub(kept_events));
        let paid_for = MIN_GROWTH * MOST_ALLOWANCES / self.plan.patterns.max(MOST_ALLOWANCES)
            + GROWTH_PER_ITEM * kept_events.max(partials).min(MOST_ITEMS_SCALED)
            + kept_events.max(partials)
            + (GROWTH_PER_KEY * state.keys.len()).min(MOST_GROWTH_FOR_KEYS)
            + state.keys.len().max(state.store.capacity()) / 2;
        let most_growth = paid_for.min(limits.get(Limit::KeptEvents).saturating_sub(kept_events));
        let mut starts = Vec::new();
        if (1..most_growth).contains(&headroom) && self.plan.pattern.time_window().is_some() {
            for key in &state.keys {
                state.finder.starts(&self.plan, &key.partials, |start| starts.push(start.time));
            }
            starts.sort_unstable_by_key(|&time| Reverse(time));
        }
        self.load = Load {
            starts,
            credit: most_growth.saturating_sub(headroom),
            kept_events,
            is_full: headroom == 0,
            growth_allowed: paid_for.min(headroom),
            held_events_allowed: MIN_HELD_EVENTS + paid_for,
            copies_allowed: MIN_COPIES + 2 * kept_events.max(partials) + state.keys.len(),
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
            let is_used = state.finder.listens(&self.plan, &key.partials) != 0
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
