//! Asks the processor for memory ahead of its use.

pub(crate) const CACHE_LINE: usize = 64;

/// Starts loading the cache line that holds an address, which need not be valid.
///
/// A key's state or a held event is as good as random in memory, so without this each event waits for it in turn.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code, reason = "safe Rust has no stable prefetch; docs/performance.md gives the gain")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch neither reads nor faults, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Starts loading every cache line of a value, but not what it points to.
#[inline(always)]
pub fn prefetch_whole<T>(value: &T) {
    (0..size_of::<T>()).step_by(CACHE_LINE).for_each(|at| prefetch(std::ptr::from_ref(value).wrapping_byte_add(at)));
}
