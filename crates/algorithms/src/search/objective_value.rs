//! The value of an objective's measure, in the order in which SQL sorts it.

use std::cmp::Ordering;

/// The value of an [`Objective`](super::Objective) for one pattern.
///
/// Values are totally ordered as in DataFusion's default sort: integers and decimals exactly,
/// floats by [`f64::total_cmp`], and NULL above all numbers. All numbers of one search have the
/// same variant and scale, so the order between different ones is arbitrary.
#[derive(Clone, Copy, Debug)]
pub enum ObjectiveValue {
    Integer(i64),
    /// The number `unscaled / 10^scale`.
    Decimal {
        unscaled: i128,
        scale: i8,
    },
    Float(f64),
    /// The measure is undefined, as is a support in a group of total weight 0.
    Null,
}

impl ObjectiveValue {
    /// Converts the result of a formula, in which NaN stands for NULL.
    #[inline]
    pub fn from_float(number: f64) -> Self {
        if number.is_nan() { Self::Null } else { Self::Float(number) }
    }

    /// Converts the value to a float, or to `None` if it is NULL. The conversion is monotone.
    #[inline]
    pub fn to_f64(self) -> Option<f64> {
        match self {
            Self::Integer(value) => Some(value as f64),
            Self::Decimal { unscaled, scale } => Some(unscaled as f64 / 10f64.powi(scale.into())),
            Self::Float(value) => Some(value),
            Self::Null => None,
        }
    }
}

impl Ord for ObjectiveValue {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Integer(left), Self::Integer(right)) => left.cmp(right),
            (Self::Decimal { unscaled: left, .. }, Self::Decimal { unscaled: right, .. }) => {
                left.cmp(right)
            }
            (Self::Float(left), Self::Float(right)) => left.total_cmp(right),
            (Self::Null, Self::Null) => Ordering::Equal,
            (Self::Integer(_), _) | (_, Self::Null) | (Self::Decimal { .. }, Self::Float(_)) => {
                Ordering::Less
            }
            _ => Ordering::Greater,
        }
    }
}

impl PartialOrd for ObjectiveValue {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ObjectiveValue {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for ObjectiveValue {}

#[cfg(test)]
mod tests {
    use super::ObjectiveValue::{self, Float, Integer, Null};

    fn assert_strictly_ascending(values: &[ObjectiveValue]) {
        for (left_index, left) in values.iter().enumerate() {
            for (right_index, right) in values.iter().enumerate() {
                assert_eq!(
                    left.cmp(right),
                    left_index.cmp(&right_index),
                    "comparing {left:?} with {right:?}"
                );
            }
        }
    }

    #[test]
    fn floats_of_both_signs_are_ordered_below_null() {
        let floats = [f64::NEG_INFINITY, -700.5, -1.0, -1e-300, 0.0, 1e-300, 2.0, f64::INFINITY];
        assert_strictly_ascending(&[&floats.map(Float)[..], &[Null]].concat());
    }

    #[test]
    fn integers_are_ordered_exactly_beyond_the_precision_of_a_float() {
        let integers = [i64::MIN, -2, -1, 0, 1 << 53, (1 << 53) + 1, i64::MAX - 1, i64::MAX];
        assert_strictly_ascending(&[&integers.map(Integer)[..], &[Null]].concat());
    }
}
