//! The events that a partial match has taken.

use std::{ops::Deref, sync::Arc};

use cep_automata::automaton::{AbsenceSet, Over, Pattern, SlotSource, StepId};

use super::{
    explanation::{Sighting, StepEvent},
    outline::{Outline, Source},
};
use crate::{Event, Match, Value};

/// An event, as its key saw it.
#[derive(Debug)]
pub(super) struct Seen {
    pub sighting: Sighting,
    /// Its place among the key's events.
    pub place: u64,
    /// By slot, the values of the sliding look-backs when it came.
    pub look_backs: Vec<Value>,
}

impl Deref for Seen {
    type Target = Event;

    fn deref(&self) -> &Event {
        &self.sighting
    }
}

impl Seen {
    pub fn at_step(&self, step: StepId) -> StepEvent {
        StepEvent { step: step + 1, event: self.sighting.clone() }
    }

    /// Whether this is an event of one of the engine's matches.
    pub fn is(&self, event: &Event) -> bool {
        self.rows() == event.rows() && (self.row().is_some() || **self == *event)
    }
}

/// A list from its last event back. Partial matches share what they have in common.
#[derive(Debug)]
pub(super) struct Path {
    pub earlier: Option<Arc<Path>>,
    pub seen: Arc<Seen>,
    pub step: StepId,
    /// Those on the link to this event.
    pub absences: AbsenceSet,
    pub len: usize,
    pub registers: Vec<Value>,
}

impl Path {
    pub fn extend(
        outline: &Outline,
        earlier: Option<&Arc<Self>>,
        seen: &Arc<Seen>,
        step: StepId,
        absences: AbsenceSet,
    ) -> Arc<Self> {
        let mut registers = earlier.map_or(&outline.registers, |earlier| &earlier.registers).clone();
        for (slot, source) in outline.pattern.slots.iter().zip(&outline.sources) {
            if let (Source::Registers(first), true) = (source, reads(&outline.pattern, slot, step)) {
                slot.aggregate.fold(&mut registers[*first..], slot.argument.evaluate(&***seen));
            }
        }
        let len = earlier.map_or(0, |earlier| earlier.len) + 1;
        Arc::new(Self { earlier: earlier.cloned(), seen: Arc::clone(seen), step, absences, len, registers })
    }

    /// The events of one of the engine's matches, good only for showing.
    pub fn of_match(found: &Match<'_>) -> Option<Arc<Self>> {
        let taken = (1..).zip(found.taken_in_place().zip(found.events()));
        taken.fold(None, |earlier, (len, ((step, _), event))| {
            let sighting = Sighting { event: Arc::new(event.clone()), seq: len as u64 };
            let seen = Arc::new(Seen { sighting, place: 0, look_backs: Vec::new() });
            Some(Arc::new(Self { earlier, seen, step, absences: AbsenceSet::EMPTY, len, registers: Vec::new() }))
        })
    }

    /// From the last event to the first.
    pub fn backwards(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |path| path.earlier.as_deref())
    }

    /// From the first event to the last.
    pub fn forwards(&self) -> impl Iterator<Item = &Self> {
        self.backwards().collect::<Vec<_>>().into_iter().rev()
    }

    pub fn events(&self) -> Vec<StepEvent> {
        self.forwards().map(|path| path.seen.at_step(path.step)).collect()
    }

    /// Whether it has the events of one of the engine's matches.
    pub fn is(&self, found: &Match<'_>) -> bool {
        self.len == found.events().len() && self.backwards().zip(found.events().rev()).all(|(a, b)| a.seen.is(b))
    }
}

impl Drop for Path {
    /// One by one, since a long list would overflow the stack.
    fn drop(&mut self) {
        while let Some(mut earlier) = self.earlier.take().and_then(Arc::into_inner) {
            self.earlier = earlier.earlier.take();
        }
    }
}

/// Whether a slot reads the events that a step takes.
pub(super) fn reads(pattern: &Pattern, slot: &SlotSource, step: StepId) -> bool {
    match slot.over {
        Over::Named(name) => pattern.steps[step].name == Some(name),
        Over::Taken => true,
        _ => false,
    }
}
