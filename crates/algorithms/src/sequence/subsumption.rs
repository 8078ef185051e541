//! Finds the closed or maximal patterns among candidates by comparing them with each other.
//!
//! Under `max_gap`, a pattern can be contained in a frequent pattern that is several items longer
//! and occurs in other sequences, with no frequent pattern between the two. A check of the
//! pattern's own supporting rows cannot detect that. The candidates are therefore inserted into a
//! trie, and each candidate, longest first, removes the candidates that it contains.

use std::cmp::Reverse;
use std::mem::replace;
use std::sync::{Mutex, PoisonError};

use hashbrown::HashMap;

use super::SequenceBatch;
use super::buffer::try_reserve;
use super::prefix::{SequenceExtension, SequencePrefix};
use crate::search::{
    MemoryReservation, PatternBatch, PatternEmitter, PatternSink, QueryContext, SearchContext,
    SearchError, SearchResult, ensure_stack,
};

/// The `parent` of a root node.
const NO_PARENT: u32 = u32::MAX;

/// The location of a candidate in the input batches and in the trie.
#[derive(Clone, Copy)]
struct SubsumptionCandidate<'a> {
    batch: &'a SequenceBatch,
    row: usize,
    root: u32,
    node: u32,
}

/// The conditions under which a candidate subsumes another.
#[derive(Clone, Copy)]
pub struct Containment {
    /// True for closed patterns, and false for maximal patterns.
    pub requires_equal_count: bool,
    /// Whether the other candidate must be a substring, and not only a subsequence.
    pub is_contiguous: bool,
}

/// The output of a search for candidates, buffered in memory. The `items` of its batches are
/// encoded [`SequenceExtension`]s.
pub struct Candidates {
    batches: Vec<SequenceBatch>,
    reservation: MemoryReservation,
}

impl Candidates {
    /// Collects the batches that `search_candidates` sends to its sink.
    pub fn collect(
        query_context: &QueryContext,
        search_candidates: impl FnOnce(PatternSink<SequenceBatch>) -> SearchResult,
    ) -> SearchResult<Self> {
        let reservation = query_context.new_reservation();
        let candidates = Mutex::new(Self { batches: Vec::new(), reservation });
        search_candidates(&|batch: SequenceBatch| {
            let mut candidates = candidates.lock().unwrap_or_else(PoisonError::into_inner);
            candidates.reservation.try_grow(batch.memory_size())?;
            candidates.batches.push(batch);
            Ok(())
        })?;
        Ok(candidates.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// Calls `visit` with the batch and the row of each candidate that no other subsumes.
    pub fn for_each_unsubsumed<'a>(
        &self,
        containment: Containment,
        search: &'a SearchContext<'a>,
        mut visit: impl FnMut(&SequenceBatch, usize) -> SearchResult,
    ) -> SearchResult {
        let mut trie = SubsumptionTrie {
            emitter: PatternEmitter::new(search, &|_| Ok(())),
            is_contiguous: containment.is_contiguous,
            prefix: SequencePrefix::default(),
            nodes: Vec::new(),
            edges: HashMap::new(),
            reservation: search.query_context.new_reservation(),
        };
        let mut roots = HashMap::new();
        let mut candidates = Vec::new();
        for batch in &self.batches {
            try_reserve(&mut candidates, batch.counts.len(), &mut trie.reservation)?;
            for (row, &count) in batch.counts.iter().enumerate() {
                let root_key = if containment.requires_equal_count { count } else { 0 };
                let root = *roots.entry(root_key).or_insert_with(|| trie.add_node(NO_PARENT));
                let node = trie.insert_candidate(root, &batch.items[row])?;
                candidates.push(SubsumptionCandidate { batch, row, root, node });
            }
        }

        candidates
            .sort_unstable_by_key(|candidate| Reverse(candidate.batch.items[candidate.row].len()));
        for (stamp, &SubsumptionCandidate { batch, row, root, node }) in (1..).zip(&candidates) {
            // The subpatterns of a removed candidate were removed together with it.
            if !trie.remove_candidate(node)? {
                continue;
            }
            visit(batch, row)?;
            trie.prefix.truncate(0);
            for &extension in &batch.items[row] {
                trie.prefix.push(SequenceExtension(extension), extension, batch.counts[row]);
            }
            trie.remove_subsumed_candidates(root, 0, stamp, 0)?;
        }
        trie.emitter.metrics.work = trie.emitter.work;
        trie.emitter.finish()
    }
}

/// A prefix trie of candidates. For closed patterns it has one root per support count.
struct SubsumptionTrie<'a> {
    /// Records the work and polls for cancellation. It receives no patterns.
    emitter: PatternEmitter<'a, SequenceBatch>,
    is_contiguous: bool,
    /// The candidate whose subpatterns are being removed.
    prefix: SequencePrefix,
    nodes: Vec<SubsumptionNode>,
    /// Maps `(parent, extension)` to the child node.
    edges: HashMap<(u32, SequenceExtension), u32>,
    reservation: MemoryReservation,
}

