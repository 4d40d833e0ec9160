//! Dates and times of day as people and programs write them.
//!
//! One scanner reads them all, so that a column may drop its seconds or its zone from one row to the next.

use jiff::{
    civil::{Date, ISOWeekDate, Weekday},
    tz::Offset,
};

use super::Zone;

const SECOND: i64 = 1_000_000_000;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// Stands in for a year that is not written, and has every day.
const LEAP_YEAR: u32 = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

impl DateOrder {
    pub const ALL: [Self; 3] = [Self::Dmy, Self::Mdy, Self::Ymd];
}

/// A written date, with perhaps a time of day and a zone.
#[derive(Clone, Copy, Debug)]
pub struct WrittenTime<'a> {
    /// The three numbers of the date, each with its count of digits. A year that is not written has none.
    parts: [(u32, usize); 3],
    /// Their order, if the way of writing shows it.
    pub order: Option<DateOrder>,
    pub separator: u8,
    /// Nanoseconds since midnight.
    pub clock: Option<i64>,
    pub zone: Option<Zone<'a>>,
}

impl<'a> WrittenTime<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut scan = Scanner(match bytes.trim_ascii() {
            [b'[', inner @ .., b']'] | inner => inner,
        });
        if scan.name(&WEEKDAYS).is_some() {
            scan.skip(b" ,.");
        }
        let (mut written_time, is_compact) = scan.date()?;
        if written_time.clock.is_none() && !scan.0.is_empty() {
            scan.skip(b" ,T_:-");
            scan.eat_word("at");
            scan.skip(b" ");
            written_time.clock = Some(scan.clock(is_compact)?);
            written_time.zone = scan.zone();
        }
        // A zone's name in brackets only repeats the offset.
        let is_annotation =
            written_time.zone.is_some() && matches!(scan.0.trim_ascii(), [b'[', .., b']'] | [b'(', .., b')']);
        (scan.0.is_empty() || is_annotation).then_some(written_time)
    }

    /// The date, if it is one with its numbers in this order.
    pub fn date(&self, order: DateOrder) -> Option<Date> {
        let [a, b, c] = self.parts;
        let (year, month, day) = match self.order.unwrap_or(order) {
            DateOrder::Dmy => (c, b, a),
            // Nobody writes the month first with dots.
            DateOrder::Mdy if self.order.is_none() && self.separator == b'.' => return None,
            DateOrder::Mdy => (c, a, b),
            DateOrder::Ymd if self.order.is_none() && [a.1, b.1, c.1] != [2; 3] => return None,
            DateOrder::Ymd => (a, b, c),
        };
        let year = match year {
            (year @ 0..69, 2) => 2000 + year,
            (year, 2) => 1900 + year,
            (year, 4) => year,
            (_, 0) => LEAP_YEAR,
            _ => return None,
        };
        Date::new(year.try_into().ok()?, month.0.try_into().ok()?, day.0.try_into().ok()?).ok()
    }

    pub fn lacks_year(&self) -> bool {
        self.parts[2].1 == 0
    }

    /// Whether it could hardly be anything else, such as a version number.
    pub fn is_distinct(&self) -> bool {
        self.separator != 0 && (self.clock.is_some() || self.parts.iter().any(|part| part.1 == 4))
    }

    /// The strptime format that reads `text`, which this was parsed from, in an order.
    pub fn format(&self, text: &str, order: DateOrder) -> String {
        let year = if self.parts[2].1 == 4 { "%Y" } else { "%y" };
        let lower = text.to_ascii_lowercase();
        let has_meridiem = lower.ends_with("am") || lower.ends_with("pm");
        let date = match order {
            DateOrder::Dmy => ["%d", "%m", year],
            DateOrder::Mdy => ["%m", "%d", year],
            DateOrder::Ymd => [year, "%m", "%d"],
        };
        let date = date.into_iter().take(3 - usize::from(self.lacks_year()));
        let mut fields = date.chain([if has_meridiem { "%I" } else { "%H" }, "%M", "%S", "%f"]);
        let body = if has_meridiem { &text[..text.len() - 2] } else { text };
        let runs = body.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        let format: String = runs
            .map(|run| if run[0].is_ascii_digit() { fields.next() } else { str::from_utf8(run).ok() }.unwrap_or(""))
            .collect();
        format + if has_meridiem { "%p" } else { "" }
    }
}

