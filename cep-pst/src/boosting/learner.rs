//! Adds one tree at a time, by Newton's method on the log-loss of the hazards.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};

use super::{
    ensemble::{DEPTH, LEAVES, MAX_FEATURES, ObliviousTree, Quarters, Question, add},
    splitting::{BinRange, Column, PENALTY, Sample, Slope},
};
use crate::examples::{Outcome, QUARTERS};

/// The greatest share of a Newton step that a tree takes, and the longest such step in log-odds.
const LEARNING_RATE: f64 = 0.12;
const LONGEST_STEP: f64 = 3.5;
/// A quarter's own part of a leaf has this many times the penalty of the part that all share.
const PENALTY_OF_QUARTER: f64 = 3.0;
/// The share of the examples that choose a tree's questions, and the fewest and the most. All of them give its values.
const SAMPLED_SHARE: f32 = 0.1;
const SAMPLED_EXAMPLES: (f32, f32) = (500.0, 4000.0);
/// The features that each level tries.
const TRIED_FEATURES: usize = 25;
/// A feature that is not in use yet counts for this share of its gain, so that the room for features goes to those that earn it.
const WORTH_OF_NEW: f32 = 0.5;
/// The log-odds of a hazard in a quarter that holds no event.
const NEVER: f32 = -40.0;

pub(super) struct Learner<'a> {
    columns: &'a [Column<'a>],
    outcomes: &'a [Outcome],
    /// The share of a Newton step that a tree takes.
    pub rate: f64,
    pub prior: Quarters,
    pub trees: Vec<ObliviousTree>,
    /// Of each example's hazards. A tree multiplies them, so there is no exponential to take for an example.
    pub odds: Vec<Quarters>,
    /// Each example's, summed over the quarters.
    slopes: Vec<Slope>,
    /// The columns that may be tried, and those that have been used.
    candidates: Vec<usize>,
    used: Vec<usize>,
    random: Xoshiro256PlusPlus,
}

/// The gradient and the curvature for each quarter.
#[inline]
fn derivatives(odds: Quarters, outcome: &Outcome) -> [Quarters; 2] {
    const HITS: [Quarters; QUARTERS + 1] =
        [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0], [0.0; QUARTERS]];
    let hits = HITS[outcome.hit.map_or(QUARTERS, |quarter| usize::from(quarter) % QUARTERS)];
    let survival = odds.map(|odds| 1.0 / (1.0 + odds));
    let expected: Quarters = std::array::from_fn(|n| outcome.exposure[n] * odds[n] * survival[n]);
    [std::array::from_fn(|n| expected[n] - hits[n]), std::array::from_fn(|n| expected[n] * survival[n])]
}

#[inline]
fn slope(odds: Quarters, outcome: &Outcome) -> Slope {
    let [gradient, curvature] = derivatives(odds, outcome).map(|[a, b, c, d]| (a + c) + (b + d));
    Slope { gradient, curvature }
}

