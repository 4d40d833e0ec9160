//! The path of an event through an engine: reordering, matching, then forecasting.

use std::ops::Range;

use cep_automata::matcher::{KeyId, Matcher, Observation, Refusal, Sink};
use cep_core::ReorderBuffer;

use super::{adapting::Adapting, forecasting::Forecasting, uncertainty::Weighing};
use crate::{Batch, Error, Event, EventRef, Limit, Match, MatchError, Output, Span, Text, Time};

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

    #[inline]
    fn on_observation(&mut self, observation: &Observation<'_>) {
        self.forecasting.observe(observation, self.deliver);
    }

    fn on_key_end(&mut self, pattern: &str, key: KeyId, time: Time) {
        self.forecasting.on_key_end(pattern, key, time);
    }
}

impl Pipeline {
    pub fn watermark(&self) -> Time {
        self.reorder.watermark().max(self.matcher.clock())
    }

    /// Whether events can go straight to the matcher.
    fn is_direct(&self) -> bool {
        self.reorder.max_delay() == Span::ZERO
            && self.reorder.is_empty()
            && self.reorder.watermark() <= self.matcher.clock()
    }

    pub fn drive<R>(
        &mut self,
        deliver: &mut impl Deliver,
        call: impl FnOnce(&mut Weighing, &mut Matcher, &mut dyn Sink) -> R,
    ) -> R {
        call(&mut self.weighing, &mut self.matcher, &mut Relay { forecasting: &mut self.forecasting, deliver })
    }

    /// Lets adaptation act on the periods that are over by `time`.
    #[inline]
    fn adapt(&mut self, time: Time, deliver: &mut impl Deliver) {
        if time >= self.adapting.due() {
            self.adapting.advance(time, &mut self.forecasting, deliver);
        }
    }

    pub fn check(&self, event: EventRef<'_>) -> Result<(), MatchError> {
        self.matcher.check(event)?;
        self.weighing.check(event)
    }

    /// A full buffer still takes an event that lets another out.
    fn check_room(&self, time: Time) -> Result<(), MatchError> {
        let (limits, held) = (self.matcher.limits(), self.reorder.len());
        let releases = || self.reorder.oldest().unwrap_or(time).min(time) <= time - self.reorder.max_delay();
        if held < limits.get(Limit::HeldEvents) || releases() {
            return Ok(());
        }
        Err(limits.error(Limit::HeldEvents, &Text::default(), held))
    }

    fn match_event(&mut self, event: EventRef<'_>, deliver: &mut impl Deliver) -> Result<(), MatchError> {
        if event.time() >= self.adapting.due() {
            // An event that will be refused must end no period.
            self.check(event)?;
            self.adapt(event.time(), deliver);
        }
        self.drive(deliver, |weighing, matcher, sink| weighing.push(matcher, event, sink))
    }

    /// A copy of an event with a row, if need be the next.
    fn numbered(&self, event: EventRef<'_>) -> Event {
        let event = event.to_event();
        if event.rows().is_empty() {
            event.with_row(self.matcher.next_row() + self.reorder.len() as u64)
        } else {
            event
        }
    }

    /// Takes one event, which is at `index` if it comes from a batch.
    pub fn push(&mut self, event: EventRef<'_>, index: Option<usize>, deliver: &mut impl Deliver) -> Result<(), Error> {
        if event.time() < self.watermark() {
            deliver(Output::Late(Box::new(self.numbered(event))));
            self.matcher.skip_row();
            return Ok(());
        }
        let refuse = |cause| Error::refused(event.to_event(), cause, index);
        if self.is_direct() {
            return self.match_event(event, deliver).map_err(refuse);
        }
        self.check(event).and_then(|()| self.check_room(event.time())).map_err(refuse)?;
        self.reorder.push(self.numbered(event)).unwrap_or_else(|late| deliver(Output::Late(Box::new(late))));
        self.release(index, deliver)
    }

    /// Matches the buffered events that nothing can come before any more.
    fn release(&mut self, index: Option<usize>, deliver: &mut impl Deliver) -> Result<(), Error> {
        while let Some(event) = self.reorder.pop() {
            if let Err(cause) = self.match_event((&event).into(), deliver) {
                if !cause.was_taken() {
                    self.matcher.skip_row();
                }
                return Err(Error::refused(event, cause, index));
            }
        }
        let watermark = self.reorder.watermark();
        self.adapt(watermark, deliver);
        let advanced = self.drive(deliver, |weighing, matcher, sink| weighing.advance_to(matcher, watermark, sink));
        advanced.map_err(Error::limit)
    }

    pub fn push_batch(&mut self, batch: &Batch, range: Range<usize>, deliver: &mut impl Deliver) -> Result<(), Error> {
        let mut next = range.start;
        while next < range.end {
            let time = batch.times()[next];
            if !self.is_direct() || time < self.watermark() || time >= self.adapting.due() {
                self.push(batch.event(next), Some(next), deliver)?;
                next += 1;
                continue;
            }
            let due = self.adapting.due();
            let is_due = |&index: &usize| batch.times()[index] >= due;
            let end =
                if due == Time::MAX { range.end } else { (next + 1..range.end).find(is_due).unwrap_or(range.end) };
            next = match self
                .drive(deliver, |weighing, matcher, sink| weighing.push_batch(matcher, batch, next..end, sink))
            {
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
