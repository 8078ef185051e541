//! Generates the rules of each batch of itemsets as the search emits it, with lookups in the tidset
//! index. Lookups then need no stored subsets, so the search may skip itemsets: see [`Reduction`].

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use super::super::consequents::build_consequent_filter;
use super::super::generator::{RuleGenerator, RuleScope};
use super::super::redundancy::ProductivityFilter;
use super::super::relax;
use super::super::support_lookup::SupportLookup;
use super::RuleSearch;
use crate::Item;
use crate::constraint::PatternPart;
use crate::itemset::{
    AUTO, ItemOutputMap, ItemsetBatch, ItemsetKind, ItemsetPredicate, ItemsetTask,
    mine_filtered_itemsets,
};
use crate::search::{Objective, PatternSink, SearchContext, SearchResult};
use crate::utility::{UtilityBaskets, UtilityBatch, UtilityTask, mine_high_utility_itemsets};

/// The maximum length of the consequents that a [`ProductivityFilter`] tries for each itemset,
/// unless the consequent is fixed.
const MAX_TESTED_CONSEQUENT_LENGTH: f64 = 3.0;

/// The itemsets to which a streaming search is reduced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// All frequent itemsets.
    None,
    /// The itemsets that reach the threshold on the utility.
    HighUtility,
    /// The itemsets that can be part of a productive rule.
    Productive { max_consequent_length: usize },
    /// The closed itemsets. The generator derives the others that reach the thresholds.
    Closed,
}

impl Reduction {
    pub fn select(scope: &RuleScope) -> Self {
        let RuleScope { task, search, .. } = scope;
        if task.utility.is_some()
            && search.iter_objectives().any(|objective| objective == Objective::Utility)
        {
            return Self::HighUtility;
        }
        if task.source.algorithm.name != AUTO.name {
            return Self::None;
        }

        let max_length = match &scope.fixed_consequent {
            Some(consequent) => Some(consequent.items.len() as f64),
            None => {
                Some(relax::compute_side_lengths(search.constraint, PatternPart::Consequent).high)
                    .filter(|&length| length <= MAX_TESTED_CONSEQUENT_LENGTH)
            }
        };
        if let Some(max_length) = max_length.filter(|_| scope.compute_min_improvement() > 0.0) {
            return Self::Productive { max_consequent_length: max_length as usize };
        }

        // Adding a redundant item to a side of an accepted rule must give an accepted rule.
        let bounds = scope.create_bounds();
        let can_grow = |side| relax::is_preserved_by_redundant_items(search.constraint, side);
        // Without a top-k, the improvement alone rejects too few itemsets to repay the lookups.
        let is_selective =
            !bounds.is_empty() || (search.top_k.is_some() && scope.compute_min_improvement() > 0.0);
        let can_use_closure = is_selective
            && bounds.is_exactly_ordered()
            && task.source.item_conflicts.is_none()
            && (can_grow(PatternPart::Antecedent) || can_grow(PatternPart::Consequent));
        if can_use_closure { Self::Closed } else { Self::None }
    }
}

/// The rule generators of a streaming search, and its minimum count.
pub struct GeneratorPool<'a> {
    scope: &'a RuleScope<'a>,
    index: &'a SupportLookup,
    idle_generators: Mutex<Vec<RuleGenerator<'a>>>,
    min_count: AtomicU64,
    compute_min_count: &'a (dyn Fn() -> u64 + Sync),
}

impl<'a> GeneratorPool<'a> {
    pub fn new(
        scope: &'a RuleScope<'a>,
        index: &'a SupportLookup,
        compute_min_count: &'a (dyn Fn() -> u64 + Sync),
    ) -> Self {
        let min_count = AtomicU64::new(0);
        Self { scope, index, idle_generators: Mutex::default(), min_count, compute_min_count }
    }

