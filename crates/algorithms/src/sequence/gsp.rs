//! GSP (Srikant and Agrawal), a level-wise search with one database pass per pattern length.
//!
//! The candidates of a pass are the joins of two frequent patterns that overlap in all but one
//! item, excluding those with an infrequent subpattern. They are counted in a prefix tree.

use std::ops::Range;

use super::buffer::try_reserve;
use super::database::{ExtensionWindow, Occurrence, SequenceDatabase};
use super::emitter::SequenceEmitter;
use super::prefix::{Code, SequenceExtension};
use super::sequence_search::SequenceSearch;
use crate::constraint::{PatternMetric, PatternPart};
use crate::primitives::FlatLists;
use crate::search::{SearchError, SearchResult};

/// Index of the node of the empty pattern.
const ROOT: usize = 0;

/// A node of the prefix tree: a frequent pattern or a candidate.
#[derive(Clone, Default)]
struct CandidateNode {
    extension: SequenceExtension,
    count: u64,
    /// The node of the pattern without its last item.
    prefix: u32,
    /// The node of the pattern without its first item.
    suffix: u32,
    /// The nodes that extend this pattern by one item, sorted by extension.
    children: Range<u32>,
    /// The last pattern length at which this node was a candidate or the prefix of one.
    active_length: usize,
}

/// The join of two frequent patterns, stored as an extension of the first pattern.
#[derive(Clone, Copy)]
struct PatternJoin {
    last_extension: SequenceExtension,
    /// The node of the joined pattern without its first item.
    suffix: usize,
}

/// A match of the pattern of a tree node in the current row.
#[derive(Clone, Copy)]
struct NodeMatch {
    node: usize,
    occurrence: Occurrence,
}

/// The state of a GSP search, which runs on one thread.
struct GspMiner<'a> {
    database: &'a SequenceDatabase,
    emitter: SequenceEmitter<'a>,
    /// The prefix tree, in level order.
    tree: Vec<CandidateNode>,
}

/// Runs the search with GSP.
pub fn mine_by_gsp<'a>(shared: &'a SequenceSearch<'a>) -> SearchResult {
    let mut miner = GspMiner {
        database: shared.database,
        emitter: SequenceEmitter::new(shared),
        tree: Vec::new(),
    };
    try_reserve(&mut miner.tree, 1, &mut miner.emitter.reservation)?;
    miner.tree.push(CandidateNode::default());
    let max_length =
        shared.search.constraint.compute_bounds(PatternMetric::Length(PatternPart::Whole)).high;
    let mut level = ROOT..ROOT + 1;
    for length in (1..).take_while(|&length| length as f64 <= max_length) {
        miner.generate_candidates(level.clone(), length)?;
        let supporting_rows = miner.count_candidates(level.end, length)?;
        miner.retain_frequent_candidates(level.clone(), &supporting_rows)?;
        level = level.end..miner.tree.len();
        if level.is_empty() {
            break;
        }
    }
    miner.emitter.finish()
}

