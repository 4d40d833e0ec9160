//! Splits many regular rows of delimited text at once, so that they can be parsed by column.
//!
//! A row is regular if it has just the header's cells, and none of them holds a line end, a separator or a quote
//! (but for a pair around it). Any other row ends the block, and is left to the [`Splitter`](super::split::Splitter).

use super::dialect::Dialect;
use crate::cells::{CellForm, StridedCells};

/// Bytes that are searched for separators at once, as simdjson does.
const STRIDE: usize = u64::BITS as usize;
/// A cell is read by the word, so this much must follow it.
const PADDING: usize = size_of::<u64>();

/// The first rows of some bytes.
pub struct Block<'a> {
    bytes: &'a [u8],
    /// Where each cell starts, row by row, and then where the next row does.
    starts: &'a [u32],
    width: usize,
    /// How many cells come before the first named one.
    unnamed: usize,
    has_quotes: bool,
    has_returns: bool,
    /// Of each column, if the format states them. A cell then has two entries of `starts`: its own, and one past its end.
    forms: &'a [CellForm],
}

/// One bit for each byte that ends a cell.
#[inline]
fn separators(bytes: &[u8; STRIDE], delimiter: u8) -> u64 {
    /// Moves the lowest bit of each byte to the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let flags = bytes.map(|byte| u8::from((byte == delimiter) | (byte == b'\n')));
    let words = flags.as_chunks().0.iter().map(|flags| u64::from_le_bytes(*flags).wrapping_mul(GATHER) >> 56);
    words.rev().fold(0, |bits, byte| bits << 8 | byte)
}

impl<'a> Block<'a> {
    /// Finds up to `rows` regular rows. `starts` is scratch space.
    pub fn split(bytes: &'a [u8], dialect: &Dialect, rows: usize, starts: &'a mut Vec<u32>) -> Self {
        let (delimiter, unnamed) = (dialect.delimiter, usize::from(dialect.has_row_names));
        let width = unnamed + dialect.names.len();
        // No more cells than bytes, however wide the header is.
        let wanted = (rows * width).min(bytes.len()) + 1;
        starts.resize(starts.len().max(wanted + STRIDE), 0);
        let mut found = 1;
        for (index, stride) in bytes[..bytes.len().saturating_sub(PADDING)].as_chunks().0.iter().enumerate() {
            let mut bits = separators(stride, delimiter);
            let count = bits.count_ones() as usize;
            // Eight at a time, past the last if need be, so that the loop's end is predicted.
            for eight in starts[found..found + count.next_multiple_of(8)].as_chunks_mut::<8>().0 {
                for start in eight {
                    *start = (index * STRIDE) as u32 + bits.trailing_zeros() + 1;
                    bits &= bits.wrapping_sub(1);
                }
            }
            found += count;
            if found >= wanted {
                break;
            }
        }
        let mut block = Self {
            bytes,
            starts: &starts[..found.min(wanted)],
            width,
            unnamed,
            has_quotes: false,
            has_returns: false,
            forms: &[],
        };
        block.keep_regular_rows(dialect);
        block
    }

    /// Cells that another format has found.
    pub fn of_places(bytes: &'a [u8], starts: &'a [u32], forms: &'a [CellForm]) -> Self {
        Self { bytes, starts, width: 2 * forms.len(), unnamed: 0, has_quotes: false, has_returns: false, forms }
    }

    fn keep_regular_rows(&mut self, dialect: &Dialect) {
        let Self { bytes, starts, width, .. } = *self;
        let ends_line = |&next: &u32| bytes[next as usize - 1] == b'\n';
        let rows = || starts[1..].chunks_exact(width);
        self.truncate(rows().take_while(|row| ends_line(&row[width - 1])).count());
        // A short row may hide inside one of those. Counting finds out sooner than looking at each cell.
        if memchr::memchr_iter(b'\n', &bytes[..self.byte_len(self.rows())]).count() > self.rows() {
            self.truncate(rows().take(self.rows()).take_while(|row| !row[..width - 1].iter().any(ends_line)).count());
        }

        if dialect.comment.is_some() {
            let lines = starts.iter().step_by(width).take(self.rows());
            self.truncate(lines.take_while(|&&start| !dialect.is_comment(&bytes[start as usize..])).count());
        }

        let text = &bytes[..self.byte_len(self.rows())];
        self.has_returns = memchr::memchr(b'\r', text).is_some();
        if self.has_returns
            && let Some(stray) = memchr::memchr_iter(b'\r', text).find(|&at| bytes[at + 1] != b'\n')
        {
            self.truncate((self.starts.partition_point(|&start| start as usize <= stray) - 1) / width);
        }
        self.has_quotes = memchr::memchr(dialect.quote, text).is_some();
        if self.has_quotes {
            let cells =
                StridedCells { bytes, starts: self.starts, step: 1, needs_trimming: true, form: CellForm::Bare };
            self.truncate(cells.take_while(|cell| !cell.bytes.contains(&dialect.quote)).count() / width);
        }
    }

    fn truncate(&mut self, rows: usize) {
        self.starts = &self.starts[..=rows * self.width];
    }

    pub fn rows(&self) -> usize {
        (self.starts.len() - usize::from(self.forms.is_empty())) / self.width
    }

    /// The length of its first rows, with their line ends.
    pub fn byte_len(&self, rows: usize) -> usize {
        self.starts[rows * self.width] as usize
    }

    pub fn cell(&self, row: usize, index: usize) -> &'a [u8] {
        let cells = self.column(index, row + 1);
        StridedCells { starts: &cells.starts[row * self.width..], ..cells }.next().map_or(&[], |cell| cell.bytes)
    }

    /// The cells under the name at an index, in the first rows.
    #[inline]
    pub fn column(&self, index: usize, rows: usize) -> StridedCells<'a> {
        let is_delimited = self.forms.is_empty();
        let first = if is_delimited { self.unnamed + index } else { 2 * index };
        StridedCells {
            bytes: self.bytes,
            starts: self.starts[..rows * self.width + usize::from(is_delimited)].get(first..).unwrap_or_default(),
            step: self.width,
            form: self.forms.get(index).copied().unwrap_or_default(),
            needs_trimming: self.has_quotes || self.has_returns && first + 1 == self.width,
        }
    }
}
