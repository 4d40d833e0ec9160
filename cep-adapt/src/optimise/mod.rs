//! Finds the maximum of a function that is costly to evaluate.
//!
//! ```
//! use portent::adapt::optimise::{Bayesian, Dimension, Optimiser};
//!
//! let mut search = Bayesian::new([Dimension::integer(1, 9)?, Dimension::logarithmic(1e-4, 1.0)?]).max_evaluations(25);
//! search.maximise(2, |point| -(point[0] - 3.0).powi(2) - (point[1].log10() + 2.0).powi(2));
//! assert_eq!(search.best().map(|best| best.point()[0]), Some(3.0));
//! # Ok::<(), portent::adapt::optimise::BoundsError>(())
//! ```

mod bayesian;
mod gaussian_process;
mod hedge;
mod random;
mod space;

use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use bayesian::Bayesian;
pub use random::RandomSearch;
pub(crate) use space::Scale;
pub use space::{BoundsError, Dimension};

/// A point that was tried, and what it scored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    point: Vec<f64>,
    /// `None` stands for a failure, since JSON has no NaN.
    score: Option<f64>,
}

impl Trial {
    /// A trial. A score that is not finite means that the evaluation failed.
    pub fn new(point: Vec<f64>, score: f64) -> Self {
        Self { point, score: score.is_finite().then_some(score) }
    }

    /// One coordinate for each dimension.
    pub fn point(&self) -> &[f64] {
        &self.point
    }

    /// The score, unless the evaluation failed.
    pub fn score(&self) -> Option<f64> {
        self.score
    }
}

/// A search that proposes points and learns from their scores. Higher scores are better.
pub trait Optimiser {
    /// Up to `count` points to evaluate next. An empty list means that the search is over.
    fn ask(&mut self, count: usize) -> Vec<Vec<f64>>;

    /// Records an evaluation.
    fn tell(&mut self, trial: Trial);

    /// Every evaluation so far, in order.
    fn trials(&self) -> &[Trial];

    /// The first of the trials with the highest score.
    fn best(&self) -> Option<&Trial> {
        let scored = self.trials().iter().filter(|trial| trial.score.is_some());
        scored.reduce(|best, trial| if trial.score > best.score { trial } else { best })
    }

    /// Runs the search to its end. Points are evaluated `batch` at a time, in parallel if that is
    /// more than one; the result does not depend on the number of threads.
    fn maximise(&mut self, batch: usize, objective: impl Fn(&[f64]) -> f64 + Sync)
    where
        Self: Sized,
    {
        loop {
            let points = self.ask(batch.max(1));
            let scores: Vec<f64> = match points.as_slice() {
                [] => return,
                [point] => vec![objective(point)],
                points => points.par_iter().map(|point| objective(point)).collect(),
            };
            points.into_iter().zip(scores).for_each(|(point, score)| self.tell(Trial::new(point, score)));
        }
    }
}

/// The generator for one step of a search. Deriving it from the step leaves no random state to save.
pub(crate) fn generator(seed: u64, step: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed.rotate_left(32) ^ step)
}
