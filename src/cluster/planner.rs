//! Decides which part of a statement runs on the cluster.

use std::borrow::Cow;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::datasource::sink::DataSinkExec;
use datafusion::execution::SessionState;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::analyze::AnalyzeExec;

use super::cluster_exec::ClusterExec;
use super::distribution::{DistributeMiningCalls, as_file_scan};
use super::task_exec::TaskExec;
use super::{ExecutionPlanRef, Scheduler, scalar_subqueries};
use crate::physical_plan::mine_groups_exec::MineGroupsExec;
use crate::physical_plan::planner::with_physical_optimizer_rules;

#[derive(Debug)]
pub struct ClusterPlanner {
    pub local_planner: Arc<dyn QueryPlanner + Send + Sync>,
    pub scheduler: Scheduler,
}

#[async_trait]
impl QueryPlanner for ClusterPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<ExecutionPlanRef> {
        let state: Option<&SessionState> = session.as_any().downcast_ref();
        let state = state
            .ok_or_else(|| internal_datafusion_err!("expected the session to be a SessionState"))?;
        let scheduler = &self.scheduler;
        let mut plan = Cow::Borrowed(plan);
        let first_rules: Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> = match &*plan {
            // UPSTREAM(ballista-scheduler): recursive queries are unsupported, so they run locally.
            plan if is_recursive(plan)? => vec![],
            LogicalPlan::Explain(_) => vec![Arc::new(DistributeMiningCalls(scheduler.clone()))],
            _ => {
                plan =
                    Cow::Owned(scalar_subqueries::inline_scalar_subqueries(&plan, session).await?);
                vec![
                    Arc::new(DistributeMiningCalls(scheduler.clone())),
                    Arc::new(InsertClusterExec(scheduler.clone())),
                ]
            }
        };
        let local_state = with_physical_optimizer_rules(
            state,
            [&first_rules, state.physical_optimizers()].concat(),
        );
        let local_state = local_state.with_query_planner(Arc::clone(&self.local_planner)).build();
        let plan = self.local_planner.create_physical_plan(&plan, &local_state).await?;
        let analyzed = plan.downcast_ref::<AnalyzeExec>().and_then(ClusterExec::from_analyze_exec);
        Ok(analyzed.map_or(plan, |job| Arc::new(job)))
    }
}

/// Replaces the subplan that runs on the cluster by a `ClusterExec` leaf, so that the client's
/// optimizer rules do not rewrite the subplan.
#[derive(Debug)]
struct InsertClusterExec(Scheduler);

impl PhysicalOptimizerRule for InsertClusterExec {
    fn name(&self) -> &str {
        "mining_ship"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: ExecutionPlanRef, _: &ConfigOptions) -> Result<ExecutionPlanRef> {
        self.insert_cluster_exec(plan)
    }
}

impl InsertClusterExec {
    /// Wraps `plan` in a `ClusterExec`, unless `plan` neither scans files nor calls a mining
    /// function. The sinks of `COPY` and `INSERT` run on the client, so only their inputs are
    /// wrapped.
    fn insert_cluster_exec(&self, plan: ExecutionPlanRef) -> Result<ExecutionPlanRef> {
        let runs_on_cluster = |plan: &ExecutionPlanRef| {
            let reads_files = as_file_scan(plan).is_some();
            Ok(reads_files || plan.is::<TaskExec>() || plan.is::<MineGroupsExec>())
        };
        if !plan.exists(runs_on_cluster)? {
            Ok(plan)
        } else if plan.exists(|plan| Ok(plan.is::<DataSinkExec>()))? {
            plan.map_children(|input| self.insert_cluster_exec(input).map(Transformed::yes)).data()
        } else {
            Ok(Arc::new(ClusterExec::new(plan, self.0.clone())))
        }
    }
}

fn is_recursive(plan: &LogicalPlan) -> Result<bool> {
    let stop_at_recursion = |plan: &LogicalPlan| match plan {
        LogicalPlan::RecursiveQuery(_) => Ok(TreeNodeRecursion::Stop),
        _ => Ok(TreeNodeRecursion::Continue),
    };
    Ok(plan.apply_with_subqueries(stop_at_recursion)? == TreeNodeRecursion::Stop)
}
