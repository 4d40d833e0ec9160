//! A pattern that is built on one that has set a key aside must not take a lost match for an absence.
//!
//! The loss travels as the matches would have. A pattern that could be misled by it withholds its own matches that
//! reach back to when a lost one may have come.

use std::collections::BTreeMap;

use cep_automata::{
    automaton::{Guard, Pattern, Selection, Windowing},
    plan::Plan,
};
use cep_core::{Event, Schema, Span, Time, Value};
use serde::{Deserialize, Serialize};

use super::buckets::JoinValue;
use crate::Derived;

/// Past so many keys, it is blind for all.
const MOST_KEYS: usize = 1 << 20;

/// Marks an event that stands for no match: some with its fields may be missing, from now up to this time.
#[derive(Debug)]
pub struct Loss(pub(crate) Time);

impl Loss {
    /// Of the matches of one key, or of any.
    pub(crate) fn of(self, pattern: &Pattern, key: Option<&[Value]>, now: Time) -> Derived {
        let is_kept = |name: &str| name != Schema::TYPE && pattern.emit.iter().all(|(emitted, _)| emitted != name);
        let fields = pattern.key.iter().zip(key.unwrap_or_default()).filter(|(field, _)| is_kept(&field.name));
        let event = fields.fold(Event::new(now).with_type(&pattern.name), |event, (field, value)| {
            event.with(&field.name, value.clone())
        });
        Derived { event, lineage: Some(Box::new(self)) }
    }

    /// What a pattern tells those that are built on it, when it may miss matches like `lost` up to `until`.
    pub fn passed_on(plan: &Plan, lost: &Event, until: Time) -> Derived {
        Self(last_affected(plan, until)).of(&plan.pattern, Self::key_in(&plan.pattern, lost).as_deref(), lost.time())
    }

    /// The one key of a pattern that matches like `lost` would have gone to; none if it may be any.
    pub fn key_in(pattern: &Pattern, lost: &Event) -> Option<Vec<Value>> {
        let key: Vec<_> = pattern.key_of(lost.into()).collect();
        (pattern.computed_key.is_empty() && !key.iter().any(Value::is_missing)).then_some(key)
    }
}

/// The last time at which a match can be reported that depends on an event at `time`.
fn last_affected(plan: &Plan, time: Time) -> Time {
    let lifetime = match plan.pattern.windowing {
        None => plan.pattern.lifetime().filter(|_| plan.counted.is_empty() && plan.absences.unlimited.is_empty()),
        Some(Windowing::Every { length, .. }) => Some(length),
        Some(Windowing::Days(_)) => Some(Span::from_days(2)),
        Some(Windowing::Sessions(_)) => None,
    };
    lifetime.map_or(Time::MAX, |lifetime| time + plan.look_back + lifetime)
}

/// Whether the lack of another pattern's match can give this one a match that is none.
fn may_be_misled(pattern: &Pattern, lost: &Event) -> bool {
    let could_accept = |guard: &Guard| guard.event_type.as_ref().is_none_or(|name| lost.event_type() == Some(name));
    pattern.windowing.is_some()
        || pattern.links().any(|link| link.selection == Selection::Strict)
        || pattern
            .absences
            .iter()
            .map(|it| &it.guard)
            .chain(pattern.look_backs().map(|(guard, _)| guard))
            .any(could_accept)
}

/// The last times at which a pattern may have missed a match of another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BlindSpots {
    of_all: Option<Time>,
    of_keys: BTreeMap<Vec<JoinValue>, Time>,
}

impl BlindSpots {
    /// Adds one if a loss could mislead the pattern, and says whether it could.
    pub fn note(spots: &mut Option<Box<Self>>, pattern: &Pattern, lost: &Event, until: Time) -> bool {
        let key = || Loss::key_in(pattern, lost).map(|key| key.into_iter().map(JoinValue).collect());
        may_be_misled(pattern, lost).then(|| spots.get_or_insert_default().add(key(), until)).is_some()
    }

    fn add(&mut self, key: Option<Vec<JoinValue>>, until: Time) {
        match key.filter(|_| self.of_keys.len() < MOST_KEYS) {
            Some(key) => _ = self.of_keys.entry(key).and_modify(|known| *known = until.max(*known)).or_insert(until),
            None => self.of_all = self.of_all.max(Some(until)),
        }
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        self.of_all = self.of_all.max(other.of_all);
        other.of_keys.into_iter().for_each(|(key, until)| self.add(Some(key), until));
    }

    /// Whether a match with its first event at `start` may depend on one.
    pub fn hide(&self, plan: &Plan, key: &[Value], start: Time) -> bool {
        let is_bounded = plan.counted.is_empty() && plan.absences.unlimited.is_empty();
        self.of_all
            .max(self.of_keys.get(&Vec::from_iter(key.iter().cloned().map(JoinValue))).copied())
            .is_some_and(|until| !is_bounded || start - plan.look_back <= until)
    }

    /// Drops those that no match can depend on any more, and says whether any is left.
    pub fn outlast(&mut self, plan: &Plan, clock: Time) -> bool {
        self.of_all.take_if(|until| last_affected(plan, *until) < clock);
        self.of_keys.retain(|_, until| last_affected(plan, *until) >= clock);
        self.of_all.is_some() || !self.of_keys.is_empty()
    }
}
