//! Looks at the first records of an input and decides how to read all of it.
//!
//! Where they leave a question open, such as the order of day and month, the survey reads on until a row settles it.

mod evidence;
pub mod fields;
mod timing;

use std::sync::Arc;

use cep_core::{Schema, Text};
use jiff::tz::TimeZone;

use self::evidence::Evidence;
pub use self::timing::TimeColumns;
use crate::{
    ErrorKind, ReadError, ReadOptions,
    bytes::Origin,
    cells::{self, DecimalMark, Missing, TimeReader},
    formats::{Format, Records, Step},
    names::{self, Keep},
};

/// Saved positions know an input by up to so many, so it may never shrink.
pub const SAMPLE_ROWS: usize = 1000;

/// How one file or stream is read.
#[derive(Clone, Debug)]
pub struct Description {
    name: String,
    format: String,
    time_columns: Vec<Text>,
    time_notation: String,
    type_column: Option<Text>,
}

impl Description {
    /// The name of the file or stream.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its format, in words.
    pub fn format(&self) -> &str {
        &self.format
    }

    /// The columns that hold the time: one, a date and a time of day, or none.
    pub fn time_columns(&self) -> &[Text] {
        &self.time_columns
    }

    /// How the time is written, in words.
    pub fn time_notation(&self) -> &str {
        &self.time_notation
    }

    /// The column that holds the event's type.
    pub fn type_column(&self) -> Option<&str> {
        self.type_column.as_deref()
    }
}

/// What the survey decided.
pub struct Plan {
    pub options: Arc<ReadOptions>,
    pub format: Format,
    pub names: Vec<Text>,
    pub time: Option<(TimeColumns, TimeReader)>,
    pub missing: Missing,
    /// For each sampled row, the checksum of the rows up to it. They tell this input from others.
    pub checksums: Vec<u32>,
    columns: Vec<Evidence>,
    zone: Option<TimeZone>,
    /// The decimal mark of the file, if its columns agree on one.
    mark: Option<DecimalMark>,
}

impl Plan {
    /// Surveys an input. On a stream it waits until there is a row to judge by.
    pub fn of(origin: &mut Origin, options: &Arc<ReadOptions>, notes: &mut Vec<String>) -> Result<Self, ReadError> {
        loop {
            let may_grow = origin.gather()?;
            notes.clear();
            match Self::sample(origin, options, notes) {
                Ok((plan, _)) if may_grow && plan.columns.iter().all(|column| column.filled == 0) => {}
                Ok((plan, records)) => return plan.settle(records, notes),
                Err(error) if may_grow && error.kind() == ErrorKind::Malformed && origin.is_short() => {}
                Err(error) => return Err(error),
            }
        }
    }

    fn sample(
        origin: &Origin,
        options: &Arc<ReadOptions>,
        notes: &mut Vec<String>,
    ) -> Result<(Self, Box<dyn Records>), ReadError> {
        let format = Format::of(origin, notes)?;
        let mut plan = Self {
            names: format.header().unwrap_or_default().to_vec(),
            options: options.clone(),
            format,
            time: None,
            missing: Missing::new(&options.missing),
            checksums: Vec::new(),
            columns: Vec::new(),
            zone: timing::zone(options)?,
            mark: None,
        };
        let mut records = plan.format.records(origin.preview()?, &plan.names, &plan.keep(true))?;
        let mut hasher = crc32fast::Hasher::new();
        let (mut type_column, mut searched, mut rows) = (None, 0, 0);
        while plan.checksums.len() < SAMPLE_ROWS {
            rows += 1;
            // A fault after the first row is reported when reading gets there.
            let record = match records.next() {
                Ok(Step::Record(record)) => record,
                Ok(Step::Bad(_)) if rows < 100 * SAMPLE_ROWS => continue,
                Err(error) if plan.checksums.is_empty() => return Err(error),
                _ => break,
            };
            plan.names.extend_from_slice(&record.names[plan.names.len()..]);
            plan.columns.resize_with(plan.names.len(), Evidence::default);
            if std::mem::replace(&mut searched, plan.names.len()) < plan.names.len() {
                type_column = names::find_type(&plan.names, options.type_column.as_deref());
            }
            let event_type = type_column.map(|column| cells::tidy(record.cell(column).0));
            for (index, column) in plan.columns.iter_mut().enumerate() {
                column.add(record.cell(index), record.line, event_type.as_deref(), &plan.missing);
            }
            record.hash(&mut hasher);
            plan.checksums.resize(rows.min(SAMPLE_ROWS), hasher.clone().finalize());
        }
        plan.columns.resize_with(plan.names.len(), Evidence::default);
        Ok((plan, records))
    }

