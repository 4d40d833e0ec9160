//! Finds where a token of JSON ends.

use std::borrow::Cow;

use crate::words::{above_nine, below, each};

#[inline(always)]
pub fn skip_space(json: &[u8], mut at: usize) -> usize {
    while json.get(at).is_some_and(|&byte| byte <= b' ' && matches!(byte, b' ' | b'\t' | b'\n' | b'\r')) {
        at += 1;
    }
    at
}

/// The end of a string, and whether it has escapes or control characters.
#[inline(always)]
pub fn string(json: &[u8], start: usize) -> Option<(usize, bool)> {
    let (mut at, mut has_escapes) = (start + 1, false);
    loop {
        if let Some(word) = json.get(at..)?.first_chunk().copied().map(u64::from_le_bytes) {
            let stops = below(word ^ each(b'"'), 1) | below(word ^ each(b'\\'), 1) | below(word, b' ');
            at += stops.trailing_zeros() as usize / 8;
            if stops == 0 {
                continue;
            }
        }
        match json.get(at)? {
            b'"' => return Some((at + 1, has_escapes)),
            b'\\' => (at, has_escapes) = (at + 2, true),
            byte => (at, has_escapes) = (at + 1, has_escapes || *byte < b' '),
        }
    }
}

/// The end of a number or a truth value. Python also writes `NaN` and `Infinity`.
#[inline(always)]
pub fn literal(json: &[u8], start: usize) -> Option<usize> {
    if let Some(word) = json[start..].first_chunk().map(|word| u64::from_le_bytes(*word) ^ each(b'0')) {
        let len = above_nine(word).trailing_zeros() as usize / 8;
        if (1..8).contains(&len) && matches!(json[start + len], b',' | b'}') {
            return Some(start + len);
        }
    }
    let digits = |from: usize| {
        let end = from + json[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        (end > from).then_some(end)
    };
    let is = |at: usize, any_of: [u8; 2]| json.get(at).is_some_and(|byte| any_of.contains(byte));
    let unsigned = start + usize::from(json[start] == b'-');
    let Some(mut end) = digits(unsigned) else {
        let words = ["true", "false", "NaN", "Infinity", "-Infinity"];
        return words.iter().find(|word| json[start..].starts_with(word.as_bytes())).map(|word| start + word.len());
    };
    if is(end, *b"..") {
        end = digits(end + 1)?;
    }
    if is(end, *b"eE") {
        end = digits(end + 1 + usize::from(is(end + 1, *b"+-")))?;
    }
    Some(end)
}

/// The items of an array, or each key of an object and then its value.
pub fn parts(json: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (start, mut depth) = (skip_space(json, at + 1), 0_usize);
        at = start;
        loop {
            match json.get(at)? {
                b'"' => at = string(json, at)?.0 - 1,
                b'[' | b'{' => depth += 1,
                b']' | b'}' | b',' | b':' if depth == 0 => break,
                b']' | b'}' => depth -= 1,
                _ => {}
            }
            at += 1;
        }
        (at > start).then(|| json[start..at].trim_ascii_end())
    })
}

/// The text of a string, if it is valid.
pub fn unquoted(string: &[u8]) -> Option<Cow<'_, [u8]>> {
    match string {
        [b'"', plain @ .., b'"'] if !plain.contains(&b'\\') => Some(plain.into()),
        _ => serde_json::from_slice::<String>(string).ok().map(|text| text.into_bytes().into()),
    }
}
