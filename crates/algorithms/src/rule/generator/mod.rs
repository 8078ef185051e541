//! Generates the rules of an itemset by moving one item at a time into the consequent.
//!
//! This depth-first search checks any condition. [`levels`] is faster for the most common ones.

mod closure;
mod constraint;
mod fixed_consequent;
mod levels;
mod output;
mod scope;
mod selection;

use std::ops::Range;

use self::levels::MeasureCondition;
pub use self::scope::RuleScope;
use self::selection::RuleSelection;
use super::RuleBatch;
use super::itemset_key::{self, hash_item};
use super::relax::compute_side_lengths;
use super::subrule_cache::SubruleConfidenceCache;
use super::support_lookup::{SupportLookup, SupportLookupCache, can_keep_cache};
use crate::Item;
use crate::constraint::{Constraint, ConstraintExpr, Interval, PatternMetric, PatternPart};
use crate::itemset::ItemsetBatch;
use crate::search::{MemoryReservation, PatternEmitter, SearchResult, ensure_stack};
use crate::statistics::RuleMeasure;
use crate::utility::UtilityBatch;

/// Number of labels copied at a time.
const VECTOR_WIDTH: usize = 16;

/// An itemset whose rules are being generated.
#[derive(Clone, Copy)]
struct LabeledItemset<'a> {
    items: &'a [Item],
    /// The output values of `items`, followed by at least [`VECTOR_WIDTH`] padding elements.
    labels: &'a [u32],
    count: u64,
    /// If present, element `i` is the count of `items` without item `i`.
    subset_counts: Option<&'a [u64]>,
}

/// Generates and emits rules on one thread.
pub struct RuleGenerator<'a> {
    scope: &'a RuleScope<'a>,
    selection: RuleSelection,
    emitter: PatternEmitter<'a, RuleBatch>,
    support_cache: SupportLookupCache<'a>,
    confidence_cache: SubruleConfidenceCache,
    min_confidence: f64,
    /// The allowed numbers of items in the antecedent.
    antecedent_lengths: Interval,
    /// The allowed numbers of items in the consequent.
    consequent_lengths: Interval,
    /// The conditions to check for each rule besides `min_confidence`, `antecedent_lengths` and
    /// `consequent_lengths`, or `None` if some of them are not intervals of a measure.
    measure_conditions: Option<Vec<MeasureCondition>>,
    /// Whether `measure_conditions` is an empty list.
    has_simple_constraint: bool,
    /// Whether a rule needs more than its sides, its count and its antecedent count.
    has_optional_columns: bool,
    /// Whether the items of the current itemset are in the order of their counts, not their codes.
    has_unsorted_items: bool,
    /// The ascending indices of the consequent's items in the current itemset.
    consequent_indices: Vec<usize>,
    /// Scratch buffers for the items of each side.
    antecedent: Vec<Item>,
    consequent: Vec<Item>,
    cache_reservation: MemoryReservation,
}

impl<'a> RuleGenerator<'a> {
    pub fn new(scope: &'a RuleScope<'a>, support_lookup: &'a SupportLookup) -> Self {
        let RuleScope { task, search, sink, .. } = *scope;
        let constraint = search.constraint;
        let measure_conditions = list_measure_conditions(constraint);
        Self {
            scope,
            selection: RuleSelection::new(scope),
            emitter: PatternEmitter::new(search, sink),
            support_cache: SupportLookupCache::new(support_lookup, search.total_weight),
            confidence_cache: SubruleConfidenceCache::default(),
            min_confidence: constraint
                .compute_bounds(PatternMetric::Measure(RuleMeasure::Confidence))
                .low,
            antecedent_lengths: compute_side_lengths(constraint, PatternPart::Antecedent),
            consequent_lengths: compute_side_lengths(constraint, PatternPart::Consequent),
            has_simple_constraint: measure_conditions.as_ref().is_some_and(Vec::is_empty),
            measure_conditions,
            has_optional_columns: task.columns.has_consequent_counts
                || task.columns.has_improvements,
            has_unsorted_items: false,
            consequent_indices: Vec::new(),
            antecedent: Vec::new(),
            consequent: Vec::new(),
            cache_reservation: search.query_context.new_reservation(),
        }
    }

    /// Flushes the remaining output.
    pub fn finish(self) -> SearchResult {
        self.emitter.finish()
    }

    /// Sends the rules so far to the sink, where they can raise the top-k threshold.
    pub fn flush(&mut self) -> SearchResult {
        self.emitter.flush()
    }

