//! Has an exact operator find the candidates, and gives each a probability.

use std::{ops::Range, sync::Arc};

use cep_automata::{automaton::Pattern, plan::Plan};
use cep_core::{
    Batch, Event, EventRef, Time,
    envelope::{EnvelopeError, Part},
};
use cep_runtime::{
    Derived, Loss, Match, MatchError, Operator, Options, Outlet, RestoreError, Sink, Statistics, Status, Wiring,
    exact_operator,
};

use super::Weights;
use crate::{
    Method,
    chance::{Formula, shared::Shared},
    direct::Direct,
    readings::Seen,
};

#[derive(Clone, Debug)]
pub(crate) struct Weighed {
    candidates: Box<dyn Operator>,
    direct: Direct,
    weights: Weights,
    feeds: bool,
}

/// Stands between the exact operator and the sink.
struct Weighing<'a> {
    direct: &'a mut Direct,
    weights: &'a mut Weights,
    sink: &'a mut dyn Sink,
    derived: Option<&'a mut Vec<Derived>>,
}

impl Sink for Weighing<'_> {
    fn on_match(&mut self, found: Match<'_>) {
        let weights = &mut *self.weights;
        let of_rule = weights.reliability.of(found.taken_in_place().map(|(step, _)| step));
        let of_events = self.direct.chance(&found, &weights.world.readings, &weights.world.solver);
        let chance = weights.counter.accept(of_events, of_rule);
        if let Some(derived) = &mut self.derived {
            let occurs = match weights.world.method {
                Method::Exact => Formula::coin(weights.world.ids.next(), of_rule),
                Method::Cep2u => chance.is_some().into(),
            };
            let seen = Shared::new(Seen { event: found.to_event(), occurs, uncertain: Default::default() });
            derived.push(seen.into());
        }
        if let Some(chance) = chance.filter(|_| weights.counter.delivers) {
            found.lend_weighed((chance.yes, chance.standard_error()), None, |found| self.sink.on_match(found));
        }
    }

    fn on_expired(&mut self, partial: Match<'_>) {
        self.sink.on_expired(partial);
    }
}

impl Weighed {
    pub fn new(pattern: &Arc<Pattern>, direct: Direct, weights: Weights, options: &Options) -> Self {
        // A probability that is worked out from some of the partial matches is wrong, not missing.
        let options = options.clone().count_only(false).limits(options.bounds().set_aside(false));
        Self { candidates: exact_operator(pattern, &options, true), direct, weights, feeds: false }
    }

    /// Whether it reads an uncertain `int`.
    pub fn rounds(&self) -> bool {
        self.direct.rounds()
    }

    #[inline]
    fn run<R>(&mut self, outlet: &mut Outlet<'_>, call: impl FnOnce(&mut dyn Operator, &mut Outlet<'_>) -> R) -> R {
        let (Self { candidates, direct, weights, feeds }, Outlet { sink, derived, failure, .. }) = (self, outlet);
        let mut weighing = Weighing { direct, weights, sink: *sink, derived: feeds.then_some(derived) };
        let mut inner = Outlet::new(&mut weighing);
        let result = call(&mut **candidates, &mut inner);
        *failure = failure.take().or(inner.failure);
        result
    }
}

impl Operator for Weighed {
    fn pattern(&self) -> &Arc<Pattern> {
        self.candidates.pattern()
    }

    fn plan(&self) -> Option<&Arc<Plan>> {
        self.candidates.plan()
    }

    fn sees_every_type(&self) -> bool {
        false
    }

    fn connect(&mut self, wiring: Wiring) {
        self.feeds = wiring.feeds;
        self.candidates.connect(Wiring { feeds: false, ..wiring });
    }

    fn status(&self) -> Status {
        self.candidates.status()
    }

    fn statistics(&self, clock: Time) -> Statistics {
        let mut figures = self.candidates.statistics(clock);
        (figures.matches, figures.way) = (self.weights.counter.matches, None);
        figures
    }

    fn admit_lists(&mut self, clock: Time) -> Option<Box<dyn Operator>> {
        self.candidates = self.candidates.admit_lists(clock)?;
        None
    }

    fn admit(&mut self, event: EventRef<'_>, clock: Time) -> Result<(), MatchError> {
        self.candidates.admit(event, clock)
    }

    fn push(&mut self, event: EventRef<'_>, row: u64, outlet: &mut Outlet<'_>) -> Status {
        self.run(outlet, |candidates, outlet| candidates.push(event, row, outlet))
    }

    fn push_event(&mut self, event: &Event, mask: Option<u64>, row: u64, outlet: &mut Outlet<'_>) -> Option<Status> {
        self.run(outlet, |candidates, outlet| candidates.push_event(event, mask, row, outlet))
    }

    fn miss(&mut self, lost: &Event, until: Time, outlet: &mut Outlet<'_>) {
        self.run(outlet, |candidates, outlet| candidates.miss(lost, until, outlet));
        outlet.derived.extend(self.plan().filter(|_| self.feeds).map(|plan| Loss::passed_on(plan, lost, until)));
    }

    fn has_room_for(&mut self, events: usize, clock: Time) -> bool {
        self.candidates.has_room_for(events, clock)
    }

    fn prepare(&mut self, batch: &Batch, chunk: Range<usize>, first_row: u64, clock: Time) {
        self.candidates.prepare(batch, chunk, first_row, clock);
    }

    fn push_prepared(
        &mut self,
        batch: &Batch,
        range: Range<usize>,
        deadline: Time,
        outlet: &mut Outlet<'_>,
    ) -> (usize, Status) {
        // The exact operator cannot know to stop after a match that others must see.
        let end = if self.feeds { range.end.min(range.start + 1) } else { range.end };
        self.run(outlet, |candidates, outlet| candidates.push_prepared(batch, range.start..end, deadline, outlet))
    }

    fn unpin(&mut self) {
        self.candidates.unpin();
    }

    fn fire(&mut self, outlet: &mut Outlet<'_>) -> Status {
        self.run(outlet, |candidates, outlet| candidates.fire(outlet))
    }

    fn finish(&mut self, clock: Time, outlet: &mut Outlet<'_>) -> Status {
        self.run(outlet, |candidates, outlet| candidates.finish(clock, outlet))
    }

    fn confine(&mut self, bytes: usize, clock: Time, outlet: &mut Outlet<'_>) -> Status {
        self.run(outlet, |candidates, outlet| candidates.confine(bytes, clock, outlet))
    }

    fn forget_after(&mut self, time: Time) -> Time {
        self.candidates.forget_after(time)
    }

    fn save(&self, clock: Time) -> Result<Vec<Part>, EnvelopeError> {
        let mut parts = self.candidates.save(clock)?;
        parts.push(self.weights.save()?);
        Ok(parts)
    }

    fn restore(&self, parts: &[Part], clock: Time) -> Result<Option<Box<dyn Operator>>, RestoreError> {
        let Some(candidates) = self.candidates.restore(parts, clock)? else { return Ok(None) };
        let weights = self.weights.restore(parts).ok_or_else(|| RestoreError::Damaged(self.pattern().name.clone()))?;
        Ok(Some(Box::new(Self { candidates, weights, direct: self.direct.clone(), feeds: false })))
    }

    fn clone_box(&self) -> Box<dyn Operator> {
        Box::new(self.clone())
    }
}
