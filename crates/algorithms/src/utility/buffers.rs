//! Reusable buffers whose capacity is reserved in the memory pool before it is allocated.

use crate::search::{MemoryReservation, QueryContext, SearchResult};

/// Grows the buffers of one thread. They never shrink, so neither does the reservation.
pub struct BufferAllocator {
    reservation: MemoryReservation,
}

impl BufferAllocator {
    pub fn new(query_context: &QueryContext) -> Self {
        Self { reservation: query_context.new_reservation() }
    }

    /// Empties `buffer` and ensures that it has at least `capacity`.
    #[inline(always)]
    pub fn clear<T>(&mut self, buffer: &mut Vec<T>, capacity: usize) -> SearchResult {
        buffer.clear();
        if capacity > buffer.capacity() { self.reallocate(buffer, capacity) } else { Ok(()) }
    }

    /// Replaces the contents of `buffer` by `len` copies of `value`.
    #[inline(always)]
    pub fn fill<T: Clone>(&mut self, buffer: &mut Vec<T>, len: usize, value: T) -> SearchResult {
        self.clear(buffer, len)?;
        buffer.resize(len, value);
        Ok(())
    }

    /// Returns the first `len` elements of `buffer`, which hold default values or those of an
    /// earlier use.
    #[inline(always)]
    pub fn get_scratch<'b, T: Clone + Default>(
        &mut self,
        buffer: &'b mut Vec<T>,
        len: usize,
    ) -> SearchResult<&'b mut [T]> {
        if len > buffer.len() {
            if len > buffer.capacity() {
                self.reallocate(buffer, len)?;
            }
            buffer.resize(len, T::default());
        }
        Ok(&mut buffer[..len])
    }

    /// Replaces `buffer` by an empty one with at least `min_capacity`.
    #[cold]
    fn reallocate<T>(&mut self, buffer: &mut Vec<T>, min_capacity: usize) -> SearchResult {
        let capacity = min_capacity.max(buffer.capacity() * 3 / 2);
        self.reservation.try_grow((capacity - buffer.capacity()) * size_of::<T>())?;
        *buffer = Vec::new();
        buffer.reserve_exact(capacity);
        Ok(())
    }
}
