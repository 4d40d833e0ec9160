//! Reads the rows of CSV and its relatives.

use super::{
    Block, CellSpan, ColumnarRecords, NextRecord, Record, Records,
    dialect::{Dialect, is_filler},
    split::{NO_QUOTE, RowSplit, Splitter},
};
use crate::{ErrorKind, ReadError, bytes::ByteWindow};

pub struct Delimited {
    window: ByteWindow,
    dialect: Dialect,
    splitter: Splitter,
    /// Bytes still to pass before the first row.
    preamble: usize,
    /// Scratch space for blocks.
    starts: Vec<u32>,
}

impl Delimited {
    pub fn new(window: ByteWindow, dialect: Dialect) -> Self {
        let splitter = Splitter { trusts_quotes: dialect.trusts_quotes, ..Splitter::default() };
        Self { window, preamble: dialect.header_end, dialect, splitter, starts: Vec::new() }
    }
}

impl Records for Delimited {
    fn window(&mut self) -> Option<&mut ByteWindow> {
        Some(&mut self.window)
    }

    fn take_block(
        &mut self,
        rows: usize,
        read: &mut dyn FnMut(&ColumnarRecords<'_>) -> usize,
    ) -> Result<(usize, usize), ReadError> {
        if self.preamble > 0 || self.dialect.names.is_empty() {
            return Ok((0, 0));
        }
        let block = Block::split(self.window.unread(), &self.dialect, rows, &mut self.starts);
        let taken = read(&ColumnarRecords::Written(&block));
        let length = block.byte_len(taken);
        self.window.take_lines(taken, length);
        Ok((taken, length))
    }

    #[inline]
    fn next(&mut self) -> Result<NextRecord<'_>, ReadError> {
        let Self { window, dialect, splitter, preamble, .. } = self;
        loop {
            if *preamble > 0 {
                *preamble -= window.take(window.unread().len().min(*preamble)).len();
            }
            if window.unread().is_empty() && window.has_ended() {
                return Ok(NextRecord::End);
            }
            let line = window.line();
            let is_comment = dialect.is_comment(window.unread());
            let quote = if is_comment { NO_QUOTE } else { dialect.quote };
            let split = splitter.split(window.unread(), (dialect.delimiter, quote), window.has_ended());
            let (taken, is_quoted) = match split {
                RowSplit::Plain(len) => (window.take_line(len), false),
                RowSplit::Quoted(len) => (window.take(len), true),
                RowSplit::StrayQuote(len) | RowSplit::EscapedQuote(len) | RowSplit::DoubtfulQuote(len) => {
                    let what = match split {
                        RowSplit::StrayQuote(_) => "is not closed; write a quote inside a quoted value twice",
                        RowSplit::EscapedQuote(_) => "follows a backslash; write a quote inside a quoted value twice",
                        _ => "would swallow lines that look like rows; if they are part of the value, use --quotes yes",
                    };
                    let (reason, taken) =
                        (format!("a quote {what}, or if quotes are just text, use --quotes no"), window.take_line(len));
                    return Ok(bad_row(&reason, line, window.get(taken)));
                }
                RowSplit::Unfinished if window.refill()? => continue,
                RowSplit::Unfinished => return Ok(NextRecord::Starved),
            };
            if is_quoted {
                window.take_line(0);
            }
            let raw = window.get(taken.clone());
            let data = if is_quoted { &splitter.unquoted } else { raw };
            let is_blank = |cell: &CellSpan| cell.of(data).iter().all(|&byte| byte <= b' ');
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
            return Ok(NextRecord::Record(Record {
                names: &dialect.names,
                cells,
                data,
                raw,
                line,
                ..Record::default()
            }));
        }
    }
}

#[cold]
fn bad_row(reason: &str, line: u64, raw: &[u8]) -> NextRecord<'static> {
    NextRecord::Bad(ReadError::new(ErrorKind::BadRow, reason).on_line(line).with_text(raw))
}
