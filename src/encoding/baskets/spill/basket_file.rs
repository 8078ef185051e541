//! Implements the `BasketFile` interface of the out-of-core miner on spill files.

use std::io::{BufRead, Write};
use std::sync::{Mutex, PoisonError};

use datafusion::arrow::array::ArrayRef;
use datafusion::common::{DataFusionError, Result, internal_err};
use datafusion_mining_algorithms::itemset::{BasketFile, BasketFileWriter, Baskets, EncodedBlock};
use datafusion_mining_algorithms::primitives::{FlatLists, lock_ignoring_poison};
use datafusion_mining_algorithms::search::{
    CountPacking, PatternStatistics, SearchError, SearchResult,
};

use crate::common::error::IntoDataFusion;
use crate::encoding::baskets::table::BasketTable;
use crate::encoding::spill_manager::{BlockingSpillManager, FinishedSpillFile, SpillWriter};
use crate::encoding::transactions::Transactions;

fn to_search_error(error: DataFusionError) -> SearchError {
    SearchError::Io(Box::new(error.strip_backtrace()))
}

impl BasketFile for FinishedSpillFile {
    fn open_reader(&self) -> SearchResult<Box<dyn BufRead + Send>> {
        self.open().map_err(to_search_error)
    }

    fn size(&self) -> usize {
        self.size
    }

    fn create_writer(&self) -> SearchResult<Box<dyn BasketFileWriter>> {
        Ok(Box::new(self.spill_manager.create_file().map_err(to_search_error)?))
    }
}

impl BasketFileWriter for SpillWriter {
    fn write_block(&mut self, block: &EncodedBlock) -> SearchResult {
        self.record_rows(block.basket_count);
        self.write_all(&block.bytes).map_err(|error| to_search_error(error.into()))
    }

    fn finish(self: Box<Self>) -> SearchResult<Box<dyn BasketFile>> {
        Ok(Box::new(SpillWriter::finish(*self).map_err(to_search_error)?))
    }
}

/// Collects the baskets of one group from tables that several threads build.
pub struct SpilledBasketsWriter {
    file: Mutex<SpillWriter>,
    group: Mutex<GroupSummary>,
    has_contrast: bool,
}

/// The keys and the total weight of the tables that have been written.
#[derive(Default)]
struct GroupSummary {
    keys: Vec<ArrayRef>,
    total_counts: PatternStatistics,
}

impl SpilledBasketsWriter {
    pub fn new(spill_manager: &BlockingSpillManager, has_contrast: bool) -> Result<Self> {
        let file = Mutex::new(spill_manager.create_file()?);
        Ok(Self { file, group: Mutex::default(), has_contrast })
    }

    /// Appends the baskets of `table`, which must have the same single group as the other tables.
    pub fn write_table(&self, table: &BasketTable) -> Result<()> {
        let groups = &table.transactions.groups;
        let mut group = lock_ignoring_poison(&self.group);
        if groups.len() != 1 || (!group.keys.is_empty() && group.keys != groups.keys) {
            return internal_err!(
                "expected one group in a spill partition, but found several group keys with equal \
                 hashes"
            );
        }
        group.keys.clone_from(&groups.keys);
        group.total_counts = group.total_counts.saturating_add(groups.get_totals(0));
        drop(group);

        let weights = table.transactions.iter_contrast_weights();
        let mut tagged_weights =
            weights.map(|weight| weight.count << 1 | u64::from(weight.target_count > 0));
        table.all_baskets().iter_chunks().try_for_each(|chunk| {
            let weights: Option<Vec<_>> =
                self.has_contrast.then(|| tagged_weights.by_ref().take(chunk.len()).collect());
            let block = EncodedBlock::new(chunk.with_weights(weights.as_deref()));
            lock_ignoring_poison(&self.file).write_block(&block).into_datafusion()
        })
    }

    /// Returns the baskets, and the description of their group.
    pub fn finish(self) -> Result<(SpilledBaskets, Transactions)> {
        let Self { file, group, has_contrast } = self;
        let file = file.into_inner().unwrap_or_else(PoisonError::into_inner).finish()?;
        let GroupSummary { keys, total_counts } =
            group.into_inner().unwrap_or_else(PoisonError::into_inner);
        let transactions = Transactions::from_group_totals(keys, total_counts, has_contrast)?;
        Ok((SpilledBaskets { file, has_contrast }, transactions))
    }
}

/// All baskets of one group, in a spill file.
pub struct SpilledBaskets {
    file: FinishedSpillFile,
    /// If set, each stored weight has an additional lowest bit, which is set if the basket is on
    /// the target side of the contrast.
    has_contrast: bool,
}

impl SpilledBaskets {
    /// Writes a copy of the file in which `map_items` has replaced the items of each basket.
    pub fn rewrite_items(
        &self,
        mut map_items: impl FnMut(Baskets) -> Result<FlatLists>,
    ) -> Result<Self> {
        let mut writer = self.file.spill_manager.create_file()?;
        let mut map_error = None;
        let result = self.file.read_batches(&mut |baskets| match map_items(baskets) {
            Ok(items) => {
                writer.write_block(&EncodedBlock::new(Baskets::new(&items, baskets.weights(), 0)))
            }
            Err(error) => {
                map_error = Some(error);
                Err(SearchError::Cancelled)
            }
        });
        map_error.map_or(result.into_datafusion(), Err)?;
        Ok(Self { file: writer.finish()?, has_contrast: self.has_contrast })
    }

    /// Returns a view of the baskets with their plain weights or, with `packing`, their packed
    /// contrast weights.
    pub fn as_basket_file(&self, packing: Option<CountPacking>) -> impl BasketFile {
        WeightedBasketFile { baskets: self, packing }
    }
}

/// A view of [`SpilledBaskets`] that decodes the stored weights.
struct WeightedBasketFile<'a> {
    baskets: &'a SpilledBaskets,
    packing: Option<CountPacking>,
}

impl BasketFile for WeightedBasketFile<'_> {
    fn open_reader(&self) -> SearchResult<Box<dyn BufRead + Send>> {
        self.baskets.file.open_reader()
    }

    fn size(&self) -> usize {
        self.baskets.file.size
    }

    fn create_writer(&self) -> SearchResult<Box<dyn BasketFileWriter>> {
        self.baskets.file.create_writer()
    }

    // A basket on the target side has a positive weight, so no stored weight of a contrast is 1,
    // and `weights` is never empty.
    fn decode_weights(&self, weights: &mut [u64]) {
        if !self.baskets.has_contrast {
            return;
        }
        for weight in weights {
            let count = *weight >> 1;
            let counts = PatternStatistics { count, target_count: count * (*weight & 1) };
            *weight = self.packing.map_or(count, |packing| packing.pack_counts(counts));
        }
    }
}
