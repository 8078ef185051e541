//! The batches that the stages of a partitioned cluster plan exchange.
//!
//! In the first stage, each task counts the items of its part of the input. Every later task
//! receives all of these counts, so all tasks derive the same item codes, item order and item
//! ranges.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, RecordBatch, UInt32Array, UInt64Array, new_null_array,
};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt32Type, UInt64Type};
use datafusion::common::{Result, exec_err, internal_err};
use datafusion_mining_algorithms::itemset::{
    BasketFileWriter, Baskets, EncodedBlock, ItemCounts, ItemOrder, ItemsetKind, PrefixRange,
    ProjectionBuffers, RangeProjector,
};
use datafusion_mining_algorithms::primitives::FlatLists;
use datafusion_mining_algorithms::search::{
    MemoryReservation, PatternStatistics, QueryContext, SearchResult,
};

use super::codes_column::{build_codes_array, build_codes_field, read_codes_array};
use super::partition::take_lists;
use crate::common::error::IntoDataFusion;
use crate::encoding::baskets::table::{BasketTable, SpilledData};
use crate::encoding::spill_manager::{BlockingSpillManager, SpillWriter};
use crate::encoding::transactions::Transactions;
use crate::encoding::vocabulary::Vocabulary;
use crate::encoding::{NO_CODE, PartitionLoader};

/// Returns the schema of a task's item counts: a row per item, and a row with a NULL item for the
/// number and total weight of the baskets.
pub fn build_counts_schema(item_type: &DataType) -> SchemaRef {
    let build_count_field = |name| Field::new(name, DataType::UInt64, false);
    let item_field = Field::new("item", item_type.clone(), true);
    Arc::new(Schema::new(vec![
        item_field,
        build_count_field("occurrences"),
        build_count_field("count"),
    ]))
}

/// Returns the schema of projected baskets, each with the index of its item range. Itemsets use the
/// same schema, with range 0.
pub fn build_ranges_schema() -> SchemaRef {
    let range = Field::new("range", DataType::UInt32, false);
    let weight = Field::new("weight", DataType::UInt64, false);
    Arc::new(Schema::new(vec![range, build_codes_field(), weight]))
}

/// Builds a batch of [`build_ranges_schema`].
pub fn build_ranges_batch(
    ranges: Vec<u32>,
    baskets: FlatLists,
    weights: Vec<u64>,
) -> Result<RecordBatch> {
    let ranges = Arc::new(UInt32Array::from(ranges));
    let weights = Arc::new(UInt64Array::from(weights));
    let columns: Vec<ArrayRef> = vec![ranges, build_codes_array(baskets)?, weights];
    Ok(RecordBatch::try_new(build_ranges_schema(), columns)?)
}

/// Buffers the columns of [`build_ranges_schema`].
#[derive(Default)]
struct ProjectedRows {
    ranges: Vec<u32>,
    baskets: FlatLists,
    weights: Vec<u64>,
}

impl ProjectedRows {
    fn into_batch(self) -> Result<RecordBatch> {
        build_ranges_batch(self.ranges, self.baskets, self.weights)
    }
}

impl BasketTable {
    /// Returns two batches of [`build_counts_schema`]: the rows of the items, and the row of
    /// totals.
    pub fn count_items(&self, query_context: &QueryContext) -> Result<[RecordBatch; 2]> {
        let _reservation = query_context
            .try_reserve(self.vocabulary.len() * ItemCounts::BYTES_PER_ITEM)
            .into_datafusion()?;
        let mut item_counts = ItemCounts::new(self.vocabulary.len());
        self.scan_group(0, query_context, &mut |baskets| {
            item_counts.add_baskets(baskets);
            Ok(())
        })
        .into_datafusion()?;

        let items = &self.vocabulary.values.array;
        let build_batch =
            |items: ArrayRef, occurrence_counts: Vec<u64>, weighted_counts: Vec<u64>| {
                let schema = build_counts_schema(items.data_type());
                let occurrence_counts = Arc::new(UInt64Array::from(occurrence_counts));
                let weighted_counts = Arc::new(UInt64Array::from(weighted_counts));
                RecordBatch::try_new(schema, vec![items, occurrence_counts, weighted_counts])
            };
        let item_batch = build_batch(
            Arc::clone(items),
            item_counts.occurrence_counts,
            item_counts.weighted_counts,
        )?;
        let null_item = new_null_array(items.data_type(), 1);
        let totals_batch =
            build_batch(null_item, vec![item_counts.basket_count], vec![item_counts.total_weight])?;
        Ok([item_batch, totals_batch])
    }
}

