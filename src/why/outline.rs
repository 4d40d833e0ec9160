//! What can be worked out about a pattern before any event comes.

use std::{collections::VecDeque, sync::Arc};

use cep_automata::automaton::{Aggregate, Guard, Over, Pattern, Place, Reach, Window};
use cep_core::expr::Expr;

use crate::{Event, Span, Value};

/// Where the value of a slot comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// Only `emit` reads it.
    Unused,
    /// A partial match's registers, from this one on.
    Registers(usize),
    /// All the events that a partial match has taken.
    Path,
    /// A look-back that is the same for all partial matches, and so is worked out as each event arrives.
    Sliding,
    /// A look-back that reads named steps.
    History,
}

#[derive(Debug)]
pub(super) struct Outline {
    pub pattern: Arc<Pattern>,
    /// For each slot.
    pub sources: Vec<Source>,
    /// The registers before any event is taken.
    pub registers: Vec<Value>,
    /// For each position, how many more events a match needs at least.
    pub remaining: Vec<usize>,
    /// Whether a position and the registers are all that the future of a partial match depends on.
    pub can_merge: bool,
    /// How long before a partial match's start the history may matter to it.
    pub reach: Span,
    /// How long after its start an attempt may be undecided.
    pub lifetime: Span,
    /// How long after its last event a match may throttle another.
    pub throttle: Option<Span>,
}

impl Outline {
    pub fn new(pattern: &Arc<Pattern>) -> Self {
        let (sources, registers) = sources(pattern);
        let absences = |place| pattern.absences.iter().filter(move |absence| absence.place == place);
        let before = absences(Place::Leading).filter_map(|absence| absence.duration.or(pattern.time_window())).max();
        let scanned = pattern.slots.iter().zip(&sources).filter_map(|(slot, source)| match &slot.over {
            Over::Recent(_, Reach { extent: Window::Time(span), .. }) if *source == Source::History => Some(*span),
            _ => None,
        });
        let after = absences(Place::Trailing).filter_map(|absence| absence.duration).max();
        Self {
            pattern: Arc::clone(pattern),
            remaining: remaining(pattern),
            can_merge: absences(Place::Inner).next().is_none()
                && pattern.starts.windows(2).all(|pair| pair[0].absences == pair[1].absences)
                && !sources.contains(&Source::Path),
            reach: before.unwrap_or_default() + scanned.max().unwrap_or_default(),
            lifetime: pattern.time_window().unwrap_or(Span::MAX) + after.unwrap_or_default(),
            throttle: pattern.throttle.map(|span| span + after.max(pattern.time_window()).unwrap_or_default()),
            sources,
            registers,
        }
    }

    /// Whether a condition is the same for all partial matches.
    pub fn is_own(&self, condition: &Expr) -> bool {
        !condition.contains(|part| matches!(part, Expr::Slot(slot) if self.sources[slot.index] != Source::Sliding))
    }

    /// Whether an absence reaches back for ever.
    pub fn is_unlimited(&self, absence: usize) -> bool {
        let absence = &self.pattern.absences[absence];
        absence.place == Place::Leading && absence.duration.or(self.pattern.time_window()).is_none()
    }
}

pub(super) fn has_type(guard: &Guard, event: &Event) -> bool {
    guard.event_type.as_deref().is_none_or(|name| event.event_type() == Some(name))
}

/// The slots that an expression reads itself.
pub(super) fn slots_of(expr: &Expr) -> Vec<usize> {
    let mut slots = Vec::new();
    expr.walk(&mut |part| {
        if let Expr::Slot(slot) = part {
            slots.push(slot.index);
        }
    });
    slots
}

fn sources(pattern: &Pattern) -> (Vec<Source>, Vec<Value>) {
    let guards = pattern.steps.iter().map(|step| &step.guard).chain(pattern.absences.iter().map(|it| &it.guard));
    let mut wanted: Vec<_> = guards.map(|guard| &guard.condition).chain(&pattern.having).flat_map(slots_of).collect();
    let (mut sources, mut registers) = (vec![Source::Unused; pattern.slots.len()], Vec::new());
    while let Some(index) = wanted.pop() {
        use Aggregate::{Avg, Count, First, Last, Latest, Max, MaxText, Min, MinText, Sum};
        let slot = &pattern.slots[index];
        sources[index] = match (&slot.over, slot.aggregate) {
            _ if sources[index] != Source::Unused => continue,
            (Over::Recent(guard, _), _) if guard.condition.is_local() => Source::Sliding,
            (Over::Recent(guard, _), _) => {
                wanted.extend(slots_of(&guard.condition));
                Source::History
            }
            (_, Latest | Count | Sum | Avg | Min | Max | MinText | MaxText | First | Last) => {
                let first = registers.len();
                registers.extend_from_slice(slot.aggregate.initial());
                Source::Registers(first)
            }
            _ => Source::Path,
        };
    }
    (sources, registers)
}

/// A search backwards from the exits.
fn remaining(pattern: &Pattern) -> Vec<usize> {
    let mut sources = vec![Vec::new(); pattern.positions.len()];
    for (from, position) in pattern.positions.iter().enumerate() {
        position.links.iter().for_each(|link| sources[link.to].push(from));
    }
    let mut remaining = vec![usize::MAX; sources.len()];
    let exits = (0..sources.len()).filter(|&position| !pattern.positions[position].exits.is_empty());
    let mut queue: VecDeque<_> = exits.map(|position| (position, 0)).collect();
    while let Some((position, events)) = queue.pop_front() {
        if remaining[position] == usize::MAX {
            remaining[position] = events;
            queue.extend(sources[position].iter().map(|&from| (from, events + 1)));
        }
    }
    remaining
}