/// A node of a [`SubsumptionTrie`]. A stamp identifies the candidate that is being compared.
#[derive(Default)]
struct SubsumptionNode {
    parent: u32,
    /// Number of remaining candidates at or below the node.
    candidate_count: u32,
    /// Stamp of the last candidate whose later events were scanned from this node.
    visited_stamp: u32,
    /// Stamp of the last candidate for which no later match of this node can reach another node.
    exhausted_stamp: u32,
    /// Numbers of children that are sequence extensions and itemset extensions.
    sequence_child_count: u32,
    itemset_child_count: u32,
    is_candidate: bool,
}

impl SubsumptionTrie<'_> {
    fn add_node(&mut self, parent: u32) -> u32 {
        self.nodes.push(SubsumptionNode { parent, ..SubsumptionNode::default() });
        self.nodes.len() as u32 - 1
    }

    /// Inserts the pattern with the encoded `extensions` below `root`, and returns its node.
    fn insert_candidate(&mut self, root: u32, extensions: &[u32]) -> SearchResult<u32> {
        if self.nodes.len() + extensions.len() >= NO_PARENT as usize {
            return Err(SearchError::limit_exceeded(format!(
                "the candidates for closed or maximal patterns exceed {NO_PARENT} trie nodes; \
                 increase min_support or min_count"
            )));
        }
        try_reserve(&mut self.nodes, extensions.len() + 1, &mut self.reservation)?;
        if self.edges.capacity() < self.edges.len() + extensions.len() {
            let additional = self.edges.capacity().max(extensions.len());
            self.reservation
                .try_grow(2 * additional * size_of::<((u32, SequenceExtension), u32)>())?;
            self.edges.reserve(additional);
        }

        let mut node = root;
        self.nodes[root as usize].candidate_count += 1;
        for &extension in extensions {
            let extension = SequenceExtension(extension);
            let parent = node;
            let new_node = self.nodes.len() as u32;
            node = *self.edges.entry((parent, extension)).or_insert(new_node);
            if node == new_node {
                self.add_node(parent);
                let parent = &mut self.nodes[parent as usize];
                parent.sequence_child_count += u32::from(!extension.is_itemset_extension());
                parent.itemset_child_count += u32::from(extension.is_itemset_extension());
            }
            self.nodes[node as usize].candidate_count += 1;
        }
        self.nodes[node as usize].is_candidate = true;
        self.emitter.record_work(16 * extensions.len())?;
        Ok(node)
    }

    /// Removes the candidate at `node`. Returns `false` if `node` is not a candidate.
    fn remove_candidate(&mut self, mut node: u32) -> SearchResult<bool> {
        let was_candidate = std::mem::take(&mut self.nodes[node as usize].is_candidate);
        let mut work = 16;
        while was_candidate && node != NO_PARENT {
            self.nodes[node as usize].candidate_count -= 1;
            node = self.nodes[node as usize].parent;
            work += 4;
        }
        self.emitter.record_work(work)?;
        Ok(was_candidate)
    }

    /// Removes the candidates at and below `node` that `prefix` contains. The `depth`
    /// extensions of `node` must match within the first `matched_length` items of the prefix.
    ///
    /// Returns whether the node is exhausted: this match has reached all nodes that complete its
    /// event, so a later match would add nothing. The scan ends when all children are exhausted.
    fn remove_subsumed_candidates(
        &mut self,
        node: u32,
        matched_length: usize,
        stamp: u32,
        depth: usize,
    ) -> SearchResult<bool> {
        self.remove_candidate(node)?;
        let entry = &mut self.nodes[node as usize];
        if entry.candidate_count == 0 {
            return Ok(true);
        }
        // The first match of a node is its earliest, so later matches reach no additional events.
        let is_first_match = replace(&mut entry.visited_stamp, stamp) != stamp;
        let mut remaining_sequence_children = entry.sequence_child_count;
        let mut remaining_itemset_children = entry.itemset_child_count;

        // The items before `event_end` are itemset extensions of the match, and the later ones are
        // sequence extensions.
        let is_contiguous = self.is_contiguous;
        let prefix = &self.prefix;
        let event_end = prefix.find_event_end(matched_length);
        let scan_end = if is_contiguous && depth > 0 {
            prefix.find_event_end(event_end + 1).min(prefix.len())
        } else if is_first_match {
            prefix.len()
        } else {
            event_end
        };
        let start = if remaining_itemset_children > 0 { matched_length } else { event_end };
        let end = if remaining_sequence_children > 0 { scan_end } else { event_end };

        for index in start..end {
            self.emitter.record_work(16)?;
            let extension =
                SequenceExtension::new(self.prefix.extensions[index].code(), index < event_end);
            let Some(&child) = self.edges.get(&(node, extension)) else { continue };
            let is_exhausted = ensure_stack(depth, || {
                self.remove_subsumed_candidates(child, index + 1, stamp, depth + 1)
            })?;
            if self.nodes[node as usize].candidate_count == 0 {
                return Ok(true);
            }
            if is_exhausted && extension.is_itemset_extension() {
                remaining_itemset_children -= 1;
            } else if is_exhausted
                && replace(&mut self.nodes[child as usize].exhausted_stamp, stamp) != stamp
            {
                remaining_sequence_children -= 1;
                if remaining_sequence_children == 0 {
                    break;
                }
            }
        }
        // Each contiguous match is followed by different events.
        Ok(remaining_itemset_children == 0 && !is_contiguous)
    }
}
