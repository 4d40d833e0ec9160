//! Oblivious trees, and a way to descend them all at once.
//!
//! Every node of a level asks the same question, so a leaf's number is one bit for each level. For each range of a
//! feature's values, a table holds the bits that it sets in every tree. An event's leaves are the bitwise or of one such row
//! for each feature, which the processor does for many trees at a time.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wide::{bytemuck::cast, f32x8, u32x8};

use crate::{Settings, examples::QUARTERS, features::MISSING};

pub(super) const DEPTH: usize = 6;
pub(super) const LEAVES: usize = 1 << DEPTH;
/// The most features that the trees ask about, and the most thresholds of one of them.
pub(super) const MAX_FEATURES: usize = 32;
pub(super) const MAX_CUTS: usize = 36;
/// The features that are compared with their thresholds together.
const LANES: usize = 8;
const TREES: usize = Settings::MAX_TREES;

/// A number for each quarter of the horizon.
pub(super) type Quarters = [f32; QUARTERS];

/// Whether a feature is at least `from` and under `below`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Question {
    pub feature: usize,
    pub from: f32,
    pub below: f32,
    /// How much it lowered the loss in training.
    pub gain: f32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ObliviousTree {
    /// The first gives the highest bit of a leaf's number.
    pub questions: Vec<Question>,
    /// What each adds to the log-odds of the hazards, and the training events that it held.
    pub leaves: Vec<(Quarters, u32)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Vec<ObliviousTree>", into = "Vec<ObliviousTree>")]
pub(super) struct Ensemble {
    trees: Vec<ObliviousTree>,
    groups: Vec<FeatureGroup>,
    /// For each feature, a row for each number of its thresholds that a value may reach.
    bits: Vec<LeafBits>,
    /// By tree, and then by leaf and quarter. The padding lets any byte index it.
    steps: Vec<[f32; 256 + QUARTERS]>,
}

/// For each tree, some bits of the place of a leaf's steps.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
struct LeafBits([u8; TREES]);

/// Features with about equally many thresholds.
#[derive(Clone, Debug, Default)]
struct FeatureGroup {
    count: usize,
    features: [usize; LANES],
    /// Where the rows of each start.
    first_rows: [u32; LANES],
    /// The lowest threshold of each, the second lowest and so on, padded with NaN, which no value reaches.
    cuts: Vec<[f32; LANES]>,
}

impl Question {
    fn holds_for(self, value: f32) -> bool {
        self.from <= value && value < self.below
    }
}

impl Ensemble {
    pub fn trees(&self) -> &[ObliviousTree] {
        &self.trees
    }

    /// What the trees add to the log-odds of each hazard.
    #[inline]
    pub fn log_odds(&self, row: &[f32]) -> Quarters {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            #[target_feature(enable = "avx2")]
            fn with_wider_vectors(ensemble: &Ensemble, row: &[f32]) -> Quarters {
                ensemble.descend(row)
            }
            // SAFETY: the function's only requirement is AVX2, which this processor has.
            #[expect(unsafe_code, reason = "forecasts take about two thirds of the time")]
            return unsafe { with_wider_vectors(self, row) };
        }
        self.descend(row)
    }

    #[inline(always)]
    fn descend(&self, row: &[f32]) -> Quarters {
        // All rows are found before any is read, so that the reads overlap.
        let (mut rows, mut count) = ([[0_u32; LANES]; MAX_FEATURES / LANES], 0);
        for (group, rows) in self.groups.iter().zip(&mut rows) {
            let values = f32x8::from_array(std::array::from_fn(|lane| row[group.features[lane]]));
            // A comparison that holds gives all ones, which is minus one.
            let step = |rows, &cuts| rows - cast::<_, u32x8>(f32x8::from_array(cuts).simd_le(values));
            *rows = group.cuts.iter().fold(u32x8::from_array(group.first_rows), step).to_array();
            count += group.count;
        }
        let mut leaves = [0_u8; TREES];
        for LeafBits(bits) in rows.as_flattened()[..count].iter().map(|&row| &self.bits[row as usize]) {
            leaves.iter_mut().zip(bits).for_each(|(leaf, bits)| *leaf |= bits);
        }
        // Four sums, so that no addition waits for the one before.
        let mut sums = [Quarters::default(); 4];
        for (steps, leaves) in self.steps.as_chunks::<4>().0.iter().zip(leaves.as_chunks::<4>().0) {
            let steps_of = |n: usize| std::array::from_fn(|quarter| steps[n][usize::from(leaves[n]) + quarter]);
            sums = std::array::from_fn(|n| add(sums[n], steps_of(n)));
        }
        add(add(sums[0], sums[1]), add(sums[2], sums[3]))
    }

    /// For each question, how far its answer moves the mean log-odds of the training events that had come the same way.
    pub fn contributions(&self, row: &[f32]) -> Vec<(usize, f64)> {
        let mean = |leaves: &[(Quarters, u32)]| {
            let weighed = leaves.iter().map(|(steps, events)| (steps[0], f64::from(*events) + 1e-3));
            let (sum, events) = weighed.fold((0.0, 0.0), |(sum, all), (step, n)| (sum + f64::from(step) * n, all + n));
            sum / events
        };
        let mut parts = Vec::new();
        for tree in &self.trees {
            let (mut leaves, mut before) = (&tree.leaves[..], mean(&tree.leaves));
            for question in &tree.questions {
                let (no, yes) = leaves.split_at(leaves.len() / 2);
                leaves = if question.holds_for(row[question.feature]) { yes } else { no };
                let after = mean(leaves);
                parts.push((question.feature, after - std::mem::replace(&mut before, after)));
            }
        }
        parts
    }
}

