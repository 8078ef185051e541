//! SIMD searches in the codes of a sequence database. Each may read into the database's padding.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::u32x16;

use super::super::prefix::{Code, SequenceExtension};

/// Number of codes that [`compare_range`] compares.
const LANES: usize = 32;

/// Returns a bit for each of the first `LANES` positions of `range` that has `code`.
#[inline(always)]
fn compare_range<S: Simd>(simd: S, codes: &[Code], range: Range<usize>, code: Code) -> u64 {
    let (low, high) = codes[range.start..range.start + LANES].split_at(LANES / 2);
    let low = u32x16::from_slice(simd, low).simd_eq(code).to_bitmask();
    let high = u32x16::from_slice(simd, high).simd_eq(code).to_bitmask();
    (low | high << (LANES / 2)) & ((1 << range.len().min(LANES)) - 1)
}

/// Returns the first position in `range` that has `code`.
#[inline(always)]
pub fn find_first_code<S: Simd>(
    simd: S,
    codes: &[Code],
    mut range: Range<usize>,
    code: Code,
) -> Option<usize> {
    loop {
        let hits = compare_range(simd, codes, range.clone(), code);
        if range.len() <= LANES || hits != 0 {
            return (hits != 0).then_some(range.start + hits.trailing_zeros() as usize);
        }
        range.start += LANES;
    }
}

/// Returns the last position in `range` that has `code`.
#[inline(always)]
pub fn find_last_code<S: Simd>(
    simd: S,
    codes: &[Code],
    mut range: Range<usize>,
    code: Code,
) -> Option<usize> {
    while !range.is_empty() {
        let start = range.end - range.len().min(LANES);
        if let Some(last) = compare_range(simd, codes, start..range.end, code).checked_ilog2() {
            return Some(start + last as usize);
        }
        range.end = start;
    }
    None
}

/// Returns a bit for each of the 64 positions from `start` that has `code`.
#[inline(always)]
fn compare_block<S: Simd>(simd: S, codes: &[Code], start: usize, code: Code) -> u64 {
    let mut hits = 0;
    for (index, lanes) in codes[start..start + 64].chunks_exact(16).enumerate() {
        hits |= u32x16::from_slice(simd, lanes).simd_eq(code).to_bitmask() << (16 * index);
    }
    hits
}

/// Finds the earliest match of the single-item `extensions` in the row that begins at `start`,
/// which must contain them. Sets `periods[i].start` to the end of the match of the first `i` items.
///
/// Each item depends on the previous one only through a mask, so the comparisons can be pipelined.
#[inline(always)]
pub fn match_earliest<S: Simd>(
    simd: S,
    codes: &[Code],
    extensions: &[SequenceExtension],
    start: usize,
    periods: &mut [Range<u32>],
) {
    let mut block_start = start;
    let mut remaining_mask = u64::MAX;
    periods[0].start = start as u32;
    for (period, extension) in periods[1..].iter_mut().zip(extensions) {
        let mut hits = compare_block(simd, codes, block_start, extension.code()) & remaining_mask;
        while hits == 0 {
            block_start += 64;
            hits = compare_block(simd, codes, block_start, extension.code());
        }
        remaining_mask = !(hits ^ (hits - 1));
        period.start = block_start as u32 + hits.trailing_zeros() + 1;
    }
}

/// Finds the latest match of the single-item `extensions` in `range`. Sets `periods[i].end` to the
/// position of item `i`, and the end of the last period to `range.end`.
#[inline(always)]
pub fn match_latest<S: Simd>(
    simd: S,
    codes: &[Code],
    extensions: &[SequenceExtension],
    range: Range<usize>,
    periods: &mut [Range<u32>],
) {
    let mut block_start = range.start + (range.len() - 1) / 64 * 64;
    let mut remaining_mask = u64::MAX >> (block_start + 64 - range.end);
    periods[extensions.len()].end = range.end as u32;
    for (period, extension) in periods.iter_mut().zip(extensions).rev() {
        let mut hits = compare_block(simd, codes, block_start, extension.code()) & remaining_mask;
        while hits == 0 {
            block_start -= 64;
            hits = compare_block(simd, codes, block_start, extension.code());
        }
        remaining_mask = (1 << hits.ilog2()) - 1;
        period.end = block_start as u32 + hits.ilog2();
    }
}
