//! Facts about a pattern's automaton that decide how it can be run.

use std::collections::{BTreeSet, VecDeque};

use cep_core::{Span, expr::Expr};
use foldhash::HashMap;

use super::{
    Check,
    registers::{Registers, slots_read},
};
use crate::{
    automaton::{AbsenceSet, Link, Over, Pattern, Place, PositionId, Selection},
    dfa::{Values, satisfiable_by},
};

/// After this many questions about pairs of steps, a pattern is taken to be ambiguous.
const PAIR_BUDGET: usize = 20_000;

pub(super) struct Analysis<'a> {
    pattern: &'a Pattern,
    /// Inner absences that read only steps which can take no more events.
    pub early_inner: AbsenceSet,
    /// Leading absences that can be decided at the first event.
    pub early_leading: AbsenceSet,
    pub unlimited: AbsenceSet,
    pub is_ambiguous: bool,
    /// Whether a partial match can go on in several ways after one event, leaving aside those that end with it.
    pub may_fork: bool,
    pub has_uniform_exits: bool,
    /// Whether the same absences lead to every first step.
    pub has_uniform_starts: bool,
    /// Whether every step reads only the event being tested.
    pub steps_are_local: bool,
    pub absences_are_local: bool,
    /// Whether filters can tell apart two ways of sharing out the same events.
    pub filters_read_steps: bool,
    /// For each position, how many more events a match needs at least.
    pub distances: Vec<usize>,
}

impl<'a> Analysis<'a> {
    pub fn new(
        pattern: &'a Pattern,
        steps: &[Check],
        absences: &[Check],
        registers: &Registers,
        values: Values,
    ) -> Self {
        let reads_taken =
            |absence: usize| taken_slots(pattern, &pattern.absences[absence].guard.condition).next().is_some();
        let leading = |absence: usize| pattern.absences[absence].place == Place::Leading;
        let has_duration = |absence: usize| pattern.absences[absence].duration.is_some();
        let unlimited = absences_where(pattern, |a| leading(a) && !has_duration(a) && pattern.time_window().is_none());
        let exits: BTreeSet<_> = pattern.positions.iter().flat_map(|position| &position.exits).collect();
        let start_absences: BTreeSet<_> = pattern.starts.iter().map(|link| link.absences).collect();
        let is_ambiguous = overlaps(pattern, values, |_| true);
        Self {
            pattern,
            early_inner: absences_where(pattern, |a| {
                pattern.absences[a].place == Place::Inner && is_settled(pattern, a)
            }),
            early_leading: AbsenceSet(
                unlimited.0 | absences_where(pattern, |a| leading(a) && has_duration(a) && !reads_taken(a)).0,
            ),
            unlimited,
            is_ambiguous,
            may_fork: is_ambiguous && overlaps(pattern, values, |link| !pattern.positions[link.to].links.is_empty()),
            has_uniform_exits: exits.len() <= 1 && !exits.iter().flat_map(|exit| exit.iter()).any(reads_taken),
            has_uniform_starts: start_absences.len() <= 1,
            steps_are_local: steps.iter().all(|check| check.rest.is_empty()),
            absences_are_local: absences.iter().all(|check| check.rest.is_empty()),
            filters_read_steps: registers.significant() > 0 || exits.len() > 1 || start_absences.len() > 1,
            distances: distances(pattern),
        }
    }

    pub fn placed(&self, place: Place) -> AbsenceSet {
        absences_where(self.pattern, |absence| self.pattern.absences[absence].place == place)
    }

    pub fn has(&self, selection: Selection) -> bool {
        self.pattern.links().any(|link| link.selection == selection)
    }

    /// Whether the matches can be counted as paths through `any` links.
    pub fn paths_are_matches(&self) -> bool {
        !self.is_ambiguous && !self.has(Selection::Strict) && !self.has(Selection::Next)
    }

    pub fn look_back(&self) -> Span {
        let leading = self.pattern.absences.iter().filter(|absence| absence.place == Place::Leading);
        let before_start = leading.filter_map(|absence| absence.duration.or(self.pattern.time_window())).max();
        let spans = self.pattern.look_backs().filter_map(|(_, reach)| reach.span());
        before_start.unwrap_or_default() + spans.max().unwrap_or_default()
    }
}

fn absences_where(pattern: &Pattern, predicate: impl Fn(usize) -> bool) -> AbsenceSet {
    AbsenceSet((0..pattern.absences.len()).map(|absence| u64::from(predicate(absence)) << absence).sum())
}

