//! The operator for mining aggregates. It mines the rows that an aggregation has collected for each
//! group.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, ListArray, RecordBatch, StructArray, UInt32Array,
};
use datafusion::arrow::compute::{concat_batches, take};
use datafusion::arrow::datatypes::{SchemaRef, UInt32Type};
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties,
};
use datafusion_mining_algorithms::primitives::FlatLists;
use datafusion_mining_algorithms::search::MemoryReservation;
use futures::TryStreamExt;

use super::execution_guard::{ExecutionGuard, LoadedRelations};
use crate::binding::MiningCall;
use crate::common::error::IntoDataFusion;
use crate::encoding::value_sizes::{compute_retained_size, compute_slice_size};
use crate::encoding::{PartitionLoader, build_list_array, to_list_array};
use crate::execution::{ExecutionState, TaskAssignment};
use crate::logical_plan::aggregate::{ARGUMENT_COLUMN, AggregateCalls, build_input_schema};

/// The size limit of an output batch, as a multiple of `ExecutionState::max_batch_size`. The factor
/// is above 1 because exceeding the limit repeats the search with fewer groups.
const BATCHES_PER_RESULT: usize = 2;

/// In each column that has a call, replaces each group's list of rows by its list of patterns.
#[derive(Clone, Debug)]
pub struct MineGroupsExec {
    pub input: Arc<dyn ExecutionPlan>,
    pub calls: AggregateCalls,
    /// The thread count for each partition. `None` means the session's `target_partitions`.
    pub thread_count: Option<usize>,
    properties: Arc<PlanProperties>,
}

impl MineGroupsExec {
    pub fn new(
        input: Arc<dyn ExecutionPlan>,
        calls: AggregateCalls,
        schema: SchemaRef,
        thread_count: Option<usize>,
    ) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(input.output_partitioning().partition_count()),
            input.pipeline_behavior(),
            input.boundedness(),
        );
        Self { input, calls, thread_count, properties: Arc::new(properties) }
    }
}

/// Mines one partition. An output row contains all patterns of its group, whose size is unknown
/// before the search. The number of groups in an output batch therefore adapts to the size of the
/// previous results.
struct GroupMiner {
    exec: MineGroupsExec,
    context: Arc<TaskContext>,
    input: SendableRecordBatchStream,
    /// The groups of the current input batch that are not yet mined.
    remaining_groups: RecordBatch,
    max_group_count: usize,
    /// The reservations of the last output batch. They are released when the next batch is
    /// requested.
    reservations: Vec<MemoryReservation>,
}

impl GroupMiner {
    async fn mine_next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            self.reservations.clear();
            let remaining_count = self.remaining_groups.num_rows();
            if remaining_count == 0 {
                let Some(batch) = self.input.try_next().await? else { return Ok(None) };
                self.remaining_groups = batch;
                continue;
            }
            let group_count = remaining_count.min(self.max_group_count);
            if let Some(batch) =
                self.try_mine_groups(self.remaining_groups.slice(0, group_count)).await?
            {
                self.remaining_groups =
                    self.remaining_groups.slice(group_count, remaining_count - group_count);
                return Ok(Some(batch));
            }
            self.max_group_count = group_count.div_ceil(4);
        }
    }

    /// Mines each row of `groups`. Returns `None` if the results of several `groups` exceed the
    /// size limit.
    async fn try_mine_groups(&mut self, groups: RecordBatch) -> Result<Option<RecordBatch>> {
        let mut columns = groups.columns().to_vec();
        let mut has_headroom = true;
        for (index, call) in &self.exec.calls {
            let assignment = TaskAssignment {
                thread_count: self.exec.thread_count,
                ..TaskAssignment::default()
            };
            let guard = ExecutionGuard::new(call, assignment, &self.context, Arc::default());
            let max_size = BATCHES_PER_RESULT * guard.state.max_batch_size();
            let mut reservation = guard.state.query_context.new_reservation();
            let patterns_future =
                mine_groups(call, &columns[*index], guard, max_size, &mut reservation);
            let Some(patterns) = patterns_future.await? else { return Ok(None) };
            let size = compute_slice_size(&patterns, 0..patterns.len());
            reservation.try_resize(size).into_datafusion()?;
            self.reservations.push(reservation);
            has_headroom &= size < max_size / 4;
            columns[*index] = patterns;
        }
        if has_headroom {
            self.max_group_count = self.max_group_count.max(2 * groups.num_rows());
        }
        Ok(Some(RecordBatch::try_new(self.exec.schema(), columns)?))
    }
}

