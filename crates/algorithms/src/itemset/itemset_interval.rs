//! Evaluates a constraint on an interval of the itemset lattice, from a prefix to the union of the
//! prefix and all its candidates.

use crate::Item;
use crate::constraint::{Constraint, Interval, PatternMetric, TruthValue, ValueSummary};
use crate::search::SearchContext;

/// The properties of an itemset that a constraint can test: its length, and a `ValueSummary` for
/// each vector of item values in the constraint.
#[derive(Clone, Debug, Default)]
pub struct ItemsetSummary {
    pub len: usize,
    pub value_summaries: Vec<ValueSummary>,
}

impl ItemsetSummary {
    /// Replaces the summary by that of `items`, and reuses its allocation.
    #[inline]
    pub fn set_items(
        &mut self,
        constraint: &Constraint,
        items: impl Iterator<Item = Item> + Clone,
    ) {
        self.len = items.clone().count();
        self.value_summaries.clear();
        let summarize_values = |item_values: &[f64]| {
            items.clone().map(|item| item_values[item as usize]).collect::<ValueSummary>()
        };
        self.value_summaries.extend(
            constraint.all_item_values().iter().map(|item_values| summarize_values(item_values)),
        );
    }

    /// Updates the summary for one more `item`.
    #[inline]
    pub fn add_item(&mut self, constraint: &Constraint, item: Item) {
        self.len += 1;
        for (summary, item_values) in
            self.value_summaries.iter_mut().zip(constraint.all_item_values())
        {
            *summary = summary.with_value(item_values[item as usize]);
        }
    }
}

/// The itemsets that consist of a *base itemset* (`prefix` and `item`) and any subset of
/// `candidates`.
#[derive(Clone, Copy)]
pub struct ItemsetInterval<'a> {
    pub search: &'a SearchContext<'a>,
    pub prefix: &'a ItemsetSummary,
    pub item: Option<Item>,
    pub candidates: &'a ItemsetSummary,
    /// The count of the base itemset.
    pub count: u64,
}

impl ItemsetInterval<'_> {
    /// Whether the base itemset satisfies the constraint.
    #[inline]
    pub fn base_itemset_passes(self) -> bool {
        let count = self.count as f64;
        let truth = self.search.constraint.evaluate_bounds(|metric| match metric {
            PatternMetric::Count => Interval::from_point(count),
            PatternMetric::Support => Interval::from_point(count / self.search.total_weight as f64),
            PatternMetric::Length(_) => Interval::from_point(self.base_len() as f64),
            PatternMetric::Sum(_, values_id) => {
                Interval::from_point(self.summarize_base(values_id.0).sum())
            }
            PatternMetric::Range(_, values_id) => {
                Interval::from_point(self.summarize_base(values_id.0).value_range())
            }
            PatternMetric::Measure(_) | PatternMetric::Improvement => Interval::ALL,
        });
        truth.is_possible()
    }

    /// Evaluates the constraint on the proper supersets of the base itemset, ignoring those with a
    /// count below `min_count`.
    #[inline]
    pub fn evaluate_supersets(self, min_count: u64) -> TruthValue {
        if self.candidates.len == 0 {
            return TruthValue::Never;
        }
        self.search
            .constraint
            .evaluate_bounds(|metric| self.compute_superset_bounds(metric, min_count))
    }

    /// Bounds on `metric` over the proper supersets of the base itemset.
    #[inline]
    pub fn compute_superset_bounds(self, metric: PatternMetric, min_count: u64) -> Interval {
        let candidate_summaries = &self.candidates.value_summaries;
        let total_weight = self.search.total_weight as f64;
        match metric {
            PatternMetric::Count => Interval::new(min_count as f64, self.count as f64),
            PatternMetric::Support => {
                Interval::new(min_count as f64 / total_weight, self.count as f64 / total_weight)
            }
            PatternMetric::Length(_) => Interval::new(
                (self.base_len() + 1) as f64,
                (self.base_len() + self.candidates.len) as f64,
            ),
            PatternMetric::Sum(_, values_id) => self
                .summarize_base(values_id.0)
                .compute_nonempty_sum_bounds(candidate_summaries[values_id.0]),
            PatternMetric::Range(_, values_id) => self
                .summarize_base(values_id.0)
                .compute_range_bounds(candidate_summaries[values_id.0]),
            PatternMetric::Measure(_) | PatternMetric::Improvement => Interval::ALL,
        }
    }

    #[inline]
    fn base_len(self) -> usize {
        self.prefix.len + usize::from(self.item.is_some())
    }

    /// Summarizes the base itemset on the constraint's item values at `values_index`.
    #[inline]
    fn summarize_base(self, values_index: usize) -> ValueSummary {
        let get_value =
            |item: Item| self.search.constraint.all_item_values()[values_index][item as usize];
        let summary = self.prefix.value_summaries[values_index];
        self.item.map_or(summary, |item| summary.with_value(get_value(item)))
    }
}
