//! The default algorithm (`algorithm => 'auto'`): a depth-first search over four database layouts.
//!
//! The basis is Eclat. A [`node`] of the search tree is a prefix and its *extensions*: the
//! items that are frequent together with the prefix, rarest first. Each *branch* adds one extension
//! to the prefix, and has the extensions after it as its *candidates*. The following refinements
//! are added to that, one at a time:
//!
//! - A *perfect extension* is a candidate with the same count as the prefix. It changes no count in
//!   the subtree, so it is *absorbed* into the prefix without a branch. Closed and maximal itemsets
//!   must contain it; frequent itemsets are emitted both with and without it.
//! - The extensions before a branch are *excluded* from its subtree. An itemset is closed only if
//!   no excluded item has the same count, and maximal only if none is frequent. Results are
//!   therefore never stored, memory use does not grow with them, and branches are independent.
//! - A maximal search first builds one long itemset greedily (*look-ahead*). Every other maximal
//!   itemset contains an item outside the look-ahead itemset, so only those items get branches.
//! - The conditional database of each node uses the cheapest layout: [item
//!   lists](horizontal_database), [a bitmap for each item](vertical_bitmap), [a bitmap for each
//!   basket](horizontal_bitmap), or [one word for each item](word_tidsets). A vertical bitmap is
//!   [repacked](repacker), with duplicate baskets merged, once the work on it exceeds the cost of
//!   repacking.
//! - A branch of item lists that has few extensions converts each basket to one row of bits, and
//!   transposes the rows into its bitmap. A branch that has few of the baskets of a bitmap
//!   [compacts](tidset_compactor) its tidsets. A [cost model](layout_cost) makes these choices.
//! - A branch with far more excluded items than candidates [defers](deferred_items) them, and tests
//!   each itemset of its subtree against their item lists.
//! - Below a node with few baskets and many items, a closed or maximal search uses [row
//!   enumeration](row_enumeration).
//! - A branch trims a few [very long baskets](long_baskets) to the items that can affect its
//!   result.
//! - A frequent or closed search processes a [subtree with few candidates](small_subtree) in one
//!   loop over bit masks.
//! - Constraints [prune branches, candidates and baskets](constraint_checker), until every itemset
//!   of a subtree is known to satisfy them.
//! - A search for a [`PrefixRange`](super::PrefixRange) processes its first levels in a fixed order
//!   and without shortcuts, so that the path to an itemset starts with its rarest items.
//! - With [`ItemConflicts`](super::ItemConflicts), a branch removes the extensions that conflict
//!   with its item. An excluded item prunes a subtree, or a candidate is absorbed, only if it
//!   conflicts with no candidate of the node.
//! - A frequent search can [remove the extensions](extension_filter) that fail an anti-monotone
//!   condition, such as being a [generator](generator_filter).
//! - Once the work on a node exceeds a threshold, its remaining branches run on idle threads too.

mod basket_projector;
mod bit_block;
mod conditional_database;
mod constraint_checker;
mod database_builder;
mod deferred_items;
mod extension_filter;
mod generator_filter;
mod horizontal_bitmap;
mod horizontal_database;
mod item_counter;
mod layout_cost;
mod long_baskets;
mod node;
mod projected_baskets;
mod repacker;
mod row_enumeration;
mod row_enumeration_cost;
mod small_subtree;
mod sorted_prefix;
mod subtree_tidsets;
mod tidset_compactor;
mod tie_breaker_bound;
mod tile_filter;
mod vertical_bitmap;
mod weighted_bit_layout;
mod word_tidsets;
mod word_weights;
mod worker;

use extension_filter::ExtensionFilter;
pub use extension_filter::ItemsetPredicate;
use generator_filter::GeneratorFilter;
use worker::EclatWorker;

use super::{ItemsetBatch, ItemsetTask};
use crate::search::{PatternSink, SearchContext, SearchResult, WorkerPool};

/// Mines the itemsets of `task` on all threads of `search`, and sends them to `sink`.
pub fn mine_itemsets(
    task: &ItemsetTask,
    search: &SearchContext,
    sink: PatternSink<ItemsetBatch>,
) -> SearchResult {
    run_workers(task, &WorkerPool::new(search, || EclatWorker::new(task, search, sink)))
}

/// Mines the generators among the frequent itemsets of `task`, which must have all baskets of its
/// group.
pub fn mine_generators(
    task: &ItemsetTask,
    search: &SearchContext,
    sink: PatternSink<ItemsetBatch>,
) -> SearchResult {
    let tidset_index = generator_filter::index_baskets(task.baskets, search)?;
    let create_worker = || {
        let filter = GeneratorFilter::new(&tidset_index, search.query_context);
        EclatWorker::new(task, search, sink)
            .with_extension_filter(ExtensionFilter::Generators(filter))
    };
    run_workers(task, &WorkerPool::new(search, create_worker))
}

/// Mines the frequent itemsets of `task` that have one item or satisfy the predicate.
/// `create_predicate` is called once for each thread.
pub fn mine_filtered_itemsets<'a>(
    task: &ItemsetTask,
    search: &SearchContext,
    create_predicate: &(dyn Fn() -> ItemsetPredicate<'a> + Sync),
    sink: PatternSink<ItemsetBatch>,
) -> SearchResult {
    let create_worker = || {
        let filter = ExtensionFilter::Predicate(create_predicate());
        EclatWorker::new(task, search, sink).with_extension_filter(filter)
    };
    run_workers(task, &WorkerPool::new(search, create_worker))
}

fn run_workers<'a>(
    task: &ItemsetTask,
    worker_pool: &WorkerPool<'a, EclatWorker<'a>>,
) -> SearchResult {
    task.baskets.with_dense_codes(|baskets, get_code| {
        worker_pool.run_root_task(
            |worker| worker.search_root(worker_pool, baskets, get_code),
            EclatWorker::finish,
        )
    })
}

/// Runs [`mine_itemsets`] and returns the units of work that it recorded.
#[cfg(test)]
pub fn measure_work(
    task: &ItemsetTask,
    search: &SearchContext,
    sink: PatternSink<ItemsetBatch>,
) -> u64 {
    let worker_pool = WorkerPool::new(search, || EclatWorker::new(task, search, sink));
    let mut work = 0;
    let finish_worker = |worker: EclatWorker| {
        work += worker.total_work();
        worker.finish()
    };
    worker_pool
        .run_root_task(
            |worker| worker.search_root(&worker_pool, task.baskets, &|item| item),
            finish_worker,
        )
        .unwrap();
    work
}

/// Estimates the peak memory in bytes of a search over `basket_count` baskets with `value_count`
/// item occurrences: the root database, the same amount again for the nodes below it, and half of
/// it for the output batches, which are reserved from the same pool.
pub fn estimate_search_memory(basket_count: usize, value_count: usize) -> usize {
    let root_size =
        projected_baskets::ProjectedBaskets::estimate_memory_size(basket_count, value_count);
    2 * root_size + root_size / 2
}
