//! Stops each task at a `LIMIT` that is applied in a later stage.
//!
//! On one machine, a limit above merged partitions stops them by dropping their streams. On a
//! cluster the merge starts a new stage, which waits for the previous stage to finish, so a search
//! that is bounded only by the limit would not terminate.
//!
//! ```text
//! CoalescePartitionsExec: fetch=5         CoalescePartitionsExec: fetch=5
//!   UnnestExec                      =>      LocalLimitExec: fetch=5
//!     MiningExec                              UnnestExec
//!                                               MiningExec
//! ```

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::limit::LocalLimitExec;

use super::ExecutionPlanRef;

/// Must run after DataFusion's `LimitPushdown`, which removes the limits that this rule adds.
#[derive(Debug)]
pub struct LimitTasks;

impl PhysicalOptimizerRule for LimitTasks {
    fn name(&self) -> &str {
        "mining_limit_tasks"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: ExecutionPlanRef, _: &ConfigOptions) -> Result<ExecutionPlanRef> {
        plan.transform_up(limit_merged_partitions).data()
    }
}

fn limit_merged_partitions(plan: ExecutionPlanRef) -> Result<Transformed<ExecutionPlanRef>> {
    let Some(fetch) = plan.fetch().filter(|_| plan.is::<CoalescePartitionsExec>()) else {
        return Ok(Transformed::no(plan));
    };
    plan.map_children(|input| Ok(Transformed::yes(Arc::new(LocalLimitExec::new(input, fetch)))))
}
