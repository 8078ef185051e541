//! Creates the physical operators for mining nodes and mining aggregates.
//!
//! A session has a single query planner, which the host application may supply.
//! [`MiningQueryPlanner`] wraps that planner and replaces each mining node by a scan of a table
//! provider that returns the mining operator. Any planner can plan such a scan.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::display::{PlanType, ToStringifiedPlan};
use datafusion::common::format::ExplainFormat;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchemaRef, Result, TableReference};
use datafusion::datasource::provider_as_source;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{
    Explain, Expr, LogicalPlan, TableScanBuilder, TableType, UserDefinedLogicalNode,
};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::explain::ExplainExec;
use datafusion::physical_planner::{ExtensionPlanner, PhysicalPlanner};

use super::batch_boundaries::preserve_batch_boundaries;
use super::mine_groups_exec::MineGroupsExec;
use super::mining_exec::MiningExec;
use crate::execution::TaskAssignment;
use crate::logical_plan::aggregate;
use crate::logical_plan::aggregate::AggregateCalls;
use crate::logical_plan::mining_node::MiningNode;

/// Plans mining functions, for a host that replaces the session's query planner after
/// [`register`](fn@crate::register). Add it to that planner's extension planners. It plans the table
/// functions only, not the aggregates.
#[derive(Debug, Default)]
pub struct MiningPlanner;

#[async_trait]
impl ExtensionPlanner for MiningPlanner {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Arc<dyn ExecutionPlan>],
        session: &dyn Session,
        _: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        node.as_any()
            .downcast_ref()
            .map(|node| create_mining_exec(node, inputs.to_vec(), session))
            .transpose()
    }
}

fn create_mining_exec(
    node: &MiningNode,
    inputs: Vec<Arc<dyn ExecutionPlan>>,
    session: &dyn Session,
) -> Result<Arc<dyn ExecutionPlan>> {
    let call = node.call.clone().finalize(session)?;
    let input_indices = node.input_column_indices()?.into();
    let mut exec = MiningExec::new(call, inputs, input_indices, TaskAssignment::default())?;
    exec.is_repeatable = is_repeatable(&node.inputs[0])?;
    Ok(Arc::new(exec))
}

/// Whether `plan` is guaranteed to return the same rows in each execution. A limit or a window
/// function, for example, may select different rows.
fn is_repeatable(plan: &LogicalPlan) -> Result<bool> {
    use LogicalPlan::{
        Aggregate, Filter, Join, Projection, SubqueryAlias, TableScan, Union, Unnest,
    };
    let is_nondeterministic = |expr: &Expr| {
        Ok(match expr {
            // Other aggregates can depend on the row order, as a floating-point sum does.
            Expr::AggregateFunction(call) => {
                !["array_agg", "count", "min", "max"].contains(&call.func.name())
            }
            _ => expr.is_volatile_node(),
        })
    };
    let recursion = plan.apply_with_subqueries(|plan| {
        let mut is_deterministic = match plan {
            TableScan(scan) => scan.fetch.is_none(),
            Aggregate(_) | Filter(_) | Join(_) | Projection(_) => true,
            other => matches!(other, SubqueryAlias(_) | Union(_) | Unnest(_)),
        };
        for expr in plan.expressions() {
            is_deterministic &= !expr.exists(is_nondeterministic)?;
        }
        Ok(if is_deterministic { TreeNodeRecursion::Continue } else { TreeNodeRecursion::Stop })
    })?;
    Ok(recursion != TreeNodeRecursion::Stop)
}

/// Plans mining nodes and mining aggregates, and delegates everything else to `host_planner`.
#[derive(Debug)]
pub struct MiningQueryPlanner {
    pub host_planner: Arc<dyn QueryPlanner + Send + Sync>,
}

#[async_trait]
impl QueryPlanner for MiningQueryPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let rewritten = replace_calls_with_scans(plan.clone(), session)?;
        if !rewritten.transformed {
            return self.host_planner.create_physical_plan(plan, session).await;
        }
        let physical_plan =
            self.host_planner.create_physical_plan(&rewritten.data, session).await?;
        match (plan, physical_plan.downcast_ref::<ExplainExec>()) {
            (LogicalPlan::Explain(explain), Some(explain_exec)) => {
                Ok(Arc::new(restore_logical_plan(explain_exec, explain)))
            }
            _ => preserve_batch_boundaries(physical_plan),
        }
    }
}

