//! Why a driver stopped.

use cep_io::StoreError;

use crate::{EnvelopeError, Error};

/// An error of the host's own code.
pub type HostError = Box<dyn std::error::Error + Send + Sync>;

/// Why a driver could not start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DriverError {
    /// The source failed, or has a bad event that it does not let go.
    #[error(transparent)]
    Source(HostError),
    /// The sink failed.
    #[error(transparent)]
    Sink(HostError),
    /// The checkpoint is in use, cannot be read or written, or does not fit.
    #[error(transparent)]
    Checkpoint(#[from] StoreError),
    /// A limit was reached, and no pattern can go on.
    #[error("{0}")]
    Limit(String),
    /// The engine cannot be built or go on.
    #[error("{0}")]
    Engine(String),
}

impl DriverError {
    pub(super) fn of(error: &Error) -> Self {
        if matches!(error, Error::Limit(_)) { Self::Limit(error.to_string()) } else { Self::Engine(error.to_string()) }
    }
}

impl From<EnvelopeError> for DriverError {
    fn from(error: EnvelopeError) -> Self {
        Self::Engine(error.to_string())
    }
}
