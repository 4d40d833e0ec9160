//! An axis of time, whose ticks fall on round times in UTC.

use std::ops::Range;

use jiff::{Timestamp, civil::date, tz::TimeZone};
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use portent::Time;

const SECOND: i64 = 1_000_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
/// The most ticks that leave room for their labels across a page.
const MOST_TICKS: i128 = 6;

/// For `ChartBuilder::build_cartesian_2d`.
#[derive(Clone, Debug)]
pub struct TimeAxis {
    times: Range<Time>,
    step: Step,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Nanos(i64),
    Months(i32),
}

impl TimeAxis {
    /// An axis from one time to another, which is a second long if they are the same.
    pub fn new(start: Time, end: Time) -> Self {
        let end = if end > start { end } else { start + portent::Span::from_secs(1) };
        let length = i128::from(end.as_nanos()) - i128::from(start.as_nanos());
        let fits = |step: i128| step * MOST_TICKS > length;
        let units: [(i64, &[i64]); 5] = [
            (SECOND / 1000, &[1, 2, 5, 10, 20, 50, 100, 200, 500]),
            (SECOND, &[1, 2, 5, 10, 15, 30]),
            (MINUTE, &[1, 2, 5, 10, 15, 30]),
            (HOUR, &[1, 2, 3, 6, 12]),
            (DAY, &[1, 2, 7, 14]),
        ];
        let mut even = units.into_iter().flat_map(|(unit, counts)| counts.iter().map(move |count| count * unit));
        let months = [1, 2, 3, 6, 12, 24, 60, 120, 240, 600].into_iter().find(|&n| fits(i128::from(28 * DAY) * n));
        let step =
            even.find(|&step| fits(step.into())).map_or(Step::Months(months.unwrap_or(1200) as i32), Step::Nanos);
        Self { times: start..end, step }
    }

    /// The round times on it.
    pub fn ticks(&self) -> Vec<Time> {
        let (start, end) = (self.times.start.as_nanos(), self.times.end.as_nanos());
        let nanos: Vec<i64> = match self.step {
            Step::Nanos(step) => {
                (start.div_euclid(step)..=end.div_euclid(step)).map(|n| n.saturating_mul(step)).collect()
            }
            Step::Months(step) => {
                let [first, last] = [self.times.start, self.times.end].map(|time| {
                    let day = TimeZone::UTC.to_datetime(timestamp(time));
                    (i32::from(day.year()) * 12 + i32::from(day.month()) - 1) / step
                });
                let start_of = |month: i32| {
                    let day = date((month / 12) as i16, (month % 12) as i8 + 1, 1);
                    i64::try_from(TimeZone::UTC.to_timestamp(day.into()).ok()?.as_nanosecond()).ok()
                };
                (first..=last).filter_map(|n| start_of(n * step)).collect()
            }
        };
        nanos.into_iter().filter(|&tick| tick >= start).map(Time::from_nanos).collect()
    }

    /// A tick in words: its year, and as much more as tells the ticks apart.
    pub fn label(&self, time: Time) -> String {
        let format = match self.step {
            Step::Months(12..) => "%Y",
            Step::Months(_) => "%Y-%m",
            Step::Nanos(DAY..) => "%Y-%m-%d",
            Step::Nanos(MINUTE..) => "%Y-%m-%d %H:%M",
            Step::Nanos(SECOND..) => "%Y-%m-%d %H:%M:%S",
            Step::Nanos(_) => "%H:%M:%S%.3f",
        };
        timestamp(time).strftime(format).to_string()
    }

    /// Where a time lies: 0 is the start, and 1 the end.
    pub fn share(&self, time: Time) -> f64 {
        (time - self.times.start).as_secs_f64() / (self.times.end - self.times.start).as_secs_f64()
    }
}

fn timestamp(time: Time) -> Timestamp {
    Timestamp::from_nanosecond(time.as_nanos().into()).expect("64 bits of nanoseconds are within its range")
}

impl Ranged for TimeAxis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = Time;

    fn map(&self, time: &Time, (left, right): (i32, i32)) -> i32 {
        left + (self.share(*time) * f64::from(right - left)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<Time> {
        if hint.max_num_points() == 0 { Vec::new() } else { self.ticks() }
    }

    fn range(&self) -> Range<Time> {
        self.times.clone()
    }
}

impl ValueFormatter<Time> for TimeAxis {
    fn format_ext(&self, time: &Time) -> String {
        self.label(*time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(start: &str, end: &str) -> Vec<String> {
        let axis = TimeAxis::new(start.parse().unwrap(), end.parse().unwrap());
        axis.ticks().into_iter().map(|tick| axis.label(tick)).collect()
    }

    #[test]
    fn ticks_are_round_and_name_their_year() {
        assert_eq!(
            labels("2020-12-01T10:07:13Z", "2020-12-01T11:48:00Z"),
            ["2020-12-01 10:30", "2020-12-01 11:00", "2020-12-01 11:30"]
        );
        assert_eq!(
            labels("2011-11-20T00:00:00Z", "2012-03-02T00:00:00Z"),
            ["2011-12", "2012-01", "2012-02", "2012-03"]
        );
        assert_eq!(labels("1992-01-10T00:00:00Z", "2008-06-01T00:00:00Z"), ["1995", "2000", "2005"]);
    }
}
