//! Reads a Parquet file as typed columns, with dotted names for nested fields.

use std::{
    fmt::Display,
    fs::File,
    ops::Range,
    panic::{self, AssertUnwindSafe},
    path::{Path, PathBuf},
    sync::Arc,
};

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use cep_core::{Column, Text, Value, arrow::leaves};
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{
            ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
        },
    },
    basic::{LogicalType, Type},
};

use super::{ColumnarRecords, NextRecord, Record, Records};
use crate::{ErrorKind, ReadError, ReadOptions, cells::Number, limits, names::WantedFields};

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
        let (empty, mut columns) =
            (RecordBatch::new_empty(metadata(path, TimeUnit::Nanosecond)?.schema().clone()), Vec::new());
        let asked = WantedFields::only(options.fields.iter().map(|field| field.name.as_str()));
        for leaf in leaves(&empty) {
            let unread = format!("`{}` is of the type {}, which cannot be read", leaf.name, leaf.field.data_type());
            match leaf.column() {
                Some(_) => columns.push((leaf.name.clone(), leaf.is_local())),
                None if asked.admits(&leaf.name) => return Err(ReadError::new(ErrorKind::Options, unread)),
                None => notes.extend(options.all_fields.then_some(unread)),
            }
        }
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
        if columns.len() > limits::COLUMNS {
            return Err(ReadError::too_wide());
        }
        Ok(Self { path: path.into(), columns, partitions })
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

pub struct Parquet {
    batches: ParquetRecordBatchReader,
    /// The wanted INT96 columns again, in seconds. Their nanoseconds wrap around in dates such as 9999-12-31.
    seconds: Option<ParquetRecordBatchReader>,
    names: Vec<Text>,
    partitions: Vec<Value>,
    columns: Vec<Column>,
    unread: Range<usize>,
    row: Vec<Value>,
}

impl Parquet {
    /// Opens only the columns that are wanted.
    pub fn open(source: &ParquetSource, keep: &WantedFields, rows: usize) -> Result<Self, ReadError> {
        let open = |metadata: ArrowReaderMetadata, roots: Vec<usize>| {
            let mask = ProjectionMask::roots(metadata.parquet_schema(), roots);
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(File::open(&source.path)?, metadata);
            guarded(|| builder.with_projection(mask).with_batch_size(rows.min(MOST_ROWS)).build())
        };
        let footer = metadata(&source.path, TimeUnit::Nanosecond)?;
        let fields = footer.parquet_schema().root_schema().get_fields();
        let is_wanted = |&root: &usize| keep.admits(fields[root].name()) || keep.reaches_into(fields[root].name());
        let is_int96 = |&root: &usize| fields[root].is_primitive() && fields[root].get_physical_type() == Type::INT96;
        let wanted: Vec<usize> = (0..fields.len()).filter(is_wanted).collect();
        let int96: Vec<usize> = wanted.iter().copied().filter(is_int96).collect();
        let batches = open(footer, wanted)?;
        let seconds =
            (!int96.is_empty()).then(|| open(metadata(&source.path, TimeUnit::Second)?, int96)).transpose()?;
        let (names, partitions) =
            (source.columns.iter().map(|(name, _)| name.clone()).collect(), source.partitions.clone());
        Ok(Self { batches, seconds, names, partitions, columns: Vec::new(), unread: 0..0, row: Vec::new() })
    }

    /// Decodes more rows if none is left. It leaves none at the end of the file.
    fn refill(&mut self) -> Result<(), ReadError> {
        if !self.unread.is_empty() {
            return Ok(());
        }
        let Some(batch) = guarded(|| self.batches.next().transpose())? else { return Ok(()) };
        let seconds = guarded(|| self.seconds.as_mut().and_then(Iterator::next).transpose())?;
        let (rows, mut place) = (batch.num_rows(), 0);
        self.columns = vec![Column::missing(rows); self.names.len() - self.partitions.len()];
        self.columns.extend(self.partitions.iter().map(|value| std::iter::repeat_n(value.clone(), rows).collect()));
        for (name, column) in leaves(&batch).iter().filter_map(|leaf| Some((&leaf.name, leaf.column()?))) {
            place += self.names[place..].iter().position(|known| known == name).unwrap_or(0);
            let coarse = seconds.iter().flat_map(leaves).find(|leaf| leaf.name == *name).and_then(|leaf| leaf.column());
            let in_range = |(fine, coarse): (Value, Value)| if coarse.as_str().is_some() { coarse } else { fine };
            self.columns[place] = match coarse {
                Some(coarse) => column.iter().zip(coarse.iter()).map(in_range).collect(),
                None => column,
            };
        }
        self.unread = 0..rows;
        Ok(())
    }
}

impl Records for Parquet {
    fn take_block(
        &mut self,
        rows: usize,
        read: &mut dyn FnMut(&ColumnarRecords<'_>) -> usize,
    ) -> Result<(usize, usize), ReadError> {
        self.refill()?;
        let rows = self.unread.start..self.unread.end.min(self.unread.start.saturating_add(rows));
        let taken = if rows.is_empty() { 0 } else { read(&ColumnarRecords::Typed(&self.columns, rows)) };
        self.unread.start += taken;
        Ok((taken, 0))
    }

    fn next(&mut self) -> Result<NextRecord<'_>, ReadError> {
        self.refill()?;
        let Some(row) = self.unread.next() else { return Ok(NextRecord::End) };
        self.row.clear();
        self.row.extend(self.columns.iter().map(|column| column.get(row)));
        Ok(NextRecord::Record(Record { names: &self.names, values: &self.row, ..Record::default() }))
    }
}

/// The `parquet` crate panics on some damaged files.
pub fn guarded<T, E: Display>(read: impl FnOnce() -> Result<T, E>) -> Result<T, ReadError> {
    let unreadable =
        |cause: &dyn Display| ReadError::new(ErrorKind::Malformed, format!("cannot read it as Parquet: {cause}"));
    panic::catch_unwind(AssertUnwindSafe(read))
        .map_err(|_| unreadable(&"it is damaged"))?
        .map_err(|cause| unreadable(&cause))
}
