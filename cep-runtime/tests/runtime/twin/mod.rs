//! The matcher's slow twin: `docs/language.md` read off the syntax tree by brute force.
//!
//! It sees the whole stream at once and shares nothing with the compiler or the matcher but the operators.
//! This file splits the stream into keys, picks what to report, and feeds patterns to patterns.

mod evaluate;
mod expiry;
mod given;
mod search;
mod walk;
mod windows;
use std::{cell::Cell, cmp::Reverse, collections::BTreeMap};

use cep_automata::syntax::{Body, File, KeyField, Pattern, Report, Shape, ShapeKind};
use cep_core::{Event, Time, Value};
use evaluate::Scope;
pub use given::Given;
use search::{Found, Key};

/// A match, as the tests compare them.
#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
pub struct Answer {
    pub pattern: String,
    pub rows: Vec<u64>,
    pub fields: BTreeMap<String, Value>,
    /// When it is reported, if that is known.
    pub time: Option<Time>,
    /// A window's bounds, in seconds.
    pub start: Option<f64>,
    pub end: Option<f64>,
}

/// When something happens: its time, and a path that orders it among the rest at that time. An input event's path is
/// its row. A match's is that of the event or deadline that finished it, its pattern's rank, and its own index.
type Moment = (Time, Vec<usize>);

/// Deadlines fire after every event of their own time.
const AFTER_ALL: usize = usize::MAX;
/// Windows with `every` close before them.
const BEFORE_ALL: usize = 0;
/// An input event or a match, at its place in the stream.
#[derive(Clone)]
struct Placed {
    event: Event,
    moment: Moment,
}

/// What the matcher must deliver.
#[derive(Default)]
pub struct Expected {
    pub matches: Vec<Answer>,
    /// The partial matches that expire, without their fields, for each pattern of which the manual settles that.
    pub expired: BTreeMap<String, Vec<Answer>>,
}

/// Every result, once time has reached `now`; none if finding them takes more than `effort` steps.
pub fn run(given: &Given, input: &[Event], now: Time, effort: u64) -> Option<Expected> {
    let (file, effort) = (&given.file, Cell::new(effort));
    let input = input.iter().enumerate().map(|(index, event)| Placed {
        event: event.clone().with_row(index as u64 + 1),
        moment: (event.time(), vec![index + 1]),
    });
    let mut stream: Vec<_> = input.collect();
    let mut expected = Expected::default();
    let is_pattern = |name: &str| file.patterns.iter().any(|pattern| pattern.name.value == name);
    for (rank, pattern) in in_running_order(file).into_iter().enumerate() {
        let named = types_named(&pattern.body);
        let sees_input = named.iter().any(|name| !name.as_deref().is_some_and(is_pattern));
        let sees = |placed: &&Placed| match placed.event.event_type().filter(|name| is_pattern(name)) {
            Some(name) => named.contains(&Some(name.to_owned())),
            None => sees_input,
        };
        let (mut matches, mut expired) = (Vec::new(), Vec::new());
        for (values, events) in split_into_keys(given, &pattern.body, stream.iter().filter(sees)) {
            let key = Key::new(given, &pattern.body, rank, events, now, &effort);
            let all =
                if pattern.body.windowing.is_some() { key.windows() } else { report(&pattern.body, key.matches()?) };
            for found in throttle(&pattern.body, all) {
                let moments: Vec<_> = found.taken.iter().map(|taken| key.events[taken.at].moment.clone()).collect();
                matches.push((found.finished.clone(), moments, as_event(pattern, &key, &values, &found), found.bounds));
            }
            expired.extend(key.expired.take().into_iter().map(|(events, time)| Answer {
                pattern: pattern.name.to_string(),
                rows: rows_of(&key, events),
                time: Some(time),
                ..Answer::default()
            }));
        }
        if expiry::is_settled(&pattern.body) {
            expected.expired.insert(pattern.name.to_string(), expired);
        }
        matches
            .sort_by_cached_key(|(finished, moments, ..)| (finished.clone(), moments.last().cloned(), moments.clone()));
        for (index, ((time, path), _, event, bounds)) in matches.into_iter().enumerate() {
            let emitted =
                pattern.body.emit.iter().map(|field| (field.name.to_string(), event.get(&field.name).clone()));
            let (name, rows) = (pattern.name.to_string(), event.rows().to_vec());
            // When `longest` lets a match go depends on how soon one can tell that no better one will come.
            let is_timed = pattern.body.report.as_ref().is_none_or(|report| report.value != Report::Longest);
            expected.matches.push(Answer {
                pattern: name,
                rows,
                fields: emitted.collect(),
                time: is_timed.then_some(time),
                start: bounds.map(|[start, _]| seconds(start)),
                end: bounds.map(|[_, end]| seconds(end)),
            });
            stream.push(Placed { event, moment: (time, [path, vec![rank, index]].concat()) });
        }
        stream.sort_by(|a, b| a.moment.cmp(&b.moment));
    }
    Some(expected)
}

