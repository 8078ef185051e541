//! Association rule generation: every split of a frequent itemset into antecedent and consequent.
//!
//! Most of the work is looking up the support count of each side. If the frequent itemsets fit in
//! memory, the counts come from a hash table of them (`support_table`). If they do not fit, or if a
//! constraint or a `LIMIT` selects only a few of them, each side is counted on demand from a tidset
//! index of the baskets. With the table, `generator::levels` generates the rules of a whole batch
//! of itemsets at a time. On a cluster, `search::partitioning` divides the itemset search too.
//!
//! Each of these steps prunes that search:
//!
//! - `relax` turns the constraint on rules into a constraint on itemsets.
//! - `measure_bounds` turns a threshold on leverage, a p-value or the chi-square statistic into a
//!   minimum count, and bounds the splits of an itemset.
//! - `search::top_k` searches the itemsets by descending count until no better rule can follow.
//! - `search::streaming` skips the itemsets that cannot give a productive rule or reach a threshold
//!   on the utility, or derives the needed itemsets from the closed ones.

mod batch;
mod compact_itemsets;
mod consequents;
mod generator;
mod improvement_calculator;
mod itemset_key;
mod measure_bounds;
mod most_frequent;
mod redundancy;
pub(super) mod relax;
mod search;
mod subrule_cache;
mod support_lookup;
mod support_table;
#[cfg(test)]
mod tests;

pub use batch::{RuleBatch, RuleColumns};
pub use improvement_calculator::ImprovementCalculator;
use measure_bounds::iter_bounded_measures;
use search::RuleSearch;

use crate::constraint::{Constraint, ConstraintExpr, Interval, PatternMetric, PatternPart};
use crate::itemset::{ItemOutputMap, ItemsetBatch, ItemsetKind, ItemsetSource};
use crate::search::{PatternSink, SearchContext, SearchResult};
use crate::statistics::RuleMeasure;
use crate::utility::UtilityBaskets;

/// The parameters of [`mine_rules`]. The confidence threshold is part of the search's constraint.
#[derive(Clone, Copy)]
pub struct RuleTask<'a> {
    /// The baskets and the algorithm that mines their itemsets.
    pub source: ItemsetSource<'a>,
    /// The output value of each item.
    pub output_map: ItemOutputMap<'a>,
    pub columns: RuleColumns,
    /// Whether an itemset gives only its most confident rule with a one-item consequent, and of
    /// equals the one with the least consequent. The constraint applies after that choice.
    pub is_one_per_itemset: bool,
    /// The utilities of the items of `source`. Required if the search bounds the utility.
    pub utility: Option<UtilityBaskets<'a>>,
}

/// Mines the rules of `task.source` that satisfy the threshold and constraint of `search`. Passes
/// them to `sink` in batches, in unspecified order.
///
/// # Errors
///
/// Returns an error if the query is cancelled, the memory pool rejects a required reservation, the
/// itemset search fails, or `sink` fails.
pub fn mine_rules(
    task: &RuleTask,
    search: &SearchContext,
    sink: PatternSink<RuleBatch>,
) -> SearchResult {
    let mut task = *task;
    // The heap of a top-k evaluates the measure from the batch.
    task.columns.has_consequent_counts |= iter_bounded_measures(search).next().is_some();
    let mut constraint = search.constraint.clone();
    if task.is_one_per_itemset {
        let length = PatternMetric::Length(PatternPart::Consequent);
        constraint.add_conjunct(ConstraintExpr::InRange(length, Interval::at_most(1.0)));
    }
    let search_rules = |constraint: &Constraint, consequent| {
        RuleSearch::new(&task, &search.with_constraint(constraint), sink, consequent)?.run()
    };

    let code_count = task.source.code_count;
    let has_chi_square =
        iter_bounded_measures(search).any(|measure| measure == RuleMeasure::ChiSquare);
    match consequents::list_consequents(&constraint, code_count) {
        // The chi-square statistic has a bound only for one consequent at a time.
        Some(consequents) if consequents.len() > 1 && has_chi_square => {
            search.query_context.progress.run_phases(consequents, |items| {
                let constraint = consequents::restrict_consequent(&constraint, &items, code_count);
                search_rules(&constraint, Some(items))
            })
        }
        Some(mut consequents) if consequents.len() <= 1 => {
            consequents.pop().map_or(Ok(()), |items| search_rules(&constraint, Some(items)))
        }
        _ => search_rules(&constraint, None),
    }
}

/// Mines the itemsets from which the rules of `search` are generated, and all their subsets.
pub fn mine_rule_itemsets(
    source: ItemsetSource,
    search: &SearchContext,
    sink: PatternSink<ItemsetBatch>,
) -> SearchResult {
    let subset_constraint =
        relax::relax_to_subsets(&relax::relax_to_itemsets(search.constraint, source.code_count));
    let mut itemset_search = search.with_constraint(&subset_constraint);
    itemset_search.min_count = search.current_min_count();
    // Only rule generation is partitioned: the sides of a rule can belong to any partition.
    itemset_search.partitions = None;
    source.mine_itemsets(ItemsetKind::Frequent, ItemOutputMap::default(), &itemset_search, sink)
}
