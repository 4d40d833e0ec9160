//! How patterns are to be run: what reaches the engine when, and who does the work.

use std::{fmt, str::FromStr};

use cep_core::Span;

use super::VerifyError;

/// What an engine does about events that come out of order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Intake {
    /// It holds events back this long to sort them, and drops those that come later.
    MaxDelay(Span),
    /// It takes events as they come, and gives a late one the newest time seen.
    ArrivalOrder,
}

/// How events are shared among workers that each run every pattern. Their outputs are united.
///
/// It parses from and displays as `by:user`, `round-robin:4` or `slices:1h+10m`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Split {
    /// `by:FIELD`: a worker for each value of a field.
    By(String),
    /// `round-robin:N`: this many workers take turns.
    RoundRobin(u32),
    /// `slices:LENGTH+OVERLAP`: a worker for each stretch of time.
    Slices {
        /// A slice begins at each multiple of this since the Unix epoch.
        length: Span,
        /// How far it runs into the next.
        overlap: Span,
    },
}

/// How the patterns of one file take turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Schedule {
    /// Each runs at its own pace, so a match may reach the patterns that read it after later events.
    Concurrent,
    /// Each event goes to all patterns, in dependency order and then file order, before the next does.
    Priority,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Deployment {
    /// The lateness, and what is done about it.
    pub disorder: Option<(Span, Intake)>,
    pub split: Option<Split>,
    pub schedule: Option<Schedule>,
    pub consumes: bool,
}

impl Deployment {
    pub fn durations(&self) -> Vec<Span> {
        let mut spans = Vec::from_iter(self.disorder.map(|(lateness, _)| lateness));
        if let Some((_, Intake::MaxDelay(delay))) = self.disorder {
            spans.push(delay);
        }
        if let Some(Split::Slices { length, overlap }) = self.split {
            spans.extend([length, overlap]);
        }
        spans
    }

    /// Whether slices begin on a grid of this tick.
    pub fn admits(&self, tick: Span) -> bool {
        !matches!(self.split, Some(Split::Slices { length, .. }) if length.as_nanos() % tick.as_nanos() != 0)
    }

    /// Whether events can come too late for the engine, but not at times on this grid.
    pub fn hides_disorder(&self, tick: Span) -> bool {
        let Some((lateness, intake)) = self.disorder else { return false };
        let cured = if let Intake::MaxDelay(delay) = intake { delay } else { Span::ZERO };
        lateness > cured && lateness.as_nanos() / tick.as_nanos() == cured.as_nanos() / tick.as_nanos()
    }

    pub fn check(&self) -> Result<(), VerifyError> {
        let problem = match self.split {
            _ if self.durations().iter().any(|&span| span < Span::ZERO) => "a length of time must not be negative",
            Some(Split::RoundRobin(workers)) if !(1..=4096).contains(&workers) => "round robin needs 1 to 4096 workers",
            Some(Split::Slices { length: Span::ZERO, .. }) => "a slice must be longer than 0s",
            Some(Split::By(ref field)) if field == "time" => "to split by time, use slices",
            _ => return Ok(()),
        };
        Err(VerifyError::Setting(problem.to_owned()))
    }
}

impl FromStr for Split {
    type Err = VerifyError;

    fn from_str(text: &str) -> Result<Self, VerifyError> {
        let split = || match text.split_once(':')? {
            ("by", field) if !field.is_empty() => Some(Self::By(field.to_owned())),
            ("round-robin", workers) => Some(Self::RoundRobin(workers.parse().ok()?)),
            ("slices", spans) => {
                let (length, overlap) = spans.split_once('+').unwrap_or((spans, "0s"));
                Some(Self::Slices { length: length.parse().ok()?, overlap: overlap.parse().ok()? })
            }
            _ => None,
        };
        split().ok_or_else(|| {
            VerifyError::Setting(format!("`{text}` is not like by:user, round-robin:4 or slices:1h+10m"))
        })
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::By(field) => write!(f, "by:{field}"),
            Self::RoundRobin(workers) => write!(f, "round-robin:{workers}"),
            Self::Slices { length, overlap } => write!(f, "slices:{length}+{overlap}"),
        }
    }
}
