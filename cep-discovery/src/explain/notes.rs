//! Tallies what a survey sees, and turns that into proposals.

use cep_core::Span;

use super::{
    edit::Edit,
    mask::{Mask, Tally},
    sample::Sample,
    tune::MOST_REPEATS,
};
use crate::{
    contingency::Counts,
    round::round_up,
    rule::{Condition, Order, Rule},
};

/// An edit, and what came of it.
#[derive(Clone, Copy)]
pub(super) struct Proposal {
    pub edit: Edit,
    pub condition: Option<Condition>,
    /// The share of the surveyed traces that still match, by class.
    pub kept: Counts,
    /// By how many standard deviations those lean positive.
    pub lean: f64,
    /// The share of the positives that would still match if events came at random, for a plain step or equality.
    pub chance: Option<f64>,
}

impl Proposal {
    /// Whether it adds a step while one is still blank, which filling that one would do with less.
    pub fn pads(&self, rule: &Rule) -> bool {
        matches!(self.edit, Edit::Insert { .. }) && rule.blank_steps() > 0
    }
}

/// What the members of a noted mask stand for.
#[derive(Clone, Copy)]
pub(super) enum Members {
    Predicates,
    /// With this step.
    Relations(usize),
}

struct Note {
    edit: Edit,
    members: Members,
    /// By class.
    tallies: [Tally; 2],
    /// The events or pairs that could have met a condition, in all positives.
    tries: usize,
}

/// What was seen so far. Every trace notes the same edits in the same order.
#[derive(Default)]
pub(super) struct Notes {
    notes: Vec<Note>,
    next: usize,
    class: usize,
    /// By class.
    traces: [usize; 2],
    /// By trace, with its class: how long its shortest match lasts.
    spans: Vec<(Span, usize)>,
    /// By step and trace, with its class: how many events the step could take.
    repeats: Vec<Vec<(usize, usize)>>,
    pub work: usize,
}

impl Notes {
    pub fn begin(&mut self, class: usize) {
        (self.class, self.next) = (class, 0);
        self.traces[class] += 1;
    }

    /// Notes the conditions with which the edited rule would still match this trace.
    #[inline]
    pub fn note(&mut self, edit: Edit, members: Members, mask: Mask, tries: usize) {
        if self.next == self.notes.len() {
            self.notes.push(Note { edit, members, tallies: Default::default(), tries: 0 });
        }
        let note = &mut self.notes[self.next];
        note.tallies[self.class].add(mask);
        note.tries += if self.class == 0 { tries } else { 0 };
        self.next += 1;
        self.work += 8;
    }

    /// Notes how long this trace's shortest match lasts.
    pub fn note_span(&mut self, span: Span) {
        self.spans.push((span, self.class));
    }

    /// Notes how many events a step could take in this trace.
    pub fn note_repeats(&mut self, step: usize, count: usize) {
        self.repeats.resize_with(self.repeats.len().max(step + 1), Vec::new);
        self.repeats[step].push((count.min(MOST_REPEATS), self.class));
    }

    pub fn proposals(&mut self, sample: &Sample, rule: &Rule) -> Vec<Proposal> {
        let (vocabulary, surveyed) = (&sample.vocabulary, Counts::new(self.traces[0], self.traces[1]));
        let proposal = |edit, condition, [positives, negatives]: [usize; 2], chance| {
            let counts = Counts::new(positives, negatives);
            let lean = counts.correlation(surveyed) * surveyed.total().sqrt();
            (positives > 0).then_some(Proposal { edit, condition, kept: counts.per(surveyed), lean, chance })
        };
        let mut proposals = Vec::new();
        for Note { edit, members, tallies, tries } in &self.notes {
            let counts = tallies.each_ref().map(Tally::counts);
            let chance = |rate: f64| 1.0 - (1.0 - rate).powf(*tries as f64 / surveyed.positives);
            let mut offer = |member: usize, condition: Option<Condition>, rate: Option<f64>| {
                let counts = [counts[0][member], counts[1][member]];
                let chance = rate.filter(|_| *tries > 0 && counts[0] > 0).map(chance);
                proposals.extend(proposal(*edit, condition, counts, chance));
            };
            match *members {
                Members::Predicates => {
                    for (member, &predicate) in vocabulary.predicates.iter().enumerate() {
                        let is_constant = matches!(predicate, Some(Condition::Is { .. }));
                        if is_constant || !matches!(edit, Edit::Exclude { .. }) {
                            offer(member, predicate, is_constant.then(|| sample.rates[member]));
                        }
                    }
                }
                Members::Relations(step) => {
                    for (member, &(relation, rate)) in vocabulary.relations.iter().enumerate() {
                        let rate = (relation.order == Order::Equal).then_some(rate);
                        offer(member, Some(Condition::Related { relation, step }), rate);
                    }
                }
            }
        }
        if rule.steps.len() > 1 || rule.steps[0].count > 1 {
            self.spans.sort_unstable();
            let windows = running_counts(&self.spans);
            proposals.extend(windows.filter_map(|(span, it)| proposal(Edit::Window(round_up(span)), None, it, None)));
        }
        for (step, repeats) in self.repeats.iter_mut().enumerate() {
            repeats.sort_unstable_by(|a, b| b.cmp(a));
            let counts = running_counts(repeats).filter(|&(count, _)| count > rule.steps[step].count);
            proposals.extend(counts.filter_map(|(count, it)| proposal(Edit::Require { step, count }, None, it, None)));
        }
        proposals
    }
}

/// Each distinct one of the `sorted` values, with the traces of each class up to and including it.
fn running_counts<T: Copy + PartialEq>(sorted: &[(T, usize)]) -> impl Iterator<Item = (T, [usize; 2])> {
    sorted.chunk_by(|a, b| a.0 == b.0).scan([0, 0], |counts, run| {
        run.iter().for_each(|&(_, class)| counts[class] += 1);
        Some((run[0].0, *counts))
    })
}
