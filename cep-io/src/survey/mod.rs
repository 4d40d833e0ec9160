//! Looks at the first records of an input and decides how to read all of it.
//!
//! Where they leave a question open, such as the order of day and month, the survey reads on until a row settles it.

mod description;
mod evidence;
pub mod fields;
mod notation;
mod time_columns;

use std::sync::Arc;

use cep_core::{InputField, Schema, Span, Text, Time};

use self::evidence::Evidence;
use crate::{
    ErrorKind, ReadError, ReadOptions,
    bytes::{ByteStream, InputOrigin},
    cells::{Calendar, DISORDER, DecimalMark, HALF_A_YEAR, Missing, Notation, TimeReader},
    clock::is_in_future,
    formats::{InputFormat, NextRecord, Records},
    limits::SAMPLE_ROWS,
    names::{self, TimeName, WantedFields},
};

pub use self::{description::Description, notation::time_zone, time_columns::TimeColumns};

/// What the survey decided.
#[derive(Clone)]
pub struct ReadPlan {
    pub options: Arc<ReadOptions>,
    pub format: InputFormat,
    pub names: Vec<Text>,
    pub time: Option<(TimeColumns, TimeReader)>,
    pub missing: Missing,
    /// For each sampled row, the checksum of the rows up to it. They tell this input from others.
    pub checksums: Vec<u32>,
    /// The earliest time among those rows, or the start of time.
    pub earliest: Time,
    columns: Vec<Evidence>,
    calendar: Calendar,
    /// The decimal mark of the file, if its columns agree on one.
    mark: Option<DecimalMark>,
}

impl ReadPlan {
    /// Surveys an input. On a stream it waits until there is a row to judge by.
    pub fn of(
        origin: &mut InputOrigin,
        options: &Arc<ReadOptions>,
        notes: &mut Vec<String>,
    ) -> Result<Self, ReadError> {
        Self::after(None, origin, options, notes)
    }

