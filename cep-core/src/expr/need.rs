//! Necessary conditions: what an event must hold for a condition to be true, in terms that an index can look up.

use crate::Value;

/// A formula without negation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need<A> {
    /// One fact.
    Atom(A),
    /// With no parts, it always holds.
    All(Vec<Self>),
    /// With no parts, it never holds.
    Any(Vec<Self>),
}

/// A fact about the value of one field. Real numbers are held as their bits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Probe {
    /// It is not missing.
    Present,
    /// Its [`equality_key`] is this.
    Number(u64),
    /// Its [`Value::to_number`] is at least this.
    AtLeast(u64),
    /// Its [`Value::to_number`] is at most this.
    AtMost(u64),
    /// Its spelling is this, once [folded](fold_whole).
    Text(Box<[u8]>),
    /// Its spelling holds this, once [folded](fold_whole).
    Substring(Box<[u8]>),
}

// No UTF-8 has these bytes, so they mark the ends of a text, and a prefix or a suffix is just a substring.
pub(super) const START: u8 = 0xfe;
pub(super) const END: u8 = 0xff;

/// Appends a form of a character that is the same in any case, and that `lower` does not change.
pub(super) fn fold_char(c: char, out: &mut Vec<u8>) {
    if c.is_ascii() {
        return out.push(c.to_ascii_lowercase() as u8);
    }
    for c in c.to_lowercase().flat_map(char::to_uppercase).flat_map(char::to_lowercase) {
        out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
    }
}

pub(super) fn fold(text: &str, out: &mut Vec<u8>) {
    if text.is_ascii() {
        out.extend(text.bytes().map(|byte| byte.to_ascii_lowercase()));
    } else {
        text.chars().for_each(|c| fold_char(c, out));
    }
}

/// Overwrites `out` with a text in one case, between the marks of its ends.
pub fn fold_whole(text: &str, out: &mut Vec<u8>) {
    out.clear();
    out.push(START);
    fold(text, out);
    out.push(END);
}

/// The same for numbers, numerals, truth values or durations that are equal under `=`.
pub fn equality_key(value: &Value) -> Option<u64> {
    let number = if value.as_str().is_some() { value.equal_number()?.to_number() } else { value.to_number() };
    // Adding zero takes the sign off -0.
    Some((number + 0.0).to_bits())
}

impl<A> Need<A> {
    /// The formula that every event meets.
    pub const NOTHING: Self = Self::All(Vec::new());

    /// The conjunction of some formulas.
    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::join(true, parts)
    }

    /// The disjunction of some formulas.
    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::join(false, parts)
    }

    pub(super) fn join(needs_all: bool, parts: impl IntoIterator<Item = Self>) -> Self {
        let mut joined = Vec::new();
        for part in parts {
            match part {
                Self::All(inner) if needs_all => joined.extend(inner),
                Self::Any(inner) if !needs_all => joined.extend(inner),
                Self::All(ref inner) | Self::Any(ref inner) if inner.is_empty() => return part,
                other => joined.push(other),
            }
        }
        match <[Self; 1]>::try_from(joined) {
            Ok([only]) => only,
            Err(several) if needs_all => Self::All(several),
            Err(several) => Self::Any(several),
        }
    }

    /// The same formula about other atoms.
    pub fn map<B>(&self, change: &mut impl FnMut(&A) -> B) -> Need<B> {
        match self {
            Self::Atom(atom) => Need::Atom(change(atom)),
            Self::All(parts) => Need::All(parts.iter().map(|part| part.map(change)).collect()),
            Self::Any(parts) => Need::Any(parts.iter().map(|part| part.map(change)).collect()),
        }
    }

    /// Whether it holds, given which atoms do.
    pub fn holds(&self, test: &impl Fn(&A) -> bool) -> bool {
        match self {
            Self::Atom(atom) => test(atom),
            Self::All(parts) => parts.iter().all(|part| part.holds(test)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(test)),
        }
    }
}

impl Need<Probe> {
    pub(super) fn substring(folded: Vec<u8>) -> Self {
        Self::Atom(if folded.iter().all(|&byte| byte >= START) {
            Probe::Present
        } else {
            Probe::Substring(folded.into())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lower_changes_the_folded_form_of_no_character() {
        let folded = |text: &str| {
            let mut out = Vec::new();
            fold(text, &mut out);
            out
        };
        // A sigma is lowered otherwise at the end of a word.
        for text in (char::MIN..=char::MAX).filter(|c| !c.to_lowercase().eq([*c])).map(|c| format!("a{c}")) {
            assert_eq!(folded(&text), folded(&text.to_lowercase()), "{text}");
        }
    }
}
