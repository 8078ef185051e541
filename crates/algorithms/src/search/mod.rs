//! Infrastructure that all searches share, for every pattern kind and algorithm: thresholds, top-k
//! state, cancellation, memory accounting, metrics, parallelism and result batching.
//!
//! A mining algorithm is a function of its input, a [`SearchContext`] and a [`PatternSink`]. Each
//! of its threads owns a [`PatternEmitter`], to which it reports every node that it visits and
//! every pattern that it finds.

mod count_measure;
mod count_packing;
mod count_top_k;
mod emitter;
mod memory;
mod objective;
mod objective_threshold;
mod objective_value;
mod partitions;
mod pattern_statistics;
mod progress;
mod query_context;
mod rounds;
pub mod sort;
mod top_k;
mod value_order;
mod worker_pool;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

pub use count_measure::{ContrastMeasure, CountMeasure};
pub use count_packing::CountPacking;
pub use count_top_k::CountTopK;
pub use emitter::{BatchLimits, PatternBatch, PatternEmitter, PatternSink};
#[cfg(test)]
pub use memory::BoundedMemoryPool;
pub use memory::{MemoryPool, MemoryReservation, UnboundedMemoryPool};
pub use objective::Objective;
pub use objective_threshold::{ObjectiveBound, ObjectiveThreshold};
pub use objective_value::ObjectiveValue;
pub use partitions::SearchPartitions;
pub use pattern_statistics::{ContrastSide, PatternStatistics};
pub use progress::{SearchProgress, StepCounter};
pub use query_context::{QueryContext, SearchMetrics};
use rounds::RoundWindow;
pub use rounds::{CountThreshold, SideThreshold, schedule_count_rounds};
pub use top_k::{SortKey, TieBreaker, TopKHeap, TopKSpec};
pub use value_order::{Direction, ValueOrder};
pub use worker_pool::{WorkerPool, ensure_stack};

use crate::constraint::Constraint;

/// The reason why a search ended before it was complete.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SearchError {
    /// The query was cancelled, or its consumer reads no more results.
    Cancelled,
    /// The memory pool rejected a reservation. Contains the pool's error message.
    OutOfMemory(Box<String>),
    /// The input exceeds a limit of the algorithm. Contains a message that names the limit.
    LimitExceeded(Box<String>),
    /// Writing or reading a spill file failed. Contains the error message.
    Io(Box<String>),
}

impl SearchError {
    pub fn limit_exceeded(reason: impl Into<String>) -> Self {
        Self::LimitExceeded(Box::new(reason.into()))
    }
}

/// The result of a step of a search.
pub type SearchResult<T = ()> = Result<T, SearchError>;

/// The parameters and shared state of one search over one group.
///
/// With a contrast, all weights and counts of the search are packed: see [`CountPacking`].
pub struct SearchContext<'a> {
    pub query_context: &'a QueryContext,
    /// The total weight of the group's transactions: the denominator of a support.
    pub total_weight: u64,
    /// The minimum count of a frequent pattern. At least 1.
    pub min_count: u64,
    /// The minimum count of the current round of a top-k by a [`CountMeasure`].
    pub round_min_count: u64,
    /// A minimum count that the sink raises while the search runs.
    pub raised_min_count: Option<&'a AtomicU64>,
    /// The layout of the counts.
    pub count_packing: CountPacking,
    /// The query's conditions on objectives. Like `top_k`, they are only pruning hints.
    pub objective_bounds: &'a [ObjectiveBound],
    /// The constraint that every emitted pattern must satisfy.
    pub constraint: &'a Constraint,
    /// The best patterns so far, if the query is a top-k. It is only a pruning hint: an algorithm
    /// may emit patterns below the top-k threshold. Never set for maximal patterns.
    pub top_k: Option<&'a TopKHeap>,
    /// The approximate number of patterns that will be read, if the query has a `LIMIT`.
    pub limit: Option<usize>,
    /// The partitions of the search space that this task searches, if other tasks search the rest.
    pub partitions: Option<&'a SearchPartitions>,
    pub batch_limits: BatchLimits,
    round_window: RoundWindow,
    /// The first error of any thread. It stops the other threads.
    first_error: OnceLock<SearchError>,
}

