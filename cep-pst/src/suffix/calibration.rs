//! Makes probabilities match frequencies.

use crate::threshold::ProbabilityGroup;

/// No probability is nearer than this to 0 or 1 when it is turned into odds.
const EPSILON: f64 = 1e-5;

/// The rising function that best fits frequencies to probabilities, by pooling adjacent violators.
/// It runs straight between the pools' centres, so that it keeps the order of what it is given.
#[derive(Debug)]
pub(crate) struct Isotonic(Vec<(f64, f64)>);

/// Beta calibration (Kull, Silva Filho and Flach, 2017): a slope, a bend and a shift in log-odds.
/// Three numbers can be fitted to a few matches.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scaling([f64; 3]);

fn logistic(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

impl Isotonic {
    pub fn fit(mut groups: Vec<ProbabilityGroup>) -> Self {
        groups.retain(|group| group.count > 0.0);
        groups.sort_by(|a, b| a.probability.total_cmp(&b.probability));
        // Each pool's count, sum of probabilities and hits.
        let mut pools: Vec<[f64; 3]> = Vec::new();
        for tied in groups.chunk_by(|a, b| a.probability == b.probability) {
            let count: f64 = tied.iter().map(|group| group.count).sum();
            let mut pool = [count, count * tied[0].probability, tied.iter().map(|group| group.hits).sum()];
            while let Some(lower) = pools.pop_if(|lower| lower[2] / lower[0] >= pool[2] / pool[0]) {
                pool = std::array::from_fn(|part| pool[part] + lower[part]);
            }
            pools.push(pool);
        }
        // One more imagined forecast keeps a small pool from certainty.
        let mut floor = 0.0_f64;
        let knots = pools.into_iter().map(|[count, sum, hits]| {
            floor = floor.max((hits + 0.5 * (hits / count).max(0.01)) / (count + 1.0));
            (sum / count, floor)
        });
        Self(knots.collect())
    }

    pub fn apply(&self, probability: f64) -> f64 {
        let above = self.0.partition_point(|&(centre, _)| centre <= probability);
        match (self.0[..above].last(), self.0.get(above)) {
            (Some(&(x0, y0)), Some(&(x1, y1))) => y0 + (y1 - y0) * (probability - x0) / (x1 - x0),
            (Some(&(_, only)), None) | (None, Some(&(_, only))) => only,
            (None, None) => probability,
        }
    }
}

impl Scaling {
    const IDENTITY: [f64; 3] = [1.0, 0.0, 0.0];

    /// Maximises the likelihood by Newton's method, pulled towards the identity as if
    /// by `doubt` forecasts.
    pub fn fit(groups: &[ProbabilityGroup], doubt: f64) -> Self {
        let terms: Vec<_> = groups.iter().map(|group| Self::terms(group.probability)).collect();
        let mut weights = Self::IDENTITY;
        for _ in 0..50 {
            let mut gradient: [f64; 3] = std::array::from_fn(|i| doubt * (weights[i] - Self::IDENTITY[i]));
            let mut hessian: [[f64; 3]; 3] =
                std::array::from_fn(|i| std::array::from_fn(|j| doubt * f64::from(i == j)));
            for (group, terms) in groups.iter().zip(&terms) {
                let fitted = logistic(dot(weights, *terms));
                let (error, variance) = (group.count * fitted - group.hits, group.count * fitted * (1.0 - fitted));
                for i in 0..3 {
                    gradient[i] += error * terms[i];
                    (0..3).for_each(|j| hessian[i][j] += variance * terms[i] * terms[j]);
                }
            }
            let step = solve(hessian, gradient);
            let length = dot(step, step).sqrt();
            if length < 1e-4 || !length.is_finite() {
                break;
            }
            // Newton's method overshoots where the likelihood is flat.
            weights = std::array::from_fn(|i| weights[i] - step[i] * (0.25 / length).min(1.0));
        }
        // Whatever the data says, a higher probability stays higher.
        let slope = weights[0].max(0.05);
        Self([slope, weights[1].clamp(-slope, slope), weights[2]])
    }

    fn terms(probability: f64) -> [f64; 3] {
        let probability = probability.clamp(EPSILON, 1.0 - EPSILON);
        let (hit, miss) = (probability.ln(), (1.0 - probability).ln());
        [hit - miss, 4.0_f64.ln() + hit + miss, 1.0]
    }

    pub fn apply(self, probability: f64) -> f64 {
        logistic(dot(self.0, Self::terms(probability)))
    }
}

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Solves a symmetric system by Cramer's rule.
fn solve([a, b, c]: [[f64; 3]; 3], right: [f64; 3]) -> [f64; 3] {
    let cross = |u: [f64; 3], v: [f64; 3]| [1, 2, 0].map(|i| u[i] * v[(i + 1) % 3] - u[(i + 1) % 3] * v[i]);
    [cross(b, c), cross(c, a), cross(a, b)].map(|row| dot(row, right) / dot(a, cross(b, c)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn groups(parts: &[(f64, u32, u32)]) -> Vec<ProbabilityGroup> {
        parts
            .iter()
            .map(|&(probability, count, hits)| ProbabilityGroup { probability, count: count.into(), hits: hits.into() })
            .collect()
    }

    #[test]
    fn isotonic_pools_what_is_out_of_order() {
        let curve = Isotonic::fit(groups(&[(0.1, 10_000, 3000), (0.3, 10_000, 1000), (0.6, 10_000, 8000)]));
        for (raw, expected) in [(0.0, 0.2), (0.2, 0.2), (0.4, 0.5), (0.9, 0.8)] {
            assert!((curve.apply(raw) - expected).abs() < 1e-3, "at {raw}");
        }
    }

    #[test]
    fn scaling_undoes_overconfidence() {
        let scaling = Scaling::fit(&groups(&[(0.01, 11_000, 1000), (0.5, 1000, 500), (0.99, 11_000, 10_000)]), 1.0);
        assert!((scaling.apply(0.99) - 10.0 / 11.0).abs() < 1e-3);
    }
}
