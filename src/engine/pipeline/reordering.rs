//! The way of events through the reorder buffer: one by one, or many of a batch at once with the same outputs.

use std::ops::Range;

use cep_runtime::Refusal;

use super::{Deliver, Pipeline};
use crate::{Batch, Error, Event, EventRef, Limit, Limits, MatchError, Text};

/// Fewer events of a batch than this go one by one.
const SHORTEST_STRETCH: usize = 16;
/// So many are sorted within the processor's cache.
const LONGEST_STRETCH: usize = 4096;

/// How many events the buffer may hold, going by the sizes of some of them.
#[derive(Debug, Default)]
pub(super) struct Room {
    events: usize,
    /// A moving average.
    event_bytes: usize,
    until_sample: u8,
}

impl Room {
    #[inline(never)]
    fn measure(&mut self, event: EventRef<'_>, limits: &Limits) -> usize {
        let bytes = event.footprint();
        self.event_bytes = if self.event_bytes == 0 { bytes } else { (15 * self.event_bytes + bytes) / 16 };
        self.events = limits.get(Limit::HeldEvents).min(limits.get(Limit::HeldMemory) / self.event_bytes);
        self.until_sample = 30;
        self.events
    }
}

impl Pipeline {
    /// The row of the next event, if it has none.
    #[inline]
    pub fn next_row(&self) -> u64 {
        self.matcher.next_row() + self.reorder.len() as u64
    }

    /// Takes an event that is not late.
    #[inline(always)]
    pub(super) fn hold(
        &mut self,
        event: EventRef<'_>,
        index: Option<usize>,
        deliver: &mut impl Deliver,
    ) -> Result<(), Error> {
        self.admit(event, index)?;
        let was_taken = self.reorder.push(event, self.next_row());
        debug_assert!(was_taken);
        self.release(index, deliver)
    }

    /// Does all that [`push`](Self::push) does before matching, and leaves the event in the buffer.
    #[cfg(feature = "cluster")]
    pub fn enqueue(&mut self, event: EventRef<'_>, deliver: &mut dyn FnMut(crate::Output<'_>)) -> Result<(), Error> {
        let take = |pipeline: &mut Self, event: EventRef<'_>, mut deliver: &mut dyn FnMut(crate::Output<'_>)| {
            if event.time() < pipeline.watermark() {
                return pipeline.push_undelayed(event, None, &mut deliver);
            }
            pipeline.admit(event, None).map(|()| _ = pipeline.reorder.push(event, 0))
        };
        if event.time() > self.leaps.ceiling {
            self.judge_suspect(event, None, deliver, take)
        } else {
            take(self, event, deliver)
        }
    }

    /// Takes an event that was converted from a host's value. If it must wait, it is swapped rather than copied.
    #[inline(always)]
    pub fn push_converted(&mut self, event: &mut Event, deliver: &mut impl Deliver) -> Result<(), Error> {
        if event.time() > self.leaps.ceiling {
            return self.push_suspect((&*event).into(), None, deliver);
        } else if self.is_direct() || event.time() < self.watermark() {
            return self.push_undelayed((&*event).into(), None, deliver);
        }
        self.admit((&*event).into(), None)?;
        self.reorder.swap_in(event, self.next_row());
        self.release(None, deliver)
    }

    #[inline(always)]
    fn admit(&mut self, event: EventRef<'_>, index: Option<usize>) -> Result<(), Error> {
        let checked = self.matcher.screen(event);
        let refuse = move |cause| Error::refused(event.to_event(), cause, index);
        checked.and_then(|()| self.check_room(event)).map_err(refuse)
    }

    /// A full buffer still takes an event that lets another out.
    #[inline]
    fn check_room(&mut self, event: EventRef<'_>) -> Result<(), MatchError> {
        let (limits, held, time) = (self.matcher.limits(), self.reorder.len(), event.time());
        match self.room.until_sample.checked_sub(1) {
            Some(left) => self.room.until_sample = left,
            None => _ = self.room.measure(event, limits),
        }
        let releases = || self.reorder.oldest().unwrap_or(time).min(time) <= time - self.reorder.max_delay();
        if held < self.room.events || releases() {
            Ok(())
        } else if held < limits.get(Limit::HeldEvents) {
            Err(limits.error(Limit::HeldMemory, &Text::default(), held * self.room.event_bytes))
        } else {
            Err(limits.error(Limit::HeldEvents, &Text::default(), held))
        }
    }

    /// Matches the buffered events that nothing can come before any more.
    #[inline]
    pub(super) fn release(&mut self, index: Option<usize>, deliver: &mut impl Deliver) -> Result<(), Error> {
        let (reorder, mut stages) = self.split();
        while let Some(event) = reorder.pop() {
            if let Err(cause) = stages.push(event.into(), deliver) {
                return Err(stages.refuse_held(event.into(), cause, index));
            }
        }
        stages.advance_to(reorder.watermark(), deliver)
    }

    /// Takes one or more of the first events of a range, and says where it stopped.
    pub(super) fn hold_some(
        &mut self,
        batch: &Batch,
        range: Range<usize>,
        deliver: &mut impl Deliver,
    ) -> Result<usize, Error> {
        // Work on the events after a late or refused one is wasted, so stretches grow only while there is none.
        let allowed = std::mem::take(&mut self.stretch).max(SHORTEST_STRETCH);
        let room =
            self.room.measure(batch.event(range.start), self.matcher.limits()).saturating_sub(self.reorder.len());
        let (start, wanted) = (range.start, range.end.min(range.start + allowed.min(room)));
        let end =
            self.first_refused(batch, start..self.reorder.takes_until(batch, start..wanted, self.observers.due()));
        if end - start < SHORTEST_STRETCH || self.reorder.watermark() < self.matcher.clock() {
            let end = range.end.min(end + 1);
            (start..end).try_for_each(|index| self.take(batch.event(index), Some(index), deliver))?;
            return Ok(end);
        }
        let first_row = self.next_row();
        let (reorder, mut stages) = self.split();
        let release = reorder.push_batch(batch, start..end, first_row);
        let events = release.events().clone();
        if let Err(Refusal { index, error }) = stages.push_batch(&events, 0..events.len(), deliver) {
            let (arrival, watermark) = release.commit_until(index, index + usize::from(error.was_taken()));
            if error.was_taken() {
                return Err(stages.refuse_held(events.event(index), error, Some(arrival)));
            }
            // One by one, time would have moved on before this event was tried, which may have made room for it.
            stages.advance_to(watermark, deliver)?;
            return self.release(Some(arrival), deliver).map(|()| arrival + 1);
        }
        release.commit();
        stages.advance_to(reorder.watermark(), deliver)?;
        self.stretch = if end == wanted { 4 * allowed } else { end - start }.min(LONGEST_STRETCH);
        Ok(end)
    }

    /// The first event in a range that is of a type or has a field that is refused, or the range's end.
    fn first_refused(&self, batch: &Batch, range: Range<usize>) -> usize {
        if range.len() < SHORTEST_STRETCH {
            return range.end;
        }
        self.matcher.first_refused(batch, range.clone()).map_or(range.end, |(index, _)| index)
    }
}
