//! Finds the separator and the header of delimited text.
//!
//! The separator is the one under which the most rows fit a header. Under each, every early row that could be a
//! header is scored by its number of names times the number of later rows that fit it, since titles have few names.

use std::cmp::Reverse;

use cep_core::Text;
use foldhash::{HashMap, HashSet};

use super::split::{NO_QUOTE, RowSplit, Splitter, line_len};
use crate::{ErrorKind, ReadError, ReadOptions, cells, limits, names::TimeName};

/// Where several fit equally, the comma comes last: it is the likeliest to be part of a value.
const DELIMITERS: [u8; 4] = [b'\t', b';', b'|', b','];
/// The header is among this many rows.
const EARLY_ROWS: usize = 100;
const JUDGED_ROWS: usize = 300;

#[derive(Clone, Debug)]
pub struct Dialect {
    pub delimiter: u8,
    pub quote: u8,
    /// Whether a quoted value may hold lines that look like rows.
    pub trusts_quotes: bool,
    /// What starts a line that is no row.
    pub comment: Option<String>,
    /// How the format itself spells a missing value.
    pub missing: Vec<String>,
    pub names: Vec<Text>,
    /// Whether each row starts with a cell that the header does not name, as R writes them.
    pub has_row_names: bool,
    /// From 1. It is 0 if there is no header.
    pub header_line: usize,
    /// How many lines below it are no rows.
    pub skipped: usize,
    /// The offset of the end of the last line before the rows.
    pub header_end: usize,
    header: Vec<u8>,
}

/// A row that is not blank.
struct SampleRow {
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
    pub fn of(head: &[u8], is_whole: bool, options: &ReadOptions, notes: &mut Vec<String>) -> Result<Self, ReadError> {
        let early = || lines(head).take(EARLY_ROWS).take_while(|line| head[line.clone()].starts_with(b"#"));
        let directive = early().zip(1..).find(|(line, _)| listed_fields(&head[line.clone()]).is_some());
        let mut dialect = match directive.filter(|_| options.header_line.is_none()) {
            Some((line, number)) => Self::of_log(head, line, number, options, notes),
            None => Self::of_table(head, is_whole, options, notes)?,
        };
        let on_header = |kind, reason| ReadError::new(kind, reason).on_line(dialect.header_line as u64);
        cells::check_encoding(&dialect.header, options.decoder()?.is_some())
            .map_err(|why| on_header(ErrorKind::Malformed, why))?;
        if dialect.names.len() > limits::COLUMNS {
            return Err(ReadError::too_wide());
        }
        let are_above = options.header_line.is_none() && options.skip_rows + 1 == dialect.header_line;
        if let Some(last) = options.skip_rows.checked_sub(1).filter(|_| !are_above) {
            let mut below = lines(head).skip(dialect.header_line);
            let short = || on_header(ErrorKind::Malformed, "fewer lines follow than --skip-rows says".into());
            let end = below.nth(last).ok_or_else(short)?.end;
            (dialect.skipped, dialect.header_end) = (options.skip_rows, end);
        }
        Ok(dialect)
    }

    /// Zeek and the W3C's extended log format name their columns in a comment.
    fn of_log(
        head: &[u8],
        line: std::ops::Range<usize>,
        number: usize,
        options: &ReadOptions,
        notes: &mut Vec<String>,
    ) -> Self {
        let header = head[line.clone()].to_vec();
        let names = listed_fields(&header).unwrap_or_default();
        let is_zeek = head.starts_with(b"#separator");
        let row = lines(head).map(|line| &head[line]).find(|line| !line.is_empty() && !line.starts_with(b"#"));
        let fits =
            |delimiter: &u8| row.is_some_and(|row| memchr::memchr_iter(*delimiter, row).count() + 1 == names.len());
        let between_names = [b'\t', b','].into_iter().find(|byte| header.contains(byte));
        let delimiter = options.separator.or(between_names).or(Some(b'\t').filter(fits)).unwrap_or(b' ');
        let setting = |name: &str, usual: &str| {
            let value = lines(head).take(number).find_map(|line| head[line].strip_prefix(name.as_bytes()));
            value.map_or(usual.into(), |value| cells::tidy(value).into_owned())
        };
        Self {
            delimiter,
            quote: quote(options.quotes.unwrap_or(!is_zeek)),
            trusts_quotes: options.quotes.is_some(),
            comment: Some("#".into()),
            missing: vec![setting("#unset_field", "-"), setting("#empty_field", "-")],
            names: distinct_names(&names, notes),
            has_row_names: false,
            header_line: number,
            skipped: 0,
            header_end: line.end,
            header,
        }
    }

