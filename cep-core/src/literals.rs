//! Finds which of many literals stand in a text.
//!
//! Each literal is filed under one of its grams, the one that the fewest others have. A Bloom filter of those grams rules
//! out most places in a text. It fits the processor's cache, as the states of an Aho-Corasick automaton would not.

use crate::prefetch;

/// The bytes in a gram, unless a literal is shorter.
const WIDEST: usize = size_of::<u64>();
/// For estimating how many literals have each gram.
const COUNTERS_PER_BUCKET: usize = 32;
const HITS_AT_ONCE: usize = 16;

#[derive(Clone, Debug)]
struct FiledLiteral {
    hash: u64,
    bytes: Box<[u8]>,
    /// Where its gram ends in it.
    gram_end: u32,
    id: u32,
}

/// A set of literals to look for, each with a number.
#[derive(Clone, Debug, Default)]
pub struct LiteralSet {
    /// The widths of the grams. A text is read once for each.
    widths: Vec<usize>,
    /// By bucket, the [`bits`] of its literals. The buckets are a power of two.
    filter: Vec<u32>,
    /// By bucket, where its literals begin; and after the last, where they end.
    starts: Vec<u32>,
    literals: Vec<FiledLiteral>,
}

/// The hash of the `width` bytes that end with each byte of a text. Zeros stand before the text.
#[inline(always)]
fn hashes(text: &[u8], width: usize) -> impl Iterator<Item = u64> {
    let (mut gram, mask) = (0, u64::MAX >> (8 * (WIDEST - width)));
    text.iter().map(move |&byte| {
        gram = gram << 8 | u64::from(byte);
        let product = u128::from(gram & mask) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    })
}

#[inline(always)]
fn bits(hash: u64) -> [u32; 2] {
    [(hash >> 59) as u32, (hash >> 54) as u32 % u32::BITS]
}

impl LiteralSet {
    /// None of the literals may be empty.
    pub fn new(literals: Vec<(Box<[u8]>, u32)>) -> Self {
        // Lengths between two powers of two share the width of their shortest, so that there are at most four widths.
        let class = |literal: &[u8]| literal.len().min(WIDEST).ilog2() as usize;
        let mut widths = [None; WIDEST.ilog2() as usize + 1];
        for (bytes, _) in &literals {
            widths[class(bytes)] = Some(widths[class(bytes)].unwrap_or(WIDEST).min(bytes.len()));
        }
        let width = |literal: &[u8]| widths[class(literal)].unwrap_or(1);
        let buckets = literals.len().next_power_of_two();
        let mut uses = vec![0_u8; buckets * COUNTERS_PER_BUCKET];
        let counter = |hash: u64| hash as usize % (buckets * COUNTERS_PER_BUCKET);
        for hash in literals.iter().flat_map(|(bytes, _)| hashes(bytes, width(bytes)).skip(width(bytes) - 1)) {
            uses[counter(hash)] = uses[counter(hash)].saturating_add(1);
        }
        let file = |(bytes, id): (Box<[u8]>, u32)| {
            let grams = hashes(&bytes, width(&bytes)).zip(1..).skip(width(&bytes) - 1);
            let (hash, gram_end) = grams.min_by_key(|&(hash, _)| uses[counter(hash)])?;
            Some(FiledLiteral { hash, bytes, gram_end, id })
        };
        let mut literals: Vec<_> = literals.into_iter().filter_map(file).collect();
        let bucket = |literal: &FiledLiteral| literal.hash as usize & (buckets - 1);
        literals.sort_by_key(bucket);
        let (mut filter, mut starts) = (vec![0; buckets], vec![0; buckets + 1]);
        for literal in &literals {
            bits(literal.hash).into_iter().for_each(|bit| filter[bucket(literal)] |= 1 << bit);
            starts[bucket(literal) + 1] += 1;
        }
        (0..buckets).for_each(|bucket| starts[bucket + 1] += starts[bucket]);
        Self { widths: widths.into_iter().flatten().collect(), filter, starts, literals }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.literals.is_empty()
    }

    /// Visits the number of each literal in a text, at least once.
    #[inline(never)]
    pub fn find(&self, text: &[u8], visit: &mut dyn FnMut(u32)) {
        let Some(last) = self.filter.len().checked_sub(1) else { return };
        let (filter, mut hits, mut count) = (&self.filter[..=last], [(0, 0); HITS_AT_ONCE], 0);
        for &width in &self.widths {
            for (hash, end) in hashes(text, width).zip(1..) {
                let ([first, second], held) = (bits(hash), filter[hash as usize & last]);
                hits[count] = (hash, end);
                count += (held >> first & held >> second & 1) as usize;
                if count == HITS_AT_ONCE {
                    self.verify(text, &hits[..std::mem::take(&mut count)], visit);
                }
            }
        }
        self.verify(text, &hits[..count], visit);
    }

    /// Each hit is the hash of a gram, and where that ends.
    #[inline(never)]
    fn verify(&self, text: &[u8], hits: &[(u64, usize)], visit: &mut dyn FnMut(u32)) {
        let filed = |hash: u64| {
            let bucket = hash as usize & (self.filter.len() - 1);
            &self.literals[self.starts[bucket] as usize..self.starts[bucket + 1] as usize]
        };
        // The literals are seldom in the cache, and this way they are waited for together.
        hits.iter().for_each(|&(hash, _)| prefetch(filed(hash).as_ptr()));
        hits.iter().flat_map(|&(hash, _)| filed(hash)).for_each(|literal| prefetch(literal.bytes.as_ptr()));
        for &(hash, end) in hits {
            for FiledLiteral { bytes, gram_end, id, .. } in filed(hash).iter().filter(|literal| literal.hash == hash) {
                if end.checked_sub(*gram_end as usize).is_some_and(|start| text[start..].starts_with(bytes)) {
                    visit(*id);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn it_finds_what_looking_for_each_does(
            literals in vec(vec(select(vec![0_u8, 0, 0, 0xff]), 1..14), 0..30),
            text in vec(select(vec![0_u8, 0, 0, 0xff]), 0..40),
        ) {
            let numbered = || literals.iter().map(|literal| Box::from(&literal[..])).zip(0..);
            let mut found = BTreeSet::new();
            LiteralSet::new(numbered().collect()).find(&text, &mut |id| _ = found.insert(id));
            let twin = numbered().filter(|(literal, _)| text.windows(literal.len()).any(|window| *window == **literal));
            prop_assert_eq!(found, twin.map(|(_, id)| id).collect());
        }
    }

    #[test]
    fn literals_that_share_both_ends_are_filed_apart() {
        let path = |number| format!("c:/windows/system32/{number}/driver.exe").into_bytes().into();
        let literals = LiteralSet::new((0..5000).map(|number| (path(number), number)).collect());
        assert!(literals.starts.windows(2).all(|bucket| bucket[1] - bucket[0] < 16));
    }
}
