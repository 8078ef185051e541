//! A projected database with one byte per item, for a small alphabet and a short `max_gap`.
//!
//! Each match of a pattern stores a copy of its *window*, the items within its gap range. The
//! windows of a node are one array of bytes, so a SIMD scan of that array finds the matches of a
//! child. The database is read once per match, in a loop whose cache misses can overlap.

mod windows;

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use self::windows::WindowKernels;
use super::buffer::try_ensure_len;
use super::database::{GapRanges, SequenceDatabase};
use super::emitter::SequenceEmitter;
use super::masks::{for_each_frequent_bit, for_each_frequent_bit_weighted};
use super::node::{FrequentExtension, SequenceNode};
use super::prefix_span::{PrefixSpanWorker, ProjectedDatabase, run_pattern_growth};
use super::sequence_search::SequenceSearch;
use crate::primitives::bits::WordBitIter;
use crate::search::SearchResult;

/// The maximum distance between consecutive items of a match.
const MAX_DISTANCE: usize = 32;

/// Number of bytes that one SIMD comparison covers.
const BLOCK_LEN: usize = 64;

/// Number of set bits converted to indices without a branch.
const DECODE_BATCH_SIZE: usize = 4;

/// Fills the positions after each row, and the unused bytes of a window.
const PADDING_CODE: u8 = u8::MAX;

/// A copy of the whole database with one byte per code.
struct ByteProjection<'a> {
    database: &'a SequenceDatabase,
    simd_level: Level,
    /// The allowed distances between consecutive items of a match.
    distances: Range<usize>,
    /// Number of bytes per window: `distances.len()`, rounded up to a power of two.
    stride: usize,
    kernels: WindowKernels,
    /// The codes of all rows. Each row is followed by `distances.end` padding codes.
    codes: Vec<u8>,
}

/// Returns whether the search can use a byte projection. Closed and maximal searches do not,
/// because they gain more from the pruning of the pseudo-projection.
pub fn is_applicable(shared: &SequenceSearch) -> bool {
    let GapRanges::Uniform(distances) = &shared.database.gap_ranges else { return false };
    !shared.kind.is_condensed()
        && shared.database.items.len() <= u64::BITS as usize
        && !distances.is_empty()
        && distances.end <= MAX_DISTANCE + 1
        && compute_padded_len(shared.database, distances)
            <= u32::MAX as usize / distances.len().next_power_of_two()
}

/// Returns the length of `ByteProjection::codes`.
fn compute_padded_len(database: &SequenceDatabase, distances: &Range<usize>) -> usize {
    database.codes.len() + database.sequence_indices.len() * distances.end + 2 * BLOCK_LEN
}

/// Runs the search with PrefixSpan on a byte projection. [`is_applicable`] must be true.
pub fn mine_by_byte_projection<'a>(shared: &'a SequenceSearch<'a>) -> SearchResult {
    let database = shared.database;
    let GapRanges::Uniform(distances) = &database.gap_ranges else { return Ok(()) };
    let padded_len = compute_padded_len(database, distances);
    let _reservation = shared.search.query_context.try_reserve(padded_len)?;
    let mut codes = Vec::with_capacity(padded_len);
    for row in 0..database.row_count() {
        shared.search.check_cancelled()?;
        codes.extend(database.codes[database.get_row_range(row)].iter().map(|&code| code as u8));
        codes.resize(codes.len() + distances.end, PADDING_CODE);
    }
    codes.resize(padded_len, PADDING_CODE);
    let stride = distances.len().next_power_of_two();
    let simd_level = shared.search.query_context.simd_level;
    let projection = ByteProjection {
        database,
        simd_level,
        distances: distances.clone(),
        stride,
        kernels: WindowKernels::select(stride),
        codes,
    };

    run_pattern_growth(shared, &projection, |root, worker| {
        let children = (0..)
            .zip(&database.counts)
            .map(|(code, &count)| FrequentExtension::from_code(code, count));
        root.children.extend(children);
        root.children.retain(|child| child.count >= worker.emitter.get_min_count());
        Ok(())
    })
}

/// Returns a bit for each byte of `block` that is the code of `child`.
#[inline(always)]
fn compare_block<S: Simd>(simd: S, block: &[u8; BLOCK_LEN], child: FrequentExtension) -> u64 {
    u8x64::load_array_ref(simd, block).simd_eq(child.slot as u8).to_bitmask()
}

