//! Divides the itemset search of a rule search among the tasks of a cluster.
//!
//! A task mines only the itemsets of its partitions, which their one or two rarest items determine.
//! The sides of their rules that lack one of those items are in other partitions. The task marks
//! these *foreign subsets* in a Bloom filter, and counts them in a second search that extends only
//! marked itemsets. They are few, because most itemsets have no frequent extension by a rarer item.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::super::compact_itemsets::{StoredItemsets, for_each_batch};
use super::super::generator::RuleScope;
use super::super::itemset_key::ItemKeys;
use super::super::relax;
use super::RuleSearch;
use super::streaming::Reduction;
use crate::Item;
use crate::constraint::{ConstraintExpr, Interval, PatternMetric, PatternPart};
use crate::itemset::{
    AUTO, BasketStorage, ItemCounts, ItemOrder, ItemOutputMap, ItemsetBatch, ItemsetKind,
    ItemsetPredicate, ItemsetTask, mine_filtered_itemsets,
};
use crate::search::{
    MemoryReservation, PatternSink, QueryContext, SearchError, SearchPartitions, SearchResult,
};

/// With fewer partitions, the second search costs as much as the division saves.
const MIN_PARTITION_COUNT: usize = if cfg!(test) { 3 } else { 4 };

/// The maximum number of rarest items that determine the partition of an itemset. Each of them
/// doubles the number of its foreign subsets.
const MAX_PREFIX_LENGTH: usize = 2;

/// The length from which the subsets of one itemset have millions of rules.
const MIN_DOMINANT_LENGTH: f64 = if cfg!(test) { 6.0 } else { 14.0 };

/// The size of the Bloom filter for each mark. Marks repeat, so about 5% of other itemsets pass.
const BITS_PER_MARK: usize = 8;

/// The time for an itemset in a search with a predicate, relative to a search without one.
const PREDICATE_COST_FACTOR: usize = if cfg!(test) { 3 } else { 4 };

/// The itemsets whose rules one task generates.
pub struct ItemsetPartitions {
    pub partitions: SearchPartitions,
    order: ItemOrder,
    item_keys: ItemKeys,
    prefix_length: usize,
    _reservation: MemoryReservation,
}

impl ItemsetPartitions {
    /// Returns the ascending ranks that determine the partition of `items`.
    fn iter_prefix_ranks(&self, items: &[Item]) -> impl Iterator<Item = u32> + use<> {
        let mut ranks = [u32::MAX; MAX_PREFIX_LENGTH];
        for &item in items {
            let mut rank = self.order.get_rank(item);
            for kept_rank in &mut ranks {
                (*kept_rank, rank) = (rank.min(*kept_rank), rank.max(*kept_rank));
            }
        }
        ranks.into_iter().take(self.prefix_length.min(items.len()))
    }

    fn contains_itemset(&self, items: &[Item]) -> bool {
        self.partitions.contains_prefix(self.iter_prefix_ranks(items).map(u64::from))
    }

    /// Marks the subsets of `items` that lack only items of its prefix. Every other foreign subset
    /// is such a subset of a shorter itemset with the same prefix. `key` is the key of `items`.
    fn mark_subsets(&self, items: &[Item], key: u64, marks: &BloomFilter) {
        let mut keys = [key; 1 << MAX_PREFIX_LENGTH];
        for (index, rank) in self.iter_prefix_ranks(items).enumerate() {
            let item_key = self.item_keys.get_key(self.order.items[rank as usize]);
            for subset in 0..1 << index {
                let key = keys[subset].wrapping_sub(item_key);
                keys[subset | 1 << index] = key;
                marks.insert_key(key);
            }
        }
    }

    /// Extrapolates the `own_count` itemsets of this task to all partitions.
    fn estimate_itemset_count(&self, own_count: usize) -> usize {
        let is_assigned = &self.partitions.is_assigned;
        own_count * is_assigned.len() / is_assigned.iter().filter(|&&flag| flag).count().max(1)
    }
}

