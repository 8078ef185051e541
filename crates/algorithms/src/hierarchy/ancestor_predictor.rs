//! Predicts the count and confidence of a rule from its ancestor rules. If skim milk is a quarter
//! of all milk, a rule about skim milk is expected to have a quarter of the support of the same
//! rule about milk, and the same confidence.

use hashbrown::HashMap;

use super::Taxonomy;
use crate::Item;
use crate::itemset::{IntersectionCache, ItemConflicts, TidsetIndex};

/// The count and confidence that an ancestor rule predicts for a rule.
#[derive(Clone, Copy, Debug)]
pub struct RuleExpectation {
    pub count: f64,
    pub confidence: f64,
    /// The larger of the relative errors of the actual count and confidence against these values.
    pub deviation: f64,
}

/// Computes the expectations of the rules of one group by counting their ancestor rules.
pub struct AncestorPredictor<'a> {
    taxonomy: &'a Taxonomy,
    conflicts: &'a ItemConflicts,
    index: &'a TidsetIndex,
    cache: IntersectionCache,
    /// Counts by itemset. The rules generated from one itemset have the same ancestor itemsets.
    cached_counts: HashMap<Vec<Item>, u64>,
    sorted_items: Vec<Item>,
}

impl<'a> AncestorPredictor<'a> {
    /// Creates a predictor. `index` must be built from baskets that are extended with the ancestors
    /// of their items.
    pub fn new(
        taxonomy: &'a Taxonomy,
        conflicts: &'a ItemConflicts,
        index: &'a TidsetIndex,
    ) -> Self {
        Self {
            taxonomy,
            conflicts,
            index,
            cache: IntersectionCache::default(),
            cached_counts: HashMap::new(),
            sorted_items: Vec::new(),
        }
    }

    /// Returns the expectation with the smallest `deviation` among the ancestor rules that replace
    /// one item by its parent, or `None` if there is no such rule.
    pub fn predict_rule(
        &mut self,
        antecedent: &[Item],
        consequent: &[Item],
        count: u64,
        antecedent_count: u64,
    ) -> Option<RuleExpectation> {
        let iter_items = || antecedent.iter().chain(consequent).copied();
        let confidence = count as f64 / antecedent_count as f64;
        let predict_from_parent = |(position, item): (usize, Item)| {
            let parent = self.taxonomy.parents[item as usize]?;
            if iter_items().any(|other| other != item && self.conflicts.has_conflict(parent, other))
            {
                return None;
            }

            let iter_generalized_items =
                || iter_items().map(|other| if other == item { parent } else { other });
            let item_count = self.count_itemset([item]);
            let parent_count = self.count_itemset([parent]);
            let ancestor_rule_count = self.count_itemset(iter_generalized_items());
            let expected_count = ancestor_rule_count * item_count / parent_count;
            let expected_confidence = if position < antecedent.len() {
                let ancestor_antecedent = iter_generalized_items().take(antecedent.len());
                ancestor_rule_count / self.count_itemset(ancestor_antecedent)
            } else {
                ancestor_rule_count * item_count / (parent_count * antecedent_count as f64)
            };

            let deviation = compute_relative_error(count as f64, expected_count)
                .max(compute_relative_error(confidence, expected_confidence));
            Some(RuleExpectation {
                count: expected_count,
                confidence: expected_confidence,
                deviation,
            })
        };
        iter_items()
            .enumerate()
            .filter_map(predict_from_parent)
            .min_by(|a, b| a.deviation.total_cmp(&b.deviation))
    }

    /// Returns the support count of `items`, which may be in any order.
    fn count_itemset(&mut self, items: impl IntoIterator<Item = Item>) -> f64 {
        let Self { index, cache, cached_counts, sorted_items, .. } = self;
        sorted_items.clear();
        sorted_items.extend(items);
        sorted_items.sort_unstable();
        *cached_counts
            .entry_ref(&sorted_items[..])
            .or_insert_with(|| index.count_itemset(sorted_items, cache)) as f64
    }
}

fn compute_relative_error(actual: f64, expected: f64) -> f64 {
    (actual - expected).abs() / expected
}
