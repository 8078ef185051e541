//! An additive hash of itemsets.
//!
//! The key of an itemset is the sum of its item hashes, so the key of one side of a rule is the
//! itemset's key minus the key of the other side.

use crate::Item;
use crate::primitives::FlatLists;

/// Returns a 64-bit hash of `item`.
#[inline(always)]
pub fn hash_item(item: Item) -> u64 {
    let mixed = (u64::from(item) + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mixed = (mixed ^ (mixed >> 31)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    mixed ^ (mixed >> 29)
}

/// Returns the key of an itemset: the wrapping sum of the hashes of its `items`.
#[inline(always)]
pub fn hash_itemset(items: &[Item]) -> u64 {
    items.iter().fold(0, |key, &item| key.wrapping_add(hash_item(item)))
}

/// The result of [`hash_item`] for each item code. A lookup is faster than the hash function.
#[derive(Debug)]
pub struct ItemKeys(Vec<u64>);

impl ItemKeys {
    pub const BYTES_PER_ITEM: usize = size_of::<u64>();

    pub fn new(code_count: usize) -> Self {
        Self((0..code_count as Item).map(hash_item).collect())
    }

    #[inline(always)]
    pub fn get_key(&self, item: Item) -> u64 {
        self.0[item as usize]
    }

    #[inline(always)]
    pub fn compute_key(&self, items: &[Item]) -> u64 {
        items.iter().fold(0, |key, &item| key.wrapping_add(self.get_key(item)))
    }

    /// Returns the key of each of `lists`.
    pub fn compute_keys(&self, lists: &FlatLists) -> Vec<u64> {
        // Differences of prefix sums avoid a mispredicted branch at the end of each list.
        let mut sum = 0u64;
        let mut prefix_sums = Vec::with_capacity(lists.values.len() + 1);
        prefix_sums.push(sum);
        prefix_sums.extend(lists.values.iter().map(move |&item| {
            sum = sum.wrapping_add(self.get_key(item));
            sum
        }));
        let subtract_sums = |bounds: &[u32]| {
            prefix_sums[bounds[1] as usize].wrapping_sub(prefix_sums[bounds[0] as usize])
        };
        lists.offsets.windows(2).map(subtract_sums).collect()
    }
}
