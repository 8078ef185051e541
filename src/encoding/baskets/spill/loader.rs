//! A basket loader that spills to disk when the memory pool is exhausted.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::Result;
use datafusion_mining_algorithms::itemset::{Baskets, estimate_search_memory};
use datafusion_mining_algorithms::search::QueryContext;

use super::batch_file::BatchFileWriter;
use super::codes_column::{build_codes_array, build_codes_field};
use super::partition::{PartitionFile, SpillPartition};
use super::reloader::SpillReloader;
use crate::common::error::IntoDataFusion;
use crate::encoding::PartitionLoader;
use crate::encoding::baskets::item_encoder::ItemEncoder;
use crate::encoding::baskets::loader::BasketLoader;
use crate::encoding::baskets::table::BasketTable;
use crate::encoding::spill_manager::BlockingSpillManager;
use crate::encoding::vocabulary::Vocabulary;

/// What a search requires of each `BasketTable`.
#[derive(Clone, Copy)]
pub struct TableRequirements {
    pub needs_ids: bool,
    /// Whether the search needs random access to the baskets, so that a group cannot stay on disk.
    pub needs_groups_in_memory: bool,
}

/// A callback that receives each table, and `true` if the input has no other table.
pub type TableConsumer<'a> = &'a mut dyn FnMut(BasketTable, bool) -> Result<()>;

/// A [`BasketLoader`] that can move its rows to a spill file.
pub struct SpillingLoader {
    baskets: BasketLoader,
    /// A multiplier for the item count in estimates of the search memory. It accounts for the
    /// algorithm, and for items that are added after loading, such as ancestors.
    expansion_factor: usize,
    /// `None` until the first spill.
    spill_writer: Option<BatchFileWriter>,
    /// The schema of the spill file: the transaction columns, followed by the partition-local item
    /// codes.
    spill_schema: SchemaRef,
    /// The number of items plus the number of rows in the spill file.
    spilled_value_count: usize,
}

impl SpillingLoader {
    pub fn new(baskets: BasketLoader, expansion_factor: usize) -> Self {
        let fields = baskets
            .transactions
            .columns
            .to_spill_layout()
            .iter_columns()
            .map(|column| Arc::clone(&column.field))
            .collect::<Vec<_>>();
        let spill_schema =
            Arc::new(Schema::new([fields, vec![build_codes_field().into()]].concat()));
        Self { baskets, expansion_factor, spill_writer: None, spill_schema, spilled_value_count: 0 }
    }

    /// A spill file has no utilities, because the search for them needs all baskets in memory.
    fn can_spill(&self) -> bool {
        self.baskets.utility_reader.is_none()
    }

    /// Merges `loaders` and calls `consume_table` with each resulting table.
    ///
    /// If all baskets fit in memory, there is one table. Otherwise each table contains as many
    /// groups as fit, and the baskets of a group that does not fit by itself stay on disk.
    pub fn for_each_table(
        loaders: Vec<Self>,
        requirements: TableRequirements,
        spill_manager: Option<&BlockingSpillManager>,
        query_context: &QueryContext,
        consume_table: TableConsumer,
    ) -> Result<()> {
        let loaded_size = loaders.iter().map(Self::memory_size).sum::<usize>();
        let headroom_bytes = if requirements.needs_groups_in_memory {
            0
        } else {
            loaders.iter().map(Self::headroom_bytes).sum()
        };
        let has_spilled = loaders.iter().any(|loader| loader.spill_writer.is_some());
        let must_spill = || {
            has_spilled
                || (headroom_bytes > 0
                    && query_context.try_reserve(loaded_size + headroom_bytes).is_err())
        };

        match spill_manager {
            Some(spill_manager) if must_spill() => Self::spill_and_reload(
                loaders,
                requirements,
                spill_manager,
                query_context,
                consume_table,
            ),
            _ => {
                let loaders = loaders.into_iter().map(|loader| loader.baskets).collect();
                let table = BasketTable::new(loaders, requirements.needs_ids, query_context)?;
                consume_table(table, true)
            }
        }
    }