/// The item counts of all tasks, summed.
pub struct GlobalItemCounts {
    vocabulary: Vocabulary,
    item_counts: ItemCounts,
    order: ItemOrder,
    _reservation: MemoryReservation,
}

/// The parameters that determine how the items are partitioned into ranges. `range_count` is
/// approximate.
#[derive(Clone, Copy)]
pub struct RangePartitioning {
    pub kind: ItemsetKind,
    pub min_count: u64,
    pub range_count: usize,
}

impl GlobalItemCounts {
    /// Sums the rows of `counts`, which contains the result of `count_items` from every task.
    pub fn new(counts: &RecordBatch, query_context: &QueryContext) -> Result<Self> {
        let (vocabulary, codes) =
            Vocabulary::merge_partitions(&[Arc::clone(counts.column(0))], query_context)?;
        let _reservation = query_context
            .try_reserve(vocabulary.memory_size() + vocabulary.len() * ItemCounts::BYTES_PER_ITEM)
            .into_datafusion()?;

        let occurrence_counts = counts.column(1).as_primitive::<UInt64Type>().values();
        let weighted_counts = counts.column(2).as_primitive::<UInt64Type>().values();
        let mut item_counts = ItemCounts::new(vocabulary.len());
        for (row, &code) in codes[0].iter().enumerate() {
            if code == NO_CODE {
                item_counts.basket_count += occurrence_counts[row];
                item_counts.total_weight =
                    item_counts.total_weight.saturating_add(weighted_counts[row]);
            } else {
                item_counts.occurrence_counts[code as usize] += occurrence_counts[row];
                let weighted_count = &mut item_counts.weighted_counts[code as usize];
                *weighted_count = weighted_count.saturating_add(weighted_counts[row]);
            }
        }

        Ok(Self {
            vocabulary,
            order: ItemOrder::new(&item_counts.occurrence_counts),
            item_counts,
            _reservation,
        })
    }

    pub fn total_weight(&self) -> u64 {
        self.item_counts.total_weight
    }

    /// Calls `action` with the projector that all tasks derive for `partitioning`.
    fn with_projector<R>(
        &self,
        partitioning: RangePartitioning,
        action: impl FnOnce(RangeProjector) -> R,
    ) -> R {
        let full_range = PrefixRange::all_itemsets(&self.order);
        action(RangeProjector::new(
            &self.item_counts,
            &full_range,
            partitioning.kind,
            partitioning.min_count,
            partitioning.range_count,
        ))
    }

    /// Projects the baskets of `table` onto the item ranges, and passes the batches to `send`.
    pub fn project_baskets(
        &self,
        table: &BasketTable,
        partitioning: RangePartitioning,
        query_context: &QueryContext,
        send: &dyn Fn(Result<RecordBatch>) -> SearchResult,
    ) -> Result<()> {
        const VALUES_PER_BATCH: usize = 1 << 16;

        // If the global vocabulary contains all local items, merging the vocabularies leaves the
        // global codes unchanged.
        let item_arrays = [&self.vocabulary, &table.vocabulary]
            .map(|vocabulary| Arc::clone(&vocabulary.values.array));
        let (merged, code_maps) = Vocabulary::merge_partitions(&item_arrays, query_context)?;
        if merged.len() != self.vocabulary.len() {
            return exec_err!(
                "the input changed between two stages of the query: the second stage read {} \
                 distinct items that the first stage did not count",
                merged.len() - self.vocabulary.len()
            );
        }
        let global_codes = &code_maps[1];

        let mut rows = ProjectedRows::default();
        let mut items = Vec::new();
        let buffers = &mut ProjectionBuffers::default();
        self.with_projector(partitioning, |projector| {
            table.scan_group(0, query_context, &mut |baskets| {
                baskets.iter().try_for_each(|(local_items, weight)| {
                    items.clear();
                    items.extend(local_items.iter().map(|&item| global_codes[item as usize]));
                    projector.project_basket(&items, buffers, |projected| {
                        rows.ranges.push(projected.range_index as u32);
                        rows.baskets.push(projected.items.iter().copied());
                        rows.weights.push(weight);
                        if rows.baskets.values.len() >= VALUES_PER_BATCH {
                            send(std::mem::take(&mut rows).into_batch())?;
                        }
                        Ok(())
                    })
                })
            })
        })
        .into_datafusion()?;
        send(rows.into_batch()).into_datafusion()
    }

