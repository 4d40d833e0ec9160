//! The file formats. Each splits its input into records of cells, and leaves the cells unparsed.

mod block;
mod delimited;
mod dialect;
mod flat;
#[cfg(feature = "parquet")]
mod frame;
mod json;
mod json_frames;
mod json_lists;
mod json_object;
mod json_shape;
#[cfg(feature = "parquet")]
mod parquet;
mod split;
#[cfg(feature = "parquet")]
mod typed;
mod xes;

use std::{
    fmt,
    io::Read,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use cep_core::{Column, Text, Value};
use encoding_rs::Encoding;

pub use self::block::Block;
pub use self::json_frames::Framing;
use self::{delimited::Delimited, dialect::Dialect, flat::FlatRecord, json::Json, xes::Xes};
#[cfg(feature = "parquet")]
pub use self::{frame::Frame, parquet::guarded};
use crate::{
    ErrorKind, ReadError, ReadOptions,
    bytes::{ByteStream, ByteWindow, InputOrigin},
    cells::{CellForm, Content},
    limits,
    names::WantedFields,
};

/// How much of the beginning tells the format, unless the first lines are longer.
const HEAD_BYTES: usize = 1 << 18;

/// A place in a record's data. The default is an empty cell.
#[derive(Clone, Copy, Debug, Default)]
pub struct CellSpan {
    start: u32,
    end: u32,
    form: CellForm,
}

impl CellSpan {
    #[inline]
    fn new(start: usize, end: usize, form: CellForm) -> Self {
        Self { start: start as u32, end: end as u32, form }
    }

    #[inline]
    fn of(self, data: &[u8]) -> &[u8] {
        &data[self.start as usize..self.end as usize]
    }
}

/// One row or object.
#[derive(Clone, Copy, Default)]
pub struct Record<'a> {
    /// The names of the cells. Without a header they grow as fields are first seen.
    pub names: &'a [Text],
    cells: &'a [CellSpan],
    data: &'a [u8],
    /// In the place of the cells, if the format has typed columns.
    values: &'a [Value],
    /// What tells it from others, if it was not text.
    identity: &'a [u8],
    /// The record as it was written, if it was text.
    pub raw: &'a [u8],
    pub line: u64,
}

impl<'a> Record<'a> {
    #[inline]
    pub fn cell(&self, index: usize) -> Content<'a> {
        match self.cells.get(index) {
            Some(cell) => Content::Written(cell.of(self.data), cell.form),
            None => Content::of(self.values.get(index).unwrap_or(&Value::Missing)),
        }
    }

    /// Adds the record's contents to a checksum. Saved positions hold these, over the bytes as the file has them.
    pub fn hash(&self, encoding: Option<&'static Encoding>, hasher: &mut crc32fast::Hasher) {
        match encoding {
            Some(encoding) => hasher.update(&encoding.encode(&String::from_utf8_lossy(self.raw)).0),
            None => hasher.update(self.raw),
        }
        hasher.update(self.identity);
        self.values.iter().for_each(|value| hasher.update(format!("{value},").as_bytes()));
    }
}

/// Many records at once, by column.
pub enum ColumnarRecords<'a> {
    Written(&'a Block<'a>),
    /// Some rows of columns that are all as long.
    #[cfg_attr(not(feature = "parquet"), expect(dead_code))]
    Typed(&'a [Column], Range<usize>),
}

impl ColumnarRecords<'_> {
    pub fn rows(&self) -> usize {
        match self {
            Self::Written(block) => block.rows(),
            Self::Typed(_, rows) => rows.len(),
        }
    }
}

pub enum NextRecord<'a> {
    Record(Record<'a>),
    /// A row that cannot be split into its cells.
    Bad(ReadError),
    /// A live stream has no whole record just now.
    Starved,
    End,
}

pub trait Records: Send {
    fn next(&mut self) -> Result<NextRecord<'_>, ReadError>;

