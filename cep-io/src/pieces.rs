//! Cuts files into pieces that many threads can read, with the same events as from one reader.
//!
//! It takes two passes, each of which can be shared out. The first gives each piece's [`Extent`]. Those add up to a
//! [`PieceStart`] for each piece, or show that one reader must do. The second gives the events.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::Arc,
};

use cep_core::{Batch, Span, Time};
use serde::{Deserialize, Serialize};

use crate::{
    ErrorKind, Position, ReadError, ReadProgress, Reader, clock,
    formats::{Framing, InputFormat},
    limits,
    note::Note,
    order::InputPart,
    rows::excerpt::Excerpt,
    survey::ReadPlan,
};

/// A piece has so many bytes for each event of a batch.
const BYTES_PER_BATCH_EVENT: u64 = 128;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// The files of a reader, as numbered pieces.
#[derive(Clone)]
pub struct Pieces {
    files: Vec<TextFile>,
    skips_bad_rows: bool,
}

/// A file whose lines are records. A piece holds the lines that start in its range of bytes.
#[derive(Clone)]
struct TextFile {
    /// Among the reader's inputs.
    place: usize,
    name: String,
    path: PathBuf,
    plan: Arc<ReadPlan>,
    /// What goes before each piece.
    header: Vec<u8>,
    /// Where the records are.
    body: std::ops::Range<u64>,
    piece_bytes: u64,
}

/// What the first pass found in a piece.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Extent {
    rows: u64,
    lines: u64,
    /// Those of its first and its last event.
    times: Option<(Time, Time)>,
    /// The longest from one event to the next.
    step: Span,
}

/// What a piece needs to know of those before it.
#[derive(Clone, Debug, Default)]
pub struct PieceStart {
    rows_before: u64,
    lines_before: u64,
    /// The piece's own, to notice a file that changes between the passes.
    rows: u64,
}

/// What the second pass found in a piece.
#[derive(Debug, Default)]
pub struct Piece {
    /// Its events, in time order.
    pub batches: Vec<Batch>,
    /// All else, for [`Reader::report_remarks`].
    pub remarks: Remarks,
}

/// What a reader would have reported about a piece.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Remarks {
    notes: Vec<Note>,
    bad_rows: Vec<ReadError>,
    failure: Option<ReadError>,
    /// The place of its file, and the rows of all the files up to the piece's end.
    end: (usize, u64),
    /// The time and the row of its last event.
    last: Option<(Time, u64)>,
}

impl Reader {
    /// Its files as pieces, or why it cannot be cut.
    #[doc(hidden)]
    pub fn pieces(&self) -> Result<Pieces, String> {
        if self.is_live() {
            return Err("it is a stream".into());
        }
        if self.journal.position.floor.is_some() || self.parts.inputs().any(is_resumed) {
            return Err("some of it has been read".into());
        }
        let cut = |(place, part): (usize, &InputPart)| {
            TextFile::of(place, part).map_err(|why| format!("{} {why}", part.origin.name))
        };
        let files = self.parts.inputs().enumerate().map(cut).collect::<Result<_, _>>()?;
        Ok(Pieces { files, skips_bad_rows: self.journal.on_reject.is_some() })
    }

    /// Reports on a piece and moves its position past it, as if it had read that itself. The error is the one that ends the input.
    #[doc(hidden)]
    pub fn report_remarks(&mut self, remarks: Remarks) -> Result<(), ReadError> {
        remarks.notes.into_iter().for_each(|note| self.journal.note_once(note));
        if let Some(on_reject) = &mut self.journal.on_reject {
            remarks.bad_rows.iter().try_for_each(on_reject)?;
        }
        remarks.failure.map_or(Ok(()), Err)?;
        let (file, rows) = remarks.end;
        if let Some(part) = self.parts.inputs().nth(file) {
            part.pass(remarks.last, rows, &mut self.journal);
        }
        remarks.last.into_iter().for_each(|(time, _)| self.advance_to(time));
        Ok(())
    }

    /// Adds to what [`take_notes`](Self::take_notes) returns.
    #[doc(hidden)]
    pub fn note(&mut self, note: String) {
        self.journal.notes.push(Note::Said(note));
    }
}

fn is_resumed(part: &InputPart) -> bool {
    part.plan.options.resume != Position::default()
}

fn ends_in_line_end(path: &Path, size: u64) -> io::Result<bool> {
    let (mut file, mut last) = (File::open(path)?, [b'\n']);
    file.seek(SeekFrom::Start(size.saturating_sub(1)))?;
    file.read(&mut last).map(|_| last == [b'\n'])
}

