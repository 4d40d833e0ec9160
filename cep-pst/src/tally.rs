//! Counts of forecasts by what they said and by what then happened.

use serde::{Deserialize, Serialize};

use crate::{Goal, version_1::added};

/// Forecasts are tallied by whole percent of probability,
const PERCENTS: usize = 100;
/// and for their ranking by their odds: sixteen steps to each doubling, from 2⁻¹⁶ to 2¹⁶.
const RANKS: usize = 512;

/// Indexed by whether a forecast was positive, then by whether a match came.
pub(crate) type Counts = [[u64; 2]; 2];

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub confusion: Counts,
    pub unscored: u64,
    pub squared_error: f64,
    /// Matches that came within `eta`, in events and in time.
    pub covered: [u64; 2],
    /// Ten rows of ten, since serde stops at arrays of 32.
    pub bins: [[Bin; 10]; 10],
    /// Of the forecaster that says "the same as before".
    #[serde(deserialize_with = "added")]
    pub baseline: Counts,
    /// The wrong and the right ones.
    #[serde(deserialize_with = "added")]
    pub alerts: [u64; 2],
    /// Misses and hits, lowest odds first. Empty while there are none.
    #[serde(deserialize_with = "added")]
    pub ranks: Vec<[u64; 2]>,
}

/// What a forecast said beside its probability.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Marks {
    pub is_alert: bool,
    /// Whether it is an alert, or follows one with no negative forecast between.
    pub is_announced: bool,
    /// Whether its key had matched within the horizon before it.
    pub follows_match: bool,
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

pub(crate) fn ratio(numerator: f64, denominator: f64) -> Option<f64> {
    (denominator > 0.0).then(|| numerator / denominator)
}

/// The mean, over the hits, of the precision at each one's probability. It takes each probability's count and hits, highest first.
pub(crate) fn average_precision(groups: impl Iterator<Item = [f64; 2]>) -> Option<f64> {
    let (mut count, mut hits, mut sum) = (0.0, 0.0, 0.0);
    for [more, more_hits] in groups.filter(|&[count, _]| count > 0.0) {
        (count, hits) = (count + more, hits + more_hits);
        sum += more_hits * hits / count;
    }
    ratio(sum, hits)
}

#[inline]
fn count(counter: &mut u64, more: u64) {
    *counter = counter.wrapping_add(more);
}

impl Tally {
    #[inline]
    pub fn add(&mut self, probability: f64, is_positive: bool, marks: Marks, is_hit: bool) {
        let outcome = usize::from(is_hit);
        count(&mut self.confusion[usize::from(is_positive)][outcome], 1);
        count(&mut self.baseline[usize::from(marks.follows_match)][outcome], 1);
        count(&mut self.alerts[outcome], marks.is_alert.into());
        self.squared_error += (probability - f64::from(is_hit)).powi(2);
        let percent = ((probability * PERCENTS as f64) as u8 as usize).min(PERCENTS - 1);
        self.bins.as_flattened_mut()[percent].merge(&Bin {
            count: 1,
            hits: is_hit.into(),
            probability_sum: probability,
        });

        // The exponent and the first four bits of a float are its logarithm, roughly.
        let odds = (probability as f32 / (1.0 - probability) as f32).to_bits() >> 19;
        let rank = (odds as usize).saturating_sub((127 - 16) << 4).min(RANKS - 1);
        if self.ranks.len() != RANKS {
            self.ranks.resize(RANKS, [0; 2]);
        }
        count(&mut self.ranks[rank][outcome], 1);
    }

    pub fn merge(&mut self, other: &Self) {
        self.ranks.resize(self.ranks.len().max(other.ranks.len()), [0; 2]);
        for (own, others) in [
            (self.confusion.as_flattened_mut(), other.confusion.as_flattened()),
            (self.baseline.as_flattened_mut(), other.baseline.as_flattened()),
            (self.ranks.as_flattened_mut(), other.ranks.as_flattened()),
            (&mut self.covered, &other.covered),
            (&mut self.alerts, &other.alerts),
        ] {
            own.iter_mut().zip(others).for_each(|(counter, &more)| count(counter, more));
        }
        count(&mut self.unscored, other.unscored);
        self.squared_error += other.squared_error;
        self.bins.as_flattened_mut().iter_mut().zip(other.bins.as_flattened()).for_each(|(bin, more)| bin.merge(more));
    }
}

impl From<Counts> for Confusion {
    fn from([[tn, fn_], [fp, tp]]: Counts) -> Self {
        Self { tp: tp as f64, fp: fp as f64, tn: tn as f64, fn_: fn_ as f64 }
    }
}

impl Confusion {
    pub fn mcc(self) -> Option<f64> {
        let Self { tp, fp, tn, fn_ } = self;
        ratio(tp * tn - fp * fn_, ((tp + fp) * (tp + fn_) * (tn + fp) * (tn + fn_)).sqrt())
    }

    pub fn precision(self) -> Option<f64> {
        ratio(self.tp, self.tp + self.fp)
    }

    pub fn recall(self) -> Option<f64> {
        ratio(self.tp, self.tp + self.fn_)
    }

    pub fn f1(self) -> Option<f64> {
        ratio(2.0 * self.tp, 2.0 * self.tp + self.fp + self.fn_)
    }

    pub fn value(self, goal: Goal) -> Option<f64> {
        let subject_to = |gain: f64, had: f64, needed: f64| if had >= needed { gain } else { had - needed };
        match goal {
            Goal::Mcc => self.mcc(),
            Goal::F1 => self.f1(),
            Goal::Precision(needed) => Some(subject_to(self.recall()?, self.precision().unwrap_or(0.0), needed)),
            Goal::Recall(needed) => Some(subject_to(self.precision().unwrap_or(0.0), self.recall()?, needed)),
            Goal::Cost { miss, false_alarm } => {
                let of_constant = (miss * (self.tp + self.fn_)).min(false_alarm * (self.fp + self.tn));
                Some(1.0 - ratio(miss * self.fn_ + false_alarm * self.fp, of_constant)?)
            }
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

    pub(crate) fn sum<'a>(bins: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        bins.into_iter().for_each(|bin| sum.merge(bin));
        sum
    }

    /// How many more matches the probabilities promised than came.
    pub(crate) fn excess(&self) -> f64 {
        self.probability_sum - self.hits as f64
    }

    #[inline]
    fn merge(&mut self, other: &Self) {
        count(&mut self.count, other.count);
        count(&mut self.hits, other.hits);
        self.probability_sum += other.probability_sum;
    }
}