impl<'a> SearchContext<'a> {
    /// Creates a search for all patterns whose count is at least `min_count`.
    pub fn new(query_context: &'a QueryContext, total_weight: u64, min_count: u64) -> Self {
        Self {
            query_context,
            total_weight,
            min_count: min_count.max(1),
            round_min_count: 0,
            raised_min_count: None,
            count_packing: CountPacking::IDENTITY,
            objective_bounds: &[],
            round_window: RoundWindow::default(),
            constraint: Constraint::unconstrained(),
            top_k: None,
            limit: None,
            partitions: None,
            batch_limits: BatchLimits::default(),
            first_error: OnceLock::new(),
        }
    }

    /// Returns a copy of this context with another `constraint`. The copy has its own
    /// `first_error`, so its errors do not stop the search of `self`.
    pub fn with_constraint<'b>(&self, constraint: &'b Constraint) -> SearchContext<'b>
    where
        'a: 'b,
    {
        SearchContext { constraint, first_error: OnceLock::new(), ..*self }
    }

    /// Returns the current pruning threshold: `min_count`, raised by the constraint, the top-k and
    /// the sink. Maximality is defined by `min_count`, not by this value.
    pub fn current_min_count(&self) -> u64 {
        let top_k_min_count = self.get_count_top_k().map_or(0, |top_k| top_k.compute_min_count());
        let raised_min_count =
            self.raised_min_count.map_or(0, |min_count| min_count.load(Ordering::Relaxed));
        let constraint_min_count = self.constraint.min_count(self.total_weight);
        [self.round_min_count, top_k_min_count, raised_min_count, constraint_min_count]
            .into_iter()
            .fold(self.min_count, u64::max)
    }

    /// Returns the top-k, if the counts of a pattern determine its objective.
    #[inline]
    pub fn get_count_top_k(&self) -> Option<CountTopK<'a>> {
        let heap = self.top_k?;
        Some(CountTopK {
            heap,
            measure: heap.spec.objective.to_count_measure()?,
            packing: self.count_packing,
            totals: self.count_packing.unpack_counts(self.total_weight),
        })
    }

    /// Returns the distinct objectives that the query bounds, starting with that of its top-k.
    pub fn iter_objectives(&self) -> impl Iterator<Item = Objective> + use<> {
        let mut objectives = Vec::from_iter(self.top_k.map(|top_k| top_k.spec.objective));
        for bound in self.objective_bounds {
            if !objectives.contains(&bound.objective) {
                objectives.push(bound.objective);
            }
        }
        objectives.into_iter()
    }

    /// Returns what the query's conditions, the current round and the k-th best pattern so far
    /// require of `objective`. It takes a lock, so an inner loop caches the result until
    /// [`PatternEmitter::poll_count`] changes.
    pub fn current_threshold(&self, objective: Objective) -> ObjectiveThreshold {
        let threshold = match self.top_k.filter(|top_k| top_k.spec.objective == objective) {
            Some(top_k) => {
                let threshold = top_k.current_threshold();
                let round_threshold = self.round_window.threshold;
                round_threshold.map_or(threshold, |number| threshold.with_round_threshold(number))
            }
            None => ObjectiveThreshold::new(ValueOrder::from_direction(objective.direction())),
        };
        threshold.with_bounds(objective, self.objective_bounds)
    }

    /// Returns an error if the query is cancelled or another thread of this search has failed.
    #[inline]
    pub fn check_cancelled(&self) -> SearchResult {
        match self.first_error.get() {
            Some(error) => Err(error.clone()),
            None => self.query_context.check_cancelled(),
        }
    }

    fn record_error(&self, error: SearchError) {
        self.first_error.get_or_init(|| error);
    }
}
