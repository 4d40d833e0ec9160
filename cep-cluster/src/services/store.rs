//! A service's checkpoint on disk.

use std::{
    fmt::Display,
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use cep_core::envelope::Format;
use serde::{Serialize, de::DeserializeOwned};

use super::{Role, ServeError};

const FORMAT: Format = Format::new("service", 1);

/// The checkpoint of one service, which no other process may use meanwhile.
#[derive(Debug)]
pub struct Store {
    path: PathBuf,
    /// The system lets go of it however the process ends.
    _lock: File,
}

impl Store {
    /// Takes the checkpoint of a role in a folder, which is made if need be.
    pub fn open(folder: &Path, role: Role) -> Result<Self, ServeError> {
        let unusable =
            |error: io::Error| ServeError::State(format!("cannot keep state in {}: {error}", folder.display()));
        let lock = fs::create_dir_all(folder).and_then(|()| File::create(folder.join(format!("{role}.lock"))));
        let lock = lock.map_err(unusable)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: folder.join(format!("{role}.state")), _lock: lock }),
            Err(TryLockError::Error(error)) => Err(unusable(error)),
            Err(TryLockError::WouldBlock) => {
                Err(ServeError::State(format!("another {role} is running with its state in {}", folder.display())))
            }
        }
    }

    /// What was saved last, if anything was.
    pub fn load<State: DeserializeOwned>(&self) -> Result<Option<State>, ServeError> {
        match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.unfit(error)),
            Ok(bytes) => FORMAT.open(&bytes).map(Some).map_err(|error| self.unfit(error)),
        }
    }

    /// Replaces the checkpoint in one step.
    pub fn save(&self, state: &impl Serialize) -> Result<(), ServeError> {
        cep_io::save(&self.path, FORMAT.seal(state)?).map_err(|error| ServeError::State(error.to_string()))
    }

    /// The error for a checkpoint that cannot be gone on from.
    pub fn unfit(&self, cause: impl Display) -> ServeError {
        ServeError::State(format!("cannot resume from {}: {cause}", self.path.display()))
    }
}
