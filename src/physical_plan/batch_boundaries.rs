//! Stops the operators above a search from merging its batches, which are sized by bytes.
//!
//! ```text
//! FilterExec                                FilterExec: batch_size=1
//!   RepartitionExec: RoundRobinBatch(8) =>    SharedStreamExec: partitions=8
//!     MiningExec                                MiningExec
//! ```

// UPSTREAM(datafusion-physical-plan): `FilterExec` and `RepartitionExec` merge batches up to
// `batch_size` rows, whatever their size in bytes, and do not reserve the rows that they are
// merging.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, Partitioning};

use super::mine_groups_exec::MineGroupsExec;
use super::mining_exec::MiningExec;
use super::shared_stream::SharedStreamExec;

/// Rewrites the filters and round-robin repartitions above a search in the optimized `plan`, so
/// that they do not merge batches. Every operator keeps its partitioning and ordering.
pub fn preserve_batch_boundaries(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let rewrite_operator = |plan: Arc<dyn ExecutionPlan>| {
        if let Some(filter) = plan.downcast_ref::<FilterExec>()
            && has_search_batches(filter.input())
        {
            // `FilterExec` does not merge a batch of more than `batch_size / 2` rows.
            return Ok(Transformed::yes(Arc::new(filter.with_batch_size(1)?) as _));
        }
        if let Some(repartition) = plan.downcast_ref::<RepartitionExec>()
            && matches!(repartition.partitioning(), Partitioning::RoundRobinBatch(_))
            && repartition.input().output_partitioning().partition_count() == 1
            && has_search_batches(repartition.input())
        {
            let input = Arc::clone(repartition.input());
            return Ok(Transformed::yes(SharedStreamExec::new_plan(input, plan.properties())));
        }
        Ok(Transformed::no(plan))
    };
    plan.transform_up(rewrite_operator).data()
}

/// Whether `plan`, once rewritten, returns the batches of a mining operator without merging them.
fn has_search_batches(plan: &Arc<dyn ExecutionPlan>) -> bool {
    let is_boundary_preserving = plan.is::<CoalescePartitionsExec>()
        || plan.is::<CooperativeExec>()
        || plan.is::<FilterExec>()
        || plan.is::<GlobalLimitExec>()
        || plan.is::<LocalLimitExec>()
        || plan.is::<ProjectionExec>()
        || plan.is::<SharedStreamExec>()
        || plan.is::<UnionExec>();
    plan.is::<MiningExec>()
        || plan.is::<MineGroupsExec>()
        || (is_boundary_preserving && plan.children().into_iter().any(has_search_batches))
}
