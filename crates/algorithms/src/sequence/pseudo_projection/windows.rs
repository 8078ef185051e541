//! Projects a node under gap or span constraints.
//!
//! The windows that follow the matches are then short, and a loop over each window would spend most
//! of its time on mispredicted branches. So the windows are first concatenated with fixed-size
//! copies, and every later pass is one flat loop. Counting ignores rows, which gives an upper bound
//! on each support count. That suffices for most leaves, and the exact counts of the remaining
//! extensions are a by-product of building their occurrence lists.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u32x8};

use super::super::buffer::{try_ensure_len, try_reserve};
use super::super::database::{Occurrence, SequenceDatabase, iter_distinct_rows};
use super::super::emitter::SequenceEmitter;
use super::super::node::{FrequentExtension, SequenceNode};
use super::super::prefix::SequenceExtension;
use crate::search::{MemoryReservation, SearchResult};

/// Number of positions copied at a time.
const LANES: usize = 8;

/// The reusable buffers of one thread. An *entry* is one position of one window. Its *key* is its
/// code, plus the number of codes if it is an itemset extension.
#[derive(Default)]
pub struct WindowBuffers {
    entry_count: usize,
    keys: Vec<u32>,
    /// For each entry, its index in `windows`.
    window_indices: Vec<u32>,
    /// For each window, the occurrence of its entries, with the index of the entry subtracted from
    /// `position` in wrapping arithmetic.
    windows: Vec<Occurrence>,
    /// For each key, its number of entries. All are zero between uses.
    entry_counts: Vec<u32>,
    /// The keys that have enough entries to be frequent.
    candidate_keys: Vec<u32>,
    /// For each key, the next write index in `sorted_entries`. It is 0 unless the key is a
    /// candidate.
    cursors: Vec<u32>,
    /// The entries of each candidate, from index 1. All other entries are written to index 0.
    sorted_entries: Vec<u32>,
}

impl WindowBuffers {
    /// Fills `node` with the frequent extensions of `occurrences` and their occurrence lists.
    #[inline(always)]
    pub fn expand_node(
        &mut self,
        occurrences: &[Occurrence],
        node: &mut SequenceNode,
        emitter: &mut SequenceEmitter,
    ) -> SearchResult {
        let database = emitter.shared.database;
        let min_count = emitter.get_min_count();
        let simd_level = emitter.shared.search.query_context.simd_level;
        let extension_kind_count = 1 + usize::from(database.has_multi_item_events());
        let reservation = &mut emitter.reservation;
        if self.cursors.is_empty() {
            let key_count = extension_kind_count * database.items.len();
            try_ensure_len(&mut self.entry_counts, key_count, reservation)?;
            try_ensure_len(&mut self.cursors, key_count, reservation)?;
            try_reserve(&mut self.candidate_keys, key_count, reservation)?;
        }
        try_ensure_len(&mut self.windows, extension_kind_count * occurrences.len(), reservation)?;
        while let Err(required_len) =
            dispatch!(simd_level, simd => self.concatenate_windows(simd, database, occurrences))
        {
            try_ensure_len(&mut self.keys, 2 * required_len, reservation)?;
            try_ensure_len(&mut self.window_indices, 2 * required_len, reservation)?;
        }
        emitter.record_work(2 * (occurrences.len() + self.entry_count))?;

        let min_entry_count = if database.weights.is_empty() {
            min_count
        } else {
            min_count.div_ceil(database.max_weight)
        };
        self.find_candidates(min_entry_count.try_into().unwrap_or(u32::MAX));
        if !self.candidate_keys.is_empty() {
            let sorted_count = self.sort_entries(&mut emitter.reservation)?;
            emitter.record_work(self.entry_count + 2 * sorted_count)?;
            try_ensure_len(&mut node.occurrences.values, sorted_count, &mut node.reservation)?;
            self.build_children(database, min_count, node)?;
        }

        if self.entry_counts.len() <= 8 * self.entry_count {
            self.entry_counts.fill(0);
        } else {
            for &key in &self.keys[..self.entry_count] {
                self.entry_counts[key as usize] = 0;
            }
        }
        Ok(())
    }

