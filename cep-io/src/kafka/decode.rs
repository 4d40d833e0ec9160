//! Turns the values of messages into events, as the lines of a JSON Lines file would be.
//!
//! They are read together, since the reader of JSON Lines takes objects of one shape by column.

use std::{io::Write, ops::Range, sync::Arc};

use cep_core::{Batch, Span, TimeUnit};
use serde::de::IgnoredAny;

use super::{
    Topic,
    registry::{self, SchemaRegistry, Unframer},
};
use crate::{
    Description, ErrorKind, ReadError, ReadOptions,
    bytes::InputOrigin,
    limits::{self, SAMPLE_ROWS},
    note::Note,
    rows::excerpt::Excerpt,
    survey::ReadPlan,
};

/// The time column that stands for a record's own timestamp.
const TIMESTAMP: &str = "kafka:timestamp";

/// Values that have just come, unaltered, each with its record's timestamp.
#[derive(Default)]
pub struct Messages {
    bytes: Vec<u8>,
    all: Vec<(Range<usize>, Option<i64>)>,
}

impl Messages {
    pub fn push(&mut self, value: &[u8], timestamp: Option<i64>) {
        self.all.push((self.bytes.len()..self.bytes.len() + value.len(), timestamp));
        self.bytes.extend_from_slice(value);
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.all[index].0.clone()]
    }

    fn values(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.all.len()).map(|index| self.get(index))
    }
}

/// An event, as its batch and its index there.
pub type Decoded = Result<(Batch, usize), ReadError>;

pub struct Decoder {
    name: String,
    options: Arc<ReadOptions>,
    registry: Option<SchemaRegistry>,
    /// From the first messages that have a time.
    plan: Option<Arc<ReadPlan>>,
}

fn bad(reason: impl std::fmt::Display) -> ReadError {
    ReadError::new(ErrorKind::BadRow, reason)
}

fn check_syntax(json: &[u8]) -> Result<(), ReadError> {
    let parsed = serde_json::from_slice::<IgnoredAny>(json);
    parsed.map(drop).map_err(|cause| bad(format_args!("this is not a JSON object: {cause}")))
}

/// Appends an object as exactly one line, with the timestamp as its first field if that is wanted.
fn write_line(json: &[u8], timestamp: Option<Option<i64>>, text: &mut Vec<u8>) -> Result<(), ReadError> {
    // Some producers start each value with a byte order mark.
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json).trim_ascii();
    let members = match json {
        // The timestamp must fit too.
        _ if json.len() + 64 >= limits::RECORD_BYTES => return Err(bad(ReadError::too_long("the message").reason())),
        [b'{', members @ ..] => members,
        [] => return Err(bad("the message is empty")),
        _ if registry::split(json).is_some() => {
            return Err(bad("this is not a JSON object; if it has a schema in a registry, give --schema-registry"));
        }
        _ => return Err(bad("this is not a JSON object")),
    };
    // A line end is white space, except inside a string.
    let has_line_end = memchr::memchr2(b'\n', b'\r', members).is_some();
    if has_line_end {
        check_syntax(json)?;
    }
    text.push(b'{');
    if let Some(timestamp) = timestamp {
        let comma = if members.trim_ascii_start().starts_with(b"}") { "" } else { "," };
        write!(text, "\"{TIMESTAMP}\":{}{comma}", serde_json::Value::from(timestamp))?;
    }
    if has_line_end {
        text.extend(members.iter().filter(|byte| !matches!(byte, b'\n' | b'\r')));
    } else {
        text.extend_from_slice(members);
    }
    text.push(b'\n');
    Ok(())
}

impl Decoder {
    pub fn new(topic: &Topic, options: &ReadOptions) -> Self {
        // A message is one event, in UTF-8.
        let mut options = ReadOptions { encoding: None, comment: None, ..options.clone() }.records(".");
        if options.time_column.as_deref() == Some(TIMESTAMP) {
            (options.time_unit, options.time_format) = (Some(TimeUnit::Millis), None);
        }
        Self { name: topic.to_string(), options: Arc::new(options), registry: SchemaRegistry::of(topic), plan: None }
    }

    pub fn description(&self) -> Option<Description> {
        self.plan.as_ref().map(|plan| plan.describe(&self.name))
    }

    /// One result for each message.
    pub fn decode(&mut self, messages: &Messages, notes: &mut Vec<Note>) -> Result<Vec<Decoded>, ReadError> {
        let mut unframer =
            self.registry.as_mut().map(|registry| Unframer::new(registry, messages.values())).transpose()?;
        let is_stamped = self.options.time_column.as_deref() == Some(TIMESTAMP);
        let (mut text, nothing) = (Vec::with_capacity(messages.bytes() + messages.all.len()), Batch::default());
        let line = |(value, (_, timestamp)): (&[u8], &(_, Option<i64>))| {
            let json = unframer.as_mut().map_or(Ok(value), |unframer| unframer.json(value)).map_err(bad)?;
            write_line(json, is_stamped.then_some(*timestamp), &mut text).map(|()| (nothing.clone(), 0))
        };
        let mut decoded: Vec<Decoded> = messages.values().zip(&messages.all).map(line).collect();
        drop(unframer);
        let written: Vec<usize> = (0..decoded.len()).filter(|&index| decoded[index].is_ok()).collect();
        let plan = match self.plan.clone().map_or_else(|| self.survey(&text, notes), Ok) {
            Ok(plan) => self.plan.insert(plan),
            // A stray first message must not decide how all the others are read.
            Err(error) if matches!(error.kind(), ErrorKind::BadRow | ErrorKind::Options) => {
                for (&index, line) in written.iter().zip(lines(&text)) {
                    decoded[index] = check_syntax(line).and(Err(bad(error.reason())));
                }
                return Ok(decoded);
            }
            Err(error) => return Err(error.on_line(0)),
        };
        let contents = Excerpt::new(plan, &self.name, text, 0, Span::MAX)?.read();
        contents.failure.map_or(Ok(()), |failure| Err(failure.on_line(0)))?;
        if contents.rows != written.len() as u64 {
            return Err(ReadError::new(ErrorKind::Malformed, "the messages cannot be told apart as JSON objects"));
        }
        notes.extend(contents.notes);
        let message_of = |row: Option<u64>| written[row.unwrap_or(1) as usize - 1];
        for batch in contents.batches {
            (0..batch.len()).for_each(|index| decoded[message_of(batch.row(index))] = Ok((batch.clone(), index)));
        }
        for error in contents.bad_rows {
            let index = message_of(error.row());
            decoded[index] = Err(error.on_line(0));
        }
        Ok(decoded)
    }

    fn survey(&self, text: &[u8], notes: &mut Vec<Note>) -> Result<Arc<ReadPlan>, ReadError> {
        let sample = lines(text).filter(|line| check_syntax(line).is_ok()).take(SAMPLE_ROWS);
        let mut origin = InputOrigin::in_memory(&self.name, Vec::from_iter(sample).concat(), None);
        let mut own_notes = Vec::new();
        let plan = ReadPlan::of(&mut origin, &self.options, &mut own_notes)?;
        let advice = "name the field that holds it with --time, or take the record's own with --time";
        plan.time.as_ref().ok_or_else(|| bad(format_args!("the message has no time; {advice} {TIMESTAMP}")))?;
        notes.extend(own_notes.into_iter().map(|note| Note::Said(format!("{}: {note}", self.name))));
        Ok(Arc::new(plan))
    }
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}
