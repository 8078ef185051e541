//! The services that all classic algorithms share: threshold, constraint evaluation, memory
//! accounting and output.

use super::implied_items::ImpliedItems;
use super::{ItemRank, RankedDatabase};
use crate::constraint::{Interval, PatternMetric};
use crate::itemset::itemset_interval::{ItemsetInterval, ItemsetSummary};
use crate::itemset::{IntersectionCache, ItemsetBatch, ItemsetKind, ItemsetTask, TidsetIndex};
use crate::search::{
    MemoryReservation, PatternEmitter, PatternSink, QueryContext, SearchContext, SearchResult,
    ensure_stack,
};

/// The memory reservation grows in multiples of this many bytes.
const RESERVATION_GRANULARITY: usize = 4096;

/// The approximate stack usage of one recursion level, in bytes.
const STACK_FRAME_SIZE: usize = 512;

/// The state of one run of a classic algorithm, apart from the algorithm's own data structures.
pub struct ClassicContext<'a> {
    task: &'a ItemsetTask<'a>,
    database: &'a RankedDatabase,
    emitter: PatternEmitter<'a, ItemsetBatch>,
    /// The output value of each rank.
    output_values: Vec<u32>,
    /// The itemset that is being evaluated.
    prefix: ItemsetSummary,
    /// The items that may be added to `prefix`.
    candidates: ItemsetSummary,
    /// All frequent items.
    all_items: ItemsetSummary,
    /// Whether there is no constraint, item conflict or prefix range.
    is_unrestricted: bool,
    /// Set by [`Self::run_first_pass`].
    implied_items: Option<Box<ImpliedItems>>,
    /// Whether the constraint has pruned any branch.
    has_pruned: bool,
    /// Built on the first call of `verify_not_subsumed` that requires it.
    tidset_index: Option<TidsetIndex>,
    /// The current recursion depth.
    depth: usize,
    /// The bytes reserved by [`Self::reserve_scoped`] in the current and enclosing levels.
    scoped_memory_size: usize,
    /// The bytes reserved by [`Self::reserve_retained`].
    retained_memory_size: usize,
    reservation: MemoryReservation,
}

impl<'a> ClassicContext<'a> {
    /// Builds the [`RankedDatabase`] of `task` and runs `algorithm` on it.
    pub fn run_algorithm(
        task: &ItemsetTask,
        search: &SearchContext,
        sink: PatternSink<ItemsetBatch>,
        algorithm: impl FnOnce(&RankedDatabase, &mut ClassicContext) -> SearchResult,
    ) -> SearchResult {
        let mut emitter = PatternEmitter::new(search, sink);
        let database = RankedDatabase::new(task, get_min_count(task, &emitter), &mut emitter)?;
        let mut all_items = ItemsetSummary::default();
        all_items.set_items(search.constraint, database.item_codes.iter().copied());

        let mut context = ClassicContext {
            task,
            database: &database,
            emitter,
            output_values: (database.item_codes.iter())
                .map(|&item| task.output_map.get_output_value(item))
                .collect(),
            prefix: ItemsetSummary::default(),
            candidates: ItemsetSummary::default(),
            all_items,
            is_unrestricted: search.constraint.is_unconstrained()
                && database.item_conflicts.is_none()
                && task.prefix_range.is_none(),
            implied_items: None,
            has_pruned: false,
            tidset_index: None,
            depth: 0,
            scoped_memory_size: 0,
            retained_memory_size: 0,
            reservation: search.query_context.new_reservation(),
        };
        algorithm(&database, &mut context)?;
        context.emitter.finish()
    }