/// For each position, the registers' slots that can still decide which events a partial match takes: those that the
/// steps and the early absences ahead of it read.
pub fn steering_slots(pattern: &Pattern, early: AbsenceSet) -> Vec<BTreeSet<usize>> {
    let read_by = |link: &Link| {
        let absences = AbsenceSet(link.absences.0 & early.0).iter().map(|absence| &pattern.absences[absence].guard);
        let read = absences.chain([pattern.guard_of(link.to)]).flat_map(|guard| slots_read(pattern, &guard.condition));
        read.filter(|&slot| !matches!(pattern.slots[slot].over, Over::Recent(..)))
    };
    let mut slots: Vec<BTreeSet<_>> =
        pattern.positions.iter().map(|position| position.links.iter().flat_map(read_by).collect()).collect();
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for (from, position) in pattern.positions.iter().enumerate().rev() {
            let ahead: Vec<_> = position.links.iter().flat_map(|link| &slots[link.to]).copied().collect();
            ahead.into_iter().for_each(|slot| has_grown |= slots[from].insert(slot));
        }
    }
    slots
}

/// Which taken events a condition reads.
fn taken_slots<'a>(pattern: &'a Pattern, condition: &Expr) -> impl Iterator<Item = &'a Over> {
    let sources = slots_read(pattern, condition).into_iter().map(|slot| &pattern.slots[slot].over);
    sources.filter(|over| !matches!(over, Over::Recent(..)))
}

/// Whether an inner absence reads nothing that can change once a partial match has reached it.
fn is_settled(pattern: &Pattern, absence: usize) -> bool {
    let read: Vec<_> = taken_slots(pattern, &pattern.absences[absence].guard.condition).collect();
    let crossing = pattern.links().filter(|link| link.absences.0 >> absence & 1 == 1);
    let mut queue: Vec<PositionId> = crossing.map(|link| link.to).collect();
    let mut reached = vec![false; pattern.positions.len()];
    while let Some(position) = queue.pop() {
        if !std::mem::replace(&mut reached[position], true) {
            let name = pattern.steps[pattern.positions[position].step].name;
            if read.iter().any(|over| !matches!(over, Over::Named(other) if name != Some(*other))) {
                return false;
            }
            queue.extend(pattern.positions[position].links.iter().map(|link| link.to));
        }
    }
    true
}

/// Whether two of the links from one place that pass a filter may accept the same event. It errs towards yes.
fn overlaps(pattern: &Pattern, values: Values, filter: impl Fn(&Link) -> bool) -> bool {
    let mut answers = HashMap::default();
    let mut asked = 0;
    let mut overlap = |a: &Link, b: &Link| {
        if !filter(a) || !filter(b) {
            return false;
        }
        let steps = (pattern.positions[a.to].step, pattern.positions[b.to].step);
        let (a, b) = (pattern.guard_of(a.to), pattern.guard_of(b.to));
        asked += 1;
        let types_differ = a.event_type.is_some() && b.event_type.is_some() && a.event_type != b.event_type;
        // Both links read the slots of one partial match, so equal slots do hold equal values.
        let both = || satisfiable_by(values, &[(&a.to_expr(), true), (&b.to_expr(), true)]);
        asked > PAIR_BUDGET || !types_differ && *answers.entry(steps).or_insert_with(both)
    };
    let mut forks = pattern.positions.iter().map(|position| &position.links).chain([&pattern.starts]);
    forks.any(|links| links.iter().enumerate().any(|(index, a)| links[..index].iter().any(|b| overlap(a, b))))
}

/// Breadth-first search back from the exits.
fn distances(pattern: &Pattern) -> Vec<usize> {
    let mut sources = vec![Vec::new(); pattern.positions.len()];
    for (from, position) in pattern.positions.iter().enumerate() {
        position.links.iter().for_each(|link| sources[link.to].push(from));
    }
    let mut distances: Vec<_> =
        pattern.positions.iter().map(|p| if p.exits.is_empty() { usize::MAX } else { 0 }).collect();
    let mut queue: VecDeque<_> = (0..distances.len()).filter(|&position| distances[position] == 0).collect();
    while let Some(to) = queue.pop_front() {
        for &from in &sources[to] {
            if distances[from] == usize::MAX {
                distances[from] = distances[to] + 1;
                queue.push_back(from);
            }
        }
    }
    distances
}
