//! The events that a pattern keeps.
//!
//! An event of a batch is not copied: the store holds on to the batch. Nothing counts references either.
//! A sweep copies the few events that are still reachable out of their batches, and frees the rest for reuse.

use std::{borrow::Cow, ops::Range, sync::OnceLock};

use cep_automata::plan::Plan;
use cep_core::{Batch, ColumnView, Event, EventRef, Text, Time, Value, exact_float, prefetch};
use serde::{Deserialize, Serialize};

use super::{
    bindings::Bindings,
    entry::{Entry, EventId, Taken},
    marks::Marks,
    moves::Moves,
};

/// Set in the id of an event that is still in its batch.
const IN_BATCH: EventId = 1 << 31;

/// The most events in a segment. So many are small enough for their columns to stay in the processor's cache.
pub(crate) const CHUNK: usize = 1024;

/// What a batch costs besides its events, in events.
const SEGMENT_WEIGHT: usize = 32;

/// Past this many schemas, a sweep forgets those that no kept event has.
const REMEMBERED_SCHEMAS: usize = 256;

/// Up to [`CHUNK`] events of a batch.
#[derive(Clone, Debug)]
struct Segment {
    batch: Batch,
    start: usize,
    len: usize,
    /// The row of the first, if the batch has no rows of its own or they are consecutive.
    first_row: u64,
    /// If they are, a match need not fetch its rows from a batch that has left the cache.
    is_consecutive: bool,
    binding: u32,
    bytes: usize,
    /// Made only for a host that asks a match for its events.
    copies: OnceLock<Box<[OnceLock<Box<Event>>]>>,
}

/// What is known of a copied event.
#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    binding: u32,
    bytes: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Store {
    events: Vec<Event>,
    #[serde(skip)]
    slots: Vec<Slot>,
    /// Of all the events, the freed ones too until they are wiped, and of the segments.
    #[serde(skip)]
    bytes: usize,
    #[serde(skip)]
    free: Vec<EventId>,
    #[serde(skip)]
    segments: Vec<Segment>,
    /// What the segments cost, in events.
    #[serde(skip)]
    weight: usize,
    /// By field, the newest segment's values as [`number`](Self::number) gives them, where they were asked for.
    #[serde(skip)]
    numbers: Vec<Vec<f64>>,
    /// The id of the first of those.
    #[serde(skip)]
    first_numbered: EventId,
    #[serde(skip)]
    pub bindings: Bindings,
}

#[inline]
fn exact_number(number: i64) -> f64 {
    exact_float(number).unwrap_or(f64::NAN)
}

/// Small numbers are converted by adding them to the bits of a large one, which vectorises on any x86-64.
fn append_exact_numbers(values: &[i64], numbers: &mut Vec<f64>) {
    const SMALL_BITS: u32 = f64::MANTISSA_DIGITS - 2;
    const LARGE: f64 = (3_u64 << SMALL_BITS) as f64;
    let spread = values.iter().fold(0, |bits, value| bits | value.wrapping_add(1 << SMALL_BITS) as u64);
    if spread >> (SMALL_BITS + 1) == 0 {
        numbers.extend(values.iter().map(|&value| f64::from_bits(LARGE.to_bits().wrapping_add_signed(value)) - LARGE));
    } else {
        numbers.extend(values.iter().map(|&value| exact_number(value)));
    }
}

impl Store {
    /// A store of these events, whose fields are never looked up.
    pub fn of(events: Vec<Event>) -> Self {
        Self { events, ..Self::default() }
    }

    /// Copies an event in.
    #[inline]
    pub fn insert(&mut self, event: EventRef<'_>, row: u64, binding: u32) -> EventId {
        let id = self.free.pop().unwrap_or_else(|| {
            self.events.push(Event::from_values(Time::default(), event.schema(), []));
            self.slots.push(Slot::default());
            self.events.len() as u32 - 1
        });
        if let [.., later, next] = self.free[..] {
            prefetch(&self.events[later as usize]);
            prefetch(self.events[next as usize].values().as_ptr());
        }
        self.put(id, event, row, binding);
        id
    }

    #[inline]
    fn put(&mut self, id: EventId, event: EventRef<'_>, row: u64, binding: u32) {
        let copy = &mut self.events[id as usize];
        copy.copy_from(event, row);
        let bytes = EventRef::Owned(copy).footprint().try_into().unwrap_or(u32::MAX);
        let before = std::mem::replace(&mut self.slots[id as usize], Slot { binding, bytes });
        self.bytes = self.bytes + bytes as usize - before.bytes as usize;
    }

    /// About how much memory it holds.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The copies that have not been wiped, each with the columns of its fields and its size.
    pub fn sized(&self) -> impl Iterator<Item = (EventRef<'_>, &[usize], usize)> {
        let copies = self.events.iter().zip(&self.slots).filter(|(_, slot)| slot.bytes > 0);
        copies.map(|(event, slot)| (EventRef::Owned(event), self.bindings.columns(slot.binding), slot.bytes as usize))
    }

