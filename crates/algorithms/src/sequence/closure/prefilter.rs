//! A branch-free prefilter that excludes most insertion points, using a few short rows of
//! single-item events.
//!
//! Items are compared modulo 64. That only makes earliest matches earlier, latest matches later and
//! periods longer, so an excluded insertion point has no insertable item.

use fearless_simd::prelude::*;
use fearless_simd::u64x8;

use super::super::buffer::try_ensure_len;
use super::super::database::SequenceDatabase;
use super::super::emitter::SequenceEmitter;
use crate::search::SearchResult;

/// Number of rows whose position masks are cached. A subtree reads the same few rows repeatedly.
const CACHE_SLOT_COUNT: usize = 512;

/// For a pattern with more items than this, the prefilter excludes no insertion point.
const MAX_PATTERN_LENGTH: usize = 16;

/// For a `slack` greater than this, the prefilter excludes no insertion point.
const MAX_SLACK: usize = 3;

/// Number of rows read in addition to the `slack` rows that may lack the item.
const SAMPLE_ROW_COUNT: usize = 6;

/// A direct-mapped cache of the item positions of recently read rows.
#[derive(Default)]
pub struct ClosurePrefilter {
    /// The row cached in each slot plus one, or 0 if the slot is empty.
    row_stamps: Vec<u32>,
    /// 64 masks per slot: the positions in the row of each code modulo 64.
    position_masks: Vec<u64>,
}

impl ClosurePrefilter {
    /// Returns a bit for each extension of the prefix before which an item may be insertable, in
    /// all supporting rows except for a total weight of `slack`.
    #[inline(always)]
    pub fn find_possible_insertions<S: Simd>(
        &mut self,
        simd: S,
        emitter: &mut SequenceEmitter,
        slack: u64,
    ) -> SearchResult<u64> {
        let database = emitter.shared.database;
        let extensions = &emitter.prefix.extensions[..];
        let slack = slack as usize;
        if database.has_multi_item_events()
            || extensions.len() > MAX_PATTERN_LENGTH
            || slack > MAX_SLACK
        {
            return Ok(u64::MAX);
        }
        try_ensure_len(&mut self.row_stamps, CACHE_SLOT_COUNT, &mut emitter.reservation)?;
        try_ensure_len(&mut self.position_masks, 64 * CACHE_SLOT_COUNT, &mut emitter.reservation)?;

        // `candidate_masks[i][n]`: the items that at most `n` rows lack at insertion point `i`.
        let mut candidate_masks = [[u64::MAX; MAX_SLACK + 1]; MAX_PATTERN_LENGTH];
        let mut possible_insertions = u64::MAX;
        let mut periods = [0; MAX_PATTERN_LENGTH];
        for &row in emitter.supporting_rows.iter().take(slack + SAMPLE_ROW_COUNT) {
            let Some(position_masks) = self.get_position_masks(database, row) else { continue };

            // The earliest match gives the start of each period, as a mask of positions.
            let mut after_mask = u64::MAX;
            for (period, extension) in periods.iter_mut().zip(extensions) {
                let hits = position_masks[extension.code() as usize % 64] & after_mask;
                *period = after_mask;
                after_mask = !(hits ^ hits.wrapping_sub(1));
            }

            // The latest match gives the end of each period.
            let mut before_mask = u64::MAX;
            possible_insertions = 0;
            for ((period, extension), candidate_masks) in
                periods.iter().zip(extensions).zip(&mut candidate_masks).rev()
            {
                let hits = position_masks[extension.code() as usize % 64] & before_mask;
                before_mask = (1 << (hits | 1).ilog2()) - 1;
                let items = find_items_in_period(simd, position_masks, period & before_mask);
                let [missed_0, missed_1, missed_2, missed_3] = *candidate_masks;
                *candidate_masks = [
                    missed_0 & items,
                    missed_1 & items | missed_0,
                    missed_2 & items | missed_1,
                    missed_3 & items | missed_2,
                ];
                possible_insertions =
                    possible_insertions << 1 | u64::from(candidate_masks[slack] != 0);
            }
            if possible_insertions == 0 {
                break;
            }
        }
        Ok(possible_insertions)
    }

    /// Returns the position masks of `row`, or `None` if it has more than 64 positions.
    #[inline(always)]
    fn get_position_masks(&mut self, database: &SequenceDatabase, row: u32) -> Option<&[u64; 64]> {
        let slot = row as usize % CACHE_SLOT_COUNT;
        let position_masks = &mut self.position_masks.as_chunks_mut::<64>().0[slot];
        if self.row_stamps[slot] != row + 1 {
            let codes = &database.codes[database.get_row_range(row)];
            if codes.len() > 64 {
                return None;
            }
            self.row_stamps[slot] = row + 1;
            *position_masks = [0; 64];
            for (position, &code) in codes.iter().enumerate() {
                position_masks[code as usize % 64] |= 1 << position;
            }
        }
        Some(position_masks)
    }
}

/// Returns a bit for each item that occurs at a position in the mask `period`.
#[inline(always)]
fn find_items_in_period<S: Simd>(simd: S, position_masks: &[u64; 64], period: u64) -> u64 {
    let period = u64x8::splat(simd, period);
    let zero = u64x8::splat(simd, 0);
    let mut items = 0;
    for (vector_index, lanes) in position_masks.as_chunks::<8>().0.iter().enumerate() {
        let is_in_period = (u64x8::load_array_ref(simd, lanes) & period).simd_ne(zero);
        items |= is_in_period.to_bitmask() << (8 * vector_index);
    }
    items
}
