//! Removes the excluded items from a subtree, and tests each of its itemsets against them instead.
//!
//! The branch of a common item has few candidates, but can have thousands of rare excluded items,
//! which every node of its subtree would count. Such items are *deferred*: they stay in item lists,
//! and the subtree is searched on the candidates alone. An itemset is not closed if all its baskets
//! contain one deferred item, which the first few of those baskets nearly always disprove.

use fearless_simd::prelude::*;
use fearless_simd::u64x8;
use hashbrown::HashMap;

use super::basket_projector::{BasketProjector, BitRow};
use super::bit_block::BitBlock;
use super::node::EclatNode;
use super::vertical_bitmap::VerticalBitmap;
use super::weighted_bit_layout::WeightedBitLayout;
use crate::Item;
use crate::itemset::Baskets;
use crate::primitives::FlatLists;
use crate::primitives::bits::WordBitIter;
use crate::primitives::simd::vectorized;
use crate::search::{QueryContext, SearchResult};

/// The number of bits of a counter in [`DeferredCheck::has_frequent_extension`].
const COUNTER_BITS: usize = 5;

/// The highest minimum count for which the signatures speed up a maximality check.
pub const MAX_FILTERED_COUNT: u64 = 1 << COUNTER_BITS;

/// The baskets of a branch, whose items are positions in the extensions of its parent.
#[derive(Debug)]
pub struct DeferredBaskets {
    lists: FlatLists,
    /// The position of the branch. The items before it are deferred.
    branch_position: usize,
    /// For each basket, a Bloom filter of its frequent deferred items.
    signatures: Vec<u64>,
    /// The highest count of a deferred item.
    max_count: u64,
}

impl DeferredBaskets {
    /// Copies the `baskets` from which `node` was counted, and calls `consume_row` with the
    /// candidates and the weight of each.
    #[inline(always)]
    pub fn split_baskets(
        baskets: Baskets,
        branch_position: usize,
        node: &EclatNode,
        projector: BasketProjector,
        query_context: &QueryContext,
        mut consume_row: impl FnMut(BitRow, u64),
    ) -> SearchResult<Self> {
        let mut signatures = Vec::with_capacity(baskets.len());
        for chunk in baskets.iter_chunks() {
            query_context.check_cancelled()?;
            for (items, weight) in chunk.iter() {
                let mut row = 0;
                let mut signature = 0;
                for &item in items {
                    let position = projector.get_position(item);
                    let is_excluded = position < projector.first_candidate;
                    signature |= u64::from(is_excluded) << (position % u64::BITS);
                    row |= projector.get_candidate_bit(item);
                }
                signatures.push(signature);
                consume_row(row, weight);
            }
        }

        let excluded = &node.extensions[..node.first_candidate];
        let max_count = excluded.iter().map(|extension| extension.count).max().unwrap_or(0);
        Ok(Self { lists: baskets.to_lists(), branch_position, signatures, max_count })
    }
}

/// The database of a node whose excluded items are deferred.
#[derive(Debug)]
pub struct DeferredItems {
    /// The tidsets of the candidates, in which no baskets are merged.
    pub bitmap: VerticalBitmap,
    column_by_item: HashMap<Item, u32>,
    /// The basket of each bit of a tidset.
    basket_by_bit: Vec<u32>,
    /// The signature of the basket of each bit of a tidset.
    signature_by_bit: Vec<u64>,
    deferred: DeferredBaskets,
}

/// An itemset below a node with deferred items.
#[derive(Clone, Copy)]
pub struct DeferredCheck<'a> {
    items: &'a DeferredItems,
    /// The columns whose intersection is the tidset of the itemset.
    column_mask: BitRow,
}

/// One thread's buffers for a [`DeferredCheck`].
#[derive(Debug, Default)]
pub struct DeferredBuffers {
    columns: Vec<u32>,
    /// Indexed by deferred item. All zero between calls.
    counts: Vec<u64>,
    counted_baskets: Vec<u32>,
}

impl DeferredItems {
    /// An upper bound in bytes on the lists and signatures of `baskets`, which have at most two
    /// bits each, and on one thread's buffers.
    pub fn estimate_memory_size(baskets: Baskets) -> usize {
        const BYTES_PER_BASKET: usize = 44;
        baskets.len() * BYTES_PER_BASKET
            + size_of_val(baskets.values())
            + baskets.code_count * size_of::<u64>()
    }

    /// `bitmap` has the tidsets of the extensions of `node` in `bit_layout`.
    pub fn new(
        mut deferred: DeferredBaskets,
        bitmap: VerticalBitmap,
        bit_layout: &WeightedBitLayout,
        node: &EclatNode,
    ) -> Self {
        let mut basket_by_bit = Vec::with_capacity(64 * bit_layout.shifts.len());
        for rows in bit_layout.iter_word_rows() {
            basket_by_bit.extend_from_slice(rows);
            basket_by_bit.resize(basket_by_bit.len().next_multiple_of(64), 0);
        }
        let signatures = std::mem::take(&mut deferred.signatures);
        let signature_by_bit = basket_by_bit.iter().map(|&row| signatures[row as usize]).collect();
        let column_by_item =
            node.extensions.iter().map(|extension| (extension.item, extension.column)).collect();
        Self { bitmap, column_by_item, basket_by_bit, signature_by_bit, deferred }
    }

