//! Evaluates the search's constraint on patterns and on their extensions.

use super::prefix::{Code, SequenceExtension, SequencePrefix};
use crate::Item;
use crate::constraint::{
    Constraint, Interval, ItemValuesId, PatternMetric, PatternPart, ValueSummary,
};
use crate::search::SearchContext;
use crate::statistics::ContingencyTable;

/// Returns the bounds of a sum in which each of `values` occurs any number of times.
pub fn compute_repeated_sum_bounds(values: ValueSummary) -> Interval {
    let low = if values.negative_sum < 0.0 { f64::NEG_INFINITY } else { 0.0 };
    let high = if values.positive_sum > 0.0 { f64::INFINITY } else { 0.0 };
    Interval::new(low, high)
}

/// Adds `offset` to both ends of `interval`.
pub fn shift_interval(interval: Interval, offset: f64) -> Interval {
    Interval::new(interval.low + offset, interval.high + offset)
}

/// Summarizes each vector of item values in `constraint` over `items`.
pub fn summarize_item_values(constraint: &Constraint, items: &[Item]) -> Vec<ValueSummary> {
    let summarize_vector =
        |item_values: &[f64]| items.iter().map(|&item| item_values[item as usize]).collect();
    constraint.all_item_values().iter().map(|item_values| summarize_vector(item_values)).collect()
}

/// The search's constraint, evaluated on the codes of one database.
pub struct SequenceConstraint<'a> {
    constraint: &'a Constraint,
    /// The item of each code.
    items: &'a [Item],
    total_weight: f64,
    has_multi_item_events: bool,
    /// For each vector of item values in the constraint, its summary over all codes.
    summaries: Vec<ValueSummary>,
    /// Whether every pattern satisfies the constraint, so that callers can skip the evaluation.
    pub accepts_all: bool,
}

impl<'a> SequenceConstraint<'a> {
    pub fn new(search: &SearchContext<'a>, items: &'a [Item], has_multi_item_events: bool) -> Self {
        let constraint = search.constraint;
        Self {
            constraint,
            items,
            total_weight: search.total_weight as f64,
            has_multi_item_events,
            summaries: summarize_item_values(constraint, items),
            accepts_all: constraint.is_unconstrained(),
        }
    }

    /// Returns whether `prefix` satisfies the constraint. If `rule` is `None`, rule measures may
    /// have any value.
    pub fn accepts_pattern(&self, prefix: &SequencePrefix, rule: Option<ContingencyTable>) -> bool {
        let get_exact_bounds = |metric| match metric {
            PatternMetric::Count => Interval::from_point(prefix.support_count() as f64),
            PatternMetric::Support => {
                Interval::from_point(prefix.support_count() as f64 / self.total_weight)
            }
            PatternMetric::Length(part) => {
                Interval::from_point(get_part_extensions(prefix, part).len() as f64)
            }
            PatternMetric::Sum(part, values_id) => Interval::from_point(
                self.sum_item_values(get_part_extensions(prefix, part), values_id),
            ),
            PatternMetric::Measure(measure) => {
                rule.map_or(Interval::ALL, |rule| Interval::from_point(measure.compute_value(rule)))
            }
            PatternMetric::Range(..) | PatternMetric::Improvement => Interval::ALL,
        };
        self.constraint.evaluate_bounds(get_exact_bounds).is_possible()
    }

    /// Returns whether a longer pattern that starts with `prefix` may satisfy the constraint.
    pub fn may_accept_extension(&self, prefix: &SequencePrefix) -> bool {
        self.evaluate_extension_bounds(prefix, |values_id| self.summaries[values_id.0])
    }

    /// Like [`Self::may_accept_extension`], for patterns that add only items in `codes`.
    pub fn may_accept_extension_by(
        &self,
        prefix: &SequencePrefix,
        codes: impl Iterator<Item = Code> + Clone,
    ) -> bool {
        self.evaluate_extension_bounds(prefix, |values_id| {
            codes.clone().map(|code| self.get_item_value(code, values_id)).collect()
        })
    }

