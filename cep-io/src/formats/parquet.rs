//! Reads a Parquet file as typed columns.

use std::{
    fmt::Display,
    fs::File,
    panic::{self, AssertUnwindSafe},
    path::{Path, PathBuf},
    sync::Arc,
};

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use cep_core::{Column, Text, Value};
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder},
    },
    basic::{LogicalType, Type},
};

use super::{
    Records,
    typed::{Typed, columns_of, readable_columns},
};
use crate::{ErrorKind, ReadError, ReadOptions, cells::Number, names::WantedFields};

const MOST_ROWS: usize = 1 << 16;

/// What the footer and the path of a file tell.
#[derive(Clone, Debug)]
pub struct ParquetSource {
    path: PathBuf,
    /// Each name, and whether it holds local times. Those of the partitions come last.
    pub columns: Vec<(Text, bool)>,
    partitions: Vec<Value>,
}

impl ParquetSource {
    pub fn open(path: &Path, options: &ReadOptions, notes: &mut Vec<String>) -> Result<Self, ReadError> {
        let empty = RecordBatch::new_empty(metadata(path, TimeUnit::Nanosecond)?.schema().clone());
        let mut columns = readable_columns(&empty, options, notes)?;
        let mut partitions = Vec::new();
        // Hive keeps a column that has one value in a file in the name of a folder.
        for (name, text) in path.ancestors().skip(1).filter_map(|folder| folder.file_name()?.to_str()?.split_once('='))
        {
            let [name, text] = [name, text].map(|part| percent_encoding::percent_decode_str(part).decode_utf8_lossy());
            if columns.iter().all(|(known, _)| *known != *name) {
                columns.push((name.as_ref().into(), false));
                partitions.push(match Number::plain(text.as_bytes()) {
                    Some(Number::Int(number)) => number.into(),
                    _ => (text != "__HIVE_DEFAULT_PARTITION__").then_some(text.as_ref()).into(),
                });
            }
        }
        Ok(Self { path: path.into(), columns, partitions })
    }

    /// Opens only the columns that are wanted.
    pub fn records(&self, keep: &WantedFields, rows: usize) -> Result<impl Records + use<>, ReadError> {
        let open = |metadata: ArrowReaderMetadata, roots: Vec<usize>| {
            let mask = ProjectionMask::roots(metadata.parquet_schema(), roots);
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(File::open(&self.path)?, metadata);
            guarded(|| builder.with_projection(mask).with_batch_size(rows.min(MOST_ROWS)).build())
        };
        let footer = metadata(&self.path, TimeUnit::Nanosecond)?;
        let fields = footer.parquet_schema().root_schema().get_fields();
        let is_wanted = |&root: &usize| keep.admits(fields[root].name()) || keep.reaches_into(fields[root].name());
        let is_int96 = |&root: &usize| fields[root].is_primitive() && fields[root].get_physical_type() == Type::INT96;
        let wanted: Vec<usize> = (0..fields.len()).filter(is_wanted).collect();
        let int96: Vec<usize> = wanted.iter().copied().filter(is_int96).collect();
        let mut batches = open(footer, wanted)?;
        // The wanted INT96 columns again, in seconds. Their nanoseconds wrap around in dates such as 9999-12-31.
        let mut seconds =
            (!int96.is_empty()).then(|| open(metadata(&self.path, TimeUnit::Second)?, int96)).transpose()?;
        let partitions = self.partitions.clone();
        Ok(Typed::new(&self.columns, move |names: &[Text]| {
            let Some(batch) = guarded(|| batches.next().transpose())? else { return Ok(None) };
            let stored = &names[..names.len() - partitions.len()];
            let mut columns = columns_of(&batch, stored);
            if let Some(seconds) = guarded(|| seconds.as_mut().and_then(Iterator::next).transpose())? {
                let in_range = |(fine, coarse): (Value, Value)| if coarse.as_str().is_some() { coarse } else { fine };
                let both = columns.iter_mut().zip(columns_of(&seconds, stored)).zip(stored);
                for ((column, coarse), _) in both.filter(|(_, name)| seconds.column_by_name(name).is_some()) {
                    *column = column.iter().zip(coarse.iter()).map(in_range).collect();
                }
            }
            let filled = |value: &Value| std::iter::repeat_n(value.clone(), batch.num_rows()).collect::<Column>();
            Ok(Some(columns.into_iter().chain(partitions.iter().map(filled)).collect()))
        }))
    }
}

/// The footer, with the Arrow types to read its columns as.
fn metadata(path: &Path, int96_unit: TimeUnit) -> Result<ArrowReaderMetadata, ReadError> {
    let file = File::open(path)?;
    guarded(|| {
        let found = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())?;
        let groups = found.metadata().row_groups();
        let retype = |(root, field): (usize, &Arc<Field>)| {
            let (stored, field) = (&found.parquet_schema().root_schema().get_fields()[root], Field::clone(field));
            let leaf = (0..found.parquet_schema().num_columns())
                .find(|&leaf| found.parquet_schema().get_column_root_idx(leaf) == root);
            let is_coded = |leaf| groups.iter().all(|group| group.column(leaf).dictionary_page_offset().is_some());
            match field.data_type() {
                _ if !stored.is_primitive() => field,
                // Spark and Impala write these in UTC.
                DataType::Timestamp(..) if stored.get_physical_type() == Type::INT96 => {
                    field.with_data_type(DataType::Timestamp(int96_unit, Some("+00:00".into())))
                }
                _ if stored.get_basic_info().logical_type_ref() == Some(&LogicalType::Uuid) => {
                    field.with_metadata([("ARROW:extension:name".to_owned(), "arrow.uuid".to_owned())])
                }
                DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View if leaf.is_some_and(is_coded) => {
                    field.with_data_type(DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()))
                }
                _ => field,
            }
        };
        let schema = Schema::new(found.schema().fields().iter().enumerate().map(retype).collect::<Vec<_>>());
        ArrowReaderMetadata::try_new(found.metadata().clone(), ArrowReaderOptions::new().with_schema(schema.into()))
    })
}

/// The `parquet` crate panics on some damaged files.
pub fn guarded<T, E: Display>(read: impl FnOnce() -> Result<T, E>) -> Result<T, ReadError> {
    let unreadable =
        |cause: &dyn Display| ReadError::new(ErrorKind::Malformed, format!("cannot read it as Parquet: {cause}"));
    panic::catch_unwind(AssertUnwindSafe(read))
        .map_err(|_| unreadable(&"it is damaged"))?
        .map_err(|cause| unreadable(&cause))
}
