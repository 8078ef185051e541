//! The layout for at most 64 baskets: the tidset of each item is one `u64`, and a SIMD vector
//! processes eight items.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{i64x8, u64x8};

use super::node::{Branch, BranchStatus, EclatNode, ExtensionItem, LookAhead};
use super::word_weights::WordWeights;
use crate::itemset::ItemsetKind;
use crate::primitives::bits::WordBitIter;

/// The number of tidsets in one vector.
const LANES: usize = 8;

/// The tidset of each extension of a node, followed by `LANES` zeros as padding.
#[derive(Debug, Default)]
pub struct WordTidsets {
    pub tidsets: Vec<u64>,
    pub word_weights: WordWeights,
}

impl WordTidsets {
    /// Resets to `extension_count` empty tidsets.
    #[inline(always)]
    pub fn reset(&mut self, extension_count: usize, word_weights: WordWeights) {
        self.tidsets.clear();
        self.tidsets.resize(extension_count + LANES, 0);
        self.word_weights = word_weights;
    }

    /// Replaces the tidsets and their weights.
    #[inline(always)]
    pub fn set_tidsets(&mut self, tidsets: impl Iterator<Item = u64>, word_weights: WordWeights) {
        self.tidsets.clear();
        self.tidsets.extend(tidsets);
        self.tidsets.extend_from_slice(&[0; LANES]);
        self.word_weights = word_weights;
    }

    /// Whether a superset of `tidset` is among the first `len` tidsets, or among the following ones
    /// that are set in `next_mask`, which must be below `1 << 56`.
    #[inline(always)]
    pub fn has_superset<S: Simd>(&self, simd: S, tidset: u64, len: usize, next_mask: u64) -> bool {
        let tidset = u64x8::splat(simd, tidset);
        let (full_vectors, last_vectors) =
            self.tidsets.as_chunks::<LANES>().0.split_at(len / LANES);
        for words in full_vectors {
            if (u64x8::load_array_ref(simd, words) & tidset).simd_eq(tidset).any_true() {
                return true;
            }
        }
        let tested_mask = ((next_mask + 1) << (len % LANES)) - 1;
        let vector_count = (u64::BITS - tested_mask.leading_zeros()).div_ceil(LANES as u32);
        let mut superset_mask = 0;
        for (index, words) in last_vectors[..vector_count.max(1) as usize].iter().enumerate() {
            let is_superset = (u64x8::load_array_ref(simd, words) & tidset).simd_eq(tidset);
            superset_mask |= is_superset.to_bitmask() << (index * LANES);
        }
        superset_mask & tested_mask != 0
    }

    /// Adds `basket_index` to the tidsets of the extensions at `positions`.
    #[inline(always)]
    pub fn add_basket(&mut self, basket_index: usize, positions: &[u32]) {
        positions.iter().for_each(|&position| self.tidsets[position as usize] |= 1 << basket_index);
    }
}

/// Counts `branch` into `child`. `word_tidsets` has the tidsets of `branch.node.extensions`.
#[inline(always)]
pub fn count_branch<S: Simd>(
    simd: S,
    word_tidsets: &WordTidsets,
    branch: Branch,
    child: &mut EclatNode,
) -> BranchStatus {
    let Branch { node, position, kind, min_count, can_prune_subsumed } = branch;
    let branch_tidset = word_tidsets.tidsets[position];
    let extensions = &node.extensions[..];
    let scanner = ExtensionScanner { extensions, word_tidsets, branch_tidset, min_count };
    if can_prune_subsumed
        && kind != ItemsetKind::Frequent
        && word_tidsets.has_superset(simd, branch_tidset, position, 0)
    {
        return BranchStatus::Subsumed;
    }

    scanner.push_frequent_extensions(simd, position + 1..extensions.len(), child);
    if kind == ItemsetKind::Frequent {
        return BranchStatus::Open;
    }
    if branch.is_leaf(child) {
        let is_subsumed =
            kind == ItemsetKind::Maximal && scanner.has_frequent_extension(simd, 0..position);
        return if is_subsumed { BranchStatus::Subsumed } else { BranchStatus::Open };
    }
    child.start_excluded_items();
    scanner.push_frequent_extensions(simd, 0..position, child);
    child.finish_excluded_items();
    BranchStatus::Open
}

/// Finds the extensions of a node that reach `min_count` within `branch_tidset`.
#[derive(Clone, Copy)]
struct ExtensionScanner<'a> {
    extensions: &'a [ExtensionItem],
    word_tidsets: &'a WordTidsets,
    branch_tidset: u64,
    min_count: u64,
}