impl TextFile {
    fn of(place: usize, part: &InputPart) -> Result<Self, String> {
        let InputPart { origin, plan, .. } = part;
        let header_len = match &plan.format {
            InputFormat::Delimited(dialect) => dialect.header_end,
            InputFormat::Json(Framing::Lines) => 0,
            _ => return Err("is neither CSV nor JSON Lines".into()),
        };
        let path = origin.path().ok_or("is not a file")?;
        plan.time.as_ref().ok_or("has no time column")?;
        let heads = || -> io::Result<_> {
            let (file, mut stored, mut text) = (File::open(path)?, Vec::new(), Vec::new());
            origin.preview()?.take(header_len as u64 + 8).read_to_end(&mut text)?;
            (&file).take(header_len as u64 + 16).read_to_end(&mut stored)?;
            Ok((file.metadata()?.len(), stored, text))
        };
        let (size, stored, mut header) = heads().map_err(|error| format!("cannot be read: {error}"))?;
        let skipped = if stored.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        if !stored[skipped..].starts_with(&header) || plan.options.decoder() != Ok(None) {
            return Err("is compressed, or not in UTF-8".into());
        }
        if plan.options.may_grow && !ends_in_line_end(path, size).map_err(|error| format!("cannot be read: {error}"))? {
            return Err("has a last line that may be unfinished".into());
        }
        header.truncate(header_len);
        let piece_bytes = (plan.options.batch_size as u64).saturating_mul(BYTES_PER_BATCH_EVENT).min(1 << 30);
        let body = (skipped + header_len) as u64..size;
        Ok(Self { place, name: origin.name.clone(), path: path.into(), plan: plan.clone(), header, body, piece_bytes })
    }

    fn pieces(&self) -> usize {
        self.body.end.saturating_sub(self.body.start).div_ceil(self.piece_bytes) as usize
    }

    /// The header and a piece's lines, and how many line ends those have.
    fn load(&self, piece: usize) -> Result<(Vec<u8>, u64), ReadError> {
        let start = self.body.start + piece as u64 * self.piece_bytes;
        let end = (start + self.piece_bytes).min(self.body.end);
        // A line that starts at `start` has the end of another just before it.
        let from = start - u64::from(piece > 0);
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(from))?;
        let mut file = BufReader::new(file).take(self.body.end - from);
        let skipped = if piece > 0 { file.by_ref().take(end - from).skip_until(b'\n')? as u64 } else { 0 };

        let mut bytes = Vec::with_capacity(self.header.len() + (end - from) as usize + 256);
        bytes.extend(&self.header);
        // The first piece has the header's own line end.
        bytes.extend(self.needs_line_end(piece).then_some(b'\n'));
        let before = bytes.len();
        file.by_ref().take(end - from - skipped).read_to_end(&mut bytes)?;
        if bytes[before..].last().is_some_and(|&last| last != b'\n')
            && file.take(limits::RECORD_BYTES as u64).read_until(b'\n', &mut bytes)? == limits::RECORD_BYTES
        {
            return Err(ReadError::too_long("a line"));
        }
        ReadProgress { input: self.name.as_str().into(), read: end, size: self.body.end }
            .tell(&self.plan.options.progress)?;
        let lines = memchr::memchr_iter(b'\n', &bytes[before..]).count() as u64;
        Ok((bytes, lines))
    }

    fn needs_line_end(&self, piece: usize) -> bool {
        piece > 0 && !self.header.is_empty()
    }

    fn scan(&self, piece: usize) -> Result<Extent, String> {
        let unreadable = |error: ReadError| format!("has a fault: {error}");
        let (bytes, lines) = self.load(piece).map_err(unreadable)?;
        let mut excerpt = Excerpt::new(&self.plan, &self.name, bytes, 0, Span::ZERO).map_err(unreadable)?;
        excerpt.keep_only_times();
        let contents = excerpt.read();
        contents.failure.map_or(Ok(()), |failure| Err(format!("has a fault: {}", failure.reason())))?;
        if contents.has_used_history {
            return Err("has times whose meaning depends on earlier rows".into());
        }
        for bad in &contents.bad_rows {
            if bad.kind() == ErrorKind::Late {
                return Err(OUT_OF_ORDER.into());
            }
            // The next piece may then start in the middle of a value.
            if self.plan.format.dialect().is_some()
                && bad.column().is_none()
                && bad.text().is_some_and(|text| text.contains('"'))
            {
                return Err("has quotes that span lines or are not closed".into());
            }
        }
        let mut times = contents.batches.iter().flat_map(Batch::times).copied();
        let step = times.clone().zip(times.clone().skip(1)).map(|(time, next)| next - time).max().unwrap_or_default();
        let times = times.next().map(|first| (first, times.next_back().unwrap_or(first)));
        let options = &self.plan.options;
        let is_guarded = (options.may_grow || options.max_delay.is_some()) && options.max_jump != Some(Span::MAX);
        if is_guarded && times.is_some_and(|(_, last)| clock::is_in_future(last)) {
            return Err("has times in the future".into());
        }
        Ok(Extent { rows: contents.rows, lines, times, step })
    }

    fn read(&self, piece: usize, start: &PieceStart, skips_bad_rows: bool) -> Result<Piece, ReadError> {
        let (bytes, _) = self.load(piece)?;
        let mut excerpt = Excerpt::new(&self.plan, &self.name, bytes, start.rows_before, Span::ZERO)?;
        if !skips_bad_rows {
            excerpt.stop_at_bad_row();
        }
        let contents = excerpt.read();
        if contents.failure.is_none() && contents.rows != start.rows {
            return Err(ReadError::new(ErrorKind::Malformed, "the file changed while it was read"));
        }
        let true_line = |line: u64| line + start.lines_before - u64::from(self.needs_line_end(piece));
        let place = |error: ReadError| {
            let line = error.line().map_or(0, true_line);
            error.on_line(line).in_input(&self.name)
        };
        let remarks = Remarks {
            notes: contents.notes.into_iter().map(|note| note.moved(|line| Some(true_line(line)))).collect(),
            bad_rows: contents.bad_rows.into_iter().map(place).collect(),
            failure: contents.failure.map(place),
            end: (self.place, start.rows_before + start.rows),
            last: contents
                .batches
                .last()
                .and_then(|batch| batch.times().last().copied().zip(batch.row(batch.len() - 1))),
        };
        Ok(Piece { batches: contents.batches, remarks })
    }
}

