//! The events that a pattern keeps, and plain-data references to them.
//!
//! Nothing counts references: a sweep marks what is still reachable and frees the rest for reuse.

use cep_core::{Event, EventRef, Schema, Text, Time, Value};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::plan::Plan;
use crate::automaton::AbsenceSet;

/// An index into the [`Store`].
pub(super) type EventId = u32;

/// Past this many schemas, a sweep forgets those that no kept event has.
const REMEMBERED_SCHEMAS: usize = 256;

/// An event of a key, with the tests that it passes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub time: Time,
    /// Its position among the key's events, from 1.
    pub seq: u64,
    pub mask: u64,
    pub event: EventId,
}

/// An event of a match, with the step that took it and the absences on the link that led there.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Taken {
    pub time: Time,
    pub seq: u64,
    pub event: EventId,
    pub step: u32,
    pub absences: AbsenceSet,
}

/// Where a partial match began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Start {
    pub time: Time,
    pub seq: u64,
}

/// The earliest start from which a partial match can still be reported.
#[derive(Clone, Copy, Debug)]
pub(super) struct Horizon(pub Start);

impl Horizon {
    #[inline]
    pub fn admits(self, start: Start) -> bool {
        (start.time >= self.0.time) & (start.seq >= self.0.seq)
    }
}

impl Entry {
    #[inline]
    pub fn start(&self) -> Start {
        Start { time: self.time, seq: self.seq }
    }

    #[inline]
    pub fn taken_by(&self, step: u32, absences: AbsenceSet) -> Taken {
        Taken { time: self.time, seq: self.seq, event: self.event, step, absences }
    }
}

impl Taken {
    /// Whether one from a snapshot refers only to what exists.
    pub fn is_sound(&self, plan: &Plan, store: &Store) -> bool {
        store.has(self.event) && (self.step as usize) < plan.steps.len()
    }

    #[inline]
    pub fn start(&self) -> Start {
        Start { time: self.time, seq: self.seq }
    }
}

/// The ids of an arena that are in use, found by a sweep.
#[derive(Clone, Debug, Default)]
pub(super) struct Marks(Vec<bool>);

impl Marks {
    pub fn new(len: usize) -> Self {
        Self(vec![false; len])
    }

    /// Marks an id, and says whether it was unmarked.
    #[inline]
    pub fn mark(&mut self, id: u32) -> bool {
        !std::mem::replace(&mut self.0[id as usize], true)
    }

    pub fn mark_all(&mut self, entries: &[Entry]) {
        entries.iter().for_each(|entry| self.0[entry.event as usize] = true);
    }

    /// Lists the unmarked ids so that the lowest is reused first, which keeps writes sequential.
    pub fn list_free(&self, free: &mut Vec<u32>) {
        free.clear();
        free.resize(self.0.len() + 1, 0);
        let mut count = 0;
        // Marks are as good as random, so a branch here would mispredict.
        for (id, &marked) in self.0.iter().enumerate().rev() {
            free[count] = id as u32;
            count += usize::from(!marked);
        }
        free.truncate(count);
    }
}

/// Where each field of a pattern sits in each schema seen.
#[derive(Clone, Debug, Default)]
pub(super) struct Bindings {
    columns: Vec<Vec<usize>>,
    known: HashMap<Schema, u32>,
    /// The schemas seen last, which are compared by address.
    recent: Vec<(Schema, u32)>,
}

impl Bindings {
    #[inline]
    pub fn bind(&mut self, schema: &Schema, fields: &[Text]) -> u32 {
        match self.recent.iter().find(|(recent, _)| recent.is_clone_of(schema)) {
            Some((_, binding)) => *binding,
            None => self.bind_new(schema, fields),
        }
    }

    #[cold]
    fn bind_new(&mut self, schema: &Schema, fields: &[Text]) -> u32 {
        let binding = *self.known.entry(schema.clone()).or_insert_with(|| {
            self.columns.push(fields.iter().map(|field| schema.index_of(field).unwrap_or(usize::MAX)).collect());
            self.columns.len() as u32 - 1
        });
        self.recent.truncate(15);
        self.recent.insert(0, (schema.clone(), binding));
        binding
    }

    /// For each field its position in the schema, or one past any end.
    #[inline]
    pub fn columns(&self, binding: u32) -> &[usize] {
        &self.columns[binding as usize]
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Store {
    events: Vec<Event>,
    #[serde(skip)]
    binding_of: Vec<u32>,
    #[serde(skip)]
    free: Vec<EventId>,
    #[serde(skip)]
    pub bindings: Bindings,
}

impl Store {
    #[inline]
    pub fn insert(&mut self, event: EventRef<'_>, row: u64, binding: u32) -> EventId {
        let id = self.free.pop().unwrap_or_else(|| self.grow(event.schema()));
        self.events[id as usize].copy_from(event, row);
        self.binding_of[id as usize] = binding;
        id
    }

    #[cold]
    fn grow(&mut self, schema: &Schema) -> EventId {
        self.events.push(Event::from_values(Time::default(), schema, []));
        self.binding_of.push(0);
        self.events.len() as u32 - 1
    }

    /// Frees an event that nothing has referred to.
    #[inline]
    pub fn remove(&mut self, id: EventId) {
        self.free.push(id);
    }

    #[inline]
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    #[inline]
    pub fn field(&self, id: EventId, field: usize) -> &Value {
        let column = self.bindings.columns(self.binding_of[id as usize])[field];
        self.events[id as usize].values().get(column).unwrap_or(&Value::Missing)
    }

    pub fn in_use(&self) -> usize {
        self.events.len() - self.free.len()
    }

    pub fn has(&self, id: EventId) -> bool {
        (id as usize) < self.events.len()
    }

    pub fn has_all(&self, entries: &[Entry]) -> bool {
        entries.iter().all(|entry| self.has(entry.event))
    }

    pub fn free_unmarked(&mut self, marks: &Marks) {
        marks.list_free(&mut self.free);
    }

    pub fn has_stale_bindings(&self) -> bool {
        self.bindings.columns.len() > REMEMBERED_SCHEMAS + 2 * self.events.len()
    }

    /// Looks the fields of every kept event up afresh.
    pub fn rebind(&mut self, fields: &[Text]) {
        self.bindings = Bindings::default();
        self.binding_of = self.events.iter().map(|event| self.bindings.bind(event.schema(), fields)).collect();
    }

    /// Wipes the freed events, which do not belong in a snapshot.
    pub fn wipe_free(&mut self) {
        self.free.iter().for_each(|&id| self.events[id as usize] = Event::default());
    }
}
