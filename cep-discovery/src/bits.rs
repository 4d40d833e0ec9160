//! Sets of small numbers, as slices of words.

pub(crate) fn of(words: usize, items: impl IntoIterator<Item = usize>) -> Vec<u64> {
    let mut set = vec![0; words];
    items.into_iter().for_each(|item| insert(&mut set, item));
    set
}

#[inline]
pub(crate) fn insert(set: &mut [u64], item: usize) {
    set[item / 64] |= 1 << (item % 64);
}

#[inline]
pub(crate) fn contains(set: &[u64], item: usize) -> bool {
    set[item / 64] >> (item % 64) & 1 == 1
}

#[inline]
pub(crate) fn overlap(a: &[u64], b: &[u64]) -> u32 {
    a.iter().zip(b).map(|(a, b)| (a & b).count_ones()).sum()
}

/// The members of one word, ascending.
#[inline]
pub(crate) fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = word.trailing_zeros() as usize;
        word &= word.checked_sub(1)?;
        Some(lowest)
    })
}

/// Ascending.
#[inline]
pub(crate) fn members(set: &[u64]) -> impl Iterator<Item = usize> {
    set.iter().enumerate().flat_map(|(at, &word)| ones(word).map(move |bit| at * 64 + bit))
}