const OUT_OF_ORDER: &str = "is not in time order";

impl Pieces {
    /// How many there are.
    pub fn count(&self) -> usize {
        self.files.iter().map(TextFile::pieces).sum()
    }

    /// The same for copies of the files that are read with the same options, and most likely not for others.
    pub fn identity(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        for TextFile { plan, body, .. } in &self.files {
            let options = crate::ReadOptions { progress: Default::default(), ..(*plan.options).clone() };
            hasher.update(format!("{body:?} {:?} {options:?}", plan.checksums.last()).as_bytes());
        }
        hasher.finalize()
    }

    /// Whether it goes on past bad rows, which the reader that reports them decides.
    #[must_use]
    pub fn skipping_bad_rows(self, skips_bad_rows: bool) -> Self {
        Self { skips_bad_rows, ..self }
    }

    /// Whether its reader goes on past bad rows.
    pub fn skips_bad_rows(&self) -> bool {
        self.skips_bad_rows
    }

    /// The file of a piece, and the piece's number within it.
    fn find(&self, mut piece: usize) -> (&TextFile, usize) {
        let mut file = 0;
        while piece >= self.files[file].pieces() {
            piece -= self.files[file].pieces();
            file += 1;
        }
        (&self.files[file], piece)
    }

    /// The first pass over a piece. The error says why one reader must do.
    pub fn scan(&self, piece: usize) -> Result<Extent, String> {
        let (file, piece) = self.find(piece);
        file.scan(piece).map_err(|why| format!("{} {why}", file.name))
    }

    /// Adds up the extents of all the pieces, in order. The error says why one reader must do.
    pub fn starts(&self, extents: impl IntoIterator<Item = Extent>, max_jump: Span) -> Result<Vec<PieceStart>, String> {
        let (mut extents, mut starts) = (extents.into_iter(), Vec::new());
        let (mut rows_before, mut newest) = (0, Time::MIN);
        for file in &self.files {
            let mut lines_before = 0;
            for Extent { rows, lines, times, step } in extents.by_ref().take(file.pieces()) {
                starts.push(PieceStart { rows_before, lines_before, rows });
                let is_leap = |(first, _)| step > max_jump || newest > Time::MIN && first > newest + max_jump;
                if times.is_some_and(is_leap) {
                    return Err(format!("{} has a time that is further ahead than the max jump", file.name));
                }
                if times.is_some_and(|(first, last)| first < std::mem::replace(&mut newest, last)) {
                    let among = if self.files.len() > 1 { ", after the files before it" } else { "" };
                    return Err(format!("{} {OUT_OF_ORDER}{among}", file.name));
                }
                (rows_before, lines_before) = (rows_before + rows, lines_before + lines);
            }
        }
        Ok(starts)
    }

    /// The second pass over a piece.
    pub fn read(&self, piece: usize, start: &PieceStart) -> Piece {
        let (file, piece) = self.find(piece);
        file.read(piece, start, self.skips_bad_rows).unwrap_or_else(|error| Piece {
            remarks: Remarks { failure: Some(error.in_input(&file.name)), ..Remarks::default() },
            ..Piece::default()
        })
    }
}