#[inline]
pub(super) fn add(a: Quarters, b: Quarters) -> Quarters {
    std::array::from_fn(|quarter| a[quarter] + b[quarter])
}

impl From<Ensemble> for Vec<ObliviousTree> {
    fn from(ensemble: Ensemble) -> Self {
        ensemble.trees
    }
}

impl TryFrom<Vec<ObliviousTree>> for Ensemble {
    type Error = &'static str;

    fn try_from(trees: Vec<ObliviousTree>) -> Result<Self, Self::Error> {
        let is_whole = |tree: &ObliviousTree| {
            tree.questions.len() <= DEPTH
                && tree.leaves.len() == 1 << tree.questions.len()
                && tree.leaves.iter().flat_map(|(steps, _)| steps).all(|step| step.abs() <= 1.0)
        };
        if trees.len() > TREES || !trees.iter().all(is_whole) {
            return Err("its trees are not whole");
        }
        let mut asked = BTreeMap::<usize, Vec<(usize, u8, Question)>>::new();
        let mut steps = vec![[0.0; _]; trees.len().next_multiple_of(4)];
        for (index, tree) in trees.iter().enumerate() {
            steps[index].iter_mut().zip(tree.leaves.iter().flat_map(|leaf| leaf.0)).for_each(|(own, step)| *own = step);
            for (level, &question) in tree.questions.iter().rev().enumerate() {
                asked.entry(question.feature).or_default().push((index, (QUARTERS as u8) << level, question));
            }
        }
        let with_cuts = |(feature, questions): (usize, Vec<(usize, u8, Question)>)| {
            let mut cuts: Vec<f32> =
                questions.iter().flat_map(|(.., question)| [question.from, question.below]).collect();
            cuts.sort_unstable_by(f32::total_cmp);
            cuts.dedup();
            (feature, cuts, questions)
        };
        let mut features: Vec<_> = asked.into_iter().map(with_cuts).collect();
        features.sort_by_key(|(_, cuts, _)| std::cmp::Reverse(cuts.len()));
        if features.len() > MAX_FEATURES || features.iter().any(|(_, cuts, _)| cuts.len() > MAX_CUTS) {
            return Err("its trees ask too many questions");
        }

        let (mut groups, mut bits) = (Vec::new(), Vec::new());
        for alike in features.chunks(LANES) {
            let cuts = vec![[f32::NAN; LANES]; alike[0].1.len()];
            let mut group = FeatureGroup { count: alike.len(), cuts, ..FeatureGroup::default() };
            for (lane, (feature, cuts, questions)) in alike.iter().enumerate() {
                (group.features[lane], group.first_rows[lane]) = (*feature, bits.len() as u32);
                group.cuts.iter_mut().zip(cuts).for_each(|(lanes, &cut)| lanes[lane] = cut);
                bits.extend([&MISSING].into_iter().chain(cuts).map(|&least| {
                    let (mut row, held) = ([0; TREES], questions.iter().filter(|(.., it)| it.holds_for(least)));
                    held.for_each(|&(tree, bit, _)| row[tree] |= bit);
                    LeafBits(row)
                }));
            }
            groups.push(group);
        }
        Ok(Self { trees, groups, bits, steps })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn value() -> impl Strategy<Value = f32> {
        prop_oneof![Just(MISSING), Just(MISSING.next_up()), Just(f32::MAX), (0..8_u8).prop_map(f32::from)]
    }

    fn tree() -> impl Strategy<Value = ObliviousTree> {
        let question = (0..12_usize, value(), value());
        let leaves = prop::collection::vec((prop::array::uniform4(-0.5..0.5_f32), 1..50_u32), LEAVES);
        (prop::collection::vec(question, 0..=DEPTH), leaves).prop_map(|(questions, leaves)| ObliviousTree {
            leaves: leaves[..1 << questions.len()].to_vec(),
            questions: questions
                .into_iter()
                .map(|(feature, from, below)| Question { feature, from, below, gain: 1.0 })
                .collect(),
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]
        #[test]
        fn the_tables_equal_descending_each_tree(
            trees in prop::collection::vec(tree(), 0..10),
            row in prop::array::uniform12(value()),
        ) {
            let (mut expected, mut mean) = (Quarters::default(), 0.0);
            for tree in &trees {
                let leaf = tree.questions.iter().fold(0, |leaf, it| 2 * leaf + usize::from(it.holds_for(row[it.feature])));
                expected = add(expected, tree.leaves[leaf].0);
                let events: u32 = tree.leaves.iter().map(|leaf| leaf.1).sum();
                mean += tree.leaves.iter().map(|(steps, held)| steps[0] * *held as f32 / events as f32).sum::<f32>();
            }
            let ensemble = Ensemble::try_from(trees).unwrap();
            prop_assert_eq!(ensemble.log_odds(&row), ensemble.descend(&row));
            prop_assert!(ensemble.log_odds(&row).iter().zip(expected).all(|(fast, slow)| (fast - slow).abs() < 1e-5));
            let explained: f64 = ensemble.contributions(&row).iter().map(|&(_, part)| part).sum();
            prop_assert!((explained as f32 + mean - expected[0]).abs() < 1e-2);
        }
    }
}
