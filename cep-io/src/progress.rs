//! Tells a host how far a file has been read.

use std::{
    fmt,
    fs::File,
    io::{self, Read},
    ops::ControlFlow,
    sync::{Arc, Mutex, PoisonError},
};

/// How far a file has been read. One may be read more than once, as when it has to be sorted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The file's name.
    pub input: &'a str,
    /// The bytes read.
    pub read: u64,
    /// The bytes that it has.
    pub size: u64,
}

type Callback = dyn FnMut(Progress<'_>) -> ControlFlow<()> + Send;

/// The host's callback, shared by the files of an input.
#[derive(Clone)]
pub(crate) struct Listener(Arc<Mutex<Callback>>);

impl Listener {
    pub fn new(callback: impl FnMut(Progress<'_>) -> ControlFlow<()> + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(callback)))
    }

    pub fn tell(&self, input: &str, read: u64, size: u64) -> io::Result<()> {
        match self.0.lock().unwrap_or_else(PoisonError::into_inner)(Progress { input, read, size }) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(io::Error::other("reading was cancelled")),
        }
    }

    pub fn watch(self, name: &str, file: File) -> io::Result<impl Read + Send + 'static> {
        Ok(Metered { size: file.metadata()?.len(), file, name: name.into(), read: 0, listener: self })
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Listener")
    }
}

struct Metered {
    file: File,
    name: String,
    read: u64,
    size: u64,
    listener: Listener,
}

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.read += count as u64;
        self.listener.tell(&self.name, self.read, self.size)?;
        Ok(count)
    }
}
