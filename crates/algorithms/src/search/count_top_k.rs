//! Applies a top-k by a [`CountMeasure`] to the packed counts of one search.

use super::ObjectiveValue;
use super::{CountMeasure, CountPacking, PatternStatistics, TopKHeap};

/// A top-k whose objective is bounded by the count on the pruning side of the search.
#[derive(Clone, Copy)]
pub struct CountTopK<'a> {
    pub heap: &'a TopKHeap,
    pub(super) measure: CountMeasure,
    pub(super) packing: CountPacking,
    pub(super) totals: PatternStatistics,
}

impl CountTopK<'_> {
    /// Computes the objective's optimistic bound for a subtree whose root has `packed_count`.
    #[inline]
    pub fn compute_optimistic_bound(self, packed_count: u64) -> ObjectiveValue {
        let count = self.packing.unpack_pruning_count(packed_count);
        self.measure.compute_optimistic_bound(self.packing.pruning_side(), count, self.totals)
    }

    /// Whether `packed_count` is greater than `packed_threshold` on the pruning side.
    #[inline(always)]
    pub fn is_count_greater(self, packed_count: u64, packed_threshold: u64) -> bool {
        self.packing.unpack_pruning_count(packed_count)
            > self.packing.unpack_pruning_count(packed_threshold)
    }

    /// Returns the packed minimum count of a pattern that can be among the best k.
    pub(super) fn compute_min_count(self) -> u64 {
        let threshold = self.heap.current_threshold();
        let side = self.packing.pruning_side();
        self.packing.pack_min_count(self.measure.compute_min_count(threshold, side, self.totals))
    }
}
