//! The order in which a query selects its best rows, and its conversion to a top-k of a search.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::expr::{BinaryExpr, Cast};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, Operator, SortExpr};
use datafusion_mining_algorithms::constraint::{PatternMetric, PatternPart};
use datafusion_mining_algorithms::search::{Direction, Objective, TieBreaker, TopKSpec};

use crate::binding::BoundCall;
use crate::predicate::{match_column, match_metric, match_objective};
use crate::signature::{ColumnRole, OutputColumn};

/// The `ORDER BY` of a sort or of a ranking window function.
#[derive(Clone)]
pub(super) struct Ranking {
    pub sort_keys: Vec<SortExpr>,
    /// Rows are ranked separately for each value of these expressions.
    pub partition_keys: Vec<Expr>,
    /// Whether the rows that tie with the last selected row are also selected, as by `rank()`.
    pub includes_ties: bool,
}

impl Ranking {
    pub fn from_sort_keys(sort_keys: Vec<SortExpr>) -> Self {
        Self { sort_keys, partition_keys: Vec::new(), includes_ties: false }
    }

    /// Replaces each column of `schema` by the expression that `get_source` returns for its index.
    pub fn replace_columns(
        mut self,
        schema: &DFSchema,
        get_source: impl Fn(usize) -> Expr,
    ) -> Result<Self> {
        let replace_column = |expr: Expr| {
            Ok(match expr.try_as_col().and_then(|column| schema.maybe_index_of_column(column)) {
                Some(index) => Transformed::yes(get_source(index)),
                None => Transformed::no(expr),
            })
        };
        let sort_exprs = self.sort_keys.iter_mut().map(|key| &mut key.expr);
        for expr in sort_exprs.chain(&mut self.partition_keys) {
            *expr = expr.clone().transform_up(replace_column).data()?;
        }
        Ok(self)
    }

    /// Returns the top-k for the first `k` rows, if the first sort key is an objective of the call
    /// and no partition divides a group.
    pub fn to_top_k(&self, bound_call: &BoundCall, k: usize) -> Option<TopKSpec> {
        let columns = &bound_call.columns;
        if !bound_call.capabilities.can_raise_threshold
            || !self.is_partitioned_by_groups(bound_call)
        {
            return None;
        }
        // If a partition has several groups, its best k rows are among the best k of each group.
        let is_per_group = self.partition_keys.iter().any(Expr::any_column_refs);

        let (first_key, later_keys) = self.sort_keys.split_first()?;
        let objective = match later_keys.is_empty() && !self.includes_ties {
            true => match_sort_objective(&strip_monotone_functions(first_key.clone()), columns)?,
            false => match_sort_objective(first_key, columns)?,
        };

        // Within one group, the count and the support of a side have the same order.
        let is_redundant = |key: &SortExpr| {
            let key_side = match_sort_objective(key, columns).and_then(Objective::to_counted_side);
            (is_per_group || bound_call.group_columns.is_empty())
                && key_side.is_some_and(|side| objective.to_counted_side() == Some(side))
        };
        let tie_keys: Vec<_> = later_keys.iter().filter(|key| !is_redundant(key)).collect();

        // Only the searches for itemsets and sequences can bound a tie breaker over a subtree.
        let tie_breakers: Vec<_> = match columns.iter().any(has_pattern_items) {
            true => tie_keys.iter().map_while(|key| match_tie_breaker(key, columns)).collect(),
            false => Vec::new(),
        };
        let is_complete = tie_breakers.len() == tie_keys.len() && !self.includes_ties;
        let nulls_first = first_key.nulls_first;
        Some(TopKSpec { k, objective, nulls_first, tie_breakers, is_complete, is_per_group })
    }

    /// Returns the reason why [`Self::to_top_k`] returns `None`, if it is in the ranking.
    pub fn describe_rejection(&self, bound_call: &BoundCall) -> Option<String> {
        let key = self.sort_keys.first()?;
        let is_objective =
            |key: &SortExpr| match_sort_objective(key, &bound_call.columns).is_some();
        Some(if !self.is_partitioned_by_groups(bound_call) {
            "PARTITION BY refers to a column that is not in group_by".into()
        } else if is_objective(key) {
            return None;
        } else if is_objective(&strip_monotone_functions(key.clone())) {
            "the first of several sort keys is a rounded or scaled measure".into()
        } else {
            let direction = if key.asc { "ASC" } else { "DESC" };
            let unqualified = unnormalize_col(key.expr.clone().unalias_nested().data);
            format!("ORDER BY {} {direction} has no bound", unqualified.human_display())
        })
    }

    fn is_partitioned_by_groups(&self, bound_call: &BoundCall) -> bool {
        let group_columns = &bound_call.columns[..bound_call.group_columns.len()];
        self.partition_keys.iter().all(|key| depends_only_on(key, group_columns))
    }
}

/// Whether the values of `columns` determine the value of `expr`.
fn depends_only_on(expr: &Expr, columns: &[OutputColumn]) -> bool {
    let is_listed = |name: &String| columns.iter().any(|column| column.field.name() == name);
    !expr.is_volatile() && expr.column_refs().iter().all(|column| is_listed(&column.name))
}

/// Removes aliases, rounding, scaling and negation from `key`. The order of the result refines that
/// of `key`, so it can replace `key` if any of the tied rows may be returned.
fn strip_monotone_functions(key: SortExpr) -> SortExpr {
    let is_positive_float = |expr: &Expr| match expr.as_literal() {
        Some(&ScalarValue::Float64(Some(factor))) => factor > 0.0 && factor.is_finite(),
        _ => false,
    };
    let (operand, asc) = match &key.expr {
        Expr::Alias(alias) => (&*alias.expr, key.asc),
        Expr::Negative(operand) => (&**operand, !key.asc),
        Expr::Cast(Cast { expr, field }) if *field.data_type() == DataType::Float64 => {
            (&**expr, key.asc)
        }
        Expr::ScalarFunction(call)
            if call.name() == "round"
                && call.args[1..].iter().all(|digits| digits.as_literal().is_some()) =>
        {
            (&call.args[0], key.asc)
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Operator::Multiply | Operator::Divide if is_positive_float(right) => (&**left, key.asc),
            Operator::Multiply if is_positive_float(left) => (&**right, key.asc),
            _ => return key,
        },
        _ => return key,
    };
    strip_monotone_functions(SortExpr::new(operand.clone(), asc, key.nulls_first))
}

/// Returns the objective that `key` sorts by, if it sorts from the best value to the worst.
fn match_sort_objective(key: &SortExpr, columns: &[OutputColumn]) -> Option<Objective> {
    let direction = if key.asc { Direction::Minimize } else { Direction::Maximize };
    match_objective(&key.expr, direction, columns)
}

fn match_tie_breaker(key: &SortExpr, columns: &[OutputColumn]) -> Option<TieBreaker> {
    let descending = !key.asc;
    if match_metric(&key.expr, columns) == Some(PatternMetric::Length(PatternPart::Whole)) {
        return Some(TieBreaker::Length { descending });
    }
    has_pattern_items(match_column(&key.expr, columns)?).then_some(TieBreaker::Items { descending })
}

/// Whether `column` is the list of all items of an itemset or a sequential pattern.
fn has_pattern_items(column: &OutputColumn) -> bool {
    matches!(column.role, ColumnRole::Set(PatternPart::Whole) | ColumnRole::Sequence)
}
