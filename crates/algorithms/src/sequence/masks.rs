//! SIMD kernels that count and select the rows of a node by their extension masks.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{mask8x64, u8x32, u8x64, u64x4, u64x8};

use super::node::{FrequentExtension, SequenceNode};
use crate::primitives::bits::WordBitIter;

/// Number of rows selected at a time.
pub const BLOCK_ROW_COUNT: usize = 64;

/// Returns a bit for each of the first `row_count` masks that has `bit` set. `row_count` must be in
/// `1..=BLOCK_ROW_COUNT`.
#[inline(always)]
pub fn select_rows_with_bit<S: Simd>(simd: S, masks: &[u64], row_count: usize, bit: u32) -> u64 {
    let bit_mask = u64x8::splat(simd, 1 << bit);
    let mut selection = 0;
    for (index, lanes) in masks[..BLOCK_ROW_COUNT].chunks_exact(8).enumerate() {
        selection |= (u64x8::from_slice(simd, lanes) & bit_mask).simd_eq(bit_mask).to_bitmask()
            << (8 * index);
        if index == 0 && row_count <= 8 {
            break;
        }
    }
    selection & (u64::MAX >> (BLOCK_ROW_COUNT - row_count))
}

impl SequenceNode {
    /// Returns the range of `masks` that belongs to `plane`.
    #[inline(always)]
    pub fn get_plane_range(&self, plane: usize) -> Range<usize> {
        plane * self.row_count..(plane + 1) * self.row_count
    }

    /// Iterates over blocks of rows, yielding the masks in the plane of `child` and the positions.
    /// The mask slice extends past the block, to permit full SIMD loads.
    #[inline(always)]
    pub fn iter_blocks(&self, child: FrequentExtension) -> impl Iterator<Item = (&[u64], &[u32])> {
        let masks = &self.masks[self.get_plane_range(child.plane_index()).start..];
        let blocks = self.positions[..self.row_count].chunks(BLOCK_ROW_COUNT).enumerate();
        blocks.map(
            #[inline(always)]
            |(block_index, positions)| (&masks[block_index * BLOCK_ROW_COUNT..], positions),
        )
    }

    /// Returns the number of rows of the node that support `child`.
    #[inline(always)]
    pub fn count_supporting_rows<S: Simd>(&self, simd: S, child: FrequentExtension) -> usize {
        let mut row_count = 0;
        for (masks, positions) in self.iter_blocks(child) {
            row_count +=
                select_rows_with_bit(simd, masks, positions.len(), child.bit_index()).count_ones();
        }
        row_count as usize
    }
}

/// Returns, for each bit, the number of `masks` that have it set. `masks` has at most 255 elements.
#[inline(always)]
fn count_masks_per_bit<S: Simd>(simd: S, masks: &[u64]) -> u8x64<S> {
    // `count_masks_by_nibbles` needs a third of the instructions per mask, but has a fixed cost.
    const MIN_NIBBLE_MASK_COUNT: usize = 20;
    if masks.len() >= MIN_NIBBLE_MASK_COUNT {
        return count_masks_by_nibbles(simd, masks);
    }
    let mut counts = u8x64::splat(simd, 0);
    for &mask in masks {
        counts = mask8x64::from_bitmask(simd, mask).select(counts + 1, counts);
    }
    counts
}

/// Like [`count_masks_per_bit`], for at least 4 masks. Adds 4 masks at a time to 4-bit counters.
#[inline(always)]
fn count_masks_by_nibbles<S: Simd>(simd: S, masks: &[u64]) -> u8x64<S> {
    const NIBBLE_LOW_BITS: u64 = 0x1111_1111_1111_1111;
    const LOW_NIBBLES: u64 = 0x0f0f_0f0f_0f0f_0f0f;
    /// From index `n`: selects the last `n` of 4 lanes.
    const LAST_LANES: [u64; 7] = [0, 0, 0, 0, u64::MAX, u64::MAX, u64::MAX];
    /// A counter holds these vectors and the remainder.
    const GROUP_LEN: usize = 14;

    let zero = u64x4::splat(simd, 0);
    let mut remainder = u64x4::from_slice(simd, &masks[masks.len() - 4..])
        & u64x4::from_slice(simd, &LAST_LANES[masks.len() % 4..][..4]);
    // In each lane, byte `j` of `bytes[k]` counts bit `8 * j + k`.
    let mut bytes = [zero; 8];
    for group in masks.as_chunks::<4>().0.chunks(GROUP_LEN) {
        let mut nibbles = [zero; 4];
        for (counters, shift) in nibbles.iter_mut().zip(0..4) {
            *counters = (remainder >> shift) & NIBBLE_LOW_BITS;
        }
        remainder = zero;
        for lanes in group {
            let lanes = u64x4::load_array_ref(simd, lanes);
            for (counters, shift) in nibbles.iter_mut().zip(0..4) {
                *counters += (lanes >> shift) & NIBBLE_LOW_BITS;
            }
        }
        for (index, &counters) in nibbles.iter().enumerate() {
            bytes[index] += counters & LOW_NIBBLES;
            bytes[index + 4] += (counters >> 4) & LOW_NIBBLES;
        }
    }

    let mut low: u8x32<S> = sum_lanes([bytes[0], bytes[1], bytes[2], bytes[3]]).bitcast();
    let mut high: u8x32<S> = sum_lanes([bytes[4], bytes[5], bytes[6], bytes[7]]).bitcast();
    // Three perfect shuffles transpose a matrix of 8 by 8 bytes.
    for _ in 0..3 {
        (low, high) = (low.zip_low(high), low.zip_high(high));
    }
    low.combine(high)
}

