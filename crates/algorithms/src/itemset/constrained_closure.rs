//! Itemsets that are closed or maximal relative to the itemsets that satisfy a condition.

use foldhash::fast::RandomState;
use hashbrown::HashMap;

use super::{
    AUTO, Baskets, CollectedItemsets, IntersectionCache, ItemOutputMap, ItemsetAlgorithm,
    ItemsetBatch, ItemsetKind, ItemsetSource, ItemsetTask, TidsetIndex,
};
use crate::Item;
use crate::constraint::{Constraint, ConstraintClass, ConstraintExpr, PatternMetric, PatternPart};
use crate::primitives::FlatLists;
use crate::search::{
    BatchLimits, PatternBatch, PatternEmitter, PatternSink, SearchContext, SearchResult,
};

/// Filters a batch of itemsets by the part of a condition that a `Constraint` cannot express.
pub type ResidualFilter<'a> = &'a (dyn Fn(ItemsetBatch) -> SearchResult<ItemsetBatch> + Sync);

/// Mines the itemsets that are closed or maximal among those that satisfy both `search.constraint`
/// and `residual_filter`. The output contains item codes, not mapped output values.
pub fn mine_closed_within_constraint(
    source: ItemsetSource,
    kind: ItemsetKind,
    residual_filter: Option<ResidualFilter>,
    search: &SearchContext,
    sink: PatternSink<ItemsetBatch>,
) -> SearchResult {
    let constraint = search.constraint;
    let is_preserved_by_supersets =
        |expr: &ConstraintExpr| match (expr, constraint.classify_expr(expr)) {
            (ConstraintExpr::InRange(PatternMetric::Count | PatternMetric::Support, _), _) => true,
            (ConstraintExpr::InRange(..), ConstraintClass::SuccinctAntiMonotone) => true,
            (_, class) => class.is_monotone(),
        };
    if residual_filter.is_none()
        && source.item_conflicts.is_none()
        && let Some(baskets) = source.in_memory_baskets()
        && constraint.conjuncts().iter().all(is_preserved_by_supersets)
    {
        return mine_without_forbidden_items(baskets, source.algorithm, kind, search, sink);
    }

    let qualifying = collect_qualifying(source, residual_filter, search)?;
    let search = search.with_constraint(Constraint::unconstrained());
    emit_undominated(&qualifying, kind, source.code_count, &search, sink)
}

/// Removes the items that the constraint forbids, and runs an ordinary closed or maximal search.
/// That is exact if every remaining frequent superset of a qualifying itemset also qualifies.
fn mine_without_forbidden_items(
    baskets: Baskets,
    algorithm: ItemsetAlgorithm,
    kind: ItemsetKind,
    search: &SearchContext,
    sink: PatternSink<ItemsetBatch>,
) -> SearchResult {
    let is_allowed = search.constraint.build_item_filter(PatternPart::Whole);
    let retain_allowed_items = |(items, _): (&[Item], u64)| {
        items.iter().copied().filter(|&item| is_allowed(item)).collect::<Vec<_>>()
    };
    let copy_size = 2 * size_of_val(baskets.values()) + 8 * baskets.len();
    let _reservation = search.query_context.try_reserve(copy_size)?;
    let lists: FlatLists = baskets.iter().map(retain_allowed_items).collect();

    let allowed_baskets = Baskets::new(&lists, baskets.weights(), baskets.code_count);
    let task = ItemsetTask::new(kind, allowed_baskets, ItemOutputMap::default());
    let mut search = search.with_constraint(search.constraint);
    search.min_count = search.current_min_count();
    (algorithm.mine)(&task, &search, sink)
}

/// Collects all frequent itemsets that satisfy `search.constraint` and `residual_filter`.
fn collect_qualifying(
    source: ItemsetSource,
    residual_filter: Option<ResidualFilter>,
    search: &SearchContext,
) -> SearchResult<CollectedItemsets> {
    let source = ItemsetSource { algorithm: AUTO, ..source };
    let mut search = search.with_constraint(search.constraint);
    search.batch_limits =
        BatchLimits { max_values: search.batch_limits.max_values, ..BatchLimits::default() };

    CollectedItemsets::try_collect(search.query_context, usize::MAX, |collect_batch| {
        let filter_and_collect = |batch| match residual_filter {
            Some(residual_filter) => collect_batch(residual_filter(batch)?),
            None => collect_batch(batch),
        };
        let output_map = ItemOutputMap::default();
        search.query_context.progress.run_collection(|| {
            source.mine_itemsets(ItemsetKind::Frequent, output_map, &search, &filter_and_collect)
        })
    })
}

/// Emits the `itemsets` that have no superset among them or, if `kind` is `Closed`, no superset
/// with the same count. The itemsets must be distinct, with item codes below `code_count`.
fn emit_undominated(
    itemsets: &CollectedItemsets,
    kind: ItemsetKind,
    code_count: usize,
    search: &SearchContext,
    sink: PatternSink<ItemsetBatch>,
) -> SearchResult {
    let mut emitter = PatternEmitter::new(search, sink);
    let iter_itemsets = || itemsets.batches.iter().flat_map(ItemsetBatch::iter);
    let itemset_count = itemsets.itemset_count;
    let mut reservation =
        search.query_context.try_reserve(2 * itemset_count * size_of::<(&[Item], u64)>())?;

    // Most itemsets are dominated by a superset with one more item, which a hash lookup finds.
    let mut undominated = HashMap::with_capacity_and_hasher(itemset_count, RandomState::default());
    for (items, count) in iter_itemsets() {
        emitter.record_work(32)?;
        undominated.insert(items, count);
    }
    let mut subset = Vec::new();
    for (items, count) in iter_itemsets() {
        emitter.record_work(32 * items.len())?;
        for skipped_index in 0..items.len() {
            subset.clear();
            subset.extend(items[..skipped_index].iter().chain(&items[skipped_index + 1..]));
            if kind == ItemsetKind::Maximal || undominated.get(&subset[..]) == Some(&count) {
                undominated.remove(&subset[..]);
            }
        }
    }

    // Index the remaining itemsets as if they were baskets: the tidset of an itemset then lists its
    // supersets.
    let mut remaining = ItemsetBatch::default();
    for (items, count) in iter_itemsets().filter(|(items, _)| undominated.contains_key(items)) {
        emitter.record_work(32)?;
        remaining.push(items.iter().copied(), count);
    }
    drop(undominated);
    reservation.try_resize(remaining.memory_size())?;
    let remaining_baskets = Baskets::new(&remaining.items, None, code_count);
    let tidset_index = TidsetIndex::new(remaining_baskets, 1, search.query_context)?;

    let mut cache = IntersectionCache::default();
    for (row, (items, count)) in remaining.iter().enumerate() {
        emitter.record_node(remaining.counts.len() / 64)?;
        let is_dominating = |other_row| {
            other_row != row
                && (kind == ItemsetKind::Maximal || remaining.counts[other_row] == count)
        };
        if !tidset_index.compute_tidset(items, &mut cache).any(is_dominating) {
            emitter.patterns.push(items.iter().copied(), count);
            emitter.flush_if_full()?;
        }
    }
    emitter.finish()
}
