//! An append-only inverted index of itemsets for superset queries.

use hashbrown::HashMap;

use crate::itemset::classic::{ClassicContext, ItemRank};
use crate::primitives::bits::WordBitIter;
use crate::search::SearchResult;

/// Itemsets are numbered in insertion order, and tested in *blocks* of 64.
#[derive(Debug)]
pub struct SupersetIndex {
    len: usize,
    /// For each item, the blocks in which it occurs.
    block_ids: Vec<Vec<u32>>,
    /// For each item and each such block, the bit mask of the itemsets that contain the item.
    block_masks: Vec<HashMap<u32, u64>>,
}

impl SupersetIndex {
    /// Creates an empty index for items with ranks below `item_count`.
    pub fn new(item_count: usize) -> Self {
        Self {
            len: 0,
            block_ids: vec![Vec::new(); item_count],
            block_masks: vec![HashMap::new(); item_count],
        }
    }

    /// Appends the itemset `items`, whose index is the previous value of `len`.
    pub fn push(&mut self, items: &[ItemRank], context: &mut ClassicContext) -> SearchResult {
        context.record_work(16 * items.len())?;
        let block_id = (self.len / 64) as u32;
        for &item in items {
            let word = self.block_masks[item as usize].entry(block_id).or_default();
            if *word == 0 {
                context.reserve_retained(2 * size_of::<(u32, u32, u64)>())?;
                self.block_ids[item as usize].push(block_id);
            }
            *word |= 1 << (self.len % 64);
        }
        self.len += 1;
        Ok(())
    }

    /// Calls `visit` with the index of each superset of the sorted `items`, last block first, until
    /// `visit` returns `true`. Returns whether any call returned `true`.
    pub fn visit_supersets_until(
        &self,
        items: &[ItemRank],
        context: &mut ClassicContext,
        mut visit: impl FnMut(usize) -> bool,
    ) -> SearchResult<bool> {
        // The first item is the rarest.
        for block_id in self.block_ids[items[0] as usize].iter().rev() {
            context.record_work(64)?;
            let mask = items.iter().try_fold(u64::MAX, |mask, &item| {
                Some(mask & self.block_masks[item as usize].get(block_id)?)
                    .filter(|&word| word != 0)
            });
            if WordBitIter(mask.unwrap_or(0)).any(|bit| visit(*block_id as usize * 64 + bit)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
