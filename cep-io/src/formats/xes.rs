//! Reads XES event logs (IEEE 1849). An attribute of a trace is the field `case:NAME` of each of its events.

use std::{
    borrow::Cow,
    io::{self, BufRead, Read},
};

use quick_xml::{
    XmlVersion,
    events::{BytesStart, Event},
};

use super::{NextRecord, Record, Records, flat::FlatRecord};
use crate::{
    ErrorKind, ReadError,
    bytes::ByteWindow,
    cells::{self, CellForm},
    limits,
};

pub struct Xes {
    xml: quick_xml::Reader<Feed>,
    buffer: Vec<u8>,
    log: XesLog,
}

/// A field's name and value.
type XesAttribute = (String, String, CellForm);

/// The place in the document, and the attributes met so far.
struct XesLog {
    flat: FlatRecord,
    open: Vec<Element>,
    trace: Vec<XesAttribute>,
    /// The globals, which stand in for what a trace or an event lacks.
    defaults: Vec<XesAttribute>,
    /// Lists and truth values, in the form that fields have them: first so many of the trace's, then the event's.
    derived: (usize, Vec<XesAttribute>),
    event_line: u64,
    /// How much of the record the event itself wrote. Saved positions know the event by that.
    written: usize,
    has_started: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum XesScope {
    Global,
    Trace,
    Event,
}

enum Element {
    Log,
    Trace,
    Event,
    /// The prefix of its fields.
    Global(&'static str),
    /// With the field's name.
    Attribute(String, XesScope),
    /// With the field's name, and its items so far in JSON.
    List(String, XesScope, Vec<String>),
    /// What holds the items of a list in IEEE 1849, as opposed to the list's own attributes.
    Values,
    Other,
}

impl Xes {
    pub fn new(window: ByteWindow, flat: FlatRecord) -> Self {
        let mut xml = quick_xml::Reader::from_reader(Feed { window, tag: io::Cursor::default(), token_bytes: 0 });
        xml.config_mut().expand_empty_elements = true;
        let (open, trace, defaults, derived) = Default::default();
        let log = XesLog { flat, open, trace, defaults, derived, event_line: 0, written: 0, has_started: false };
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
                Event::End(_) if self.log.end()? => return Ok(true),
                Event::Eof if self.log.open.is_empty() && self.log.has_started => return Ok(false),
                Event::Eof => return Err(malformed("the file ends before its </log>")),
                _ => {}
            }
        }
    }
}

impl Records for Xes {
    fn next(&mut self) -> Result<NextRecord<'_>, ReadError> {
        let has_event = self.advance().map_err(|error| error.on_line(self.xml.get_ref().line()))?;
        let XesLog { flat, event_line, written, .. } = &self.log;
        let record = || Record { identity: &flat.data[..*written], ..flat.record(&[], *event_line) };
        Ok(if has_event { NextRecord::Record(record()) } else { NextRecord::End })
    }
}

impl XesLog {
    fn start(&mut self, tag: &BytesStart<'_>, line: u64) -> Result<(), ReadError> {
        if self.open.len() >= limits::NESTING {
            return Err(ReadError::too_deep());
        }
        self.has_started = true;
        let element = match (self.open.last(), tag.local_name().into_inner()) {
            (None, "log") => Element::Log,
            (None, other) => return Err(malformed(format_args!("it starts with <{other}>, not <log>"))),
            (Some(Element::Log), "global") => {
                Element::Global(if get(tag, "scope")?.as_deref() == Some("trace") { "case:" } else { "" })
            }
            (Some(Element::Log), "trace") => Element::Trace,
            (Some(Element::Log | Element::Trace), "event") => {
                self.flat.clear();
                self.event_line = line;
                self.trace.iter().try_for_each(|(name, value, form)| self.flat.put(name, value, *form))?;
                Element::Event
            }
            (Some(Element::List(..)), "values") => {
                // What came before describes the list.
                if let Some(Element::List(.., items)) = self.open.last_mut() {
                    items.clear();
                }
                Element::Values
            }
            (Some(Element::Values), _) => self.item(tag, self.open.len() - 2).map(|()| Element::Other)?,
            (Some(&Element::Global(prefix)), _) => self.attribute(tag, prefix.into(), XesScope::Global)?,
            (Some(Element::Trace), _) => self.attribute(tag, "case:".into(), XesScope::Trace)?,
            (Some(Element::Event), _) => self.attribute(tag, String::new(), XesScope::Event)?,
            (Some(Element::Attribute(parent, scope) | Element::List(parent, scope, _)), _) => {
                let element = self.attribute(tag, format!("{parent}."), *scope)?;
                self.item(tag, self.open.len() - 1).map(|()| element)?
            }
            _ => Element::Other,
        };
        self.open.push(element);
        Ok(())
    }