/// Returns the sum of the lanes of each of `vectors`.
#[inline(always)]
fn sum_lanes<S: Simd>(vectors: [u64x4<S>; 4]) -> u64x4<S> {
    let [first, second, third, fourth] = vectors;
    let low = first.unzip_low(second) + first.unzip_high(second);
    let high = third.unzip_low(fourth) + third.unzip_high(fourth);
    low.unzip_low(high) + low.unzip_high(high)
}

/// Calls `visit(bit, count)` for each bit that is set in at least `min_count` masks.
#[inline(always)]
pub fn for_each_frequent_bit<S: Simd>(
    simd: S,
    masks: &[u64],
    min_count: u64,
    mut visit: impl FnMut(usize, u64),
) {
    const MAX_LANE_COUNT: usize = u8::MAX as usize;
    if masks.len() <= MAX_LANE_COUNT && min_count <= MAX_LANE_COUNT as u64 {
        let counts = count_masks_per_bit(simd, masks);
        for bit in WordBitIter(counts.simd_ge(min_count as u8).to_bitmask()) {
            visit(bit, counts.as_array()[bit].into());
        }
        return;
    }
    let mut totals = [0; 64];
    for masks in masks.chunks(MAX_LANE_COUNT) {
        for (total, count) in totals.iter_mut().zip(count_masks_per_bit(simd, masks).to_array()) {
            *total += u64::from(count);
        }
    }
    visit_frequent_totals(totals, min_count, visit);
}

/// Like [`for_each_frequent_bit`], but each mask counts with its weight.
#[inline(always)]
pub fn for_each_frequent_bit_weighted(
    masks: &[u64],
    weights: impl Iterator<Item = u64>,
    min_count: u64,
    visit: impl FnMut(usize, u64),
) {
    let mut totals = [0; 64];
    for (&mask, weight) in masks.iter().zip(weights) {
        for (bit, total) in totals.iter_mut().enumerate() {
            *total += if mask & 1 << bit == 0 { 0 } else { weight };
        }
    }
    visit_frequent_totals(totals, min_count, visit);
}

/// Calls `visit(bit, total)` for each of `totals` that is at least `min_count`.
#[inline(always)]
fn visit_frequent_totals(totals: [u64; 64], min_count: u64, mut visit: impl FnMut(usize, u64)) {
    for (bit, total) in totals.into_iter().enumerate() {
        if total >= min_count {
            visit(bit, total);
        }
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::primitives::simd::detect_simd_levels;

    #[test]
    fn bit_counts_match_scalar_counts() {
        let mut rng = fastrand::Rng::with_seed(1);
        for mask_count in [1, 19, 20, 21, 22, 23, 56, 59, 60, 115, 255, 256, 600] {
            // Bit 0 is set in every mask, which fills its counters.
            let masks: Vec<u64> = (0..mask_count).map(|_| rng.u64(..) | 1).collect();
            let mut expected = Vec::new();
            let weights = std::iter::repeat(1);
            for_each_frequent_bit_weighted(&masks, weights, 1, |bit, count| {
                expected.push((bit, count))
            });
            for (level_name, level) in detect_simd_levels() {
                let mut actual = Vec::new();
                dispatch!(level, simd => {
                    for_each_frequent_bit(simd, &masks, 1, |bit, count| actual.push((bit, count)));
                });
                assert_eq!(actual, expected, "{mask_count} masks on {level_name}");
            }
        }
    }
}
