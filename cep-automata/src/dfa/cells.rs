//! Splits the values of a term into cells, within each of which its comparisons with constants all agree.

use std::cmp::Ordering;

use cep_core::{Value, expr::Comparison};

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
pub(super) struct CellSet([u64; 4]);

impl CellSet {
    pub const NONE: Self = Self([0; 4]);
    pub const ALL: Self = Self([u64::MAX; 4]);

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
/// A line of `n` constants has `2n + 1` cells: each constant, and the gaps around them. A gap is never
/// taken to be empty, so whole numbers are pruned as reals.
#[derive(Debug, Default)]
pub(super) struct Cells {
    lines: Vec<Vec<Value>>,
}

impl Cells {
    /// Gives a constant its own cell, if there is room and it has one order with all other values.
    pub fn add(&mut self, constant: &Value) {
        // A time equals every text that spells it, and those texts differ from each other.
        let is_ordinary = !constant.is_missing() && constant.as_time().is_none() && constant.as_bool().is_none();
        if !is_ordinary || self.lines.iter().map(Vec::len).sum::<usize>() == MAX_CONSTANTS {
            return;
        }
        match self.lines.iter_mut().find(|line| line[0].compare(constant).is_some()) {
            Some(line) => {
                if let Err(place) = search(line, constant) {
                    line.insert(place, constant.clone());
                }
            }
            None => self.lines.push(vec![constant.clone()]),
        }
    }

    /// The cells in which `term comparison constant` has this truth value, if the constant has a cell.
    pub fn satisfying(&self, comparison: Comparison, constant: &Value, truth: bool) -> Option<CellSet> {
        let (line, own) = self.locate(constant)?;
        let alike = CellSet::of(line.clone().filter(|cell| comparison.accepts(cell.cmp(&own)) == truth));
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
            let end = start + 2 * line.len() + 1;
            if line[0].compare(constant).is_some() {
                return Some((start..end, start + 2 * search(line, constant).ok()? + 1));
            }
            start = end;
        }
        None
    }
}

fn search(line: &[Value], constant: &Value) -> Result<usize, usize> {
    line.binary_search_by(|known| known.compare(constant).unwrap_or(Ordering::Less))
}
