//! The unit in which both bitmap layouts are stored and processed.

use fearless_simd::prelude::*;
use fearless_simd::{u64x4, u64x8};

/// One cache line of bits, which is also one vector of the widest SIMD level.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
pub struct BitBlock(pub [u64; BitBlock::WORD_COUNT]);

impl BitBlock {
    pub const WORD_COUNT: usize = 8;
    pub const BIT_COUNT: usize = 64 * Self::WORD_COUNT;

    #[inline(always)]
    pub fn load_vector<S: Simd>(&self, simd: S) -> u64x8<S> {
        u64x8::load_array_ref(simd, &self.0)
    }

    /// The concatenated words of `blocks`.
    #[inline(always)]
    pub fn as_words(blocks: &[Self]) -> &[u64] {
        // SAFETY: a block is `repr(C)`, and its size is that of its words, so it has no padding.
        unsafe {
            std::slice::from_raw_parts(blocks.as_ptr().cast(), blocks.len() * Self::WORD_COUNT)
        }
    }
}

/// Sets `output` to the intersection of `left` and `right`.
#[inline(always)]
pub fn intersect_into<S: Simd>(
    simd: S,
    left: &[BitBlock],
    right: &[BitBlock],
    output: &mut [BitBlock],
) {
    for ((output, left), right) in output.iter_mut().zip(left).zip(right) {
        output.0 = (left.load_vector(simd) & right.load_vector(simd)).to_array();
    }
}

/// Whether `tidset` is a subset of `column`. Most columns fail in the first block.
#[inline(always)]
pub fn is_subset<S: Simd>(simd: S, tidset: &[BitBlock], column: &[BitBlock]) -> bool {
    for (tidset, column) in tidset.iter().zip(column) {
        if !is_zero(simd, tidset.load_vector(simd) & !column.load_vector(simd)) {
            return false;
        }
    }
    true
}

#[inline(always)]
pub fn is_zero<S: Simd>(simd: S, bits: u64x8<S>) -> bool {
    let (low, high) = bits.split();
    (low | high).simd_eq(u64x4::splat(simd, 0)).all_true()
}

/// Transposes eight bit matrices of 64 by 64 bits, one in each SIMD lane.
#[inline(always)]
pub fn transpose_bit_matrices<S: Simd>(simd: S, bit_matrices: &mut [BitBlock; 64]) {
    let mut mask = u64::MAX >> 32;
    for span in [32, 16, 8, 4, 2, 1] {
        // Swap the off-diagonal quadrants of every submatrix of width `2 * span`.
        for pair in bit_matrices.chunks_exact_mut(2 * span) {
            let (upper, lower) = pair.split_at_mut(span);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let upper_bits = u64x8::load_array(simd, upper.0);
                let lower_bits = u64x8::load_array(simd, lower.0);
                let swap_mask = ((upper_bits >> span as u32) ^ lower_bits) & mask;
                upper.0 = (upper_bits ^ (swap_mask << span as u32)).to_array();
                lower.0 = (lower_bits ^ swap_mask).to_array();
            }
        }
        mask ^= mask << (span / 2);
    }
}
