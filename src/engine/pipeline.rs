//! The path of an event through an engine: reordering, matching, then the observers.

mod leaps;
mod reordering;

use std::ops::Range;

use cep_core::ReorderBuffer;
use cep_runtime::{Matcher, Refusal};

use super::observer::{Deliver, Observers};
use crate::{Batch, Error, Event, EventRef, MatchError, Output, Span, Time};

pub(super) use self::leaps::Leaps;

#[derive(Debug)]
pub(super) struct Pipeline {
    pub reorder: ReorderBuffer,
    pub matcher: Matcher,
    pub observers: Observers,
    pub leaps: Leaps,
    /// How many events of a batch the reorder buffer may take at once.
    stretch: usize,
    room: reordering::Room,
}

/// How far to go with no more events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Goal {
    Watermark,
    Finish,
    Close,
}

/// What comes after the reorder buffer, and takes events in time order.
struct Stages<'a> {
    matcher: &'a mut Matcher,
    observers: &'a mut Observers,
}

impl Stages<'_> {
    #[inline(always)]
    fn push(&mut self, event: EventRef<'_>, deliver: &mut impl Deliver) -> Result<(), MatchError> {
        if event.time() >= self.observers.due() {
            // An event that will be refused must end no period.
            self.matcher.check(event)?;
            self.observers.advance(event.time(), deliver);
        }
        self.matcher.push(event, &mut self.observers.sink(deliver))
    }

    /// Takes events before any of which an observer is due.
    fn push_batch(&mut self, batch: &Batch, range: Range<usize>, deliver: &mut impl Deliver) -> Result<(), Refusal> {
        self.matcher.push_batch(batch, range, &mut self.observers.sink(deliver))
    }

    #[inline]
    fn advance_to(&mut self, time: Time, deliver: &mut impl Deliver) -> Result<(), Error> {
        self.observers.advance(time, deliver);
        self.matcher.advance_to(time, &mut self.observers.sink(deliver)).map_err(Error::limit)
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
    pub fn new(reorder: ReorderBuffer, matcher: Matcher, observers: Observers, leaps: Leaps) -> Self {
        Self { reorder, matcher, observers, leaps, stretch: 0, room: Default::default() }
    }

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
        (&mut self.reorder, Stages { matcher: &mut self.matcher, observers: &mut self.observers })
    }

    /// Takes one event, which is at `index` if it comes from a batch.
    #[inline(always)]
    pub fn push(&mut self, event: EventRef<'_>, index: Option<usize>, deliver: &mut impl Deliver) -> Result<(), Error> {
        if event.time() > self.leaps.ceiling {
            return self.push_suspect(event, index, deliver);
        }
        self.take(event, index, deliver)
    }

    /// The same for one that is no leap.
    #[inline(always)]
    fn take(&mut self, event: EventRef<'_>, index: Option<usize>, deliver: &mut impl Deliver) -> Result<(), Error> {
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
            self.hand_back(event.to_event(), Output::Late, deliver);
            return Ok(());
        }
        self.split().1.push(event, deliver).map_err(|cause| Error::refused(event.to_event(), cause, index))
    }

    #[cold]
    fn hand_back(&mut self, event: Event, as_output: fn(Box<Event>) -> Output<'static>, deliver: &mut impl Deliver) {
        deliver(as_output(Box::new(if event.rows().is_empty() { event.with_row(self.next_row()) } else { event })));
        self.matcher.skip_row();
    }

    pub fn push_batch(&mut self, batch: &Batch, range: Range<usize>, deliver: &mut impl Deliver) -> Result<(), Error> {
        let mut next = range.start;
        while next < range.end {
            let end = self.leaps.plain_until(batch, next..range.end);
            match end - next {
                0 => self.push_suspect(batch.event(next), Some(next), deliver)?,
                _ => self.take_batch(batch, next..end, deliver)?,
            }
            next = end.max(next + 1);
        }
        Ok(())
    }

    fn take_batch(&mut self, batch: &Batch, range: Range<usize>, deliver: &mut impl Deliver) -> Result<(), Error> {
        let mut next = range.start;
        while next < range.end {
            let (time, due) = (batch.times()[next], self.observers.due());
            if !self.is_direct() {
                next = self.hold_some(batch, next..range.end, deliver)?;
                continue;
            }
            if time < self.watermark() || time >= due {
                self.take(batch.event(next), Some(next), deliver)?;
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

    /// Says that nothing older than `time` will come.
    pub fn promise(&mut self, time: Time) -> Goal {
        self.confirm_leap_by(time);
        self.reorder.advance_to(time);
        Goal::Watermark
    }

    /// Says that no more events will come.
    pub fn end(&mut self, closes: bool) -> Goal {
        self.reorder.newest().into_iter().for_each(|newest| self.reorder.advance_to(newest));
        if closes { Goal::Close } else { Goal::Finish }
    }

    pub fn reach(&mut self, goal: Goal, deliver: &mut impl Deliver) -> Result<(), Error> {
        let mut goal = Some(goal);
        while goal.is_some() {
            self.step(&mut goal, deliver)?;
        }
        Ok(())
    }

    /// Fires one timer, matches one held event, or does the rest and takes the goal.
    pub fn step(&mut self, goal: &mut Option<Goal>, deliver: &mut impl Deliver) -> Result<(), Error> {
        if *goal != Some(Goal::Watermark) {
            self.refuse_leap(deliver);
        }
        let (reorder, mut stages) = self.split();
        let next = reorder.oldest().map_or(reorder.watermark(), |oldest| oldest.min(reorder.watermark()));
        let horizon = if *goal == Some(Goal::Close) && reorder.is_empty() { Time::MAX } else { next };
        stages.observers.advance(next, deliver);
        if stages.matcher.fire_one_before(next, &mut stages.observers.sink(deliver)).map_err(Error::limit)? {
            return Ok(());
        }
        if let Some(event) = reorder.pop() {
            return stages.push(event.into(), deliver).map_err(|cause| stages.refuse_held(event.into(), cause, None));
        }
        stages.advance_to(next, deliver)?;
        let sink = &mut stages.observers.sink(deliver);
        if stages.matcher.fire_one_before(horizon, sink).map_err(Error::limit)? {
            return Ok(());
        }
        match goal.take() {
            Some(Goal::Finish) => stages.matcher.finish(sink).map_err(Error::limit),
            Some(Goal::Close) => stages.matcher.close(sink).map_err(Error::limit),
            _ => Ok(()),
        }
    }
}
