//! Where bytes come from, and how they are unpacked.

mod pipe;
mod window;

use std::{
    fs::File,
    io::{self, Cursor, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use cep_core::Listener;
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use tempfile::{NamedTempFile, TempPath};

use self::pipe::Pipe;
use crate::{
    ErrorKind, ReadError, ReadOptions, limits,
    progress::{Metered, ReadProgress},
};

pub use self::window::ByteWindow;

pub type ByteStream = Box<dyn Read + Send>;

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
    place: InputLocation,
    progress: Listener<ReadProgress>,
    encoding: Option<&'static Encoding>,
}

enum InputLocation {
    File(PathBuf),
    /// The copy of a stream that is one of several inputs.
    Spooled(TempPath),
    Memory(Arc<[u8]>),
    Pipe(Option<Pipe>),
}

impl InputOrigin {
    /// What a path names. Only an input that is `alone` can be read live: merging needs to look ahead.
    pub fn at(path: &Path, alone: bool, options: &ReadOptions) -> Result<Self, ReadError> {
        let (is_stdin, encoding) = (path == Path::new("-"), options.decoder()?);
        let name = if is_stdin { "standard input".into() } else { path.display().to_string() };
        let place = || -> io::Result<InputLocation> {
            let mut stream: ByteStream = match (is_stdin, path.metadata()) {
                (true, _) => Box::new(io::stdin()),
                (_, Ok(found)) if found.is_file() => return Ok(InputLocation::File(path.to_owned())),
                _ => Box::new(File::open(path)?),
            };
            if alone {
                return Ok(InputLocation::Pipe(Some(Pipe::new(stream, encoding))));
            }
            let mut copy = NamedTempFile::new()?;
            io::copy(&mut stream, &mut copy)?;
            Ok(InputLocation::Spooled(copy.into_temp_path()))
        };
        let place = place().map_err(|error| ReadError::from(error).in_input(&name))?;
        Ok(Self { name, place, progress: options.progress.clone(), encoding })
    }

    pub fn in_memory(name: &str, bytes: Vec<u8>, encoding: Option<&'static Encoding>) -> Self {
        Self { name: name.into(), place: InputLocation::Memory(bytes.into()), progress: Listener::default(), encoding }
    }

    pub fn streaming(name: &str, stream: ByteStream, encoding: Option<&'static Encoding>) -> Self {
        let place = InputLocation::Pipe(Some(Pipe::new(stream, encoding)));
        Self { name: name.into(), place, progress: Listener::default(), encoding }
    }

    /// The file that holds it, if one does.
    pub fn path(&self) -> Option<&Path> {
        match &self.place {
            InputLocation::File(path) => Some(path),
            InputLocation::Spooled(path) => Some(path),
            InputLocation::Memory(_) | InputLocation::Pipe(_) => None,
        }
    }

    /// Whether it can be read only once, and may make the reader wait.
    pub fn is_live(&self) -> bool {
        matches!(self.place, InputLocation::Pipe(_))
    }

    /// Waits for more of a stream's beginning. Returns false if there is no more to wait for.
    pub fn gather(&mut self) -> io::Result<bool> {
        if let InputLocation::Pipe(Some(pipe)) = &mut self.place { pipe.gather() } else { Ok(false) }
    }

    /// Whether so few lines have come that a fault in them may be only that they are few.
    pub fn is_short(&self) -> bool {
        matches!(&self.place, InputLocation::Pipe(Some(pipe)) if memchr::memchr_iter(b'\n', pipe.head()).count() < 100)
    }

    /// The text from the start, or of a stream the whole lines gathered so far.
    pub fn preview(&self) -> io::Result<ByteStream> {
        match &self.place {
            InputLocation::File(path) => self.open_file(path),
            InputLocation::Spooled(path) => self.open_file(path),
            InputLocation::Memory(bytes) => unpack(Box::new(Cursor::new(bytes.clone())), self.encoding),
            InputLocation::Pipe(pipe) => Ok(Box::new(Cursor::new(pipe.as_ref().map_or(&[][..], Pipe::head).to_vec()))),
        }
    }

    /// The whole text. A stream gives it once.
    pub fn open(&mut self) -> io::Result<ByteStream> {
        match &mut self.place {
            InputLocation::Pipe(pipe) => Ok(Box::new(pipe.take().ok_or(io::ErrorKind::NotSeekable)?)),
            _ => self.preview(),
        }
    }

    fn open_file(&self, path: &Path) -> io::Result<ByteStream> {
        unpack(Box::new(Metered::new(&self.name, File::open(path)?, self.progress.clone())?), self.encoding)
    }
}

/// Undoes gzip, and the encoding that a byte order mark or the user names. UTF-8 is checked where it is read.
fn unpack(stream: ByteStream, encoding: Option<&'static Encoding>) -> io::Result<ByteStream> {
    let (mut start, mut stream) = peek(stream)?;
    if start.starts_with(&[0x1f, 0x8b]) {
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
    stream.by_ref().take(8).read_to_end(&mut start)?;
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
