//! Relaxes a constraint on rules to a weaker constraint on the itemsets that generate them.

use crate::Item;
use crate::constraint::{
    Constraint, ConstraintExpr, Interval, ItemValuesId, PatternMetric, PatternPart, ValueSummary,
};
use crate::itemset::ItemsetSource;
use crate::statistics::RuleMeasure;

/// Returns the interval of lengths that `rule_constraint` allows for `side`. The minimum is at
/// least 1.
pub(super) fn compute_side_lengths(rule_constraint: &Constraint, side: PatternPart) -> Interval {
    rule_constraint
        .compute_bounds(PatternMetric::Length(side))
        .intersection(Interval::at_least(1.0))
}

/// Returns a constraint that the itemset of every rule satisfying `rule_constraint` satisfies.
pub fn relax_to_itemsets(rule_constraint: &Constraint, code_count: usize) -> Constraint {
    let antecedent_lengths = compute_side_lengths(rule_constraint, PatternPart::Antecedent);
    let consequent_lengths = compute_side_lengths(rule_constraint, PatternPart::Consequent);
    let mut itemset_constraint = Constraint::default();
    let expr = rule_constraint.expr.map_leaves(&mut |metric, interval| match metric {
        PatternMetric::Sum(part, values_id) => {
            let other_side_lengths = if part == PatternPart::Antecedent {
                consequent_lengths
            } else {
                antecedent_lengths
            };
            relax_sum(
                rule_constraint.item_values(values_id),
                interval,
                other_side_lengths.high,
                &mut itemset_constraint,
            )
        }
        PatternMetric::Range(_, values_id) if interval.low > 0.0 => {
            let values_id = itemset_constraint
                .add_item_values(rule_constraint.item_values(values_id).iter().copied());
            ConstraintExpr::InRange(
                PatternMetric::Range(PatternPart::Whole, values_id),
                Interval::at_least(interval.low),
            )
        }
        PatternMetric::Count | PatternMetric::Support => ConstraintExpr::InRange(metric, interval),
        PatternMetric::Range(..)
        | PatternMetric::Length(_)
        | PatternMetric::Measure(_)
        | PatternMetric::Improvement => ConstraintExpr::TRUE,
    });
    itemset_constraint.add_conjunct(expr);

    let build_length_expr =
        |interval| ConstraintExpr::InRange(PatternMetric::Length(PatternPart::Whole), interval);
    let max_length = antecedent_lengths.high + consequent_lengths.high;
    if max_length.is_finite() {
        itemset_constraint.add_conjunct(build_length_expr(Interval::at_most(max_length)));
    }
    // A minimum length of up to 4 is not enforced: shorter itemsets are few, and their
    // counts are needed for the sides.
    let min_length = antecedent_lengths.low + consequent_lengths.low;
    if min_length > 4.0 {
        itemset_constraint.add_conjunct(build_length_expr(Interval::at_least(min_length)));
    }

    // Exclude the items that neither side can contain.
    if !rule_constraint.all_item_values().is_empty() {
        let is_allowed_in_antecedent = rule_constraint.build_item_filter(PatternPart::Antecedent);
        let is_allowed_in_consequent = rule_constraint.build_item_filter(PatternPart::Consequent);
        let excluded_indicators: Vec<f64> = (0..code_count as Item)
            .map(|item| {
                f64::from(!is_allowed_in_antecedent(item) && !is_allowed_in_consequent(item))
            })
            .collect();
        if excluded_indicators.contains(&1.0) {
            let values_id = itemset_constraint.add_item_values(excluded_indicators);
            itemset_constraint.add_conjunct(build_sum_expr(values_id, Interval::at_most(0.0)));
        }
    }
    itemset_constraint
}

