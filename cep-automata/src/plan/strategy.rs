//! Sums a plan up for the author of a pattern.

use std::{fmt, sync::Arc};

use super::{Filing, Plan, Settings, Way, cost};
use crate::automaton::{Pattern, Selection};

/// How a pattern will run, what an event costs, and what bounds its memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Strategy {
    way: Way,
    is_indexed: bool,
    bounds_each_key: bool,
    frees_keys: bool,
    growth: Option<&'static str>,
}

impl Strategy {
    /// The strategy for a pattern under default settings.
    #[doc(hidden)]
    pub fn of(pattern: &Arc<Pattern>) -> Self {
        let plan = Plan::new(pattern, Settings::default());
        let is_short =
            pattern.longest_match().is_some() && pattern.links().all(|link| link.selection == Selection::Strict);
        let is_timed =
            pattern.time_window().is_some() || pattern.links().next().is_none() && plan.absences.unlimited.is_empty();
        let joins = &plan.joins;
        Self {
            way: plan.way,
            is_indexed: joins.pending_filing.iter().any(Filing::has_joins)
                || matches!(plan.way, Way::Runs | Way::Merged | Way::Chain)
                    && joins.filings.iter().any(Filing::has_joins)
                || plan.way == Way::Search && joins.partition.is_some(),
            bounds_each_key: is_short || pattern.window.is_some(),
            frees_keys: is_timed && plan.counted.is_empty() || pattern.idle.is_some() || pattern.key.is_empty(),
            growth: cost::growth(&plan),
        }
    }

    /// The way of finding matches.
    pub fn way(&self) -> Way {
        self.way
    }

    /// Whether joins are looked up rather than scanned.
    pub fn has_indexed_joins(&self) -> bool {
        self.is_indexed
    }

    /// Why the time for an event may grow in step with the events that its key holds, if it may.
    /// Listing the events of matches is not counted, nor is the logarithm that a look-up takes.
    pub fn growing_cost(&self) -> Option<&'static str> {
        self.growth
    }

    /// Whether a key's state stays bounded, at a bounded rate of events.
    pub fn is_bounded(&self) -> bool {
        self.bounds_each_key
    }

    /// Whether a key that falls silent is sure to be forgotten.
    pub fn frees_keys(&self) -> bool {
        self.frees_keys
    }

    /// Those two in words: `bounded`, `bounded per key` or `unbounded`.
    #[doc(hidden)]
    pub fn memory(&self) -> &'static str {
        match (self.bounds_each_key, self.frees_keys) {
            (true, true) => "bounded",
            (true, false) => "bounded per key",
            (false, _) => "unbounded",
        }
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let index = if self.is_indexed { " with indexed joins" } else { "" };
        write!(f, "{}{index}; memory {}", self.way, self.memory())
    }
}
