//! Tells a host how far a file has been read.

use std::{
    fs::File,
    io::{self, Read},
};

use cep_core::{Listener, Text};

/// How far a file has been read. One may be read more than once, as when it has to be sorted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReadProgress {
    /// The file's name.
    pub input: Text,
    /// The bytes read.
    pub read: u64,
    /// The bytes that it has.
    pub size: u64,
}

impl ReadProgress {
    pub(crate) fn tell(self, listener: &Listener<Self>) -> io::Result<()> {
        listener.tell(self).continue_value().ok_or_else(|| io::Error::other("reading was cancelled"))
    }
}

/// A file that tells of each read.
pub(crate) struct Metered {
    file: File,
    progress: ReadProgress,
    listener: Listener<ReadProgress>,
}

impl Metered {
    pub fn new(name: &str, file: File, listener: Listener<ReadProgress>) -> io::Result<Self> {
        Ok(Self {
            progress: ReadProgress { input: name.into(), read: 0, size: file.metadata()?.len() },
            file,
            listener,
        })
    }
}

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.progress.read += count as u64;
        self.progress.clone().tell(&self.listener)?;
        Ok(count)
    }
}
