//! The position automaton, laid out for running: each edge and state has what it needs close at hand.

use super::{checks::Checks, row_predicates::EVERY};
use crate::automaton::{AbsenceSet, Link, Pattern, Selection};

/// A set of selections: those whose links are still open.
pub type Open = u8;
pub const STRICT: Open = 1;
pub const NEXT: Open = 2;
pub const ANY: Open = 4;
pub const ALL_OPEN: Open = STRICT | NEXT | ANY;

/// A link of the position automaton.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub to: u32,
    pub step: u32,
    /// The step's predicate.
    pub bit: u64,
    pub selection: Open,
    pub absences: AbsenceSet,
}

/// A position of it.
#[derive(Clone, Debug)]
pub struct NfaState {
    pub edges: Vec<Edge>,
    pub is_final: bool,
    /// The predicates of the events that can change a partial match here.
    pub listens: u64,
    /// The early absences on its edges.
    pub guarded_by: AbsenceSet,
    /// Their predicates.
    pub guard_bits: u64,
    /// How many more events a match needs at least.
    pub distance: usize,
}

impl NfaState {
    /// Whether a partial match here can still lead to a match.
    #[inline]
    pub fn can_go_on(&self, open: Open, broken: AbsenceSet) -> bool {
        self.edges.iter().any(|edge| edge.selection & open != 0 && edge.absences.0 & broken.0 == 0)
    }
}

/// The links that stay open after an event: strict ones lapse, and `next` ones close if any link accepted it.
#[inline]
pub fn still_open(open: Open, accepted: bool) -> Open {
    open & if accepted { ANY } else { NEXT | ANY }
}

#[derive(Clone, Debug)]
pub struct Nfa {
    pub starts: Vec<Edge>,
    pub states: Vec<NfaState>,
}

impl Nfa {
    pub(super) fn new(pattern: &Pattern, checks: &Checks, distances: &[usize], early: AbsenceSet) -> Self {
        let edge = |link: &Link| {
            let step = pattern.positions[link.to].step;
            let selection = match link.selection {
                Selection::Strict => STRICT,
                Selection::Next => NEXT,
                Selection::Any => ANY,
            };
            let bit = checks.steps[step].bit;
            Edge { to: link.to as u32, step: step as u32, bit, selection, absences: link.absences }
        };
        let states = pattern.positions.iter().zip(distances).map(|(position, &distance)| {
            let edges: Vec<_> = position.links.iter().map(edge).collect();
            let guarded_by = AbsenceSet(edges.iter().fold(0, |set, edge| set | edge.absences.0) & early.0);
            let guard_bits = checks.bits_of_absences(guarded_by);
            let listened = |edge: &Edge| if edge.selection == STRICT { EVERY } else { edge.bit };
            let listens = edges.iter().map(listened).fold(guard_bits, |all, bit| all | bit);
            NfaState { edges, is_final: !position.exits.is_empty(), listens, guarded_by, guard_bits, distance }
        });
        Self { starts: pattern.starts.iter().map(edge).collect(), states: states.collect() }
    }
}
