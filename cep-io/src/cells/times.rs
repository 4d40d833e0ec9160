//! Reads a column of times in the notation that was settled for it.

use std::{fmt, ops::Range};

use cep_core::{Column, ColumnView, Span, Time, TimeUnit, Value};
use jiff::{
    SignedDuration,
    civil::{self, Date},
};

use super::{
    Calendar, CellForm, Content, DateOrder, Local, Number, StridedCells, WrittenNumber, WrittenTime, Zone,
    iso::IsoReader, local, strptime, time_of_day,
};
use crate::error::quoted;

const HOUR: i64 = 3_600_000_000_000;
const DAY: i64 = 24 * HOUR;
/// Day zero of spreadsheets.
const SPREADSHEET_EPOCH: Date = civil::date(1899, 12, 30);
const EPOCH: Date = civil::date(1970, 1, 1);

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
    pub calendar: Calendar,
    /// Whether typed times are a clock's readings, which the zone has yet to be applied to.
    pub is_local: bool,
    /// The most digits in a second column of numbers: 2 for hours, 4 for `HHMM` and 6 for `HHMMSS`.
    pub clock_digits: usize,
    pub iso: IsoReader,
}

impl TimeReader {
    pub fn new(notation: Notation, calendar: Calendar) -> Self {
        Self { notation, calendar, is_local: false, clock_digits: 2, iso: IsoReader::default() }
    }

    /// Reads a time, or a date and the time of day from a second column. The error says why not.
    #[inline]
    pub fn read(&mut self, cell: Content<'_>, clock: Option<Content<'_>>) -> Result<Time, String> {
        let time = match (cell, &self.notation, clock) {
            (Content::Written(bytes, _), Notation::Count { .. }, _) => match Number::plain(bytes) {
                Some(Number::Int(count)) => self.of_count(count),
                _ => None,
            },
            (Content::Written(bytes, _), Notation::Dates(_), None) => {
                self.iso.read(bytes, self.calendar.zone.is_none())
            }
            (Content::Typed(&Value::Int(count)), ..) => self.of_count(count),
            (Content::Typed(&Value::Time(time)), _, None) if !self.is_local => Some(time),
            _ => None,
        };
        time.map_or_else(|| self.read_any(cell, clock), Ok)
    }

    /// Appends the times of cells, as far as they can be read.
    pub fn read_all(&mut self, cells: StridedCells<'_>, clocks: Option<StridedCells<'_>>, times: &mut Vec<Time>) {
        let bare = |bytes| Content::Written(bytes, CellForm::Bare);
        if let Some(clocks) = clocks {
            let both = cells.zip(clocks);
            return times
                .extend(both.map_while(|(date, clock)| self.read(bare(date.bytes), Some(bare(clock.bytes))).ok()));
        }
        for cell in cells {
            let time = match Number::short_count(cell).and_then(|count| self.of_count(count)) {
                Some(time) => time,
                None if let Ok(time) = self.read(bare(cell.bytes), None) => time,
                None => return,
            };
            times.push(time);
        }
    }

    /// Appends the times in some rows of a typed column, if none of them needs working out.
    pub fn read_typed(&self, column: &Column, rows: Range<usize>, times: &mut Vec<Time>) -> bool {
        let (before, wanted) = (times.len(), rows.len());
        times.reserve(wanted);
        match (column.view(), column.as_values()) {
            (ColumnView::Ints(counts), _) => times.extend(counts[rows].iter().map_while(|&count| self.of_count(count))),
            (_, Some(values)) if !self.is_local => {
                times.extend(
                    values[rows]
                        .iter()
                        .map_while(|value| if let &Value::Time(time) = value { Some(time) } else { None }),
                );
            }
            _ => {}
        }
        let is_whole = times.len() == before + wanted;
        times.truncate(if is_whole { times.len() } else { before });
        is_whole
    }

    #[inline(always)]
    fn of_count(&self, count: i64) -> Option<Time> {
        let Notation::Count { unit, is_guessed } = self.notation else { return None };
        unit.time(count).filter(|_| !is_guessed || TimeUnit::by_magnitude(count as f64) == unit)
    }

    fn read_any(&mut self, cell: Content<'_>, clock: Option<Content<'_>>) -> Result<Time, String> {
        let text = || super::spaced(cell.text());
        let clock = clock.map(|clock| super::spaced(clock.text()));
        let history = self.calendar.history;
        let time = match (cell, &self.notation) {
            (Content::Typed(Value::Time(time)), _) => {
                let (days, since_midnight) = (time.as_nanos().div_euclid(DAY), time.as_nanos().rem_euclid(DAY));
                let date = EPOCH.saturating_add(SignedDuration::from_hours(days * 24));
                self.with_clock(Local { date, since_midnight, zone: None }, clock.as_deref())
            }
            _ => match (text(), &self.notation) {
                (text, _) if text.is_empty() => return Err("the time is missing".into()),
                (text, &Notation::Count { unit, is_guessed }) => return count(&text, unit, is_guessed),
                (text, _) => self.read_text(&text, clock.as_deref()),
            },
        };
        time.map_err(|reason| {
            // A bad row says nothing about the next.
            self.calendar.history = history;
            format!("{} {reason}", quoted(&text()))
        })
    }

