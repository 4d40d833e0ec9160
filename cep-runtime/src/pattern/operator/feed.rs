//! Tests the events of a chunk of a batch and finds their keys, by column.

use std::ops::Range;

use cep_automata::{automaton::set_bits, plan::EVERY};
use cep_core::{Batch, EventRef, Time, prefetch};

use super::{Key, PatternOperator, step::Arrival};
use crate::{
    KeyId,
    pattern::{context::Context, strategies::Strategy},
    sink::Outlet,
    state::entry::Entry,
};

/// The events that are scanned at once, a bit each.
const BLOCK: usize = u64::BITS as usize;
/// So many bytes of keys are likely to be in the second-level cache already.
const CACHED_BYTES: usize = 1 << 17;

/// Skips the events that do not matter to their key. Testing each in turn would mispredict on
/// a great many, so it tests a block at a time without branching, and may let a few too many through.
struct Cursor {
    /// Where the current block begins.
    block: usize,
    /// Its events that may matter and have not been visited.
    upcoming: u64,
    scanned: usize,
}

impl Cursor {
    #[inline(always)]
    fn next<S: Strategy>(
        &mut self,
        ids: &[KeyId],
        masks: &[u64],
        listens: &[u64],
        is_marked: &mut [u8],
        keys: &[Key<S::State>],
    ) -> Option<usize> {
        while self.upcoming == 0 {
            if self.scanned >= ids.len() {
                return None;
            }
            let block = self.scanned..ids.len().min(self.scanned + BLOCK);
            (self.block, self.scanned) = (block.start, block.end);
            self.upcoming = scan(&ids[block.clone()], &masks[block.clone()], listens, is_marked);
            load_keys::<S>(&ids[block], self.upcoming, is_marked, keys);
        }
        let offset = self.block + self.upcoming.trailing_zeros() as usize;
        self.upcoming &= self.upcoming - 1;
        Some(offset)
    }
}

/// One bit for each event that may matter. After one that does, all of its key may: `is_marked`, zero before, marks those.
#[inline(never)]
fn scan(ids: &[KeyId], masks: &[u64], listens: &[u64], is_marked: &mut [u8]) -> u64 {
    let (is_marked, mut found) = (&mut is_marked[..listens.len()], 0);
    for (id, mask) in ids.iter().zip(masks) {
        let matters = u8::from(mask & listens[id.index()] != 0) | is_marked[id.index()];
        is_marked[id.index()] = matters;
        found = found << 1 | u64::from(matters);
    }
    found.reverse_bits() >> (BLOCK - ids.len())
}

/// Has the state of the keys that were found loaded all at once, and takes their marks off.
#[inline(never)]
fn load_keys<S: Strategy>(ids: &[KeyId], found: u64, is_marked: &mut [u8], keys: &[Key<S::State>]) {
    let found = || set_bits(found).map(|bit| ids[bit].index());
    let is_cached = size_of_val(keys) <= CACHED_BYTES;
    if !is_cached {
        for key in found().map(|id| &keys[id]) {
            prefetch(&key.partials);
            prefetch(&key.reports.floor);
        }
    }
    for id in found() {
        is_marked[id] = 0;
        S::prefetch(&keys[id].partials);
    }
}

impl<S: Strategy> PatternOperator<S> {
    /// What a key with no state listens to.
    #[inline]
    pub(super) fn waking(&self) -> u64 {
        if self.watch.is_some() { EVERY } else { self.plan.bits.waking }
    }

    pub(super) fn add_key_slots(&mut self) {
        self.state.keys.resize_with(self.state.table.id_limit(), Default::default);
        for id in self.listens.len()..self.state.keys.len() {
            self.listens.push(0);
            self.set_listens(KeyId(id as u32), self.waking());
        }
    }

    pub(super) fn prepare_chunk(&mut self, batch: &Batch, range: Range<usize>, first_row: u64) {
        let (chunk, pattern) = (&mut self.chunk, &self.plan.pattern);
        chunk.is_pinned = true;
        (chunk.start, chunk.first_row) = (range.start, first_row);
        self.program.run(batch, range.clone(), &mut chunk.lanes);
        chunk.masks.clear();
        for (byte, outputs) in self.predicate_outputs.chunks(8).enumerate() {
            chunk.bytes.clear();
            chunk.bytes.resize(range.len(), 0);
            (0..)
                .zip(outputs)
                .for_each(|(bit, &output)| chunk.lanes.mark_true(output, batch, 1 << bit, &mut chunk.bytes));
            if byte == 0 {
                chunk.masks.extend(chunk.bytes.iter().map(|&bits| EVERY | u64::from(bits)));
            } else {
                chunk
                    .masks
                    .iter_mut()
                    .zip(&chunk.bytes)
                    .for_each(|(mask, &bits)| *mask |= u64::from(bits) << (8 * byte));
            }
        }
        chunk.numbers.clear();
        for &output in self.watch.iter().flat_map(|watch| &watch.outputs) {
            chunk.lanes.append_numbers(output, batch, &mut chunk.numbers);
        }
        let binding = self.state.store.bindings.bind(batch.schema(), &pattern.fields);
        if !self.key_outputs.is_empty() || !self.state.store.is_reading(batch) {
            self.state.table.forget_codes();
        }
        self.state.store.add_segment(batch, range.clone(), first_row, binding);
        for predicate in self.plan.stages.iter().filter_map(|stage| stage.comparison) {
            self.state.store.read_numbers(predicate.field);
            self.state.store.read_numbers(predicate.other_field);
        }
        let columns = self.state.store.bindings.columns(binding);
        if self.key_outputs.is_empty() {
            let parts: Vec<_> = pattern.key.iter().map(|field| batch.columns().get(columns[field.index])).collect();
            self.state.table.resolve(&parts, range, &mut chunk.ids);
        } else {
            let parts: Vec<_> = self.key_outputs.iter().map(|&output| chunk.lanes.column(output, batch)).collect();
            self.state.table.resolve(&Vec::from_iter(parts.iter().map(Some)), 0..range.len(), &mut chunk.ids);
        }
        self.add_key_slots();
        if S::AGGREGATES && self.is_plain() {
            self.read_arguments(batch);
        }
    }

