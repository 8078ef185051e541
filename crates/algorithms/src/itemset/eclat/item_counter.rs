//! Counts the items of baskets that are stored as item lists.

use super::basket_projector::BasketProjector;
use super::node::{Branch, BranchStatus, EclatNode, ExtensionItem};
use crate::itemset::{Baskets, ItemsetKind};
use crate::search::{QueryContext, SearchResult};

/// The number of counts that are skipped together if none of them reaches the minimum count.
const SCAN_CHUNK_LEN: usize = 16;

/// Reusable tables indexed by item. `counts` and `positions` are all zero between calls.
#[derive(Debug, Default)]
pub struct ItemCounter {
    counts: Vec<u64>,
    /// The position of each item in the child's extensions plus one, or zero if it is not among
    /// them.
    positions: Vec<u32>,
    /// A buffer for the items that reach `min_count`.
    frequent_items: Vec<u32>,
}

impl ItemCounter {
    /// The total size of one element of each table.
    pub const BYTES_PER_ITEM: usize = size_of::<u64>() + 2 * size_of::<u32>();

    /// Calls `consume(item, count)` for each item whose count in `baskets` reaches `min_count`.
    #[inline(always)]
    pub fn count_frequent_items(
        &mut self,
        baskets: Baskets,
        min_count: u64,
        query_context: &QueryContext,
        mut consume: impl FnMut(u32, u64),
    ) -> SearchResult {
        if self.counts.len() < baskets.code_count {
            self.counts.resize(baskets.code_count, 0);
            self.positions.resize(baskets.code_count, 0);
            self.frequent_items.resize(baskets.code_count + 1, 0);
        }

        let counts = &mut self.counts[..baskets.code_count];
        let values = baskets.values();
        for chunk in baskets.iter_chunks() {
            query_context.check_cancelled()?;
            match chunk.weights() {
                None => increment_counts(chunk.values(), counts),
                Some(_) => chunk.add_item_counts(counts),
            }
        }

        // Iterate over the item codes or over the occurrences, whichever is cheaper.
        let frequent_items = &mut self.frequent_items[..];
        let mut frequent_count = 0;
        if counts.len() <= 4 * values.len() {
            let chunks = counts.chunks(SCAN_CHUNK_LEN).zip((0..).step_by(SCAN_CHUNK_LEN));
            for (chunk, first_item) in chunks.filter(|(chunk, _)| has_frequent(chunk, min_count)) {
                for (&count, item) in chunk.iter().zip(first_item..) {
                    frequent_items[frequent_count] = item;
                    frequent_count += usize::from(count >= min_count);
                }
            }
            frequent_items[..frequent_count]
                .iter()
                .for_each(|&item| consume(item, counts[item as usize]));
            counts.fill(0);
        } else {
            for &item in values {
                let count = std::mem::take(&mut counts[item as usize]);
                if count >= min_count {
                    consume(item, count);
                }
            }
        }
        Ok(())
    }

    /// Counts the `baskets` of `branch` into `child`. Their items are positions in
    /// `branch.node.extensions`.
    #[inline(never)]
    pub fn count_branch(
        &mut self,
        baskets: Baskets,
        branch: Branch,
        child: &mut EclatNode,
        query_context: &QueryContext,
    ) -> SearchResult<BranchStatus> {
        let Branch { node, position, kind, min_count, can_prune_subsumed } = branch;
        let mut status = BranchStatus::Open;
        self.count_frequent_items(baskets, min_count, query_context, |column, count| {
            let extension =
                ExtensionItem { count, item: node.extensions[column as usize].item, column };
            if column as usize > position {
                child.extensions.push(extension);
            } else if kind != ItemsetKind::Frequent && (column as usize) < position {
                if can_prune_subsumed && count == node.extensions[position].count {
                    status = BranchStatus::Subsumed;
                }
                // Insert the excluded item before the candidates.
                let last_position = child.extensions.len();
                child.extensions.push(extension);
                child.extensions.swap(child.first_candidate, last_position);
                child.first_candidate += 1;
            }
        })?;
        Ok(status)
    }

    /// Calls `callback` with a projector onto the extensions of `child`.
    #[inline(always)]
    pub fn with_projector<R>(
        &mut self,
        child: &EclatNode,
        kind: ItemsetKind,
        callback: impl FnOnce(BasketProjector) -> R,
    ) -> R {
        for (extension, position) in child.extensions.iter().zip(1..) {
            self.positions[extension.column as usize] = position;
        }
        let result = callback(BasketProjector {
            positions: &self.positions,
            first_candidate: child.first_candidate as u32,
            kind,
        });
        child.extensions.iter().for_each(|extension| self.positions[extension.column as usize] = 0);
        result
    }
}

/// Increments `counts[item]` for each of `items`. Loading several items before the first store is
/// more than twice as fast, because the processor does not move a load before such a store.
#[inline(always)]
fn increment_counts(items: &[u32], counts: &mut [u64]) {
    let (batches, remainder) = items.as_chunks::<8>();
    for batch in batches {
        let items = batch.map(|item| item as usize);
        assert!(items.iter().all(|&item| item < counts.len()), "an item code exceeds code_count");
        items.iter().for_each(|&item| counts[item] += 1);
    }
    remainder.iter().for_each(|&item| counts[item as usize] += 1);
}

/// Whether any of `counts` reaches `min_count`. Tests the signs of the differences, which every
/// instruction set can vectorize, unlike a 64-bit comparison. Counts fit in an `i64`.
#[inline(always)]
fn has_frequent(counts: &[u64], min_count: u64) -> bool {
    let signs = counts.iter().fold(u64::MAX, |signs, count| signs & count.wrapping_sub(min_count));
    signs.cast_signed() >= 0
}
