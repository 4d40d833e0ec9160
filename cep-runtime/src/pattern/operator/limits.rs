//! Refuses the events that would take a pattern past a limit, or sheds its oldest state.

use cep_automata::plan::{Start, Way};
use cep_core::{EventRef, Span, Time};

use super::{
    Key, PatternOperator,
    sweep::{RECHECKS, Repeatable},
};
use crate::{
    KeyId, Limit, MatchError,
    pattern::{buckets::JoinValue, strategies::Strategy},
    sink::Outlet,
};

/// Shedding leaves this much, so that it does not happen again on the next event.
pub(super) fn nine_tenths(amount: usize) -> usize {
    amount - amount.div_ceil(10)
}

impl<S: Strategy> PatternOperator<S> {
    pub(super) fn keys_are_full(&self) -> bool {
        self.state.table.len() >= self.limits().get(Limit::Keys)
    }

    /// A whole key can go only if the pattern remembers nothing whose loss would give a false match.
    fn sets_keys_aside(&self) -> bool {
        let (limits, plan) = (self.limits(), &self.plan);
        limits.set_aside
            && !limits.shed_oldest
            && plan.bits.remembered == 0
            && plan.way != Way::Sliding
            && plan.absences.unlimited.is_empty()
            && plan.pattern.windowing.is_none()
    }

    /// Orders keys, those that have been silent longest first.
    pub(super) fn seniority(&self, id: KeyId) -> (Time, Vec<JoinValue>) {
        (self.state.keys[id.index()].last_time, self.state.table.values(id).iter().cloned().map(JoinValue).collect())
    }

    #[inline]
    pub(super) fn may_refuse(&self) -> bool {
        (self.load.is_full || self.keys_are_full()) && !self.limits().shed_oldest
    }

    #[inline]
    pub(super) fn check_limits(&mut self, event: EventRef<'_>, clock: Time) -> Result<(), MatchError> {
        if !self.may_refuse() {
            return Ok(());
        }
        if self.keys_are_full() && !self.chunk.is_pinned {
            self.free_a_key(clock);
        }
        if !self.load.is_full && (!self.keys_are_full() || self.sets_keys_aside()) {
            return Ok(());
        }
        let (_, mask, id) = self.examine(event);
        let plan = &*self.plan;
        let key = id.map(|id| &self.state.keys[id.index()]);
        let is_live = key.is_some_and(|key| self.census_of(key, event.time()).keys > 0);
        let wakes = id != Some(KeyId::NONE) && !is_live && mask & self.waking() != 0;
        // An event that can only finish matches is always welcome: it may be what frees the state.
        let grows = (is_live || wakes) && mask & plan.bits.growing != 0;
        if !wakes && !grows {
            return Ok(());
        }
        let needs_key = wakes && (grows || self.watch.is_some()) && !self.sets_keys_aside();
        let matches = self.state.ledger.matches;
        if let Some(last) = &mut self.load.refusal
            && (last.times > 0 && event.time() <= last.until && last.matches == matches)
            && if last.limit == Limit::Keys { needs_key } else { grows }
        {
            last.times -= 1;
            let (limit, amount) = (last.limit, last.amount);
            return Err(self.error(limit, amount));
        }
        let Some((limit, amount)) = self.excess(needs_key, grows, event.time(), clock) else { return Ok(()) };
        let span = self.plan.pattern.time_window().or(self.plan.pattern.idle).unwrap_or(self.plan.look_back);
        let until = if span == Span::ZERO { Time::MAX } else { event.time() + Span::from_nanos(span.as_nanos() / 64) };
        self.load.refusal = Some(Repeatable { limit, amount, times: self.load.items / RECHECKS, until, matches });
        Err(self.error(limit, amount))
    }

    /// The limit that an event at `time` would pass, and the amount held.
    fn excess(&mut self, needs_key: bool, grows: bool, time: Time, clock: Time) -> Option<(Limit, usize)> {
        if self.load.is_full {
            self.sweep(clock);
        }
        // What will have expired by the event's time does not count, but must stay in case the event is refused.
        let (census, now, limits) = (self.census(time), self.census(clock), self.limits());
        let is_as_full = census.partials >= now.partials && census.remembered >= now.remembered;
        let counts = [
            (Limit::Keys, census.keys, needs_key),
            (Limit::PartialMatches, census.partials + census.waiting, grows),
            (Limit::KeptEvents, self.load.kept_events, grows && is_as_full),
        ];
        let reached = counts.into_iter().find(|&(limit, amount, applies)| applies && amount >= limits.get(limit));
        let lacks_memory = grows && is_as_full && self.load.is_out_of_memory;
        reached.map(|(limit, amount, _)| (limit, amount)).or(lacks_memory.then(|| (Limit::Memory, self.bytes())))
    }

