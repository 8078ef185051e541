//! Loads spilled rows back into tables. As in a Grace hash join, a partition that does not fit in
//! memory is split recursively by the hash of a key: first by group and then, within a group that
//! is too large, by transaction id.

use std::sync::{Mutex, PoisonError};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{DataFusionError, Result};
use datafusion_mining_algorithms::itemset::estimate_search_memory;
use datafusion_mining_algorithms::primitives::{FlatLists, lock_ignoring_poison};
use datafusion_mining_algorithms::search::QueryContext;

use super::basket_file::SpilledBasketsWriter;
use super::batch_file::BatchFileWriter;
use super::loader::{TableConsumer, TableRequirements};
use super::parallel::run_concurrently;
use super::partition::SpillPartition;
use crate::common::error::IntoDataFusion;
use crate::encoding::baskets::runs::{BasketRuns, PartitionRuns};
use crate::encoding::baskets::table::{BasketTable, SpilledData};
use crate::encoding::spill_manager::BlockingSpillManager;
use crate::encoding::transactions::{
    InputColumn, TransactionColumns, TransactionLoader, Transactions,
};
use crate::encoding::vocabulary::Vocabulary;

/// The maximum number of partitions that one partition is split into. Each needs an open file.
const MAX_FAN_OUT: usize = 64;

/// A partition with at most this many values is loaded without a size test, because splitting it
/// would not save memory.
const MIN_REPARTITION_VALUE_COUNT: usize = 1024;

/// The memory for building a table, as a multiple of the size of its loaded rows.
const MERGE_MEMORY_FACTOR: usize = 2;

/// What the first rows of a partition that does not fit in memory predict about all of its rows.
/// All sizes are in bytes.
#[derive(Clone, Copy)]
struct SizeEstimate {
    /// The size of the loaded rows.
    loaded_size: usize,
    /// The size of the loaded rows and of their search.
    search_size: usize,
    /// The memory that was available, which is at least 1.
    available_size: usize,
}

impl SizeEstimate {
    /// Returns the number of parts of `size` that take about two thirds of the available memory.
    fn compute_part_count(self, size: usize) -> usize {
        (1.5 * size as f64 / self.available_size as f64).ceil() as usize
    }
}

/// Builds tables from the spill files of a `SpillingLoader`.
pub struct SpillReloader<'a> {
    /// The transaction columns of the spill files.
    pub columns: TransactionColumns,
    /// The schema of the spill files.
    pub schema: SchemaRef,
    pub vocabulary: &'a Vocabulary,
    pub requirements: TableRequirements,
    /// The multiplier for the item count in estimates of the search memory.
    pub expansion_factor: usize,
    pub spill_manager: &'a BlockingSpillManager,
    pub query_context: &'a QueryContext,
}