    /// Makes the itemset search of `search` emit small batches and follow the top-k threshold.
    pub fn attach_search<'b>(&'b self, search: &mut SearchContext<'b>) {
        search.batch_limits = self.scope.search.batch_limits;
        search.raised_min_count = self.scope.search.top_k.map(|_| &self.min_count);
    }

    /// Calls `generate` with an idle generator, and sends its rules to the sink.
    pub fn run_generator(
        &self,
        generate: impl FnOnce(&mut RuleGenerator) -> SearchResult,
    ) -> SearchResult {
        let lock_generators =
            || self.idle_generators.lock().unwrap_or_else(PoisonError::into_inner);
        let generator = lock_generators().pop();
        let mut generator = generator.unwrap_or_else(|| RuleGenerator::new(self.scope, self.index));
        generate(&mut generator)?;
        generator.flush()?;
        lock_generators().push(generator);
        if self.scope.search.top_k.is_some() {
            self.min_count.fetch_max((self.compute_min_count)(), Ordering::Relaxed);
        }
        Ok(())
    }
}

impl RuleSearch<'_> {
    /// Emits the rules whose count is in `counts`. The baskets must be in memory.
    pub(super) fn stream_rules(&self, counts: Range<u64>) -> SearchResult {
        let compute_min_count = || self.compute_min_count();
        let generators = GeneratorPool::new(&self.scope, self.get_index()?, &compute_min_count);
        let mut search = self.create_itemset_search(&self.itemset_constraint, counts.start);
        generators.attach_search(&mut search);

        let generate_rules = |batch| {
            generators.run_generator(|generator| generator.generate_rules(batch, counts.clone()))
        };
        match self.reduction {
            Reduction::None => self.mine_itemsets(ItemsetKind::Frequent, &search, &generate_rules),
            Reduction::Productive { max_consequent_length } => {
                self.mine_productive_itemsets(max_consequent_length, &search, &generate_rules)
            }
            Reduction::Closed => self.mine_itemsets(ItemsetKind::Closed, &search, &|batch| {
                generators.run_generator(|generator| {
                    generator.generate_closure_rules(&batch, counts.clone())
                })
            }),
            Reduction::HighUtility => self.mine_high_utility_itemsets(search, &|batch| {
                generators.run_generator(|generator| {
                    generator.generate_utility_rules(&batch, counts.clone())
                })
            }),
        }
    }

    fn mine_productive_itemsets(
        &self,
        max_consequent_length: usize,
        search: &SearchContext,
        sink: PatternSink<ItemsetBatch>,
    ) -> SearchResult {
        let baskets = self.get_baskets()?;
        let index = self.get_index()?;
        let _reservation = search.query_context.try_reserve(baskets.code_count)?;
        let is_allowed = build_consequent_filter(self.scope.search.constraint);
        let is_consequent_item: Vec<bool> =
            (0..baskets.code_count as Item).map(is_allowed).collect();
        let create_predicate = || -> ItemsetPredicate {
            let mut filter =
                ProductivityFilter::new(index, &is_consequent_item, max_consequent_length, search);
            Box::new(move |items| filter.accepts_itemset(items))
        };
        let task = ItemsetTask::new(ItemsetKind::Frequent, baskets, ItemOutputMap::default());
        mine_filtered_itemsets(&task, search, &create_predicate, sink)
    }

    /// Returns the baskets of the search with their utilities, if it bounds the utility.
    pub(super) fn get_bounded_utilities(&self) -> Option<UtilityBaskets<'_>> {
        let task = self.scope.task;
        let input = task.utility.filter(|_| self.reduction == Reduction::HighUtility)?;
        // The items of the source may have been renumbered.
        Some(UtilityBaskets { baskets: task.source.in_memory_baskets()?, ..input })
    }

    fn mine_high_utility_itemsets<'b>(
        &'b self,
        mut search: SearchContext<'b>,
        sink: PatternSink<UtilityBatch>,
    ) -> SearchResult {
        let Some(input) = self.get_bounded_utilities() else { return Ok(()) };
        // A rule has the utility of its itemset, so the itemset search can read the heap of rules.
        let top_k = self.scope.search.top_k;
        search.top_k = top_k.filter(|top_k| top_k.spec.objective == Objective::Utility);
        search.partitions = self.scope.search.partitions;
        let task = UtilityTask {
            kind: ItemsetKind::Frequent,
            input,
            output_map: ItemOutputMap::default(),
            min_utility: i128::MIN,
        };
        mine_high_utility_itemsets(&task, &search, sink)
    }
}
