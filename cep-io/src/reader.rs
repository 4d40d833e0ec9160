//! Reads clean CSV and JSON Lines.

use std::{fs, io::Read, path::Path};

use cep_core::{Batch, Event, EventSource, Kind, Schema, Span, Text, TimeUnit, Value};

/// Why the input cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ReadError(String);

fn failure(cause: impl ToString) -> ReadError {
    ReadError(cause.to_string())
}

/// How to read an input.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    fields: Vec<(Text, Option<Kind>)>,
    only_named: bool,
    time: Option<String>,
    unit: Option<TimeUnit>,
    event_type: Option<String>,
    max_delay: Option<Span>,
}

impl ReadOptions {
    /// Reads every field, and finds out the rest.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads only these fields, each as the kind given, if any.
    pub fn fields(mut self, fields: impl IntoIterator<Item = (impl Into<Text>, Option<Kind>)>) -> Self {
        self.only_named = true;
        self.expect(fields)
    }

    /// Like [`fields`](Self::fields), but leaves no other field out.
    pub fn expect(mut self, fields: impl IntoIterator<Item = (impl Into<Text>, Option<Kind>)>) -> Self {
        self.fields.extend(fields.into_iter().map(|(name, kind)| (name.into(), kind)));
        self
    }

    /// Names the time column.
    pub fn time_column(mut self, name: &str) -> Self {
        self.time = Some(name.into());
        self
    }

    /// Sets the unit of a numeric time.
    pub fn time_unit(mut self, unit: TimeUnit) -> Self {
        self.unit = Some(unit);
        self
    }

    /// Names the column that holds the event's type.
    pub fn type_column(mut self, name: &str) -> Self {
        self.event_type = Some(name.into());
        self
    }

    /// Yields events as they come instead of sorting them.
    pub fn max_delay(mut self, delay: Span) -> Self {
        self.max_delay = Some(delay);
        self
    }

    /// Opens files, where `-` is standard input.
    pub fn open(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Reader, ReadError> {
        let mut reader = Reader::default();
        for path in paths {
            let path = path.as_ref();
            let mut bytes = Vec::new();
            let read = match path.to_str() {
                Some("-") => std::io::stdin().read_to_end(&mut bytes),
                _ => fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
            };
            read.map_err(|cause| failure(format!("{}: {cause}", path.display())))?;
            self.parse(bytes, &mut reader)?;
        }
        Ok(reader)
    }

    /// Reads a file that is already in memory. The name is for messages.
    pub fn open_bytes(&self, _name: &str, bytes: impl Into<Vec<u8>>) -> Result<Reader, ReadError> {
        let mut reader = Reader::default();
        self.parse(bytes.into(), &mut reader)?;
        Ok(reader)
    }

    /// Reads a stream, such as a socket. The name is for messages.
    pub fn open_stream(&self, name: &str, mut stream: impl Read + Send + 'static) -> Result<Reader, ReadError> {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).map_err(failure)?;
        self.open_bytes(name, bytes)
    }

    fn parse(&self, mut bytes: Vec<u8>, reader: &mut Reader) -> Result<(), ReadError> {
        if bytes.starts_with(&[0x1f, 0x8b]) {
            let packed = std::mem::take(&mut bytes);
            flate2::read::MultiGzDecoder::new(&packed[..]).read_to_end(&mut bytes).map_err(failure)?;
        }
        if bytes.starts_with(b"{") {
            for object in serde_json::Deserializer::from_slice(&bytes).into_iter() {
                let object: std::collections::BTreeMap<Text, Value> = object.map_err(failure)?;
                let layout = self.layout(&object.keys().cloned().collect::<Vec<_>>());
                self.push(&layout, object.into_values().collect(), reader)?;
            }
        } else {
            let mut table = csv::Reader::from_reader(&bytes[..]);
            let names: Vec<Text> = table.headers().map_err(failure)?.iter().map(Text::from).collect();
            let layout = self.layout(&names);
            reader.header = Some(names.iter().chain(layout.0.names()).cloned().collect());
            for record in table.records() {
                let value = |cell: &str| match (cell.parse(), cell.parse(), cell.parse()) {
                    (Ok(n), ..) => Value::Int(n),
                    (_, Ok(x), _) => Value::Float(x),
                    (.., Ok(truth)) => Value::Bool(truth),
                    _ => Some(cell).filter(|cell| !cell.is_empty()).into(),
                };
                self.push(&layout, record.map_err(failure)?.iter().map(value).collect(), reader)?;
            }
        }
        if self.max_delay.is_none() {
            reader.events.make_contiguous().sort_by_key(Event::time);
        }
        Ok(())
    }

    fn layout(&self, names: &[Text]) -> (Schema, Vec<usize>, Option<usize>) {
        let find = |chosen: &Option<String>, usual: &[&str]| {
            let position = |wanted: &str| names.iter().position(|name| name == wanted);
            chosen.as_deref().map_or_else(|| usual.iter().find_map(|name| position(name)), position)
        };
        let time = find(&self.time, &["time", "ts", "timestamp"]);
        let event_type = find(&self.event_type, &["type", "event_type", "activity"]);
        let name = |index: usize| if Some(index) == event_type { "type".into() } else { names[index].clone() };
        let named = |index: usize| self.fields.iter().any(|(field, _)| *field == name(index));
        let kept: Vec<_> = (0..names.len()).filter(|&i| named(i) || !self.only_named && Some(i) != time).collect();
        (Schema::new(kept.iter().map(|&index| name(index))), kept, time)
    }

    fn push(
        &self,
        (schema, kept, time): &(Schema, Vec<usize>, Option<usize>),
        values: Vec<Value>,
        reader: &mut Reader,
    ) -> Result<(), ReadError> {
        let row = reader.events.len() as u64 + 1;
        let time = time.map_or(Value::Int(row as i64), |index| values[index].clone());
        let numeric = |x: f64| self.unit.unwrap_or(TimeUnit::by_magnitude(x)).time_f64(x);
        let time = time.as_f64().map_or_else(|| time.as_time(), numeric);
        let time = time.ok_or_else(|| failure(format!("row {row} has no time")))?;
        reader
            .events
            .push_back(Event::from_values(time, schema, kept.iter().map(|&i| values[i].clone())).with_row(row));
        Ok(())
    }
}

/// An open input, which yields batches of events.
#[derive(Debug, Default)]
pub struct Reader {
    header: Option<Vec<Text>>,
    events: std::collections::VecDeque<Event>,
}

impl Reader {
    /// The names of the fields that the input has, if it says so up front.
    pub fn header(&self) -> Option<&[Text]> {
        self.header.as_deref()
    }

    /// Every remaining event, sorted by time.
    pub fn read_all(&mut self) -> Result<Batch, ReadError> {
        self.events.make_contiguous().sort_by_key(Event::time);
        Ok(std::mem::take(&mut self.events).iter().collect())
    }
}

impl EventSource for Reader {
    type Error = ReadError;

    fn next_batch(&mut self) -> Result<Option<Batch>, ReadError> {
        let events: Vec<Event> = self.events.drain(..self.events.len().min(4096)).collect();
        Ok((!events.is_empty()).then(|| events.iter().collect()))
    }
}

/// Reads a small text file, such as rules.
pub fn read_text(path: impl AsRef<Path>) -> Result<String, ReadError> {
    fs::read_to_string(&path).map_err(|cause| failure(format!("{}: {cause}", path.as_ref().display())))
}
