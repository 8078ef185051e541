//! Finds the items of a [horizontal bitmap](super::horizontal_bitmap) that occur in enough rows.
//!
//! A bit-sliced counter, with one vector for each bit, counts a *tile* of 512 items in parallel. It
//! counts either the rows that contain an item or those that miss it, whichever has the lower limit.

use fearless_simd::prelude::*;
use fearless_simd::u64x8;

use super::bit_block::{BitBlock, is_zero};

/// Above this minimum number of rows, a filter may let all items pass.
pub const MAX_FILTERED_ROW_COUNT: usize = 1 << 10;

/// Tests whether items occur in a minimum number of `rows`.
#[derive(Clone, Copy)]
pub struct TileFilter<'a> {
    rows: &'a [u32],
    /// All ones if misses are counted, and zero if occurrences are counted.
    inversion_mask: u64,
    /// The highest count that does not overflow the counter.
    limit: usize,
    /// The number of rows after which all counters of a tile have probably overflowed.
    early_exit_row_count: usize,
}

impl<'a> TileFilter<'a> {
    /// Returns `None` if there are fewer than `min_row_count` rows. Items that are independent of
    /// the rows are expected to miss at least one of any `independent_row_count` rows.
    #[inline(always)]
    pub fn new(
        rows: &'a [u32],
        min_row_count: usize,
        independent_row_count: usize,
    ) -> Option<Self> {
        let max_miss_count = rows.len().checked_sub(min_row_count)?;
        Some(if max_miss_count < min_row_count || min_row_count == 0 {
            let early_exit_row_count = max_miss_count + max_miss_count / 2 + independent_row_count;
            Self { rows, inversion_mask: u64::MAX, limit: max_miss_count, early_exit_row_count }
        } else {
            let limit = min_row_count - 1;
            Self { rows, inversion_mask: 0, limit, early_exit_row_count: rows.len() }
        })
    }

    /// A mask that includes every item of `tile` that passes. `tile` has one block for each row.
    #[inline(always)]
    pub fn find_items<S: Simd>(self, simd: S, tile: &[BitBlock]) -> BitBlock {
        let overflow_mask = match self.limit {
            0..4 => self.find_overflows::<S, 2>(simd, tile),
            4..16 => self.find_overflows::<S, 4>(simd, tile),
            16..64 => self.find_overflows::<S, 6>(simd, tile),
            64..MAX_FILTERED_ROW_COUNT => self.find_overflows::<S, 10>(simd, tile),
            _ => return BitBlock([u64::MAX; _]),
        };
        BitBlock((overflow_mask ^ self.inversion_mask).to_array())
    }

    /// A mask of the items whose count exceeds `limit`, which must fit in `COUNTER_BITS` bits.
    #[inline(always)]
    fn find_overflows<S: Simd, const COUNTER_BITS: usize>(
        self,
        simd: S,
        tile: &[BitBlock],
    ) -> u64x8<S> {
        let zero = u64x8::splat(simd, 0);
        let mut counter = SlicedCounter { planes: [zero; COUNTER_BITS], overflow_mask: zero };
        for (bit_index, plane) in counter.planes.iter_mut().enumerate() {
            *plane = u64x8::splat(simd, (self.limit as u64 >> bit_index & 1).wrapping_sub(1));
        }

        let inversion_mask = u64x8::splat(simd, self.inversion_mask);
        let (pairs, odd_row) = self.rows.as_chunks::<2>();
        if let [row] = *odd_row {
            counter.add_pair(tile[row as usize].load_vector(simd) ^ inversion_mask, zero);
        }
        let (early_pairs, late_pairs) =
            pairs.split_at(self.early_exit_row_count.div_ceil(2).min(pairs.len()));
        for pairs in [early_pairs, late_pairs] {
            for &[left_row, right_row] in pairs {
                counter.add_pair(
                    tile[left_row as usize].load_vector(simd) ^ inversion_mask,
                    tile[right_row as usize].load_vector(simd) ^ inversion_mask,
                );
            }
            if late_pairs.is_empty() || is_zero(simd, !counter.overflow_mask) {
                break;
            }
        }
        counter.overflow_mask
    }
}

/// One counter for each item of a tile. `planes[n]` has bit `n` of every counter.
struct SlicedCounter<S: Simd, const COUNTER_BITS: usize> {
    planes: [u64x8<S>; COUNTER_BITS],
    overflow_mask: u64x8<S>,
}

impl<S: Simd, const COUNTER_BITS: usize> SlicedCounter<S, COUNTER_BITS> {
    /// Adds two bits to each counter, with a full adder.
    #[inline(always)]
    fn add_pair(&mut self, left: u64x8<S>, right: u64x8<S>) {
        let mut carry = (left & right) | (self.planes[0] & (left ^ right));
        self.planes[0] ^= left ^ right;
        for plane in &mut self.planes[1..] {
            (*plane, carry) = (*plane ^ carry, *plane & carry);
        }
        self.overflow_mask |= carry;
    }
}

/// The first item of `tile` that occurs in all `rows`, as an index into the tile.
#[inline(always)]
pub fn find_common_item<S: Simd>(simd: S, tile: &[BitBlock], rows: &[u32]) -> Option<usize> {
    const ROWS_PER_TEST: usize = 8;
    let mut common_items = u64x8::splat(simd, u64::MAX);
    for rows in rows.chunks(ROWS_PER_TEST) {
        for &row in rows {
            common_items &= tile[row as usize].load_vector(simd);
        }
        if is_zero(simd, common_items) {
            return None;
        }
    }
    let nonzero_mask = common_items.simd_ne(u64x8::splat(simd, 0)).to_bitmask();
    let word_index = nonzero_mask.trailing_zeros() as usize;
    Some(64 * word_index + common_items.to_array()[word_index].trailing_zeros() as usize)
}
