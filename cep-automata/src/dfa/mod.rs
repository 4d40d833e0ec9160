//! The streaming symbolic DFA of a pattern: an accelerator, derived from its position automaton.
//!
//! Its alphabet is the [`Minterms`] of the pattern's conditions, less those that no event can have.

mod cells;
mod formula;
mod minterms;
mod solver;
mod subsets;
mod version_1;

use cep_core::expr::Expr;
pub use formula::Values;
pub use minterms::Minterms;
pub use solver::{satisfiable, satisfiable_by};
use subsets::{State, Subsets};

use crate::automaton::{Pattern, Place, Report};

/// [`Minterms::new`], or what stands in for it.
pub(crate) type FindMinterms<'a> = &'a dyn Fn(&[Expr], usize) -> Result<Minterms, SizeError>;

/// A limit that building minterms or a DFA ran into.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SizeError {
    /// Too many distinct conditions.
    #[error("it has {count} distinct conditions, and minterms can combine {limit}")]
    Conditions {
        /// How many there are.
        count: usize,
        /// How many there may be.
        limit: usize,
    },
    /// Too many minterms.
    #[error("its conditions can hold in more than {limit} combinations, the limit on minterms")]
    Minterms {
        /// How many there may be.
        limit: usize,
    },
    /// Too many states.
    #[error("its DFA needs more than {limit} states, the limit set by `max_dfa_states`")]
    States {
        /// How many there may be.
        limit: usize,
    },
    /// The states are too large, or have too many transitions.
    #[error("building its DFA means following more than {limit} links, a limit that grows with `max_dfa_states`")]
    Work {
        /// How many links may be followed.
        limit: usize,
    },
}

/// Why a pattern has no DFA. It can still be matched.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DfaError {
    /// A step or an inner absence depends on more than the event being tested.
    #[error("the condition `{condition}` reads other events")]
    ReadsOtherEvents {
        /// The condition.
        condition: String,
    },
    /// It would be too large.
    #[error(transparent)]
    TooLarge(#[from] SizeError),
}

/// A deterministic automaton that reads one key's events and is in an accepting state wherever a match ends.
///
/// It leaves out windows, `having`, `throttle`, leading and trailing absences and `report longest`. With any of
/// those it accepts more often than the pattern matches, and [`Dfa::is_exact`] says so.
#[derive(Clone, Debug)]
pub struct Dfa {
    minterms: Minterms,
    /// A row for each state, with a column for each minterm.
    table: Vec<u32>,
    states: Vec<State>,
    accepting: Vec<bool>,
    position_labels: Vec<String>,
    is_exact: bool,
}

impl Dfa {
    /// The one state in which no partial match can go on and no match has just ended.
    pub const START: u32 = 0;

    /// Builds a pattern's DFA, or gives up early if it would have more than `max_states`.
    pub fn new(pattern: &Pattern, max_states: usize) -> Result<Self, DfaError> {
        Self::over(pattern, max_states, &Minterms::new)
    }

    /// The DFA over the minterms that `find` gives for some conditions, within a limit.
    pub fn over(pattern: &Pattern, max_states: usize, find: FindMinterms<'_>) -> Result<Self, DfaError> {
        let is_exact = pattern.window.is_none()
            && pattern.having.is_none()
            && pattern.windowing.is_none()
            && pattern.throttle.is_none()
            && pattern.report != Report::Longest
            && pattern.absences.iter().all(|absence| absence.place == Place::Inner);
        let mut subsets = Subsets::new(pattern, find)?;
        subsets.clears_on_match = is_exact && pattern.report == Report::Earliest;
        let (states, table) = subsets.explore(max_states)?;
        Ok(Self {
            minterms: subsets.minterms,
            table,
            accepting: states.iter().map(|state| state.is_accepting).collect(),
            states,
            position_labels: position_labels(pattern),
            is_exact,
        })
    }

    /// Its alphabet: the minterms of the distinct conditions of the steps, the inner absences and `until`.
    #[inline]
    pub fn minterms(&self) -> &Minterms {
        &self.minterms
    }

    /// How many states it has.
    #[allow(clippy::len_without_is_empty, reason = "there is always the start")]
    #[inline]
    pub fn len(&self) -> usize {
        self.accepting.len()
    }

    /// The state after one more event.
    #[inline]
    pub fn next(&self, state: u32, minterm: usize) -> u32 {
        self.table[state as usize * self.minterms.len() + minterm]
    }

    /// Whether a match ends on the way into a state.
    #[inline]
    pub fn is_accepting(&self, state: u32) -> bool {
        self.accepting[state as usize]
    }

    /// Whether it accepts just where a match is reported, given that a key that ends goes back to the start.
    pub fn is_exact(&self) -> bool {
        self.is_exact
    }

    /// A state in words: where its partial matches stand.
    pub fn describe(&self, state: u32) -> String {
        let State { points, is_accepting } = &self.states[state as usize];
        let mut labels: Vec<&str> = points.iter().map(|point| &*self.position_labels[point.position]).collect();
        labels.dedup();
        match (labels.join("; "), is_accepting) {
            (none, false) if none.is_empty() => "no partial match".to_owned(),
            (none, true) if none.is_empty() => "matched".to_owned(),
            (labels, false) => format!("after {labels}"),
            (labels, true) => format!("matched, and after {labels}"),
        }
    }
}

/// Each position's step, with a number if the step has several positions.
fn position_labels(pattern: &Pattern) -> Vec<String> {
    let mut copies = vec![(0, 0); pattern.steps.len()];
    pattern.positions.iter().for_each(|position| copies[position.step].1 += 1);
    let labels = pattern.positions.iter().map(|position| {
        let step = &pattern.steps[position.step];
        let label = step.name.map_or_else(|| step.guard.to_string(), |name| pattern.names[name].to_string());
        let (seen, total) = &mut copies[position.step];
        *seen += 1;
        if *total > 1 { format!("{label} #{seen}") } else { label }
    });
    labels.collect()
}
