//! Result files that a checkpoint can cut back to where it was made.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Results;

/// How many of a file's last bytes tell it from another.
const TAIL_BYTES: u64 = 256;

/// How much of a file had been written.
#[derive(Clone, Serialize, Deserialize)]
pub struct Written {
    /// As it was given, and in full.
    names: [String; 2],
    /// None for JSON Lines.
    columns: Option<Vec<String>>,
    len: u64,
    tail: Vec<u8>,
}

impl Results {
    /// Sends the results to a file: after what was `written` to it before, if it is still that file, or else afresh.
    pub fn into_file(mut self, path: &Path, written: Option<&Written>) -> Result<Self> {
        let name = path.display().to_string();
        let failed = || format!("cannot write {name}");
        let holds_results = fs::metadata(path).is_ok_and(|found| found.is_file() && found.len() > 0);
        let mut kept = 0;
        if let Some(written) = written.filter(|written| holds_results && written.len > 0) {
            let is_same = tail(path, written.len).is_ok_and(|tail| tail == written.tail);
            let advice = "move it away, or name another file";
            let is_named = names(path).iter().any(|name| written.names.contains(name));
            ensure!(is_same || !is_named, "{name} has changed since the checkpoint was made; {advice}");
            ensure!(
                !is_same || written.columns == self.csv_columns(),
                "{name} has another format or other columns; {advice}"
            );
            kept = if is_same { written.len } else { 0 };
        }
        let file = if kept > 0 { cut_back(path, kept) } else { File::create(path) }.with_context(failed)?;
        (self.file, self.has_header) = (Some((file, name)), kept > 0);
        Ok(self)
    }

    /// Makes the results so far last, and says how much of a file they are.
    pub fn commit(&mut self) -> Result<Option<Written>> {
        self.confirm()?;
        let columns = self.csv_columns();
        let Some((file, name)) = &mut self.file else { return Ok(None) };
        let mut commit = || -> io::Result<_> {
            if !file.metadata()?.is_file() {
                return Ok(None);
            }
            file.sync_data()?;
            let len = file.stream_position()?;
            Ok(Some((len, tail(Path::new(name), len)?)))
        };
        let extent = commit().with_context(|| format!("cannot write {name}"))?;
        Ok(extent.map(|(len, tail)| Written { names: names(Path::new(name)), columns, len, tail }))
    }

    fn csv_columns(&self) -> Option<Vec<String>> {
        (self.format == super::OutputFormat::Csv).then(|| self.columns.iter().map(|(title, _)| title.clone()).collect())
    }
}

fn names(path: &Path) -> [String; 2] {
    [path, path.canonicalize().as_deref().unwrap_or(path)].map(|path| path.display().to_string())
}

/// The last of the first `len` bytes of a file.
fn tail(path: &Path, len: u64) -> io::Result<Vec<u8>> {
    let (mut file, mut tail) = (File::open(path)?, vec![0; len.min(TAIL_BYTES) as usize]);
    file.seek(SeekFrom::Start(len.saturating_sub(TAIL_BYTES)))?;
    file.read_exact(&mut tail)?;
    Ok(tail)
}

fn cut_back(path: &Path, len: u64) -> io::Result<File> {
    let mut file = File::options().write(true).open(path)?;
    file.set_len(len)?;
    file.seek(SeekFrom::End(0))?;
    Ok(file)
}
