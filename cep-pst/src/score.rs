//! How good forecasts were: as answers, as probabilities, and as the alerts that an operator lives with.

use std::{collections::BTreeMap, fmt};

use cep_core::{Span, Time};
use serde::{Deserialize, Serialize};

use crate::{
    Goal,
    eta::{Eta, ObservedWait},
    tally::{Bin, Confusion, Counts, Marks, Tally, average_precision, ratio},
    version_1::added,
};

/// Open forecasts are too many to leave out once they are this many, and this share of all or of the positive ones.
const MANY_OPEN: (f64, f64) = (20.0, 0.05);

/// The record of some forecasts against what then happened. A measure that would divide by zero is `None`.
///
/// The counts are of settled forecasts, and so are the measures unless it [counts open ones](Self::counts_open).
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Score {
    settled: Box<Tally>,
    /// The forecasts that are still open, as if no match followed them.
    #[serde(deserialize_with = "added")]
    open: Option<Box<Tally>>,
    /// The incidents by how long before each it was warned of; `None` is not at all.
    #[serde(deserialize_with = "added")]
    incidents: BTreeMap<Option<Span>, u64>,
    #[serde(deserialize_with = "added")]
    incidents_unscored: u64,
    /// When the first and the last forecast were made.
    #[serde(deserialize_with = "added")]
    times: Option<[Time; 2]>,
}

