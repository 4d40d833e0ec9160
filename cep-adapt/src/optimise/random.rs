//! Random search: the yardstick for any cleverer optimiser.

use serde::{Deserialize, Serialize};

use super::{Dimension, Optimiser, Trial, generator, space::Space};

/// Tries points drawn uniformly, until its budget is spent.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct RandomSearch {
    space: Space,
    budget: usize,
    seed: u64,
    asked: usize,
    trials: Vec<Trial>,
}

impl RandomSearch {
    /// A search of these dimensions, of 30 evaluations.
    pub fn new(dimensions: impl IntoIterator<Item = Dimension>) -> Self {
        Self { space: Space(dimensions.into_iter().collect()), budget: 30, seed: 0, asked: 0, trials: Vec::new() }
    }

    /// How many evaluations to make.
    pub fn max_evaluations(self, evaluations: usize) -> Self {
        Self { budget: evaluations, ..self }
    }

    /// Seeds the random choices.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

impl Optimiser for RandomSearch {
    fn ask(&mut self, count: usize) -> Vec<Vec<f64>> {
        let steps = self.asked..self.asked.saturating_add(count).min(self.budget);
        self.asked = steps.end;
        steps.map(|step| self.space.decode(&self.space.draw(&mut generator(self.seed, step as u64)))).collect()
    }

    fn tell(&mut self, trial: Trial) {
        self.trials.push(trial);
    }

    fn trials(&self) -> &[Trial] {
        &self.trials
    }
}
