//! Merges streams of batches by time. Equal times keep the order of the streams.

use std::{cmp::Reverse, collections::BinaryHeap};

use cep_core::{Batch, Time};

use crate::{ReadError, journal::Journal};

pub trait SortedInput {
    /// The next batch, which may be empty.
    fn next(&mut self, journal: &mut Journal) -> Result<Option<Batch>, ReadError>;

    /// Whether its last batch was empty because it has nothing just now, so that the others need not wait.
    fn is_idle(&self) -> bool {
        false
    }

    /// Is told of the last of its events that the merge has yielded.
    fn yielded(&mut self, _time: Time, _row: u64, _journal: &mut Journal) {}
}

pub struct Merge<L> {
    inputs: Vec<MergeCursor<L>>,
    /// For each unfinished input, the time of its next event or an earlier one.
    heads: BinaryHeap<Reverse<(Time, usize)>>,
    /// The inputs that are asked again at the next call.
    idle: Vec<usize>,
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
        let mut merge = Self { inputs: Vec::new(), heads: BinaryHeap::new(), idle: Vec::new(), batch_size };
        for (earliest, input) in inputs {
            merge.heads.push(Reverse((earliest, merge.inputs.len())));
            merge.inputs.push(MergeCursor { input, batch: Batch::default(), next: 0 });
        }
        merge
    }

    pub fn inputs(&self) -> impl Iterator<Item = &L> {
        self.inputs.iter().map(|cursor| &cursor.input)
    }

    /// Changes each input. One for which that gives true starts again: what it has given and the merge has not is dropped.
    pub fn restart(&mut self, mut change: impl FnMut(&mut L) -> Result<bool, ReadError>) -> Result<bool, ReadError> {
        let before = self.idle.len();
        for (index, cursor) in self.inputs.iter_mut().enumerate() {
            if change(&mut cursor.input)? {
                (cursor.batch, cursor.next) = Default::default();
                self.heads.retain(|head| head.0.1 != index);
                self.idle.push(index);
            }
        }
        let is_any = self.idle.len() > before;
        self.idle.sort_unstable();
        self.idle.dedup();
        Ok(is_any)
    }

    /// Whether every input has nothing just now.
    pub fn is_idle(&self) -> bool {
        self.heads.is_empty()
    }

    pub fn next(&mut self, journal: &mut Journal) -> Result<Option<Batch>, ReadError> {
        self.heads.extend(self.idle.drain(..).map(|index| Reverse((Time::MIN, index))));
        let mut merged = Batch::default();
        while let Some(&Reverse((time, index))) = self.heads.peek() {
            let cursor = &mut self.inputs[index];
            let is_spent = cursor.next == cursor.batch.len();
            if merged.len() >= self.batch_size || is_spent && !merged.is_empty() {
                break;
            }
            if is_spent {
                match cursor.input.next(journal)? {
                    Some(batch) if batch.is_empty() && cursor.input.is_idle() => {
                        self.heads.pop();
                        self.idle.push(index);
                        continue;
                    }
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
        Ok((!merged.is_empty() || !self.idle.is_empty()).then_some(merged))
    }
}
