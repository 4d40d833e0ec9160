//! Why uncertain rules cannot be run.

use cep_automata::automaton::Pattern;

use crate::NetworkError;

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

pub(crate) fn hint(suggestion: &Option<String>) -> String {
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
