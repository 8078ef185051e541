//! `CREATE TABLE`, `INSERT`, `UPDATE` and `DELETE` on tables in memory. A statement that fails
//! leaves the table unchanged.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{MemTable, TableProvider};
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::common::{DataFusionError, Result, not_impl_err, resources_datafusion_err};
use datafusion::datasource::memory::PartitionData;
use datafusion::datasource::sink::DataSink;
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{CreateMemoryTable, DmlStatement, LogicalPlan, WriteOp};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType};
use datafusion::prelude::{DataFrame, SessionContext};
use futures::TryStreamExt;
use futures::future::try_join_all;
use tokio::sync::RwLockWriteGuard;

use super::catalog::{CatalogLock, TableCreation};
use super::duplicate_columns::deduplicate_column_names;
use super::execute_write;

/// The first 64 MiB of new rows are not reserved from the memory pool, so that small tables can be
/// created under a low memory limit.
const UNRESERVED_BYTES: usize = 64 << 20;

/// Serializes the changes to the rows of a session's tables in memory. Without it, the commit of an
/// `UPDATE` would discard the changes of a concurrent query.
pub type ModificationLock = Arc<tokio::sync::Mutex<()>>;

/// Runs `CREATE TABLE`. An existing table is replaced only after all new rows are computed.
// UPSTREAM(datafusion): `CREATE OR REPLACE TABLE` drops the table before it runs the query.
pub async fn create_table(
    ctx: &SessionContext,
    command: CreateMemoryTable,
    catalog_lock: &CatalogLock,
) -> Result<()> {
    let creation = TableCreation {
        name: command.name.clone(),
        if_not_exists: command.if_not_exists,
        or_replace: command.or_replace,
    };
    if !creation.should_create_table(ctx)? {
        return Ok(());
    }
    let state = ctx.state();
    let input = state.optimize(&deduplicate_column_names(Arc::unwrap_or_clone(command.input))?)?;
    let schema = input.schema().inner().clone();
    let streams = DataFrame::new(state, input).execute_stream_partitioned().await?;
    let mut partitions = collect_partitions(streams, &ctx.task_ctx()).await?;
    partitions.resize(partitions.len().max(1), Vec::new());
    // The table gets no `PRIMARY KEY` or `UNIQUE` constraint.
    // UPSTREAM(datafusion): it does not enforce these constraints, but the optimizer relies on them
    // to remove `DISTINCT`.
    let table = MemTable::try_new(schema, partitions)?
        .with_column_defaults(command.column_defaults.into_iter().collect());
    creation.register_table(ctx, Arc::new(table), catalog_lock).await
}

/// Runs `UPDATE` or `DELETE`, and returns the number of affected rows.
pub async fn modify_rows(
    ctx: &SessionContext,
    mut statement: DmlStatement,
    modification_lock: &ModificationLock,
) -> Result<u64> {
    // UPSTREAM(datafusion): it changes the rows that pass the filters of the optimized plan. If the
    // optimizer has turned `WHERE` into another operator, it changes every row.
    if matches!(statement.op, WriteOp::Update | WriteOp::Delete) {
        let input = ctx.state().optimize(&statement.input)?;
        if matches!(input, LogicalPlan::EmptyRelation(_)) {
            return Ok(0);
        }
        let is_unsupported = |plan: &LogicalPlan| {
            use LogicalPlan::{Filter, Projection, SubqueryAlias, TableScan};
            Ok(!matches!(plan, Filter(_) | Projection(_) | SubqueryAlias(_) | TableScan(_)))
        };
        if input.exists(is_unsupported)? {
            return not_impl_err!(
                "UPDATE and DELETE support no subquery, join or LIMIT; select the rows to keep with \
                 CREATE OR REPLACE TABLE t AS SELECT ..."
            );
        }
    }

    let _modification_guard = modification_lock.lock().await;
    let provider = source_as_provider(&statement.target)?;
    let Some(table) = provider.downcast_ref::<MemTable>() else {
        return execute_write(ctx, LogicalPlan::Dml(statement)).await;
    };
    // UPSTREAM(datafusion-catalog): it modifies one partition at a time, so an error or a
    // cancellation leaves the earlier ones modified. The statement therefore runs on a copy.
    let modified_table = Arc::new(copy_table(table).await?);
    statement.target = provider_as_source(modified_table.clone());
    let row_count = execute_write(ctx, LogicalPlan::Dml(statement)).await?;

    let mut modified_partitions = lock_partitions(&modified_table.batches).await;
    let mut partitions = lock_partitions(&table.batches).await;
    for (partition, modified_partition) in partitions.iter_mut().zip(&mut modified_partitions) {
        **partition = std::mem::take(&mut **modified_partition);
    }
    table.sort_order.lock().clear();
    Ok(row_count)
}

