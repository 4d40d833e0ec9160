//! How a job ended, which every thread and process comes to agree on.

use std::{
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::ClusterError;

/// A [`ClusterError`] that can be copied and sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Failure {
    kind: FailureKind,
    pub message: String,
    /// Whether the message already names the process that it came from.
    pub is_relayed: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum FailureKind {
    Setup,
    Lost,
    Limit,
    Failed,
}

impl From<Failure> for ClusterError {
    fn from(Failure { kind, message, .. }: Failure) -> Self {
        match kind {
            FailureKind::Setup => Self::Setup(message),
            FailureKind::Lost => Self::Lost(message),
            FailureKind::Limit => Self::Limit(message),
            FailureKind::Failed => Self::Failed(message),
        }
    }
}

pub(super) type JobOutcome = Result<(), Failure>;

/// Holds a job's outcome for all its threads. The first to be reached stands.
#[derive(Debug, Default)]
pub(super) struct OutcomeLatch {
    outcome: Mutex<Option<JobOutcome>>,
    reached: Condvar,
}

impl OutcomeLatch {
    fn outcome(&self) -> MutexGuard<'_, Option<JobOutcome>> {
        self.outcome.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn reach(&self, outcome: JobOutcome) {
        self.outcome().get_or_insert(outcome);
        self.reached.notify_all();
    }

    pub fn succeed(&self) {
        self.reach(Ok(()));
    }

    pub fn fail(&self, error: &ClusterError) {
        let kind = match error {
            ClusterError::Setup(_) => FailureKind::Setup,
            ClusterError::Lost(_) => FailureKind::Lost,
            ClusterError::Limit(_) => FailureKind::Limit,
            ClusterError::Failed(_) | ClusterError::Host(_) => FailureKind::Failed,
        };
        self.reach(Err(Failure { kind, message: error.to_string(), is_relayed: false }));
    }

    pub fn is_reached(&self) -> bool {
        self.outcome().is_some()
    }

    pub fn failure(&self) -> Option<Failure> {
        self.outcome().clone()?.err()
    }

    /// The outcome, if there is one within this time.
    pub fn wait(&self, timeout: Duration) -> Option<JobOutcome> {
        let waited = self.reached.wait_timeout_while(self.outcome(), timeout, |outcome| outcome.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.clone()
    }
}