    fn settle(mut self, mut records: Box<dyn Records>, notes: &mut Vec<String>) -> Result<Self, ReadError> {
        if self.names.is_empty() {
            return Ok(self);
        }
        let options = self.options.clone();
        if let Some(name) = &options.type_column
            && self.names[names::require(&self.names, name, "--type")?] != Schema::TYPE
            && self.names.contains(&Schema::TYPE.into())
        {
            notes.push(format!("the column `type` is not read, since `{name}` holds the type"));
        }
        let time = TimeColumns::find(&self.names, &self.columns, &options, notes)?;
        let mut marks =
            self.columns.iter().filter(|column| column.is_mostly(column.numbers)).filter_map(Evidence::mark);
        self.mark = marks.next().filter(|first| marks.all(|mark| mark == *first));

        let undated = time.map(|time| time.main).filter(|_| options.time_format.is_none());
        let is_open = |index: usize, column: &Evidence| match Some(index) == undated {
            true => column.order().is_none(),
            false => column.is_open(),
        };
        let mut open: Vec<usize> =
            fields::wanted(&self, &self.names).iter().map(|field| field.1).chain(undated).collect();
        loop {
            open.retain(|&index| is_open(index, &self.columns[index]));
            match if open.is_empty() { Ok(Step::End) } else { records.next() } {
                Ok(Step::Record(record)) => {
                    open.iter().for_each(|&i| self.columns[i].add(record.cell(i), record.line, None, &self.missing));
                }
                Ok(Step::Bad(_)) => {}
                _ => break,
            }
        }
        if let Some(time) = time {
            let notation = timing::notation(&self.names[time.main], &self.columns[time.main], &options, notes)?;
            timing::check_options(&self.names[time.main], &notation, time.clock.is_some(), &options)?;
            self.time = Some((time, TimeReader::new(notation, self.zone.clone())));
        }
        Ok(self)
    }

    /// The fields to parse in a format that has no header.
    pub fn keep(&self, all: bool) -> Keep {
        let options = &self.options;
        let fields = options.fields.iter().map(|(name, _)| name.as_str());
        let times = options.time_column.iter().flat_map(|names| names.split(','));
        let found = self.time_columns().map(Text::as_str);
        Keep::new(all, fields.chain(times).chain(found).chain(options.type_column.as_deref()))
    }

    fn time_columns(&self) -> impl Iterator<Item = &Text> {
        self.time.iter().flat_map(|(time, _)| [Some(time.main), time.clock]).flatten().map(|column| &self.names[column])
    }

    /// Whether a column says nothing but the time. An hour is a useful number of its own.
    fn is_only_time(&self, column: usize) -> bool {
        let is_time =
            |time: &TimeColumns| time.main == column || time.clock == Some(column) && self.columns[column].numbers == 0;
        self.time.as_ref().is_some_and(|(time, _)| is_time(time))
    }

    pub fn describe(&self, name: &str) -> Description {
        let type_column = names::find_type(&self.names, self.options.type_column.as_deref());
        let commas = self.options.decimal_mark.or(self.mark) == Some(DecimalMark::Comma);
        Description {
            name: name.into(),
            format: format!("{}{}", self.format, if commas { ", decimal commas" } else { "" }),
            time_columns: self.time_columns().cloned().collect(),
            time_notation: self.time.as_ref().map_or("row numbers".into(), |(_, reader)| reader.notation.to_string()),
            type_column: type_column.map(|column| self.names[column].clone()),
        }
    }
}
