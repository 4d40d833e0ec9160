//! Reads a column of times in the notation that was settled for it.

use std::fmt;

use cep_core::{Time, TimeUnit};
use jiff::{
    SignedDuration, Timestamp,
    civil::{self, Date},
    fmt::strtime::BrokenDownTime,
    tz::{Offset, TimeZone},
};

use super::{DateOrder, Number, Stamp, Written, iso::IsoReader, tidy, time_of_day};
use crate::{error::quoted, formats::Cells};

const HOUR: i64 = 3_600_000_000_000;
/// Day zero of spreadsheets.
const SPREADSHEET_EPOCH: Date = civil::date(1899, 12, 30);

#[derive(Clone, Debug, PartialEq)]
pub enum Notation {
    /// A count of units since 1970. If the unit `is_guessed` from magnitudes, every row must bear it out.
    Count {
        unit: TimeUnit,
        is_guessed: bool,
    },
    Dates(DateOrder),
    Strptime(String),
    SpreadsheetDays,
    TimeOfDay,
}

#[derive(Clone, Debug)]
pub struct TimeReader {
    pub notation: Notation,
    zone: Option<TimeZone>,
    iso: IsoReader,
    /// The last time read in a zone, which tells the two halves of a repeated hour apart.
    pub previous: Time,
    /// Whether a time fell where the zone's clocks were changed.
    pub met_clock_change: bool,
}

/// A date, the nanoseconds since its midnight, and the offset if one was written.
type Local = (Date, Option<i64>, Option<Offset>);

impl TimeReader {
    pub fn new(notation: Notation, zone: Option<TimeZone>) -> Self {
        Self { notation, zone, iso: IsoReader::default(), previous: Time::MIN, met_clock_change: false }
    }

    /// Reads a time, or a date and the time of day from a second column. The error says why not.
    #[inline]
    pub fn read(&mut self, cell: &[u8], clock: Option<&[u8]>) -> Result<Time, String> {
        if let Notation::Count { .. } = self.notation
            && let Some(Number::Int(count)) = Number::plain(cell)
            && let Some(time) = self.of_count(count)
        {
            return Ok(time);
        }
        if let (Notation::Dates(_), None) = (&self.notation, clock)
            && let Some(time) = self.iso.read(cell, self.zone.is_none())
        {
            return Ok(time);
        }
        self.read_any(cell, clock)
    }

    /// Appends the times of cells, as far as they can be read.
    pub fn read_all(&mut self, cells: Cells<'_>, clocks: Option<Cells<'_>>, times: &mut Vec<Time>) {
        if let Some(clocks) = clocks {
            return times
                .extend(cells.zip(clocks).map_while(|(date, clock)| self.read(date.bytes, Some(clock.bytes)).ok()));
        }
        for cell in cells {
            let time = match Number::short_count(cell).and_then(|count| self.of_count(count)) {
                Some(time) => time,
                None if let Ok(time) = self.read(cell.bytes, None) => time,
                None => return,
            };
            times.push(time);
        }
    }

    #[inline(always)]
    fn of_count(&self, count: i64) -> Option<Time> {
        let Notation::Count { unit, is_guessed } = self.notation else { return None };
        unit.time(count).filter(|_| !is_guessed || TimeUnit::by_magnitude(count as f64) == unit)
    }

    fn read_any(&mut self, cell: &[u8], clock: Option<&[u8]>) -> Result<Time, String> {
        if let (Notation::Dates(order), None) = (&self.notation, clock)
            && let Some(local) = dated(cell, *order)
            && let Some(time) = self.instant(local)
        {
            return Ok(time);
        }
        // Some systems put a narrow space before "PM".
        let text = tidy(cell).replace(['\u{a0}', '\u{202f}'], " ");
        if text.is_empty() {
            return Err("the time is missing".into());
        }
        let out_of_range = || format!("{} is not between the years 1678 and 2261", quoted(&text));
        let unreadable = |what: &str| format!("{} is not {what}", quoted(&text));
        let mut clock = clock.map(tidy);
        let local = match &self.notation {
            Notation::Count { unit, is_guessed } => return count(&text, *unit, *is_guessed),
            Notation::Dates(order) => dated(text.as_bytes(), *order),
            Notation::TimeOfDay => {
                time_of_day(text.as_bytes()).map(|(nanos, zone)| (civil::date(1970, 1, 1), Some(nanos), zone))
            }
            Notation::SpreadsheetDays => number(&text).and_then(|days| spreadsheet_day(days.as_f64())),
            Notation::Strptime(format) => {
                // The format may be that of both columns, or of the date alone.
                let both =
                    clock.as_ref().and_then(|clock| BrokenDownTime::parse(format, format!("{text} {clock}")).ok());
                clock = clock.filter(|_| both.is_none());
                let parsed = both.map_or_else(|| BrokenDownTime::parse(format, &text), Ok);
                let parsed = parsed.map_err(|cause| unreadable(&format!("in the format {format:?} ({cause})")))?;
                if let Ok(zoned) = parsed.to_zoned_datetime().map(|zoned| zoned.timestamp()).or(parsed.to_timestamp()) {
                    return nanos(zoned).ok_or_else(out_of_range);
                }
                broken_down(parsed)
            }
        };
        let unknown = || unreadable("a valid time; if it is written in an unusual way, give that with --time-format");
        let (date, mut since_midnight, mut offset) = local.ok_or_else(unknown)?;
        if let Some(clock) = clock {
            let read = hour_or_time(&clock).ok_or_else(|| format!("{} is no hour or time of day", quoted(&clock)))?;
            (since_midnight, offset) = (Some(read.0), read.1.or(offset));
        }
        self.instant((date, since_midnight, offset)).ok_or_else(out_of_range)
    }

