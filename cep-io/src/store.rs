//! A file of state that one process at a time may use.

use std::{
    fmt::Display,
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use same_file::Handle;

use crate::{SaveError, save};

/// Why state cannot be kept, or gone on from.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// Another run has it.
    #[error("{} is in use by another run; stop that, or name another file", .0.display())]
    InUse(PathBuf),
    /// It cannot be read, or does not fit.
    #[error("cannot resume from {}: {}", .0.display(), .1)]
    Unfit(PathBuf, String),
    /// Its lock cannot be made.
    #[error("cannot write {}: {}", .0.display(), .1)]
    Unwritable(PathBuf, io::Error),
    /// It cannot be replaced.
    #[error(transparent)]
    Save(#[from] SaveError),
}

/// A file of state, locked for as long as this lives. The system lets go of the lock however the process ends.
#[derive(Debug)]
pub struct Store {
    path: PathBuf,
    /// It is beside the file, since each save replaces that.
    lock: (PathBuf, Handle),
}

impl Store {
    /// Locks the file, which need not exist, and removes what a killed run left of a save.
    ///
    /// # Errors
    ///
    /// If another process has it, or its folder cannot be written.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let unwritable = |error| StoreError::Unwritable(path.into(), error);
        let full = save::resolve(path).map_err(unwritable)?;
        let lock_path = full.with_added_extension("lock");
        let lock = loop {
            let file = File::options().create(true).append(true).open(&lock_path).map_err(unwritable)?;
            file.try_lock().map_err(|error| match error {
                TryLockError::WouldBlock => StoreError::InUse(path.into()),
                TryLockError::Error(error) => unwritable(error),
            })?;
            // Its last owner may have removed it meanwhile.
            let lock = Handle::from_file(file).map_err(unwritable)?;
            if Handle::from_path(&lock_path).is_ok_and(|named| named == lock) {
                break lock;
            }
        };
        let (prefix, beside) =
            (save::temporary_prefix(&full), full.parent().and_then(|folder| fs::read_dir(folder).ok()));
        let stale =
            beside.into_iter().flatten().flatten().filter(|it| it.file_name().to_string_lossy().starts_with(&prefix));
        stale.for_each(|entry| _ = fs::remove_file(entry.path()));
        Ok(Self { path: path.into(), lock: (lock_path, lock) })
    }

    /// What was saved last, if anything was.
    pub fn load(&self) -> Result<Option<Vec<u8>>, StoreError> {
        match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(|error| self.unfit(error)),
        }
    }

    /// Replaces the state in one step.
    pub fn save(&self, bytes: &[u8]) -> Result<(), StoreError> {
        Ok(save::save(&self.path, bytes)?)
    }

    /// The error for state that cannot be gone on from.
    pub fn unfit(&self, cause: impl Display) -> StoreError {
        StoreError::Unfit(self.path.clone(), cause.to_string())
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.lock.0);
    }
}
