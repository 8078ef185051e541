//! Runs the closed itemset miner, and measures the segments that it finds.

use std::sync::atomic::{AtomicU64, Ordering};

use super::batch::convert_net_change;
use super::bound_weights::{BoundWeights, apply_direction};
use super::segment_table::{MeasuredSegment, SegmentTable};
use super::thresholds::{AcceptedChanges, prefers_count, schedule_rounds};
use super::{ContributionBatch, ContributionInput};
use crate::Item;
use crate::constraint::{ConstraintExpr, PatternMetric};
use crate::itemset::{
    AUTO, Baskets, IntersectionCache, ItemCounts, ItemOrder, ItemOutputMap, ItemsetBatch,
    ItemsetInterval, ItemsetKind, ItemsetSummary, ItemsetTask, PrefixRange, TidsetIndex,
};
use crate::search::{
    Direction, ObjectiveValue, PatternBatch, PatternSink, SearchContext, SearchResult,
};

/// One thread measures as many segments at a time as may have this many baskets in total.
const BASKETS_PER_CHUNK: usize = if cfg!(test) { 100 } else { 1 << 24 };

/// Mines the segments of `input` that `search` selects, and sends them to `sink` with their sums.
pub fn mine_contributions(
    input: &ContributionInput,
    search: &SearchContext,
    sink: PatternSink<ContributionBatch>,
) -> SearchResult {
    // All tasks of a cluster must have the same baskets, so this excludes the top-k's threshold.
    let min_count = search.min_count.max(search.constraint.min_count(search.total_weight));
    let table = &SegmentTable::new(input, min_count, search.query_context)?;
    let segment_search = SegmentSearch {
        table,
        prefix_range: None,
        to_objective_value: input.to_objective_value,
        sink,
    };
    if search.partitions.is_none() {
        return segment_search.search_all_rounds(search);
    }

    // The partition of a segment must not depend on the weights of a pass.
    let code_count = input.baskets.code_count;
    let _reservation = search.query_context.try_reserve(code_count * ItemCounts::BYTES_PER_ITEM)?;
    let mut item_counts = ItemCounts::new(code_count);
    item_counts.add_baskets(table.as_baskets());
    let order = ItemOrder::new(&item_counts.occurrence_counts);
    let prefix_range = Some(&item_counts.compute_prefix_range(&order, search));
    SegmentSearch { prefix_range, ..segment_search }.search_all_rounds(search)
}

/// The state that all rounds and passes of one group share.
#[derive(Clone, Copy)]
struct SegmentSearch<'a> {
    table: &'a SegmentTable<'a>,
    prefix_range: Option<&'a PrefixRange<'a>>,
    to_objective_value: &'a (dyn Fn(i128) -> ObjectiveValue + Sync),
    sink: PatternSink<'a, ContributionBatch>,
}

/// Some closed itemsets, and those of their segments that the query can return.
struct SegmentChunk<'a> {
    itemsets: &'a [&'a [Item]],
    segments: ContributionBatch,
}

/// The baskets that one run of the miner searches.
struct SearchPass<'a> {
    table: &'a SegmentTable<'a>,
    tidset_index: TidsetIndex,
    /// If set, the pass returns only the segments whose net change is in this direction.
    direction: Option<Direction>,
}

impl<'a> SearchPass<'a> {
    fn new(
        table: &'a SegmentTable<'a>,
        direction: Option<Direction>,
        search: &SearchContext,
    ) -> SearchResult<Self> {
        let tidset_index = TidsetIndex::new(table.as_baskets(), 1, search.query_context)?;
        Ok(Self { table, tidset_index, direction })
    }
}

