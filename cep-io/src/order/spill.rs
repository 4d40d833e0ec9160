//! Sorts more events than fit in memory: sorted runs go to a temporary file, and are merged from there.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    sync::Arc,
};

use cep_core::{Batch, Column, ColumnView, Schema, Time};

use super::merge::{Merge, SortedInput};
use crate::{ErrorKind, ReadError, journal::Journal, rows::Rows};

/// The events of each run that are in memory during the merge, and their most bytes.
const CHUNK_EVENTS: usize = 1024;
const CHUNK_BYTES: usize = 1 << 18;

/// Events in time order.
pub enum SortedRun {
    InMemory {
        batches: Vec<Batch>,
        order: std::vec::IntoIter<SortKey>,
        chunk_events: usize,
    },
    /// The schema, the offset and the length of each chunk.
    OnDisk {
        file: Arc<File>,
        chunks: VecDeque<(Schema, u64, usize)>,
    },
}

/// An event's time, its batch, and its index there.
type SortKey = (Time, u32, u32);

/// Sorts stably in about `memory` bytes, and goes on holding at most `kept` of them.
pub fn sort(
    rows: &mut Rows,
    (memory, kept): (usize, usize),
    batch_size: usize,
    journal: &mut Journal,
) -> Result<Merge<SortedRun>, ReadError> {
    let (mut runs, mut batches, mut bytes, mut file) = (Vec::new(), Vec::new(), 0, None);
    loop {
        let batch = rows.next(journal)?;
        let is_last = batch.is_none();
        bytes += batch.as_ref().map_or(0, size);
        batches.extend(batch);
        if is_last || bytes > memory {
            let run = SortedRun::sorted(std::mem::take(&mut batches), bytes);
            let stays = is_last && runs.is_empty() && bytes <= kept;
            runs.push((Time::MIN, if stays { run } else { run.spill(&mut file).map_err(no_room)? }));
            bytes = 0;
        }
        if is_last {
            return Ok(Merge::new(runs, batch_size));
        }
    }
}

/// About how many bytes a batch takes while it is sorted.
fn size(batch: &Batch) -> usize {
    let column_size = |column: &Column| match column.view() {
        ColumnView::Ints(_) | ColumnView::Floats(_) => 8 * column.len(),
        ColumnView::Texts { codes, texts } => 4 * codes.len() + texts.iter().map(|text| 80 + text.len()).sum::<usize>(),
        _ => column.iter().map(|value| 24 + value.as_str().map_or(0, str::len)).sum(),
    };
    32 * batch.len() + batch.columns().iter().map(column_size).sum::<usize>()
}

impl SortedRun {
    fn sorted(batches: Vec<Batch>, bytes: usize) -> Self {
        let mut order = Vec::with_capacity(batches.iter().map(Batch::len).sum());
        for (batch, number) in batches.iter().zip(0..) {
            order.extend(batch.times().iter().zip(0..).map(|(&time, index)| (time, number, index)));
        }
        order.sort_unstable();
        let chunk_events = (CHUNK_BYTES * order.len() / bytes.max(1)).clamp(1, CHUNK_EVENTS);
        Self::InMemory { batches, order: order.into_iter(), chunk_events }
    }

    fn spill(mut self, file: &mut Option<Arc<File>>) -> io::Result<Self> {
        let mut file = match file {
            Some(file) => file.clone(),
            None => file.insert(Arc::new(tempfile::tempfile()?)).clone(),
        };
        let mut chunks = VecDeque::new();
        while let Some(batch) = self.chunk()? {
            let rows: Vec<u64> = batch.iter().filter_map(|event| event.row()).collect();
            let bytes = postcard::to_stdvec(&(batch.times(), rows, batch.columns())).map_err(io::Error::other)?;
            // Chunks share one schema where they can, which is faster for the engine.
            chunks.push_back((batch.schema().clone(), file.stream_position()?, bytes.len()));
            file.write_all(&bytes)?;
        }
        Ok(Self::OnDisk { file, chunks })
    }

    fn chunk(&mut self) -> io::Result<Option<Batch>> {
        match self {
            Self::InMemory { batches, order, chunk_events } => {
                let events =
                    order.take(*chunk_events).map(|(_, batch, index)| batches[batch as usize].event(index as usize));
                Ok(Some(events.collect::<Batch>()).filter(|batch| !batch.is_empty()))
            }
            Self::OnDisk { file, chunks } => {
                let Some((schema, offset, len)) = chunks.pop_front() else { return Ok(None) };
                let mut bytes = vec![0; len];
                file.seek(SeekFrom::Start(offset))?;
                file.read_exact(&mut bytes)?;
                let (times, rows, columns) = postcard::from_bytes(&bytes).map_err(io::Error::other)?;
                let batch = Batch::from_columns(&schema, times, columns).and_then(|batch| batch.with_rows(rows));
                batch.map(Some).map_err(io::Error::other)
            }
        }
    }
}

impl SortedInput for SortedRun {
    fn next(&mut self, _: &mut Journal) -> Result<Option<Batch>, ReadError> {
        self.chunk().map_err(no_room)
    }
}

fn no_room(cause: io::Error) -> ReadError {
    let folder = std::env::temp_dir();
    ReadError::new(
        ErrorKind::Io,
        format_args!("cannot sort in {}: {cause}; TMPDIR names another folder", folder.display()),
    )
}
