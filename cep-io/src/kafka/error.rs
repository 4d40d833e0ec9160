//! Why Kafka cannot be used.

use std::fmt;

use crate::{ErrorKind, ReadError};

/// Why Kafka cannot be used. It displays the topic and the cause, and never a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KafkaError {
    pub(super) topic: String,
    pub(super) reason: String,
    pub(super) is_missing_topic: bool,
}

impl KafkaError {
    pub(super) fn nowhere(reason: impl Into<String>) -> Self {
        Self { topic: String::new(), reason: reason.into(), is_missing_topic: false }
    }
}

impl fmt::Display for KafkaError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.topic.is_empty() { f.write_str(&self.reason) } else { write!(f, "{}: {}", self.topic, self.reason) }
    }
}

impl std::error::Error for KafkaError {}

impl From<KafkaError> for ReadError {
    fn from(error: KafkaError) -> Self {
        Self::new(ErrorKind::Io, error.reason).in_input(&error.topic)
    }
}
