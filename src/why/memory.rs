//! What a key remembers of its earlier events, and how conditions read that.

use std::{collections::VecDeque, sync::Arc};

use cep_automata::automaton::{Guard, Over, Place, Reach, SlotSource, Window};
use cep_core::{
    aggregates::Accumulator,
    expr::{Expr, Field, Scope, Slot},
};

use super::{
    explanation::Sighting,
    outline::{Outline, Source, has_type, slots_of},
    path::{Path, Seen, reads},
};
use crate::{Event, Time, Value};

#[derive(Default)]
pub(super) struct Memory {
    /// The events that an absence or a look-back may yet accept, for some partial match.
    history: VecDeque<Arc<Seen>>,
    /// Each absence that reaches back for ever, with the first event that broke it.
    first_breaks: Vec<(usize, Arc<Seen>)>,
    /// By slot.
    slides: Vec<Option<Slide>>,
}

/// The readings in a look-back's window, each with its event's place and time.
struct Slide {
    readings: VecDeque<(u64, Time, Value)>,
    accumulator: Box<dyn Accumulator>,
}

impl Slide {
    fn forget(&mut self, reach: Reach, now: Time) {
        while let Some((place, time, reading)) = self.readings.front()
            && match reach.extent {
                Window::Time(span) => *time < now - span,
                Window::Events(count) => self.readings.len() as u64 > count,
            }
        {
            self.accumulator.evict_all(*place, reading.items());
            self.readings.pop_front();
        }
    }

    fn value(&mut self, slot: &SlotSource, reach: Reach, now: Time) -> Value {
        self.forget(reach, now);
        let readings = self.readings.iter().map(|(.., reading)| reading.clone());
        self.accumulator.result().unwrap_or_else(|| slot.aggregate.of(readings))
    }

    /// Remembers an event, and gives the look-back's value for it.
    fn arrive(&mut self, slot: &SlotSource, guard: &Guard, reach: Reach, event: &Event, place: u64) -> Value {
        let before = (!reach.is_trailing).then(|| self.value(slot, reach, event.time()));
        if has_type(guard, event) && guard.condition.holds(event) {
            let reading = slot.argument.evaluate(event);
            self.accumulator.add_all(place, reading.items());
            self.readings.push_back((place, event.time(), reading));
        }
        before.unwrap_or_else(|| self.value(slot, reach, event.time()))
    }
}

impl Memory {
    /// Works out the sliding look-backs for an event.
    pub fn arrive(&mut self, outline: &Outline, sighting: Sighting, place: u64) -> Arc<Seen> {
        let mut look_backs = Vec::new();
        for (index, slot) in outline.pattern.slots.iter().enumerate() {
            let (Over::Recent(guard, reach), Source::Sliding) = (&slot.over, outline.sources[index]) else { continue };
            self.slides.resize_with(outline.sources.len(), || None);
            let fresh = || Slide { readings: VecDeque::new(), accumulator: slot.aggregate.accumulator() };
            let slide = self.slides[index].get_or_insert_with(fresh);
            look_backs.resize(index, Value::Missing);
            look_backs.push(slide.arrive(slot, guard, *reach, &sighting, place));
        }
        Arc::new(Seen { sighting, place, look_backs })
    }

    /// Keeps an event if it may matter later. `may_break` says whether it passes the parts of an absence that read only it.
    pub fn remember(&mut self, outline: &Outline, seen: &Arc<Seen>, may_break: impl Fn(usize) -> bool) {
        let pattern = &outline.pattern;
        let mut is_kept = pattern.slots.iter().zip(&outline.sources).any(|(slot, source)| {
            *source == Source::History && matches!(&slot.over, Over::Recent(guard, _) if has_type(guard, seen))
        });
        for absence in (0..pattern.absences.len()).filter(|&absence| may_break(absence)) {
            if !outline.is_unlimited(absence) {
                is_kept |= pattern.absences[absence].place != Place::Trailing;
            } else if self.first_breaks.iter().all(|(broken, _)| *broken != absence) {
                self.first_breaks.push((absence, Arc::clone(seen)));
            }
        }
        self.history.extend(is_kept.then(|| Arc::clone(seen)));
    }

    /// Drops what cannot matter from `now` on, if no partial match began before `oldest`.
    pub fn forget(&mut self, outline: &Outline, oldest: Time, now: Time) {
        while self.history.pop_front_if(|seen| seen.time() < oldest - outline.reach).is_some() {}
        for (slide, slot) in self.slides.iter_mut().zip(&outline.pattern.slots) {
            if let (Some(slide), Over::Recent(_, reach)) = (slide, &slot.over) {
                slide.forget(*reach, now);
            }
        }
    }

