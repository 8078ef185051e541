//! The counts from which the partitioning of a basket file is planned.

use super::basket_file::{BasketFile, ScanWorkers};
use crate::Item;
use crate::itemset::ItemCounts;
use crate::search::{QueryContext, SearchResult};

/// The item counts and basket lengths of a file.
pub(super) struct FileCounts {
    pub items: ItemCounts,
    /// The number of item pairs in all baskets together.
    pub pair_count: f64,
    /// The number of items in the longest basket.
    pub max_length: usize,
}

impl FileCounts {
    /// Counts the baskets of `file` that satisfy `is_selected`, on all threads.
    pub fn from_file(
        file: &dyn BasketFile,
        code_count: usize,
        query_context: &QueryContext,
        is_selected: impl Fn(&[Item]) -> bool + Sync,
    ) -> SearchResult<Self> {
        let create_counts =
            || Self { items: ItemCounts::new(code_count), pair_count: 0.0, max_length: 0 };
        let counts_size = code_count * ItemCounts::BYTES_PER_ITEM;
        let mut workers = ScanWorkers::new(query_context, counts_size, create_counts)?;
        workers.scan_file(file, |counts, baskets| {
            for (items, weight) in baskets.iter().filter(|(items, _)| is_selected(items)) {
                counts.items.add_basket(items, weight);
                counts.pair_count += (items.len() * items.len().saturating_sub(1) / 2) as f64;
                counts.max_length = counts.max_length.max(items.len());
            }
            Ok(())
        })?;

        let mut counts = workers.states.swap_remove(0);
        workers.states.iter().for_each(|other| counts.add_counts(other));
        Ok(counts)
    }

    fn add_counts(&mut self, other: &Self) {
        let add_each = |counts: &mut [u64], other_counts: &[u64]| {
            for (count, &other_count) in counts.iter_mut().zip(other_counts) {
                *count = count.saturating_add(other_count);
            }
        };
        add_each(&mut self.items.occurrence_counts, &other.items.occurrence_counts);
        add_each(&mut self.items.weighted_counts, &other.items.weighted_counts);
        self.items.basket_count += other.items.basket_count;
        self.items.total_weight = self.items.total_weight.saturating_add(other.items.total_weight);
        self.pair_count += other.pair_count;
        self.max_length = self.max_length.max(other.max_length);
    }
}