    /// Holds on to a batch, whose events in a range become the newest segment.
    pub fn add_segment(&mut self, batch: &Batch, range: Range<usize>, first_row: u64, binding: u32) {
        let (start, len, own_row) = (range.start, range.len(), batch.consecutive_rows(range));
        self.weight += len + SEGMENT_WEIGHT;
        let sample = [0, len / 2, len - 1].map(|offset| batch.event(start + offset).footprint());
        let bytes = sample.iter().sum::<usize>() / sample.len() * len;
        self.bytes += bytes;
        self.segments.push(Segment {
            batch: batch.clone(),
            start,
            len,
            first_row: own_row.unwrap_or(first_row),
            is_consecutive: own_row.is_some(),
            binding,
            bytes,
            copies: OnceLock::new(),
        });
        self.numbers.iter_mut().for_each(Vec::clear);
        self.first_numbered = self.id_in_segment(0);
    }

    /// Reads a field of the whole newest segment as numbers, which is quicker than one event at a time.
    pub fn read_numbers(&mut self, field: usize) {
        self.numbers.resize_with(self.numbers.len().max(field + 1), Vec::new);
        let Some(segment) = self.segments.last().filter(|_| self.numbers[field].is_empty()) else { return };
        let range = segment.start..segment.start + segment.len;
        match segment.batch.columns().get(self.bindings.columns(segment.binding)[field]).map(|column| column.view()) {
            Some(ColumnView::Ints(values)) => append_exact_numbers(&values[range], &mut self.numbers[field]),
            Some(ColumnView::Floats(values)) => self.numbers[field].extend_from_slice(&values[range]),
            _ => {}
        }
    }

    /// Whether the newest segment is of this very batch.
    pub fn is_reading(&self, batch: &Batch) -> bool {
        self.segments.last().is_some_and(|segment| std::ptr::eq(segment.batch.times(), batch.times()))
    }

    /// The id of an event of the newest segment.
    #[inline]
    pub fn id_in_segment(&self, offset: usize) -> EventId {
        IN_BATCH | ((self.segments.len() - 1) * CHUNK + offset) as u32
    }

    /// Whether the batches held are worth more than so many events, or ids are running out.
    pub fn holds_more_than(&self, events: usize) -> bool {
        self.weight > events || self.segments.len() + 1 >= IN_BATCH as usize / CHUNK
    }

    #[inline]
    fn segment_of(&self, id: EventId) -> Option<(&Segment, usize)> {
        let index = id.checked_sub(IN_BATCH)? as usize;
        Some((&self.segments[index / CHUNK], index % CHUNK))
    }