impl ByteProjection<'_> {
    /// Returns the bytes in which each child of `node` has one byte per match: the windows of
    /// `node`, or the whole database if `node` is the root, which has no matches.
    #[inline(always)]
    fn get_blocks<'n>(&'n self, node: &'n SequenceNode) -> &'n [[u8; BLOCK_LEN]] {
        if node.row_count == 0 {
            return self.codes.as_chunks().0;
        }
        &node.windows.as_chunks().0[..(node.row_count * self.stride).div_ceil(BLOCK_LEN)]
    }

    /// Advances `row` to the database row that contains `position`.
    #[inline(always)]
    fn advance_row(&self, row: &mut u32, position: usize) {
        while position >= self.database.get_row_range(*row).end + *row as usize * self.distances.end
        {
            *row += 1;
        }
    }

    /// Sets `node.positions` to the indices of the bytes of `parent` that match `child`.
    #[inline(always)]
    fn find_matching_bytes<S: Simd>(
        &self,
        simd: S,
        parent: &SequenceNode,
        child: FrequentExtension,
        node: &mut SequenceNode,
    ) -> SearchResult {
        let blocks = self.get_blocks(parent);
        try_ensure_len(&mut node.masks, blocks.len(), &mut node.reservation)?;
        let mut match_count = 0;
        for (hits, block) in node.masks.iter_mut().zip(blocks) {
            *hits = compare_block(simd, block, child);
            match_count += hits.count_ones() as usize;
        }
        self.resize_node(node, match_count)?;

        // The number of hits in a block is unpredictable, so whole batches are written.
        let positions = node.positions.as_mut_slice();
        let mut end = 0;
        for (block_index, mut hits) in node.masks[..blocks.len()].iter().copied().enumerate() {
            let mut start = end;
            end += hits.count_ones() as usize;
            loop {
                for position in &mut positions[start..start + DECODE_BATCH_SIZE] {
                    *position = (block_index * BLOCK_LEN) as u32 + hits.trailing_zeros();
                    hits &= hits.wrapping_sub(1);
                }
                start += DECODE_BATCH_SIZE;
                if hits == 0 {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Sets the number of matches of `node`, and grows its buffers to that size.
    #[inline(always)]
    fn resize_node(&self, node: &mut SequenceNode, match_count: usize) -> SearchResult {
        node.row_count = match_count;
        let reservation = &mut node.reservation;
        try_ensure_len(&mut node.positions, match_count + DECODE_BATCH_SIZE, reservation)?;
        try_ensure_len(&mut node.database_rows, match_count, reservation)?;
        try_ensure_len(&mut node.masks, match_count, reservation)?;
        try_ensure_len(&mut node.windows, match_count * self.stride + BLOCK_LEN, reservation)
    }

    /// Implements [`ProjectedDatabase::project_child`] for one SIMD level.
    #[inline(always)]
    fn project_with_simd<S: Simd>(
        &self,
        simd: S,
        parent: &SequenceNode,
        child: FrequentExtension,
        node: &mut SequenceNode,
        emitter: &mut SequenceEmitter,
    ) -> SearchResult {
        self.find_matching_bytes(simd, parent, child, node)?;
        let match_count = node.row_count;
        emitter.record_work(4 * self.get_blocks(parent).len() + match_count * (4 + self.stride))?;

        (self.kernels.load_matches)(self, parent, node);
        let masks = &node.masks[..match_count];
        let min_count = emitter.get_min_count();
        let push_child =
            |bit: usize, count| node.children.push(FrequentExtension::from_code(bit as u32, count));
        if self.database.weights.is_empty() {
            for_each_frequent_bit(simd, masks, min_count, push_child);
        } else {
            let weights = node.database_rows.iter().map(|&row| self.database.get_weight(row));
            for_each_frequent_bit_weighted(masks, weights, min_count, push_child);
        }
        if self.stride > 1 && !node.children.is_empty() {
            (self.kernels.remove_overlaps)(node);
        }
        Ok(())
    }
}

impl ProjectedDatabase for ByteProjection<'_> {
    #[inline(always)]
    fn project_child(
        &self,
        parent: &SequenceNode,
        child: FrequentExtension,
        node: &mut SequenceNode,
        worker: &mut PrefixSpanWorker,
    ) -> SearchResult {
        if let Some(successor) = self.find_common_successor(parent, child) {
            self.resize_node(node, parent.row_count)?;
            self.shift_matches(parent, successor, node);
            node.children.push(FrequentExtension::from_code(successor.into(), child.count));
            return worker.emitter.record_work(4 * node.row_count);
        }
        dispatch!(self.simd_level, simd => {
            self.project_with_simd(simd, parent, child, node, &mut worker.emitter)
        })
    }

    fn append_supporting_rows(
        &self,
        parent: &SequenceNode,
        child: FrequentExtension,
        rows: &mut Vec<u32>,
    ) {
        let mut row = 0;
        dispatch!(self.simd_level, simd => {
            for (block_index, block) in self.get_blocks(parent).iter().enumerate() {
                for hit in WordBitIter(compare_block(simd, block, child)) {
                    let index = block_index * BLOCK_LEN + hit;
                    if parent.row_count == 0 {
                        self.advance_row(&mut row, index);
                    } else {
                        row = parent.database_rows[index >> self.stride.ilog2()];
                    }
                    rows.extend((rows.last() != Some(&row)).then_some(row));
                }
            }
        });
    }
}
