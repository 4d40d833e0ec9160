//! Gaussian process regression with a Matérn 5/2 kernel and one length scale for each dimension.
//!
//! The length scales and the noise maximise the marginal likelihood under weak log-normal priors,
//! found by resilient gradient ascent (Rprop). The signal's variance has a closed form given them.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};
use serde::{Deserialize, Serialize};

const FITTING_STEPS: usize = 20;
/// The prior variance of the amount by which all stale scores are off, in units of the signal's.
const STALE_SHIFT: f64 = 1.0;
/// The further noise on each stale score.
const STALE_NOISE: f64 = 0.05;

/// A normal prior on a logarithm, which is also kept between two bounds.
struct Prior {
    mean: f64,
    deviation: f64,
    bounds: (f64, f64),
}

const LENGTH_PRIOR: Prior = Prior { mean: -0.7, deviation: 1.0, bounds: (-3.5, 3.0) };
const NOISE_PRIOR: Prior = Prior { mean: -8.0, deviation: 4.0, bounds: (-16.0, 0.0) };

/// A score at a point of the unit cube.
#[derive(Clone, Debug)]
pub(super) struct ScoredPoint {
    pub(super) at: Vec<f64>,
    pub(super) score: f64,
    /// Measured on older data: it shows the shape of the function, but not its level.
    pub(super) is_stale: bool,
}

/// The logarithm of each length scale, then that of the ratio of noise to signal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Hyperparameters(Vec<f64>);

impl Hyperparameters {
    pub(super) fn prior(dimensions: usize) -> Self {
        Self(Self::priors(dimensions).map(|prior| prior.mean).collect())
    }

    pub(super) fn suits(&self, dimensions: usize) -> bool {
        self.0.len() == dimensions + 1
    }

    fn priors(dimensions: usize) -> impl Iterator<Item = &'static Prior> {
        std::iter::repeat_n(&LENGTH_PRIOR, dimensions).chain([&NOISE_PRIOR])
    }

    /// Climbs from here towards the most probable values.
    pub(super) fn fit(&mut self, observations: &[ScoredPoint]) {
        let mut steps = vec![0.3; self.0.len()];
        let mut previous = vec![0.0; self.0.len()];
        for _ in 0..FITTING_STEPS {
            let Some(process) = GaussianProcess::new(observations, self) else { return };
            let gradient = process.likelihood_gradient();
            for (i, prior) in Self::priors(self.0.len() - 1).enumerate() {
                let slope = gradient[i] - (self.0[i] - prior.mean) / prior.deviation.powi(2);
                steps[i] *= if slope * previous[i] < 0.0 { 0.4 } else { 1.2 };
                self.0[i] = (self.0[i] + steps[i] * slope.signum()).clamp(prior.bounds.0, prior.bounds.1);
                previous[i] = slope;
            }
            if steps.iter().all(|&step| step < 0.1) {
                return;
            }
        }
    }
}

/// What the process believes about the score at one point.
#[derive(Clone, Copy, Debug)]
pub(super) struct Belief {
    pub(super) mean: f64,
    pub(super) deviation: f64,
}

/// The posterior, given observations whose scores are centred on zero.
pub(super) struct GaussianProcess<'a> {
    observations: &'a [ScoredPoint],
    inverse_lengths: Vec<f64>,
    noise: f64,
    factor: Cholesky<f64, Dyn>,
    weights: DVector<f64>,
    signal: f64,
}

/// `sqrt(5)` times the scaled distance, which is the form in which the kernel uses it.
fn distance(a: &[f64], b: &[f64], inverse_lengths: &[f64]) -> f64 {
    let mut sum = 0.0;
    for i in 0..inverse_lengths.len() {
        let gap = (a[i] - b[i]) * inverse_lengths[i];
        sum += gap * gap;
    }
    (5.0 * sum).sqrt()
}

fn matern(distance: f64) -> f64 {
    (1.0 + distance + distance * distance / 3.0) * (-distance).exp()
}

impl<'a> GaussianProcess<'a> {
    /// `None` if there is nothing to learn from, or rounding leaves the covariance singular.
    pub(super) fn new(observations: &'a [ScoredPoint], hyperparameters: &Hyperparameters) -> Option<Self> {
        let (log_noise, log_lengths) = hyperparameters.0.split_last().filter(|_| !observations.is_empty())?;
        let inverse_lengths: Vec<f64> = log_lengths.iter().map(|length| (-length).exp()).collect();
        let (count, noise) = (observations.len(), log_noise.exp());
        // The factorisation reads only the lower triangle.
        let mut covariance = DMatrix::zeros(count, count);
        for (i, a) in observations.iter().enumerate() {
            for (j, b) in observations[..=i].iter().enumerate() {
                let shift = if a.is_stale && b.is_stale { STALE_SHIFT } else { 0.0 };
                covariance[(i, j)] = matern(distance(&a.at, &b.at, &inverse_lengths)) + shift;
            }
            covariance[(i, i)] += noise + if a.is_stale { STALE_NOISE } else { 0.0 };
        }
        let factor = covariance.cholesky()?;
        let scores = DVector::from_iterator(count, observations.iter().map(|observation| observation.score));
        let weights = factor.solve(&scores);
        let signal = (scores.dot(&weights) / count as f64).max(1e-12);
        Some(Self { observations, inverse_lengths, noise, factor, weights, signal })
    }

