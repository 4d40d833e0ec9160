//! Sets of positions in a trace: one word for a short trace, and as many as it takes for a long one.

use crate::bits;

/// The longest trace whose positions fit in a word, with one bit to spare so that no shift overflows.
pub(super) const SHORT: usize = 63;

const LENGTH_BITS: u32 = 28;

/// A set of positions as the index stores it.
///
/// For a short trace it is the bits themselves. For a long one it is a slice of the arena: the bits if the set has
/// at least as many members as the trace has words, and otherwise the members, so that memory stays linear.
#[derive(Clone, Copy, Default)]
pub(super) struct Stored(u64);

impl Stored {
    pub fn new(members: &[usize], trace_len: usize, arena: &mut Vec<u64>) -> Self {
        if trace_len <= SHORT {
            return Self(members.iter().fold(0, |bits, position| bits | 1 << position));
        }
        let (start, words) = (arena.len(), trace_len.div_ceil(64));
        if members.len() < words {
            arena.extend(members.iter().map(|&position| position as u64));
            arena[start..].sort_unstable();
        } else {
            arena.resize(start + words, 0);
            members.iter().for_each(|position| arena[start + position / 64] |= 1 << (position % 64));
        }
        Self((start as u64) << LENGTH_BITS | (arena.len() - start) as u64)
    }

    /// Ascending.
    #[inline]
    pub fn for_each(self, trace_len: usize, arena: &[u64], visit: impl FnMut(usize)) {
        if trace_len <= SHORT {
            bits::ones(self.0).for_each(visit);
        } else if self.slice(arena).len() == trace_len.div_ceil(64) {
            bits::members(self.slice(arena)).for_each(visit);
        } else {
            self.slice(arena).iter().map(|&position| position as usize).for_each(visit);
        }
    }

    fn slice(self, arena: &[u64]) -> &[u64] {
        &arena[(self.0 >> LENGTH_BITS) as usize..][..(self.0 & ((1 << LENGTH_BITS) - 1)) as usize]
    }
}

/// What matching does with a set of positions.
pub(super) trait Positions: Clone + Default {
    /// The work in one operation on a trace of this length, in beats.
    fn cost(len: usize) -> usize;
    /// Becomes `0..len`.
    fn fill(&mut self, len: usize);
    /// Intersects.
    fn keep(&mut self, stored: Stored, arena: &[u64]);
    fn keep_below(&mut self, end: usize);
    /// Subtracts.
    fn remove(&mut self, other: &Self);
    fn discard(&mut self, position: usize);
    fn retain(&mut self, keep: impl Fn(usize) -> bool);
    fn first_from(&self, from: usize) -> Option<usize>;
    fn last_below(&self, end: usize) -> Option<usize>;
}

impl Positions for u64 {
    #[inline]
    fn cost(_: usize) -> usize {
        1
    }

    #[inline]
    fn fill(&mut self, len: usize) {
        *self = (1 << len) - 1;
    }

    #[inline]
    fn keep(&mut self, stored: Stored, _: &[u64]) {
        *self &= stored.0;
    }

    #[inline]
    fn keep_below(&mut self, end: usize) {
        *self &= !(u64::MAX << end);
    }

    #[inline]
    fn remove(&mut self, other: &Self) {
        *self &= !other;
    }

    #[inline]
    fn discard(&mut self, position: usize) {
        *self &= !(1 << position);
    }

    #[inline]
    fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        *self = bits::ones(*self).fold(0, |kept, position| kept | u64::from(keep(position)) << position);
    }

    #[inline]
    fn first_from(&self, from: usize) -> Option<usize> {
        let rest = self & (u64::MAX << from);
        (rest != 0).then(|| rest.trailing_zeros() as usize)
    }

    #[inline]
    fn last_below(&self, end: usize) -> Option<usize> {
        (self & !(u64::MAX << end)).checked_ilog2().map(|bit| bit as usize)
    }
}

pub(super) type Long = Vec<u64>;

impl Positions for Long {
    fn cost(len: usize) -> usize {
        2 + len / 512
    }

    fn fill(&mut self, len: usize) {
        self.clear();
        self.resize(len / 64, u64::MAX);
        if !len.is_multiple_of(64) {
            self.push((1 << (len % 64)) - 1);
        }
    }

    fn keep(&mut self, stored: Stored, arena: &[u64]) {
        let stored = stored.slice(arena);
        if stored.len() == self.len() {
            self.iter_mut().zip(stored).for_each(|(word, kept)| *word &= kept);
            return;
        }
        let mut done = 0;
        for members in stored.chunk_by(|a, b| a / 64 == b / 64) {
            let word = (members[0] / 64) as usize;
            self[done..word].fill(0);
            self[word] &= members.iter().fold(0, |bits, member| bits | 1 << (member % 64));
            done = word + 1;
        }
        self[done..].fill(0);
    }

    fn keep_below(&mut self, end: usize) {
        if let Some((word, later)) = self[end / 64..].split_first_mut() {
            word.keep_below(end % 64);
            later.fill(0);
        }
    }

    fn remove(&mut self, other: &Self) {
        self.iter_mut().zip(other).for_each(|(word, removed)| *word &= !removed);
    }

    fn discard(&mut self, position: usize) {
        self[position / 64].discard(position % 64);
    }

    fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        for (at, word) in self.iter_mut().enumerate() {
            Positions::retain(word, |bit| keep(at * 64 + bit));
        }
    }

    fn first_from(&self, from: usize) -> Option<usize> {
        (from / 64..self.len())
            .find_map(|word| Some(word * 64 + self[word].first_from(from.saturating_sub(word * 64))?))
    }

    fn last_below(&self, end: usize) -> Option<usize> {
        (0..end.div_ceil(64)).rev().find_map(|word| {
            let bits = self[word] & (u64::MAX >> (word * 64 + 64).saturating_sub(end));
            Some(word * 64 + bits.checked_ilog2()? as usize)
        })
    }
}
