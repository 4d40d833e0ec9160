//! Why a job failed.

use cep_core::Text;
use serde::{Deserialize, Serialize};

/// An error of the host's own source or callback.
pub type HostError = Box<dyn std::error::Error + Send + Sync>;

/// Why a job on workers failed. Whatever was delivered before is then only a part of its results.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClusterError {
    /// The job cannot start as it is set up, or its processes disagree about it.
    #[error("{0}")]
    Setup(String),
    /// Another process did not come, has gone or has fallen silent.
    #[error("{0}")]
    Lost(String),
    /// A pattern reached one of its limits on some worker.
    #[error("{0}")]
    Limit(String),
    /// A worker or another process failed in some other way.
    #[error("{0}")]
    Failed(String),
    /// The source or the callback returned this.
    #[error(transparent)]
    Host(HostError),
}

/// Why an evaluator cannot go on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Fault {
    /// A limit is reached, by this pattern unless it is the reorder buffer.
    Limit(String, Option<Text>),
    /// Anything else.
    Other(String),
}

impl From<Fault> for ClusterError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Limit(message, _) => Self::Limit(message),
            Fault::Other(message) => Self::Failed(message),
        }
    }
}
