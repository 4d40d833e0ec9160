//! Merges streams of batches by time. Equal times keep the order of the streams.

use std::{cmp::Reverse, collections::BinaryHeap};

use cep_core::{Batch, Time};

use crate::{ReadError, journal::Journal};

pub trait SortedInput {
    /// The next batch, which may be empty.
    fn next(&mut self, journal: &mut Journal) -> Result<Option<Batch>, ReadError>;

    /// Is told of the last of its events that the merge has yielded.
    fn yielded(&mut self, _time: Time, _row: u64, _journal: &mut Journal) {}
}

pub struct Merge<L> {
    inputs: Vec<MergeCursor<L>>,
    /// For each unfinished input, the time of its next event or an earlier one.
    heads: BinaryHeap<Reverse<(Time, usize)>>,
    batch_size: usize,
}

struct MergeCursor<L> {
    input: L,
    batch: Batch,
    next: usize,
}

impl<L: SortedInput> Merge<L> {
    /// Each input comes with a time that none of its events precedes. It is not read before that time is due.
    pub fn new(inputs: impl IntoIterator<Item = (Time, L)>, batch_size: usize) -> Self {
        let mut merge = Self { inputs: Vec::new(), heads: BinaryHeap::new(), batch_size };
        for (earliest, input) in inputs {
            merge.heads.push(Reverse((earliest, merge.inputs.len())));
            merge.inputs.push(MergeCursor { input, batch: Batch::default(), next: 0 });
        }
        merge
    }

    pub fn inputs(&self) -> impl Iterator<Item = &L> {
        self.inputs.iter().map(|cursor| &cursor.input)
    }

    pub fn next(&mut self, journal: &mut Journal) -> Result<Option<Batch>, ReadError> {
        let mut merged = Batch::default();
        while let Some(&Reverse((time, index))) = self.heads.peek() {
            let cursor = &mut self.inputs[index];
            let is_spent = cursor.next == cursor.batch.len();
            if merged.len() >= self.batch_size || is_spent && !merged.is_empty() {
                break;
            }
            if is_spent {
                match cursor.input.next(journal)? {
                    Some(batch) if batch.is_empty() => return Ok(Some(batch)),
                    batch => (cursor.batch, cursor.next) = (batch.unwrap_or_default(), 0),
                }
                self.heads.pop();
                self.heads.extend(cursor.batch.times().first().map(|&time| Reverse((time, index))));
                continue;
            }
            self.heads.pop();
            let rival = self.heads.peek().map(|head| head.0);
            let rest = &cursor.batch.times()[cursor.next..];
            let due = rival.map_or(rest.len(), |rival| rest.iter().take_while(|&&time| (time, index) < rival).count());
            let end = cursor.next + due.min(self.batch_size - merged.len());
            let last = cursor.batch.event(end - 1);
            cursor.input.yielded(last.time(), last.row().unwrap_or(0), journal);
            self.heads.push(Reverse((cursor.batch.times().get(end).copied().unwrap_or(time), index)));
            if merged.is_empty() && (cursor.next, end) == (0, cursor.batch.len()) {
                return Ok(Some(std::mem::take(&mut cursor.batch)));
            }
            (cursor.next..end).for_each(|event| merged.push(cursor.batch.event(event)));
            cursor.next = end;
        }
        Ok((!merged.is_empty()).then_some(merged))
    }
}
