//! Repacks the rows and columns of a vertical bitmap that a node still uses into a smaller bitmap.
//!
//! The columns are transposed into rows in blocks of 64 by 64 bits, duplicate rows are merged into
//! one weighted row, and the result is transposed back. Rows can also be loaded from item lists.

use std::ops::Range;

use fearless_simd::Simd;

use super::basket_projector::{BasketProjector, BitRow};
use super::bit_block::{BitBlock, transpose_bit_matrices};
use super::node::EclatNode;
use super::vertical_bitmap::VerticalBitmap;
use super::weighted_bit_layout::WeightedBitLayout;
use crate::itemset::{Baskets, ItemsetKind};
use crate::search::{QueryContext, SearchResult};

/// The cost of repacking `node`, as the number of blocks that counting would read in the same time.
#[inline(always)]
pub fn estimate_cost(bitmap: &VerticalBitmap, node: &EclatNode) -> u64 {
    (bitmap.blocks_per_column * (node.extensions.len().div_ceil(64) * 1000 + 2000) + 1000) as u64
}

/// An upper bound in bytes on `row_count` rows and the bitmap that is built from them.
#[inline(always)]
pub fn estimate_memory_size(row_count: usize, column_count: usize) -> usize {
    row_count * (2 * column_count.div_ceil(64) + 4) * size_of::<u64>()
}

/// Whether to repack `node` before its branch at `position`. True once `blocks_read` by the
/// finished branches, plus the minimum that the remaining branches will read, exceeds
/// `estimate_cost`. The repacking time is then bounded by about the search time without repacking.
#[inline(always)]
pub fn should_repack(
    bitmap: &VerticalBitmap,
    node: &EclatNode,
    position: usize,
    blocks_read: u64,
) -> bool {
    let remaining_branch_count = position + 1 - node.first_candidate;
    let mean_read_count = node.extensions.len() - (position + node.first_candidate) / 2;
    let remaining_intersection_count = remaining_branch_count * mean_read_count;
    bitmap.blocks_per_column > 1
        && !node.is_repacked
        && blocks_read + bitmap.estimate_blocks_read(remaining_intersection_count) as u64
            > estimate_cost(bitmap, node)
}

/// Reusable buffers for repacking. `words` has one row for each basket, with one bit for each
/// extension.
#[derive(Debug, Default)]
pub struct Repacker {
    words: Vec<u64>,
    words_per_row: usize,
    weights: Vec<u64>,
    /// An open-addressing hash table of row indices plus one. Zero marks an empty slot.
    hash_table: Vec<u32>,
    /// The tidset of the baskets to repack, in the original bitmap.
    selected_rows: Vec<BitBlock>,
}

impl Repacker {
    /// Selects the baskets that contain one of the extensions at the positions `branches`; no other
    /// basket is read again. Returns an upper bound in bytes on the memory for repacking them.
    #[inline(always)]
    pub fn select_rows(
        &mut self,
        bitmap: &VerticalBitmap,
        node: &EclatNode,
        branches: Range<usize>,
    ) -> usize {
        self.selected_rows.clear();
        self.selected_rows.resize(bitmap.blocks_per_column, BitBlock::default());
        for extension in &node.extensions[branches] {
            let column = bitmap.get_column(extension.column).iter().zip(&node.prefix_tidset);
            for (selected_block, (column, prefix_block)) in
                self.selected_rows.iter_mut().zip(column)
            {
                (0..BitBlock::WORD_COUNT).for_each(|word_index| {
                    selected_block.0[word_index] |=
                        column.0[word_index] & prefix_block.0[word_index]
                });
            }
        }
        self.words_per_row = node.extensions.len().div_ceil(64);
        estimate_memory_size(self.count_selected_rows(), node.extensions.len())
    }

    #[inline(always)]
    fn count_selected_rows(&self) -> usize {
        self.selected_rows
            .iter()
            .flat_map(|block| block.0)
            .map(|word| word.count_ones() as usize)
            .sum()
    }

    /// Merges the loaded rows that are equivalent for `node`, unless they fit in one block.
    #[inline(always)]
    pub fn merge_rows(
        &mut self,
        kind: ItemsetKind,
        node: &EclatNode,
        query_context: &QueryContext,
    ) -> SearchResult {
        if self.weights.len() <= 64 * BitBlock::WORD_COUNT {
            return Ok(());
        }
        // A closed search only tests whether all baskets contain an excluded item, which the AND of
        // the merged rows preserves. A maximal search needs the counts of excluded items.
        let first_key_bit = if kind == ItemsetKind::Closed { node.first_candidate } else { 0 };
        self.merge_duplicate_rows(first_key_bit, query_context)
    }

