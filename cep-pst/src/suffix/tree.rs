//! The learned alphabet's decision tree, which sorts a feature row into a leaf.

use serde::{Deserialize, Serialize};

use crate::{Settings, features::MISSING};

/// An index among a tree's leaves.
pub(crate) type LeafId = u8;

/// The bit of [`FeatureTest::Among`] that stands for a missing value.
pub(crate) const MISSING_BIT: u32 = 63;

/// A question about one feature.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum FeatureTest {
    /// At least the first and below the second. It takes in missing values if the first is [`MISSING`].
    Between(f32, f32),
    /// One of these codes, a bit each.
    Among(u64),
}

/// Divides a leaf: rows that pass stay in it, and the rest go to a new last leaf.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LeafSplit {
    pub leaf: LeafId,
    pub feature: u32,
    pub test: FeatureTest,
    /// Whether the feature was ever missing here in training, so that a description should say where that goes.
    pub saw_missing: bool,
}

/// A tree, as its splits in the order in which they were made. Any first few of them are a tree too.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Vec<LeafSplit>", into = "Vec<LeafSplit>")]
pub(crate) struct Tree {
    splits: Vec<LeafSplit>,
    /// The root first, and each node just before the side that passes its test.
    nodes: Vec<TreeNode>,
}

/// A split or a leaf, packed for descending.
#[derive(Clone, Copy, Debug)]
struct TreeNode {
    /// The bounds of a [`FeatureTest::Between`].
    from: f32,
    below: f32,
    feature: u32,
    kind: NodeKind,
    /// The place of the side that fails.
    otherwise: u16,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum NodeKind {
    Between,
    /// With the index of its split.
    Among(u8),
    Leaf(LeafId),
}

impl FeatureTest {
    #[inline]
    pub fn passes(self, value: f32) -> bool {
        match self {
            Self::Between(from, below) => (from <= value) & (value < below),
            Self::Among(codes) => codes >> (value as i32 as u32).min(MISSING_BIT) & 1 == 1,
        }
    }

    /// Values below a bound, and missing ones too if `with_missing`.
    pub fn below(bound: f32, with_missing: bool) -> Self {
        Self::Between(if with_missing { MISSING } else { MISSING.next_up() }, bound)
    }
}

impl Tree {
    pub fn new(splits: Vec<LeafSplit>) -> Self {
        let mut tree = Self { splits, nodes: Vec::new() };
        tree.lay_out(0, 0);
        tree
    }

    /// Appends the nodes of what the splits from `first` on make of a leaf.
    fn lay_out(&mut self, leaf: LeafId, first: usize) {
        let place = self.nodes.len();
        self.nodes.push(TreeNode { from: 0.0, below: 0.0, feature: 0, kind: NodeKind::Leaf(leaf), otherwise: 0 });
        let Some(index) = (first..self.splits.len()).find(|&index| self.splits[index].leaf == leaf) else { return };
        self.lay_out(leaf, index + 1);
        let (LeafSplit { feature, test, .. }, otherwise) = (self.splits[index], self.nodes.len() as u16);
        self.nodes[place] = match test {
            FeatureTest::Between(from, below) => TreeNode { from, below, feature, kind: NodeKind::Between, otherwise },
            FeatureTest::Among(_) => {
                TreeNode { feature, kind: NodeKind::Among(index as u8), otherwise, ..self.nodes[place] }
            }
        };
        self.lay_out(index as LeafId + 1, index + 1);
    }

    pub fn leaves(&self) -> usize {
        self.splits.len() + 1
    }

    pub fn splits(&self) -> &[LeafSplit] {
        &self.splits
    }

    #[inline]
    pub fn leaf(&self, row: &[f32]) -> LeafId {
        let mut at = 0;
        loop {
            let node = &self.nodes[at];
            let value = || row[node.feature as usize];
            let passes = match node.kind {
                NodeKind::Between => value() < node.below && node.from <= value(),
                NodeKind::Among(split) => self.splits[usize::from(split)].test.passes(value()),
                NodeKind::Leaf(leaf) => return leaf,
            };
            if passes {
                at += 1;
            } else {
                // Keeps this a branch. Most events take a well-trodden path, and guessing it beats waiting for each test.
                std::hint::black_box(());
                at = node.otherwise.into();
            }
        }
    }

    /// The tree as it was with at most this many leaves, and the leaf of that tree that holds each of this one's.
    pub fn pruned(&self, leaves: usize) -> (Self, Vec<LeafId>) {
        let mut holders = vec![0];
        for (index, split) in self.splits.iter().enumerate() {
            holders.push(if index + 1 < leaves { index as LeafId + 1 } else { holders[usize::from(split.leaf)] });
        }
        (Self::new(self.splits.iter().copied().take(leaves - 1).collect()), holders)
    }

    /// The splits on the way to a leaf, each with whether it is passed.
    pub fn path(&self, mut leaf: LeafId) -> Vec<(LeafSplit, bool)> {
        let mut path = Vec::new();
        for (index, split) in self.splits.iter().enumerate().rev() {
            if split.leaf == leaf || index + 1 == usize::from(leaf) {
                path.push((*split, split.leaf == leaf));
                leaf = split.leaf;
            }
        }
        path.reverse();
        path
    }
}

impl From<Tree> for Vec<LeafSplit> {
    fn from(tree: Tree) -> Self {
        tree.splits
    }
}

impl TryFrom<Vec<LeafSplit>> for Tree {
    type Error = &'static str;

    fn try_from(splits: Vec<LeafSplit>) -> Result<Self, Self::Error> {
        let is_sound = splits.len() < Settings::MAX_LEAVES
            && splits.iter().enumerate().all(|(index, split)| usize::from(split.leaf) <= index);
        if is_sound { Ok(Self::new(splits)) } else { Err("its splits do not form a tree") }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn descending_equals_applying_each_split_in_turn(
            choices in prop::collection::vec((any::<u8>(), 0..2_u32, 0.0..8_f32, any::<bool>(), any::<u64>()), 0..30),
            row in prop::array::uniform2(prop_oneof![Just(MISSING), (0..8_u8).prop_map(f32::from)]),
            leaves in 1..40_usize,
        ) {
            let splits: Vec<_> = (1..).zip(choices).map(|(count, (leaf, feature, bound, with_missing, codes))| {
                let test = if feature == 0 { FeatureTest::below(bound, with_missing) } else { FeatureTest::Among(codes) };
                LeafSplit { leaf: leaf % count, feature, test, saw_missing: true }
            }).collect();
            let passes = |split: &LeafSplit| split.test.passes(row[split.feature as usize]);
            let slow = |splits: &[LeafSplit]| (1..).zip(splits).fold(0, |leaf, (new, split)| {
                if split.leaf == leaf && !passes(split) { new } else { leaf }
            });
            let tree = Tree::new(splits.clone());
            let leaf = tree.leaf(&row);
            prop_assert_eq!(leaf, slow(&splits));
            prop_assert!(tree.path(leaf).iter().all(|(split, is_passed)| passes(split) == *is_passed));
            let (pruned, holders) = tree.pruned(leaves);
            prop_assert_eq!(holders[usize::from(leaf)], pruned.leaf(&row));
        }
    }
}
