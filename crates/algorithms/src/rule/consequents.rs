//! Derives the possible consequents from the constraint on a rule.

use super::relax::compute_side_lengths;
use crate::Item;
use crate::constraint::{
    Constraint, ConstraintExpr, Interval, PatternMetric, PatternPart, ValueSummary,
};
use crate::primitives::bits::WordBitIter;

/// The maximum number of consequents that [`list_consequents`] returns.
const MAX_CONSEQUENT_COUNT: usize = 32;

/// The maximum number of items whose subsets [`list_consequents`] enumerates.
const MAX_ENUMERATED_ITEM_COUNT: usize = 10;

/// The only consequent that the rules of a search can have.
#[derive(Clone, Debug)]
pub struct FixedConsequent {
    /// The items, in ascending order.
    pub items: Vec<Item>,
    /// The support count, if a bound needs it and the search has all baskets of its group.
    pub count: Option<u64>,
}

/// Returns a predicate that is true for every item that can be in a consequent.
pub fn build_consequent_filter(constraint: &Constraint) -> impl Fn(Item) -> bool {
    let is_single_item = compute_side_lengths(constraint, PatternPart::Consequent).high < 2.0;
    let is_allowed = constraint.build_item_filter(PatternPart::Consequent);
    move |item| {
        if is_single_item { allows_consequent(constraint, &[item]) } else { is_allowed(item) }
    }
}

/// Returns every consequent that `constraint` allows, or `None` if they may be numerous.
pub fn list_consequents(constraint: &Constraint, code_count: usize) -> Option<Vec<Vec<Item>>> {
    let names_items = constraint
        .expr
        .has_leaf(&|metric, _| matches!(metric, PatternMetric::Sum(PatternPart::Consequent, _)));
    if !names_items {
        return None;
    }
    let lengths = compute_side_lengths(constraint, PatternPart::Consequent);
    let is_allowed = build_consequent_filter(constraint);
    let items = (0..code_count as Item).filter(|&item| is_allowed(item));
    let items: Vec<Item> = items.take(MAX_CONSEQUENT_COUNT + 1).collect();

    let mut consequents: Vec<Vec<Item>> = if items.len() > MAX_CONSEQUENT_COUNT {
        return None;
    } else if lengths.high < 2.0 {
        items.iter().map(|&item| vec![item]).collect()
    } else if lengths.low >= items.len() as f64 {
        vec![items]
    } else if items.len() <= MAX_ENUMERATED_ITEM_COUNT {
        let select_items = |mask| WordBitIter(mask).map(|index| items[index]).collect();
        (1..1 << items.len()).map(select_items).collect()
    } else {
        return None;
    };
    consequents.retain(|items| !items.is_empty() && allows_consequent(constraint, items));
    (consequents.len() <= MAX_CONSEQUENT_COUNT).then_some(consequents)
}

/// Returns the conjunction of `constraint` and the condition that the consequent is `items`.
pub fn restrict_consequent(
    constraint: &Constraint,
    items: &[Item],
    code_count: usize,
) -> Constraint {
    let mut constraint = constraint.clone();
    let values_id = constraint
        .add_item_values((0..code_count as Item).map(|item| f64::from(items.contains(&item))));
    let length = items.len() as f64;
    let part = PatternPart::Consequent;
    constraint.add_conjunct(ConstraintExpr::from_conjuncts([
        ConstraintExpr::InRange(PatternMetric::Sum(part, values_id), Interval::at_least(length)),
        ConstraintExpr::InRange(PatternMetric::Length(part), Interval::from_point(length)),
    ]));
    constraint
}

/// Whether some rule with the consequent `items` may satisfy `constraint`.
fn allows_consequent(constraint: &Constraint, items: &[Item]) -> bool {
    let summarize_values = |values_id| -> ValueSummary {
        items.iter().map(|&item| constraint.item_values(values_id)[item as usize]).collect()
    };
    let truth_value = constraint.evaluate_bounds(|metric| match metric {
        PatternMetric::Length(PatternPart::Consequent) => Interval::from_point(items.len() as f64),
        PatternMetric::Sum(PatternPart::Consequent, values_id) => {
            Interval::from_point(summarize_values(values_id).sum())
        }
        _ => Interval::ALL,
    });
    truth_value.is_possible()
}
