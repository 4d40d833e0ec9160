//! What can be wrong with a request. A search that runs out of budget is no error: see [`crate::Incomplete`].

use cep_automata::syntax::RulesError;
use cep_core::{Text, Value};

/// Why traces could not be cut or searched.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DiscoveryError {
    /// An attribute, a key or the label names a field that the events lack.
    #[error("no field `{}`; {help}", name.escape_debug())]
    #[non_exhaustive]
    UnknownField {
        /// The name found.
        name: Text,
        /// A near name, or those that exist.
        help: String,
    },
    /// The label is not a condition on one event.
    #[error("{0}")]
    Label(RulesError),
    /// The label is true of no event.
    #[error("the label `{0}` is true of no event, so there is nothing to explain; check its values against the input")]
    NoLabel(String),
    /// Cutting left no trace to learn from.
    #[error("no trace to learn from: {0}")]
    NoTraces(&'static str),
    /// An attribute cannot be used as asked.
    #[error("attribute `{}` {problem}", name.escape_debug())]
    #[non_exhaustive]
    Attribute {
        /// Its name.
        name: Text,
        /// What is wrong.
        problem: &'static str,
    },
    /// An attribute with bins holds something else than a number.
    #[error("attribute `{}` has bins, but row {row} holds {:?}, which is no number", name.escape_debug(), value.to_string())]
    #[non_exhaustive]
    NotANumber {
        /// Its name.
        name: Text,
        /// The first row at fault.
        row: u64,
        /// What stands there.
        value: Value,
    },
    /// A setting is out of range.
    #[error("{setting} must be {expected}, not {found}")]
    #[non_exhaustive]
    Setting {
        /// The setting's name.
        setting: &'static str,
        /// What it may be.
        expected: &'static str,
        /// What it was.
        found: String,
    },
    /// The system would not start the threads asked for.
    #[error("cannot start threads: {0}")]
    Threads(String),
}

impl DiscoveryError {
    /// Passes if `is_valid`, and otherwise blames the setting.
    pub(crate) fn check(
        is_valid: bool,
        setting: &'static str,
        expected: &'static str,
        found: impl ToString,
    ) -> Result<(), Self> {
        if is_valid { Ok(()) } else { Err(Self::Setting { setting, expected, found: found.to_string() }) }
    }
}
