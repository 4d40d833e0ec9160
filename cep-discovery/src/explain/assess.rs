//! Counts what the learned rules match among all traces, keeps those that pay on the held-out ones, and finds examples.

use std::sync::Arc;

use super::{covering::Candidate, goal::nats_per_part, sample::Sample, trace_set::TraceSet};
use crate::{
    Coverage, DiscoveredRule, ExampleTrace,
    budget::{Budget, Searched},
    contingency::SIGNIFICANT,
    findings::{Layout, RuleText, Split},
    matching::{RuleIndex, RuleMatcher},
    rule::Rule,
    traces::{Scales, TraceSubset},
};

/// Traces are indexed this many at a time, so that any number of them takes little memory.
const CHUNK: usize = 1024;
/// A further rule that matches fewer traces is an anecdote, and too rare to train a forecaster on.
const FEWEST_TRACES: f64 = 5.0;
/// An example is the shortest of this many traces that would do.
const EXAMPLES: usize = 16;

pub(super) struct Assessor<'a> {
    pub scales: &'a Scales<'a>,
    pub sample: &'a Sample<'a>,
    /// It has no limits, since the search's may have been reached.
    pub budget: &'a Budget,
}

impl Assessor<'_> {
    /// The rules that pay, in the order given; as many of them as together beat chance.
    pub fn keep(
        &self,
        set: &[Candidate],
        training: &TraceSubset,
        held_out: &TraceSubset,
    ) -> Searched<Vec<DiscoveredRule>> {
        let is_checked = !held_out.positives.is_empty() && !held_out.negatives.is_empty();
        let parts = [training, held_out];
        let covers = [self.covers(set, training)?, self.covers(set, held_out)?];
        let split = |covers: [&TraceSet; 2]| {
            let [training, held_out] = [0, 1].map(|part| Coverage::new(covers[part].sizes(), parts[part]));
            Split { training, held_out: (!parts[1].is_empty()).then_some(held_out) }
        };
        let mut matched = parts.map(|part| TraceSet::all(part.positives.len(), part.negatives.len()).none());
        let correlation = |held: &TraceSet| held.counts().correlation(held_out.counts());
        let (mut kept, mut size, mut proven) = (Vec::new(), 0.0, 0);
        for (at, member) in set.iter().enumerate() {
            let own = [0, 1].map(|part| &covers[part][at]);
            let with = [0, 1].map(|part| &matched[part] | own[part]);
            let is_common = kept.is_empty() || (own[0].counts() + own[1].counts()).total() >= FEWEST_TRACES;
            if is_common && (!is_checked || correlation(&with[1]) > correlation(&matched[1])) {
                let added = [0, 1].map(|part| own[part] - &matched[part]);
                kept.push((member, split(own), split(added.each_ref()), split(with.each_ref())));
                (matched, size) = (with, size + member.rule.size());
                let beats_chance = matched[0].counts().evidence(training.counts()) > size * nats_per_part(self.sample)
                    && (!is_checked || matched[1].counts().evidence(held_out.counts()) > SIGNIFICANT);
                proven = if beats_chance { kept.len() } else { proven };
            }
        }
        kept.truncate(proven);

        let layout = Arc::new(Layout::new(self.scales.traces));
        let unmatched = kept.iter().fold(self.sample.all.clone(), |rest, (member, ..)| &rest - &member.cover);
        let (mut rules, mut unshown) = (Vec::new(), self.sample.all.clone());
        for (member, coverage, added, together) in kept {
            let rest = &unshown - &member.cover;
            let new = &unshown - &rest;
            let positive = self.example(&member.rule, new.positives(), &layout)?;
            let text = self.text(&member.rule, &layout);
            let negative = self.near_miss(&member.rule, &unmatched, &layout)?;
            rules.push(DiscoveredRule { text, coverage, added, together, positive, negative });
            unshown = rest;
        }
        Ok(rules)
    }

    fn text(&self, rule: &Rule, layout: &Arc<Layout>) -> RuleText {
        RuleText::new(rule, self.sample.scope.window, layout, self.scales.traces)
    }

    /// By rule: the traces of `part` that it matches.
    fn covers(&self, set: &[Candidate], part: &TraceSubset) -> Searched<Vec<TraceSet>> {
        let mut constants: Vec<_> = set.iter().flat_map(|member| member.rule.constants()).collect();
        constants.sort_unstable();
        constants.dedup();
        let mut covers = vec![TraceSet::all(part.positives.len(), part.negatives.len()).none(); set.len()];
        let traces: Vec<usize> = part.iter().filter(|_| !set.is_empty()).collect();
        for (first, chunk) in (0..).step_by(CHUNK).zip(traces.chunks(CHUNK)) {
            let index = RuleIndex::new(self.scales, chunk, constants.clone(), self.budget)?;
            for (member, cover) in set.iter().zip(&mut covers) {
                let mut matcher = RuleMatcher::new(&member.rule, self.sample.scope.window, &index, self.budget);
                for trace in 0..chunk.len() {
                    if matcher.find(trace)?.is_some() {
                        cover.insert(first + trace);
                    }
                }
            }
        }
        Ok(covers)
    }

    /// One of some traces of the sample that a rule matches, with that match.
    fn example(
        &self,
        rule: &Rule,
        mut traces: impl Iterator<Item = usize>,
        layout: &Arc<Layout>,
    ) -> Searched<Option<ExampleTrace>> {
        let Sample { index, scope, .. } = self.sample;
        let (mut matcher, mut found) = (RuleMatcher::new(rule, scope.window, index, self.budget), Vec::new());
        while let Some(trace) = traces.next().filter(|_| found.len() < EXAMPLES) {
            found.extend(matcher.find(trace)?.map(|places| (trace, places.to_vec())));
        }
        let Some((trace, places)) = found.into_iter().min_by_key(|(trace, _)| index.positions.trace_len(*trace)) else {
            return Ok(None);
        };
        let taken = places.iter().zip(&rule.steps).flat_map(|(place, step)| {
            (place.first..=place.last).filter(|&at| step.test.iter().all(|&it| index.holds(it, trace, at, &places)))
        });
        let text = self.text(rule, layout).to_string();
        Ok(Some(ExampleTrace::new(self.scales.traces, self.sample.traces[trace], taken.collect(), text)))
    }

    /// A negative that no rule matches, but that matches as much of this one as any does.
    fn near_miss(&self, rule: &Rule, unmatched: &TraceSet, layout: &Arc<Layout>) -> Searched<Option<ExampleTrace>> {
        let mut rule = rule.clone();
        loop {
            let mut simpler = Vec::from_iter(rule.simpler());
            let with_fewer = |at: usize| rule.edited(|rule| rule.steps[at].count -= 1);
            simpler.extend((0..rule.steps.len()).filter(|&at| rule.steps[at].count > 2).map(with_fewer));
            let named_steps = |rule: &Rule| rule.steps.len() - rule.blank_steps();
            simpler.sort_by(|a, b| named_steps(b).cmp(&named_steps(a)).then(b.size().total_cmp(&a.size())));
            for part in &simpler {
                if let Some(example) = self.example(part, unmatched.negatives(), layout)? {
                    return Ok(Some(example));
                }
            }
            let Some(part) = simpler.into_iter().next() else { return Ok(None) };
            rule = part;
        }
    }
}
