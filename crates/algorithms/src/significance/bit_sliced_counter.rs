//! 512 counters that are updated together, one for each permutation of a block.
//!
//! The naive method adds one bit to each counter for each transaction. Here plane `i` contains bit
//! `i` of all counters, so one vector operation acts on all of them. Adding a row is then a ripple
//! carry through the planes. A tree of carry-save adders (Harley and Seal) reduces 16 rows to one
//! carry, which leaves about five operations per row.

use fearless_simd::prelude::*;
use fearless_simd::u64x8;

use super::contrast_test::Tail;

/// The number of rows that one tree of carry-save adders sums.
pub(super) const ROWS_PER_TREE: usize = 1 << TREE_DEPTH;

const TREE_DEPTH: usize = 4;

/// Counts are below 2^31, and a tree reads planes above the one that it adds to.
const MAX_PLANE_COUNT: usize = 31 + TREE_DEPTH;

/// One bit for each permutation of a block. It fills one cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(align(64))]
pub(super) struct PermutationBits(pub [u64; 8]);

impl PermutationBits {
    pub const LEN: usize = 512;

    #[inline(always)]
    fn load_vector<S: Simd>(&self, simd: S) -> u64x8<S> {
        u64x8::load_array_ref(simd, &self.0)
    }
}

/// The highest or lowest value among some counters.
pub(super) struct ExtremeCount {
    pub value: u64,
    /// The permutations whose counter has that value.
    pub permutations: PermutationBits,
}

#[derive(Clone)]
pub(super) struct BitSlicedCounter {
    planes: [PermutationBits; MAX_PLANE_COUNT],
    /// The number of planes in use.
    plane_count: usize,
}

impl Default for BitSlicedCounter {
    fn default() -> Self {
        Self { planes: [PermutationBits::default(); MAX_PLANE_COUNT], plane_count: 0 }
    }
}

impl BitSlicedCounter {
    /// Sets all counters to 0. They must stay at or below `max_count` until the next reset.
    #[inline(always)]
    pub fn reset(&mut self, max_count: u64) {
        self.planes[..self.plane_count].fill(PermutationBits::default());
        self.plane_count = (u64::BITS - max_count.leading_zeros()) as usize;
    }

    /// Adds `2^plane` to each counter for each of the `rows` at `indices` that has its bit set.
    #[inline(always)]
    pub fn add_rows<S: Simd>(
        &mut self,
        simd: S,
        plane: usize,
        rows: &[PermutationBits],
        indices: &[[u32; ROWS_PER_TREE]],
    ) {
        let high_plane_count = self.plane_count.saturating_sub(plane + TREE_DEPTH);
        let (low_planes, high_planes) = self.planes[plane..].split_at_mut(TREE_DEPTH);
        let mut adder = CarrySaveAdder {
            simd,
            rows,
            ones: low_planes[0].load_vector(simd),
            twos: low_planes[1].load_vector(simd),
            fours: low_planes[2].load_vector(simd),
            eights: low_planes[3].load_vector(simd),
        };
        for indices in indices {
            let mut carry = adder.add_16_rows(indices);
            for plane in &mut high_planes[..high_plane_count] {
                let bits = plane.load_vector(simd);
                plane.0 = (bits ^ carry).into();
                carry &= bits;
            }
        }
        low_planes[0].0 = adder.ones.into();
        low_planes[1].0 = adder.twos.into();
        low_planes[2].0 = adder.fours.into();
        low_planes[3].0 = adder.eights.into();
    }

    /// Finds the counters of `remaining` that are furthest in `tail`, and removes them from it.
    #[inline(always)]
    pub fn take_extreme<S: Simd>(
        &self,
        simd: S,
        tail: Tail,
        remaining: &mut PermutationBits,
    ) -> Option<ExtremeCount> {
        let zero = u64x8::splat(simd, 0);
        let mut selected = remaining.load_vector(simd);
        if !selected.simd_ne(zero).any_true() {
            return None;
        }
        // The minimum is the maximum of the complements.
        let complement = if tail == Tail::Upper { 0 } else { u64::MAX };
        let mut value = 0;
        for plane in self.planes[..self.plane_count].iter().rev() {
            let narrowed = selected & (plane.load_vector(simd) ^ u64x8::splat(simd, complement));
            let has_bit = narrowed.simd_ne(zero).any_true();
            // Branch-free, because `has_bit` is unpredictable.
            selected =
                narrowed | (selected & u64x8::splat(simd, u64::from(has_bit).wrapping_sub(1)));
            value = 2 * value + (u64::from(has_bit) ^ (complement & 1));
        }
        remaining.0 = (remaining.load_vector(simd) ^ selected).into();
        Some(ExtremeCount { value, permutations: PermutationBits(selected.into()) })
    }
}

/// The four lowest planes of a sum, in registers. Each method returns the carry of its rows.
struct CarrySaveAdder<'a, S: Simd> {
    simd: S,
    rows: &'a [PermutationBits],
    ones: u64x8<S>,
    twos: u64x8<S>,
    fours: u64x8<S>,
    eights: u64x8<S>,
}

impl<S: Simd> CarrySaveAdder<'_, S> {
    #[inline(always)]
    fn add_16_rows(&mut self, indices: &[u32]) -> u64x8<S> {
        let left = self.add_8_rows(&indices[..8]);
        let right = self.add_8_rows(&indices[8..]);
        add_with_carry(&mut self.eights, left, right)
    }

    #[inline(always)]
    fn add_8_rows(&mut self, indices: &[u32]) -> u64x8<S> {
        let left = self.add_4_rows(&indices[..4]);
        let right = self.add_4_rows(&indices[4..]);
        add_with_carry(&mut self.fours, left, right)
    }

    #[inline(always)]
    fn add_4_rows(&mut self, indices: &[u32]) -> u64x8<S> {
        let left = self.add_2_rows(&indices[..2]);
        let right = self.add_2_rows(&indices[2..]);
        add_with_carry(&mut self.twos, left, right)
    }

    #[inline(always)]
    fn add_2_rows(&mut self, indices: &[u32]) -> u64x8<S> {
        let left = self.rows[indices[0] as usize].load_vector(self.simd);
        let right = self.rows[indices[1] as usize].load_vector(self.simd);
        add_with_carry(&mut self.ones, left, right)
    }
}

/// A full adder: adds `left` and `right` to `sum`, and returns the carry.
#[inline(always)]
fn add_with_carry<S: Simd>(sum: &mut u64x8<S>, left: u64x8<S>, right: u64x8<S>) -> u64x8<S> {
    let parity = left ^ right;
    let carry = (left & right) | (parity & *sum);
    *sum ^= parity;
    carry
}
