//! A projected database of bit masks, for subtrees with few frequent items and no gap constraints.
//!
//! The projection copies the frequent items that follow a prefix's matches. Each position has a
//! mask of the items that occur later in its row. Counting a node's extensions then takes one SIMD
//! addition per row, and advancing to a child takes one SIMD comparison per row.

mod build;
mod kernels;

use fearless_simd::{Level, Simd, dispatch};

use super::buffer::try_ensure_len;
use super::database::SequenceDatabase;
use super::insertion::Insertion;
use super::masks::{
    BLOCK_ROW_COUNT, for_each_frequent_bit, for_each_frequent_bit_weighted, select_rows_with_bit,
};
use super::node::{FrequentExtension, SequenceNode};
use super::prefix::{Code, SequenceExtension};
use super::prefix_span::{PrefixSpanWorker, ProjectedDatabase};
use crate::primitives::bits::WordBitIter;
use crate::search::{MemoryReservation, QueryContext, SearchResult};

/// Marks the first position of each row of single-item events, which represents the end of the root
/// prefix's match.
const ROW_START: u8 = u8::MAX;

/// Set in the mask of each multi-item event that contains the last event of the root prefix.
const PREFIX_MATCH_FLAG: u64 = 1 << 63;

/// A projected database in which each frequent item is a bit.
///
/// With single-item events, there is one plane of masks for every 64 items. With multi-item events,
/// there are two planes over the same bits: sequence extensions and itemset extensions.
pub struct BitmapProjection {
    simd_level: Level,
    has_multi_item_events: bool,
    /// The database code of each bit.
    codes: Vec<Code>,
    position_count: usize,
    /// Approximate work units needed to advance one row.
    work_per_row: usize,
    /// Single-item events only: the bit at each position.
    items: Vec<u8>,
    /// Multi-item events only: the item mask at each position, and the end of the position's row.
    events: Vec<u64>,
    row_ends: Vec<u32>,
    /// For each plane and position, the mask of the items at later positions of the row.
    suffix_masks: Vec<u64>,
    /// The database row of each position. Filled only if weights or supporting rows are needed.
    database_rows: Vec<u32>,
    reservation: MemoryReservation,
}

impl BitmapProjection {
    pub fn new(query_context: &QueryContext) -> Box<Self> {
        Box::new(Self {
            simd_level: query_context.simd_level,
            has_multi_item_events: false,
            codes: Vec::new(),
            position_count: 0,
            work_per_row: 0,
            items: Vec::new(),
            events: Vec::new(),
            row_ends: Vec::new(),
            suffix_masks: Vec::new(),
            database_rows: Vec::new(),
            reservation: query_context.new_reservation(),
        })
    }

    /// Returns whether the subtree of a node with these `children` can use a bitmap projection.
    pub fn is_applicable(database: &SequenceDatabase, children: &[FrequentExtension]) -> bool {
        let max_child_count = if database.has_multi_item_events() {
            PREFIX_MATCH_FLAG.ilog2()
        } else {
            ROW_START.into()
        };
        database.gap_constraints.is_unconstrained()
            && (1..=max_child_count as usize).contains(&children.len())
    }

    #[inline(always)]
    fn get_suffix_masks(&self, plane: usize) -> &[u64] {
        &self.suffix_masks[plane * self.position_count..][..self.position_count]
    }

    /// Advances each row that supports `child` to the next occurrence of the child's item.
    #[inline(always)]
    fn advance_to_item<S: Simd>(
        &self,
        simd: S,
        parent: &SequenceNode,
        child: FrequentExtension,
        node: &mut SequenceNode,
    ) {
        let items = self.items.as_slice();
        let positions = node.positions.as_mut_slice();
        let mut row_count = 0;
        for (masks, starts) in parent.iter_blocks(child) {
            for row in
                WordBitIter(select_rows_with_bit(simd, masks, starts.len(), child.bit_index()))
            {
                let search_start = starts[row] as usize + 1;
                positions[row_count] =
                    kernels::find_next_item(simd, items, search_start, child.slot as u8) as u32;
                row_count += 1;
            }
        }
        node.row_count = row_count;
    }

    /// Returns the other items of `plane` that, in every row that supports `child`, occur before
    /// the child's item and not after it.
    #[inline(always)]
    fn find_skipped_items<S: Simd>(
        &self,
        simd: S,
        parent: &SequenceNode,
        child: FrequentExtension,
        plane: usize,
    ) -> u64 {
        let suffix_masks = self.get_suffix_masks(plane);
        let bit = child.bit_index();
        let mut skipped_items = !(u64::from(child.plane_index() == plane) << bit);
        for (masks, starts) in parent.iter_blocks(child) {
            for row in WordBitIter(select_rows_with_bit(simd, masks, starts.len(), bit)) {
                let start = starts[row] as usize;
                let end = kernels::find_next_item(simd, &self.items, start + 1, child.slot as u8);
                skipped_items &= suffix_masks[start] & !suffix_masks[end];
                if skipped_items == 0 {
                    return 0;
                }
            }
        }
        skipped_items
    }

