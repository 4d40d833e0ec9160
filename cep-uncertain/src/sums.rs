//! Probabilities that were rounded when they were written, and so need not sum to exactly 1.

/// However many and coarse they are, their sum may be off by no more than pgmpy allows.
const MAX_ROUNDING: f64 = 0.01;

/// Whether rounding explains how far their sum is from 1: half a unit for each, in the last of two to four places.
pub(crate) fn sums_to_one(row: &[f64]) -> bool {
    let ends_at = |unit: &f64| row.iter().all(|value| (value / unit - (value / unit).round()).abs() < 1e-9);
    // Only ties in every number reach the bound, so `0.7, 0.29` is taken for a slip.
    let half_unit = [1e-2, 1e-3].into_iter().find(ends_at).map_or(0.5e-4, |unit| 0.499 * unit);
    (row.iter().sum::<f64>() - 1.0).abs() <= (half_unit * row.len() as f64).min(MAX_ROUNDING) + 1e-12
}