    /// Builds a table of the projected baskets that this task received or, if `partitioning` is
    /// `None`, of the itemsets that it received.
    pub fn into_table(
        self,
        loaders: Vec<RangeLoader>,
        partitioning: Option<RangePartitioning>,
        query_context: &QueryContext,
    ) -> Result<BasketTable> {
        let mut files = Vec::new();
        for (range, file) in loaders.into_iter().flat_map(|loader| loader.files) {
            files.push((range as usize, file.finish()?));
        }

        let spilled = match partitioning {
            Some(partitioning) => {
                let ranges = self.with_projector(partitioning, |projector| projector.ranges);
                let mut range_files = Vec::new();
                for (range_index, file) in files {
                    let Some(range) = ranges.get(range_index) else {
                        return internal_err!(
                            "received item range {range_index}, but this task derived only {} \
                             ranges",
                            ranges.len()
                        );
                    };
                    range_files.push((range.clone(), file));
                }
                Some(SpilledData::Projections(self.order, range_files))
            }
            None => files.pop().map(|(_, file)| SpilledData::Itemsets(file)),
        };
        // A task that received no itemsets has no file.
        let spilled = spilled.unwrap_or(SpilledData::Projections(ItemOrder::new(&[]), Vec::new()));
        let transactions = Transactions::from_group_totals(
            Vec::new(),
            PatternStatistics::from_count(self.item_counts.total_weight),
            false,
        )?;
        BasketTable::from_spilled(spilled, transactions, self.vocabulary, query_context)
    }
}

/// Writes the rows of each item range to a separate spill file. All rows of a range arrive in one
/// partition.
pub struct RangeLoader {
    spill_manager: BlockingSpillManager,
    /// The file of each range index.
    files: BTreeMap<u32, SpillWriter>,
}

impl RangeLoader {
    pub fn new(spill_manager: Option<&BlockingSpillManager>) -> Result<Self> {
        let Some(spill_manager) = spill_manager else {
            return exec_err!(
                "a partitioned search needs a spill directory on each executor, but the disk \
                 manager is disabled"
            );
        };
        Ok(Self { spill_manager: spill_manager.clone(), files: BTreeMap::new() })
    }
}

impl PartitionLoader for RangeLoader {
    fn load_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        let ranges = batch.column(0).as_primitive::<UInt32Type>().values();
        let range_count = ranges.iter().max().map_or(0, |&max_range| max_range as usize + 1);
        let rows_by_range = FlatLists::from_pairs(
            range_count,
            ranges.iter().map(|&range| range as usize).zip(0u32..),
        );
        let items = read_codes_array(batch.column(1));
        let weights = batch.column(2).as_primitive::<UInt64Type>().values();
        for (rows, range) in rows_by_range.iter().zip(0..).filter(|(rows, _)| !rows.is_empty()) {
            let file = match self.files.entry(range) {
                Entry::Occupied(file) => file.into_mut(),
                Entry::Vacant(entry) => entry.insert(self.spill_manager.create_file()?),
            };
            let range_items = take_lists(&items, rows);
            let range_weights: Vec<_> = rows.iter().map(|&row| weights[row as usize]).collect();
            let baskets = Baskets::new(&range_items, Some(&range_weights), 0);
            file.write_block(&EncodedBlock::new(baskets)).into_datafusion()?;
        }
        Ok(())
    }

    fn memory_size(&self) -> usize {
        0
    }
}
