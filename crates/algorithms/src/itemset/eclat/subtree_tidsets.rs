//! The tidsets of a [small subtree](super::small_subtree), in each vertical layout.

use fearless_simd::Simd;

use super::bit_block::{BitBlock, intersect_into, is_subset};
use super::node::EclatNode;
use super::vertical_bitmap::VerticalBitmap;
use super::word_tidsets::WordTidsets;
use crate::primitives::bits::WordBitIter;

/// The maximum number of candidates of a small subtree.
pub const MAX_CANDIDATE_COUNT: usize = 16;

/// The tidsets of the candidates of a subtree, and that of the prefix at each depth. A candidate
/// is identified by its index among the candidates of the subtree's root.
pub trait SubtreeTidsets {
    /// The units of work that one intersection takes.
    fn get_intersection_work(&self) -> usize;

    /// Sets the prefix at `depth + 1` to that at `depth` extended by `candidate`.
    fn extend_prefix(&mut self, depth: usize, candidate: usize);

    /// The count of the prefix at `depth` extended by `candidate`.
    fn count_extension(&self, depth: usize, candidate: usize) -> u64;

    /// Whether all baskets of the prefix at `depth` contain an excluded item of the root, or a
    /// candidate in `excluded_mask`.
    fn is_subsumed(&self, depth: usize, excluded_mask: u64) -> bool;
}

/// The tidsets of a subtree in the `WordTidsets` layout.
pub struct WordSubtree<'a, S> {
    simd: S,
    word_tidsets: &'a WordTidsets,
    first_candidate: usize,
    prefix_tidsets: [u64; MAX_CANDIDATE_COUNT + 1],
}

impl<'a, S: Simd> WordSubtree<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, node: &'a EclatNode) -> Self {
        let EclatNode { word_tidsets, first_candidate, .. } = node;
        Self {
            simd,
            word_tidsets,
            first_candidate: *first_candidate,
            prefix_tidsets: [u64::MAX; _],
        }
    }

    #[inline(always)]
    fn intersect(&self, depth: usize, candidate: usize) -> u64 {
        self.prefix_tidsets[depth] & self.word_tidsets.tidsets[self.first_candidate + candidate]
    }
}

impl<S: Simd> SubtreeTidsets for WordSubtree<'_, S> {
    #[inline(always)]
    fn get_intersection_work(&self) -> usize {
        1
    }

    #[inline(always)]
    fn extend_prefix(&mut self, depth: usize, candidate: usize) {
        self.prefix_tidsets[depth + 1] = self.intersect(depth, candidate);
    }

    #[inline(always)]
    fn count_extension(&self, depth: usize, candidate: usize) -> u64 {
        self.word_tidsets.word_weights.count_weighted(self.intersect(depth, candidate))
    }

    #[inline(always)]
    fn is_subsumed(&self, depth: usize, excluded_mask: u64) -> bool {
        let tidset = self.prefix_tidsets[depth];
        self.word_tidsets.has_superset(self.simd, tidset, self.first_candidate, excluded_mask)
    }
}

/// The tidsets of a subtree in the `VerticalBitmap` layout.
pub struct BitmapSubtree<'a, S> {
    simd: S,
    bitmap: &'a VerticalBitmap,
    node: &'a EclatNode,
    /// The concatenated tidsets of the prefixes at depth 1 and below.
    prefix_tidsets: &'a mut Vec<BitBlock>,
}

impl<'a, S: Simd> BitmapSubtree<'a, S> {
    #[inline(always)]
    pub fn new(
        simd: S,
        bitmap: &'a VerticalBitmap,
        node: &'a EclatNode,
        prefix_tidsets: &'a mut Vec<BitBlock>,
    ) -> Self {
        Self { simd, bitmap, node, prefix_tidsets }
    }

    #[inline(always)]
    fn get_column(&self, candidate: usize) -> &'a [BitBlock] {
        self.bitmap.get_column(self.node.extensions[self.node.first_candidate + candidate].column)
    }

    /// The tidset of the prefix at `depth`, which must be at least 1.
    #[inline(always)]
    fn get_prefix_tidset(&self, depth: usize) -> &[BitBlock] {
        let block_count = self.bitmap.blocks_per_column;
        &self.prefix_tidsets[(depth - 1) * block_count..][..block_count]
    }
}

impl<S: Simd> SubtreeTidsets for BitmapSubtree<'_, S> {
    #[inline(always)]
    fn get_intersection_work(&self) -> usize {
        self.bitmap.blocks_per_column + 1
    }

    #[inline(always)]
    fn extend_prefix(&mut self, depth: usize, candidate: usize) {
        let block_count = self.bitmap.blocks_per_column;
        if self.prefix_tidsets.len() < (depth + 1) * block_count {
            self.prefix_tidsets.resize((depth + 1) * block_count, BitBlock::default());
        }
        let column = self.get_column(candidate);
        let (ancestors, output) = self.prefix_tidsets.split_at_mut(depth * block_count);
        let parent = match depth {
            0 => &self.node.prefix_tidset[..],
            _ => &ancestors[(depth - 1) * block_count..],
        };
        intersect_into(self.simd, parent, column, output);
    }

    #[inline(always)]
    fn count_extension(&self, depth: usize, candidate: usize) -> u64 {
        let tidset = self.get_prefix_tidset(depth);
        self.bitmap.count_intersection(self.simd, tidset, self.get_column(candidate))
    }

    #[inline(always)]
    fn is_subsumed(&self, depth: usize, excluded_mask: u64) -> bool {
        let tidset = self.get_prefix_tidset(depth);
        for candidate in WordBitIter(excluded_mask) {
            if is_subset(self.simd, tidset, self.get_column(candidate)) {
                return true;
            }
        }
        let excluded = &self.node.extensions[..self.node.first_candidate];
        self.bitmap.has_superset(self.simd, tidset, excluded)
    }
}