impl SpillReloader<'_> {
    /// Calls `consume` with tables that together contain each group of `partition` exactly once.
    pub fn for_each_table(&self, partition: SpillPartition, consume: TableConsumer) -> Result<()> {
        let is_only_table = self.columns.groups.is_empty();
        self.load_groups(partition, 0, &mut |table| consume(table, is_only_table))
    }

    /// Splits `partition` by group until each part fits in memory or is a single group, and calls
    /// `consume` with the table of each part. `depth` seeds the hash.
    fn load_groups(
        &self,
        partition: SpillPartition,
        depth: u64,
        consume: &mut dyn FnMut(BasketTable) -> Result<()>,
    ) -> Result<()> {
        if partition.value_count <= MIN_REPARTITION_VALUE_COUNT {
            return consume(self.load_table(&partition)?);
        }

        let mut rows = ReloadedRows::new(&self.columns)?;
        let Some(estimate) = self.load_while_searchable(&partition, &mut rows)? else {
            return consume(self.build_table(rows)?);
        };
        drop(rows);
        let keys = &self.columns.groups;
        if partition.has_single_key(keys, self.query_context)? {
            return consume(match self.requirements.needs_groups_in_memory {
                true => self.load_table(&partition)?,
                false => self.build_spilled_table(partition, estimate)?,
            });
        }

        let fan_out = estimate.compute_part_count(estimate.search_size);
        let parts = self.split_partition(partition, keys, depth, fan_out)?;
        let progress = &self.query_context.progress;
        progress.run_phases(parts, |part| self.load_groups(part, depth + 1, consume))
    }

    /// Adds the batches of `partition` to `rows` while they and their search fit in the memory
    /// budget. Returns `None` if all batches fit.
    fn load_while_searchable(
        &self,
        partition: &SpillPartition,
        rows: &mut ReloadedRows,
    ) -> Result<Option<SizeEstimate>> {
        let budget = self.query_context.compute_memory_budget();
        let mut reservation = self.query_context.new_reservation();
        let mut item_count = 0;
        let mut row_count = 0;
        for batch in partition.read_batches()? {
            self.query_context.check_cancelled().into_datafusion()?;
            let batch = batch?;
            let items = batch.read_items();
            rows.add_batch(&batch.rows, &items)?;
            item_count += items.values.len();
            row_count += items.len();

            let value_count = self.expansion_factor * item_count;
            let size = rows.memory_size()
                + self.vocabulary.memory_size()
                + estimate_search_memory(rows.transactions.len(), value_count);
            if value_count >= FlatLists::<u32>::MAX_VALUES / 2
                || size > budget
                || reservation.try_grow_to(size).is_err()
            {
                let scale = partition.value_count as f64 / (item_count + row_count) as f64;
                return Ok(Some(SizeEstimate {
                    loaded_size: (scale * rows.memory_size() as f64) as usize,
                    search_size: (scale * size as f64) as usize,
                    available_size: size.min(budget).max(1),
                }));
            }
        }
        Ok(None)
    }

    /// Splits `partition` by the hash of `keys` with `seed`, into `fan_out` parts if that number is
    /// within the limits.
    fn split_partition(
        &self,
        partition: SpillPartition,
        keys: &[InputColumn],
        seed: u64,
        fan_out: usize,
    ) -> Result<Vec<SpillPartition>> {
        let writers = (0..fan_out.clamp(2, MAX_FAN_OUT))
            .map(|_| BatchFileWriter::new(self.spill_manager, &self.schema))
            .collect::<Result<_>>()?;
        partition.repartition(keys, seed, writers, self.query_context)
    }

    /// Loads all of `partition` into a table. Returns an error if the memory pool is exhausted.
    fn load_table(&self, partition: &SpillPartition) -> Result<BasketTable> {
        self.build_table(self.load_rows(partition)?)
    }

    fn load_rows(&self, partition: &SpillPartition) -> Result<ReloadedRows> {
        let mut rows = ReloadedRows::new(&self.columns)?;
        let mut reservation = self.query_context.new_reservation();
        for batch in partition.read_batches()? {
            self.query_context.check_cancelled().into_datafusion()?;
            let batch = batch?;
            rows.add_batch(&batch.rows, &batch.read_items())?;
            reservation.try_grow_to(rows.memory_size()).into_datafusion()?;
        }
        Ok(rows)
    }

    fn build_table(&self, rows: ReloadedRows) -> Result<BasketTable> {
        let reservation = self.query_context.try_reserve(rows.memory_size()).into_datafusion()?;
        let (transactions, mut index_maps) =
            Transactions::merge_partitions(vec![rows.transactions], self.requirements.needs_ids)?;
        let partition =
            PartitionRuns { runs: rows.runs, index_map: index_maps.remove(0), code_map: None };
        BasketTable::from_runs(
            vec![partition],
            transactions,
            self.vocabulary.clone(),
            reservation,
            self.query_context,
        )
    }

    /// Merges the rows of each basket of a single group, and writes the baskets to a new spill file
    /// that the table references.
    fn build_spilled_table(
        &self,
        partition: SpillPartition,
        estimate: SizeEstimate,
    ) -> Result<BasketTable> {
        let writer =
            SpilledBasketsWriter::new(self.spill_manager, self.columns.contrast.is_some())?;
        if self.columns.id.is_empty() {
            // Each row is a whole basket.
            partition.for_each_batch(
                self.vocabulary.memory_size(),
                self.query_context,
                |batch| {
                    let mut rows = ReloadedRows::new(&self.columns)?;
                    rows.add_batch(&batch.rows, &batch.read_items())?;
                    writer.write_table(&self.build_table(rows)?)
                },
            )?;
        } else {
            self.merge_rows_by_id(partition, estimate, 0, &writer)?;
        }

        let (baskets, transactions) = writer.finish()?;
        BasketTable::from_spilled(
            SpilledData::Baskets(baskets),
            transactions,
            self.vocabulary.clone(),
            self.query_context,
        )
    }

    /// Splits `partition` by id into parts that are small enough for each thread to load one, and
    /// passes their baskets to `writer`. `depth` seeds the hash.
    fn merge_rows_by_id(
        &self,
        partition: SpillPartition,
        estimate: SizeEstimate,
        depth: u64,
        writer: &SpilledBasketsWriter,
    ) -> Result<()> {
        let Self { columns, vocabulary, query_context, .. } = self;
        let min_part_count =
            estimate.compute_part_count(MERGE_MEMORY_FACTOR * estimate.loaded_size);
        let fan_out = min_part_count.saturating_mul(query_context.thread_count);
        let mut parts = self.split_partition(partition, &columns.id, depth, fan_out)?;

        // The estimate is too high for rows in random order, whose first rows nearly all have
        // different ids. Before that causes another split, measure one part.
        let mut loaded_size = estimate.loaded_size / parts.len().max(1);
        if let Some(part) = parts.first().filter(|_| fan_out > MAX_FAN_OUT) {
            let rows = recover_from_exhaustion(self.load_rows(part))?;
            loaded_size = rows.map_or(loaded_size, |rows| rows.memory_size());
        }
        let merge_size = (MERGE_MEMORY_FACTOR * loaded_size).max(1);
        if merge_size <= estimate.available_size {
            // Each table has a copy of the vocabulary.
            let max_concurrency = estimate.available_size / (merge_size + vocabulary.memory_size());
            parts = self.write_fitting_parts(parts, max_concurrency, writer)?;
        }

        // A part is left if the fan-out was too small, or if it is larger than its estimate.
        let loaded_size = loaded_size.max(estimate.available_size / MERGE_MEMORY_FACTOR);
        let part_estimate = SizeEstimate { loaded_size, ..estimate };
        parts.into_iter().try_for_each(|part| {
            if part.value_count <= MIN_REPARTITION_VALUE_COUNT
                || part.has_single_key(&columns.id, query_context)?
            {
                return writer.write_table(&self.load_table(&part)?);
            }
            self.merge_rows_by_id(part, part_estimate, depth + 1, writer)
        })
    }

    /// Loads up to `max_concurrency` of `parts` at a time, and passes their baskets to `writer`.
    /// Returns the parts for which the memory pool was exhausted.
    fn write_fitting_parts(
        &self,
        parts: Vec<SpillPartition>,
        max_concurrency: usize,
        writer: &SpilledBasketsWriter,
    ) -> Result<Vec<SpillPartition>> {
        let large_parts = Mutex::new(Vec::new());
        run_concurrently(parts.into_iter(), max_concurrency, self.query_context, |part| {
            match recover_from_exhaustion(self.load_table(&part))? {
                Some(table) => writer.write_table(&table)?,
                None => lock_ignoring_poison(&large_parts).push(part),
            }
            Ok(())
        })?;
        Ok(large_parts.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Replaces the error of an exhausted memory pool by `None`.
fn recover_from_exhaustion<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(DataFusionError::ResourcesExhausted(_)) => Ok(None),
        result => result.map(Some),
    }
}

/// Spilled rows that were read back into memory.
struct ReloadedRows {
    transactions: TransactionLoader,
    runs: BasketRuns,
}

impl ReloadedRows {
    fn new(columns: &TransactionColumns) -> Result<Self> {
        Ok(Self { transactions: TransactionLoader::new(columns)?, runs: BasketRuns::default() })
    }

    fn add_batch(&mut self, batch: &RecordBatch, items: &FlatLists) -> Result<()> {
        let basket_indices = self.transactions.load_batch(batch)?;
        self.runs.append_rows(&basket_indices, &items.values, Some(&items.offsets[1..]))
    }

    fn memory_size(&self) -> usize {
        self.transactions.memory_size() + self.runs.memory_size()
    }
}
