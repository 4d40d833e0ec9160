//! Grows the alphabet's tree against "a match ends within the horizon", always making the best split next.

use std::ops::{Add, Range, Sub};

use super::{
    Summary,
    tree::{FeatureTest, LeafId, LeafSplit, MISSING_BIT, Tree},
};
use crate::{
    binning::{BINS, Binned, BinnedFeature},
    examples::Outcome,
};

/// A split on a trend or a rate counts for this share of its gain. Those are so many that one often wins by luck, and
/// a plain feature reads better.
const WORTH_OF_DYNAMICS: f64 = 0.4;

/// A tree at its largest, with where each example falls.
#[derive(Debug)]
pub(crate) struct Grown {
    pub tree: Tree,
    /// For every example, also those that it was not grown on.
    pub leaves: Vec<LeafId>,
}

/// When to stop splitting.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GrowthLimits {
    pub leaves: usize,
    /// The fewest examples in a leaf.
    pub least_examples: f64,
    /// The least gain of a split. If negative, every distinction is drawn.
    pub least_gain: f64,
}

#[derive(Clone, Copy, Debug, Default)]
struct HitCount {
    count: f64,
    hits: f64,
}

type Histogram = Vec<[HitCount; BINS]>;

/// A leaf of the tree so far.
struct Bud {
    /// Its part of the order of examples.
    range: Range<usize>,
    histogram: Histogram,
    best: Option<Division>,
}

#[derive(Clone, Copy)]
struct Division {
    gain: f64,
    column: usize,
    test: FeatureTest,
    saw_missing: bool,
}

impl Add for HitCount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { count: self.count + other.count, hits: self.hits + other.hits }
    }
}

impl Sub for HitCount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { count: self.count - other.count, hits: self.hits - other.hits }
    }
}

impl HitCount {
    /// The log-likelihood of the outcomes under their mean.
    fn purity(self) -> f64 {
        let part = |weight: f64| if weight > 0.0 { weight * (weight / self.count).ln() } else { 0.0 };
        part(self.hits) + part(self.count - self.hits)
    }
}

impl Grown {
    /// The tree as it was with at most this many leaves, and the examples in each.
    pub fn summary(&self, outcomes: &[Outcome], leaves: usize) -> Summary {
        let (tree, holders) = self.tree.pruned(leaves);
        let mut evidence = vec![HitCount::default(); tree.leaves()];
        for (outcome, &leaf) in outcomes.iter().zip(&self.leaves) {
            let ([count, hits], sum) = (outcome.counts(), &mut evidence[usize::from(holders[usize::from(leaf)])]);
            *sum = *sum + HitCount { count, hits };
        }
        Summary { tree, evidence: evidence.iter().map(|sum| [sum.count.round() as u64, sum.hits as u64]).collect() }
    }
}

/// Grows a tree on the examples, each by the weight of its outcome.
pub(crate) fn grow(binned: &Binned, outcomes: &[Outcome], limits: GrowthLimits) -> Grown {
    let histogram_of = |examples: &[u32]| {
        let mut histogram = vec![[HitCount::default(); BINS]; binned.columns.len()];
        for &example in examples {
            let [count, hits] = outcomes[example as usize].counts();
            if count == 0.0 {
                continue;
            }
            for (tallies, &bin) in histogram.iter_mut().zip(binned.row(example as usize)) {
                tallies[usize::from(bin)] = tallies[usize::from(bin)] + HitCount { count, hits };
            }
        }
        histogram
    };
    let bud = |range, histogram: Histogram| Bud { range, best: best_division(binned, &histogram, limits), histogram };

    let mut order: Vec<u32> = (0..outcomes.len() as u32).collect();
    let mut buds = vec![bud(0..order.len(), histogram_of(&order))];
    let mut splits = Vec::new();
    while buds.len() < limits.leaves {
        let divisions = buds.iter().enumerate().filter_map(|(leaf, bud)| Some((leaf, bud.best?)));
        let Some((leaf, Division { column, test, saw_missing, .. })) =
            divisions.max_by(|a, b| a.1.gain.total_cmp(&b.1.gain))
        else {
            break;
        };
        let feature = &binned.columns[column];
        splits.push(LeafSplit { leaf: leaf as LeafId, feature: feature.feature as u32, test, saw_missing });

        let range = buds[leaf].range.clone();
        let passes: [bool; BINS] = std::array::from_fn(|bin| test.passes(feature.least_value(bin)));
        let (passed, failed): (Vec<u32>, Vec<u32>) = order[range.clone()]
            .iter()
            .partition(|&&example| passes[usize::from(binned.row(example as usize)[column])]);
        let middle = range.start + passed.len();
        order[range.start..middle].copy_from_slice(&passed);
        order[middle..range.end].copy_from_slice(&failed);

        // Only the smaller side is counted; the other is what remains.
        let is_passed_smaller = passed.len() < failed.len();
        let smaller = histogram_of(if is_passed_smaller { &passed } else { &failed });
        let mut larger = std::mem::take(&mut buds[leaf].histogram);
        (larger.as_flattened_mut().iter_mut().zip(smaller.as_flattened())).for_each(|(all, part)| *all = *all - *part);
        let (of_passed, of_failed) = if is_passed_smaller { (smaller, larger) } else { (larger, smaller) };
        buds[leaf] = bud(range.start..middle, of_passed);
        buds.push(bud(middle..range.end, of_failed));
    }

    let mut leaves = vec![0; outcomes.len()];
    for (leaf, bud) in buds.iter().enumerate() {
        order[bud.range.clone()].iter().for_each(|&example| leaves[example as usize] = leaf as LeafId);
    }
    Grown { tree: Tree::new(splits), leaves }
}

