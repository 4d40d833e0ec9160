//! Turns what a clock on the wall showed into an instant: the zone, the hour that comes twice, and the missing year.

use cep_core::{Span, Time};
use jiff::{
    SignedDuration, Timestamp,
    civil::{self, Date, DateTime},
    tz::{Offset, TimeZone},
};

/// Hours east of Greenwich. Abbreviations with several common meanings, such as CST and IST, are left out.
const ABBREVIATIONS: [(&str, i8); 13] = [
    ("WET", 0),
    ("WEST", 1),
    ("CET", 1),
    ("CEST", 2),
    ("EET", 2),
    ("EEST", 3),
    ("JST", 9),
    ("EDT", -4),
    ("EST", -5),
    ("MDT", -6),
    ("MST", -7),
    ("PDT", -7),
    ("PST", -8),
];
/// A row that steps back by no more than this is out of order, and not in the second of two equal hours.
pub const DISORDER: Span = Span::from_secs(600);
pub const HALF_A_YEAR: Span = Span::from_secs(183 * 86_400);
/// Days, in a calendar whose months all have 31.
const YEAR: i16 = 12 * 31;

/// What a time says about its zone.
#[derive(Clone, Copy, Debug)]
pub enum Zone<'a> {
    Offset(Offset),
    /// `CST` or `Europe/Berlin`.
    Named(&'a str),
}

/// A written date and time of day.
#[derive(Clone, Copy)]
pub struct Local<'a> {
    pub date: Date,
    pub since_midnight: i64,
    pub zone: Option<Zone<'a>>,
}

#[derive(Clone, Debug, Default)]
pub struct Calendar {
    pub zone: Option<TimeZone>,
    /// The year of the first row, for dates that have none.
    pub first_year: Option<i16>,
    pub is_newest_first: bool,
    pub history: LocalTimeHistory,
}

/// What the rows so far tell about the next.
#[derive(Clone, Copy, Debug, Default)]
pub struct LocalTimeHistory {
    pub previous: Option<Time>,
    /// The last two distinct local times, the later row's first, and how many rows in a run had each.
    runs: [(DateTime, usize); 2],
    /// The year that the last date was given, and its day in that year.
    pub year: Option<(i16, i16)>,
    /// The abbreviation that `--time-zone` is taken to stand for, if the zone has none of its own.
    alias: Option<[u8; 8]>,
    pub met_clock_change: bool,
}

impl Calendar {
    /// Whether a time that it has read could have been another after other rows.
    pub fn has_used_history(&self) -> bool {
        self.history.met_clock_change || self.history.year.is_some()
    }

    /// How far `to` is past `from`, in the direction that the rows run.
    pub fn progress(&self, from: Time, to: Time) -> Span {
        if self.is_newest_first { from - to } else { to - from }
    }

    /// The year of a date that has none, from about its day in the year.
    pub fn year_of(&mut self, day: i16) -> Result<i16, String> {
        let first = self.first_year.ok_or("has no year; give that of the first row with --year")?;
        let (year, last) = self.history.year.unwrap_or((first, day));
        let direction = if self.is_newest_first { -1 } else { 1 };
        let year = match (day - last) * direction {
            step if step < -YEAR / 2 => year.saturating_add(direction),
            // A late row of December among those of January.
            step if step > YEAR - 7 => year.saturating_sub(direction),
            _ => year,
        };
        self.history.year = Some((year, day));
        Ok(year)
    }

    /// The error continues a sentence about the time.
    pub fn instant(&mut self, Local { date, since_midnight, zone }: Local<'_>) -> Result<Time, String> {
        let local =
            date.to_datetime(civil::Time::midnight()).saturating_add(SignedDuration::from_nanos(since_midnight));
        match (zone, self.zone.clone()) {
            (Some(Zone::Offset(offset)), _) => nanos(offset.to_timestamp(local)),
            (Some(Zone::Named(name)), _) if name.contains('/') => {
                self.in_zone(local, &TimeZone::get(name).map_err(|_| format!("names no known time zone, but {name}"))?)
            }
            (Some(Zone::Named(name)), zone) => self.abbreviated(local, name, zone),
            (None, Some(zone)) => self.in_zone(local, &zone),
            (None, None) => nanos(Offset::UTC.to_timestamp(local)),
        }
    }

    fn abbreviated(&mut self, local: DateTime, name: &str, zone: Option<TimeZone>) -> Result<Time, String> {
        let usual = ABBREVIATIONS.iter().find(|(known, _)| *known == name).map(|&(_, hours)| Offset::constant(hours));
        let unknown = || format!("has the zone {name}; say where that is with --time-zone, such as America/Chicago");
        let Some((zone, near)) = zone.zip(Offset::UTC.to_timestamp(local).ok()) else {
            return nanos(usual.ok_or_else(unknown)?.to_timestamp(local));
        };
        // Both the zone's winter and its summer are tried, since some programs write EST all year.
        let around = [0, -1, 1, -120, 120, -240].map(|days| near.checked_add(SignedDuration::from_hours(24 * days)));
        let mut infos = around.into_iter().flatten().map(|time| zone.to_offset_info(time));
        if let Some(info) = infos.find(|info| info.abbreviation() == name) {
            return nanos(info.offset().to_timestamp(local));
        }
        let own = zone.to_offset_info(near);
        if !own.abbreviation().starts_with(['+', '-']) {
            return nanos(usual.ok_or_else(unknown)?.to_timestamp(local));
        }
        // A zone that is known only by its offset may stand for one abbreviation.
        let alias = std::array::from_fn(|index| name.as_bytes().get(index).copied().unwrap_or(0));
        if *self.history.alias.get_or_insert(alias) != alias || usual.is_some_and(|usual| usual != own.offset()) {
            return Err(unknown());
        }
        self.in_zone(local, &zone)
    }

    fn in_zone(&mut self, local: DateTime, zone: &TimeZone) -> Result<Time, String> {
        let both = zone.to_ambiguous_timestamp(local);
        let (first, second) = (nanos(both.compatible())?, nanos(both.later())?);
        let (near, far) = if self.is_newest_first { (second, first) } else { (first, second) };
        let runs = &mut self.history.runs;
        if runs[0].0 != local {
            *runs = [(local, 0), runs[0]];
        }
        runs[0].1 += 1;
        let [(_, rows), (before, rows_before)] = *runs;
        let is_far = first != second && {
            let follows = |time| self.history.previous.is_none_or(|last| self.progress(time, last) <= DISORDER);
            // In hourly data the clock never steps back: one hour has the rows of two.
            let is_hourly = local.duration_since(before).abs().as_nanos() == i128::from((second - first).as_nanos());
            is_hourly && rows > rows_before || !follows(near) && follows(far)
        };
        self.history.met_clock_change |= both.is_ambiguous();
        Ok(*self.history.previous.insert(if is_far { far } else { near }))
    }
}

pub fn nanos(timestamp: Result<Timestamp, jiff::Error>) -> Result<Time, String> {
    let nanos = timestamp.ok().and_then(|timestamp| timestamp.as_nanosecond().try_into().ok());
    nanos.map(Time::from_nanos).ok_or_else(|| "is not between the years 1678 and 2261".into())
}
