//! A pattern's automaton, read over the finite alphabet and in ticks.

use std::{rc::Rc, sync::Arc};

use cep_automata::automaton::{AbsenceSet, Guard, Over, Pattern, Place, Report, Selection, Window};
use cep_core::Span;

use crate::verify::alphabet::{Alphabet, SymbolId, SymbolOrigin, Truth};

/// A countdown that never runs out.
pub const FOR_EVER: u32 = u32::MAX;

/// Whole ticks in a span. Between times on the grid, "at most `span`" means at most this many.
pub fn ticks(span: Span, tick: Span) -> u32 {
    (span.as_nanos() / tick.as_nanos()).min(i64::from(FOR_EVER - 2)) as u32
}

/// Every length of time that a pattern's matches depend on.
pub fn durations(pattern: &Pattern) -> impl Iterator<Item = Span> {
    let absences = pattern.absences.iter().filter_map(|absence| absence.duration);
    pattern.time_window().into_iter().chain(pattern.idle).chain(absences)
}

pub fn looks_back(pattern: &Pattern) -> bool {
    pattern.slots.iter().any(|slot| matches!(slot.over, Over::Recent(..)))
}

/// Whether an event outside a match can only harm it, and only through a link or an absence.
pub fn is_monotone(pattern: &Pattern) -> bool {
    let forgets = pattern.until.is_some() && pattern.absences.iter().any(|absence| absence.place != Place::Inner);
    pattern.report == Report::All
        && pattern.idle.is_none()
        && !forgets
        && !looks_back(pattern)
        && pattern.inputs.is_empty()
}

/// Whether a match is one whatever other events there are.
pub fn ignores_other_events(pattern: &Pattern) -> bool {
    is_monotone(pattern)
        && (pattern.absences.is_empty() && pattern.until.is_none())
        && !matches!(pattern.window, Some(Window::Events(_)))
        && pattern.links().all(|link| link.selection == Selection::Any)
}

/// Whether each match is decided equally long after its last event, so that they finish in the order they end.
pub fn finishes_in_order(pattern: &Pattern) -> bool {
    let wait = |exit: &AbsenceSet| {
        exit.iter().try_fold(None, |longest, absence| Some(longest.max(Some(pattern.absences[absence].duration?))))
    };
    let waits: Vec<_> = pattern.positions.iter().flat_map(|position| &position.exits).map(wait).collect();
    waits.iter().all(|wait| wait.is_some() && *wait == waits[0])
}

pub struct PatternView {
    pub pattern: Arc<Pattern>,
    pub alphabet: Rc<Alphabet>,
    pub tick: Span,
    /// Each symbol's key, named by its first symbol; `None` if the pattern does not see it.
    keys: Vec<Option<SymbolId>>,
    pub key_groups: Vec<SymbolId>,
    /// By step or absence, then by symbol.
    pub steps: Vec<Vec<Truth>>,
    pub absences: Vec<Vec<Truth>>,
    pub having: Vec<Truth>,
    pub until: Vec<Truth>,
}

impl PatternView {
    pub fn new(pattern: &Arc<Pattern>, alphabet: &Rc<Alphabet>, tick: Span) -> Self {
        let fields: Vec<&str> = pattern.key.iter().map(|field| &*field.name).collect();
        let key_groups = alphabet.groups(&fields);
        let keys = alphabet.symbols.iter().zip(&key_groups).map(|(symbol, &group)| {
            let is_seen = match &symbol.origin {
                SymbolOrigin::Input => pattern.sees_input,
                SymbolOrigin::Pattern(name) => pattern.inputs.contains(name),
                SymbolOrigin::Bystander => false,
            };
            (is_seen && fields.iter().all(|field| !symbol.example.get(field).is_missing())).then_some(group)
        });
        let guard = |guard: &Guard| alphabet.truths(&guard.to_expr());
        let clause = |clause: &Option<_>, without| match clause {
            Some(condition) => alphabet.truths(condition),
            None => vec![without; alphabet.symbols.len()],
        };
        Self {
            keys: keys.collect(),
            key_groups,
            steps: pattern.steps.iter().map(|step| guard(&step.guard)).collect(),
            absences: pattern.absences.iter().map(|absence| guard(&absence.guard)).collect(),
            having: clause(&pattern.having, Truth::Yes),
            until: clause(&pattern.until, Truth::No),
            pattern: pattern.clone(),
            alphabet: alphabet.clone(),
            tick,
        }
    }

    /// This view with each open condition settled in favour of a match.
    pub fn optimistic(mut self) -> Self {
        let settle = |truths: &mut Vec<Truth>, settled| {
            truths.iter_mut().filter(|truth| **truth == Truth::Maybe).for_each(|truth| *truth = settled);
        };
        self.steps.iter_mut().chain([&mut self.having]).for_each(|truths| settle(truths, Truth::Yes));
        self.absences.iter_mut().chain([&mut self.until]).for_each(|truths| settle(truths, Truth::No));
        self
    }

    pub fn key_of(&self, symbol: SymbolId) -> Option<SymbolId> {
        self.keys[symbol as usize]
    }

    pub fn all_keys(&self) -> Vec<SymbolId> {
        std::collections::BTreeSet::from_iter(self.keys.iter().flatten().copied()).into_iter().collect()
    }

    pub fn may_take(&self, symbol: SymbolId) -> bool {
        self.key_of(symbol).is_some() && self.steps.iter().any(|step| step[symbol as usize] != Truth::No)
    }

    /// The ticks until more than `span` has passed.
    pub fn countdown(&self, span: Span) -> u32 {
        ticks(span, self.tick) + 1
    }

    /// The ticks until a match that starts now has outgrown its time window.
    pub fn window_countdown(&self) -> u32 {
        self.pattern.time_window().map_or(FOR_EVER, |span| self.countdown(span))
    }

    pub fn count_window(&self) -> Option<u64> {
        if let Some(Window::Events(most)) = self.pattern.window { Some(most) } else { None }
    }
}
