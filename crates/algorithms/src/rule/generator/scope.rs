//! The definition of the rules that the generators of one search emit.

use super::super::consequents::FixedConsequent;
use super::super::measure_bounds::{Association, MeasureBounds};
use super::super::{RuleBatch, RuleTask, itemset_key};
use crate::Item;
use crate::constraint::PatternMetric;
use crate::search::{PatternSink, SearchContext, SearchPartitions};

/// The arguments that all rule generators of a search share.
#[derive(Clone)]
pub struct RuleScope<'a> {
    pub task: &'a RuleTask<'a>,
    pub search: &'a SearchContext<'a>,
    pub sink: PatternSink<'a, RuleBatch>,
    pub fixed_consequent: Option<FixedConsequent>,
    pub association: Association,
    /// The partitions by which the generators select itemsets, unless the itemset search does.
    pub partitions: Option<&'a SearchPartitions>,
}

impl RuleScope<'_> {
    /// Reads the current thresholds on the measures.
    pub fn create_bounds(&self) -> MeasureBounds {
        MeasureBounds::new(self.search, self.association, self.get_consequent_count())
    }

    /// Returns the count of the consequent, if it is fixed and known.
    pub fn get_consequent_count(&self) -> Option<u64> {
        self.fixed_consequent.as_ref()?.count
    }

    /// Returns the minimum improvement that the constraint requires, or negative infinity.
    pub fn compute_min_improvement(&self) -> f64 {
        self.search.constraint.compute_bounds(PatternMetric::Improvement).low
    }

    /// Whether the rules of the itemset `items` belong to this task's search partitions.
    #[inline]
    pub fn is_assigned(&self, items: &[Item]) -> bool {
        self.partitions
            .is_none_or(|partitions| partitions.contains_prefix([itemset_key::hash_itemset(items)]))
    }
}