    /// Emits the rules of the itemsets in `batch` whose count is in `counts` and that belong to
    /// this task's search partitions.
    pub fn generate_rules(&mut self, mut batch: ItemsetBatch, counts: Range<u64>) -> SearchResult {
        self.update_thresholds();
        let counts = counts.start.max(self.get_min_count())..counts.end;
        if self.scope.partitions.is_some()
            || !batch.counts.iter().all(|count| counts.contains(count))
        {
            for (items, count) in std::mem::take(&mut batch).iter() {
                if counts.contains(&count) && self.scope.is_assigned(items) {
                    batch.push(items.iter().copied(), count);
                }
            }
        }

        // Each item needs a label, and a key or a subset count.
        let buffer_size = batch.items.values.len() * (size_of::<u32>() + size_of::<u64>());
        let query_context = self.emitter.search.query_context;
        let _reservation = query_context.try_reserve(buffer_size)?;
        match self.support_cache.lookup {
            SupportLookup::Table(table) if self.can_generate_levels(&batch) => {
                self.generate_levels(table, &batch)
            }
            _ => self.split_itemsets(&batch),
        }
    }

    /// Emits the rules of the itemsets in `batch` whose count is in `counts`, with their utilities.
    /// The itemset search has already applied the search partitions.
    pub fn generate_utility_rules(
        &mut self,
        batch: &UtilityBatch,
        counts: Range<u64>,
    ) -> SearchResult {
        for ((items, count), &utility) in batch.itemsets.iter().zip(&batch.utilities) {
            self.set_utility(utility);
            if counts.contains(&count) {
                self.split_items(items, count)?;
            }
        }
        Ok(())
    }

    /// Emits the rules of the itemsets in `batch`, one itemset at a time.
    fn split_itemsets(&mut self, batch: &ItemsetBatch) -> SearchResult {
        let labels = self.collect_labels(&batch.items.values);
        let subset_counts = match self.support_cache.lookup {
            SupportLookup::Table(table) if self.scope.fixed_consequent.is_none() => {
                Some(table.get_subset_counts(&batch.items))
            }
            _ => None,
        };
        for (row, (items, count)) in batch.iter().enumerate() {
            self.emitter.record_work(8 * items.len())?;
            if items.len() < 2 || count < self.emitter.min_count {
                continue;
            }
            let start = batch.items.get_range(row).start;
            let subset_counts = subset_counts.as_ref().map(|subset_counts| &subset_counts[start..]);
            let itemset = LabeledItemset { items, labels: &labels[start..], count, subset_counts };
            self.split_itemset(itemset)?;
        }
        Ok(())
    }

    /// Emits the rules of one itemset that is not part of a batch.
    fn split_items(&mut self, items: &[Item], count: u64) -> SearchResult {
        self.emitter.record_work(8 * items.len())?;
        if items.len() < 2 || !self.can_itemset_qualify(count) {
            return Ok(());
        }
        let labels = &self.collect_labels(items);
        self.split_itemset(LabeledItemset { items, labels, count, subset_counts: None })
    }

    fn split_itemset(&mut self, itemset: LabeledItemset) -> SearchResult {
        match &self.scope.fixed_consequent {
            Some(consequent) => self.generate_fixed_rule(itemset, &consequent.items),
            None => self.extend_consequent(itemset, itemset_key::hash_itemset(itemset.items)),
        }
    }

    /// Adds each later item to the current consequent in turn, and recurses. `key` is the hash of
    /// the current antecedent.
    fn extend_consequent(&mut self, itemset: LabeledItemset, key: u64) -> SearchResult {
        let item_count = itemset.items.len();
        let consequent_item_count = self.consequent_indices.len() + 1;
        let antecedent_length = (item_count - consequent_item_count) as f64;
        let consequent_length = consequent_item_count as f64;
        let has_valid_lengths = self.antecedent_lengths.contains(antecedent_length)
            && self.consequent_lengths.contains(consequent_length);
        let can_extend = antecedent_length > self.antecedent_lengths.low
            && consequent_length < self.consequent_lengths.high;

        let subset_counts = itemset.subset_counts.filter(|_| consequent_item_count == 1);

        let start = self.consequent_indices.last().map_or(0, |last| last + 1);
        for index in start..item_count {
            // The items before `index` that were not moved remain in the antecedent.
            let min_antecedent_length = (index + 1 - consequent_item_count) as f64;
            let max_consequent_length = consequent_length + (item_count - index - 1) as f64;
            if min_antecedent_length > self.antecedent_lengths.high
                || max_consequent_length < self.consequent_lengths.low
                || !self.can_itemset_qualify(itemset.count)
                || (index > start && self.is_antecedent_unproductive(itemset, index)?)
            {
                break;
            }

            self.emitter.record_work(16)?;
            self.consequent_indices.push(index);
            if self.has_simple_constraint || self.may_satisfy_constraint(itemset, None) {
                let key = key.wrapping_sub(hash_item(itemset.items[index]));
                let antecedent_count = subset_counts.map_or_else(
                    || self.count_antecedent(itemset, key),
                    |counts| Ok(counts[index]),
                )?;
                // A larger consequent has a smaller antecedent, so its confidence cannot be higher.
                if antecedent_count > 0
                    && itemset.count as f64 / antecedent_count as f64 >= self.min_confidence
                    && (!can_extend || self.may_reach_thresholds(itemset, antecedent_count)?)
                {
                    if has_valid_lengths
                        && (self.has_simple_constraint
                            || self.satisfies_constraint(itemset, antecedent_count))
                    {
                        self.emit_current_rule(itemset, antecedent_count)?;
                    }
                    if can_extend
                        && (self.has_simple_constraint
                            || self.may_satisfy_constraint(itemset, Some(antecedent_count)))
                    {
                        ensure_stack(consequent_item_count, || {
                            self.extend_consequent(itemset, key)
                        })?;
                    }
                }
            } else {
                self.emitter.metrics.branches_pruned += 1;
            }
            self.consequent_indices.pop();
        }
        Ok(())
    }

