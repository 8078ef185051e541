//! The operator that runs one task's part of a mining call on an executor.
//!
//! UPSTREAM(ballista-scheduler): a task has as many partitions as its executor has free cores,
//! numbered from zero, so a partition index does not identify a part of the search. The indices of
//! the search partitions therefore arrive as rows of an additional last input.
//!
//! Partition 0 of a task executes all partitions of the task, with one thread per partition, so
//! that the input is loaded once.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use datafusion::arrow::datatypes::UInt32Type;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::limit::LimitStream;
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::stream::{EmptyRecordBatchStream, RecordBatchStreamAdapter};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, Distribution, ExecutionPlan, ExecutionPlanProperties,
    InputDistributionRequirements, Partitioning, PlanProperties, collect,
};
use datafusion_mining_algorithms::search::SearchPartitions;
use futures::TryStreamExt;

use super::ExecutionPlanRef;
use crate::binding::MiningCall;
use crate::execution::{MiningMetrics, Stage, TaskAssignment};
use crate::physical_plan::mining_exec::MiningExec;
use crate::physical_plan::stage::get_stage_schema;

/// Item ranges are assigned to tasks by hash, which is balanced only with several ranges per task.
const RANGES_PER_TASK: usize = 4;

#[derive(Clone, Debug)]
pub enum InputDistribution {
    /// Every task receives the whole input. If `is_search_partitioned` is false, only the task with
    /// search partition 0 runs the search.
    Broadcast { is_search_partitioned: bool },
    /// Rows are hash-partitioned by these indices into [`TaskSpec::input_columns`].
    ByKeys(Vec<usize>),
}

#[derive(Clone, Debug)]
pub struct TaskSpec {
    pub call: MiningCall,
    /// The indices of the columns of the first input that the function reads.
    pub input_columns: Arc<[usize]>,
    pub distribution: InputDistribution,
    pub stage: Stage,
    /// The number of partitions of the whole stage.
    pub partition_count: usize,
    /// The maximum number of output rows. A stage finishes before its output is read, so each task
    /// must apply the limit itself.
    pub fetch: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct TaskExec {
    pub task: TaskSpec,
    /// The main input, the relation options and, under a broadcast, the search partition indices.
    inputs: Vec<ExecutionPlanRef>,
    properties: Arc<PlanProperties>,
    metrics: Arc<MiningMetrics>,
}

impl TaskExec {
    /// Creates the operator over `inputs`: the main input followed by the relation options.
    pub fn try_new_plan(
        task: TaskSpec,
        mut inputs: Vec<ExecutionPlanRef>,
    ) -> Result<ExecutionPlanRef> {
        if let InputDistribution::Broadcast { .. } = task.distribution {
            let create_index_batch = |search_partition| {
                let search_partition: ArrayRef =
                    Arc::new(UInt32Array::from(vec![search_partition as u32]));
                Ok(vec![RecordBatch::try_from_iter([("slice", search_partition)])?])
            };
            let search_partitions =
                (0..task.partition_count).map(create_index_batch).collect::<Result<Vec<_>>>()?;
            inputs.push(MemorySourceConfig::try_new_exec(
                &search_partitions,
                search_partitions[0][0].schema(),
                None,
            )?);
        }
        Self::with_inputs(task, inputs)
    }

    /// Creates the operator, adding the exchanges that its inputs require.
    ///
    /// UPSTREAM(ballista-scheduler): a stage ends only at a merge or a shuffle, and the optimizer
    /// removes both over a single partition. Without them each task would recompute its input,
    /// possibly with different rows, or one task would receive all keys.
    pub fn with_inputs(task: TaskSpec, inputs: Vec<ExecutionPlanRef>) -> Result<ExecutionPlanRef> {
        let requirements = task.compute_required_distributions(&inputs);
        let add_exchange =
            |(input, requirement): (ExecutionPlanRef, _)| -> Result<ExecutionPlanRef> {
                let is_hashed = matches!(input.output_partitioning(), Partitioning::Hash(..));
                Ok(match requirement {
                    Distribution::SinglePartition if !input.is::<CoalescePartitionsExec>() => {
                        Arc::new(CoalescePartitionsExec::new(input))
                    }
                    Distribution::KeyPartitioned(keys) if !is_hashed => {
                        Arc::new(RepartitionExec::try_new(
                            input,
                            Partitioning::Hash(keys, task.partition_count),
                        )?)
                    }
                    _ => input,
                })
            };
        let inputs =
            inputs.into_iter().zip(requirements).map(add_exchange).collect::<Result<Vec<_>>>()?;
        let partitioned_input = match task.distribution {
            InputDistribution::Broadcast { .. } => &inputs[inputs.len() - 1],
            InputDistribution::ByKeys(_) => &inputs[0],
        };
        let properties = Arc::new(PlanProperties::new(
            EquivalenceProperties::new(get_stage_schema(&task.call, task.stage)),
            Partitioning::UnknownPartitioning(
                partitioned_input.output_partitioning().partition_count(),
            ),
            EmissionType::Final,
            Boundedness::Bounded,
        ));
        Ok(Arc::new(Self { task, inputs, properties, metrics: Arc::default() }))
    }

