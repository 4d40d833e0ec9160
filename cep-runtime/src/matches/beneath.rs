//! A match's events under their steps' names, down to the input beneath the matches of other patterns.
//!
//! Such a match brings its events along in a field that no rule can name. So they are saved, sent to other workers,
//! counted towards the limits and freed just as it is.

use cep_automata::automaton::{Pattern, StepId};
use cep_core::{Event, Schema, Text, Time, Value, envelope::Format};
use serde::{Deserialize, Serialize, Serializer, ser::SerializeMap};

use super::{Match, View};
use crate::state::entry::Taken;

const FORMAT: Format = Format::new("events", 1);
/// Deeper layers are left out, which bounds the recursion over them.
const MAX_DEPTH: u8 = 64;

/// An event of a match, or of a match beneath it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TakenEvent {
    /// 0 for the match's own. An event that stands for a match is followed by that one's events, one deeper.
    pub depth: u8,
    /// The name of the step that took it; for a step without one, the step's type or `event`.
    pub step: Text,
    /// The event.
    pub event: Event,
}

impl Match<'_> {
    /// Its events in order, each with its step. Under [`Rules::keeping_events`](cep_automata::Rules::keeping_events),
    /// the match of another pattern is followed by its own.
    pub fn taken(&self) -> Vec<TakenEvent> {
        let (pattern, mut all) = (self.view().pattern, Vec::new());
        for ((step, _), event) in self.taken_in_place().zip(self.events()) {
            let (event, beneath) = unpack(event);
            all.push(TakenEvent { depth: 0, step: pattern.step_name(step).into(), event });
            let kept = beneath.into_iter().filter(|taken| taken.depth < MAX_DEPTH);
            all.extend(kept.map(|taken| TakenEvent { depth: taken.depth + 1, ..taken }));
        }
        all
    }

    /// The step, the row and the time of each event, at no cost. None if its pattern is built on others.
    #[doc(hidden)]
    #[inline]
    pub fn input_events(&self) -> Option<impl Iterator<Item = (StepId, u64, Time)>> {
        let View { pattern, store, .. } = self.view();
        let each = move |taken: &Taken| (taken.step as usize, store.row(taken.event).unwrap_or_default(), taken.time);
        pattern.inputs.is_empty().then(|| self.path().iter().map(each))
    }

    /// [Those](Self::taken) as `portent run --events` prints them: a map from each step's name to the list of its events.
    pub fn events_by_step(&self) -> impl Serialize + use<> {
        ByStep(self.taken())
    }

    /// The value of the field that carries its events. Each byte is one character.
    pub(super) fn packed(&self) -> Value {
        FORMAT.seal(&self.taken()).ok().map(|bytes| bytes.into_iter().map(char::from).collect::<String>()).into()
    }
}

/// An event without the field that carries others, and those.
fn unpack(event: &Event) -> (Event, Vec<TakenEvent>) {
    let Some(packed) = event.get(Pattern::CARRIED).as_str().filter(|_| event.row().is_none()) else {
        return (event.clone(), Vec::new());
    };
    let (names, values): (Vec<_>, Vec<_>) = event.fields().filter(|(name, _)| *name != Pattern::CARRIED).unzip();
    let bare = Event::from_values(event.time(), &Schema::new(names), values.into_iter().cloned());
    let bytes: Vec<u8> = packed.chars().map(|c| c as u8).collect();
    (bare.with_rows_beneath(event.rows().to_vec()), FORMAT.open(&bytes).unwrap_or_default())
}

struct ByStep<T>(T);

impl<T: AsRef<[TakenEvent]>> Serialize for ByStep<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut rest, mut steps) = (self.0.as_ref(), Vec::<(&Text, Vec<Listed<'_>>)>::new());
        while let Some((taken, later)) = rest.split_first() {
            let beneath;
            (beneath, rest) = later.split_at(later.iter().take_while(|other| other.depth > taken.depth).count());
            let listed = Listed { event: &taken.event, beneath };
            match steps.iter_mut().find(|(step, _)| **step == taken.step) {
                Some((_, events)) => events.push(listed),
                None => steps.push((&taken.step, vec![listed])),
            }
        }
        serializer.collect_map(steps)
    }
}

struct Listed<'a> {
    event: &'a Event,
    beneath: &'a [TakenEvent],
}

impl Serialize for Listed<'_> {
    /// An input event is flat. A match keeps its fields apart, since one of them may be called `events`.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { event, beneath } = *self;
        let mut fields = event.fields().filter(|(name, value)| *name != "time" && !value.is_missing());
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("time", &event.time())?;
        if event.row().is_some() {
            fields.try_for_each(|(name, value)| map.serialize_entry(name, value))?;
        } else {
            map.serialize_entry("pattern", &event.event_type())?;
            map.serialize_entry("fields", &super::Named(fields.filter(|(name, _)| *name != Schema::TYPE).collect()))?;
            map.serialize_entry("events", &ByStep(beneath))?;
        }
        map.end()
    }
}
