//! Memory accounting.

use std::fmt::Debug;
use std::sync::Arc;

use super::{SearchError, SearchResult};

/// The memory pool of the host application.
pub trait MemoryPool: Debug + Send + Sync {
    /// Reserves `bytes` more bytes, or returns an error message.
    fn try_grow(&self, bytes: usize) -> Result<(), String>;

    /// Releases `bytes` reserved bytes.
    fn shrink(&self, bytes: usize);

    /// Returns the bytes that no consumer has reserved, or `usize::MAX` without a known limit.
    fn get_free_bytes(&self) -> usize {
        usize::MAX
    }
}

/// A pool that grants every request.
#[derive(Debug)]
pub struct UnboundedMemoryPool;

impl MemoryPool for UnboundedMemoryPool {
    fn try_grow(&self, _: usize) -> Result<(), String> {
        Ok(())
    }

    fn shrink(&self, _: usize) {}
}

/// A number of bytes reserved in a [`MemoryPool`]. Dropping the reservation releases them.
#[derive(Debug)]
pub struct MemoryReservation {
    pool: Arc<dyn MemoryPool>,
    size: usize,
}

impl MemoryReservation {
    pub(super) fn new(pool: Arc<dyn MemoryPool>) -> Self {
        Self { pool, size: 0 }
    }

    /// Grows the reservation to at least `min_size` bytes. Never shrinks it, which suits reused
    /// buffers. Returns `SearchError::OutOfMemory` if the pool rejects the increase.
    #[inline]
    pub fn try_grow_to(&mut self, min_size: usize) -> SearchResult {
        if min_size > self.size { self.try_grow(min_size - self.size) } else { Ok(()) }
    }

    /// Grows the reservation by `bytes`.
    pub fn try_grow(&mut self, bytes: usize) -> SearchResult {
        self.pool.try_grow(bytes).map_err(|reason| SearchError::OutOfMemory(Box::new(reason)))?;
        self.size += bytes;
        Ok(())
    }

    /// Grows or shrinks the reservation to `new_size` bytes. Only growing can fail.
    pub fn try_resize(&mut self, new_size: usize) -> SearchResult {
        if new_size < self.size {
            self.pool.shrink(self.size - new_size);
            self.size = new_size;
        }
        self.try_grow_to(new_size)
    }
}

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        if self.size > 0 {
            self.pool.shrink(self.size);
        }
    }
}

/// A pool with a limit. The field is the number of free bytes.
#[cfg(test)]
#[derive(Debug)]
pub struct BoundedMemoryPool(pub std::sync::atomic::AtomicUsize);

#[cfg(test)]
impl MemoryPool for BoundedMemoryPool {
    fn try_grow(&self, bytes: usize) -> Result<(), String> {
        let ordering = std::sync::atomic::Ordering::Relaxed;
        let update =
            self.0.fetch_update(ordering, ordering, |free_bytes| free_bytes.checked_sub(bytes));
        update.map(drop).map_err(|free_bytes| {
            format!("cannot reserve {bytes} bytes: {free_bytes} bytes are free")
        })
    }

    fn shrink(&self, bytes: usize) {
        self.0.fetch_add(bytes, std::sync::atomic::Ordering::Relaxed);
    }

    fn get_free_bytes(&self) -> usize {
        self.0.load(std::sync::atomic::Ordering::Relaxed)
    }
}