/// Returns a shallow copy of `table`, which shares its Arrow buffers.
async fn copy_table(table: &MemTable) -> Result<MemTable> {
    // The batches are added afterwards, because `try_new` requires the exact nullability.
    let copy = MemTable::try_new(table.schema(), vec![Vec::new(); table.batches.len().max(1)])?;
    for (target, source) in copy.batches.iter().zip(&table.batches) {
        *target.write().await = source.read().await.clone();
    }
    Ok(copy)
}

/// Locks all `partitions`, so that they can be changed without an `await`, at which the query could
/// be cancelled.
async fn lock_partitions(
    partitions: &[PartitionData],
) -> Vec<RwLockWriteGuard<'_, Vec<RecordBatch>>> {
    let mut guards = Vec::new();
    for partition in partitions {
        guards.push(partition.write().await);
    }
    guards
}

/// Appends rows to a table in memory, within the memory limit.
#[derive(Debug)]
pub struct MemoryTableSink {
    schema: SchemaRef,
    partitions: Vec<PartitionData>,
    modification_lock: ModificationLock,
}

impl MemoryTableSink {
    pub fn new(table: &MemTable, modification_lock: ModificationLock) -> Self {
        Self { schema: table.schema(), partitions: table.batches.clone(), modification_lock }
    }
}

impl DisplayAs for MemoryTableSink {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("MemoryTableSink")
    }
}

#[async_trait]
impl DataSink for MemoryTableSink {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    async fn write_all(
        &self,
        input: SendableRecordBatchStream,
        context: &Arc<TaskContext>,
    ) -> Result<u64> {
        let batches = collect_partitions(vec![input], context).await?.concat();
        let row_count = batches.iter().map(|batch| batch.num_rows() as u64).sum();

        let _modification_guard = self.modification_lock.lock().await;
        let mut partitions = lock_partitions(&self.partitions).await;
        for (batch, index) in batches.into_iter().zip((0..partitions.len()).cycle()) {
            partitions[index].push(batch);
        }
        Ok(row_count)
    }
}

/// Collects `streams` in parallel, and fails if their batches exceed the memory limit.
pub async fn collect_partitions(
    streams: Vec<SendableRecordBatchStream>,
    context: &TaskContext,
) -> Result<Vec<Vec<RecordBatch>>> {
    let reservation = MemoryConsumer::new("collected rows").register(context.memory_pool());
    let counter = Mutex::new(RecordBatchMemoryCounter::new());
    let reserve_batch = Arc::new(move |batch: &RecordBatch| {
        let mut counter = counter.lock().unwrap_or_else(PoisonError::into_inner);
        counter.count_batch(batch);
        let reserved_bytes = counter.memory_usage().saturating_sub(UNRESERVED_BYTES);
        reservation.try_resize(reserved_bytes).map_err(|_| {
            resources_datafusion_err!(
                "the rows do not fit in memory (cannot reserve {reserved_bytes} bytes); raise \
                 --memory-limit (memory_limit in Python), or write them to a file with COPY \
                 (query) TO 'name.parquet'"
            )
        })
    });
    let tasks = streams.into_iter().map(|stream| {
        let reserve_batch = reserve_batch.clone();
        let batches =
            stream.and_then(move |batch| std::future::ready(reserve_batch(&batch).map(|()| batch)));
        let task = SpawnedTask::spawn(batches.try_collect());
        async { task.await.map_err(|cause| DataFusionError::ExecutionJoin(cause.into()))? }
    });
    try_join_all(tasks).await
}
