//! Recognizes the measures that have an optimistic bound, in sort keys and in conditions.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::{BinaryExpr, Cast};
use datafusion::logical_expr::{Expr, ExprSchemable, Operator};
use datafusion_mining_algorithms::constraint::{Constraint, PatternMetric, PatternPart};
use datafusion_mining_algorithms::search::{
    ContrastMeasure, ContrastSide, Direction, Objective, ObjectiveBound,
};
use datafusion_mining_algorithms::statistics::RuleMeasure;

use super::expr_matcher::match_function_call;
use super::{Predicate, match_column, match_metric};
use crate::signature::{ColumnRole, OutputColumn, build_schema, scalar_to_f64};

/// A bound on an integer or a decimal is compared as a float. It is relaxed by this fraction, which
/// covers the rounding of both operands.
const RELATIVE_TOLERANCE: f64 = 1e-14;

/// Returns the objective that optimizes `expr` in `direction`, if that has an optimistic bound.
pub fn match_objective(
    expr: &Expr,
    direction: Direction,
    columns: &[OutputColumn],
) -> Option<Objective> {
    match_measure(expr, columns)?.with_direction(direction)
}

/// Returns an objective whose measure is `expr`, in either direction.
fn match_measure(expr: &Expr, columns: &[OutputColumn]) -> Option<Objective> {
    if let Some(("abs", [operand])) = match_function_call(expr) {
        return match_measure(operand, columns)?.to_absolute();
    }
    match expr {
        Expr::Alias(alias) => match_measure(&alias.expr, columns),
        Expr::Cast(Cast { expr: operand, .. }) => {
            match_metric(expr, columns).and(match_measure(operand, columns))
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Minus, right }) => {
            let ColumnRole::Support(minuend) = match_column(left, columns)?.role else {
                return None;
            };
            let is_difference = minuend != ContrastSide::All
                && match_column(right, columns)?.role == ColumnRole::Support(minuend.to_opposite());
            let direction = Direction::Maximize;
            let difference = ContrastMeasure::SupportDifference { minuend, direction };
            is_difference.then_some(Objective::Contrast(difference))
        }
        _ => match_column(expr, columns)?.role.to_objective(),
    }
}

/// Returns the bound that `expr op value` implies, where `op` is `<`, `<=`, `>` or `>=`. A bound on
/// a count or a support is a constraint instead.
pub(super) fn match_objective_bound(
    expr: &Expr,
    op: Operator,
    value: &ScalarValue,
    columns: &[OutputColumn],
) -> Option<ObjectiveBound> {
    let is_lower_bound = matches!(op, Operator::Gt | Operator::GtEq);
    let direction = if is_lower_bound { Direction::Maximize } else { Direction::Minimize };
    let operand = match expr {
        Expr::Cast(Cast { expr: operand, .. }) => operand,
        _ => expr,
    };
    let objective = match_objective(operand, direction, columns)?;
    let schema = build_schema(columns.iter()).ok()?;
    let measure_type = operand.get_type(&schema).ok()?;
    if objective.to_counted_side().is_some()
        || !preserves_value(&measure_type, &expr.get_type(&schema).ok()?)
    {
        return None;
    }

    let number = scalar_to_f64(value).filter(|number| number.is_finite())?;
    let is_exact = measure_type == DataType::Float64 || number == 0.0;
    let tolerance = number.abs() * RELATIVE_TOLERANCE;
    let number = match op {
        Operator::Gt if is_exact => number.next_up(),
        Operator::Lt if is_exact => number.next_down(),
        _ if is_exact => number,
        _ if is_lower_bound => number - tolerance,
        _ => number + tolerance,
    };
    Some(ObjectiveBound { objective, number })
}

/// Whether a cast changes a value by no more than the rounding of a `Float64`.
fn preserves_value(source: &DataType, target: &DataType) -> bool {
    use DataType::{Decimal128, Decimal256, Float64, Int64};
    match (source, target) {
        (_, Float64) => true,
        (Int64, Decimal128(_, scale) | Decimal256(_, scale)) => *scale >= 0,
        (Decimal128(_, source_scale), Decimal128(_, scale) | Decimal256(_, scale)) => {
            scale >= source_scale
        }
        _ => source == target,
    }
}

impl Predicate {
    /// Returns bounds that every pattern that satisfies the predicate reaches.
    pub fn collect_objective_bounds(&self) -> Vec<ObjectiveBound> {
        match self {
            Self::Reaches(bound) => vec![*bound],
            Self::And(operands) => {
                operands.iter().flat_map(Self::collect_objective_bounds).collect()
            }
            Self::Or(operands) => {
                let operand_bounds = operands.iter().map(Self::collect_objective_bounds);
                operand_bounds.reduce(select_common_bounds).unwrap_or_default()
            }
            _ => Vec::new(),
        }
    }

    /// Whether a threshold on `objective` bounds the search for the patterns that satisfy the
    /// predicate. The chi-square statistic of a rare rule is unbounded unless its consequent is
    /// fixed.
    pub fn allows_objective(&self, objective: Objective) -> bool {
        if objective != Objective::Rule(RuleMeasure::ChiSquare) {
            return true;
        }
        let constraint = Constraint::unconstrained().with_expr(self.to_range_expr());
        let lengths = constraint.compute_bounds(PatternMetric::Length(PatternPart::Consequent));
        lengths.high < f64::INFINITY && self.lists_consequent_items(lengths.high <= 1.0)
    }

    /// Whether the predicate names every item that a consequent can have.
    fn lists_consequent_items(&self, has_one_item: bool) -> bool {
        let lists_items = |operand: &Self| operand.lists_consequent_items(has_one_item);
        match self {
            Self::And(operands) => operands.iter().any(lists_items),
            Self::Or(operands) => operands.iter().all(lists_items),
            Self::Quantified { item_expr, expected, is_universal } => {
                item_expr.column.role == ColumnRole::Set(PatternPart::Consequent)
                    && *expected
                    && (*is_universal || has_one_item)
            }
            _ => false,
        }
    }
}

/// Returns the bounds that hold if either all of `left` or all of `right` hold.
fn select_common_bounds(
    left: Vec<ObjectiveBound>,
    right: Vec<ObjectiveBound>,
) -> Vec<ObjectiveBound> {
    let relax_bound = |ObjectiveBound { objective, number }| {
        let other = right.iter().find(|other| other.objective == objective)?;
        let number = objective.direction().select_worse(number, other.number);
        Some(ObjectiveBound { objective, number })
    };
    left.into_iter().filter_map(relax_bound).collect()
}