impl RuleSearch<'_> {
    /// Returns `None` if the tasks must each mine all itemsets, and divide only their rules. The
    /// choice depends only on the query and its result, so that all tasks agree on it.
    pub(super) fn partition_itemsets(&self) -> SearchResult<Option<ItemsetPartitions>> {
        let RuleScope { task, search, .. } = self.scope;
        let Some(partitions) = search.partitions else { return Ok(None) };
        let can_divide = partitions.is_assigned.len() >= MIN_PARTITION_COUNT
            && search.top_k.is_none()
            && self.reduction == Reduction::None
            && self.scope.fixed_consequent.is_none()
            && task.source.algorithm.name == AUTO.name
            && matches!(task.source.storage, BasketStorage::Memory(_) | BasketStorage::Disk(_))
            && relax::relax_to_subsets(&self.itemset_constraint).expr
                == self.itemset_constraint.expr;
        if !can_divide {
            return Ok(None);
        }

        let size = task.source.code_count * (ItemCounts::BYTES_PER_ITEM + ItemKeys::BYTES_PER_ITEM);
        let _reservation = search.query_context.try_reserve(size)?;
        let item_counts = task.source.count_items(search)?;
        let order = ItemOrder::new(&item_counts.occurrence_counts);
        let compute_prefix_length = |partitions: &SearchPartitions| {
            let mut search =
                self.create_itemset_search(search.constraint, self.compute_min_count());
            search.partitions = Some(partitions);
            item_counts.compute_prefix_range(&order, &search).compute_decision_depth()
        };
        let mut partitions = partitions.clone();
        if compute_prefix_length(&partitions) > MAX_PREFIX_LENGTH {
            partitions = partitions.with_fixed_prefix_length();
        }
        let prefix_length = compute_prefix_length(&partitions);
        if prefix_length == 1 && self.has_dominant_itemset()? {
            return Ok(None);
        }
        let item_keys = ItemKeys::new(task.source.code_count);
        Ok(Some(ItemsetPartitions { partitions, order, item_keys, prefix_length, _reservation }))
    }

    /// Whether the subsets of one long itemset may have most of the rules. Two thirds of those
    /// rules contain its rarest item, so they would belong to one partition.
    fn has_dominant_itemset(&self) -> SearchResult<bool> {
        let constraint = self.scope.search.constraint;
        if relax::compute_side_lengths(constraint, PatternPart::Consequent).high < 2.0 {
            return Ok(false);
        }
        let mut constraint = self.itemset_constraint.clone();
        constraint.add_conjunct(ConstraintExpr::InRange(
            PatternMetric::Length(PatternPart::Whole),
            Interval::at_least(MIN_DOMINANT_LENGTH),
        ));
        let mut search = self.create_itemset_search(&constraint, self.compute_min_count());
        search.batch_limits.max_patterns = 1;
        let is_found = AtomicBool::new(false);
        let stop_search = |_| {
            is_found.store(true, Relaxed);
            Err(SearchError::Cancelled)
        };
        let progress = &search.query_context.progress;
        let result =
            progress.run_round(|| self.mine_itemsets(ItemsetKind::Frequent, &search, &stop_search));
        if is_found.into_inner() { Ok(true) } else { result.map(|()| false) }
    }

    /// Collects the foreign subsets of `itemsets`, and a few other itemsets of other partitions.
    pub(super) fn collect_foreign_subsets(
        &self,
        partitions: &ItemsetPartitions,
        itemsets: &StoredItemsets,
        min_count: u64,
    ) -> SearchResult<StoredItemsets> {
        let query_context = self.scope.search.query_context;
        let item_keys = &partitions.item_keys;
        let max_mark_count = itemsets.itemset_count * ((1 << partitions.prefix_length) - 1);
        let marks = &BloomFilter::new(max_mark_count, query_context)?;
        for_each_batch(&[itemsets], query_context, |batch| {
            for (items, key) in batch.items.iter().zip(item_keys.compute_keys(&batch.items)) {
                partitions.mark_subsets(items, key, marks);
            }
            Ok(())
        })?;

        let mut search = self.create_itemset_search(&self.itemset_constraint, min_count);
        search.partitions = None;
        let is_selective = PREDICATE_COST_FACTOR * marks.count_set_bits()
            < partitions.estimate_itemset_count(itemsets.itemset_count);
        let baskets = self.scope.task.source.in_memory_baskets().filter(|_| is_selective);
        self.collect_itemsets(usize::MAX, |sink| {
            let retain_foreign: PatternSink<ItemsetBatch> = &|batch| {
                let mut subsets = ItemsetBatch::default();
                for ((items, count), key) in batch.iter().zip(item_keys.compute_keys(&batch.items))
                {
                    if marks.contains_key(key) && !partitions.contains_itemset(items) {
                        subsets.push(items.iter().copied(), count);
                    }
                }
                sink(subsets)
            };
            let Some(baskets) = baskets else {
                return self.mine_itemsets(ItemsetKind::Frequent, &search, retain_foreign);
            };
            let task = ItemsetTask::new(ItemsetKind::Frequent, baskets, ItemOutputMap::default());
            let create_predicate = || -> ItemsetPredicate {
                Box::new(|items| Ok(marks.contains_key(item_keys.compute_key(items))))
            };
            mine_filtered_itemsets(&task, &search, &create_predicate, retain_foreign)
        })
    }
}

/// A Bloom filter of itemsets, with one bit for each.
struct BloomFilter {
    words: Vec<AtomicU64>,
    _reservation: MemoryReservation,
}

impl BloomFilter {
    fn new(max_key_count: usize, query_context: &QueryContext) -> SearchResult<Self> {
        let word_count = max_key_count * BITS_PER_MARK / 64 + 1;
        let _reservation = query_context.try_reserve(word_count * size_of::<u64>())?;
        let words = std::iter::repeat_with(AtomicU64::default).take(word_count).collect();
        Ok(Self { words, _reservation })
    }

    fn get_word(&self, key: u64) -> &AtomicU64 {
        &self.words[((u128::from(key) * self.words.len() as u128) >> u64::BITS) as usize]
    }

    fn insert_key(&self, key: u64) {
        self.get_word(key).fetch_or(1 << (key % 64), Relaxed);
    }

    fn contains_key(&self, key: u64) -> bool {
        self.get_word(key).load(Relaxed) >> (key % 64) & 1 != 0
    }

    fn count_set_bits(&self) -> usize {
        self.words.iter().map(|word| word.load(Relaxed).count_ones() as usize).sum()
    }
}
