//! Where the training data ends.

use std::str::FromStr;

use anyhow::{Result, bail};
use jiff::civil::DateTime;
use portent::{Batch, Span, Time};

/// The first part of an input.
#[derive(Clone, Copy)]
pub enum TrainingPart {
    Percent(f64),
    First(Span),
    Before(Time),
    /// In the zone of the input's times.
    BeforeLocal(DateTime),
}

impl FromStr for TrainingPart {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let part = match text.strip_suffix('%') {
            Some(number) => number.parse().ok().filter(|&share| share > 0.0 && share < 100.0).map(Self::Percent),
            None if let Ok(share) = text.parse::<f64>() => {
                (share > 0.0 && share < 1.0).then_some(Self::Percent(100.0 * share))
            }
            None if let Ok(span) = text.parse() => (span > Span::ZERO).then_some(Self::First(span)),
            None if text.parse::<jiff::Timestamp>().is_ok() => text.parse().ok().map(Self::Before),
            None => text.parse().ok().map(Self::BeforeLocal),
        };
        part.ok_or(
            "expected a share between 0% and 100% such as 70%, a duration such as 73d, or a date such as 2024-03-01",
        )
    }
}

impl TrainingPart {
    /// The events to train on, and the rest, which is not empty. `zone` is that of times which name none.
    pub fn split(self, events: &Batch, zone: Option<&str>) -> Result<[Batch; 2]> {
        let (Some(&first), Some(&last)) = (events.times().first(), events.times().last()) else {
            bail!("the input has no events, so there is nothing to train on");
        };
        let before = |end: Time| events.times().partition_point(|&time| time < end);
        let cut = match self {
            Self::Percent(share) => (events.len() as f64 * share / 100.0) as usize,
            Self::First(span) => before(first + span),
            Self::Before(end) => before(end),
            Self::BeforeLocal(end) => {
                let nanos = cep_io::time_zone(zone.unwrap_or("UTC"))?.to_timestamp(end)?.as_nanosecond();
                before(Time::from_nanos(nanos.clamp(i64::MIN.into(), i64::MAX.into()) as i64))
            }
        };
        if cut == events.len() {
            bail!("--train leaves nothing to forecast: the input runs from {first} to {last}; give a shorter part");
        } else if cut == 0 {
            bail!("--train leaves nothing to train on: the input runs from {first} to {last}; give a longer part");
        }
        Ok([events.select(0..cut), events.select(cut..events.len())])
    }
}
