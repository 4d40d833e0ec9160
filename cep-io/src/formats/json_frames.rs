//! Finds where each JSON object begins and ends, so that one bad object does not spoil the rest.

use crate::{ErrorKind, ReadError, ReadOptions, cells::WrittenTime, names::TimeName};

/// The keys under which APIs commonly wrap their list of events.
const LIST_KEYS: [&str; 8] = ["events", "data", "features", "records", "items", "rows", "results", "value"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Framing {
    /// One object a line.
    Lines,
    /// Objects that span lines, one after the other.
    Objects,
    /// An array whose items start at this offset. It is inside `depth` objects, at a dotted path.
    Array { start: usize, depth: isize, path: String },
}

impl Framing {
    /// The framing of text that is JSON.
    pub fn of(
        head: &[u8],
        is_whole: bool,
        options: &ReadOptions,
        notes: &mut Vec<String>,
    ) -> Result<Option<Self>, ReadError> {
        let framing = Self::find(head, is_whole, options, notes);
        match (options.records.as_deref(), &framing) {
            (Some(path), Some(Self::Lines | Self::Objects | Self::Array { depth: 0, .. }))
                if path != "." && !head.is_empty() =>
            {
                let reason = format!("there is no list at `{path}` for --records near the start of the document");
                Err(ReadError::new(ErrorKind::Malformed, reason))
            }
            _ => Ok(framing),
        }
    }

    fn find(head: &[u8], is_whole: bool, options: &ReadOptions, notes: &mut Vec<String>) -> Option<Self> {
        let path = options.records.as_deref();
        let mut text = head.trim_ascii_start();
        // A comment or a code fence must not make JSON look like a table of one column.
        while text.starts_with(b"//") || text.starts_with(b"```") || options.is_comment(text) {
            text = text[memchr::memchr(b'\n', text)?..].trim_ascii_start();
        }
        let offset = head.len() - text.len();
        let Some((first, rest)) = text.split_first() else { return Some(Self::Lines) };
        match (first, rest.trim_ascii_start().first()) {
            (b'[', None | Some(b'{' | b'[' | b']')) => {
                Some(Self::Array { start: offset + 1, depth: 0, path: ".".into() })
            }
            (b'{', _) => {
                let len = value_len(text);
                let is_wrapper = len.is_none_or(|len| match text[len..].trim_ascii() {
                    [] => is_whole,
                    next_page => next_page.starts_with(b"{") && wrapped_list(next_page, path, true).is_some(),
                });
                if let Some(list) = wrapped_list(text, path, path.is_some()).filter(|_| is_wrapper || path.is_some()) {
                    notes.extend(path.is_none().then(|| format!("the events are the items of `{}`", list.path)));
                    return Some(Self::Array { start: offset + list.start, depth: list.depth, path: list.path });
                }
                let mut lines = text.split(|byte| matches!(byte, b'\n' | b'\r')).map(<[u8]>::trim_ascii);
                let is_object = |line: &[u8]| line.starts_with(b"{") && value_len(line) == Some(line.len());
                // A first object that is broken must not hide the lines after it.
                let by_line = lines.next().is_some_and(is_object) || len.is_none() && lines.any(is_object);
                Some(if by_line { Self::Lines } else { Self::Objects })
            }
            _ => {
                let mut lines = text.split(|&byte| byte == b'\n').take(4).map(<[u8]>::trim_ascii);
                lines.any(|line| line.starts_with(b"{\"") && line.ends_with(b"}")).then_some(Self::Lines)
            }
        }
    }
}

/// Yields each bracket and comma outside strings, and each string's closing quote, with the depth after it.
fn structure(bytes: &[u8]) -> impl Iterator<Item = (usize, u8, isize)> {
    let (mut depth, mut in_string, mut escaped) = (0, false, false);
    bytes.iter().enumerate().filter_map(move |(at, &byte)| {
        if in_string {
            in_string = escaped || byte != b'"';
            escaped = !escaped && byte == b'\\';
            return (!in_string).then_some((at, byte, depth));
        }
        in_string = byte == b'"';
        depth += isize::from(matches!(byte, b'{' | b'[')) - isize::from(matches!(byte, b'}' | b']'));
        matches!(byte, b'{' | b'[' | b'}' | b']' | b',').then_some((at, byte, depth))
    })
}

/// The length of the value that `bytes` start with, if they hold all of it.
pub fn value_len(bytes: &[u8]) -> Option<usize> {
    let (at, byte, depth) = structure(bytes).find(|(_, _, depth)| *depth <= 0)?;
    Some(if byte == b',' || depth < 0 { at.max(1) } else { at + 1 })
}

/// The length of what is left of a wrapper from the `]` of its list on, if `bytes` hold all of that.
pub fn wrapper_end(bytes: &[u8], wrappers: isize) -> Option<usize> {
    structure(bytes).find(|(.., depth)| *depth < -wrappers).map(|(at, ..)| at + 1)
}

/// Where a document holds its events.
pub struct List {
    path: String,
    /// The offset of its first item.
    pub start: usize,
    depth: isize,
}

/// The list at a dotted path, or without one the list under a usual key of an object that is no event itself.
pub fn wrapped_list(object: &[u8], wanted: Option<&str>, may_be_empty: bool) -> Option<List> {
    let (mut list, mut keys) = (None, Vec::new());
    let mut has_date = false;
    for (at, _, depth) in structure(object).take_while(|(.., depth)| *depth > 0).filter(|&(_, byte, _)| byte == b'"') {
        let Some(value) = object[at + 1..].trim_ascii_start().strip_prefix(b":") else { continue };
        keys.truncate(depth as usize - 1);
        // Keys inside a list are no part of a path.
        if keys.len() + 1 < depth as usize || wanted.is_none() && depth > 1 {
            continue;
        }
        keys.push(String::from_utf8_lossy(object[..at].rsplit(|&byte| byte == b'"').next()?));
        let path = keys.join(".");
        let text =
            value.trim_ascii_start().strip_prefix(b"\"").and_then(|rest| rest.split(|&byte| byte == b'"').next());
        has_date |= text.and_then(WrittenTime::parse).is_some_and(|stamp| stamp.is_distinct());
        let items = value.trim_ascii_start().strip_prefix(b"[").filter(|items| {
            items.trim_ascii().starts_with(b"{") || may_be_empty && items.trim_ascii().starts_with(b"]")
        });
        let found = items.map(|items| List { path: path.clone(), start: object.len() - items.len(), depth });
        match wanted {
            Some(wanted) if wanted.trim_start_matches(['$', '.']) == path => return found,
            None if TimeName::of(&path) == TimeName::Sure => return None,
            None if LIST_KEYS.iter().any(|usual| usual.eq_ignore_ascii_case(&path)) => list = list.or(found),
            _ => {}
        }
    }
    // An object with a date is the event itself, if its items have no time.
    list.filter(|list: &List| {
        let items = object[list.start..].trim_ascii_start();
        let mut texts = items[..value_len(items).unwrap_or(items.len())].split(|&byte| byte == b'"');
        let is_timed =
            |text| WrittenTime::parse(text).is_some() || TimeName::of(&String::from_utf8_lossy(text)) > TimeName::No;
        !has_date || items.starts_with(b"]") || texts.any(is_timed)
    })
}