    /// How many things it holds.
    pub fn len(&self) -> usize {
        let readings = self.slides.iter().flatten().map(|slide| slide.readings.len());
        self.history.len() + self.first_breaks.len() + readings.sum::<usize>()
    }

    /// The remembered events from a time on that come after one event and before another.
    fn between(&self, since: Time, after: u64, before: &Seen) -> impl Iterator<Item = &Arc<Seen>> {
        let start = self.history.partition_point(|seen| seen.time() < since || seen.sighting.seq <= after);
        self.history.range(start..).take_while(move |seen| seen.sighting.seq < before.sighting.seq)
    }
}

/// One event being tested, on behalf of a partial match or of none.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub outline: &'a Outline,
    pub memory: &'a Memory,
    pub path: Option<&'a Path>,
    pub seen: &'a Arc<Seen>,
}

impl<'a> View<'a> {
    pub fn accepts(self, guard: &Guard) -> bool {
        has_type(guard, self.seen) && guard.condition.holds(&self)
    }

    /// The first leading or inner absence that rules out a finished match, and the event that breaks it.
    pub fn broken_absence(self, path: &'a Path) -> Option<(usize, &'a Arc<Seen>)> {
        let pattern = &self.outline.pattern;
        if pattern.absences.iter().all(|absence| absence.place == Place::Trailing) {
            return None;
        }
        let mut crossings = path.forwards().flat_map(|link| link.absences.iter().map(move |index| (link, index)));
        crossings.find_map(|(link, index)| {
            let absence = &pattern.absences[index];
            let (since, after) = match (&link.earlier, absence.duration, pattern.time_window()) {
                (Some(earlier), ..) => (Time::MIN, earlier.seen.sighting.seq),
                (None, Some(duration), _) => (link.seen.time() - duration, 0),
                (None, None, Some(window)) => (path.seen.time() - window, 0),
                (None, None, None) => {
                    let (_, seen) = self.memory.first_breaks.iter().find(|(broken, _)| *broken == index)?;
                    return (seen.sighting.seq < link.seen.sighting.seq).then_some((index, seen));
                }
            };
            let mut candidates = self.memory.between(since, after, &link.seen);
            Some((index, candidates.find(|seen| Self { seen, ..self }.accepts(&absence.guard))?))
        })
    }

    /// All that a condition reads, so that it can be taken apart after the key has moved on.
    pub fn freeze(self, condition: &Expr) -> Frozen {
        let slots = slots_of(condition).into_iter().map(|index| (index, self.slot_value(index))).collect();
        Frozen { seen: Arc::clone(self.seen), slots }
    }

    fn slot_value(self, index: usize) -> Value {
        let (pattern, slot) = (&self.outline.pattern, &self.outline.pattern.slots[index]);
        let read = |seen: &Arc<Seen>| slot.argument.evaluate(&***seen);
        match (self.outline.sources[index], &slot.over) {
            (Source::Registers(first), _) => {
                slot.aggregate.result(&self.path.map_or(&self.outline.registers, |path| &path.registers)[first..])
            }
            (Source::Sliding, _) => self.seen.look_backs[index].clone(),
            (Source::History, Over::Recent(guard, Reach { extent: Window::Time(span), is_trailing })) => {
                let earlier = self.memory.between(self.seen.time() - *span, 0, self.seen);
                let earlier = earlier.chain(is_trailing.then_some(self.seen));
                slot.aggregate.of(earlier.filter(|seen| Self { seen, ..self }.accepts(guard)).map(read))
            }
            _ => {
                let taken = self.path.into_iter().flat_map(Path::forwards);
                slot.aggregate.of(taken.filter(|path| reads(pattern, slot, path.step)).map(|path| read(&path.seen)))
            }
        }
    }
}

impl Scope for View<'_> {
    fn time(&self) -> Time {
        self.seen.time()
    }

    fn field(&self, field: &Field) -> Value {
        self.seen.get(&field.name).clone()
    }

    fn slot(&self, slot: &Slot) -> Value {
        self.slot_value(slot.index)
    }
}

/// An event, and the values that a condition's slots had for it.
#[derive(Clone, Debug)]
pub(super) struct Frozen {
    pub seen: Arc<Seen>,
    pub slots: Vec<(usize, Value)>,
}

impl Scope for Frozen {
    fn time(&self) -> Time {
        self.seen.time()
    }

    fn field(&self, field: &Field) -> Value {
        self.seen.get(&field.name).clone()
    }

    fn slot(&self, slot: &Slot) -> Value {
        self.slots.iter().find(|(index, _)| *index == slot.index).map(|(_, value)| value.clone()).unwrap_or_default()
    }
}
