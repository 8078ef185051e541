//! PrefixSpan's pseudo-projection: a projected database is a list of occurrences in the
//! [`SequenceDatabase`].
//!
//! One scan of the positions after a prefix's occurrences counts its extensions, and a second scan
//! builds the occurrence list of each frequent one. A subtree switches to a
//! [`BitmapProjection`] as soon as that is applicable. Under gap constraints, `windows` projects
//! all nodes except the root.

mod pruning;
mod windows;

use std::hint::select_unpredictable;

pub use windows::WindowBuffers;

use super::bitmap_projection::BitmapProjection;
use super::buffer::{try_ensure_len, try_reserve};
use super::database::{PrefixOccurrences, SequenceDatabase, iter_distinct_rows};
use super::emitter::SequenceEmitter;
use super::extension_counter::{CounterSlot, ExtensionCounter};
use super::insertion::Insertion;
use super::node::{FrequentExtension, SequenceNode};
use super::prefix_span::{
    PrefixSpanWorker, PrefixSpanWorkerPool, ProjectedDatabase, run_pattern_growth,
};
use super::sequence_search::SequenceSearch;
use crate::search::SearchResult;

/// Runs the search with PrefixSpan, starting from a pseudo-projection of the whole database.
pub fn mine_by_pseudo_projection<'a>(shared: &'a SequenceSearch<'a>) -> SearchResult {
    run_pattern_growth(shared, shared.database, |root, worker| {
        shared.database.expand_node(None, root, worker)
    })
}

impl ProjectedDatabase for SequenceDatabase {
    #[inline(always)]
    fn project_child(
        &self,
        parent: &SequenceNode,
        child: FrequentExtension,
        node: &mut SequenceNode,
        worker: &mut PrefixSpanWorker,
    ) -> SearchResult {
        let occurrences = parent.get_child_occurrences(child);
        node.common_itemset_extension = self.find_common_itemset_extension(occurrences);
        if self.gap_constraints.is_unconstrained() {
            return self.expand_node(Some(occurrences), node, worker);
        }
        worker.window_buffers.expand_node(occurrences, node, &mut worker.emitter)
    }

    fn append_supporting_rows(
        &self,
        parent: &SequenceNode,
        child: FrequentExtension,
        rows: &mut Vec<u32>,
    ) {
        rows.extend(iter_distinct_rows(parent.get_child_occurrences(child)));
    }

    /// If the same item can be inserted into every match, directly before its first or last item,
    /// then it can be inserted into every match of every longer pattern. The same applies to a
    /// common itemset extension of `parent` that `child` skips.
    fn find_common_insertion(
        &self,
        parent: &SequenceNode,
        child: FrequentExtension,
        worker: &PrefixSpanWorker,
    ) -> Option<Insertion> {
        let last_index = worker.emitter.prefix.len() - 1;
        parent
            .common_itemset_extension
            .filter(|_| !child.extension.is_itemset_extension())
            .map(|code| Insertion::within_event(last_index - 1, code))
            .or_else(|| self.find_insertion_before_last_item(parent, child, &worker.emitter))
            .or_else(|| self.find_insertion_before_first_item(parent.get_child_occurrences(child)))
            .or_else(|| self.find_preceding_sibling(parent, child, last_index))
    }

    fn search_subtree<'a>(
        &self,
        node: Box<SequenceNode>,
        worker: &mut PrefixSpanWorker<'a>,
        worker_pool: &PrefixSpanWorkerPool<'a>,
    ) -> SearchResult {
        match worker.take_bitmap_projection(&node) {
            Some(bitmap_projection) => {
                worker.visit_children(&*bitmap_projection, node, worker_pool)?;
                worker.bitmap_projection = Some(bitmap_projection);
                Ok(())
            }
            None => worker.visit_children(self, node, worker_pool),
        }
    }
}

