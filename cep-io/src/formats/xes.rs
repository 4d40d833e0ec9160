//! Reads XES event logs (IEEE 1849). An attribute of a trace is the field `case:NAME` of each of its events.

use std::io::{self, BufRead, Read};

use quick_xml::{
    XmlVersion,
    events::{BytesStart, Event},
};

use super::{Form, Records, Step, flat::Flat};
use crate::{ErrorKind, ReadError, bytes::Window, cells, limits};

pub struct Xes {
    xml: quick_xml::Reader<Feed>,
    buffer: Vec<u8>,
    log: Log,
}

/// The place in the document, and the attributes met so far.
struct Log {
    flat: Flat,
    open: Vec<Element>,
    trace: Vec<(String, String, Form)>,
    event_line: u64,
    has_started: bool,
}

enum Element {
    Log,
    Trace,
    Event,
    /// The field's name, and whether it belongs to the trace.
    Attribute(String, bool),
    Other,
}

impl Xes {
    pub fn new(window: Window, flat: Flat) -> Self {
        let mut xml = quick_xml::Reader::from_reader(Feed { window, decoded: io::Cursor::default(), token_bytes: 0 });
        xml.config_mut().expand_empty_elements = true;
        let log = Log { flat, open: Vec::new(), trace: Vec::new(), event_line: 0, has_started: false };
        Self { xml, buffer: Vec::new(), log }
    }

    /// Reads to the end of the next event. Returns false at the end of the log.
    fn advance(&mut self) -> Result<bool, ReadError> {
        loop {
            self.buffer.clear();
            self.xml.get_mut().token_bytes = 0;
            let token = self.xml.read_event_into(&mut self.buffer).map_err(|error| match error {
                quick_xml::Error::Io(cause) => match cause.get_ref().and_then(|cause| cause.downcast_ref()) {
                    Some(ours) => ReadError::clone(ours),
                    None => ReadError::new(ErrorKind::Io, cause),
                },
                other => malformed(other),
            })?;
            match token {
                Event::Start(tag) => self.log.start(&tag, self.xml.get_ref().line())?,
                Event::End(_) => match self.log.open.pop() {
                    Some(Element::Event) => return Ok(true),
                    Some(Element::Trace) => self.log.trace.clear(),
                    _ => {}
                },
                Event::Eof if self.log.open.is_empty() && self.log.has_started => return Ok(false),
                Event::Eof => return Err(malformed("the file ends before its </log>")),
                _ => {}
            }
        }
    }
}

impl Records for Xes {
    fn next(&mut self) -> Result<Step<'_>, ReadError> {
        let has_event = self.advance().map_err(|error| error.on_line(self.xml.get_ref().line()))?;
        Ok(if has_event { Step::Record(self.log.flat.record(&[], self.log.event_line)) } else { Step::End })
    }
}

impl Log {
    fn start(&mut self, tag: &BytesStart<'_>, line: u64) -> Result<(), ReadError> {
        if self.open.len() >= limits::NESTING {
            return Err(ReadError::too_deep());
        }
        self.has_started = true;
        let element = match (self.open.last(), tag.local_name().into_inner()) {
            (None, "log") => Element::Log,
            (None, other) => return Err(malformed(format_args!("it starts with <{other}>, not <log>"))),
            (Some(Element::Log), "trace") => Element::Trace,
            (Some(Element::Log | Element::Trace), "event") => {
                self.flat.clear();
                self.event_line = line;
                self.trace.iter().try_for_each(|(name, value, form)| self.flat.put(name, value, *form))?;
                Element::Event
            }
            (Some(Element::Trace), _) => self.attribute(tag, "case:".into(), true)?,
            (Some(Element::Event), _) => self.attribute(tag, String::new(), false)?,
            (Some(Element::Attribute(parent, of_trace)), _) => self.attribute(tag, format!("{parent}."), *of_trace)?,
            _ => Element::Other,
        };
        self.open.push(element);
        Ok(())
    }

    fn attribute(&mut self, tag: &BytesStart<'_>, prefix: String, of_trace: bool) -> Result<Element, ReadError> {
        let get = |name| {
            let attribute = tag.try_get_attribute(name).map_err(malformed)?;
            attribute.map(|found| found.normalized_value(XmlVersion::Implicit1_0).map_err(malformed)).transpose()
        };
        let Some(key) = get("key")? else { return Ok(Element::Other) };
        let name = prefix + &key;
        let is_literal = matches!(tag.local_name().into_inner(), "int" | "float" | "boolean");
        let form = if is_literal { Form::Literal } else { Form::Text };
        match get("value")? {
            Some(_) if self.trace.len() >= limits::COLUMNS => return Err(ReadError::too_wide()),
            Some(value) if of_trace => {
                self.trace.extend((name == "case:concept:name").then(|| ("case".into(), value.to_string(), form)));
                self.trace.push((name.clone(), value.into_owned(), form));
            }
            Some(value) => self.flat.put(&name, &value, form)?,
            None => {}
        }
        Ok(Element::Attribute(name, of_trace))
    }
}

fn malformed(cause: impl std::fmt::Display) -> ReadError {
    ReadError::new(ErrorKind::Malformed, format_args!("this is not a valid XES log: {cause}"))
}

/// Hands the XML parser one tag at a time in UTF-8, which keeps the line number true and a token within the limit.
struct Feed {
    window: Window,
    decoded: io::Cursor<Vec<u8>>,
    token_bytes: usize,
}

impl Feed {
    fn line(&self) -> u64 {
        self.window.line()
    }

    fn decode_next_tag(&mut self) -> Result<(), ReadError> {
        let len = loop {
            match memchr::memchr(b'>', self.window.unread()) {
                Some(end) => break end + 1,
                None if self.window.has_ended() => break self.window.unread().len(),
                None => self.window.refill()?,
            };
        };
        self.token_bytes += len;
        if self.token_bytes > limits::RECORD_BYTES {
            return Err(ReadError::too_long("the tag"));
        }
        let taken = self.window.take(len);
        self.decoded.set_position(0);
        cells::decode_as_written(self.window.get(taken)).as_bytes().clone_into(self.decoded.get_mut());
        Ok(())
    }
}

impl BufRead for Feed {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.decoded.fill_buf()?.is_empty() {
            self.decode_next_tag().map_err(io::Error::other)?;
        }
        self.decoded.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.decoded.consume(count);
    }
}

impl Read for Feed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.decoded.read(buffer)
    }
}
