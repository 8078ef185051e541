//! Splits a `PrefixRange` into subranges of its next rank, and projects baskets onto them.

use std::ops::Range;

use crate::Item;
use crate::itemset::prefix_range::GlobalRank;
use crate::itemset::{ItemCounts, ItemsetKind, PrefixRange};

/// Marks an absent rank or subrange index.
const NONE: u32 = u32::MAX;

/// Distributes baskets to the projected databases of the subranges of a [`PrefixRange`].
pub struct RangeProjector<'a> {
    prefix_range: &'a PrefixRange<'a>,
    kind: ItemsetKind,
    /// The subranges in ascending order. Their projected databases have about equal sizes.
    pub ranges: Vec<Range<GlobalRank>>,
    /// The total occurrence count of the items that can follow the prefix.
    pub next_item_occurrence_count: u64,
    /// The rank of each item code, or `NONE` if the item cannot affect the result.
    ranks: Vec<GlobalRank>,
    /// For each rank, the index of its subrange, or `NONE` if the item cannot follow the prefix.
    range_index_by_rank: Vec<u32>,
}

/// The reusable buffers of one thread for [`RangeProjector::project_basket`].
#[derive(Default)]
pub struct ProjectionBuffers {
    ranks: Vec<GlobalRank>,
    items: Vec<Item>,
}

/// The part of a basket that one subrange requires.
pub struct ProjectedBasket<'a> {
    pub range_index: usize,
    /// The items, rarest first.
    pub items: &'a [Item],
    /// The positions of the `items` whose ranks are in the subrange.
    pub range_positions: Range<usize>,
}

impl<'a> RangeProjector<'a> {
    /// Creates about `range_count` subranges, or none if no itemset of `prefix_range` can reach
    /// `min_count`.
    pub fn new(
        item_counts: &ItemCounts,
        prefix_range: &'a PrefixRange<'a>,
        kind: ItemsetKind,
        min_count: u64,
        range_count: usize,
    ) -> Self {
        let PrefixRange { order, prefix, next_ranks, .. } = prefix_range;
        // An item ranked before `next_ranks` and outside the prefix is in no itemset of the range,
        // but can prove that one is not closed or maximal.
        let get_relevant_rank = |(&rank, &count): (&GlobalRank, &u64)| {
            let is_relevant =
                kind != ItemsetKind::Frequent || rank >= next_ranks.start || prefix.contains(&rank);
            if is_relevant && count >= min_count { rank } else { NONE }
        };
        let ranks: Vec<_> =
            order.ranks.iter().zip(&item_counts.weighted_counts).map(get_relevant_rank).collect();
        let count_occurrences = |rank: GlobalRank| match order.items[rank as usize] as usize {
            item if ranks[item] == NONE => 0,
            item => item_counts.occurrence_counts[item],
        };

        // Estimate the size of an item's projected database as its basket count times the mean
        // length.
        let mut value_count: u64 =
            (0..order.items.len() as GlobalRank).map(count_occurrences).sum();
        let mut sizes = Vec::new();
        let mut next_item_occurrence_count = 0;
        for rank in next_ranks.clone().filter(|&rank| count_occurrences(rank) > 0) {
            if prefix_range.may_contain_extension(prefix.iter().copied().chain([rank])) {
                let mean_length = 2.0 + value_count as f64 / item_counts.basket_count as f64;
                sizes.push((rank, count_occurrences(rank) as f64 * mean_length));
                next_item_occurrence_count += count_occurrences(rank);
            }
            value_count -= if kind == ItemsetKind::Frequent { count_occurrences(rank) } else { 0 };
        }

        // Group consecutive ranks greedily into subranges of at most `max_range_size`.
        let total_size: f64 = sizes.iter().map(|(_, size)| size).sum();
        let max_range_size =
            if range_count == 1 { f64::INFINITY } else { total_size / range_count as f64 };
        let mut ranges = Vec::<Range<GlobalRank>>::new();
        let mut range_size = 0.0;
        let mut range_index_by_rank = vec![NONE; ranks.len()];
        for (rank, size) in sizes {
            range_size += size;
            match ranges.last_mut().filter(|_| range_size <= max_range_size) {
                Some(range) => range.end = rank + 1,
                None => {
                    ranges.push(rank..rank + 1);
                    range_size = size;
                }
            }
            range_index_by_rank[rank as usize] = ranges.len() as u32 - 1;
        }

        Self { prefix_range, kind, ranges, next_item_occurrence_count, ranks, range_index_by_rank }
    }

