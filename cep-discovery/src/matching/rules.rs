//! Does a rule match a trace, and where?
//!
//! This backtracks over the same sets of positions as queries do, but a step that an absence follows, or that a later
//! condition reads, is a choice too. A position that led nowhere is not tried again until a step that the rest of the
//! rule depends on has moved.

use std::ops::Range;

use cep_core::Span;

use super::{
    index::TraceView,
    positions::{Long, Positions, SHORT},
    rule_index::{Place, RuleIndex},
};
use crate::{
    budget::{Budget, Pulse, Searched},
    rule::{Condition, Order, Relation, Rule, Test},
};

/// A test, split by how each condition is decided.
#[derive(Default)]
struct CompiledTest {
    filters: Vec<usize>,
    local: Vec<Condition>,
    related: Vec<(Relation, usize)>,
}

struct CompiledStep {
    count: usize,
    is_choice: bool,
    /// The later steps whose dead ends are forgotten when this one moves.
    dependents: Vec<usize>,
}

struct CompiledRule {
    steps: Vec<CompiledStep>,
    /// Those of the steps, and then those of the absences.
    tests: Vec<CompiledTest>,
    /// By gap: its absences among the tests.
    gaps: Vec<Range<usize>>,
    window: Option<Span>,
    wait: Option<Span>,
}

impl CompiledRule {
    fn new(rule: &Rule, window: Option<Span>, index: &RuleIndex) -> Self {
        let compile = |test: &Test| {
            let mut compiled = CompiledTest::default();
            for &condition in test {
                match condition {
                    Condition::Related { relation, step } => compiled.related.push((relation, step)),
                    Condition::Is { symbol, .. } if let Ok(constant) = index.constants.binary_search(&symbol) => {
                        compiled.filters.push(index.positions.width() + constant);
                    }
                    local => compiled.local.push(local),
                }
            }
            compiled
        };
        let (len, window) = (rule.steps.len(), rule.window.into_iter().chain(window).min());
        let mut tests: Vec<CompiledTest> = rule.steps.iter().map(|step| compile(&step.test)).collect();
        let gaps = (0..=len).map(|gap| {
            let start = tests.len();
            tests.extend(rule.absent_in(gap).map(compile));
            start..tests.len()
        });
        let gaps = gaps.collect();
        // The latest step before this one on which it depends whether the rest can follow it.
        let context = |step: usize| {
            let absences = rule.absences.iter().filter(|absence| absence.gap > step).map(|absence| &absence.test);
            let tests = rule.steps[step..].iter().map(|step| &step.test).chain(absences);
            let read = tests.flatten().filter_map(|condition| condition.step()).chain(window.map(|_| 0));
            read.filter(|&earlier| earlier < step).max()
        };
        let steps = rule.steps.iter().enumerate().map(|(at, step)| CompiledStep {
            count: step.count,
            is_choice: rule.is_choice(at) || at == 0 && window.is_some(),
            dependents: (at + 1..len).filter(|&later| context(later) == Some(at)).collect(),
        });
        Self { steps: steps.collect(), tests, gaps, window, wait: rule.wait }
    }
}

/// Matches one rule against the traces of an index.
pub(crate) struct RuleMatcher<'a> {
    rule: CompiledRule,
    index: &'a RuleIndex<'a>,
    short: Vec<u64>,
    long: Vec<Long>,
    found: Found,
    pulse: Pulse<'a>,
    effort_per_event: usize,
    /// The positions tried so far.
    pub work: usize,
    /// Whether it gave up on some trace, whose answer may then be a wrong "no".
    pub gave_up: bool,
}

#[derive(Default)]
struct Found {
    /// By step: where it stands now.
    places: Vec<Place>,
    /// By match and step.
    matches: Vec<Place>,
}

