//! Reads a file that stays open, whatever becomes of its name.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

/// So many of the last bytes read tell whether a file is still the one that they were read from.
const RECENT_BYTES: usize = 256;

/// One of several readers of a file, which take turns.
pub struct Opened {
    file: Arc<File>,
    offset: u64,
}

impl Opened {
    pub fn new(file: &Arc<File>) -> Self {
        Self { file: Arc::clone(file), offset: 0 }
    }
}

impl Read for Opened {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.seek(SeekFrom::Start(self.offset))?;
        self.file.read(buffer).inspect(|&count| self.offset += count as u64)
    }
}

/// A file that is being written. Reads fail with `WouldBlock` at its end, and for good once it has been truncated.
pub struct Tail {
    opened: Opened,
    /// The last bytes that the file is known to have, and where they end.
    recent: Vec<u8>,
    known: u64,
    is_truncated: Arc<AtomicBool>,
}

impl Tail {
    pub fn new(file: &Arc<File>, is_truncated: &Arc<AtomicBool>) -> Self {
        Self { opened: Opened::new(file), recent: Vec::new(), known: 0, is_truncated: Arc::clone(is_truncated) }
    }

    /// Reads from the start again, but only what follows on from the bytes that this one has seen.
    pub fn again(&self) -> Self {
        Self { recent: self.recent.clone(), known: self.known, ..Self::new(&self.opened.file, &self.is_truncated) }
    }
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.opened.read(buffer)?;
        // Its length cannot tell, since it may have grown as long again.
        let earlier = Opened { offset: self.known - self.recent.len() as u64, ..Opened::new(&self.opened.file) };
        let mut again = Vec::with_capacity(RECENT_BYTES);
        earlier.take(self.recent.len() as u64).read_to_end(&mut again)?;
        if self.is_truncated.fetch_or(again != self.recent, Relaxed) || again != self.recent || count == 0 {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let new = self.opened.offset.saturating_sub(self.known) as usize;
        self.recent.extend(&buffer[count - new.min(RECENT_BYTES)..count]);
        self.recent.drain(..self.recent.len().saturating_sub(RECENT_BYTES));
        self.known += new as u64;
        Ok(count)
    }
}