    /// Advances each row that supports `child` to the next event that contains the child's last
    /// event, and records the greater items of all such events as its itemset extensions.
    #[inline(always)]
    fn advance_to_event<S: Simd>(
        &self,
        simd: S,
        parent: &SequenceNode,
        child: FrequentExtension,
        node: &mut SequenceNode,
        row_count: usize,
    ) {
        let bit = child.bit_index();
        let is_itemset_extension = child.extension.is_itemset_extension();
        node.last_event_mask =
            1 << bit | if is_itemset_extension { parent.last_event_mask } else { 0 };
        let greater_items_mask = (u64::MAX << bit << 1) & !PREFIX_MATCH_FLAG;
        node.row_count = row_count;
        let itemset_plane_start = node.get_plane_range(1).start;
        let mut output_row = 0;
        for (masks, starts) in parent.iter_blocks(child) {
            for row in WordBitIter(select_rows_with_bit(simd, masks, starts.len(), bit)) {
                let start = starts[row] as usize;
                let range =
                    start + usize::from(!is_itemset_extension)..self.row_ends[start] as usize;
                let supersets =
                    kernels::find_superset_events(simd, &self.events, range, node.last_event_mask);
                node.positions[output_row] = supersets.first_position as u32;
                node.masks[itemset_plane_start + output_row] =
                    supersets.union_mask & greater_items_mask;
                output_row += 1;
            }
        }
    }

    /// Implements [`ProjectedDatabase::project_child`] for one SIMD level.
    #[inline(always)]
    fn project_with_simd<S: Simd>(
        &self,
        simd: S,
        parent: &SequenceNode,
        child: FrequentExtension,
        node: &mut SequenceNode,
        database: &SequenceDatabase,
        min_count: u64,
    ) -> SearchResult {
        let row_count = if database.weights.is_empty() {
            child.count as usize
        } else {
            parent.count_supporting_rows(simd, child)
        };
        let plane_count = if self.has_multi_item_events { 2 } else { parent.plane_count };
        try_ensure_len(&mut node.positions, row_count, &mut node.reservation)?;
        try_ensure_len(
            &mut node.masks,
            plane_count * row_count + BLOCK_ROW_COUNT,
            &mut node.reservation,
        )?;
        if self.has_multi_item_events {
            self.advance_to_event(simd, parent, child, node, row_count);
        } else {
            self.advance_to_item(simd, parent, child, node);
        }

        node.plane_count = 0;
        for plane in 0..plane_count {
            let is_itemset_extension = self.has_multi_item_events && plane == 1;
            let range = node.get_plane_range(plane);
            let masks = &mut node.masks[range];
            let positions = &node.positions[..row_count];
            if !is_itemset_extension {
                let suffix_masks = self.get_suffix_masks(plane);
                for (mask, &position) in masks.iter_mut().zip(positions) {
                    *mask = suffix_masks[position as usize];
                }
            }

            let children = &mut node.children;
            let used_plane_count = &mut node.plane_count;
            let push_child = |bit: usize, count: u64| {
                let slot = 64 * plane + bit;
                let extension = SequenceExtension::new(
                    self.codes[if is_itemset_extension { bit } else { slot }],
                    is_itemset_extension,
                );
                children.push(FrequentExtension { extension, count, slot: slot as u32 });
                *used_plane_count = plane + 1;
            };
            if database.weights.is_empty() {
                for_each_frequent_bit(simd, masks, min_count, push_child);
            } else {
                let weights = positions
                    .iter()
                    .map(|&position| database.get_weight(self.database_rows[position as usize]));
                for_each_frequent_bit_weighted(masks, weights, min_count, push_child);
            }
        }
        Ok(())
    }
}

impl ProjectedDatabase for BitmapProjection {
    const IS_BITMAP_PROJECTION: bool = true;

    #[inline(always)]
    fn project_child(
        &self,
        parent: &SequenceNode,
        child: FrequentExtension,
        node: &mut SequenceNode,
        worker: &mut PrefixSpanWorker,
    ) -> SearchResult {
        let database = worker.emitter.shared.database;
        let min_count = worker.emitter.get_min_count();
        dispatch!(self.simd_level, simd => {
            self.project_with_simd(simd, parent, child, node, database, min_count)
        })?;
        worker.emitter.record_work(parent.row_count / 8 + node.row_count * self.work_per_row)
    }

    /// Tests for an item that every supporting row has before the child's item and not after it.
    fn find_common_insertion(
        &self,
        parent: &SequenceNode,
        child: FrequentExtension,
        worker: &PrefixSpanWorker,
    ) -> Option<Insertion> {
        if self.has_multi_item_events {
            return None;
        }
        (0..parent.plane_count).find_map(|plane| {
            let skipped_items = dispatch!(self.simd_level, simd => {
                self.find_skipped_items(simd, parent, child, plane)
            });
            let code = self.codes[64 * plane + WordBitIter(skipped_items).next()?];
            Some(Insertion::before_event(worker.emitter.prefix.len() - 1, code))
        })
    }

    fn append_supporting_rows(
        &self,
        parent: &SequenceNode,
        child: FrequentExtension,
        rows: &mut Vec<u32>,
    ) {
        dispatch!(self.simd_level, simd => for (masks, starts) in parent.iter_blocks(child) {
            let selection = select_rows_with_bit(simd, masks, starts.len(), child.bit_index());
            for row in WordBitIter(selection) {
                rows.push(self.database_rows[starts[row] as usize]);
            }
        });
    }
}
