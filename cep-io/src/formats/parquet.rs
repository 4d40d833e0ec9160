//! Reads the rows of a Parquet file as records, with dotted names for nested fields.

use std::{
    fmt::Display,
    fs::File,
    panic::{self, AssertUnwindSafe},
    path::Path,
};

use cep_core::Time;
use foldhash::HashMap;
use parquet::{
    basic::{LogicalType, TimeUnit},
    file::reader::{FileReader, SerializedFileReader},
    record::{Field, Row, reader::RowIter},
    schema::types::Type,
};

use super::{Form, Records, Step, flat::Flat};
use crate::{ErrorKind, ReadError};

const DAY: i64 = 86_400_000_000_000;

pub struct Parquet {
    rows: RowIter<'static>,
    /// For each column of timestamps, the nanoseconds in its unit and whether it is in UTC.
    timestamps: HashMap<String, (i64, bool)>,
    flat: Flat,
}

impl Parquet {
    /// Opens only the columns that are wanted.
    pub fn open(path: &Path, flat: Flat) -> Result<Self, ReadError> {
        let file = File::open(path)?;
        guarded(|| {
            let file = SerializedFileReader::new(file)?;
            let schema = file.metadata().file_metadata().schema_descr_ptr();
            let timestamps = schema.columns().iter().filter_map(|column| {
                let Some(LogicalType::Timestamp(stamp)) = column.logical_type_ref() else { return None };
                let nanos = match stamp.unit {
                    TimeUnit::MILLIS => 1_000_000,
                    TimeUnit::MICROS => 1_000,
                    TimeUnit::NANOS => 1,
                };
                Some((column.path().string(), (nanos, stamp.is_adjusted_to_u_t_c)))
            });
            let mut wanted = schema.root_schema().get_fields().to_vec();
            // One column stays in any case, to count the rows by.
            let first = wanted.first().cloned();
            wanted.retain(|field| flat.keep.admits(field.name()) || flat.keep.reaches_into(field.name()));
            wanted.extend(first.filter(|_| wanted.is_empty()));
            let projection = Type::group_type_builder(schema.name()).with_fields(wanted).build()?;
            let rows = RowIter::from_file_into(Box::new(file)).project(Some(projection))?;
            Ok(Self { rows, timestamps: timestamps.collect(), flat })
        })
    }

    fn group(&mut self, prefix: &str, row: &Row) -> Result<(), ReadError> {
        row.get_column_iter().try_for_each(|(name, field)| self.field(&format!("{prefix}{name}"), field))
    }

    fn field(&mut self, name: &str, field: &Field) -> Result<(), ReadError> {
        let stamp = self.timestamps.get(name).copied();
        let (text, form) = match (field, stamp) {
            (Field::Null, _) => (String::new(), Form::Bare),
            (Field::Group(row), _) => return self.group(&format!("{name}."), row),
            (Field::Long(count) | Field::TimestampMillis(count) | Field::TimestampMicros(count), Some(stamp)) => {
                (instant(*count, stamp), Form::Text)
            }
            (Field::TimestampMillis(count), None) => (instant(*count, (1_000_000, true)), Form::Text),
            (Field::TimestampMicros(count), None) => (instant(*count, (1_000, true)), Form::Text),
            (Field::Date(days), _) => (instant((*days).into(), (DAY, false)), Form::Text),
            (Field::Str(text), _) => (text.clone(), Form::Text),
            (Field::Bytes(bytes), _) => (text_or_hex(bytes.data()), Form::Text),
            (Field::Float(number), _) => (format!("{number:?}"), Form::Literal),
            (Field::Double(number), _) => (format!("{number:?}"), Form::Literal),
            (Field::TimeMillis(_) | Field::TimeMicros(_) | Field::ListInternal(_) | Field::MapInternal(_), _) => {
                (field.to_string(), Form::Text)
            }
            _ => (field.to_string(), Form::Literal),
        };
        self.flat.put(name, &text, form)
    }
}

impl Records for Parquet {
    fn next(&mut self) -> Result<Step<'_>, ReadError> {
        let Some(row) = guarded(|| self.rows.next().transpose())? else { return Ok(Step::End) };
        self.flat.clear();
        self.group("", &row)?;
        Ok(Step::Record(self.flat.record(&[], 0)))
    }
}

/// A local time is written without its `Z`, so that the chosen zone applies to it.
fn instant(count: i64, (nanos, is_utc): (i64, bool)) -> String {
    let Some(time) = count.checked_mul(nanos).map(Time::from_nanos) else { return format!("{count} (out of range)") };
    time.to_string().trim_end_matches(|c| c == 'Z' && !is_utc).to_owned()
}

fn text_or_hex(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| bytes.iter().map(|byte| format!("{byte:02x}")).collect(), str::to_owned)
}

/// The `parquet` crate panics on some damaged files and on column types that it lacks.
fn guarded<T>(read: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T, ReadError> {
    let unreadable =
        |cause: &dyn Display| ReadError::new(ErrorKind::Malformed, format!("cannot read it as Parquet: {cause}"));
    let read = panic::catch_unwind(AssertUnwindSafe(read));
    read.map_err(|_| unreadable(&"it is damaged, or has a column of an unsupported type"))?
        .map_err(|cause| unreadable(&cause))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use cep_core::Value;
    use parquet::{
        basic::Compression,
        data_type::{ByteArrayType, DoubleType, Int64Type},
        file::{properties::WriterProperties, writer::SerializedFileWriter},
        schema::parser::parse_message_type,
    };

    use super::*;
    use crate::ReadOptions;

    fn write(path: &Path) -> parquet::errors::Result<()> {
        let schema = "message log { required int64 seen (TIMESTAMP(NANOS,false)); required binary id (STRING);
            required group at { optional double lon; } }";
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let mut file =
            SerializedFileWriter::new(File::create(path)?, Arc::new(parse_message_type(schema)?), properties.into())?;
        let mut group = file.next_row_group()?;
        let mut column = group.next_column()?.unwrap();
        column.typed::<Int64Type>().write_batch(&[7_200_000_000_001, 3_600_000_000_000], None, None)?;
        column.close()?;
        let mut column = group.next_column()?.unwrap();
        column.typed::<ByteArrayType>().write_batch(&["007".into(), "NA".into()], None, None)?;
        column.close()?;
        let mut column = group.next_column()?.unwrap();
        column.typed::<DoubleType>().write_batch(&[1e-7], Some(&[1, 0]), None)?;
        column.close()?;
        group.close()?;
        file.close().map(drop)
    }

    #[test]
    fn reads_times_text_and_nested_numbers() {
        let file = tempfile::NamedTempFile::new().unwrap();
        write(file.path()).unwrap();
        for options in [ReadOptions::new(), ReadOptions::new().fields([("id", None), ("at.lon", None)])] {
            let batch = options.time_zone("+01:00").open([file.path()]).unwrap().read_all().unwrap();
            assert_eq!(batch.times(), [0, 3_600_000_000_001].map(Time::from_nanos));
            assert_eq!(batch.column("id").unwrap().iter().collect::<Vec<_>>(), ["NA".into(), "007".into()]);
            assert_eq!(batch.column("at.lon").unwrap().iter().collect::<Vec<_>>(), [Value::Missing, 1e-7.into()]);
        }
        file.as_file().set_len(60).unwrap();
        assert!(ReadOptions::new().open([file.path()]).unwrap_err().to_string().contains("as Parquet"));
    }
}
