//! A fitted model of boosted hazards.

use serde::{Deserialize, Serialize};
use wide::f32x4;

use super::ensemble::{Ensemble, Quarters, add};
use crate::{
    Eta, Task,
    eta::{Bins, ObservedWait, Outlook},
    predictor::{Input, Predictor},
    suffix::{ContextId, Leaves, Summary},
};

/// The most groups of forecasts that have an `eta` of their own, and the fewest waits that each is measured on.
const MAX_GROUPS: usize = 32;
const LEAST_WAITS: usize = 40;
/// A group's own waits outweigh those of all groups once it has seen this many.
const WAITS_TO_TRUST: f64 = 1.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BoostedHazards {
    /// The log-odds of each hazard before any tree.
    pub(super) prior: Quarters,
    pub(super) ensemble: Ensemble,
    pub(super) etas: Etas,
    pub(super) summary: Summary,
}

/// When a match is expected, by the quarter in which the hazards expect it. Each holds from its lateness on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Etas(Vec<(f32, Eta)>);

/// What the odds of the hazards say.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Chance {
    /// Of a match within the horizon.
    pub probability: f32,
    /// The mean number of whole quarters before it, if it comes.
    lateness: f32,
}

impl Chance {
    #[inline]
    pub fn of(odds: Quarters) -> Self {
        let (mut survival, mut probability, mut lateness) = (1.0, 0.0, 0.0);
        for (quarter, hazard) in odds.map(|odds| odds / (1.0 + odds)).into_iter().enumerate() {
            let here = survival * hazard;
            (survival, probability, lateness) = (survival - here, probability + here, lateness + quarter as f32 * here);
        }
        Self { probability: probability.min(1.0), lateness: lateness / probability.max(f32::MIN_POSITIVE) }
    }
}

impl Etas {
    /// Measures the intervals on forecasts that a match followed.
    pub fn new(mut hits: Vec<(Chance, ObservedWait)>) -> Self {
        hits.sort_by(|a, b| a.0.lateness.total_cmp(&b.0.lateness));
        let units: [fn(&ObservedWait) -> i64; 2] = [|wait| wait.events.into(), |wait| wait.time.as_nanos()];
        let bins = units.map(|unit| Bins::of(hits.iter().map(|(_, wait)| unit(wait)).collect()));
        let histogram = |hits: &[(Chance, ObservedWait)], unit: usize| {
            let mut weights = vec![0.0; bins[unit].len()];
            hits.iter().for_each(|(_, wait)| weights[bins[unit].index(units[unit](wait))] += 1.0);
            weights
        };
        let (overall, share) = ([0, 1].map(|unit| histogram(&hits, unit)), WAITS_TO_TRUST / hits.len() as f64);

        let (size, mut etas, mut rest) = (hits.len().div_ceil(MAX_GROUPS).max(LEAST_WAITS), Vec::new(), &hits[..]);
        while let Some((first, _)) = rest.first() {
            // Equal forecasts stay together, and so do the last few.
            let cut = rest.get(size - 1).map_or(rest.len(), |(last, _)| {
                rest.partition_point(|(chance, _)| chance.lateness <= last.lateness).max(size)
            });
            let group;
            (group, rest) = rest.split_at(if rest.len() - cut < size / 2 { rest.len() } else { cut });
            let [events, time] = [0, 1].map(|unit| {
                let own = histogram(group, unit).into_iter().zip(&overall[unit]);
                bins[unit].measured_interval(&own.map(|(own, all)| own + share * all).collect::<Vec<_>>())
            });
            etas.push((first.lateness, Eta::new(events, time)));
        }
        Self(etas)
    }

    #[inline]
    fn of(&self, chance: Chance) -> Eta {
        let group = self.0.partition_point(|&(from, _)| from <= chance.lateness).saturating_sub(1);
        self.0.get(group).map(|&(_, eta)| eta).unwrap_or_default()
    }
}

impl BoostedHazards {
    pub fn trees(&self) -> usize {
        self.ensemble.trees().len()
    }
}

impl Predictor for BoostedHazards {
    fn predict(&self, _: &mut ContextId, input: Input<'_>) -> Outlook {
        // The cap keeps the odds finite.
        let log_odds =
            f32x4::from_array(add(self.prior, self.ensemble.log_odds(input.row))).fast_min(f32x4::splat(80.0));
        let chance = Chance::of(log_odds.exp().to_array());
        Outlook { probability: chance.probability.into(), eta: self.etas.of(chance) }
    }

    fn gains(&self) -> Vec<(usize, f64)> {
        let questions = self.ensemble.trees().iter().flat_map(|tree| &tree.questions);
        questions.map(|question| (question.feature, question.gain.into())).collect()
    }

    fn contributions(&self, row: &[f32]) -> Vec<(usize, f64)> {
        self.ensemble.contributions(row)
    }

    fn leaves(&self) -> Leaves<'_> {
        self.summary.leaves()
    }

    fn fits(&self, task: &Task) -> bool {
        let width = task.layout().width();
        self.leaves().fits(width) && self.gains().iter().all(|&(feature, _)| feature < width)
    }
}
