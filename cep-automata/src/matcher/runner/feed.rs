//! Tests events and finds their keys: by column for a chunk of a batch, or for one event.

use std::ops::Range;

use cep_core::{
    Batch, EventRef, Time, Value,
    expr::{Field, Scope},
};

use super::{Runner, step::Arrival};
use crate::matcher::{KeyId, plan::EVERY, sink::Outlet, ways::Finder};

/// An event whose fields have been looked up.
struct Bound<'a> {
    event: EventRef<'a>,
    columns: &'a [usize],
}

impl Scope for Bound<'_> {
    #[inline]
    fn time(&self) -> Time {
        self.event.time()
    }

    #[inline]
    fn field(&self, field: &Field) -> Value {
        // The type tests that guards add are not among the pattern's fields.
        match self.columns.get(field.index) {
            Some(&column) => self.event.value(column),
            None => self.event.field(field),
        }
    }
}

impl<F: Finder> Runner<F> {
    /// An event's binding, its mask, and its key unless that is new.
    #[inline]
    pub(super) fn examine(&mut self, event: EventRef<'_>) -> (u32, u64, Option<KeyId>) {
        let (pattern, bindings) = (&self.plan.pattern, &mut self.state.store.bindings);
        let binding = bindings.bind(event.schema(), &pattern.fields);
        let columns = bindings.columns(binding);
        let mask = self.plan.tests.mask(event.event_type(), &Bound { event, columns });
        (binding, mask, self.state.table.find(event, pattern.key.iter().map(|field| columns[field.index])))
    }

    /// What a key with no state listens to.
    #[inline]
    pub(super) fn waking(&self) -> u64 {
        if self.watch.is_some() { EVERY } else { self.plan.bits.waking }
    }

    fn add_key_slots(&mut self) {
        self.state.keys.resize_with(self.state.table.id_limit(), Default::default);
        for id in self.listens.len()..self.state.keys.len() {
            self.listens.push(0);
            self.set_listens(KeyId(id as u32), self.waking());
        }
    }

    pub(super) fn push_one(&mut self, event: EventRef<'_>, row: u64, outlet: &mut Outlet<'_>) {
        let time = event.time();
        self.free_keys_if_due(time);
        let (binding, mask, known) = self.examine(event);
        let id = match known {
            Some(id) => id,
            None if mask & self.waking() == 0 => return,
            None => {
                self.shed_keys_if_full(time, outlet);
                let id = self.state.table.insert_wanted();
                self.add_key_slots();
                id
            }
        };
        if mask & self.listens[id.index()] != 0 {
            self.step(Arrival { event, time, row, binding, id, mask, offset: None }, outlet);
            self.sweep_if_due(time);
        }
    }

    pub(super) fn prepare_chunk(&mut self, batch: &Batch, range: Range<usize>) {
        let (chunk, pattern) = (&mut self.chunk, &self.plan.pattern);
        chunk.is_pinned = true;
        chunk.start = range.start;
        self.program.run(batch, range.clone(), &mut chunk.lanes);
        chunk.masks.clear();
        chunk.masks.resize(range.len(), EVERY);
        for (index, &output) in self.test_outputs.iter().enumerate() {
            chunk.lanes.mark_true(output, batch, 1 << index, &mut chunk.masks);
        }
        chunk.numbers.clear();
        for &output in self.watch.iter().flat_map(|watch| &watch.outputs) {
            chunk.lanes.append_numbers(output, batch, &mut chunk.numbers);
        }
        chunk.binding = self.state.store.bindings.bind(batch.schema(), &pattern.fields);
        let columns = self.state.store.bindings.columns(chunk.binding);
        let key_columns: Vec<_> = pattern.key.iter().map(|field| columns[field.index]).collect();
        self.state.table.resolve(batch, range, &key_columns, &mut chunk.ids);
        self.add_key_slots();
    }

    pub(super) fn push_chunk(
        &mut self,
        batch: &Batch,
        range: Range<usize>,
        row: u64,
        mut deadline: Time,
        outlet: &mut Outlet<'_>,
    ) -> usize {
        let (first, binding) = (range.start, self.chunk.binding);
        for (index, &time) in range.clone().zip(&batch.times()[range.clone()]) {
            if time > deadline {
                return index;
            }
            let offset = index - self.chunk.start;
            let (id, mask) = (self.chunk.ids[offset], self.chunk.masks[offset]);
            if mask & self.listens[id.index()] != 0 {
                let (event, row) = (EventRef::InBatch(batch, index), row + (index - first) as u64);
                self.step(Arrival { event, time, row, binding, id, mask, offset: Some(offset) }, outlet);
                self.sweep_if_due(time);
                if self.load.is_full | !outlet.derived.is_empty() | outlet.failure.is_some() {
                    return index + 1;
                }
                deadline = deadline.min(self.state.ledger.timers.next_deadline());
            }
        }
        range.end
    }
}
