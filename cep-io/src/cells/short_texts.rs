//! Remembers where a column last held each of a few short texts, such as event types.

use super::Padded;

const SLOTS: usize = 64;

/// A direct-mapped cache. A text is known by its bytes and its length, in one word that is never zero.
pub struct ShortTexts([(u64, usize); SLOTS]);

impl Default for ShortTexts {
    fn default() -> Self {
        Self([(0, 0); SLOTS])
    }
}

impl ShortTexts {
    /// The index of an earlier cell with the same bytes. If none is known, this one is noted to be at `index`.
    #[inline(always)]
    pub fn earlier(&mut self, cell: Padded<'_>, index: impl FnOnce() -> usize) -> Option<usize> {
        let (name, slot) = self.slot(cell)?;
        if slot.0 == name {
            return Some(slot.1);
        }
        *slot = (name, index());
        None
    }

    pub fn forget(&mut self, cell: Padded<'_>) {
        self.slot(cell).into_iter().for_each(|(_, slot)| slot.0 = 0);
    }

    #[inline(always)]
    fn slot(&mut self, cell: Padded<'_>) -> Option<(u64, &mut (u64, usize))> {
        let len = cell.bytes.len();
        if !(1..size_of::<u64>()).contains(&len) {
            return None;
        }
        let name = cell.word << (64 - 8 * len) | len as u64;
        let mixed = (name ^ name >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        Some((name, &mut self.0[(mixed >> (64 - SLOTS.ilog2())) as usize]))
    }
}
