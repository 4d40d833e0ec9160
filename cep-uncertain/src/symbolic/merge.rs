//! Merges partial matches that have the same future and would be reported as one.
//!
//! Under `report ends`, `Hot+` over n doubtful events has 2^n possible partial matches but only n that differ
//! in what can follow. A merged one keeps the events of its likeliest member, as in the Viterbi algorithm.

use std::{
    cmp::Reverse,
    hash::{BuildHasher, Hash, Hasher},
    num::NonZeroU64,
};

use cep_automata::automaton::{Aggregate, Report, Selection};
use foldhash::quality::FixedState;
use smallvec::SmallVec;

use super::{
    LineagePlan,
    key::{Alternative, Candidate},
    lineage::Lineage,
    scope::Scope,
};
use crate::Method;

/// A way's future, its origin, and its index. Those of one future and one origin are merged.
type Rank = (u64, Reverse<u64>, usize);

/// Says whether it dropped any on the strength of samples.
pub(super) fn merge(ways: &mut Vec<Alternative>, scope: Scope<'_>, types_matter: bool) -> bool {
    let plan = scope.plan;
    let Some(slots) = plan.merge_on.as_ref().filter(|_| ways.len() > 1) else { return false };
    let is_ends = plan.pattern.report == Report::Ends;
    let rank = |(index, way): (usize, &mut Alternative)| {
        let scope = Scope { path: &way.candidate.path, ..scope };
        let own = way.future.or_else(|| NonZeroU64::new(future(way, scope, &slots[way.position], types_matter)));
        way.future = own;
        let origin = if is_ends { way.candidate.first().place } else { way.events };
        (own.map_or(0, NonZeroU64::get) ^ way.is_adjacent.fingerprint(), Reverse(origin), index)
    };
    let mut ranks: SmallVec<[Rank; 32]> = ways.iter_mut().enumerate().map(rank).collect();
    ranks.sort_unstable();

    let mut is_culled = false;
    for same in ranks.chunk_by(|a, b| a.0 == b.0).filter(|same| same.len() > 1) {
        is_culled |= plan.later_is_better && plan.subsets.is_none() && rule_out_dominated(ways, same);
        // With no window a start makes no difference. Keeping starts apart lets unlikely ones be dropped, but one that
        // has no formula to grow, as it is certain or sampled, can take in all the others at no cost.
        let takes_all =
            |rank: &Rank| ways[rank.2].candidate.lineage.formula.is_true() || never_fades(&ways[rank.2], plan);
        let is_one = is_ends && plan.pattern.window.is_none() && (plan.subsets.is_some() || same.iter().any(takes_all));
        for merged in same.chunk_by(|a, b| is_one || a.1 == b.1).filter(|merged| merged.len() > 1) {
            let possible =
                merged.iter().map(|rank| rank.2).filter(|&it| !ways[it].candidate.lineage.formula.is_false());
            let possible: SmallVec<[usize; 8]> = possible.collect();
            for &index in possible.iter().skip(1) {
                let other = ways[index].candidate.take();
                ways[possible[0]].candidate.absorb(other, plan);
            }
        }
        if plan.subsets.is_some() {
            rule_out_outdone(ways, same, plan);
        }
    }
    ways.retain(|way| !way.candidate.lineage.formula.is_false());
    is_culled
}

/// Of ways with one future, makes impossible each that adds nothing, as the latest to start exists wherever it does.
/// Says whether samples showed that of any.
fn rule_out_dominated(ways: &mut [Alternative], same: &[Rank]) -> bool {
    let (latest, mut is_culled) = (ways[same[0].2].candidate.own_lineage().clone(), false);
    for rank in &same[1..] {
        let lineage = &mut ways[rank.2].candidate.lineage;
        // One that is as likely stays, since of equals the first is shown.
        let is_dominated = match (&lineage.worlds, &latest.worlds) {
            (Some(own), Some(others)) => latest.formula.is_true() && own.is_subset(others) && !others.is_subset(own),
            _ => latest.is_true() && !lineage.is_true(),
        };
        if is_dominated {
            is_culled |= latest.worlds.is_some();
            *lineage = Lineage::IMPOSSIBLE;
        }
    }
    is_culled
}

/// The same for each that can never be the likeliest, as a likelier one started later.
fn rule_out_outdone(ways: &mut [Alternative], same: &[Rank], plan: &LineagePlan) {
    let mut highest = 0.0;
    for rank in same {
        let lineage = &mut ways[rank.2].candidate.lineage;
        let chance = lineage.solve(plan).yes;
        highest = chance.max(highest);
        if chance < highest * (1.0 - 1e-12) {
            *lineage = Lineage::IMPOSSIBLE;
        }
    }
}

/// Whether a way can only ever stay where it is, so that no start of it would become unlikely enough to drop.
fn never_fades(way: &Alternative, plan: &LineagePlan) -> bool {
    let links = &plan.pattern.positions[way.position].links;
    way.selection != Selection::Strict && links.iter().all(|link| link.to == way.position && link.absences.is_empty())
}

/// A fingerprint of all that decides what a way can become, apart from its start and its adjacency.
fn future(way: &Alternative, scope: Scope<'_>, slots: &[usize], types_matter: bool) -> u64 {
    let (pattern, path) = (&scope.plan.pattern, &way.candidate.path);
    let mut hasher = FixedState::default().build_hasher();
    (way.position, way.selection).hash(&mut hasher);
    for &slot in slots {
        let source = &pattern.slots[slot];
        let says_all = !matches!(source.aggregate, Aggregate::Avg | Aggregate::CountDistinct)
            && !source.aggregate.keeps_readings();
        if scope.plan.method == Method::Exact && says_all {
            scope.slot(slot).fingerprint().hash(&mut hasher);
        } else {
            // The value alone does not say how it will change, or, under CEP2U, is never the same twice.
            let count = if source.aggregate == Aggregate::Latest { 1 } else { usize::MAX };
            (slot, scope.taken(slot).rev().take(count).map(|taken| taken.place).collect::<Vec<_>>()).hash(&mut hasher);
        }
    }
    for (index, taken) in path.iter().enumerate().filter(|(_, taken)| !taken.unchecked.is_empty()) {
        (taken.unchecked, index.checked_sub(1).map(|before| path[before].place), taken.place).hash(&mut hasher);
    }
    if pattern.positions[way.position].links.iter().any(|link| link.absences != scope.plan.eager[way.position]) {
        way.candidate.last().place.hash(&mut hasher);
    }
    if types_matter {
        let types = path.iter().map(|taken| &pattern.steps[taken.step].guard.event_type);
        types.collect::<std::collections::BTreeSet<_>>().hash(&mut hasher);
    }
    hasher.finish()
}

impl Candidate {
    fn places(&self) -> impl Iterator<Item = u64> {
        self.path.iter().map(|taken| taken.place)
    }

    fn absorb(&mut self, mut other: Self, plan: &LineagePlan) {
        let (mine, theirs) = (self.own_lineage().solve(plan).yes, other.own_lineage().solve(plan).yes);
        let is_tie = (mine - theirs).abs() <= 1e-12 * mine;
        // Both are still to take a later event, which puts 1 2 3 before 1 2.
        let order = || {
            other.places().chain([u64::MAX]).cmp(self.places().chain([u64::MAX])).then_with(|| other.precedence(self))
        };
        if if is_tie { order().is_lt() } else { theirs > mine } {
            std::mem::swap(self, &mut other);
        }
        if plan.subsets.is_some() {
            return;
        }
        if self.own.is_none() {
            self.own = Some(Box::new(self.lineage.clone()));
        }
        self.lineage.or(other.lineage);
    }
}
