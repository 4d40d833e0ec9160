//! Tests one event and finds its key.

use cep_core::{Event, EventRef};

use super::{PatternOperator, step::Arrival};
use crate::{KeyId, pattern::strategies::Strategy, sink::Outlet};

impl<S: Strategy> PatternOperator<S> {
    /// An event's binding, its mask, and its key unless that is new.
    pub(super) fn examine(&mut self, event: EventRef<'_>) -> (u32, u64, Option<KeyId>) {
        let (pattern, predicates, bindings) =
            (&self.plan.pattern, &self.plan.predicates.by_row, &mut self.state.store.bindings);
        let binding = bindings.bind(event.schema(), &pattern.fields);
        let columns = bindings.columns(binding);
        let mask = predicates.mask(predicates.candidates(event.event_type()), event, columns);
        (binding, mask, self.state.table.find(event, pattern, columns))
    }

    pub(super) fn push_one(&mut self, event: EventRef<'_>, row: u64, outlet: &mut Outlet<'_>) {
        self.free_keys_if_due(event.time());
        let (binding, mask, known) = self.examine(event);
        let id = match known {
            Some(id) => id,
            None if mask & self.waking() == 0 => return,
            None => {
                self.shed_keys_if_full(event.time(), outlet);
                let id = self.state.table.insert_wanted();
                self.add_key_slots();
                id
            }
        };
        if mask & self.listens[id.index()] != 0 {
            self.take_one(event, row, (binding, mask, id), outlet);
        }
    }

    /// The same, with all that can be known beforehand looked up already. False only if nothing has changed.
    #[inline(always)]
    pub(super) fn push_bound(
        &mut self,
        event: &Event,
        candidates: Option<u64>,
        row: u64,
        outlet: &mut Outlet<'_>,
    ) -> bool {
        let (predicates, bindings) = (&self.plan.predicates.by_row, &self.state.store.bindings);
        let Some(binding) = bindings.recent(event.schema()) else {
            self.push_one(event.into(), row, outlet);
            return true;
        };
        let columns = bindings.columns(binding);
        let mask = predicates.mask(
            candidates.unwrap_or_else(|| predicates.candidates(event.event_type())),
            event.into(),
            columns,
        );
        let (pattern, table) = (&*self.plan.pattern, &mut self.state.table);
        let known = match (&pattern.key[..], &pattern.computed_key[..]) {
            ([only], []) if let Some(id) = event.values().get(columns[only.index]).and_then(|it| table.known(it)) => {
                Some(id)
            }
            _ => table.find(event.into(), pattern, columns),
        };
        match known {
            Some(id) if mask & self.listens[id.index()] != 0 => {
                self.take_one(event.into(), row, (binding, mask, id), outlet)
            }
            None if mask & self.waking() != 0 => self.push_one(event.into(), row, outlet),
            _ => return false,
        }
        true
    }

    /// Takes an event that matters to its key.
    #[inline(never)]
    fn take_one(
        &mut self,
        event: EventRef<'_>,
        row: u64,
        (binding, mask, id): (u32, u64, KeyId),
        outlet: &mut Outlet<'_>,
    ) {
        let (time, is_stored) = (event.time(), mask & self.plan.bits.stored != 0);
        let stored = if is_stored { self.state.store.insert(event, row, binding) } else { u32::MAX };
        self.step(Arrival { event, time, row, stored, id, mask, offset: None }, outlet);
        self.reuse_copies_if_due();
        self.sweep_if_due(time, outlet);
    }
}
