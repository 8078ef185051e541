//! Tests for redundant items. An item of an itemset is *redundant* if the other items imply it, so
//! that removing it does not change the count.
//!
//! A rule is *productive* if its improvement is positive (Bayardo's Dense-Miner). Its antecedent
//! then has no redundant item, and no proper subset of it implies the consequent. Both properties
//! are inherited by subsets, so they prune the itemset search.

use std::ops::RangeInclusive;

use super::support_lookup::{SupportLookup, SupportLookupCache, can_keep_cache};
use crate::Item;
use crate::itemset::{Baskets, ItemsetBatch};
use crate::search::{MemoryReservation, SearchContext, SearchResult};

/// The number of itemsets that a [`RedundancySampler`] tests at a time.
const SAMPLE_SIZE: usize = if cfg!(test) { 4 } else { 64 };

/// The sample is first tested when the search has cost about as much as the tidset index that the
/// test needs. The distance between the sampled itemsets is therefore the number of item
/// occurrences divided by this number, within `FIRST_STRIDES`.
const VALUES_PER_STRIDE: usize = 512;
const FIRST_STRIDES: RangeInclusive<usize> = 2..=512;

/// Pruning by redundancy needs index lookups, so it saves time only if at most this many of the
/// sampled itemsets have no redundant item.
const MAX_GENERATOR_COUNT: usize = if cfg!(test) { 3 } else { SAMPLE_SIZE / 16 };

/// Keeps a systematic sample of the itemsets of a search, which is full each time that their number
/// doubles.
pub struct RedundancySampler {
    sample: Vec<Vec<Item>>,
    stride: usize,
    /// The number of itemsets before the next sampled one.
    skip_count: usize,
}

impl RedundancySampler {
    pub fn new(baskets: Baskets) -> Self {
        let stride = (baskets.values().len() / VALUES_PER_STRIDE)
            .clamp(*FIRST_STRIDES.start(), *FIRST_STRIDES.end());
        Self { sample: Vec::new(), stride, skip_count: stride }
    }

    /// Samples `batch`. Returns whether the sample is full.
    pub fn add_batch(&mut self, batch: &ItemsetBatch) -> bool {
        while self.skip_count < batch.counts.len() {
            self.sample.push(batch.items[self.skip_count].to_vec());
            self.skip_count += self.stride;
        }
        self.skip_count -= batch.counts.len();
        self.sample.len() >= SAMPLE_SIZE
    }

    /// Whether nearly all sampled itemsets have a redundant item. Then halves the sample.
    pub fn test_sample(
        &mut self,
        index: &SupportLookup,
        search: &SearchContext,
    ) -> SearchResult<bool> {
        let mut cache = SupportLookupCache::new(index, search.total_weight);
        let mut generator_count = 0;
        for items in &self.sample {
            search.check_cancelled()?;
            let count = cache.count_subset(items, |_| true);
            let is_generator = (0..items.len())
                .all(|removed| cache.count_subset(items, |index| index != removed) > count);
            generator_count += usize::from(is_generator);
            if generator_count > MAX_GENERATOR_COUNT {
                break;
            }
        }
        self.sample = std::mem::take(&mut self.sample).into_iter().step_by(2).collect();
        self.stride *= 2;
        Ok(generator_count <= MAX_GENERATOR_COUNT)
    }
}

/// Decides on one thread whether an itemset can be a subset of the items of a productive rule.
pub struct ProductivityFilter<'a> {
    support_cache: SupportLookupCache<'a>,
    /// For each item code, whether the item can be in a consequent.
    is_consequent_item: &'a [bool],
    max_consequent_length: usize,
    /// The ascending indices of the items that are assumed to be in the consequent.
    consequent_indices: Vec<usize>,
    reservation: MemoryReservation,
}

impl<'a> ProductivityFilter<'a> {
    pub fn new(
        index: &'a SupportLookup,
        is_consequent_item: &'a [bool],
        max_consequent_length: usize,
        search: &SearchContext,
    ) -> Self {
        Self {
            support_cache: SupportLookupCache::new(index, search.total_weight),
            is_consequent_item,
            max_consequent_length,
            consequent_indices: Vec::new(),
            reservation: search.query_context.new_reservation(),
        }
    }

    /// Returns false only if no productive rule has all of `items`. Sorts `items`.
    pub fn accepts_itemset(&mut self, items: &mut [Item]) -> SearchResult<bool> {
        if !can_keep_cache(self.support_cache.memory_size(), &mut self.reservation)? {
            self.support_cache.clear();
        }
        items.sort_unstable();
        let count = self.support_cache.count_subset(items, |_| true);
        Ok(self.has_productive_split(items, count))
    }

    /// Whether the current consequent, or one that adds later items to it, may be productive.
    fn has_productive_split(&mut self, items: &[Item], count: u64) -> bool {
        if self.may_be_productive(items, count) {
            return true;
        }
        let start = self.consequent_indices.last().map_or(0, |last| last + 1);
        self.consequent_indices.len() < self.max_consequent_length
            && (start..items.len()).any(|index| {
                self.consequent_indices.push(index);
                let is_productive = self.is_consequent_item[items[index] as usize]
                    && self.has_productive_split(items, count);
                self.consequent_indices.pop();
                is_productive
            })
    }

    fn may_be_productive(&mut self, items: &[Item], count: u64) -> bool {
        let Self { support_cache: cache, consequent_indices, .. } = self;
        let is_in_antecedent = |index| !consequent_indices.contains(&index);
        let antecedent_count = cache.count_subset(items, is_in_antecedent);
        // A shorter consequent can still grow, which can lower the confidence of a subrule.
        let is_certain =
            antecedent_count == count && consequent_indices.len() == self.max_consequent_length;

        (0..items.len()).filter(|&index| is_in_antecedent(index)).all(|removed| {
            let subrule_count = cache.count_subset(items, |index| index != removed);
            if subrule_count > count && !is_certain {
                return true;
            }
            let subrule_antecedent_count =
                cache.count_subset(items, |index| index != removed && is_in_antecedent(index));
            subrule_antecedent_count > if is_certain { subrule_count } else { antecedent_count }
        })
    }
}
