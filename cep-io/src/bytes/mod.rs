//! Where bytes come from, and how they are unpacked.

mod opened;
mod pipe;
mod window;

use std::{
    fs::File,
    io::{self, Cursor, Read},
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicBool},
};

use cep_core::Listener;
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use self::{
    opened::{Opened, Tail},
    pipe::Gate,
};
use crate::{
    ErrorKind, ReadError, ReadOptions, limits,
    progress::{Metered, ReadProgress},
};

pub use self::{
    pipe::{Pipe, Stop},
    window::ByteWindow,
};

pub type ByteStream = Box<dyn Read + Send>;

/// What a read fails with when this run will get no more, though the input may not have ended.
pub const PAUSED: io::ErrorKind = io::ErrorKind::ResourceBusy;

/// So much of a followed file is looked at to decide how to read it.
const FOLLOWED_HEAD: u64 = limits::RECORD_BYTES as u64;

/// A file whose end may not be its last.
pub struct Growing(pub ByteStream);

impl Read for Growing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Some(self.0.read(buffer)?).filter(|&count| count > 0).ok_or_else(|| PAUSED.into())
    }
}

const GZIP: &[u8] = b"\x1f\x8b";

/// How other kinds of file begin, and what to do with them. `?` is any byte.
const FOREIGN: [(&[u8], &str); 11] = [
    (b"PK\x03\x04", "a zip archive or a spreadsheet; unpack it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook; save the sheet as CSV"),
    (b"\x28\xb5\x2f\xfd", "packed with zstd; pipe it through `zstd -dc`"),
    (b"\xfd7zXZ", "packed with xz; pipe it through `xz -dc`"),
    (b"BZh?1AY", "packed with bzip2; pipe it through `bzip2 -dc`"),
    (b"\x04\x22\x4d\x18", "packed with LZ4; pipe it through `lz4 -dc`"),
    (b"7z\xbc\xaf", "a 7z archive; unpack it"),
    (b"ARROW1", "an Arrow or Feather file; save it as Parquet"),
    (b"\xff\xfe\0\0", "in UTF-32; save it as UTF-8"),
    (b"SQLite f", "an SQLite database; export the table as CSV"),
    (b"PORTENT\0", "a saved model or checkpoint; a model is the first argument of `portent forecast`"),
];

/// One file or stream.
pub struct InputOrigin {
    pub name: String,
    /// Read before its own text, in the place of a header that it lacks.
    pub header: Vec<u8>,
    place: InputLocation,
    progress: Listener<ReadProgress>,
    encoding: Option<&'static Encoding>,
}

enum InputLocation {
    File(PathBuf),
    /// One that has been rotated, or the nameless copy of a stream that is one of several inputs.
    Opened(Arc<File>),
    /// With the length of its first whole lines.
    Followed {
        file: Arc<File>,
        head: u64,
        tail: Tail,
    },
    Memory(Arc<[u8]>),
    Pipe(Option<Pipe>),
    /// It has columns, and no bytes.
    #[cfg(feature = "parquet")]
    Frame(crate::Frame),
}

impl InputOrigin {
    /// What a path names. Only an input that is `alone` can be read live: merging needs to look ahead.
    pub fn at(path: &Path, alone: bool, options: &ReadOptions, stop: &Stop) -> Result<Self, ReadError> {
        let (is_stdin, encoding, stop_reading) = (path == Path::new("-"), options.decoder()?, stop.clone());
        let (name, owned) =
            (if is_stdin { "standard input".into() } else { path.display().to_string() }, path.to_owned());
        let open = move || if is_stdin { pipe::stdin() } else { File::open(owned) };
        let place = || -> io::Result<InputLocation> {
            if !is_stdin && path.metadata()?.is_file() {
                Ok(InputLocation::File(path.to_owned()))
            } else if alone {
                let open = move || Ok(Box::new(Gate::of_file(open()?, &stop_reading)) as ByteStream);
                Ok(InputLocation::Pipe(Some(Pipe::new(open, encoding, stop))))
            } else {
                let mut copy = tempfile::tempfile()?;
                io::copy(&mut open()?, &mut copy).map(|_| InputLocation::Opened(copy.into()))
            }
        };
        let place = place().map_err(|error| ReadError::from(error).in_input(&name))?;
        Ok(Self { name, header: Vec::new(), place, progress: options.progress.clone(), encoding })
    }

