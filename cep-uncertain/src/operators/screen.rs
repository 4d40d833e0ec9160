//! Tests a few conditions on each event's readings, by column where it can, before anything is weighed.

use std::ops::Range;

use cep_core::{
    Batch, EventRef,
    expr::{Expr, Lanes, OutputId, Program},
};

/// At most 64 conditions. An event's marks have a bit for each that it passes.
#[derive(Clone, Debug, Default)]
pub(super) struct Screen {
    conditions: Vec<(Expr, OutputId)>,
    program: Program,
    lanes: Lanes,
    /// The marks of the prepared chunk, eight conditions at a time.
    bytes: Vec<Vec<u8>>,
    start: usize,
}

impl Screen {
    pub fn new(conditions: &[Expr]) -> Self {
        let (mut program, bytes) = (Program::default(), vec![Vec::new(); conditions.len().div_ceil(8)]);
        let conditions = conditions.iter().map(|condition| (condition.clone(), program.add(condition))).collect();
        Self { conditions, program, bytes, ..Self::default() }
    }

    pub fn marks_of(&self, event: EventRef<'_>) -> u64 {
        self.conditions.iter().rfold(0, |marks, (condition, _)| marks << 1 | u64::from(condition.holds(&event)))
    }

    pub fn prepare(&mut self, batch: &Batch, chunk: Range<usize>) {
        self.start = chunk.start;
        self.program.run(batch, chunk.clone(), &mut self.lanes);
        for (bytes, conditions) in self.bytes.iter_mut().zip(self.conditions.chunks(8)) {
            bytes.clear();
            bytes.resize(chunk.len(), 0);
            (0..).zip(conditions).for_each(|(bit, (_, output))| self.lanes.mark_true(*output, batch, 1 << bit, bytes));
        }
    }

    /// An event's place in the prepared chunk, and its marks.
    #[inline]
    pub fn prepared(&self, index: usize) -> (usize, u64) {
        let offset = index - self.start;
        (offset, self.bytes.iter().rfold(0, |marks, bytes| marks << 8 | u64::from(bytes[offset])))
    }
}
