//! Reads a time in the user's own format, and leaves no part of that unused.

use jiff::{
    civil::{self, Weekday},
    fmt::strtime::BrokenDownTime,
    tz::Offset,
};

use super::{Calendar, Local, Zone};

/// The parts of a time, and the abbreviation that `%Z` stood for. The error continues a sentence about the text.
pub fn parse<'a>(format: &str, text: &'a str) -> Result<(BrokenDownTime, Option<&'a str>), String> {
    let misfit = |cause| format!("is not in the format {format:?} ({cause})");
    if !format.contains("%Z") {
        return BrokenDownTime::parse(format, text)
            .map(|parts| (parts, None))
            .map_err(|cause| misfit(cause.to_string()));
    }
    // `jiff` does not parse `%Z`, so each word is tried in its place.
    let mut words = text.rsplit(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty());
    let parts =
        words.find_map(|word| Some((BrokenDownTime::parse(format.replace("%Z", word), text).ok()?, Some(word))));
    parts.ok_or_else(|| misfit("no word fits as its zone".into()))
}

/// As in C, what the format leaves out at the small end is the first of its kind.
pub fn local<'a>(
    parts: &'a BrokenDownTime,
    abbreviation: Option<&'a str>,
    calendar: &mut Calendar,
) -> Result<Local<'a>, String> {
    let invalid = |cause: jiff::Error| format!("is not a valid time ({cause})");
    let zone = match (parts.offset(), parts.iana_time_zone().or(abbreviation)) {
        (Some(offset), _) => Some(Zone::Offset(offset)),
        (None, Some("Z" | "UTC" | "GMT")) => Some(Zone::Offset(Offset::UTC)),
        (None, name) => name.map(Zone::Named),
    };
    let mut date = BrokenDownTime::default();
    let week = parts.iso_week().or(parts.monday_based_week()).or(parts.sunday_based_week());
    let in_month = parts.month().map(|month| i16::from(month) * 31 + i16::from(parts.day().unwrap_or(1)));
    let day_in_year = in_month.or(parts.day_of_year()).or(week.map(|week| i16::from(week) * 7));
    let year = match (parts.year(), parts.iso_week_year(), parts.iso_week()) {
        (None, Some(_), None) | (Some(_), None, Some(_)) if in_month.is_none() || parts.year().is_none() => {
            return Err("has half of an ISO week; %G goes with %V, and %Y with %W or %U".into());
        }
        (Some(year), ..) | (_, Some(year), _) => year,
        _ if let Some(day) = day_in_year => calendar.year_of(day)?,
        _ if parts.day().is_some() || parts.weekday().is_some() => return Err("has a day, but no month or year".into()),
        _ => 1970,
    };
    let mut fill = || {
        date.set_year(Some(year))?;
        date.set_weekday(parts.weekday());
        if week.is_some() && parts.day().is_none() && parts.day_of_year().is_none() {
            let start = if parts.sunday_based_week().is_some() { Weekday::Sunday } else { Weekday::Monday };
            date.set_weekday(parts.weekday().or(Some(start)));
            date.set_iso_week_year(parts.iso_week().and(parts.iso_week_year().or(Some(year))))?;
            date.set_iso_week(parts.iso_week())?;
            date.set_monday_based_week(parts.monday_based_week())?;
            date.set_sunday_based_week(parts.sunday_based_week())?;
        } else if parts.day_of_year().is_some() {
            date.set_day_of_year(parts.day_of_year())?;
        } else {
            date.set_month(parts.month().or(Some(1)))?;
            date.set_day(parts.day().or(Some(1)))?;
        }
        Ok((date.to_date()?, parts.to_time()?.duration_since(civil::Time::midnight())))
    };
    let (date, since_midnight) = fill().map_err(invalid)?;
    Ok(Local { date, since_midnight: since_midnight.as_nanos() as i64, zone })
}
