//! Does a query match a trace? The question is NP-complete; this is backtracking over sets of positions.
//!
//! Each event of the query has a domain: the positions that it may still take. Only an event that binds a variable
//! is a choice. Binding narrows the domains of the variable's later events at once, and a choice that failed rules
//! out every later position with the same values. All other events take the earliest position that they can.

mod index;
mod plan;
mod positions;
mod rule_index;
mod rules;

use cep_core::Span;

pub(crate) use index::TraceIndex;
pub(crate) use plan::CompiledQuery;
pub(crate) use rule_index::{Place, RuleIndex};
pub(crate) use rules::RuleMatcher;

use crate::budget::{Budget, Pulse, Searched};
use index::TraceView;
use plan::{Agreement, CompiledEvent};
use positions::{Long, Positions, SHORT};

/// Reusable working memory for matching.
pub(crate) struct QueryMatcher<'a> {
    short: Vec<u64>,
    long: Vec<Long>,
    /// Where each event of the query stood in the last match found.
    places: Vec<u32>,
    pub pulse: Pulse<'a>,
}

impl<'a> QueryMatcher<'a> {
    pub fn new(budget: &'a Budget) -> Self {
        Self { short: Vec::new(), long: Vec::new(), places: Vec::new(), pulse: Pulse::new(budget) }
    }

    /// Whether `plan` matches a trace of the index within `window`. If so, [`Self::places`] says where.
    #[inline]
    pub fn find(
        &mut self,
        plan: &CompiledQuery,
        index: &TraceIndex,
        trace: usize,
        window: Option<Span>,
    ) -> Searched<bool> {
        let trace = index.trace(trace);
        if plan.len() > trace.len() {
            return Ok(false);
        }
        self.places.resize(plan.len(), 0);
        if trace.len() <= SHORT {
            MatchAttempt::new(plan, trace, &mut self.short, &mut self.places, &mut self.pulse).run(window)
        } else {
            MatchAttempt::new(plan, trace, &mut self.long, &mut self.places, &mut self.pulse).run(window)
        }
    }

    pub fn places(&self) -> &[u32] {
        &self.places
    }
}

/// One query on one trace.
struct MatchAttempt<'a, 'b, P> {
    steps: &'a [CompiledEvent],
    links: &'a [Agreement],
    trace: TraceView<'a>,
    /// By event.
    domains: &'a mut [P],
    /// By link: its target's domain before the link narrowed it.
    saved: &'a mut [P],
    places: &'a mut [u32],
    pulse: &'a mut Pulse<'b>,
    is_sliding: bool,
}

impl<'a, 'b, P: Positions> MatchAttempt<'a, 'b, P> {
    #[inline]
    fn new(
        plan: &'a CompiledQuery,
        trace: TraceView<'a>,
        sets: &'a mut Vec<P>,
        places: &'a mut [u32],
        pulse: &'a mut Pulse<'b>,
    ) -> Self {
        let CompiledQuery { steps, links, filters, .. } = plan;
        if sets.len() < steps.len() + links.len() {
            sets.resize_with(steps.len() + links.len(), P::default);
        }
        let (domains, saved) = sets.split_at_mut(steps.len());
        domains.iter_mut().for_each(|domain| domain.fill(trace.len()));
        for &(event, filter) in filters {
            domains[event].keep(trace.filter(filter), trace.arena());
        }
        Self { steps, links, trace, domains, saved, places, pulse, is_sliding: false }
    }

    #[inline]
    fn run(&mut self, window: Option<Span>) -> Searched<bool> {
        self.pulse.spend(P::cost(self.trace.len()))?;
        match window {
            Some(window) if self.steps.len() > 1 => self.slide(window),
            _ => self.place(0, 0, self.trace.len()),
        }
    }

    /// Tries every start, since under a window a later one may succeed where an earlier one failed.
    fn slide(&mut self, window: Span) -> Searched<bool> {
        self.is_sliding = true;
        let (mut from, mut end) = (0, 0);
        while let Some(start) = self.domains[0].first_from(from) {
            end = self.trace.reach(start, end.max(start), window);
            if end - start >= self.steps.len() && self.choose(0, start, end)? {
                return Ok(true);
            }
            from = start + 1;
        }
        Ok(false)
    }

    /// Places `event` and all after it in `from..end`.
    #[inline(always)]
    fn place(&mut self, event: usize, mut from: usize, end: usize) -> Searched<bool> {
        for event in event..self.steps.len() {
            let Some(position) = self.domains[event].first_from(from).filter(|&position| position < end) else {
                return Ok(false);
            };
            if !self.steps[event].links.is_empty() {
                return self.bind(event, position, end);
            }
            self.places[event] = position as u32;
            from = position + 1;
        }
        Ok(true)
    }

    /// Tries an event that binds variables at `first` and at each later position that gives them new values.
    fn bind(&mut self, event: usize, first: usize, end: usize) -> Searched<bool> {
        // With every later event as late as it can be, this one must stay below the next.
        let mut later = self.domains[event + 1..].iter().rev();
        let below = later.try_fold(end, |end, domain| domain.last_below(end)).unwrap_or(0);
        let (mut candidates, mut twins) = (self.domains[event].clone(), P::default());
        let mut next = Some(first);
        while let Some(position) = next.filter(|&position| position < below) {
            if self.choose(event, position, end)? {
                return Ok(true);
            }
            twins.fill(self.trace.len());
            for link in &self.links[self.steps[event].links.clone()] {
                twins.keep(self.trace.same(position, link.attribute), self.trace.arena());
            }
            candidates.remove(&twins);
            next = candidates.first_from(position + 1);
        }
        // If the rest does not depend on earlier choices, no other of those can make these positions work.
        if self.steps[event].starts_afresh && !self.is_sliding {
            self.domains[event].keep_below(first);
        }
        Ok(false)
    }

    /// Binds the variables of `event` to the values at `position`, and places the rest.
    #[inline(always)]
    fn choose(&mut self, event: usize, position: usize, end: usize) -> Searched<bool> {
        self.pulse.spend(P::cost(self.trace.len()))?;
        self.places[event] = position as u32;
        let own = self.steps[event].links.clone();
        let links = &self.links[own.clone()];
        for (link, saved) in links.iter().zip(&mut self.saved[own.clone()]) {
            saved.clone_from(&self.domains[link.target]);
            self.domains[link.target].keep(self.trace.same(position, link.attribute), self.trace.arena());
        }
        if self.place(event + 1, position + 1, end)? {
            return Ok(true);
        }
        for (link, saved) in links.iter().zip(&mut self.saved[own]).rev() {
            std::mem::swap(&mut self.domains[link.target], saved);
        }
        Ok(false)
    }
}
