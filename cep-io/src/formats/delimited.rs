//! Reads the rows of CSV and its relatives.

use super::{
    Block, Cell, Record, Records, Step, Table,
    dialect::{Dialect, is_filler},
    split::{NO_QUOTE, Split, Splitter},
};
use crate::{ErrorKind, ReadError, bytes::Window};

pub struct Delimited {
    window: Window,
    dialect: Dialect,
    splitter: Splitter,
    /// Bytes still to pass before the first row.
    preamble: usize,
    /// Scratch space for blocks.
    starts: Vec<u32>,
}

impl Delimited {
    pub fn new(window: Window, dialect: Dialect) -> Self {
        Self { window, preamble: dialect.header_end, dialect, splitter: Splitter::default(), starts: Vec::new() }
    }
}

impl Records for Delimited {
    fn take_block(
        &mut self,
        rows: usize,
        read: &mut dyn FnMut(&Table<'_>) -> usize,
    ) -> Result<(usize, usize), ReadError> {
        if self.preamble > 0 || self.dialect.names.is_empty() {
            return Ok((0, 0));
        }
        let block = Block::split(self.window.unread(), &self.dialect, rows, &mut self.starts);
        let taken = read(&Table::Written(&block));
        let length = block.byte_len(taken);
        self.window.take_lines(taken, length);
        Ok((taken, length))
    }

    #[inline]
    fn next(&mut self) -> Result<Step<'_>, ReadError> {
        let Self { window, dialect, splitter, preamble, .. } = self;
        loop {
            if *preamble > 0 {
                *preamble -= window.take(window.unread().len().min(*preamble)).len();
            }
            if window.unread().is_empty() && window.has_ended() {
                return Ok(Step::End);
            }
            let line = window.line();
            let is_comment = dialect.is_comment(window.unread());
            let mut split = |quote| splitter.split(window.unread(), (dialect.delimiter, quote), window.has_ended());
            let split = match split(if is_comment { NO_QUOTE } else { dialect.quote }) {
                // Most TSV knows no quoting, so its quotes need not pair up.
                Split::StrayQuote(_) if dialect.delimiter == b'\t' => split(NO_QUOTE),
                split => split,
            };
            let (taken, is_quoted) = match split {
                Split::Plain(len) => (window.take_line(len), false),
                Split::Quoted(len) => (window.take(len), true),
                Split::StrayQuote(len) | Split::EscapedQuote(len) => {
                    let taken = window.take_line(len);
                    let what = if split == Split::StrayQuote(len) { "is not closed" } else { "follows a backslash" };
                    let reason = format!("a quote {what}; write a quote inside a quoted value twice");
                    return Ok(bad_row(&reason, line, window.get(taken)));
                }
                Split::Unfinished if window.refill()? => continue,
                Split::Unfinished => return Ok(Step::Starved),
            };
            if is_quoted {
                window.take_line(0);
            }
            let raw = window.get(taken.clone());
            let data = if is_quoted { &splitter.unquoted } else { raw };
            let is_blank = |cell: &Cell| cell.of(data).iter().all(|&byte| byte <= b' ');
            if is_comment && dialect.is_other_header(raw) {
                let reason = "the columns change here; split the file at this line, and give both parts";
                return Err(ReadError::new(ErrorKind::Malformed, reason).on_line(line));
            } else if is_comment || splitter.cells.iter().all(is_blank) || dialect.is_header(raw) {
                continue;
            }
            let cells = &splitter.cells[usize::from(dialect.has_row_names)..];
            let (found, named) = (cells.len(), dialect.names.len());
            if found < named || !cells[named..].iter().all(|cell| is_filler(cell.of(data))) {
                let advice = if found > named { "; put quotes around a value that holds the separator" } else { "" };
                return Ok(bad_row(
                    &format!("the header has {named} columns, and this row {found}{advice}"),
                    line,
                    raw,
                ));
            }
            let raw = window.get(taken);
            let data = if is_quoted { &splitter.unquoted } else { raw };
            let cells = &splitter.cells[usize::from(dialect.has_row_names)..];
            return Ok(Step::Record(Record { names: &dialect.names, cells, data, raw, line, ..Record::default() }));
        }
    }
}

#[cold]
fn bad_row(reason: &str, line: u64, raw: &[u8]) -> Step<'static> {
    Step::Bad(ReadError::new(ErrorKind::BadRow, reason).on_line(line).with_text(raw))
}
