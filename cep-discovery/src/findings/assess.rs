//! Scores, windows and examples for the queries found, and their order.

use std::{collections::BTreeSet, sync::Arc};

use cep_core::Span;

use super::{Coverage, Example, Finding, Layout, Query};
use crate::{
    Traces,
    budget::{Budget, Searched},
    matching::{CompiledQuery, QueryMatcher, TraceIndex},
    shape::QueryGrid,
    traces::{Symbol, TraceSubset},
};

/// Traces are indexed this many at a time, so that any number of negatives takes little memory.
const CHUNK: usize = 1024;

pub(crate) struct Assessor<'a> {
    pub traces: &'a Traces,
    pub constants: &'a [Symbol],
    pub window: Option<Span>,
    pub tighten: bool,
}

/// A query while the evidence is gathered.
struct Case {
    shape: QueryGrid,
    finding: Finding,
}

impl Assessor<'_> {
    pub fn rank(&self, shapes: BTreeSet<QueryGrid>, training: &TraceSubset, held_out: &TraceSubset) -> Vec<Finding> {
        let layout = Arc::new(Layout::new(self.traces));
        let blank = |sample: &TraceSubset| Coverage::new((0, 0), sample);
        let open = |shape: QueryGrid| {
            let finding = Finding {
                query: Query::new(&shape, self.window, &layout, self.traces, self.constants),
                coverage: blank(training),
                held_out: (!held_out.positives.is_empty()).then(|| blank(held_out)),
                tightest_window: Span::ZERO,
                example: Example::default(),
            };
            Case { shape, finding }
        };
        let mut cases: Vec<Case> = shapes.into_iter().map(open).collect();
        if !cases.is_empty() {
            self.gather(&mut cases, training, held_out).expect("nothing limits the scoring");
        }
        let detail = |case: &Case| case.shape.filled().count();
        cases.sort_by(|a, b| a.finding.coverage.rank(b.finding.coverage).then_with(|| detail(b).cmp(&detail(a))));
        cases.into_iter().map(|case| case.finding).collect()
    }

    fn gather(&self, cases: &mut [Case], training: &TraceSubset, held_out: &TraceSubset) -> Searched {
        self.each(cases, &training.positives, |finding, trial| self.weigh_positive(finding, trial))?;
        if self.tighten {
            cases.iter_mut().for_each(|case| case.finding.query.window = Some(case.finding.tightest_window));
        }
        let mut count = |traces: &[usize], counter: fn(&mut Finding) -> &mut usize| {
            self.each(cases, traces, |finding, trial| {
                *counter(finding) += usize::from(trial.span(finding.query.window)?.is_some());
                Ok(())
            })
        };
        count(&training.negatives, |finding| &mut finding.coverage.false_positives)?;
        count(&held_out.positives, |finding| &mut finding.held_out.get_or_insert_default().support)?;
        count(&held_out.negatives, |finding| &mut finding.held_out.get_or_insert_default().false_positives)
    }

    /// Calls `visit` for each query on each of the `chosen` traces.
    fn each(
        &self,
        cases: &mut [Case],
        chosen: &[usize],
        visit: impl Fn(&mut Finding, &mut QueryOnTrace) -> Searched,
    ) -> Searched {
        let budget = Budget::unlimited();
        let (matcher, mut plan) = (&mut QueryMatcher::new(&budget), CompiledQuery::default());
        for chunk in chosen.chunks(CHUNK) {
            let index = &TraceIndex::new(self.traces, chunk, self.constants, &budget)?;
            for case in cases.iter_mut() {
                plan.compile(&case.shape, true);
                for (place, &trace) in chunk.iter().enumerate() {
                    visit(&mut case.finding, &mut QueryOnTrace { matcher, plan: &plan, index, place, trace })?;
                }
            }
        }
        Ok(())
    }

    fn weigh_positive(&self, finding: &mut Finding, trial: &mut QueryOnTrace) -> Searched {
        let Some(mut span) = trial.span(self.window)? else { return Ok(()) };
        finding.coverage.support += 1;
        let mut places = (finding.coverage.support == 1).then(|| trial.matcher.places().to_vec());
        if span > finding.tightest_window && (places.is_some() || trial.span(Some(finding.tightest_window))?.is_none())
        {
            while span > Span::ZERO {
                let Some(shorter) = trial.span(Some(span - Span::from_nanos(1)))? else { break };
                span = shorter;
                places.iter_mut().for_each(|places| places.copy_from_slice(trial.matcher.places()));
            }
            finding.tightest_window = span;
        }
        if let Some(places) = places {
            let events = places.iter().map(|&place| self.traces.events(trial.trace).start + place as usize);
            finding.example = Example {
                key: self.traces.key(trial.trace),
                rows: events.clone().map(|event| self.traces.row(event)).collect(),
                times: events.map(|event| self.traces.times()[event]).collect(),
            };
        }
        Ok(())
    }
}

/// One query and one trace.
struct QueryOnTrace<'a, 'b> {
    matcher: &'a mut QueryMatcher<'b>,
    plan: &'a CompiledQuery,
    index: &'a TraceIndex<'a>,
    /// The trace's number in the index, and among all traces.
    place: usize,
    trace: usize,
}

impl QueryOnTrace<'_, '_> {
    /// How long some match within `window` lasts, if there is one.
    fn span(&mut self, window: Option<Span>) -> Searched<Option<Span>> {
        let is_found = self.matcher.find(self.plan, self.index, self.place, window)?;
        let (times, places) = (self.index.times(self.place), self.matcher.places());
        Ok(is_found.then(|| times[places[places.len() - 1] as usize] - times[places[0] as usize]))
    }
}
