//! Result files that a checkpoint can cut back to where it was made.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use super::{Checkpoint, checkpoint::Written};

/// How many of a file's last bytes tell it from another.
const TAIL_BYTES: u64 = 256;

/// A file of results, one to a line, that holds each exactly once however often the run is killed.
///
/// What was written after the last save is cut off at the next start if it will be found again, and else is kept.
#[derive(Debug)]
pub struct ResultFile {
    file: File,
    path: PathBuf,
    role: String,
    columns: Option<Vec<String>>,
    is_resumed: bool,
}

impl ResultFile {
    /// Goes on with the file that had this `role` in the checkpoint, or else begins one. `columns` are those of CSV.
    ///
    /// # Errors
    ///
    /// If it cannot be written, or has been edited or has other columns. It is then left alone.
    pub fn open(path: &Path, role: &str, columns: Option<Vec<String>>, checkpoint: &Checkpoint) -> io::Result<Self> {
        let refuse =
            |what| Err(io::Error::other(format!("{} {what}; move it away, or name another file", path.display())));
        let holds_results = fs::metadata(path).is_ok_and(|found| found.is_file() && found.len() > 0);
        let mut kept = 0;
        if let Some((written, keeps_rest)) = checkpoint.written(role).filter(|_| holds_results) {
            let is_named = names(path).iter().any(|name| written.names.contains(name));
            let is_same =
                tail(path, written.len).is_ok_and(|tail| tail == written.tail) && (is_named || written.len > 0);
            if is_named && !is_same {
                return refuse("has changed since the checkpoint was made");
            } else if is_same {
                kept = if keeps_rest { whole_lines(path, written.len).map_err(failure(path))? } else { written.len };
            }
            if kept > 0 && written.columns != columns {
                return refuse("has another format or other columns");
            }
        }
        let file = if kept > 0 { cut_back(path, kept) } else { File::create(path) }.map_err(failure(path))?;
        Ok(Self { file, path: path.into(), role: role.into(), columns, is_resumed: kept > 0 })
    }

    /// Whether it holds results of earlier runs, and so any header.
    pub fn is_resumed(&self) -> bool {
        self.is_resumed
    }

    /// Makes what has been written last, and notes its length in a checkpoint that is about to be saved.
    pub fn save(&mut self, checkpoint: &mut Checkpoint) -> io::Result<()> {
        let mut save = || {
            if checkpoint.is_kept() && self.file.metadata()?.is_file() {
                self.file.sync_data()?;
                let (len, columns) = (self.file.stream_position()?, self.columns.clone());
                checkpoint.note_written(
                    &self.role,
                    Written { names: names(&self.path), columns, len, tail: tail(&self.path, len)? },
                );
            }
            Ok(())
        };
        save().map_err(failure(&self.path))
    }
}

impl Write for ResultFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).map_err(failure(&self.path))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A broken pipe is a failure like any other here, and must not pass for a reader that has seen enough.
fn failure(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| match error.kind() {
        io::ErrorKind::Interrupted => error,
        _ => io::Error::other(format!("cannot write {}: {error}", path.display())),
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

/// The length of a file without a line that was half written, which is at least `least`.
fn whole_lines(path: &Path, least: u64) -> io::Result<u64> {
    let mut len = fs::metadata(path)?.len();
    while len > least {
        let tail = tail(path, len)?;
        match tail.iter().rev().position(|&byte| byte == b'\n') {
            Some(after) => return Ok(least.max(len - after as u64)),
            None => len -= tail.len() as u64,
        }
    }
    Ok(least)
}

fn cut_back(path: &Path, len: u64) -> io::Result<File> {
    let mut file = File::options().write(true).open(path)?;
    file.set_len(len)?;
    file.seek(SeekFrom::End(0))?;
    Ok(file)
}
