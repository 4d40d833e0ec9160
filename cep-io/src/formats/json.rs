//! Reads JSON objects as records, with dotted names for nested fields.

use std::{borrow::Cow, fmt, ops::Range};

use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    Form, Records, Step,
    flat::Flat,
    json_frames::{self, Framing},
};
use crate::{ErrorKind, ReadError, bytes::Window, cells, limits};

pub struct Json {
    window: Window,
    framing: Framing,
    /// Bytes still to pass before the first object.
    preamble: usize,
    is_closed: bool,
    flattener: Flattener,
}

enum Frame {
    Found(Range<usize>, u64),
    Unfinished,
    End,
}

impl Json {
    pub fn new(window: Window, framing: Framing, flat: Flat) -> Self {
        let preamble = if let Framing::Array { start, .. } = framing { start } else { 0 };
        let flattener = Flattener { flat, path: String::new(), depth: 0, failure: None };
        Self { window, framing, preamble, is_closed: false, flattener }
    }

    fn frame(&mut self) -> Result<Frame, ReadError> {
        let window = &mut self.window;
        self.preamble -= window.take(window.unread().len().min(self.preamble)).len();
        window.take(window.unread().iter().take_while(|&&byte| byte <= b' ' || byte == b',').count());
        let (unread, line) = (window.unread(), window.line());
        let malformed = |reason| Err(ReadError::new(ErrorKind::Malformed, reason).on_line(line));
        let len = match (self.framing, unread.first()) {
            (_, None) if !window.has_ended() => return Ok(Frame::Unfinished),
            (Framing::Array { .. }, None) if !self.is_closed => return malformed("the file ends inside the array"),
            (_, None) => return Ok(Frame::End),
            // Wrappers may follow each other, as pages of results do.
            (Framing::Array { wrapped: true, .. }, Some(&next)) if self.is_closed || next == b']' => {
                let passed = match next {
                    _ if !self.is_closed => {
                        json_frames::wrapper_end(unread).or(window.has_ended().then_some(unread.len()))
                    }
                    b'{' => json_frames::wrapped_list(unread, true).map(|(_, start)| start),
                    b'`' => return Ok(Frame::End),
                    _ => None,
                };
                match passed {
                    Some(len) => (self.is_closed, self.preamble) = (!self.is_closed, len),
                    None if !window.has_ended() && (!self.is_closed || json_frames::value_len(unread).is_none()) => {
                        return Ok(Frame::Unfinished);
                    }
                    None => {
                        return malformed("this follows the list of events, but holds no such list; split the file");
                    }
                }
                return Ok(Frame::Found(0..0, line));
            }
            // So may bare arrays.
            (Framing::Array { .. }, Some(&bracket)) if bracket == if self.is_closed { b'[' } else { b']' } => {
                (self.is_closed, self.preamble) = (!self.is_closed, 1);
                return Ok(Frame::Found(0..0, line));
            }
            (Framing::Lines, _) => memchr::memchr2(b'\n', b'\r', unread),
            _ => json_frames::value_len(unread),
        };
        Ok(match len.or(window.has_ended().then_some(unread.len())) {
            Some(len) if self.framing == Framing::Lines => Frame::Found(window.take_line(len), line),
            Some(len) => Frame::Found(window.take(len), line),
            None => Frame::Unfinished,
        })
    }
}

impl Records for Json {
    fn next(&mut self) -> Result<Step<'_>, ReadError> {
        let (taken, line) = loop {
            match self.frame()? {
                Frame::Found(taken, _) if taken.is_empty() => {}
                Frame::Found(taken, line) => break (taken, line),
                Frame::Unfinished if self.window.refill()? => {}
                Frame::Unfinished => return Ok(Step::Starved),
                Frame::End => return Ok(Step::End),
            }
        };
        let raw = self.window.get(taken);
        let text = cells::decode_as_written(raw);
        let text = text.trim_end_matches([',', ' ', '\t']);
        let flattener = &mut self.flattener;
        let flattened = flattener.event(text).or_else(|error| match error.kind() {
            ErrorKind::BadRow => flattener.event(&json_frames::with_standard_numbers(text)),
            _ => Err(error),
        });
        match flattened {
            Ok(()) => Ok(Step::Record(self.flattener.flat.record(raw, line))),
            Err(error) => Ok(Step::Bad(error.on_line(line).with_text(raw))),
        }
    }
}

struct Flattener {
    flat: Flat,
    path: String,
    depth: usize,
    /// Carries an error of ours through serde.
    failure: Option<ReadError>,
}

/// A string that is borrowed unless it has escapes.
#[derive(Deserialize)]
struct Unescaped<'a>(#[serde(borrow)] Cow<'a, str>);

impl Flattener {
    fn event(&mut self, json: &str) -> Result<(), ReadError> {
        self.flat.clear();
        self.path.clear();
        self.depth = 0;
        self.object(json)
    }

    fn object(&mut self, json: &str) -> Result<(), ReadError> {
        let mut parser = serde_json::Deserializer::from_str(json);
        let parsed = parser.deserialize_map(&mut *self).and_then(|()| parser.end());
        parsed.map_err(|error| self.failure.take().unwrap_or_else(|| not_json(&error)))
    }

    fn field(&mut self, name: &str, json: &str) -> Result<(), ReadError> {
        let parent = self.path.len();
        self.path.extend([if self.depth > 0 { "." } else { "" }, name]);
        self.depth += 1;
        if self.depth > limits::NESTING {
            return Err(ReadError::too_deep());
        }
        match json.as_bytes().first() {
            Some(b'{') => self.object(json)?,
            Some(b'[') => self.array(json)?,
            Some(b'n') => self.flat.put(&self.path, "", Form::Bare)?,
            Some(b'"') if !json.contains('\\') => self.flat.put(&self.path, &json[1..json.len() - 1], Form::Text)?,
            Some(b'"') => {
                let text: String = serde_json::from_str(json).map_err(|error| not_json(&error))?;
                self.flat.put(&self.path, &text, Form::Text)?;
            }
            _ => self.flat.put(&self.path, json, Form::Literal)?,
        }
        self.depth -= 1;
        self.path.truncate(parent);
        Ok(())
    }

    /// An array is a field of text. Its items are fields too, where one is asked for by its index.
    fn array(&mut self, json: &str) -> Result<(), ReadError> {
        self.flat.put(&self.path, json, Form::Text)?;
        if self.flat.keep.reaches_into(&self.path) {
            let items: Vec<&RawValue> = serde_json::from_str(json).map_err(|error| not_json(&error))?;
            items.iter().enumerate().try_for_each(|(index, item)| self.field(&index.to_string(), item.get()))?;
        }
        Ok(())
    }
}

impl<'de> Visitor<'de> for &mut Flattener {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some((Unescaped(name), value)) = entries.next_entry::<_, &RawValue>()? {
            if let Err(error) = self.field(&name, value.get()) {
                self.failure = Some(error);
                return Err(de::Error::custom("refused"));
            }
        }
        Ok(())
    }
}

fn not_json(error: &serde_json::Error) -> ReadError {
    // Its line numbers count from the start of the object, not of the file.
    let reason = error.to_string().replace(" at line 1 column", " at character").replace(" at line", " at its line");
    ReadError::new(ErrorKind::BadRow, format_args!("this is not a JSON object: {reason}"))
}
