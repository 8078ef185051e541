//! Occurrence counts of single items.

use super::prefix_range::PartitionFilter;
use super::{Baskets, ItemOrder, PrefixRange};
use crate::Item;
use crate::search::SearchContext;

/// The counts of each item over a set of baskets.
#[derive(Debug)]
pub struct ItemCounts {
    /// For each item code, the number of baskets that contain the item.
    pub occurrence_counts: Vec<u64>,
    /// For each item code, the total weight of the baskets that contain the item.
    pub weighted_counts: Vec<u64>,
    /// The number of baskets added.
    pub basket_count: u64,
    /// The total weight of the baskets added.
    pub total_weight: u64,
}

impl ItemCounts {
    /// Bytes to reserve for each item code, including the `ItemOrder` and `RangeProjector` tables
    /// that are derived from the counts.
    pub const BYTES_PER_ITEM: usize = 2 * size_of::<u64>() + 4 * size_of::<u32>();

    /// Creates zero counts for the item codes below `code_count`.
    pub fn new(code_count: usize) -> Self {
        Self {
            occurrence_counts: vec![0; code_count],
            weighted_counts: vec![0; code_count],
            basket_count: 0,
            total_weight: 0,
        }
    }

    /// Counts one basket. Weighted counts saturate on overflow.
    #[inline]
    pub fn add_basket(&mut self, items: &[Item], weight: u64) {
        self.basket_count += 1;
        self.total_weight = self.total_weight.saturating_add(weight);
        for &item in items {
            self.occurrence_counts[item as usize] += 1;
            self.weighted_counts[item as usize] =
                self.weighted_counts[item as usize].saturating_add(weight);
        }
    }

    /// Counts all `baskets`.
    pub fn add_baskets(&mut self, baskets: Baskets) {
        baskets.iter().for_each(|(items, weight)| self.add_basket(items, weight));
    }

    /// The itemsets in the hash partitions of `search`, or all itemsets if it is not partitioned.
    pub fn compute_prefix_range<'a>(
        &self,
        order: &'a ItemOrder,
        search: &SearchContext<'a>,
    ) -> PrefixRange<'a> {
        let frequent_items = self.occurrence_counts.iter().zip(&self.weighted_counts);
        let frequent_items = frequent_items.filter(|(_, count)| **count >= search.min_count);
        let occurrence_counts = frequent_items.map(|(&occurrence_count, _)| occurrence_count);
        let partition_filter = search.partitions.map(|partitions| PartitionFilter {
            partitions,
            hashed_rank_count: partitions.compute_prefix_length(occurrence_counts),
        });
        PrefixRange { partition_filter, ..PrefixRange::all_itemsets(order) }
    }
}
