//! Uses the search's constraint to reduce the input before it is loaded.

use super::constraint::{compute_repeated_sum_bounds, shift_interval, summarize_item_values};
use crate::Item;
use crate::constraint::{Constraint, Interval, PatternMetric, PatternPart, ValueSummary};

/// Removes the input sequences and items that no pattern satisfying the constraint depends on.
#[derive(Clone, Copy)]
pub struct InputFilter<'a> {
    pub constraint: &'a Constraint,
    /// Whether sequences may be removed. If false, [`Self::keeps_sequence`] is always true.
    pub drops_sequences: bool,
    /// Whether items may be removed.
    pub drops_items: bool,
}

impl InputFilter<'_> {
    /// Returns whether a sequence with these `items` can contain a pattern that satisfies the
    /// constraint.
    pub fn keeps_sequence(&self, items: &[Item]) -> bool {
        let get_bounds = |metric| match metric {
            PatternMetric::Length(_) => Interval::at_most(items.len() as f64),
            PatternMetric::Sum(_, values_id) => {
                let values =
                    items.iter().map(|&item| self.constraint.item_values(values_id)[item as usize]);
                ValueSummary::EMPTY.compute_sum_bounds(values.collect())
            }
            _ => Interval::ALL,
        };
        !self.drops_sequences || self.constraint.evaluate_bounds(get_bounds).is_possible()
    }

    /// Returns a predicate that tests whether an item can occur in a pattern over `items` that
    /// satisfies the constraint.
    pub fn create_item_predicate(&self, items: &[Item]) -> impl Fn(Item) -> bool {
        let summaries = summarize_item_values(self.constraint, items);
        move |item| {
            let is_allowed_in = |part| {
                let get_bounds = |metric| match metric {
                    PatternMetric::Sum(summed_part, values_id)
                        if summed_part == part || summed_part == PatternPart::Whole =>
                    {
                        let value = self.constraint.item_values(values_id)[item as usize];
                        shift_interval(compute_repeated_sum_bounds(summaries[values_id.0]), value)
                    }
                    _ => Interval::ALL,
                };
                self.constraint.evaluate_bounds(get_bounds).is_possible()
            };
            !self.drops_items
                || is_allowed_in(PatternPart::Antecedent)
                || is_allowed_in(PatternPart::Consequent)
        }
    }
}
