//! Holds events back so that ones that arrive a little late still come out in time order.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Event, Span, Time};

/// Sorts a stream whose events are at most `max_delay` older than the newest one seen.
/// Equal times keep their order of arrival.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReorderBuffer {
    max_delay: Span,
    watermark: Time,
    arrivals: u64,
    held: BTreeMap<(Time, u64), Event>,
}

impl ReorderBuffer {
    /// An empty buffer.
    pub fn new(max_delay: Span) -> Self {
        Self { max_delay: max_delay.max(Span::ZERO), watermark: Time::MIN, arrivals: 0, held: BTreeMap::new() }
    }

    /// How long events are held back.
    #[inline]
    pub fn max_delay(&self) -> Span {
        self.max_delay
    }

    /// Changes how long events are held back from now on.
    pub fn set_max_delay(&mut self, max_delay: Span) {
        self.max_delay = max_delay.max(Span::ZERO);
    }

    /// Events older than this are late.
    #[inline]
    pub fn watermark(&self) -> Time {
        self.watermark
    }

    /// Takes an event, or hands it back if it is late.
    pub fn push(&mut self, event: Event) -> Result<(), Event> {
        if event.time() < self.watermark {
            return Err(event);
        }
        self.advance_to(event.time() - self.max_delay);
        self.arrivals = self.arrivals.wrapping_add(1);
        self.held.insert((event.time(), self.arrivals), event);
        Ok(())
    }

    /// Promises that nothing older than `time` will come.
    #[inline]
    pub fn advance_to(&mut self, time: Time) {
        self.watermark = self.watermark.max(time);
    }

    /// The oldest event, if nothing can still come before it.
    pub fn pop(&mut self) -> Option<Event> {
        let oldest = self.held.first_entry()?;
        (oldest.key().0 <= self.watermark).then(|| oldest.remove())
    }

    /// The time of the oldest event held.
    pub fn oldest(&self) -> Option<Time> {
        self.held.first_key_value().map(|((time, _), _)| *time)
    }

    /// The time of the newest event held.
    pub fn newest(&self) -> Option<Time> {
        self.held.last_key_value().map(|((time, _), _)| *time)
    }

    /// The number of events held.
    #[inline]
    pub fn len(&self) -> usize {
        self.held.len()
    }

    /// Whether no event is held.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }
}