    /// Whether it needs only its strategy, with no history and no watcher.
    #[inline]
    fn is_plain(&self) -> bool {
        !self.plan.traits.has_follow_up && self.watch.is_none()
    }

    pub(super) fn push_chunk(
        &mut self,
        batch: &Batch,
        range: Range<usize>,
        mut deadline: Time,
        outlet: &mut Outlet<'_>,
    ) -> usize {
        if self.is_plain() {
            return self.push_plain_chunk(batch, range, deadline, outlet);
        }
        for (index, &time) in range.clone().zip(&batch.times()[range.clone()]) {
            if time > deadline {
                return index;
            }
            let offset = index - self.chunk.start;
            let (id, mask) = (self.chunk.ids[offset], self.chunk.masks[offset]);
            if mask & self.listens[id.index()] != 0 {
                let (event, row) = (EventRef::InBatch(batch, index), self.chunk.first_row + offset as u64);
                let stored = self.state.store.id_in_segment(offset);
                self.step(Arrival { event, time, row, stored, id, mask, offset: Some(offset) }, outlet);
                self.sweep_if_due(time, outlet);
                if self.must_stop(outlet) {
                    return index + 1;
                }
                deadline = deadline.min(self.state.ledger.timers.next_deadline());
            }
        }
        range.end
    }

    #[inline]
    pub(super) fn must_stop(&self, outlet: &Outlet<'_>) -> bool {
        self.load.is_full | !outlet.derived.is_empty() | outlet.failure.is_some()
    }

    /// The same for a pattern that [is plain](Self::is_plain).
    fn push_plain_chunk(
        &mut self,
        batch: &Batch,
        range: Range<usize>,
        deadline: Time,
        outlet: &mut Outlet<'_>,
    ) -> usize {
        let (start, times) = (self.chunk.start, &batch.times()[self.chunk.start..range.end]);
        let end = if deadline == Time::MAX { times.len() } else { times.partition_point(|&time| time <= deadline) };
        let mut cursor = Cursor { block: 0, upcoming: 0, scanned: range.start - start };
        self.chunk.is_marked.resize(self.listens.len(), 0);
        while let Some((offset, now, reports)) = match S::AGGREGATES {
            true => self.aggregate_quietly(&times[..end], &mut cursor.scanned),
            false => self.take_quietly(&times[..end], &mut cursor),
        } {
            let id = self.chunk.ids[offset];
            if reports {
                outlet.row = self.chunk.first_row + offset as u64;
                self.report(id, &now, outlet);
                self.update_listens(id);
            }
            self.sweep_if_due(now.time, outlet);
            if self.must_stop(outlet) || self.state.ledger.timers.next_deadline() < deadline {
                return start + offset + 1;
            }
        }
        start + end
    }

    /// The innermost loop. It goes on until the strategy has something to report or a sweep is due, and says which.
    #[inline(always)]
    fn take_quietly(&mut self, times: &[Time], cursor: &mut Cursor) -> Option<(usize, Entry, bool)> {
        let (plan, state, listens) = (&*self.plan, &mut self.state, &mut self.listens[..]);
        let (ids, masks, keys) =
            (&self.chunk.ids[..times.len()], &self.chunk.masks[..times.len()], &mut state.keys[..]);
        let (waking, attention, first_id) =
            (plan.bits.waking, EVERY * u64::from(plan.traits.may_need_all_events), state.store.id_in_segment(0));
        let (mut growth, mut keys_needing_all, mut stop) = (state.ledger.growth, self.keys_needing_all, None);
        while let Some(current) = cursor.next::<S>(ids, masks, listens, &mut self.chunk.is_marked, keys) {
            let (id, mask) = (ids[current].index(), masks[current]);
            let before = listens[id];
            if mask & before == 0 {
                continue;
            }
            let (key, time) = (&mut keys[id], times[current]);
            let horizon = key.horizon(plan, time);
            (key.seen, key.last_time) = (key.seen + 1, time);
            let now = Entry { time, seq: key.seen, mask, event: first_id + current as u32 };
            let context = Context { plan, store: &state.store, history: &key.history };
            let mut reports = state.strategy.take(&mut key.partials, &now, horizon, context);
            if reports && let Some(count) = state.strategy.counted() {
                (state.ledger.matches, reports) = (state.ledger.matches.saturating_add(count), false);
            }
            let own = state.strategy.listens(plan, &key.partials);
            let after = waking | own | if own == 0 { 0 } else { attention };
            listens[id] = after;
            keys_needing_all = keys_needing_all + usize::from(after & EVERY != 0) - usize::from(before & EVERY != 0);
            growth += 1;
            if reports | (growth >= self.load.growth_allowed) {
                stop = Some((current, now, reports));
                break;
            }
        }
        (state.ledger.growth, self.keys_needing_all) = (growth, keys_needing_all);
        stop
    }
}
