//! The result of a correction for multiple testing.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use super::contrast_test::ContrastTest;
use crate::search::CountPacking;

/// The maximum number of entries in the cache of [`SignificanceThreshold::iter_log_p_values`].
const MAX_CACHE_LEN: usize = 1 << 12;

/// Determines which patterns of one group are significant, and their adjusted p-values.
#[derive(Clone, Debug)]
pub struct SignificanceThreshold {
    /// The number of patterns in the family whose count allows them to be significant.
    pub test_count: u64,
    /// The least count that a significant pattern can have.
    pub(super) min_count: u64,
    pub(super) test: ContrastTest,
    pub(super) alpha: f64,
    pub(super) adjustment: Adjustment,
}

/// The method that converts a p-value to an adjusted p-value.
#[derive(Clone, Debug)]
pub(super) enum Adjustment {
    /// Multiply by the number of tests.
    Bonferroni,
    /// Rank among the minimum p-values of the permutations.
    Rank {
        permutation_count: usize,
        /// The lowest of the minimum log p-values, ascending, up to the one that is the threshold.
        lowest_minima: Vec<f64>,
    },
}

impl SignificanceThreshold {
    /// Returns the log p-value of each of `packed_counts`. On dense data many patterns have equal
    /// counts, so the values pass through a direct-mapped cache.
    pub fn iter_log_p_values(
        &self,
        packed_counts: &[u64],
        packing: CountPacking,
    ) -> impl Iterator<Item = f64> {
        #[derive(Clone, Default)]
        struct CacheEntry {
            /// 0 in an unused entry. No pattern has that count.
            packed_count: u64,
            log_p_value: f64,
        }
        let cache_len = packed_counts.len().next_power_of_two().min(MAX_CACHE_LEN);
        let mut cache = vec![CacheEntry::default(); cache_len];
        packed_counts.iter().map(move |&packed_count| {
            let hash = FixedState::default().hash_one(packed_count);
            let entry = &mut cache[hash as usize & (cache_len - 1)];
            if entry.packed_count != packed_count {
                let log_p_value =
                    self.test.compute_log_p_value(packing.unpack_counts(packed_count));
                *entry = CacheEntry { packed_count, log_p_value };
            }
            entry.log_p_value
        })
    }

    /// Returns the adjusted p-value of a significant pattern. For any other pattern, the result is
    /// above alpha.
    pub fn adjust_p_value(&self, log_p_value: f64) -> f64 {
        match &self.adjustment {
            Adjustment::Bonferroni => log_p_value.exp() * self.test_count as f64,
            Adjustment::Rank { permutation_count, lowest_minima } => {
                let rank = 1 + lowest_minima.partition_point(|&minimum| minimum <= log_p_value);
                convert_rank_to_p_value(rank, *permutation_count)
            }
        }
    }

    pub(super) fn accepts(&self, log_p_value: f64) -> bool {
        self.adjust_p_value(log_p_value) <= self.alpha
    }
}

/// The observed labels count as one more permutation, which makes the test exact for any
/// `permutation_count`.
pub(super) fn convert_rank_to_p_value(rank: usize, permutation_count: usize) -> f64 {
    rank as f64 / (permutation_count + 1) as f64
}
