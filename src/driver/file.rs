//! Result files that a checkpoint can cut back to where it was made.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use super::{Checkpoint, checkpoint::Written};

/// How many of a file's last bytes tell it from another.
const TAIL_BYTES: u64 = 256;

/// A file of results, one to a line, that holds each exactly once however often the run is killed.
///
/// What was written after the last save is cut off at the next start if it will be found again, and else is kept.
/// If the file is renamed, the next save begins a new one.
#[derive(Debug)]
pub struct ResultFile {
    file: File,
    /// Reads the same file, unless that is a device or a pipe, or there is no checkpoint.
    reader: Option<File>,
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
            let is_same = ends_with(path, written.len, &written.tail) && (is_named || written.len > 0);
            if is_named && !is_same {
                return refuse("has changed since the checkpoint was made");
            } else if is_same {
                kept = if keeps_rest { whole_lines(path, written.len).map_err(failure(path))? } else { written.len };
            }
            if kept > 0 && written.columns != columns {
                return refuse("has another format or other columns");
            }
        }
        let open = || {
            let file = File::options().create(true).append(true).open(path)?;
            let is_file = file.metadata()?.is_file();
            if is_file {
                File::options().write(true).open(path)?.set_len(kept)?;
            }
            Ok((file, (is_file && checkpoint.is_kept()).then(|| File::open(path)).transpose()?))
        };
        let (file, reader) = open().map_err(failure(path))?;
        Ok(Self { file, reader, path: path.into(), role: role.into(), columns, is_resumed: kept > 0 })
    }

    /// Whether it holds results of earlier runs, and so any header.
    pub fn is_resumed(&self) -> bool {
        self.is_resumed
    }

    /// Makes what has been written last, and notes its length in a checkpoint that is about to be saved.
    pub fn save(&mut self, checkpoint: &mut Checkpoint) -> io::Result<()> {
        let written = self.sync().map_err(failure(&self.path))?;
        written.into_iter().for_each(|written| checkpoint.note_written(&self.role, written));
        Ok(())
    }

    fn sync(&mut self) -> io::Result<Option<Written>> {
        let Some(reader) = &mut self.reader else { return Ok(None) };
        loop {
            self.file.sync_data()?;
            let len = reader.metadata()?.len();
            let tail = tail(reader, len)?;
            if ends_with(&self.path, len, &tail) {
                return Ok(Some(Written { names: names(&self.path), columns: self.columns.clone(), len, tail }));
            }
            self.file = File::options().create(true).append(true).open(&self.path)?;
            if self.columns.is_some() && self.file.metadata()?.len() == 0 {
                let mut header = Vec::new();
                reader.rewind()?;
                BufReader::new(&*reader).read_until(b'\n', &mut header)?;
                self.file.write_all(&header)?;
            }
            *reader = File::open(&self.path)?;
        }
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
fn tail(mut file: &File, len: u64) -> io::Result<Vec<u8>> {
    let mut tail = vec![0; len.min(TAIL_BYTES) as usize];
    file.seek(SeekFrom::Start(len.saturating_sub(TAIL_BYTES)))?;
    file.read_exact(&mut tail)?;
    Ok(tail)
}

fn ends_with(path: &Path, len: u64, bytes: &[u8]) -> bool {
    File::open(path).and_then(|file| tail(&file, len)).is_ok_and(|tail| tail == bytes)
}

/// The length of a file without a line that was half written, which is at least `least`.
fn whole_lines(path: &Path, least: u64) -> io::Result<u64> {
    let file = File::open(path)?;
    let mut len = file.metadata()?.len();
    while len > least {
        let tail = tail(&file, len)?;
        match tail.iter().rev().position(|&byte| byte == b'\n') {
            Some(after) => return Ok(least.max(len - after as u64)),
            None => len -= tail.len() as u64,
        }
    }
    Ok(least)
}