    /// Transposes the loaded rows into the tidsets of `node`. Returns `None` if they fit in
    /// `node.word_tidsets`.
    #[inline(always)]
    pub fn build_tidsets<S: Simd>(
        &self,
        simd: S,
        bit_layout: &mut WeightedBitLayout,
        node: &mut EclatNode,
        query_context: &QueryContext,
    ) -> SearchResult<Option<VerticalBitmap>> {
        bit_layout.assign_bits(self.weights.len(), &self.weights);
        let column_count = node.extensions.len();
        if let Some(word_weights) = bit_layout.single_word_weights {
            node.word_tidsets.reset(column_count, word_weights);
            let set_word = |column: usize, _, bits| node.word_tidsets.tidsets[column] = bits;
            return self
                .store_columns(simd, bit_layout, column_count, query_context, set_word)
                .map(|()| None);
        }

        let mut bitmap = VerticalBitmap::new(column_count, &bit_layout.shifts);
        let set_word = |column, word_index, bits| *bitmap.get_word_mut(column, word_index) = bits;
        self.store_columns(simd, bit_layout, column_count, query_context, set_word)?;
        bitmap.init_root_node(node);
        Ok(Some(bitmap))
    }

    /// Transposes the baskets that [`Self::select_rows`] has selected from `bitmap` into rows.
    #[inline(always)]
    pub fn load_rows<S: Simd>(
        &mut self,
        simd: S,
        bitmap: &VerticalBitmap,
        node: &EclatNode,
        query_context: &QueryContext,
    ) -> SearchResult {
        self.weights.clear();
        self.words.clear();
        self.words.resize(self.count_selected_rows() * self.words_per_row, 0);

        let mut bit_matrices = [BitBlock::default(); 64];
        for (block_index, selected_block) in self.selected_rows.iter().enumerate() {
            query_context.check_cancelled()?;
            for (row_word_index, extensions) in node.extensions.chunks(64).enumerate() {
                bit_matrices[extensions.len()..].fill(BitBlock::default());
                for (matrix_row, extension) in bit_matrices.iter_mut().zip(extensions) {
                    *matrix_row = bitmap.get_column(extension.column)[block_index];
                }
                transpose_bit_matrices(simd, &mut bit_matrices);

                let mut offset = self.weights.len() * self.words_per_row + row_word_index;
                for (word_index, mut row_mask) in selected_block.0.into_iter().enumerate() {
                    while row_mask != 0 {
                        self.words[offset] =
                            bit_matrices[row_mask.trailing_zeros() as usize].0[word_index];
                        row_mask &= row_mask - 1;
                        offset += self.words_per_row;
                    }
                }
            }

            for (word_index, row_mask) in selected_block.0.into_iter().enumerate() {
                let weight =
                    1 << bitmap.get_word_shift(block_index * BitBlock::WORD_COUNT + word_index);
                self.weights.extend(std::iter::repeat_n(weight, row_mask.count_ones() as usize));
            }
        }
        Ok(())
    }

    /// Loads the `baskets` that can affect the subtree of `node`, whose extensions must fit in a
    /// [`BitRow`].
    #[inline(always)]
    pub fn load_baskets(
        &mut self,
        baskets: Baskets,
        node: &EclatNode,
        projector: BasketProjector,
        query_context: &QueryContext,
    ) -> SearchResult {
        let words_per_row = node.extensions.len().div_ceil(64);
        self.words_per_row = words_per_row;
        self.words.resize(baskets.len() * words_per_row + 1, 0);
        self.weights.resize(baskets.len(), 0);

        // Branchless: both words of every row are written, but only those in use are retained.
        let mut row_count = 0;
        for chunk in baskets.iter_chunks() {
            query_context.check_cancelled()?;
            for (items, weight) in chunk.iter() {
                let row = projector.project_to_bit_row(items);
                self.words[row_count * words_per_row..][..2]
                    .copy_from_slice(&[row as u64, (row >> 64) as u64]);
                self.weights[row_count] = weight;
                row_count += usize::from(projector.can_affect_subtree(row));
            }
        }
        self.words.truncate(row_count * words_per_row);
        self.weights.truncate(row_count);
        Ok(())
    }

