//! Three acquisition functions, hedged: each nominates a point, and those whose nominees have
//! turned out well are heeded more often (GP-Hedge).

use rand::{Rng, RngExt, seq::IndexedRandom};
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};
use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use super::{
    gaussian_process::{Belief, GaussianProcess},
    space::Space,
};

/// Random points from which each nomination starts, and the steps of hill climbing that refine it.
const CANDIDATES: usize = 200;
const REFINEMENTS: usize = 60;
/// The confidence bound's width, in standard deviations.
const CONFIDENCE: f64 = 1.96;
/// The least gain that counts as an improvement, in standard deviations of the scores.
const MARGIN: f64 = 0.001;

#[derive(Clone, Copy, Debug)]
enum Acquisition {
    /// The lower confidence bound of the loss, which is the upper bound of the score.
    ConfidenceBound,
    ExpectedImprovement,
    ProbabilityOfImprovement,
}

impl Acquisition {
    const ALL: [Self; 3] = [Self::ConfidenceBound, Self::ExpectedImprovement, Self::ProbabilityOfImprovement];

    fn worth(self, belief: Belief, best: f64) -> f64 {
        let z = (belief.mean - best - MARGIN) / belief.deviation;
        match self {
            Self::ConfidenceBound => belief.mean + CONFIDENCE * belief.deviation,
            Self::ExpectedImprovement => belief.deviation * (z * Normal::standard().cdf(z) + Normal::standard().pdf(z)),
            // The probability rises with z, and z does not underflow.
            Self::ProbabilityOfImprovement => z,
        }
    }
}

/// How well each acquisition function has done.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Hedge {
    gains: [f64; 3],
    /// The nominees that have yet to be judged, with the function that named each.
    nominees: Vec<(usize, Vec<f64>)>,
}

/// What a nomination is made from.
pub(super) struct Landscape<'a> {
    pub(super) space: &'a Space,
    pub(super) process: &'a GaussianProcess<'a>,
    /// The best place so far, and its score.
    pub(super) best: (&'a [f64], f64),
    /// Places that are not worth another evaluation.
    pub(super) is_taken: &'a dyn Fn(&[f64]) -> bool,
}

impl Hedge {
    /// Rewards each function with what the updated process expects at its nominees.
    pub(super) fn reward(&mut self, process: &GaussianProcess<'_>, space: &Space) {
        for (function, nominee) in self.nominees.drain(..).filter(|(_, nominee)| nominee.len() == space.len()) {
            self.gains[function % Acquisition::ALL.len()] += process.believe(&nominee).mean;
        }
    }

    /// The next place to evaluate, unless every place looked at is taken.
    pub(super) fn choose(&mut self, landscape: &Landscape<'_>, rng: &mut impl Rng) -> Option<Vec<f64>> {
        let candidates: Vec<(Belief, Vec<f64>)> = (0..CANDIDATES)
            .map(|i| if i % 4 == 0 { landscape.near(landscape.best.0, rng) } else { landscape.space.draw(rng) })
            .filter(|at| !(landscape.is_taken)(at))
            .map(|at| (landscape.process.believe(&at), at))
            .collect();
        let nominees = Acquisition::ALL.iter().map(|&function| landscape.nominate(function, &candidates, rng));
        let nominees: Vec<_> = nominees.collect::<Option<Vec<_>>>()?.into_iter().enumerate().collect();
        // Gains are rescaled to a range of one, or an early lead would silence the others for good.
        let top = self.gains.into_iter().fold(f64::MIN, f64::max);
        let range = (top - self.gains.into_iter().fold(f64::MAX, f64::min)).max(1.0);
        let chosen = nominees.choose_weighted(rng, |&(function, _)| ((self.gains[function] - top) / range).exp());
        let chosen = chosen.unwrap_or(&nominees[0]).1.clone();
        self.nominees.extend(nominees);
        Some(chosen)
    }
}

impl Landscape<'_> {
    fn nominate(&self, function: Acquisition, starts: &[(Belief, Vec<f64>)], rng: &mut impl Rng) -> Option<Vec<f64>> {
        let worths = starts.iter().map(|(belief, at)| (at, function.worth(*belief, self.best.1)));
        let (start, mut worth) = worths.max_by(|a, b| a.1.total_cmp(&b.1))?;
        let mut nominee = start.clone();
        for _ in 0..REFINEMENTS {
            let neighbour = self.near(&nominee, rng);
            let its_worth = function.worth(self.process.believe(&neighbour), self.best.1);
            if its_worth > worth && !(self.is_taken)(&neighbour) {
                (nominee, worth) = (neighbour, its_worth);
            }
        }
        Some(nominee)
    }

    /// A random step, whose size is anything from a third of the cube to a three-hundredth.
    fn near(&self, at: &[f64], rng: &mut impl Rng) -> Vec<f64> {
        let size = 0.3 * 0.01_f64.powf(rng.random());
        let mut neighbour: Vec<f64> = at.iter().map(|x| x + size * rng.sample::<f64, _>(StandardNormal)).collect();
        self.space.snap(&mut neighbour);
        neighbour
    }
}
