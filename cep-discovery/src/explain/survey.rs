//! Estimates, in one pass over a rule's matches, how many traces each stricter rule would match.
//!
//! An event is a mask of the predicates that it meets. The union over a gap says which steps could be put there, and
//! its complement which absences hold, so thousands of edits cost a few operations on words.

use cep_core::Span;

use super::{
    edit::Edit,
    mask::Mask,
    notes::{Members, Notes, Proposal},
    sample::{Sample, how_many_hold},
    trace_set::TraceSet,
};
use crate::{
    budget::Searched,
    matching::Place,
    rule::{Order, Relation, Rule},
};

/// Of each class, the traces that hold about this many events are surveyed.
const EVENTS: usize = 10_000;
const FEWEST_TRACES: usize = 48;
const MOST_TRACES: usize = 1_000;
/// By the number of steps: how many events each step after the first tries.
const ALTERNATIVES: [usize; 7] = [1, 1, 12, 4, 3, 2, 2];
/// A lone step may get a condition and a count up to this at once.
const REPEATS: usize = 8;
/// A new step or absence may come with one of this many equalities.
const EQUALITIES: usize = 8;
/// In one gap of one trace, each equality is tried on about this many pairs of events.
const PAIRS: usize = 4_096;

/// The edits of a rule that keep some of the positives in its cover, and the work that it took to find them.
pub(super) fn survey(sample: &Sample, rule: &Rule, cover: &TraceSet) -> Searched<(Vec<Proposal>, usize)> {
    let first_few = |class: Vec<usize>| {
        let count = how_many_hold(class.iter().map(|&trace| sample.masks(trace).len()), EVENTS);
        class.into_iter().take(count.max(FEWEST_TRACES))
    };
    let classes = [cover.positives().take(MOST_TRACES).collect(), cover.negatives().take(MOST_TRACES).collect()];
    let (mut matcher, mut notes, mut stretches) = (sample.matcher(rule), Notes::default(), Vec::new());
    let alternatives = ALTERNATIVES.get(rule.steps.len()).copied().unwrap_or(1);
    for (class, traces) in classes.into_iter().enumerate() {
        for trace in first_few(traces) {
            let matches = matcher.find_many(trace, alternatives)?;
            if !matches.is_empty() {
                notes.begin(class);
                Look { sample, rule, trace, masks: sample.masks(trace), matches }.at_all(&mut notes, &mut stretches);
            }
        }
    }
    Ok((notes.proposals(sample, rule), notes.work + matcher.work))
}

/// One gap in the matches that have the same event next to it, the `anchor`. It starts at `from`, and ends at `near`
/// in the match where it is shortest and at `far` where it is longest.
#[derive(Clone, Copy)]
struct Stretch {
    anchor: usize,
    from: usize,
    near: usize,
    far: usize,
}

/// A look at one trace.
struct Look<'a> {
    sample: &'a Sample<'a>,
    rule: &'a Rule,
    trace: usize,
    masks: &'a [Mask],
    /// By match and step.
    matches: &'a [Place],
}

