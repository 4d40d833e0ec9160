//! Where windows begin and end.

use std::fmt;

use jiff::{Timestamp, civil::Date, tz::TimeZone};

use crate::{Span, Text, Time, Value, expr::write_literal};

/// How a key's events are cut into windows.
#[derive(Clone, Debug, PartialEq)]
pub enum Windowing {
    /// `every 10m length 1h`: from each multiple of `hop` since the epoch, up to but not including `length` later.
    Every {
        /// More than zero.
        hop: Span,
        /// More than zero.
        length: Span,
    },
    /// `every 1d in "Europe/Paris"`: from each of a zone's midnights to the next.
    Days(Zone),
    /// `gap 30m`: runs of events at most this far apart.
    Sessions(Span),
}

/// A time zone, and the name that it was found by.
#[derive(Clone, Debug, PartialEq)]
pub struct Zone(Text, TimeZone);

impl Zone {
    /// The zone with a name such as `Europe/Paris`.
    pub fn named(name: &str) -> Option<Self> {
        TimeZone::get(name).ok().map(|zone| Self(name.into(), zone))
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.0
    }

    /// The first instants of the day that holds a time, and of the next.
    fn day_of(&self, time: Time) -> (Time, Time) {
        let first_instant = |date: Date| {
            let start = date.to_zoned_datetime(self.1.clone()).and_then(|midnight| midnight.start_of_day());
            clamped(start.map_or(Timestamp::MAX, |start| start.timestamp()).as_nanosecond())
        };
        let date = self.1.to_datetime(time.timestamp()).date();
        let later = |days: i64| first_instant(date.saturating_add(jiff::Span::new().days(days)));
        // Where clocks go back across midnight, the next day has begun already.
        if later(1) <= time && time != Time::MAX { (later(1), later(2)) } else { (later(0), later(1)) }
    }
}

fn clamped(nanos: i128) -> Time {
    Time::from_nanos(nanos.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
}

/// The first instant after `time` that is `offset` past a multiple of `hop`.
fn next_after(time: Time, hop: Span, offset: Span) -> Time {
    let [time, hop, offset] = [time.as_nanos(), hop.as_nanos().max(1), offset.as_nanos()].map(i128::from);
    clamped(time + hop - (time - offset).rem_euclid(hop))
}

impl Windowing {
    /// Whether windows end at fixed times, and so close before the events of that time.
    pub fn is_fixed(&self) -> bool {
        !matches!(self, Self::Sessions(_))
    }

    /// Whether an event can be in several windows.
    pub fn overlaps(&self) -> bool {
        matches!(self, Self::Every { hop, length } if length > hop)
    }

    /// The first end of a fixed window after a time.
    pub fn end_after(&self, time: Time) -> Time {
        match self {
            Self::Every { hop, length } => next_after(time, *hop, *length),
            Self::Days(zone) => zone.day_of(time).1,
            Self::Sessions(_) => Time::MAX,
        }
    }

    /// The first time after this one at which a fixed window begins or ends.
    pub fn bound_after(&self, time: Time) -> Time {
        let next_start =
            if let Self::Every { hop, .. } = self { next_after(time, *hop, Span::ZERO) } else { Time::MAX };
        next_start.min(self.end_after(time))
    }

    /// The start of the fixed window that has this end.
    pub fn start_of(&self, end: Time) -> Option<Time> {
        match self {
            Self::Every { length, .. } => Some(end - *length),
            Self::Days(zone) => Some(zone.day_of(end - Span::from_nanos(1)).0),
            Self::Sessions(_) => None,
        }
    }
}

impl fmt::Display for Windowing {
    /// As its clause is written.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Every { hop, length } if hop == length => write!(f, "every {hop}"),
            Self::Every { hop, length } => write!(f, "every {hop} length {length}"),
            Self::Days(zone) => {
                f.write_str("every 1d in ").and_then(|()| write_literal(f, &Value::Text(zone.0.clone())))
            }
            Self::Sessions(gap) => write!(f, "gap {gap}"),
        }
    }
}

#[test]
fn a_day_begins_when_its_zone_says() {
    let bounds = |zone: &str, time: &str| {
        let days = Windowing::Days(Zone::named(zone).unwrap());
        let end = days.end_after(time.parse().unwrap());
        [days.start_of(end).unwrap(), end].map(|bound| bound.to_string())
    };
    // Midnight is skipped, and then the hour before it comes twice.
    assert_eq!(bounds("America/Sao_Paulo", "2017-10-15T12:00:00Z"), ["2017-10-15T03:00:00Z", "2017-10-16T02:00:00Z"]);
    assert_eq!(bounds("America/Sao_Paulo", "2018-02-18T02:30:00Z"), ["2018-02-17T02:00:00Z", "2018-02-18T03:00:00Z"]);
    // The 30th never came.
    assert_eq!(bounds("Pacific/Apia", "2011-12-30T09:00:00Z"), ["2011-12-29T10:00:00Z", "2011-12-30T10:00:00Z"]);
}