    /// The same for a file that may follow on from an `earlier` one, which settles what its first rows leave open.
    pub fn after(
        earlier: Option<&Self>,
        origin: &mut InputOrigin,
        options: &Arc<ReadOptions>,
        notes: &mut Vec<String>,
    ) -> Result<Self, ReadError> {
        let mut needs_more = false;
        loop {
            let may_grow = origin.gather(std::mem::replace(&mut needs_more, true))?;
            notes.clear();
            match Self::sample(origin, options, notes) {
                Ok((plan, _)) if may_grow && plan.columns.iter().all(|column| column.filled == 0) => {}
                Ok((plan, records)) => match plan.settle(earlier, origin, records, notes)? {
                    plan if may_grow && options.resume.floor.is_none() && plan.is_lone_future() => {}
                    plan => return Ok(plan),
                },
                Err(error) if may_grow && error.kind() == ErrorKind::Malformed && origin.is_short() => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Whether its only row is dated in the future. Only the next can tell a wrong clock from a simulated one.
    pub fn is_lone_future(&self) -> bool {
        self.checksums.len() == 1 && self.options.max_jump != Some(Span::MAX) && is_in_future(self.earliest)
    }

    /// The columns that have the names of an earlier plan's time. Rows without a header may have yet to show them.
    fn time_like(&self, earlier: &Self) -> Result<Option<TimeColumns>, ReadError> {
        let place = |name: &Text| self.names.iter().position(|other| other == name).ok_or_else(|| name.clone());
        match earlier.time_columns().map(place).collect::<Result<Vec<_>, _>>() {
            Err(name) if self.format.header().is_none() => {
                Err(ReadError::new(ErrorKind::Malformed, format!("no row has the time `{name}`")))
            }
            parts => Ok(parts.ok().and_then(|parts| TimeColumns::of(&parts))),
        }
    }

    fn sample(
        origin: &InputOrigin,
        options: &Arc<ReadOptions>,
        notes: &mut Vec<String>,
    ) -> Result<(Self, Box<dyn Records>), ReadError> {
        let format = InputFormat::of(origin, options, notes)?;
        let own_missing = format.dialect().map_or(&[][..], |dialect| &dialect.missing);
        let typed = format.typed_columns().into_iter().flatten().map(|(name, _)| name);
        let mut plan = Self {
            names: format.header().into_iter().flatten().chain(typed).cloned().collect(),
            missing: Missing::new([&options.missing, own_missing].concat()),
            options: options.clone(),
            format,
            time: None,
            checksums: Vec::new(),
            earliest: Time::MIN,
            columns: Vec::new(),
            calendar: Calendar { zone: notation::zone(options)?, first_year: options.year, ..Calendar::default() },
            mark: None,
        };
        let mut records = plan.records(origin.preview()?, true)?;
        let (mut hasher, encoding) = (crc32fast::Hasher::new(), options.decoder()?);
        let (mut type_column, mut searched, mut rows) = (None, 0, 0);
        while plan.checksums.len() < SAMPLE_ROWS {
            rows += 1;
            // A fault after the first row is reported when reading gets there.
            let record = match records.next() {
                Ok(NextRecord::Record(record)) => record,
                Ok(NextRecord::Bad(_)) if rows < 100 * SAMPLE_ROWS => continue,
                Err(error) if plan.checksums.is_empty() => return Err(error),
                _ => break,
            };
            plan.names.extend_from_slice(&record.names[plan.names.len()..]);
            plan.columns.resize_with(plan.names.len(), Evidence::default);
            if std::mem::replace(&mut searched, plan.names.len()) < plan.names.len() {
                type_column = plan.type_column(&plan.names);
            }
            let event_type = type_column.map(|column| record.cell(column).text());
            for (index, column) in plan.columns.iter_mut().enumerate() {
                column.add(record.cell(index), record.line, event_type.as_deref(), &plan.missing);
            }
            record.hash(encoding, &mut hasher);
            plan.checksums.resize(rows.min(SAMPLE_ROWS), hasher.clone().finalize());
        }
        plan.columns.resize_with(plan.names.len(), Evidence::default);
        Ok((plan, records))
    }

    fn settle(
        mut self,
        earlier: Option<&Self>,
        origin: &InputOrigin,
        mut records: Box<dyn Records>,
        notes: &mut Vec<String>,
    ) -> Result<Self, ReadError> {
        if self.names.is_empty() {
            return Ok(self);
        }
        let options = self.options.clone();
        if let Some(name) = &options.type_column {
            names::require(&self.names, name, "--type")?;
        }
        if let Some(name) = self.type_column(&self.names).map(|column| &self.names[column])
            && name != Schema::TYPE
            && self.names.contains(&Schema::TYPE.into())
        {
            notes.push(format!("the column `type` is not read, since `{name}` holds the type"));
        }
        self.check_lists()?;
        let inherited = earlier.map(|earlier| self.time_like(earlier)).transpose()?.flatten();
        let find = || TimeColumns::find(&self.names, &self.columns, &options, notes);
        let time = inherited.map_or_else(find, |time| Ok(Some(time)))?;
        let mut marks =
            self.columns.iter().filter(|column| column.is_mostly(column.numbers)).filter_map(Evidence::mark);
        self.mark = marks.next().filter(|first| marks.all(|mark| mark == *first));

        let undated = time.map(|time| time.main).filter(|_| options.time_format.is_none());
        let separator = self.format.dialect().map(|dialect| dialect.delimiter);
        let is_open = |index: usize, column: &Evidence| match Some(index) == undated {
            true => column.order().is_none(),
            false => separator.is_some_and(|separator| column.is_open(separator)),
        };
        // What a column holds does not matter if the rules say so.
        let matters = |(field, index): &(InputField, usize)| {
            field.kinds.is_empty() || self.columns[*index].numbers + self.columns[*index].not_available > 0
        };
        let wanted = fields::wanted(&self, &self.names).into_iter().filter(matters);
        let mut open: Vec<usize> = wanted.map(|field| field.1).chain(undated).collect();
        loop {
            open.retain(|&index| is_open(index, &self.columns[index]));
            match if open.is_empty() { Ok(NextRecord::End) } else { records.next() } {
                Ok(NextRecord::Record(record)) => {
                    open.iter().for_each(|&i| self.columns[i].add(record.cell(i), record.line, None, &self.missing));
                }
                Ok(NextRecord::Bad(_)) => {}
                _ => break,
            }
        }
        let Some(time) = time else { return Ok(self) };
        let name = self.names[time.main].clone();
        let known = inherited.and(earlier).and_then(|earlier| Some(earlier.time.as_ref()?.1.notation.clone()));
        let notation =
            notation::notation(&name, &self.columns[time.main], &options, notes).or_else(|error| known.ok_or(error))?;
        notation::check_options(&name, &notation, time.clock.is_some(), &options)?;
        let clock_digits = time.clock.map_or(0, |clock| self.columns[clock].longest_number.next_multiple_of(2));
        self.time = Some((time, TimeReader { clock_digits, ..self.time_reader(notation, &name) }));
        self.calendar.is_newest_first = self.runs_backwards(origin)?;
        self.time.iter_mut().for_each(|(_, reader)| reader.calendar = self.calendar.clone());
        Ok(self)
    }

    /// Refuses a JSON document whose events seem to be the items of a list, where it would be one event itself.
    fn check_lists(&self) -> Result<(), ReadError> {
        let is_timed = |name: &Text| TimeName::of(name) > TimeName::No;
        let holds_events = |column: &Evidence| {
            let list = column.examples.first().and_then(|cell| cell.text.strip_prefix('['));
            list.filter(|items| items.trim_start().starts_with('{')).is_some_and(|items| {
                let has_times = items.split('"').skip(1).step_by(2).take(1000).any(|key| is_timed(&key.into()));
                let [is_alone, is_untimed] = [self.checksums.len() == 1, !self.names.iter().any(is_timed)];
                u8::from(has_times) + u8::from(is_alone) + u8::from(is_untimed) >= 2
            })
        };
        let is_open = matches!(self.format, InputFormat::Json(_)) && self.options.records.is_none();
        let asked = WantedFields::only(self.options.fields.iter().map(|field| field.name.as_str()));
        let is_unread = |name: &str| !asked.admits(name) && !asked.reaches_into(name);
        let mut columns = self.names.iter().zip(&self.columns);
        let Some((name, _)) = columns.find(|(name, column)| is_open && is_unread(name) && holds_events(column)) else {
            return Ok(());
        };
        let reason = format!(
            "`{name}` is a list of objects; if they are the events, use --records '{name}', and if not, --records ."
        );
        Err(ReadError::new(ErrorKind::Ambiguous, reason))
    }

    /// Whether the first rows are newest first, which says what a local time or a date without a year means.
    /// It notes the earliest of them on the way.
    fn runs_backwards(&mut self, origin: &InputOrigin) -> Result<bool, ReadError> {
        let Some((columns, mut reader)) = self.time.clone() else { return Ok(false) };
        let (mut records, mut previous, mut falls) = (self.times(origin.preview()?)?, None, 0);
        for _ in 0..SAMPLE_ROWS {
            let time = match records.next() {
                Ok(NextRecord::Record(record)) => columns.read(&mut reader, &record),
                Ok(NextRecord::Bad(_)) => continue,
                _ => break,
            };
            let is_repeated = std::mem::take(&mut reader.calendar.history).met_clock_change;
            let Ok(time) = time else { continue };
            self.earliest = if previous.is_none() { time } else { time.min(self.earliest) };
            let Some((last, was_repeated)): Option<(Time, bool)> = previous.replace((time, is_repeated)) else {
                continue;
            };
            // A step into or out of the hour that comes twice tells the most, and a long one inside it tells nothing.
            let is_long = last.max(time) - last.min(time) > DISORDER;
            let weight = if is_repeated != was_repeated { 2 } else { i32::from(!(is_repeated && is_long)) };
            // Without a year, January seems to come long before December.
            let weight = if self.options.year.is_some() && last.max(time) - last.min(time) > HALF_A_YEAR {
                -weight
            } else {
                weight
            };
            falls += weight * last.cmp(&time) as i32;
        }
        Ok(falls > 1)
    }

    /// Whether the rows are known to be in order without reading their times.
    pub fn is_plainly_sorted(&self) -> bool {
        match (&self.time, &self.format) {
            (None, _) => true,
            // A zone, a format or a second column could give the times another order than the numbers have.
            #[cfg(feature = "parquet")]
            (Some((time, reader)), InputFormat::Frame(frame)) => {
                let is_plain = !reader.is_local && time.clock.is_none() && self.options.time_format.is_none();
                let is_count = matches!(reader.notation, Notation::Count { .. });
                is_plain && frame.rises(&self.names[time.main], is_count)
            }
            _ => false,
        }
    }

    pub fn time_reader(&self, notation: Notation, column: &str) -> TimeReader {
        TimeReader { is_local: self.is_local(column), ..TimeReader::new(notation, self.calendar.clone()) }
    }

    /// Whether a typed column holds what a clock showed, in a zone that has been named.
    fn is_local(&self, column: &str) -> bool {
        let mut typed = self.format.typed_columns().into_iter().flatten();
        self.calendar.zone.is_some() && typed.any(|(name, is_local)| name == column && *is_local)
    }

    /// The column that holds the event's type. In XES that is its name, whatever else it has.
    pub fn type_column(&self, names: &[Text]) -> Option<usize> {
        let chosen = self.options.type_column.as_deref();
        let own =
            names::find(names, "concept:name").filter(|_| matches!(self.format, InputFormat::Xes) && chosen.is_none());
        own.or_else(|| names::find_type(names, chosen))
    }

    /// Starts reading. Unless `all` are wanted, a format without a header parses only the fields that are asked for.
    pub fn records(&self, stream: ByteStream, all: bool) -> Result<Box<dyn Records>, ReadError> {
        self.format.records(stream, &self.names, &self.keep(all), &self.options)
    }

    pub fn keep(&self, all: bool) -> WantedFields {
        let fields = self.options.fields.iter().map(|field| field.name.as_str());
        let named = fields.chain(self.time_columns().map(Text::as_str)).chain(self.options.type_column.as_deref());
        let times = self.options.time_column.iter().flat_map(|names| names.split(','));
        WantedFields::new(all, named.chain(times))
    }

    /// Starts reading the times alone.
    pub fn times(&self, stream: ByteStream) -> Result<Box<dyn Records>, ReadError> {
        let keep = WantedFields::only(self.time_columns().map(Text::as_str));
        self.format.records(stream, &self.names, &keep, &self.options)
    }

    fn time_columns(&self) -> impl Iterator<Item = &Text> {
        self.time.iter().flat_map(|(time, _)| time.all()).map(|column| &self.names[column])
    }

    /// Whether a column says nothing but the time. An hour is a useful number of its own.
    fn is_only_time(&self, column: usize) -> bool {
        let is_time =
            |time: &TimeColumns| time.main == column || time.clock == Some(column) && self.columns[column].numbers == 0;
        self.time.as_ref().is_some_and(|(time, _)| is_time(time))
    }
}
