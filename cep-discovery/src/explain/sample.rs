//! The traces that rules are learned from, indexed, and what every part of the search shares.

use cep_core::Span;
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};
use rayon::{ThreadPool, prelude::*};

use super::{mask::Mask, trace_set::TraceSet, vocabulary::Vocabulary};
use crate::{
    budget::{Budget, Lease, Searched},
    contingency::Counts,
    matching::{RuleIndex, RuleMatcher},
    round::round_up,
    rule::Rule,
    traces::{Scales, TraceSubset, Traces},
};

/// About this many events are enough to learn from, and more only refine the counts. Positives get up to half.
const EVENTS: usize = 120_000;
/// Of each class.
const FEWEST_TRACES: usize = 250;
const MOST_TRACES: usize = 10_000;
/// A rule that takes more tries than this for each event of some trace is too slow to be worth running.
const EFFORT: usize = 200;

/// What rules may be like, and the means to search for them.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub max_steps: usize,
    pub max_rules: usize,
    /// It applies to every rule.
    pub window: Option<Span>,
    pub has_leading_absences: bool,
    pub has_trailing_absences: bool,
    pub seed: u64,
    pub budget: &'a Budget,
    pub threads: Option<&'a ThreadPool>,
}

impl Scope<'_> {
    /// Dropping a rule's first or last step can leave an absence where none may be.
    pub fn allows(&self, rule: &Rule) -> bool {
        (self.has_leading_absences || rule.absent_in(0).next().is_none())
            && (self.has_trailing_absences || !rule.ends_in_absence())
    }
}

/// Traces in random order, but for the positives coming first, so that the first few of any set are a fair draw.
pub(super) struct Sample<'a> {
    pub scope: Scope<'a>,
    pub vocabulary: Vocabulary,
    pub index: RuleIndex<'a>,
    /// The number of each among all traces.
    pub traces: Vec<usize>,
    pub all: TraceSet,
    /// How many traces each one stands for.
    pub weights: Counts,
    /// By predicate: the share of the positives' events that meet it.
    pub rates: Vec<f64>,
    /// A few typical times between two events of a trace.
    pub waits: Vec<Span>,
    /// By trace and position: the predicates that the event meets.
    masks: Vec<Vec<Mask>>,
    _memory: Lease<'a>,
}

impl<'a> Sample<'a> {
    pub fn draw(scales: &Scales<'a>, training: &TraceSubset, scope: Scope<'a>) -> Searched<Self> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(scope.seed);
        let length = |trace: &usize| scales.traces.events(*trace).len();
        let mut draw = |class: &[usize], events: usize| {
            let mut drawn = class.to_vec();
            drawn.shuffle(&mut random);
            drawn.truncate(how_many_hold(drawn.iter().map(length), events).clamp(FEWEST_TRACES, MOST_TRACES));
            drawn
        };
        let positives = draw(&training.positives, EVENTS / 2);
        let negatives = draw(&training.negatives, EVENTS.saturating_sub(positives.iter().map(length).sum()));
        let chosen = TraceSubset { positives, negatives };
        let traces: Vec<usize> = chosen.iter().collect();
        let vocabulary = Vocabulary::new(scales, &chosen);
        let index = RuleIndex::new(scales, &traces, vocabulary.constants(), scope.budget)?;

        let (mut masks, mut memory) = (Vec::new(), Lease::new(scope.budget));
        for trace in 0..traces.len() {
            let mut own = vec![Mask::NONE; index.positions.trace_len(trace)];
            memory.grow(size_of_val(&own[..]))?;
            for (member, predicate) in vocabulary.predicates.iter().enumerate() {
                for (position, mask) in own.iter_mut().enumerate() {
                    if predicate.is_none_or(|condition| index.holds(condition, trace, position, &[])) {
                        mask.insert(member);
                    }
                }
            }
            masks.push(own);
        }
        let mut met = vec![0_usize; vocabulary.predicates.len()];
        masks[..chosen.positives.len()].iter().flatten().flat_map(Mask::iter).for_each(|member| met[member] += 1);
        Ok(Self {
            scope,
            all: TraceSet::all(chosen.positives.len(), chosen.negatives.len()),
            weights: training.counts().per(chosen.counts()),
            rates: met.iter().map(|&count| count as f64 / met[0] as f64).collect(),
            waits: typical_waits(scales.traces, &traces),
            vocabulary,
            index,
            traces,
            masks,
            _memory: memory,
        })
    }

    pub fn masks(&self, trace: usize) -> &[Mask] {
        &self.masks[trace]
    }

    pub fn matcher(&self, rule: &Rule) -> RuleMatcher<'_> {
        RuleMatcher::new(rule, self.scope.window, &self.index, self.scope.budget).with_effort(EFFORT)
    }

    /// Those of the traces that a rule matches; none if it is not allowed, or too slow.
    pub fn cover(&self, rule: &Rule, among: &TraceSet) -> Searched<TraceSet> {
        let (mut matcher, mut cover, is_allowed) = (self.matcher(rule), among.none(), self.scope.allows(rule));
        for trace in among.iter().filter(|_| is_allowed) {
            if matcher.find(trace)?.is_some() {
                cover.insert(trace);
            }
            if matcher.gave_up {
                return Ok(among.none());
            }
        }
        Ok(cover)
    }

    /// Does a job for each item, on all threads. The results keep their order.
    pub fn each<I: Sync, T: Send>(&self, items: &[I], job: impl Fn(&I) -> Searched<T> + Sync) -> Searched<Vec<T>> {
        self.scope.budget.poll()?;
        match self.scope.threads {
            Some(threads) => threads.install(|| items.par_iter().map(&job).collect()),
            None => items.iter().map(job).collect(),
        }
    }
}

/// How many of the first traces, of these lengths, hold at most so many events.
pub(super) fn how_many_hold(mut lengths: impl Iterator<Item = usize>, mut events: usize) -> usize {
    std::iter::from_fn(|| events.checked_sub(lengths.next()?).map(|left| events = left)).count()
}

/// Three quantiles of the times from an event to its trace's first, second, fourth, eighth … event after it.
fn typical_waits(traces: &Traces, chosen: &[usize]) -> Vec<Span> {
    let mut spans = Vec::new();
    for (turn, &trace) in chosen.iter().enumerate() {
        let times = &traces.times()[traces.events(trace)];
        let times = &times[turn % times.len()..];
        let later = (0..usize::BITS).map_while(|power| times.get(1 << power));
        spans.extend(later.map(|&time| time - times[0]).filter(|&span| span > Span::ZERO));
    }
    spans.sort_unstable();
    let quantile = |share: f64| spans.get((share * spans.len() as f64) as usize).copied().map(round_up);
    let mut waits: Vec<Span> = [0.2, 0.5, 0.8].into_iter().filter_map(quantile).collect();
    waits.dedup();
    waits
}
