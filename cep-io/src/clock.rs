//! A stream's clock, which one wrong time must not move.

use std::time::SystemTime;

use cep_core::{Span, Time};

use crate::{ErrorKind, ReadError, ReadOptions};

/// A clock that is this far ahead is wrong, and not merely in need of setting.
const TOLERANCE: Span = Span::from_secs(3600);

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    /// The time of the newest event, leaps aside. It is the start of time before the first.
    pub newest: Time,
    /// The time of the last event, if that was a leap.
    leap: Option<Time>,
    max_jump: Span,
    /// No time up to this is in the future.
    horizon: Time,
}

impl Default for Clock {
    fn default() -> Self {
        Self { newest: Time::MIN, leap: None, max_jump: Span::MAX, horizon: Time::MAX }
    }
}

/// Whether a stream's clock at this time is well beyond the real one.
pub fn is_in_future(time: Time) -> bool {
    time > Time::from(SystemTime::now()) + TOLERANCE
}

impl Clock {
    /// A wrong time harms only a stream, since a file that stands alone is sorted.
    pub fn new(options: &ReadOptions, is_stream: bool) -> Self {
        let is_guarded = is_stream && options.max_jump != Some(Span::MAX);
        let horizon = if is_guarded { Time::MIN } else { Time::MAX };
        Self { max_jump: options.max_jump.unwrap_or(Span::MAX), horizon, ..Self::default() }
    }

    /// Whether a time needs no [`check`](Self::check), and [`advance`](Self::advance) would simply take it.
    /// The stream is `known` to have come at least so far.
    #[inline]
    pub fn is_plain(&self, time: Time, known: Time) -> bool {
        time <= self.horizon && self.leap.is_none() && !self.is_leap(time, known)
    }

    #[inline]
    fn is_leap(&self, time: Time, known: Time) -> bool {
        let from = self.newest.max(known);
        self.max_jump != Span::MAX && from != Time::MIN && time > from + self.max_jump
    }

    /// Refuses a time that would take the clock from the past into the future.
    #[inline]
    pub fn check(&mut self, time: Time, known: Time) -> Result<(), ReadError> {
        if time <= self.horizon { Ok(()) } else { self.check_against_now(time, self.newest.max(known)) }
    }

    #[cold]
    fn check_against_now(&mut self, time: Time, from: Time) -> Result<(), ReadError> {
        let now = Time::from(SystemTime::now());
        self.horizon = if from > now + TOLERANCE { Time::MAX } else { now.max(from) + TOLERANCE };
        if time <= self.horizon || from == Time::MIN {
            return Ok(());
        }
        let reason = format!(
            "the event at {time} is in the future, and would make the events after {from} late; \
             mend its clock or --time-zone, or allow it with --max-jump none"
        );
        Err(ReadError::new(ErrorKind::BadRow, reason))
    }

    pub fn advance_past(&mut self, times: &[Time]) {
        match self.max_jump {
            Span::MAX => self.newest = times.iter().copied().fold(self.newest, Time::max),
            _ => times.iter().for_each(|&time| self.advance(time, Time::MIN)),
        }
    }

    /// Moves on to an event. A leap counts only once the next event bears it out, as in the engine.
    #[inline]
    pub fn advance(&mut self, time: Time, known: Time) {
        if let Some(leap) = self.leap.take().filter(|&leap| leap - time < time - self.newest.max(known)) {
            self.newest = leap;
        }
        if self.is_leap(time, known) {
            self.leap = Some(time);
        } else {
            self.newest = self.newest.max(time);
        }
    }
}
