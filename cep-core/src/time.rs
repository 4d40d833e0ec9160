//! Instants and lengths of event time, both in 64-bit nanoseconds.

use std::{
    fmt,
    ops::{Add, Sub},
    str::FromStr,
    time::{Duration, SystemTime},
};

use jiff::{Timestamp, civil, tz::Offset};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const SECOND: i64 = 1_000_000_000;

/// Suffixes of written durations, longest unit first.
const SPAN_UNITS: [(&str, i64); 7] = [
    ("d", 86_400 * SECOND),
    ("h", 3_600 * SECOND),
    ("m", 60 * SECOND),
    ("s", SECOND),
    ("ms", 1_000_000),
    ("us", 1_000),
    ("ns", 1),
];

/// An instant: nanoseconds since 1970, which covers the years 1678 to 2261. Arithmetic saturates.
///
/// It displays in RFC 3339, UTC, and serialises that way in text formats.
///
/// ```
/// use cep_core::{Span, Time};
///
/// let start: Time = "2020-12-01T06:48:44Z".parse()?;
/// assert_eq!((start + "90s".parse::<Span>()?).to_string(), "2020-12-01T06:50:14Z");
/// # Ok::<(), cep_core::ParseTimeError>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

/// A signed length of time, written `500ms`, `5s`, `10m`, `2h` or `7d`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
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

/// Text that is not a time, a duration or a unit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct ParseTimeError {
    text: String,
    expected: &'static str,
}

impl ParseTimeError {
    fn new(text: &str, expected: &'static str) -> Self {
        Self { text: text.to_owned(), expected }
    }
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
    pub fn time(self, count: i64) -> Option<Time> {
        count.checked_mul(self.span().0).map(Time)
    }

    /// The instant a fractional number of units after the epoch, if it is in range.
    pub fn time_f64(self, count: f64) -> Option<Time> {
        // The shortest decimal that reads back as `count` is what the user wrote; its binary value is not.
        scale_decimal(&count.to_string(), self.span().0).map(|(nanos, _)| Time(nanos))
    }
}

/// Multiplies a plain decimal by `unit` exactly, and says whether nothing was cut off.
fn scale_decimal(decimal: &str, unit: i64) -> Option<(i64, bool)> {
    let (whole, fraction) = decimal.split_once('.').unwrap_or((decimal, ""));
    let fraction = fraction.get(..18).unwrap_or(fraction);
    let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
    let (scaled, divisor) = (digits.checked_mul(unit.into())?, 10_i128.pow(fraction.len() as u32));
    Some(((scaled / divisor).try_into().ok()?, scaled % divisor == 0))
}

impl Add<Span> for Time {
    type Output = Time;

    #[inline]
    fn add(self, span: Span) -> Time {
        Time(self.0.saturating_add(span.0))
    }
}

impl Sub<Span> for Time {
    type Output = Time;

    #[inline]
    fn sub(self, span: Span) -> Time {
        Time(self.0.saturating_sub(span.0))
    }
}

impl Sub for Time {
    type Output = Span;

    #[inline]
    fn sub(self, earlier: Time) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}

impl Add for Span {
    type Output = Span;

    #[inline]
    fn add(self, other: Span) -> Span {
        Span(self.0.saturating_add(other.0))
    }
}

impl Sub for Span {
    type Output = Span;

    #[inline]
    fn sub(self, other: Span) -> Span {
        Span(self.0.saturating_sub(other.0))
    }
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

impl FromStr for Time {
    type Err = ParseTimeError;

    /// Reads ISO 8601. A time with no offset is in UTC.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let timestamp = text
            .parse::<Timestamp>()
            .or_else(|_| Offset::UTC.to_timestamp(text.parse::<civil::DateTime>()?))
            .map_err(|_| ParseTimeError::new(text, "a time such as 2020-12-01T06:48:44Z"))?;
        let nanos = timestamp.as_nanosecond().try_into();
        nanos.map(Self).map_err(|_| ParseTimeError::new(text, "between the years 1678 and 2261"))
    }
}

impl FromStr for Span {
    type Err = ParseTimeError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (number, suffix) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
        let unit = SPAN_UNITS.iter().find(|(name, _)| *name == suffix);
        let (Some((_, unit)), true) = (unit, number.ends_with(|c: char| c.is_ascii_digit())) else {
            return Err(ParseTimeError::new(text, "a duration such as 500ms, 5s, 10m, 2h or 7d"));
        };
        match scale_decimal(number, *unit) {
            Some((nanos, true)) => Ok(Self(nanos)),
            _ => Err(ParseTimeError::new(text, "a whole number of nanoseconds under 292 years")),
        }
    }
}

impl FromStr for TimeUnit {
    type Err = ParseTimeError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "s" => Ok(Self::Seconds),
            "ms" => Ok(Self::Millis),
            "us" => Ok(Self::Micros),
            "ns" => Ok(Self::Nanos),
            _ => Err(ParseTimeError::new(text, "one of the units s, ms, us and ns")),
        }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.timestamp())
    }
}

impl fmt::Display for Span {
    /// Uses the longest unit that loses nothing, so the text parses back to the same span.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match SPAN_UNITS.iter().find(|(_, unit)| self.0 != 0 && self.0 % unit == 0) {
            Some((suffix, unit)) => write!(f, "{}{suffix}", self.0 / unit),
            None => f.write_str("0s"),
        }
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { serializer.serialize_i64(self.0) }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
        } else {
            i64::deserialize(deserializer).map(Self)
        }
    }
}
