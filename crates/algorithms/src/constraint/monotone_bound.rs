//! The monotone bounds that a constraint implies, in a form that is fast to test: each item has an
//! integer *score*, and a pattern can satisfy the constraint only if its scores have a minimum sum.

use super::{Constraint, ConstraintClass, Interval, PatternMetric};
use crate::Item;

/// A lower bound on a sum of nonnegative item values.
#[derive(Clone, Copy)]
pub struct MonotoneBound<'a> {
    /// The length or sum that is bounded.
    pub metric: PatternMetric,
    /// `None` for a bound on the length, to which every item adds 1.
    values: Option<&'a [f64]>,
    /// The factor that maps the limit to `REQUIRED_SCORE`. Negative for an upper limit below zero.
    scale: f64,
}

impl<'a> MonotoneBound<'a> {
    /// The sum of scores that corresponds to the limit of a bound.
    pub const REQUIRED_SCORE: u64 = 1 << 24;

    /// Iterates over the bounds that every itemset that satisfies `constraint` reaches.
    pub fn iter_implied(constraint: &'a Constraint) -> impl Iterator<Item = Self> {
        (constraint.iter_required_ranges())
            .filter_map(|(metric, required)| Self::from_leaf(metric, required, constraint))
    }

    fn from_leaf(
        metric: PatternMetric,
        required: Interval,
        constraint: &'a Constraint,
    ) -> Option<Self> {
        // A search branches on the required items first, which is faster than testing a bound.
        let requires_item =
            constraint.classify_leaf(metric, required) == ConstraintClass::SuccinctMonotone;
        let values = match metric {
            PatternMetric::Length(_) if required.low > 1.0 => None,
            PatternMetric::Sum(_, values_id) if !requires_item => {
                Some(constraint.item_values(values_id))
            }
            _ => return None,
        };
        let limit = if required.low > 0.0 { required.low } else { required.high.min(0.0) };
        limit.is_normal().then(|| Self {
            metric,
            values,
            scale: Self::REQUIRED_SCORE as f64 / limit,
        })
    }

    /// The scaled value of `item`, or about zero if it moves a sum away from the limit. It is
    /// rounded up, which also covers the rounding errors of a floating-point sum.
    #[inline]
    pub fn compute_score(self, item: Item) -> u32 {
        let value = self.values.map_or(1.0, |values| values[item as usize]);
        ((value * self.scale) as u32).saturating_add(1)
    }

    /// The total score of `items`.
    #[inline]
    pub fn sum_scores(self, items: impl Iterator<Item = Item>) -> u64 {
        items.map(|item| u64::from(self.compute_score(item))).sum()
    }
}

/// The priority of an item with the given `count` and `score` in a search that has yet to reach a
/// bound. Branching on items in ascending order of this key keeps the subtrees small, like the
/// order of count, and leaves little score to the later branches.
#[inline]
pub fn compute_branch_order_key(count: u64, score: u32) -> u32 {
    // The bits of positive floats have the order of their values.
    (count as f32 * count as f32 / score as f32).to_bits()
}