    pub fn with_max_search_partitions(&self, max_count: usize) -> Result<ExecutionPlanRef> {
        match (&self.task.distribution, &self.inputs[..]) {
            (InputDistribution::Broadcast { .. }, [inputs @ .., _index_input])
                if max_count < self.task.partition_count =>
            {
                Self::try_new_plan(
                    TaskSpec { partition_count: max_count, ..self.task.clone() },
                    inputs.to_vec(),
                )
            }
            _ => Ok(Arc::new(self.clone())),
        }
    }

    async fn execute_task(
        mut self,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let schema = self.schema();
        let TaskSpec { call, input_columns, distribution, stage, partition_count, fetch } =
            self.task;
        let mut search_partitions = None;
        if let InputDistribution::Broadcast { is_search_partitioned } = distribution
            && let Some(index_input) = self.inputs.pop()
        {
            let mut is_assigned = vec![false; partition_count];
            for batch in collect(index_input, Arc::clone(&context)).await? {
                let indices = batch.column(0).as_primitive::<UInt32Type>().values();
                indices.iter().for_each(|&index| is_assigned[index as usize] = true);
            }
            if !is_search_partitioned && !is_assigned[0] {
                return Ok(Box::pin(EmptyRecordBatchStream::new(schema)));
            }
            let has_varying_threshold = call.pushed.top_k.is_some();
            search_partitions = (is_search_partitioned && is_assigned.contains(&false))
                .then_some(SearchPartitions { is_assigned, has_varying_threshold });
        }
        let thread_count = Some(self.properties.partitioning.partition_count());
        let assignment = TaskAssignment {
            thread_count,
            partitions: search_partitions,
            stage,
            range_count: RANGES_PER_TASK * partition_count,
        };
        let mut exec = MiningExec::new(call, self.inputs, input_columns, assignment)?;
        exec.metrics = self.metrics;
        let unreported_metrics = BaselineMetrics::new(&ExecutionPlanMetricsSet::new(), 0);
        Ok(Box::pin(LimitStream::new(exec.execute(0, context)?, 0, fetch, unreported_metrics)))
    }
}

impl TaskSpec {
    fn compute_required_distributions(&self, inputs: &[ExecutionPlanRef]) -> Vec<Distribution> {
        let mut requirements = vec![Distribution::SinglePartition; inputs.len()];
        match &self.distribution {
            InputDistribution::Broadcast { .. } => {
                requirements[inputs.len() - 1] = Distribution::UnspecifiedDistribution
            }
            InputDistribution::ByKeys(keys) if keys.is_empty() => {
                requirements[0] = Distribution::UnspecifiedDistribution
            }
            InputDistribution::ByKeys(keys) => {
                let schema = inputs[0].schema();
                let column_indices = keys.iter().map(|&key| self.input_columns[key]);
                let create_column =
                    |index: usize| Arc::new(Column::new(schema.field(index).name(), index)) as _;
                requirements[0] =
                    Distribution::KeyPartitioned(column_indices.map(create_column).collect());
            }
        }
        requirements
    }
}

impl DisplayAs for TaskExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let TaskSpec { call, distribution, stage, partition_count, .. } = &self.task;
        let tasks = match (stage, distribution) {
            (_, InputDistribution::Broadcast { is_search_partitioned: false }) => "1".to_owned(),
            (Stage::Unpartitioned, InputDistribution::Broadcast { .. }) => {
                format!("{partition_count} slices")
            }
            (Stage::Unpartitioned, InputDistribution::ByKeys(_)) => {
                format!("{partition_count} by group")
            }
            (stage, _) => format!("{partition_count}, stage={stage}"),
        };
        write!(
            f,
            "MiningExec: tasks={tasks}, {}",
            call.format_explain(&self.metrics.get_filter_classes()).join(", ")
        )
    }
}

impl ExecutionPlan for TaskExec {
    fn name(&self) -> &str {
        "MiningExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&ExecutionPlanRef> {
        self.inputs.iter().collect()
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        InputDistributionRequirements::new(self.task.compute_required_distributions(&self.inputs))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        inputs: Vec<ExecutionPlanRef>,
    ) -> Result<ExecutionPlanRef> {
        Self::with_inputs(self.task.clone(), inputs)
    }

    fn with_fetch(&self, fetch: Option<usize>) -> Option<ExecutionPlanRef> {
        Some(Arc::new(Self { task: TaskSpec { fetch, ..self.task.clone() }, ..self.clone() }))
    }

    fn fetch(&self) -> Option<usize> {
        self.task.fetch
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        if partition > 0 {
            return Ok(Box::pin(EmptyRecordBatchStream::new(self.schema())));
        }
        let batches = futures::stream::once(self.clone().execute_task(context)).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.metrics_set.clone_inner())
    }
}
