//! Removes items from projected baskets by hashed counts of item pairs, as in Park, Chen and Yu's
//! DHP algorithm.
//!
//! Projection copies a basket for nearly each of its items, but in sparse data most pairs in a
//! basket are infrequent. The copy for a range needs only the items that form a frequent pair with
//! an item of the range. Removing the others changes the count of no frequent itemset that has an
//! item in the range, so it also preserves whether such an itemset is closed or maximal.

use super::basket_file::{BasketFile, ScanWorkers};
use super::file_counts::FileCounts;
use super::range_projector::ProjectedBasket;
use crate::Item;
use crate::search::{MemoryReservation, QueryContext, SearchResult};

/// The sum of the scaled weights of the pairs that have one hash. It saturates.
type Counter = u16;

/// The bounds on the number of counters. Fewer than the minimum would not be faster.
const MIN_COUNTER_COUNT: usize = if cfg!(test) { 64 } else { 1 << 18 };
const MAX_COUNTER_COUNT: usize = 1 << 30;

/// Counting and testing a pair takes about a tenth of the time of writing and loading an item, and
/// an item is written for at most 64 ranges. With more pairs for each item, the filter cannot pay.
const MAX_PAIRS_PER_ITEM: f64 = 256.0;

/// The pairs of a longer basket would delay the next check for cancellation too much.
const MAX_BASKET_LENGTH: usize = 1 << 13;

/// Maps an unordered pair of items to the index of a counter.
#[derive(Clone, Copy)]
struct PairHasher {
    shift: u32,
}

impl PairHasher {
    /// Returns a function from the other item of a pair with `item` to its index. This is
    /// multiply-shift hashing of the product and the sum of the items, which identify the pair.
    #[inline(always)]
    fn bind_item(self, item: Item) -> impl Fn(Item) -> usize {
        const OFFSET: u64 = 0xbf58_476d_1ce4_e5b9;
        const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
        let factor = (u64::from(item) + OFFSET).wrapping_mul(MULTIPLIER);
        move |other| (factor.wrapping_mul(u64::from(other) + OFFSET) >> self.shift) as usize
    }
}

/// A superset of the frequent pairs of items.
pub(super) struct PairFilter {
    hasher: PairHasher,
    /// One bit for each counter, which is set if the pairs with that hash may be frequent.
    bits: Vec<u64>,
    _reservation: MemoryReservation,
}

impl PairFilter {
    /// Counts the pairs of frequent items in `file`. Returns `None` if that would take more time
    /// than it can save, or if the counters do not fit in memory.
    pub fn build_if_useful(
        file: &dyn BasketFile,
        counts: &FileCounts,
        min_count: u64,
        query_context: &QueryContext,
    ) -> SearchResult<Option<Self>> {
        // Rounding each weight up to whole units keeps a counter an upper bound.
        let weight_unit = min_count.div_ceil(Counter::MAX.into());
        let threshold = min_count.div_ceil(weight_unit) as Counter;
        let Some(counter_count) = choose_counter_count(counts, min_count, query_context) else {
            return Ok(None);
        };
        let Ok(reservation) = query_context.try_reserve(counter_count / 8) else { return Ok(None) };
        let table_size = counter_count * size_of::<Counter>();
        let create_table = || vec![0 as Counter; counter_count];
        let Ok(mut workers) = ScanWorkers::new(query_context, table_size, create_table) else {
            return Ok(None);
        };

        let hasher = PairHasher { shift: u64::BITS - counter_count.ilog2() };
        let item_counts = &counts.items.weighted_counts[..];
        let is_frequent = |item: Item| item_counts[item as usize] >= min_count;
        workers.scan_file(file, |counters, baskets| {
            let mut pair_counter = PairCounter { hasher, counters, increments: Vec::new() };
            let mut frequent_items = Vec::new();
            for (items, weight) in baskets.iter() {
                query_context.check_cancelled()?;
                frequent_items.resize(items.len(), 0);
                let mut length = 0;
                for &item in items {
                    frequent_items[length] = item;
                    length += usize::from(is_frequent(item));
                }
                let units = if weight_unit == 1 { weight } else { weight.div_ceil(weight_unit) };
                let units = Counter::try_from(units).unwrap_or(Counter::MAX);
                pair_counter.add_pairs(&frequent_items[..length], units);
            }
            pair_counter.flush();
            Ok(())
        })?;

        let mut counters = workers.states.swap_remove(0);
        for other_counters in &workers.states {
            for (counter, &other) in counters.iter_mut().zip(other_counters) {
                *counter = counter.saturating_add(other);
            }
        }
        let to_word = |counters: &[Counter]| to_mask(counters, |counter| counter >= threshold);
        let bits = counters.chunks(64).map(to_word).collect();
        Ok(Some(Self { hasher, bits, _reservation: reservation }))
    }

    /// Returns a mask of the at most 64 `others` that may be frequent together with `item`.
    #[inline(always)]
    fn find_partners(&self, item: Item, others: &[Item]) -> u64 {
        let hash_pair = self.hasher.bind_item(item);
        let bits = &self.bits[..];
        to_mask(others, |other| {
            let index = hash_pair(other);
            bits[index / 64] >> (index % 64) & 1 == 1
        })
    }
}

/// Returns a word whose bit `n` is set if `values[n]` satisfies `predicate`.
#[inline(always)]
fn to_mask<T: Copy>(values: &[T], predicate: impl Fn(T) -> bool) -> u64 {
    values.iter().rfold(0, |mask, &value| mask << 1 | u64::from(predicate(value)))
}

