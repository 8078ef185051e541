//! The state that the loading tasks, the search threads and the output stream of a call share.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::config::ConfigOptions;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion_mining_algorithms::primitives::lock_ignoring_poison;
use datafusion_mining_algorithms::search::{
    MemoryReservation, QueryContext, SearchError, SearchMetrics, SearchResult,
};
use futures::{Stream, TryStreamExt};

use super::batch_channel::{BatchChannel, BatchPermit};
use super::memory_pool::DataFusionMemoryPool;
use super::{MiningMetrics, TaskAssignment};
use crate::common::error::IntoDataFusion;
use crate::common::mining_options::MiningOptions;
use crate::common::monitor::Monitor;
use crate::encoding::PartitionLoader;
use crate::encoding::spill_manager::BlockingSpillManager;

/// The resources, output channel and error of one execution of a call.
///
/// All session state comes from the `TaskContext`, so that each query can have its own monitor and
/// settings.
pub struct ExecutionState {
    function_name: &'static str,
    pub query_context: Arc<QueryContext>,
    pub monitor: Option<Arc<Monitor>>,
    pub assignment: TaskAssignment,
    /// Writes and reads spill files. `None` if the host has disabled spilling.
    pub spill_manager: Option<BlockingSpillManager>,
    /// The session's batch size, in rows.
    pub batch_size: usize,
    pub(super) metrics: Arc<MiningMetrics>,
    pub(super) config: Arc<ConfigOptions>,
    channel: Arc<BatchChannel>,
    has_sent_rows: AtomicBool,
    first_error: Mutex<Option<DataFusionError>>,
    /// The part of the search metrics that has been added to `metrics`.
    published_metrics: Mutex<SearchMetrics>,
    /// Held while `reserve_loader` temporarily reserves a partition's headroom.
    reservation_lock: Mutex<()>,
}

/// One encoded partition of the input.
pub struct LoadedPartition {
    pub loader: Box<dyn PartitionLoader>,
    /// Accounts for the memory of `loader` until it is dropped.
    _reservation: MemoryReservation,
}

impl ExecutionState {
    pub fn new(
        function_name: &'static str,
        assignment: TaskAssignment,
        task_context: &Arc<TaskContext>,
        metrics: Arc<MiningMetrics>,
    ) -> Self {
        let config = task_context.session_config();
        let memory_pool = Arc::new(DataFusionMemoryPool::new(function_name, task_context));
        let thread_count = assignment.thread_count.unwrap_or(config.target_partitions()).max(1);
        let simd_level = MiningOptions::from_config(config.options()).simd_level();
        let query_context = Arc::new(QueryContext::new(memory_pool, thread_count, simd_level));
        let memory_limit = task_context.memory_pool().memory_limit();
        Self {
            function_name,
            channel: BatchChannel::new(Arc::clone(&query_context), memory_limit),
            query_context,
            monitor: config.get_extension(),
            assignment,
            spill_manager: BlockingSpillManager::new_if_enabled(task_context, &metrics.spills),
            batch_size: config.batch_size(),
            metrics,
            config: Arc::clone(config.options()),
            has_sent_rows: AtomicBool::new(false),
            first_error: Mutex::default(),
            published_metrics: Mutex::default(),
            reservation_lock: Mutex::default(),
        }
    }

    /// Passes the columns `input_indices` of each of `batches` to `loader`, which spills when the
    /// memory pool rejects its reservation.
    pub async fn load_partition(
        &self,
        mut loader: Box<dyn PartitionLoader>,
        mut batches: impl Stream<Item = Result<RecordBatch>> + Unpin,
        input_indices: &[usize],
    ) -> Result<LoadedPartition> {
        let mut reservation = self.query_context.new_reservation();
        while let Some(batch) = batches.try_next().await? {
            if batch.num_rows() > 0 {
                loader
                    .load_batch(&batch.project(input_indices)?)
                    .and_then(|()| self.reserve_or_spill(&mut reservation, &mut *loader))
                    .map_err(|error| add_function_name(self.function_name, error))?;
                if let Some(monitor) = &self.monitor {
                    monitor.add_rows(batch.num_rows());
                }
            }
            // Encoding a batch takes much longer than tokio's cooperative budget assumes, and a
            // task can be cancelled only when it yields.
            tokio::task::yield_now().await;
        }
        self.metrics.rows_skipped.add(loader.skipped_row_count());
        Ok(LoadedPartition { loader, _reservation: reservation })
    }

    /// Resizes `reservation` to the size of `loader`. If spilling is enabled and the pool lacks the
    /// headroom that `loader` requires, the loader spills first.
    fn reserve_or_spill(
        &self,
        reservation: &mut MemoryReservation,
        loader: &mut dyn PartitionLoader,
    ) -> Result<()> {
        if let Some(spill_manager) = &self.spill_manager {
            let Err(error) = self.reserve_loader(reservation, loader, loader.headroom_bytes())
            else {
                return Ok(());
            };
            if !loader.try_spill(spill_manager)? {
                return Err(error.into_datafusion());
            }
        }
        self.reserve_loader(reservation, loader, 0).into_datafusion()
    }

