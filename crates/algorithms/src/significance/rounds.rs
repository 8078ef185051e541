//! Searches a family for a minimum count that depends on the patterns found.
//!
//! The patterns found so far give a lower bound on the final minimum count, which prunes the
//! search. That is insufficient on its own: a miner selects its data structures before the bound
//! has risen, and some miners visit exponentially many nodes between two results. Each round
//! therefore also has a fixed minimum count, below that of the previous round. The search ends with
//! the first round whose minimum count the lower bound reaches.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::contrast_test::ContrastTest;
use super::count_histogram::CountHistogram;
use super::threshold::{Adjustment, SignificanceThreshold};
use super::{ContrastWeights, PatternFamily, SignificanceTask};
use crate::constraint::{Constraint, ConstraintExpr, Interval, PatternMetric, PatternPart};
use crate::primitives::lock_ignoring_poison;
use crate::search::{CountPacking, MemoryReservation, QueryContext, SearchContext, SearchResult};

/// The size of the batches of a round. The minimum count rises only when a batch arrives.
const PATTERNS_PER_BATCH: usize = if cfg!(test) { 4 } else { 256 };

/// The lower bound depends on the logarithm of the number of patterns, so with this many it is near
/// enough to the final minimum count to be that of the next round.
const MIN_PATTERNS_FOR_LAST_ROUND: u64 = 256;

/// An upper bound on the number of patterns that a search can enumerate.
const MAX_PATTERN_COUNT: f64 = u64::MAX as f64;

/// The family of one group, and the test to apply to it.
pub(super) struct FamilySearch<'a, F> {
    pub family: &'a F,
    pub weights: ContrastWeights<'a>,
    pub test: ContrastTest,
    pub alpha: f64,
    pub query_context: &'a QueryContext,
    constraint: Constraint,
}

impl<'a, F: PatternFamily> FamilySearch<'a, F> {
    pub fn new(
        family: &'a F,
        weights: ContrastWeights<'a>,
        task: SignificanceTask,
        query_context: &'a QueryContext,
    ) -> Self {
        let mut constraint = Constraint::default();
        if let Some(max_length) = task.max_length {
            let length = PatternMetric::Length(PatternPart::Whole);
            constraint.add_conjunct(ConstraintExpr::InRange(
                length,
                Interval::at_most(max_length as f64),
            ));
        }
        let test = ContrastTest { totals: weights.compute_totals(), alternative: task.alternative };
        Self { family, weights, test, alpha: task.alpha, query_context, constraint }
    }

