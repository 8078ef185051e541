//! The merged baskets of all partitions, which are the input of a search.

use std::ops::Range;

use datafusion::common::Result;
use datafusion_mining_algorithms::itemset::{
    BasketFile, BasketStorage, Baskets, ItemOrder, ItemsetAlgorithm, ItemsetSource,
};
use datafusion_mining_algorithms::primitives::FlatLists;
use datafusion_mining_algorithms::search::{MemoryReservation, QueryContext, SearchResult};
use datafusion_mining_algorithms::utility::UtilityBaskets;

use super::gather::gather_distinct_items;
use super::item_encoder::ItemEncoder;
use super::loader::BasketLoader;
use super::runs::{PartitionRuns, check_item_count, remap_partitions};
use super::spill::SpilledBaskets;
use super::utilities::BasketUtilities;
use super::utility_reader::UtilityReader;
use super::utility_runs::UtilityRuns;
use crate::common::error::IntoDataFusion;
use crate::encoding::PartitionLoader;
use crate::encoding::spill_manager::FinishedSpillFile;
use crate::encoding::transactions::Transactions;
use crate::encoding::vocabulary::Vocabulary;

/// All baskets of an input, ordered by group.
pub struct BasketTable {
    /// The distinct item codes of each basket.
    pub(super) basket_items: FlatLists,
    /// Set if the table is a single group that is stored on disk. `basket_items` is then empty.
    pub(super) spilled: Option<SpilledData>,
    /// With the option `utility`, one value for each item of `basket_items`.
    pub utilities: Option<BasketUtilities>,
    pub transactions: Transactions,
    pub vocabulary: Vocabulary,
    pub(super) reservation: MemoryReservation,
}

/// The data of a table that is stored on disk.
pub(super) enum SpilledData {
    /// The baskets of the input.
    Baskets(SpilledBaskets),
    /// In a cluster task, the projected baskets of each range of the item order.
    Projections(ItemOrder, Vec<(Range<u32>, FinishedSpillFile)>),
    /// In a cluster task, the itemsets that an earlier stage mined.
    Itemsets(FinishedSpillFile),
}

impl BasketTable {
    /// Merges the `loaders` of all partitions, of which there must be at least one.
    pub fn new(
        loaders: Vec<BasketLoader>,
        needs_ids: bool,
        query_context: &QueryContext,
    ) -> Result<Self> {
        ItemEncoder::verify_partitions(loaders.iter().map(|loader| &loader.item_encoder))?;
        let loaded_size = loaders.iter().map(BasketLoader::memory_size).sum();
        let mut reservation = query_context.try_reserve(loaded_size).into_datafusion()?;
        check_item_count(loaders.iter().map(|loader| loader.runs.item_count()).sum())?;

        let mut transaction_loaders = Vec::new();
        let mut item_encoders = Vec::new();
        let mut partitions = Vec::new();
        let mut utility_readers = Vec::new();
        for loader in loaders {
            transaction_loaders.push(loader.transactions);
            item_encoders.push(loader.item_encoder);
            partitions.push(loader.runs);
            utility_readers.extend(loader.utility_reader);
        }
        let merges_ids = needs_ids || UtilityReader::may_report_ids(&utility_readers);

        let (transactions, vocabulary) = rayon::join(
            || Transactions::merge_partitions(transaction_loaders, merges_ids),
            || {
                let items = item_encoders.into_iter().map(ItemEncoder::into_items);
                Vocabulary::merge_partitions(&items.collect::<Result<Vec<_>>>()?, query_context)
            },
        );
        let (mut transactions, index_maps) = transactions?;
        let (vocabulary, code_maps) = vocabulary?;

        let partitions = partitions.into_iter().zip(index_maps).zip(code_maps);
        let partitions = partitions.map(|((runs, index_map), code_map)| PartitionRuns {
            runs,
            index_map,
            code_map: Some(code_map),
        });
        let partitions = partitions.collect();
        if utility_readers.is_empty() {
            return Self::from_runs(
                partitions,
                transactions,
                vocabulary,
                reservation,
                query_context,
            );
        }

        let chunks = remap_partitions(partitions, query_context).into_datafusion()?;
        let summands = utility_readers.into_iter().map(|reader| reader.summands).collect();
        let (basket_items, utilities) =
            UtilityRuns::new(chunks, summands, &transactions, &vocabulary, query_context)
                .into_datafusion()?
                .merge(&mut reservation)?;
        transactions.ids.take_if(|_| !needs_ids);
        let utilities = Some(utilities);
        let mut table =
            Self { basket_items, spilled: None, utilities, transactions, vocabulary, reservation };
        table.resize_reservation()?;
        Ok(table)
    }