/// Converts a bound on the sum of `values` over one side of a rule to bounds over the whole
/// itemset. The other side has at most `max_other_length` items.
fn relax_sum(
    values: &[f64],
    interval: Interval,
    max_other_length: f64,
    itemset_constraint: &mut Constraint,
) -> ConstraintExpr {
    let summary: ValueSummary = values.iter().copied().collect();
    let mut conjuncts = Vec::new();
    let mut add_sum_bound = |map_value: &dyn Fn(f64) -> f64, interval| {
        conjuncts.push(build_sum_expr(
            itemset_constraint.add_item_values(values.iter().map(|&value| map_value(value))),
            interval,
        ));
    };
    if interval.low > summary.min.max(0.0) {
        add_sum_bound(&|value| value.max(0.0), Interval::at_least(interval.low));
    }
    if interval.high < summary.max.min(0.0) {
        add_sum_bound(&|value| value.min(0.0), Interval::at_most(interval.high));
    }
    if summary.min >= 0.0 && (0.0..summary.positive_sum).contains(&interval.high) {
        if max_other_length.is_finite() {
            // With values clamped to `cap`, each item of the other side adds at most `cap`.
            let cap = if interval.high > 0.0 { interval.high } else { 1.0 }.min(summary.max);
            add_sum_bound(
                &|value| value.min(cap),
                Interval::at_most(interval.high + max_other_length * cap),
            );
        }
        // The side needs an item whose value is within the bound. That condition is selective only
        // if fewer than half of the items satisfy it.
        if 2 * values.iter().filter(|&&value| value <= interval.high).count() < values.len() {
            add_sum_bound(&|value| f64::from(value <= interval.high), Interval::at_least(1.0));
        }
    }
    ConstraintExpr::from_conjuncts(conjuncts)
}

fn build_sum_expr(values_id: ItemValuesId, interval: Interval) -> ConstraintExpr {
    ConstraintExpr::InRange(PatternMetric::Sum(PatternPart::Whole, values_id), interval)
}

/// Returns the anti-monotone part of `itemset_constraint`, which every subset of a satisfying
/// itemset also satisfies.
pub fn relax_to_subsets(itemset_constraint: &Constraint) -> Constraint {
    itemset_constraint.with_expr(itemset_constraint.expr.map_leaves(&mut |metric, interval| {
        let conjuncts = [Interval::at_least(interval.low), Interval::at_most(interval.high)]
            .into_iter()
            .filter(|&bound| bound != Interval::ALL)
            .filter(|&bound| itemset_constraint.classify_leaf(metric, bound).is_anti_monotone())
            .map(|bound| ConstraintExpr::InRange(metric, bound));
        ConstraintExpr::from_conjuncts(conjuncts)
    }))
}

/// Returns a constraint that the antecedent of every rule with this `consequent` that satisfies
/// `rule_constraint` satisfies.
pub(super) fn relax_to_antecedents(
    rule_constraint: &Constraint,
    consequent: &[Item],
    source: ItemsetSource,
) -> Constraint {
    use PatternMetric::{Length, Range, Sum};
    use PatternPart::{Antecedent, Whole};
    let expr = rule_constraint.expr.map_leaves(&mut |metric, interval| match metric {
        Length(Antecedent) => ConstraintExpr::InRange(Length(Whole), interval),
        Sum(Antecedent, values_id) => ConstraintExpr::InRange(Sum(Whole, values_id), interval),
        Range(Antecedent, values_id) => ConstraintExpr::InRange(Range(Whole, values_id), interval),
        _ => ConstraintExpr::TRUE,
    });
    let mut constraint = rule_constraint.with_expr(expr);

    let has_conflict = |left, right| {
        source.item_conflicts.is_some_and(|conflicts| conflicts.has_conflict(left, right))
    };
    let is_excluded =
        |item| consequent.iter().any(|&other| item == other || has_conflict(item, other));
    let values_id = constraint
        .add_item_values((0..source.code_count as Item).map(|item| f64::from(is_excluded(item))));
    constraint.add_conjunct(build_sum_expr(values_id, Interval::at_most(0.0)));
    if source
        .item_conflicts
        .is_some_and(|conflicts| conflicts.has_conflicting_pair(consequent.iter().copied()))
    {
        constraint.expr = ConstraintExpr::FALSE;
    }
    constraint
}

/// Whether a rule that satisfies `rule_constraint` still does after an item is added to its `side`
/// without changing its count.
pub(super) fn is_preserved_by_redundant_items(
    rule_constraint: &Constraint,
    side: PatternPart,
) -> bool {
    let is_preserved = |metric, interval: Interval| match metric {
        PatternMetric::Count | PatternMetric::Support => true,
        PatternMetric::Length(part)
        | PatternMetric::Sum(part, _)
        | PatternMetric::Range(part, _) => {
            part != side || rule_constraint.classify_leaf(metric, interval).is_monotone()
        }
        PatternMetric::Measure(measure) => {
            let max_value = if measure == RuleMeasure::Confidence { 1.0 } else { f64::INFINITY };
            measure.is_non_increasing_in_side_counts() && interval.high >= max_value
        }
        // A longer consequent can only lower the confidence of the more general rules.
        PatternMetric::Improvement => side == PatternPart::Consequent,
    };
    !rule_constraint.expr.has_leaf(&|metric, interval| !is_preserved(metric, interval))
}