    fn instant(&mut self, (date, since_midnight, offset): Local) -> Option<Time> {
        let midnight = date.to_datetime(civil::Time::midnight());
        let since_midnight = since_midnight.unwrap_or(0);
        let (None, Some(zone)) = (offset, &self.zone) else {
            let midnight = nanos(offset.unwrap_or(Offset::UTC).to_timestamp(midnight).ok()?)?;
            return midnight.as_nanos().checked_add(since_midnight).map(Time::from_nanos);
        };
        let local = zone.to_ambiguous_timestamp(midnight.checked_add(SignedDuration::from_nanos(since_midnight)).ok()?);
        self.met_clock_change |= local.is_ambiguous();
        let (first, second) = (nanos(local.compatible().ok()?)?, nanos(local.later().ok()?)?);
        // When clocks go back an hour comes twice. A log is in the second one once it would otherwise run backwards.
        self.previous = if first < self.previous && self.previous <= second { second } else { first };
        Some(self.previous)
    }
}

fn dated(cell: &[u8], order: DateOrder) -> Option<Local> {
    let stamp = Stamp::parse(cell)?;
    Some((stamp.date(order)?, stamp.clock, stamp.offset))
}

fn nanos(timestamp: Timestamp) -> Option<Time> {
    timestamp.as_nanosecond().try_into().ok().map(Time::from_nanos)
}

fn number(text: &str) -> Option<Number> {
    let written = Written::parse(text)?;
    // `1,500` is refused: nothing tells what it counts.
    let is_unclear = written.is_ambiguous() && text.contains(',');
    written.likeliest().filter(|_| !is_unclear)
}

fn count(text: &str, unit: TimeUnit, is_guessed: bool) -> Result<Time, String> {
    let Some(number) = number(text) else {
        return Err(format!("{} is not a number, as the other times are", quoted(text)));
    };
    let time = match (number, text.split_once(['.', ','])) {
        (Number::Int(count), _) => unit.time(count),
        // A float would round the nanoseconds of today's times.
        (_, Some((whole, fraction))) if fraction.bytes().all(|byte| byte.is_ascii_digit()) => {
            let part = format!("{}0.{fraction}", if text.starts_with('-') { "-" } else { "" });
            let exact = whole.parse().ok().zip(part.parse().ok()).and_then(|(whole, part)| {
                unit.time(whole)?.as_nanos().checked_add(unit.time_f64(part)?.as_nanos()).map(Time::from_nanos)
            });
            exact.or_else(|| unit.time_f64(number.as_f64()))
        }
        (Number::Float(count), _) => unit.time_f64(count),
    };
    time.filter(|_| !is_guessed || TimeUnit::by_magnitude(number.as_f64()) == unit).ok_or_else(|| {
        let notation = Notation::Count { unit, is_guessed };
        format!("{} is out of range for {notation}; give the unit with --time-unit", quoted(text))
    })
}

fn spreadsheet_day(days: f64) -> Option<Local> {
    let millis = (days.abs() < 1e6).then(|| (days * 86_400_000.0).round() as i64)?;
    let date = SPREADSHEET_EPOCH.checked_add(SignedDuration::from_hours(millis.div_euclid(86_400_000) * 24)).ok()?;
    Some((date, Some(millis.rem_euclid(86_400_000) * 1_000_000), None))
}

fn broken_down(mut parsed: BrokenDownTime) -> Option<Local> {
    if parsed.to_date().is_err() {
        // As in C, what the format leaves out is the first of its kind.
        parsed.set_year(parsed.year().or(Some(1970))).ok()?;
        parsed.set_month(parsed.month().or(Some(1))).ok()?;
        parsed.set_day(parsed.day().or(Some(1))).ok()?;
    }
    let since_midnight = parsed.to_time().ok()?.duration_since(civil::Time::midnight()).as_nanos();
    Some((parsed.to_date().ok()?, since_midnight.try_into().ok(), parsed.offset()))
}

/// Reads `7`, `07:30`, `0730` or `073000`.
fn hour_or_time(text: &str) -> Option<(i64, Option<Offset>)> {
    let digits = text.strip_suffix(".0").unwrap_or(text);
    match (digits.parse::<u32>(), digits.len()) {
        (Ok(hour @ 0..=24), 1 | 2) => Some((i64::from(hour) * HOUR, None)),
        (Ok(_), 4 | 6) => Stamp::parse(format!("19700101{digits}").as_bytes())?.clock.map(|nanos| (nanos, None)),
        _ => time_of_day(text.as_bytes()),
    }
}

impl fmt::Display for Notation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Count { unit: TimeUnit::Seconds, .. } => "seconds since 1970",
            Self::Count { unit: TimeUnit::Millis, .. } => "milliseconds since 1970",
            Self::Count { unit: TimeUnit::Micros, .. } => "microseconds since 1970",
            Self::Count { unit: TimeUnit::Nanos, .. } => "nanoseconds since 1970",
            Self::Dates(DateOrder::Dmy) => "dates with the day first",
            Self::Dates(DateOrder::Mdy) => "dates with the month first",
            Self::Dates(DateOrder::Ymd) => "dates with the year first",
            Self::Strptime(format) => return write!(f, "dates in the format {format}"),
            Self::SpreadsheetDays => "a spreadsheet's day numbers",
            Self::TimeOfDay => "times of day",
        })
    }
}
