//! Small summaries of a large set of frequent itemsets.
//!
//! The selection depends only on the baskets and the threshold. The constraint is applied
//! afterwards, because pushing down a `WHERE` clause must not change which itemsets are selected.

mod colossal;
mod representative;
mod superset_index;
#[cfg(test)]
mod tests;
mod tidset;

pub use colossal::mine_colossal_itemsets;
pub use representative::mine_representative_itemsets;

use crate::constraint::Constraint;
use crate::itemset::classic::{ClassicContext, RankedDatabase};
use crate::itemset::{
    AUTO, Baskets, CollectedItemsets, IntersectionCache, ItemOutputMap, ItemsetBatch, ItemsetKind,
    ItemsetTask, TidsetIndex,
};
use crate::search::{CountPacking, PatternSink, SearchContext, SearchResult};

/// Runs `run_selection` on only the pruning counts of the packed weights, and recounts its output
/// with the packed weights. `run_selection` must emit item codes, not mapped output values.
pub fn select_by_pruning_count(
    packing: CountPacking,
    baskets: Baskets,
    search: &SearchContext,
    sink: PatternSink<ItemsetBatch>,
    run_selection: impl FnOnce(Baskets, &SearchContext, PatternSink<ItemsetBatch>) -> SearchResult,
) -> SearchResult {
    let _reservation = search.query_context.try_reserve(baskets.len() * size_of::<u64>())?;
    let unpacked_weights: Vec<u64> =
        baskets.iter().map(|(_, weight)| packing.unpack_pruning_count(weight)).collect();
    let index = TidsetIndex::new(baskets, search.min_count, search.query_context)?;
    let mut unpacked_search = SearchContext::new(
        search.query_context,
        packing.unpack_pruning_count(search.total_weight),
        packing.unpack_pruning_count(search.min_count),
    );
    unpacked_search.batch_limits = search.batch_limits;

    run_selection(baskets.with_weights(Some(&unpacked_weights)), &unpacked_search, &|mut batch| {
        let mut cache = IntersectionCache::default();
        let count_itemset =
            |items| search.check_cancelled().map(|()| index.count_itemset(items, &mut cache));
        batch.counts = batch.items.iter().map(count_itemset).collect::<SearchResult<_>>()?;
        sink(batch)
    })
}

/// Runs `method`, which emits a selection of the frequent itemsets.
fn run_summary(
    baskets: Baskets,
    output_map: ItemOutputMap,
    search: &SearchContext,
    sink: PatternSink<ItemsetBatch>,
    method: impl FnOnce(&RankedDatabase, &mut ClassicContext) -> SearchResult,
) -> SearchResult {
    // As with maximal itemsets, neither the constraint nor a top-k may raise the threshold.
    let task = ItemsetTask::new(ItemsetKind::Maximal, baskets, output_map);
    ClassicContext::run_algorithm(&task, search, sink, method)
}

/// Collects all itemsets of `kind` that satisfy `constraint`, as item ranks. Returns an error if
/// there are more than `max_itemsets`.
fn collect_itemsets(
    kind: ItemsetKind,
    constraint: &Constraint,
    max_itemsets: usize,
    database: &RankedDatabase,
    context: &ClassicContext,
) -> SearchResult<CollectedItemsets> {
    let task = ItemsetTask::new(kind, database.as_baskets(), ItemOutputMap::default());
    let search = SearchContext::new(
        context.query_context(),
        task.baskets.total_weight(),
        context.min_count(),
    );
    let search = search.with_constraint(constraint);
    CollectedItemsets::try_collect(context.query_context(), max_itemsets, |sink| {
        search.query_context.progress.run_collection(|| (AUTO.mine)(&task, &search, sink))
    })
}
