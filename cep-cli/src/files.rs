//! Checks the names of the files that a command will write.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::{Usage, kafka};

/// Refuses to write to a file that is read, or to write two things to one.
pub fn check_distinct<'a>(
    read: impl IntoIterator<Item: AsRef<Path>>,
    written: impl IntoIterator<Item = &'a Path>,
) -> Result<()> {
    let place = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    let mut taken: Vec<_> = read.into_iter().map(|path| place(path.as_ref())).collect();
    for path in written.into_iter().filter(|path| path.is_file() || !path.exists()) {
        if taken.contains(&place(path)) {
            let message = match kafka::is_topic(path) {
                true => "a topic is named twice; give each its own".into(),
                false => format!("{} is named twice, and would be overwritten", path.display()),
            };
            return Err(Usage(message).into());
        }
        if !kafka::is_topic(path) {
            check_folder_of(path)?;
        }
        taken.push(place(path));
    }
    Ok(())
}

/// Reads the name of a file to draw into.
pub fn drawing(name: &str) -> Result<PathBuf, &'static str> {
    let is_other_picture = [".png", ".jpg", ".jpeg", ".pdf"].iter().any(|ending| name.to_lowercase().ends_with(ending));
    if is_other_picture { Err("drawings are SVG; end the name with .svg") } else { Ok(name.into()) }
}

/// Refuses a file that could not be saved, before a long training rather than after it.
fn check_folder_of(file: &Path) -> Result<()> {
    match file.parent().filter(|folder| !folder.as_os_str().is_empty() && !folder.is_dir()) {
        Some(folder) => bail!("cannot save {}: there is no folder {}; make it first", file.display(), folder.display()),
        None => Ok(()),
    }
}
