//! The set of markings seen, in order of discovery, which makes it the search's queue too.
//!
//! Markings lie end to end in one array. An open-addressed table of 32-bit slots points into it;
//! the bits that a slot does not need for the index hold part of the hash, so that a probe
//! rarely reads a marking that turns out to be another.

use std::hint::black_box;

use super::{SearchLimit, SearchLimits};

const EMPTY: u32 = 0;

pub(crate) struct MarkingStore {
    /// Words in a marking.
    stride: usize,
    words: Vec<u64>,
    parents: Vec<u32>,
    table: Vec<u32>,
    /// How many markings fit before something must grow.
    room: usize,
    limits: SearchLimits,
}

pub(crate) fn hash(marking: &[u64]) -> u64 {
    let fold = |x: u64, factor: u64| {
        let product = u128::from(x) * u128::from(factor);
        product as u64 ^ (product >> 64) as u64
    };
    let mix = |state: u64, word: &u64| fold(state ^ word, 0x9e37_79b9_7f4a_7c15);
    fold(marking.iter().fold(0x243f_6a88_85a3_08d3, mix), 0xd6e8_feb8_6659_fd93)
}

impl MarkingStore {
    pub(crate) fn new(stride: usize, limits: SearchLimits) -> Self {
        let table = vec![EMPTY; 256];
        Self { stride, words: Vec::new(), parents: Vec::new(), table, room: 0, limits }
    }

    pub(crate) fn len(&self) -> usize {
        self.parents.len()
    }

    pub(crate) fn marking(&self, state: usize) -> &[u64] {
        &self.words[state * self.stride..][..self.stride]
    }

    /// The states from the first to `state`, along parent links.
    pub(crate) fn path_to(&self, state: usize) -> Vec<usize> {
        let parent = |&state: &usize| (state > 0).then(|| self.parents[state] as usize);
        let mut path: Vec<usize> = std::iter::successors(Some(state), parent).collect();
        path.reverse();
        path
    }

    pub(crate) fn bytes(&self) -> usize {
        8 * self.words.capacity() + 4 * (self.parents.capacity() + self.table.len())
    }

    /// Reads the slots that inserts will need. These loads do not depend on one another, so
    /// their cache misses overlap, where those of the inserts would come one by one.
    pub(crate) fn warm(&self, hashes: &[u64]) {
        let mask = self.table.len() - 1;
        black_box(hashes.iter().fold(0, |sum, &hash| sum ^ self.table[hash as usize & mask]));
    }

    /// Adds a marking unless it is there, and says whether it was added.
    #[inline]
    pub(crate) fn insert(&mut self, marking: &[u64], hash: u64, parent: u32) -> Result<bool, SearchLimit> {
        let Some(mut slot) = self.vacancy(marking, hash) else { return Ok(false) };
        if self.len() == self.room {
            self.grow()?;
            slot = self.vacancy(marking, hash).unwrap_or(slot);
        }
        self.words.extend(marking.iter().copied());
        self.parents.push(parent);
        self.table[slot] = self.tag(hash) | self.len() as u32;
        Ok(true)
    }

    fn tag(&self, hash: u64) -> u32 {
        (hash >> 32) as u32 & !((self.table.len() - 1) as u32)
    }

    /// The empty slot where `marking` belongs, or `None` if it is stored.
    #[inline]
    fn vacancy(&self, marking: &[u64], hash: u64) -> Option<usize> {
        let (mask, tag) = (self.table.len() - 1, self.tag(hash));
        let mut slot = hash as usize & mask;
        loop {
            let entry = self.table[slot];
            if entry == EMPTY {
                return Some(slot);
            }
            let number = (entry ^ tag) as usize;
            if number <= mask && self.marking(number - 1).iter().eq(marking) {
                return None;
            }
            slot = (slot + 1) & mask;
        }
    }

    /// Grows the arrays by a sixteenth, not by doubling, so that little is allocated and unused.
    #[cold]
    fn grow(&mut self) -> Result<(), SearchLimit> {
        let len = self.len();
        if len as u64 >= self.limits.states {
            return Err(SearchLimit::States(self.limits.states));
        }
        let full = |slots: usize| slots / 32 * 27;
        let slots = self.table.len() * if len >= full(self.table.len()) { 2 } else { 1 };
        let room = (len + len / 16 + 64).min(full(slots)).min(self.limits.states as usize);
        self.reserve(room, self.stride, slots)?;
        if slots > self.table.len() {
            self.index(slots);
        }
        Ok(())
    }

    fn reserve(&mut self, room: usize, stride: usize, slots: usize) -> Result<(), SearchLimit> {
        if room * (8 * stride + 4) + 4 * slots > self.limits.memory {
            return Err(SearchLimit::Memory(self.limits.memory));
        }
        let exhausted = SearchLimit::Memory(self.bytes());
        self.words.try_reserve_exact(room * stride - self.words.len()).map_err(|_| exhausted)?;
        self.parents.try_reserve_exact(room - self.len()).map_err(|_| exhausted)?;
        self.room = room;
        Ok(())
    }

    /// Builds the table afresh from the markings, so the old one can go first.
    fn index(&mut self, slots: usize) {
        self.table = Vec::new();
        self.table = vec![EMPTY; slots];
        let mut hashes = Vec::new();
        for first in (0..self.len()).step_by(128) {
            hashes.clear();
            hashes.extend((first..self.len().min(first + 128)).map(|s| hash(self.marking(s))));
            self.warm(&hashes);
            for (state, &hash) in (first..).zip(&hashes) {
                let mut slot = hash as usize & (slots - 1);
                while self.table[slot] != EMPTY {
                    slot = (slot + 1) & (slots - 1);
                }
                self.table[slot] = self.tag(hash) | (state as u32 + 1);
            }
        }
    }

    /// Rewrites every marking, in place, as `stride` words: no fewer than it has now.
    pub(crate) fn repack(
        &mut self,
        stride: usize,
        mut convert: impl FnMut(&[u64], &mut [u64]),
    ) -> Result<(), SearchLimit> {
        self.reserve(self.room, stride, self.table.len())?;
        self.words.resize(self.len() * stride, 0);
        let mut converted = vec![0; stride];
        for state in (0..self.len()).rev() {
            convert(self.marking(state), &mut converted);
            self.words[state * stride..][..stride].copy_from_slice(&converted);
        }
        self.stride = stride;
        self.index(self.table.len());
        Ok(())
    }
}
