//! Removes the unused output columns of a mining call, so that they are not computed.
//!
//! The rule adds a projection of all columns above each mining node, runs DataFusion's
//! `OptimizeProjections` to prune that projection, and then restricts the node's schema to the
//! columns that the projection still references.

// UPSTREAM(datafusion-optimizer): `OptimizeProjections` prunes the inputs of an extension node, but
// never its output columns.

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};
use datafusion::optimizer::optimize_projections::OptimizeProjections;
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use crate::logical_plan::mining_node::MiningNode;
use crate::signature::build_schema;

/// Planning a projection takes time quadratic in its column count, so this rule adds no projection
/// above a node with more columns than this.
const MAX_PROJECTED_COLUMNS: usize = 256;

/// Restricts the schema of each mining node to the columns that the plan reads.
#[derive(Debug)]
pub struct PruneColumns;

impl OptimizerRule for PruneColumns {
    fn name(&self) -> &str {
        "mining_prune_columns"
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let stop_at_node = |plan: &LogicalPlan| {
            Ok(MiningNode::from_plan(plan)
                .map_or(TreeNodeRecursion::Continue, |_| TreeNodeRecursion::Stop))
        };
        if plan.apply_with_subqueries(stop_at_node)? != TreeNodeRecursion::Stop {
            return Ok(Transformed::no(plan));
        }
        let plan = plan.transform_up_with_subqueries(add_full_projection).data()?;
        let plan = OptimizeProjections::new().rewrite(plan, config).data()?;
        plan.transform_up_with_subqueries(prune_node_columns).data().map(Transformed::yes)
    }
}

/// Adds a projection of all columns above `plan`, if it is a mining node.
fn add_full_projection(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    if MiningNode::from_plan(&plan).is_none()
        || plan.schema().fields().len() > MAX_PROJECTED_COLUMNS
    {
        return Ok(Transformed::no(plan));
    }
    let columns = plan.schema().columns().into_iter().map(Expr::Column).collect();
    Ok(Transformed::yes(LogicalPlan::Projection(Projection::try_new(columns, plan.into())?)))
}

/// If `plan` is a projection of a mining node, removes the columns that it does not reference from
/// the node.
fn prune_node_columns(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Projection(mut projection) = plan else { return Ok(Transformed::no(plan)) };
    let Some(mut node) = MiningNode::from_plan(&projection.input).cloned() else {
        return Ok(Transformed::no(LogicalPlan::Projection(projection)));
    };
    let referenced_names: Vec<_> =
        projection.expr.iter().flat_map(Expr::column_refs).map(|column| &column.name).collect();
    let columns = node.call.bound_call.columns.iter();
    node.call.schema =
        build_schema(columns.filter(|column| referenced_names.contains(&column.field.name())))?;
    projection.input = LogicalPlan::from(node).into();
    Ok(Transformed::yes(LogicalPlan::Projection(projection)))
}
