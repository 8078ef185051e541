//! Mines baskets that do not fit in memory, with the partitioning scheme of Parallel FP-Growth.
//!
//! An itemset occurs only in baskets that contain its rarest item. The items are therefore
//! partitioned into ranges of ranks, and [`RangeProjector`] gives each range a projected database:
//! the baskets that contain one of its items, without the items that the [`pair_filter`] removes.
//! The projected databases are mined in [`waves`], each for its own [`PrefixRange`]. A database that
//! exceeds the memory limit is partitioned again. If its range is a single item, that item is
//! appended to the prefix, and the database is partitioned by the next rarest item. Dense
//! baskets, which projection hardly shrinks, are instead mined on disk by a [`levelwise`] search.

mod basket_deduplicator;
mod basket_file;
mod block;
mod file_counts;
mod itemset_emitter;
mod levelwise;
mod pair_filter;
mod projection_writer;
mod range_projector;
#[cfg(test)]
mod tests;
mod waves;

use std::sync::{Mutex, PoisonError};

pub use basket_deduplicator::{BasketDeduplicator, DistinctBaskets};
use basket_file::ScanWorkers;
pub use basket_file::{BasketFile, BasketFileWriter};
use block::BasketBlock;
pub use block::EncodedBlock;
use file_counts::FileCounts;
pub use itemset_emitter::ItemsetEmitter;
use levelwise::LevelwiseSearch;
use pair_filter::PairFilter;
use projection_writer::write_projections;
pub use range_projector::{ProjectionBuffers, RangeProjector};
pub use waves::RangeFile;

use super::prefix_range::GlobalRank;
use super::{
    Baskets, ItemConflicts, ItemCounts, ItemOrder, ItemOutputMap, ItemsetAlgorithm, ItemsetBatch,
    ItemsetKind, ItemsetTask, PrefixRange,
};
use crate::Item;
use crate::constraint::{PatternMetric, PatternPart};
use crate::primitives::{FlatLists, lock_ignoring_poison};
use crate::search::{PatternSink, SearchContext, SearchError, SearchResult, ensure_stack};

/// Upper bound on the target number of ranges in one partitioning pass. Each range has an open
/// file.
const MAX_RANGE_COUNT: usize = 64;

/// A projected database of at most this many baskets is not partitioned further: if it does not fit
/// in memory, the search fails with `OutOfMemory`.
const MAX_UNSPLITTABLE_BASKET_COUNT: u64 = if cfg!(test) { 1 } else { 256 };

/// Mines a [`BasketFile`] within the limits of the memory pool.
#[derive(Clone, Copy)]
pub(super) struct OutOfCoreMiner<'a> {
    pub algorithm: ItemsetAlgorithm,
    pub kind: ItemsetKind,
    pub output_map: ItemOutputMap<'a>,
    pub code_count: usize,
    pub item_conflicts: Option<&'a ItemConflicts>,
    pub search: &'a SearchContext<'a>,
    pub sink: PatternSink<'a, ItemsetBatch>,
    /// Upper bound on the item occurrences in memory, even if the pool has capacity for more.
    pub max_value_count: usize,
    /// Upper bound on the candidates of a level-wise search, even if more would be faster.
    pub max_candidate_count: usize,
}

/// The result of an attempt to load a projected database.
enum LoadOutcome {
    Loaded(DistinctBaskets),
    /// The database does not fit in memory. It should be partitioned into about `range_count`
    /// ranges.
    TooLarge {
        range_count: usize,
    },
}

