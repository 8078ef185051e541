//! Projects baskets that are stored as item lists onto the extensions of a node.

use super::projected_baskets::ProjectedBaskets;
use crate::itemset::{Baskets, ItemsetKind};
use crate::primitives::FlatLists;

/// The number of values by which the output buffer of a projection is extended at a time.
const BUFFER_GROWTH_STEP: usize = 1024;

/// A basket with one bit for each extension of a node.
pub type BitRow = u128;

/// The bit of a [`BitRow`] for each value in `BasketProjector::positions`.
static BIT_BY_POSITION: [BitRow; BitRow::BITS as usize + 1] = {
    let mut bits = [0; _];
    let mut position = 1;
    while position < bits.len() {
        bits[position] = 1 << (position - 1);
        position += 1;
    }
    bits
};

/// Projects baskets onto the extensions of one node.
#[derive(Clone, Copy)]
pub struct BasketProjector<'a> {
    /// The position of each item in the node's extensions plus one, or zero if it is absent.
    pub positions: &'a [u32],
    pub first_candidate: u32,
    pub kind: ItemsetKind,
}

impl BasketProjector<'_> {
    /// Copies `baskets` to `output`, with each item replaced by its position in the child's
    /// extensions. Omits other items, baskets that cannot affect the subtree, and baskets that fail
    /// `is_required`.
    #[inline(always)]
    pub fn project_baskets(
        self,
        baskets: Baskets,
        output: &mut ProjectedBaskets,
        mut is_required: impl FnMut(&[u32]) -> bool,
    ) {
        let Self { positions, first_candidate, .. } = self;
        let min_candidate_count = self.get_min_candidate_count();
        let ProjectedBaskets {
            lists: FlatLists { values, offsets },
            weights,
            candidate_value_count,
            read_count,
            ..
        } = output;
        offsets.truncate(1);
        weights.clear();
        *candidate_value_count = 0;
        *read_count = 0;

        // Reserve capacity for all input values: reallocating would copy `values`, and unused
        // pages take no physical memory.
        values.reserve((baskets.values().len() + BUFFER_GROWTH_STEP).saturating_sub(values.len()));
        let mut start = 0;
        for (items, weight) in baskets.iter() {
            if values.len() < start + items.len() {
                values.resize(start + items.len() + BUFFER_GROWTH_STEP, 0);
            }

            // Branchless: every item is written, but `len` advances only for an extension.
            let row = &mut values[start..][..items.len()];
            let mut len = 0;
            let mut candidate_count = 0;
            for &item in items {
                let position = positions[item as usize];
                row[len] = position.wrapping_sub(1);
                len += usize::from(position > 0);
                candidate_count += usize::from(position > first_candidate);
            }
            if candidate_count >= min_candidate_count && weight > 0 && is_required(&row[..len]) {
                start += len;
                offsets.push(start as u32);
                *candidate_value_count += candidate_count;
                *read_count += candidate_count * len;
                weights.extend(baskets.weights().map(|_| weight));
            }
        }
        values.truncate(start);
    }

    /// The position of `item` in the node's extensions, or `u32::MAX` if it is not among them.
    #[inline(always)]
    pub fn get_position(self, item: u32) -> u32 {
        self.positions[item as usize].wrapping_sub(1)
    }

    /// The bit of `item` in a row of the node's candidates, which must fit in a [`BitRow`].
    #[inline(always)]
    pub fn get_candidate_bit(self, item: u32) -> BitRow {
        BIT_BY_POSITION[self.positions[item as usize].saturating_sub(self.first_candidate) as usize]
    }

    /// Converts a basket to a row of bits. The node must have at most `BitRow::BITS` extensions.
    #[inline(always)]
    pub fn project_to_bit_row(self, items: &[u32]) -> BitRow {
        let get_bit = |item: u32| BIT_BY_POSITION[self.positions[item as usize] as usize];
        items.iter().fold(0, |row, &item| row | get_bit(item))
    }

    /// Whether the basket `row` can affect the subtree. The node must have a candidate.
    #[inline(always)]
    pub fn can_affect_subtree(self, row: BitRow) -> bool {
        (row >> self.first_candidate).count_ones() as usize >= self.get_min_candidate_count()
    }

    /// The number of candidates below which a basket cannot affect the subtree.
    #[inline(always)]
    fn get_min_candidate_count(self) -> usize {
        // In a frequent search, a basket with one candidate contributes only to that candidate's
        // count, which is already known.
        if self.kind == ItemsetKind::Frequent { 2 } else { 1 }
    }
}
