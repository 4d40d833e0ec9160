//! Splits one row of delimited text into cells.
//!
//! The `csv` crate is the twin in the tests. It is not used here because it copies each row, cannot hand over what it
//! has while a pipe is quiet, and lets a stray quote swallow the following rows without a word.

use super::CellSpan;
use crate::{
    cells::{self, CellForm, WrittenTime},
    words::matching,
};

/// So many lines of a quoted value are looked at for rows.
const SWALLOWED_LINES: usize = 100;
/// The quote of a dialect that has none. No UTF-8 text holds this byte.
pub const NO_QUOTE: u8 = 0xff;

/// How a row was split. Each length leaves out the line end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowSplit {
    /// The cells are places in the row itself.
    Plain(usize),
    /// The cells are places in [`Splitter::unquoted`], and the row may span lines.
    Quoted(usize),
    /// A quote opens on this line and is not closed where a cell ends.
    StrayQuote(usize),
    /// A quoted value goes on over lines that look like rows.
    DoubtfulQuote(usize),
    /// A quote inside a quoted value has a backslash before it.
    EscapedQuote(usize),
    /// The row goes on past these bytes.
    Unfinished,
}

#[derive(Default)]
pub struct Splitter {
    pub trusts_quotes: bool,
    pub cells: Vec<CellSpan>,
    pub unquoted: Vec<u8>,
}

impl Splitter {
    /// Splits the first row of `bytes`, looking at eight bytes at a time until it meets a quote.
    #[inline]
    pub fn split(&mut self, bytes: &[u8], (delimiter, quote): (u8, u8), is_last: bool) -> RowSplit {
        self.cells.clear();
        let mut start = 0;
        for (index, word) in bytes.as_chunks().0.iter().enumerate() {
            let word = u64::from_le_bytes(*word);
            let stops = matching(word, b'\n') | matching(word, b'\r') | matching(word, quote);
            let place = |bits: u64| index * 8 + bits.trailing_zeros() as usize / 8;
            let mut delimiters = matching(word, delimiter) & (stops.wrapping_sub(1) & !stops);
            while delimiters != 0 {
                self.cells.push(CellSpan::new(start, place(delimiters), CellForm::Bare));
                start = place(delimiters) + 1;
                delimiters &= delimiters - 1;
            }
            if stops != 0 {
                if bytes[place(stops)] == quote {
                    break;
                }
                self.cells.push(CellSpan::new(start, place(stops), CellForm::Bare));
                return RowSplit::Plain(place(stops));
            }
        }
        self.split_with_quotes(bytes, delimiter, quote, is_last)
    }

    fn split_with_quotes(&mut self, bytes: &[u8], delimiter: u8, quote: u8, is_last: bool) -> RowSplit {
        self.cells.clear();
        self.unquoted.clear();
        let ends_cell = |byte: &u8| *byte == delimiter || matches!(byte, b'\n' | b'\r');
        let cell_end = |from: usize| bytes[from..].iter().position(ends_cell).map_or(bytes.len(), |len| from + len);
        let mut at = 0;
        loop {
            let start = self.unquoted.len();
            let opening = at + bytes[at..].iter().take_while(|&&byte| byte == b' ' && byte != delimiter).count();
            let is_quoted = quote != NO_QUOTE && bytes.get(opening) == Some(&quote);
            let closed = if is_quoted { self.unquote(bytes, opening + 1) } else { Some(at) };
            let spans_lines = memchr::memchr2(b'\n', b'\r', &bytes[at..closed.unwrap_or(bytes.len())]).is_some();
            if closed.is_none() && is_last {
                return RowSplit::StrayQuote(line_len(bytes));
            }
            let lines = || &bytes[..closed.map_or(bytes.len(), |closed| closed + line_len(&bytes[closed..]))];
            let may_close = || closed.is_none_or(|closed| bytes[closed..cell_end(closed)].trim_ascii().is_empty());
            if spans_lines && !self.trusts_quotes && may_close() && swallows_row(lines(), delimiter) {
                return RowSplit::DoubtfulQuote(line_len(bytes));
            }
            let Some(closed) = closed else { return RowSplit::Unfinished };
            let end = cell_end(closed);
            if end == bytes.len() && !is_last {
                return RowSplit::Unfinished;
            }
            if !is_quoted || !bytes[closed..end].trim_ascii().is_empty() {
                if spans_lines {
                    return RowSplit::StrayQuote(line_len(bytes));
                } else if bytes[at..closed].ends_with(b"\\\"") {
                    let len = line_len(bytes);
                    return if len < bytes.len() || is_last {
                        RowSplit::EscapedQuote(len)
                    } else {
                        RowSplit::Unfinished
                    };
                }
                // The quotes of `"Big" Joe` are part of the name.
                self.unquoted.truncate(start);
                self.unquoted.extend_from_slice(&bytes[at..end]);
            }
            self.cells.push(CellSpan::new(start, self.unquoted.len(), CellForm::Bare));
            if bytes.get(end) != Some(&delimiter) {
                return RowSplit::Quoted(end);
            }
            at = end + 1;
        }
    }

