//! The operator for a mining table function.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::compute::concat_batches;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, EvaluationType};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties, execute_stream,
};
use futures::TryStreamExt;
use futures::future::try_join_all;

use super::execution_guard::{ExecutionGuard, LoadedRelations, SearchStream};
use super::stage::{create_loader, get_stage_schema};
use crate::binding::MiningCall;
use crate::common::error::IntoDataFusion;
use crate::encoding::PartitionLoader;
use crate::encoding::value_sizes::compute_retained_size;
use crate::execution::{ExecutionState, MiningMetrics, TaskAssignment};

/// Loads all partitions of its input in parallel, and then streams the results of the search as one
/// partition.
#[derive(Clone, Debug)]
pub struct MiningExec {
    pub call: MiningCall,
    /// The input to mine, followed by one input for each relation option.
    pub inputs: Vec<Arc<dyn ExecutionPlan>>,
    /// The indices of the columns of the first input that the function reads.
    pub input_indices: Arc<[usize]>,
    /// Whether executing the first input again would return the same rows.
    pub is_repeatable: bool,
    assignment: TaskAssignment,
    properties: Arc<PlanProperties>,
    pub metrics: Arc<MiningMetrics>,
}

impl MiningExec {
    pub fn new(
        call: MiningCall,
        inputs: Vec<Arc<dyn ExecutionPlan>>,
        input_indices: Arc<[usize]>,
        assignment: TaskAssignment,
    ) -> Result<Self> {
        if inputs.iter().any(|input| input.boundedness().is_unbounded()) {
            let message =
                "the input is unbounded; expected a finite input, such as a subquery with a LIMIT";
            return Err(call.bound_call.function.plan_error(message));
        }
        let properties = PlanProperties::new(
            EquivalenceProperties::new(get_stage_schema(&call, assignment.stage)),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Final,
            Boundedness::Bounded,
        );
        Ok(Self {
            call,
            inputs,
            input_indices,
            is_repeatable: false,
            assignment,
            properties: Arc::new(properties.with_evaluation_type(EvaluationType::Eager)),
            metrics: Arc::default(),
        })
    }

    async fn load_and_search(self, task_context: Arc<TaskContext>) -> Result<SearchStream> {
        let metrics = Arc::clone(&self.metrics);
        let guard =
            ExecutionGuard::new(&self.call, self.assignment.clone(), &task_context, metrics);
        if let Some(monitor) = &guard.state.monitor {
            self.call.bound_call.notes.iter().for_each(|note| monitor.add_note(note.clone()));
        }

        let timer = self.metrics.load_time.timer();
        let relations = self.load_relations(&guard.state, &task_context).await?;
        let loaders = self.load_partitions(&guard.state, &task_context).await?;
        timer.done();
        guard.start_search(self.call.clone(), loaders, relations)
    }

    /// Collects each input after the first into one batch.
    async fn load_relations(
        &self,
        state: &ExecutionState,
        task_context: &Arc<TaskContext>,
    ) -> Result<LoadedRelations> {
        let mut relations = LoadedRelations::new(state);
        for input in &self.inputs[1..] {
            let mut stream = execute_stream(Arc::clone(input), Arc::clone(task_context))?;
            let mut batches = Vec::new();
            while let Some(batch) = stream.try_next().await? {
                relations.reservation.try_grow(compute_retained_size(&batch)).into_datafusion()?;
                batches.push(batch);
            }
            // Concatenation copies the rows, unless they are in one batch.
            let copy_size =
                if batches.len() > 1 { batches.iter().map(compute_retained_size).sum() } else { 0 };
            let _copy_reservation = state.query_context.try_reserve(copy_size).into_datafusion()?;
            relations.batches.push(concat_batches(&input.schema(), &batches)?);
        }
        Ok(relations)
    }

    /// Encodes each partition of the first input in a separate task. Returns at least one loader.
    async fn load_partitions(
        &self,
        state: &Arc<ExecutionState>,
        task_context: &Arc<TaskContext>,
    ) -> Result<Vec<Box<dyn PartitionLoader>>> {
        let input = &self.inputs[0];
        let mut tasks = Vec::new();
        for partition in 0..input.output_partitioning().partition_count() {
            let batches = input.execute(partition, Arc::clone(task_context))?;
            let loader = create_loader(&self.call, state)?;
            let state = Arc::clone(state);
            let input_indices = Arc::clone(&self.input_indices);
            let load_future =
                async move { state.load_partition(loader, batches, &input_indices).await };
            tasks.push(async {
                SpawnedTask::spawn(load_future)
                    .await
                    .map_err(|error| DataFusionError::ExecutionJoin(error.into()))?
            });
        }

        // Extracting the loaders releases their reservations. The bound function reserves that
        // memory again while it merges the loaders.
        let partitions = try_join_all(tasks).await?;
        let mut loaders: Vec<_> =
            partitions.into_iter().map(|partition| partition.loader).collect();
        if loaders.is_empty() {
            loaders.push(create_loader(&self.call, state)?);
        }
        Ok(loaders)
    }
}

impl DisplayAs for MiningExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let parts = self.call.format_explain(&self.metrics.get_filter_classes());
        match format {
            DisplayFormatType::TreeRender => write!(f, "{}", parts.join("\n")),
            _ => write!(f, "MiningExec: {}", parts.join(", ")),
        }
    }
}

impl ExecutionPlan for MiningExec {
    fn name(&self) -> &str {
        "MiningExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.inputs.iter().collect()
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        (0..self.inputs.len()).map(|index| index == 0).collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        inputs: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { inputs, metrics: Arc::default(), ..Arc::unwrap_or_clone(self) }))
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let batches = futures::stream::once(self.clone().load_and_search(context)).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.metrics_set.clone_inner())
    }
}
