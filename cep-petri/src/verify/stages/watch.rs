//! Lets a stream end only if the architecture has done something that could change the output.
//!
//! The engine is deterministic: if the architecture has done nothing of the kind, the ideal and the deployed engine
//! agree, even on conditions that the net cannot decide. Ruling such streams out allows proofs about those conditions.

use std::rc::Rc;

use cep_automata::automaton::{Place, Selection};

use super::{CandidateMark, Engines, NetStage, Signal, view::PatternView};
use crate::verify::alphabet::{Alphabet, SymbolOrigin, Truth};

/// Where, relative to the candidate, hiding an event can matter.
#[derive(Clone, Copy, Default)]
pub struct Harm {
    before: bool,
    between: bool,
    after: bool,
}

impl Harm {
    /// For each symbol, anywhere; for a bystander, only if asked.
    pub fn anywhere(view: &PatternView, bystanders_too: bool) -> Vec<Self> {
        let harms =
            view.alphabet.symbols.iter().map(|symbol| bystanders_too || symbol.origin != SymbolOrigin::Bystander);
        harms.map(|harms| Self { before: harms, between: harms, after: harms }).collect()
    }

    /// For each symbol, where it could spoil a match of a monotone pattern.
    pub fn to_matches(view: &PatternView) -> Vec<Self> {
        let pattern = &view.pattern;
        let uses = |selection| pattern.links().any(|link| link.selection == selection);
        let harm = |symbol: usize| {
            let breaks = |place| {
                let absences = pattern.absences.iter().zip(&view.absences);
                absences.into_iter().any(|(absence, truths)| absence.place == place && truths[symbol] != Truth::No)
            };
            let between = breaks(Place::Inner)
                || uses(Selection::Strict)
                || view.count_window().is_some()
                || view.until[symbol] != Truth::No
                || (uses(Selection::Next) && view.may_take(symbol as u32));
            let harm = Self { before: breaks(Place::Leading), between, after: breaks(Place::Trailing) };
            if view.key_of(symbol as u32).is_some() { harm } else { Self::default() }
        };
        (0..view.alphabet.symbols.len()).map(harm).collect()
    }
}

pub struct HarmDetector {
    pub alphabet: Rc<Alphabet>,
    pub harms: Vec<Harm>,
    /// The workers that are followed.
    pub workers: Engines,
    /// Each symbol's key, if events of other keys than the candidate's are harmless.
    pub keys: Option<Vec<u32>>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Suspicion {
    key: u32,
    is_certain: bool,
    has_begun: bool,
    is_retired: bool,
    /// What will count as harm if a new slice starts, if a marked event follows, and if none does.
    if_restarted: bool,
    if_between: bool,
    if_after: bool,
}

impl NetStage for HarmDetector {
    type State = Suspicion;

    fn name(&self) -> String {
        "watch".to_owned()
    }

    fn heeds(&self, signal: Signal) -> bool {
        match signal {
            Signal::Tick { restarted } => restarted & self.workers != 0,
            Signal::Begin(_) => self.keys.is_some(),
            _ => matches!(signal, Signal::Event(_) | Signal::End),
        }
    }

    fn moves(&self, state: &Suspicion, signal: Signal) -> Vec<(Suspicion, Signal)> {
        let key_of = |symbol: u32| self.keys.as_ref().map_or(0, |keys| keys[symbol as usize]);
        let mut next = state.clone();
        match signal {
            Signal::Begin(symbol) => next.key = key_of(symbol),
            Signal::Tick { .. } if state.has_begun => next.is_retired = true,
            Signal::Tick { .. } => next.is_certain |= state.if_restarted,
            Signal::Event(event) if key_of(event.symbol) == state.key => {
                let harm = self.harms[event.symbol as usize];
                // Each engine makes its own events from matches, and never sees another's.
                let is_shared = !matches!(self.alphabet.origin(event.symbol), SymbolOrigin::Pattern(_));
                let is_hidden = event.late > 0 || state.is_retired || (is_shared && !event.seen_by & self.workers != 0);
                if !state.has_begun {
                    next.is_certain |= is_hidden && harm.before;
                    next.if_restarted |= harm.before;
                }
                if event.mark == CandidateMark::Yes {
                    next.is_certain |= is_hidden || state.if_between;
                    (next.has_begun, next.if_after, next.if_restarted) = (true, false, false);
                } else if is_hidden && state.has_begun {
                    next.if_between |= harm.between;
                    next.if_after |= harm.after;
                }
            }
            Signal::End if !state.is_certain && !state.if_after => return Vec::new(),
            _ => {}
        }
        vec![(if next.is_certain { Suspicion { is_certain: true, ..Suspicion::default() } } else { next }, signal)]
    }

    fn describe(&self, state: &Suspicion) -> String {
        if state.is_certain { "disturbed" } else { "undisturbed" }.to_owned()
    }
}