/// Returns a power of two for which the mean counter is at most half of the threshold, so that few
/// infrequent pairs pass the filter.
fn choose_counter_count(
    counts: &FileCounts,
    min_count: u64,
    query_context: &QueryContext,
) -> Option<usize> {
    let FileCounts { items, pair_count, max_length } = counts;
    let occurrences = items.occurrence_counts.iter().zip(&items.weighted_counts);
    let frequent_value_count: u64 =
        occurrences.filter(|(_, count)| **count >= min_count).map(|(count, _)| count).sum();
    let value_count: u64 = items.occurrence_counts.iter().sum();
    let frequent_fraction = frequent_value_count as f64 / value_count.max(1) as f64;
    let frequent_pair_count = pair_count * frequent_fraction * frequent_fraction;
    if *max_length > MAX_BASKET_LENGTH
        || frequent_pair_count > MAX_PAIRS_PER_ITEM * frequent_value_count as f64
    {
        return None;
    }

    let mean_weight = items.total_weight as f64 / items.basket_count.max(1) as f64;
    let min_counter_count = (2.0 * frequent_pair_count * mean_weight / min_count as f64) as usize;
    let min_counter_count = min_counter_count.max(64).checked_next_power_of_two()?;
    let max_counter_count =
        MAX_COUNTER_COUNT.min(query_context.compute_memory_budget() / size_of::<Counter>());
    // Small counters vary more relative to their mean. Otherwise a smaller table is faster.
    let preferred_count = min_counter_count.saturating_mul(if min_count < 64 { 2 } else { 1 });
    let preferred_count = preferred_count.max(MIN_COUNTER_COUNT);
    if preferred_count <= max_counter_count / query_context.thread_count {
        Some(preferred_count)
    } else {
        Some(min_counter_count).filter(|&count| count <= max_counter_count)
    }
}

/// Adds pairs to a table of counters. The increments are buffered, because their cache misses
/// overlap best in a loop that does nothing else.
struct PairCounter<'a> {
    hasher: PairHasher,
    counters: &'a mut [Counter],
    increments: Vec<Increment>,
}

struct Increment {
    index: u32,
    units: Counter,
}

impl PairCounter<'_> {
    /// The number of increments at which the buffer is flushed.
    const BUFFER_LENGTH: usize = 1 << 10;

    /// Adds `units` to the counter of each pair of `items`.
    #[inline(always)]
    fn add_pairs(&mut self, mut items: &[Item], units: Counter) {
        while let Some(&item) = items.split_off_first() {
            let hash_pair = self.hasher.bind_item(item);
            let to_increment = |&other: &Item| Increment { index: hash_pair(other) as u32, units };
            self.increments.extend(items.iter().map(to_increment));
            if self.increments.len() >= Self::BUFFER_LENGTH {
                self.flush();
            }
        }
    }

    #[inline(never)]
    fn flush(&mut self) {
        let counters = &mut *self.counters;
        for &Increment { index, units } in &self.increments {
            counters[index as usize] = counters[index as usize].saturating_add(units);
        }
        self.increments.clear();
    }
}

/// Applies a [`PairFilter`] to the projected baskets of one thread.
pub(super) struct BasketTrimmer<'a> {
    filter: &'a PairFilter,
    /// For each item code, the total weight of the baskets from which the item was removed although
    /// it is in their range. The projected database needs this weight for the count of the item.
    pub removed_weights: Vec<u64>,
    trimmed_items: Vec<Item>,
}

impl<'a> BasketTrimmer<'a> {
    pub fn new(filter: &'a PairFilter, code_count: usize) -> Self {
        let removed_weights = vec![0; code_count];
        Self { filter, removed_weights, trimmed_items: Vec::new() }
    }

    /// Returns the items of `basket` that may form a frequent pair in which one item is in the
    /// range.
    #[inline]
    pub fn trim_basket(&mut self, basket: ProjectedBasket, weight: u64) -> &[Item] {
        // A constant number of masks removes the loops over them.
        match basket.items.len().div_ceil(64) {
            1 => self.collect_paired_items(basket, weight, &mut [0]),
            mask_count => self.collect_paired_items(basket, weight, &mut vec![0; mask_count]),
        }
        &self.trimmed_items
    }

    /// Fills `trimmed_items`. `masks` has a zero bit for each item, which is set if it is kept.
    #[inline(always)]
    fn collect_paired_items(&mut self, basket: ProjectedBasket, weight: u64, masks: &mut [u64]) {
        let ProjectedBasket { items, range_positions, .. } = basket;
        for position in range_positions {
            let item = items[position];
            let mut has_partner = false;
            for (index, (mask, others)) in masks.iter_mut().zip(items.chunks(64)).enumerate() {
                let own_bit = u64::from(index == position / 64) << (position % 64);
                let partners = self.filter.find_partners(item, others) & !own_bit;
                *mask |= partners;
                has_partner |= partners != 0;
            }
            if has_partner {
                masks[position / 64] |= 1 << (position % 64);
            } else {
                self.removed_weights[item as usize] += weight;
            }
        }

        self.trimmed_items.clear();
        for (mask, items) in masks.iter_mut().zip(items.chunks(64)) {
            while *mask != 0 {
                self.trimmed_items.push(items[mask.trailing_zeros() as usize]);
                *mask &= *mask - 1;
            }
        }
    }
}
