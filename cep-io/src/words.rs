//! Tests on the eight bytes of a little-endian word at once. Each sets the top bit of the bytes that pass.

/// A word of eight such bytes.
pub const fn each(byte: u8) -> u64 {
    u64::from_ne_bytes([byte; 8])
}

/// Every byte that equals `byte`.
#[inline]
pub fn matching(word: u64, byte: u8) -> u64 {
    let different = word ^ each(byte);
    !(((different & each(0x7f)) + each(0x7f)) | different | each(0x7f))
}

/// The first byte that is below `limit`, and perhaps later ones.
#[inline(always)]
pub fn below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(each(limit)) & !word & each(0x80)
}

/// The first byte that is above 9, and perhaps later ones.
#[inline(always)]
pub fn above_nine(word: u64) -> u64 {
    (word | word.wrapping_add(each(0x80 - 10))) & each(0x80)
}
