//! Why a job failed.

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