    /// Removes all rows, and sets the number of columns for [`Self::push_row`].
    pub fn reset(&mut self, column_count: usize) {
        self.words_per_row = column_count.div_ceil(64);
        self.words.clear();
        self.weights.clear();
    }

    #[inline(always)]
    pub fn push_row(&mut self, row: BitRow, weight: u64) {
        self.words.push(row as u64);
        if self.words_per_row > 1 {
            self.words.push((row >> 64) as u64);
        }
        self.weights.push(weight);
    }

    /// Merges the rows that are equal from `first_key_bit` on. The lower bits are combined with
    /// AND.
    #[inline(always)]
    fn merge_duplicate_rows(
        &mut self,
        first_key_bit: usize,
        query_context: &QueryContext,
    ) -> SearchResult {
        let words_per_row = self.words_per_row;
        let key_word_offset = first_key_bit / 64;
        let first_word_mask = u64::MAX << (first_key_bit % 64);
        let hash_bit_count = (2 * self.weights.len()).next_power_of_two().ilog2();
        self.hash_table.clear();
        self.hash_table.resize(1 << hash_bit_count, 0);

        let mut distinct_count = 0;
        for row in 0..self.weights.len() {
            query_context.check_cancelled()?;
            let words = &self.words;
            let get_key = |row: usize| {
                let key = &words[row * words_per_row + key_word_offset..(row + 1) * words_per_row];
                (key[0] & first_word_mask, &key[1..])
            };
            let mix_hash = |hash: u64, word: &u64| {
                (hash.rotate_left(26) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15)
            };

            let (first_word, later_words) = get_key(row);
            let mut slot = (later_words.iter().fold(mix_hash(0, &first_word), mix_hash)
                >> (64 - hash_bit_count)) as usize;
            let has_different_key = |other: u32| {
                let (other_first_word, other_later_words) = get_key(other as usize - 1);
                first_word != other_first_word
                    || later_words
                        .iter()
                        .zip(other_later_words)
                        .any(|(word, other_word)| word != other_word)
            };
            while self.hash_table[slot] != 0 && has_different_key(self.hash_table[slot]) {
                slot = (slot + 1) & ((1 << hash_bit_count) - 1);
            }

            if let Some(duplicate_row) = (self.hash_table[slot] as usize).checked_sub(1) {
                (0..=key_word_offset).for_each(|word_index| {
                    self.words[duplicate_row * words_per_row + word_index] &=
                        self.words[row * words_per_row + word_index]
                });
                self.weights[duplicate_row] += self.weights[row];
            } else {
                (0..words_per_row).for_each(|word_index| {
                    self.words[distinct_count * words_per_row + word_index] =
                        self.words[row * words_per_row + word_index]
                });
                self.weights[distinct_count] = self.weights[row];
                distinct_count += 1;
                self.hash_table[slot] = distinct_count as u32;
            }
        }
        self.weights.truncate(distinct_count);
        Ok(())
    }

    /// Calls `set_word(column, word_index, bits)` for every word of every column.
    #[inline(always)]
    fn store_columns<S: Simd>(
        &self,
        simd: S,
        bit_layout: &WeightedBitLayout,
        column_count: usize,
        query_context: &QueryContext,
        mut set_word: impl FnMut(usize, usize, u64),
    ) -> SearchResult {
        let rows_by_word: Vec<&[u32]> = bit_layout.iter_word_rows().collect();
        for (block_index, rows_by_word) in rows_by_word.chunks(BitBlock::WORD_COUNT).enumerate() {
            query_context.check_cancelled()?;
            for row_word_index in 0..self.words_per_row {
                let mut bit_matrices = [BitBlock::default(); 64];
                for (word_index, rows) in rows_by_word.iter().enumerate() {
                    for (matrix_row, &row) in bit_matrices.iter_mut().zip(*rows) {
                        matrix_row.0[word_index] =
                            self.words[row as usize * self.words_per_row + row_word_index];
                    }
                }
                transpose_bit_matrices(simd, &mut bit_matrices);

                for (column, matrix_row) in (row_word_index * 64..column_count).zip(&bit_matrices) {
                    (0..rows_by_word.len()).for_each(|word_index| {
                        set_word(
                            column,
                            block_index * BitBlock::WORD_COUNT + word_index,
                            matrix_row.0[word_index],
                        )
                    });
                }
            }
        }
        Ok(())
    }
}