    /// Shows `read` up to `rows` of the next records at once, if they are regular, and passes over as many as it says
    /// that it took. Returns their number, and their length in bytes.
    fn take_block(
        &mut self,
        _rows: usize,
        _read: &mut dyn FnMut(&ColumnarRecords<'_>) -> usize,
    ) -> Result<(usize, usize), ReadError> {
        Ok((0, 0))
    }

    /// Its bytes, if a later run can go on from the middle of them.
    fn window(&mut self) -> Option<&mut ByteWindow> {
        None
    }

    /// Keeps other fields from now on, as if it had been opened with these.
    fn keep(&mut self, _known: &[Text], _keep: &WantedFields) {}
}

#[derive(Clone, Debug)]
pub enum InputFormat {
    Delimited(Dialect),
    Json(Framing),
    Xes,
    #[cfg(feature = "parquet")]
    Parquet(parquet::ParquetSource),
    #[cfg(feature = "parquet")]
    Frame(frame::FrameSource),
}

impl InputFormat {
    /// Tells the format from the first bytes. Says what it passes over in `notes`.
    pub fn of(origin: &InputOrigin, options: &ReadOptions, notes: &mut Vec<String>) -> Result<Self, ReadError> {
        #[cfg(feature = "parquet")]
        if let Some(frame) = origin.frame() {
            return frame::FrameSource::new(frame, options, notes).map(Self::Frame);
        }
        let (mut stream, mut head) = (origin.preview()?, Vec::new());
        let mut is_whole = stream.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head)? < HEAD_BYTES;
        if is_parquet(&head) {
            #[cfg(feature = "parquet")]
            if let Some(path) = origin.path() {
                return parquet::ParquetSource::open(path, options, notes).map(Self::Parquet);
            }
            let advice = if cfg!(feature = "parquet") {
                "name the file itself, unpacked"
            } else {
                "build Portent with the `parquet` feature"
            };
            return Err(ReadError::new(ErrorKind::Options, format_args!("this is Parquet; to read it, {advice}")));
        }
        if matches!(head[..], [0, 1..=127, 0, ..] | [1..=127, 0, 1..=127, 0, ..]) {
            let reason = "this is not UTF-8; name the file's encoding, as in --encoding utf-16le";
            return Err(ReadError::new(ErrorKind::Options, reason));
        }
        if let Some(framing) = Framing::of(&head, is_whole && !origin.is_live(), options, notes)? {
            return Ok(Self::Json(framing));
        }
        if ["<?xml", "<log", "<!"].iter().any(|start| head.trim_ascii_start().starts_with(start.as_bytes())) {
            return Ok(Self::Xes);
        }
        if !is_whole && memchr::memchr2_iter(b'\n', b'\r', &head).nth(8).is_none() {
            is_whole = stream.take(limits::RECORD_BYTES as u64).read_to_end(&mut head)? < limits::RECORD_BYTES;
        }
        Dialect::of(&head, is_whole, options, notes).map(Self::Delimited)
    }

    pub fn header(&self) -> Option<&[Text]> {
        self.dialect().map(|dialect| &dialect.names[..])
    }

    pub fn dialect(&self) -> Option<&Dialect> {
        if let Self::Delimited(dialect) = self { Some(dialect) } else { None }
    }

    /// How many bytes come before the first record, if a later run can go on from any record.
    pub fn preamble(&self) -> Option<usize> {
        match self {
            Self::Delimited(dialect) => Some(dialect.header_end),
            Self::Json(Framing::Array { start, .. }) => Some(*start),
            Self::Json(_) => Some(0),
            _ => None,
        }
    }

    /// Whether the text at the end of a file may be a record that is still being written.
    pub fn may_be_unfinished(&self, rest: &[u8]) -> bool {
        !rest.trim_ascii().is_empty()
            && match self {
                Self::Delimited(_) => true,
                Self::Json(Framing::Lines | Framing::Objects) => json_frames::value_len(rest).is_none(),
                _ => false,
            }
    }

