//! Multiple minimum supports: each item has a threshold, and an itemset must reach the lowest
//! threshold of its items.
//!
//! This condition is not anti-monotone, so items are grouped into classes by threshold. One search
//! per class, lowest threshold first, finds the itemsets that have an item of that class and none
//! of a lower class.

use crate::Item;
use crate::constraint::{ConstraintExpr, Interval, PatternMetric, PatternPart};
use crate::itemset::Renumbering;
use crate::search::{SearchContext, SearchResult};
use crate::statistics::support_to_min_count;

/// The maximum ratio between two thresholds of one class. It bounds the number of searches.
const MAX_CLASS_RATIO: f64 = 1.1;

/// The minimum support of each item, and the classes of items with similar thresholds.
#[derive(Debug)]
pub struct ItemThresholds {
    /// The minimum support of each item, or `None` if it uses the default threshold.
    supports: Vec<Option<f64>>,
    /// The class of each item. The default threshold has the class `class_min_supports.len()`.
    classes: Vec<usize>,
    /// The lowest support in each class, ascending.
    class_min_supports: Vec<f64>,
}

impl ItemThresholds {
    /// Groups the items into classes. `supports[item]` is the item's minimum support, or `None` for
    /// the default threshold.
    pub fn new(supports: Vec<Option<f64>>) -> Self {
        let mut class_min_supports: Vec<f64> = supports.iter().flatten().copied().collect();
        class_min_supports.sort_unstable_by(f64::total_cmp);
        class_min_supports.dedup_by(|support, class_min| *support <= *class_min * MAX_CLASS_RATIO);
        let find_class = |support: &Option<f64>| match *support {
            Some(support) => {
                class_min_supports.partition_point(|&class_min| class_min <= support) - 1
            }
            None => class_min_supports.len(),
        };
        Self { classes: supports.iter().map(find_class).collect(), supports, class_min_supports }
    }

    /// Returns the lowest item-specific minimum support, or `None` if all items use the default.
    pub fn min_support(&self) -> Option<f64> {
        self.class_min_supports.first().copied()
    }

    /// Returns whether `count` reaches the threshold of at least one of `items`.
    #[inline]
    pub fn is_frequent(
        &self,
        items: &[Item],
        count: u64,
        total_weight: u64,
        default_min_count: u64,
    ) -> bool {
        let support = count as f64 / total_weight as f64;
        let meets_threshold = |item_support: Option<f64>| {
            item_support.map_or(count >= default_min_count, |item_support| support >= item_support)
        };
        items.iter().any(|&item| meets_threshold(self.supports[item as usize]))
    }

    /// Calls `run_search` once per class, with a constraint on the items in `parts`. Each pattern
    /// is found once, and must still be checked with [`Self::is_frequent`]. `renumbering` is the
    /// renumbering that was applied to the items of the search, if any.
    pub fn search_each_class(
        &self,
        default_min_count: u64,
        parts: &[PatternPart],
        search: &SearchContext,
        renumbering: Option<&Renumbering>,
        run_search: impl Fn(&SearchContext) -> SearchResult,
    ) -> SearchResult {
        let class_min_counts = self
            .class_min_supports
            .iter()
            .map(|&class_min| support_to_min_count(class_min, search.total_weight));
        let class_min_counts: Vec<u64> = class_min_counts.chain([default_min_count]).collect();
        let selected_classes =
            renumbering.map(|renumbering| renumbering.reindex_table(&self.classes));
        let classes = selected_classes.as_ref().unwrap_or(&self.classes);
        let _reservation =
            search.query_context.try_reserve(2 * classes.len() * size_of::<f64>())?;

        let mut distinct_min_counts: Vec<u64> =
            classes.iter().map(|&class| class_min_counts[class]).collect();
        distinct_min_counts.sort_unstable();
        distinct_min_counts.dedup();
        distinct_min_counts.retain(|&min_count| min_count <= search.total_weight);

        search.query_context.progress.run_phases(distinct_min_counts, |min_count| {
            search.check_cancelled()?;
            let mut constraint = search.constraint.clone();
            // Bounds the number of a pattern's items whose minimum count satisfies `is_marked`.
            let mut build_sum_predicates = |is_marked: &dyn Fn(u64) -> bool, interval| {
                let indicators =
                    classes.iter().map(|&class| f64::from(is_marked(class_min_counts[class])));
                let values_id = constraint.add_item_values(indicators);
                parts.iter().map(move |&part| {
                    ConstraintExpr::InRange(PatternMetric::Sum(part, values_id), interval)
                })
            };
            let has_class_item = ConstraintExpr::from_disjuncts(build_sum_predicates(
                &|count| count == min_count,
                Interval::at_least(1.0),
            ));
            let has_no_lower_class_item = ConstraintExpr::from_conjuncts(build_sum_predicates(
                &|count| count < min_count,
                Interval::at_most(0.0),
            ));
            constraint.add_conjunct(ConstraintExpr::from_conjuncts([
                has_class_item,
                has_no_lower_class_item,
            ]));

            let mut search = search.with_constraint(&constraint);
            search.min_count = min_count.max(1);
            run_search(&search)
        })
    }
}
