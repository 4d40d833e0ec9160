//! Says which partial matches a pattern's window still admits.

use cep_core::Time;
use serde::{Deserialize, Serialize};

use crate::automaton::{Pattern, Window};

/// Where a partial match began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Start {
    pub time: Time,
    pub seq: u64,
}

/// The earliest start from which a partial match can still be reported.
#[derive(Clone, Copy, Debug)]
pub struct Horizon(pub Start);

impl Horizon {
    #[inline]
    pub fn admits(self, start: Start) -> bool {
        (start.time >= self.0.time) & (start.seq >= self.0.seq)
    }
}

/// A window in both its units. In the one that the pattern does not use, it is as long as can be.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    nanoseconds: u64,
    events: u64,
}

impl Extent {
    pub(super) fn of(pattern: &Pattern) -> Self {
        Self {
            nanoseconds: pattern.time_window().map_or(u64::MAX, |window| window.as_nanos().unsigned_abs()),
            events: if let Some(Window::Events(count)) = pattern.window { count } else { u64::MAX },
        }
    }

    /// The starts from which a match could take the event numbered `seq` at `time`, given that
    /// `report` has ruled out starts up to `floor`.
    #[inline]
    pub fn horizon(self, time: Time, seq: u64, floor: u64) -> Horizon {
        // Counting from the earliest time makes the subtraction unsigned, which saturates in two instructions.
        let since_min = time.as_nanos().wrapping_sub(i64::MIN) as u64;
        let time = Time::from_nanos(i64::MIN.wrapping_add_unsigned(since_min.saturating_sub(self.nanoseconds)));
        Horizon(Start { time, seq: seq.saturating_sub(self.events).max(floor).wrapping_add(1) })
    }

    #[inline]
    pub fn counts_events(self) -> bool {
        self.events != u64::MAX
    }
}
