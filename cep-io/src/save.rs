//! Replaces a file in one step, so that a crash or a full disk leaves the old one whole.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

/// A file that could not be written. What it held before is untouched.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {cause}", path.display())]
pub struct SaveError {
    path: PathBuf,
    cause: io::Error,
}

impl SaveError {
    /// What the operating system said.
    pub fn kind(&self) -> io::ErrorKind {
        self.cause.kind()
    }
}

/// Writes `bytes` under a temporary name beside `path`, syncs them to disk and renames them into place.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("engine.snapshot");
/// # use cep_io::save;
/// save(&path, b"state")?;
/// assert_eq!(std::fs::read(&path)?, b"state");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn save(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<(), SaveError> {
    let path = path.as_ref();
    replace(path, |file| file.write_all(bytes.as_ref())).map_err(|cause| SaveError { path: path.to_owned(), cause })
}

/// How the temporary files for a path begin.
pub(crate) fn temporary_prefix(path: &Path) -> String {
    format!(".portent-{:08x}-", crc32fast::hash(path.file_name().unwrap_or_default().as_encoded_bytes()))
}

/// What a link points to, in full.
pub(crate) fn resolve(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|_| std::path::absolute(path))
}

fn replace(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        // Renaming would replace the device or pipe itself.
        return fill(&mut File::create(path)?);
    }
    // Replace what a link points to, and keep the link.
    let path = resolve(path)?;
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let mut temporary =
        tempfile::Builder::new().prefix(&temporary_prefix(&path)).make_in(folder, |name| File::create_new(name))?;
    if let Some(old) = old {
        temporary.as_file().set_permissions(old.permissions())?;
    }
    fill(temporary.as_file_mut())?;
    temporary.as_file().sync_all()?;
    temporary.persist(&path)?;
    // The rename lasts only once the folder is on disk too. Windows cannot open a folder.
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_disk_keeps_the_previous_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("state");
        save(&path, "old").unwrap();
        let fills_up = |file: &mut File| file.write_all(b"ne").and(Err(io::ErrorKind::StorageFull.into()));
        assert_eq!(replace(&path, fills_up).unwrap_err().kind(), io::ErrorKind::StorageFull);
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