    /// A file that will not be written again.
    pub fn rotated(path: &Path, file: &Arc<File>, encoding: Option<&'static Encoding>) -> Self {
        Self {
            place: InputLocation::Opened(Arc::clone(file)),
            ..Self::in_memory(&path.display().to_string(), Vec::new(), encoding)
        }
    }

    /// A file that is being written. Reading it sets the flag if it has been truncated.
    pub fn followed(
        path: &Path,
        file: &Arc<File>,
        is_truncated: &Arc<AtomicBool>,
        encoding: Option<&'static Encoding>,
    ) -> io::Result<Self> {
        let (mut tail, mut start) = (Tail::new(file, is_truncated), Vec::new());
        match tail.by_ref().take(FOLLOWED_HEAD).read_to_end(&mut start) {
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
            _ if start.starts_with(GZIP) => return Err(io::Error::other("a file packed with gzip cannot be followed")),
            _ => {}
        }
        let head = memchr::memrchr2(b'\n', b'\r', &start).map_or(0, |end| end as u64 + 1);
        let place = InputLocation::Followed { file: Arc::clone(file), head, tail };
        Ok(Self { place, ..Self::rotated(path, file, encoding) })
    }

    pub fn in_memory(name: &str, bytes: Vec<u8>, encoding: Option<&'static Encoding>) -> Self {
        let place = InputLocation::Memory(bytes.into());
        Self { name: name.into(), header: Vec::new(), place, progress: Listener::default(), encoding }
    }

    pub fn streaming(name: &str, stream: ByteStream, encoding: Option<&'static Encoding>, stop: &Stop) -> Self {
        let gate = Gate::blind(stream, stop);
        let place = InputLocation::Pipe(Some(Pipe::new(|| Ok(Box::new(gate)), encoding, stop)));
        Self { place, ..Self::in_memory(name, Vec::new(), encoding) }
    }

    #[cfg(feature = "parquet")]
    pub fn of_frame(frame: &crate::Frame) -> Self {
        Self { place: InputLocation::Frame(frame.clone()), ..Self::in_memory(crate::Frame::NAME, Vec::new(), None) }
    }

    #[cfg(feature = "parquet")]
    pub fn frame(&self) -> Option<&crate::Frame> {
        if let InputLocation::Frame(frame) = &self.place { Some(frame) } else { None }
    }

    /// The file that holds it, if one does.
    pub fn path(&self) -> Option<&Path> {
        match &self.place {
            InputLocation::File(path) => Some(path),
            _ => None,
        }
    }

    /// Whether it can be read only once, and may make the reader wait.
    pub fn is_live(&self) -> bool {
        matches!(self.place, InputLocation::Pipe(_) | InputLocation::Followed { .. })
    }

    /// Whether what has been read of it is gone from it.
    pub fn is_pipe(&self) -> bool {
        matches!(self.place, InputLocation::Pipe(_))
    }

    /// The stream, until it is opened.
    pub fn pipe(&mut self) -> Option<&mut Pipe> {
        if let InputLocation::Pipe(pipe) = &mut self.place { pipe.as_mut() } else { None }
    }

    /// The first bytes of the text.
    pub fn opening(&self, len: usize) -> io::Result<Vec<u8>> {
        let mut opening = Vec::new();
        self.preview()?.take(len as u64).read_to_end(&mut opening).map(|_| opening)
    }

    /// Waits for some or more of a stream's beginning. Returns false if there is no more to wait for.
    pub fn gather(&mut self, needs_more: bool) -> io::Result<bool> {
        self.pipe().map_or(Ok(false), |pipe| pipe.gather(needs_more))
    }

    /// Whether so few lines have come that a fault in them may be only that they are few.
    pub fn is_short(&self) -> bool {
        matches!(&self.place, InputLocation::Pipe(Some(pipe)) if memchr::memchr_iter(b'\n', pipe.head()).count() < 100)
    }

