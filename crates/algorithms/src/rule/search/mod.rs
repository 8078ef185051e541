//! Mines the itemsets of a rule search, and passes them to the rule generators.
//!
//! There are two ways to do so. This module stores the itemsets and builds a support table of them,
//! which has the fastest lookups. [`streaming`] generates the rules of each batch as it arrives,
//! with lookups in a tidset index. It is the fallback if the itemsets do not fit in memory, if the
//! query reads few of them, or if most of them are redundant.

mod negative_association;
mod pair_estimate;
mod partitioning;
mod streaming;
mod top_k;

use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use self::partitioning::ItemsetPartitions;
use self::streaming::Reduction;
use super::compact_itemsets::StoredItemsets;
use super::consequents::FixedConsequent;
use super::generator::{RuleGenerator, RuleScope};
use super::measure_bounds::{Association, iter_bounded_measures};
use super::redundancy::RedundancySampler;
use super::support_lookup::SupportLookup;
use super::support_table::SupportTable;
use super::{RuleBatch, RuleTask, relax};
use crate::Item;
use crate::constraint::Constraint;
use crate::itemset::{
    BasketStorage, Baskets, ItemOutputMap, ItemsetBatch, ItemsetKind, ItemsetSource, TidsetIndex,
};
use crate::search::{
    BatchLimits, Objective, PatternSink, SearchContext, SearchError, SearchResult, WorkerPool,
};
use crate::statistics::RuleMeasure;

/// Number of itemsets that can be mined and stored in the time needed to generate the rules of one
/// itemset from the tidset index.
const INDEX_COST_IN_ITEMSETS: usize = 30;

/// One search for the rules of a group.
pub struct RuleSearch<'a> {
    scope: RuleScope<'a>,
    /// The constraint that the itemset of every rule satisfies.
    itemset_constraint: Constraint,
    reduction: Reduction,
    /// Set if this task mines only the itemsets whose rules it generates.
    itemset_partitions: Option<ItemsetPartitions>,
    /// The tidset index, which is built on first use.
    index: OnceLock<SupportLookup>,
}

impl<'a> RuleSearch<'a> {
    /// Creates a search. `consequent` must be `None`, or the only consequent that the constraint of
    /// `search` allows.
    pub fn new(
        task: &'a RuleTask<'a>,
        search: &'a SearchContext<'a>,
        sink: PatternSink<'a, RuleBatch>,
        consequent: Option<Vec<Item>>,
    ) -> SearchResult<Self> {
        let mut fixed_consequent = consequent.map(|items| FixedConsequent { items, count: None });
        if let Some(consequent) = &mut fixed_consequent
            && iter_bounded_measures(search).next().is_some()
        {
            consequent.count = count_itemset(task.source, &consequent.items, search)?;
        }
        let mut scope = RuleScope {
            task,
            search,
            sink,
            fixed_consequent,
            association: Association::Any,
            partitions: search.partitions,
        };
        if should_separate_associations(&scope) {
            scope.association = Association::Positive;
        }
        let mut rule_search = Self {
            itemset_constraint: relax::relax_to_itemsets(search.constraint, task.source.code_count),
            reduction: Reduction::select(&scope),
            itemset_partitions: None,
            scope,
            index: OnceLock::new(),
        };
        rule_search.itemset_partitions = rule_search.partition_itemsets()?;
        if rule_search.itemset_partitions.is_some() {
            rule_search.scope.partitions = None;
        }
        Ok(rule_search)
    }

    pub fn run(&self) -> SearchResult {
        let search = self.scope.search;
        if let Some(heap) = search.top_k.filter(|heap| heap.spec.objective != Objective::Utility) {
            return self.search_top_k(heap);
        }
        let share = if self.scope.association == Association::Any { 1.0 } else { 0.5 };
        search.query_context.progress.run_phase(share, || self.search_all_counts())?;
        self.search_negative_associations(self.compute_min_antecedent_count()..u64::MAX)
    }

    /// Emits the rules of all itemsets that reach the minimum count, without rounds.
    fn search_all_counts(&self) -> SearchResult {
        let search = self.scope.search;
        let counts = self.compute_min_count()..search.total_weight + 1;
        if counts.is_empty() {
            return Ok(());
        }
        if self.reduction == Reduction::HighUtility {
            return self.stream_rules(counts);
        }

        // A query with a limit usually needs few itemsets, so bound the number collected.
        let max_itemset_count =
            search.limit.map_or(usize::MAX, |limit| limit.saturating_mul(4).max(1 << 20));
        let itemset_search = self.create_itemset_search(&self.itemset_constraint, counts.start);
        let should_sample = self.reduction != Reduction::None;
        let itemsets = self.collect_itemsets(max_itemset_count, |sink| {
            self.mine_unless_redundant(&itemset_search, should_sample, sink)
        });
        match self.recover_with_index(itemsets)? {
            Some(itemsets) => self.generate_stored_rules(&itemsets, counts),
            None => self.stream_rules(counts),
        }
    }