    /// Copies a quoted cell, and returns the place after its closing quote.
    fn unquote(&mut self, bytes: &[u8], mut at: usize) -> Option<usize> {
        loop {
            let quote = at + memchr::memchr(b'"', &bytes[at..])?;
            let is_doubled = bytes.get(quote + 1) == Some(&b'"');
            self.unquoted.extend_from_slice(&bytes[at..quote + usize::from(is_doubled)]);
            if !is_doubled {
                return Some(quote + 1);
            }
            at = quote + 2;
        }
    }
}

pub fn line_len(bytes: &[u8]) -> usize {
    memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len())
}

/// Whether a later line of a row is a row of its own, and not more of a quoted value: it mostly has dates and numbers
/// where the first line has them.
#[cold]
fn swallows_row(row: &[u8], delimiter: u8) -> bool {
    let kind = |cell: &[u8]| {
        let text = cells::tidy(cell);
        let is_blank = text.is_empty() || cells::is_not_available(&text);
        (!is_blank).then(|| (cells::is_value(&text), WrittenTime::parse(cell).is_some(), cell.starts_with(b" ")))
    };
    let lines = row.split(|byte| matches!(byte, b'\n' | b'\r')).take(SWALLOWED_LINES);
    let mut lines = lines.map(|line| line.split(|&byte| byte == delimiter).map(kind).collect::<Vec<_>>());
    let first = lines.next().unwrap_or_default();
    lines.filter(|line| line.len() > 1).any(|line| {
        let pairs = first.iter().zip(line).filter_map(|(&own, other)| own.filter(|own| own.0).zip(other));
        pairs.map(|(own, other)| if own == other { 1 } else { -1 }).sum::<isize>() > 0
    })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn split_all(mut bytes: &[u8], delimiter: u8) -> Vec<Vec<String>> {
        let (mut splitter, mut rows) = (Splitter { trusts_quotes: true, ..Splitter::default() }, Vec::new());
        while !bytes.is_empty() {
            let (len, data) = match splitter.split(bytes, (delimiter, b'"'), true) {
                RowSplit::Plain(len) => (len, bytes),
                RowSplit::Quoted(len) => (len, &splitter.unquoted[..]),
                other => panic!("{other:?}"),
            };
            rows.push(splitter.cells.iter().map(|cell| String::from_utf8(cell.of(data).to_vec()).unwrap()).collect());
            bytes = &bytes[len + 1..];
        }
        rows
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn reads_what_the_csv_crate_writes(
            rows in prop::collection::vec(prop::collection::vec("[a-c0-9é]{0,11}|[a,;\t|\"\r\n ]{0,5}", 1..7), 0..6),
            delimiter in prop::sample::select(b",;\t|".to_vec()),
        ) {
            let mut writer = csv::WriterBuilder::new().delimiter(delimiter).flexible(true).from_writer(Vec::new());
            rows.iter().for_each(|row| writer.write_record(row).unwrap());
            prop_assert_eq!(split_all(&writer.into_inner().unwrap(), delimiter), rows);
        }
    }
}
