//! Finds the time column, and settles how it is written.

use cep_core::{Text, TimeUnit};
use jiff::{fmt::temporal::DateTimeParser, tz::TimeZone};

use super::evidence::Evidence;
use crate::{
    ErrorKind, ReadError, ReadOptions,
    cells::{self, Notation, Stamp, TimeReader},
    error::quoted,
    names::{self, TimeName},
};

/// Spreadsheets number the days of the years 1982 to 2064 like this.
const SPREADSHEET_DAYS: std::ops::Range<f64> = 30_000.0..60_000.0;
/// A count of seconds from here on is a date, not a duration: 1973.
const EPOCH_MAGNITUDE: f64 = 1e8;

/// The columns that hold the event's time.
#[derive(Clone, Copy, Debug)]
pub struct TimeColumns {
    pub main: usize,
    /// The hour or the time of day, where `main` has only the date.
    pub clock: Option<usize>,
}

pub fn zone(options: &ReadOptions) -> Result<Option<TimeZone>, ReadError> {
    let parse = |name: &String| {
        DateTimeParser::new().parse_time_zone(name).map_err(|_| {
            let reason = format!("there is no time zone {}; name one such as Europe/Paris or +02:00", quoted(name));
            ReadError::new(ErrorKind::Options, reason)
        })
    };
    options.time_zone.as_ref().map(parse).transpose()
}

impl TimeColumns {
    pub fn find(
        names: &[Text],
        columns: &[Evidence],
        options: &ReadOptions,
        notes: &mut Vec<String>,
    ) -> Result<Option<Self>, ReadError> {
        if let Some(chosen) = &options.time_column {
            // A column's own name may hold a comma.
            let pair = chosen.split_once(',').filter(|_| names::find(names, chosen).is_none());
            let (first, second) = pair.map_or((chosen.as_str(), None), |(first, second)| (first, Some(second)));
            let main = names::require(names, first, "--time")?;
            return Ok(Some(match second.map(|name| names::require(names, name, "--time")).transpose()? {
                Some(date) if columns[date].dates > columns[main].dates => Self { main: date, clock: Some(main) },
                clock => Self { main, clock },
            }));
        }
        let mut candidates: Vec<usize> =
            (0..names.len()).filter(|&i| holds_times(&names[i], &columns[i], options)).collect();
        let most_filled = candidates.iter().map(|&index| columns[index].filled).max().unwrap_or(0);
        candidates.sort_by_key(|&index| {
            let column = &columns[index];
            let is_dense = column.filled * 2 > most_filled;
            std::cmp::Reverse((is_dense, TimeName::of(&names[index]), column.dates_with_clock > 0, column.dates > 0))
        });
        // A column called `time` that cannot be read is a fault to report, not a reason to count rows.
        let by_name =
            (0..names.len()).find(|&index| TimeName::of(&names[index]) >= TimeName::Likely && names[index] != "t");
        let Some(main) = candidates.first().copied().or(by_name) else {
            notes
                .push("found no time column, so each row's number is its time in seconds; name one with --time".into());
            return Ok(None);
        };
        let clock = clock_column(names, columns, main, options);
        let others: Vec<String> =
            candidates.iter().skip(1).filter(|&&i| Some(i) != clock).map(|&i| format!("`{}`", names[i])).collect();
        let name = &names[main];
        match clock {
            Some(clock) => notes.push(format!("the time is read from `{name}` and `{}`", names[clock])),
            None if TimeName::of(name) == TimeName::Sure => {}
            None if others.is_empty() => notes.push(format!("the time is read from `{name}`")),
            None => {
                notes.push(format!("the time is read from `{name}`, not {}; choose with --time", others.join(" or ")))
            }
        }
        Ok(Some(Self { main, clock }))
    }
}

fn holds_times(name: &str, column: &Evidence, options: &ReadOptions) -> bool {
    let rank = TimeName::of(name);
    let is_count = column.is_mostly(column.numbers)
        && (rank >= TimeName::Likely || rank == TimeName::Hint && typical(column) >= EPOCH_MAGNITUDE);
    if let Some(format) = options.time_format.as_deref().filter(|format| *format != "excel") {
        let mut reader = TimeReader::new(Notation::Strptime(format.into()), None);
        let fits = column.examples.iter().any(|example| reader.read(example.text.as_bytes(), None).is_ok());
        if fits && (rank > TimeName::No || !column.is_mostly(column.numbers)) {
            return true;
        }
    }
    let is_short_date = column.is_mostly(column.dates) && (rank > TimeName::No || column.written_order.is_none());
    is_count || is_short_date || column.is_mostly(column.distinct_dates)
}

