//! Sets of traces.

use std::ops::{BitOr, Sub};

use crate::{bits, contingency::Counts};

/// Some of a list of traces in which the positives come first.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct TraceSet {
    words: Vec<u64>,
    first_negative: usize,
}

impl TraceSet {
    pub fn all(positives: usize, negatives: usize) -> Self {
        let len = positives + negatives;
        Self { words: bits::of(len.div_ceil(64), 0..len), first_negative: positives }
    }

    /// The empty set of the same list.
    pub fn none(&self) -> Self {
        Self { words: vec![0; self.words.len()], first_negative: self.first_negative }
    }

    pub fn insert(&mut self, trace: usize) {
        bits::insert(&mut self.words, trace);
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        bits::members(&self.words)
    }

    pub fn positives(&self) -> impl Iterator<Item = usize> {
        self.iter().take_while(|&trace| trace < self.first_negative)
    }

    pub fn negatives(&self) -> impl Iterator<Item = usize> {
        self.iter().skip_while(|&trace| trace < self.first_negative)
    }

    /// Up to so many of each class, and how many traces each of those stands for.
    pub fn first(&self, most: usize) -> (Self, Counts) {
        let mut first = self.none();
        self.positives().take(most).chain(self.negatives().take(most)).for_each(|trace| first.insert(trace));
        let weights = self.counts().per(first.counts());
        (first, weights)
    }

    /// How many positives and negatives it holds.
    pub fn sizes(&self) -> (usize, usize) {
        let count = |words: &[u64]| words.iter().map(|word| word.count_ones() as usize).sum::<usize>();
        let (before, rest) = self.words.split_at(self.first_negative / 64);
        let shared = rest.first().map_or(0, |word| word & !(u64::MAX << (self.first_negative % 64)));
        let positives = count(before) + count(&[shared]);
        (positives, count(&self.words) - positives)
    }

    pub fn counts(&self) -> Counts {
        let (positives, negatives) = self.sizes();
        Counts::new(positives, negatives)
    }

    fn combine(&self, other: &Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        let words = self.words.iter().zip(&other.words).map(|(&own, &other)| combine(own, other));
        Self { words: words.collect(), first_negative: self.first_negative }
    }
}

impl BitOr for &TraceSet {
    type Output = TraceSet;

    fn bitor(self, other: Self) -> TraceSet {
        self.combine(other, |own, other| own | other)
    }
}

impl Sub for &TraceSet {
    type Output = TraceSet;

    fn sub(self, other: Self) -> TraceSet {
        self.combine(other, |own, other| own & !other)
    }
}
