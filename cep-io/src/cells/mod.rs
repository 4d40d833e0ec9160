//! Turns the bytes of one cell into text, a number or a time.

mod field;
mod iso;
mod local;
mod number;
mod short_texts;
mod stamp;
mod strptime;
mod times;

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

pub use self::{
    field::{Field, Missing, Odd, Reading},
    local::{Calendar, DISORDER, HALF_A_YEAR, Local, Zone},
    number::{DecimalMark, Number, Written},
    stamp::{DateOrder, Stamp, time_of_day},
    times::{Notation, TimeReader},
};

/// Refuses bytes that are not text. Where they `are_transcoded`, the decoder has left U+FFFD in their place.
pub fn check_encoding(bytes: &[u8], are_transcoded: bool) -> Result<(), String> {
    match str::from_utf8(bytes) {
        Err(_) => Err("this is not UTF-8; name the file's encoding, as in --encoding windows-1252".into()),
        Ok(text) if are_transcoded && text.contains('\u{fffd}') => Err("this is not text in that --encoding".into()),
        Ok(_) => Ok(()),
    }
}

/// The bytes as text, with accents composed, so that names that look the same are the same.
#[inline]
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(bytes);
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
        && (Written::parse(text).is_some() || Stamp::parse(text.as_bytes()).is_some())
}