/// Reads `18:00`, `18.00.00` or `6:00:05.25 pm` as nanoseconds since midnight, with the zone if there is one.
pub fn time_of_day(bytes: &[u8]) -> Option<(i64, Option<Zone<'_>>)> {
    let mut scan = Scanner(bytes.trim_ascii());
    let read = scan.clock(false).map(|nanos| (nanos, scan.zone())).filter(|_| scan.0.is_empty());
    // Access, Excel and pandas put their day zero before a time of day.
    let is_day_zero =
        |date: Date| matches!((date.year(), date.month(), date.day()), (1899, 12, 30 | 31) | (1900, 1, 1));
    read.or_else(|| {
        let written_time = WrittenTime::parse(bytes)
            .filter(|it| DateOrder::ALL.iter().filter_map(|&order| it.date(order)).any(is_day_zero))?;
        Some((written_time.clock?, written_time.zone))
    })
}

#[derive(Clone, Copy)]
struct Scanner<'a>(&'a [u8]);

impl<'a> Scanner<'a> {
    /// Reads a date, and says whether it had no separators. `ctime` puts the time of day inside it.
    fn date(&mut self) -> Option<(WrittenTime<'a>, bool)> {
        let written_time = |parts, order, separator| WrittenTime { parts, order, separator, clock: None, zone: None };
        let (first, month_leads) = self.date_part(8)?;
        if first.1 == 8 {
            let parts = [(first.0 / 10_000, 4), (first.0 / 100 % 100, 2), (first.0 % 100, 2)];
            return Some((written_time(parts, Some(DateOrder::Ymd), 0), true));
        }
        let separator = *self.skip(b"-/. ").first()?;
        if first.1 == 4 && self.eat(b"W") {
            let week = self.digits(2)?.0 as i8;
            let weekday = if self.eat(b"-") { self.digits(1)?.0 as i8 } else { 1 };
            let date =
                ISOWeekDate::new(first.0 as i16, week, Weekday::from_monday_one_offset(weekday).ok()?).ok()?.date();
            let parts = [(date.year() as u32, 4), (date.month() as u32, 2), (date.day() as u32, 2)];
            return Some((written_time(parts, Some(DateOrder::Ymd), separator), false));
        }
        let (second, month_follows) = self.date_part(2)?;
        let gap = Some(self.skip(b"-/., ")).filter(|gap| !gap.is_empty())?;
        let (mut clock, mut zone) = (None, None);
        if gap.ends_with(b" ") && first.1 < 4 && self.0.iter().take(3).any(|&byte| byte == b':') {
            (clock, zone) = (Some(self.clock(false)?), self.zone());
            self.skip(b" ");
        }
        let third = self.digits(4).or(clock.map(|_| (0, 0)))?;
        let order = match first.1 {
            4 => Some(DateOrder::Ymd),
            _ if month_leads => Some(DateOrder::Mdy),
            _ if month_follows => Some(DateOrder::Dmy),
            _ => None,
        };
        let is_spaced_digits = separator == b' ' && !month_leads && !month_follows;
        (!is_spaced_digits)
            .then_some((WrittenTime { clock, zone, ..written_time([first, second, third], order, separator) }, false))
    }

    /// A number or a month, and whether it was a month's name.
    fn date_part(&mut self, most_digits: usize) -> Option<((u32, usize), bool)> {
        let Some(number) = self.digits(most_digits) else { return Some(((self.name(&MONTHS)? + 1, 2), true)) };
        if self.0.first().is_some_and(u8::is_ascii_lowercase) {
            let _ = ["st", "nd", "rd", "th"].iter().any(|ordinal| self.eat_word(ordinal));
        }
        Some((number, false))
    }

