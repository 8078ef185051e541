//! The layout for many items that each occur in a small fraction of the baskets: an item bitmap for
//! each basket.
//!
//! A branch reads only its own baskets, from which a [tile filter](super::tile_filter) finds the
//! few items that can be frequent. The tidsets of those items are then
//! [compacted](super::tidset_compactor), which gives both their counts and the child's database.

use std::ops::Range;

use fearless_simd::Simd;

use super::bit_block::{BitBlock, transpose_bit_matrices};
use super::node::{Branch, BranchStatus, CountedBranch, EclatNode, ExtensionItem};
use super::tidset_compactor::TidsetCompactor;
use super::tile_filter::{TileFilter, find_common_item};
use super::word_weights::WordWeights;
use crate::itemset::{Baskets, ItemsetKind};
use crate::primitives::bit_extraction::{extract_bits, has_fast_extraction};
use crate::primitives::bits::BitDecoder;
use crate::primitives::simd::vectorized;
use crate::search::{QueryContext, SearchResult};

/// The number of items in a tile: one for each bit of a `BitBlock`.
pub const ITEMS_PER_TILE: usize = BitBlock::BIT_COUNT;

/// A bit matrix of baskets and extensions, stored both by basket (`tiles`) and by extension
/// (`columns`).
#[derive(Debug)]
pub struct HorizontalBitmap {
    /// For each tile of extensions, one block for each basket.
    tiles: Vec<BitBlock>,
    basket_count: usize,
    /// The tidset of each extension, concatenated.
    columns: Vec<u64>,
    /// The highest count of an extension in each tile.
    max_count_by_tile: Vec<u64>,
    /// The number of baskets at which the expected number of a tile's items that occur in all those
    /// baskets by chance falls to 1/16.
    independent_row_count: usize,
    /// The weights for each word of a tidset, which all have the same shift. Empty if every weight
    /// is 1.
    weights_by_word: Vec<WordWeights>,
}

/// One thread's buffers for [`HorizontalBitmap::count_branch`].
#[derive(Debug, Default)]
pub struct HorizontalBitmapBuffers {
    /// The baskets of the branch.
    rows: BitDecoder,
    /// The subset of `rows` that is in the `primary_mask` of its [`WordWeights`].
    primary_rows: Vec<u32>,
    /// For each tile, the extensions that pass the tile filter.
    passed_masks: Vec<BitBlock>,
    passed_positions: BitDecoder,
    passed_extensions: Vec<ExtensionItem>,
}

impl HorizontalBitmap {
    /// The size in bytes of a bitmap.
    pub fn estimate_memory_size(basket_count: usize, extension_count: usize) -> usize {
        extension_count.div_ceil(ITEMS_PER_TILE) * basket_count * size_of::<BitBlock>()
            + extension_count * basket_count.div_ceil(64) * size_of::<u64>()
    }

    /// An upper bound in bytes on the buffers for counting a branch that has `count`.
    #[inline(always)]
    pub fn estimate_buffer_size(&self, extension_count: usize, count: u64) -> usize {
        let words_per_column = self.words_per_column();
        let compacted_word_count = match self.weights_by_word[..] {
            [] => words_per_column.min(count as usize / 32 + 1),
            _ => 2 * words_per_column,
        };
        extension_count * (compacted_word_count + 3) * size_of::<u64>()
            + 2 * self.basket_count * size_of::<u32>()
    }

    /// Builds the bitmap from the baskets of all `parts`, whose weights must be nonzero and have the
    /// given [`shift`](WordWeights::find_shift). `get_position` maps an item to its position in
    /// `node.extensions`, or to `u32::MAX` to omit it.
    #[inline(never)]
    pub fn from_baskets(
        parts: &[Baskets],
        get_position: impl Fn(u32) -> u32,
        node: &EclatNode,
        shift: u32,
        query_context: &QueryContext,
    ) -> SearchResult<Self> {
        let basket_count: usize = parts.iter().map(|part| part.len()).sum();
        let extension_count = node.extensions.len();
        let words_per_column = basket_count.div_ceil(64);
        let mut tiles =
            vec![BitBlock::default(); extension_count.div_ceil(ITEMS_PER_TILE) * basket_count];
        let mut columns = vec![0; extension_count * words_per_column];
        let mut row = 0;
        for chunk in parts.iter().flat_map(|part| part.iter_chunks()) {
            query_context.check_cancelled()?;
            for (items, _) in chunk.iter() {
                for &item in items {
                    // Branchless: an omitted item adds a zero bit.
                    let position = get_position(item) as usize;
                    let bit = u64::from(position < extension_count);
                    let position = position.min(extension_count - 1);
                    let block = &mut tiles[position / ITEMS_PER_TILE * basket_count + row];
                    block.0[position % ITEMS_PER_TILE / 64] |= bit << (position % 64);
                    columns[position * words_per_column + row / 64] |= bit << (row % 64);
                }
                row += 1;
            }
        }

        let weights: Vec<u64> =
            parts.iter().filter_map(|part| part.weights()).flatten().copied().collect();
        let build_word_weights = |word: &[u64]| WordWeights::new(word.iter().copied(), shift);
        Ok(Self {
            tiles,
            basket_count,
            columns,
            max_count_by_tile: find_max_counts(node),
            independent_row_count: count_independent_rows(node, basket_count, shift),
            weights_by_word: weights.chunks(64).map(build_word_weights).collect(),
        })
    }

