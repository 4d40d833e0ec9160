//! Settles how a column of times is written.

use cep_core::TimeUnit;
use jiff::{fmt::temporal::DateTimeParser, tz::TimeZone};

use super::{evidence::Evidence, time_columns::EPOCH_MAGNITUDE};
use crate::{
    ErrorKind, ReadError, ReadOptions,
    cells::{Notation, WrittenTime},
    error::quoted,
};

/// Spreadsheets number the days of the years 1982 to 2064 like this.
const SPREADSHEET_DAYS: std::ops::Range<f64> = 30_000.0..60_000.0;

pub fn zone(options: &ReadOptions) -> Result<Option<TimeZone>, ReadError> {
    options.time_zone.as_deref().map(time_zone).transpose()
}

/// A zone by its name, its offset or its POSIX rule.
pub fn time_zone(name: &str) -> Result<TimeZone, ReadError> {
    // People mean east by `UTC+2`, where POSIX means west.
    let offset = ["UTC", "GMT"].iter().find_map(|word| name.strip_prefix(word)).filter(|it| it.starts_with(['+', '-']));
    let padded = offset.map(|offset| match offset.split(':').next().map(str::len) {
        Some(2) => format!("{}0{}", &offset[..1], &offset[1..]),
        _ => offset.to_owned(),
    });
    DateTimeParser::new().parse_time_zone(padded.as_deref().unwrap_or(name)).map_err(|_| {
        let reason = format!("there is no time zone {}; name one such as Europe/Paris or +02:00", quoted(name));
        ReadError::new(ErrorKind::Options, reason)
    })
}

/// How the event's time is written.
pub fn notation(
    name: &str,
    column: &Evidence,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Result<Notation, ReadError> {
    if let Some(format) = &options.time_format {
        return Ok(if format == "excel" { Notation::SpreadsheetDays } else { Notation::Strptime(format.clone()) });
    }
    let is_numeric = column.is_mostly(column.numbers);
    let lower = name.to_lowercase();
    let suffix =
        lower.trim_end_matches([')', ']']).rsplit([' ', '_', '(', '[']).next().and_then(|unit| unit.parse().ok());
    let unit = options.time_unit.or(suffix);
    if let Some(unit) = unit.filter(|_| is_numeric || column.filled == 0) {
        return Ok(Notation::Count { unit, is_guessed: false });
    }
    if let Some(first) = column.examples.first().filter(|_| is_numeric && column.dates < column.filled) {
        let (size, is_called_date) = (column.typical(), lower.contains("date") || lower == "year");
        let doubt = match size {
            _ if SPREADSHEET_DAYS.contains(&size) && (is_called_date || column.floats > 0) => Some(
                "may be a spreadsheet's day number; use --time-format excel if it is, and --time-unit s if it is not",
            ),
            ..EPOCH_MAGNITUDE if is_called_date => {
                Some("is too small for a date; give its --time-format, or --time-unit if it counts something")
            }
            // Windows, .NET and browsers count in other units from other years.
            1e16.. if column.epoch_year().is_none() => Some("may not count from 1970; if it does, give --time-unit"),
            _ => None,
        };
        if let Some(doubt) = doubt {
            let reason = format!("{} {doubt}", quoted(&first.text));
            return Err(ReadError::new(ErrorKind::Ambiguous, reason).on_line(first.line).in_column(name));
        }
    }
    if column.is_mostly(column.times_of_day) && !column.is_mostly(column.dates) {
        notes.push(format!("`{name}` holds no date, so every event is on 1970-01-01; add one with --time DATE,{name}"));
        return Ok(Notation::TimeOfDay);
    }
    if is_numeric && column.dates == column.filled {
        notes.push(format!("`{name}` is read as dates without separators; if it counts something, give --time-unit"));
    }
    inferred(name, column)
}

/// Refuses the options that this notation would leave without effect.
pub fn check_options(name: &str, notation: &Notation, has_clock: bool, options: &ReadOptions) -> Result<(), ReadError> {
    let reason = match notation {
        Notation::Count { .. } if has_clock => {
            "it holds numbers, not dates, so no hour can be added; name it alone in --time, or give the --time-format of the parts with spaces between"
        }
        Notation::Count { .. } => return Ok(()),
        _ if options.time_unit.is_none() => return Ok(()),
        _ if options.time_format.is_some() => "--time-format already says how to read it; leave out --time-unit",
        _ => "it holds dates or times of day, not numbers; leave out --time-unit",
    };
    Err(ReadError::new(ErrorKind::Options, reason).in_column(name))
}

/// How a column of times is written in an input, such as a table, that has no time of its own to go by.
pub fn of_untimed(name: &str, column: &Evidence) -> Result<Notation, ReadError> {
    match column.examples.first() {
        Some(first) if column.is_mostly(column.numbers) && SPREADSHEET_DAYS.contains(&column.typical()) => {
            let reason = format!("{} may be a spreadsheet's day number; save it as a date", quoted(&first.text));
            Err(ReadError::new(ErrorKind::Ambiguous, reason).on_line(first.line).in_column(name))
        }
        _ => inferred(name, column),
    }
}

/// How a column of times is written, by its contents alone.
pub fn inferred(name: &str, column: &Evidence) -> Result<Notation, ReadError> {
    if column.is_mostly(column.numbers) && column.dates < column.filled {
        return Ok(Notation::Count { unit: TimeUnit::by_magnitude(column.typical()), is_guessed: true });
    }
    let (None, Some(example)) = (column.order(), &column.ambiguous_date) else {
        return Ok(Notation::Dates(column.orders()[0]));
    };
    let written_time = WrittenTime::parse(example.text.as_bytes());
    let formats = column.orders().into_iter().filter_map(|order| Some(written_time?.format(&example.text, order)));
    let flags: Vec<String> = formats.map(|format| format!("--time-format '{format}'")).collect();
    let reason = format!(
        "no date tells whether {} has the day, the month or the year first; use {}",
        quoted(&example.text),
        flags.join(" or ")
    );
    Err(ReadError::new(ErrorKind::Ambiguous, reason).on_line(example.line).in_column(name))
}
