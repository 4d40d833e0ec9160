//! The strategies, and what the choice among them depends on.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A strategy for finding matches. All give the same answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Way {
    /// One table look-up per event. For `select strict` with conditions that read one event.
    Dfa,
    /// Keeps each event once and lists combinations only as they finish. For `select any` with such conditions.
    Shared,
    /// The same for any conditions, by a search that remembers its dead ends.
    Search,
    /// Follows each partial match. It runs anything.
    Runs,
    /// Keeps tallies and no events. For counting, with conditions that read one event.
    Count,
    /// Keeps one small record per start. For a short plain sequence under `select next`.
    Chain,
    /// Keeps two words per event of the window, and counts from those. For counting under `select any`.
    Recount,
    /// Moves the partial matches that have the same future as one, with one log. For loops under `next` or `strict`.
    Merged,
    /// Keeps a summary of each stretch between two bounds. For windows.
    Window,
    /// Keeps the values that look-backs read, with running totals, and no events. For patterns of one step.
    Sliding,
}

impl Way {
    /// Every strategy for patterns, cheapest first.
    #[doc(hidden)]
    pub const ALL: [Self; 9] = [
        Self::Sliding,
        Self::Recount,
        Self::Count,
        Self::Dfa,
        Self::Chain,
        Self::Merged,
        Self::Shared,
        Self::Search,
        Self::Runs,
    ];

    /// Whether it can list its matches, and not just count them.
    #[inline]
    pub fn keeps_events(self) -> bool {
        !matches!(self, Self::Count | Self::Recount)
    }
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Dfa => "dfa",
            Self::Shared => "shared",
            Self::Search => "search",
            Self::Runs => "runs",
            Self::Count => "count",
            Self::Chain => "chain",
            Self::Recount => "recount",
            Self::Merged => "merged",
            Self::Window => "window",
            Self::Sliding => "sliding",
        })
    }
}

/// `recount` logs an event's predicates as one byte. Snapshots depend on that.
pub const MAX_RECOUNTED_PREDICATES: usize = u8::BITS as usize;

/// What a plan depends on besides its pattern.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Whether matches are counted instead of delivered.
    pub count_only: bool,
    /// Whether each must be found even so, since another pattern sees it or it breaks an assumption.
    pub needs_matches: bool,
    /// Whether partial matches that time out are delivered.
    pub expired: bool,
    /// Taken if it can run the pattern, even where another is cheaper.
    pub forced_way: Option<Way>,
    pub dfa_states: usize,
    /// Whether a field may hold a list.
    pub has_lists: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            count_only: false,
            needs_matches: false,
            expired: false,
            forced_way: None,
            dfa_states: 4_096,
            has_lists: false,
        }
    }
}
