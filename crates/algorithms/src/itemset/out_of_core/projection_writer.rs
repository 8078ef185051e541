//! Writes the projected databases of all ranges in one parallel pass over a file.

use std::sync::{Mutex, PoisonError};

use super::basket_file::{BasketFile, BasketFileWriter, ScanWorkers};
use super::block::{BasketBlock, EncodedBlock};
use super::pair_filter::{BasketTrimmer, PairFilter};
use super::range_projector::{ProjectionBuffers, RangeProjector};
use crate::Item;
use crate::primitives::lock_ignoring_poison;
use crate::search::{QueryContext, SearchResult};

/// The bounds on the size in bytes at which the buffered baskets of a range are written.
const MIN_BLOCK_SIZE: usize = if cfg!(test) { 64 } else { 1 << 9 };
const MAX_BLOCK_SIZE: usize = if cfg!(test) { 1 << 10 } else { 1 << 17 };

/// Writes the projected database of each range of `projector` to a new file. With a `pair_filter`,
/// the prefix of the ranges must be empty.
pub(super) fn write_projections(
    file: &dyn BasketFile,
    projector: &RangeProjector,
    pair_filter: Option<&PairFilter>,
    query_context: &QueryContext,
) -> SearchResult<Vec<Box<dyn BasketFile>>> {
    let create_writer = |_| file.create_writer().map(Mutex::new);
    let writers = projector.ranges.iter().map(create_writer).collect::<SearchResult<Vec<_>>>()?;

    // The capacity of a buffer is up to twice its size. Half of the budget is for the trimmers.
    let buffer_count = writers.len() * query_context.thread_count;
    let block_size = query_context.compute_memory_budget() / (4 * buffer_count.max(1));
    let block_size = block_size.clamp(MIN_BLOCK_SIZE, MAX_BLOCK_SIZE);
    let code_count = projector.code_count();
    let trimmer_size = pair_filter.map_or(0, |_| code_count * size_of::<u64>());
    let create_worker = || ProjectionWorker {
        projection_buffers: ProjectionBuffers::default(),
        trimmer: pair_filter.map(|filter| BasketTrimmer::new(filter, code_count)),
        output: BufferedWriters {
            writers: &writers,
            blocks: writers.iter().map(|_| BasketBlock::default()).collect(),
            block_size,
        },
    };
    let worker_size = 2 * block_size * writers.len() + trimmer_size;
    let mut workers = ScanWorkers::new(query_context, worker_size, create_worker)?;

    workers.scan_file(file, |worker, baskets| {
        baskets.iter().try_for_each(|(items, weight)| {
            query_context.check_cancelled()?;
            worker.write_projections(projector, items, weight)
        })
    })?;
    query_context.for_each_parallel(&mut workers.states, |_, worker| worker.finish(projector))?;
    drop(workers);

    let into_writer =
        |writer: Mutex<_>| writer.into_inner().unwrap_or_else(PoisonError::into_inner);
    writers.into_iter().map(into_writer).map(BasketFileWriter::finish).collect()
}

/// The state of one thread of [`write_projections`].
struct ProjectionWorker<'a> {
    projection_buffers: ProjectionBuffers,
    trimmer: Option<BasketTrimmer<'a>>,
    output: BufferedWriters<'a>,
}

impl ProjectionWorker<'_> {
    /// Writes the basket `items` to each range that requires it.
    #[inline]
    fn write_projections(
        &mut self,
        projector: &RangeProjector,
        items: &[Item],
        weight: u64,
    ) -> SearchResult {
        projector.project_basket(items, &mut self.projection_buffers, |basket| {
            let range_index = basket.range_index;
            let items = match &mut self.trimmer {
                Some(trimmer) => trimmer.trim_basket(basket, weight),
                None => basket.items,
            };
            if items.is_empty() { Ok(()) } else { self.output.write(range_index, items, weight) }
        })
    }

    /// Writes a basket for each item that the trimmer has removed, and all buffered baskets.
    fn finish(&mut self, projector: &RangeProjector) -> SearchResult {
        if let Some(trimmer) = &self.trimmer {
            for (&weight, item) in trimmer.removed_weights.iter().zip(0..) {
                if let Some(range_index) = projector.find_range(item).filter(|_| weight > 0) {
                    self.output.write(range_index, &[item], weight)?;
                }
            }
        }
        (0..self.output.blocks.len()).try_for_each(|range_index| self.output.flush(range_index))
    }
}

/// Collects the baskets of one thread into blocks, for files that all threads share.
struct BufferedWriters<'a> {
    writers: &'a [Mutex<Box<dyn BasketFileWriter>>],
    blocks: Vec<BasketBlock>,
    block_size: usize,
}

impl BufferedWriters<'_> {
    #[inline]
    fn write(&mut self, range_index: usize, items: &[Item], weight: u64) -> SearchResult {
        let block = &mut self.blocks[range_index];
        block.push(items, weight);
        let size = size_of_val(&block.lists.values[..])
            + block.weights.len() * (size_of::<u32>() + size_of::<u64>());
        if size < self.block_size { Ok(()) } else { self.flush(range_index) }
    }

    #[cold]
    fn flush(&mut self, range_index: usize) -> SearchResult {
        let block = &mut self.blocks[range_index];
        if block.lists.is_empty() {
            return Ok(());
        }
        let encoded_block = EncodedBlock::new(block.as_baskets());
        block.clear();
        lock_ignoring_poison(&self.writers[range_index]).write_block(&encoded_block)
    }
}