impl<'a> Learner<'a> {
    /// `quarters` is 0 for those in which no match can come.
    pub fn new(columns: &'a [Column<'a>], outcomes: &'a [Outcome], quarters: Quarters, seed: u64) -> Self {
        let prior: Quarters = std::array::from_fn(|quarter| {
            let exposed: f64 = outcomes.iter().map(|outcome| f64::from(outcome.exposure[quarter])).sum();
            let hits = outcomes.iter().filter(|outcome| outcome.hit == Some(quarter as u8)).count() as f64;
            if quarters[quarter] > 0.0 { ((hits + 0.5) / (exposed - hits + 1.0)).ln() as f32 } else { NEVER }
        });
        let odds = prior.map(f32::exp);
        Self {
            columns,
            outcomes,
            rate: LEARNING_RATE,
            prior,
            trees: Vec::new(),
            odds: vec![odds; outcomes.len()],
            slopes: outcomes.iter().map(|outcome| slope(odds, outcome)).collect(),
            candidates: (0..columns.len()).collect(),
            used: Vec::new(),
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
        }
    }

    pub fn add_tree(&mut self) {
        let (mut sample, mut questions, mut leaves) = (self.sample(), Vec::new(), vec![0_u8; self.odds.len()]);
        for _ in 0..DEPTH {
            let Some((column, range, gain)) = self.choose(&sample, 1 << questions.len()) else { continue };
            let Column { feature, bins, .. } = &self.columns[column];
            leaves.iter_mut().zip(bins).for_each(|(leaf, &bin)| *leaf = *leaf << 1 | u8::from(range.holds(bin)));
            sample
                .leaves
                .iter_mut()
                .zip(&sample.examples)
                .for_each(|(leaf, &example)| *leaf = leaves[example as usize]);
            let [from, below] = [range.from, range.below].map(|bin| feature.least_value(bin.into()));
            questions.push(Question { feature: feature.feature, from, below, gain });
        }

        let values = self.leaf_values(&leaves);
        let factors = values.map(|(steps, _)| steps.map(f32::exp));
        for (((odds, own), outcome), &leaf) in
            self.odds.iter_mut().zip(&mut self.slopes).zip(self.outcomes).zip(&leaves)
        {
            let factors = factors[usize::from(leaf) % LEAVES];
            *odds = std::array::from_fn(|quarter| odds[quarter] * factors[quarter]);
            *own = slope(*odds, outcome);
        }
        self.trees.push(ObliviousTree { leaves: values[..1 << questions.len()].to_vec(), questions });
    }

    /// Draws examples with a chance that follows their slope, and weighs each by its inverse.
    fn sample(&mut self) -> Sample {
        let size = |slope: &Slope| slope.gradient.abs() + slope.curvature;
        // Chances stop at 1, so the scale that gives enough examples is found in a few rounds, on some of them.
        let stride = self.slopes.len() / 8192 * 2 + 1;
        let sizes: Vec<f32> = self.slopes.iter().step_by(stride).map(size).collect();
        let wanted =
            (SAMPLED_SHARE * self.slopes.len() as f32).clamp(SAMPLED_EXAMPLES.0, SAMPLED_EXAMPLES.1) / stride as f32;
        let mut scale = wanted / sizes.iter().sum::<f32>().max(1e-20);
        for _ in 0..3 {
            scale *= wanted / sizes.iter().map(|size| (size * scale).min(1.0)).sum::<f32>().max(1.0);
        }

        let (mut sample, mut owed) = (Sample::default(), self.random.random::<f32>());
        for (example, slope) in (0..).zip(&self.slopes) {
            let chance = (size(slope) * scale).min(1.0);
            owed += chance;
            if owed >= 1.0 {
                owed -= 1.0;
                sample.examples.push(example);
                sample.slopes.push(Slope { gradient: slope.gradient / chance, curvature: slope.curvature / chance });
            }
        }
        sample.leaves = vec![0; sample.examples.len()];
        sample
    }

    /// The best question of a few random columns, if any gains.
    fn choose(&mut self, sample: &Sample, leaves: usize) -> Option<(usize, BinRange, f32)> {
        let (tried, _) = self.candidates.partial_shuffle(&mut self.random, TRIED_FEATURES);
        let best_of = |&column: &usize| {
            sample.best_range(&self.columns[column], leaves).map(|(range, gain)| (column, range, gain))
        };
        let worth =
            |&(column, _, gain): &(usize, _, f32)| if self.used.contains(&column) { gain } else { WORTH_OF_NEW * gain };
        let best = tried.iter().filter_map(best_of).max_by(|a, b| worth(a).total_cmp(&worth(b)))?;
        if !self.used.contains(&best.0) {
            self.used.push(best.0);
            // The time for a forecast grows with the features in use.
            if self.used.len() == MAX_FEATURES {
                self.candidates.clone_from(&self.used);
            }
        }
        Some(best)
    }

    /// Each leaf's steps in log-odds, and its examples.
    fn leaf_values(&self, leaves: &[u8]) -> [(Quarters, u32); LEAVES] {
        // Single precision is fast, and exact enough for so many terms at a time.
        const PART: usize = 4096;
        let (mut sums, mut counts) = ([[[0.0_f64; QUARTERS]; 2]; LEAVES], [0_u32; LEAVES]);
        for ((leaves, odds), outcomes) in
            leaves.chunks(PART).zip(self.odds.chunks(PART)).zip(self.outcomes.chunks(PART))
        {
            let mut of_part = [[Quarters::default(); 2]; LEAVES];
            for ((&leaf, &odds), outcome) in leaves.iter().zip(odds).zip(outcomes) {
                let (leaf, [gradient, curvature]) = (usize::from(leaf) % LEAVES, derivatives(odds, outcome));
                of_part[leaf] = [add(of_part[leaf][0], gradient), add(of_part[leaf][1], curvature)];
                counts[leaf] = counts[leaf].wrapping_add(1);
            }
            let parts = of_part.as_flattened().as_flattened();
            sums.as_flattened_mut()
                .as_flattened_mut()
                .iter_mut()
                .zip(parts)
                .for_each(|(sum, &it)| *sum += f64::from(it));
        }
        std::array::from_fn(|leaf| {
            let ([gradients, curvatures], penalty) = (sums[leaf], f64::from(PENALTY));
            let shared = -gradients.iter().sum::<f64>() / (curvatures.iter().sum::<f64>() + penalty);
            let steps = std::array::from_fn(|n| {
                let own = -(gradients[n] + curvatures[n] * shared) / (curvatures[n] + PENALTY_OF_QUARTER * penalty);
                let step = self.rate * (shared + own).clamp(-LONGEST_STEP, LONGEST_STEP);
                if self.prior[n] == NEVER { 0.0 } else { step as f32 }
            });
            (steps, counts[leaf])
        })
    }
}
