//! How good forecasts were: the confusion matrix, the Brier score, calibration and the coverage of `eta`.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    Goal,
    eta::{Eta, ObservedWait},
};

/// Forecasts are tallied by whole percent of probability.
const BINS: usize = 100;

/// The record of some forecasts against what then happened. A measure that would divide by zero is `None`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// Indexed by whether the forecast was positive, then by whether a match came.
    confusion: [[u64; 2]; 2],
    unscored: u64,
    squared_error: f64,
    /// Matches that came within `eta`, in events and in time.
    covered: [u64; 2],
    /// Ten rows of ten, since serde stops at arrays of 32.
    bins: Box<[[Bin; 10]; 10]>,
}

/// The forecasts whose probabilities fell in one range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bin {
    count: u64,
    hits: u64,
    probability_sum: f64,
}

/// A confusion matrix, whose counts may be expectations.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Confusion {
    pub tp: f64,
    pub fp: f64,
    pub tn: f64,
    pub fn_: f64,
}

fn ratio(numerator: f64, denominator: f64) -> Option<f64> {
    (denominator > 0.0).then(|| numerator / denominator)
}

impl Confusion {
    fn mcc(self) -> Option<f64> {
        let Self { tp, fp, tn, fn_ } = self;
        ratio(tp * tn - fp * fn_, ((tp + fp) * (tp + fn_) * (tn + fp) * (tn + fn_)).sqrt())
    }

    fn precision(self) -> Option<f64> {
        ratio(self.tp, self.tp + self.fp)
    }

    fn recall(self) -> Option<f64> {
        ratio(self.tp, self.tp + self.fn_)
    }

    fn f1(self) -> Option<f64> {
        ratio(2.0 * self.tp, 2.0 * self.tp + self.fp + self.fn_)
    }

    pub fn value(self, goal: Goal) -> Option<f64> {
        let subject_to = |gain: f64, had: f64, needed: f64| if had >= needed { gain } else { had - needed };
        match goal {
            Goal::Mcc => self.mcc(),
            Goal::F1 => self.f1(),
            Goal::Precision(needed) => Some(subject_to(self.recall()?, self.precision().unwrap_or(0.0), needed)),
            Goal::Recall(needed) => Some(subject_to(self.precision().unwrap_or(0.0), self.recall()?, needed)),
        }
    }
}

impl Bin {
    /// How many forecasts there were.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// How many of them a match followed.
    pub fn hits(&self) -> u64 {
        self.hits
    }

    /// Their mean probability.
    pub fn probability(&self) -> Option<f64> {
        ratio(self.probability_sum, self.count as f64)
    }

    /// The share of them that a match followed.
    pub fn frequency(&self) -> Option<f64> {
        ratio(self.hits as f64, self.count as f64)
    }

    #[inline]
    fn merge(&mut self, other: &Self) {
        self.count = self.count.wrapping_add(other.count);
        self.hits = self.hits.wrapping_add(other.hits);
        self.probability_sum += other.probability_sum;
    }
}

impl fmt::Debug for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Score").field("tp", &self.tp()).field("fp", &self.fp()).field("tn", &self.tn()))
            .field("fn", &self.fn_())
            .field("unscored", &self.unscored)
            .field("brier", &self.brier())
            .finish_non_exhaustive()
    }
}

impl fmt::Display for Score {
    /// As in `MCC 0.83, precision 0.88, recall 0.81`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [mcc, precision, recall] = [self.mcc(), self.precision(), self.recall()]
            .map(|measure| measure.map_or("none".to_owned(), |measure| format!("{measure:.2}")));
        write!(f, "MCC {mcc}, precision {precision}, recall {recall}")
    }
}

impl Score {
    /// Positive forecasts that a match followed.
    pub fn tp(&self) -> u64 {
        self.confusion[1][1]
    }

    /// Positive forecasts that no match followed.
    pub fn fp(&self) -> u64 {
        self.confusion[1][0]
    }

    /// Negative forecasts that no match followed.
    pub fn tn(&self) -> u64 {
        self.confusion[0][0]
    }

    /// Negative forecasts that a match followed.
    pub fn fn_(&self) -> u64 {
        self.confusion[0][1]
    }

    /// Forecasts that are still open.
    pub fn unscored(&self) -> u64 {
        self.unscored
    }

    /// Forecasts that are known to be right or wrong.
    pub fn scored(&self) -> u64 {
        self.hits().saturating_add(self.fp()).saturating_add(self.tn())
    }

    /// Forecasts that a match followed, whether they were positive or not.
    pub fn hits(&self) -> u64 {
        self.tp().saturating_add(self.fn_())
    }

    /// The Matthews correlation coefficient: 1 is perfect, and 0 no better than chance.
    pub fn mcc(&self) -> Option<f64> {
        self.matrix().mcc()
    }

    /// The share of positive forecasts that a match followed.
    pub fn precision(&self) -> Option<f64> {
        self.matrix().precision()
    }

    /// The share of positive forecasts among those that a match followed.
    pub fn recall(&self) -> Option<f64> {
        self.matrix().recall()
    }

    /// The harmonic mean of precision and recall.
    pub fn f1(&self) -> Option<f64> {
        self.matrix().f1()
    }

    /// The measure that `goal` maximises. It is negative, by the shortfall, if a required precision or recall is missed.
    pub fn value(&self, goal: Goal) -> Option<f64> {
        self.matrix().value(goal)
    }

    /// The mean squared error of the probabilities.
    pub fn brier(&self) -> Option<f64> {
        ratio(self.squared_error, self.scored() as f64)
    }

