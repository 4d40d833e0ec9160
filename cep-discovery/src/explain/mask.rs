//! Sets of conditions, and counters for all their members at once.

use std::ops::{BitAnd, BitOr, Not};

use crate::bits;

const WORDS: usize = 4;
/// The most members of a mask.
pub(super) const WIDTH: usize = WORDS * 64;

/// Some conditions of a list.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Mask([u64; WORDS]);

impl Mask {
    pub const NONE: Self = Self([0; WORDS]);
    pub const ALL: Self = Self([u64::MAX; WORDS]);

    #[inline]
    pub fn insert(&mut self, member: usize) {
        bits::insert(&mut self.0, member);
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        bits::members(&self.0)
    }

    #[inline]
    pub fn union(masks: &[Self]) -> Self {
        masks.iter().fold(Self::NONE, |union, &mask| union | mask)
    }

    #[inline]
    fn combine(mut self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        self.0.iter_mut().zip(&other.0).for_each(|(own, &other)| *own = combine(*own, other));
        self
    }
}

impl BitOr for Mask {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        self.combine(other, |own, other| own | other)
    }
}

impl BitAnd for Mask {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        self.combine(other, |own, other| own & other)
    }
}

impl Not for Mask {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        self.combine(self, |word, _| !word)
    }
}

/// How many masks held each member. The counters are sliced: one mask holds the same binary digit of all.
#[derive(Default)]
pub(super) struct Tally {
    digits: Vec<Mask>,
}

impl Tally {
    #[inline]
    pub fn add(&mut self, mut carry: Mask) {
        for digit in &mut self.digits {
            if carry == Mask::NONE {
                return;
            }
            (*digit, carry) = (digit.combine(carry, |digit, carry| digit ^ carry), *digit & carry);
        }
        self.digits.extend((carry != Mask::NONE).then_some(carry));
    }

    pub fn counts(&self) -> [usize; WIDTH] {
        let mut counts = [0; WIDTH];
        for (power, digit) in self.digits.iter().enumerate() {
            digit.iter().for_each(|member| counts[member] += 1 << power);
        }
        counts
    }
}
