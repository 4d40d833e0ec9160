//! Shares the limit on memory out among the operators, so that those that hold the most meet it first.

use std::cmp::Reverse;

use super::Matcher;
use crate::{Limit, Outlet, operator::PAGE};

#[derive(Clone, Debug, Default)]
pub(super) struct Budget {
    /// What the operators hold, expired state included.
    pub pages: u64,
    /// Past this, they are looked at.
    pub allowed: u64,
}

impl Budget {
    #[inline]
    pub fn is_exceeded(&self) -> bool {
        self.pages > self.allowed
    }
}

/// The most that each may keep of some amounts, given largest first, for all to fit in `total`.
fn fair_share(amounts: &[u64], mut total: u64) -> u64 {
    for (larger, &amount) in amounts.iter().enumerate().rev() {
        let share = total / (larger as u64 + 1);
        if amount > share {
            return share;
        }
        total -= amount;
    }
    u64::MAX
}

impl Matcher {
    #[inline(always)]
    pub(super) fn keep_to_budget(&mut self, outlet: &mut Outlet<'_>) {
        if self.budget.is_exceeded() {
            self.share_memory(outlet);
        }
    }

    /// It aims at three quarters of the limit, so that much is added before it is needed again.
    #[cold]
    fn share_memory(&mut self, outlet: &mut Outlet<'_>) {
        let limit = self.limits.get(Limit::Memory);
        let pages = (limit / PAGE) as u64;
        let goal = pages / 4 * 3;
        // Much of what they hold may have expired.
        for node in self.largest_first() {
            if self.budget.pages > goal && !self.nodes[node].status.is_full {
                self.confine(node, limit, outlet);
            }
        }
        if self.budget.pages > pages / 8 * 7 {
            let nodes = self.largest_first();
            let amounts: Vec<u64> = nodes.iter().map(|&node| self.nodes[node].status.pages.into()).collect();
            let share = fair_share(&amounts, goal);
            for (node, _) in nodes.into_iter().zip(amounts).take_while(|&(_, amount)| amount > share) {
                self.confine(node, share as usize * PAGE, outlet);
            }
        }
        // Those that refuse events keep what they have.
        self.budget.allowed = pages.max(self.budget.pages + pages / 16);
    }

    fn largest_first(&self) -> Vec<usize> {
        let mut nodes: Vec<_> = (0..self.nodes.len()).filter(|&node| self.nodes[node].status.pages > 0).collect();
        nodes.sort_by_key(|&node| Reverse(self.nodes[node].status.pages));
        nodes
    }

    fn confine(&mut self, node: usize, bytes: usize, outlet: &mut Outlet<'_>) {
        let status = self.nodes[node].operator.confine(bytes, self.clock, outlet);
        self.note(node, status);
        self.feed_matches(outlet);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_small_keep_theirs_and_the_large_share_the_rest() {
        assert_eq!(fair_share(&[90, 50, 10, 4], 74), 30);
        assert_eq!(fair_share(&[90, 20, 10], 74), 44);
        assert_eq!(fair_share(&[20, 10], 30), u64::MAX);
    }
}
