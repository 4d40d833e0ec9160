//! The path of an event through an engine: reordering, matching, then forecasting.

mod reordering;

use std::ops::Range;

use cep_automata::matcher::{KeyId, Matcher, Observation, Refusal, Sink};
use cep_core::ReorderBuffer;

use super::{adapting::Adapting, forecasting::Forecasting, uncertainty::Weighing};
use crate::{Batch, Error, EventRef, Match, MatchError, Output, SetAside, Span, Time};

/// Receives outputs.
pub(super) trait Deliver: FnMut(Output<'_>) {}

impl<F: FnMut(Output<'_>)> Deliver for F {}

#[derive(Debug)]
pub(super) struct Pipeline {
    pub reorder: ReorderBuffer,
    pub matcher: Matcher,
    pub weighing: Weighing,
    pub forecasting: Forecasting,
    pub adapting: Adapting,
    /// How many events of a batch the reorder buffer may take at once.
    pub stretch: usize,
}

/// What comes after the reorder buffer, and takes events in time order.
struct Stages<'a> {
    matcher: &'a mut Matcher,
    weighing: &'a mut Weighing,
    forecasting: &'a mut Forecasting,
    adapting: &'a mut Adapting,
}

/// Turns what the matcher finds into outputs.
struct Relay<'a, D> {
    forecasting: &'a mut Forecasting,
    deliver: &'a mut D,
}

impl<D: Deliver> Sink for Relay<'_, D> {
    #[inline]
    fn on_match(&mut self, found: Match<'_>) {
        self.forecasting.on_match(&found);
        (self.deliver)(Output::Match(found));
    }

    fn on_expired(&mut self, partial: Match<'_>) {
        (self.deliver)(Output::Expired(partial));
    }

    fn on_broken_assumption(&mut self, found: Match<'_>) {
        (self.deliver)(Output::BrokenAssumption(found));
    }

    fn on_set_aside(&mut self, key: SetAside) {
        (self.deliver)(Output::SetAside(Box::new(key)));
    }

    #[inline]
    fn on_observation(&mut self, observation: &Observation<'_>) {
        self.forecasting.observe(observation, self.deliver);
    }

    fn on_key_end(&mut self, pattern: &str, key: KeyId, time: Time) {
        self.forecasting.on_key_end(pattern, key, time);
    }
}

impl Stages<'_> {
    /// Lets adaptation act on the periods that are over by `time`.
    #[inline]
    fn adapt(&mut self, time: Time, deliver: &mut impl Deliver) {
        if time >= self.adapting.due() {
            self.adapting.advance(time, self.forecasting, deliver);
        }
    }

    #[inline(always)]
    fn push(&mut self, event: EventRef<'_>, deliver: &mut impl Deliver) -> Result<(), MatchError> {
        if event.time() >= self.adapting.due() {
            // An event that will be refused must end no period.
            self.matcher.check(event).and_then(|()| self.weighing.check(event))?;
            self.adapt(event.time(), deliver);
        }
        self.weighing.push(self.matcher, event, &mut Relay { forecasting: self.forecasting, deliver })
    }

    /// Takes events among which no period of adaptation ends.
    fn push_batch(&mut self, batch: &Batch, range: Range<usize>, deliver: &mut impl Deliver) -> Result<(), Refusal> {
        self.weighing.push_batch(self.matcher, batch, range, &mut Relay { forecasting: self.forecasting, deliver })
    }

    #[inline]
    fn advance_to(&mut self, time: Time, deliver: &mut impl Deliver) -> Result<(), Error> {
        self.adapt(time, deliver);
        let relay = &mut Relay { forecasting: self.forecasting, deliver };
        self.weighing.advance_to(self.matcher, time, relay).map_err(Error::limit)
    }

    /// The error for an event that was refused as it left the reorder buffer. It has used up its row.
    #[cold]
    fn refuse_held(&mut self, event: EventRef<'_>, cause: MatchError, index: Option<usize>) -> Error {
        if !cause.was_taken() {
            self.matcher.skip_row();
        }
        Error::refused(event.to_event(), cause, index)
    }
}

