//! The error of both directions between events and a host's types.

use std::fmt;

/// A host's value that is not an event, or fields that do not fit a host's type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConvertError(pub(crate) String);

impl ConvertError {
    pub(crate) fn in_field(self, name: &str) -> Self {
        Self(format!("field `{name}`: {}", self.0))
    }
}

impl serde::ser::Error for ConvertError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self(message.to_string())
    }
}

impl serde::de::Error for ConvertError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self(message.to_string())
    }
}
