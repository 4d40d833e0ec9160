//! Bytes as text.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

/// The bytes as text, with accents composed, so that names that look the same are the same.
#[inline]
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(bytes);
    if bytes.is_ascii() || is_nfc(&text) { text } else { text.nfc().collect() }
}
