//! Refuses events whose fields hold a kind of value that a pattern cannot use, such as a word compared with a number.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use cep_automata::automaton::{Expectation, Pattern};
use cep_core::{Batch, ColumnView, EventRef, Kind, Text, Value};
use foldhash::{HashMap, HashSet};

use crate::MatchError;

/// Whether an expectation admits all values of a kind.
#[inline]
pub(super) fn admits_every(expectation: &Expectation, kind: Kind) -> bool {
    match (expectation.kind, kind) {
        (Some(Kind::Float), Kind::Int) | (Some(Kind::Text), Kind::Int | Kind::Float) => true,
        (Some(expected), _) => kind == expected,
        (None, _) => kind != Kind::List,
    }
}

#[inline]
fn admits(expectation: &Expectation, value: &Value) -> bool {
    match (expectation.kind, value.kind()) {
        (_, None) => true,
        (Some(Kind::Int), Some(Kind::Float)) => value.as_i64().is_some(),
        (Some(_), Some(Kind::List)) => admits_items(expectation, value.items()),
        (_, Some(found)) => admits_every(expectation, found) || found == Kind::Text && admits_text(expectation, value),
    }
}

#[inline(never)]
fn admits_items(expectation: &Expectation, items: &[Value]) -> bool {
    items.iter().all(|item| admits(expectation, item))
}

#[inline(never)]
fn admits_text(expectation: &Expectation, text: &Value) -> bool {
    match expectation.kind {
        Some(Kind::Float) => text.number().is_some(),
        Some(Kind::Int) => text.is_wide_number() || text.number().and_then(|number| number.as_i64()).is_some(),
        Some(Kind::Time) => text.as_time().is_some(),
        _ => false,
    }
}

/// Whether it holds for an event that has `value` in its field. Types that the pattern ignores may hold anything.
#[inline]
fn holds(expectation: &Expectation, pattern: &Pattern, event: EventRef<'_>, value: &Value) -> bool {
    admits(expectation, value)
        || match &expectation.event_type {
            Some(wanted) => event.event_type() != Some(wanted),
            None => !pattern
                .guards()
                .any(|guard| guard.event_type.as_ref().is_none_or(|named| event.event_type() == Some(named))),
        }
}

/// Checks an event against what a pattern expects of its fields.
pub(super) fn check_kinds(pattern: &Pattern, event: EventRef<'_>) -> Result<(), MatchError> {
    for expectation in &pattern.expectations {
        let value = event.get(&expectation.field.name);
        if !holds(expectation, pattern, event, &value) {
            let (field, reason) = (expectation.field.name.clone(), expectation.reason.clone());
            return Err(MatchError::WrongKind { pattern: pattern.name.clone(), field, value, reason });
        }
    }
    Ok(())
}

/// What all the patterns expect of the input, by field and without repeats: each as a pattern, and a place in its list.
#[derive(Clone, Debug, Default)]
pub(super) struct Expectations(HashMap<Text, Vec<(Arc<Pattern>, usize)>>);

impl Expectations {
    pub fn new<'a>(patterns: impl Iterator<Item = &'a Arc<Pattern>>) -> Self {
        let (mut all, mut known) = (Self::default(), HashSet::default());
        for pattern in patterns.filter(|pattern| pattern.sees_input) {
            for (place, Expectation { event_type, field, kind, .. }) in pattern.expectations.iter().enumerate() {
                let types: BTreeSet<_> = match event_type {
                    Some(_) => [event_type].into(),
                    None => pattern.guards().map(|guard| &guard.event_type).collect(),
                };
                if known.insert((&field.name, kind, types)) {
                    all.0.entry(field.name.clone()).or_default().push((Arc::clone(pattern), place));
                }
            }
        }
        all
    }

    pub fn of(&self, field: &Text) -> impl Iterator<Item = (&Pattern, &Expectation)> + use<'_> {
        self.0.get(field).into_iter().flatten().map(|(pattern, place)| (&**pattern, &pattern.expectations[*place]))
    }

    /// True only if [`check_kinds`] would pass the event for every pattern.
    pub fn are_met_by(&self, event: EventRef<'_>) -> bool {
        (0..).zip(event.schema().names()).all(|(column, field)| {
            self.of(field).all(|(pattern, expectation)| holds(expectation, pattern, event, &event.value(column)))
        })
    }

    /// The first event in a range that [`check_kinds`] may refuse for some pattern, or the range's end.
    pub fn first_misfit(&self, batch: &Batch, mut range: Range<usize>) -> usize {
        for (field, column) in batch.schema().names().iter().zip(batch.columns()) {
            for (pattern, expectation) in self.of(field) {
                let fits_throughout = match column.view() {
                    ColumnView::Ints(_) => admits_every(expectation, Kind::Int),
                    ColumnView::Floats(_) => admits_every(expectation, Kind::Float),
                    ColumnView::Texts { .. } => admits_every(expectation, Kind::Text),
                    _ => false,
                };
                if !fits_throughout {
                    let is_misfit =
                        |&index: &usize| !holds(expectation, pattern, batch.event(index), &column.get(index));
                    range.end = range.clone().find(is_misfit).unwrap_or(range.end);
                }
            }
        }
        range.end
    }
}