impl fmt::Debug for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Score").field("tp", &self.tp()).field("fp", &self.fp()).field("tn", &self.tn()))
            .field("fn", &self.fn_())
            .field("unscored", &self.unscored())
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
        self.settled.confusion[1][1]
    }

    /// Positive forecasts that no match followed.
    pub fn fp(&self) -> u64 {
        self.settled.confusion[1][0]
    }

    /// Negative forecasts that no match followed.
    pub fn tn(&self) -> u64 {
        self.settled.confusion[0][0]
    }

    /// Negative forecasts that a match followed.
    pub fn fn_(&self) -> u64 {
        self.settled.confusion[0][1]
    }

    /// Forecasts that are still open.
    pub fn unscored(&self) -> u64 {
        self.settled.unscored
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
        self.worse(|tally| tally.confusion, Confusion::mcc)
    }

    /// The share of positive forecasts that a match followed.
    pub fn precision(&self) -> Option<f64> {
        self.worse(|tally| tally.confusion, Confusion::precision)
    }

    /// The share of positive forecasts among those that a match followed.
    pub fn recall(&self) -> Option<f64> {
        Confusion::from(self.settled.confusion).recall()
    }

    /// The harmonic mean of precision and recall.
    pub fn f1(&self) -> Option<f64> {
        self.worse(|tally| tally.confusion, Confusion::f1)
    }

    /// The measure that `goal` maximises. It is negative, by the shortfall, if a required precision or recall is missed.
    pub fn value(&self, goal: Goal) -> Option<f64> {
        self.worse(|tally| tally.confusion, |matrix| matrix.value(goal))
    }

    /// The average precision (AP) over all thresholds: 1 is perfect, and chance gives the [`rate`](Self::rate).
    /// Odds within about 4% of each other count as equal.
    pub fn average_precision(&self) -> Option<f64> {
        let mut counted = self.settled.clone();
        self.counted_open().into_iter().for_each(|open| counted.merge(open));
        average_precision(counted.ranks.iter().rev().map(|&[misses, hits]| [misses as f64 + hits as f64, hits as f64]))
    }

    /// The share of the settled forecasts that a match followed.
    pub fn rate(&self) -> Option<f64> {
        ratio(self.hits() as f64, self.scored() as f64)
    }

    /// The mean probability of the settled forecasts, which should be near the [`rate`](Self::rate).
    pub fn mean_probability(&self) -> Option<f64> {
        Bin::sum(self.percents()).probability()
    }

    /// The MCC of "the same as before", which is positive if the key has matched within the horizon before.
    pub fn baseline_mcc(&self) -> Option<f64> {
        self.worse(|tally| tally.baseline, Confusion::mcc)
    }

    /// Whether so many forecasts are open that leaving them out would flatter, since a match settles a forecast sooner than
    /// its absence does. Precision, MCC, F1, AP and the measures of alerts are then the worse of two: with the open forecasts left out,
    /// and with no match after any of them.
    pub fn counts_open(&self) -> bool {
        self.counted_open().is_some()
    }

    /// The score of the settled forecasts alone.
    #[must_use]
    pub fn settled(&self) -> Self {
        Self { open: None, ..self.clone() }
    }

    /// The matches, where one that comes straight after another of its key is part of the same incident.
    pub fn incidents(&self) -> u64 {
        self.incidents.values().fold(0, |sum, &count| sum.saturating_add(count))
    }

    /// The incidents that are not among those, as their key had no event since a warm-up, whose forecasts do not count.
    pub fn incidents_unscored(&self) -> u64 {
        self.incidents_unscored
    }

    /// The incidents for which an alert stood at some forecast within the horizon before them.
    pub fn incidents_warned(&self) -> u64 {
        self.incidents() - self.incidents.get(&None).unwrap_or(&0)
    }

    /// The median time from the first such forecast to its incident, to three digits.
    pub fn lead_time(&self) -> Option<Span> {
        let (half, mut so_far) = (self.incidents_warned().div_ceil(2), 0_u64);
        let mut leads = self.incidents.iter().filter_map(|(&lead, &count)| Some((lead?, count)));
        let median = leads.find(|&(_, count)| {
            so_far = so_far.saturating_add(count);
            so_far >= half
        });
        median.map(|(lead, _)| lead)
    }

    /// The alerts that no match followed within the horizon.
    pub fn false_alerts(&self) -> u64 {
        self.settled.alerts[0].saturating_add(self.counted_open().map_or(0, |open| open.alerts[0]))
    }

    /// Those for each day between the first forecast and the last, over all keys.
    pub fn false_alerts_per_day(&self) -> Option<f64> {
        let [first, last] = self.times?;
        ratio(self.false_alerts() as f64, (last - first).as_secs_f64() / 86_400.0)
    }

    /// The share of alerts that a match followed within the horizon.
    pub fn alert_precision(&self) -> Option<f64> {
        let right = self.settled.alerts[1] as f64;
        ratio(right, right + self.false_alerts() as f64)
    }

    /// The mean squared error of the probabilities.
    pub fn brier(&self) -> Option<f64> {
        ratio(self.settled.squared_error, self.scored() as f64)
    }

    /// How much of the Brier score of always forecasting the overall rate of matches is saved: 1 is perfect.
    pub fn brier_skill(&self) -> Option<f64> {
        let rate = self.rate()?;
        Some(1.0 - ratio(self.brier()?, rate * (1.0 - rate))?)
    }

    /// The forecasts in ten equal ranges of probability, lowest first.
    pub fn deciles(&self) -> [Bin; 10] {
        self.settled.bins.each_ref().map(Bin::sum)
    }

    /// The forecasts in a hundred equal ranges of probability, lowest first.
    pub fn percents(&self) -> &[Bin] {
        self.settled.bins.as_flattened()
    }

    /// The mean gap between probability and frequency over the [`deciles`](Self::deciles) that start at `from` or
    /// above, weighted by their sizes.
    pub fn calibration_error(&self, from: f64) -> Option<f64> {
        let deciles = self.deciles();
        let counted = || deciles.iter().skip((from * 10.0).ceil() as usize);
        ratio(counted().map(|bin| bin.excess().abs()).sum(), Bin::sum(counted()).count() as f64)
    }

    /// Of the forecasts that a match followed, the share whose [`Eta::events`] held the wait.
    pub fn eta_coverage_events(&self) -> Option<f64> {
        ratio(self.settled.covered[0] as f64, self.hits() as f64)
    }

    /// Of the forecasts that a match followed, the share whose [`Eta::time`] held the wait.
    pub fn eta_coverage_time(&self) -> Option<f64> {
        ratio(self.settled.covered[1] as f64, self.hits() as f64)
    }

    /// Adds the forecasts of another score.
    pub fn merge(&mut self, other: &Self) {
        self.settled.merge(&other.settled);
        other.open.iter().for_each(|open| self.open.get_or_insert_default().merge(open));
        other.incidents.iter().for_each(|(&lead, &count)| self.count_incidents(lead, count));
        self.incidents_unscored = self.incidents_unscored.wrapping_add(other.incidents_unscored);
        other.times.into_iter().flatten().for_each(|time| self.note_time(time));
    }

    #[inline]
    pub(crate) fn note_time(&mut self, time: Time) {
        let [first, last] = self.times.unwrap_or([time; 2]);
        self.times = Some([first.min(time), last.max(time)]);
    }

    /// Counts a forecast that has been settled, or else is open.
    #[inline]
    pub(crate) fn add(&mut self, probability: f64, is_positive: bool, marks: Marks, is_hit: Option<bool>) {
        match is_hit {
            Some(is_hit) => self.settled.add(probability, is_positive, marks, is_hit),
            None => {
                self.add_unscored(1);
                self.open.get_or_insert_default().add(probability, is_positive, marks, false);
            }
        }
    }

    /// Counts a wait against the interval that was given for it.
    pub(crate) fn add_wait(&mut self, eta: &Eta, wait: ObservedWait) {
        let held = [eta.events().contains(&wait.events), eta.time().contains(&wait.time)];
        (self.settled.covered.iter_mut().zip(held)).for_each(|(count, held)| *count = count.wrapping_add(held.into()));
    }

    /// Counts an incident, with how long before it was warned of.
    pub(crate) fn add_incident(&mut self, lead: Option<Span>) {
        // Three digits keep the tally small.
        let rounded = |nanos: i64| {
            let unit = 10_i64.pow(nanos.checked_ilog10().unwrap_or(0).saturating_sub(2));
            nanos.saturating_add(unit / 2) / unit * unit
        };
        self.count_incidents(lead.map(|lead| Span::from_nanos(rounded(lead.as_nanos()))), 1);
    }

    pub(crate) fn add_unscored_incident(&mut self) {
        self.incidents_unscored = self.incidents_unscored.wrapping_add(1);
    }

    pub(crate) fn add_unscored(&mut self, count: usize) {
        self.settled.unscored = self.settled.unscored.wrapping_add(count as u64);
    }

    fn count_incidents(&mut self, lead: Option<Span>, more: u64) {
        let count = self.incidents.entry(lead).or_default();
        *count = count.wrapping_add(more);
    }

    fn counted_open(&self) -> Option<&Tally> {
        let are_many = |open: f64, settled: f64| open >= MANY_OPEN.0 && open > MANY_OPEN.1 * (open + settled);
        self.open.as_deref().filter(|open| {
            let [open, settled] = [open.confusion, self.settled.confusion].map(Confusion::from);
            are_many(open.fp, settled.tp + settled.fp) || are_many(open.fp + open.tn, self.scored() as f64)
        })
    }

    /// A measure of the settled forecasts, or of them with the open ones if those count and make it worse.
    fn worse(&self, counts: fn(&Tally) -> Counts, measure: impl Fn(Confusion) -> Option<f64>) -> Option<f64> {
        let settled = Confusion::from(counts(&self.settled));
        let with_open = self
            .counted_open()
            .map(counts)
            .map(Confusion::from)
            .and_then(|open| measure(Confusion { fp: settled.fp + open.fp, tn: settled.tn + open.tn, ..settled }));
        measure(settled).into_iter().chain(with_open).reduce(f64::min)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn close(actual: Option<f64>, expected: f64) -> bool {
        actual.is_some_and(|actual| (actual - expected).abs() < 1e-12)
    }

    /// Adds `count` forecasts, of which a match followed `hits`.
    fn add(score: &mut Score, probability: f64, count: u64, hits: u64) {
        (0..count).for_each(|n| score.add(probability, probability > 0.5, Marks::default(), Some(n < hits)));
    }

    fn worked() -> Score {
        let mut score = Score::default();
        add(&mut score, 0.75, 10, 6);
        add(&mut score, 0.05, 90, 2);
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
        assert!(close(score.average_precision(), 0.75 * 0.6 + 0.25 * 0.08));
        assert!(close(score.mean_probability(), 0.12));
        // Never being positive would cost 8 × 5, and these forecasts cost 2 × 5 + 4.
        assert!(close(score.value(Goal::Cost { miss: 5.0, false_alarm: 1.0 }), 1.0 - 14.0 / 40.0));
    }

    #[test]
    fn many_open_forecasts_count_against_the_score_and_a_few_do_not() {
        let with_open = |count| {
            let mut score = worked();
            (0..count).for_each(|_| score.add(0.75, true, Marks::default(), None));
            score
        };
        let (few, many) = (with_open(5), with_open(50));
        assert!(!few.counts_open() && close(few.precision(), 0.6));
        assert!(many.counts_open() && close(many.precision(), 0.1) && close(many.settled().precision(), 0.6));
        assert!(many.mcc() < few.mcc() && many.average_precision() < few.average_precision());
        assert_eq!([many.fp(), many.unscored()], [4, 50]);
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
        add(&mut score, 0.0, 10, 0);
        assert_eq!([score.mcc(), score.precision(), score.recall(), score.brier_skill()], [None; 4]);
        assert_eq!(score.to_string(), "MCC none, precision none, recall none");
        assert_eq!(worked().to_string(), "MCC 0.64, precision 0.60, recall 0.75");
    }
}
