//! Keeps one event with a wrong time from moving the clock. It waits until the next event shows whether it was right.

use std::ops::Range;

use super::{Deliver, Pipeline};
use crate::{Batch, Error, Event, EventRef, Output, Span, Time};

/// So many times are looked through at once, and are then still in the processor's cache.
const SCREENED: usize = 1 << 14;

#[derive(Debug)]
pub(in crate::engine) struct Leaps {
    max_jump: Span,
    /// No event up to this is a leap, or has one to decide. It lags behind the clock.
    pub ceiling: Time,
    pub waiting: Option<Event>,
}

impl Leaps {
    pub fn new(max_jump: Span, waiting: Option<Event>) -> Self {
        Self { max_jump, ceiling: Time::MIN, waiting }
    }

    /// The end of the first events of a range that are under the ceiling.
    pub(super) fn plain_until(&self, batch: &Batch, range: Range<usize>) -> usize {
        if self.ceiling == Time::MAX {
            return range.end;
        }
        let (times, ceiling) =
            (&batch.times()[range.start..range.end.min(range.start + SCREENED)], self.ceiling.as_nanos());
        let mut end = range.start;
        for chunk in times.chunks(256) {
            // Subtracting vectorises, where comparing does not on every x86-64.
            let signs = chunk.iter().fold(ceiling, |signs, time| signs | ceiling.wrapping_sub(time.as_nanos()));
            if let Some(place) = (signs < 0).then(|| chunk.iter().position(|&time| time > self.ceiling)).flatten() {
                return end + place;
            }
            end += chunk.len();
        }
        end
    }
}

impl Pipeline {
    /// The time of the newest event, or what has been promised.
    fn newest(&self) -> Option<Time> {
        (self.watermark() != Time::MIN).then(|| self.watermark() + self.reorder.max_delay())
    }

    /// Takes an event that is over the ceiling.
    #[cold]
    pub(super) fn push_suspect(
        &mut self,
        event: EventRef<'_>,
        index: Option<usize>,
        deliver: &mut dyn FnMut(Output<'_>),
    ) -> Result<(), Error> {
        self.judge_suspect(event, index, deliver, |pipeline, event, mut deliver| {
            pipeline.take(event, index, &mut deliver)
        })
    }

    /// The same, given what to do with an event that is no leap.
    pub(super) fn judge_suspect(
        &mut self,
        event: EventRef<'_>,
        index: Option<usize>,
        deliver: &mut dyn FnMut(Output<'_>),
        take: impl Fn(&mut Self, EventRef<'_>, &mut dyn FnMut(Output<'_>)) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (time, mut deliver) = (event.time(), deliver);
        // An event that is refused must decide nothing.
        if self.leaps.waiting.is_some() || self.newest().is_some_and(|newest| time > newest + self.leaps.max_jump) {
            self.matcher.screen(event).map_err(|cause| Error::refused(event.to_event(), cause, index))?;
        }
        let mut decided = Ok(());
        match self
            .leaps
            .waiting
            .take()
            .map(|leap| (self.newest().is_none_or(|newest| leap.time() - time < time - newest), leap))
        {
            Some((true, leap)) => decided = take(self, (&leap).into(), deliver),
            Some((false, leap)) => self.hand_back(leap, Output::Leap, &mut deliver),
            None => {}
        }
        self.leaps.ceiling = match (self.leaps.max_jump, self.newest()) {
            (Span::MAX, _) => Time::MAX,
            (max_jump, newest) => newest.unwrap_or(time) + max_jump,
        };
        if time <= self.leaps.ceiling {
            return decided.and(take(self, event, deliver));
        }
        self.leaps = Leaps::new(self.leaps.max_jump, Some(event.to_event()));
        decided
    }

    /// A promise that comes near a leap bears it out.
    pub(super) fn confirm_leap_by(&mut self, time: Time) {
        let max_jump = self.leaps.max_jump;
        if let Some(leap) = self.leaps.waiting.take_if(|leap| leap.time() <= time + max_jump) {
            let was_taken = self.reorder.push(&leap, self.next_row());
            debug_assert!(was_taken);
        }
    }

    /// At the end of the input, nothing can.
    pub fn refuse_leap(&mut self, deliver: &mut impl Deliver) {
        if let Some(leap) = self.leaps.waiting.take() {
            self.hand_back(leap, Output::Leap, deliver);
        }
    }
}