    /// Spills the remaining rows of all `loaders`, and reads the files back one table at a time.
    fn spill_and_reload(
        loaders: Vec<Self>,
        requirements: TableRequirements,
        spill_manager: &BlockingSpillManager,
        query_context: &QueryContext,
        consume_table: TableConsumer,
    ) -> Result<()> {
        ItemEncoder::verify_partitions(loaders.iter().map(|loader| &loader.baskets.item_encoder))?;
        let first = &loaders[0];
        let columns = first.baskets.transactions.columns.to_spill_layout();
        let expansion_factor = first.expansion_factor;
        let spill_schema = Arc::clone(&first.spill_schema);

        let mut value_count = 0;
        let mut files = Vec::new();
        let mut items = Vec::new();
        for mut loader in loaders {
            query_context.check_cancelled().into_datafusion()?;
            loader.try_spill(spill_manager)?;
            value_count += loader.spilled_value_count;
            let writer = match loader.spill_writer {
                Some(writer) => writer,
                None => BatchFileWriter::new(spill_manager, &spill_schema)?,
            };
            files.push(writer.finish()?);
            items.push(loader.baskets.item_encoder.into_items()?);
        }

        let (vocabulary, code_maps) = Vocabulary::merge_partitions(&items, query_context)?;
        drop(items);
        let code_maps_size = code_maps.iter().map(Vec::len).sum::<usize>() * size_of::<u32>();
        let _reservation = query_context
            .try_reserve(vocabulary.memory_size() + code_maps_size)
            .into_datafusion()?;

        let files = files
            .into_iter()
            .zip(code_maps)
            .map(|(file, code_map)| PartitionFile { file, code_map: Some(code_map) });
        let partition = SpillPartition { files: files.collect(), value_count };
        let reloader = SpillReloader {
            columns,
            schema: spill_schema,
            vocabulary: &vocabulary,
            requirements,
            expansion_factor,
            spill_manager,
            query_context,
        };
        reloader.for_each_table(partition, consume_table)
    }
}

impl PartitionLoader for SpillingLoader {
    fn load_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        self.baskets.load_batch(batch)
    }

    fn memory_size(&self) -> usize {
        self.baskets.memory_size()
    }

    fn skipped_row_count(&self) -> usize {
        self.baskets.skipped_row_count()
    }

    fn headroom_bytes(&self) -> usize {
        if !self.can_spill() {
            return 0;
        }
        let basket_count = self.baskets.transactions.len();
        estimate_search_memory(basket_count, self.expansion_factor * self.baskets.runs.item_count())
    }

    fn try_spill(&mut self, spill_manager: &BlockingSpillManager) -> Result<bool> {
        if !self.can_spill() {
            return Ok(false);
        }
        let writer = match &mut self.spill_writer {
            Some(writer) => writer,
            empty => empty.insert(BatchFileWriter::new(spill_manager, &self.spill_schema)?),
        };
        let runs = std::mem::take(&mut self.baskets.runs);
        let transaction_arrays = self.baskets.transactions.drain_columns()?;

        for run_chunk in runs.into_chunks() {
            let (basket_indices, items) = run_chunk.into_lists();
            let mut basket_indices = &basket_indices[..];
            for chunk in Baskets::new(&items, None, 0).iter_chunks() {
                let chunk_baskets = basket_indices.split_off(..chunk.len()).unwrap_or_default();
                let mut columns = transaction_arrays.take_rows(chunk_baskets)?;
                columns.push(build_codes_array(chunk.to_lists())?);
                writer.append_batch(&RecordBatch::try_new(
                    Arc::clone(&self.spill_schema),
                    columns,
                )?)?;
            }
            self.spilled_value_count += items.values.len() + items.len();
        }
        Ok(true)
    }
}