    pub(super) fn believe(&self, at: &[f64]) -> Belief {
        let mut similarity: Vec<f64> =
            self.observations.iter().map(|seen| matern(distance(at, &seen.at, &self.inverse_lengths))).collect();
        let mean = similarity.iter().zip(self.weights.as_slice()).map(|(k, weight)| k * weight).sum();
        // Forward substitution, column by column.
        let mut explained = 0.0;
        for (i, column) in self.factor.l_dirty().as_slice().chunks_exact(similarity.len()).enumerate() {
            let solved = similarity[i] / column[i];
            explained += solved * solved;
            similarity[i..].iter_mut().zip(&column[i..]).for_each(|(rest, entry)| *rest -= solved * entry);
        }
        Belief { mean, deviation: (self.signal * (1.0 - explained).max(1e-12)).sqrt() }
    }

    /// The slope of the log marginal likelihood in each hyperparameter.
    fn likelihood_gradient(&self) -> Vec<f64> {
        let precision = self.factor.inverse();
        let dimensions = self.inverse_lengths.len();
        let mut gradient = vec![0.0; dimensions + 1];
        for (i, a) in self.observations.iter().enumerate() {
            let surprise = |j: usize| self.weights[i] * self.weights[j] / self.signal - precision[(j, i)];
            for (j, b) in self.observations[..i].iter().enumerate() {
                let r = distance(&a.at, &b.at, &self.inverse_lengths);
                let common = surprise(j) * 5.0 / 3.0 * (1.0 + r) * (-r).exp();
                for (d, inverse_length) in self.inverse_lengths.iter().enumerate() {
                    gradient[d] += common * ((a.at[d] - b.at[d]) * inverse_length).powi(2);
                }
            }
            gradient[dimensions] += 0.5 * surprise(i) * self.noise;
        }
        gradient
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn config() -> ProptestConfig {
        let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
        ProptestConfig { cases: 40, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
    }

    fn observations() -> impl Strategy<Value = Vec<ScoredPoint>> {
        let one = (prop::collection::vec(0.0..1.0, 2), -2.0..2.0, any::<bool>());
        prop::collection::vec(one.prop_map(|(at, score, is_stale)| ScoredPoint { at, score, is_stale }), 2..12)
    }

    fn hyperparameters() -> impl Strategy<Value = Hyperparameters> {
        (-2.0..0.5, -2.0..0.5, -5.0..-1.0).prop_map(|(a, b, noise)| Hyperparameters(vec![a, b, noise]))
    }

    /// The kernel as textbooks print it.
    fn kernel_slow(a: &[f64], b: &[f64], h: &Hyperparameters) -> f64 {
        let r = (0..a.len()).map(|d| ((a[d] - b[d]) / h.0[d].exp()).powi(2)).sum::<f64>().sqrt();
        (1.0 + 5f64.sqrt() * r + 5.0 * r * r / 3.0) * (-(5f64.sqrt()) * r).exp()
    }

    /// The inverse covariance, the scores and the signal's variance, by plain inversion.
    fn posterior_slow(seen: &[ScoredPoint], h: &Hyperparameters) -> (DMatrix<f64>, DVector<f64>, f64) {
        let covariance = DMatrix::from_fn(seen.len(), seen.len(), |i, j| {
            let (stale, same) = (f64::from(seen[i].is_stale && seen[j].is_stale), f64::from(i == j));
            kernel_slow(&seen[i].at, &seen[j].at, h) + stale * STALE_SHIFT + same * (h.0[2].exp() + stale * STALE_NOISE)
        });
        let scores = DVector::from_fn(seen.len(), |i, _| seen[i].score);
        let inverse = covariance.try_inverse().unwrap();
        let signal = scores.dot(&(&inverse * &scores)) / seen.len() as f64;
        (inverse, scores, signal)
    }

    fn log_likelihood_slow(seen: &[ScoredPoint], h: &Hyperparameters) -> f64 {
        let (inverse, _, signal) = posterior_slow(seen, h);
        0.5 * (inverse.determinant().ln() - seen.len() as f64 * signal.ln())
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn beliefs_agree_with_plain_inversion(seen in observations(), h in hyperparameters(), at in [0.0..1.0, 0.0..1.0]) {
            let (inverse, scores, signal) = posterior_slow(&seen, &h);
            let k = DVector::from_fn(seen.len(), |i, _| kernel_slow(&at, &seen[i].at, &h));
            let belief = GaussianProcess::new(&seen, &h).unwrap().believe(&at);
            prop_assert!((belief.mean - k.dot(&(&inverse * scores))).abs() < 1e-8);
            prop_assert!((belief.deviation.powi(2) - signal * (1.0 - k.dot(&(&inverse * &k)))).abs() < 1e-8);
        }

        #[test]
        fn the_gradient_agrees_with_finite_differences(seen in observations(), h in hyperparameters()) {
            for (i, slope) in GaussianProcess::new(&seen, &h).unwrap().likelihood_gradient().into_iter().enumerate() {
                let nudged = |by: f64| {
                    let mut h = h.clone();
                    h.0[i] += by;
                    log_likelihood_slow(&seen, &h)
                };
                prop_assert!((slope - (nudged(1e-5) - nudged(-1e-5)) / 2e-5).abs() < 1e-4);
            }
        }
    }

    #[test]
    fn fitting_finds_the_dimension_that_does_not_matter() {
        let at = |i: usize| vec![i as f64 / 24.0, (i * 7 % 25) as f64 / 24.0];
        let seen: Vec<_> =
            (0..25).map(|i| ScoredPoint { at: at(i), score: (9.0 * at(i)[0]).sin(), is_stale: false }).collect();
        let mut h = Hyperparameters::prior(2);
        h.fit(&seen);
        assert!(h.0[1] > h.0[0] + 2.0, "{h:?}");
        assert!(log_likelihood_slow(&seen, &h) > log_likelihood_slow(&seen, &Hyperparameters::prior(2)));
    }
}
