//! The distribution of a sum of rounded errors.

use super::{Chance, form::Form, law::rounded::Table};

/// How many products a convolution may take: about a millisecond.
const MAX_PRODUCTS: usize = 4_000_000;

impl Form {
    /// The least of its weights in size, if all its variables are rounded.
    fn least_whole_weight(&self) -> Option<f64> {
        let mut weights = self.0.iter().map(|(variable, weight)| variable.law.as_rounded().map(|_| weight.abs()));
        let first = weights.next()??;
        weights.try_fold(first, |least, weight| Some(least.min(weight?)))
    }

    /// How near to a bound it must be to meet it. That is 0 unless it is discrete, and can do so at all.
    ///
    /// Bands are open, so a bound is moved by this much to take in or leave out a tie.
    #[inline]
    pub fn tie(&self) -> f64 {
        self.least_whole_weight().map_or(0.0, |weight| 1e-6 * weight)
    }

    /// The distance between its values, if it is discrete and they are multiples of one weight.
    pub(super) fn spacing(&self) -> Option<f64> {
        let unit = self.least_whole_weight()?;
        self.0.iter().all(|(_, weight)| (weight / unit - (weight / unit).round()).abs() < 1e-9).then_some(unit)
    }

    /// The distribution of the sum of its first `count` parts, in units of its spacing.
    pub(super) fn convolution(&self, count: usize) -> Option<Table> {
        let (unit, mut products) = (self.spacing()?, 0);
        self.0[..count].iter().try_fold(Table { first: 0.0, chances: vec![1.0] }, |sum, (variable, weight)| {
            let table = variable.law.as_rounded()?.table()?;
            products += sum.chances.len() * table.chances.len();
            (products <= MAX_PRODUCTS).then(|| sum.plus((weight / unit).round(), table))?
        })
    }

    /// The chance that a sum of rounded variables is below `x`. The tables' ends give it an absolute error.
    pub(super) fn discrete_tails(&self, x: f64) -> Option<Chance> {
        let (unit, (last, weight)) = (self.spacing()?, self.0.last()?);
        let (mut least, mut most) = (0.0, 0.0);
        for (variable, weight) in &self.0 {
            let table = variable.law.as_rounded()?.table()?;
            let [a, b] = [0, table.chances.len() - 1].map(|step| weight * (table.first + step as f64));
            (least, most) = (least + a.min(b), most + a.max(b));
        }
        if x < least || x > most {
            return Some(Chance::CERTAIN.negated_if(x < least));
        }
        let given = |sum: f64| last.law.tails((x - unit * sum) / weight).negated_if(*weight < 0.0);
        let others = self.convolution(self.0.len() - 1)?;
        Some(others.outcomes().fold(Chance::NOTHING, |all, (sum, chance)| all.plus(chance, given(sum))))
    }
}