    /// Builds the bitmap from the concatenated, unweighted tidsets of the extensions of `node`.
    pub fn from_columns<S: Simd>(simd: S, columns: Vec<u64>, node: &EclatNode) -> Self {
        let extension_count = node.extensions.len();
        let words_per_column = columns.len() / extension_count;
        let basket_count = 64 * words_per_column;
        let mut tiles =
            vec![BitBlock::default(); extension_count.div_ceil(ITEMS_PER_TILE) * basket_count];
        let tile_columns = columns.chunks(ITEMS_PER_TILE * words_per_column);
        for (tile, columns) in tiles.chunks_mut(basket_count).zip(tile_columns) {
            for (word_index, bit_matrices) in tile.as_chunks_mut::<64>().0.iter_mut().enumerate() {
                let words = columns[word_index..].iter().step_by(words_per_column);
                for (position, &word) in words.enumerate() {
                    bit_matrices[position % 64].0[position / 64 % BitBlock::WORD_COUNT] = word;
                }
                vectorized!(simd, transpose_bit_matrices(simd, bit_matrices));
            }
        }

        let independent_row_count = count_independent_rows(node, basket_count, 0);
        Self {
            tiles,
            basket_count,
            columns,
            max_count_by_tile: find_max_counts(node),
            independent_row_count,
            weights_by_word: Vec::new(),
        }
    }

    #[inline(always)]
    fn words_per_column(&self) -> usize {
        self.basket_count.div_ceil(64)
    }

    #[inline(always)]
    fn get_tile(&self, tile_index: usize) -> &[BitBlock] {
        &self.tiles[tile_index * self.basket_count..][..self.basket_count]
    }

    /// Counts `branch` into `child`, and leaves the tidsets of its extensions in `compactor`.
    #[inline(always)]
    pub fn count_branch<S: Simd>(
        &self,
        simd: S,
        branch: Branch,
        buffers: &mut HorizontalBitmapBuffers,
        compactor: &mut TidsetCompactor,
        child: &mut EclatNode,
    ) -> CountedBranch {
        let Branch { node, position, kind, can_prune_subsumed, .. } = branch;
        let tidset = &self.columns[position * self.words_per_column()..][..self.words_per_column()];
        buffers.rows.decode_words(tidset);
        let rows = buffers.rows.positions();
        let tile_count = node.extensions.len().div_ceil(ITEMS_PER_TILE);
        let work = tile_count * rows.len() + tidset.len();

        // An excluded item in all baskets of the branch subsumes it.
        if can_prune_subsumed && kind != ItemsetKind::Frequent {
            for tile_index in 0..position.div_ceil(ITEMS_PER_TILE) {
                if self.max_count_by_tile[tile_index] >= node.extensions[position].count
                    && find_common_item(simd, self.get_tile(tile_index), rows)
                        .is_some_and(|index| tile_index * ITEMS_PER_TILE + index < position)
                {
                    return CountedBranch { status: BranchStatus::Subsumed, work };
                }
            }
        }

        self.select_baskets(simd, tidset, &buffers.rows, compactor);
        self.select_primary_rows(buffers);
        buffers.passed_masks.resize(tile_count, BitBlock::default());

        // Count the candidates first, because a closed leaf does not use its excluded items.
        let first_tile = position / ITEMS_PER_TILE;
        self.filter_tiles(simd, branch, first_tile..tile_count, buffers);
        let candidates = position + 1..node.extensions.len();
        self.push_frequent_extensions(simd, branch, candidates, buffers, compactor, child);
        if kind == ItemsetKind::Maximal || kind == ItemsetKind::Closed && !branch.is_leaf(child) {
            self.filter_tiles(simd, branch, 0..first_tile, buffers);
            child.start_excluded_items();
            self.push_frequent_extensions(simd, branch, 0..position, buffers, compactor, child);
            child.finish_excluded_items();
        }
        let compaction_work = child.extensions.len() * (4 + buffers.rows.word_indices().len() / 2);
        CountedBranch { status: BranchStatus::Open, work: work + compaction_work }
    }

