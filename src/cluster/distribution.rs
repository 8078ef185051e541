//! Distributes each mining call over tasks, in one of three ways.
//!
//! - With `group_by`, the input is shuffled by group, and each task mines its groups.
//! - Otherwise the input is broadcast, and each task searches its partitions of the search space.
//! - A basket input that is too large to broadcast uses a multi-stage plan:
//!
//! ```text
//! GenerateRules: itemsets to rules               broadcast (only for rules)
//!   MineItemsets: projections to itemsets        shuffled by item range
//!     ProjectBaskets: baskets to projections     shuffled by id
//!       input
//! ```
//!
//! Each of these stages also reads the item counts from the `CountItems` stage.
//!
//! UPSTREAM(ballista-scheduler): it recomputes a shared subplan for each stage, so the counts are a
//! separate job that runs first.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig};
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::{ExecutionPlan, StatisticsArgs, StatisticsContext};

use super::cluster_exec::ClusterExec;
use super::task_exec::{InputDistribution, TaskExec, TaskSpec};
use super::{ExecutionPlanRef, Scheduler};
use crate::common::mining_options::MiningOptions;
use crate::execution::{PartitionedPlanSpec, Stage};
use crate::physical_plan::mining_exec::MiningExec;

/// The assumed size of a row, if the statistics have only a row count.
const ESTIMATED_ROW_BYTES: usize = 16;

/// The input bytes that each core may load under a broadcast. Loading 8 MiB takes about as long as
/// starting a few tasks.
const BROADCAST_BYTES_PER_CORE: usize = 8 << 20;

#[derive(Debug)]
pub struct DistributeMiningCalls(pub Scheduler);

impl PhysicalOptimizerRule for DistributeMiningCalls {
    fn name(&self) -> &str {
        "mining_spread_calls"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: ExecutionPlanRef, config: &ConfigOptions) -> Result<ExecutionPlanRef> {
        let distribute_node = |plan: ExecutionPlanRef| match plan.downcast_ref() {
            Some(exec) => self.distribute_call(exec, config).map(Transformed::yes),
            None => Ok(Transformed::no(plan)),
        };
        plan.transform_up(distribute_node).data()
    }
}

impl DistributeMiningCalls {
    fn distribute_call(
        &self,
        exec: &MiningExec,
        config: &ConfigOptions,
    ) -> Result<ExecutionPlanRef> {
        let binding = &exec.call.bound_call;
        let pushed = &exec.call.pushed;
        let find_input_index =
            |group| binding.input_columns.iter().position(|column| column == group);
        let group_indices: Vec<_> =
            binding.group_columns.iter().filter_map(find_input_index).collect();
        // In a top-k, each task returns the best k patterns of its partitions.
        let is_search_partitioned = binding.capabilities.can_partition_search;
        let is_large = estimate_input_bytes(&exec.inputs[0])?
            >= MiningOptions::from_config(config).broadcast_bytes;
        // `verifies_input` needs a sample of the rows, which a task with few small groups lacks.
        let needs_all_rows =
            !binding.capabilities.can_partition_by_group || (binding.verifies_input && !is_large);
        let single_stage_task = TaskSpec {
            call: exec.call.clone(),
            input_columns: Arc::clone(&exec.input_indices),
            distribution: if group_indices.is_empty() || needs_all_rows {
                InputDistribution::Broadcast { is_search_partitioned }
            } else {
                InputDistribution::ByKeys(group_indices)
            },
            stage: Stage::Unpartitioned,
            partition_count: config.execution.target_partitions.max(1),
            fetch: None,
        };
        // `GenerateRules` waits for all itemsets, which are unbounded without the pushed limit or
        // the counts of the rules' sides.
        let is_bounded_by_measure =
            exec.call.needs_bounding_clause() && !exec.call.list_objectives().is_empty();
        let requires_all_rows =
            pushed.top_k.is_none() && pushed.limit.is_none() && !is_bounded_by_measure;
        match binding
            .bound_function
            .staged_partitioning()
            .filter(|partitioning| !partitioning.has_rules || requires_all_rows)
        {
            Some(partitioning) if exec.is_repeatable && is_large => {
                self.plan_partitioned_stages(single_stage_task, partitioning, &exec.inputs)
            }
            _ => TaskExec::try_new_plan(single_stage_task, exec.inputs.clone()),
        }
    }