impl Look<'_> {
    fn matches(&self) -> impl ExactSizeIterator<Item = &[Place]> {
        self.matches.chunks_exact(self.rule.steps.len())
    }

    fn at_all(&self, notes: &mut Notes, stretches: &mut Vec<Stretch>) {
        let (steps, scope) = (self.rule.steps.len(), &self.sample.scope);
        let times = self.sample.index.positions.times(self.trace);
        let spans = self.matches().map(|places| times[places[steps - 1].last] - times[places[0].first]);
        notes.note_span(spans.min().unwrap_or_default());
        for gap in 0..=steps {
            self.find_stretches(gap, stretches);
            if let Some(step) = gap.checked_sub(1) {
                self.at_step(step, stretches, notes);
                (0..step).for_each(|earlier| self.at_pair(earlier, step, notes));
            }
            let may_forbid = (gap > 0 || scope.has_leading_absences) && (gap < steps || scope.has_trailing_absences);
            self.at_gap(gap, stretches, steps < scope.max_steps, may_forbid, None, notes);
            if gap == steps && may_forbid && steps <= 2 && !self.rule.ends_in_absence() {
                for &wait in self.sample.waits.iter().rev() {
                    for stretch in stretches.iter_mut() {
                        let is_within = |&time: &_| time - times[stretch.anchor] <= wait;
                        stretch.near = stretch.from + times[stretch.from..stretch.near].partition_point(is_within);
                        stretch.far = stretch.near;
                    }
                    self.at_gap(gap, stretches, false, true, Some(wait), notes);
                }
            }
        }
        if scope.has_leading_absences && scope.has_trailing_absences && self.rule.wait.is_none() {
            notes.note(Edit::ForbidEverywhere, Members::Predicates, !Mask::union(self.masks), 0);
        }
        notes.work += self.matches.len() + self.masks.len() * (steps + 1);
    }

    /// In the order of their anchors.
    fn find_stretches(&self, gap: usize, stretches: &mut Vec<Stretch>) {
        stretches.clear();
        stretches.resize(self.masks.len(), Stretch { anchor: 0, from: 0, near: usize::MAX, far: 0 });
        for places in self.matches() {
            let anchor = places[gap.saturating_sub(1)].last;
            let (from, to) =
                (if gap == 0 { 0 } else { anchor + 1 }, places.get(gap).map_or(self.masks.len(), |it| it.first));
            let Stretch { near, far, .. } = stretches[anchor];
            stretches[anchor] = Stretch { anchor, from, near: near.min(to), far: far.max(to) };
        }
        stretches.retain(|stretch| stretch.near != usize::MAX);
    }

    /// The anchors of the gap `after` a step are the events that it can end on.
    fn at_step(&self, step: usize, after: &[Stretch], notes: &mut Notes) {
        let own = &self.rule.steps[step];
        notes.note_repeats(step, after.len() + own.count - 1);
        if own.count > 1 {
            return;
        }
        // By count: the predicates that so many of the events meet.
        let mut met = [Mask::NONE; REPEATS];
        let met = &mut met[..if self.rule.steps.len() == 1 { REPEATS } else { 1 }];
        let mut always = Mask::ALL;
        for mask in after.iter().map(|stretch| self.masks[stretch.anchor]) {
            always = always & mask;
            met.iter_mut().fold(mask, |carry, met| std::mem::replace(met, *met | carry) & mask);
        }
        for (count, &met) in (1..).zip(&*met) {
            let tries = if count == 1 && own.test.is_empty() { after.len() } else { 0 };
            notes.note(Edit::Require { step, count }, Members::Predicates, met, tries);
        }
        notes.note(Edit::Exclude { step }, Members::Predicates, !always, 0);
    }

    fn at_pair(&self, earlier: usize, step: usize, notes: &mut Notes) {
        let mut holding = Mask::NONE;
        for (member, &(Relation { attribute, order, other }, _)) in self.sample.vocabulary.relations.iter().enumerate()
        {
            let [own, other] = [attribute, other].map(|attribute| self.sample.index.column(self.trace, attribute));
            if self.matches().any(|places| order.holds(own[places[step].last], other[places[earlier].last])) {
                holding.insert(member);
            }
        }
        let edit = Edit::Require { step, count: self.rule.steps[step].count };
        notes.note(edit, Members::Relations(earlier), holding, self.matches().len());
        notes.work += self.sample.vocabulary.relations.len() * self.matches().len() / 2;
    }

    fn at_gap(
        &self,
        gap: usize,
        stretches: &[Stretch],
        may_insert: bool,
        may_forbid: bool,
        wait: Option<Span>,
        notes: &mut Notes,
    ) {
        let relations = self.sample.vocabulary.relations.iter().copied();
        let equalities = relations.filter(|(relation, _)| relation.order == Order::Equal).take(EQUALITIES);
        for equality in [None].into_iter().chain(equalities.map(Some)) {
            let relation = equality.map(|(relation, _)| relation);
            let (sometimes, always, tries) = match equality {
                None => self.in_gap(stretches),
                Some(equality) => self.in_gap_if_equal(stretches, equality, &mut notes.work),
            };
            if may_insert {
                notes.note(Edit::Insert { gap, relation }, Members::Predicates, sometimes, tries);
            }
            if may_forbid {
                notes.note(Edit::Forbid { gap, relation, wait }, Members::Predicates, !always, 0);
            }
        }
    }

    /// The predicates that a gap holds in some match and in every match, and the number of events that it can hold.
    fn in_gap(&self, stretches: &[Stretch]) -> (Mask, Mask, usize) {
        let (mut sometimes, mut always, mut events, mut done) = (Mask::NONE, Mask::ALL, 0, 0);
        for (at, stretch) in stretches.iter().enumerate() {
            let new = &self.masks[stretch.from.max(done)..stretch.far.max(done)];
            (sometimes, events, done) = (sometimes | Mask::union(new), events + new.len(), done.max(stretch.far));
            // A stretch that holds its neighbour rules out no more than that does.
            let holds = |other: &Stretch| stretch.from <= other.from && other.near <= stretch.near;
            if !(at > 0 && holds(&stretches[at - 1]) || stretches.get(at + 1).is_some_and(holds)) {
                always = always & Mask::union(&self.masks[stretch.from..stretch.near]);
            }
        }
        (sometimes, always, events)
    }

    /// The same of the events that agree with the anchor, which are not counted.
    fn in_gap_if_equal(
        &self,
        stretches: &[Stretch],
        (relation, rate): (Relation, f64),
        work: &mut usize,
    ) -> (Mask, Mask, usize) {
        let [own, other] = [relation.attribute, relation.other].map(|it| self.sample.index.column(self.trace, it));
        let reach = (PAIRS / stretches.len()).max(16);
        let (mut sometimes, mut always) = (Mask::NONE, Mask::ALL);
        for &Stretch { anchor, from, near, far } in stretches {
            let (mut nearby, mut tried) = (Mask::NONE, 1);
            let mut visit = |at: usize| {
                tried += 1;
                if own[at] == other[anchor] && (from..far).contains(&at) {
                    sometimes = sometimes | self.masks[at];
                    nearby = if at < near { nearby | self.masks[at] } else { nearby };
                }
            };
            // The index knows where a value comes again, which is quicker than looking if that is seldom.
            if anchor >= from {
                (far.saturating_sub(reach)..far).for_each(visit);
            } else if relation.attribute == relation.other && (rate * own.len() as f64) < reach as f64 {
                self.sample.index.positions.for_each_same(self.trace, anchor, relation.other, &mut visit);
            } else {
                (from..far.min(from + reach)).for_each(visit);
            }
            always = always & nearby;
            *work += tried / 2;
        }
        (sometimes, always, 0)
    }
}