/// The column that completes one of bare dates.
fn clock_column(names: &[Text], columns: &[Evidence], main: usize, options: &ReadOptions) -> Option<usize> {
    let date = &columns[main];
    let has_clock = |text: &str| text.contains(':') && !text.contains("00:00");
    let is_formatted = options.time_format.is_some() && !date.examples.iter().any(|example| has_clock(&example.text));
    if date.dates_with_clock > 0 || !(date.is_mostly(date.dates) || is_formatted) {
        return None;
    }
    let others = || (0..names.len()).filter(|&index| index != main);
    let is_clock = |&index: &usize| columns[index].is_mostly(columns[index].times_of_day);
    let is_hour = |&index: &usize| {
        let is_in_a_day = |text: &str| text.parse::<u8>().is_ok_and(|hour| hour <= 24);
        let examples = &columns[index].examples;
        ["hour", "hr"].contains(&names::fold(&names[index]).as_str())
            && !examples.is_empty()
            && examples.iter().all(|example| is_in_a_day(&example.text))
    };
    let named = others().filter(is_clock).min_by_key(|&index| std::cmp::Reverse(TimeName::of(&names[index])));
    named.filter(|&index| index == main + 1 || TimeName::of(&names[index]) > TimeName::No).or(others().find(is_hour))
}

/// The median size of the first numbers.
fn typical(column: &Evidence) -> f64 {
    let number = |text: &str| cells::Written::parse(text).and_then(cells::Written::likeliest);
    let mut sizes: Vec<f64> =
        column.examples.iter().filter_map(|cell| number(&cell.text)).map(|n| n.as_f64().abs()).collect();
    sizes.sort_by(f64::total_cmp);
    sizes.get(sizes.len() / 2).copied().unwrap_or(0.0)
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
    if let Some(first) = column.examples.first().filter(|_| is_numeric && SPREADSHEET_DAYS.contains(&typical(column))) {
        let question = format!("{} may be a spreadsheet's day number", quoted(&first.text));
        if lower.contains("date") {
            let reason = format!("{question}; use --time-format excel if it is, and --time-unit s if it is not");
            return Err(ReadError::new(ErrorKind::Ambiguous, reason).on_line(first.line).in_column(name));
        }
        notes.push(format!("`{name}` is read as seconds, but {question}; if so, use --time-format excel"));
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
            "it holds numbers, not dates, so no hour can be added; name it alone in --time, or give --time-format"
        }
        Notation::Count { .. } => return Ok(()),
        _ if options.time_unit.is_none() => return Ok(()),
        _ if options.time_format.is_some() => "--time-format already says how to read it; leave out --time-unit",
        _ => "it holds dates or times of day, not numbers; leave out --time-unit",
    };
    Err(ReadError::new(ErrorKind::Options, reason).in_column(name))
}

/// How a column of times is written, by its contents alone.
pub fn inferred(name: &str, column: &Evidence) -> Result<Notation, ReadError> {
    if column.is_mostly(column.numbers) && column.dates < column.filled {
        return Ok(Notation::Count { unit: TimeUnit::by_magnitude(typical(column)), is_guessed: true });
    }
    let (None, Some(example)) = (column.order(), &column.ambiguous_date) else {
        return Ok(Notation::Dates(column.orders()[0]));
    };
    let stamp = Stamp::parse(example.text.as_bytes());
    let formats = column.orders().into_iter().filter_map(|order| Some(stamp?.format(&example.text, order)));
    let flags: Vec<String> = formats.map(|format| format!("--time-format '{format}'")).collect();
    let reason = format!(
        "no date tells whether {} has the day or the month first; use {}",
        quoted(&example.text),
        flags.join(" or ")
    );
    Err(ReadError::new(ErrorKind::Ambiguous, reason).on_line(example.line).in_column(name))
}
