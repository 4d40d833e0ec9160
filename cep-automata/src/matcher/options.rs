//! How a matcher is set up.

use cep_core::Text;

use super::{MatchError, Way};

/// Settings of a [`Matcher`](super::Matcher).
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(super) limits: Limits,
    pub(super) count_only: bool,
    pub(super) expired: bool,
    pub(super) forced_way: Option<Way>,
    pub(super) least_indexed: Option<usize>,
}

impl Options {
    /// Bounds the state of each pattern.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Counts matches in the statistics instead of delivering them.
    #[must_use]
    pub fn count_only(mut self, count_only: bool) -> Self {
        self.count_only = count_only;
        self
    }

    /// Delivers the partial matches that time out.
    #[must_use]
    pub fn expired(mut self, expired: bool) -> Self {
        self.expired = expired;
        self
    }

    /// The limits.
    pub fn bounds(&self) -> &Limits {
        &self.limits
    }

    /// Whether matches are only counted.
    pub fn is_count_only(&self) -> bool {
        self.count_only
    }

    /// Whether the partial matches that time out are delivered.
    pub fn lists_expired(&self) -> bool {
        self.expired
    }

    /// Runs every pattern that can run this way so, even where another way is cheaper. For tests.
    #[doc(hidden)]
    #[must_use]
    pub fn force_way(mut self, way: Way) -> Self {
        self.forced_way = Some(way);
        self
    }

    /// Has the index across rules serve any number of patterns, or none. For tests.
    #[doc(hidden)]
    #[must_use]
    pub fn force_index(mut self, is_on: bool) -> Self {
        self.least_indexed = Some(if is_on { 1 } else { usize::MAX });
        self
    }
}

/// Bounds on the state of each pattern. Reaching one is an error, unless state is shed or set aside instead.
///
/// ```
/// # use cep_automata::matcher::Limits;
/// let limits = Limits::default().max_keys(100_000).shed_oldest(true);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    partial_matches: usize,
    keys: usize,
    kept_events: usize,
    search_steps: usize,
    held_events: usize,
    pub(super) dfa_states: usize,
    pub(super) shed_oldest: bool,
    pub(super) set_aside: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            partial_matches: 5_000_000,
            keys: 5_000_000,
            kept_events: 20_000_000,
            search_steps: 50_000_000,
            held_events: 5_000_000,
            dfa_states: 4_096,
            shed_oldest: false,
            set_aside: false,
        }
    }
}

impl Limits {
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
    /// been silent longest, and reports each. What an absence or a look-back remembers is never dropped, so an event
    /// may still be refused. It has no effect under [`shed_oldest`](Self::shed_oldest), or on uncertain rules.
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
            Limit::PartialMatches => self.partial_matches,
            Limit::Keys => self.keys,
            Limit::KeptEvents => self.kept_events,
            Limit::SearchSteps => self.search_steps,
            Limit::HeldEvents => self.held_events,
        }
    }

    /// The error for a pattern that has reached one limit.
    #[doc(hidden)]
    pub fn error(&self, limit: Limit, pattern: &Text, amount: usize) -> MatchError {
        let pattern = (limit != Limit::HeldEvents).then(|| pattern.clone());
        MatchError::Limit { pattern, limit, amount, allowed: self.get(limit), was_taken: false, was_missed: false }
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
}
