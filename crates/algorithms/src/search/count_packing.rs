//! Packs the two counts of a contrast into the one `u64` that a search sums and compares.
//!
//! The count that the search prunes by is in the high bits, and the low bits determine the other
//! count. Sums of packed weights are therefore ordered by the pruning count, and are equal only if
//! both counts are equal. Thresholds and closure checks work on them as on plain counts.

use super::{ContrastSide, PatternStatistics};

/// The bit layout of the weights and counts of one search. No other type depends on that layout.
#[derive(Clone, Copy, Debug)]
pub struct CountPacking {
    /// The side whose count is in the high bits.
    pruning_side: ContrastSide,
    /// The number of low bits.
    shift: u32,
}

impl CountPacking {
    /// The layout of a search without a contrast, in which a packed count is the count itself.
    pub const IDENTITY: Self = Self { pruning_side: ContrastSide::All, shift: 0 };

    /// The exclusive limit on a group's total weight, at which both counts fit into an `i64`.
    pub const TOTAL_WEIGHT_LIMIT: u64 = 1 << 31;

    /// Creates a layout for counts up to `max_total_weight` that prunes by the count of all
    /// transactions. Returns `None` if `max_total_weight` reaches [`Self::TOTAL_WEIGHT_LIMIT`].
    pub fn try_new(max_total_weight: u64) -> Option<Self> {
        let shift = u64::BITS - max_total_weight.leading_zeros();
        (max_total_weight < Self::TOTAL_WEIGHT_LIMIT).then_some(Self { shift, ..Self::IDENTITY })
    }

    /// Returns the layout of the same width that prunes by the count of `pruning_side`.
    #[inline]
    pub fn with_pruning_side(self, pruning_side: ContrastSide) -> Self {
        Self { pruning_side, ..self }
    }

    #[inline]
    pub fn pruning_side(self) -> ContrastSide {
        self.pruning_side
    }

    #[inline]
    pub fn pack_counts(self, statistics: PatternStatistics) -> u64 {
        let low_bits = match self.pruning_side {
            ContrastSide::All | ContrastSide::Other => statistics.target_count,
            ContrastSide::Target => statistics.other_count(),
        };
        (statistics.select_count(self.pruning_side) << self.shift) + low_bits
    }

    #[inline(always)]
    pub fn unpack_counts(self, packed_count: u64) -> PatternStatistics {
        let high_bits = packed_count >> self.shift;
        let low_bits = packed_count & ((1 << self.shift) - 1);
        match self.pruning_side {
            ContrastSide::All => PatternStatistics { count: high_bits, target_count: low_bits },
            side => PatternStatistics::from_side_counts(side, high_bits, low_bits),
        }
    }

    /// Returns the count of the pruning side.
    #[inline(always)]
    pub fn unpack_pruning_count(self, packed_count: u64) -> u64 {
        packed_count >> self.shift
    }

    /// Returns the minimum packed count whose count on the pruning side is at least `min_count`.
    #[inline]
    pub fn pack_min_count(self, min_count: u64) -> u64 {
        min_count << self.shift
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_counts_round_trip_and_order_by_the_pruning_count() {
        const MAX_COUNT: u64 = 8;
        for side in ContrastSide::VARIANTS {
            let packing = CountPacking::try_new(MAX_COUNT).unwrap().with_pruning_side(side);
            for count in 0..=MAX_COUNT {
                for target_count in 0..=count {
                    let statistics = PatternStatistics { count, target_count };
                    let pruning_count = statistics.select_count(side);
                    let packed_count = packing.pack_counts(statistics);

                    assert_eq!(packing.unpack_counts(packed_count), statistics);
                    assert_eq!(packing.unpack_pruning_count(packed_count), pruning_count);
                    assert!(packed_count >= packing.pack_min_count(pruning_count));
                    assert!(packed_count < packing.pack_min_count(pruning_count + 1));
                }
            }
        }
    }

    #[test]
    fn total_weight_must_be_below_the_limit() {
        assert!(CountPacking::try_new(CountPacking::TOTAL_WEIGHT_LIMIT - 1).is_some());
        assert!(CountPacking::try_new(CountPacking::TOTAL_WEIGHT_LIMIT).is_none());
    }
}