/// Returns the list of patterns of each group, or `None` as soon as the patterns of several groups
/// exceed `max_size` bytes.
async fn mine_groups(
    call: &MiningCall,
    groups: &ArrayRef,
    guard: ExecutionGuard,
    max_size: usize,
    reservation: &mut MemoryReservation,
) -> Result<Option<ArrayRef>> {
    let groups = to_list_array(groups)?;
    let loader = load_groups(call, &groups, &guard.state).await?;
    let relations = LoadedRelations::new(&guard.state);
    let mut stream = guard.start_search(call.clone(), vec![loader], relations)?;

    let mut batches = Vec::new();
    let mut size = 0;
    while let Some(batch) = stream.try_next().await? {
        size += compute_retained_size(&batch);
        if size > max_size && groups.len() > 1 {
            return Ok(None);
        }
        // Reserve the batches and the copy that concatenating or sorting them makes.
        reservation.try_resize(2 * size).into_datafusion()?;
        batches.push(batch);
    }
    let patterns = concat_batches(call.schema.inner(), &batches)?;
    drop(batches);
    nest_patterns_by_group(patterns, groups.len()).map(Some)
}

/// Encodes the elements of `groups`, with the index of their list as the group column.
async fn load_groups(
    call: &MiningCall,
    groups: &ListArray,
    state: &ExecutionState,
) -> Result<Box<dyn PartitionLoader>> {
    let offsets = groups.offsets();
    let row_count = (offsets[groups.len()] - offsets[0]) as usize;
    let arguments = groups.values().slice(offsets[0] as usize, row_count);
    let group_indices: Vec<u32> = offsets
        .lengths()
        .zip(0..)
        .flat_map(|(length, group)| std::iter::repeat_n(group, length))
        .collect();
    let schema = Arc::new(build_input_schema(arguments.data_type()));
    let table =
        RecordBatch::try_new(schema, vec![Arc::new(UInt32Array::from(group_indices)), arguments])?;

    // The group column has index 0, and the argument column has index 1.
    let input_columns = call.bound_call.input_columns.iter();
    let input_indices: Vec<_> =
        input_columns.map(|column| usize::from(column.name == ARGUMENT_COLUMN)).collect();
    let slice_table = |start| Ok(table.slice(start, state.batch_size.min(row_count - start)));
    let batches = futures::stream::iter((0..row_count).step_by(state.batch_size).map(slice_table));
    let loader = call.bound_call.bound_function.create_loader()?;
    Ok(state.load_partition(loader, batches, &input_indices).await?.loader)
}

/// Returns a list of structs for each of `group_count` groups. The first column of `patterns` is
/// the group index, and the other columns become the struct fields.
fn nest_patterns_by_group(mut patterns: RecordBatch, group_count: usize) -> Result<ArrayRef> {
    let group_column = patterns.remove_column(0);
    let pattern_groups = group_column.as_primitive::<UInt32Type>().values().iter();
    let rows_by_group =
        FlatLists::from_pairs(group_count, pattern_groups.map(|&group| group as usize).zip(0u32..));
    let patterns =
        take(&StructArray::from(patterns), &UInt32Array::from(rows_by_group.values), None)?;
    build_list_array(rows_by_group.offsets, patterns)
}

impl DisplayAs for MineGroupsExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let names = self.calls.iter().map(|(_, call)| call.bound_call.function.name);
        write!(f, "MineGroupsExec: functions=[{}]", names.collect::<Vec<_>>().join(", "))
    }
}

impl ExecutionPlan for MineGroupsExec {
    fn name(&self) -> &str {
        "MineGroupsExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut inputs: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self::new(
            inputs.remove(0),
            self.calls.clone(),
            self.schema(),
            self.thread_count,
        )))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let miner = GroupMiner {
            exec: self.clone(),
            input: self.input.execute(partition, Arc::clone(&context))?,
            context,
            remaining_groups: RecordBatch::new_empty(self.input.schema()),
            max_group_count: usize::MAX,
            reservations: Vec::new(),
        };
        let batches = futures::stream::try_unfold(miner, |mut miner| async {
            Ok(miner.mine_next_batch().await?.map(|batch| (batch, miner)))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
