//! Finds and reads rules files.

use std::path::{Path, PathBuf};

use crate::{ErrorKind, ReadError, read_text};

/// The `.cep` files below a folder, by name. Names that start with `.` are passed over.
pub fn rules_below(folder: &Path) -> Result<Vec<PathBuf>, ReadError> {
    let is_shown =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shown)
    {
        let path = entry.map_err(|error| ReadError::new(ErrorKind::Io, error))?.into_path();
        files.extend(
            (path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("cep")) && !path.is_dir())
                .then_some(path),
        );
    }
    Ok(files)
}

/// The name and the text of each of some files, each once. A folder stands for the [rules below](rules_below) it.
pub fn read_rules(paths: &[impl AsRef<Path>]) -> Result<Vec<(String, String)>, ReadError> {
    let (mut all, mut seen) = (Vec::new(), foldhash::HashSet::default());
    for path in paths.iter().map(AsRef::as_ref) {
        let files = if path.is_dir() { rules_below(path)? } else { vec![path.into()] };
        if files.is_empty() {
            return Err(ReadError::new(ErrorKind::Io, "this is a folder without .cep files")
                .in_input(&path.display().to_string()));
        }
        for file in files.into_iter().filter(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone()))) {
            all.push((file.display().to_string(), read_text(&file)?));
        }
    }
    Ok(all)
}
