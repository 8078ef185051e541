//! Work and memory accounting for one thread of a subgraph search.

use super::SubgraphBatch;
use crate::search::{MemoryReservation, PatternEmitter, SearchError, SearchResult};

/// The maximum size of the buffers of one thread. It keeps offsets within 32 bits, and stops an
/// exponential number of embeddings even if the memory pool is unbounded.
const MAX_BUFFER_BYTES: u64 = 4 << 30;

/// Wraps the emitter of one thread, and accounts for the growth of that thread's buffers.
pub struct ResourceTracker<'a> {
    pub emitter: PatternEmitter<'a, SubgraphBatch>,
    reservation: MemoryReservation,
    allocated_bytes: u64,
}

impl<'a> ResourceTracker<'a> {
    pub fn new(emitter: PatternEmitter<'a, SubgraphBatch>) -> Self {
        Self {
            reservation: emitter.search.query_context.new_reservation(),
            emitter,
            allocated_bytes: 0,
        }
    }

    /// Records `work` units of about one nanosecond each, and periodically checks for cancellation.
    #[inline(always)]
    pub fn record_work(&mut self, work: usize) -> SearchResult {
        self.emitter.record_work(work)
    }

    /// Reserves capacity for `additional` elements in `buffer`. The memory stays accounted for
    /// until the search ends.
    #[inline(always)]
    pub fn try_reserve<T>(&mut self, buffer: &mut Vec<T>, additional: usize) -> SearchResult {
        if buffer.capacity() - buffer.len() < additional {
            self.try_grow_buffer(buffer, additional)
        } else {
            Ok(())
        }
    }

    /// Appends `value` to `buffer`, accounting for any growth.
    #[inline(always)]
    pub fn try_push<T>(&mut self, buffer: &mut Vec<T>, value: T) -> SearchResult {
        self.try_reserve(buffer, 1)?;
        buffer.push(value);
        Ok(())
    }

    /// Extends `buffer` to `len` with copies of `value` if it is shorter.
    #[inline(always)]
    pub fn try_ensure_len<T: Clone>(
        &mut self,
        buffer: &mut Vec<T>,
        len: usize,
        value: T,
    ) -> SearchResult {
        if buffer.len() < len {
            self.try_reserve(buffer, len - buffer.len())?;
            buffer.resize(len, value);
        }
        Ok(())
    }

    #[cold]
    fn try_grow_buffer<T>(&mut self, buffer: &mut Vec<T>, additional: usize) -> SearchResult {
        let capacity = (buffer.len() + additional).max(2 * buffer.capacity()).max(8);
        let additional_bytes = (capacity - buffer.capacity()) * size_of::<T>();
        self.allocated_bytes += additional_bytes as u64;
        if self.allocated_bytes > MAX_BUFFER_BYTES {
            return Err(SearchError::limit_exceeded(format!(
                "the embeddings of a subgraph pattern exceed the limit of {} GiB per thread, which \
                 typically happens at a vertex with many equally labeled neighbors; add \
                 WHERE length <= n, or use more distinct vertex labels",
                MAX_BUFFER_BYTES >> 30
            )));
        }
        self.reservation.try_grow(additional_bytes)?;
        buffer.reserve_exact(capacity - buffer.len());
        Ok(())
    }
}
