//! Moves the conjuncts of a filter into a mining node, or below it.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::logical_expr::utils::{conjunction, split_conjunction, split_conjunction_owned};
use datafusion::logical_expr::{Expr, Filter, LogicalPlan};

use crate::binding::BoundCall;
use crate::common::expression::{can_evaluate_on_batch, simplify_expr};
use crate::logical_plan::mining_node::MiningNode;

/// Returns a plan that is equivalent to a filter by `predicate` above `node`.
///
/// A conjunct on only the group columns is applied to the input, so that the other groups are not
/// loaded. A conjunct that cannot be evaluated on a batch stays above the node. All other conjuncts
/// are added to `node.call.pushed.filters`.
pub(super) fn push_filter(
    mut node: MiningNode,
    predicate: &Expr,
    config: &Arc<ConfigOptions>,
) -> Result<LogicalPlan> {
    let (evaluable_filters, unevaluable_filters): (Vec<_>, Vec<_>) =
        split_conjunction(predicate).into_iter().cloned().partition(can_evaluate_on_batch);

    let mut input_filters = Vec::new();
    if let Some(evaluable_predicate) = conjunction(evaluable_filters) {
        // Simplifying also coerces types, which `PREPARE` has not done.
        let simplified = simplify_expr(evaluable_predicate, &node.call.schema, config)?;
        for filter in split_conjunction_owned(simplified.unalias_nested().data) {
            match rewrite_for_input(&filter, &node.call.bound_call)? {
                Some(input_filter) => {
                    input_filters.push(simplify_expr(
                        input_filter,
                        node.inputs[0].schema(),
                        config,
                    )?);
                }
                None => node.call.pushed.filters.push(filter),
            }
        }
    }
    node.inputs[0] = add_filters(node.inputs[0].clone(), input_filters)?;
    add_filters(node.into(), unevaluable_filters)
}

/// Moves the pushed filters that `node` cannot evaluate into a `Filter` above `node`. Returns
/// `None` if `node` can evaluate all its filters.
///
/// This case occurs when DataFusion pushes a volatile filter with a subquery or an unbound
/// parameter into the node's input, and the node moves that filter back into `pushed.filters`.
pub(super) fn lift_unevaluable_filters(node: &MiningNode) -> Result<Option<LogicalPlan>> {
    if node.call.pushed.filters.iter().all(can_evaluate_on_batch) {
        return Ok(None);
    }
    let mut node = node.clone();
    let filters = &mut node.call.pushed.filters;
    let unevaluable_filters =
        filters.extract_if(.., |filter| !can_evaluate_on_batch(filter)).collect();
    add_filters(node.into(), unevaluable_filters).map(Some)
}

/// Rewrites `filter` in terms of the input's columns, if it only selects groups and the call mines
/// each group independently.
fn rewrite_for_input(filter: &Expr, bound_call: &BoundCall) -> Result<Option<Expr>> {
    let find_input_column = |name: &str| {
        // The output columns start with the group columns.
        let mut group_columns = bound_call.columns.iter().zip(&bound_call.group_columns);
        group_columns.find(|(output, _)| output.field.name() == name).map(|(_, input)| input)
    };
    let columns = filter.column_refs();
    let is_group_filter = !columns.is_empty()
        && !filter.is_volatile()
        && columns.iter().all(|column| find_input_column(&column.name).is_some());
    if !is_group_filter || !bound_call.capabilities.can_partition_by_group {
        return Ok(None);
    }

    let replace_column = |expr: Expr| {
        Ok(match expr.try_as_col().and_then(|column| find_input_column(&column.name)) {
            Some(input_column) => Transformed::yes(Expr::Column(input_column.clone())),
            None => Transformed::no(expr),
        })
    };
    filter.clone().transform(replace_column).data().map(Some)
}

fn add_filters(input: LogicalPlan, filters: Vec<Expr>) -> Result<LogicalPlan> {
    Ok(match conjunction(filters) {
        Some(predicate) => LogicalPlan::Filter(Filter::try_new(predicate, Arc::new(input))?),
        None => input,
    })
}
