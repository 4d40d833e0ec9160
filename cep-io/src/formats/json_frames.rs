//! Finds where each JSON object begins and ends, so that one bad object does not spoil the rest.

use crate::names::TimeName;

/// The keys under which APIs commonly wrap their list of events.
const LIST_KEYS: [&str; 8] = ["events", "data", "features", "records", "items", "rows", "results", "value"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// One object a line.
    Lines,
    /// Objects that span lines, one after the other.
    Objects,
    /// An array whose items start at this offset. It is `wrapped` if it is a field of an object.
    Array { start: usize, wrapped: bool },
}

impl Framing {
    /// The framing of text that is JSON.
    pub fn of(head: &[u8], is_whole: bool, notes: &mut Vec<String>) -> Option<Self> {
        let mut text = head.trim_ascii_start();
        // A comment or a code fence must not make JSON look like a table of one column.
        while text.starts_with(b"//") || text.starts_with(b"```") {
            text = text[memchr::memchr(b'\n', text)?..].trim_ascii_start();
        }
        let offset = head.len() - text.len();
        let Some((first, rest)) = text.split_first() else { return Some(Self::Lines) };
        match (first, rest.trim_ascii_start().first()) {
            (b'[', None | Some(b'{' | b'[' | b']')) => Some(Self::Array { start: offset + 1, wrapped: false }),
            (b'{', _) => {
                let len = value_len(text);
                let is_wrapper = len.is_none_or(|len| match text[len..].trim_ascii() {
                    [] => is_whole,
                    next_page => next_page.starts_with(b"{") && wrapped_list(next_page, true).is_some(),
                });
                if let Some((key, start)) = wrapped_list(text, false).filter(|_| is_wrapper) {
                    notes.push(format!("the events are the items of `{key}`"));
                    return Some(Self::Array { start: offset + start, wrapped: true });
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
pub fn wrapper_end(bytes: &[u8]) -> Option<usize> {
    structure(bytes).find(|(.., depth)| *depth < -1).map(|(at, ..)| at + 1)
}

/// The key and the offset of the list of events in an object that is no event itself.
pub fn wrapped_list(object: &[u8], may_be_empty: bool) -> Option<(&'static str, usize)> {
    let mut list = None;
    for (at, ..) in
        structure(object).take_while(|(.., depth)| *depth > 0).filter(|&(_, b, depth)| (b, depth) == (b'"', 1))
    {
        let Some(value) = object[at + 1..].trim_ascii_start().strip_prefix(b":") else { continue };
        let key = String::from_utf8_lossy(object[..at].rsplit(|&byte| byte == b'"').next()?);
        let items = value.trim_ascii_start().strip_prefix(b"[");
        let items = items.filter(|items| {
            items.trim_ascii().starts_with(b"{") || may_be_empty && items.trim_ascii().starts_with(b"]")
        });
        if TimeName::of(&key) == TimeName::Sure {
            return None;
        }
        let key = LIST_KEYS.into_iter().find(|usual| usual.eq_ignore_ascii_case(&key));
        list = list.or(key.zip(items.map(|items| object.len() - items.len())));
    }
    list
}

/// The text with the `NaN` and `Infinity` that Python writes spelled in JSON.
pub fn with_standard_numbers(text: &str) -> String {
    let (mut standard, mut copied) = (String::new(), 0);
    for (at, ..) in structure(text.as_bytes()).filter(|(_, byte, _)| matches!(byte, b',' | b'}' | b']')) {
        let before = text[copied..at].trim_end();
        for (word, spelling) in [("NaN", "null"), ("Infinity", "1e999")] {
            if let Some(kept) = before.strip_suffix(word) {
                standard.extend([kept, spelling]);
                copied = at;
            }
        }
    }
    standard + &text[copied..]
}
