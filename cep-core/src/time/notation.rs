//! Times and spans as text and as decimal numbers.

use std::{fmt, str::FromStr};

use jiff::{Timestamp, civil, tz::Offset};

use super::{SECOND, Span, Time, TimeUnit};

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

/// Text that is not a time, a duration or a unit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct ParseTimeError {
    text: String,
    expected: &'static str,
}

impl ParseTimeError {
    pub(crate) fn new(text: &str, expected: &'static str) -> Self {
        Self { text: text.to_owned(), expected }
    }
}

impl TimeUnit {
    /// The instant a fractional number of units after the epoch, if it is in range.
    #[doc(hidden)]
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
        match f.width().or(f.precision()) {
            None => fmt::Display::fmt(&self.timestamp(), f),
            Some(_) => f.pad(&self.timestamp().to_string()),
        }
    }
}

impl fmt::Display for Span {
    /// Uses the longest unit that loses nothing, so the text parses back to the same span.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match SPAN_UNITS.iter().find(|(_, unit)| self.0 != 0 && self.0 % unit == 0) {
            Some((suffix, unit)) => f.pad(&format!("{}{suffix}", self.0 / unit)),
            None => f.pad("0s"),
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
