//! Minimal rare itemsets and negative patterns. Candidates of both kinds are built from frequent
//! itemsets, and counted in a tidset index.

mod negative;
mod rare;
#[cfg(test)]
mod tests;

pub use negative::mine_negative_patterns;
pub use rare::mine_rare_itemsets;

use crate::Item;
use crate::constraint::{Constraint, Interval, PatternMetric, PatternPart, ValueSummary};
use crate::itemset::{AUTO, Baskets, CollectedItemsets, ItemOutputMap, ItemsetKind, ItemsetTask};
use crate::search::{SearchContext, SearchResult};
use crate::statistics::ContingencyTable;

/// Collects all itemsets that reach the threshold of `search` and satisfy `constraint`.
fn collect_frequent_itemsets(
    baskets: Baskets,
    constraint: &Constraint,
    search: &SearchContext,
) -> SearchResult<CollectedItemsets> {
    let task = ItemsetTask::new(ItemsetKind::Frequent, baskets, ItemOutputMap::default());
    let mut frequent_search =
        SearchContext::new(search.query_context, search.total_weight, search.current_min_count());
    frequent_search.constraint = constraint;
    CollectedItemsets::try_collect(search.query_context, usize::MAX, |sink| {
        search.query_context.progress.run_collection(|| (AUTO.mine)(&task, &frequent_search, sink))
    })
}

/// Returns whether a pattern can satisfy `constraint`. A metric is unbounded if it depends on a
/// part that is missing from `parts`, or on `counts` and `counts` is `None`.
fn can_satisfy(
    constraint: &Constraint,
    parts: &[(PatternPart, &[Item])],
    counts: Option<ContingencyTable>,
) -> bool {
    let get_items = |required_part| {
        parts.iter().find_map(|&(part, items)| (part == required_part).then_some(items))
    };
    let summarize_values = |part, values_id| -> Option<ValueSummary> {
        let items = get_items(part)?;
        let item_values = constraint.item_values(values_id);
        Some(items.iter().map(|&item| item_values[item as usize]).collect())
    };
    let compute_metric = |metric| match metric {
        PatternMetric::Length(part) => get_items(part).map(|items| items.len() as f64),
        PatternMetric::Sum(part, values_id) => {
            summarize_values(part, values_id).map(ValueSummary::sum)
        }
        PatternMetric::Range(part, values_id) => {
            summarize_values(part, values_id).map(ValueSummary::value_range)
        }
        PatternMetric::Count => counts.map(|counts| counts.joint_count as f64),
        PatternMetric::Support => {
            counts.map(|counts| counts.joint_count as f64 / counts.total_weight as f64)
        }
        PatternMetric::Measure(measure) => counts.map(|counts| measure.compute_value(counts)),
        PatternMetric::Improvement => None,
    };
    let compute_interval =
        |metric| compute_metric(metric).map_or(Interval::ALL, Interval::from_point);
    constraint.evaluate_bounds(compute_interval).is_possible()
}
