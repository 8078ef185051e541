//! Builds a [`BitmapProjection`] from the positions that follow a prefix's occurrences.

use std::cmp::Reverse;
use std::hint::select_unpredictable;

use super::super::buffer::try_ensure_len;
use super::super::database::{Occurrence, PADDING, PrefixOccurrences, SequenceDatabase};
use super::super::emitter::SequenceEmitter;
use super::super::extension_counter::{CounterSlot, ExtensionCounter};
use super::super::node::SequenceNode;
use super::super::prefix::SequenceExtension;
use super::{BLOCK_ROW_COUNT, BitmapProjection, PREFIX_MATCH_FLAG, ROW_START};
use crate::search::SearchResult;

impl BitmapProjection {
    /// Rebuilds the projection for `node`, whose children must already be counted, and makes `node`
    /// its root. `scanned_count` is the number of positions that follow `prefix_occurrences`.
    pub fn rebuild_from_occurrences(
        &mut self,
        prefix_occurrences: PrefixOccurrences,
        scanned_count: usize,
        node: &mut SequenceNode,
        counter: &mut ExtensionCounter,
        emitter: &mut SequenceEmitter,
    ) -> SearchResult {
        let database = emitter.shared.database;
        self.has_multi_item_events = database.has_multi_item_events();
        self.assign_bits(node);

        // The counter's slots temporarily map each code to its bit number, starting at 1.
        for (&code, bit_number) in self.codes.iter().zip(1..) {
            counter.get_slot_mut(SequenceExtension::new(code, false)).occurrence_count = bit_number;
        }

        let max_row_count = prefix_occurrences.map_or(database.row_count() as usize, <[_]>::len);
        let capacity = max_row_count + scanned_count + PADDING;
        try_ensure_len(&mut node.positions, max_row_count, &mut node.reservation)?;
        if emitter.shared.needs_supporting_rows() || !database.weights.is_empty() {
            try_ensure_len(&mut self.database_rows, capacity, &mut self.reservation)?;
        }
        self.position_count = 0;
        node.row_count = 0;
        if self.has_multi_item_events {
            try_ensure_len(&mut self.events, capacity, &mut self.reservation)?;
            try_ensure_len(&mut self.row_ends, capacity, &mut self.reservation)?;
            self.copy_events(prefix_occurrences, node, counter.get_slots_mut(false), emitter)?;
            self.compute_event_masks(node)?;
        } else {
            try_ensure_len(&mut self.items, capacity, &mut self.reservation)?;
            self.copy_items(prefix_occurrences, node, counter.get_slots_mut(false), emitter)?;
            self.compute_item_masks(node, emitter)?;
        }
        let positions_per_work_unit = if self.has_multi_item_events { 4 } else { 64 };
        self.work_per_row = 2 + self.position_count / node.row_count / positions_per_work_unit;

        for &code in &self.codes {
            counter.get_slot_mut(SequenceExtension::new(code, false)).occurrence_count = 0;
        }
        Ok(())
    }

    /// Assigns a bit to each child of `node`.
    fn assign_bits(&mut self, node: &mut SequenceNode) {
        self.codes.clear();
        if self.has_multi_item_events {
            // With bits in item order, the possible itemset extensions are the higher bits.
            node.children.sort_unstable_by_key(|child| child.extension.code());
        } else if node.children.len() > 64 {
            // Rare items get the last planes, which deeper nodes can then skip.
            node.children.sort_unstable_by_key(|child| Reverse(child.count));
        }
        for child in &mut node.children {
            if self.codes.last() != Some(&child.extension.code()) {
                self.codes.push(child.extension.code());
            }
            child.slot = self.codes.len() as u32 - 1
                + 64 * u32::from(child.extension.is_itemset_extension());
        }
        node.plane_count = self.codes.len().div_ceil(64);
        node.last_event_mask = PREFIX_MATCH_FLAG;
    }

    /// Ends the current row at position `end`, or discards it if `is_kept` is false.
    #[inline(always)]
    fn finish_row(&mut self, row: u32, end: usize, is_kept: bool, node: &mut SequenceNode) {
        if let Some(rows) = self.database_rows.get_mut(self.position_count..end) {
            rows.fill(row);
        }
        node.positions[node.row_count] = self.position_count as u32;
        node.row_count += usize::from(is_kept);
        self.position_count = select_unpredictable(is_kept, end, self.position_count);
    }

    /// Fills `items` with the frequent items that follow `prefix_occurrences`, for single-item
    /// events.
    fn copy_items(
        &mut self,
        prefix_occurrences: PrefixOccurrences,
        node: &mut SequenceNode,
        bit_numbers: &[CounterSlot],
        emitter: &mut SequenceEmitter,
    ) -> SearchResult {
        let database = emitter.shared.database;
        database.for_each_window(
            prefix_occurrences,
            #[inline(always)]
            |window| {
                let items = self.items.as_mut_slice();
                let codes = &database.codes[window.positions];
                items[self.position_count] = ROW_START;
                let mut end = self.position_count + 1;
                for &code in codes {
                    let bit_number = bit_numbers[code as usize].occurrence_count;
                    items[end] = bit_number.wrapping_sub(1) as u8;
                    end += usize::from(bit_number != 0);
                }
                self.finish_row(window.row, end, end > self.position_count + 1, node);
                emitter.record_work(4 + codes.len())
            },
        )
    }