    /// The check for the prefix of the node.
    pub fn start_check(&self) -> DeferredCheck<'_> {
        DeferredCheck { items: self, column_mask: 0 }
    }

    /// Calls `visit_word(word_index, word)` for the nonzero words of the intersection of `columns`,
    /// until it returns true. Returns whether it did.
    #[inline(always)]
    fn find_word<S: Simd>(
        &self,
        simd: S,
        columns: &[u32],
        mut visit_word: impl FnMut(usize, u64) -> bool,
    ) -> bool {
        for block_index in 0..self.bitmap.blocks_per_column {
            let mut tidset = u64x8::splat(simd, u64::MAX);
            for &column in columns {
                tidset &= self.bitmap.get_block(column, block_index).load_vector(simd);
            }
            let words = tidset.to_array();
            for index in WordBitIter(tidset.simd_ne(u64x8::splat(simd, 0)).to_bitmask()) {
                if visit_word(block_index * BitBlock::WORD_COUNT + index, words[index]) {
                    return true;
                }
            }
        }
        false
    }

    /// Whether a deferred item reaches `min_count` in the intersection of `buffers.columns`.
    #[inline(never)]
    fn has_frequent_item<S: Simd>(
        &self,
        simd: S,
        min_count: u64,
        DeferredBuffers { columns, counts, counted_baskets }: &mut DeferredBuffers,
    ) -> bool {
        // The last counter receives the items that are not deferred.
        let item_count = self.deferred.branch_position;
        counts.resize(counts.len().max(item_count + 1), 0);
        let counts = &mut counts[..=item_count];
        let lists = &self.deferred.lists;
        let mut is_frequent = false;
        let mut count_word = |word_index: usize, word: u64| {
            let weight = 1 << self.bitmap.get_word_shift(word_index);
            for bit in WordBitIter(word) {
                let basket = self.basket_by_bit[64 * word_index + bit];
                counted_baskets.push(basket);
                for &item in &lists[basket as usize] {
                    let item = item_count.min(item as usize);
                    counts[item] += weight;
                    is_frequent |= (counts[item] >= min_count) & (item < item_count);
                }
            }
            is_frequent
        };
        let is_frequent = vectorized!(simd, self.find_word(simd, columns, &mut count_word));
        for basket in counted_baskets.drain(..) {
            lists[basket as usize]
                .iter()
                .for_each(|&item| counts[item_count.min(item as usize)] = 0);
        }
        is_frequent
    }
}

impl DeferredCheck<'_> {
    /// The bit of the candidate `item` for [`Self::with_columns`].
    #[inline(always)]
    pub fn get_column_mask(self, item: Item) -> BitRow {
        self.items.column_by_item.get(&item).map_or(0, |column| 1 << column)
    }

    /// The check for the itemset extended by the items of `column_mask`.
    #[inline(always)]
    pub fn with_columns(self, column_mask: BitRow) -> Self {
        Self { column_mask: self.column_mask | column_mask, ..self }
    }

    /// The check for the itemset extended by `item`.
    #[inline(always)]
    pub fn with_item(self, item: Item) -> Self {
        self.with_columns(self.get_column_mask(item))
    }

    #[inline(always)]
    fn load_columns(self, buffers: &mut DeferredBuffers) {
        buffers.columns.clear();
        let mut column_mask = self.column_mask;
        while column_mask != 0 {
            buffers.columns.push(column_mask.trailing_zeros());
            column_mask &= column_mask - 1;
        }
    }

    /// Whether all baskets of the itemset, which has the given `count`, contain one deferred item.
    #[inline(never)]
    pub fn is_subsumed<S: Simd>(self, simd: S, count: u64, buffers: &mut DeferredBuffers) -> bool {
        if count > self.items.deferred.max_count {
            return false;
        }
        let mut common_signature = u64::MAX;
        let is_disproved = vectorized!(simd, {
            self.load_columns(buffers);
            self.items.find_word(
                simd,
                &buffers.columns,
                #[inline(always)]
                |word_index, word| {
                    for bit in WordBitIter(word) {
                        common_signature &= self.items.signature_by_bit[64 * word_index + bit];
                    }
                    common_signature == 0
                },
            )
        });
        !is_disproved && self.items.has_frequent_item(simd, count, buffers)
    }

    /// Whether a deferred item reaches `min_count` together with the itemset.
    #[inline(never)]
    pub fn has_frequent_extension<S: Simd>(
        self,
        simd: S,
        min_count: u64,
        buffers: &mut DeferredBuffers,
    ) -> bool {
        self.load_columns(buffers);
        if self.items.bitmap.is_weighted() || min_count > MAX_FILTERED_COUNT {
            return self.items.has_frequent_item(simd, min_count, buffers);
        }

        // A bit-sliced counter for each bit of a signature, which overflows at `min_count`.
        let initial_count = MAX_FILTERED_COUNT - min_count;
        let mut planes: [u64; COUNTER_BITS] =
            std::array::from_fn(|bit_index| (initial_count >> bit_index & 1).wrapping_neg());
        let has_overflow = vectorized!(
            simd,
            self.items.find_word(
                simd,
                &buffers.columns,
                #[inline(always)]
                |word_index, word| {
                    let mut overflow_mask = 0;
                    for bit in WordBitIter(word) {
                        let mut carry = self.items.signature_by_bit[64 * word_index + bit];
                        for plane in &mut planes {
                            (*plane, carry) = (*plane ^ carry, *plane & carry);
                        }
                        overflow_mask |= carry;
                    }
                    overflow_mask != 0
                },
            )
        );
        has_overflow && self.items.has_frequent_item(simd, min_count, buffers)
    }
}
