//! Finds the separator and the header of delimited text.
//!
//! Each early row that could be a header, under each separator, is scored by its number of names times the number of
//! later rows that fit it. Titles have few names, and a wrong separator leaves few rows that fit.

use cep_core::Text;
use foldhash::{HashMap, HashSet};

use super::split::{Split, Splitter};
use crate::{ErrorKind, ReadError, cells, limits, names::TimeName};

/// Where several fit equally, the comma comes last: it is the likeliest to be part of a value.
const DELIMITERS: [u8; 4] = [b'\t', b';', b'|', b','];
/// The header is among this many rows.
const EARLY_ROWS: usize = 100;
const JUDGED_ROWS: usize = 300;

#[derive(Clone, Debug)]
pub struct Dialect {
    pub delimiter: u8,
    pub names: Vec<Text>,
    /// Whether each row starts with a cell that the header does not name, as R writes them.
    pub has_row_names: bool,
    /// The offset of the end of the header's line.
    pub header_end: usize,
    header: Vec<u8>,
}

/// A row that is not blank.
struct Row {
    cells: Vec<String>,
    /// The number of cells before the trailing separators.
    filled: usize,
    bytes: std::ops::Range<usize>,
}

/// Whether a cell is only what trailing separators leave, of this dialect or of one that the file once had.
pub fn is_filler(cell: &[u8]) -> bool {
    cell.iter().all(|byte| *byte <= b' ' || DELIMITERS.contains(byte))
}

impl Dialect {
    pub fn of(head: &[u8], is_whole: bool, notes: &mut Vec<String>) -> Result<Self, ReadError> {
        let tables = DELIMITERS.map(|delimiter| (delimiter, rows(head, delimiter, is_whole)));
        let candidates = tables.iter().flat_map(|(delimiter, rows)| {
            let early = (0..rows.len().min(EARLY_ROWS)).filter(|&index| could_be_header(&rows[index]));
            early.map(move |index| (*delimiter, &rows[..index], &rows[index], &rows[index + 1..]))
        });
        let best = candidates.min_by_key(|(_, _, header, body)| std::cmp::Reverse(score(header, body)));
        let is_data =
            |row: &Row, header: &Row| header.filled > 2 && row.filled >= header.filled && !could_be_header(row);
        let Some((delimiter, above, header, body)) =
            best.filter(|(_, above, header, _)| !above.iter().any(|row| is_data(row, header)))
        else {
            return Err(no_header(head, is_whole));
        };
        if header.filled > limits::COLUMNS {
            return Err(ReadError::too_wide());
        }
        if !above.is_empty() {
            let line = 1 + memchr::memchr_iter(b'\n', &head[..header.bytes.start]).count().max(above.len());
            notes.push(format!("the header is on line {line}; what is above it is skipped"));
        }
        let has_row_names = has_row_names(header, body);
        if has_row_names {
            notes.push("each row has one value more than the header; the first is taken as a row name".into());
        }
        // A column without a name counts if it holds something.
        let width = body.iter().map(|row| row.filled).filter(|&filled| filled <= header.cells.len()).max();
        let names = distinct_names(&header.cells[..width.unwrap_or(0).max(header.filled)], notes);
        let header_end = header.bytes.end;
        // In a table of one column, the header's text may well be a value too.
        let header = if names.len() > 1 { head[header.bytes.clone()].to_vec() } else { Vec::new() };
        Ok(Self { delimiter, names, has_row_names, header_end, header })
    }

    /// Whether a row repeats the header, as where files were joined.
    #[inline]
    pub fn is_header(&self, raw: &[u8]) -> bool {
        raw.first() == self.header.first() && raw == self.header
    }
}

fn rows(head: &[u8], delimiter: u8, is_whole: bool) -> Vec<Row> {
    let (mut splitter, mut rows, mut at) = (Splitter::default(), Vec::new(), 0);
    while at < head.len() && rows.len() < JUDGED_ROWS {
        let (len, data) = match splitter.split(&head[at..], delimiter, is_whole) {
            Split::Plain(len) => (len, &head[at..]),
            Split::Quoted(len) => (len, &splitter.unquoted[..]),
            Split::StrayQuote(len) => {
                at += len + 1;
                continue;
            }
            Split::Unfinished => break,
        };
        let kept = &splitter.cells[..splitter.cells.len().min(limits::COLUMNS + 1)];
        if let Some(last) = kept.iter().rposition(|cell| !is_filler(cell.of(data))) {
            let cells = kept.iter().map(|cell| cells::tidy(cell.of(data)).into_owned()).collect();
            rows.push(Row { cells, filled: last + 1, bytes: at..at + len });
        }
        at += len + 1;
    }
    rows
}

fn could_be_header(row: &Row) -> bool {
    let is_unsplit = row.filled == 1 && row.cells[0].bytes().any(|byte| DELIMITERS.contains(&byte));
    let names_time = || row.cells.iter().any(|cell| TimeName::of(cell) == TimeName::Sure);
    !is_unsplit && (!row.cells.iter().any(|cell| cells::is_value(cell)) || names_time())
}

fn score(header: &Row, body: &[Row]) -> usize {
    let names: HashSet<&String> = header.cells[..header.filled].iter().filter(|name| !name.is_empty()).collect();
    let fits = |row: &&Row| row.cells.len() >= header.filled && row.filled <= header.cells.len() + 1;
    names.len() * (1 + body.iter().filter(fits).count())
}

fn has_row_names(header: &Row, body: &[Row]) -> bool {
    let longer: Vec<&Row> = body.iter().filter(|row| row.cells.len() == header.cells.len() + 1).collect();
    let firsts: HashSet<&String> = longer.iter().map(|row| &row.cells[0]).collect();
    let starts_with_time = TimeName::of(&header.cells[0]) >= TimeName::Likely;
    longer.len() * 10 > body.len() * 9
        && longer.iter().any(|row| row.filled == row.cells.len())
        && firsts.len() == longer.len()
        && !firsts.iter().any(|first| cells::Stamp::parse(first.as_bytes()).is_some())
        && (!starts_with_time || longer.iter().any(|row| cells::is_value(&row.cells[1])))
}

fn distinct_names(header: &[String], notes: &mut Vec<String>) -> Vec<Text> {
    let mut taken: HashSet<String> = header.iter().cloned().collect();
    let mut uses = HashMap::<&str, usize>::default();
    let mut names = Vec::new();
    for (index, name) in header.iter().enumerate() {
        let count = uses.entry(name).and_modify(|count| *count += 1).or_insert(1);
        if *count == 1 && !name.is_empty() {
            names.push(name.as_str().into());
            continue;
        }
        let (stem, first) = if name.is_empty() { ("column", index + 1) } else { (name.as_str(), *count) };
        let free =
            (first..).map(|number| format!("{stem}_{number}")).find(|it| taken.insert(it.clone())).unwrap_or_default();
        notes.extend(
            (!name.is_empty()).then(|| format!("column {} is also called `{name}`; it is read as `{free}`", index + 1)),
        );
        names.push(free.into());
    }
    names
}

fn no_header(head: &[u8], is_whole: bool) -> ReadError {
    if !is_whole && memchr::memchr2(b'\n', b'\r', head).is_none() {
        return ReadError::too_long("the record").on_line(1);
    }
    ReadError::new(ErrorKind::Malformed, "found no header; add a first line that names the columns")
}
