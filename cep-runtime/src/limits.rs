//! Bounds on state.

use cep_automata::plan::Settings;

/// Bounds on memory, and on the state of each pattern. Reaching one is an error, unless state is shed or set aside instead.
///
/// ```
/// # use cep_runtime::Limits;
/// let limits = Limits::default().max_keys(100_000).shed_oldest(true);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    memory: usize,
    partial_matches: usize,
    keys: usize,
    kept_events: usize,
    search_steps: usize,
    held_events: usize,
    pub(crate) dfa_states: usize,
    pub(crate) shed_oldest: bool,
    pub(crate) set_aside: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: 2 << 30,
            partial_matches: 5_000_000,
            keys: 5_000_000,
            kept_events: 20_000_000,
            search_steps: 50_000_000,
            held_events: 5_000_000,
            dfa_states: Settings::default().dfa_states,
            shed_oldest: false,
            set_aside: false,
        }
    }
}

impl Limits {
    /// Bytes that the state of all the patterns may take, by their own estimate. Those that hold the most meet this
    /// limit first. The events that `max_delay` holds back may take half as much again. 2 GiB by default.
    #[must_use]
    pub fn max_memory(mut self, bytes: usize) -> Self {
        self.memory = bytes;
        self
    }

    /// Partial matches, and matches waiting to be decided. Five million by default.
    #[must_use]
    pub fn max_partial_matches(mut self, limit: usize) -> Self {
        self.partial_matches = limit;
        self
    }

    /// Keys that hold any state. Five million by default.
    #[must_use]
    pub fn max_keys(mut self, limit: usize) -> Self {
        self.keys = limit;
        self
    }

    /// Events kept for partial matches and look-backs, counting each partial match's hold on one.
    /// Twenty million by default.
    #[must_use]
    pub fn max_kept_events(mut self, limit: usize) -> Self {
        self.kept_events = limit;
        self
    }

    /// Combinations tried under `select any` between one match and the next. Fifty million by default.
    #[must_use]
    pub fn max_search_steps(mut self, limit: usize) -> Self {
        self.search_steps = limit;
        self
    }

    /// Events that `max_delay` holds back, for all patterns together. Five million by default. None is ever shed.
    #[must_use]
    pub fn max_held_events(mut self, limit: usize) -> Self {
        self.held_events = limit;
        self
    }

    /// States of a pattern's DFA; a pattern that needs more runs without one. 4,096 by default.
    #[must_use]
    pub fn max_dfa_states(mut self, limit: usize) -> Self {
        self.dfa_states = limit;
        self
    }

    /// At a limit, drops the oldest tenth of the partial matches or keys and counts them in the statistics.
    #[must_use]
    pub fn shed_oldest(mut self, shed: bool) -> Self {
        self.shed_oldest = shed;
        self
    }

    /// At a limit, drops the partial matches of the keys that hold the most, or at the limit on keys of those that have
    /// been silent longest, and reports each. A key that loses what an absence or a look-back remembers starts no match
    /// until that would have been forgotten. It has no effect under [`shed_oldest`](Self::shed_oldest), or on uncertain patterns.
    #[must_use]
    pub fn set_aside(mut self, sets_aside: bool) -> Self {
        self.set_aside = sets_aside;
        self
    }

    /// Whether the oldest state is shed at a limit.
    #[doc(hidden)]
    pub fn sheds_oldest(&self) -> bool {
        self.shed_oldest
    }

    /// The value of one limit.
    pub fn get(&self, limit: Limit) -> usize {
        match limit {
            Limit::Memory => self.memory,
            Limit::HeldMemory => self.memory / 2,
            Limit::PartialMatches => self.partial_matches,
            Limit::Keys => self.keys,
            Limit::KeptEvents => self.kept_events,
            Limit::SearchSteps => self.search_steps,
            Limit::HeldEvents => self.held_events,
        }
    }
}

/// One of the [`Limits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// [`Limits::max_partial_matches`]
    PartialMatches,
    /// [`Limits::max_keys`]
    Keys,
    /// [`Limits::max_kept_events`]
    KeptEvents,
    /// [`Limits::max_search_steps`]. Some of the matches that end at the event may be missing.
    SearchSteps,
    /// [`Limits::max_held_events`], which belongs to no one pattern.
    HeldEvents,
    /// [`Limits::max_memory`]
    Memory,
    /// The half of that which held events may take.
    HeldMemory,
}
