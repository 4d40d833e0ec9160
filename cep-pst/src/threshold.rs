//! Picks the probability from which a forecast is positive.

use crate::{Goal, tally::Confusion};

/// The standard errors by which validation must exceed a required precision or recall. The data to come varies as much as
/// the data that it was measured on, so this is √2 times the normal distribution's 95th percentile.
const MARGIN: f64 = 2.33;

/// Forecasts that share a probability.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ProbabilityGroup {
    pub probability: f64,
    pub count: f64,
    pub hits: f64,
}

impl std::ops::AddAssign for ProbabilityGroup {
    fn add_assign(&mut self, other: Self) {
        (self.count, self.hits) = (self.count + other.count, self.hits + other.hits);
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Threshold {
    pub probability: f64,
    /// Whether a required precision or recall is out of reach, so that this only comes nearest.
    pub falls_short: bool,
}

impl Threshold {
    /// The one that serves a goal best. `run` forecasts are worth about one independent one.
    pub fn best(groups: &[ProbabilityGroup], goal: Goal, run: f64) -> Self {
        let mut groups = groups.to_vec();
        groups.sort_unstable_by(|a, b| b.probability.total_cmp(&a.probability));
        // A measure is flat near its best, where real hits would let noise choose; expected hits do not.
        // A requirement, though, must hold for the real ones.
        let hits =
            |group: &ProbabilityGroup| if goal.is_requirement() { group.hits } else { group.probability * group.count };
        let misses = |group: &ProbabilityGroup| group.count - hits(group);

        let (all_hits, all_misses) = (groups.iter().map(hits).sum(), groups.iter().map(misses).sum());
        let mut matrix = Confusion { fn_: all_hits, tn: all_misses, ..Confusion::default() };
        let mut best = (f64::NEG_INFINITY, 0.5);
        for (index, group) in groups.iter().enumerate() {
            let Confusion { tp, fp, tn, fn_ } = matrix;
            let (hits, misses) = (hits(group), misses(group));
            matrix = Confusion { tp: tp + hits, fp: fp + misses, tn: tn - misses, fn_: fn_ - hits };
            let next = groups.get(index + 1).map(|next| next.probability);
            if next.is_none() {
                (matrix.tn, matrix.fn_) = (0.0, 0.0);
            }
            match assured_value(matrix, goal, run) {
                Some(value) if value > best.0 && next != Some(group.probability) => {
                    best = (value, group.probability.midpoint(next.unwrap_or(0.0)));
                }
                _ => {}
            }
        }
        match goal {
            // Above this, a positive forecast is expected to cost less than a negative one.
            Goal::Cost { miss, false_alarm } => {
                Self { probability: false_alarm / (miss + false_alarm), falls_short: false }
            }
            _ => Self { probability: best.1, falls_short: goal.is_requirement() && best.0 < 0.0 },
        }
    }
}

/// The goal's measure, where a requirement counts as met only with its margin.
fn assured_value(matrix: Confusion, goal: Goal, run: f64) -> Option<f64> {
    let (needed, share, among) = match goal {
        Goal::Precision(needed) => (needed, matrix.precision()?, matrix.tp + matrix.fp),
        Goal::Recall(needed) => (needed, matrix.recall()?, matrix.tp + matrix.fn_),
        _ => return matrix.value(goal),
    };
    // The lower end of Wilson's interval.
    let doubt = MARGIN * MARGIN * run / among;
    let spread = (doubt * share * (1.0 - share) + doubt * doubt / 4.0).sqrt();
    let assured = (share + doubt / 2.0 - spread) / (1.0 + doubt);
    if assured >= needed { matrix.value(goal) } else { Some(assured - needed) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn best(goal: &str, run: f64) -> (f64, bool) {
        let groups = [(0.9, 1000.0), (0.6, 1000.0), (0.2, 1000.0), (0.0, 10_000.0)]
            .map(|(probability, count)| ProbabilityGroup { probability, count, hits: probability * count });
        let threshold = Threshold::best(&groups, goal.parse().unwrap(), run);
        ((threshold.probability * 100.0).round(), threshold.falls_short)
    }

    #[test]
    fn each_goal_gets_its_own_threshold() {
        let goals = ["mcc", "f1", "precision=0.85", "recall=0.95", "cost=9:1", "cost=1:3"];
        assert_eq!(goals.map(|goal| best(goal, 1.0)), [40.0, 40.0, 75.0, 10.0, 10.0, 75.0].map(|it| (it, false)));
    }

    #[test]
    fn a_requirement_needs_a_margin_that_grows_as_the_sample_shrinks() {
        assert_eq!(best("precision=0.72", 1.0), (40.0, false));
        assert_eq!(best("precision=0.72", 10.0), (75.0, false));
        assert_eq!(best("precision=0.85", 10.0), (75.0, true));
    }
}
