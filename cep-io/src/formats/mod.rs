//! The file formats. Each splits its input into records of cells, and leaves the cells unparsed.

mod block;
mod delimited;
mod dialect;
mod flat;
mod json;
mod json_frames;
#[cfg(feature = "parquet")]
mod parquet;
mod split;
mod xes;

use std::{fmt, io::Read};

use cep_core::Text;

pub use self::block::{Block, Cells, Padded};
pub use self::json_frames::Framing;
use self::{delimited::Delimited, dialect::Dialect, flat::Flat, json::Json, xes::Xes};
use crate::{
    ErrorKind, ReadError,
    bytes::{Origin, Stream, Window},
    limits,
    names::Keep,
};

/// How much of the beginning tells the format, unless the first lines are longer.
const HEAD_BYTES: usize = 1 << 18;

/// What the format itself says about a cell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// Nothing, as in CSV.
    #[default]
    Bare,
    /// It is text.
    Text,
    /// It is a number or a truth value.
    Literal,
}

/// A place in a record's data. The default is an empty cell.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cell {
    start: u32,
    end: u32,
    form: Form,
}

impl Cell {
    #[inline]
    fn new(start: usize, end: usize, form: Form) -> Self {
        Self { start: start as u32, end: end as u32, form }
    }

    #[inline]
    fn of(self, data: &[u8]) -> &[u8] {
        &data[self.start as usize..self.end as usize]
    }
}

/// One row or object.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// The names of the cells. Without a header they grow as fields are first seen.
    pub names: &'a [Text],
    cells: &'a [Cell],
    data: &'a [u8],
    /// The record as it was written, if it was text.
    pub raw: &'a [u8],
    pub line: u64,
}

impl<'a> Record<'a> {
    #[inline]
    pub fn cell(&self, index: usize) -> (&'a [u8], Form) {
        self.cells.get(index).map_or((&[], Form::Bare), |cell| (cell.of(self.data), cell.form))
    }

    /// Adds the record's contents to a checksum.
    pub fn hash(&self, hasher: &mut crc32fast::Hasher) {
        hasher.update(if self.raw.is_empty() { self.data } else { self.raw });
    }
}

pub enum Step<'a> {
    Record(Record<'a>),
    /// A row that cannot be split into its cells.
    Bad(ReadError),
    /// A live stream has no whole record just now.
    Starved,
    End,
}

pub trait Records: Send {
    fn next(&mut self) -> Result<Step<'_>, ReadError>;

    /// Shows `read` up to `rows` of the next records at once, if they are regular, and passes over as many as it says
    /// that it took. Returns their number, and their length in bytes.
    fn take_block(&mut self, _rows: usize, _read: &mut dyn FnMut(&Block<'_>) -> usize) -> (usize, usize) {
        (0, 0)
    }
}

#[derive(Clone, Debug)]
pub enum Format {
    Delimited(Dialect),
    Json(Framing),
    Xes,
    #[cfg(feature = "parquet")]
    Parquet(std::path::PathBuf),
}

impl Format {
    /// Tells the format from the first bytes. Says what it passes over in `notes`.
    pub fn of(origin: &Origin, notes: &mut Vec<String>) -> Result<Self, ReadError> {
        let (mut stream, mut head) = (origin.preview()?, Vec::new());
        let mut is_whole = stream.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head)? < HEAD_BYTES;
        if head.starts_with(b"PAR1") && head.get(4).is_some_and(u8::is_ascii_control) {
            #[cfg(feature = "parquet")]
            if let Some(path) = origin.path() {
                return Ok(Self::Parquet(path.to_owned()));
            }
            let advice = if cfg!(feature = "parquet") {
                "name the file itself, unpacked"
            } else {
                "build Portent with the `parquet` feature"
            };
            return Err(ReadError::new(ErrorKind::Options, format_args!("this is Parquet; to read it, {advice}")));
        }
        if let Some(framing) = Framing::of(&head, is_whole && !origin.is_live(), notes) {
            return Ok(Self::Json(framing));
        }
        if ["<?xml", "<log", "<!"].iter().any(|start| head.trim_ascii_start().starts_with(start.as_bytes())) {
            return Ok(Self::Xes);
        }
        if !is_whole && memchr::memchr2_iter(b'\n', b'\r', &head).nth(8).is_none() {
            is_whole = stream.take(limits::RECORD_BYTES as u64).read_to_end(&mut head)? < limits::RECORD_BYTES;
        }
        Dialect::of(&head, is_whole, notes).map(Self::Delimited)
    }

    pub fn header(&self) -> Option<&[Text]> {
        if let Self::Delimited(dialect) = self { Some(&dialect.names) } else { None }
    }

    pub fn delimiter(&self) -> Option<u8> {
        if let Self::Delimited(dialect) = self { Some(dialect.delimiter) } else { None }
    }

    /// Starts reading. Without a header, the `known` names keep their places and later ones are kept if wanted.
    pub fn records(&self, stream: Stream, known: &[Text], keep: &Keep) -> Result<Box<dyn Records>, ReadError> {
        let flat = || Flat::new(known, keep.clone());
        Ok(match self {
            Self::Delimited(dialect) => Box::new(Delimited::new(Window::new(stream), dialect.clone())),
            Self::Json(framing) => Box::new(Json::new(Window::new(stream), *framing, flat())),
            Self::Xes => Box::new(Xes::new(Window::new(stream), flat())),
            #[cfg(feature = "parquet")]
            Self::Parquet(path) => Box::new(parquet::Parquet::open(path, flat())?),
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Delimited(dialect) => match dialect.delimiter {
                b',' => "CSV",
                b';' => "CSV with semicolons",
                b'\t' => "TSV",
                _ => "CSV with bars",
            },
            Self::Json(Framing::Lines) => "JSON Lines",
            Self::Json(_) => "JSON",
            Self::Xes => "XES",
            #[cfg(feature = "parquet")]
            Self::Parquet(_) => "Parquet",
        })
    }
}
