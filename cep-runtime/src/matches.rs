//! A match, as its receiver sees it.

mod beneath;

use std::{fmt, sync::Arc};

use cep_automata::automaton::{AbsenceSet, Pattern, StepId};
use cep_core::{ConvertError, Event, EventRef, Schema, Text, Time, Value, deserialize_fields, write_fields};
use serde::{Serialize, Serializer, de::DeserializeOwned, ser::SerializeMap};

pub use self::beneath::TakenEvent;
use crate::{
    KeyId,
    state::{entry::Taken, store::Store},
};

/// The events that spell a pattern, with the fields that it emits.
///
/// One that a callback receives borrows from the engine and costs no allocation;
/// [`into_owned`](Self::into_owned) keeps it. It serialises as `portent run` prints it, and displays as
/// `2020-12-01T06:48:44Z Guessed user="ada" attempts=3`.
#[derive(Clone)]
pub struct Match<'a>(Repr<'a>);

#[derive(Clone)]
enum Repr<'a> {
    Borrowed(&'a Lent<'a>),
    Owned(Arc<Owned>),
}

/// Behind one pointer, so that a match is passed in registers.
pub(crate) struct Lent<'a>(pub &'a View<'a>, pub &'a [Taken]);

/// All of a match but its list of events, so that many matches can share one.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub pattern: &'a Arc<Pattern>,
    pub key_id: KeyId,
    pub key: &'a [Value],
    pub store: &'a Store,
    pub names: &'a [Text],
    pub fields: &'a [Value],
    pub time: Time,
    /// See [`Match::trigger`].
    pub trigger: u64,
    /// With its standard error, if it was sampled.
    pub probability: Option<(f64, Option<f64>)>,
}

#[derive(Clone)]
struct Owned {
    pattern: Arc<Pattern>,
    key_id: KeyId,
    key: Vec<Value>,
    taken: Vec<Taken>,
    store: Store,
    names: Vec<Text>,
    fields: Vec<Value>,
    time: Time,
    probability: Option<(f64, Option<f64>)>,
}

impl Match<'static> {
    /// A match that another matcher found: its events, each with the step that took it.
    #[doc(hidden)]
    pub fn from_parts(
        pattern: Arc<Pattern>,
        key: Vec<Value>,
        taken: Vec<(StepId, Event)>,
        fields: Vec<(Text, Value)>,
        time: Time,
    ) -> Self {
        let numbered = (0..).zip(taken).map(|(index, (step, event))| {
            let absences = AbsenceSet::EMPTY;
            (Taken { time: event.time(), seq: index.into(), event: index, step: step as u32, absences }, event)
        });
        let (taken, events) = numbered.unzip();
        let (names, fields) = fields.into_iter().unzip();
        let (key_id, store) = (KeyId::NONE, Store::of(events));
        Self(Repr::Owned(Arc::new(Owned {
            pattern,
            key_id,
            key,
            taken,
            store,
            names,
            fields,
            time,
            probability: None,
        })))
    }
}

impl<'a> Match<'a> {
    #[inline]
    pub(crate) fn borrowed(lent: &'a Lent<'a>) -> Self {
        Self(Repr::Borrowed(lent))
    }

