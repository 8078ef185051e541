//! Converts runs to one list of items per basket.
//!
//! A counting sort by basket would have two cache misses for each run of a table in random order.
//! The baskets are therefore divided into *buckets* of consecutive indices, whose items fit in the
//! cache, and the sort has two parallel passes:
//!
//! 1. Each chunk of runs is sorted by bucket.
//! 2. The runs of each bucket are read from all chunks, and sorted by basket.

use std::ops::Range;

use datafusion_mining_algorithms::primitives::FlatLists;
use datafusion_mining_algorithms::search::{QueryContext, SearchResult};
use rayon::prelude::*;

use super::buckets::{Buckets, SortedChunk};
use super::deduplicate::{ItemDeduplicator, remap_and_deduplicate};
use super::runs::RunChunk;

/// Concatenates the runs of each basket, and removes `NO_CODE` and duplicates. The caller has
/// reserved the memory of `chunks`, and must reserve that of the result afterwards.
pub(super) fn gather_distinct_items(
    mut chunks: Vec<RunChunk>,
    basket_count: usize,
    code_count: usize,
    query_context: &QueryContext,
) -> SearchResult<FlatLists> {
    let Some(mut lists) = take_ordered_runs(&mut chunks, basket_count) else {
        return gather_runs(chunks, basket_count, Some(code_count), query_context);
    };
    remap_and_deduplicate(&mut lists, |item| item, code_count, query_context)?;
    Ok(lists)
}

/// Removes and returns the runs of `chunks` if they need no sort: one run per basket, in order.
pub(super) fn take_ordered_runs(
    chunks: &mut Vec<RunChunk>,
    basket_count: usize,
) -> Option<FlatLists> {
    let [chunk] = &chunks[..] else { return None };
    let is_ordered = chunk.basket_indices.iter().copied().eq(0..basket_count as u32);
    is_ordered.then(|| chunks.remove(0).into_lists().1)
}

/// Concatenates the runs of each basket. If `code_count` is given, also removes `NO_CODE` and
/// duplicates while a bucket is cached.
pub(super) fn gather_runs(
    chunks: Vec<RunChunk>,
    basket_count: usize,
    code_count: Option<usize>,
    query_context: &QueryContext,
) -> SearchResult<FlatLists> {
    let item_count: usize = chunks.iter().map(|chunk| chunk.items.len()).sum();
    let buckets = Buckets::new(basket_count, item_count);
    let task_count = query_context.thread_count.clamp(1, buckets.count.max(1));
    let growth: usize =
        chunks.iter().map(|chunk| SortedChunk::estimate_growth(chunk, buckets)).sum();
    let _reservation = query_context.try_reserve(
        growth
            + (item_count + basket_count + task_count * code_count.unwrap_or(0)) * size_of::<u32>(),
    )?;

    let sort_chunk =
        |chunk| query_context.check_cancelled().map(|()| SortedChunk::new(chunk, buckets));
    let chunks: Vec<_> = match task_count {
        1 => chunks.into_iter().map(sort_chunk).collect::<SearchResult<_>>()?,
        _ => chunks.into_par_iter().map(sort_chunk).collect::<SearchResult<_>>()?,
    };

    let mut lists = FlatLists { values: vec![0; item_count], offsets: vec![0; basket_count + 1] };
    let mut tasks = create_tasks(&chunks, buckets, task_count, &mut lists);
    query_context.for_each_parallel(&mut tasks, |_, task| {
        task.gather_buckets(&chunks, buckets, code_count, query_context)
    })?;

    // Close the gap that the removed items leave after the output of each task.
    let mut filled_ranges = Vec::new();
    let mut source_start = 0;
    let mut length = 0;
    for task in tasks {
        task.end_offsets.iter_mut().for_each(|end| *end += length as u32);
        filled_ranges.push(source_start..source_start + task.length);
        source_start += task.values.len();
        length += task.length;
    }
    let mut destination = 0;
    for source in filled_ranges {
        if source.start != destination {
            lists.values.copy_within(source.clone(), destination);
        }
        destination += source.len();
    }
    lists.values.truncate(length);
    Ok(lists)
}

/// The part of the second pass that one thread executes.
struct GatherTask<'a> {
    bucket_range: Range<usize>,
    /// Has room for all items of the buckets, including duplicates.
    values: &'a mut [u32],
    /// The end of each basket in `values`.
    end_offsets: &'a mut [u32],
    /// The number of `values` that are filled.
    length: usize,
}