    /// Returns whether an extension of `prefix` may satisfy the constraint, given a summary of the
    /// values of the items that can be added.
    fn evaluate_extension_bounds(
        &self,
        prefix: &SequencePrefix,
        summarize_added_items: impl Fn(ItemValuesId) -> ValueSummary,
    ) -> bool {
        // An extension that adds an event moves the last event into the antecedent, and any other
        // extension enlarges the consequent. Separate bounds for the two cases are tighter.
        self.evaluate_growth_bounds(prefix, true, &summarize_added_items)
            || self.has_multi_item_events
                && self.evaluate_growth_bounds(prefix, false, &summarize_added_items)
    }

    /// As [`Self::evaluate_extension_bounds`], for the extensions that have more events than
    /// `prefix` if `adds_event`, and otherwise for those that only add items to its last event.
    fn evaluate_growth_bounds(
        &self,
        prefix: &SequencePrefix,
        adds_event: bool,
        summarize_added_items: impl Fn(ItemValuesId) -> ValueSummary,
    ) -> bool {
        let is_final = |part| match part {
            PatternPart::FirstItem => true,
            PatternPart::FirstEvent => {
                !self.has_multi_item_events || prefix.first_event_range().end < prefix.len()
            }
            PatternPart::Antecedent => !adds_event,
            _ => false,
        };
        // The extensions that are in `part` in each of these longer patterns.
        let get_fixed_extensions = |part| match part {
            PatternPart::LastItem => &[],
            PatternPart::LastEvent | PatternPart::Consequent if adds_event => &[],
            PatternPart::Antecedent if adds_event => &prefix.extensions[..],
            part => get_part_extensions(prefix, part),
        };
        let get_bounds = |metric| match metric {
            PatternMetric::Count => Interval::at_most(prefix.support_count() as f64),
            PatternMetric::Support => {
                Interval::at_most(prefix.support_count() as f64 / self.total_weight)
            }
            PatternMetric::Length(PatternPart::Whole) => {
                Interval::at_least(prefix.len() as f64 + 1.0)
            }
            PatternMetric::Length(part @ (PatternPart::LastEvent | PatternPart::Consequent)) => {
                Interval::at_least(get_fixed_extensions(part).len() as f64 + 1.0)
            }
            PatternMetric::Length(part) if is_final(part) => {
                Interval::from_point(get_fixed_extensions(part).len() as f64)
            }
            PatternMetric::Length(part) => {
                Interval::at_least(get_fixed_extensions(part).len() as f64)
            }
            PatternMetric::Sum(part, values_id) if is_final(part) => {
                Interval::from_point(self.sum_item_values(get_fixed_extensions(part), values_id))
            }
            PatternMetric::Sum(PatternPart::LastItem, values_id) => {
                let ValueSummary { min, max, .. } = summarize_added_items(values_id);
                Interval::new(min, max)
            }
            PatternMetric::Sum(part, values_id) => shift_interval(
                compute_repeated_sum_bounds(summarize_added_items(values_id)),
                self.sum_item_values(get_fixed_extensions(part), values_id),
            ),
            PatternMetric::Measure(_) | PatternMetric::Improvement | PatternMetric::Range(..) => {
                Interval::ALL
            }
        };
        self.constraint.evaluate_bounds(get_bounds).is_possible()
    }

    fn get_item_value(&self, code: Code, values_id: ItemValuesId) -> f64 {
        self.constraint.item_values(values_id)[self.items[code as usize] as usize]
    }

    fn sum_item_values(&self, extensions: &[SequenceExtension], values_id: ItemValuesId) -> f64 {
        extensions.iter().map(|extension| self.get_item_value(extension.code(), values_id)).sum()
    }
}

/// Returns the extensions of `prefix` that belong to `part`.
fn get_part_extensions(prefix: &SequencePrefix, part: PatternPart) -> &[SequenceExtension] {
    &prefix.extensions[match part {
        PatternPart::Whole | PatternPart::Vertices => 0..prefix.len(),
        PatternPart::FirstItem => 0..1,
        PatternPart::LastItem => prefix.len() - 1..prefix.len(),
        PatternPart::FirstEvent => prefix.first_event_range(),
        PatternPart::LastEvent | PatternPart::Consequent => prefix.last_event_range(),
        PatternPart::Antecedent => 0..prefix.last_event_range().start,
    }]
}
