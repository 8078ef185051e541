//! The value of an objective that a pattern must reach.

use std::ops::{Bound, RangeBounds, RangeInclusive};

use super::value_order::OrderedValue;
use super::{Objective, ObjectiveValue, ValueOrder};

/// A condition of the query: `objective` must be `number` or better, and not NULL.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ObjectiveBound {
    pub objective: Objective,
    pub number: f64,
}

/// The conjunction of the [`ObjectiveBound`]s, the round and the k-th best value of a search.
///
/// If it accepts a value, it accepts every better number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ObjectiveThreshold {
    order: ValueOrder,
    /// The worst accepted number.
    number: f64,
    accepts_null: bool,
    /// The worst accepted value. It has the exact type of the measure, so that ties are recognized.
    kth_value: Bound<OrderedValue>,
}

impl ObjectiveThreshold {
    /// Creates a threshold that accepts every value.
    pub fn new(order: ValueOrder) -> Self {
        let number = order.direction.get_worst_number();
        Self { order, number, accepts_null: true, kth_value: Bound::Unbounded }
    }

    /// Also requires the `bounds` that apply to `objective`.
    pub fn with_bounds(mut self, objective: Objective, bounds: &[ObjectiveBound]) -> Self {
        for bound in bounds.iter().filter(|bound| bound.objective == objective) {
            self = Self { accepts_null: false, ..self.with_round_threshold(bound.number) };
        }
        self
    }

    /// Also requires a value that does not sort after `number`.
    pub(super) fn with_round_threshold(self, number: f64) -> Self {
        let number = self.order.direction.select_better(self.number, number);
        Self { number, accepts_null: self.accepts_null && self.order.nulls_first, ..self }
    }

    /// Also requires a value that sorts before `value`, or that equals it if `includes_ties`.
    pub(super) fn with_kth_value(self, value: ObjectiveValue, includes_ties: bool) -> Self {
        let value = self.order.apply_to(value);
        let kth_value = if includes_ties { Bound::Included(value) } else { Bound::Excluded(value) };
        Self { kth_value, ..self }
    }

    /// Whether a pattern with `value`, or a subtree with this optimistic bound, can be in the
    /// result.
    #[inline]
    pub fn accepts(self, value: ObjectiveValue) -> bool {
        let reaches_number = |number| self.order.direction.reaches_threshold(number, self.number);
        value.to_f64().map_or(self.accepts_null, reaches_number)
            && (Bound::Unbounded, self.kth_value).contains(&self.order.apply_to(value))
    }

    /// Whether nothing restricts the objective.
    pub fn accepts_all(self) -> bool {
        self == Self::new(self.order)
    }

    /// Returns a number that every accepted number reaches. It is infinite if there is none.
    pub fn to_f64(self) -> f64 {
        let (Bound::Included(kth_value) | Bound::Excluded(kth_value)) = self.kth_value else {
            return self.number;
        };
        let kth_number = self.order.convert_to_number(kth_value.into_value());
        self.order.direction.select_better(self.number, kth_number)
    }

    /// Returns the minimum integer in `range` whose value is accepted, or else the successor of the
    /// end of `range`. `to_value` must not return a worse value for a greater integer.
    pub fn find_min_integer(
        self,
        range: RangeInclusive<i128>,
        to_value: impl Fn(i128) -> ObjectiveValue,
    ) -> i128 {
        let mut low = *range.start();
        let mut high = range.end().saturating_add(1);
        while low < high {
            let middle = low.saturating_add_unsigned(high.abs_diff(low) / 2);
            if self.accepts(to_value(middle)) {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        low
    }
}

#[cfg(test)]
mod tests {
    use super::ObjectiveValue::{Float, Integer, Null};
    use super::*;
    use crate::search::Direction::{Maximize, Minimize};

    #[test]
    fn bound_rejects_worse_numbers_and_null() {
        for direction in [Maximize, Minimize] {
            let objective = Objective::Contribution(direction);
            let threshold = ObjectiveThreshold::new(ValueOrder::from_direction(direction))
                .with_bounds(objective, &[ObjectiveBound { objective, number: -2.0 }]);
            assert!(threshold.accepts(Integer(-2)));
            assert_eq!(threshold.accepts(Float(-1.0)), direction == Maximize);
            assert_eq!(threshold.accepts(Float(-3.0)), direction == Minimize);
            assert!(!threshold.accepts(Null));
        }
    }

    #[test]
    fn kth_value_accepts_null_only_if_nulls_sort_first() {
        for nulls_first in [false, true] {
            let threshold =
                ObjectiveThreshold::new(ValueOrder { direction: Maximize, nulls_first });
            assert_eq!(threshold.with_kth_value(Float(1.0), true).accepts(Null), nulls_first);
            assert_eq!(threshold.with_kth_value(Null, false).accepts(Float(1.0)), !nulls_first);
        }
    }

    #[test]
    fn min_integer_is_exact_beyond_the_precision_of_a_float() {
        let to_value = |unscaled| ObjectiveValue::Decimal { unscaled, scale: 2 };
        let kth_integer = (1 << 100) + 1;
        for (includes_ties, expected) in [(true, kth_integer), (false, kth_integer + 1)] {
            let threshold = ObjectiveThreshold::new(ValueOrder::from_direction(Maximize))
                .with_kth_value(to_value(kth_integer), includes_ties);
            assert_eq!(threshold.find_min_integer(i128::MIN..=i128::MAX, to_value), expected);
            assert_eq!(threshold.find_min_integer(0..=9, to_value), 10);
        }
    }
}
