//! Bayesian optimisation: a Latin hypercube to begin with, then the places that a Gaussian process finds promising.

use serde::{Deserialize, Serialize};

use super::{
    Dimension, Optimiser, Trial,
    gaussian_process::{GaussianProcess, Hyperparameters, ScoredPoint},
    generator,
    hedge::{Hedge, Landscape},
    space::Space,
};

/// Places closer than this in every dimension of the unit cube are the same place.
const RESOLUTION: f64 = 1e-4;

/// Bayesian optimisation. It can be saved between any two calls, and the same seed gives the same points.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct Bayesian {
    space: Space,
    budget: usize,
    /// A number of evaluations, and the gain that they must bring.
    convergence: Option<(usize, f64)>,
    seed: u64,
    /// Points to try before any other.
    guesses: Vec<Vec<f64>>,
    earlier: Vec<Trial>,
    trials: Vec<Trial>,
    /// Asked for, and not yet told.
    pending: Vec<Vec<f64>>,
    hyperparameters: Hyperparameters,
    hedge: Hedge,
}

impl Bayesian {
    /// A search of these dimensions, of at most 30 evaluations.
    pub fn new(dimensions: impl IntoIterator<Item = Dimension>) -> Self {
        let space = Space(dimensions.into_iter().collect());
        Self {
            hyperparameters: Hyperparameters::prior(space.len()),
            space,
            budget: 30,
            convergence: None,
            seed: 0,
            guesses: Vec::new(),
            earlier: Vec::new(),
            trials: Vec::new(),
            pending: Vec::new(),
            hedge: Hedge::default(),
        }
    }

    /// The most evaluations to make.
    pub fn max_evaluations(mut self, evaluations: usize) -> Self {
        self.budget = evaluations;
        self
    }

    /// Ends the search once this many guided evaluations in a row have raised the best score by at most `gain`.
    pub fn converge(mut self, evaluations: usize, gain: f64) -> Self {
        self.convergence = Some((evaluations.max(1), gain));
        self
    }

    /// Seeds the random choices.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Tries this point first, moved into range if need be.
    pub fn guess(mut self, point: &[f64]) -> Self {
        self.guesses.push(self.space.decode(&self.space.encode(point)));
        self
    }

    /// Starts from trials of a similar function, such as the same model on older data. They take
    /// the place of random points and steer the search, but none of them can be its result.
    pub fn remember(mut self, earlier: impl IntoIterator<Item = Trial>) -> Self {
        self.earlier.extend(earlier.into_iter().filter(|trial| trial.score.is_some()));
        self
    }

    /// The number of points chosen before the process is consulted.
    fn opening_len(&self) -> usize {
        (self.space.len() + 3).saturating_sub(self.earlier.len()).max(self.guesses.len()).max(1)
    }

    fn has_converged(&self) -> bool {
        let Some((evaluations, gain)) = self.convergence else { return false };
        let top = |trials: &[Trial]| trials.iter().filter_map(Trial::score).reduce(f64::max);
        let before = self.trials.len().saturating_sub(evaluations);
        before >= self.opening_len()
            && top(&self.trials[..before]).zip(top(&self.trials)).is_some_and(|(then, now)| now - then <= gain)
    }

    /// The trials with their scores standardised; a failure counts as the worst score.
    fn observations(&self) -> Vec<ScoredPoint> {
        let centre = |trials: &[Trial], is_stale: bool| -> Vec<ScoredPoint> {
            let Some(worst) = trials.iter().filter_map(Trial::score).reduce(f64::min) else { return Vec::new() };
            let score = |trial: &Trial| trial.score.unwrap_or(worst);
            let mean = trials.iter().map(score).sum::<f64>() / trials.len() as f64;
            let observe = |trial: &Trial| ScoredPoint {
                at: self.space.encode(&trial.point),
                score: score(trial) - mean,
                is_stale,
            };
            trials.iter().map(observe).collect()
        };
        let mut observations = [centre(&self.earlier, true), centre(&self.trials, false)].concat();
        let variance = observations.iter().map(|seen| seen.score.powi(2)).sum::<f64>() / observations.len() as f64;
        observations.iter_mut().for_each(|seen| seen.score /= variance.sqrt().max(f64::MIN_POSITIVE));
        observations
    }

