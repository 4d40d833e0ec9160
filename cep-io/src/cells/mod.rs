//! Turns the bytes of one cell into text, a number or a time.

mod content;
mod field;
mod iso;
mod local;
mod number;
mod short_texts;
mod strptime;
mod times;
mod written_time;

use std::borrow::Cow;

pub use self::{
    content::{CellForm, Content, Padded, StridedCells},
    field::{CellReading, FieldReader, Missing, Odd},
    local::{Calendar, DISORDER, HALF_A_YEAR, Local, Zone},
    number::{DecimalMark, Number, WrittenNumber},
    times::{Notation, TimeReader},
    written_time::{DateOrder, WrittenTime, time_of_day},
};
use crate::text::decode;

/// Refuses bytes that are not text. Where they `are_transcoded`, the decoder has left U+FFFD in their place.
pub fn check_encoding(bytes: &[u8], are_transcoded: bool) -> Result<(), String> {
    match str::from_utf8(bytes) {
        Err(_) => Err("this is not UTF-8; name the file's encoding, as in --encoding windows-1252".into()),
        Ok(text) if are_transcoded && text.contains('\u{fffd}') => Err("this is not text in that --encoding".into()),
        Ok(_) => Ok(()),
    }
}

/// The bytes as text, without the padding around it.
#[inline]
pub fn tidy(bytes: &[u8]) -> Cow<'_, str> {
    let is_padding = |c: char| c.is_whitespace() || matches!(c, '\0' | '\u{feff}');
    match decode(bytes) {
        Cow::Borrowed(text) => text.trim_matches(is_padding).into(),
        Cow::Owned(text) => text.trim_matches(is_padding).to_owned().into(),
    }
}

/// Some systems put a narrow space before "PM".
pub fn spaced(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.is_ascii() { text } else { text.replace(['\u{a0}', '\u{202f}'], " ").into() }
}

/// Whether the text stands for a missing value wherever it cannot be a name.
pub fn is_not_available(text: &str) -> bool {
    ["NA", "N/A", "NaN", "null", "#N/A"].iter().any(|word| word.eq_ignore_ascii_case(text))
}

pub fn truth(text: &str) -> Option<bool> {
    [("true", true), ("false", false)].iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|found| found.1)
}

/// Whether the text is a number or a date, and so no column's name.
pub fn is_value(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
        && (WrittenNumber::parse(text).is_some() || WrittenTime::parse(text.as_bytes()).is_some())
}
