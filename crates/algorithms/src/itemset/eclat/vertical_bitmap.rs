//! The layout for dense data: a tidset bitmap for each item.

use fearless_simd::prelude::*;
use fearless_simd::u64x8;

use super::bit_block::{BitBlock, intersect_into, is_subset};
use super::node::{Branch, BranchStatus, EclatNode, ExtensionItem, LookAhead};
use super::tidset_compactor::TidsetCompactor;
use crate::itemset::ItemsetKind;

/// Reusable tidsets for [`VerticalBitmap::run_look_ahead`].
#[derive(Debug, Default)]
pub struct LookAheadBuffers {
    tidset: Vec<BitBlock>,
    next_tidset: Vec<BitBlock>,
}

/// A column of bits for each item. Each set bit adds the weight of its word to a count.
#[derive(Debug)]
pub struct VerticalBitmap {
    blocks: Vec<BitBlock>,
    pub blocks_per_column: usize,
    /// The base-2 logarithm of each word's weight. Empty if every weight is 1.
    shifts: Vec<BitBlock>,
}

impl VerticalBitmap {
    /// Creates a zeroed bitmap in which word `n` of each column has the weight `1 << shifts[n]`.
    pub fn new(column_count: usize, shifts: &[u8]) -> Self {
        let blocks_per_column = shifts.len().div_ceil(BitBlock::WORD_COUNT).max(1);
        let mut bitmap = Self {
            blocks: vec![BitBlock::default(); column_count * blocks_per_column],
            blocks_per_column,
            shifts: Vec::new(),
        };
        if shifts.iter().any(|&shift| shift > 0) {
            bitmap.shifts.resize(blocks_per_column, BitBlock::default());
            for (word_index, &shift) in shifts.iter().enumerate() {
                let block = &mut bitmap.shifts[word_index / BitBlock::WORD_COUNT];
                block.0[word_index % BitBlock::WORD_COUNT] = shift.into();
            }
        }
        bitmap
    }

    /// The size in bytes of a bitmap with `word_count` words in each column, including its shifts.
    pub fn estimate_memory_size(column_count: usize, word_count: usize) -> usize {
        (column_count + 1) * word_count.div_ceil(BitBlock::WORD_COUNT) * size_of::<BitBlock>()
    }

    #[inline(always)]
    pub fn get_column(&self, column: u32) -> &[BitBlock] {
        &self.blocks[column as usize * self.blocks_per_column..][..self.blocks_per_column]
    }

    #[inline(always)]
    pub fn get_block(&self, column: u32, block_index: usize) -> &BitBlock {
        &self.blocks[column as usize * self.blocks_per_column + block_index]
    }

    #[inline(always)]
    pub fn get_word_mut(&mut self, column: usize, word_index: usize) -> &mut u64 {
        let block_index = column * self.blocks_per_column + word_index / BitBlock::WORD_COUNT;
        &mut self.blocks[block_index].0[word_index % BitBlock::WORD_COUNT]
    }

    /// Overwrites the first words of `column`.
    #[inline(always)]
    pub fn set_column(&mut self, column: usize, words: &[u64]) {
        let blocks = &mut self.blocks[column * self.blocks_per_column..];
        for (block, words) in blocks.iter_mut().zip(words.chunks(BitBlock::WORD_COUNT)) {
            block.0[..words.len()].copy_from_slice(words);
        }
    }

    /// The base-2 logarithm of the weight of a word.
    #[inline(always)]
    pub fn get_word_shift(&self, word_index: usize) -> u8 {
        BitBlock::as_words(&self.shifts).get(word_index).map_or(0, |&shift| shift as u8)
    }

    /// The number of bits that [`Self::select_baskets`] selects for a `tidset` with `count`.
    #[inline(always)]
    pub fn count_selected_bits(&self, tidset: &[BitBlock], count: u64) -> usize {
        if self.shifts.is_empty() || count <= u64::BITS.into() {
            return count as usize;
        }
        let mut bit_count = 0;
        for word in BitBlock::as_words(tidset) {
            bit_count += word.count_ones() as usize;
        }
        // Each weight requires its own words.
        bit_count + 2 * u64::BITS as usize
    }

