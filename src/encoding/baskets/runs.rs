//! The intermediate form of loaded baskets: their rows in input order.
//!
//! A *run* is a sequence of adjacent rows of one basket. A basket can have several runs, and in a
//! table in random order nearly every row is a run. Such rows are stored in small chunks, which
//! `gather` can sort in the cache. Clustered rows stay in one chunk, which needs no sort if they are
//! in the final order.

use datafusion::common::{Result, exec_err};
use datafusion_mining_algorithms::primitives::FlatLists;
use datafusion_mining_algorithms::search::{QueryContext, SearchResult};
use rayon::prelude::*;

use crate::encoding::NO_CODE;
use crate::encoding::index_maps::remap_indices;

/// The number of items at which a chunk is closed, unless its rows are clustered.
const CHUNK_ITEM_COUNT: usize = 1 << 17;

/// Returns an error if `item_count` exceeds the capacity of a `FlatLists`.
pub(super) fn check_item_count(item_count: usize) -> Result<()> {
    const MAX_ITEM_COUNT: usize = FlatLists::<u32>::MAX_VALUES;
    if item_count >= MAX_ITEM_COUNT {
        return exec_err!(
            "the baskets must have fewer than {MAX_ITEM_COUNT} items in total, but have at least \
             {item_count}; filter or sample the input"
        );
    }
    Ok(())
}

/// Consecutive runs of one partition.
#[derive(Default)]
pub(super) struct RunChunk {
    /// The index of the basket of each run.
    pub basket_indices: Vec<u32>,
    pub items: Vec<u32>,
    /// The start of each run in `items`, followed by the end of the last run. `None` if each item
    /// is a separate run.
    pub offsets: Option<Vec<u32>>,
}

impl RunChunk {
    /// Returns the basket index and the items of each run.
    pub fn into_lists(self) -> (Vec<u32>, FlatLists) {
        let offsets = self.offsets.unwrap_or_else(|| (0..=self.items.len() as u32).collect());
        (self.basket_indices, FlatLists { values: self.items, offsets })
    }

    pub fn memory_size(&self) -> usize {
        let offset_count = self.offsets.as_ref().map_or(0, Vec::capacity);
        (self.basket_indices.capacity() + self.items.capacity() + offset_count) * size_of::<u32>()
    }

    /// Appends the runs of rows with the given basket indices and end offsets in `items`.
    fn append_runs(&mut self, basket_indices: &[u32], end_offsets: impl Iterator<Item = u32>) {
        let Some(offsets) = &mut self.offsets else {
            return self.basket_indices.extend_from_slice(basket_indices);
        };
        let mut run_count = self.basket_indices.len();
        let mut last_basket = self.basket_indices.last().copied().unwrap_or(NO_CODE);
        self.basket_indices.resize(run_count + basket_indices.len(), 0);
        offsets.resize(run_count + basket_indices.len() + 1, 0);
        // Branch-free: a row of the same basket as the previous row overwrites the end of its run.
        for (&basket, end) in basket_indices.iter().zip(end_offsets) {
            run_count += usize::from(std::mem::replace(&mut last_basket, basket) != basket);
            self.basket_indices[run_count - 1] = basket;
            offsets[run_count] = end;
        }
        self.basket_indices.truncate(run_count);
        offsets.truncate(run_count + 1);
    }
}

/// The runs of one partition.
#[derive(Default)]
pub(super) struct BasketRuns {
    closed_chunks: Vec<RunChunk>,
    /// The total memory size of `closed_chunks`.
    closed_size: usize,
    open_chunk: RunChunk,
    item_count: usize,
}

impl BasketRuns {
    pub fn item_count(&self) -> usize {
        self.item_count
    }

    pub fn memory_size(&self) -> usize {
        self.closed_size + self.open_chunk.memory_size()
    }

    /// Appends rows with the given `basket_indices`. `end_offsets` has the end of each row in
    /// `items`, and is `None` if each row has one item.
    pub fn append_rows(
        &mut self,
        basket_indices: &[u32],
        items: &[u32],
        end_offsets: Option<&[u32]>,
    ) -> Result<()> {
        self.item_count += items.len();
        check_item_count(self.item_count)?;
        let needs_offsets = end_offsets.is_some() || is_clustered(basket_indices);
        let is_full = self.open_chunk.items.len() >= CHUNK_ITEM_COUNT;
        let must_close = match self.open_chunk.offsets {
            Some(_) => is_full && !needs_offsets,
            None => is_full || end_offsets.is_some(),
        };
        if must_close {
            self.close_chunk();
        }

        let chunk = &mut self.open_chunk;
        if chunk.basket_indices.is_empty() {
            chunk.offsets = needs_offsets.then(|| vec![0]);
        }
        let start = chunk.items.len() as u32;
        chunk.items.extend_from_slice(items);
        match end_offsets {
            Some(ends) => chunk.append_runs(basket_indices, ends.iter().map(|end| start + end)),
            None => chunk.append_runs(basket_indices, start + 1..),
        }
        Ok(())
    }

    fn close_chunk(&mut self) {
        let chunk = std::mem::take(&mut self.open_chunk);
        if !chunk.basket_indices.is_empty() {
            self.closed_size += chunk.memory_size();
            self.closed_chunks.push(chunk);
        }
    }

    /// Returns the chunks in input order.
    pub fn into_chunks(mut self) -> Vec<RunChunk> {
        self.close_chunk();
        self.closed_chunks
    }
}

/// Whether the runs of `basket_indices` are long enough that offsets save memory.
fn is_clustered(basket_indices: &[u32]) -> bool {
    let repeat_count = basket_indices.windows(2).filter(|pair| pair[0] == pair[1]).count();
    2 * repeat_count > basket_indices.len()
}

/// The runs of one partition, with the maps from its local indices and codes to final ones.
pub(super) struct PartitionRuns {
    pub runs: BasketRuns,
    pub index_map: Vec<u32>,
    /// `None` if the item codes are already final.
    pub code_map: Option<Vec<u32>>,
}

impl PartitionRuns {
    /// Returns the chunks, with final basket indices and item codes.
    fn into_remapped_chunks(self, query_context: &QueryContext) -> SearchResult<Vec<RunChunk>> {
        let Self { runs, index_map, code_map } = self;
        let is_identity = index_map.iter().copied().eq(0..index_map.len() as u32);
        let mut chunks = runs.into_chunks();
        query_context.for_each_parallel(&mut chunks, |_, chunk| {
            if !is_identity {
                remap_indices(&mut chunk.basket_indices, &index_map);
            }
            if let Some(code_map) = &code_map {
                remap_indices(&mut chunk.items, code_map);
            }
            Ok(())
        })?;
        Ok(chunks)
    }
}

/// Returns the chunks of all `partitions` in order, with final basket indices and item codes.
pub(super) fn remap_partitions(
    partitions: Vec<PartitionRuns>,
    query_context: &QueryContext,
) -> SearchResult<Vec<RunChunk>> {
    let partitions =
        partitions.into_par_iter().map(|runs| runs.into_remapped_chunks(query_context));
    Ok(partitions.collect::<SearchResult<Vec<_>>>()?.into_iter().flatten().collect())
}
