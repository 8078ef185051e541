//! Closed intervals, and three-valued tests of one against another.

/// Whether a constraint is true for none, possibly some, or all of a set of patterns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TruthValue {
    Never,
    Maybe,
    Always,
}

impl TruthValue {
    #[inline(always)]
    pub fn is_possible(self) -> bool {
        self != Self::Never
    }
}

/// The doubles from `low` to `high`, both included. Neither is NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub const ALL: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);

    #[inline(always)]
    pub const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    #[inline(always)]
    pub const fn from_point(value: f64) -> Self {
        Self::new(value, value)
    }

    #[inline(always)]
    pub const fn at_least(low: f64) -> Self {
        Self::new(low, f64::INFINITY)
    }

    #[inline(always)]
    pub const fn at_most(high: f64) -> Self {
        Self::new(f64::NEG_INFINITY, high)
    }

    #[inline(always)]
    pub fn contains(self, value: f64) -> bool {
        self.low <= value && value <= self.high
    }

    pub fn intersection(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.high.min(other.high))
    }

    /// The smallest interval that contains `self` and `other`.
    pub fn convex_hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// Whether a value that lies in `bounds` also lies in `self`.
    #[inline(always)]
    pub fn evaluate_membership(self, bounds: Self) -> TruthValue {
        if bounds.high < self.low || bounds.low > self.high {
            TruthValue::Never
        } else if self.low <= bounds.low && bounds.high <= self.high {
            TruthValue::Always
        } else {
            TruthValue::Maybe
        }
    }
}
