//! Finds the columns that hold the time, and refuses to choose between rivals.

use std::cmp::Reverse;

use cep_core::{Text, Time, TimeUnit};

use super::evidence::Evidence;
use crate::{
    ErrorKind, ReadError, ReadOptions,
    cells::{Calendar, CellForm, Content, Notation, TimeReader},
    error::quoted,
    formats::Record,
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
    /// Further parts, as of `--time year,month,day,hour`, which are joined to the second.
    pub more: [Option<usize>; 5],
}

struct TimeColumnSearch<'a> {
    names: &'a [Text],
    columns: &'a [Evidence],
    options: &'a ReadOptions,
}

impl TimeColumns {
    #[inline]
    pub fn read(self, reader: &mut TimeReader, record: &Record<'_>) -> Result<Time, String> {
        if self.more[0].is_none() {
            return reader.read(record.cell(self.main), self.clock.map(|clock| record.cell(clock)));
        }
        let rest: Vec<_> = self.all().skip(1).map(|column| record.cell(column).text()).collect();
        reader.read(record.cell(self.main), Some(Content::Written(rest.join(" ").as_bytes(), CellForm::Bare)))
    }

    pub fn all(self) -> impl Iterator<Item = usize> {
        [Some(self.main), self.clock].into_iter().chain(self.more).flatten()
    }

    pub fn find(
        names: &[Text],
        columns: &[Evidence],
        options: &ReadOptions,
        notes: &mut Vec<String>,
    ) -> Result<Option<Self>, ReadError> {
        let Some(chosen) = &options.time_column else { return TimeColumnSearch { names, columns, options }.run(notes) };
        let is_column = names::find(names, chosen).is_some();
        if chosen == "none" && !is_column {
            return Ok(None);
        }
        // A column's own name may hold a comma.
        let parts = chosen.splitn(if is_column { 1 } else { 7 }, ',').map(|name| names::require(names, name, "--time"));
        let mut parts = parts.collect::<Result<Vec<_>, _>>()?;
        if matches!(parts[..], [clock, date] if columns[date].dates > columns[clock].dates) {
            parts.reverse();
        }
        Ok(Self::of(&parts))
    }

    /// From its parts, the date first.
    pub fn of(parts: &[usize]) -> Option<Self> {
        let more = std::array::from_fn(|index| parts.get(index + 2).copied());
        Some(Self { main: *parts.first()?, clock: parts.get(1).copied(), more })
    }
}

impl TimeColumnSearch<'_> {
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
                    "if it is the event's, name it or all its parts, as in --time '{name}', perhaps with --time-format; if not, --time none"
                );
                return Err(self.doubt(index, "looks like a time", &advice));
            }
            notes
                .push("found no time column, so each row's number is its time in seconds; name one with --time".into());
            return Ok(None);
        };
        let (name, clock) = (&names[main], self.clock_of(main));
        let mut others = all().filter(|&index| index != main && Some(index) != clock && is_dense(index));
        if let Some(rival) = others.find(|&index| self.is_rival(index, main) || self.completes(index, main, clock)) {
            let other = &names[rival];
            let advice = format!(
                "name the time with --time '{name}' or --time '{other}', or its parts in order, as in --time DATE,TIME, perhaps with --time-format"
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
        Ok(Some(TimeColumns { main, clock, more: [None; 5] }))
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
                .any(|cell| reader.read(Content::Written(cell.text.as_bytes(), CellForm::Bare), None).is_ok())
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

    /// Whether a column may hold a part of the time of day that a column of bare dates, with its `clock`, lacks.
    fn completes(&self, index: usize, main: usize, clock: Option<usize>) -> bool {
        let (column, date, name) = (&self.columns[index], &self.columns[main], names::fold(&self.names[index]));
        let all = |test: fn(&str) -> bool| column.filled > 0 && column.examples.iter().all(|cell| test(&cell.text));
        let is_named = ["time", "zeit", "heure", "hora", "hhmm"].iter().any(|word| name.contains(word));
        let is_digit_clock = |text: &str| {
            let digits = text.strip_suffix(".0").unwrap_or(text).replacen('.', "", 1);
            digits.len() <= 6 && digits.parse::<u32>().is_ok_and(|number| number % 100 < 60)
        };
        date.is_mostly(date.dates)
            && date.dates_with_clock == 0
            && match clock {
                None => {
                    column.is_mostly(column.times_of_day)
                        || is_named && column.longest_number > 2 && all(is_digit_clock)
                }
                Some(clock) if self.columns[clock].numbers > 0 && ["minute", "min"].contains(&name.as_str()) => true,
                Some(_) => all(|text| text.eq_ignore_ascii_case("am") || text.eq_ignore_ascii_case("pm")),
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
            let runs: Vec<_> = text.split(|byte| !byte.is_ascii_digit()).filter(|run| !run.is_empty()).collect();
            let has_year = runs.iter().any(|run| match (run.len(), run) {
                (4, [b'1', b'9', ..] | [b'2', b'0', ..]) => runs.len() > 1,
                (14, [b'2', b'0', ..]) | (13, [b'1', ..]) => true,
                _ => false,
            });
            // Messages are longer, and hardware addresses have more colons.
            text.len() <= 40
                && count(|&byte| byte == b':') <= 3
                && (has_clock || has_year || is_named && count(u8::is_ascii_digit) >= 4)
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