    fn error(&self, limit: Limit, amount: usize) -> MatchError {
        self.limits().error(limit, &self.plan.pattern.name, amount)
    }

    /// Acts on a limit that one key's matches have reached as they were found.
    #[cold]
    pub(super) fn fail(&mut self, id: KeyId, limit: Limit, amount: usize, time: Time, outlet: &mut Outlet<'_>) {
        self.state.ledger.failure = None;
        if self.limits().set_aside {
            self.drop_partials(id);
            self.tell_of(id, limit, time, outlet);
            self.load.growth_allowed = 0;
        } else {
            outlet.failure.get_or_insert_with(|| self.error(limit, amount));
        }
    }

    /// Sheds the partial and waiting matches that started first, and old history with them, until no limit is reached.
    pub(super) fn shed_if_full(&mut self, clock: Time) {
        while self.load.is_full && self.limits().shed_oldest {
            let mut ages = Vec::new();
            for (id, key) in self.state.keys.iter().enumerate() {
                let mut add = |time, seq| ages.push((time, seq, id));
                self.state.strategy.starts(&self.plan, &key.partials, |start| add(start.time, start.seq));
                key.reports
                    .waiting
                    .iter()
                    .flat_map(|waiting| waiting.all())
                    .for_each(|found| add(found.start().time, found.start().seq));
                key.history.entries().iter().for_each(|entry| add(entry.time, entry.seq));
                if self.state.strategy.remembered(&key.partials, clock) > 0 {
                    add(key.last_time, key.seen);
                }
            }
            let Some(last_shed) = (ages.len() - nine_tenths(ages.len())).checked_sub(1) else {
                self.load.is_full = false;
                return;
            };
            let (_, &mut newest_shed, _) = ages.select_nth_unstable(last_shed);
            self.state.ledger.shed += ages.iter().filter(|&&age| age <= newest_shed).count() as u64;
            for (id, key) in self.state.keys.iter_mut().enumerate() {
                let keep = |start: Start| (start.time, start.seq, id) > newest_shed;
                self.state.strategy.retain(&self.plan, &mut key.partials, keep);
                key.reports.waiting.iter_mut().for_each(|waiting| waiting.retain(keep));
                key.history.retain(keep);
                if self.state.strategy.remembered(&key.partials, clock) > 0
                    && !keep(Start { time: key.last_time, seq: key.seen })
                {
                    key.partials = Default::default();
                }
            }
            self.drop_idle_decisions();
            self.sweep(clock);
        }
    }

    /// Makes room for a new key by shedding those that have been silent longest.
    pub(super) fn shed_keys_if_full(&mut self, time: Time, outlet: &mut Outlet<'_>) {
        if !self.keys_are_full() || self.chunk.is_pinned || !self.limits().shed_oldest && !self.sets_keys_aside() {
            return;
        }
        self.free_a_key(time);
        if !self.keys_are_full() {
            return;
        }
        let mut ids: Vec<_> =
            (0..self.state.keys.len() as u32).map(KeyId).filter(|&id| self.state.table.contains(id)).collect();
        ids.sort_by_cached_key(|&id| self.seniority(id));
        ids.truncate(ids.len() - nine_tenths(self.limits().get(Limit::Keys)));
        for &id in &ids {
            let key = std::mem::take(&mut self.state.keys[id.index()]);
            let lost = self.census_of(&key, time);
            self.state.ledger.shed += (lost.partials + lost.waiting).max(lost.keys) as u64;
            self.state.keys[id.index()] = Key { tracked: key.tracked, ..Key::default() };
            self.end_key(id, time, outlet);
            if self.sets_keys_aside() {
                self.tell_of(id, Limit::Keys, time, outlet);
            }
        }
        ids.sort_unstable();
        self.suspended.retain(|id, _| ids.binary_search(id).is_err());
        self.state.ledger.timers.retain_keys(|id| ids.binary_search(&id).is_err());
        self.free_keys(time);
    }
}
