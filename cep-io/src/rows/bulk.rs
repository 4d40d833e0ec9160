//! The fast path: takes a block of rows by column, as far as nothing about them is odd.
//!
//! It changes nothing that a later row is read by, so the row that stops it is simply read again, one cell at a time.

use cep_core::{Column, Time};

use super::PendingBatch;
use crate::{
    cells::{self, Content, TimeReader},
    formats::ColumnarRecords,
    journal::Journal,
    survey::{ReadPlan, TimeColumns, fields::BoundField},
};

/// The most rows in a block, whose bytes and places should stay in the processor's cache.
const MOST_ROWS: usize = 512;
/// A block with fewer rows than this did not pay for itself.
const FEWEST_ROWS: usize = 8;

/// Keeps the work that is lost on an input full of odd rows in proportion, by trying ever less often.
pub struct Pace {
    most: usize,
    /// How many rows the last block gave.
    taken: usize,
    /// How many rows to read singly after the next block that fails.
    patience: usize,
    singles_left: usize,
}

impl Pace {
    pub fn new(plan: &ReadPlan) -> Self {
        // Typed columns are handed on whole.
        let most =
            if plan.format.typed_columns().is_some() { plan.options.batch_size.max(MOST_ROWS) } else { MOST_ROWS };
        Self { most, taken: most, patience: 0, singles_left: 0 }
    }

    /// How many rows to try as a block now, if any.
    #[inline]
    pub fn next(&mut self) -> Option<usize> {
        let is_due = self.singles_left == 0;
        self.singles_left = self.singles_left.saturating_sub(1);
        is_due.then(|| self.taken.saturating_mul(2).clamp(2 * FEWEST_ROWS, self.most))
    }

    pub fn note(&mut self, taken: usize, tried: usize) {
        if taken >= FEWEST_ROWS.min(tried) {
            (self.taken, self.patience) = (taken.max(self.taken / 2), 0);
        } else {
            self.taken /= 2;
            (self.singles_left, self.patience) = (self.patience, (2 * self.patience + 1).min(MOST_ROWS));
        }
    }
}

/// Appends the times of a table's first rows, as far as they can be read.
pub fn read_times(
    table: &ColumnarRecords<'_>,
    rows: usize,
    (columns, reader): &mut (TimeColumns, TimeReader),
    times: &mut Vec<Time>,
) {
    match table {
        _ if columns.more[0].is_some() => {}
        ColumnarRecords::Written(block) => {
            reader.read_all(
                block.column(columns.main, rows),
                columns.clock.map(|clock| block.column(clock, rows)),
                times,
            );
        }
        ColumnarRecords::Typed(all, range)
            if columns.clock.is_none()
                && reader.read_typed(&all[columns.main], range.start..range.start + rows, times) => {}
        ColumnarRecords::Typed(all, range) => times.extend(range.clone().take(rows).map_while(|row| {
            let (main, clock) = (all[columns.main].get(row), columns.clock.map(|clock| all[clock].get(row)));
            reader.read(Content::of(&main), clock.as_ref().map(Content::of)).ok()
        })),
    }
}

/// Appends the values of a table's first rows, as far as none is odd.
fn read_column(
    table: &ColumnarRecords<'_>,
    rows: usize,
    bound: &BoundField,
    type_column: Option<usize>,
    column: &mut Column,
) {
    match table {
        ColumnarRecords::Written(block) => {
            let push = |row, cell: Content<'_>, column: &mut Column| {
                let event_type = || cells::tidy(type_column.map_or(&[], |index| block.cell(row, index)));
                bound.fields[bound.field_for(event_type)].push_usual(cell, column)
            };
            let cells = block.column(bound.column, rows);
            match (bound.for_any_type(cells.form), cells.form) {
                (Some(field), _) => field.push_all(cells, column, push),
                (None, form) => _ = cells.enumerate().all(|(row, cell)| push(row, cell.content(form), column)),
            }
        }
        ColumnarRecords::Typed(all, range) => {
            let source = &all[bound.column];
            if column.is_empty() && rows == source.len() && bound.fields.iter().all(|field| field.keeps_all(source)) {
                return column.clone_from(source);
            }
            range.clone().take(rows).all(|row| {
                let event_type = || type_column.map(|index| all[index].get(row).to_string()).unwrap_or_default();
                bound.fields[bound.field_for(event_type)].push_usual(Content::of(&source.get(row)), column)
            });
        }
    }
}

impl PendingBatch {
    /// Whether rows may be added in bulk: they have times, which tell blank rows and repeated headers from events,
    /// and none of them was read before a checkpoint.
    #[inline]
    pub(super) fn takes_blocks(&self) -> bool {
        self.time.is_some() && self.row >= self.resumed.known_rows()
    }

    /// Adds the first rows of a block, and says how many.
    pub(super) fn add_block(&mut self, block: &ColumnarRecords<'_>, journal: &Journal) -> usize {
        let (before, mut rows) = (self.times.len(), block.rows());
        for (bound, column) in self.bound.iter().zip(&mut self.columns) {
            read_column(block, rows, bound, self.type_column, column);
            rows = column.len() - before;
        }
        let known = self.known(journal);
        let Some(time) = &mut self.time else { return 0 };
        let earlier = time.1.calendar.history;
        read_times(block, rows, time, &mut self.times);
        let (floor, delay, mut clock) = (journal.position.floor.unwrap_or(Time::MIN), self.delay, self.clock);
        let is_in_time = |&&time: &&Time| {
            let is_plain = clock.is_plain(time, known);
            clock.newest = clock.newest.max(time);
            is_plain && super::is_in_time(time, floor, clock.newest, delay)
        };
        rows = self.times[before..].iter().take_while(is_in_time).count();
        if before + rows < self.times.len() {
            // The odd row and those after it will be read again, so the reader must not have seen them.
            self.times.truncate(before);
            time.1.calendar.history = earlier;
            read_times(block, rows, time, &mut self.times);
            clock.newest = self.times[before..].iter().copied().fold(self.clock.newest, Time::max);
        }
        self.columns.iter_mut().for_each(|column| column.truncate(before + rows));
        let first = self.resumed.base.saturating_add(self.row);
        self.rows.extend((1..rows as u64 + 1).map(|offset| first.saturating_add(offset)));
        (self.clock, self.row) = (clock, self.row + rows as u64);
        rows
    }
}