/// Divides `lists` among at most `task_count` tasks with about the same number of items.
fn create_tasks<'a>(
    chunks: &[SortedChunk],
    buckets: Buckets,
    task_count: usize,
    lists: &'a mut FlatLists,
) -> Vec<GatherTask<'a>> {
    let mut values = &mut lists.values[..];
    let mut end_offsets = &mut lists.offsets[1..];
    let mut tasks = Vec::new();
    let mut start = 0;
    while start < buckets.count {
        let mut end = buckets.count;
        let mut item_count = values.len();
        if tasks.len() + 1 < task_count {
            let min_item_count = (values.len() / (task_count - tasks.len())).max(1);
            end = start;
            item_count = 0;
            while end < buckets.count && item_count < min_item_count {
                item_count += chunks.iter().map(|chunk| chunk.count_items(end)).sum::<usize>();
                end += 1;
            }
        }
        let basket_count = end_offsets.len().min((end - start) * buckets.get_width());
        tasks.push(GatherTask {
            bucket_range: start..end,
            values: values.split_off_mut(..item_count).unwrap_or_default(),
            end_offsets: end_offsets.split_off_mut(..basket_count).unwrap_or_default(),
            length: 0,
        });
        start = end;
    }
    tasks
}

impl GatherTask<'_> {
    fn gather_buckets(
        &mut self,
        chunks: &[SortedChunk],
        buckets: Buckets,
        code_count: Option<usize>,
        query_context: &QueryContext,
    ) -> SearchResult {
        let values = &mut *self.values;
        let mut deduplicator = code_count.map(ItemDeduplicator::new);
        let bucket_offsets = self.end_offsets.chunks_mut(buckets.get_width());
        for (bucket, cursors) in self.bucket_range.clone().zip(bucket_offsets) {
            for chunk in chunks {
                chunk.for_each_run(bucket, |basket, items| cursors[basket] += items.len() as u32);
            }
            // Each cursor advances from the start of its basket to the end.
            let mut start = self.length as u32;
            for cursor in &mut *cursors {
                start += std::mem::replace(cursor, start);
            }
            for chunk in chunks {
                query_context.check_cancelled()?;
                chunk.for_each_run(bucket, |basket, items| {
                    values[cursors[basket] as usize..][..items.len()].copy_from_slice(items);
                    cursors[basket] += items.len() as u32;
                });
            }
            self.length = match &mut deduplicator {
                Some(deduplicator) => {
                    deduplicator.compact(values, self.length, cursors, query_context)?
                }
                None => start as usize,
            };
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::encoding::NO_CODE;
    use crate::encoding::baskets::runs::BasketRuns;

    #[test]
    fn gathered_baskets_have_their_distinct_items_on_any_thread_count() {
        const BASKET_COUNT: u32 = 20_000;
        const CODE_COUNT: u32 = 60;
        let mut rng = fastrand::Rng::with_seed(1);
        for thread_count in [1, 3] {
            let mut runs = BasketRuns::default();
            let mut expected = vec![0u64; BASKET_COUNT as usize];
            // Each length of runs fills a chunk. The last baskets are empty.
            for batch_index in 0..36 {
                let run_length = if batch_index < 18 { 5 } else { 1 };
                let baskets = (0..8000 / run_length).map(|_| rng.u32(..BASKET_COUNT - 10));
                let baskets: Vec<_> =
                    baskets.flat_map(|basket| std::iter::repeat_n(basket, run_length)).collect();
                let mut items = Vec::new();
                for &basket in &baskets {
                    let item = rng.u32(..=CODE_COUNT);
                    items.push(if item == CODE_COUNT { NO_CODE } else { item });
                    expected[basket as usize] |= u64::from(item < CODE_COUNT) << item;
                }
                runs.append_rows(&baskets, &items, None).unwrap();
            }

            let chunks = runs.into_chunks();
            assert!(chunks[0].offsets.is_some() && chunks[1].offsets.is_none());
            let mut query_context = QueryContext::default();
            query_context.thread_count = thread_count;
            let lists =
                gather_distinct_items(chunks, expected.len(), CODE_COUNT as usize, &query_context);
            let to_bitset = |items: &[u32]| items.iter().map(|item| 1 << item).sum();
            assert_eq!(lists.unwrap().iter().map(to_bitset).collect::<Vec<u64>>(), expected);
        }
    }
}
