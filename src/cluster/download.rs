//! Downloads the whole result of a job before any row is returned.
//!
//! The result is stored on the executors, and an executor can fail during the download. A restarted
//! job returns its rows in a different order, so a partial download cannot be resumed.

use datafusion::common::{DataFusionError, Result};
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::SpillManager;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, SpillMetrics};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt, stream};

/// The part of a result above this size is written to a spill file, unless spilling is disabled.
const MAX_BUFFERED_BYTES: usize = 16 << 20;

pub enum DownloadError {
    /// The job failed, or an executor did not deliver its part of the result.
    Remote(DataFusionError),
    /// The client could not store the result.
    Local(DataFusionError),
}

impl From<DataFusionError> for DownloadError {
    fn from(error: DataFusionError) -> Self {
        Self::Local(error)
    }
}

/// Reads `remote` to its end, and returns a stream of the same batches from local storage.
pub async fn download_result(
    remote: &mut SendableRecordBatchStream,
    context: &TaskContext,
) -> Result<SendableRecordBatchStream, DownloadError> {
    let can_spill = context.runtime_env().disk_manager.tmp_files_enabled();
    let consumer = MemoryConsumer::new("ClusterExec").with_can_spill(can_spill);
    let reservation = consumer.register(context.memory_pool());
    let mut buffered = Vec::new();
    let mut spilled = None;
    while let Some(batch) = remote.try_next().await.map_err(DownloadError::Remote)? {
        let size = batch.get_array_memory_size();
        if !can_spill {
            reservation.try_grow(size)?;
        } else if reservation.size() + size > MAX_BUFFERED_BYTES
            || reservation.try_grow(size).is_err()
        {
            let metrics = SpillMetrics::new(&ExecutionPlanMetricsSet::new(), 0);
            let manager = SpillManager::new(context.runtime_env(), metrics, batch.schema());
            let mut writer = manager.create_in_progress_file("downloading a result")?;
            writer.append_batch(&batch)?;
            while let Some(batch) = remote.try_next().await.map_err(DownloadError::Remote)? {
                writer.append_batch(&batch)?;
            }
            let open_file = |file| manager.read_spill_as_stream_unbuffered(file, None);
            spilled = writer.finish()?.map(open_file).transpose()?;
            break;
        }
        buffered.push(batch);
    }
    let buffered = stream::iter(buffered).map(move |batch| {
        reservation.shrink(batch.get_array_memory_size());
        Ok(batch)
    });
    let batches = buffered.chain(stream::iter(spilled).flatten());
    Ok(Box::pin(RecordBatchStreamAdapter::new(remote.schema(), batches)))
}
