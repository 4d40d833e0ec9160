//! Takes a chunk into a window's tallies, and those into its panes.

use std::ops::Range;

use cep_core::{Batch, EventRef, Time};

use super::{PatternOperator, State, step::Arrival};
use crate::{
    KeyId,
    pattern::{strategies::Strategy, tallies::Stretch},
    sink::Outlet,
};

impl<S: Strategy> State<S> {
    fn settle(&mut self, id: KeyId) {
        if let Some(tally) = self.strategy.tallies().and_then(|(tallies, ..)| tallies.close(id)) {
            let key = &mut self.keys[id.index()];
            (key.seen, key.last_time) = (key.seen + tally.count, tally.last.0);
            S::take_tally(&mut key.partials, &tally, key.seen);
        }
    }

    /// Brings every key up to date. For a pattern it is no work at all.
    #[inline(always)]
    pub(super) fn settle_tallies(&mut self) {
        while let Some(id) = self.strategy.tallies().and_then(|(tallies, ..)| tallies.next_open()) {
            self.settle(id);
        }
    }
}

impl<S: Strategy> PatternOperator<S> {
    /// Whether the prepared chunk can be tallied.
    #[inline(always)]
    pub(super) fn can_tally(&mut self) -> bool {
        let State { strategy, store, .. } = &mut self.state;
        strategy.tallies().is_some_and(|(_, field, _)| field.is_none_or(|field| !store.wholes(field).is_empty()))
            && self.watch.is_none()
    }

    pub(super) fn push_tallied_chunk(
        &mut self,
        batch: &Batch,
        range: Range<usize>,
        deadline: Time,
        outlet: &mut Outlet<'_>,
    ) -> usize {
        let (start, times) = (self.chunk.start, &batch.times()[self.chunk.start..range.end]);
        let mut offset = range.start - start;
        let end = offset + times[offset..].partition_point(|&time| time <= deadline);
        while let Some((tallies, field, arrivals)) = self.state.strategy.tallies() {
            let (chunk, store, rest) = (&self.chunk, &self.state.store, offset..end);
            let values = field.map_or(&[][..], |field| &store.wholes(field)[rest.clone()]);
            let (ids, masks, first) =
                (&chunk.ids[rest.clone()], &chunk.masks[rest.clone()], store.id_in_segment(offset));
            offset +=
                tallies.add(Stretch { ids, masks, times: &times[rest], values, first }, self.plan.bits.steps, arrivals);
            if offset == end {
                break;
            }
            let (id, mask, time, stored) =
                (chunk.ids[offset], chunk.masks[offset], times[offset], store.id_in_segment(offset));
            let (event, row) = (EventRef::InBatch(batch, start + offset), chunk.first_row + offset as u64);
            if id != KeyId::NONE {
                self.state.settle(id);
                self.step(Arrival { event, time, row, stored, id, mask, offset: Some(offset) }, outlet);
                self.sweep_if_due(time, outlet);
                let until = S::tallies_until(&self.state.keys[id.index()].partials);
                self.state.strategy.tallies().into_iter().for_each(|(tallies, ..)| tallies.open(id, until));
            }
            offset += 1;
            if self.must_stop(outlet) || self.state.ledger.timers.next_deadline() < deadline {
                break;
            }
        }
        start + offset
    }
}
