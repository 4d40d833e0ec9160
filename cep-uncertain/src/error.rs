//! Why uncertain rules cannot be run, or a network cannot be used.

use cep_automata::automaton::Pattern;

/// Why rules or their networks cannot be used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum UncertaintyError {
    /// A declared error is not a distribution.
    #[error("field `{field}`: {cause}")]
    #[non_exhaustive]
    Declaration {
        /// The field, as in `Temp.value`.
        field: String,
        /// What is wrong with it.
        cause: String,
    },
    /// A pattern asks for something that has no probability.
    #[error("pattern `{pattern}`: {cause}")]
    #[non_exhaustive]
    Unsupported {
        /// Its name.
        pattern: String,
        /// What it asks for, and a way out.
        cause: String,
    },
    /// A network does not fit its pattern.
    #[error("the network of pattern `{pattern}`: {cause}")]
    #[non_exhaustive]
    Network {
        /// The pattern's name.
        pattern: String,
        /// What is wrong.
        cause: NetworkError,
    },
    /// A file that a `network` clause names could not be had, or is not a network.
    #[error("{file}, the network of pattern `{pattern}`: {cause}")]
    #[non_exhaustive]
    NetworkFile {
        /// The pattern's name.
        pattern: String,
        /// The file, as the clause names it.
        file: String,
        /// What is wrong.
        cause: String,
    },
    /// No pattern has that name.
    #[error("no pattern `{name}`{}", hint(.suggestion))]
    #[non_exhaustive]
    UnknownPattern {
        /// The name asked for.
        name: String,
        /// A name that is close to it.
        suggestion: Option<String>,
    },
}

/// Why a network cannot be read, or cannot answer.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum NetworkError {
    /// The text is not BIF, or its tables do not make a network.
    #[error("line {line}: {cause}")]
    #[non_exhaustive]
    Malformed {
        /// The line, from 1.
        line: usize,
        /// What is wrong there.
        cause: String,
    },
    /// A variable is among its own ancestors.
    #[error("the network has a cycle through {}", quoted(.0))]
    Cycle(Vec<String>),
    /// No variable has that name.
    #[error("no variable `{name}`{}", hint(.suggestion))]
    #[non_exhaustive]
    UnknownVariable {
        /// The name asked for.
        name: String,
        /// A name that is close to it.
        suggestion: Option<String>,
    },
    /// A variable has no such state.
    #[error("`{variable}` has no state `{state}`; its states are {}", quoted(.states))]
    #[non_exhaustive]
    UnknownState {
        /// The variable.
        variable: String,
        /// The state asked for.
        state: String,
        /// The states that it has.
        states: Vec<String>,
    },
    /// The evidence has probability 0.
    #[error("the evidence is impossible in this network: {}", quoted(.0))]
    ImpossibleEvidence(Vec<String>),
    /// A table would be too large to hold.
    #[error("this needs a table of {entries:e} entries, over the limit of {limit}; give nodes fewer parents")]
    #[non_exhaustive]
    TooLarge {
        /// The size needed.
        entries: f64,
        /// The largest size allowed.
        limit: usize,
    },
}

fn quoted(names: &[String]) -> String {
    names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

fn hint(suggestion: &Option<String>) -> String {
    suggestion.as_ref().map_or(String::new(), |name| format!("; did you mean `{name}`?"))
}

impl UncertaintyError {
    pub(crate) fn unsupported(pattern: &Pattern, cause: impl Into<String>) -> Self {
        Self::Unsupported { pattern: pattern.name.to_string(), cause: cause.into() }
    }

    pub(crate) fn network_file(pattern: &Pattern, cause: impl ToString) -> Self {
        let file = pattern.network.as_deref().unwrap_or_default().to_owned();
        Self::NetworkFile { pattern: pattern.name.to_string(), file, cause: cause.to_string() }
    }

    pub(crate) fn network(pattern: &Pattern, cause: NetworkError) -> Self {
        Self::Network { pattern: pattern.name.to_string(), cause }
    }
}