    fn of_table(
        head: &[u8],
        is_whole: bool,
        options: &ReadOptions,
        notes: &mut Vec<String>,
    ) -> Result<Self, ReadError> {
        // Without a header, the first row tells the separator and the width in its stead.
        let given = options.header_line.map(|line| if line == 0 { options.skip_rows } else { line - 1 });
        let from = given.map_or(0, |above| lines(head).nth(above).map_or(head.len(), |line| line.start));
        let delimiters = options.separator.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
        let tables: Vec<_> = delimiters.iter().map(|&by| (by, rows(head, from, by, is_whole, options))).collect();
        let best_of_each = tables.iter().filter_map(|(delimiter, rows)| {
            let index = if given.is_some() { (!rows.is_empty()).then_some(0) } else { likeliest_header(rows) }?;
            Some((*delimiter, &rows[..index], &rows[index], &rows[index + 1..]))
        });
        let best = best_of_each.min_by_key(|(_, _, header, body)| {
            let (names, fitting) = (header.names(), header.fitting(body));
            let is_table = names > 1 && (fitting > 0 || body.is_empty());
            Reverse((is_table, fitting, !header.cells.iter().any(|name| name.contains('\t')), names))
        });
        let is_data = |row: &SampleRow, header: &SampleRow| {
            header.filled > 2 && row.filled >= header.filled && !row.could_be_header() && !row.is_remark()
        };
        let Some((delimiter, above, header, body)) =
            best.filter(|(_, above, header, _)| !above.iter().any(|row| is_data(row, header)))
        else {
            return Err(no_header(head, is_whole));
        };
        let line = 1 + lines(head).take_while(|line| line.start < header.bytes.start).count();
        if !above.is_empty() {
            notes.push(format!("the header is on line {line}; what is above it is skipped"));
        }
        let has_header = options.header_line != Some(0);
        let has_row_names = has_header && has_row_names(header, body);
        if has_row_names {
            notes.push("each row has one value more than the header; the first is taken as a row name".into());
        }
        // A column without a name counts if it holds something.
        let width = body.iter().map(|row| row.filled).filter(|&filled| filled <= header.cells.len()).max();
        let mut names = header.cells[..width.unwrap_or(0).max(header.filled)].to_vec();
        if !has_header {
            names = vec![String::new(); header.cells.len()];
        } else if let Some(name) = options.comment.as_ref().and_then(|start| names[0].strip_prefix(start)) {
            names[0] = name.trim().into();
        }
        Ok(Self {
            delimiter,
            quote: quote(options.quotes.unwrap_or(true)),
            trusts_quotes: options.quotes.is_some(),
            comment: options.comment.clone(),
            missing: Vec::new(),
            names: distinct_names(&names, notes),
            has_row_names,
            header_line: if has_header { line } else { 0 },
            skipped: 0,
            header_end: if has_header { header.bytes.end } else { 0 },
            header: if has_header { head[header.bytes.clone()].to_vec() } else { Vec::new() },
        })
    }

    #[inline]
    pub fn is_comment(&self, line: &[u8]) -> bool {
        self.comment.as_ref().is_some_and(|start| line.starts_with(start.as_bytes()))
    }

    /// Whether a row repeats the header, as where files were joined. In one column, that may well be a value.
    #[inline]
    pub fn is_header(&self, raw: &[u8]) -> bool {
        raw.first() == self.header.first() && raw == self.header && self.names.len() > 1
    }

    /// Whether a comment of a log names other columns than its first did.
    pub fn is_other_header(&self, raw: &[u8]) -> bool {
        listed_fields(raw).zip(listed_fields(&self.header)).is_some_and(|(names, known)| names != known)
    }
}

fn quote(has_quotes: bool) -> u8 {
    if has_quotes { b'"' } else { NO_QUOTE }
}

/// The place of each line, without its end.
fn lines(text: &[u8]) -> impl Iterator<Item = std::ops::Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let line = at..at + line_len(text.get(at..).filter(|rest| !rest.is_empty())?);
        at = line.end + 1 + usize::from(text[line.end..].starts_with(b"\r\n"));
        Some(line)
    })
}

