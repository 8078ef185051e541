//! A single entry point for mining a group, whether its baskets are in memory or on disk.

use std::ops::Range;

use super::out_of_core::{BasketFile, ItemsetEmitter, OutOfCoreMiner, RangeFile};
use super::prefix_range::GlobalRank;
use super::{
    Baskets, ItemConflicts, ItemCounts, ItemOrder, ItemOutputMap, ItemsetAlgorithm, ItemsetBatch,
    ItemsetKind, ItemsetTask, PrefixRange,
};
use crate::Item;
use crate::primitives::FlatLists;
use crate::search::{PatternSink, SearchContext, SearchResult};

/// The location and form of the input of an [`ItemsetSource`].
#[derive(Clone, Copy)]
pub enum BasketStorage<'a> {
    /// All baskets of the group, in memory.
    Memory(Baskets<'a>),
    /// All baskets of the group, in a spill file.
    Disk(&'a dyn BasketFile),
    /// The projected databases for some ranges of the rarest item. Other tasks mine the other
    /// ranges.
    Projections(&'a ItemOrder, &'a [(Range<GlobalRank>, &'a dyn BasketFile)]),
    /// Frequent itemsets that other tasks have mined, stored as baskets with their counts as
    /// weights.
    Itemsets(&'a dyn BasketFile),
}

/// The baskets of one group, and the algorithm that mines them.
#[derive(Clone, Copy)]
pub struct ItemsetSource<'a> {
    pub storage: BasketStorage<'a>,
    pub algorithm: ItemsetAlgorithm,
    /// Exclusive upper bound on the item codes.
    pub code_count: usize,
    pub item_conflicts: Option<&'a ItemConflicts>,
}

impl<'a> ItemsetSource<'a> {
    /// Creates a source for `baskets` in memory.
    pub fn new(baskets: Baskets<'a>, algorithm: ItemsetAlgorithm) -> Self {
        let Baskets { code_count, item_conflicts, .. } = baskets;
        Self { storage: BasketStorage::Memory(baskets), algorithm, code_count, item_conflicts }
    }

    /// The baskets, if they are in memory.
    pub fn in_memory_baskets(self) -> Option<Baskets<'a>> {
        let BasketStorage::Memory(mut baskets) = self.storage else { return None };
        baskets.item_conflicts = self.item_conflicts;
        Some(baskets)
    }

    /// Mines the itemsets of `kind` that `search` selects, and sends them to `sink`.
    pub fn mine_itemsets(
        self,
        kind: ItemsetKind,
        output_map: ItemOutputMap,
        search: &SearchContext,
        sink: PatternSink<ItemsetBatch>,
    ) -> SearchResult {
        let Self { storage, algorithm, code_count, item_conflicts } = self;
        let max_value_count = FlatLists::<Item>::MAX_VALUES / 2;
        let miner = OutOfCoreMiner {
            algorithm,
            kind,
            output_map,
            code_count,
            item_conflicts,
            search,
            sink,
            max_value_count,
            max_candidate_count: u32::MAX as usize,
        };

        match self.in_memory_baskets().map_or(storage, BasketStorage::Memory) {
            BasketStorage::Memory(baskets) if search.partitions.is_none() => {
                (algorithm.mine)(&ItemsetTask::new(kind, baskets, output_map), search, sink)
            }
            BasketStorage::Memory(baskets) => {
                let _reservation =
                    search.query_context.try_reserve(code_count * ItemCounts::BYTES_PER_ITEM)?;
                let item_counts = self.count_items(search)?;
                let order = ItemOrder::new(&item_counts.occurrence_counts);
                let prefix_range = Some(&item_counts.compute_prefix_range(&order, search));
                let task = ItemsetTask { kind, baskets, output_map, prefix_range };
                (algorithm.mine)(&task, search, sink)
            }
            BasketStorage::Disk(basket_file) => miner.mine_file(basket_file),
            BasketStorage::Projections(order, basket_files) => {
                let ranges = basket_files.iter().cloned();
                let ranges = ranges.map(|(next_ranks, file)| RangeFile { next_ranks, file });
                miner.mine_ranges(&PrefixRange::all_itemsets(order), ranges.collect())
            }
            BasketStorage::Itemsets(basket_file) => {
                emit_stored_itemsets(basket_file, output_map, search, sink)
            }
        }
    }

    /// Counts the items in the stored baskets or itemsets.
    pub fn count_items(self, search: &SearchContext) -> SearchResult<ItemCounts> {
        let mut item_counts = ItemCounts::new(self.code_count);
        let add_baskets = &mut |baskets: Baskets| {
            search.check_cancelled().map(|()| item_counts.add_baskets(baskets))
        };
        match self.storage {
            BasketStorage::Memory(baskets) => baskets.iter_chunks().try_for_each(add_baskets),
            BasketStorage::Disk(basket_file) | BasketStorage::Itemsets(basket_file) => {
                basket_file.read_batches(add_baskets)
            }
            BasketStorage::Projections(_, basket_files) => basket_files
                .iter()
                .try_for_each(|(_, basket_file)| basket_file.read_batches(add_baskets)),
        }?;
        Ok(item_counts)
    }
}

/// Emits the itemsets in `basket_file` that reach the threshold of `search` and satisfy its
/// constraint.
fn emit_stored_itemsets(
    basket_file: &dyn BasketFile,
    output_map: ItemOutputMap,
    search: &SearchContext,
    sink: PatternSink<ItemsetBatch>,
) -> SearchResult {
    let mut emitter = ItemsetEmitter::new(output_map, search, sink);
    basket_file.read_batches(&mut |itemsets| {
        itemsets.iter().try_for_each(|(items, count)| emitter.emit_if_selected(items, count))
    })?;
    emitter.finish()
}
