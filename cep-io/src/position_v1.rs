//! Release 0.1.0 knew a Parquet file by the checksums of its first rows as text. This moves such a mark to today's.

use std::fs::File;

use cep_core::Time;
use parquet::{
    basic::{LogicalType, TimeUnit},
    file::reader::{FileReader, SerializedFileReader},
    record::Field,
    schema::types::SchemaDescriptor,
};

use crate::{Position, bytes::InputOrigin, formats::guarded, survey::ReadPlan};

pub fn migrate(position: &mut Position, origin: &InputOrigin, plan: &ReadPlan) {
    let is_known = |(rows, sum): (usize, u32), checksums: &[u32]| checksums.get(rows.wrapping_sub(1)) == Some(&sum);
    let saved = plan.options.resume.marks.len();
    let Some(path) = origin.path().filter(|_| saved > 0 && plan.format.typed_columns().is_some()) else { return };
    if position.marks.iter().any(|mark| is_known(mark.sampled, &plan.checksums)) {
        return;
    }
    let old = guarded(|| checksums(File::open(path)?, plan.checksums.len())).unwrap_or_default();
    if let Some(mark) = position.marks[..saved].iter_mut().find(|mark| is_known(mark.sampled, &old)) {
        (mark.first, mark.sampled.1) = (plan.checksums[0], plan.checksums[mark.sampled.0 - 1]);
    }
}

fn checksums(file: File, rows: usize) -> parquet::errors::Result<Vec<u32>> {
    let (file, mut hasher) = (SerializedFileReader::new(file)?, crc32fast::Hasher::new());
    let schema = file.metadata().file_metadata().schema_descr();
    // That release could not read these at all.
    if schema.columns().iter().any(|column| column.converted_type() == parquet::basic::ConvertedType::INTERVAL) {
        return Ok(Vec::new());
    }
    let sum = |row: parquet::record::Row| {
        row.get_column_iter().for_each(|(name, field)| hasher.update(text(name, field, schema).as_bytes()));
        hasher.clone().finalize()
    };
    Ok(file.get_row_iter(None)?.take(rows).map_while(Result::ok).map(sum).collect())
}

fn text(path: &str, field: &Field, schema: &SchemaDescriptor) -> String {
    let instant = |count: i64, nanos: i64, is_utc: bool| {
        let (is_timed, stated) =
            (!matches!(field, Field::Date(_)), schema.columns().iter().find(|it| it.path().string() == path));
        let (nanos, is_utc) = match stated.and_then(|column| column.logical_type_ref()).filter(|_| is_timed) {
            Some(LogicalType::Timestamp(stamp)) => {
                (if stamp.unit == TimeUnit::NANOS { 1 } else { nanos }, stamp.is_adjusted_to_u_t_c)
            }
            _ if matches!(field, Field::Long(_)) => return count.to_string(),
            _ => (nanos, is_utc),
        };
        let time = count.checked_mul(nanos).map(|nanos| Time::from_nanos(nanos).to_string());
        time.map_or(format!("{count} (out of range)"), |time| time.trim_end_matches(|c| c == 'Z' && !is_utc).into())
    };
    match field {
        Field::Null => String::new(),
        Field::Group(row) => {
            row.get_column_iter().map(|(name, field)| text(&format!("{path}.{name}"), field, schema)).collect()
        }
        Field::Long(count) => instant(*count, 1, true),
        Field::TimestampMillis(count) => instant(*count, 1_000_000, true),
        Field::TimestampMicros(count) => instant(*count, 1_000, true),
        Field::Date(days) => instant((*days).into(), 86_400_000_000_000, false),
        Field::Str(text) => text.clone(),
        Field::Bytes(bytes) => bytes
            .as_utf8()
            .map_or_else(|_| bytes.data().iter().map(|byte| format!("{byte:02x}")).collect(), str::to_owned),
        Field::Float(number) => format!("{number:?}"),
        Field::Double(number) => format!("{number:?}"),
        _ => field.to_string(),
    }
}
