//! A map for the texts that are looked up for every event, such as types.

use std::hash::BuildHasher;

use foldhash::{HashMap, fast::RandomState};

use crate::Text;

/// A small table is mostly empty, so that its texts seldom collide.
const FEWEST_SLOTS: usize = 64;

/// A map from texts, in which a short one is hashed and compared as a number.
#[derive(Clone, Debug, Default)]
pub struct TextMap<V> {
    /// Open addressing, at most half full: one load gives the answer, where a `HashMap` needs two in a row.
    /// Zero marks a free slot.
    short: Vec<(u128, V)>,
    used: usize,
    hasher: RandomState,
    long: HashMap<Text, V>,
}

/// A number that is not zero and that no other text has, for one of up to 15 bytes. Reads that overlap cover every length with no loop.
#[inline(always)]
fn pack(text: &str) -> Option<u128> {
    let (bytes, len) = (text.as_bytes(), text.len());
    let (low, high) = match len {
        0 => (0, 0),
        1..4 => (u64::from(bytes[0]) | u64::from(bytes[len / 2]) << 8 | u64::from(bytes[len - 1]) << 16, 0),
        4..8 => (u32::from_le_bytes(*bytes.first_chunk()?).into(), u32::from_le_bytes(*bytes.last_chunk()?).into()),
        8..16 => (u64::from_le_bytes(*bytes.first_chunk()?), u64::from_le_bytes(*bytes.last_chunk()?) >> 8),
        _ => return None,
    };
    Some(u128::from(low) | u128::from(high | (len as u64 + 1) << 56) << 64)
}

impl<V: Clone + Default> TextMap<V> {
    /// The longest text that is quick to find, in bytes.
    pub const SHORT: usize = 15;

    /// The slot that holds a short text, or else the free one where it belongs. None if there are no slots.
    #[inline(always)]
    fn slot(&self, packed: u128) -> Option<usize> {
        let mut index = self.hasher.hash_one(packed) as usize;
        loop {
            index &= self.short.len().wrapping_sub(1);
            let (held, _) = self.short.get(index)?;
            if *held == packed || *held == 0 {
                return Some(index);
            }
            index += 1;
        }
    }

    /// The value for a text.
    #[inline(always)]
    pub fn get(&self, text: &str) -> Option<&V> {
        let Some(packed) = pack(text) else { return self.get_long(text) };
        let (held, value) = &self.short[self.slot(packed)?];
        (*held == packed).then_some(value)
    }

    #[inline(never)]
    fn get_long(&self, text: &str) -> Option<&V> {
        self.long.get(text)
    }

    /// Sets the value for a text.
    pub fn insert(&mut self, text: &Text, value: V) {
        let Some(packed) = pack(text) else { return drop(self.long.insert(text.clone(), value)) };
        if 2 * self.used >= self.short.len() {
            let larger = vec![(0, V::default()); FEWEST_SLOTS.max(4 * self.short.len())];
            self.used = 0;
            for (held, value) in std::mem::replace(&mut self.short, larger).into_iter().filter(|(held, _)| *held != 0) {
                self.put(held, value);
            }
        }
        self.put(packed, value);
    }

    fn put(&mut self, packed: u128, value: V) {
        let Some(index) = self.slot(packed) else { return };
        self.used += usize::from(self.short[index].0 == 0);
        self.short[index] = (packed, value);
    }

    /// The number of texts.
    #[inline]
    pub fn count(&self) -> usize {
        self.used + self.long.len()
    }

    /// Removes every text, and keeps the memory.
    pub fn clear(&mut self) {
        self.short.fill((0, V::default()));
        self.used = 0;
        self.long.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_that_differ_in_one_byte_or_in_length_are_kept_apart() {
        let with_mark = |len, mark| (0..len).map(|at| if at == mark { 'x' } else { '\0' }).collect::<String>();
        let texts: Vec<Text> = (0..20).flat_map(|len| (0..=len).map(move |mark| with_mark(len, mark).into())).collect();
        let mut map = TextMap::default();
        for (index, text) in texts.iter().enumerate() {
            assert_eq!(map.get(text), None, "{text:?}");
            map.insert(text, index);
        }
        assert!(texts.iter().enumerate().all(|(index, text)| map.get(text) == Some(&index)));
    }
}
