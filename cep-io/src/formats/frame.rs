//! Reads a data frame that is in memory, as a Parquet file of it would be read.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, DataType, SchemaRef};
use cep_core::Text;

use super::{
    Records,
    typed::{Typed, columns_of, readable_columns},
};
use crate::{ErrorKind, ReadError, ReadOptions, ReadProgress, names::WantedFields};

/// Arrow record batches of one schema, which can be read as often as a file can. Clones share them.
#[derive(Clone, Debug)]
pub struct Frame {
    schema: SchemaRef,
    chunks: Arc<[RecordBatch]>,
}

impl Frame {
    /// What messages call one.
    pub const NAME: &str = "the frame";

    /// Takes all the batches of a stream. Their columns are not copied.
    ///
    /// # Errors
    ///
    /// If the stream fails, or a batch has other columns than it says.
    pub fn new(stream: impl RecordBatchReader) -> Result<Self, ArrowError> {
        let schema = stream.schema();
        let chunks = stream.map(|chunk| chunk?.with_schema(Arc::clone(&schema))).collect::<Result<_, _>>()?;
        Ok(Self { schema, chunks })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.chunks.iter().map(RecordBatch::num_rows).sum()
    }
}

/// A frame, with the columns that can be read.
#[derive(Clone, Debug)]
pub struct FrameSource {
    frame: Frame,
    /// Each name, and whether it holds local times.
    pub columns: Vec<(Text, bool)>,
}

impl FrameSource {
    pub fn new(frame: &Frame, options: &ReadOptions, notes: &mut Vec<String>) -> Result<Self, ReadError> {
        let columns = readable_columns(&RecordBatch::new_empty(Arc::clone(&frame.schema)), options, notes)?;
        let mut seen = foldhash::HashSet::default();
        if let Some((name, _)) = columns.iter().find(|(name, _)| !seen.insert(name.clone())) {
            return Err(ReadError::new(ErrorKind::Malformed, format_args!("two columns are called `{name}`")));
        }
        Ok(Self { frame: frame.clone(), columns })
    }

    /// Converts only the columns that are wanted, and only a batch of them at a time.
    pub fn records(&self, keep: &WantedFields, options: &ReadOptions) -> impl Records + use<> {
        let (Frame { schema, chunks }, step) = (self.frame.clone(), options.batch_size);
        let is_wanted = |name: &str| keep.admits(name) || keep.reaches_into(name);
        let wanted: Vec<usize> = (0..schema.fields().len()).filter(|&at| is_wanted(schema.field(at).name())).collect();
        let mut slices = (0..chunks.len()).flat_map(move |chunk| {
            let chunk = chunks[chunk].project(&wanted).expect("each chunk has the frame's schema");
            (0..chunk.num_rows()).step_by(step).map(move |at| chunk.slice(at, step.min(chunk.num_rows() - at)))
        });
        let mut progress = ReadProgress { input: Frame::NAME.into(), read: 0, size: self.frame.rows() as u64 };
        let listener = options.progress.clone();
        Typed::new(&self.columns, move |names: &[Text]| {
            let Some(slice) = slices.next() else { return Ok(None) };
            progress.read += slice.num_rows() as u64;
            progress.clone().tell(&listener)?;
            Ok(Some(columns_of(&slice, names)))
        })
    }

    /// Whether a column holds timestamps, or if it `is_count` whole numbers, that are all there and never fall.
    pub fn rises(&self, column: &str, is_count: bool) -> bool {
        let mut last = i64::MIN;
        self.frame.chunks.iter().all(|chunk| {
            let Some(data) = chunk.column_by_name(column).map(|array| array.to_data()) else { return false };
            let is_time =
                matches!((data.data_type(), is_count), (DataType::Timestamp(..), _) | (DataType::Int64, true));
            if !is_time || data.null_count() > 0 {
                return false;
            }
            let (counts, before) = (&data.buffer::<i64>(0)[..data.len()], last);
            last = counts.last().copied().unwrap_or(before);
            counts.first().is_none_or(|&first| first >= before) && counts.is_sorted()
        })
    }
}
