//! Why a service stopped.

use cep_adapt::AdaptError;
use cep_core::envelope::EnvelopeError;
use cep_io::{ReadError, StoreError, kafka::KafkaError};

/// Why a service could not start or go on. Started again, it resumes from its last checkpoint.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    /// The settings, or the model that they name, are wrong.
    #[error("{0}")]
    Config(String),
    /// The saved state cannot be read, written or used.
    #[error("{0}")]
    State(String),
    /// The brokers cannot be used.
    #[error(transparent)]
    Kafka(#[from] KafkaError),
    /// The input cannot be read.
    #[error(transparent)]
    Input(#[from] ReadError),
    /// A message between services cannot be encoded, or comes from a later release.
    #[error(transparent)]
    Message(#[from] AdaptError),
    /// The engine cannot go on, as at a limit.
    #[error("{0}")]
    Engine(String),
}

impl From<StoreError> for ServeError {
    fn from(error: StoreError) -> Self {
        Self::State(error.to_string())
    }
}

impl From<EnvelopeError> for ServeError {
    fn from(error: EnvelopeError) -> Self {
        Self::Message(error.into())
    }
}
