//! Growth of reusable buffers, with the memory reserved before it is allocated.

use crate::search::{MemoryReservation, SearchResult};

/// Grows `buffer` to at least `len` elements. Existing elements are neither removed nor reset.
#[inline(always)]
pub fn try_ensure_len<T: Clone + Default>(
    buffer: &mut Vec<T>,
    len: usize,
    reservation: &mut MemoryReservation,
) -> SearchResult {
    #[cold]
    fn grow_buffer<T: Clone + Default>(
        buffer: &mut Vec<T>,
        len: usize,
        reservation: &mut MemoryReservation,
    ) -> SearchResult {
        try_reserve(buffer, len - buffer.len(), reservation)?;
        buffer.resize(len, T::default());
        Ok(())
    }
    if buffer.len() < len { grow_buffer(buffer, len, reservation) } else { Ok(()) }
}

/// Ensures that `buffer` has capacity for `additional` more elements.
#[inline(always)]
pub fn try_reserve<T>(
    buffer: &mut Vec<T>,
    additional: usize,
    reservation: &mut MemoryReservation,
) -> SearchResult {
    if buffer.capacity() - buffer.len() < additional {
        let capacity = (buffer.len() + additional).max(2 * buffer.capacity());
        reservation.try_grow((capacity - buffer.capacity()) * size_of::<T>())?;
        buffer.reserve_exact(capacity - buffer.len());
    }
    Ok(())
}
