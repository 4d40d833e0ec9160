//! Divides a matcher's state by key, and puts the shares together again.

use cep_core::Text;

use super::Matcher;
use crate::{KeyFilter, KeyId, MovedKeys, TimerOrder};

impl Matcher {
    /// Drops the other keys of every pattern, and gives their ids. One share of the keys keeps the totals.
    /// None if some pattern cannot be divided.
    pub fn keep_keys(&mut self, keep: &KeyFilter<'_>, keeps_totals: bool) -> Option<Vec<(Text, Vec<KeyId>)>> {
        let mut dropped = Vec::new();
        for node in &mut self.nodes {
            dropped.push((node.pattern().name.clone(), node.operator.keep_keys(keep, keeps_totals, self.clock)?));
            if !keeps_totals {
                (node.missed_events, node.derived_events, self.events) = (0, 0, 0);
            }
        }
        self.connect(&self.seen());
        Some(dropped)
    }

    /// Replaces the state of some patterns with that of their shares, which have the same rules as this matcher.
    /// The first share's keys keep their ids; it says where those of the others went. None if that cannot be done.
    pub fn absorb(
        &mut self,
        patterns: &[Text],
        shares: Vec<Self>,
        order: &TimerOrder<'_>,
    ) -> Option<Vec<(Text, Vec<MovedKeys>)>> {
        // Only the patterns that see the input have counted it.
        self.events = self.events.max(shares.iter().map(|share| share.events).sum());
        for share in &shares {
            self.clock = self.clock.max(share.clock);
            self.routes.mark_seen(&share.seen());
        }
        let mut shares: Vec<_> = shares.into_iter().map(|share| share.nodes.into_iter()).collect();
        let mut moved = Vec::new();
        for node in &mut self.nodes {
            let (name, mut others) =
                (node.pattern().name.clone(), Vec::from_iter(shares.iter_mut().flat_map(Iterator::next)));
            if patterns.contains(&name) {
                if others.iter().any(|share| share.operator.plan().is_some_and(|plan| plan.settings.has_lists)) {
                    others.iter_mut().for_each(|share| share.admit_lists(self.clock));
                }
                *node = others.remove(0);
                node.derived_events += others.iter().map(|other| other.derived_events).sum::<u64>();
                let others = others.into_iter().map(|other| other.operator).collect();
                moved.push((name, node.operator.absorb(others, order, self.clock)?));
            }
        }
        self.connect(&self.seen());
        Some(moved)
    }
}
