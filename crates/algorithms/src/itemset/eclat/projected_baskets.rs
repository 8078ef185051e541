//! The projected baskets of a node as item lists: the intermediate form from which each layout is
//! built.
//!
//! A large database is projected in *parts*. Threads then project parts in parallel, cancellation
//! is checked between parts, and the output for one part stays in the CPU cache.

use std::ops::RangeInclusive;

use super::layout_cost::DatabaseShape;
use super::node::EclatNode;
use super::vertical_bitmap::VerticalBitmap;
use super::weighted_bit_layout::WeightedBitLayout;
use crate::itemset::Baskets;
use crate::primitives::FlatLists;
use crate::search::{QueryContext, SearchResult};

/// The range of the target number of item occurrences in a part. More parts make it slower to
/// gather the baskets of a rare item.
const PART_VALUE_COUNT_RANGE: RangeInclusive<usize> =
    if cfg!(test) { 300..=300 } else { 1 << 19..=1 << 22 };

/// One part of a node's baskets. Each item is a position in the node's extensions.
#[derive(Debug, Default)]
pub struct ProjectedBaskets {
    pub lists: FlatLists,
    /// Empty if every weight is 1.
    pub weights: Vec<u64>,
    /// The number of values in `lists` that are candidates.
    pub candidate_value_count: usize,
    /// The total number of values that all branches read: each list once for each of its
    /// candidates.
    pub read_count: usize,
    bit_layout: WeightedBitLayout,
}

impl ProjectedBaskets {
    /// An upper bound in bytes on the baskets, their occurrence lists and one branch's copy of
    /// them.
    pub fn estimate_memory_size(basket_count: usize, value_count: usize) -> usize {
        basket_count * (size_of::<u32>() + size_of::<u64>()) + value_count * 3 * size_of::<u32>()
    }

    /// Borrows the baskets. `item_count` is the number of extensions of their node.
    pub fn as_baskets(&self, item_count: usize) -> Baskets<'_> {
        let weights = (!self.weights.is_empty()).then_some(&self.weights[..]);
        Baskets::new(&self.lists, weights, item_count)
    }

    /// Converts the baskets to tidsets. Returns `None` if they fit in `node.word_tidsets`.
    pub fn convert_to_bits(&mut self, node: &mut EclatNode) -> Option<VerticalBitmap> {
        self.bit_layout.assign_bits(self.lists.len(), &self.weights);
        self.bit_layout.build_tidsets(node, |rows, node| self.set_tidset_bits(rows, node))
    }

    /// Writes the tidsets into the zeroed `bitmap`, starting at `first_word_index` of each column.
    fn fill_bitmap(
        &self,
        bitmap: &mut VerticalBitmap,
        first_word_index: usize,
        node: &mut EclatNode,
    ) {
        // Dense baskets are collected in a buffer, so that each word of `bitmap` is written once.
        let word_count = node.extensions.len() * self.bit_layout.shifts.len();
        if self.lists.values.len() >= 2 * word_count {
            let set_bits = |rows: &[u32], node: &mut EclatNode| self.set_tidset_bits(rows, node);
            return self.bit_layout.fill_bitmap(bitmap, first_word_index, node, set_bits);
        }

        for (word_index, rows) in (first_word_index..).zip(self.bit_layout.iter_word_rows()) {
            for (bit, &row) in rows.iter().enumerate() {
                for &position in &self.lists[row as usize] {
                    *bitmap.get_word_mut(position as usize, word_index) |= 1 << bit;
                }
            }
        }
    }

    /// Sets bit `n` in `node.word_tidsets` for each item of the basket `rows[n]`.
    fn set_tidset_bits(&self, rows: &[u32], node: &mut EclatNode) {
        for (bit, &row) in rows.iter().enumerate() {
            node.word_tidsets.add_basket(bit, &self.lists[row as usize]);
        }
    }
}

/// The number of baskets in a part. Each part has tables indexed by extension, so its size grows
/// with the number of extensions to amortize those tables.
pub fn compute_part_len(baskets: Baskets, node: &EclatNode) -> usize {
    let extension_count = node.extensions.len();
    let value_count = baskets.values().len().max(1);
    let min_values_per_extension = if cfg!(test) { 1 } else { 32 };
    let target_value_count =
        (value_count / 16).clamp(*PART_VALUE_COUNT_RANGE.start(), *PART_VALUE_COUNT_RANGE.end());
    let values_per_part = target_value_count.max(min_values_per_extension * extension_count);
    (baskets.len() * values_per_part / value_count).max(extension_count).max(1)
}

/// If vertical tidsets are estimated to cost at most `max_cost`, assigns the bit layout of each of
/// the `parts` and returns the size of the bitmap in bytes. Otherwise returns `None`.
pub fn plan_vertical_bitmap(
    parts: &mut [ProjectedBaskets],
    shape: DatabaseShape,
    max_cost: f64,
    query_context: &QueryContext,
) -> SearchResult<Option<usize>> {
    let is_cheaper = |word_count| {
        shape.basket_count == 0 || shape.estimate_vertical_cost(word_count) <= max_cost
    };
    if !is_cheaper(shape.basket_count.div_ceil(64)) {
        return Ok(None);
    }

    // Weights can require more than one bit for a basket, so compare again with the exact layout.
    let is_only_part = parts.len() == 1;
    for ProjectedBaskets { lists, weights, bit_layout, .. } in &mut *parts {
        query_context.check_cancelled()?;
        bit_layout.assign_part_bits(lists.len(), weights, is_only_part);
    }
    let word_count = parts.iter().map(|part| part.bit_layout.shifts.len()).sum();
    Ok(is_cheaper(word_count)
        .then(|| VerticalBitmap::estimate_memory_size(shape.node.extensions.len(), word_count)))
}

/// Builds the tidsets that [`plan_vertical_bitmap`] has planned. Returns `None` if they fit in
/// `node.word_tidsets`.
pub fn build_vertical_bitmap(
    parts: &[ProjectedBaskets],
    node: &mut EclatNode,
    query_context: &QueryContext,
) -> SearchResult<Option<VerticalBitmap>> {
    if let [only_part] = parts
        && only_part.bit_layout.single_word_weights.is_some()
    {
        return Ok(only_part
            .bit_layout
            .build_tidsets(node, |rows, node| only_part.set_tidset_bits(rows, node)));
    }

    let shifts: Vec<u8> = parts.iter().flat_map(|part| &part.bit_layout.shifts).copied().collect();
    let mut bitmap = VerticalBitmap::new(node.extensions.len(), &shifts);
    let mut first_word_index = 0;
    for part in parts {
        query_context.check_cancelled()?;
        part.fill_bitmap(&mut bitmap, first_word_index, node);
        first_word_index += part.bit_layout.shifts.len();
    }
    bitmap.init_root_node(node);
    Ok(Some(bitmap))
}
