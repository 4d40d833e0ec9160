//! A tree with the training events in each of its leaves, which tell what each split is worth.

use serde::{Deserialize, Serialize};

use super::tree::Tree;

#[derive(Clone, Copy)]
pub(crate) struct Leaves<'a> {
    pub tree: &'a Tree,
    /// For each leaf, the training events that fell in it and those of them that a match followed.
    pub evidence: &'a [[u64; 2]],
}

/// [`Leaves`] for a model that has no tree of its own to show.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub(super) tree: Tree,
    pub(super) evidence: Vec<[u64; 2]>,
}

impl Summary {
    pub fn leaves(&self) -> Leaves<'_> {
        Leaves { tree: &self.tree, evidence: &self.evidence }
    }
}

impl Leaves<'_> {
    /// Whether every index that a saved one holds is in range, for rows of this width.
    pub fn fits(self, width: usize) -> bool {
        self.tree.splits().iter().all(|split| (split.feature as usize) < width)
            && self.evidence.len() == self.tree.leaves()
    }

    /// Each split's feature, and the log-likelihood that it gained.
    pub fn gains(self) -> Vec<(usize, f64)> {
        let likelihood = |[events, hits]: [f64; 2]| {
            [hits, events - hits]
                .iter()
                .filter(|&&part| part > 0.0)
                .map(|part| part * (part / events).ln())
                .sum::<f64>()
        };
        let gain =
            |[passed, failed]: [[f64; 2]; 2]| likelihood(passed) + likelihood(failed) - likelihood(sum(passed, failed));
        self.tree
            .splits()
            .iter()
            .zip(self.sides())
            .map(|(split, sides)| (split.feature as usize, gain(sides)))
            .collect()
    }

    /// The feature of each split on a row's way to its leaf, and how far that step moves the log-odds.
    pub fn contributions(self, row: &[f32]) -> Vec<(usize, f64)> {
        let log_odds = |[events, hits]: [f64; 2]| ((hits + 0.5) / ((events - hits).max(0.0) + 0.5)).ln();
        let (mut leaf, mut steps) = (0, Vec::new());
        for (index, (split, [passed, failed])) in self.tree.splits().iter().zip(self.sides()).enumerate() {
            if usize::from(split.leaf) == leaf {
                let passes = split.test.passes(row[split.feature as usize]);
                let step = log_odds(if passes { passed } else { failed }) - log_odds(sum(passed, failed));
                steps.push((split.feature as usize, step));
                leaf = if passes { leaf } else { index + 1 };
            }
        }
        steps
    }

    /// For each split, the evidence of all that passed it and of all that failed.
    fn sides(self) -> Vec<[[f64; 2]; 2]> {
        let mut held: Vec<[f64; 2]> = self.evidence.iter().map(|counts| counts.map(|count| count as f64)).collect();
        let mut sides = vec![[[0.0; 2]; 2]; self.tree.splits().len()];
        for (index, split) in self.tree.splits().iter().enumerate().rev() {
            let leaf = usize::from(split.leaf);
            sides[index] = [held[leaf], held[index + 1]];
            held[leaf] = sum(held[leaf], held[index + 1]);
        }
        sides
    }
}

fn sum(a: [f64; 2], b: [f64; 2]) -> [f64; 2] {
    [a[0] + b[0], a[1] + b[1]]
}