impl<'a> RuleMatcher<'a> {
    /// The `window` applies besides the rule's own.
    pub fn new(rule: &Rule, window: Option<Span>, index: &'a RuleIndex<'a>, budget: &'a Budget) -> Self {
        let mut pulse = Pulse::new(budget);
        pulse.count_test();
        Self {
            rule: CompiledRule::new(rule, window, index),
            index,
            short: Vec::new(),
            long: Vec::new(),
            found: Found { places: vec![Place::default(); rule.steps.len()], matches: Vec::new() },
            pulse,
            effort_per_event: usize::MAX,
            work: 0,
            gave_up: false,
        }
    }

    /// Gives up on a trace after trying this many positions for each of its events.
    pub fn with_effort(self, effort_per_event: usize) -> Self {
        Self { effort_per_event, ..self }
    }

    /// Where the steps stand in one match, if there is any.
    #[inline]
    pub fn find(&mut self, trace: usize) -> Searched<Option<&[Place]>> {
        Ok(Some(self.run(trace, None)?).filter(|places| !places.is_empty()))
    }

    /// The matches from every start, one after the other, in which each later step takes one of the first
    /// `alternatives` events that lead to a match.
    pub fn find_many(&mut self, trace: usize, alternatives: usize) -> Searched<&[Place]> {
        self.run(trace, Some(alternatives))
    }

    #[inline]
    fn run(&mut self, trace: usize, alternatives: Option<usize>) -> Searched<&[Place]> {
        let (rule, index, found) = (&self.rule, self.index, &mut self.found);
        let view = index.positions.trace(trace);
        let effort = self.effort_per_event.saturating_mul(view.len());
        found.matches.clear();
        let walk = Walk { rule, index, trace, view, alternatives, effort, work: 0 };
        let work = if view.len() <= SHORT { walk.run(&mut self.short, found) } else { walk.run(&mut self.long, found) };
        self.gave_up |= work > effort;
        self.work += work;
        self.pulse.spend(work)?;
        Ok(&self.found.matches)
    }
}

/// One rule on one trace.
struct Walk<'a> {
    rule: &'a CompiledRule,
    index: &'a RuleIndex<'a>,
    trace: usize,
    view: TraceView<'a>,
    /// None if the first match will do.
    alternatives: Option<usize>,
    effort: usize,
    work: usize,
}