    fn plan_partitioned_stages(
        &self,
        single_stage_task: TaskSpec,
        partitioning: PartitionedPlanSpec,
        inputs: &[ExecutionPlanRef],
    ) -> Result<ExecutionPlanRef> {
        let (input, relations) = inputs.split_at(1);
        let create_task_by_id = |stage| TaskSpec {
            stage,
            distribution: InputDistribution::ByKeys(partitioning.id_indices.clone()),
            ..single_stage_task.clone()
        };
        let count_stage =
            TaskExec::try_new_plan(create_task_by_id(Stage::CountItems), input.to_vec())?;
        let counts: &[ExecutionPlanRef] =
            &[Arc::new(ClusterExec::new(count_stage, self.0.clone()))];
        let plan_next_stage = |stage, distribution, rows: ExecutionPlanRef| {
            let task = TaskSpec {
                stage,
                distribution,
                input_columns: [0, 1, 2].into(),
                ..single_stage_task.clone()
            };
            TaskExec::try_new_plan(task, [&[rows], relations, counts].concat())
        };
        let projections = TaskExec::try_new_plan(
            create_task_by_id(Stage::ProjectBaskets),
            [input, counts].concat(),
        )?;
        let itemsets =
            plan_next_stage(Stage::MineItemsets, InputDistribution::ByKeys(vec![0]), projections)?;
        match partitioning.has_rules {
            true => plan_next_stage(
                Stage::GenerateRules,
                InputDistribution::Broadcast { is_search_partitioned: true },
                itemsets,
            ),
            false => Ok(itemsets),
        }
    }
}

/// Limits the number of search partitions to a multiple of `core_count`. Every broadcast task loads
/// the whole input, so the partitions per core are `BROADCAST_BYTES_PER_CORE` divided by the input
/// size, and at least 1. If the input size is unknown, the partition count is unchanged.
pub fn limit_search_partitions(
    plan: ExecutionPlanRef,
    core_count: usize,
) -> Result<ExecutionPlanRef> {
    let limit_partitions = |plan: ExecutionPlanRef| {
        let Some(exec) = plan.downcast_ref::<TaskExec>().filter(|_| core_count > 0) else {
            return Ok(Transformed::no(plan));
        };
        let partitions_per_core = match estimate_input_bytes(exec.children()[0])? {
            0 => return Ok(Transformed::no(plan)),
            _ if exec.task.call.bound_call.capabilities.search_partitions_overlap => 1,
            bytes => BROADCAST_BYTES_PER_CORE / bytes,
        };
        exec.with_max_search_partitions(core_count * partitions_per_core.max(1))
            .map(Transformed::yes)
    };
    plan.transform_up(limit_partitions).data()
}

/// Returns the estimated bytes of the largest leaf of `plan`, or 0 if unknown. The estimates of
/// filters and joins are unreliable.
fn estimate_input_bytes(plan: &ExecutionPlanRef) -> Result<usize> {
    if !plan.children().is_empty() {
        return plan
            .children()
            .into_iter()
            .try_fold(0, |max_bytes, child| Ok(estimate_input_bytes(child)?.max(max_bytes)));
    }
    let statistics = StatisticsContext::new().compute(&**plan, &StatisticsArgs::new())?;
    let bytes_from_row_count =
        statistics.num_rows.get_value().map(|rows| rows.saturating_mul(ESTIMATED_ROW_BYTES));
    let sum_file_sizes = || {
        let files = as_file_scan(plan)?.file_groups.iter();
        Some(files.flat_map(FileGroup::iter).map(|file| file.effective_size() as usize).sum())
    };
    Ok(statistics
        .total_byte_size
        .get_value()
        .copied()
        .max(bytes_from_row_count)
        .max(sum_file_sizes())
        .unwrap_or(0))
}

/// The configuration of `plan`, if it is a file scan.
pub fn as_file_scan(plan: &ExecutionPlanRef) -> Option<&FileScanConfig> {
    plan.downcast_ref::<DataSourceExec>()?.data_source().downcast_ref()
}