impl GspMiner<'_> {
    fn get_child_range(&self, node: usize) -> Range<usize> {
        let children = &self.tree[node].children;
        children.start as usize..children.end as usize
    }

    fn find_child(&self, node: usize, extension: SequenceExtension) -> Option<usize> {
        let children = self.get_child_range(node);
        let search_result =
            self.tree[children.clone()].binary_search_by_key(&extension, |child| child.extension);
        Some(children.start + search_result.ok()?)
    }

    /// Sets the emitter's prefix to the pattern of `node`.
    fn load_prefix(&mut self, node: usize) {
        let get_parent = |&node: &usize| Some(self.tree[node].prefix as usize);
        let ancestors =
            std::iter::successors(Some(node), get_parent).take_while(|&node| node != ROOT);
        self.emitter.prefix.truncate(0);
        for node in ancestors.collect::<Vec<_>>().into_iter().rev() {
            self.emitter.push_extension(self.tree[node].extension, self.tree[node].count);
        }
    }

    /// Appends the candidates with `length` items that extend the nodes in `level`.
    fn generate_candidates(&mut self, level: Range<usize>, length: usize) -> SearchResult {
        for prefix in level {
            self.load_prefix(prefix);
            let first_child = self.tree.len() as u32;
            for PatternJoin { last_extension: extension, suffix } in
                self.join_patterns(prefix, length)
            {
                self.emitter.record_work(16 * length)?;
                if self.has_infrequent_subpattern(extension) {
                    continue;
                }
                if self.tree.len() == u32::MAX as usize {
                    return Err(SearchError::limit_exceeded(format!(
                        "algorithm 'gsp' exceeds {} candidates at pattern length {length}; \
                         increase min_support or min_count",
                        u32::MAX
                    )));
                }
                try_reserve(&mut self.tree, 1, &mut self.emitter.reservation)?;
                self.tree.push(CandidateNode {
                    extension,
                    prefix: prefix as u32,
                    suffix: suffix as u32,
                    active_length: length,
                    ..CandidateNode::default()
                });
            }
            self.emitter.record_work(16 * length)?;
            self.tree[prefix].children = first_child..self.tree.len() as u32;

            // Mark the path to the new candidates, so that the counting pass follows it.
            let mut node = prefix;
            while !self.get_child_range(prefix).is_empty()
                && self.tree[node].active_length != length
            {
                self.tree[node].active_length = length;
                node = self.tree[node].prefix as usize;
            }
        }
        Ok(())
    }

    /// Returns the joins with `length` items that start with the pattern of `prefix`.
    fn join_patterns(&self, prefix: usize, length: usize) -> Vec<PatternJoin> {
        if prefix == ROOT {
            return (0..self.database.items.len() as Code)
                .map(|code| PatternJoin {
                    last_extension: SequenceExtension::new(code, false),
                    suffix: ROOT,
                })
                .collect();
        }

        let prefix_node = &self.tree[prefix];
        let joins = self
            .get_child_range(prefix_node.suffix as usize)
            .map(|suffix| PatternJoin { last_extension: self.tree[suffix].extension, suffix });
        // Two single items join to two patterns: consecutive events, and one event with both.
        let has_itemset_joins = length == 2 && self.database.has_multi_item_events();
        let itemset_joins = joins
            .clone()
            .filter(|join| has_itemset_joins && join.last_extension > prefix_node.extension)
            .map(|join| PatternJoin {
                last_extension: SequenceExtension::new(join.last_extension.code(), true),
                ..join
            });
        joins.chain(itemset_joins).collect()
    }

    /// Returns whether the emitter's prefix plus `last_extension` becomes infrequent when one inner
    /// item is removed. If gaps are bounded, only items that share their event are removed.
    fn has_infrequent_subpattern(&self, last_extension: SequenceExtension) -> bool {
        let extensions = &self.emitter.prefix.extensions;
        let get_extension = |index: usize| extensions.get(index).copied().unwrap_or(last_extension);
        (1..extensions.len()).any(|removed_index| {
            let removed = get_extension(removed_index);
            let next = get_extension(removed_index + 1);
            let shares_event = removed.is_itemset_extension() || next.is_itemset_extension();
            if !shares_event && !self.database.gap_constraints.allows_unbounded_gaps() {
                return false;
            }
            let next = SequenceExtension::new(
                next.code(),
                next.is_itemset_extension() && removed.is_itemset_extension(),
            );
            let remaining = (removed_index + 2..=extensions.len()).map(get_extension);
            let mut subpattern =
                extensions[..removed_index].iter().copied().chain([next]).chain(remaining);
            subpattern.try_fold(ROOT, |node, extension| self.find_child(node, extension)).is_none()
        })
    }

    /// Counts the candidates from `first_candidate` onward in one database pass. Returns the
    /// supporting rows of each if the `ids` column is requested.
    fn count_candidates(
        &mut self,
        first_candidate: usize,
        length: usize,
    ) -> SearchResult<FlatLists<u32>> {
        let database = self.database;
        let needs_ids = self.emitter.shared.columns.has_ids;
        let mut reservation = self.emitter.shared.search.query_context.new_reservation();
        let mut matches = Vec::new();
        let mut extended_matches = Vec::new();
        let mut occurrences = Vec::new();
        let mut supporting_rows = Vec::new();
        for row in 0..database.row_count() {
            let row_length = database.get_row_length(row);
            matches.clear();
            try_reserve(&mut matches, row_length, &mut reservation)?;
            self.extend_matches(ROOT, database.get_row_window(row), length, &mut matches);

            // Descend the tree one level at a time.
            for _ in 1..length {
                matches.sort_by_key(|node_match| node_match.node);
                extended_matches.clear();
                for same_node in matches.chunk_by(|a, b| a.node == b.node) {
                    occurrences.clear();
                    occurrences.extend(same_node.iter().map(|node_match| node_match.occurrence));
                    try_reserve(&mut extended_matches, 2 * row_length, &mut reservation)?;
                    database.for_each_window(Some(&occurrences), |window| {
                        self.emitter.record_work(16 + 16 * window.positions.len())?;
                        self.extend_matches(
                            same_node[0].node,
                            window,
                            length,
                            &mut extended_matches,
                        );
                        SearchResult::Ok(())
                    })?;
                }
                std::mem::swap(&mut matches, &mut extended_matches);
            }

            // The row counts once for each candidate that it contains.
            matches.sort_unstable_by_key(|node_match| node_match.node);
            matches.dedup_by_key(|node_match| node_match.node);
            for node_match in &matches {
                self.tree[node_match.node].count += database.get_weight(row);
            }
            if needs_ids {
                try_reserve(&mut supporting_rows, matches.len(), &mut reservation)?;
                supporting_rows.extend(
                    matches.iter().map(|node_match| (node_match.node - first_candidate, row)),
                );
            }
            self.emitter.record_work(16 * row_length)?;
        }
        Ok(FlatLists::from_pairs(self.tree.len() - first_candidate, supporting_rows.into_iter()))
    }

    /// Appends to `matches` each child of `node` that an item of `window` matches and that leads to
    /// a candidate with `length` items.
    fn extend_matches(
        &self,
        node: usize,
        window: ExtensionWindow,
        length: usize,
        matches: &mut Vec<NodeMatch>,
    ) {
        for position in window.positions.clone() {
            let extension =
                SequenceExtension::new(self.database.codes[position], window.is_itemset_extension);
            if let Some(child) = self.find_child(node, extension)
                && self.tree[child].active_length == length
            {
                matches.push(NodeMatch {
                    node: child,
                    occurrence: window.create_occurrence(position),
                });
            }
        }
    }

    /// Emits the frequent candidates that extend `level`, and removes the others from the tree.
    fn retain_frequent_candidates(
        &mut self,
        level: Range<usize>,
        supporting_rows: &FlatLists<u32>,
    ) -> SearchResult {
        let mut write_index = level.end;
        for prefix in level.clone() {
            let first_child = write_index as u32;
            for candidate in self.get_child_range(prefix) {
                self.emitter.pattern_emitter.record_node(16)?;
                if self.tree[candidate].count < self.emitter.get_min_count() {
                    continue;
                }
                self.tree.swap(write_index, candidate);
                self.load_prefix(write_index);
                write_index += 1;
                if self.emitter.satisfies_constraint() {
                    supporting_rows[candidate - level.end]
                        .clone_into(&mut self.emitter.supporting_rows);
                    self.emitter.emit_prefix()?;
                }
            }
            self.tree[prefix].children = first_child..write_index as u32;
        }
        self.tree.truncate(write_index);
        Ok(())
    }
}
