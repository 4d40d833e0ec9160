//! Reads what release 0.1 saved of forecasts.
//!
//! Version 2 of each format only adds fields, so one type reads both: a field marked [`added`] is skipped in version 1.
//! That release could also write `(B+)?` as `B+?`, and polygons with any edges.

use std::cell::Cell;

use cep_automata::syntax;
use cep_core::envelope::{EnvelopeError, Format};
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};

thread_local! {
    /// Serde has no way to hand a version down to the fields of a value.
    static IS_READING: Cell<bool> = const { Cell::new(false) };
}

/// A kind of saved thing that holds models, scores or settings. It writes version 2, and reads version 1 too.
#[derive(Clone, Copy, Debug)]
pub struct SavedKind(pub &'static str);

impl SavedKind {
    /// The format that it writes.
    pub fn format(self) -> Format {
        Format::new(self.0, 2)
    }

    /// Encodes and wraps a value.
    pub fn seal<T: Serialize + ?Sized>(self, payload: &T) -> Result<Vec<u8>, EnvelopeError> {
        self.format().seal(payload)
    }

    /// Checks, unwraps and decodes a value of either version.
    pub fn open<T: DeserializeOwned>(self, bytes: &[u8]) -> Result<T, EnvelopeError> {
        let is_version_1 = self.format().version_of(bytes)? == 1;
        let outer = IS_READING.replace(is_version_1);
        let opened = if is_version_1 { Format::new(self.0, 1) } else { self.format() }.open(bytes);
        IS_READING.set(outer);
        opened
    }
}

/// Reads a field that version 1 lacks, and that has its default there.
pub fn added<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    if IS_READING.get() { Ok(T::default()) } else { T::deserialize(deserializer) }
}

/// Reads a field that held an `Old` in version 1.
pub(crate) fn widened<'de, D, Old, T>(deserializer: D, widen: fn(Old) -> T) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    Old: Deserialize<'de>,
    T: Deserialize<'de>,
{
    if IS_READING.get() { Old::deserialize(deserializer).map(widen) } else { T::deserialize(deserializer) }
}

/// Reads the text of rules or of a feature, with corners along each edge that would now be refused.
pub(crate) fn polygons<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    String::deserialize(deserializer).map(cep_core::version_1::polygons)
}

/// The same for rules, and with `{0,1}` for each `?` that would now be refused as reluctant.
pub(crate) fn source<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let mut source = polygons(deserializer)?;
    while source.contains('?')
        && let Err(error) = syntax::parse(&source)
        && let Some(first) = error.diagnostics().first().filter(|first| first.message() == syntax::RELUCTANT)
    {
        source.replace_range(first.range(), "{0,1}");
    }
    Ok(source)
}
