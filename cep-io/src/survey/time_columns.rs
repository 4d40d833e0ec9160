//! Finds the columns that hold the time, and refuses to choose between rivals.

use std::cmp::Reverse;

use cep_core::{Text, Time, TimeUnit};

use super::evidence::Evidence;
use crate::{
    ErrorKind, ReadError, ReadOptions,
    cells::{Calendar, Notation, TimeReader},
    error::quoted,
    formats::{Content, Form, Record},
    names::{self, TimeName},
};

/// A count of seconds from here on is a date, not a duration: 1973.
pub const EPOCH_MAGNITUDE: f64 = 1e8;

/// The columns that hold the event's time.
#[derive(Clone, Copy, Debug)]
pub struct TimeColumns {
    pub main: usize,
    /// The hour or the time of day, where `main` has only the date.
    pub clock: Option<usize>,
}

struct Search<'a> {
    names: &'a [Text],
    columns: &'a [Evidence],
    options: &'a ReadOptions,
}

impl TimeColumns {
    #[inline]
    pub fn read(self, reader: &mut TimeReader, record: &Record<'_>) -> Result<Time, String> {
        reader.read(record.cell(self.main), self.clock.map(|clock| record.cell(clock)))
    }

    pub fn find(
        names: &[Text],
        columns: &[Evidence],
        options: &ReadOptions,
        notes: &mut Vec<String>,
    ) -> Result<Option<Self>, ReadError> {
        let Some(chosen) = &options.time_column else { return Search { names, columns, options }.run(notes) };
        let is_column = names::find(names, chosen).is_some();
        if chosen == "none" && !is_column {
            return Ok(None);
        }
        // A column's own name may hold a comma.
        let pair = chosen.split_once(',').filter(|_| !is_column);
        let (first, second) = pair.map_or((chosen.as_str(), None), |(first, second)| (first, Some(second)));
        let main = names::require(names, first, "--time")?;
        Ok(Some(match second.map(|name| names::require(names, name, "--time")).transpose()? {
            Some(date) if columns[date].dates > columns[main].dates => Self { main: date, clock: Some(main) },
            clock => Self { main, clock },
        }))
    }
}

