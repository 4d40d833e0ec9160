//! Turns the bytes of one cell into text, a number or a time.

mod field;
mod iso;
mod number;
mod short_texts;
mod stamp;
mod times;

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

pub use self::{
    field::{Field, Missing, Reading},
    number::{DecimalMark, Number, Written},
    stamp::{DateOrder, Stamp, time_of_day},
    times::{Notation, TimeReader},
};
use crate::formats::Form;

/// The bytes as UTF-8 if they are that, and else as Windows-1252.
#[inline]
pub fn decode_as_written(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0, Cow::from)
}

/// The bytes as text, with accents composed, so that names that look the same are the same.
#[inline]
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let text = decode_as_written(bytes);
    if bytes.is_ascii() || is_nfc(&text) { text } else { text.nfc().collect() }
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

/// The text of a cell, unless it is empty. A string of JSON is kept as it is, even an empty one.
#[inline]
pub fn text_of(bytes: &[u8], form: Form) -> Option<Cow<'_, str>> {
    if form == Form::Text { Some(decode(bytes)) } else { Some(tidy(bytes)).filter(|text| !text.is_empty()) }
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
        && (Written::parse(text).is_some() || Stamp::parse(text.as_bytes()).is_some())
}