    /// Sets the reservation to the size of the table.
    pub(super) fn resize_reservation(&mut self) -> Result<()> {
        let size = self.basket_items.memory_size()
            + self.utilities.as_ref().map_or(0, BasketUtilities::memory_size)
            + self.transactions.memory_size()
            + self.vocabulary.memory_size();
        self.reservation.try_resize(size).into_datafusion()
    }

    /// Builds the table from the runs of each partition. `reservation` covers `partitions`.
    pub(super) fn from_runs(
        partitions: Vec<PartitionRuns>,
        transactions: Transactions,
        vocabulary: Vocabulary,
        reservation: MemoryReservation,
        query_context: &QueryContext,
    ) -> Result<Self> {
        let basket_count = transactions.transaction_count;
        let chunks = remap_partitions(partitions, query_context).into_datafusion()?;
        let basket_items =
            gather_distinct_items(chunks, basket_count, vocabulary.len(), query_context)
                .into_datafusion()?;
        let mut table = Self {
            basket_items,
            spilled: None,
            utilities: None,
            transactions,
            vocabulary,
            reservation,
        };
        table.resize_reservation()?;
        Ok(table)
    }

    /// Creates a table of one group whose data is on disk.
    pub(super) fn from_spilled(
        spilled: SpilledData,
        transactions: Transactions,
        vocabulary: Vocabulary,
        query_context: &QueryContext,
    ) -> Result<Self> {
        let reservation = query_context.try_reserve(vocabulary.memory_size()).into_datafusion()?;
        Ok(Self {
            basket_items: FlatLists::default(),
            spilled: Some(spilled),
            utilities: None,
            transactions,
            vocabulary,
            reservation,
        })
    }

    /// Whether the baskets are in memory. If not, [`Self::all_baskets`] and [`Self::group_baskets`]
    /// are empty.
    pub fn is_in_memory(&self) -> bool {
        self.spilled.is_none()
    }

    pub fn all_baskets(&self) -> Baskets<'_> {
        Baskets::new(
            &self.basket_items,
            self.transactions.weights.as_deref(),
            self.vocabulary.len(),
        )
    }

    pub fn group_baskets(&self, group: usize) -> Baskets<'_> {
        self.all_baskets().slice_rows(self.transactions.groups.transaction_range(group))
    }

    /// Returns the baskets of `group` with their utilities, or `None` if the table has none.
    pub fn group_utility_baskets(&self, group: usize) -> Option<UtilityBaskets<'_>> {
        let utilities = self.utilities.as_ref()?;
        let Range { start, end } = self.transactions.groups.transaction_range(group);
        let offsets = &self.basket_items.offsets;
        Some(UtilityBaskets {
            baskets: self.group_baskets(group),
            values: utilities.slice_values(offsets[start] as usize..offsets[end] as usize),
            scale: utilities.scales[group].unit,
        })
    }

    /// Calls `consume` with consecutive chunks of the baskets of `group`, from memory or from disk.
    pub(super) fn scan_group(
        &self,
        group: usize,
        query_context: &QueryContext,
        consume: &mut dyn FnMut(Baskets) -> SearchResult,
    ) -> SearchResult {
        let consume =
            &mut |baskets: Baskets| query_context.check_cancelled().and_then(|()| consume(baskets));
        match &self.spilled {
            Some(SpilledData::Baskets(spilled_baskets)) => {
                spilled_baskets.as_basket_file(None).read_batches(consume)
            }
            _ => self.group_baskets(group).iter_chunks().try_for_each(consume),
        }
    }

    /// Calls `search` with the baskets of `group`, in memory or on disk. With a contrast, their
    /// weights are packed.
    pub fn with_source<R>(
        &self,
        group: usize,
        algorithm: ItemsetAlgorithm,
        search: impl FnOnce(ItemsetSource) -> R,
    ) -> R {
        let groups = &self.transactions.groups;
        let code_count = self.vocabulary.len();
        let search_storage = |storage: BasketStorage| {
            search(ItemsetSource { storage, algorithm, code_count, item_conflicts: None })
        };
        match &self.spilled {
            None => {
                let weights = groups.contrast_weights(group);
                search_storage(BasketStorage::Memory(
                    self.group_baskets(group).with_weights(weights.as_deref()),
                ))
            }
            Some(SpilledData::Baskets(spilled_baskets)) => {
                let packing = groups.contrast.as_ref().map(|contrast| contrast.get_packing(group));
                search_storage(BasketStorage::Disk(&spilled_baskets.as_basket_file(packing)))
            }
            Some(SpilledData::Projections(order, range_files)) => {
                let range_files = range_files
                    .iter()
                    .map(|(range, file)| (range.clone(), file as &dyn BasketFile));
                search_storage(BasketStorage::Projections(order, &range_files.collect::<Vec<_>>()))
            }
            Some(SpilledData::Itemsets(file)) => search_storage(BasketStorage::Itemsets(file)),
        }
    }
}
