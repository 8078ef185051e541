//! Evaluates the search's constraint on a partially or fully split itemset.

use super::{LabeledItemset, RuleGenerator, iter_antecedent_ranges};
use crate::Item;
use crate::constraint::{Interval, ItemValuesId, PatternMetric, PatternPart, ValueSummary};
use crate::statistics::{ContingencyTable, RuleMeasure};

impl RuleGenerator<'_> {
    /// Returns whether the rule with the current consequent satisfies the constraint.
    pub(super) fn satisfies_constraint(
        &mut self,
        itemset: LabeledItemset,
        antecedent_count: u64,
    ) -> bool {
        let constraint = self.emitter.search.constraint;
        let needs_consequent_count = constraint.expr.has_leaf(&|metric, _| {
            matches!(metric, PatternMetric::Measure(measure) if measure != RuleMeasure::Confidence)
        });
        let mut consequent_count = itemset.count;
        if needs_consequent_count {
            let is_in_consequent = |index| self.consequent_indices.contains(&index);
            consequent_count = self.support_cache.count_subset(itemset.items, is_in_consequent);
        }

        let table = self.build_contingency_table(itemset, antecedent_count, consequent_count);
        self.evaluate_constraint(itemset, itemset.items.len(), |measure| {
            Interval::from_point(measure.compute_value(table))
        })
    }

    /// Returns whether a rule with the current consequent, or with later items added to it, may
    /// satisfy the constraint.
    pub(super) fn may_satisfy_constraint(
        &self,
        itemset: LabeledItemset,
        antecedent_count: Option<u64>,
    ) -> bool {
        // Moving items increases the antecedent's count, and decreases the consequent's count to no
        // less than the rule's count.
        let best_case = self.build_contingency_table(
            itemset,
            antecedent_count.unwrap_or(itemset.count),
            itemset.count,
        );
        let first_undecided_index = self.consequent_indices.last().map_or(0, |last| last + 1);
        self.evaluate_constraint(itemset, first_undecided_index, |measure| {
            Interval::at_most(measure.compute_value(best_case))
        })
    }

    pub(super) fn build_contingency_table(
        &self,
        itemset: LabeledItemset,
        antecedent_count: u64,
        consequent_count: u64,
    ) -> ContingencyTable {
        ContingencyTable {
            joint_count: itemset.count,
            antecedent_count,
            consequent_count,
            total_weight: self.emitter.search.total_weight,
        }
    }

    /// Returns whether the constraint can be true for some assignment of the items in
    /// `itemset.items[first_undecided_index..]` to the antecedent or the consequent.
    fn evaluate_constraint(
        &self,
        itemset: LabeledItemset,
        first_undecided_index: usize,
        get_measure_bounds: impl Fn(RuleMeasure) -> Interval,
    ) -> bool {
        let search = self.emitter.search;
        let (decided, undecided) = itemset.items.split_at(first_undecided_index);
        let summarize_decided = |part, values_id: ItemValuesId| -> ValueSummary {
            let get_value = |&item: &Item| search.constraint.item_values(values_id)[item as usize];
            match part {
                PatternPart::Consequent => self
                    .consequent_indices
                    .iter()
                    .map(|&index| get_value(&decided[index]))
                    .collect(),
                _ => iter_antecedent_ranges(first_undecided_index, &self.consequent_indices)
                    .flat_map(|range| &decided[range])
                    .map(get_value)
                    .collect(),
            }
        };
        let summarize_undecided = |values_id: ItemValuesId| -> ValueSummary {
            let item_values = search.constraint.item_values(values_id);
            undecided.iter().map(|&item| item_values[item as usize]).collect()
        };

        let truth_value = search.constraint.evaluate_bounds(|metric| match metric {
            PatternMetric::Count => Interval::from_point(itemset.count as f64),
            PatternMetric::Support => {
                Interval::from_point(itemset.count as f64 / search.total_weight as f64)
            }
            PatternMetric::Length(part) => {
                let decided_length = if part == PatternPart::Consequent {
                    self.consequent_indices.len()
                } else {
                    first_undecided_index - self.consequent_indices.len()
                };
                Interval::new(decided_length as f64, (decided_length + undecided.len()) as f64)
            }
            PatternMetric::Sum(part, values_id) => summarize_decided(part, values_id)
                .compute_sum_bounds(summarize_undecided(values_id)),
            PatternMetric::Range(part, values_id) => summarize_decided(part, values_id)
                .compute_range_bounds(summarize_undecided(values_id)),
            PatternMetric::Measure(measure) => get_measure_bounds(measure),
            PatternMetric::Improvement => Interval::ALL,
        });
        truth_value.is_possible()
    }
}