/// Replaces each mining node, and each aggregation with mining aggregates, by a scan of a
/// [`MiningTableProvider`].
fn replace_calls_with_scans(
    plan: LogicalPlan,
    session: &dyn Session,
) -> Result<Transformed<LogicalPlan>> {
    let mut scan_count = 0;
    plan.transform_down_with_subqueries(|plan| {
        let operator = if let Some(node) = MiningNode::from_plan(&plan) {
            MiningOperator::TableFunction(node.clone())
        } else if let Some((input, calls)) = aggregate::extract_mining_aggregates(&plan, session)? {
            MiningOperator::Aggregates { input, calls }
        } else {
            return Ok(Transformed::no(plan));
        };
        let provider = MiningTableProvider { operator, schema: Arc::clone(plan.schema()) };
        let scan = provider.into_scan(scan_count)?;
        scan_count += 1;
        Ok(Transformed::yes(scan))
    })
}

/// Makes `explain_exec` show the logical plan of `explain`, with its mining nodes instead of the
/// scans that replaced them.
fn restore_logical_plan(explain_exec: &ExplainExec, explain: &Explain) -> ExplainExec {
    let mut stringified_plans = explain_exec.stringified_plans().to_vec();
    for stringified_plan in &mut stringified_plans {
        if stringified_plan.plan_type == PlanType::FinalLogicalPlan
            && explain.explain_format == ExplainFormat::Indent
        {
            *stringified_plan = explain.plan.to_stringified(PlanType::FinalLogicalPlan);
        }
    }
    ExplainExec::new(explain_exec.schema(), stringified_plans, explain_exec.verbose())
}

/// A table provider whose scan is a mining operator.
#[derive(Debug)]
struct MiningTableProvider {
    operator: MiningOperator,
    schema: DFSchemaRef,
}

#[derive(Debug)]
enum MiningOperator {
    TableFunction(MiningNode),
    /// An aggregation with mining aggregates: the plan that collects the rows of each group, and
    /// the calls that mine them.
    Aggregates {
        input: LogicalPlan,
        calls: AggregateCalls,
    },
}

impl MiningTableProvider {
    /// Returns a scan of this provider, whose table name contains `scan_number`.
    fn into_scan(self, scan_number: usize) -> Result<LogicalPlan> {
        // UPSTREAM(datafusion-expr): table scans compare by name and not by source, so subqueries
        // that scan different providers of one name are evaluated only once.
        let name = format!("mining_{scan_number}");
        let schema = Arc::clone(&self.schema);
        let source = provider_as_source(Arc::new(self));
        let mut scan = TableScanBuilder::new(TableReference::bare(name), source).build()?;
        scan.projected_schema = schema;
        Ok(LogicalPlan::TableScan(scan))
    }
}

/// Renames each field to its index, because the schema of a scan must have unique field names.
pub fn rename_fields_by_index(schema: &Schema) -> SchemaRef {
    let fields = schema.fields().iter().enumerate();
    let fields = fields.map(|(index, field)| field.as_ref().clone().with_name(index.to_string()));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// Returns a builder for a copy of `state` whose physical optimizer rules are `rules`.
pub fn with_physical_optimizer_rules(
    state: &SessionState,
    rules: Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>>,
) -> SessionStateBuilder {
    let builder = SessionStateBuilder::new_from_existing(state.clone());
    builder.with_session_id(state.session_id().to_owned()).with_physical_optimizer_rules(rules)
}

#[async_trait]
impl TableProvider for MiningTableProvider {
    fn schema(&self) -> SchemaRef {
        rename_fields_by_index(self.schema.inner())
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        session: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        // The inputs are optimized later as part of the whole plan, and must not be optimized
        // twice.
        let state_without_rules = session
            .as_any()
            .downcast_ref()
            .map(|state| with_physical_optimizer_rules(state, vec![]).build());
        let session = state_without_rules.as_ref().map_or(session, |state| state as &dyn Session);
        let planner = session.query_planner();
        match &self.operator {
            MiningOperator::TableFunction(node) => {
                let mut inputs = Vec::new();
                for input in &node.inputs {
                    inputs.push(planner.create_physical_plan(input, session).await?);
                }
                create_mining_exec(node, inputs, session)
            }
            MiningOperator::Aggregates { input, calls } => {
                let input = planner.create_physical_plan(input, session).await?;
                let schema = Arc::clone(self.schema.inner());
                Ok(Arc::new(MineGroupsExec::new(input, calls.clone(), schema, None)))
            }
        }
    }
}