    /// How much of the Brier score of always forecasting the overall rate of matches is saved: 1 is perfect.
    pub fn brier_skill(&self) -> Option<f64> {
        let rate = ratio(self.hits() as f64, self.scored() as f64)?;
        Some(1.0 - ratio(self.brier()?, rate * (1.0 - rate))?)
    }

    /// The forecasts in ten equal ranges of probability, lowest first.
    pub fn deciles(&self) -> [Bin; 10] {
        self.bins.map(|row| {
            let mut decile = Bin::default();
            row.iter().for_each(|bin| decile.merge(bin));
            decile
        })
    }

    /// The forecasts in a hundred equal ranges of probability, lowest first.
    pub fn percents(&self) -> &[Bin] {
        self.bins.as_flattened()
    }

    /// The mean gap between probability and frequency over the [`deciles`](Self::deciles) that start at `from` or
    /// above, weighted by their sizes.
    pub fn calibration_error(&self, from: f64) -> Option<f64> {
        let deciles = self.deciles();
        let counted = || deciles.iter().skip((from * 10.0).ceil() as usize);
        let gaps = counted().map(|bin| (bin.probability_sum - bin.hits as f64).abs()).sum();
        ratio(gaps, counted().map(|bin| bin.count as f64).sum())
    }

    /// Of the forecasts that a match followed, the share whose [`Eta::events`] held the wait.
    pub fn eta_coverage_events(&self) -> Option<f64> {
        ratio(self.covered[0] as f64, self.hits() as f64)
    }

    /// Of the forecasts that a match followed, the share whose [`Eta::time`] held the wait.
    pub fn eta_coverage_time(&self) -> Option<f64> {
        ratio(self.covered[1] as f64, self.hits() as f64)
    }

    /// Adds the forecasts of another score.
    pub fn merge(&mut self, other: &Self) {
        let own = self.confusion.as_flattened_mut().iter_mut().chain(&mut self.covered).chain([&mut self.unscored]);
        let others = other.confusion.as_flattened().iter().chain(&other.covered).chain([&other.unscored]);
        own.zip(others).for_each(|(count, more)| *count = count.wrapping_add(*more));
        self.squared_error += other.squared_error;
        self.bins.as_flattened_mut().iter_mut().zip(other.percents()).for_each(|(bin, more)| bin.merge(more));
    }

    /// Counts `count` alike forecasts, of which a match followed `hits`.
    #[inline]
    pub(crate) fn add(&mut self, probability: f64, is_positive: bool, count: u64, hits: u64) {
        let misses = count - hits;
        let [wrong, right] = &mut self.confusion[usize::from(is_positive)];
        (*wrong, *right) = (wrong.wrapping_add(misses), right.wrapping_add(hits));
        self.squared_error += misses as f64 * probability.powi(2) + hits as f64 * (1.0 - probability).powi(2);
        let bin = ((probability * BINS as f64) as u8 as usize).min(BINS - 1);
        self.bins.as_flattened_mut()[bin].merge(&Bin { count, hits, probability_sum: probability * count as f64 });
    }

    /// Counts a wait against the interval that was given for it.
    pub(crate) fn add_wait(&mut self, eta: &Eta, wait: ObservedWait) {
        let held = [eta.events().contains(&wait.events), eta.time().contains(&wait.time)];
        self.covered.iter_mut().zip(held).for_each(|(count, held)| *count = count.wrapping_add(u64::from(held)));
    }

    pub(crate) fn add_unscored(&mut self, count: usize) {
        self.unscored = self.unscored.wrapping_add(count as u64);
    }

    fn matrix(&self) -> Confusion {
        Confusion { tp: self.tp() as f64, fp: self.fp() as f64, tn: self.tn() as f64, fn_: self.fn_() as f64 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn close(actual: Option<f64>, expected: f64) -> bool {
        actual.is_some_and(|actual| (actual - expected).abs() < 1e-12)
    }

    fn worked() -> Score {
        let mut score = Score::default();
        score.add(0.75, true, 10, 6);
        score.add(0.05, false, 90, 2);
        score
    }

    #[test]
    fn measures_follow_their_definitions() {
        let score = worked();
        assert_eq!([score.tp(), score.fp(), score.tn(), score.fn_()], [6, 4, 88, 2]);
        // The paper's formula (1), from precision, recall, specificity and negative predictive value.
        let rates: [f64; 4] = [0.6, 0.75, 88.0 / 92.0, 88.0 / 90.0];
        let mcc = rates.iter().product::<f64>().sqrt() - rates.iter().map(|rate| 1.0 - rate).product::<f64>().sqrt();
        assert!(close(score.mcc(), mcc));
        assert!(close(score.f1(), 2.0 / 3.0));
        assert!(close(score.brier(), 0.0465));
        assert!(close(score.brier_skill(), 1.0 - 0.0465 / (0.08 * 0.92)));
        assert!(close(score.calibration_error(0.0), 0.04));
        assert!(close(score.calibration_error(0.1), 0.15));
    }

    #[test]
    fn a_missed_requirement_is_worth_less_than_any_met_one() {
        assert!(close(worked().value(Goal::Precision(0.5)), 0.75));
        assert!(close(worked().value(Goal::Precision(0.9)), -0.3));
        assert!(close(worked().value(Goal::Recall(0.75)), 0.6));
    }

    #[test]
    fn undefined_measures_are_none() {
        let mut score = Score::default();
        assert_eq!(score.brier(), None);
        score.add(0.0, false, 10, 0);
        assert_eq!([score.mcc(), score.precision(), score.recall(), score.brier_skill()], [None; 4]);
        assert_eq!(score.to_string(), "MCC none, precision none, recall none");
        assert_eq!(worked().to_string(), "MCC 0.64, precision 0.60, recall 0.75");
    }
}
