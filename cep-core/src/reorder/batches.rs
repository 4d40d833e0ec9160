//! Takes many events of a batch at once, and lets out as one sorted batch all that they release.

use std::ops::Range;

use foldhash::HashMap;

use super::{
    HeldBatch, ReorderBuffer, SINGLE,
    queue::{self, Held},
};
use crate::{Batch, Time};

/// The events that some arrivals let out. The buffer has taken the arrivals once this is [committed](Self::commit).
#[derive(Debug)]
#[must_use]
pub struct Release<'a> {
    buffer: &'a mut ReorderBuffer,
    arrivals: Range<usize>,
    /// The events let out, and after them the arrivals that stay. Their sources are numbered afresh.
    sorted: Vec<Held>,
    /// By the new numbers, those that the buffer has for the sources. The first is that of the arrivals.
    sources: Vec<u32>,
    /// The slots of the single events, which are copied into a batch of their own.
    slots: Vec<u32>,
    events: Batch,
}

impl ReorderBuffer {
    /// How far a range of a batch can be [taken at once](Self::push_batch): up to the first event that is late, or that
    /// would move the watermark to `stop`.
    pub fn takes_until(&self, batch: &Batch, range: Range<usize>, stop: Time) -> usize {
        let (delay, mut watermark) = (self.max_delay.as_nanos(), self.watermark.as_nanos());
        if self.matches > 0
            || u32::try_from(range.end).is_err()
            || watermark.checked_sub(delay).is_none()
            || self.watermark >= stop
        {
            return range.start;
        }
        let stop = (stop + self.max_delay).as_nanos();
        let is_taken = |time: &&Time| {
            let is_taken = (watermark..stop).contains(&time.as_nanos());
            watermark = watermark.max(time.as_nanos().wrapping_sub(delay));
            is_taken
        };
        range.start + batch.times()[range].iter().take_while(is_taken).count()
    }

    /// Does what [`push`](Self::push) and [`pop`](Self::pop) would for each event of a range that
    /// [`takes_until`](Self::takes_until) allows. Those with no row are numbered from `first_row`.
    pub fn push_batch(&mut self, batch: &Batch, arrivals: Range<usize>, first_row: u64) -> Release<'_> {
        batch.columns().iter().for_each(|column| column.load(arrivals.clone()));
        let times = &batch.times()[arrivals.clone()];
        let newest = times.iter().copied().max().unwrap_or(Time::MIN);
        let watermark = self.watermark.max(newest - self.max_delay);
        let mut sources = vec![(self.first_batch + self.batches.len() as u32) % SINGLE];
        let row_of_index_0 = first_row.wrapping_sub(arrivals.start as u64);
        self.batches.push_back(HeldBatch { batch: batch.clone(), newest, row_of_index_0 });

        let mut sorted = Vec::with_capacity(times.len() + self.len().min(times.len()));
        self.queue.drain_until(watermark, &mut sorted);
        let (mut numbers, mut singles, mut slots) = (HashMap::default(), HeldBatch::default(), Vec::new());
        for run in sorted.chunk_by_mut(|a, b| a.source == b.source) {
            let source = run[0].source;
            let number = *numbers.entry(source).or_insert_with(|| {
                sources.push(source);
                sources.len() as u32 - 1
            });
            run.iter_mut().for_each(|held| held.source = number);
            for held in run.iter_mut().take_while(|_| source == SINGLE) {
                singles.batch.push(&self.slots[held.index as usize]);
                slots.push(std::mem::replace(&mut held.index, slots.len() as u32));
            }
        }
        let indexed = times.iter().zip(arrivals.start as u32..arrivals.end as u32);
        queue::extend_sorted(&mut sorted, indexed.map(|(&time, index)| Held { time, source: 0, index }));

        let source = |&source: &u32| if source == SINGLE { &singles } else { &self.batches[self.place_of(source)] };
        let due = &sorted[..sorted.partition_point(|held| held.time <= watermark)];
        let events = gather(&Vec::from_iter(sources.iter().map(source)), due);
        Release { buffer: self, arrivals, sorted, sources, slots, events }
    }
}

fn gather(sources: &[&HeldBatch], events: &[Held]) -> Batch {
    let picks = events.iter().map(|held| (held.source as usize, held.index as usize));
    let rows = if sources.iter().any(|source| source.batch.has_rows()) {
        picks.clone().map(|(source, index)| sources[source].row(index)).collect()
    } else {
        picks.clone().map(|(source, index)| sources[source].row_of_index_0.wrapping_add(index as u64)).collect()
    };
    let batches: Vec<_> = sources.iter().map(|source| &source.batch).collect();
    Batch::interleave(&batches, picks, events.iter().map(|held| held.time).collect(), rows)
}

impl Release<'_> {
    /// The events let out, in order, each with its row.
    pub fn events(&self) -> &Batch {
        &self.events
    }

    fn source(&self) -> &HeldBatch {
        &self.buffer.batches[self.buffer.place_of(self.sources[0])]
    }

    /// Takes all the arrivals.
    pub fn commit(self) {
        let (gone, watermark) = (self.events.len(), self.source().newest - self.buffer.max_delay);
        self.finish(gone, watermark);
    }

    /// Takes the arrivals only as far as the one that lets out the event at `index`, and holds all but the first `gone`
    /// events again. Gives the index of that arrival, and the watermark that the arrivals before it had set.
    pub fn commit_until(mut self, index: usize, gone: usize) -> (usize, Time) {
        let (event, times) = (self.sorted[index], self.source().batch.times());
        let own_arrival = if event.source == 0 { event.index as usize } else { 0 };
        let (mut last, mut before) = (self.arrivals.start, Time::MIN);
        let watermark = loop {
            let watermark = before.max(self.buffer.watermark).max(times[last] - self.buffer.max_delay);
            if last >= own_arrival && watermark >= event.time {
                break watermark;
            }
            (last, before) = (last + 1, watermark);
        };
        self.sorted.retain(|held| held.source != 0 || held.index as usize <= last);
        self.finish(gone, watermark);
        (last, before)
    }

    fn finish(mut self, gone: usize, watermark: Time) {
        let (gone, staying) = self.sorted.split_at_mut(gone);
        if !self.slots.is_empty() {
            let singles = gone.iter().filter(|held| self.sources[held.source as usize] == SINGLE);
            self.buffer.free_slots.extend(singles.map(|held| self.slots[held.index as usize]));
        }
        for held in &mut *staying {
            held.source = self.sources[held.source as usize];
            if held.source == SINGLE {
                held.index = self.slots[held.index as usize];
            }
        }
        self.buffer.queue.extend(staying);
        self.buffer.advance_to(watermark);
        self.buffer.drop_spent_batches();
    }
}
