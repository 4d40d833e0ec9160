//! Why a matcher may refuse an event.

use std::fmt;

use cep_core::{Text, Time, Value, write_fields};

use crate::{Limit, Limits};

/// Why an event was refused. The matcher is as it was before that event, unless a limit says that it `was_taken`.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum MatchError {
    /// It is older than one that came before.
    #[error("its time, {time}, is before {clock}, which has already passed")]
    #[non_exhaustive]
    OutOfOrder {
        /// The event's time.
        time: Time,
        /// The matcher's.
        clock: Time,
    },
    /// A field holds a kind of value that a pattern cannot use.
    #[error("field `{}` holds {}, but in pattern {pattern} {reason}", .field.escape_debug(), describe(.value))]
    #[non_exhaustive]
    WrongKind {
        /// The pattern.
        pattern: Text,
        /// The field.
        field: Text,
        /// What it holds.
        value: Value,
        /// What the pattern does with it.
        reason: String,
    },
    /// Its type is the name of a pattern.
    #[error("its type, `{pattern}`, is also the name of a pattern; rename the pattern")]
    #[non_exhaustive]
    ReservedType {
        /// The pattern.
        pattern: Text,
    },
    /// A field gives an error or a probability that cannot be, such as a negative deviation.
    #[error("field `{}`: {cause}", .field.escape_debug())]
    #[non_exhaustive]
    BadReading {
        /// The field.
        field: Text,
        /// What is wrong with it.
        cause: String,
    },
    /// An uncertain match's probability cannot be worked out.
    #[error("pattern {pattern} {cause}")]
    #[non_exhaustive]
    Intractable {
        /// The pattern.
        pattern: Text,
        /// What stands in the strategy, in words that follow its name.
        cause: String,
    },
    /// A pattern has reached one of the [`Limits`](super::Limits).
    #[error("{} has reached {amount} {}, and the limit is {allowed}; {}", holder(.pattern.as_deref()), .limit.words().0, .limit.words().1)]
    #[non_exhaustive]
    Limit {
        /// The pattern; none for the events that are held back.
        pattern: Option<Text>,
        /// Which limit.
        limit: Limit,
        /// How much the pattern holds.
        amount: usize,
        /// How much it may.
        allowed: usize,
        /// Whether the event was taken all the same, by other patterns or because the limit showed only in its matches.
        was_taken: bool,
        /// Whether other patterns took the event and this one did not.
        was_missed: bool,
    },
}

impl Limits {
    /// The error for a pattern that has reached one limit.
    #[doc(hidden)]
    pub fn error(&self, limit: Limit, pattern: &Text, amount: usize) -> MatchError {
        let pattern = (!matches!(limit, Limit::HeldEvents | Limit::HeldMemory)).then(|| pattern.clone());
        MatchError::Limit { pattern, limit, amount, allowed: self.get(limit), was_taken: false, was_missed: false }
    }
}

impl MatchError {
    #[doc(hidden)]
    pub fn bad_reading(field: Text, cause: String) -> Self {
        Self::BadReading { field, cause }
    }

    #[doc(hidden)]
    pub fn intractable(pattern: &Text, cause: String) -> Self {
        Self::Intractable { pattern: pattern.clone(), cause }
    }

    pub(crate) fn missed(mut self) -> Self {
        if let Self::Limit { was_missed, .. } = &mut self {
            *was_missed = true;
        }
        self
    }

    /// Whether the event was taken all the same, by other patterns or because the fault showed only in its matches.
    pub fn was_taken(&self) -> bool {
        matches!(self, Self::Limit { was_taken: true, .. } | Self::Intractable { .. })
    }
}

fn holder(pattern: Option<&str>) -> String {
    pattern.map_or_else(|| "the reorder buffer".to_owned(), |pattern| format!("pattern {pattern}"))
}

fn describe(value: &Value) -> String {
    match value {
        Value::Text(text) => format!("the text {text:?}"),
        other => format!("the {} {other}", other.kind().map(|kind| kind.to_string()).unwrap_or_default()),
    }
}

/// Why saved state cannot be resumed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RestoreError {
    /// It contradicts itself or the rules.
    #[error("the saved state of pattern {0} does not make sense")]
    Damaged(Text),
    /// It lacks what the present settings need.
    #[error(
        "pattern {0} was saved with other settings for counting or for expired matches; use the same ones, or start afresh"
    )]
    OtherSettings(Text),
}

/// The event of a batch that was refused. Those before it were taken, and those after it were not.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("event {index} of the batch: {error}")]
pub struct Refusal {
    /// Its index in the batch.
    pub index: usize,
    /// Why it was refused.
    pub error: MatchError,
}

/// A key whose partial matches were dropped at a limit. See [`Limits::set_aside`](super::Limits::set_aside).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SetAside {
    /// The pattern.
    pub pattern: Text,
    /// Its `by` fields, with the key's values.
    pub key: Vec<(Text, Value)>,
    /// The limit that the pattern had reached.
    pub limit: Limit,
    /// When.
    pub time: Time,
}

impl fmt::Display for SetAside {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (counted, advice) = self.limit.words();
        write!(
            f,
            "pattern {} reached its limit of {counted} at {}, and dropped the partial matches",
            self.pattern, self.time
        )?;
        f.write_str(if self.key.is_empty() { "" } else { " of" })?;
        write_fields(f, self.key.iter().map(|(name, value)| (name.as_str(), value)))?;
        write!(f, "; {advice}")
    }
}

impl Limit {
    /// What is counted, and the way out.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::PartialMatches => ("partial matches", "give it shorter windows, or raise max_partial_matches"),
            Self::Keys => ("live keys", "end keys with `within`, `idle` or `until`, or raise max_keys"),
            Self::KeptEvents => ("kept events", "give it shorter windows, or raise max_kept_events"),
            Self::SearchSteps => ("search steps with no match", "give it shorter windows, or raise max_search_steps"),
            Self::Memory => {
                ("bytes of memory", "give it shorter windows, or raise max_memory, which all patterns share")
            }
            Self::HeldMemory => ("bytes of memory", "shorten the max delay, or raise max_memory, of which it has half"),
            Self::HeldEvents => ("held events", "shorten the max delay, or raise max_held_events"),
        }
    }
}
