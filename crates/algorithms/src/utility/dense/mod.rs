//! A conditional database as a matrix, in which rows with the same candidates are merged.

mod projector;

pub use projector::DenseProjector;

use super::buffers::BufferAllocator;
use super::integer::{LANE_COUNT, UtilityInteger, Vector};
use super::node::ColumnLayout;
use crate::search::SearchResult;

/// The lane of a row that holds its weight.
pub const WEIGHT_LANE: usize = 0;

/// The lane of a row that holds the utility of the prefix.
pub const PREFIX_LANE: usize = 1;

/// The lane of the first column.
pub const FIRST_COLUMN_LANE: usize = 2;

/// Each row is a mask of the columns that it contains, and vectors with one lane per live column.
///
/// Bit 0 of a mask is the first lane of the vector that holds the first candidate, so the number of
/// optional columns is not limited.
#[derive(Default)]
pub struct DenseDatabase<U> {
    pub layout: ColumnLayout,
    pub masks: Vec<u64>,
    /// `stride` vectors for each row, followed by unused ones. A lane is zero if the row does not
    /// contain its column.
    pub vectors: Vec<Vector<U>>,
    pub stride: usize,
}

impl ColumnLayout {
    /// Whether a [`DenseDatabase`] can hold these columns.
    pub fn fits_into_mask(self) -> bool {
        self.get_bit_index(self.column_count) < u64::BITS as usize
    }

    /// The number of vectors in a row.
    #[inline(always)]
    pub fn compute_stride(self) -> usize {
        count_vectors(self.live_count)
    }

    /// The bit of `column` in a mask. `column` must not be optional.
    #[inline(always)]
    pub fn get_bit_index(self, column: usize) -> usize {
        FIRST_COLUMN_LANE + column - LANE_COUNT * self.first_masked_vector()
    }

    /// The bits below that of `column`. Those below the first candidate are set in every mask.
    #[inline(always)]
    pub fn get_bits_below(self, column: usize) -> u64 {
        (1 << self.get_bit_index(column)) - 1
    }

    /// The index of the vector whose lanes are the low byte of a mask.
    #[inline(always)]
    pub fn first_masked_vector(self) -> usize {
        (FIRST_COLUMN_LANE + self.first_candidate) / LANE_COUNT
    }
}

/// The number of vectors that hold the weight, the prefix and `column_count` columns.
#[inline(always)]
fn count_vectors(column_count: usize) -> usize {
    (FIRST_COLUMN_LANE + column_count).div_ceil(LANE_COUNT)
}

/// Returns the lanes of vector `vector_index` that hold one of the first `column_count` columns.
#[inline(always)]
pub fn select_column_lanes<U: UtilityInteger>(
    vector_index: usize,
    column_count: usize,
) -> Vector<U> {
    let get_bits_below = |lane: usize| {
        ((1u32 << lane.saturating_sub(vector_index * LANE_COUNT).min(LANE_COUNT)) - 1) as u8
    };
    let end_lane = FIRST_COLUMN_LANE + column_count;
    Vector::from_bits(get_bits_below(end_lane) & !get_bits_below(FIRST_COLUMN_LANE))
}

impl<U: UtilityInteger> DenseDatabase<U> {
    #[inline(always)]
    pub fn get_row(&self, row: usize) -> &[Vector<U>] {
        &self.vectors[row * self.stride..][..self.stride]
    }
}

/// A hash table that finds the merged row with the same candidates as a mask.
#[derive(Default)]
pub struct RowMerger {
    /// The successor of a row index, or 0 in an empty slot.
    slots: Vec<u32>,
    candidate_bits: u64,
    hash_shift: u32,
}

impl RowMerger {
    /// Empties the table for `row_count` rows, and returns the maximum number of merged rows.
    #[inline(always)]
    pub fn reset(
        &mut self,
        row_count: usize,
        candidate_bits: u64,
        allocator: &mut BufferAllocator,
    ) -> SearchResult<usize> {
        let max_row_count = (row_count as u64).min(1 << candidate_bits.count_ones()) as usize;
        let slot_count = (4 * max_row_count).next_power_of_two().max(2);
        allocator.fill(&mut self.slots, slot_count, 0)?;
        self.candidate_bits = candidate_bits;
        self.hash_shift = u64::BITS - slot_count.trailing_zeros();
        Ok(max_row_count)
    }

    /// Merges `mask` into `masks`, and returns the index of its merged row. A merged row contains
    /// an excluded column only if all its rows do.
    #[inline(always)]
    pub fn insert_mask(&mut self, mask: u64, masks: &mut Vec<u64>) -> usize {
        let key = mask & self.candidate_bits;
        let mut slot = (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> self.hash_shift) as usize;
        while let Some(row) = (self.slots[slot] as usize).checked_sub(1) {
            if masks[row] & self.candidate_bits == key {
                masks[row] &= mask;
                return row;
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        masks.push(mask);
        self.slots[slot] = masks.len() as u32;
        masks.len() - 1
    }
}