    #[inline]
    fn view(&self) -> View<'_> {
        match &self.0 {
            Repr::Borrowed(Lent(view, _)) => **view,
            Repr::Owned(owned) => {
                let Owned { pattern, key_id, key, store, names, fields, time, probability, .. } = &**owned;
                let (key_id, time, probability) = (*key_id, *time, *probability);
                View { pattern, key_id, key, store, names, fields, time, trigger: 0, probability }
            }
        }
    }

    #[inline]
    fn path(&self) -> &[Taken] {
        match &self.0 {
            Repr::Borrowed(Lent(_, path)) => path,
            Repr::Owned(owned) => &owned.taken,
        }
    }

    fn into_shared(self) -> Arc<Owned> {
        let (view, path) = match self.0 {
            Repr::Owned(owned) => return owned,
            Repr::Borrowed(&Lent(view, path)) => (view, path),
        };
        Arc::new(Owned {
            pattern: Arc::clone(view.pattern),
            key_id: view.key_id,
            key: view.key.to_vec(),
            taken: (0..).zip(path).map(|(event, taken)| Taken { event, ..*taken }).collect(),
            store: Store::of(path.iter().map(|taken| view.store.to_event(taken.event)).collect()),
            names: view.names.to_vec(),
            fields: view.fields.to_vec(),
            time: view.time,
            probability: view.probability,
        })
    }

    /// A match that outlives the call that delivered it.
    pub fn into_owned(self) -> Match<'static> {
        Match(Repr::Owned(self.into_shared()))
    }

    /// The [number](crate::Matcher::next_row) of the input event on which it is reported. None if a timer or another
    /// matcher's match brought it, or if it is owned.
    #[doc(hidden)]
    pub fn trigger(&self) -> Option<u64> {
        Some(self.view().trigger).filter(|&row| row > 0)
    }

    /// Whether it is reported before the events of its time, as the result of a window with `every` is.
    #[doc(hidden)]
    pub fn comes_before_events(&self) -> bool {
        self.view().pattern.closes_early()
    }

    /// Gives it a probability, and a standard error if that was sampled.
    #[doc(hidden)]
    #[must_use]
    pub fn with_probability(self, probability: f64, standard_error: Option<f64>) -> Match<'static> {
        let mut owned = self.into_shared();
        Arc::make_mut(&mut owned).probability = Some((probability, standard_error));
        Match(Repr::Owned(owned))
    }

    /// Lends out a copy with a probability, and with other fields if given, without copying its events.
    #[doc(hidden)]
    pub fn lend_weighed(
        &self,
        probability: (f64, Option<f64>),
        fields: Option<(&[Text], &[Value])>,
        receive: impl FnOnce(Match<'_>),
    ) {
        let view = self.view();
        let (names, fields) = fields.unwrap_or((view.names, view.fields));
        receive(Match::borrowed(&Lent(&View { probability: Some(probability), names, fields, ..view }, self.path())));
    }

    /// Its events, each with the step that took it. They are left where they are, so their rows may be unknown.
    #[doc(hidden)]
    pub fn taken_in_place(&self) -> impl ExactSizeIterator<Item = (StepId, EventRef<'_>)> + DoubleEndedIterator {
        let store = self.view().store;
        self.path().iter().map(move |taken| (taken.step as usize, store.get(taken.event)))
    }

    /// The name of the pattern.
    #[inline]
    pub fn pattern(&self) -> &str {
        &self.view().pattern.name
    }

    /// The `by` fields. A number stays text if its first event has it so.
    pub fn key(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> {
        let view = self.view();
        // A computed key is spelled so already.
        let first = self.path().first().map(|taken| taken.event).filter(|_| view.pattern.computed_key.is_empty());
        view.pattern.key.iter().zip(view.key).map(move |(field, value)| {
            let name = field.name.as_str();
            let is_text = |&event: &_| value.as_str().is_none() && view.store.get(event).get(name).as_str().is_some();
            (name, first.filter(is_text).map_or(value, |event| view.store.event(event).get(name)))
        })
    }

    /// The id of its key.
    #[doc(hidden)]
    #[inline]
    pub fn key_id(&self) -> KeyId {
        self.view().key_id
    }

    /// The `emit` fields.
    pub fn fields(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> {
        let view = self.view();
        view.names.iter().map(Text::as_str).zip(view.fields)
    }

    /// An `emit` or `by` field; missing if there is none of that name.
    pub fn get(&self, name: &str) -> &Value {
        self.fields().chain(self.key()).find(|(field, _)| *field == name).map_or(&Value::Missing, |(_, value)| value)
    }

    /// The time of its first event; for a window with `every`, its start.
    #[inline]
    pub fn start(&self) -> Time {
        let start = self.view().pattern.windowing.as_ref().and_then(|windowing| windowing.start_of(self.time()));
        start.or_else(|| self.times().next()).unwrap_or_default()
    }

    /// The time of its last event; for a window with `every`, its end.
    #[inline]
    pub fn end(&self) -> Time {
        if self.comes_before_events() { self.time() } else { self.times().next_back().unwrap_or_default() }
    }

    /// When it was decided: at its last event, at an absence's deadline, at a window's closing, or when `report` released it.
    #[inline]
    pub fn time(&self) -> Time {
        self.view().time
    }

    /// The times of its events, in order.
    #[inline]
    pub fn times(&self) -> impl ExactSizeIterator<Item = Time> + DoubleEndedIterator {
        self.path().iter().map(|taken| taken.time)
    }

    /// Its events, in order. A window gives only its first and its last.
    #[inline]
    pub fn events(&self) -> impl ExactSizeIterator<Item = &Event> + DoubleEndedIterator {
        let store = self.view().store;
        self.path().iter().map(move |taken| store.event(taken.event))
    }

    /// The events that the steps with this name took, in order.
    pub fn step(&self, name: &str) -> impl DoubleEndedIterator<Item = &Event> {
        let View { pattern, store, .. } = self.view();
        let wanted = pattern.names.iter().position(|known| known == name);
        let is_named = move |taken: &&Taken| wanted.is_some() && pattern.steps[taken.step as usize].name == wanted;
        self.path().iter().filter(is_named).map(move |taken| store.event(taken.event))
    }

    /// The input rows beneath it, in the order of its events, each once.
    pub fn rows(&self) -> Vec<u64> {
        let (store, mut rows, mut is_composite) = (self.view().store, Vec::with_capacity(self.path().len()), false);
        for taken in self.path() {
            if let Some(row) = store.row(taken.event) {
                rows.push(row);
            } else {
                rows.extend(store.event(taken.event).rows());
                is_composite = true;
            }
        }
        if is_composite {
            // The matches of other patterns may overlap and interleave.
            rows.sort_unstable();
            rows.dedup();
        }
        rows
    }

    /// The chance that it is real, if its events or its rule are uncertain.
    pub fn probability(&self) -> Option<f64> {
        Some(self.view().probability?.0)
    }

    /// The standard error of the probability, if that had to be sampled.
    pub fn standard_error(&self) -> Option<f64> {
        self.view().probability?.1
    }

    /// The event that other patterns see for it: of its pattern's type, with its `emit` and `by` fields.
    /// Give that to another engine's `push_event` to build on the match there, with its rows.
    pub fn to_event(&self) -> Event {
        self.to_event_of(&self.view().pattern.match_schema(self.view().names))
    }

    /// The same, for many matches that share the schema of the first.
    #[doc(hidden)]
    pub fn to_event_of(&self, schema: &Schema) -> Event {
        let View { pattern, fields, key, time, .. } = self.view();
        let values = [pattern.name.clone().into()].into_iter().chain(fields.iter().chain(key).cloned());
        let values = values.chain(pattern.carries_events.then(|| self.packed()));
        Event::from_values(time, schema, values).with_rows_beneath(self.rows())
    }

    /// Reads the `by` and `emit` fields into a type of the host's, with `time`, `start`, `end` and `probability` if it
    /// has those too. For an enum, the pattern's name picks the variant.
    ///
    /// # Errors
    ///
    /// If the type needs a field that is missing or of another kind.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T, ConvertError> {
        let key = self.key().filter(|(name, _)| self.fields().all(|(emitted, _)| emitted != *name));
        let extras = [
            (Schema::TYPE, self.pattern().into()),
            ("time", self.time().into()),
            ("start", self.start().into()),
            ("end", self.end().into()),
            ("probability", self.probability().into()),
        ];
        deserialize_fields(key.chain(self.fields()), &extras)
    }
}

/// Serialises named values as a map.
struct Named<'a>(Vec<(&'a str, &'a Value)>);

impl Serialize for Named<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().copied())
    }
}

impl Serialize for Match<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let optional = [("probability", self.probability()), ("standard_error", self.standard_error())];
        let present = optional.iter().filter(|(_, value)| value.is_some());
        let mut map = serializer.serialize_map(Some(6 + present.clone().count()))?;
        map.serialize_entry("pattern", self.pattern())?;
        map.serialize_entry("key", &Named(self.key().collect()))?;
        map.serialize_entry("start", &self.start())?;
        map.serialize_entry("end", &self.end())?;
        map.serialize_entry("rows", &self.rows())?;
        map.serialize_entry("fields", &Named(self.fields().collect()))?;
        present.into_iter().try_for_each(|(name, value)| map.serialize_entry(name, value))?;
        map.end()
    }
}

impl fmt::Display for Match<'_> {
    /// One line for a log.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.time(), self.pattern().escape_debug())?;
        write_fields(f, self.key().chain(self.fields()))?;
        self.probability().map_or(Ok(()), |probability| write!(f, " (probability {probability:.3})"))
    }
}

impl fmt::Debug for Match<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct(self.pattern());
        for (name, value) in self.key().chain(self.fields()) {
            debug.field(name, value);
        }
        debug.field("rows", &self.rows()).field("end", &self.end()).finish_non_exhaustive()
    }
}
