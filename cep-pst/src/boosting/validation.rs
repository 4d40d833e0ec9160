//! Chooses how far to boost by cross-validation, and fits the final trees to everything.

use std::ops::Range;

use super::{
    BoostedHazards,
    ensemble::add,
    hazards::{Chance, Etas},
    learner::Learner,
    splitting::Column,
};
use crate::{TrainError, examples::Outcome, progress::Report, suffix::Summary, training_set::TrainingSet};

/// The recording is cut into so many stretches, each of which is forecast by trees fitted to the others.
const FOLDS: u32 = 4;
/// No more trees are tried after so many that have not helped.
const PATIENCE: usize = 30;
/// Drift must outweigh so many independent forecasts. The final trees have seen the last fold, and take up the rest themselves.
const DOUBT_OF_DRIFT: f64 = 10.0;
const SHARE_OF_DRIFT: f64 = 0.5;
/// The trees between two reports of progress, and the share of all the work that the folds are.
const TREES_IN_REPORT: usize = 16;
const SHARE_OF_FOLDS: f64 = 0.8;

pub(crate) struct CrossValidation<'a> {
    columns: Vec<Column<'a>>,
    seed: u64,
    trees: usize,
    /// The trees of the final fit. If they are more, they go as far in shorter steps, so that their random choices average out.
    final_trees: usize,
    /// For each example, by trees that had not seen its fold.
    chances: Vec<Chance>,
}

pub(crate) fn start_of_last_fold(set: &TrainingSet) -> u32 {
    (FOLDS - 1) * set.examples.len().div_ceil(FOLDS)
}

/// What may be learned from beside a fold. An earlier example is censored where the fold starts.
fn outcomes_without(set: &TrainingSet, fold: &Range<u32>) -> Vec<Outcome> {
    let mut outcomes = set.examples.outcomes(fold.start);
    for ((outcome, whole), example) in outcomes.iter_mut().zip(&set.outcomes).zip(&set.examples.all) {
        if example.place >= fold.end {
            *outcome = *whole;
        }
    }
    outcomes
}

impl<'a> CrossValidation<'a> {
    /// Finds the number of trees, up to `most`, that has the least Brier score.
    pub fn new(set: &'a TrainingSet, seed: u64, most: usize, report: Report<'_>) -> Result<Self, TrainError> {
        let columns = set.coarse.as_ref().map_or(Vec::new(), |binned| Column::all(binned, set.outcomes.len()));
        let size = set.examples.len().div_ceil(FOLDS);
        let outcomes: Vec<_> =
            (0..FOLDS).map(|fold| outcomes_without(set, &(fold * size..(fold + 1) * size))).collect();
        let quarters = set.task.horizon().quarters();
        let learner = |(outcomes, fold): (_, u64)| Learner::new(&columns, outcomes, quarters, seed ^ fold << 56);
        let mut learners: Vec<Learner<'_>> = outcomes.iter().map(Vec::as_slice).zip(1..).map(learner).collect();
        let folds: Vec<u8> = set.examples.all.iter().map(|example| (example.place / size) as u8).collect();

        let (mut best, mut least_error) = ((0, Vec::new()), f64::INFINITY);
        for trees in 1..=most {
            learners.iter_mut().for_each(Learner::add_tree);
            let held_out = |(example, &fold): (usize, &u8)| Chance::of(learners[usize::from(fold)].odds[example]);
            let chances: Vec<Chance> = folds.iter().enumerate().map(held_out).collect();
            let errors = chances.iter().zip(&set.outcomes).map(|(chance, outcome)| {
                f64::from(outcome.weight * (chance.probability - f32::from(outcome.hit.is_some())).powi(2))
            });
            let error: f64 = errors.sum();
            if error < least_error || trees == 1 {
                (best, least_error) = ((trees, chances), error);
            } else if trees >= best.0 + PATIENCE {
                break;
            }
            if trees % TREES_IN_REPORT == 0 {
                report(SHARE_OF_FOLDS * trees as f64 / most as f64)?;
            }
        }
        drop(learners);
        let (trees, chances) = best;
        Ok(Self { columns, seed, trees, final_trees: most, chances })
    }

    pub fn probability(&self, example: usize) -> f64 {
        self.chances[example].probability.into()
    }

    /// How far to move the log-odds for drift. Only the last fold was forecast from its past alone, as all new events will be,
    /// so what it was off by on average is likely to come again.
    fn drift(&self, set: &TrainingSet) -> f32 {
        let start = start_of_last_fold(set);
        let mut latest =
            set.groups(|example| (set.examples.all[example].place >= start).then(|| self.probability(example)));
        // An open forecast may still come true, so it is less of a miss the likelier that was.
        for open in latest.iter_mut().filter(|group| group.count < 1.0) {
            open.count *= (1.0 - open.probability) / (1.0 - open.probability * open.count);
        }
        let excess: f64 = latest.iter().map(|it| it.hits - it.count * it.probability).sum();
        let variance: f64 = latest.iter().map(|it| it.count * it.probability * (1.0 - it.probability)).sum();
        (SHARE_OF_DRIFT * (excess / (variance + DOUBT_OF_DRIFT * set.run)).clamp(-1.0, 1.0)) as f32
    }

    pub fn fit(&self, set: &TrainingSet, summary: Summary, report: Report<'_>) -> Result<BoostedHazards, TrainError> {
        let mut learner = Learner::new(&self.columns, &set.outcomes, set.task.horizon().quarters(), self.seed);
        learner.rate *= self.trees as f64 / self.final_trees as f64;
        for trees in 1..=self.final_trees {
            learner.add_tree();
            if trees % TREES_IN_REPORT == 0 {
                report(SHARE_OF_FOLDS + (1.0 - SHARE_OF_FOLDS) * trees as f64 / self.final_trees as f64)?;
            }
        }
        let hits = self.chances.iter().zip(&set.examples.all).filter_map(|(&chance, it)| Some((chance, it.wait?)));
        let ensemble = learner.trees.try_into().expect("the learner keeps to the ensemble's limits");
        let prior = add(learner.prior, [self.drift(set); _]);
        Ok(BoostedHazards { prior, ensemble, etas: Etas::new(hits.collect()), summary })
    }
}