    /// Returns the minimum count that the thresholds and the top-k imply at present.
    fn compute_min_count(&self) -> u64 {
        self.scope.search.current_min_count().max(self.scope.create_bounds().min_joint_count)
    }

    /// Creates the context of an itemset search. Without `itemset_partitions` it covers all search
    /// partitions, because the sides of a rule can belong to any of them.
    fn create_itemset_search<'b>(
        &'b self,
        constraint: &'b Constraint,
        min_count: u64,
    ) -> SearchContext<'b> {
        let mut search = self.scope.search.with_constraint(constraint);
        search.min_count = min_count;
        search.top_k = None;
        search.partitions = self.itemset_partitions.as_ref().map(|own| &own.partitions);
        search.batch_limits = BatchLimits::default();
        search
    }

    fn mine_itemsets(
        &self,
        kind: ItemsetKind,
        search: &SearchContext,
        sink: PatternSink<ItemsetBatch>,
    ) -> SearchResult {
        self.scope.task.source.mine_itemsets(kind, ItemOutputMap::default(), search, sink)
    }

    /// Mines the frequent itemsets of `search`. If `should_sample` is true, stops with
    /// `SearchError::LimitExceeded` once nearly all of them have a redundant item.
    fn mine_unless_redundant(
        &self,
        search: &SearchContext,
        should_sample: bool,
        sink: PatternSink<ItemsetBatch>,
    ) -> SearchResult {
        let baskets = self.scope.task.source.in_memory_baskets().filter(|_| should_sample);
        let sampler = Mutex::new(baskets.map(RedundancySampler::new));
        self.mine_itemsets(ItemsetKind::Frequent, search, &|batch| {
            let mut sampler = sampler.lock().unwrap_or_else(PoisonError::into_inner);
            // If the index does not fit in memory, sampling ends, because the table may still fit.
            if let Some(mut full_sampler) = sampler.take_if(|sampler| sampler.add_batch(&batch))
                && let Ok(index) = self.get_index()
            {
                if full_sampler.test_sample(index, search)? {
                    return Err(SearchError::limit_exceeded(
                        "nearly all sampled itemsets have a redundant item",
                    ));
                }
                *sampler = Some(full_sampler);
            }
            drop(sampler);
            sink(batch)
        })
    }

    /// Stores the itemsets of `mine`. `max_itemset_count` applies only if the tidset index can
    /// replace them.
    fn collect_itemsets(
        &self,
        max_itemset_count: usize,
        mine: impl FnOnce(PatternSink<ItemsetBatch>) -> SearchResult,
    ) -> SearchResult<StoredItemsets> {
        let baskets = self.scope.task.source.in_memory_baskets();
        let max_itemset_count = baskets.map_or(usize::MAX, |_| max_itemset_count);
        let query_context = self.scope.search.query_context;
        StoredItemsets::try_collect(query_context, max_itemset_count, |sink| {
            query_context.progress.run_collection(|| mine(sink))
        })
    }

    /// Replaces the error of a memory or size limit by `None`, if the tidset index can supply the
    /// counts instead.
    fn recover_with_index<T>(&self, result: SearchResult<T>) -> SearchResult<Option<T>> {
        match result {
            Err(SearchError::OutOfMemory(_) | SearchError::LimitExceeded(_))
                if self.scope.task.source.in_memory_baskets().is_some() =>
            {
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    fn get_baskets(&self) -> SearchResult<Baskets<'a>> {
        let baskets = self.scope.task.source.in_memory_baskets();
        baskets.ok_or_else(|| SearchError::limit_exceeded("the baskets must fit in memory"))
    }

    /// Returns the index of the items that can still occur in a rule.
    fn get_index(&self) -> SearchResult<&SupportLookup> {
        if let Some(index) = self.index.get() {
            return Ok(index);
        }
        let search = self.scope.search;
        let min_count = self.compute_min_count().min(self.compute_min_antecedent_count());
        let fixed_count = self.scope.fixed_consequent.as_ref().and_then(|fixed| fixed.count);
        let min_count = fixed_count.map_or(min_count, |count| count.min(min_count));
        let index = TidsetIndex::new(self.get_baskets()?, min_count, search.query_context)?;
        Ok(self.index.get_or_init(|| SupportLookup::Index(index)))
    }

    /// Emits the rules of the `itemsets` whose count is in `counts`. `itemsets` must be all that
    /// reach `counts.start` and satisfy the itemset constraint.
    fn generate_stored_rules(&self, itemsets: &StoredItemsets, counts: Range<u64>) -> SearchResult {
        if itemsets.itemset_count == 0 {
            return Ok(());
        }
        let table = self.recover_with_index(self.build_table(itemsets, counts.start))?;
        let table = table.map(SupportLookup::Table);
        let support_lookup = match &table {
            Some(table) => table,
            None => self.get_index()?,
        };
        self.for_each_stored_batch(&self.scope, support_lookup, itemsets, |generator, batch| {
            generator.generate_rules(batch, counts.clone())
        })
    }

    /// Builds the support table of `itemsets` and their subsets.
    fn build_table(&self, itemsets: &StoredItemsets, min_count: u64) -> SearchResult<SupportTable> {
        let RuleScope { task, search, .. } = self.scope;
        if let Some(partitions) = &self.itemset_partitions {
            let subsets = self.collect_foreign_subsets(partitions, itemsets, min_count)?;
            return SupportTable::new(&[itemsets, &subsets], task.source.code_count, search);
        }
        let subset_constraint = relax::relax_to_subsets(&self.itemset_constraint);
        if subset_constraint.expr == self.itemset_constraint.expr {
            return SupportTable::new(&[itemsets], task.source.code_count, search);
        }
        if self.index.get().is_some() {
            return Err(SearchError::limit_exceeded("the tidset index already counts the subsets"));
        }
        let subset_search = self.create_itemset_search(&subset_constraint, min_count);
        let all_subsets = self
            .collect_itemsets(INDEX_COST_IN_ITEMSETS * itemsets.itemset_count, |sink| {
                self.mine_itemsets(ItemsetKind::Frequent, &subset_search, sink)
            })?;
        SupportTable::new(&[&all_subsets], task.source.code_count, search)
    }

    /// Calls `generate` for each batch of `itemsets`, in order and on all threads.
    fn for_each_stored_batch(
        &self,
        scope: &RuleScope,
        support_lookup: &SupportLookup,
        itemsets: &StoredItemsets,
        generate: impl Fn(&mut RuleGenerator, ItemsetBatch) -> SearchResult + Sync,
    ) -> SearchResult {
        let worker_pool =
            WorkerPool::new(scope.search, || RuleGenerator::new(scope, support_lookup));
        let process_batch = |generator: &mut RuleGenerator, batch_index: usize| {
            generate(generator, itemsets.batches[batch_index].decode_batch())?;
            if scope.search.top_k.is_some() { generator.flush() } else { Ok(()) }
        };
        worker_pool.run_root_task(
            |generator| {
                worker_pool.run_root_branches(generator, itemsets.batches.len(), &process_batch)
            },
            RuleGenerator::finish,
        )
    }
}

/// Whether a threshold on the chi-square statistic can prune enough to justify separate searches
/// for the positive and the negative associations.
fn should_separate_associations(scope: &RuleScope) -> bool {
    let search = scope.search;
    let chi_square = Objective::Rule(RuleMeasure::ChiSquare);
    let compute_min_count = |association| {
        let bounds = RuleScope { association, ..scope.clone() }.create_bounds();
        bounds.min_joint_count.max(search.current_min_count())
    };
    scope.fixed_consequent.as_ref().is_some_and(|consequent| consequent.count.is_some())
        && (search.top_k.is_some_and(|top_k| top_k.spec.objective == chi_square)
            || compute_min_count(Association::Positive) > compute_min_count(Association::Any))
}

/// Returns the count of `items`, or `None` if `source` does not have all baskets of its group.
fn count_itemset(
    source: ItemsetSource,
    items: &[Item],
    search: &SearchContext,
) -> SearchResult<Option<u64>> {
    let mut count = 0;
    let add_baskets = &mut |baskets: Baskets| {
        for (basket, weight) in baskets.iter() {
            count += weight * u64::from(items.iter().all(|item| basket.contains(item)));
        }
        search.check_cancelled()
    };
    match source.storage {
        BasketStorage::Memory(baskets) => baskets.iter_chunks().try_for_each(add_baskets)?,
        BasketStorage::Disk(basket_file) => basket_file.read_batches(add_baskets)?,
        BasketStorage::Projections(..) | BasketStorage::Itemsets(_) => return Ok(None),
    }
    Ok(Some(count))
}
