//! Runs each uncorrelated scalar subquery as a separate job, and inlines its value as a literal.
//!
//! UPSTREAM(ballista-scheduler): the value of a scalar subquery cannot cross a stage boundary.

use std::collections::HashMap;

use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue, exec_err};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan, lit};
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;

pub async fn inline_scalar_subqueries(
    plan: &LogicalPlan,
    session: &dyn Session,
) -> Result<LogicalPlan> {
    let mut subqueries = Vec::new();
    let mut collect_subquery = |expr: &Expr| {
        subqueries.extend(as_scalar_subquery(expr).cloned());
        Ok(TreeNodeRecursion::Continue)
    };
    plan.apply(|plan| plan.apply_expressions(|expr| expr.apply(&mut collect_subquery)))?;
    let mut values = HashMap::new();
    for subquery in &subqueries {
        if !values.contains_key(subquery) {
            values.insert(subquery, evaluate_scalar_subquery(subquery, session).await?);
        }
    }
    if values.is_empty() {
        return Ok(plan.clone());
    }
    let inline_in_expr =
        |expr: Expr| match as_scalar_subquery(&expr).and_then(|subquery| values.get(subquery)) {
            Some(value) => Ok(Transformed::yes(lit(value.clone()))),
            None => Ok(Transformed::no(expr)),
        };
    let inline_in_plan = |plan: LogicalPlan| {
        let names = NamePreserver::new(&plan);
        plan.map_expressions(|expr| {
            let name = names.save(&expr);
            Ok(expr.transform(inline_in_expr)?.update_data(|expr| name.restore(expr)))
        })
    };
    plan.clone().transform_up(inline_in_plan).data()
}

fn as_scalar_subquery(expr: &Expr) -> Option<&LogicalPlan> {
    match expr {
        Expr::ScalarSubquery(scalar) if scalar.outer_ref_columns.is_empty() => {
            Some(&scalar.subquery)
        }
        _ => None,
    }
}

async fn evaluate_scalar_subquery(
    subquery: &LogicalPlan,
    session: &dyn Session,
) -> Result<ScalarValue> {
    let plan = session.query_planner().create_physical_plan(subquery, session).await?;
    let mut batches = execute_stream(plan, session.task_ctx())?;
    let mut value = None;
    while let Some(batch) = batches.try_next().await? {
        for row in 0..batch.num_rows() {
            if value.replace(ScalarValue::try_from_array(batch.column(0), row)?).is_some() {
                return exec_err!("Scalar subquery returned more than one row");
            }
        }
    }
    value.map_or_else(|| subquery.schema().field(0).data_type().try_into(), Ok)
}