    /// Creates a search for the patterns of the family whose count is at least `min_count`.
    pub fn create_context(&self, packing: CountPacking, min_count: u64) -> SearchContext<'_> {
        // The identity packing has no bits for a target count.
        let totals = self.test.totals;
        let is_identity = packing.pack_min_count(1) == 1;
        let total_weight = if is_identity { totals.count } else { packing.pack_counts(totals) };
        let mut search =
            SearchContext::new(self.query_context, total_weight, packing.pack_min_count(min_count));
        search.count_packing = packing;
        search.constraint = &self.constraint;
        search
    }

    /// Creates the state of a search whose counts have `packing`, with a minimum count of 1.
    pub fn create_threshold(&self, packing: CountPacking) -> RisingThreshold {
        let max_min_count = self.test.find_testable_count(MAX_PATTERN_COUNT, self.alpha);
        let max_min_count = max_min_count.unwrap_or(self.test.get_extreme_side_weight());
        RisingThreshold {
            packing,
            packed_min_count: AtomicU64::new(packing.pack_min_count(1)),
            unreachable_count: self.test.totals.count + 1,
            patterns: Mutex::new(RecordedPatterns {
                histogram: CountHistogram::new(max_min_count + 1),
                reservation: self.query_context.new_reservation(),
            }),
        }
    }

    /// Calls `search_round` with the search of each round, and with the counts that no previous
    /// round has covered. It must record those patterns in `threshold`, and raise its minimum count
    /// as far as they allow.
    pub fn search_in_rounds(
        &self,
        threshold: &RisingThreshold,
        mut search_round: impl FnMut(&SearchContext, Range<u64>) -> SearchResult,
    ) -> SearchResult {
        let mut covered_count = threshold.unreachable_count;
        let mut round_count = self.estimate_min_count()?;
        while threshold.get_min_count() < covered_count {
            round_count = round_count.max(threshold.get_min_count());
            let mut search = self.create_context(threshold.packing, round_count);
            search.raised_min_count = Some(&threshold.packed_min_count);
            search.batch_limits.max_patterns = PATTERNS_PER_BATCH;
            let progress = &self.query_context.progress;
            progress.run_round(|| search_round(&search, round_count..covered_count))?;

            covered_count = round_count;
            let pattern_count = threshold.with_histogram(|histogram| histogram.pattern_count);
            round_count = match self.family.is_streaming() {
                true if pattern_count >= MIN_PATTERNS_FOR_LAST_ROUND => 0,
                true => round_count / 2,
                // Nothing limits the cost of a round below the final minimum count.
                false => round_count * 2 / 3,
            };
        }
        Ok(())
    }

    /// Returns the final threshold, after the last round.
    pub fn finish_threshold(
        &self,
        threshold: &RisingThreshold,
        adjustment: Adjustment,
    ) -> SignificanceThreshold {
        let Self { test, alpha, .. } = *self;
        let min_count = threshold.get_min_count();
        let test_count = threshold.with_histogram(|histogram| histogram.count_patterns(min_count));
        SignificanceThreshold { test_count, min_count, test, alpha, adjustment }
    }

    /// Returns the minimum count of the first round.
    fn estimate_min_count(&self) -> SearchResult<u64> {
        let estimate = match self.family.count_seed_patterns(self.query_context)? {
            Some(counts) => {
                let mut histogram = CountHistogram::new(u64::MAX);
                histogram.add_counts(counts.into_iter());
                histogram.find_tarone_count(self.test, self.alpha)
            }
            None => self.test.find_testable_count(MAX_PATTERN_COUNT, self.alpha),
        };
        // Without an estimate the target is tiny, and the most frequent patterns may suffice to
        // prove that nothing is significant.
        Ok(estimate.unwrap_or(self.test.totals.count / 2))
    }
}

/// The lower bound on the final minimum count, and the patterns found so far.
pub(super) struct RisingThreshold {
    packing: CountPacking,
    packed_min_count: AtomicU64,
    /// A count above the total weight, which prunes the whole search.
    unreachable_count: u64,
    patterns: Mutex<RecordedPatterns>,
}

struct RecordedPatterns {
    histogram: CountHistogram,
    reservation: MemoryReservation,
}

impl RisingThreshold {
    pub fn get_min_count(&self) -> u64 {
        self.packing.unpack_pruning_count(self.packed_min_count.load(Relaxed))
    }

    /// Raises the minimum count. `None` means that no pattern can be significant.
    pub fn raise_min_count(&self, min_count: Option<u64>) {
        let min_count = min_count.unwrap_or(self.unreachable_count);
        self.packed_min_count.fetch_max(self.packing.pack_min_count(min_count), Relaxed);
    }

    /// Records the `packed_counts` that are in `round_counts` and reach the minimum count. Returns
    /// the range of the counts that were recorded.
    pub fn record_patterns(
        &self,
        packed_counts: &[u64],
        round_counts: &Range<u64>,
    ) -> SearchResult<Range<u64>> {
        let recorded_counts = round_counts.start.max(self.get_min_count())..round_counts.end;
        let counts = packed_counts.iter().map(|&count| self.packing.unpack_pruning_count(count));
        let RecordedPatterns { histogram, reservation } =
            &mut *lock_ignoring_poison(&self.patterns);
        histogram.add_counts(counts.filter(|count| recorded_counts.contains(count)));
        reservation.try_grow_to(histogram.memory_size())?;
        Ok(recorded_counts)
    }

    pub fn with_histogram<R>(&self, read: impl FnOnce(&CountHistogram) -> R) -> R {
        read(&lock_ignoring_poison(&self.patterns).histogram)
    }
}