    /// Computes `suffix_masks` and the masks of the root `node`, for single-item events.
    fn compute_item_masks(
        &mut self,
        node: &mut SequenceNode,
        emitter: &mut SequenceEmitter,
    ) -> SearchResult {
        try_ensure_len(
            &mut self.suffix_masks,
            node.plane_count * self.position_count,
            &mut self.reservation,
        )?;
        try_ensure_len(
            &mut node.masks,
            node.plane_count * node.row_count + BLOCK_ROW_COUNT,
            &mut node.reservation,
        )?;
        for (plane, suffix_masks) in
            self.suffix_masks.chunks_mut(self.position_count).take(node.plane_count).enumerate()
        {
            let mut mask = 0;
            for (suffix_mask, &item) in
                suffix_masks.iter_mut().zip(&self.items[..self.position_count]).rev()
            {
                *suffix_mask = mask;
                let bit = u64::from(usize::from(item) / 64 == plane) << (item % 64);
                mask = select_unpredictable(item == ROW_START, 0, mask | bit);
            }
            let range = node.get_plane_range(plane);
            for (mask, &start) in node.masks[range].iter_mut().zip(&node.positions) {
                *mask = suffix_masks[start as usize];
            }
            emitter.record_work(self.position_count)?;
        }
        Ok(())
    }

    /// Fills `events` with one item mask per event, for multi-item events.
    fn copy_events(
        &mut self,
        prefix_occurrences: PrefixOccurrences,
        node: &mut SequenceNode,
        bit_numbers: &[CounterSlot],
        emitter: &mut SequenceEmitter,
    ) -> SearchResult {
        let database = emitter.shared.database;
        let mut append_row = |row, occurrences| {
            let end = self.copy_row(database, row, occurrences, bit_numbers);
            let is_kept = end > self.position_count + 1
                || self.events[self.position_count] & !PREFIX_MATCH_FLAG != 0;
            self.finish_row(row, end, is_kept, node);
            emitter.record_work(2 * database.get_row_length(row))
        };
        match prefix_occurrences {
            Some(occurrences) => occurrences
                .chunk_by(|a, b| a.row == b.row)
                .try_for_each(|same_row| append_row(same_row[0].row, same_row)),
            None => (0..database.row_count()).try_for_each(|row| append_row(row, &[])),
        }
    }

    /// Writes the event masks of `row` from its first occurrence onward. Returns their end
    /// position.
    #[inline(always)]
    fn copy_row(
        &mut self,
        database: &SequenceDatabase,
        row: u32,
        occurrences: &[Occurrence],
        bit_numbers: &[CounterSlot],
    ) -> usize {
        let events = self.events.as_mut_slice();
        let mut range = database.get_row_range(row);
        let mut match_positions = occurrences.iter().map(|occurrence| occurrence.position as usize);
        let mut next_match_position = match_positions.next();
        // The empty prefix matches an empty event that is inserted before the row.
        events[self.position_count] = 0;
        let mut end = self.position_count + usize::from(next_match_position.is_none());
        let mut event_mask = 0;
        range.start = next_match_position.unwrap_or(range.start);
        let items = database.codes[range.clone()].iter().zip(&database.event_ends[range.clone()]);
        for (position, (&code, &event_end)) in range.zip(items) {
            // Bit number 0, an infrequent item, sets no bit.
            event_mask |= 1 << bit_numbers[code as usize].occurrence_count >> 1;
            if next_match_position == Some(position) {
                event_mask |= PREFIX_MATCH_FLAG;
                next_match_position = match_positions.next();
            }
            let is_complete = event_end as usize == position + 1;
            events[end] = event_mask;
            end += usize::from(is_complete & (event_mask != 0));
            event_mask = select_unpredictable(is_complete, 0, event_mask);
        }
        end
    }

    /// Like [`Self::compute_item_masks`], for multi-item events. Also computes `row_ends` and the
    /// itemset extensions of the root.
    fn compute_event_masks(&mut self, node: &mut SequenceNode) -> SearchResult {
        try_ensure_len(&mut self.suffix_masks, self.position_count, &mut self.reservation)?;
        try_ensure_len(
            &mut node.masks,
            2 * node.row_count + BLOCK_ROW_COUNT,
            &mut node.reservation,
        )?;
        let mut end = self.position_count;
        for row in (0..node.row_count).rev() {
            let start = node.positions[row] as usize;
            let mut suffix_mask = 0;
            let mut itemset_extension_mask = 0;
            for position in (start..end).rev() {
                let event_mask = self.events[position];
                self.suffix_masks[position] = suffix_mask;
                self.row_ends[position] = end as u32;
                suffix_mask |= event_mask & !PREFIX_MATCH_FLAG;
                itemset_extension_mask |=
                    select_unpredictable(event_mask & PREFIX_MATCH_FLAG == 0, 0, event_mask);
            }
            node.masks[row] = self.suffix_masks[start];
            node.masks[node.row_count + row] = itemset_extension_mask;
            end = start;
        }
        Ok(())
    }
}
