//! Recognizes a filter that selects the best k rows of each partition of a window, such as
//! `QUALIFY row_number() OVER (PARTITION BY region ORDER BY count DESC) <= 3`.

use datafusion::logical_expr::expr::{BinaryExpr, Cast, WindowFunction};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, Filter, LogicalPlan, Operator};

use super::limit_pushdown::LimitPushdown;
use super::ranking::Ranking;
use crate::signature::scalar_to_f64;

/// Returns the limit that `filter` puts on the input of the window below it.
///
/// Removing the worst rows of a partition must not change a window function for the other rows, so
/// all functions of the window must rank the rows in the same way.
pub(super) fn match_rank_filter(filter: &Filter) -> Option<LimitPushdown> {
    let LogicalPlan::Window(window) = &*filter.input else { return None };
    let functions: Vec<_> =
        window.window_expr.iter().map(match_ranking_function).collect::<Option<_>>()?;
    let params = &functions.first()?.params;
    let has_same_order = |function: &&WindowFunction| {
        function.params.partition_by == params.partition_by
            && function.params.order_by == params.order_by
    };
    if !functions.iter().all(has_same_order) {
        return None;
    }

    let input_column_count = window.input.schema().fields().len();
    split_conjunction(&filter.predicate).into_iter().find_map(|conjunct| {
        let UpperBound { operand, max_value } = match_upper_bound(conjunct)?;
        let column_index = window.schema.maybe_index_of_column(operand.try_as_col()?)?;
        let function = functions[column_index.checked_sub(input_column_count)?];
        let ranking = Ranking {
            sort_keys: params.order_by.clone(),
            partition_keys: params.partition_by.clone(),
            includes_ties: function.fun.name() == "rank",
        };
        (max_value >= 1.0).then(|| LimitPushdown::from_ranking(ranking, max_value as usize))
    })
}

/// Matches a call of `row_number` or `rank`.
fn match_ranking_function(expr: &Expr) -> Option<&WindowFunction> {
    match expr {
        Expr::Alias(alias) => match_ranking_function(&alias.expr),
        Expr::WindowFunction(function) => {
            matches!(function.fun.name(), "row_number" | "rank").then_some(&**function)
        }
        _ => None,
    }
}

/// The condition that the integer `operand` is at most `max_value`.
struct UpperBound<'a> {
    operand: &'a Expr,
    max_value: f64,
}

/// Returns the upper bound that `condition` implies. DataFusion's simplifier has moved a literal to
/// the right side.
fn match_upper_bound(condition: &Expr) -> Option<UpperBound<'_>> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition else { return None };
    if *op == Operator::Or {
        let left = match_upper_bound(left)?;
        let right = match_upper_bound(right).filter(|right| right.operand == left.operand)?;
        return Some(UpperBound { max_value: left.max_value.max(right.max_value), ..left });
    }
    let number = scalar_to_f64(right.as_literal()?)?;
    let max_value = match op {
        Operator::LtEq | Operator::Eq => number.floor(),
        Operator::Lt => number.ceil() - 1.0,
        _ => return None,
    };
    let operand = match &**left {
        Expr::Cast(Cast { expr, field }) if field.data_type().is_numeric() => expr,
        _ => left,
    };
    Some(UpperBound { operand, max_value })
}