    /// Returns whether an event has ended.
    fn end(&mut self) -> Result<bool, ReadError> {
        match self.open.pop() {
            Some(Element::Event) => {
                self.written = self.flat.data.len();
                let (of_trace, derived) = &mut self.derived;
                derived.iter().try_for_each(|(name, value, form)| self.flat.put(name, value, *form))?;
                derived.truncate(*of_trace);
                for (name, value, form) in &self.defaults {
                    if !self.flat.has(name) {
                        self.flat.put(name, value, *form)?;
                    }
                }
                return Ok(true);
            }
            Some(Element::Trace) => (self.trace, self.derived) = Default::default(),
            Some(Element::List(name, scope, items)) => {
                self.derive(scope, (name, format!("[{}]", items.join(",")), CellForm::List))
            }
            _ => {}
        }
        Ok(false)
    }

    fn attribute(&mut self, tag: &BytesStart<'_>, prefix: String, scope: XesScope) -> Result<Element, ReadError> {
        let Some(name) = get(tag, "key")?.map(|key| prefix + &key) else { return Ok(Element::Other) };
        if self.trace.len() + self.defaults.len() + self.derived.1.len() >= limits::COLUMNS {
            return Err(ReadError::too_wide());
        } else if tag.local_name().into_inner() == "list" {
            return Ok(Element::List(name, scope, Vec::new()));
        }
        let Some(value) = get(tag, "value")? else { return Ok(Element::Attribute(name, scope)) };
        let form = form_of(tag);
        match scope {
            XesScope::Event => self.flat.put(&name, &value, form)?,
            XesScope::Trace => {
                self.trace.extend((name == "case:concept:name").then(|| ("case".into(), value.to_string(), form)));
                self.trace.push((name.clone(), value.to_string(), form));
            }
            // Tools put placeholders there, such as 1970 and `__INVALID__`, which no event should inherit.
            XesScope::Global
                if name.ends_with("concept:name") || name == "time:timestamp" || value == "__INVALID__" => {}
            XesScope::Global if truth(tag, &value).is_none() => {
                self.defaults.push((name.clone(), value.to_string(), form))
            }
            XesScope::Global => {}
        }
        truth(tag, &value).into_iter().for_each(|truth| self.derive(scope, (name.clone(), truth.into(), form)));
        Ok(Element::Attribute(name, scope))
    }

    /// Adds an item to the open element at `index`, if that is a list. It is a field too, under its index.
    fn item(&mut self, tag: &BytesStart<'_>, index: usize) -> Result<(), ReadError> {
        let Element::List(name, scope, items) = &mut self.open[index] else { return Ok(()) };
        let Some(value) = get(tag, "value")? else { return Ok(()) };
        let (value, form, scope) = (truth(tag, &value).unwrap_or(&value).to_owned(), form_of(tag), *scope);
        let is_wanted = self.flat.keep.reaches_into(name) && items.len() < limits::COLUMNS;
        let name = format!("{name}.{}", items.len());
        items.push(if form == CellForm::Text {
            serde_json::Value::from(value.as_str()).to_string()
        } else {
            value.clone()
        });
        if is_wanted {
            self.derive(scope, (name, value, form));
        }
        Ok(())
    }

    fn derive(&mut self, scope: XesScope, attribute: XesAttribute) {
        if scope == XesScope::Global { &mut self.defaults } else { &mut self.derived.1 }.push(attribute);
        self.derived.0 += usize::from(scope == XesScope::Trace);
    }
}

fn get<'a>(tag: &'a BytesStart<'_>, name: &str) -> Result<Option<Cow<'a, str>>, ReadError> {
    let attribute = tag.try_get_attribute(name).map_err(malformed)?;
    attribute.map(|found| found.normalized_value(XmlVersion::Implicit1_0).map_err(malformed)).transpose()
}

fn form_of(tag: &BytesStart<'_>) -> CellForm {
    if matches!(tag.local_name().into_inner(), "int" | "float" | "boolean") {
        CellForm::Literal
    } else {
        CellForm::Text
    }
}

/// XML Schema also writes a truth value as a digit.
fn truth(tag: &BytesStart<'_>, value: &str) -> Option<&'static str> {
    let word = [("0", "false"), ("1", "true")].into_iter().find(|(digit, _)| *digit == value.trim());
    word.filter(|_| tag.local_name().into_inner() == "boolean").map(|(_, word)| word)
}

fn malformed(cause: impl std::fmt::Display) -> ReadError {
    ReadError::new(ErrorKind::Malformed, format_args!("this is not a valid XES log: {cause}"))
}

/// Hands the XML parser one tag at a time, which keeps the line number true and a token within the limit.
struct Feed {
    window: ByteWindow,
    tag: io::Cursor<Vec<u8>>,
    token_bytes: usize,
}

impl Feed {
    fn line(&self) -> u64 {
        self.window.line()
    }

    fn take_next_tag(&mut self) -> Result<(), ReadError> {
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
        self.tag.set_position(0);
        self.window.get(taken).clone_into(self.tag.get_mut());
        cells::check_encoding(self.tag.get_ref(), false)
            .map_err(|reason| ReadError::new(ErrorKind::Malformed, reason))?;
        Ok(())
    }
}

impl BufRead for Feed {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.tag.fill_buf()?.is_empty() {
            self.take_next_tag().map_err(io::Error::other)?;
        }
        self.tag.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.tag.consume(count);
    }
}

impl Read for Feed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.tag.read(buffer)
    }
}
