//! The textbook classes of constraints.

use std::fmt;

use super::{Constraint, ConstraintExpr, Interval, ItemValueStatistics, PatternMetric};

/// How the value of a constraint changes as a pattern grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConstraintClass {
    /// If a pattern violates the constraint, so does every superpattern.
    AntiMonotone,
    /// If a pattern satisfies the constraint, so does every superpattern.
    Monotone,
    /// Forbids a set of items, regardless of the other items of a pattern.
    SuccinctAntiMonotone,
    /// Requires at least one item of a set, regardless of the other items of a pattern.
    SuccinctMonotone,
    /// Neither monotone nor anti-monotone, unless items are added in the order of their values.
    Convertible,
    /// A bound on a rule measure.
    Measure,
    /// A combination of different classes.
    Compound,
}

impl ConstraintClass {
    pub fn is_anti_monotone(self) -> bool {
        matches!(self, Self::AntiMonotone | Self::SuccinctAntiMonotone)
    }

    pub fn is_monotone(self) -> bool {
        matches!(self, Self::Monotone | Self::SuccinctMonotone)
    }

    /// The class of an AND or OR of constraints of the classes `self` and `other`.
    pub fn combine_with(self, other: Self) -> Self {
        if self.is_anti_monotone() && other.is_anti_monotone() {
            if self == other { self } else { Self::AntiMonotone }
        } else if self.is_monotone() && other.is_monotone() {
            if self == other { self } else { Self::Monotone }
        } else if self == other {
            self
        } else {
            Self::Compound
        }
    }

    /// The class of the bound `required` on a metric that is monotone in the pattern: increasing if
    /// `is_increasing`, else decreasing.
    pub fn from_bound(required: Interval, is_increasing: bool) -> Self {
        match (required.low > f64::NEG_INFINITY, required.high < f64::INFINITY) {
            (true, true) => Self::Compound,
            (has_lower_bound, _) if has_lower_bound == is_increasing => Self::Monotone,
            _ => Self::AntiMonotone,
        }
    }
}

impl fmt::Display for ConstraintClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AntiMonotone => "anti-monotone",
            Self::Monotone => "monotone, data-anti-monotone",
            Self::SuccinctAntiMonotone => "succinct, anti-monotone",
            Self::SuccinctMonotone => "succinct, monotone, data-succinct",
            Self::Convertible => "convertible",
            Self::Measure => "measure bound",
            Self::Compound => "compound",
        })
    }
}

impl Constraint {
    /// Classifies `expr`, which must refer to the item values of this constraint.
    pub fn classify_expr(&self, expr: &ConstraintExpr) -> ConstraintClass {
        match expr {
            ConstraintExpr::And(operands) | ConstraintExpr::Or(operands) => {
                let classes = operands.iter().map(|operand| self.classify_expr(operand));
                classes
                    .reduce(ConstraintClass::combine_with)
                    .unwrap_or(ConstraintClass::AntiMonotone)
            }
            ConstraintExpr::InRange(metric, required) => self.classify_leaf(*metric, *required),
        }
    }

    pub fn classify_leaf(&self, metric: PatternMetric, required: Interval) -> ConstraintClass {
        match metric {
            PatternMetric::Count | PatternMetric::Support => {
                ConstraintClass::from_bound(required, false)
            }
            PatternMetric::Length(_) | PatternMetric::Range(..) => {
                ConstraintClass::from_bound(required, true)
            }
            PatternMetric::Measure(_) | PatternMetric::Improvement => ConstraintClass::Measure,
            PatternMetric::Sum(_, values_id) => {
                let ItemValueStatistics { summary, is_indicator } =
                    self.value_statistics[values_id.0];
                if is_indicator && required == Interval::at_most(0.0) {
                    ConstraintClass::SuccinctAntiMonotone
                } else if is_indicator && required == Interval::at_least(1.0) {
                    ConstraintClass::SuccinctMonotone
                } else if summary.negative_sum < 0.0 && summary.positive_sum > 0.0 {
                    ConstraintClass::Convertible
                } else {
                    ConstraintClass::from_bound(required, summary.negative_sum == 0.0)
                }
            }
        }
    }
}