    /// Returns the support count of the current antecedent, whose hash is `key`.
    fn count_antecedent(&mut self, itemset: LabeledItemset, key: u64) -> SearchResult<u64> {
        self.record_lookup()?;
        collect_sides(
            itemset.items,
            &self.consequent_indices,
            &mut self.antecedent,
            &mut self.consequent,
        );
        Ok(self.support_cache.get_support(&self.antecedent, key).count)
    }

    /// Returns the support count of the `items` whose index satisfies `is_included`.
    fn count_subset(
        &mut self,
        items: &[Item],
        is_included: impl Fn(usize) -> bool,
    ) -> SearchResult<u64> {
        self.record_lookup()?;
        Ok(self.support_cache.count_subset(items, is_included))
    }

    /// Returns the support count of `itemset` without the item at index `removed`.
    fn count_without_item(&mut self, itemset: LabeledItemset, removed: usize) -> SearchResult<u64> {
        match itemset.subset_counts {
            Some(subset_counts) => Ok(subset_counts[removed]),
            None => self.count_subset(itemset.items, |index| index != removed),
        }
    }

    /// Accounts for the time and the memory of a lookup in the tidset index.
    #[inline]
    fn record_lookup(&mut self) -> SearchResult {
        if let SupportLookup::Table(_) = self.support_cache.lookup {
            return Ok(());
        }
        let baskets = self.scope.task.source.in_memory_baskets();
        self.emitter.record_work(baskets.map_or(0, |baskets| baskets.len() / 64))?;
        self.trim_caches()
    }

    /// Clears the caches if they are too large.
    fn trim_caches(&mut self) -> SearchResult {
        let cache_size = self.support_cache.memory_size() + self.confidence_cache.memory_size();
        if !can_keep_cache(cache_size, &mut self.cache_reservation)? {
            self.support_cache.clear();
            self.confidence_cache = SubruleConfidenceCache::default();
        }
        Ok(())
    }
}

/// Returns the value of [`RuleGenerator::measure_conditions`] for `constraint`.
fn list_measure_conditions(constraint: &Constraint) -> Option<Vec<MeasureCondition>> {
    let mut conditions = Vec::new();
    for conjunct in constraint.conjuncts() {
        let &ConstraintExpr::InRange(metric, interval) = conjunct else { return None };
        match metric {
            PatternMetric::Count
            | PatternMetric::Support
            | PatternMetric::Length(_)
            | PatternMetric::Improvement => {}
            PatternMetric::Measure(RuleMeasure::Confidence) if interval.high >= 1.0 => {}
            PatternMetric::Measure(measure) => {
                conditions.push(MeasureCondition { measure, interval })
            }
            PatternMetric::Sum(..) | PatternMetric::Range(..) => return None,
        }
    }
    Some(conditions)
}

/// Iterates over the ranges of `0..len` between the `consequent_indices`.
fn iter_antecedent_ranges(
    len: usize,
    consequent_indices: &[usize],
) -> impl Iterator<Item = Range<usize>> {
    let starts = std::iter::once(0).chain(consequent_indices.iter().map(|index| index + 1));
    starts.zip(consequent_indices.iter().copied().chain([len])).map(|(start, end)| start..end)
}

/// Splits `items` into `antecedent` and `consequent`, replacing the contents of both.
fn collect_sides(
    items: &[Item],
    consequent_indices: &[usize],
    antecedent: &mut Vec<Item>,
    consequent: &mut Vec<Item>,
) {
    antecedent.clear();
    antecedent.extend(
        iter_antecedent_ranges(items.len(), consequent_indices).flat_map(|range| &items[range]),
    );
    consequent.clear();
    consequent.extend(consequent_indices.iter().map(|&index| items[index]));
}
