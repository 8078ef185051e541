//! SIMD searches in a bitmap projection. Each may read up to one vector past its range.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{mask64x8, u8x32, u64x8};

/// Returns the first position of `item` at or after `start`. `items[start..]` must contain `item`.
#[inline(always)]
pub fn find_next_item<S: Simd>(simd: S, items: &[u8], mut start: usize, item: u8) -> usize {
    // The first comparison is outside the loop, where it needs fewer bounds checks.
    let mut hits = u8x32::from_slice(simd, &items[start..start + 32]).simd_eq(item).to_bitmask();
    while hits == 0 {
        std::hint::cold_path();
        start += 32;
        hits = u8x32::from_slice(simd, &items[start..start + 32]).simd_eq(item).to_bitmask();
    }
    start + hits.trailing_zeros() as usize
}

/// The result of [`find_superset_events`].
pub struct SupersetEvents {
    /// Position of the first matching event, or `usize::MAX` if there is none.
    pub first_position: usize,
    /// The union of the masks of all matching events.
    pub union_mask: u64,
}

/// Finds the events in `range` that have all bits of `required_mask`.
#[inline(always)]
pub fn find_superset_events<S: Simd>(
    simd: S,
    events: &[u64],
    range: Range<usize>,
    required_mask: u64,
) -> SupersetEvents {
    let required_mask = u64x8::splat(simd, required_mask);
    let mut first_position = usize::MAX;
    let mut union = u64x8::splat(simd, 0);
    for start in range.clone().step_by(8) {
        let lanes = u64x8::from_slice(simd, &events[start..start + 8]);
        let range_mask = (1 << (range.end - start).min(8)) - 1;
        let hits = (lanes & required_mask).simd_eq(required_mask).to_bitmask() & range_mask;
        union = mask64x8::from_bitmask(simd, hits).select(union | lanes, union);
        let hit_position =
            if hits == 0 { usize::MAX } else { start + hits.trailing_zeros() as usize };
        first_position = first_position.min(hit_position);
    }
    let union_mask = union.to_array().into_iter().fold(0, |mask, lane| mask | lane);
    SupersetEvents { first_position, union_mask }
}
