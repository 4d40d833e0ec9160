//! At a limit, drops the partial matches of the keys that hold the most, so that the others go on.

use std::cmp::Reverse;

use cep_core::Time;

use super::{Key, Runner, limits::nine_tenths};
use crate::matcher::{KeyId, Limit, SetAside, sink::Outlet, ways::Finder};

impl<F: Finder> Runner<F> {
    /// A key's history stays, since an absence that forgot an event would give a false match. If that alone fills the
    /// pattern, it stays full and refuses events.
    pub(super) fn set_aside_if_full(&mut self, clock: Time, outlet: &mut Outlet<'_>) {
        while self.load.is_full && self.plan.options.limits.set_aside {
            let is_of_events = self.load.kept_events >= self.plan.options.limits.get(Limit::KeptEvents);
            let limit = if is_of_events { Limit::KeptEvents } else { Limit::PartialMatches };
            let shares = (0..).map(KeyId).zip(&self.state.keys).map(|(id, key)| (self.share(key, limit), id));
            let mut shares: Vec<_> = shares.filter(|&(share, _)| share > 0).collect();
            if shares.is_empty() {
                return;
            }
            // Ids depend on how the input was cut into batches, so they must not decide.
            shares.sort_by_cached_key(|&(share, id)| (Reverse(share), self.seniority(id)));
            let total = shares.iter().fold(0, |total: usize, (share, _)| total.saturating_add(*share));
            let mut left = total;
            for (share, id) in shares {
                let key = &mut self.state.keys[id.index()];
                let (partials, waiting) = (std::mem::take(&mut key.partials), key.reports.waiting.take());
                let mut lost = waiting.map_or(0, |waiting| waiting.len());
                self.state.finder.starts(&self.plan, &partials, |_| lost += 1);
                self.state.ledger.shed += lost as u64;
                self.tell_of(id, limit, clock, outlet);
                left = left.saturating_sub(share);
                if left <= nine_tenths(total) {
                    break;
                }
            }
            self.sweep(clock);
        }
    }

    /// About how much of a limit a key's partial matches use. One may hold any event of the key since its start.
    fn share(&self, key: &Key<F::State>, limit: Limit) -> usize {
        let size =
            |start: u64| if limit == Limit::KeptEvents { key.seen.saturating_sub(start) as usize + 1 } else { 1 };
        let waiting = key.reports.waiting.iter().flat_map(|waiting| waiting.all());
        let mut share = waiting.map(|found| size(found.start().seq)).fold(0, usize::saturating_add);
        self.state.finder.starts(&self.plan, &key.partials, |start| share = share.saturating_add(size(start.seq)));
        share
    }

    pub(super) fn tell_of(&self, id: KeyId, limit: Limit, time: Time, outlet: &mut Outlet<'_>) {
        let pattern = &self.plan.pattern;
        let key = pattern.key.iter().map(|field| field.name.clone()).zip(self.state.table.values(id).iter().cloned());
        outlet.sink.on_set_aside(SetAside { pattern: pattern.name.clone(), key: key.collect(), limit, time });
    }
}
