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
    kind: Kind,
    pub message: String,
    /// Whether the message already names the process that it came from.
    pub is_relayed: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Kind {
    Setup,
    Lost,
    Limit,
    Failed,
}

impl From<Failure> for ClusterError {
    fn from(Failure { kind, message, .. }: Failure) -> Self {
        match kind {
            Kind::Setup => Self::Setup(message),
            Kind::Lost => Self::Lost(message),
            Kind::Limit => Self::Limit(message),
            Kind::Failed => Self::Failed(message),
        }
    }
}

pub(super) type Outcome = Result<(), Failure>;

/// The first outcome to be reached stands.
#[derive(Debug, Default)]
pub(super) struct Verdict {
    outcome: Mutex<Option<Outcome>>,
    reached: Condvar,
}

impl Verdict {
    fn outcome(&self) -> MutexGuard<'_, Option<Outcome>> {
        self.outcome.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn reach(&self, outcome: Outcome) {
        self.outcome().get_or_insert(outcome);
        self.reached.notify_all();
    }

    pub fn succeed(&self) {
        self.reach(Ok(()));
    }

    pub fn fail(&self, error: &ClusterError) {
        let kind = match error {
            ClusterError::Setup(_) => Kind::Setup,
            ClusterError::Lost(_) => Kind::Lost,
            ClusterError::Limit(_) => Kind::Limit,
            ClusterError::Failed(_) | ClusterError::Host(_) => Kind::Failed,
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
    pub fn wait(&self, timeout: Duration) -> Option<Outcome> {
        let waited = self.reached.wait_timeout_while(self.outcome(), timeout, |outcome| outcome.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.clone()
    }
}