impl Search<'_> {
    fn run(&self, notes: &mut Vec<String>) -> Result<Option<TimeColumns>, ReadError> {
        let Self { names, columns, .. } = *self;
        let all = || 0..names.len();
        let mut candidates: Vec<usize> = all().filter(|&index| self.holds_times(index)).collect();
        let most_filled = candidates.iter().map(|&index| columns[index].filled).max().unwrap_or(0);
        let is_dense = |index: usize| columns[index].filled * 2 > most_filled;
        candidates.sort_by_key(|&index| {
            let column = &columns[index];
            Reverse((
                is_dense(index),
                self.rank(index),
                self.is_dated(index),
                column.dates_with_clock > 0,
                column.dates > 0,
            ))
        });
        // A column called `time` that cannot be read is a fault to report, not a reason to count rows.
        let by_name = all().find(|&index| self.rank(index) >= TimeName::Likely && names[index] != "t");
        let Some(main) = candidates.first().copied().or(by_name) else {
            if let Some(index) = all().find(|&index| self.resembles_time(index)) {
                let name = &names[index];
                let advice = format!(
                    "if it is the event's, use --time '{name}', perhaps with --time-format; if not, --time none"
                );
                return Err(self.doubt(index, "looks like a time", &advice));
            }
            notes
                .push("found no time column, so each row's number is its time in seconds; name one with --time".into());
            return Ok(None);
        };
        let (name, clock) = (&names[main], self.clock_of(main));
        let mut others = all().filter(|&index| index != main && Some(index) != clock && is_dense(index));
        if let Some(rival) = others.find(|&index| self.is_rival(index, main)) {
            let other = &names[rival];
            let advice = format!(
                "name the time with --time '{name}' or --time '{other}', or a date and a time of day with --time DATE,TIME"
            );
            return Err(self.doubt(rival, &format!("may be the time or a part of it, and so may `{name}`"), &advice));
        }
        let others: Vec<String> =
            candidates.iter().skip(1).filter(|&&i| Some(i) != clock).map(|&i| format!("`{}`", names[i])).collect();
        match clock {
            Some(clock) => notes.push(format!("the time is read from `{name}` and `{}`", names[clock])),
            None if self.rank(main) == TimeName::Sure => {}
            None if others.is_empty() => notes.push(format!("the time is read from `{name}`")),
            None => {
                notes.push(format!("the time is read from `{name}`, not {}; choose with --time", others.join(" or ")))
            }
        }
        Ok(Some(TimeColumns { main, clock }))
    }

    fn doubt(&self, index: usize, what: &str, advice: &str) -> ReadError {
        let (text, line) = self.columns[index].examples.first().map_or(("", 0), |cell| (&cell.text, cell.line));
        let reason = format!("{} {what}; {advice}", quoted(text));
        ReadError::new(ErrorKind::Ambiguous, reason).on_line(line).in_column(&self.names[index])
    }

    fn rank(&self, index: usize) -> TimeName {
        TimeName::of(&self.names[index])
    }

    fn holds_times(&self, index: usize) -> bool {
        let (column, rank) = (&self.columns[index], self.rank(index));
        let is_count = column.is_mostly(column.numbers)
            && (rank >= TimeName::Likely || rank == TimeName::Hint && column.typical() >= EPOCH_MAGNITUDE);
        is_count || self.is_written_date(index)
    }

    fn is_written_date(&self, index: usize) -> bool {
        let (column, is_named) = (&self.columns[index], self.rank(index) > TimeName::No);
        let fits = |format: &String| {
            let calendar = Calendar { first_year: Some(2000), ..Calendar::default() };
            let mut reader = TimeReader::new(Notation::Strptime(format.clone()), calendar);
            column
                .examples
                .iter()
                .any(|cell| reader.read(Content::Written(cell.text.as_bytes(), Form::Bare), None).is_ok())
        };
        (is_named || !column.is_mostly(column.numbers)) && self.options.time_format.as_ref().is_some_and(fits)
            || column.is_mostly(column.dates) && (is_named || column.written_order.is_none())
            || column.is_mostly(column.distinct_dates)
    }

    /// Whether it holds real dates, as text or as counts since 1970.
    fn is_dated(&self, index: usize) -> bool {
        self.is_written_date(index) || self.rank(index) > TimeName::No && self.columns[index].epoch_year().is_some()
    }

    /// Whether a column casts doubt on the choice of `main`.
    fn is_rival(&self, index: usize, main: usize) -> bool {
        let (column, chosen, rank) = (&self.columns[index], &self.columns[main], self.rank(index));
        if self.is_written_date(main) {
            // The time, or the time of day, may be there in a form that is not understood.
            let has_digits = column.examples.iter().any(|cell| cell.text.bytes().any(|byte| byte.is_ascii_digit()));
            let is_partial = chosen.dates_with_clock == 0 && self.options.time_format.is_none();
            rank == TimeName::Sure
                && has_digits
                && !self.is_dated(index)
                && (is_partial || self.rank(main) < TimeName::Likely)
        } else if self.options.time_unit.is_some() {
            false
        } else if let Some(year) = chosen.epoch_year() {
            let other = column.first_year().or(column.epoch_year()).filter(|_| self.is_dated(index));
            rank >= self.rank(main).min(TimeName::Likely) && other.is_some_and(|other| other.abs_diff(year) > 1)
        } else {
            let is_clock = rank >= TimeName::Likely && column.is_mostly(column.times_of_day);
            self.is_dated(index) || is_clock || self.is_part_of_date(index)
        }
    }

    fn is_part_of_date(&self, index: usize) -> bool {
        let has = |name| names::find(self.names, name).is_some();
        let name = names::fold(&self.names[index]);
        name == "date" || name == "year" && has("month")
    }

    /// Whether row numbers would be a poor stand-in for this column, though it cannot be read as it is.
    fn resembles_time(&self, index: usize) -> bool {
        let column = &self.columns[index];
        let is_named = self.names[index].split('.').any(|part| TimeName::of(part) > TimeName::No);
        let is_timelike = |text: &[u8]| {
            let has_clock = text.windows(4).any(|part| matches!(part, [b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9']));
            let count = |is_counted: fn(&u8) -> bool| text.iter().filter(|byte| is_counted(byte)).count();
            // Messages are longer, and hardware addresses have more colons.
            text.len() <= 40
                && count(|&byte| byte == b':') <= 3
                && (has_clock || is_named && count(u8::is_ascii_digit) >= 4)
        };
        let timelike = column.examples.iter().filter(|cell| is_timelike(cell.text.as_bytes())).count();
        let is_recent = |year: i16| {
            is_named || (2005..2040).contains(&year) && TimeUnit::by_magnitude(column.typical()) != TimeUnit::Nanos
        };
        column.epoch_year().is_some_and(is_recent)
            || !column.is_mostly(column.numbers) && timelike * 2 > column.examples.len()
            || self.is_part_of_date(index) && names::find(self.names, "day").is_some()
    }

    /// The column that completes one of bare dates.
    fn clock_of(&self, main: usize) -> Option<usize> {
        let Self { names, columns, options } = *self;
        let date = &columns[main];
        let has_clock = |text: &str| text.contains(':') && !text.contains("00:00");
        let is_formatted = options.time_format.is_some() && !date.examples.iter().any(|cell| has_clock(&cell.text));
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
        let named = others().filter(is_clock).min_by_key(|&index| Reverse(self.rank(index)));
        named.filter(|&index| index == main + 1 || self.rank(index) > TimeName::No).or(others().find(is_hour))
    }
}
