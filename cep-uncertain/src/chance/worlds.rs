//! A fixed sample of possible worlds, one bit each, for conditions that are too tangled to solve event after event.
//!
//! A variable has the same value in a world whenever it is asked for. So a comparison is evaluated once, the
//! conditions built on it are bitwise operations, and a condition can be replaced by the worlds in which it holds.

use serde::{Deserialize, Serialize};

use super::{Chance, Solver};

/// Worlds are taken in blocks of 32 rows of this many, a shape that the compiler vectorises.
pub(super) const LANES: usize = 16;
pub(super) const BLOCK: usize = 32 * LANES;

pub(super) type Block = [u32; LANES];

/// Some of the worlds that a solver samples.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Worlds {
    pub solver: Solver,
    pub(super) blocks: Vec<Block>,
}

impl Solver {
    pub(super) fn blocks(&self) -> usize {
        (self.samples as usize).div_ceil(BLOCK)
    }

    /// What one set of its worlds takes.
    pub fn bytes_of_worlds(&self) -> usize {
        self.blocks() * size_of::<Block>()
    }
}

impl Worlds {
    pub fn intersect(&mut self, other: &Self) {
        self.combine(other, |own, other| own & other);
    }

    pub fn unite(&mut self, other: &Self) {
        self.combine(other, |own, other| own | other);
    }

    #[inline]
    pub(super) fn combine(&mut self, other: &Self, operation: impl Fn(u32, u32) -> u32) {
        for (own, other) in self.blocks.as_flattened_mut().iter_mut().zip(other.blocks.as_flattened()) {
            *own = operation(*own, *other);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.iter().all(|block| *block == [0; LANES])
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        let extra = |(own, other): (&Block, &Block)| (0..LANES).fold(0, |all, lane| all | own[lane] & !other[lane]);
        self.blocks.iter().zip(&other.blocks).all(|blocks| extra(blocks) == 0)
    }

    /// Whether it has as many worlds as its solver samples, which a damaged snapshot does not promise.
    pub fn is_whole(&self) -> bool {
        !self.blocks.is_empty() && self.blocks.len() == self.solver.blocks()
    }

    pub fn chance(&self) -> Chance {
        let hits = vectorised(
            #[inline(always)]
            || self.blocks.as_flattened().iter().map(|word| word.count_ones()).sum::<u32>(),
        );
        Chance::of_hits(hits.into(), (self.blocks.len() * BLOCK) as f64)
    }
}

/// Does work that is inlined into it with the wider registers of AVX2, if there are those. The result is the same.
#[inline(always)]
pub(super) fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the function asks only that the processor has AVX2, which was just checked.
        #[expect(unsafe_code, reason = "comparing worlds takes a third less time")]
        return unsafe { with_avx2(work) };
    }
    work()
}
