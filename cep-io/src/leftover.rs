//! Keeps what was read of an input and not taken, and lets a later reader go on from it.

use std::io;

use serde::de::IgnoredAny;

use crate::{
    bytes::{InputOrigin, Pipe},
    error::quoted,
    journal::Journal,
    position::Leftover,
    survey::ReadPlan,
};

/// A file is known by so many bytes after its header.
const OPENING_BYTES: usize = 1024;

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

/// Near enough for telling a header, whatever the separator.
fn cells(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|byte| b",;|\t\"".contains(byte)).map(<[u8]>::trim_ascii).filter(|cell| !cell.is_empty())
}

impl Leftover {
    /// With nothing unread so far. None if the format cannot be gone on with.
    pub fn of(origin: &InputOrigin, plan: &ReadPlan) -> io::Result<Option<Self>> {
        let Some(preamble) = plan.format.preamble() else { return Ok(None) };
        let mut opening = origin.opening(preamble + OPENING_BYTES)?;
        if origin.is_pipe() {
            // A stream that is played again may show one row at first.
            let rows = opening.get(preamble..).unwrap_or_default();
            let blank = rows.len() - rows.trim_ascii_start().len();
            let first = lines(&rows[blank..]).next().map_or(0, <[u8]>::len);
            opening.truncate(preamble + blank + first);
        }
        Ok(Some(Self { name: origin.name.clone(), opening, preamble, unread: Vec::new(), is_piped: origin.is_pipe() }))
    }

    fn header(&self) -> &[u8] {
        &self.opening[..self.preamble.min(self.opening.len())]
    }

    /// The header and the unread text.
    pub fn text(&self) -> Vec<u8> {
        let ends_line = self.header().ends_with(b"\n") || self.header().is_empty();
        [self.header(), if ends_line { b"" } else { b"\n" }, &self.unread].concat()
    }

    /// The same, without an unfinished line.
    pub fn whole_text(&self) -> Vec<u8> {
        self.with_unread(&self.unread[..self.whole_lines()]).text()
    }

    pub fn with_unread(&self, unread: &[u8]) -> Self {
        Self { unread: unread.to_vec(), ..self.clone() }
    }

    fn whole_lines(&self) -> usize {
        memchr::memrchr2(b'\n', b'\r', &self.unread).map_or(0, |end| end + 1)
    }

    fn is_read_again(&self, origin: &mut InputOrigin) -> io::Result<bool> {
        if let Some(pipe) = origin.pipe() {
            let is_open = |head: &[u8]| {
                !head.contains(&b'\n') || head.len() < self.opening.len() && self.opening.starts_with(head)
            };
            while is_open(pipe.gathered()) && pipe.gather(true)? {}
        }
        let has_row = self.opening.len() > self.preamble && self.opening.ends_with(b"\n");
        Ok((has_row || !self.is_piped) && origin.opening(self.opening.len())? == self.opening)
    }

    /// Whether a stream goes on where this one was left, rather than starting with a header or a whole record.
    fn is_continued_by(&self, pipe: &Pipe) -> bool {
        let (head, header) = (pipe.gathered(), self.header().trim_ascii());
        let first = lines(head).next().unwrap_or_default();
        let is_object =
            first.trim_ascii_start().starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(first).is_ok();
        let names: Vec<_> = lines(header).last().into_iter().flat_map(cells).collect();
        let names_columns =
            |line: &[u8]| 2 * cells(line).filter(|cell| names.contains(cell)).count() >= names.len().max(1);
        match head {
            [] => !pipe.has_ended(),
            _ if header.is_empty() => !is_object && !self.unread.is_empty(),
            _ if header.ends_with(b"[") => !head.trim_ascii_start().starts_with(header),
            _ => !is_object && !lines(head).take(lines(header).count() + 1).any(names_columns),
        }
    }
}

/// Finds a place for each leftover among new inputs. Gives those that must be read by themselves, before them.
pub fn resume(origins: &mut [InputOrigin], journal: &mut Journal) -> io::Result<Vec<InputOrigin>> {
    let mut alone = Vec::new();
    'leftovers: for mut leftover in std::mem::take(&mut journal.position.unfinished.leftovers) {
        for origin in &mut *origins {
            if leftover.is_read_again(origin)? {
                continue 'leftovers;
            }
            if let Some(pipe) = origin.pipe().filter(|pipe| leftover.is_piped && leftover.is_continued_by(pipe)) {
                pipe.prepend(&leftover.text());
                continue 'leftovers;
            }
        }
        if leftover.is_piped {
            let half = leftover.unread.split_off(leftover.whole_lines());
            let half = String::from_utf8_lossy(half.trim_ascii());
            let note = format!("the last run's ended inside a row, which is left out: {}", quoted(&half));
            journal.note(&leftover.name, (!half.is_empty()).then_some(note));
        }
        if !leftover.unread.trim_ascii().is_empty() {
            alone.push(InputOrigin::in_memory(&format!("the rest of {}", leftover.name), leftover.text(), None));
            // It stays until it has been read, and nothing can continue it any more.
            journal.position.unfinished.leftovers.push(Leftover { is_piped: false, ..leftover });
        }
    }
    Ok(alone)
}