impl ExtensionScanner<'_> {
    /// A mask of the first 64 positions of `range` that includes the frequent extensions. It tests
    /// only the number of primary baskets.
    #[inline(always)]
    fn prefilter_extensions<S: Simd>(self, simd: S, range: Range<usize>) -> u64 {
        let WordTidsets { tidsets, word_weights } = self.word_tidsets;
        let primary_tidset = u64x8::splat(simd, self.branch_tidset & word_weights.primary_mask);
        // AVX2 has only a signed comparison.
        let max_infrequent_count =
            i64x8::splat(simd, (self.min_count >> word_weights.shift) as i64 - 1);
        let len = range.len().min(64);
        let vectors = tidsets[range.start..][..len.next_multiple_of(LANES)].as_chunks::<LANES>().0;
        let mut frequent_mask = 0;
        for (vector_index, words) in vectors.iter().enumerate() {
            let counts = (u64x8::load_array_ref(simd, words) & primary_tidset).count_ones();
            frequent_mask |= counts.cast_signed().simd_gt(max_infrequent_count).to_bitmask()
                << (vector_index * LANES);
        }
        frequent_mask & u64::MAX >> (64 - len)
    }

    /// Appends the frequent extensions in `range` to `child`.
    #[inline(always)]
    fn push_frequent_extensions<S: Simd>(
        self,
        simd: S,
        range: Range<usize>,
        child: &mut EclatNode,
    ) {
        let tidsets = &self.word_tidsets.tidsets[..];
        let word_weights = self.word_tidsets.word_weights;
        // Without secondary weights, the prefilter is exact.
        let min_count = if word_weights.shift == 0 { 0 } else { self.min_count };
        for start in range.clone().step_by(64) {
            let mut frequent_mask = self.prefilter_extensions(simd, start..range.end);
            child.push_frequent(
                frequent_mask.count_ones() as usize,
                min_count,
                #[inline(always)]
                |_| {
                    let position = start + frequent_mask.trailing_zeros() as usize;
                    frequent_mask &= frequent_mask - 1;
                    let count = word_weights.count_weighted(tidsets[position] & self.branch_tidset);
                    ExtensionItem {
                        count,
                        item: self.extensions[position].item,
                        column: position as u32,
                    }
                },
            );
        }
    }

    /// Whether any extension in `range` is frequent.
    #[inline(always)]
    fn has_frequent_extension<S: Simd>(self, simd: S, range: Range<usize>) -> bool {
        let WordTidsets { tidsets, word_weights } = self.word_tidsets;
        for start in range.clone().step_by(64) {
            for bit in WordBitIter(self.prefilter_extensions(simd, start..range.end)) {
                if word_weights.count_weighted(tidsets[start + bit] & self.branch_tidset)
                    >= self.min_count
                {
                    return true;
                }
            }
        }
        false
    }
}

/// Builds the tidsets of `child`, which was counted from the branch at `position`.
#[inline(always)]
pub fn build_child_tidsets(
    WordTidsets { tidsets, word_weights }: &WordTidsets,
    position: usize,
    child: &mut EclatNode,
) {
    let branch_tidset = tidsets[position];
    let tidsets = &tidsets[..];
    let intersect = |extension: &ExtensionItem| tidsets[extension.column as usize] & branch_tidset;
    child.word_tidsets.set_tidsets(child.extensions.iter().map(intersect), *word_weights);
}

/// Removes the baskets that fail `is_required` from the tidsets of `node`. `is_required` receives
/// the positions of a basket's candidates, for which `positions` is a reusable buffer.
#[inline(never)]
pub fn retain_baskets(
    node: &mut EclatNode,
    positions: &mut Vec<u32>,
    is_required: &mut dyn FnMut(&EclatNode, &[u32]) -> bool,
) {
    let candidates = node.first_candidate as u32..node.extensions.len() as u32;
    let mut retained_mask = node.word_tidsets.tidsets[node.first_candidate..]
        .iter()
        .fold(0, |union, tidset| union | tidset);
    for basket_index in WordBitIter(retained_mask) {
        positions.clear();
        positions.extend(candidates.clone().filter(|&position| {
            node.word_tidsets.tidsets[position as usize] >> basket_index & 1 == 1
        }));
        retained_mask ^= u64::from(!is_required(node, positions)) << basket_index;
    }
    node.word_tidsets.tidsets.iter_mut().for_each(|tidset| *tidset &= retained_mask);
}

/// Greedily extends the prefix by candidates, most frequent first, and moves the added candidates
/// to the end of `node.extensions`.
#[inline(always)]
pub fn run_look_ahead<S: Simd>(simd: S, node: &mut EclatNode, min_count: u64) -> LookAhead {
    let mut branch_tidset = u64::MAX;
    let mut end = node.extensions.len();
    let word_weights = node.word_tidsets.word_weights;
    for position in (node.first_candidate..end).rev() {
        let intersection = branch_tidset & node.word_tidsets.tidsets[position];
        if word_weights.count_weighted(intersection) >= min_count {
            branch_tidset = intersection;
            end -= 1;
            node.extensions.swap(position, end);
            node.word_tidsets.tidsets.swap(position, end);
        }
    }

    let scanner = ExtensionScanner {
        extensions: &node.extensions,
        word_tidsets: &node.word_tidsets,
        branch_tidset,
        min_count,
    };
    let is_maximal = !scanner.has_frequent_extension(simd, 0..node.first_candidate);
    LookAhead {
        candidate_count: node.extensions.len() - end,
        count: word_weights.count_weighted(branch_tidset),
        is_maximal,
    }
}
