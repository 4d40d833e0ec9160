//! Tests each event against the steps and absences, once for all partial matches, and counts how it fares.

use cep_automata::automaton::{Guard, Pattern, Position};
use cep_core::expr::write_name;

use super::{
    conditions::{Part, sweetened},
    explanation::StepCounts,
    memory::View,
    outline::{Outline, has_type},
};
use crate::Event;

/// The steps of a pattern, and then its absences.
pub(super) struct Steps {
    all: Vec<Step>,
    first_absence: usize,
    /// Whether the event at hand is in the period that is asked about.
    pub is_counted: bool,
}

struct Step {
    guard: Guard,
    /// The parts that are the same for all partial matches come first.
    parts: Vec<Part>,
    own_parts: usize,
    counts: StepCounts,
    /// The distance of those parts for the event at hand; none if it is of another type.
    own_distance: Option<f64>,
    is_taken: bool,
}

impl Steps {
    pub fn new(outline: &Outline) -> Self {
        let pattern = &outline.pattern;
        let guards = pattern.steps.iter().map(|step| &step.guard).chain(pattern.absences.iter().map(|it| &it.guard));
        let step = |guard: &Guard| {
            let (own, joined): (Vec<_>, Vec<_>) =
                guard.condition.conjuncts().into_iter().partition(|it| outline.is_own(it));
            let (own_parts, parts) = (own.len(), own.into_iter().chain(joined).map(Part::new).collect());
            Step {
                guard: guard.clone(),
                parts,
                own_parts,
                counts: StepCounts::default(),
                own_distance: None,
                is_taken: false,
            }
        };
        Self { all: guards.map(step).collect(), first_absence: pattern.steps.len(), is_counted: true }
    }

    /// Counts an event for the steps of its type, with a key or without.
    pub fn count(&mut self, event: &Event, has_key: bool) {
        for step in self.all.iter_mut().filter(|step| self.is_counted && has_type(&step.guard, event)) {
            *if has_key { &mut step.counts.events } else { &mut step.counts.no_key } += 1;
        }
    }

    /// Makes an event the one at hand.
    pub fn arrive(&mut self, view: View<'_>) {
        for step in &mut self.all {
            let own = step.parts[..step.own_parts].iter_mut();
            step.own_distance =
                has_type(&step.guard, view.seen).then(|| own.map(|part| part.test(&view, self.is_counted)).sum());
            step.counts.accepted += u64::from(self.is_counted && step.own_distance == Some(0.0));
            step.is_taken = false;
        }
    }

    /// How far a step is from accepting it at least, for any partial match; none if it is of another type.
    pub fn least_distance(&self, step: usize) -> Option<f64> {
        self.all[step].own_distance
    }

    /// How far a step is from accepting it, for one partial match.
    pub fn distance(&mut self, step: usize, view: View<'_>, is_counted: bool) -> Option<f64> {
        let Step { parts, own_parts, own_distance, .. } = &mut self.all[step];
        let (own, is_counted) = ((*own_distance)?, is_counted && self.is_counted);
        Some(own + parts[*own_parts..].iter_mut().map(|part| part.test(&view, is_counted && own == 0.0)).sum::<f64>())
    }

    /// Whether it may break an absence, for some match.
    pub fn may_break(&self, absence: usize) -> bool {
        self.least_distance(self.first_absence + absence) == Some(0.0)
    }

    /// A partial match has taken it at this step.
    pub fn take(&mut self, step: usize) {
        let step = &mut self.all[step];
        step.counts.taken += u64::from(self.is_counted && !std::mem::replace(&mut step.is_taken, true));
    }

    /// An absence has ruled a match out.
    pub fn rule_out(&mut self, absence: usize) {
        self.take(self.first_absence + absence);
    }

    /// The counts, in the order written.
    pub fn counts(&self, pattern: &Pattern) -> Vec<StepCounts> {
        let mut all: Vec<_> = self.all.iter().enumerate().collect();
        // An absence stands after the last step that leads to it.
        let place = |absence: usize| {
            let leads_to_it = |position: &&Position| {
                position
                    .links
                    .iter()
                    .map(|link| &link.absences)
                    .chain(&position.exits)
                    .any(|it| it.0 >> absence & 1 == 1)
            };
            pattern.positions.iter().filter(leads_to_it).map(|position| position.step).max()
        };
        all.sort_by_cached_key(|&(index, _)| index.checked_sub(self.first_absence).map_or(Some(index), place));
        let counts = all.into_iter().map(|(index, step)| {
            let Step { guard, parts, own_parts, counts, .. } = step;
            let absence = index.checked_sub(self.first_absence);
            StepCounts {
                number: absence.is_none().then_some(index + 1),
                text: absence.map_or_else(|| step_text(pattern, index), |absence| absence_text(pattern, absence)),
                event_type: guard.event_type.clone(),
                is_pattern: guard.event_type.as_ref().is_some_and(|name| pattern.inputs.contains(name)),
                accepted: if *own_parts == parts.len() { counts.accepted } else { counts.taken },
                parts: parts.iter().map(Part::counts).collect(),
                ..counts.clone()
            }
        });
        counts.collect()
    }
}

fn guard_text(guard: &Guard) -> String {
    Guard { event_type: guard.event_type.clone(), condition: sweetened(&guard.condition) }.to_string()
}

pub(crate) fn step_text(pattern: &Pattern, step: usize) -> String {
    let mut text = String::new();
    if let Some(name) = pattern.steps[step].name {
        _ = write_name(&mut text, &pattern.names[name]);
        text += ": ";
    }
    text + &guard_text(&pattern.steps[step].guard)
}

pub(super) fn absence_text(pattern: &Pattern, absence: usize) -> String {
    let absence = &pattern.absences[absence];
    let duration = absence.duration.map(|span| format!(" for {span}"));
    format!("no {}{}", guard_text(&absence.guard), duration.unwrap_or_default())
}
