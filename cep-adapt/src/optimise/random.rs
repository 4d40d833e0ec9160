//! Random search: the yardstick for any cleverer optimiser.

use serde::{Deserialize, Serialize};

use super::{Dimension, Optimiser, Sample, generator, space::Space};

/// Tries points drawn uniformly, until its budget is spent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RandomSearch {
    space: Space,
    budget: usize,
    seed: u64,
    asked: usize,
    samples: Vec<Sample>,
}

impl RandomSearch {
    /// A search of `budget` evaluations.
    pub fn new(dimensions: impl IntoIterator<Item = Dimension>, budget: usize, seed: u64) -> Self {
        Self { space: Space(dimensions.into_iter().collect()), budget, seed, asked: 0, samples: Vec::new() }
    }
}

impl Optimiser for RandomSearch {
    fn ask(&mut self, count: usize) -> Vec<Vec<f64>> {
        let steps = self.asked..self.asked.saturating_add(count).min(self.budget);
        self.asked = steps.end;
        steps.map(|step| self.space.decode(&self.space.draw(&mut generator(self.seed, step as u64)))).collect()
    }

    fn tell(&mut self, sample: Sample) {
        self.samples.push(sample);
    }

    fn samples(&self) -> &[Sample] {
        &self.samples
    }
}
