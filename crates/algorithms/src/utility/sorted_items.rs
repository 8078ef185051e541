//! Writes itemsets that are bitmaps over one sorted list of items, so that none needs sorting.

use fearless_simd::prelude::*;
use fearless_simd::{mask32x8, u32x8};

use crate::Item;
use crate::itemset::ItemOutputMap;
use crate::primitives::FlatLists;

/// The number of items that one SIMD instruction writes.
const CHUNK_LEN: usize = 8;

/// The number of items in one word of a bitmap.
pub const WORD_LEN: usize = u64::BITS as usize;

/// The prefix and the live items of a node, in ascending order.
#[derive(Default)]
pub struct SortedItems {
    /// The live items followed by the prefix.
    items: Vec<Item>,
    /// The index of each of `items` in `output_values` and in `bitmap`.
    positions: Vec<u32>,
    output_values: Vec<[u32; CHUNK_LEN]>,
    /// The current itemset.
    bitmap: Vec<u64>,
    /// Chunks are written here, because they overlap the next itemset.
    buffer: Vec<u32>,
}

impl SortedItems {
    /// Sorts `prefix` and `live_items`, and makes `prefix` the current itemset.
    #[inline(always)]
    pub fn set_items(&mut self, prefix: &[Item], live_items: &[Item], output_map: ItemOutputMap) {
        let item_count = live_items.len() + prefix.len();
        self.items.clear();
        self.items.extend_from_slice(live_items);
        self.items.extend_from_slice(prefix);
        self.positions.clear();
        if item_count <= WORD_LEN {
            self.count_lesser_items()
        } else {
            self.sort_positions()
        }

        self.output_values.resize(item_count.div_ceil(CHUNK_LEN), [0; CHUNK_LEN]);
        let output_values = self.output_values.as_flattened_mut();
        for (&item, &position) in self.items[..item_count].iter().zip(&self.positions) {
            output_values[position as usize] = output_map.get_output_value(item);
        }
        self.bitmap.clear();
        self.bitmap.resize(item_count.div_ceil(WORD_LEN).max(1), 0);
        (live_items.len()..item_count).for_each(|index| self.set_bit(self.positions[index], true));
    }

    /// Computes `positions` in quadratic time but without branches, which is faster for few items.
    #[inline(always)]
    fn count_lesser_items(&mut self) {
        let item_count = self.items.len();
        self.items.resize(item_count.next_multiple_of(CHUNK_LEN), Item::MAX);
        for chunk in self.items.as_chunks::<CHUNK_LEN>().0 {
            let mut positions = [0; CHUNK_LEN];
            for &other in &self.items[..item_count] {
                for (position, &item) in positions.iter_mut().zip(chunk) {
                    *position += u32::from(other < item);
                }
            }
            self.positions.extend_from_slice(&positions);
        }
    }

    fn sort_positions(&mut self) {
        let mut indices: Vec<usize> = (0..self.items.len()).collect();
        indices.sort_unstable_by_key(|&index| self.items[index]);
        self.positions.resize(indices.len(), 0);
        indices.into_iter().zip(0..).for_each(|(index, position)| self.positions[index] = position);
    }

    /// The bit of the live item at `index`.
    #[inline(always)]
    pub fn get_position(&self, index: usize) -> u32 {
        self.positions[index]
    }

    #[inline(always)]
    pub fn set_bit(&mut self, position: u32, is_set: bool) {
        let word = &mut self.bitmap[position as usize / WORD_LEN];
        let shift = position as usize % WORD_LEN;
        *word = (*word & !(1 << shift)) | (u64::from(is_set) << shift);
    }

    #[inline(always)]
    pub fn invert_bit(&mut self, position: u32) {
        self.bitmap[position as usize / WORD_LEN] ^= 1 << (position as usize % WORD_LEN);
    }

    #[inline(always)]
    pub fn bitmap(&self) -> &[u64] {
        &self.bitmap
    }

    /// The output value of each bit.
    pub fn output_values(&self) -> &[u32] {
        self.output_values.as_flattened()
    }

    /// An upper bound on the length of an itemset.
    #[inline(always)]
    pub fn max_length(&self) -> usize {
        self.output_values.len() * CHUNK_LEN
    }

    /// Appends one itemset for each of `first_words`, which replaces the first word of the bitmap.
    #[inline(always)]
    pub fn write_itemsets<S: Simd>(
        &mut self,
        simd: S,
        first_words: impl ExactSizeIterator<Item = u64>,
        lists: &mut FlatLists,
    ) {
        let capacity = first_words.len() * self.max_length();
        if self.buffer.len() < capacity {
            self.buffer.resize(capacity, 0);
        }
        let buffer = &mut self.buffer[..];
        let chunks = &self.output_values[..];
        let (first_chunks, other_chunks) = chunks.split_at(chunks.len().min(WORD_LEN / CHUNK_LEN));

        let list_count = lists.offsets.len();
        lists.offsets.resize(list_count + first_words.len(), 0);
        let mut len = 0;
        for (first_word, end) in first_words.zip(&mut lists.offsets[list_count..]) {
            len = compress_chunks(simd, first_chunks, first_word, buffer, len);
            if !other_chunks.is_empty() {
                for (chunks, &word) in
                    other_chunks.chunks(WORD_LEN / CHUNK_LEN).zip(&self.bitmap[1..])
                {
                    len = compress_chunks(simd, chunks, word, buffer, len);
                }
            }
            *end = (lists.values.len() + len) as u32;
        }
        lists.values.extend_from_slice(&buffer[..len]);
    }
}

/// Writes the elements of `chunks` whose `bits` are set to `buffer[len..]`, and returns their end.
#[inline(always)]
fn compress_chunks<S: Simd>(
    simd: S,
    chunks: &[[u32; CHUNK_LEN]],
    mut bits: u64,
    buffer: &mut [u32],
    mut len: usize,
) -> usize {
    for chunk in chunks {
        let selected =
            u32x8::load_array_ref(simd, chunk).compress(mask32x8::from_bitmask(simd, bits));
        selected.store_slice(&mut buffer[len..len + CHUNK_LEN]);
        len += (bits as u8).count_ones() as usize;
        bits >>= CHUNK_LEN;
    }
    len
}
