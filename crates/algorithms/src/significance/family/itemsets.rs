//! The closed itemsets of a group.

use super::{ContrastWeights, PatternFamily, TidsetSink, TransactionClasses};
use crate::itemset::{
    AUTO, Baskets, IntersectionCache, ItemOutputMap, ItemsetBatch, ItemsetKind, ItemsetSource,
    TidsetIndex,
};
use crate::primitives::FlatLists;
use crate::primitives::bits::WordBitIter;
use crate::search::{PatternSink, PatternStatistics, QueryContext, SearchContext, SearchResult};

/// The closed itemsets of `baskets`, whose weights are not packed.
pub struct ItemsetFamily<'a> {
    pub baskets: Baskets<'a>,
    pub output_map: ItemOutputMap<'a>,
}

impl PatternFamily for ItemsetFamily<'_> {
    type Batch = ItemsetBatch;

    fn mine_patterns(
        &self,
        weights: ContrastWeights,
        search: &SearchContext,
        sink: PatternSink<ItemsetBatch>,
    ) -> SearchResult {
        let mine_weighted = |packed_weights: &[u64], sink: PatternSink<ItemsetBatch>| {
            let source = ItemsetSource::new(self.baskets.with_weights(Some(packed_weights)), AUTO);
            source.mine_itemsets(ItemsetKind::Closed, self.output_map, search, sink)
        };
        let totals = weights.compute_totals();
        if totals.target_count <= totals.other_count() {
            return mine_weighted(weights.packed_weights, sink);
        }

        // The miner's bitmaps have a second bit for each target, so make the smaller side the
        // target. The minimum count has no target count, so it applies unchanged.
        let swap_sides = |packed_count: &mut u64| {
            let counts = weights.packing.unpack_counts(*packed_count);
            let swapped = PatternStatistics { target_count: counts.other_count(), ..counts };
            *packed_count = weights.packing.pack_counts(swapped);
        };
        let _reservation = search.query_context.try_reserve(size_of_val(weights.packed_weights))?;
        let mut swapped_weights = weights.packed_weights.to_vec();
        swapped_weights.iter_mut().for_each(swap_sides);
        mine_weighted(&swapped_weights, &|mut batch| {
            batch.counts.iter_mut().for_each(swap_sides);
            sink(batch)
        })
    }

    /// The miner merges baskets and keeps no tidsets, so they are intersected from an index.
    fn mine_tidsets(
        &self,
        classes: &TransactionClasses,
        search: &SearchContext,
        sink: TidsetSink,
    ) -> SearchResult {
        let index = self.index_classes(classes, search)?;
        let source = ItemsetSource::new(self.baskets, AUTO);
        source.mine_itemsets(ItemsetKind::Closed, ItemOutputMap::default(), search, &|batch| {
            let mut cache = IntersectionCache::default();
            sink(&batch.counts, &mut |row, tidset| {
                for word in index.intersect_tidsets(&batch.items[row], &mut cache) {
                    let first_class = word.word_index * u64::BITS;
                    tidset.extend(WordBitIter(word.bits).map(|bit| first_class + bit as u32));
                }
            })
        })
    }

    fn append_transaction_key(&self, transaction: usize, keys: &mut Vec<u32>) {
        let start = keys.len();
        keys.extend_from_slice(self.baskets.get(transaction).0);
        keys[start..].sort_unstable();
    }

    #[inline]
    fn append_row(source: &ItemsetBatch, row: usize, destination: &mut ItemsetBatch) {
        destination.push(source.items[row].iter().copied(), source.counts[row]);
    }

    /// The closure of each item is a closed itemset.
    fn count_seed_patterns(&self, query_context: &QueryContext) -> SearchResult<Option<Vec<u64>>> {
        self.baskets.with_dense_codes(|baskets, _| {
            let _reservation = query_context.try_reserve(baskets.code_count * size_of::<u64>())?;
            let mut counts = vec![0; baskets.code_count];
            for chunk in baskets.iter_chunks() {
                query_context.check_cancelled()?;
                chunk.add_item_counts(&mut counts);
            }
            Ok(Some(counts))
        })
    }
}

impl ItemsetFamily<'_> {
    /// Indexes one basket of each class.
    fn index_classes(
        &self,
        classes: &TransactionClasses,
        search: &SearchContext,
    ) -> SearchResult<TidsetIndex> {
        let value_count = self.baskets.values().len();
        let class_count = classes.weights.len();
        let _reservation =
            search.query_context.try_reserve((value_count + class_count) * size_of::<u32>())?;
        let mut lists = FlatLists::with_capacity(class_count, value_count);
        for &transaction in &classes.representatives {
            lists.push(self.baskets.get(transaction as usize).0.iter().copied());
        }
        let baskets = Baskets::new(&lists, Some(&classes.weights), self.baskets.code_count);
        TidsetIndex::new(baskets, search.min_count, search.query_context)
    }
}