    /// The error continues a sentence about the text.
    fn read_text(&mut self, text: &str, clock: Option<&str>) -> Result<Time, String> {
        let unknown = "is not a valid time; if it is written in an unusual way, give that with --time-format";
        let local = match &self.notation {
            &Notation::Dates(order) => {
                let written_time = WrittenTime::parse(text.as_bytes()).ok_or(unknown)?;
                let mut date = written_time.date(order).ok_or(unknown)?;
                if written_time.lacks_year() {
                    let year = self.calendar.year_of(i16::from(date.month()) * 31 + i16::from(date.day()))?;
                    date = Date::new(year, date.month(), date.day()).map_err(|_| format!("is no day of {year}"))?;
                }
                Local { date, since_midnight: written_time.clock.unwrap_or(0), zone: written_time.zone }
            }
            Notation::Strptime(format) => {
                // The format may be that of both columns, or of the date alone.
                let joined = clock.map(|clock| format!("{text} {clock}"));
                let both = joined.as_ref().and_then(|joined| strptime::parse(format, joined).ok());
                let clock = clock.filter(|_| both.is_none());
                let (parts, abbreviation) = both.map_or_else(|| strptime::parse(format, text), Ok)?;
                if parts.timestamp().is_some() {
                    return local::nanos(parts.to_timestamp());
                }
                let local = strptime::local(&parts, abbreviation, &mut self.calendar)?;
                let is_dateless = local.date == EPOCH && parts.year().is_none() && parts.month().is_none();
                return if is_dateless { self.without_date(local) } else { self.with_clock(local, clock) };
            }
            Notation::TimeOfDay => {
                let (since_midnight, zone) = time_of_day(text.as_bytes()).ok_or(unknown)?;
                return self.without_date(Local { date: EPOCH, since_midnight, zone });
            }
            Notation::SpreadsheetDays | Notation::Count { .. } => {
                let millis = spreadsheet_millis(text).ok_or(unknown)?;
                let date =
                    SPREADSHEET_EPOCH.saturating_add(SignedDuration::from_hours(millis.div_euclid(86_400_000) * 24));
                Local { date, since_midnight: millis.rem_euclid(86_400_000) * 1_000_000, zone: None }
            }
        };
        self.with_clock(local, clock)
    }

    fn without_date(&mut self, local: Local<'_>) -> Result<Time, String> {
        let (previous, time) = (self.calendar.history.previous, self.calendar.instant(local)?);
        if previous.is_some_and(|last| self.calendar.progress(time, last) > Span::from_nanos(DAY / 2)) {
            return Err("seems to be past midnight, but has no date; add one with --time DATE,TIME".into());
        }
        Ok(*self.calendar.history.previous.insert(time))
    }

    fn with_clock<'a>(&mut self, mut local: Local<'a>, clock: Option<&'a str>) -> Result<Time, String> {
        if let Some(clock) = clock {
            let unreadable = || {
                format!(
                    "comes with {}, which is no hour or time of day; give the --time-format of the whole",
                    quoted(clock)
                )
            };
            let (since_midnight, zone) = self.clock(clock).ok_or_else(unreadable)?;
            local = Local { since_midnight, zone: zone.or(local.zone), ..local };
        }
        self.calendar.instant(local)
    }

    /// Reads `7`, `07:30`, `730`, `73000`, or a spreadsheet's fraction of a day.
    fn clock<'a>(&self, text: &'a str) -> Option<(i64, Option<Zone<'a>>)> {
        let (digits, width) = (text.strip_suffix(".0").unwrap_or(text), self.clock_digits);
        let nanos = match digits.parse::<u32>() {
            Ok(hour @ 0..=24) if width <= 2 => i64::from(hour) * HOUR,
            Ok(number) if digits.len() <= width => {
                WrittenTime::parse(format!("19700101{number:0width$}").as_bytes())?.clock?
            }
            Err(_) if self.notation == Notation::SpreadsheetDays && !text.contains(':') => {
                spreadsheet_millis(text).filter(|millis| (0..=86_400_000).contains(millis))? * 1_000_000
            }
            _ => return time_of_day(text.as_bytes()),
        };
        Some((nanos, None))
    }
}

fn number(text: &str) -> Option<Number> {
    let written = WrittenNumber::parse(text)?;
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

fn spreadsheet_millis(days: &str) -> Option<i64> {
    let days = number(days)?.as_f64();
    (days.abs() < 1e6).then(|| (days * 86_400_000.0).round() as i64)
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
