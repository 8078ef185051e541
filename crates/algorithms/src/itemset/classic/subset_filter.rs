//! The test of the level-wise algorithms that all subsets of a candidate are frequent.

use super::{ClassicContext, ItemRank};
use crate::search::{MemoryReservation, SearchResult};

/// The filter doubles before it has more itemsets in a word, which keeps false positives below 1%.
const MAX_ITEMSETS_PER_WORD: usize = if cfg!(test) { 8 } else { 4 };

/// A Bloom filter of frequent itemsets. A false positive only lets an infrequent candidate be
/// counted, and the filter fits in a cache that the itemsets would not.
///
/// The hash of an itemset is the sum of the hashes of its items, so the hash of each subset takes
/// one subtraction.
pub struct SubsetFilter {
    /// The length is a power of two. All bits of an itemset are in one word.
    words: Vec<u64>,
    /// The hash of each itemset, from which `words` is rebuilt when it grows.
    hashes: Vec<u64>,
    reservation: MemoryReservation,
}

impl SubsetFilter {
    pub fn new(context: &ClassicContext) -> Self {
        let reservation = context.query_context().new_reservation();
        Self { words: vec![0], hashes: Vec::new(), reservation }
    }

    /// Adds the frequent itemset whose [`hash_itemset`] is `hash`.
    pub fn insert(&mut self, hash: u64) -> SearchResult {
        let mut start = self.hashes.len();
        self.hashes.push(hash);
        if self.hashes.len() > MAX_ITEMSETS_PER_WORD * self.words.len() {
            let word_count = 2 * self.words.len();
            self.reservation
                .try_grow_to((word_count + self.hashes.capacity()) * size_of::<u64>())?;
            self.words = vec![0; word_count];
            start = 0;
        }
        for &hash in &self.hashes[start..] {
            let word_index = self.get_word_index(hash);
            self.words[word_index] |= compute_mask(hash);
        }
        Ok(())
    }

    /// Whether the itemset with `hash` may be frequent without each one of `removed_items`.
    #[inline]
    pub fn contains_subsets(&self, hash: u64, removed_items: &[ItemRank]) -> bool {
        removed_items.iter().all(|&item| {
            let subset_hash = hash.wrapping_sub(hash_item(item));
            compute_mask(subset_hash) & !self.words[self.get_word_index(subset_hash)] == 0
        })
    }

    #[inline]
    fn get_word_index(&self, hash: u64) -> usize {
        hash as usize & (self.words.len() - 1)
    }
}

/// The three bits of the itemset with `hash` in its word.
#[inline]
fn compute_mask(hash: u64) -> u64 {
    1 << (hash >> 58) | 1 << (hash >> 52 & 63) | 1 << (hash >> 46 & 63)
}

/// The hash of `items`, which is independent of their order.
#[inline]
pub fn hash_itemset(items: &[ItemRank]) -> u64 {
    items.iter().copied().fold(0, extend_hash)
}

/// The hash of the itemset with `hash`, extended by `item`.
#[inline]
pub fn extend_hash(hash: u64, item: ItemRank) -> u64 {
    hash.wrapping_add(hash_item(item))
}

#[inline]
fn hash_item(item: ItemRank) -> u64 {
    let product = (u64::from(item) + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let product = (product ^ product >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    product ^ product >> 32
}
