//! The aggregates of item values from which a search bounds sums and ranges.

use super::Interval;

/// The positive sum, negative sum, minimum and maximum of a multiset of values.
#[derive(Clone, Copy, Debug)]
pub struct ValueSummary {
    /// The sum of the positive values.
    pub positive_sum: f64,
    /// The sum of the negative values.
    pub negative_sum: f64,
    pub min: f64,
    pub max: f64,
}

impl ValueSummary {
    pub const EMPTY: Self =
        Self { positive_sum: 0.0, negative_sum: 0.0, min: f64::INFINITY, max: f64::NEG_INFINITY };

    #[inline(always)]
    pub fn with_value(self, value: f64) -> Self {
        Self {
            positive_sum: self.positive_sum + select_max(value, 0.0),
            negative_sum: self.negative_sum + select_min(value, 0.0),
            min: select_min(self.min, value),
            max: select_max(self.max, value),
        }
    }

    #[inline(always)]
    pub fn sum(self) -> f64 {
        self.positive_sum + self.negative_sum
    }

    #[inline(always)]
    pub fn value_range(self) -> f64 {
        select_max(self.max - self.min, 0.0)
    }

    /// Bounds the sum of these values and any subset of the `optional` values.
    #[inline(always)]
    pub fn compute_sum_bounds(self, optional: Self) -> Interval {
        Interval::new(self.sum() + optional.negative_sum, self.sum() + optional.positive_sum)
    }

    /// Bounds the sum of these values and a non-empty subset of the `optional` values.
    #[inline(always)]
    pub fn compute_nonempty_sum_bounds(self, optional: Self) -> Interval {
        let low = optional.negative_sum + select_max(optional.min, 0.0);
        let high = optional.positive_sum + select_min(optional.max, 0.0);
        Interval::new(self.sum() + low, self.sum() + high)
    }

    /// Bounds the range (maximum minus minimum) of these values and any subset of the `optional`
    /// values.
    #[inline(always)]
    pub fn compute_range_bounds(self, optional: Self) -> Interval {
        let max_range = select_max(self.max, optional.max) - select_min(self.min, optional.min);
        Interval::new(self.value_range(), select_max(max_range, 0.0))
    }
}

impl FromIterator<f64> for ValueSummary {
    #[inline(always)]
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        values.into_iter().fold(Self::EMPTY, Self::with_value)
    }
}

// Item values are never NaN, so these compile to one instruction where `f64::min` and `f64::max`
// take three.
#[inline(always)]
fn select_min(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

#[inline(always)]
fn select_max(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}