impl SequenceDatabase {
    /// Fills `node` with the frequent extensions of `prefix_occurrences`, and with either their
    /// occurrence lists or the masks of a new bitmap projection.
    pub fn expand_node(
        &self,
        prefix_occurrences: PrefixOccurrences,
        node: &mut SequenceNode,
        worker: &mut PrefixSpanWorker,
    ) -> SearchResult {
        let mut bitmap_projection = worker.bitmap_projection.take();
        let (counter, emitter) = worker.get_counter_and_emitter()?;
        let scanned_count = self.count_extensions(prefix_occurrences, counter, emitter)?;

        // Keep the frequent extensions, and compute the end offsets of their occurrence lists.
        let min_count = emitter.get_min_count();
        let children = &mut node.children;
        let list_ends = &mut node.occurrences.offsets;
        list_ends.truncate(1);
        try_reserve(children, counter.seen_count(), &mut node.reservation)?;
        try_reserve(list_ends, counter.seen_count(), &mut node.reservation)?;
        let mut end = 0;
        let keeps_first_match_only = self.is_first_match_sufficient();
        counter.drain(|extension, CounterSlot { count, occurrence_count, .. }| {
            if count >= min_count {
                children.push(FrequentExtension { extension, count, slot: children.len() as u32 });
                end += if keeps_first_match_only {
                    count.min(occurrence_count.into()) as u32
                } else {
                    occurrence_count
                };
                list_ends.push(end);
            }
        });

        node.is_bitmap_root = BitmapProjection::is_applicable(self, &node.children);
        if node.is_bitmap_root {
            let bitmap_projection = bitmap_projection
                .get_or_insert_with(|| BitmapProjection::new(emitter.shared.search.query_context));
            bitmap_projection.rebuild_from_occurrences(
                prefix_occurrences,
                scanned_count,
                node,
                counter,
                emitter,
            )?;
        } else if !node.children.is_empty() {
            self.distribute_occurrences(prefix_occurrences, node, counter, emitter)?;
        }
        worker.bitmap_projection = bitmap_projection;
        Ok(())
    }

    /// Counts the extensions of `prefix_occurrences` in `counter`. Returns the number of positions
    /// scanned.
    pub fn count_extensions(
        &self,
        prefix_occurrences: PrefixOccurrences,
        counter: &mut ExtensionCounter,
        emitter: &mut SequenceEmitter,
    ) -> SearchResult<usize> {
        let mut scanned_count = 0;
        self.for_each_window(
            prefix_occurrences,
            #[inline(always)]
            |window| {
                let codes = &self.codes[window.positions];
                counter.count_codes(
                    codes,
                    window.is_itemset_extension,
                    window.row,
                    self.get_weight(window.row),
                );
                scanned_count += codes.len();
                emitter.record_work(4 + codes.len())
            },
        )?;
        Ok(scanned_count)
    }

    /// Builds the occurrence list of each child of `node`.
    fn distribute_occurrences(
        &self,
        prefix_occurrences: PrefixOccurrences,
        node: &mut SequenceNode,
        counter: &mut ExtensionCounter,
        emitter: &mut SequenceEmitter,
    ) -> SearchResult {
        let lists = &mut node.occurrences;
        // Occurrences of infrequent extensions are written to an extra element after the lists,
        // which avoids a branch.
        let discard_index = lists.offsets[node.children.len()] as usize;
        try_ensure_len(&mut lists.values, discard_index + 1, &mut node.reservation)?;

        // In this pass, `occurrence_count` is the next write index plus one, or 0 for an infrequent
        // extension.
        for (child, start) in node.children.iter().zip(&lists.offsets) {
            counter.get_slot_mut(child.extension).occurrence_count = start + 1;
        }
        let values = lists.values.as_mut_slice();
        let keeps_all_matches = !self.is_first_match_sufficient();
        self.for_each_window(
            prefix_occurrences,
            #[inline(always)]
            |window| {
                let slots = counter.get_slots_mut(window.is_itemset_extension);
                let row_stamp = window.row + 1;
                for (position, &code) in
                    window.positions.clone().zip(&self.codes[window.positions.clone()])
                {
                    let slot = &mut slots[code as usize];
                    let is_kept = (slot.occurrence_count != 0)
                        & (keeps_all_matches | (slot.row_stamp != row_stamp));
                    let write_index = select_unpredictable(
                        is_kept,
                        (slot.occurrence_count as usize).wrapping_sub(1),
                        discard_index,
                    );
                    values[write_index] = window.create_occurrence(position);
                    slot.row_stamp = select_unpredictable(is_kept, row_stamp, slot.row_stamp);
                    slot.occurrence_count += u32::from(is_kept);
                }
                emitter.record_work(4 + window.positions.len())
            },
        )?;

        // With weights, a list's size was only an upper bound, so compact the lists.
        let mut end = 0;
        for (child, start) in node.children.iter().zip(&mut lists.offsets) {
            let slot = std::mem::take(counter.get_slot_mut(child.extension));
            let filled_range = *start as usize..slot.occurrence_count as usize - 1;
            *start = end as u32;
            if filled_range.start != end {
                values.copy_within(filled_range.clone(), end);
            }
            end += filled_range.len();
        }
        lists.offsets[node.children.len()] = end as u32;
        Ok(())
    }
}