    #[inline]
    pub fn get(&self, id: EventId) -> EventRef<'_> {
        match self.segment_of(id) {
            Some((segment, offset)) => EventRef::InBatch(&segment.batch, segment.start + offset),
            None => EventRef::Owned(&self.events[id as usize]),
        }
    }

    /// An event's row, unless it stands for a match.
    #[inline]
    pub fn row(&self, id: EventId) -> Option<u64> {
        let Some((segment, offset)) = self.segment_of(id) else { return self.get(id).row() };
        let own = if segment.is_consecutive { None } else { segment.batch.row(segment.start + offset) };
        Some(own.unwrap_or(segment.first_row + offset as u64))
    }

    pub fn to_event(&self, id: EventId) -> Event {
        let event = self.get(id).to_event();
        if let Some(row) = self.row(id) { event.with_row(row) } else { event }
    }

    /// The same as [`get`](Self::get), as an [`Event`] with its row.
    pub fn event(&self, id: EventId) -> &Event {
        let Some((segment, offset)) = self.segment_of(id) else { return &self.events[id as usize] };
        let copies = segment.copies.get_or_init(|| vec![OnceLock::new(); segment.len].into());
        copies[offset].get_or_init(|| Box::new(self.to_event(id)))
    }

    #[inline]
    pub fn field(&self, id: EventId, field: usize) -> Cow<'_, Value> {
        if let Some((segment, _)) = self.segment_of(id) {
            return Cow::Owned(self.get(id).value(self.bindings.columns(segment.binding)[field]));
        }
        let column = self.bindings.columns(self.slots[id as usize].binding)[field];
        Cow::Borrowed(self.events[id as usize].values().get(column).unwrap_or(&Value::Missing))
    }

    /// A field as a number, or NaN if it is anything that an `f64` does not hold exactly.
    #[inline(always)]
    pub fn number(&self, id: EventId, field: usize) -> f64 {
        self.number_at_hand(id, field).unwrap_or_else(|| self.number_of_value(id, field))
    }

    /// The same if it has been [read](Self::read_numbers) already. The id need not be that of any event.
    #[inline(always)]
    pub fn number_at_hand(&self, id: EventId, field: usize) -> Option<f64> {
        self.numbers.get(field)?.get(id.wrapping_sub(self.first_numbered) as usize).copied()
    }

    #[inline(never)]
    fn number_of_value(&self, id: EventId, field: usize) -> f64 {
        match *self.field(id, field) {
            Value::Int(number) => exact_number(number),
            Value::Float(number) => number,
            _ => f64::NAN,
        }
    }

    /// How many events it has room for without growing.
    pub fn capacity(&self) -> usize {
        self.events.len()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.free.is_empty()
    }

    pub fn has(&self, id: EventId) -> bool {
        (id as usize) < self.events.len()
    }

    pub fn has_all(&self, entries: &[Entry]) -> bool {
        entries.iter().all(|entry| self.has(entry.event))
    }

    /// Starts a sweep.
    pub fn collect(&mut self) -> Collector {
        let segments = std::mem::take(&mut self.segments);
        self.weight = 0;
        self.bytes -= segments.iter().map(|segment| segment.bytes).sum::<usize>();
        Collector {
            marks: Marks::new(self.events.len()),
            moved: segments.iter().map(|segment| vec![IN_BATCH; segment.len]).collect(),
            movers: Vec::new(),
            segments,
            free: std::mem::take(&mut self.free),
        }
    }

    /// Ends a sweep, and says how many events are left. The newest segment stays if it is still being read.
    pub fn finish(&mut self, collector: Collector, keeps_segment: bool) -> usize {
        let Collector { marks, movers, mut segments, .. } = collector;
        self.events.resize_with(marks.len(), {
            let blank = Event::default();
            move || blank.clone()
        });
        self.slots.resize(marks.len(), Slot::default());
        for (index, id) in movers {
            let (segment, offset) = (&segments[index / CHUNK], index % CHUNK);
            let event = segment.batch.event(segment.start + offset);
            self.put(id, event, segment.first_row + offset as u64, segment.binding);
        }
        self.segments.extend(segments.pop().filter(|_| keeps_segment).map(|segment| Segment { bytes: 0, ..segment }));
        self.first_numbered = IN_BATCH;
        if !keeps_segment {
            self.numbers.clear();
        }
        marks.list_free(&mut self.free);
        self.events.len() - self.free.len()
    }

    pub fn has_stale_bindings(&self) -> bool {
        self.bindings.len() > REMEMBERED_SCHEMAS + 2 * self.events.len()
    }

    /// Looks the fields of every kept event up afresh. There must be no segments.
    pub fn rebind(&mut self, fields: &[Text]) {
        self.bindings = Bindings::default();
        let slot = |event: &Event| Slot {
            binding: self.bindings.bind(event.schema(), fields),
            bytes: EventRef::Owned(event).footprint().try_into().unwrap_or(u32::MAX),
        };
        self.slots = self.events.iter().map(slot).collect();
        self.bytes = self.slots.iter().map(|slot| slot.bytes as usize).sum();
    }

    /// Takes over another's events. Both have just been swept, and this one must [`rebind`](Self::rebind) afterwards.
    pub fn absorb(&mut self, other: Self) -> Moves {
        Moves::of((&mut self.events, &mut self.free), (other.events, &other.free))
    }

    /// Wipes the freed events, which hold memory until they are reused, and do not belong in a snapshot.
    pub fn wipe_free(&mut self) {
        let blank = Event::default();
        for &id in &self.free {
            self.events[id as usize] = blank.clone();
            self.bytes -= std::mem::take(&mut self.slots[id as usize].bytes) as usize;
        }
    }
}

impl Taken {
    /// Whether one from a snapshot refers only to what exists.
    pub fn is_sound(&self, plan: &Plan, store: &Store) -> bool {
        store.has(self.event) && (self.step as usize) < plan.checks.steps.len()
    }
}

/// Is shown every reference to an event during a sweep.
pub(crate) struct Collector {
    marks: Marks,
    segments: Vec<Segment>,
    /// For each event of the segments, its new id once it has one.
    moved: Vec<Vec<EventId>>,
    movers: Vec<(usize, EventId)>,
    free: Vec<EventId>,
}

impl Collector {
    /// Keeps an event, changing its id if it has to move out of a batch.
    #[inline]
    pub fn keep(&mut self, id: &mut EventId) {
        if let Some(index) = id.checked_sub(IN_BATCH).map(|index| index as usize) {
            let moved = &mut self.moved[index / CHUNK][index % CHUNK];
            if *moved == IN_BATCH {
                *moved = self.free.pop().unwrap_or_else(|| self.marks.add());
                self.movers.push((index, *moved));
            }
            *id = *moved;
        }
        self.marks.mark(*id);
    }

    pub fn keep_all(&mut self, entries: &mut [Entry]) {
        entries.iter_mut().for_each(|entry| self.keep(&mut entry.event));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_numbers_become_the_same_real_ones_or_nan() {
        for value in (0..63).flat_map(|bits| [-1, 0, 1].map(|step| (1_i64 << bits) + step)).flat_map(|n| [n, -n]) {
            let mut numbers = Vec::new();
            append_exact_numbers(&[value], &mut numbers);
            assert_eq!(numbers[0].to_bits(), exact_number(value).to_bits(), "{value}");
        }
    }
}
