//! Splits many lines of JSON at once, so that they can be parsed by column, while they differ only in their values.

use crate::{
    cells::CellForm,
    json_tokens::{literal, string},
};

const WORD: usize = size_of::<u64>();

/// What stands between the values of one line.
pub struct LineShape {
    /// Each with the text before it.
    slots: Vec<(Gap, CellForm, Option<usize>)>,
    /// After the last value, with the line end.
    end: Gap,
}

/// Text that is compared a word at a time: each word, and the mask of its bytes that count.
struct Gap {
    words: Vec<(u64, u64)>,
    len: usize,
}

impl Gap {
    fn new(text: &[u8]) -> Self {
        let word = |bytes: &[u8]| {
            let word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
            (word, u64::MAX >> (8 * (WORD - bytes.len())))
        };
        Self { words: text.chunks(WORD).map(word).collect(), len: text.len() }
    }

    #[inline(always)]
    fn pass(&self, bytes: &[u8], at: usize) -> Option<usize> {
        for (index, &(word, mask)) in self.words.iter().enumerate() {
            (u64::from_le_bytes(*bytes.get(at + index * WORD..)?.first_chunk()?) & mask == word).then_some(())?;
        }
        Some(at + self.len)
    }
}

impl LineShape {
    /// From a line with its end, and where its values are and which field each is. A line with an array has none.
    pub fn of(line: &[u8], values: &[(usize, usize, Option<usize>)]) -> Option<Self> {
        let (mut slots, mut from) = (Vec::new(), 0);
        for &(start, end, place) in values {
            let form = if line[start] == b'"' {
                CellForm::Text
            } else {
                (line[start] != b'[').then_some(CellForm::Literal)?
            };
            slots.push((Gap::new(&line[from..start]), form, place));
            from = end;
        }
        Some(Self { slots, end: Gap::new(&line[from..]) })
    }

    /// The form of each field that its lines have.
    pub fn forms(&self) -> impl Iterator<Item = (usize, CellForm)> {
        self.slots.iter().filter_map(|&(_, form, place)| Some((place?, form)))
    }

    /// Returns the end of the line that starts `at`, if it has this shape. Each field's start and one past its end go
    /// to `places`, which starts out as empty cells.
    #[inline(always)]
    pub fn split(&self, bytes: &[u8], mut at: usize, places: &mut [u32]) -> Option<usize> {
        for (gap, form, place) in &self.slots {
            let start = gap.pass(bytes, at)?;
            let cell = match (*bytes.get(start)?, form) {
                (b'"', CellForm::Text) => {
                    let (end, is_odd) = string(bytes, start)?;
                    // An empty cell is a missing one, and a line end would mean that the string is not closed.
                    let is_refused = if place.is_some() {
                        is_odd || end == start + 2
                    } else {
                        is_odd && memchr::memchr2(b'\n', b'\r', &bytes[start..end]).is_some()
                    };
                    at = (!is_refused).then_some(end)?;
                    [start + 1, end]
                }
                (b'n', _) => {
                    at = bytes[start..].starts_with(b"null").then_some(start + 4)?;
                    [start, start + 1]
                }
                (_, CellForm::Literal) => {
                    at = literal(bytes, start)?;
                    [start, at + 1]
                }
                _ => return None,
            };
            if let Some(place) = place {
                places[2 * place..][..2].copy_from_slice(&cell.map(|offset| offset as u32));
            }
        }
        // A cell is read by the word.
        self.end.pass(bytes, at).filter(|end| end + WORD <= bytes.len())
    }
}