    /// Selects the baskets of `tidset` in `compactor`. `rows` is the decoded `tidset`.
    #[inline(always)]
    fn select_baskets<S: Simd>(
        &self,
        simd: S,
        tidset: &[u64],
        rows: &BitDecoder,
        compactor: &mut TidsetCompactor,
    ) {
        compactor.clear();
        let mut word_weights = None;
        if self.weights_by_word.is_empty() {
            for &word_index in rows.word_indices() {
                compactor.select_baskets(word_index, tidset[word_index as usize], 0);
            }
        } else if rows.positions().len() <= u64::BITS as usize {
            let use_pext = has_fast_extraction(simd.level());
            let shift = self.weights_by_word[0].shift;
            let mut weights = WordWeights { primary_mask: 0, secondary_mask: 0, shift };
            let mut bit_count = 0;
            for &word_index in rows.word_indices() {
                let mask = tidset[word_index as usize];
                let source = self.weights_by_word[word_index as usize];
                let [primary_mask, secondary_mask] = extract_bits(
                    simd,
                    use_pext,
                    [source.primary_mask, source.secondary_mask],
                    mask,
                );
                weights.primary_mask |= primary_mask << bit_count;
                weights.secondary_mask |= secondary_mask << bit_count;
                bit_count += mask.count_ones();
                compactor.select_baskets(word_index, mask, 0);
            }
            word_weights = Some(weights);
        } else {
            let words = tidset.iter().zip(&self.weights_by_word).zip(0..);
            for ((word, weights), word_index) in words.clone() {
                compactor.select_baskets(word_index, word & weights.secondary_mask, 0);
            }
            for ((word, weights), word_index) in words {
                let shift = weights.shift as u8;
                compactor.select_baskets(word_index, word & weights.primary_mask, shift);
            }
        }
        compactor.finish_selection(word_weights);
    }

    /// Sets `buffers.primary_rows`, if the baskets have weights.
    #[inline(always)]
    fn select_primary_rows(&self, buffers: &mut HorizontalBitmapBuffers) {
        if !self.weights_by_word.is_empty() {
            let is_primary = |&&row: &&u32| {
                self.weights_by_word[row as usize / 64].primary_mask >> (row % 64) & 1 == 1
            };
            buffers.primary_rows.clear();
            buffers.primary_rows.extend(buffers.rows.positions().iter().filter(is_primary));
        }
    }

    /// Sets `buffers.passed_masks` for the tiles in `tile_range`.
    #[inline(always)]
    fn filter_tiles<S: Simd>(
        &self,
        simd: S,
        branch: Branch,
        tile_range: Range<usize>,
        buffers: &mut HorizontalBitmapBuffers,
    ) {
        let (rows, min_row_count) = match self.weights_by_word.first() {
            None => (buffers.rows.positions(), branch.min_count),
            Some(weights) => (&buffers.primary_rows[..], branch.min_count >> weights.shift),
        };
        let filter = TileFilter::new(rows, min_row_count as usize, self.independent_row_count);
        for tile_index in tile_range {
            buffers.passed_masks[tile_index] = match filter {
                Some(filter) => filter.find_items(simd, self.get_tile(tile_index)),
                None => BitBlock::default(),
            };
        }
    }

    /// Appends to `child` the extensions in `range` that are frequent in the branch. Their tiles
    /// must have been filtered.
    #[inline(always)]
    fn push_frequent_extensions<S: Simd>(
        &self,
        simd: S,
        branch: Branch,
        range: Range<usize>,
        buffers: &mut HorizontalBitmapBuffers,
        compactor: &mut TidsetCompactor,
        child: &mut EclatNode,
    ) {
        let HorizontalBitmapBuffers { passed_masks, passed_positions, passed_extensions, .. } =
            buffers;
        let first_word = range.start / 64;
        passed_positions
            .decode_words(&BitBlock::as_words(passed_masks)[first_word..range.end.div_ceil(64)]);
        passed_extensions.clear();
        for &offset in passed_positions.positions() {
            let position = 64 * first_word + offset as usize;
            if range.contains(&position) {
                let item = branch.node.extensions[position].item;
                passed_extensions.push(ExtensionItem { count: 0, item, column: position as u32 });
            }
        }

        compactor.compact_tidsets(simd, &self.columns, self.words_per_column(), passed_extensions);
        child.push_frequent(
            passed_extensions.len(),
            branch.min_count,
            #[inline(always)]
            |index| {
                let extension = passed_extensions[index];
                ExtensionItem { count: compactor.count_tidset(extension.column), ..extension }
            },
        );
    }
}

/// Computes `max_count_by_tile` for the bitmap of `node`.
fn find_max_counts(node: &EclatNode) -> Vec<u64> {
    let find_max_count =
        |tile: &[ExtensionItem]| tile.iter().fold(0, |max, extension| extension.count.max(max));
    node.extensions.chunks(ITEMS_PER_TILE).map(find_max_count).collect()
}

/// Computes `independent_row_count` for the bitmap of `node`.
fn count_independent_rows(node: &EclatNode, basket_count: usize, shift: u32) -> usize {
    let count_rows =
        |extension: &ExtensionItem| (extension.count >> shift).min(basket_count as u64);
    let value_count: u64 = node.extensions.iter().map(count_rows).sum();
    let density = value_count as f64 / (basket_count * node.extensions.len()) as f64;
    (16.0 * ITEMS_PER_TILE as f64).log(1.0 / density.clamp(0.001, 0.9)).ceil() as usize
}
