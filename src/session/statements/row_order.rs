//! Keeps the order of sorted rows through the filters and expressions above the sort.
// UPSTREAM(datafusion-physical-optimizer): it distributes the sorted batches to several threads
// for these operators, and merges them in any order.

use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SessionConfig;

/// Disables round-robin repartitioning if `plan` computes something on rows that it has sorted.
pub fn preserve_row_order(config: &mut SessionConfig, mut plan: &LogicalPlan) {
    let mut has_computation = false;
    loop {
        plan = match plan {
            LogicalPlan::Projection(projection) => {
                has_computation |= projection.expr.iter().any(|expr| expr.try_as_col().is_none());
                &projection.input
            }
            LogicalPlan::Filter(filter) => {
                has_computation = true;
                &filter.input
            }
            LogicalPlan::Window(window) => &window.input,
            LogicalPlan::Limit(limit) => &limit.input,
            LogicalPlan::SubqueryAlias(alias) => &alias.input,
            LogicalPlan::Dml(statement) => &statement.input,
            LogicalPlan::Explain(explain) => &explain.plan,
            LogicalPlan::Analyze(analyze) => &analyze.input,
            _ => break,
        };
    }
    if has_computation && matches!(plan, LogicalPlan::Sort(_)) {
        config.options_mut().optimizer.enable_round_robin_repartition = false;
    }
}
