//! Reads a stretch of an input that is in memory, apart from what comes before it.

use std::{
    io::Cursor,
    sync::{Arc, mpsc},
};

use cep_core::{Batch, Span};
use serde::{Deserialize, Serialize};

use super::Rows;
use crate::{
    ReadError,
    cells::{DecimalMark, Field, Reading},
    journal::Journal,
    note::Note,
    position::Mark,
    survey::Plan,
};

/// What a field has learned from earlier cells, and reads later ones by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Habit {
    cells: Cells,
    has_decimal_comma: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Cells {
    Unseen,
    Ints,
    Floats,
    Mixed,
    Fixed,
}

impl Habit {
    fn of(field: &Field) -> Self {
        let cells = match field.reading {
            Reading::Unseen => Cells::Unseen,
            Reading::Ints => Cells::Ints,
            Reading::Floats => Cells::Floats,
            Reading::Mixed => Cells::Mixed,
            _ => Cells::Fixed,
        };
        Self { cells, has_decimal_comma: field.mark.map(|mark| mark == DecimalMark::Comma) }
    }

    fn teach(self, field: &mut Field) {
        field.mark = self.has_decimal_comma.map(|comma| if comma { DecimalMark::Comma } else { DecimalMark::Point });
        match self.cells {
            Cells::Ints => field.reading = Reading::Ints,
            Cells::Floats => field.reading = Reading::Floats,
            Cells::Mixed => field.reading = Reading::Mixed,
            Cells::Unseen | Cells::Fixed => {}
        }
    }
}

fn may_learn(field: &Field) -> bool {
    match field.reading {
        Reading::Unseen | Reading::Ints | Reading::Times(_) => true,
        Reading::Floats => field.mark.is_none(),
        _ => false,
    }
}

/// Whole records, with the header if the format has one.
pub struct Excerpt {
    rows: Rows,
    journal: Journal,
    bad_rows: mpsc::Receiver<ReadError>,
    /// For each field that is read from the start: its place among all such fields, and its first habit.
    start: Vec<(usize, Habit)>,
}

/// What an excerpt holds.
#[derive(Default)]
pub struct Contents {
    pub batches: Vec<Batch>,
    pub bad_rows: Vec<ReadError>,
    pub notes: Vec<Note>,
    /// How many rows there were, good and bad.
    pub rows: u64,
    /// What stopped the reading, after the batches.
    pub failure: Option<ReadError>,
    /// The habits that have changed, each with its field's place. None if the change cannot be handed on.
    pub learned: Option<Vec<(usize, Habit)>>,
}

impl Excerpt {
    /// Its rows are numbered on from `base`. Events more than `delay` older than an earlier one are bad rows.
    pub fn new(plan: &Arc<Plan>, input: &str, bytes: Vec<u8>, base: u64, delay: Span) -> Result<Self, ReadError> {
        let (mut journal, mut mark) = (Journal::default(), Mark::default());
        mark.base = base;
        journal.position.marks.push(mark);
        let (sender, bad_rows) = mpsc::channel();
        journal.on_reject = Some(Box::new(move |bad| sender.send(bad.clone()).map_err(std::io::Error::other)));
        let rows = Rows::new(plan, input, Box::new(Cursor::new(bytes)), 0, delay, &mut journal)?;
        let start = rows.builder.bound.iter().map(|bound| Habit::of(&bound.field)).enumerate().collect();
        Ok(Self { rows, journal, bad_rows, start })
    }

    /// Makes the first bad row a failure.
    pub fn stop_at_bad_row(&mut self) {
        self.journal.on_reject = None;
    }

    /// Reads as if the rows that taught these habits had come before.
    pub fn teach(&mut self, habits: &[(usize, Habit)]) {
        for &(place, habit) in habits {
            self.rows.builder.bound.get_mut(place).into_iter().for_each(|bound| habit.teach(&mut bound.field));
        }
    }

    /// Leaves out the fields whose habits cannot change.
    pub fn keep_only_learners(&mut self) {
        let builder = &mut self.rows.builder;
        self.start.retain(|&(place, _)| may_learn(&builder.bound[place].field));
        builder.bound.retain(|bound| may_learn(&bound.field));
        builder.columns.truncate(builder.bound.len());
        builder.schema = self.journal.schema(builder.bound.iter().map(|bound| bound.name.clone()));
    }

    pub fn read(mut self) -> Contents {
        let mut batches = Vec::new();
        let failure = loop {
            match self.rows.next(&mut self.journal) {
                Ok(Some(batch)) => batches.extend((!batch.is_empty()).then_some(batch)),
                ended => break ended.err(),
            }
        };
        let (bad_rows, learned) = (self.bad_rows.try_iter().collect(), self.learned());
        Contents { batches, bad_rows, notes: self.journal.notes, rows: self.rows.count(), failure, learned }
    }

    fn learned(&self) -> Option<Vec<(usize, Habit)>> {
        let fields = || self.rows.builder.bound.iter().map(|bound| &bound.field);
        // In the hour that comes twice a time depends on the one before, and a field that turns up late has no place.
        let is_adrift = fields().any(|field| matches!(&field.reading, Reading::Times(times) if times.met_clock_change))
            || fields().skip(self.start.len()).any(|field| matches!(field.reading, Reading::Floats));
        let both = fields().map(Habit::of).zip(&self.start);
        let changed = both.filter(|(now, (_, first))| now != first).map(|(now, &(place, _))| (place, now));
        (!is_adrift).then(|| changed.collect())
    }
}