    /// Resizes `reservation` to the size of `loader`, if the pool also has `headroom_bytes` free.
    ///
    /// The headroom is released under the lock, so it never makes another partition's request fail.
    fn reserve_loader(
        &self,
        reservation: &mut MemoryReservation,
        loader: &dyn PartitionLoader,
        headroom_bytes: usize,
    ) -> SearchResult {
        let loader_bytes = loader.memory_size();
        let _guard = self.reservation_lock.lock();
        reservation.try_resize(loader_bytes + headroom_bytes)?;
        reservation.try_resize(loader_bytes)
    }

    /// The size limit in bytes of an output batch with more than one row.
    pub fn max_batch_size(&self) -> usize {
        self.channel.max_batch_size
    }

    /// Divides `rows` into ranges that fit the size limit of a batch, and calls `build_batch` for
    /// each after reserving its memory. `estimate_size` returns an upper bound in bytes for a
    /// range.
    pub(super) fn for_each_batch(
        &self,
        rows: Range<usize>,
        estimate_size: &dyn Fn(Range<usize>) -> usize,
        build_batch: &mut dyn FnMut(Range<usize>, BatchPermit) -> Result<()>,
    ) -> Result<()> {
        let size = estimate_size(rows.clone());
        if rows.len() <= 1 {
            return build_batch(rows, self.channel.reserve_batch(size).into_datafusion()?);
        }
        if size <= self.max_batch_size() {
            // Reserve twice `size`, because filtering the batch copies the retained rows.
            return build_batch(rows, self.channel.reserve_batch(2 * size).into_datafusion()?);
        }

        let part_count = size.div_ceil(self.max_batch_size());
        let rows_per_part = rows.len().div_ceil(part_count);
        rows.clone().step_by(rows_per_part).try_for_each(|start| {
            let part = start..rows.end.min(start + rows_per_part);
            self.for_each_batch(part, estimate_size, build_batch)
        })
    }

    /// Reserves the memory of `batch` and sends it.
    pub(super) fn send_batch(&self, batch: RecordBatch) -> SearchResult {
        let permit = self.channel.reserve_batch(batch.get_array_memory_size())?;
        self.send_reserved_batch(batch, permit)
    }

    /// Sends `batch` unless it is empty. Blocks while the channel's limit on unread batches is
    /// exceeded.
    pub(super) fn send_reserved_batch(
        &self,
        batch: RecordBatch,
        permit: BatchPermit,
    ) -> SearchResult {
        if batch.num_rows() == 0 {
            return self.query_context.check_cancelled();
        }
        self.has_sent_rows.store(true, Ordering::Relaxed);
        self.metrics.output_rows.add(batch.num_rows());
        if let Some(monitor) = &self.monitor {
            monitor.add_patterns(batch.num_rows());
        }
        self.publish_metrics();
        self.channel.send_batch(batch, permit)
    }

    pub(super) fn has_sent_rows(&self) -> bool {
        self.has_sent_rows.load(Ordering::Relaxed)
    }

    /// Polls for the next output batch. An error follows the batches that were sent before it.
    pub fn poll_next_batch(&self, context: &Context) -> Poll<Option<Result<RecordBatch>>> {
        Poll::Ready(match ready!(self.channel.poll_next(context)) {
            Some(batch) => Some(Ok(batch)),
            None => lock_ignoring_poison(&self.first_error).take().map(Err),
        })
    }

    /// Fails the query with `error` and cancels the search. Only the first error is reported, since
    /// later errors result from the cancellation.
    pub fn record_error(&self, error: DataFusionError) -> SearchError {
        // After cancellation, `error` reports the cancellation and not a failure of the function.
        let is_cancelled = self.query_context.check_cancelled().is_err();
        let error = if is_cancelled { error } else { add_function_name(self.function_name, error) };
        lock_ignoring_poison(&self.first_error).get_or_insert(error);
        self.cancel_search();
        SearchError::Cancelled
    }

    /// Cancels the search and unblocks its threads.
    pub fn cancel_search(&self) {
        self.channel.cancel_search();
    }

    /// Publishes the final metrics and ends the output stream.
    pub fn finish(&self) {
        self.publish_metrics();
        self.channel.close();
    }

    fn publish_metrics(&self) {
        let mut published_metrics = lock_ignoring_poison(&self.published_metrics);
        let current_metrics = self.query_context.get_metrics();
        self.metrics.add_search_metrics(*published_metrics, current_metrics);
        *published_metrics = current_metrics;
    }
}

/// Prefixes the message of an `Execution` or `Plan` error with `function_name`, unless it already
/// has that prefix. Other errors are returned unchanged.
fn add_function_name(function_name: &str, mut error: DataFusionError) -> DataFusionError {
    if let DataFusionError::Execution(message) | DataFusionError::Plan(message) = &mut error {
        let prefix = format!("{function_name}: ");
        if !message.starts_with(&prefix) {
            message.insert_str(0, &prefix);
        }
    }
    error
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn function_name_is_added_once_to_execution_and_plan_errors() {
        for create_error in [DataFusionError::Execution, DataFusionError::Plan] {
            for message in ["invalid weight", "subgraphs: invalid weight"] {
                let actual = add_function_name("subgraphs", create_error(message.into()));
                let expected = create_error("subgraphs: invalid weight".into());
                assert_eq!(actual.to_string(), expected.to_string());
            }
        }
    }

    #[test]
    fn function_name_is_not_added_to_other_errors() {
        let error = DataFusionError::ResourcesExhausted("pool is full".into());
        assert_eq!(add_function_name("subgraphs", error).message(), "pool is full");
    }
}