impl SegmentSearch<'_> {
    fn search_all_rounds(self, search: &SearchContext) -> SearchResult {
        let Some(top_k) = search.top_k.filter(|_| search.get_count_top_k().is_none()) else {
            return self.search_round(search);
        };
        let objective = top_k.spec.objective;
        let magnitudes = schedule_rounds(self.table, objective, top_k.spec.k, search)?;
        let thresholds = magnitudes.into_iter().filter_map(|magnitude| {
            (self.to_objective_value)(apply_direction(magnitude, objective.direction())).to_f64()
        });
        search.search_in_rounds(objective, thresholds, |round| self.search_round(round))
    }

    /// Prunes by the count or by the net change, whichever has the more selective threshold.
    fn search_round(self, search: &SearchContext) -> SearchResult {
        let mut directions = [Direction::Maximize, Direction::Minimize];
        // The greater changes come first, because they raise the threshold of a top-k most.
        directions.sort_by_key(|&direction| -self.table.get_total_change(direction));
        let accepted = self.find_accepted_changes(search);
        let is_count_preferred = |&direction: &Direction| {
            accepted.find_min_magnitude(direction).is_some_and(|min_change| {
                prefers_count(search, min_change, self.table.get_total_change(direction))
            })
        };
        if accepted.contains(0) || directions.iter().any(is_count_preferred) {
            return self.search_by_count(search);
        }
        let progress = &search.query_context.progress;
        progress.run_phases(directions, |direction| self.search_by_change(direction, search))
    }

    fn search_by_count(self, search: &SearchContext) -> SearchResult {
        let pass = &SearchPass::new(self.table, None, search)?;
        self.mine_closed_itemsets(self.table.as_baskets(), search, &|itemsets| {
            self.emit_segments(&Vec::from_iter(itemsets.items.iter()), pass, search)
        })
    }

    /// Emits the segments whose net change is in `direction`.
    fn search_by_change(self, direction: Direction, search: &SearchContext) -> SearchResult {
        let find_min_change = || self.find_accepted_changes(search).find_min_magnitude(direction);
        let Some(min_change) = find_min_change() else { return Ok(()) };
        let mut reduced_table = None;
        while let Some(table) = reduced_table.as_ref().unwrap_or(self.table).try_reduce(
            direction,
            min_change,
            search.query_context,
        )? {
            reduced_table = Some(table);
        }
        let table = reduced_table.as_ref().unwrap_or(self.table);
        let pass = &SearchPass::new(table, Some(direction), search)?;
        let bound = BoundWeights::new(table, direction, search.query_context)?;
        let raised_min_count = AtomicU64::new(bound.compute_min_count(min_change));

        // The miner's counts are not those of the query, so only `emit_segments` can check those.
        let relaxed_expr =
            search.constraint.expr.map_leaves(&mut |metric, required| match metric {
                PatternMetric::Count | PatternMetric::Support => ConstraintExpr::TRUE,
                _ => ConstraintExpr::InRange(metric, required),
            });
        let constraint = search.constraint.with_expr(relaxed_expr);
        let mut bounded_search =
            SearchContext::new(search.query_context, bound.weights.iter().sum(), 1);
        bounded_search.constraint = &constraint;
        bounded_search.raised_min_count = Some(&raised_min_count);
        bounded_search.batch_limits = search.batch_limits;

        let baskets = table.as_baskets().with_weights(Some(&bound.weights));
        self.mine_closed_itemsets(baskets, &bounded_search, &|itemsets| {
            let min_count = raised_min_count.load(Ordering::Relaxed);
            let candidates =
                itemsets.iter().filter(|&(_, count)| bound.may_reach(count, min_count));
            let candidates: Vec<_> = candidates.map(|(items, _)| items).collect();
            if !candidates.is_empty() {
                self.emit_segments(&candidates, pass, search)?;
                let min_change = find_min_change().unwrap_or(i128::MAX);
                raised_min_count.fetch_max(bound.compute_min_count(min_change), Ordering::Relaxed);
            }
            Ok(())
        })
    }

    fn mine_closed_itemsets(
        self,
        baskets: Baskets,
        search: &SearchContext,
        sink: PatternSink<ItemsetBatch>,
    ) -> SearchResult {
        let task = ItemsetTask {
            prefix_range: self.prefix_range,
            ..ItemsetTask::new(ItemsetKind::Closed, baskets, ItemOutputMap::default())
        };
        (AUTO.mine)(&task, search, sink)
    }

    fn find_accepted_changes(self, search: &SearchContext) -> AcceptedChanges {
        AcceptedChanges::new(self.table, search, self.to_objective_value)
    }

    /// Measures `itemsets`, and sends the segments that the current round of `search` selects.
    fn emit_segments(
        self,
        itemsets: &[&[Item]],
        pass: &SearchPass,
        search: &SearchContext,
    ) -> SearchResult {
        let accepted = self.find_accepted_changes(search);
        let is_accepted = |net_change: i128| {
            accepted.contains(net_change)
                && pass.direction.is_none_or(|direction| apply_direction(net_change, direction) > 0)
        };

        // Measuring can take much longer than mining, so it is parallel even if the miner is not.
        let chunk_len = (BASKETS_PER_CHUNK / pass.table.as_baskets().len().max(1)).max(1);
        let create_chunk = |itemsets| SegmentChunk { itemsets, segments: Default::default() };
        let mut chunks: Vec<_> = itemsets.chunks(chunk_len).map(create_chunk).collect();
        search.query_context.for_each_parallel(&mut chunks, |_, chunk| {
            self.measure_chunk(chunk, pass, is_accepted, search);
            Ok(())
        })?;

        let mut segments = ContributionBatch::default();
        chunks.into_iter().for_each(|chunk| segments.append(&chunk.segments));
        let _reservation = search.query_context.try_reserve(segments.memory_size())?;
        if segments.counts().is_empty() { Ok(()) } else { (self.sink)(segments) }
    }

    fn measure_chunk(
        self,
        SegmentChunk { itemsets, segments }: &mut SegmentChunk,
        pass: &SearchPass,
        is_accepted: impl Fn(i128) -> bool,
        search: &SearchContext,
    ) {
        let min_count = search.current_min_count();
        let mut cache = IntersectionCache::default();
        let mut summary = ItemsetSummary::default();
        let candidates = &ItemsetSummary::default();
        for items in *itemsets {
            let rows = pass.tidset_index.compute_tidset(items, &mut cache);
            let MeasuredSegment { count, sums } = pass.table.measure_rows(rows);
            let net_change = (self.to_objective_value)(sums.metric.net_change());
            let is_in_round = search.top_k.is_none_or(|top_k| {
                search.is_in_round(convert_net_change(net_change, top_k.spec.objective))
            });
            summary.set_items(search.constraint, items.iter().copied());
            let interval =
                ItemsetInterval { search, prefix: &summary, item: None, candidates, count };
            if is_in_round
                && is_accepted(sums.metric.net_change())
                && count >= min_count
                && interval.base_itemset_passes()
            {
                segments.itemsets.push(items.iter().copied(), count);
                segments.sums.push(sums);
                segments.net_changes.push(net_change);
            }
        }
    }
}