    /// Selects the baskets of `tidset`, which has at most the given `count`, in `compactor`.
    #[inline(always)]
    pub fn select_baskets(&self, tidset: &[BitBlock], count: u64, compactor: &mut TidsetCompactor) {
        compactor.clear();
        for (&word, word_index) in BitBlock::as_words(tidset).iter().zip(0..) {
            let shift = self.get_word_shift(word_index as usize);
            if count > u64::BITS.into() || word == 0 {
                compactor.select_baskets(word_index, word, shift);
            } else {
                // One bit for each unit of weight fits the faster `WordTidsets` layout.
                (0..1 << shift).for_each(|_| compactor.select_baskets(word_index, word, 0));
            }
        }
        compactor.finish_selection(None);
    }

    /// Compacts the tidsets of the extensions of `node` to the baskets selected in `compactor`.
    #[inline(always)]
    pub fn compact_tidsets<S: Simd>(
        &self,
        simd: S,
        node: &EclatNode,
        compactor: &mut TidsetCompactor,
    ) {
        let words_per_column = self.blocks_per_column * BitBlock::WORD_COUNT;
        let words = BitBlock::as_words(&self.blocks);
        compactor.compact_tidsets(simd, words, words_per_column, &node.extensions);
    }

    #[inline(always)]
    pub fn is_weighted(&self) -> bool {
        !self.shifts.is_empty()
    }

    /// The cost of `intersection_count` intersections, as a number of blocks.
    #[inline(always)]
    pub fn estimate_blocks_read(&self, intersection_count: usize) -> usize {
        intersection_count * (self.blocks_per_column + 3)
    }

    pub fn column_count(&self) -> usize {
        self.blocks.len() / self.blocks_per_column
    }

    /// Makes `node` the root of this bitmap: extension `n` is column `n`, and every basket contains
    /// the prefix.
    pub fn init_root_node(&self, node: &mut EclatNode) {
        node.extensions
            .iter_mut()
            .zip(0..)
            .for_each(|(extension, column)| extension.column = column);
        node.prefix_tidset.clear();
        node.prefix_tidset
            .resize(self.blocks_per_column, BitBlock([u64::MAX; BitBlock::WORD_COUNT]));
    }

    /// The weighted count of the intersection of `tidset` and `column`.
    #[inline(always)]
    pub fn count_intersection<S: Simd>(
        &self,
        simd: S,
        tidset: &[BitBlock],
        column: &[BitBlock],
    ) -> u64 {
        let pairs = tidset.iter().zip(column);
        let mut sum = u64x8::splat(simd, 0);
        if self.shifts.is_empty() {
            for (tidset, column) in pairs {
                sum += (tidset.load_vector(simd) & column.load_vector(simd)).count_ones();
            }
        } else {
            for ((tidset, column), shifts) in pairs.zip(&self.shifts) {
                sum += (tidset.load_vector(simd) & column.load_vector(simd)).count_ones()
                    << shifts.load_vector(simd);
            }
        }
        sum.reduce_sum()
    }

    /// Whether the column of any of `extensions` is a superset of `tidset`.
    #[inline(always)]
    pub fn has_superset<S: Simd>(
        &self,
        simd: S,
        tidset: &[BitBlock],
        extensions: &[ExtensionItem],
    ) -> bool {
        for extension in extensions {
            if is_subset(simd, tidset, self.get_column(extension.column)) {
                return true;
            }
        }
        false
    }

    /// Sets `output` to the intersection of `tidset` and `column`.
    #[inline(always)]
    fn intersect_into<S: Simd>(
        &self,
        simd: S,
        tidset: &[BitBlock],
        column: u32,
        output: &mut Vec<BitBlock>,
    ) {
        output.resize(self.blocks_per_column, BitBlock::default());
        intersect_into(simd, tidset, self.get_column(column), output);
    }