    /// Returns `ranges`, and frees the tables.
    pub fn into_ranges(self) -> Vec<Range<GlobalRank>> {
        self.ranges
    }

    /// The exclusive upper bound on the item codes.
    pub fn code_count(&self) -> usize {
        self.ranks.len()
    }

    /// Returns the index of the subrange of `item`, or `None` if it cannot follow the prefix.
    pub fn find_range(&self, item: Item) -> Option<usize> {
        let range_index = self.range_index_by_rank[self.prefix_range.order.get_rank(item) as usize];
        (range_index != NONE).then_some(range_index as usize)
    }

    /// Calls `consume` for each subrange that requires the basket `items`.
    #[inline]
    pub fn project_basket<E>(
        &self,
        items: &[Item],
        buffers: &mut ProjectionBuffers,
        mut consume: impl FnMut(ProjectedBasket) -> Result<(), E>,
    ) -> Result<(), E> {
        let PrefixRange { order, prefix, .. } = self.prefix_range;
        let ProjectionBuffers { ranks, items: sorted_items } = buffers;
        ranks.clear();
        ranks.extend(items.iter().map(|&item| self.ranks[item as usize]));
        sort_and_remove_absent(ranks);
        if prefix.iter().any(|rank| ranks.binary_search(rank).is_err()) {
            return Ok(());
        }
        sorted_items.clear();
        sorted_items.extend(ranks.iter().map(|&rank| order.items[rank as usize]));

        let mut start = 0;
        while let Some(&rank) = ranks.get(start) {
            let range_index = self.range_index_by_rank[rank as usize] as usize;
            let Some(range) = self.ranges.get(range_index) else {
                start += 1;
                continue;
            };
            let end = start + ranks[start..].iter().take_while(|&&rank| rank < range.end).count();

            // A frequent search omits the rarer items outside the prefix, so the prefix overwrites
            // the last of them. Closed and maximal searches keep all items.
            let mut first = 0;
            if self.kind == ItemsetKind::Frequent {
                first = start - prefix.len();
                for (item, &rank) in sorted_items[first..].iter_mut().zip(*prefix) {
                    *item = order.items[rank as usize];
                }
            }
            let range_positions = start - first..end - first;
            consume(ProjectedBasket {
                range_index,
                items: &sorted_items[first..],
                range_positions,
            })?;
            start = end;
        }
        Ok(())
    }
}

/// Sorts `ranks` and removes `NONE`. The other ranks must be distinct.
#[inline]
fn sort_and_remove_absent(ranks: &mut Vec<GlobalRank>) {
    const SHORT_LENGTH: usize = 16;
    if ranks.len() > SHORT_LENGTH {
        ranks.retain(|&rank| rank != NONE);
        return ranks.sort_unstable();
    }

    // The position of a rank is the number of smaller ones. Counting them is vectorized, and unlike
    // insertion sort it has no unpredictable branches.
    let mut padded = [NONE; SHORT_LENGTH];
    padded[..ranks.len()].copy_from_slice(ranks);
    let count_smaller =
        |rank| padded.iter().map(|&other| u32::from(other < rank)).sum::<u32>() as usize;
    for &rank in &padded[..ranks.len()] {
        ranks[count_smaller(rank)] = rank;
    }
    ranks.truncate(count_smaller(NONE));
}
