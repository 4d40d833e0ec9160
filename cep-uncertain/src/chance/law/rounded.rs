//! The error of an `int`, which is a discrete variable, and tables of its chances.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::{ErrorLaw, Law};
use crate::chance::Chance;

/// The share of a sum over values that those left out of it may have.
pub const TAIL: f64 = 1e-9;
/// The normal score at which a table ends, and the chance of being past it.
const REACH: (f64, f64) = (8.5, 1e-17);
/// How many values a table or a sum may have.
const MAX_VALUES: usize = 50_000;

/// The nearest whole number to an error.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Rounded {
    error: ErrorLaw,
    #[serde(skip)]
    table: OnceLock<Option<Table>>,
}

/// The chances of consecutive whole numbers.
#[derive(Clone, Debug)]
pub(crate) struct Table {
    pub first: f64,
    pub chances: Vec<f64>,
}

impl ErrorLaw {
    /// The error of a reading whose true value is whole, as the reading is.
    pub fn rounded(self) -> Self {
        if self.scale == 0.0 {
            return Self { offset: self.offset.round(), ..self };
        }
        Self { offset: 0.0, scale: 1.0, law: Law::Rounded(Rounded { error: self, table: OnceLock::new() }.into()) }
    }
}

impl Rounded {
    /// That of the unrounded variable.
    pub fn law(&self) -> &Law {
        &self.error.law
    }

    /// The value that goes with one of the unrounded variable.
    pub fn of(&self, value: impl FnOnce(&Law) -> f64) -> f64 {
        (self.error.offset + self.error.scale * value(&self.error.law)).round()
    }

    /// The chance of being below `x`.
    pub fn tails(&self, x: f64) -> Chance {
        self.error.law.tails((x.ceil() - 0.5 - self.error.offset) / self.error.scale)
    }

    fn chance_of(&self, value: f64) -> f64 {
        Chance::between(self.tails(value), self.tails(value + 1.0)).yes
    }

    /// None if too many values are likely.
    pub fn table(&self) -> Option<&Table> {
        let make = || {
            let [first, last] = [-REACH.0, REACH.0].map(|z| self.of(|law| law.at_score(z)));
            let count = Some(last - first).filter(|count| (0.0..MAX_VALUES as f64).contains(count))? as u32;
            Some(Table { first, chances: (0..=count).map(|step| self.chance_of(first + f64::from(step))).collect() })
        };
        self.table.get_or_init(make).as_ref()
    }

    /// About how many values a mean over it visits.
    pub fn count(&self) -> usize {
        (1.0 + self.of(|law| law.at_score(6.0)) - self.of(|law| law.at_score(-6.0))) as usize
    }

    /// The mean, over its values from `low` to `high`, of a chance that is 0 outside of those. It works outwards
    /// from the median, for as long as the rest could matter to either outcome.
    pub fn expectation(
        &self,
        (low, high): (f64, f64),
        mut chance_at: impl FnMut(f64) -> Option<Chance>,
    ) -> Option<Chance> {
        let median = (self.count() < MAX_VALUES).then(|| self.of(|law| law.at_score(0.0)))?;
        // The values from `start` up to `end` are done. Each comes with the chance of being below it.
        let at = |value: f64| (value, self.tails(value));
        let (mut start, mut end, mut sum) = (at(median), at(median), Chance::NOTHING);
        for _ in 0..MAX_VALUES {
            if start.1.yes + end.1.no <= TAIL * sum.yes.min(sum.no) {
                return Some(sum);
            }
            let (from, to);
            if start.1.yes > end.1.no {
                (from, to) = (at(start.0 - 1.0), start);
                start = from;
            } else {
                (from, to) = (end, at(end.0 + 1.0));
                end = to;
            }
            let case = if low < from.0 && from.0 < high { chance_at(from.0)? } else { Chance::IMPOSSIBLE };
            sum = sum.plus(Chance::between(from.1, to.1).yes, case);
        }
        None
    }
}

impl Table {
    /// Each value and its chance.
    pub fn outcomes(&self) -> impl Iterator<Item = (f64, f64)> {
        (0_u32..).map(|step| self.first + f64::from(step)).zip(self.chances.iter().copied())
    }

    /// That of `self + factor * other`, for a whole factor.
    pub fn plus(&self, factor: f64, other: &Self) -> Option<Self> {
        let (stride, last) = (factor.abs() as usize, other.chances.len() - 1);
        let len = Some(stride.saturating_mul(last).saturating_add(self.chances.len())).filter(|&it| it < MAX_VALUES)?;
        let mut chances = vec![0.0; len];
        for (index, weight) in other.chances.iter().enumerate() {
            let shifted = &mut chances[stride * if factor < 0.0 { last - index } else { index }..];
            shifted.iter_mut().zip(&self.chances).for_each(|(sum, chance)| *sum += weight * chance);
        }
        // Without its far ends, the table of a long sum grows only as the square root.
        let matters = |chance: &f64| *chance > REACH.1 * 1e-3;
        let (start, end) = (chances.iter().position(matters)?, chances.iter().rposition(matters)?);
        let least = factor * other.first + factor.min(0.0) * last as f64;
        Some(Self { first: self.first + least + start as f64, chances: chances[start..=end].into() })
    }
}
