//! Converts a SQL condition on a function's output columns into a constraint for the search.
//!
//! During planning, the `translate` module converts the condition to a [`Predicate`]. During
//! execution, when the items are known, the `compile` module converts the predicate to a
//! `Constraint`. Either step may *relax* the condition, so that more patterns satisfy it. The
//! original condition is then also evaluated on the search results, as a residual predicate.

mod accepted_values;
mod compile;
mod expr_matcher;
mod objectives;
mod translate;

pub use compile::ItemValues;
use datafusion::logical_expr::Expr;
use datafusion_mining_algorithms::constraint::{
    Constraint, ConstraintClass, ConstraintExpr, Interval, PatternMetric, PatternPart,
};
use datafusion_mining_algorithms::search::ObjectiveBound;
pub use expr_matcher::{match_column, match_metric};
pub use objectives::match_objective;

use crate::signature::OutputColumn;

/// A condition in negation normal form, with leaves that a search can use. An empty `And` is true,
/// and an empty `Or` is false.
#[derive(Clone, Debug)]
pub enum Predicate {
    And(Vec<Predicate>),
    Or(Vec<Predicate>),
    /// A condition that is not recognized. Any pattern may satisfy it.
    Unknown,
    /// A count, support, length or rule measure is in the interval.
    InRange(PatternMetric, Interval),
    /// A measure with an optimistic bound reaches a threshold. The residual predicate checks it.
    Reaches(ObjectiveBound),
    /// `item_expr` evaluates to `expected` for every item if `is_universal`, and otherwise for at
    /// least one item.
    Quantified {
        item_expr: ItemExpr,
        expected: bool,
        is_universal: bool,
    },
    /// A statistic of the values of `item_expr` over the items is in `interval`.
    StatisticInRange {
        item_expr: ItemExpr,
        statistic: ItemStatistic,
        interval: Interval,
    },
}

/// An expression over one list column. It is evaluated for each item on a list of only that item,
/// so that DataFusion determines the semantics of casts, collations and NaN.
#[derive(Clone, Debug)]
pub struct ItemExpr {
    pub column: OutputColumn,
    pub part: PatternPart,
    pub expr: Expr,
}

/// An aggregate of one number for each item of a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemStatistic {
    Sum,
    Average,
    /// The maximum minus the minimum.
    Range,
}

impl Predicate {
    /// Translates `condition`, which refers to `columns`.
    pub fn new(condition: &Expr, columns: &[OutputColumn]) -> Self {
        translate::translate_condition(condition, columns)
    }

    pub fn from_conjuncts<'a>(
        conditions: impl Iterator<Item = &'a Expr>,
        columns: &[OutputColumn],
    ) -> Self {
        Self::And(conditions.map(|condition| Self::new(condition, columns)).collect())
    }

    /// Whether the predicate implies a minimum count, a minimum support or a maximum length.
    pub fn is_search_bounded(&self) -> bool {
        let constraint = Constraint::unconstrained().with_expr(self.to_range_expr());
        let has_max_length =
            |part| constraint.compute_bounds(PatternMetric::Length(part)).high < f64::INFINITY;
        let unbounded_case =
            self.to_range_expr().map_leaves(&mut |metric, interval| match metric {
                PatternMetric::Count | PatternMetric::Support if interval.low > 0.0 => {
                    ConstraintExpr::FALSE
                }
                PatternMetric::Length(PatternPart::Whole | PatternPart::Vertices)
                    if interval.high < f64::INFINITY =>
                {
                    ConstraintExpr::FALSE
                }
                _ => ConstraintExpr::TRUE,
            });
        // `unbounded_case` is false if every pattern that satisfies the predicate satisfies a
        // minimum count, a minimum support or a maximum length.
        unbounded_case == ConstraintExpr::FALSE
            || (has_max_length(PatternPart::Antecedent) && has_max_length(PatternPart::Consequent))
    }

    /// Relaxes the predicate to its bounds on metrics, which do not depend on the items.
    fn to_range_expr(&self) -> ConstraintExpr {
        match self {
            Self::And(operands) => {
                ConstraintExpr::from_conjuncts(operands.iter().map(Self::to_range_expr))
            }
            Self::Or(operands) => {
                ConstraintExpr::from_disjuncts(operands.iter().map(Self::to_range_expr))
            }
            Self::InRange(metric, interval) => ConstraintExpr::InRange(*metric, *interval),
            Self::Unknown
            | Self::Reaches(_)
            | Self::Quantified { .. }
            | Self::StatisticInRange { .. } => ConstraintExpr::TRUE,
        }
    }

    /// Describes the constraint class for `EXPLAIN`, as far as it is known before the item
    /// attributes are read.
    pub fn describe_class(&self) -> String {
        match (self, self.classify()) {
            (Self::StatisticInRange { statistic: ItemStatistic::Sum, .. }, Some(class)) => {
                format!("{class}; convertible if values are negative")
            }
            (_, class) => Self::format_class(class),
        }
    }

    /// Formats `class` for `EXPLAIN`. `None` means that the filter is only a residual predicate.
    pub fn format_class(class: Option<ConstraintClass>) -> String {
        class.map_or_else(|| "checked on results".into(), |class| class.to_string())
    }

    fn classify(&self) -> Option<ConstraintClass> {
        match self {
            Self::And(operands) => {
                operands.iter().filter_map(Self::classify).reduce(ConstraintClass::combine_with)
            }
            Self::Or(operands) => {
                let classes = operands.iter().map(Self::classify).collect::<Option<Vec<_>>>()?;
                Some(
                    classes
                        .into_iter()
                        .reduce(ConstraintClass::combine_with)
                        .unwrap_or(ConstraintClass::AntiMonotone),
                )
            }
            Self::Unknown => None,
            Self::Reaches(_) => Some(ConstraintClass::Measure),
            Self::InRange(metric, interval) => {
                Some(Constraint::unconstrained().classify_leaf(*metric, *interval))
            }
            Self::Quantified { is_universal: true, .. } => {
                Some(ConstraintClass::SuccinctAntiMonotone)
            }
            Self::Quantified { is_universal: false, .. } => Some(ConstraintClass::SuccinctMonotone),
            Self::StatisticInRange { statistic: ItemStatistic::Average, .. } => {
                Some(ConstraintClass::Convertible)
            }
            Self::StatisticInRange { interval, .. } => {
                Some(ConstraintClass::from_bound(*interval, true))
            }
        }
    }
}