    fn clock(&mut self, is_compact: bool) -> Option<i64> {
        let (mut hour, digits) = self.digits(2)?;
        let minute = self.sixtieth(is_compact);
        let second = minute.and_then(|_| self.sixtieth(is_compact));
        let mut nanos = 0;
        if second.is_some() && self.eat(b".,:") {
            let (fraction, digits) = self.digits(9)?;
            nanos = i64::from(fraction) * 10_i64.pow(9 - digits as u32);
            self.skip(b"0123456789");
        }
        let mut ahead = *self;
        ahead.skip(b" ");
        let meridiem = ["am", "pm"].iter().position(|word| ahead.eat_word(word));
        if let Some(half) = meridiem.filter(|_| (1..=12).contains(&hour)) {
            (*self, hour) = (ahead, hour % 12 + 12 * half as u32);
        }
        let minute =
            minute.or((meridiem.is_some() || is_compact && digits == 2).then_some(0)).filter(|&minute| minute < 60)?;
        // A leap second counts as the second before it.
        let second = second.map_or(Some(0), |second| (second <= 60).then_some(second.min(59)))?;
        let since_midnight = i64::from((hour * 60 + minute) * 60 + second) * SECOND + nanos;
        (since_midnight <= 86_400 * SECOND).then_some(since_midnight)
    }

    /// Two digits after a colon or a dot.
    fn sixtieth(&mut self, is_compact: bool) -> Option<u32> {
        let mut ahead = *self;
        let (number, 2) = (ahead.eat(b":.") || is_compact).then(|| ahead.digits(2))?? else { return None };
        *self = ahead;
        Some(number)
    }

    fn zone(&mut self) -> Option<Zone<'a>> {
        let mut ahead = *self;
        ahead.skip(b" ");
        let is_bracketed = ahead.eat(b"[");
        let is_place = ahead.0.iter().find(|byte| !byte.is_ascii_alphabetic()) == Some(&b'/');
        let is_in_place = |byte: &&u8| byte.is_ascii_alphanumeric() || b"/_+-".contains(byte);
        let name = if is_place { ahead.take(ahead.0.iter().take_while(is_in_place).count()) } else { ahead.word() };
        let is_utc = ["z", "utc", "gmt"].iter().any(|utc| name.eq_ignore_ascii_case(utc.as_bytes()));
        let sign = if ahead.0.starts_with(b"-") { -1 } else { 1 };
        let zone = if ahead.eat(b"+-") {
            let (hours, minutes) = (ahead.digits(2)?.0, ahead.sixtieth(true).unwrap_or(0));
            // Go writes the abbreviation after the offset.
            let mut after = ahead;
            if !after.skip(b" ").is_empty() && !after.word().is_empty() {
                ahead = after;
            }
            let seconds =
                (minutes < 60 && (is_utc || name.is_empty())).then_some((hours * 60 + minutes) as i32 * 60)?;
            Zone::Offset(Offset::from_seconds(sign * seconds).ok()?)
        } else if is_utc {
            Zone::Offset(Offset::UTC)
        } else {
            let is_abbreviation = (3..=5).contains(&name.len()) && name.iter().all(u8::is_ascii_uppercase);
            Zone::Named(str::from_utf8(name).ok().filter(|_| is_place || is_abbreviation)?)
        };
        (!is_bracketed || ahead.eat(b"]")).then(|| *self = ahead)?;
        Some(zone)
    }

    /// The index of the name that comes next, whole or cut to three letters or more.
    fn name(&mut self, names: &[&str]) -> Option<u32> {
        let mut ahead = *self;
        let word = Some(ahead.word()).filter(|word| word.len() >= 3)?;
        let starts =
            |name: &&str| name.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        let index = names.iter().position(starts)?;
        *self = ahead;
        Some(index as u32)
    }

    #[inline]
    fn digits(&mut self, most: usize) -> Option<(u32, usize)> {
        let digits = self.take(self.0.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count());
        let number = digits.iter().fold(0, |number, digit| number * 10 + u32::from(digit - b'0'));
        (!digits.is_empty()).then_some((number, digits.len()))
    }

    fn word(&mut self) -> &'a [u8] {
        self.take(self.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count())
    }

    fn eat_word(&mut self, word: &str) -> bool {
        let mut ahead = *self;
        let found = ahead.word().eq_ignore_ascii_case(word.as_bytes());
        if found {
            *self = ahead;
        }
        found
    }

    #[inline]
    fn eat<const N: usize>(&mut self, any_of: &[u8; N]) -> bool {
        !self.take(self.0.first().is_some_and(|byte| any_of.iter().any(|one| one == byte)).into()).is_empty()
    }

    #[inline]
    fn skip<const N: usize>(&mut self, any_of: &[u8; N]) -> &'a [u8] {
        self.take(self.0.iter().take_while(|byte| any_of.iter().any(|one| one == *byte)).count())
    }

    #[inline]
    fn take(&mut self, len: usize) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(len);
        taken
    }
}