impl OutOfCoreMiner<'_> {
    /// Mines the itemsets of `basket_file` that are in the partitions of the search.
    pub fn mine_file(&self, basket_file: &dyn BasketFile) -> SearchResult {
        let query_context = self.search.query_context;
        let counts = FileCounts::from_file(basket_file, self.code_count, query_context, |_| true)?;
        let _reservation =
            query_context.try_reserve(self.code_count * ItemCounts::BYTES_PER_ITEM)?;
        let order = ItemOrder::new(&counts.items.occurrence_counts);
        let prefix_range = counts.items.compute_prefix_range(&order, self.search);
        self.load_or_partition(basket_file, &prefix_range, counts, true)
    }

    /// Mines `prefix_range`. `basket_file` must contain at least its projected database.
    fn mine_prefix_range(
        &self,
        basket_file: &dyn BasketFile,
        prefix_range: &PrefixRange,
    ) -> SearchResult {
        let PrefixRange { order, prefix, next_ranks, .. } = prefix_range;
        if next_ranks.is_empty() || prefix.len() as f64 >= self.compute_max_length() {
            return Ok(());
        }

        let query_context = self.search.query_context;
        let counts = FileCounts::from_file(basket_file, self.code_count, query_context, |items| {
            let ranks = items.iter().map(|&item| order.get_rank(item));
            ranks.clone().any(|rank| next_ranks.contains(&rank))
                && prefix.iter().all(|prefix_rank| ranks.clone().any(|rank| rank == *prefix_rank))
        })?;
        let _reservation =
            query_context.try_reserve(self.code_count * ItemCounts::BYTES_PER_ITEM)?;
        self.load_or_partition(basket_file, prefix_range, counts, false)
    }

    /// Mines `prefix_range` in memory if its projected database fits, and partitions it otherwise.
    /// `counts` are those of that database. Only the pairs of the whole input are worth counting,
    /// because the files of its ranges together have several copies of each basket.
    fn load_or_partition(
        &self,
        basket_file: &dyn BasketFile,
        prefix_range: &PrefixRange,
        counts: FileCounts,
        is_whole_input: bool,
    ) -> SearchResult {
        // Projection invalidates the itemsets below the current threshold, so no algorithm may
        // treat that threshold as a hint.
        let mut search = self.search.with_constraint(self.search.constraint);
        if self.kind != ItemsetKind::Maximal {
            search.min_count = search.current_min_count();
        }
        let SearchContext { query_context, min_count, .. } = search;
        let miner = OutOfCoreMiner { search: &search, ..*self };

        let range_count = match miner.try_load(basket_file, prefix_range, &counts.items)? {
            LoadOutcome::Loaded(baskets) => {
                let weights = baskets.weights.as_deref();
                return miner.mine_in_memory(&baskets.lists, weights, prefix_range);
            }
            LoadOutcome::TooLarge { range_count } => range_count,
        };
        if LevelwiseSearch::try_mine(&miner, basket_file, prefix_range, &counts.items)? {
            return Ok(());
        }
        if prefix_range.next_ranks.len() == 1 {
            return miner.extend_prefix(basket_file, prefix_range, counts.items);
        }

        let pair_filter = match is_whole_input {
            true => PairFilter::build_if_useful(basket_file, &counts, min_count, query_context)?,
            false => None,
        };
        let projector = miner.create_projector(&counts.items, prefix_range, range_count);
        drop(counts);
        let files =
            write_projections(basket_file, &projector, pair_filter.as_ref(), query_context)?;
        drop(pair_filter);
        let ranges = projector.into_ranges().into_iter().zip(&files);
        let ranges = ranges.map(|(next_ranks, file)| RangeFile { next_ranks, file: &**file });
        miner.mine_ranges(prefix_range, ranges.collect())
    }

    /// Projects the baskets of `basket_file` onto `prefix_range` on all threads, until they exceed
    /// the memory budget.
    fn try_load(
        &self,
        basket_file: &dyn BasketFile,
        prefix_range: &PrefixRange,
        item_counts: &ItemCounts,
    ) -> SearchResult<LoadOutcome> {
        let query_context = self.search.query_context;
        let projector = self.create_projector(item_counts, prefix_range, 1);
        let is_splittable = item_counts.basket_count > MAX_UNSPLITTABLE_BASKET_COUNT;
        let budget = if is_splittable { query_context.compute_memory_budget() } else { usize::MAX };
        let deduplicator = Mutex::new(self.create_deduplicator(budget));
        let mut result = Ok(());
        if !projector.ranges.is_empty() {
            let mut workers = ScanWorkers::new(query_context, 0, BasketBlock::default)?;
            result = workers.scan_file(basket_file, |block, baskets| {
                let buffers = &mut ProjectionBuffers::default();
                block.clear();
                for (items, weight) in baskets.iter() {
                    projector.project_basket(items, buffers, |projected| {
                        block.push(projected.items, weight);
                        SearchResult::Ok(())
                    })?;
                }
                lock_ignoring_poison(&deduplicator).add_baskets(block.as_baskets())
            });
        }

        let deduplicator = deduplicator.into_inner().unwrap_or_else(PoisonError::into_inner);
        let loaded_count = deduplicator.added_count.max(1);
        match result.and_then(|()| deduplicator.finish()) {
            Err(SearchError::OutOfMemory(_)) if is_splittable => {
                // A basket is written at most once for each of its items in `next_ranks`, so this
                // estimates the total size in multiples of what fitted in memory.
                let size_ratio = projector.next_item_occurrence_count as f64 / loaded_count as f64;
                let range_count = (1.5 * size_ratio).ceil() as usize * query_context.thread_count;
                Ok(LoadOutcome::TooLarge { range_count: range_count.clamp(2, MAX_RANGE_COUNT) })
            }
            result => result.map(LoadOutcome::Loaded),
        }
    }

    /// Returns the upper bound of the constraint on the length of an itemset.
    fn compute_max_length(&self) -> f64 {
        self.search.constraint.compute_bounds(PatternMetric::Length(PatternPart::Whole)).high
    }

    /// Whether an itemset that contains `item` can be extended by `other`.
    fn can_combine(&self, item: Item, other: Item) -> bool {
        item != other
            && self.item_conflicts.is_none_or(|conflicts| !conflicts.has_conflict(item, other))
    }

    fn create_projector<'r>(
        &self,
        item_counts: &ItemCounts,
        prefix_range: &'r PrefixRange<'r>,
        range_count: usize,
    ) -> RangeProjector<'r> {
        let min_count = self.search.min_count;
        RangeProjector::new(item_counts, prefix_range, self.kind, min_count, range_count)
    }

    fn create_deduplicator(&self, memory_budget: usize) -> BasketDeduplicator {
        let memory_factor = self.algorithm.memory_factor();
        BasketDeduplicator::new(self.search.query_context, self.max_value_count, memory_factor)
            .with_memory_budget(memory_budget)
    }

    /// Mines a range with a single next rank: first the itemset that ends with that item, then the
    /// itemsets that have it as their prefix.
    fn extend_prefix(
        &self,
        basket_file: &dyn BasketFile,
        prefix_range: &PrefixRange,
        item_counts: ItemCounts,
    ) -> SearchResult {
        let prefix: Vec<GlobalRank> =
            prefix_range.prefix.iter().copied().chain(prefix_range.next_ranks.clone()).collect();

        // The prefix is not closed (or maximal) if an item that can extend it has this count.
        let subsuming_count = match self.kind {
            ItemsetKind::Frequent => None,
            ItemsetKind::Closed => Some(item_counts.total_weight),
            ItemsetKind::Maximal => Some(self.search.min_count),
        };
        let items = prefix.iter().map(|&rank| prefix_range.order.items[rank as usize]);
        let can_extend =
            |item| items.clone().all(|prefix_item| self.can_combine(prefix_item, item));
        let mut counts = item_counts.weighted_counts.iter().zip(0..);
        let is_subsumed = subsuming_count.is_some_and(|min_subsuming_count| {
            counts.any(|(&count, item)| count >= min_subsuming_count && can_extend(item))
        });
        if !is_subsumed {
            // Mining the prefix as a single basket applies the constraint and the output map to it.
            let lists = FlatLists::from_iter([items]);
            self.search.query_context.progress.run_phase(0.0, || {
                self.mine_in_memory(&lists, Some(&[item_counts.total_weight]), prefix_range)
            })?;
        }
        drop(item_counts);

        let extended_range = PrefixRange {
            prefix: &prefix,
            next_ranks: prefix_range.next_ranks.end..self.code_count as GlobalRank,
            ..prefix_range.clone()
        };
        ensure_stack(prefix.len(), || self.mine_prefix_range(basket_file, &extended_range))
    }

    /// Runs the algorithm for `prefix_range` on a projected database in memory.
    fn mine_in_memory(
        &self,
        lists: &FlatLists,
        weights: Option<&[u64]>,
        prefix_range: &PrefixRange,
    ) -> SearchResult {
        if lists.is_empty() {
            return Ok(());
        }
        let mut baskets = Baskets::new(lists, weights, self.code_count);
        baskets.item_conflicts = self.item_conflicts;
        let task = ItemsetTask {
            prefix_range: Some(prefix_range),
            ..ItemsetTask::new(self.kind, baskets, self.output_map)
        };
        (self.algorithm.mine)(&task, self.search, self.sink)
    }
}
