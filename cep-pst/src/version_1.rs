//! Migrates the rules in a model of release 0.1, which could write `(B+)?` as `B+?`.

use cep_automata::syntax;
use serde::{Deserialize, Deserializer};

/// Reads the text of rules, with `{0,1}` for each `?` that would now be refused as reluctant.
pub(crate) fn source<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let mut source = String::deserialize(deserializer)?;
    while source.contains('?')
        && let Err(error) = syntax::parse(&source)
        && let Some(first) = error.diagnostics().first().filter(|first| first.message() == syntax::RELUCTANT)
    {
        source.replace_range(first.range(), "{0,1}");
    }
    Ok(source)
}