    /// The text from the start, or of a stream the whole lines gathered so far.
    pub fn preview(&self) -> io::Result<ByteStream> {
        match &self.place {
            InputLocation::File(path) => self.open_file(path),
            InputLocation::Opened(file) => self.headed(Opened::new(file)),
            InputLocation::Followed { file, head, .. } => self.headed(Opened::new(file).take(*head)),
            InputLocation::Memory(bytes) => unpack(Box::new(Cursor::new(bytes.clone())), self.encoding),
            InputLocation::Pipe(pipe) => Ok(Box::new(Cursor::new(pipe.as_ref().map_or(&[][..], Pipe::head).to_vec()))),
            #[cfg(feature = "parquet")]
            InputLocation::Frame(_) => Ok(Box::new(io::empty())),
        }
    }

    /// The whole text. A stream gives it once.
    pub fn open(&mut self) -> io::Result<ByteStream> {
        match &mut self.place {
            InputLocation::Pipe(pipe) => Ok(Box::new(pipe.take().ok_or(io::ErrorKind::NotSeekable)?)),
            InputLocation::Followed { tail, .. } => {
                let tail = tail.again();
                self.headed(tail)
            }
            _ => self.preview(),
        }
    }

    fn headed(&self, file: impl Read + Send + 'static) -> io::Result<ByteStream> {
        Ok(Box::new(Cursor::new(self.header.clone()).chain(unpack(Box::new(file), self.encoding)?)))
    }

    fn open_file(&self, path: &Path) -> io::Result<ByteStream> {
        unpack(Box::new(Metered::new(&self.name, File::open(path)?, self.progress.clone())?), self.encoding)
    }
}

/// Undoes gzip, and the encoding that a byte order mark or the user names. UTF-8 is checked where it is read.
fn unpack(stream: ByteStream, encoding: Option<&'static Encoding>) -> io::Result<ByteStream> {
    let (mut start, mut stream) = peek(stream)?;
    if start.starts_with(GZIP) {
        (start, stream) = peek(Box::new(MultiGzDecoder::new(stream)))?;
    }
    let fits = |magic: &[u8]| magic.len() <= start.len() && magic.iter().zip(&start).all(|(a, b)| a == b || *a == b'?');
    if let Some((_, what)) = FOREIGN.iter().find(|(magic, _)| fits(magic)) {
        return Err(io::Error::other(format!("this file is {what}")));
    }
    let mut decoder = DecodeReaderBytesBuilder::new();
    Ok(Box::new(decoder.encoding(encoding).bom_override(true).utf8_passthru(true).strip_bom(true).build(stream)))
}

/// The first few bytes, and a stream that still yields them.
fn peek(mut stream: ByteStream) -> io::Result<(Vec<u8>, ByteStream)> {
    let mut start = Vec::new();
    match stream.by_ref().take(8).read_to_end(&mut start) {
        Err(error) if ![PAUSED, io::ErrorKind::WouldBlock].contains(&error.kind()) => return Err(error),
        _ => {}
    }
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
}

/// Reads a small text file, such as rules, which is UTF-8 or has a byte order mark.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("rules.cep");
/// std::fs::write(&path, "\u{feff}let cafe = place = \"Café\"")?;
/// assert_eq!(cep_io::read_text(&path)?, "let cafe = place = \"Café\"");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn read_text(path: impl AsRef<Path>) -> Result<String, ReadError> {
    let read = || {
        let mut bytes = Vec::new();
        unpack(Box::new(File::open(&path)?), None)?.take(limits::TEXT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > limits::TEXT_BYTES {
            let reason = format!("the file is larger than the limit of {} MiB", limits::TEXT_BYTES >> 20);
            return Err(ReadError::new(ErrorKind::Limit, reason));
        }
        if let Some(at) = str::from_utf8(&bytes).err().map(|error| error.valid_up_to()).or(memchr::memchr(0, &bytes)) {
            let line = 1 + memchr::memchr_iter(b'\n', &bytes[..at]).count() as u64;
            return Err(
                ReadError::new(ErrorKind::Malformed, "this is not UTF-8; save the file in that encoding").on_line(line)
            );
        }
        Ok(crate::text::decode(&bytes).into_owned())
    };
    read().map_err(|error| error.in_input(&path.as_ref().display().to_string()))
}
