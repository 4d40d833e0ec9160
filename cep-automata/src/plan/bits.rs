//! Sorts a pattern's unary predicates by what passing one means for an event.

use super::{NfaState, Plan, Way, checks::bits_of};
use crate::automaton::{Absence, AbsenceSet, Place, Report, Selection};

/// Sets of predicates, by what passing one means for an event.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bits {
    /// A first step may take it.
    pub starts: u64,
    /// A first step that can be followed may take it.
    pub opens: u64,
    /// A last step may take it.
    pub finals: u64,
    /// A later match may use it, or be shaped by it.
    pub logged: u64,
    /// It may change a partial match.
    pub moving: u64,
    /// Some step may take it.
    pub steps: u64,
    /// It goes into the key's history.
    pub remembered: u64,
    /// It matters even to a key with no state.
    pub waking: u64,
    /// It may break a trailing absence.
    pub trailing: u64,
    /// Its fields may be read again.
    pub stored: u64,
    /// It may add to the state.
    pub growing: u64,
}

impl Plan {
    pub(super) fn sort_bits(&self) -> Bits {
        let of_absences = |set: AbsenceSet| self.checks.bits_of_absences(set);
        let from_history = |(index, absence): (usize, &Absence)| {
            let needed = match absence.place {
                Place::Leading => self.absences.unlimited.0 >> index & 1 == 0,
                Place::Inner => self.way == Way::Search || self.absences.late.0 >> index & 1 == 1,
                Place::Trailing => false,
            };
            u64::from(needed) << index
        };
        let from_history = AbsenceSet(self.pattern.absences.iter().enumerate().map(from_history).sum());
        let recalled = of_absences(from_history) | bits_of(self.checks.look_backs.iter().flatten());
        let starts = self.nfa.starts.iter().fold(0, |bits, edge| bits | edge.bit);
        let steps = bits_of(&self.checks.steps);
        let reads_fields =
            bits_of(self.checks.absences.iter().chain(&self.checks.until).filter(|check| !check.rest.is_empty()));
        let holds_matches =
            !self.absences.trailing.is_empty() || self.pattern.report == Report::Longest || self.way == Way::Window;
        let of_positions = |predicate: &dyn Fn(&NfaState) -> bool| {
            let passing =
                self.pattern.positions.iter().zip(&self.nfa.states).filter(|(_, nfa_state)| predicate(nfa_state));
            bits_of(passing.map(|(position, _)| &self.checks.steps[position.step]))
        };
        let has_next = self.pattern.links().any(|link| link.selection == Selection::Next);
        let opening = self.nfa.starts.iter().filter(|edge| !self.nfa.states[edge.to as usize].edges.is_empty());
        Bits {
            starts,
            opens: opening.fold(0, |bits, edge| bits | edge.bit),
            finals: of_positions(&|nfa_state| nfa_state.is_final),
            logged: of_positions(&|nfa_state| has_next || !nfa_state.edges.is_empty()),
            moving: self.nfa.states.iter().fold(0, |bits, nfa_state| bits | nfa_state.listens),
            steps,
            remembered: if self.way == Way::Sliding { 0 } else { recalled },
            waking: starts | recalled | of_absences(self.absences.unlimited),
            trailing: of_absences(self.absences.trailing),
            stored: recalled | reads_fields | if self.way.keeps_events() || holds_matches { steps } else { 0 },
            growing: recalled
                | of_absences(self.absences.unlimited)
                | of_positions(&|nfa_state| holds_matches || !nfa_state.edges.is_empty()),
        }
    }
}
