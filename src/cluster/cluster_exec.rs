//! The client-side operator that represents a plan running on the cluster.

use std::fmt;
use std::sync::Arc;

use ballista_core::execution_plans::DistributedExplainAnalyzeExec;
use ballista_core::extension::SessionConfigExt;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::analyze::AnalyzeExec;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use futures::{Stream, TryStreamExt};

use super::client_leaves::inline_client_leaves;
use super::job::{Attempt, Job, QueryExec};
use super::{ExecutionPlanRef, Scheduler, codec};

#[derive(Clone, Debug)]
pub struct ClusterExec {
    /// The unoptimized plan. The scheduler optimizes it.
    plan: ExecutionPlanRef,
    scheduler: Scheduler,
    /// `Some(is_verbose)` under `EXPLAIN ANALYZE`, where the output is the metrics of each stage.
    analyze_verbosity: Option<bool>,
    properties: Arc<PlanProperties>,
}

impl ClusterExec {
    pub fn new(plan: ExecutionPlanRef, scheduler: Scheduler) -> Self {
        Self {
            properties: compute_properties(plan.schema()),
            plan,
            scheduler,
            analyze_verbosity: None,
        }
    }

    /// Returns the operator that replaces `analyze`, or `None` if its input is not a `ClusterExec`.
    pub fn from_analyze_exec(analyze: &AnalyzeExec) -> Option<Self> {
        let analyze_verbosity = Some(analyze.verbose());
        let properties = compute_properties(analyze.schema());
        Some(Self {
            analyze_verbosity,
            properties,
            ..analyze.input().downcast_ref::<Self>()?.clone()
        })
    }

    async fn start_job(
        self,
        context: Arc<TaskContext>,
    ) -> Result<impl Stream<Item = Result<RecordBatch>>> {
        let plan = inline_client_leaves(Arc::clone(&self.plan), &context).await?;
        let plan = codec::wrap_in_logical_plan(plan)?;
        let config = context.session_config();
        let physical_codec =
            codec::create_physical_codec(config.ballista_physical_extension_codec());
        let logical_codec = codec::create_logical_codec(
            config.ballista_logical_extension_codec(),
            physical_codec,
            None,
        );
        let ballista_config = config.ballista_config();
        let session_id = context.session_id();
        let scheduler = self.scheduler.clone();
        let create_attempt = Box::new(move || {
            let query = Arc::new(QueryExec::with_extension(
                self.scheduler.to_http_url(),
                ballista_config.clone(),
                plan.clone(),
                Arc::clone(&logical_codec),
                session_id.clone(),
            ));
            let plan: ExecutionPlanRef = match self.analyze_verbosity {
                Some(is_verbose) => Arc::new(DistributedExplainAnalyzeExec::new(
                    Arc::clone(&query),
                    self.scheduler.to_http_url(),
                    self.schema(),
                    is_verbose,
                )),
                None => Arc::clone(&query) as _,
            };
            Attempt { query, plan }
        });
        Job { scheduler, context, create_attempt }.start()
    }
}

fn compute_properties(schema: SchemaRef) -> Arc<PlanProperties> {
    let properties = PlanProperties::new(
        EquivalenceProperties::new(schema),
        Partitioning::UnknownPartitioning(1),
        EmissionType::Final,
        Boundedness::Bounded,
    );
    // The batches arrive through a tokio channel, which yields to the tokio scheduler.
    Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative))
}

impl DisplayAs for ClusterExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "ClusterExec: scheduler={}, job=[", self.scheduler)?;
        self.plan.fmt_as(DisplayFormatType::Default, f)?;
        write!(f, "]")
    }
}

impl ExecutionPlan for ClusterExec {
    fn name(&self) -> &str {
        "ClusterExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&ExecutionPlanRef> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<ExecutionPlanRef>) -> Result<ExecutionPlanRef> {
        Ok(self)
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let batches = futures::stream::once(self.clone().start_job(context)).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
