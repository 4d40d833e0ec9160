//! Sets of a frame's items, as slices of words.

pub(super) fn of(words: usize, items: impl IntoIterator<Item = usize>) -> Vec<u64> {
    let mut set = vec![0; words];
    items.into_iter().for_each(|item| set[item / 64] |= 1 << (item % 64));
    set
}

#[inline]
pub(super) fn contains(set: &[u64], item: usize) -> bool {
    set[item / 64] >> (item % 64) & 1 == 1
}

#[inline]
pub(super) fn overlap(a: &[u64], b: &[u64]) -> u32 {
    a.iter().zip(b).map(|(a, b)| (a & b).count_ones()).sum()
}
