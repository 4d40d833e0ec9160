//! Merges partial matches that have the same future and would be reported as one.
//!
//! Under `report ends`, `Hot+` over n doubtful events has 2^n possible partial matches but only n that differ
//! in what can follow. A merged one keeps the events of its likeliest member, as in the Viterbi algorithm.

use std::{
    cmp::Reverse,
    collections::hash_map::Entry,
    hash::{BuildHasher, Hash, Hasher},
};

use cep_automata::automaton::{Aggregate, Report, Selection};
use foldhash::{HashMap, HashSet, quality::FixedState};

use super::{
    LineagePlan,
    key::{Alternative, Candidate},
    scope::Scope,
};
use crate::Method;

pub(super) fn merge(alternatives: &mut Vec<Alternative>, scope: Scope<'_>, types_matter: bool) {
    let plan = scope.plan;
    let Some(slots) = plan.merge_on.as_ref().filter(|_| alternatives.len() > 1) else { return };
    let futures: Vec<u64> = alternatives
        .iter()
        .map(|way| future(way, Scope { path: &way.candidate.path, ..scope }, slots, types_matter))
        .collect();
    // With no window a start makes no difference. Keeping starts apart lets unlikely ones be dropped,
    // but one that is certain can take in all the others at no cost.
    let is_open_ended = plan.pattern.report == Report::Ends && plan.pattern.window.is_none();
    let certain =
        alternatives.iter().zip(&futures).filter(|(way, _)| is_open_ended && way.candidate.lineage.formula.is_true());
    let certain: HashSet<u64> = certain.map(|(_, &future)| future).collect();

    let mut first_with = HashMap::<_, usize>::default();
    for (way, future) in std::mem::take(alternatives).into_iter().zip(futures) {
        let origin = match plan.pattern.report {
            Report::Ends if certain.contains(&future) || is_open_ended && never_fades(&way, plan) => 0,
            Report::Ends => way.candidate.first().place,
            _ => way.events,
        };
        match first_with.entry((future, origin)) {
            Entry::Occupied(entry) => alternatives[*entry.get()].candidate.absorb(way.candidate, plan),
            Entry::Vacant(entry) => {
                entry.insert(alternatives.len());
                alternatives.push(way);
            }
        }
    }
    if plan.subsets.is_some() {
        drop_outdone(alternatives, plan);
    }
}

/// Drops each way that can never be the likeliest, as a likelier one waits at its position and started later.
fn drop_outdone(alternatives: &mut Vec<Alternative>, plan: &LineagePlan) {
    alternatives.sort_by_key(|way| Reverse(way.candidate.first().place));
    let mut highest = HashMap::<_, f64>::default();
    alternatives.retain_mut(|way| {
        let (chance, highest) = (way.candidate.lineage.solve(plan).yes, highest.entry(way.position).or_default());
        *highest = highest.max(chance);
        chance >= *highest * (1.0 - 1e-12)
    });
}

/// Whether a way can only ever stay where it is, so that no start of it would become unlikely enough to drop.
fn never_fades(way: &Alternative, plan: &LineagePlan) -> bool {
    let links = &plan.pattern.positions[way.position].links;
    way.selection != Selection::Strict && links.iter().all(|link| link.to == way.position && link.absences.is_empty())
}

/// A fingerprint of all that decides what a way can become, apart from its start.
fn future(way: &Alternative, scope: Scope<'_>, slots: &[usize], types_matter: bool) -> u64 {
    let (pattern, path) = (&scope.plan.pattern, &way.candidate.path);
    let mut hasher = FixedState::default().build_hasher();
    (way.position, way.selection, way.is_adjacent.fingerprint()).hash(&mut hasher);
    for &slot in slots {
        let source = &pattern.slots[slot];
        if scope.plan.method == Method::Exact && !matches!(source.aggregate, Aggregate::Avg | Aggregate::CountDistinct)
        {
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
        self.lineage.or(&other.lineage);
    }
}
