//! A set of spilled rows, and its split by the hash of a key.

use std::sync::{Mutex, PoisonError};

use datafusion::arrow::array::{RecordBatch, UInt32Array};
use datafusion::arrow::compute::take_arrays;
use datafusion::common::Result;
use datafusion::common::hash_utils::{QualityRandomState, create_hashes};
use datafusion_mining_algorithms::primitives::{FlatLists, lock_ignoring_poison};
use datafusion_mining_algorithms::search::QueryContext;

use super::batch_file::{BatchFile, BatchFileWriter};
use super::codes_column::{build_codes_array, read_codes_array};
use super::parallel::run_concurrently;
use crate::common::error::IntoDataFusion;
use crate::encoding::index_maps::remap_indices;
use crate::encoding::transactions::InputColumn;

/// The memory for processing a batch, as a multiple of the size of the batch.
const BATCH_MEMORY_FACTOR: usize = 4;

/// A set of spilled rows, each with some of the items of one basket.
pub struct SpillPartition {
    pub files: Vec<PartitionFile>,
    /// The number of items plus the number of rows.
    pub value_count: usize,
}

/// A spill file with the transaction columns, followed by a column of item codes.
pub struct PartitionFile {
    pub file: BatchFile,
    /// The final code of each item code in the file. `None` if its codes are final.
    pub code_map: Option<Vec<u32>>,
}

/// A batch of a [`PartitionFile`].
pub struct SpilledBatch<'a> {
    pub rows: RecordBatch,
    code_map: Option<&'a [u32]>,
}

impl SpilledBatch<'_> {
    /// Returns the final item codes of each row.
    pub fn read_items(&self) -> FlatLists {
        let mut items = read_codes_array(self.rows.column(self.rows.num_columns() - 1));
        if let Some(code_map) = self.code_map {
            remap_indices(&mut items.values, code_map);
        }
        items
    }
}

/// A partition that is being written.
struct PartitionWriter {
    writer: BatchFileWriter,
    value_count: usize,
}

impl SpillPartition {
    /// Returns the batches of all files.
    pub fn read_batches(&self) -> Result<impl Iterator<Item = Result<SpilledBatch<'_>>> + Send> {
        let mut readers = Vec::new();
        for PartitionFile { file, code_map } in &self.files {
            let code_map = code_map.as_deref();
            let to_batch = move |rows| SpilledBatch { rows, code_map };
            readers.push(file.read_batches()?.map(move |rows| rows.map(to_batch)));
        }
        Ok(readers.into_iter().flatten())
    }

    /// Calls `consume` with each batch, on as many threads as the memory budget allows. Each call
    /// may use `extra_size` bytes in addition to a few copies of its batch.
    pub fn for_each_batch(
        &self,
        extra_size: usize,
        query_context: &QueryContext,
        consume: impl Fn(SpilledBatch) -> Result<()> + Sync,
    ) -> Result<()> {
        let batch_size = self.files.iter().map(|file| file.file.max_batch_size).max().unwrap_or(0);
        let task_size = (BATCH_MEMORY_FACTOR * batch_size + extra_size).max(1);
        let max_concurrency = query_context.compute_memory_budget() / task_size;
        run_concurrently(self.read_batches()?, max_concurrency, query_context, |batch| {
            consume(batch?)
        })
    }

    /// Whether all rows have the same hash of `keys`, so that [`Self::repartition`] has no effect.
    pub fn has_single_key(
        &self,
        keys: &[InputColumn],
        query_context: &QueryContext,
    ) -> Result<bool> {
        if keys.is_empty() {
            return Ok(true);
        }
        let mut first_hash = None;
        for batch in self.read_batches()? {
            query_context.check_cancelled().into_datafusion()?;
            let hashes = compute_hashes(&batch?.rows, keys, 0)?;
            if hashes.iter().any(|hash| hash != first_hash.get_or_insert(*hash)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Distributes the rows among `writers` by the hash of `keys` with `seed`. Returns a partition
    /// for each writer that has received rows.
    pub fn repartition(
        self,
        keys: &[InputColumn],
        seed: u64,
        writers: Vec<BatchFileWriter>,
        query_context: &QueryContext,
    ) -> Result<Vec<Self>> {
        let fan_out = writers.len();
        let get_partition_index = |hash: &u64| (((hash >> 32) * fan_out as u64) >> 32) as usize;
        let writers = writers.into_iter().map(|writer| PartitionWriter { writer, value_count: 0 });
        let writers: Vec<_> = writers.map(Mutex::new).collect();
        self.for_each_batch(0, query_context, |batch| {
            let items = batch.read_items();
            let hashes = compute_hashes(&batch.rows, keys, seed)?;
            let partition_rows =
                FlatLists::from_pairs(fan_out, hashes.iter().map(get_partition_index).zip(0u32..));
            let transaction_columns = &batch.rows.columns()[..batch.rows.num_columns() - 1];

            for (rows, writer) in partition_rows.iter().zip(&writers) {
                if rows.is_empty() {
                    continue;
                }
                let partition_items = take_lists(&items, rows);
                let value_count = partition_items.values.len() + partition_items.len();
                let mut columns =
                    take_arrays(transaction_columns, &UInt32Array::from(rows.to_vec()), None)?;
                columns.push(build_codes_array(partition_items)?);
                let partition_batch = RecordBatch::try_new(batch.rows.schema(), columns)?;

                let mut writer = lock_ignoring_poison(writer);
                writer.value_count += value_count;
                writer.writer.append_batch(&partition_batch)?;
            }
            Ok(())
        })?;

        let mut partitions = Vec::new();
        for writer in writers {
            let PartitionWriter { writer, value_count } =
                writer.into_inner().unwrap_or_else(PoisonError::into_inner);
            if value_count > 0 {
                let file = PartitionFile { file: writer.finish()?, code_map: None };
                partitions.push(Self { files: vec![file], value_count });
            }
        }
        Ok(partitions)
    }
}

/// Returns the lists at the indices `rows`.
pub fn take_lists(lists: &FlatLists, rows: &[u32]) -> FlatLists {
    let value_count = rows.iter().map(|&row| lists.get_range(row as usize).len()).sum();
    let mut output = FlatLists::with_capacity(rows.len(), value_count);
    for &row in rows {
        match &lists[row as usize] {
            // Rows in random order have one item each, for which `memcpy` is slow.
            &[item] => output.values.push(item),
            items => output.values.extend_from_slice(items),
        }
        output.finish_list();
    }
    output
}

fn compute_hashes(batch: &RecordBatch, keys: &[InputColumn], seed: u64) -> Result<Vec<u64>> {
    let keys = keys.iter().map(|key| key.get_array(batch));
    let mut hashes = vec![0; batch.num_rows()];
    create_hashes(keys, &QualityRandomState::with_seed(seed), &mut hashes)?;
    Ok(hashes)
}
