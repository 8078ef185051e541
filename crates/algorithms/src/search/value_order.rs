//! The order of an objective's values, from the best to the worst.

use std::cmp::Reverse;

use super::ObjectiveValue;

/// Whether higher or lower values of a measure are better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd)]
pub enum Direction {
    /// As in `ORDER BY measure DESC`.
    Maximize,
    /// As in `ORDER BY measure ASC`.
    Minimize,
}

impl Direction {
    /// Whether `number` is equal to `threshold` or better.
    #[inline]
    pub fn reaches_threshold(self, number: f64, threshold: f64) -> bool {
        match self {
            Self::Maximize => number >= threshold,
            Self::Minimize => number <= threshold,
        }
    }

    /// Returns the better of two numbers.
    pub fn select_better(self, left: f64, right: f64) -> f64 {
        if self.reaches_threshold(left, right) { left } else { right }
    }

    /// Returns the worse of two numbers.
    pub fn select_worse(self, left: f64, right: f64) -> f64 {
        if self.reaches_threshold(left, right) { right } else { left }
    }

    /// Returns the infinity that every number reaches.
    pub fn get_worst_number(self) -> f64 {
        self.select_worse(f64::INFINITY, f64::NEG_INFINITY)
    }
}

/// The direction and the NULL order of a sort key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueOrder {
    pub direction: Direction,
    pub nulls_first: bool,
}

/// An [`ObjectiveValue`] in a [`ValueOrder`]. A lesser value is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum OrderedValue {
    NullFirst,
    Descending(Reverse<ObjectiveValue>),
    Ascending(ObjectiveValue),
    NullLast,
}

impl ValueOrder {
    /// Creates SQL's default order, in which NULL is greater than all numbers.
    pub fn from_direction(direction: Direction) -> Self {
        Self { direction, nulls_first: direction == Direction::Maximize }
    }

    #[inline]
    pub(super) fn apply_to(self, value: ObjectiveValue) -> OrderedValue {
        match (value, self.direction) {
            (ObjectiveValue::Null, _) if self.nulls_first => OrderedValue::NullFirst,
            (ObjectiveValue::Null, _) => OrderedValue::NullLast,
            (_, Direction::Maximize) => OrderedValue::Descending(Reverse(value)),
            (_, Direction::Minimize) => OrderedValue::Ascending(value),
        }
    }

    /// Converts `value` to a float in the same order. NULL becomes an infinity.
    #[inline]
    pub(super) fn convert_to_number(self, value: ObjectiveValue) -> f64 {
        let worst_number = self.direction.get_worst_number();
        value.to_f64().unwrap_or(if self.nulls_first { -worst_number } else { worst_number })
    }
}

impl OrderedValue {
    pub(super) fn into_value(self) -> ObjectiveValue {
        match self {
            Self::Descending(Reverse(value)) | Self::Ascending(value) => value,
            Self::NullFirst | Self::NullLast => ObjectiveValue::Null,
        }
    }
}
