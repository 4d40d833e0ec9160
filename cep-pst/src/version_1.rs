//! Migrates the rules in a model of release 0.1, which could write `(B+)?` as `B+?`, and polygons with any edges.

use cep_automata::syntax;
use serde::{Deserialize, Deserializer};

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
