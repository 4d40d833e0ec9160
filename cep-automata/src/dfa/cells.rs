//! Splits the values of a term into cells, within each of which its comparisons with constants all agree.

use std::cmp::Ordering;

use cep_core::{Kind, Value, expr::Comparison};

/// The most constants that one term tells apart; they leave room for the gaps in a [`CellSet`].
const MAX_CONSTANTS: usize = 120;

/// The cell of the missing value.
pub(super) const MISSING: usize = 0;
/// The cell of `false`.
pub(super) const FALSE: usize = 1;
/// The cell of `true`.
pub(super) const TRUE: usize = 2;
/// The cell of the values that no constant can be compared with.
const UNLIKE: usize = 3;

/// Some of a term's cells. Bits past its last cell stand for more values like those of [`UNLIKE`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct CellSet([u64; 6]);

impl CellSet {
    pub const NONE: Self = Self([0; 6]);
    pub const ALL: Self = Self([u64::MAX; 6]);

    pub fn of(cells: impl IntoIterator<Item = usize>) -> Self {
        let mut set = Self::NONE;
        cells.into_iter().for_each(|cell| set.0[cell / 64] |= 1 << (cell % 64));
        set
    }

    pub fn complement(self) -> Self {
        Self(self.0.map(|word| !word))
    }

    pub fn intersection(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }

    pub fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

/// The constants that one term is compared with, as one ascending line for each comparable family.
///
/// A line of `n` constants has `3n + 1` cells: each constant, what is ordered as it without being equal to it (as
/// `"007"` is to 7), and the gaps around them. A gap is never taken to be empty, so whole numbers are pruned as reals.
#[derive(Debug, Default)]
pub(super) struct Cells {
    lines: Vec<Vec<Value>>,
    /// One bit for each of the ways in which the comparisons read a value.
    readings: u8,
}

// A numeral in text is on the line of numbers and on that of texts. Cells are disjoint only while one of these is used.
const AS_NUMBER: u8 = 1;
const AS_NUMERAL: u8 = 2;
const AS_ORDERED_TEXT: u8 = 4;

fn readings(comparison: Comparison, constant: &Value) -> u8 {
    let (is_text, is_number) = (constant.as_str().is_some(), constant.number().is_some());
    // One number equals both `"9.5"` and `"9.50"`.
    let is_padded = constant.equal_number().is_some_and(|number| number.spelling() != constant.spelling());
    (AS_NUMBER * u8::from(is_number && !is_text || is_padded))
        | (AS_NUMERAL * u8::from(is_number && is_text))
        | (AS_ORDERED_TEXT * u8::from(is_text && !comparison.is_equality()))
}

fn are_on_one_line(a: &Value, b: &Value) -> bool {
    a.as_str().is_some() == b.as_str().is_some() && a.compare(b).is_some()
}

impl Cells {
    /// Gives a constant its own cell, if there is room and it has one order with all other values.
    pub fn add(&mut self, comparison: Comparison, constant: &Value) {
        // A time equals every text that spells it, and those texts differ from each other.
        let is_ordinary = !constant.is_missing() && constant.as_time().is_none() && constant.as_bool().is_none();
        self.readings |= readings(comparison, constant) * u8::from(is_ordinary);
        if !is_ordinary || self.lines.iter().map(Vec::len).sum::<usize>() == MAX_CONSTANTS {
            return;
        }
        match self.lines.iter_mut().find(|line| are_on_one_line(&line[0], constant)) {
            Some(line) => {
                if let Err(place) = search(line, constant) {
                    line.insert(place, constant.clone());
                }
            }
            None => self.lines.push(vec![constant.clone()]),
        }
    }

    /// Takes it that no text is a number.
    pub fn rule_out_numerals(&mut self) {
        self.readings = 0;
    }

    /// The cells in which `term comparison constant` has this truth value, if the constant has a cell.
    pub fn satisfying(&self, comparison: Comparison, constant: &Value, truth: bool) -> Option<CellSet> {
        if constant.as_str().is_some() && readings(comparison, constant) != 0 && self.readings.count_ones() > 1 {
            return None;
        }
        let (line, own) = self.locate(constant)?;
        // For anything but a number, the cell after its own is just more of the gap.
        let ties = self.readings != 0 && !comparison.is_equality() && constant.kind().is_some_and(Kind::is_number);
        let order = |cell: usize| if ties && cell == own + 1 { Ordering::Equal } else { cell.cmp(&own) };
        let alike = CellSet::of(line.clone().filter(|&cell| comparison.accepts(order(cell)) == truth));
        let unlike = CellSet::of(line.chain([MISSING])).complement();
        Some(if comparison.of_unlike_kinds() == Some(truth) { alike.union(unlike) } else { alike })
    }

    /// The cells of a constant's line, and its own.
    fn locate(&self, constant: &Value) -> Option<(std::ops::Range<usize>, usize)> {
        if let Some(truth) = constant.as_bool() {
            return Some((FALSE..TRUE + 1, if truth { TRUE } else { FALSE }));
        }
        let mut start = UNLIKE + 1;
        for line in &self.lines {
            let end = start + 3 * line.len() + 1;
            if are_on_one_line(&line[0], constant) {
                return Some((start..end, start + 3 * search(line, constant).ok()? + 1));
            }
            start = end;
        }
        None
    }
}

fn search(line: &[Value], constant: &Value) -> Result<usize, usize> {
    line.binary_search_by(|known| known.total_cmp(constant))
}