    /// Writes the entries of the windows that follow `occurrences`. If `keys` is too short, returns
    /// a lower bound on the required length as the error.
    #[inline(always)]
    fn concatenate_windows<S: Simd>(
        &mut self,
        simd: S,
        database: &SequenceDatabase,
        occurrences: &[Occurrence],
    ) -> Result<(), usize> {
        let codes = database.codes.as_slice();
        let code_count = database.items.len() as u32;
        let keys = self.keys.as_mut_slice();
        let window_indices = &mut self.window_indices[..keys.len()];
        let windows = self.windows.as_mut_slice();
        let mut window_count = 0;
        let mut entry_count = 0;
        database.for_each_constrained_window(
            occurrences,
            #[inline(always)]
            |window| {
                let mut position = window.positions.start;
                let mut entry = entry_count;
                entry_count += window.positions.end - position;
                windows[window_count] = Occurrence {
                    row: window.row,
                    position: (position as u32).wrapping_sub(entry as u32),
                    start: window.start,
                };
                let key_offset = if window.is_itemset_extension { code_count } else { 0 };
                loop {
                    if entry + LANES > keys.len() {
                        return Err(entry_count + LANES);
                    }
                    let lanes = u32x8::from_slice(simd, &codes[position..position + LANES]);
                    (lanes + key_offset).store_slice(&mut keys[entry..entry + LANES]);
                    u32x8::splat(simd, window_count as u32)
                        .store_slice(&mut window_indices[entry..entry + LANES]);
                    position += LANES;
                    entry += LANES;
                    if entry >= entry_count {
                        break;
                    }
                }
                window_count += 1;
                Ok(())
            },
        )?;
        self.entry_count = entry_count;
        Ok(())
    }

    /// Counts the entries of each key, and lists the keys that have at least `min_entry_count`.
    #[inline(always)]
    fn find_candidates(&mut self, min_entry_count: u32) {
        self.candidate_keys.clear();
        let entry_counts = self.entry_counts.as_mut_slice();
        for &key in &self.keys[..self.entry_count] {
            let entry_count = &mut entry_counts[key as usize];
            *entry_count += 1;
            if *entry_count == min_entry_count {
                std::hint::cold_path();
                self.candidate_keys.push(key);
            }
        }
    }

    /// Sorts the entries of the candidates by key, with a counting sort. Returns their number.
    #[inline(always)]
    fn sort_entries(&mut self, reservation: &mut MemoryReservation) -> SearchResult<usize> {
        let cursors = self.cursors.as_mut_slice();
        let mut end = 1;
        for &key in &self.candidate_keys {
            cursors[key as usize] = end;
            end += self.entry_counts[key as usize];
        }
        try_ensure_len(&mut self.sorted_entries, end as usize, reservation)?;
        let sorted_entries = self.sorted_entries.as_mut_slice();
        for (entry, &key) in self.keys[..self.entry_count].iter().enumerate() {
            let cursor = cursors[key as usize];
            sorted_entries[cursor as usize] = entry as u32;
            cursors[key as usize] = cursor + u32::from(cursor != 0);
        }
        Ok(end as usize - 1)
    }

    /// Builds the occurrence list of each candidate, and adds the frequent ones to `node`.
    #[inline(always)]
    fn build_children(
        &mut self,
        database: &SequenceDatabase,
        min_count: u64,
        node: &mut SequenceNode,
    ) -> SearchResult {
        let lists = &mut node.occurrences;
        lists.offsets.truncate(1);
        try_reserve(&mut lists.offsets, self.candidate_keys.len(), &mut node.reservation)?;
        try_reserve(&mut node.children, self.candidate_keys.len(), &mut node.reservation)?;
        let code_count = database.items.len() as u32;
        let windows = self.windows.as_slice();
        let window_indices = self.window_indices.as_slice();
        let mut sorted_start = 1;
        let mut list_start = 0;
        for &key in &self.candidate_keys {
            let sorted_end = std::mem::take(&mut self.cursors[key as usize]) as usize;
            let entries = &self.sorted_entries[sorted_start..sorted_end];
            sorted_start = sorted_end;

            let list = &mut lists.values[list_start..][..entries.len()];
            let mut count = 0;
            let mut previous_row = u32::MAX;
            for (occurrence, &entry) in list.iter_mut().zip(entries) {
                let window = windows[window_indices[entry as usize] as usize];
                *occurrence =
                    Occurrence { position: window.position.wrapping_add(entry), ..window };
                count += u64::from(window.row != previous_row);
                previous_row = window.row;
            }
            if !database.weights.is_empty() {
                count = iter_distinct_rows(list).map(|row| database.get_weight(row)).sum();
            }

            if count >= min_count {
                let is_itemset_extension = key >= code_count;
                let code = if is_itemset_extension { key - code_count } else { key };
                node.children.push(FrequentExtension {
                    extension: SequenceExtension::new(code, is_itemset_extension),
                    count,
                    slot: node.children.len() as u32,
                });
                list_start += entries.len();
                lists.offsets.push(list_start as u32);
            }
        }
        Ok(())
    }
}
