//! Collects the patterns of one thread into columnar batches, and polls for cancellation.

use std::time::{Duration, Instant};

use super::{
    MemoryReservation, Objective, ObjectiveValue, SearchContext, SearchMetrics, SearchResult,
    TopKHeap,
};
use crate::Item;

/// The units of work between two polls of the shared search state: about 0.1 ms.
const WORK_PER_POLL: u64 = 1 << 16;

/// The maximum time for which a batch that is not full is buffered.
const MAX_FLUSH_DELAY: Duration = Duration::from_millis(200);

/// A columnar batch of patterns of one kind.
pub trait PatternBatch: Default + Send + 'static {
    /// The count of each pattern. With a contrast, these are packed counts.
    fn counts(&self) -> &[u64];

    /// The total number of items or labels in all patterns.
    fn value_count(&self) -> usize;

    /// The allocated size of the batch, in bytes.
    fn memory_size(&self) -> usize;

    /// Adds the patterns of `other` after those of this batch.
    fn append(&mut self, other: &Self);

    /// Creates an empty batch with the same capacity as `self`.
    fn new_with_same_capacity(&self) -> Self;

    /// The items of the pattern at `row`. Empty for pattern kinds whose top-k cannot break ties by
    /// items.
    fn pattern_items(&self, _row: usize) -> &[Item] {
        &[]
    }

    /// Returns the value of the output column of `objective` for the pattern at `row`, in a group
    /// of `total_weight`. Called only for the objectives that the pattern kind bounds itself.
    fn evaluate_objective(
        &self,
        _row: usize,
        _objective: Objective,
        _total_weight: u64,
    ) -> ObjectiveValue {
        ObjectiveValue::Null
    }
}

/// Receives batches from all threads. A call may block, which applies backpressure to the search.
pub type PatternSink<'a, P> = &'a (dyn Fn(P) -> SearchResult + Sync);

/// The size limits of a [`PatternBatch`]. A batch is full when it reaches either limit.
#[derive(Clone, Copy, Debug)]
pub struct BatchLimits {
    pub max_patterns: usize,
    pub max_values: usize,
}

impl Default for BatchLimits {
    fn default() -> Self {
        Self { max_patterns: 8192, max_values: 1 << 18 }
    }
}

impl BatchLimits {
    #[inline(always)]
    pub fn is_reached_by(self, batch: &impl PatternBatch) -> bool {
        batch.counts().len() >= self.max_patterns || batch.value_count() >= self.max_values
    }
}

/// The output buffer, work counter and cached threshold of one search thread.
pub struct PatternEmitter<'a, P> {
    /// The current batch. Call [`Self::flush_if_full`] after adding patterns to it.
    pub patterns: P,
    /// The metrics that have not yet been added to the `QueryContext`.
    pub metrics: SearchMetrics,
    /// The value of [`SearchContext::current_min_count`] at the last poll or flush.
    pub min_count: u64,
    /// The total work passed to [`Self::record_node`] and [`Self::record_work`].
    pub work: u64,
    /// The number of polls and flushes, after each of which the thresholds may have risen.
    pub poll_count: u64,
    pub search: &'a SearchContext<'a>,
    sink: PatternSink<'a, P>,
    batch_limits: BatchLimits,
    next_poll_work: u64,
    /// The number of insertions into the top-k heap that `min_count` reflects.
    top_k_insertion_count: u64,
    /// The time of the first poll at which the current batch was not empty.
    pending_since: Option<Instant>,
    reservation: MemoryReservation,
}

impl<'a, P: PatternBatch> PatternEmitter<'a, P> {
    pub fn new(search: &'a SearchContext<'a>, sink: PatternSink<'a, P>) -> Self {
        Self {
            patterns: P::default(),
            metrics: SearchMetrics::default(),
            min_count: search.current_min_count(),
            work: 0,
            poll_count: 0,
            search,
            sink,
            batch_limits: search.batch_limits,
            next_poll_work: WORK_PER_POLL,
            top_k_insertion_count: 0,
            pending_since: None,
            reservation: search.query_context.new_reservation(),
        }
    }

    /// Records a visited node of the search tree and its `work`, in units of about a nanosecond.
    #[inline(always)]
    pub fn record_node(&mut self, work: usize) -> SearchResult {
        self.metrics.nodes_visited += 1;
        self.record_work(work)
    }

    /// Records `work`, in units of about a nanosecond. Every `WORK_PER_POLL` units, checks for
    /// cancellation and refreshes `min_count`.
    #[inline(always)]
    pub fn record_work(&mut self, work: usize) -> SearchResult {
        self.work += work as u64;
        if self.work >= self.next_poll_work { self.poll_search() } else { Ok(()) }
    }

    /// Sends the current batch to the sink if it is full.
    #[inline(always)]
    pub fn flush_if_full(&mut self) -> SearchResult {
        if self.batch_limits.is_reached_by(&self.patterns) { self.flush() } else { Ok(()) }
    }

    /// Sends the remaining patterns to the sink.
    pub fn finish(mut self) -> SearchResult {
        self.search.check_cancelled()?;
        if self.patterns.counts().is_empty() {
            return Ok(());
        }
        self.reservation.try_grow_to(self.patterns.memory_size())?;
        (self.sink)(std::mem::take(&mut self.patterns))
    }

    #[cold]
    fn poll_search(&mut self) -> SearchResult {
        self.next_poll_work = self.work + WORK_PER_POLL;
        self.search.check_cancelled()?;
        self.refresh_min_count();
        if self.patterns.counts().is_empty() {
            return Ok(());
        }
        let pending_time = self.pending_since.get_or_insert_with(Instant::now).elapsed();
        if pending_time > MAX_FLUSH_DELAY { self.flush() } else { Ok(()) }
    }

    /// Sends the current batch to the sink, so that its patterns can raise the top-k threshold.
    #[cold]
    pub fn flush(&mut self) -> SearchResult {
        self.search.check_cancelled()?;
        if self.patterns.counts().is_empty() {
            return Ok(());
        }
        self.search.query_context.add_metrics(std::mem::take(&mut self.metrics));
        // The full batch and the next batch are allocated at the same time.
        self.reservation.try_grow_to(2 * self.patterns.memory_size())?;
        let next_batch = self.patterns.new_with_same_capacity();
        (self.sink)(std::mem::replace(&mut self.patterns, next_batch))?;
        self.pending_since = None;
        self.refresh_min_count();
        Ok(())
    }

    fn refresh_min_count(&mut self) {
        self.poll_count += 1;
        let insertion_count = self.search.top_k.map_or(0, TopKHeap::insertion_count);
        if insertion_count != self.top_k_insertion_count || self.search.raised_min_count.is_some() {
            self.top_k_insertion_count = insertion_count;
            self.min_count = self.search.current_min_count();
        }
    }
}

impl<P> Drop for PatternEmitter<'_, P> {
    fn drop(&mut self) {
        self.search.query_context.add_metrics(self.metrics);
    }
}
