//! A map for the texts that are looked up for every event, such as types.

use foldhash::HashMap;

use crate::Text;

/// A map from texts, in which a short one is hashed and compared as a number.
#[derive(Clone, Debug, Default)]
pub struct TextMap<V> {
    short: HashMap<u128, V>,
    long: HashMap<Text, V>,
}

/// A number that no other text has, for one of up to 15 bytes. Reads that overlap cover every length with no loop.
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
    Some(u128::from(low) | u128::from(high | (len as u64) << 56) << 64)
}

impl<V: Copy> TextMap<V> {
    /// The value for a text.
    #[inline(always)]
    pub fn get(&self, text: &str) -> Option<V> {
        match pack(text) {
            Some(packed) => self.short.get(&packed).copied(),
            None => self.get_long(text),
        }
    }

    #[inline(never)]
    fn get_long(&self, text: &str) -> Option<V> {
        self.long.get(text).copied()
    }

    /// Sets the value for a text.
    pub fn insert(&mut self, text: &Text, value: V) {
        match pack(text) {
            Some(packed) => self.short.insert(packed, value),
            None => self.long.insert(text.clone(), value),
        };
    }

    /// Removes every text, and keeps the memory.
    pub fn clear(&mut self) {
        self.short.clear();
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
        assert!(texts.iter().enumerate().all(|(index, text)| map.get(text) == Some(index)));
    }
}
