//! Collects the most frequent itemsets of a search, whose minimum count is not known in advance.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use super::compact_itemsets::StoredItemsets;
use crate::itemset::{CollectedItemsets, ItemsetBatch};
use crate::search::{MemoryReservation, PatternSink, QueryContext, SearchResult};

/// The number of itemsets in a sorted batch. Rule generation skips whole batches.
const SORTED_BATCH_LEN: usize = if cfg!(test) { 8 } else { 512 };

/// The position of a collected itemset, ordered by descending count.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ItemsetPosition {
    count: Reverse<u64>,
    batch_index: u32,
    row: u32,
}

/// Calls `mine`, and raises `min_count` during the search so that fewer than `limit` itemsets of
/// two or more items reach it. Returns the itemsets that reach the final value, by descending
/// count.
pub fn collect_most_frequent(
    limit: usize,
    min_count: &AtomicU64,
    query_context: &QueryContext,
    mine: impl FnOnce(PatternSink<ItemsetBatch>) -> SearchResult,
) -> SearchResult<StoredItemsets> {
    let highest_counts = Mutex::new(HighestCounts {
        counts: BinaryHeap::new(),
        limit,
        reservation: query_context.new_reservation(),
    });
    let collected: CollectedItemsets =
        CollectedItemsets::try_collect(query_context, usize::MAX, |store_batch| {
            mine(&|batch| {
                let mut highest_counts =
                    highest_counts.lock().unwrap_or_else(PoisonError::into_inner);
                min_count.fetch_max(highest_counts.add_batch(&batch)?, Ordering::Relaxed);
                drop(highest_counts);
                store_batch(batch)
            })
        })?;
    drop(highest_counts);

    let _reservation =
        query_context.try_reserve(collected.itemset_count * size_of::<ItemsetPosition>())?;
    let min_count = min_count.load(Ordering::Relaxed);
    let mut positions = Vec::with_capacity(collected.itemset_count);
    for (batch, batch_index) in collected.batches.iter().zip(0..) {
        let rows = batch.counts.iter().zip(0..).filter(|&(&count, _)| count >= min_count);
        positions.extend(rows.map(|(&count, row)| ItemsetPosition {
            count: Reverse(count),
            batch_index,
            row,
        }));
    }
    positions.sort_unstable();

    StoredItemsets::try_collect(query_context, usize::MAX, |store_batch| {
        positions.chunks(SORTED_BATCH_LEN).try_for_each(|positions| {
            query_context.check_cancelled()?;
            let mut batch = ItemsetBatch::default();
            for ItemsetPosition { count, batch_index, row } in positions {
                let items = &collected.batches[*batch_index as usize].items[*row as usize];
                batch.push(items.iter().copied(), count.0);
            }
            store_batch(batch)
        })
    })
}

/// The `limit` highest counts among the itemsets of two or more items.
struct HighestCounts {
    counts: BinaryHeap<Reverse<u64>>,
    limit: usize,
    reservation: MemoryReservation,
}

impl HighestCounts {
    /// Adds the counts of `batch`. Returns the least count that fewer than `limit` itemsets reach.
    /// It excludes all ties, because they can be exponentially many.
    fn add_batch(&mut self, batch: &ItemsetBatch) -> SearchResult<u64> {
        for (_, count) in batch.iter().filter(|(items, _)| items.len() > 1) {
            if self.counts.len() < self.limit {
                self.counts.push(Reverse(count));
            } else if let Some(mut lowest) = self.counts.peek_mut().filter(|top| top.0 < count) {
                *lowest = Reverse(count);
            }
        }
        self.reservation.try_grow_to(self.counts.capacity() * size_of::<u64>())?;
        let lowest = self.counts.peek().filter(|_| self.counts.len() == self.limit);
        Ok(lowest.map_or(0, |lowest| lowest.0 + 1))
    }
}