impl Pipeline {
    #[inline]
    pub fn watermark(&self) -> Time {
        self.reorder.watermark().max(self.matcher.clock())
    }

    /// Whether events can go straight to the matcher.
    #[inline]
    fn is_direct(&self) -> bool {
        self.reorder.max_delay() == Span::ZERO
            && self.reorder.is_empty()
            && self.reorder.watermark() <= self.matcher.clock()
    }

    #[inline]
    fn split(&mut self) -> (&mut ReorderBuffer, Stages<'_>) {
        let Self { reorder, matcher, weighing, forecasting, adapting, .. } = self;
        (reorder, Stages { matcher, weighing, forecasting, adapting })
    }

    pub fn drive<R>(
        &mut self,
        deliver: &mut impl Deliver,
        call: impl FnOnce(&mut Weighing, &mut Matcher, &mut dyn Sink) -> R,
    ) -> R {
        call(&mut self.weighing, &mut self.matcher, &mut Relay { forecasting: &mut self.forecasting, deliver })
    }

    #[cfg(feature = "cluster")]
    pub fn check(&self, event: EventRef<'_>) -> Result<(), MatchError> {
        self.matcher.check(event)?;
        self.weighing.check(event)
    }

    /// Takes one event, which is at `index` if it comes from a batch.
    #[inline(always)]
    pub fn push(&mut self, event: EventRef<'_>, index: Option<usize>, deliver: &mut impl Deliver) -> Result<(), Error> {
        if self.is_direct() || event.time() < self.watermark() {
            self.push_undelayed(event, index, deliver)
        } else {
            self.hold(event, index, deliver)
        }
    }

    /// Matches an event at once, or hands it back if it is late.
    #[inline(always)]
    fn push_undelayed(
        &mut self,
        event: EventRef<'_>,
        index: Option<usize>,
        deliver: &mut impl Deliver,
    ) -> Result<(), Error> {
        if event.time() < self.watermark() {
            self.hand_back(event, deliver);
            return Ok(());
        }
        self.split().1.push(event, deliver).map_err(|cause| Error::refused(event.to_event(), cause, index))
    }

    #[cold]
    fn hand_back(&mut self, late: EventRef<'_>, deliver: &mut impl Deliver) {
        let late = late.to_event();
        deliver(Output::Late(Box::new(if late.rows().is_empty() { late.with_row(self.next_row()) } else { late })));
        self.matcher.skip_row();
    }

    pub fn push_batch(&mut self, batch: &Batch, range: Range<usize>, deliver: &mut impl Deliver) -> Result<(), Error> {
        let mut next = range.start;
        while next < range.end {
            let (time, due) = (batch.times()[next], self.adapting.due());
            if !self.is_direct() {
                next = self.hold_some(batch, next..range.end, deliver)?;
                continue;
            }
            if time < self.watermark() || time >= due {
                self.push(batch.event(next), Some(next), deliver)?;
                next += 1;
                continue;
            }
            let is_due = |&index: &usize| batch.times()[index] >= due;
            let end =
                if due == Time::MAX { range.end } else { (next + 1..range.end).find(is_due).unwrap_or(range.end) };
            next = match self.split().1.push_batch(batch, next..end, deliver) {
                Ok(()) => end,
                Err(Refusal { index, error: MatchError::OutOfOrder { .. } }) => index,
                Err(Refusal { index, error }) => {
                    return Err(Error::refused(batch.event(index).to_event(), error, Some(index)));
                }
            };
        }
        Ok(())
    }

    pub fn advance_to(&mut self, time: Time, deliver: &mut impl Deliver) -> Result<(), Error> {
        self.reorder.advance_to(time);
        self.release(None, deliver)
    }

    pub fn end(&mut self, closes: bool, deliver: &mut impl Deliver) -> Result<(), Error> {
        if let Some(newest) = self.reorder.newest() {
            self.advance_to(newest, deliver)?;
        }
        let end = |weighing: &mut Weighing, matcher: &mut Matcher, sink: &mut dyn Sink| {
            if closes { weighing.close(matcher, sink) } else { weighing.finish(matcher, sink) }
        };
        self.drive(deliver, end).map_err(Error::limit)
    }
}
