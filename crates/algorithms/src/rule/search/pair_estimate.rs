//! Estimates the minimum count of a top-k by a rule measure while the itemset search runs.
//!
//! The rules of a pair need no lookup except the counts of its items, and in sparse data most of
//! the best rules are pairs. The k best of them therefore predict the final threshold, so that the
//! first round is often the only one. The estimate ignores most filters. If it is too high, further
//! rounds follow.

use super::super::generator::RuleScope;
use super::super::measure_bounds::{Association, MeasureBounds};
use crate::constraint::PatternMetric;
use crate::itemset::ItemsetBatch;
use crate::search::{Objective, ObjectiveValue, TopKHeap};
use crate::statistics::{ContingencyTable, RuleMeasure};

/// The k best rules among the pairs so far.
pub struct PairEstimate<'a> {
    scope: &'a RuleScope<'a>,
    measure: RuleMeasure,
    /// The count of each item code.
    item_counts: Vec<u64>,
    min_confidence: f64,
    heap: TopKHeap,
}

impl<'a> PairEstimate<'a> {
    /// Returns `None` unless the search is a top-k by a measure that is bounded for any consequent.
    pub fn new(scope: &'a RuleScope<'a>, item_counts: Vec<u64>) -> Option<Self> {
        let spec = &scope.search.top_k?.spec;
        let Objective::Rule(measure) = spec.objective else { return None };
        let confidence = PatternMetric::Measure(RuleMeasure::Confidence);
        let min_confidence = scope.search.constraint.compute_bounds(confidence).low;
        let heap = TopKHeap::new(spec.clone());
        (measure != RuleMeasure::ChiSquare).then_some(Self {
            scope,
            measure,
            item_counts,
            min_confidence,
            heap,
        })
    }

    /// Adds the pairs of `batch`. Returns the minimum count that the k best rules so far imply.
    pub fn add_batch(&self, batch: &ItemsetBatch) -> u64 {
        let mut search = self.scope.search.with_constraint(self.scope.search.constraint);
        search.top_k = Some(&self.heap);
        let mut bounds = MeasureBounds::new(&search, Association::Any, None);
        let max_rule_count = if self.scope.task.is_one_per_itemset { 1 } else { 2 };
        for (items, joint_count) in batch.iter() {
            let &[left, right] = items else { continue };
            let side_counts = [left, right].map(|item| self.item_counts[item as usize]);
            let table = ContingencyTable {
                joint_count,
                antecedent_count: side_counts[0],
                consequent_count: side_counts[1],
                total_weight: search.total_weight,
            };
            let is_confident =
                |&count: &u64| joint_count as f64 / count as f64 >= self.min_confidence;
            let rule_count =
                side_counts.into_iter().filter(is_confident).take(max_rule_count).count();
            if rule_count > 0 && bounds.accepts_rule(table) {
                // The measure is symmetric, so both rules of the pair have the same value.
                let value = ObjectiveValue::from_float(self.measure.compute_value(table));
                for _ in 0..rule_count {
                    self.heap.try_insert(self.heap.spec.compute_sort_key(value, |_| 0, |_| []));
                }
            }
        }
        bounds.refresh(&search);
        bounds.min_joint_count
    }
}
