//! What all the inputs of one reader share.

use std::io;

use cep_core::{Schema, Text};

use crate::{Position, ReadError, bytes::Stop, clock::Clock, note::Note};

pub type OnReject = Box<dyn FnMut(&ReadError) -> io::Result<()> + Send>;

#[derive(Default)]
pub struct Journal {
    pub position: Position,
    /// Of the events that have been yielded.
    pub clock: Clock,
    pub stop: Stop,
    /// The marks of the inputs that have been opened.
    pub claimed: Vec<usize>,
    pub notes: Vec<Note>,
    pub on_reject: Option<OnReject>,
    /// What the notes that may repeat have been about.
    subjects: foldhash::HashSet<String>,
    schema: Schema,
}

impl Journal {
    /// A schema of these names, shared with the last input if that had the same.
    pub fn schema(&mut self, names: impl IntoIterator<Item = Text>) -> Schema {
        let schema = Schema::new(names);
        if schema != self.schema {
            self.schema = schema;
        }
        self.schema.clone()
    }

    pub fn note(&mut self, input: &str, notes: impl IntoIterator<Item = String>) {
        self.notes.extend(notes.into_iter().map(|note| Note::Said(format!("{input}: {note}"))));
    }

    /// For an input that is read in stretches, each of which has its own note of an odd value in a column.
    pub fn note_once(&mut self, note: Note) {
        if self.subjects.insert(note.subject().to_owned()) {
            self.notes.push(note);
        }
    }

    /// Reports a row of the input with the mark at `index`, once. Returns the error if reading should stop.
    pub fn reject(&mut self, index: usize, row: u64, error: ReadError) -> Result<(), ReadError> {
        let mark = &mut self.position.marks[index];
        if row <= mark.reported {
            return Ok(());
        }
        let error = error.in_row(mark.base.saturating_add(row));
        let Some(on_reject) = &mut self.on_reject else { return Err(error) };
        on_reject(&error)?;
        mark.reported = row;
        Ok(())
    }
}