    pub fn records_path(&self) -> Option<&str> {
        if let Self::Json(Framing::Array { path, .. }) = self { Some(path) } else { None }
    }

    /// Its columns and whether each holds local times, if the format has typed ones.
    pub fn typed_columns(&self) -> Option<&[(Text, bool)]> {
        match self {
            #[cfg(feature = "parquet")]
            Self::Parquet(source) => Some(&source.columns),
            #[cfg(feature = "parquet")]
            Self::Frame(source) => Some(&source.columns),
            _ => None,
        }
    }

    /// Starts reading. Without a header, the `known` names keep their places and later ones are kept if wanted.
    pub fn records(
        &self,
        stream: ByteStream,
        known: &[Text],
        keep: &WantedFields,
        options: &Arc<ReadOptions>,
    ) -> Result<Box<dyn Records>, ReadError> {
        let flat = || FlatRecord::new(known, keep.clone());
        Ok(match self {
            Self::Delimited(dialect) => Box::new(Delimited::new(ByteWindow::new(stream), dialect.clone())),
            Self::Json(framing) => {
                Box::new(Json::new(ByteWindow::new(stream), framing.clone(), options.clone(), flat()))
            }
            Self::Xes => Box::new(Xes::new(ByteWindow::new(stream), flat())),
            #[cfg(feature = "parquet")]
            Self::Parquet(source) => Box::new(source.records(keep, options.batch_size)?),
            #[cfg(feature = "parquet")]
            Self::Frame(source) => Box::new(source.records(keep, options)),
        })
    }
}

fn is_parquet(head: &[u8]) -> bool {
    head.starts_with(b"PAR1") && head.get(4).is_some_and(u8::is_ascii_control)
}

/// Adds a path to `files` or, if it is a folder, the Parquet files below it. As in Hive, names that start with `_` or
/// `.` are no data.
pub fn list_files(path: &Path, files: &mut Vec<PathBuf>) -> Result<(), ReadError> {
    let refuse =
        |reason: &dyn fmt::Display| ReadError::new(ErrorKind::Io, reason).in_input(&path.display().to_string());
    if !path.is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    if ["_delta_log", ".hoodie", "metadata/version-hint.text"].iter().any(|log| path.join(log).exists()) {
        return Err(refuse(&"this table keeps files of deleted rows too; export it as plain Parquet"));
    }
    let is_data = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !name.starts_with(['_', '.']) || name.contains('=')
    };
    let before = files.len();
    for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_data) {
        let (file, mut head) = (entry.map_err(|error| refuse(&error))?.into_path(), Vec::new());
        if file.is_file() {
            std::fs::File::open(&file)
                .and_then(|file| file.take(8).read_to_end(&mut head))
                .map_err(|error| refuse(&error))?;
            if !is_parquet(&head) {
                return Err(refuse(&format_args!(
                    "this is a folder, and {} is not Parquet; name its files",
                    file.display()
                )));
            }
            files.push(file);
        }
    }
    if files.len() == before { Err(refuse(&"this is a folder without Parquet files")) } else { Ok(()) }
}

impl fmt::Display for InputFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Delimited(dialect) => match dialect.delimiter {
                b',' => "CSV",
                b';' => "CSV with semicolons",
                b'\t' => "TSV",
                b'|' => "CSV with bars",
                b' ' => "text with spaces between the cells",
                other => return write!(f, "CSV with {:?} between the cells", char::from(other)),
            },
            Self::Json(Framing::Lines) => "JSON Lines",
            Self::Json(_) => "JSON",
            Self::Xes => "XES",
            #[cfg(feature = "parquet")]
            Self::Parquet(_) => "Parquet",
            #[cfg(feature = "parquet")]
            Self::Frame(_) => "Arrow",
        })
    }
}
