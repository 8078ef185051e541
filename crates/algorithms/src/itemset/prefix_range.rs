//! Subsets of the search space that are defined by the rarest items of an itemset.

use std::ops::Range;

use crate::Item;
use crate::search::SearchPartitions;

/// The index of an item in an [`ItemOrder`].
pub type GlobalRank = u32;

/// All items by ascending occurrence count. All tasks that mine the same baskets use the same
/// order.
#[derive(Debug)]
pub struct ItemOrder {
    /// The item code of each rank.
    pub items: Vec<Item>,
    /// The rank of each item, indexed by item code.
    pub ranks: Vec<GlobalRank>,
}

impl ItemOrder {
    /// Orders the item codes by `occurrence_counts`, and ties by code.
    pub fn new(occurrence_counts: &[u64]) -> Self {
        let mut items: Vec<Item> = (0..occurrence_counts.len() as Item).collect();
        items.sort_unstable_by_key(|&item| (occurrence_counts[item as usize], item));
        let mut ranks = vec![0; items.len()];
        items.iter().zip(0..).for_each(|(&item, rank)| ranks[item as usize] = rank);
        Self { items, ranks }
    }

    #[inline(always)]
    pub fn get_rank(&self, item: Item) -> GlobalRank {
        self.ranks[item as usize]
    }
}

/// Selects the itemsets whose first ranks hash to one of `partitions`.
#[derive(Clone, Copy, Debug)]
pub struct PartitionFilter<'a> {
    pub partitions: &'a SearchPartitions,
    /// The number of leading ranks that are hashed.
    pub hashed_rank_count: usize,
}

/// A range of prefix equivalence classes: the itemsets whose ascending ranks start with `prefix`,
/// followed by a rank in `next_ranks`.
#[derive(Clone, Debug)]
pub struct PrefixRange<'a> {
    pub order: &'a ItemOrder,
    pub prefix: &'a [GlobalRank],
    pub next_ranks: Range<GlobalRank>,
    /// If set, restricts the range to the hash partitions of one task.
    pub partition_filter: Option<PartitionFilter<'a>>,
}

impl<'a> PrefixRange<'a> {
    /// The range that contains every nonempty itemset.
    pub fn all_itemsets(order: &'a ItemOrder) -> Self {
        Self {
            order,
            prefix: &[],
            next_ranks: 0..order.items.len() as GlobalRank,
            partition_filter: None,
        }
    }

    /// Returns the range with the same prefix and partitions that continues with `next_ranks`.
    pub fn with_next_ranks(&self, next_ranks: &Range<GlobalRank>) -> Self {
        Self { next_ranks: next_ranks.clone(), ..*self }
    }

    /// The number of leading ranks that determine whether an itemset is in the range.
    pub fn compute_decision_depth(&self) -> usize {
        let hashed_rank_count = self.partition_filter.map_or(0, |filter| filter.hashed_rank_count);
        hashed_rank_count.max(self.prefix.len() + 1)
    }

    /// Whether the range contains the itemset with the ascending `ranks`.
    pub fn contains(&self, ranks: impl Iterator<Item = GlobalRank> + Clone) -> bool {
        let is_in_partitions = |filter: PartitionFilter| {
            let hashed_ranks = ranks.clone().take(filter.hashed_rank_count);
            filter.partitions.contains_prefix(hashed_ranks.map(u64::from))
        };
        ranks.clone().count() > self.prefix.len()
            && self.matches_prefix(ranks.clone())
            && self.partition_filter.is_none_or(is_in_partitions)
    }

    /// Whether the range may contain an itemset whose ascending ranks start with `ranks`.
    pub fn may_contain_extension(&self, ranks: impl Iterator<Item = GlobalRank> + Clone) -> bool {
        if ranks.clone().count() < self.compute_decision_depth() {
            self.matches_prefix(ranks)
        } else {
            self.contains(ranks)
        }
    }

    /// Whether `ranks` match `prefix` and then `next_ranks`. Missing trailing ranks match.
    fn matches_prefix(&self, mut ranks: impl Iterator<Item = GlobalRank>) -> bool {
        self.prefix.iter().zip(&mut ranks).all(|(&prefix_rank, rank)| prefix_rank == rank)
            && ranks.next().is_none_or(|rank| self.next_ranks.contains(&rank))
    }
}