    pub fn query_context(&self) -> &'a QueryContext {
        self.emitter.search.query_context
    }

    /// Whether every frequent itemset that the algorithm finds is emitted.
    pub fn is_unrestricted(&self) -> bool {
        self.is_unrestricted
    }

    /// The minimum count of a frequent itemset. A top-k raises it during the search.
    pub fn min_count(&self) -> u64 {
        get_min_count(self.task, &self.emitter)
    }

    /// Records a visited node that took `work` units of about one nanosecond each.
    pub fn record_node(&mut self, work: usize) -> SearchResult {
        self.emitter.record_node(work)
    }

    /// Records `work` units, and periodically checks for cancellation.
    pub fn record_work(&mut self, work: usize) -> SearchResult {
        self.emitter.record_work(work)
    }

    /// Runs `callback` as one recursion level, and then releases the memory that it reserved with
    /// [`Self::reserve_scoped`].
    pub fn with_nested_scope(
        &mut self,
        callback: impl FnOnce(&mut Self) -> SearchResult,
    ) -> SearchResult {
        let depth = self.depth;
        let scoped_memory_size = self.scoped_memory_size;
        self.depth += 1;
        self.reserve_scoped(STACK_FRAME_SIZE)?;
        ensure_stack(depth, || callback(self))?;
        self.depth = depth;
        self.scoped_memory_size = scoped_memory_size;
        Ok(())
    }

    /// Reserves `size` bytes until the current recursion level ends.
    pub fn reserve_scoped(&mut self, size: usize) -> SearchResult {
        self.scoped_memory_size += size;
        self.reservation.try_grow_to(
            (self.scoped_memory_size + self.retained_memory_size)
                .next_multiple_of(RESERVATION_GRANULARITY),
        )
    }

    /// Reserves `size` bytes until the search ends.
    pub fn reserve_retained(&mut self, size: usize) -> SearchResult {
        self.retained_memory_size += size;
        self.reserve_scoped(0)
    }

    /// Whether `items` or any superset of it may satisfy the constraint. False if it is derived
    /// from a subset that implies its other items.
    #[inline]
    pub fn may_pass_with_any_items(&mut self, items: &[ItemRank]) -> bool {
        if let Some(implied_items) = &self.implied_items {
            return !implied_items.has_implication(items);
        }
        self.is_unrestricted || {
            self.candidates.clone_from(&self.all_items);
            !self.has_conflict(items) && self.evaluate_constraint(items)
        }
    }

    /// Whether `items`, extended by any subset of `candidates`, may satisfy the constraint.
    #[inline]
    pub fn may_pass_with_candidates(
        &mut self,
        items: &[ItemRank],
        candidates: impl Iterator<Item = ItemRank> + Clone,
    ) -> bool {
        let constraint = self.emitter.search.constraint;
        let item_codes = &self.database.item_codes;
        self.is_unrestricted || {
            self.candidates.set_items(constraint, candidates.map(|rank| item_codes[rank as usize]));
            !self.has_conflict(items) && self.evaluate_constraint(items)
        }
    }

    fn has_conflict(&self, items: &[ItemRank]) -> bool {
        self.database.item_conflicts.as_ref().is_some_and(|item_conflicts| {
            item_conflicts.has_conflicting_pair(items.iter().copied())
        })
    }

    /// Whether `items`, extended by any subset of `self.candidates`, may satisfy the constraint.
    /// Ignores counts, so the result is also valid in a sample or a partition.
    fn evaluate_constraint(&mut self, items: &[ItemRank]) -> bool {
        self.set_prefix(items);
        let prefix = &self.prefix;
        let candidates = &self.candidates;
        let truth = self.emitter.search.constraint.evaluate_bounds(|metric| match metric {
            PatternMetric::Length(_) => {
                Interval::new(prefix.len as f64, (prefix.len + candidates.len) as f64)
            }
            PatternMetric::Sum(_, values_id) => prefix.value_summaries[values_id.0]
                .compute_sum_bounds(candidates.value_summaries[values_id.0]),
            PatternMetric::Range(_, values_id) => prefix.value_summaries[values_id.0]
                .compute_range_bounds(candidates.value_summaries[values_id.0]),
            PatternMetric::Count
            | PatternMetric::Support
            | PatternMetric::Measure(_)
            | PatternMetric::Improvement => Interval::ALL,
        });
        self.has_pruned |= !truth.is_possible();
        self.emitter.metrics.branches_pruned += u64::from(!truth.is_possible());
        truth.is_possible()
    }

    fn set_prefix(&mut self, items: &[ItemRank]) {
        let item_codes = items.iter().map(|&rank| self.database.item_codes[rank as usize]);
        self.prefix.set_items(self.emitter.search.constraint, item_codes);
    }

    /// Emits `items`, which may be in any order, if the itemset is frequent and satisfies the
    /// constraint.
    pub fn emit_itemset(&mut self, items: &[ItemRank], count: u64) -> SearchResult {
        self.record_work(4 * items.len())?;
        if count < self.emitter.min_count
            || !(self.is_unrestricted || self.passes_restrictions(items, count)?)
        {
            return Ok(());
        }

        if let Some(mut implied_items) = self.implied_items.take() {
            let result = implied_items.emit_supersets(items, count, self);
            self.implied_items = Some(implied_items);
            return result;
        }

        // Sort the values in place. Pushing no further items then finishes the list.
        let values = &mut self.emitter.patterns.items.values;
        let start = values.len();
        values.extend(items.iter().map(|&rank| self.output_values[rank as usize]));
        values[start..].sort_unstable_by_key(|value| value.cast_signed());
        self.emitter.patterns.push([], count);
        self.emitter.flush_if_full()
    }

    /// Starts a level-wise algorithm: finds the [`ImpliedItems`] and emits the single items.
    pub fn run_first_pass(&mut self) -> SearchResult {
        // A top-k needs the short itemsets first, because they raise its threshold.
        let search = self.emitter.search;
        if self.is_unrestricted && search.top_k.is_none() && search.raised_min_count.is_none() {
            self.implied_items = ImpliedItems::find(self.database, self)?.map(Box::new);
        }
        for (item, &count) in self.database.rank_range().zip(&self.database.counts) {
            self.record_node(8)?;
            self.emit_itemset(&[item], count)?;
        }
        Ok(())
    }

    /// The value that represents `item` in the output. Values are ordered as signed integers.
    pub fn get_output_value(&self, item: ItemRank) -> u32 {
        self.output_values[item as usize]
    }

    /// Emits an itemset without any test. `append_values` must append its output values in order.
    #[inline]
    pub fn emit_values(
        &mut self,
        count: u64,
        append_values: impl FnOnce(&mut Vec<u32>),
    ) -> SearchResult {
        append_values(&mut self.emitter.patterns.items.values);
        self.emitter.patterns.push([], count);
        self.emitter.flush_if_full()
    }

    fn passes_restrictions(&mut self, items: &[ItemRank], count: u64) -> SearchResult<bool> {
        self.record_work(16 * items.len())?;
        self.set_prefix(items);
        let search = self.emitter.search;
        let prefix = &self.prefix;
        let candidates = &self.candidates;
        let interval = ItemsetInterval { search, prefix, item: None, candidates, count };
        Ok(interval.base_itemset_passes()
            && !self.has_conflict(items)
            && self.is_in_prefix_range(items)
            && self.verify_not_subsumed(items, count)?)
    }

    fn is_in_prefix_range(&self, items: &[ItemRank]) -> bool {
        self.task.prefix_range.is_none_or(|prefix_range| {
            let get_global_rank = |&item: &ItemRank| {
                prefix_range.order.get_rank(self.database.item_codes[item as usize])
            };
            let mut ranks: Vec<_> = items.iter().map(get_global_rank).collect();
            ranks.sort_unstable();
            prefix_range.contains(ranks.iter().copied())
        })
    }

    /// Whether `items` is closed (or maximal) in the database. The algorithms compare `items` only
    /// with the itemsets found earlier, a set that is incomplete once the constraint has pruned a
    /// branch.
    fn verify_not_subsumed(&mut self, items: &[ItemRank], count: u64) -> SearchResult<bool> {
        if self.task.kind == ItemsetKind::Frequent || !self.has_pruned {
            return Ok(true);
        }
        let baskets = self.database.as_baskets();
        let query_context = self.query_context();
        let subsuming_count =
            if self.task.kind == ItemsetKind::Closed { count } else { self.min_count() };
        let tidset_index = match &mut self.tidset_index {
            Some(tidset_index) => tidset_index,
            empty => empty.insert(TidsetIndex::new(baskets, 1, query_context)?),
        };

        // Only the itemset's own items may reach `subsuming_count` within its baskets.
        let mut counts = vec![0; baskets.code_count];
        self.emitter.record_work(counts.len())?;
        for row in tidset_index.compute_tidset(items, &mut IntersectionCache::default()) {
            let (basket, weight) = baskets.get(row);
            self.emitter.record_work(basket.len())?;
            basket.iter().for_each(|&rank| counts[rank as usize] += weight);
        }
        Ok(counts.iter().filter(|&&count| count >= subsuming_count).count() == items.len())
    }
}

fn get_min_count(task: &ItemsetTask, emitter: &PatternEmitter<ItemsetBatch>) -> u64 {
    if task.kind == ItemsetKind::Maximal { emitter.search.min_count } else { emitter.min_count }
}
