//! Finds the question that divides every leaf of a level best.

use super::ensemble::{LEAVES, MAX_CUTS};
use crate::binning::{Binned, BinnedFeature};

/// The bins of a number. A category may have a few more.
pub(crate) const BINS: usize = 32;
const ALL_BINS: usize = MAX_CUTS - 1;
/// The L2 penalty on a leaf's value: it counts as so much more curvature.
pub(super) const PENALTY: f32 = 10.0;

/// One feature's bin for every example.
pub(super) struct Column<'a> {
    pub feature: &'a BinnedFeature,
    pub bins: Vec<u8>,
    /// One more than the highest.
    count: usize,
}

/// The first two derivatives of the loss.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Slope {
    pub gradient: f32,
    pub curvature: f32,
}

/// Whether a bin is at least `from` and under `below`.
#[derive(Clone, Copy, Debug)]
pub(super) struct BinRange {
    pub from: u8,
    pub below: u8,
}

/// The examples on which a tree's questions are chosen.
#[derive(Default)]
pub(super) struct Sample {
    pub examples: Vec<u32>,
    pub slopes: Vec<Slope>,
    /// In the tree so far.
    pub leaves: Vec<u8>,
}

impl<'a> Column<'a> {
    pub fn all(binned: &'a Binned, examples: usize) -> Vec<Self> {
        let empty = |feature| Self { feature, bins: Vec::with_capacity(examples), count: 0 };
        let mut columns: Vec<Self> = binned.columns.iter().map(empty).collect();
        for example in 0..examples {
            for (column, &bin) in columns.iter_mut().zip(binned.row(example)) {
                let bin = bin.min(ALL_BINS as u8 - 1);
                column.bins.push(bin);
                column.count = column.count.max(usize::from(bin) + 1);
            }
        }
        columns
    }
}

impl Slope {
    #[inline]
    fn plus(self, other: Self) -> Self {
        Self { gradient: self.gradient + other.gradient, curvature: self.curvature + other.curvature }
    }

    #[inline]
    fn minus(self, other: Self) -> Self {
        Self { gradient: self.gradient - other.gradient, curvature: self.curvature - other.curvature }
    }

    /// Twice what a Newton step would lower the loss by.
    #[inline]
    fn gain(self) -> f32 {
        self.gradient * self.gradient / (self.curvature + PENALTY)
    }
}

impl BinRange {
    #[inline]
    pub fn holds(self, bin: u8) -> bool {
        bin.wrapping_sub(self.from) < self.below.wrapping_sub(self.from)
    }
}

impl Sample {
    /// The best range of a column's bins, and what it gains, where the tree so far has this many leaves.
    pub fn best_range(&self, column: &Column<'_>, leaves: usize) -> Option<(BinRange, f32)> {
        // By bin and leaf; and then the sums over all lower bins.
        let mut histogram = [Slope::default(); (ALL_BINS + 1) * LEAVES / 2];
        for ((&example, &slope), &leaf) in self.examples.iter().zip(&self.slopes).zip(&self.leaves) {
            let bin = usize::from(column.bins[example as usize]).wrapping_add(1);
            let sum = &mut histogram[bin.wrapping_mul(leaves).wrapping_add(leaf.into())];
            *sum = sum.plus(slope);
        }
        for place in leaves..(column.count + 1) * leaves {
            histogram[place] = histogram[place].plus(histogram[place - leaves]);
        }
        let under = |bin: usize| &histogram[bin * leaves..][..leaves];
        let all = under(column.count);
        let undivided: f32 = all.iter().map(|slope| slope.gain()).sum();

        let (mut best, mut most) = (None, 1e-6);
        let mut consider = |from: usize, below: usize| {
            let sides = under(below.min(column.count)).iter().zip(under(from)).zip(all);
            let gains = sides.map(|((&high, &low), &all)| high.minus(low).gain() + all.minus(high.minus(low)).gain());
            let gain = gains.sum::<f32>() - undivided;
            if gain > most {
                (best, most) = (Some((BinRange { from: from as u8, below: below as u8 }, gain)), gain);
            }
        };
        let has_missing = under(1).iter().any(|slope| slope.curvature > 0.0);
        for bin in 1..column.count {
            consider(bin, ALL_BINS);
            if column.feature.edges.is_none() {
                consider(bin, bin + 1);
            } else if has_missing && bin > 1 {
                // Missing values go with the high ones.
                consider(1, bin);
            }
        }
        best
    }
}