    /// Appends to `child` the `extensions` that reach `min_count` within `child.prefix_tidset`.
    #[inline(always)]
    fn push_frequent_extensions<S: Simd>(
        &self,
        simd: S,
        extensions: &[ExtensionItem],
        min_count: u64,
        child: &mut EclatNode,
    ) {
        let tidset = std::mem::take(&mut child.prefix_tidset);
        child.push_frequent(
            extensions.len(),
            min_count,
            #[inline(always)]
            |index| {
                let column = self.get_column(extensions[index].column);
                ExtensionItem {
                    count: self.count_intersection(simd, &tidset, column),
                    ..extensions[index]
                }
            },
        );
        child.prefix_tidset = tidset;
    }

    /// Whether any of `extensions` reaches `min_count` within `tidset`.
    #[inline(always)]
    fn has_frequent_extension<S: Simd>(
        &self,
        simd: S,
        tidset: &[BitBlock],
        extensions: &[ExtensionItem],
        min_count: u64,
    ) -> bool {
        // Start from the last extensions, which had the highest counts.
        for extension in extensions.iter().rev() {
            if self.count_intersection(simd, tidset, self.get_column(extension.column)) >= min_count
            {
                return true;
            }
        }
        false
    }

    /// Counts `branch` into `child`, and stores its tidset in `child.prefix_tidset`.
    #[inline(always)]
    pub fn count_branch<S: Simd>(
        &self,
        simd: S,
        branch: Branch,
        child: &mut EclatNode,
    ) -> BranchStatus {
        let Branch { node, position, kind, min_count, can_prune_subsumed } = branch;
        let excluded = &node.extensions[..position];
        let candidates = &node.extensions[position + 1..];
        self.intersect_into(
            simd,
            &node.prefix_tidset,
            node.extensions[position].column,
            &mut child.prefix_tidset,
        );
        if can_prune_subsumed
            && kind == ItemsetKind::Closed
            && self.has_superset(simd, &child.prefix_tidset, excluded)
        {
            return BranchStatus::Subsumed;
        }

        self.push_frequent_extensions(simd, candidates, min_count, child);
        if kind == ItemsetKind::Frequent {
            return BranchStatus::Open;
        }

        if branch.is_leaf(child) {
            let is_subsumed = kind == ItemsetKind::Maximal
                && self.has_frequent_extension(simd, &child.prefix_tidset, excluded, min_count);
            return if is_subsumed { BranchStatus::Subsumed } else { BranchStatus::Open };
        }

        child.start_excluded_items();
        self.push_frequent_extensions(simd, excluded, min_count, child);
        let count = node.extensions[position].count;
        if can_prune_subsumed
            && kind == ItemsetKind::Maximal
            && child.extensions.iter().any(|extension| extension.count == count)
        {
            return BranchStatus::Subsumed;
        }
        child.finish_excluded_items();
        BranchStatus::Open
    }

    /// Greedily extends the prefix by candidates, most frequent first, and moves the added
    /// candidates to the end of `node.extensions`.
    #[inline(always)]
    pub fn run_look_ahead<S: Simd>(
        &self,
        simd: S,
        node: &mut EclatNode,
        min_count: u64,
        LookAheadBuffers { tidset, next_tidset }: &mut LookAheadBuffers,
    ) -> LookAhead {
        let mut end = node.extensions.len() - 1;
        let mut count = node.extensions[end].count;
        self.intersect_into(simd, &node.prefix_tidset, node.extensions[end].column, tidset);
        for position in (node.first_candidate..end).rev() {
            let column = node.extensions[position].column;
            let intersection_count = self.count_intersection(simd, tidset, self.get_column(column));
            if intersection_count >= min_count {
                count = intersection_count;
                self.intersect_into(simd, tidset, column, next_tidset);
                std::mem::swap(tidset, next_tidset);
                end -= 1;
                node.extensions.swap(position, end);
            }
        }

        let is_maximal = !self.has_frequent_extension(
            simd,
            tidset,
            &node.extensions[..node.first_candidate],
            min_count,
        );
        LookAhead { candidate_count: node.extensions.len() - end, count, is_maximal }
    }
}