impl Walk<'_> {
    /// Returns the work done.
    #[inline]
    fn run<P: Positions>(mut self, sets: &mut Vec<P>, found: &mut Found) -> usize {
        let CompiledRule { steps, tests, .. } = self.rule;
        sets.resize_with(tests.len() + steps.len(), P::default);
        let (accepted, open) = sets.split_at_mut(tests.len());
        for (at, (test, accepted)) in tests.iter().zip(&mut *accepted).enumerate() {
            self.work += P::cost(self.view.len());
            accepted.fill(self.view.len());
            test.filters.iter().for_each(|&filter| accepted.keep(self.view.filter(filter), self.view.arena()));
            for &condition in &test.local {
                self.work += self.view.len() / 8;
                if let Condition::Threshold { attribute, order, level } = condition {
                    let (column, is_less) = (self.index.column(self.trace, attribute), order == Order::Less);
                    accepted.retain(|at| if is_less { column[at] < level.get() } else { column[at] >= level.get() });
                } else {
                    accepted.retain(|at| self.index.holds(condition, self.trace, at, &[]));
                }
            }
            if let Some(open) = open.get_mut(at) {
                if accepted.first_from(0).is_none() {
                    return self.work;
                }
                open.clone_from(accepted);
            }
        }
        self.place(0, 0..self.view.len(), accepted, open, found);
        self.work
    }

    /// Places `step` and all after it within `room`, and says whether that gave a match. By test, `accepted` has the
    /// positions that pass as far as one event tells; by step, `open` has those that are not known to be dead ends.
    fn place<P: Positions>(
        &mut self,
        step: usize,
        room: Range<usize>,
        accepted: &[P],
        open: &mut [P],
        found: &mut Found,
    ) -> bool {
        let rule = self.rule;
        let (own, gap_start, mut end) = (&rule.steps[step], room.start, room.end);
        let reads_step = |absence: &usize| rule.tests[*absence].related.iter().any(|&(_, read)| read == step);
        // The event that would break an absence may still be the one that ends its gap.
        let mut stop = end;
        for absence in rule.gaps[step].clone().filter(|absence| !reads_step(absence)) {
            stop = self.next(absence, &accepted[absence], gap_start..stop, found).map_or(stop, |breach| breach + 1);
        }
        let (mut from, mut successes, mut reach) = (gap_start, 0, 0);
        while let Some(first) = self.next(step, &open[step], from..stop, found) {
            from = first + 1;
            if let Some(window) = rule.window.filter(|_| step == 0) {
                reach = self.view.reach(first, reach.max(first), window);
                end = reach;
            }
            let run = (1..own.count).try_fold(first, |last, _| self.next(step, &accepted[step], last + 1..end, found));
            let Some(last) = run else { if step == 0 && rule.window.is_some() { continue } else { break } };
            found.places[step] = Place { first, last };
            if !self.are_absent(rule.gaps[step].clone().filter(reads_step), accepted, gap_start..first, found) {
                continue;
            }
            for &later in &own.dependents {
                self.reopen(later, &accepted[later], &mut open[later], found);
            }
            let is_match = if step + 1 < rule.steps.len() {
                self.place(step + 1, last + 1..end, accepted, open, found)
            } else {
                self.finish(last, accepted, found)
            };
            if is_match {
                successes += 1;
                if self.alternatives.is_none_or(|most| step > 0 && successes == most) {
                    break;
                }
            } else if own.is_choice {
                open[step].discard(first);
            } else {
                open[step].keep_below(first);
                break;
            }
        }
        successes > 0
    }

    /// Forgets a step's dead ends, and narrows it to the events that agree with those that it reads.
    fn reopen<P: Positions>(&mut self, step: usize, accepted: &P, open: &mut P, found: &Found) {
        self.work += P::cost(self.view.len());
        open.clone_from(accepted);
        for &(Relation { attribute, order, other }, read) in &self.rule.tests[step].related {
            if order == Order::Equal && attribute == other {
                open.keep(self.view.same(found.places[read].last, attribute), self.view.arena());
            }
        }
    }

    /// Keeps the match unless an absence after its `last` event is broken.
    fn finish<P: Positions>(&mut self, last: usize, accepted: &[P], found: &mut Found) -> bool {
        let end = self.rule.wait.map_or(self.view.len(), |wait| self.view.reach(last, last, wait));
        let holds = self.are_absent(self.rule.gaps[self.rule.steps.len()].clone(), accepted, last + 1..end, found);
        if holds {
            found.matches.extend_from_slice(&found.places);
        }
        holds
    }

    fn are_absent<P: Positions>(
        &mut self,
        mut absences: impl Iterator<Item = usize>,
        accepted: &[P],
        gap: Range<usize>,
        found: &Found,
    ) -> bool {
        absences.all(|absence| self.next(absence, &accepted[absence], gap.clone(), found).is_none())
    }

    /// The first of the `candidates` in the range that stands to the placed steps as the test asks.
    #[inline]
    fn next<P: Positions>(&mut self, test: usize, candidates: &P, range: Range<usize>, found: &Found) -> Option<usize> {
        let mut from = range.start;
        while self.work <= self.effort {
            self.work += 1;
            let position = candidates.first_from(from).filter(|&position| position < range.end)?;
            let holds = |&(relation, step): &(Relation, usize)| {
                self.index.holds(Condition::Related { relation, step }, self.trace, position, &found.places)
            };
            if self.rule.tests[test].related.iter().all(holds) {
                return Some(position);
            }
            from = position + 1;
        }
        None
    }
}