    /// Refits the hyperparameters, and settles the hedge's bets.
    fn learn(&mut self, observations: &[ScoredPoint]) {
        if !self.hyperparameters.suits(self.space.len()) {
            self.hyperparameters = Hyperparameters::prior(self.space.len());
        }
        self.hyperparameters.fit(observations);
        if let Some(process) = GaussianProcess::new(observations, &self.hyperparameters) {
            self.hedge.reward(&process, &self.space);
        }
    }

    /// The most promising place. Each pending point is believed to score as expected, but no better
    /// than the best so far, which spreads a batch out.
    fn promising(&mut self, observations: &[ScoredPoint], taken: &[Vec<f64>]) -> Option<Vec<f64>> {
        let process = GaussianProcess::new(observations, &self.hyperparameters)?;
        let expected = observations.iter().map(|seen| (seen.at.as_slice(), process.believe(&seen.at).mean));
        let best = expected.max_by(|a, b| a.1.total_cmp(&b.1))?;
        let mut believed = observations.to_vec();
        believed.extend(self.pending.iter().map(|point| {
            let at = self.space.encode(point);
            ScoredPoint { score: process.believe(&at).mean.min(best.1), at, is_stale: false }
        }));
        let process = GaussianProcess::new(&believed, &self.hyperparameters)?;
        let landscape = Landscape { space: &self.space, process: &process, best, is_taken: &|at| is_taken(taken, at) };
        self.hedge.choose(&landscape, &mut generator(self.seed, taken.len() as u64))
    }

    /// The next point, or `None` if the space holds no more.
    fn propose(&mut self, observations: &[ScoredPoint]) -> Option<Vec<f64>> {
        let points = self.trials.iter().map(Trial::point).chain(self.pending.iter().map(Vec::as_slice));
        let taken: Vec<Vec<f64>> = points.map(|point| self.space.encode(point)).collect();
        let step = taken.len();
        if let Some(guess) = self.guesses.get(step) {
            return Some(guess.clone());
        }
        let planned = if step < self.opening_len() {
            let count = self.opening_len() - self.guesses.len();
            self.space
                .latin_hypercube(count, &mut generator(self.seed, u64::MAX))
                .into_iter()
                .nth(step - self.guesses.len())
        } else {
            self.promising(observations, &taken)
        };
        let mut rng = generator(self.seed, step as u64);
        let fallbacks = std::iter::repeat_with(|| self.space.draw(&mut rng)).take(1000);
        planned.into_iter().chain(fallbacks).find(|at| !is_taken(&taken, at)).map(|at| self.space.decode(&at))
    }
}

fn is_taken(taken: &[Vec<f64>], at: &[f64]) -> bool {
    taken.iter().any(|other| other.iter().zip(at).all(|(a, b)| (a - b).abs() < RESOLUTION))
}

impl Optimiser for Bayesian {
    fn ask(&mut self, count: usize) -> Vec<Vec<f64>> {
        let asked = self.trials.len() + self.pending.len();
        let count = if self.has_converged() { 0 } else { count.min(self.budget.saturating_sub(asked)) };
        let observations = self.observations();
        if count > 0 && asked + count > self.opening_len() {
            self.learn(&observations);
        }
        let already_pending = self.pending.len();
        for _ in 0..count {
            let Some(point) = self.propose(&observations) else { break };
            self.pending.push(point);
        }
        self.pending[already_pending..].to_vec()
    }

    fn tell(&mut self, trial: Trial) {
        // The caller may have refined the point, so the oldest question is taken as answered if none is the same.
        let answered = self.pending.iter().position(|point| *point == trial.point);
        if !self.pending.is_empty() {
            self.pending.remove(answered.unwrap_or(0));
        }
        self.trials.push(trial);
    }

    fn trials(&self) -> &[Trial] {
        &self.trials
    }
}