/// The names in a `#fields` line.
fn listed_fields(line: &[u8]) -> Option<Vec<String>> {
    let (directive, list) = line.split_at_checked("#fields:".len())?;
    let is_directive = directive[..7].eq_ignore_ascii_case(b"#fields") && b":\t,".contains(&directive[7]);
    let list = cells::tidy(is_directive.then_some(list)?);
    let between = ['\t', ','].into_iter().find(|&between| list.contains(between)).unwrap_or(' ');
    Some(list.split(between).map(|name| name.trim().into()).collect())
}

fn rows(head: &[u8], from: usize, delimiter: u8, is_whole: bool, options: &ReadOptions) -> Vec<SampleRow> {
    let (mut splitter, mut rows, mut at) =
        (Splitter { trusts_quotes: options.quotes.is_some(), ..Splitter::default() }, Vec::new(), from);
    while at < head.len() && rows.len() < JUDGED_ROWS {
        let is_given_header = at == from && options.header_line.is_some_and(|line| line > 0);
        let (len, data) =
            match splitter.split(&head[at..], (delimiter, quote(options.quotes.unwrap_or(true))), is_whole) {
                _ if options.is_comment(&head[at..]) && !is_given_header => (line_len(&head[at..]), None),
                RowSplit::Plain(len) => (len, Some(&head[at..])),
                RowSplit::Quoted(len) => (len, Some(&splitter.unquoted[..])),
                RowSplit::StrayQuote(len) | RowSplit::EscapedQuote(len) | RowSplit::DoubtfulQuote(len) => (len, None),
                RowSplit::Unfinished => break,
            };
        let kept = &splitter.cells[..splitter.cells.len().min(limits::COLUMNS + 1)];
        if let Some(data) = data
            && let Some(last) = kept.iter().rposition(|cell| !is_filler(cell.of(data)))
        {
            let cells = kept.iter().map(|cell| cells::tidy(cell.of(data)).into_owned()).collect();
            rows.push(SampleRow { cells, filled: last + 1, bytes: at..at + len });
        }
        at += len + 1;
    }
    rows
}

fn likeliest_header(rows: &[SampleRow]) -> Option<usize> {
    let early = &rows[..rows.len().min(EARLY_ROWS)];
    let has_timed_header = early.iter().any(SampleRow::names_time);
    let is_candidate =
        |row: &SampleRow| row.could_be_header() && !(has_timed_header && row.is_remark() && !row.names_time());
    let score = |index: usize| rows[index].names() * (1 + rows[index].fitting(&rows[index + 1..]));
    (0..early.len()).filter(|&index| is_candidate(&early[index])).min_by_key(|&index| Reverse(score(index)))
}

impl SampleRow {
    fn is_remark(&self) -> bool {
        self.cells[0].starts_with('#')
    }

    fn names_time(&self) -> bool {
        self.cells.iter().any(|cell| TimeName::of(cell) == TimeName::Sure)
    }

    fn could_be_header(&self) -> bool {
        let is_unsplit = self.filled == 1 && self.cells[0].bytes().any(|byte| DELIMITERS.contains(&byte));
        !is_unsplit && (!self.cells.iter().any(|cell| cells::is_value(cell)) || self.names_time())
    }

    /// How many distinct names it has as a header.
    fn names(&self) -> usize {
        self.cells[..self.filled].iter().filter(|name| !name.is_empty()).collect::<HashSet<_>>().len()
    }

    /// How many rows fit it as a header.
    fn fitting(&self, body: &[SampleRow]) -> usize {
        body.iter().filter(|row| row.cells.len() >= self.filled && row.filled <= self.cells.len() + 1).count()
    }
}

fn has_row_names(header: &SampleRow, body: &[SampleRow]) -> bool {
    let longer: Vec<&SampleRow> = body.iter().filter(|row| row.cells.len() == header.cells.len() + 1).collect();
    let firsts: HashSet<&String> = longer.iter().map(|row| &row.cells[0]).collect();
    let starts_with_time = TimeName::of(&header.cells[0]) >= TimeName::Likely;
    longer.len() * 10 > body.len() * 9
        && longer.iter().any(|row| row.filled == row.cells.len())
        && firsts.len() == longer.len()
        && !firsts.iter().any(|first| cells::WrittenTime::parse(first.as_bytes()).is_some())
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
    ReadError::new(
        ErrorKind::Malformed,
        "found no header; say which line names the columns with --header-line, or give 0 if none does",
    )
}
