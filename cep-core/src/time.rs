//! Instants and lengths of event time, both in 64-bit nanoseconds.

mod notation;

use std::{
    ops::{Add, Sub},
    time::{Duration, SystemTime},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::notation::ParseTimeError;

const SECOND: i64 = 1_000_000_000;

/// An instant: nanoseconds since 1970, which covers the years 1678 to 2261. Arithmetic saturates.
///
/// It displays in RFC 3339, UTC, and serialises that way in text formats.
///
/// ```
/// # use cep_core::{Span, Time};
/// let start: Time = "2020-12-01T06:48:44Z".parse()?;
/// assert_eq!((start + "90s".parse::<Span>()?).to_string(), "2020-12-01T06:50:14Z");
/// # Ok::<(), cep_core::ParseTimeError>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

/// A signed length of time, written `500ms`, `5s`, `10m`, `2h` or `7d`.
///
/// It displays that way and serialises that way in text formats, where a number is read as seconds.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span(i64);

/// What a numeric time counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TimeUnit {
    /// Seconds.
    Seconds,
    /// Milliseconds.
    Millis,
    /// Microseconds.
    Micros,
    /// Nanoseconds.
    Nanos,
}

impl Time {
    /// The earliest instant.
    pub const MIN: Self = Self(i64::MIN);
    /// The latest instant.
    pub const MAX: Self = Self(i64::MAX);

    /// The instant this many nanoseconds after the epoch.
    #[inline]
    pub const fn from_nanos(nanos: i64) -> Self {
        Self(nanos)
    }

    /// The instant this many milliseconds after the epoch.
    #[inline]
    pub const fn from_millis(millis: i64) -> Self {
        Self(Span::from_millis(millis).0)
    }

    /// The instant this many seconds after the epoch.
    #[inline]
    pub const fn from_secs(secs: i64) -> Self {
        Self(Span::from_secs(secs).0)
    }

    /// Nanoseconds since the epoch.
    #[inline]
    pub const fn as_nanos(self) -> i64 {
        self.0
    }

    pub(crate) fn timestamp(self) -> Timestamp {
        // Every i64 of nanoseconds is far inside jiff's range.
        Timestamp::from_nanosecond(self.0.into()).unwrap_or_default()
    }
}

impl Span {
    /// No time at all.
    pub const ZERO: Self = Self(0);
    /// The longest span, about 292 years.
    pub const MAX: Self = Self(i64::MAX);

    /// This many nanoseconds.
    #[inline]
    pub const fn from_nanos(nanos: i64) -> Self {
        Self(nanos)
    }

    /// This many milliseconds.
    #[inline]
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis.saturating_mul(1_000_000))
    }

    /// This many seconds.
    #[inline]
    pub const fn from_secs(secs: i64) -> Self {
        Self(secs.saturating_mul(SECOND))
    }

    /// This many minutes.
    pub const fn from_mins(mins: i64) -> Self {
        Self(mins.saturating_mul(60 * SECOND))
    }

    /// This many hours.
    pub const fn from_hours(hours: i64) -> Self {
        Self(hours.saturating_mul(3_600 * SECOND))
    }

    /// This many times 24 hours.
    pub const fn from_days(days: i64) -> Self {
        Self(days.saturating_mul(86_400 * SECOND))
    }

    /// As long a real time, for example to sleep for. It is zero if this is negative.
    pub fn to_duration(self) -> Duration {
        Duration::from_nanos(self.0.max(0).unsigned_abs())
    }

    /// The length in nanoseconds.
    #[inline]
    pub const fn as_nanos(self) -> i64 {
        self.0
    }

    /// The length in seconds.
    #[inline]
    pub fn as_secs_f64(self) -> f64 {
        self.0 as f64 / SECOND as f64
    }
}

impl TimeUnit {
    /// Seconds, unless the number is so large that it must be a finer epoch time.
    #[doc(hidden)]
    pub fn by_magnitude(number: f64) -> Self {
        match number.abs() {
            n if n < 1e11 => Self::Seconds,
            n if n < 1e14 => Self::Millis,
            n if n < 1e17 => Self::Micros,
            _ => Self::Nanos,
        }
    }

    /// The length of one unit.
    #[inline]
    pub const fn span(self) -> Span {
        Span(match self {
            Self::Seconds => SECOND,
            Self::Millis => 1_000_000,
            Self::Micros => 1_000,
            Self::Nanos => 1,
        })
    }

    /// The instant `count` units after the epoch, if it is in range.
    #[inline]
    #[doc(hidden)]
    pub fn time(self, count: i64) -> Option<Time> {
        count.checked_mul(self.span().0).map(Time)
    }
}

macro_rules! saturating {
    ($($left:ident, $operator:ident::$method:ident as $saturating:ident, $right:ident => $output:ident;)*) => {$(
        impl $operator<$right> for $left {
            type Output = $output;

            #[inline]
            fn $method(self, other: $right) -> $output {
                $output(self.0.$saturating(other.0))
            }
        }
    )*};
}

saturating! {
    Time, Add::add as saturating_add, Span => Time;
    Time, Sub::sub as saturating_sub, Span => Time;
    Time, Sub::sub as saturating_sub, Time => Span;
    Span, Add::add as saturating_add, Span => Span;
    Span, Sub::sub as saturating_sub, Span => Span;
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        duration.as_nanos().try_into().map_or(Self::MAX, Self)
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        match time.duration_since(SystemTime::UNIX_EPOCH) {
            Ok(after) => Self(0) + Span::from(after),
            Err(before) => Self(0) - Span::from(before.duration()),
        }
    }
}

impl From<Time> for SystemTime {
    fn from(time: Time) -> Self {
        let distance = Duration::from_nanos(time.0.unsigned_abs());
        if time.0 < 0 { Self::UNIX_EPOCH - distance } else { Self::UNIX_EPOCH + distance }
    }
}
