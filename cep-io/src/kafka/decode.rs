//! Turns the values of messages into events, as the lines of a JSON Lines file would be.

use std::{ops::Range, sync::Arc};

use cep_core::{Batch, Span};
use serde::de::IgnoredAny;

use crate::{
    Description, ErrorKind, ReadError, ReadOptions,
    bytes::InputOrigin,
    limits::{self, SAMPLE_ROWS},
    note::Note,
    rows::excerpt::Excerpt,
    survey::ReadPlan,
};

/// Values that have just come, a line each.
#[derive(Default)]
pub struct Lines {
    pub text: Vec<u8>,
    lines: Vec<Range<usize>>,
}

impl Lines {
    pub fn push(&mut self, value: &[u8]) {
        // Some producers start each value with a byte order mark.
        let (value, start) = (value.strip_prefix("\u{feff}".as_bytes()).unwrap_or(value), self.text.len());
        // In JSON, a line end is white space.
        self.text.extend(value.iter().map(|&byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }));
        self.lines.push(start..self.text.len());
        self.text.push(b'\n');
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    pub fn get(&self, index: usize) -> &[u8] {
        &self.text[self.lines[index].clone()]
    }

    fn join(&self, indices: impl Iterator<Item = usize>) -> Vec<u8> {
        let mut text = Vec::with_capacity(self.text.len());
        indices.for_each(|index| [self.get(index), b"\n"].iter().for_each(|part| text.extend_from_slice(part)));
        text
    }
}

/// An event, as its batch and its index there.
pub type Decoded = Result<(Batch, usize), ReadError>;

pub struct Decoder {
    name: String,
    options: Arc<ReadOptions>,
    /// From the first messages that have a time.
    plan: Option<Arc<ReadPlan>>,
}

fn bad(reason: impl std::fmt::Display) -> ReadError {
    ReadError::new(ErrorKind::BadRow, reason)
}

/// Refuses what would not be exactly one record.
fn check_frame(value: &[u8]) -> Result<(), ReadError> {
    match value.trim_ascii_start().first() {
        _ if value.len() >= limits::RECORD_BYTES => Err(bad(ReadError::too_long("the message").reason())),
        Some(b'{') => Ok(()),
        Some(_) => Err(bad("this is not a JSON object")),
        None => Err(bad("the message is empty")),
    }
}

impl Decoder {
    pub fn new(name: String, options: &ReadOptions) -> Self {
        // A message is one event, in UTF-8.
        let options = ReadOptions { encoding: None, comment: None, ..options.clone() }.records(".");
        Self { name, options: Arc::new(options), plan: None }
    }

    pub fn description(&self) -> Option<Description> {
        self.plan.as_ref().map(|plan| plan.describe(&self.name))
    }

    /// One result for each line.
    pub fn decode(&mut self, lines: &Lines, notes: &mut Vec<Note>) -> Result<Vec<Decoded>, ReadError> {
        let frames = (0..lines.len()).map(|index| check_frame(lines.get(index)));
        let mut decoded: Vec<Decoded> = frames.map(|frame| frame.map(|()| Default::default())).collect();
        let framed: Vec<usize> = (0..lines.len()).filter(|&index| decoded[index].is_ok()).collect();
        let plan = match self.plan.clone().map_or_else(|| self.survey(lines, &framed, notes), Ok) {
            Ok(plan) => self.plan.insert(plan),
            // A stray first message must not decide how all the others are read.
            Err(error) if matches!(error.kind(), ErrorKind::BadRow | ErrorKind::Options) => {
                let own = |index| {
                    parse(lines.get(index)).err().map(|cause| bad(format_args!("this is not a JSON object: {cause}")))
                };
                framed
                    .iter()
                    .for_each(|&index| decoded[index] = Err(own(index).unwrap_or_else(|| bad(error.reason()))));
                return Ok(decoded);
            }
            Err(error) => return Err(error.on_line(0)),
        };
        let excerpt = Excerpt::new(plan, &self.name, lines.join(framed.iter().copied()), 0, Span::MAX)?;
        let contents = excerpt.read();
        contents.failure.map_or(Ok(()), |failure| Err(failure.on_line(0)))?;
        if contents.rows != framed.len() as u64 {
            return Err(ReadError::new(ErrorKind::Malformed, "the messages cannot be told apart as JSON objects"));
        }
        notes.extend(contents.notes);
        let line_of = |row: Option<u64>| framed[row.unwrap_or(1) as usize - 1];
        for batch in contents.batches {
            (0..batch.len()).for_each(|index| decoded[line_of(batch.row(index))] = Ok((batch.clone(), index)));
        }
        for error in contents.bad_rows {
            let line = line_of(error.row());
            decoded[line] = Err(error.on_line(0));
        }
        Ok(decoded)
    }

    fn survey(&self, lines: &Lines, framed: &[usize], notes: &mut Vec<Note>) -> Result<Arc<ReadPlan>, ReadError> {
        let sample = framed.iter().copied().filter(|&index| parse(lines.get(index)).is_ok()).take(SAMPLE_ROWS);
        let text = lines.join(sample);
        let mut own_notes = Vec::new();
        let plan = ReadPlan::of(&mut InputOrigin::in_memory(&self.name, text, None), &self.options, &mut own_notes)?;
        plan.time.as_ref().ok_or_else(|| bad("the message has no time; if a field holds it, name that with --time"))?;
        notes.extend(own_notes.into_iter().map(|note| Note::Said(format!("{}: {note}", self.name))));
        Ok(Arc::new(plan))
    }
}

fn parse(value: &[u8]) -> serde_json::Result<IgnoredAny> {
    serde_json::from_slice(value)
}