pub fn seconds(time: Time) -> f64 {
    (time - Time::default()).as_secs_f64()
}

fn in_running_order(file: &File) -> Vec<&Pattern> {
    let mut waiting: Vec<_> = file.patterns.iter().collect();
    let mut order = Vec::new();
    while !waiting.is_empty() {
        let is_ready = |pattern: &&Pattern| {
            let named = types_named(&pattern.body);
            waiting.iter().all(|other| !named.contains(&Some(other.name.to_string())))
        };
        order.push(waiting.remove(waiting.iter().position(is_ready).expect("the patterns form no cycle")));
    }
    order
}

/// A shape and all that are inside it.
fn shapes_in(shape: &Shape) -> Vec<&Shape> {
    let inner = match &shape.value {
        ShapeKind::Sequence(parts) | ShapeKind::Choice(parts) | ShapeKind::All(parts) => parts.as_slice(),
        ShapeKind::Repeat { shape, .. } | ShapeKind::Complement(shape) | ShapeKind::Select(_, shape) => {
            std::slice::from_ref(&**shape)
        }
        _ => &[],
    };
    [shape].into_iter().chain(inner.iter().flat_map(shapes_in)).collect()
}

/// The types of a pattern's steps, absences and look-backs; none stands for `event`.
fn types_named(body: &Body) -> Vec<Option<String>> {
    let tests = shapes_in(&body.shape).into_iter().filter_map(|shape| match &shape.value {
        ShapeKind::Step { test, .. } | ShapeKind::Absence { test, .. } => Some(test.event_type.as_ref()),
        _ => None,
    });
    let text = body.to_string().replace("trailing(", "recent(");
    let look_backs =
        text.split("recent(").skip(1).map(|rest| rest.split(['(', ',']).next().filter(|name| *name != "event"));
    tests.map(|name| name.map(|name| name.to_string())).chain(look_backs.map(|name| name.map(String::from))).collect()
}

/// Each key's values, with its events.
fn split_into_keys<'a>(
    given: &Given,
    body: &Body,
    stream: impl Iterator<Item = &'a Placed>,
) -> Vec<(Vec<Value>, Vec<Placed>)> {
    let (mut keys, effort) = (Vec::<(Vec<Value>, Vec<Placed>)>::new(), Cell::new(0));
    for placed in stream {
        let alone = Key::new(given, body, 0, vec![placed.clone()], Time::MIN, &effort);
        let value_of = |field: &KeyField| match &field.value {
            Some(computed) => Scope::new(&alone, &[], 0).value(computed),
            None => placed.event.get(&field.name).clone(),
        };
        let key: Vec<_> = body.by.iter().map(value_of).map(|value| value.plain_number().unwrap_or(value)).collect();
        match keys.iter_mut().find(|(known, _)| *known == key) {
            Some((_, events)) => events.push(placed.clone()),
            None if key.iter().any(Value::is_missing) => {}
            None => keys.push((key, vec![placed.clone()])),
        }
    }
    keys
}

fn throttle<'a>(body: &Body, mut matches: Vec<Found<'a>>) -> Vec<Found<'a>> {
    if let Some(throttle) = &body.throttle {
        matches.sort_by_cached_key(|found| (found.finished.clone(), found.last(), found.first()));
        matches.dedup_by(|next, kept| next.finished.0 - kept.finished.0 < throttle.value);
    }
    matches
}

/// Picks among a key's matches, which come in the order of words.
fn report<'a>(body: &Body, mut matches: Vec<Found<'a>>) -> Vec<Found<'a>> {
    match body.report.as_ref().map_or(Report::All, |report| report.value) {
        Report::All | Report::Ends => return matches,
        Report::Earliest => matches.sort_by_cached_key(|found| (found.finished.clone(), found.last())),
        Report::Longest => matches.sort_by_key(|found| (found.first(), Reverse(found.last()))),
    }
    matches.dedup_by(|next, kept| next.first() <= kept.last());
    matches
}

fn rows_of(key: &Key<'_>, events: impl IntoIterator<Item = usize>) -> Vec<u64> {
    let mut rows: Vec<_> = events.into_iter().flat_map(|at| key.events[at].event.rows()).copied().collect();
    rows.sort_unstable();
    rows.dedup();
    rows
}

fn as_event(pattern: &Pattern, key: &Key<'_>, values: &[Value], found: &Found<'_>) -> Event {
    let scope = Scope { bounds: found.bounds, ..Scope::new(key, &found.taken, found.last()) };
    let is_beneath = |&at: &usize| found.bounds.is_none() || at == found.first() || at == found.last();
    let rows = rows_of(key, found.taken.iter().map(|taken| taken.at).filter(is_beneath));
    let mut event = Event::new(found.finished.0).with_type(&pattern.name.value).with_rows_beneath(rows);
    pattern.body.by.iter().zip(values).for_each(|(field, value)| event.set(&field.name, value.clone()));
    pattern.body.emit.iter().for_each(|field| event.set(&field.name, scope.value(&field.value)));
    event
}
