//! Holds events back so that ones that arrive a little late still come out in time order.
//!
//! What is sorted are small references. A single event waits in a slot that is used again, and a batch is shared.

mod batches;
mod queue;
mod saved;

use std::collections::VecDeque;

pub use self::batches::Release;
use self::queue::{Held, Queue};
use crate::{Batch, Event, EventRef, Span, Time, prefetch};

/// The source of the events that wait in slots. Batches are numbered below it, round and round.
const SINGLE: u32 = 1 << 31;

/// Sorts a stream whose events are at most `max_delay` older than the newest one seen.
/// Equal times keep their order of arrival.
#[derive(Clone, Debug)]
pub struct ReorderBuffer {
    max_delay: Span,
    watermark: Time,
    queue: Queue,
    slots: Vec<Event>,
    free_slots: Vec<u32>,
    /// How many of the events held stand for matches. A batch has no place for the rows beneath those.
    matches: usize,
    /// In order of arrival.
    batches: VecDeque<HeldBatch>,
    first_batch: u32,
    /// The copy of the event of a batch that was let out last.
    copy: Event,
}

/// A batch of which events are held.
#[derive(Clone, Debug, Default)]
struct HeldBatch {
    batch: Batch,
    /// None of those is newer.
    newest: Time,
    /// Those with no row of their own are numbered on from here.
    row_of_index_0: u64,
}

impl HeldBatch {
    #[inline]
    fn row(&self, index: usize) -> u64 {
        self.batch.row(index).unwrap_or(self.row_of_index_0.wrapping_add(index as u64))
    }
}

impl ReorderBuffer {
    /// An empty buffer.
    pub fn new(max_delay: Span) -> Self {
        Self {
            max_delay: max_delay.max(Span::ZERO),
            watermark: Time::MIN,
            queue: Queue::default(),
            slots: Vec::new(),
            free_slots: Vec::new(),
            matches: 0,
            batches: VecDeque::new(),
            first_batch: 0,
            copy: Event::default(),
        }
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

    /// Takes a copy of an event, and says so, unless it is late. `row` is for one that has none.
    #[inline]
    #[must_use]
    pub fn push<'a>(&mut self, event: impl Into<EventRef<'a>>, row: u64) -> bool {
        let event = event.into();
        let is_in_time = event.time() >= self.watermark;
        if is_in_time {
            self.advance_to(event.time() - self.max_delay);
            self.hold(|slot| slot.copy_from(event, row));
        }
        is_in_time
    }

    /// Takes an event that is not late and has no row, and leaves a spent one in its place.
    #[inline(always)]
    pub fn swap_in(&mut self, event: &mut Event, row: u64) {
        self.advance_to(event.time - self.max_delay);
        self.hold(|slot| {
            std::mem::swap(slot, event);
            (slot.row, event.row) = (row, 0);
            event.beneath.clear();
        });
    }

    #[inline(always)]
    fn hold(&mut self, fill: impl FnOnce(&mut Event)) {
        let index = self.free_slots.pop().unwrap_or_else(|| {
            self.slots.push(self.copy.clone());
            self.slots.len() as u32 - 1
        });
        let slot = &mut self.slots[index as usize];
        fill(slot);
        self.matches += usize::from(!slot.beneath.is_empty());
        self.queue.push(Held { time: slot.time, source: SINGLE, index });
    }

    /// Promises that nothing older than `time` will come.
    #[inline]
    pub fn advance_to(&mut self, time: Time) {
        self.watermark = self.watermark.max(time);
    }

    /// Lets the oldest event out, if nothing can still come before it.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<&Event> {
        // Taken apart at once, it stays in registers.
        let Held { source, index, .. } = self.queue.pop_until(self.watermark)?;
        if source != SINGLE {
            return Some(self.copy_out(source, index as usize));
        }
        self.free_slots.push(index);
        self.load_ahead();
        let event = &self.slots[index as usize];
        if self.matches > 0 && !event.beneath.is_empty() {
            self.matches -= 1;
        }
        Some(event)
    }

    /// Events wait long enough to leave the cache. Their values can be asked for only once the event itself is back.
    #[inline(always)]
    fn load_ahead(&self) {
        let [next, _, later, ..] = self.queue.first_punctual() else { return };
        let later = self.slots.as_ptr().wrapping_add(later.index as usize);
        prefetch(later);
        prefetch(later.wrapping_add(1).wrapping_byte_sub(1));
        if let Some(next) = self.slots.get(next.index as usize) {
            prefetch(next.values.as_ptr());
            prefetch(next.values.as_ptr_range().end.wrapping_byte_sub(1));
        }
    }

    fn copy_out(&mut self, source: u32, index: usize) -> &Event {
        let source = &self.batches[self.place_of(source)];
        self.copy.copy_from(source.batch.event(index), source.row(index));
        self.drop_spent_batches();
        &self.copy
    }

    fn place_of(&self, source: u32) -> usize {
        (source.wrapping_sub(self.first_batch) % SINGLE) as usize
    }

    fn drop_spent_batches(&mut self) {
        let oldest = self.oldest();
        while self.batches.pop_front_if(|source| oldest.is_none_or(|oldest| source.newest < oldest)).is_some() {
            self.first_batch = (self.first_batch + 1) % SINGLE;
        }
    }

    /// The time of the oldest event held.
    #[inline]
    pub fn oldest(&self) -> Option<Time> {
        self.queue.oldest()
    }

    /// The time of the newest event held.
    pub fn newest(&self) -> Option<Time> {
        self.queue.newest()
    }

    /// The number of events held.
    #[inline]
    pub fn len(&self) -> usize {
        self.queue.len()
    }

    /// Whether no event is held.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