fn best_division(binned: &Binned, histogram: &Histogram, limits: GrowthLimits) -> Option<Division> {
    let total = histogram.first()?.iter().fold(HitCount::default(), |total, &tally| total + tally);
    if total.count < 2.0 * limits.least_examples {
        return None;
    }
    let (mut best, mut to_beat) = (None, limits.least_gain);
    let unsplit = total.purity();
    if -unsplit <= to_beat {
        return None;
    }
    for (column, (feature, tallies)) in binned.columns.iter().zip(histogram).enumerate() {
        let worth = if feature.is_dynamic { WORTH_OF_DYNAMICS } else { 1.0 };
        for_each_test(feature, tallies, total, |test, passed| {
            let failed = total - passed;
            if passed.count.min(failed.count) >= limits.least_examples {
                let gain = (passed.purity() + failed.purity() - unsplit) * worth;
                if gain > to_beat {
                    (best, to_beat) =
                        (Some(Division { gain, column, test, saw_missing: tallies[0].count > 0.0 }), gain);
                }
            }
        });
    }
    best
}

/// Offers each test of a feature that could be the best, with the tally of the examples that pass it.
/// Values that no example has go with the larger side.
fn for_each_test(
    feature: &BinnedFeature,
    tallies: &[HitCount; BINS],
    total: HitCount,
    mut offer: impl FnMut(FeatureTest, HitCount),
) {
    let occupied = |bins: Range<usize>| bins.filter(|&bin| tallies[bin].count > 0.0);
    let is_larger = |side: HitCount| 2.0 * side.count > total.count;
    let mut passed = HitCount::default();
    if feature.edges.is_none() {
        // The best subset of categories is a prefix of them sorted by their means (Breiman).
        let mut bins: Vec<usize> = occupied(0..BINS).collect();
        let mean = |bin: usize| tallies[bin].hits / tallies[bin].count;
        bins.sort_by(|&a, &b| mean(a).total_cmp(&mean(b)));
        let bit = |bin: usize| 1_u64 << bin.checked_sub(1).unwrap_or(MISSING_BIT as usize);
        let (seen, mut codes) = (bins.iter().map(|&bin| bit(bin)).sum::<u64>(), 0);
        for bin in bins {
            (passed, codes) = (passed + tallies[bin], codes | bit(bin));
            offer(FeatureTest::Among(if is_larger(passed) { codes | !seen } else { codes }), passed);
        }
        return;
    }
    let (missing, mut previous) = (tallies[0], None);
    for bin in occupied(1..BINS) {
        if let Some(previous) = previous {
            let bound = feature.least_value(usize::midpoint(previous + 1, bin));
            offer(FeatureTest::below(bound, missing.count > 0.0 || is_larger(passed)), passed + missing);
            if missing.count > 0.0 {
                offer(FeatureTest::below(bound, false), passed);
            }
        }
        (passed, previous) = (passed + tallies[bin], Some(bin));
    }
    offer(FeatureTest::below(feature.least_value(1), true), missing);
}
