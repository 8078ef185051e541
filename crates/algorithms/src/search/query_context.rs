//! The state that all searches of one query share.

use std::ops::AddAssign;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::{
    MemoryPool, MemoryReservation, SearchError, SearchProgress, SearchResult, UnboundedMemoryPool,
};
use crate::primitives::simd::Level;

/// The cancellation flag, memory pool, metrics, progress, thread count and SIMD level of a query.
#[derive(Debug)]
pub struct QueryContext {
    pub simd_level: Level,
    /// The number of threads of the current rayon pool that a search may use.
    pub thread_count: usize,
    pub progress: SearchProgress,
    memory_pool: Arc<dyn MemoryPool>,
    is_cancelled: AtomicBool,
    metrics: Mutex<SearchMetrics>,
}

impl Default for QueryContext {
    fn default() -> Self {
        Self::new(Arc::new(UnboundedMemoryPool), 1, Level::new())
    }
}

impl QueryContext {
    pub fn new(memory_pool: Arc<dyn MemoryPool>, thread_count: usize, simd_level: Level) -> Self {
        Self {
            simd_level,
            thread_count,
            memory_pool,
            is_cancelled: AtomicBool::new(false),
            metrics: Mutex::default(),
            progress: SearchProgress::default(),
        }
    }

    /// Makes every later call of [`Self::check_cancelled`] return an error.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn check_cancelled(&self) -> SearchResult {
        if self.is_cancelled.load(Ordering::Relaxed) { Err(SearchError::Cancelled) } else { Ok(()) }
    }

    /// Calls `process_part` with the index of each of `parts` and the part, in parallel if the
    /// query has several threads. Checks for cancellation before each part.
    pub fn for_each_parallel<T: Send>(
        &self,
        parts: &mut [T],
        process_part: impl Fn(usize, &mut T) -> SearchResult + Sync,
    ) -> SearchResult {
        let process_unless_cancelled =
            |(index, part)| self.check_cancelled().and_then(|()| process_part(index, part));
        match self.thread_count.min(parts.len()) {
            0 | 1 => parts.iter_mut().enumerate().try_for_each(process_unless_cancelled),
            _ => parts.par_iter_mut().enumerate().try_for_each(process_unless_cancelled),
        }
    }

    /// Creates a reservation of size 0 in the query's memory pool.
    pub fn new_reservation(&self) -> MemoryReservation {
        MemoryReservation::new(Arc::clone(&self.memory_pool))
    }

    /// Returns the bytes that a step may reserve if it could also work with fewer. It is less than
    /// the free memory, because the other operators of the query reserve from the same pool at the
    /// same time, and some of them fail if it is full.
    pub fn compute_memory_budget(&self) -> usize {
        self.memory_pool.get_free_bytes() / 4 * 3
    }

    /// Reserves `size` bytes until the returned reservation is dropped.
    pub fn try_reserve(&self, size: usize) -> SearchResult<MemoryReservation> {
        let mut reservation = self.new_reservation();
        reservation.try_grow_to(size)?;
        Ok(reservation)
    }

    pub fn add_metrics(&self, metrics: SearchMetrics) {
        *self.metrics.lock().unwrap_or_else(PoisonError::into_inner) += metrics;
    }

    pub fn get_metrics(&self) -> SearchMetrics {
        *self.metrics.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds `branch_count` first-level branches to the total of the current phase.
    pub fn add_total_branches(&self, branch_count: usize) {
        self.progress.branches.add_total(branch_count);
    }

    /// Records that one first-level branch has been searched.
    pub fn record_finished_branch(&self) {
        self.progress.branches.add_finished(1);
    }
}

/// The search metrics that `EXPLAIN ANALYZE` shows.
#[derive(Clone, Copy, Debug, Default)]
pub struct SearchMetrics {
    /// Nodes of the search tree that were visited.
    pub nodes_visited: u64,
    /// Subtrees that a constraint pruned.
    pub branches_pruned: u64,
    /// Candidate items that a constraint pruned.
    pub items_pruned: u64,
    /// Transactions omitted from a projected database because they contain no pattern that
    /// satisfies the constraint.
    pub rows_pruned: u64,
    /// The sum of [`PatternEmitter::work`](super::PatternEmitter::work), for tests of time
    /// complexity.
    pub work: u64,
}

impl AddAssign for SearchMetrics {
    fn add_assign(&mut self, other: Self) {
        self.nodes_visited += other.nodes_visited;
        self.branches_pruned += other.branches_pruned;
        self.items_pruned += other.items_pruned;
        self.rows_pruned += other.rows_pruned;
        self.work += other.work;
    }
}
