//! How a matcher is set up.

use cep_automata::plan::{Settings, Way};

use crate::Limits;

/// Settings of a [`Matcher`](super::Matcher).
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) limits: Limits,
    pub(crate) count_only: bool,
    pub(crate) expired: bool,
    pub(crate) forced_way: Option<Way>,
    pub(crate) least_indexed: Option<usize>,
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

    pub(crate) fn for_plan(&self, needs_matches: bool) -> Settings {
        let Self { count_only, expired, forced_way, .. } = *self;
        Settings {
            count_only,
            needs_matches,
            expired,
            forced_way,
            dfa_states: self.limits.dfa_states,
            has_lists: false,
        }
    }

    /// Runs every pattern by this strategy if it can, even where another is cheaper. For tests.
    #[must_use]
    pub fn force_way(mut self, way: Way) -> Self {
        self.forced_way = Some(way);
        self
    }

    /// Has the index across rules serve any number of patterns, or none. For tests.
    #[must_use]
    pub fn force_index(mut self, is_on: bool) -> Self {
        self.least_indexed = Some(if is_on { 1 } else { usize::MAX });
        self
    }
}
