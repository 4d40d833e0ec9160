//! At a limit, drops the partial matches of the keys that hold the most, so that the others go on.

use std::cmp::Reverse;

use cep_core::{Event, Time};

use super::{Key, PatternOperator, State, limits::nine_tenths};
use crate::{
    KeyId, Limit, SetAside,
    pattern::{
        blind_spots::{BlindSpots, Loss},
        strategies::Strategy,
        timers::Timer,
    },
    sink::Outlet,
};

impl<S: Strategy> PatternOperator<S> {
    /// If nothing is left to drop, the pattern stays full and refuses events.
    pub(super) fn set_aside_if_full(&mut self, clock: Time, outlet: &mut Outlet<'_>) {
        while self.load.is_full && self.limits().set_aside {
            let limit = match self.load.kept_events >= self.limits().get(Limit::KeptEvents) {
                true => Limit::KeptEvents,
                false if self.load.is_out_of_memory => Limit::Memory,
                false => Limit::PartialMatches,
            };
            let mut shares = self.shares(limit);
            if shares.is_empty() {
                self.load.growth_allowed = self.paid_growth();
                return;
            }
            // Ids depend on how the input was cut into batches, so they must not decide.
            shares.sort_by_cached_key(|&(share, id)| (Reverse(share), self.seniority(id)));
            let total = shares.iter().fold(0, |total: usize, (share, _)| total.saturating_add(*share));
            let mut left = total;
            for (share, id) in shares {
                self.drop_partials(id);
                if limit != Limit::PartialMatches {
                    self.drop_history(id, clock);
                }
                self.tell_of(id, limit, clock, outlet);
                left = left.saturating_sub(share);
                if left <= nine_tenths(total) {
                    break;
                }
            }
            self.drop_idle_decisions();
            self.sweep(clock);
        }
    }

    /// The timers of matches that were dropped would keep their keys, and each sweep would visit more of them.
    pub(super) fn drop_idle_decisions(&mut self) {
        let keys = &mut self.state.keys;
        self.state.ledger.timers.retain(|id, timer| {
            let key = &mut keys[id.index()];
            let is_idle = matches!(timer, Timer::Decide(_)) && !key.is_waiting();
            key.reports.timers = key.reports.timers.saturating_sub(is_idle.into());
            !is_idle
        });
    }

    /// The keys that have something to drop, with how much of a limit each uses.
    fn shares(&mut self, limit: Limit) -> Vec<(usize, KeyId)> {
        let mut shares: Vec<_> =
            self.state.keys.iter().map(|key| self.share(key, limit)).zip((0..).map(KeyId)).collect();
        if limit == Limit::Memory {
            let State { store, table, .. } = &mut self.state;
            for (event, columns, bytes) in store.sized() {
                let id = table.find(event, &self.plan.pattern, columns);
                if let Some((share @ 1.., _)) = id.map(|id| &mut shares[id.index()]) {
                    *share += bytes;
                }
            }
        }
        shares.retain(|&(share, _)| share > 0);
        shares
    }

    pub(super) fn drop_partials(&mut self, id: KeyId) {
        let key = &mut self.state.keys[id.index()];
        let mut lost = key.reports.waiting.take().map_or(0, |waiting| waiting.len());
        lost += self.state.strategy.readings(&key.partials);
        self.state.strategy.starts(&self.plan, &key.partials, |_| lost += 1);
        self.state.strategy.lose(&self.plan, &mut key.partials);
        self.state.ledger.shed += lost as u64;
    }

    /// An absence or a look-back that forgot an event would give false matches, so the key starts none until it has
    /// seen enough again. What look-backs by events need is bounded, and stays.
    fn drop_history(&mut self, id: KeyId, clock: Time) {
        let (key, ledger) = (&mut self.state.keys[id.index()], &mut self.state.ledger);
        let before = key.history.entries().len();
        key.history.trim(Time::MAX, &self.plan.counted);
        if key.history.entries().len() == before {
            return;
        }
        ledger.shed += (before - key.history.entries().len()) as u64;
        key.reports.timers = key.reports.timers.saturating_add(1);
        ledger.timers.set(clock + self.plan.look_back, id, Timer::Resume);
        self.suspended.insert(id, clock + self.plan.look_back);
    }

    /// A key goes on at the last of its deadlines, since it may have been set aside again.
    pub(super) fn resume_key(&mut self, id: KeyId, deadline: Time) {
        if self.suspended.get(&id) == Some(&deadline) {
            self.suspended.remove(&id);
        }
    }

    /// About how much of a limit a key uses, but for the bytes of its events.
    /// A partial match may hold any event of the key since its start.
    fn share(&self, key: &Key<S::State>, limit: Limit) -> usize {
        let counts_events = limit == Limit::KeptEvents;
        let size = |start: u64| if counts_events { key.seen.saturating_sub(start) as usize + 1 } else { 1 };
        let waiting = key.reports.waiting.iter().flat_map(|waiting| waiting.all());
        let mut share = waiting.map(|found| size(found.start().seq)).fold(0, usize::saturating_add);
        self.state.strategy.starts(&self.plan, &key.partials, |start| share = share.saturating_add(size(start.seq)));
        let remembered =
            self.plan.counted.iter().fold(key.history.entries().len(), |left, (_, kept)| left.saturating_sub(*kept));
        let remembered = remembered + self.state.strategy.readings(&key.partials);
        match limit {
            Limit::PartialMatches => share,
            Limit::Memory => {
                let paths = key.reports.waiting.iter().flat_map(|waiting| waiting.all()).map(|found| found.path.len());
                (share + paths.sum::<usize>() + remembered) * self.load.item_bytes
                    + self.state.strategy.heap_bytes(&key.partials) * usize::from(share + remembered > 0)
            }
            _ => share.saturating_add(remembered),
        }
    }

    pub(super) fn tell_of(&self, id: KeyId, limit: Limit, time: Time, outlet: &mut Outlet<'_>) {
        let pattern = &self.plan.pattern;
        let key = pattern.key.iter().map(|field| field.name.clone()).zip(self.state.table.values(id).iter().cloned());
        outlet.sink.on_set_aside(SetAside { pattern: pattern.name.clone(), key: key.collect(), limit, time });
        // A window tells of each result that it lacks as that falls due.
        if pattern.windowing.is_none() {
            let until = pattern.lifetime().map_or(Time::MAX, |lifetime| time + self.plan.look_back + lifetime);
            outlet.derived.push(Loss(until).of(pattern, Some(self.state.table.values(id)), time));
        }
    }

    pub(super) fn note_loss(&mut self, lost: &Event, until: Time, outlet: &mut Outlet<'_>) {
        outlet.derived.push(Loss::passed_on(&self.plan, lost, until));
        BlindSpots::note(&mut self.state.ledger.blind_spots, &self.plan.pattern, lost, until);
    }
}
