//! SPADE (Zaki). Each pattern has an id-list of the positions at which its matches end. The id-list
//! of a longer pattern is the join of the id-lists of two patterns with a common prefix. The
//! database is scanned only to find frequent items and pairs.
//!
//! Under gap or span constraints, a sibling's id-list lacks some of the positions that can follow,
//! so the join uses the id-list of the single item instead, as in cSPADE.

use super::buffer::try_reserve;
use super::database::{Occurrence, SequenceDatabase, iter_distinct_rows};
use super::emitter::SequenceEmitter;
use super::extension_counter::ExtensionCounter;
use super::node::{FrequentExtension, SequenceNode};
use super::prefix::SequenceExtension;
use super::prefix_span::{PrefixSpanWorker, ProjectedDatabase, run_pattern_growth};
use super::sequence_search::SequenceSearch;
use crate::primitives::FlatLists;
use crate::search::SearchResult;

/// A projected database in which each pattern is represented by its id-list.
struct IdListProjection<'a> {
    database: &'a SequenceDatabase,
    /// The id-list of each item.
    item_id_lists: &'a FlatLists<Occurrence>,
    /// For each item, the extensions that form a frequent pair with it.
    frequent_pairs: FlatLists<SequenceExtension>,
}

/// Runs the search with SPADE.
pub fn mine_by_spade<'a>(shared: &'a SequenceSearch<'a>) -> SearchResult {
    let database = shared.database;
    let mut emitter = SequenceEmitter::new(shared);
    let item_id_lists = &database.build_occurrence_index(&mut emitter.reservation)?;

    let mut counter = ExtensionCounter::new(database.items.len(), true, &mut emitter.reservation)?;
    let mut frequent_pairs = FlatLists::default();
    for id_list in item_id_lists.iter() {
        database.count_extensions(Some(id_list), &mut counter, &mut emitter)?;
        try_reserve(&mut frequent_pairs.values, counter.seen_count(), &mut emitter.reservation)?;
        counter.drain(|extension, slot| {
            if slot.count >= emitter.get_min_count() {
                frequent_pairs.values.push(extension);
            }
        });
        frequent_pairs.finish_list();
    }

    let projection = IdListProjection { database, item_id_lists, frequent_pairs };
    run_pattern_growth(shared, &projection, |root, _| {
        let children = (0..)
            .zip(&database.counts)
            .map(|(code, &count)| FrequentExtension::from_code(code, count));
        root.children.extend(children);
        Ok(())
    })
}

impl IdListProjection<'_> {
    fn get_id_list<'n>(
        &'n self,
        parent: &'n SequenceNode,
        child: FrequentExtension,
    ) -> &'n [Occurrence] {
        let is_root = parent.occurrences.is_empty();
        if is_root {
            &self.item_id_lists[child.slot as usize]
        } else {
            parent.get_child_occurrences(child)
        }
    }

    /// Returns the id-list to join with that of `child` to apply `extension`, or `None` if the
    /// result cannot be frequent.
    fn get_join_partner<'n>(
        &'n self,
        parent: &'n SequenceNode,
        child: FrequentExtension,
        extension: SequenceExtension,
    ) -> Option<&'n [Occurrence]> {
        if parent.occurrences.is_empty() || !self.database.gap_constraints.is_unconstrained() {
            return Some(&self.item_id_lists[extension.code() as usize]);
        }
        let sibling_extension = SequenceExtension::new(
            extension.code(),
            extension.is_itemset_extension() && child.extension.is_itemset_extension(),
        );
        let sibling =
            parent.children.iter().find(|sibling| sibling.extension == sibling_extension)?;
        Some(parent.get_child_occurrences(*sibling))
    }
}

impl ProjectedDatabase for IdListProjection<'_> {
    fn project_child(
        &self,
        parent: &SequenceNode,
        child: FrequentExtension,
        node: &mut SequenceNode,
        worker: &mut PrefixSpanWorker,
    ) -> SearchResult {
        let child_list = self.get_id_list(parent, child);
        let lists = &mut node.occurrences;
        lists.clear();
        for &extension in &self.frequent_pairs[child.extension.code() as usize] {
            worker.emitter.record_work(parent.children.len())?;
            let Some(partner_list) = self.get_join_partner(parent, child, extension) else {
                continue;
            };

            let start = lists.values.len();
            try_reserve(&mut lists.values, partner_list.len(), &mut node.reservation)?;
            // An equality join for an itemset extension, and a temporal join for a sequence
            // extension.
            let mut positions =
                partner_list.iter().map(|occurrence| occurrence.position as usize).peekable();
            self.database.for_each_window(Some(child_list), |window| {
                if window.is_itemset_extension == extension.is_itemset_extension() {
                    while let Some(position) =
                        positions.next_if(|&position| position < window.positions.end)
                    {
                        if position >= window.positions.start {
                            lists.values.push(window.create_occurrence(position));
                        }
                    }
                }
                SearchResult::Ok(())
            })?;
            worker.emitter.record_work(2 * (child_list.len() + partner_list.len()))?;

            let count = iter_distinct_rows(&lists.values[start..])
                .map(|row| self.database.get_weight(row))
                .sum();
            if count >= worker.emitter.get_min_count() {
                node.children.push(FrequentExtension {
                    extension,
                    count,
                    slot: lists.len() as u32,
                });
                lists.finish_list();
            } else {
                lists.values.truncate(start);
            }
        }
        Ok(())
    }

    fn append_supporting_rows(
        &self,
        parent: &SequenceNode,
        child: FrequentExtension,
        rows: &mut Vec<u32>,
    ) {
        rows.extend(iter_distinct_rows(self.get_id_list(parent, child)));
    }
}
