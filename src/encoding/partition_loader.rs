//! The interface through which the operator loads its input.

use std::any::Any;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Result;

use super::spill_manager::BlockingSpillManager;

/// Encodes the batches of one input partition. The batches contain the input expressions that the
/// function added when it was bound.
pub trait PartitionLoader: Any + Send {
    fn load_batch(&mut self, batch: &RecordBatch) -> Result<()>;

    fn memory_size(&self) -> usize;

    /// Returns the number of rows that are excluded from all counts because their `contrast` is
    /// NULL.
    fn skipped_row_count(&self) -> usize {
        0
    }

    /// Returns the bytes that the search needs in addition to `memory_size`. If the memory pool
    /// cannot provide them, the caller spills the loader.
    fn headroom_bytes(&self) -> usize {
        0
    }

    /// Moves the loaded rows to a spill file. Returns `false` if this loader cannot spill.
    fn try_spill(&mut self, _spill_manager: &BlockingSpillManager) -> Result<bool> {
        Ok(false)
    }
}
