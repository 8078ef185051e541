//! Checks whether a pattern is closed or maximal, by counting the edges that extend it at any
//! vertex, not only on its rightmost path.

use std::ops::Range;

use super::edge_collector::{EdgeCollector, ScanPosition};
use super::embedding::Embedding;
use super::embedding_stack::EmbeddingStack;
use super::extension_list::ExtensionList;
use crate::graph::dfs_code::DfsEdge;
use crate::graph::gspan_node::GspanNode;
use crate::graph::support_counter::Extension;
use crate::search::SearchResult;

/// The number of edges from earlier checks that a check tries first.
const MAX_RECENT_EDGES: usize = 3;

/// The reusable buffers of the closure check, and the candidate edges of the current pattern.
#[derive(Default)]
pub struct SubgraphClosureChecker {
    edge_collector: EdgeCollector,
    /// The unchecked candidate edges at one vertex, with their counts before `scan_position`.
    candidates: ExtensionList,
    scan_position: ScanPosition,
    /// The number of leading pattern vertices whose candidates have not been collected.
    remaining_vertex_count: u32,
    /// The edges that were frequent in the last checks, most recent first.
    recent_edges: Vec<DfsEdge>,
}

impl SubgraphClosureChecker {
    /// Whether an edge extends the pattern with a count of at least `min_count`.
    pub fn has_frequent_edge(
        &mut self,
        embeddings: &mut EmbeddingStack,
        node: &mut GspanNode,
        pattern_count: u64,
        min_count: u64,
    ) -> SearchResult<bool> {
        self.start_check(node, pattern_count);

        // Consecutive patterns are similar, so the same edge often extends them.
        for recent_index in 0..self.recent_edges.len() {
            if let Some(dfs_edge) = adapt_edge(self.recent_edges[recent_index], node)
                && self.count_edge(embeddings, node, dfs_edge, min_count..min_count)? >= min_count
            {
                self.recent_edges[..=recent_index].rotate_right(1);
                return Ok(true);
            }
        }

        let Some(dfs_edge) = self.find_next_frequent_edge(embeddings, node, min_count)? else {
            return Ok(false);
        };
        self.recent_edges.truncate(MAX_RECENT_EDGES - 1);
        self.recent_edges.insert(0, dfs_edge);
        Ok(true)
    }

    /// Starts the check of the pattern of `node`, which has `pattern_count`.
    pub fn start_check(&mut self, node: &GspanNode, pattern_count: u64) {
        self.candidates.len = 0;
        self.candidates.pattern_count = pattern_count;
        self.remaining_vertex_count = node.pattern.vertex_count();
    }

    /// Returns the next edge of the current check whose count reaches `min_count`, or `None`.
    pub fn find_next_frequent_edge(
        &mut self,
        embeddings: &mut EmbeddingStack,
        node: &mut GspanNode,
        min_count: u64,
    ) -> SearchResult<Option<DfsEdge>> {
        loop {
            while let Some(&Extension { dfs_edge, count, .. }) = self.candidates.as_slice().last() {
                self.candidates.len -= 1;
                let missing_count = min_count.saturating_sub(count);
                let exact_range = missing_count..missing_count;
                let start = self.scan_position;
                let sum = sum_matching_weights(embeddings, node, dfs_edge, start, exact_range)?;
                if sum >= missing_count {
                    return Ok(Some(dfs_edge));
                }
            }

            let Some(vertex) = self.remaining_vertex_count.checked_sub(1) else { return Ok(None) };
            let from = node.pattern.get_twin_range(vertex).start;
            let candidates = &mut self.candidates;
            self.remaining_vertex_count = from;
            self.scan_position =
                self.edge_collector.collect_edges(embeddings, from, min_count, candidates, node)?;
            candidates.as_mut_slice().sort_unstable_by_key(|candidate| candidate.count);
        }
    }

    /// The count of the pattern of the current check, extended by `dfs_edge`. The result is exact
    /// only within `exact_range`.
    pub fn count_edge(
        &self,
        embeddings: &mut EmbeddingStack,
        node: &mut GspanNode,
        dfs_edge: DfsEdge,
        exact_range: Range<u64>,
    ) -> SearchResult<u64> {
        let start = ScanPosition { host_index: 0, remaining_weight: self.candidates.pattern_count };
        sum_matching_weights(embeddings, node, dfs_edge, start, exact_range)
    }
}

/// Converts `dfs_edge`, an extension of any pattern, to a possible extension of that of `node`.
fn adapt_edge(dfs_edge: DfsEdge, node: &GspanNode) -> Option<DfsEdge> {
    let pattern = &node.pattern;
    let label = *pattern.vertex_labels.get(dfs_edge.from as usize)?;
    // A backward edge at a twin represents several edges, of which the pattern may have some.
    let has_no_twin = |vertex| pattern.get_twin_range(vertex).len() == 1;
    let is_new = dfs_edge.is_forward()
        || (has_no_twin(dfs_edge.from) && has_no_twin(dfs_edge.to) && !pattern.has_edge(dfs_edge));
    let has_label = node.index.edge_types[dfs_edge.edge_type as usize].labels.source == label;
    (has_label && is_new).then(|| pattern.renumber_edge(dfs_edge))
}

/// Sums the weights of the host graphs from `start` on in which `dfs_edge` extends the pattern for
/// some permutation of its twins. Stops when the sum is certain to be outside `exact_range`.
fn sum_matching_weights(
    embeddings: &mut EmbeddingStack,
    node: &mut GspanNode,
    dfs_edge: DfsEdge,
    start: ScanPosition,
    exact_range: Range<u64>,
) -> SearchResult<u64> {
    let ScanPosition { mut host_index, mut remaining_weight } = start;
    let depth = node.depth();
    let index = node.index;
    let sources = node.pattern.get_twin_range(dfs_edge.from);
    let is_loop = dfs_edge.from == dfs_edge.to;
    let targets = (!dfs_edge.is_forward()).then(|| node.pattern.get_twin_range(dfs_edge.to));
    let has_edge_from = |embedding: Embedding, from: u32, mut targets: Range<u32>| {
        targets.any(|to| {
            (from == to) == is_loop && embedding.has_edge(index, DfsEdge { from, to, ..dfs_edge })
        })
    };

    embeddings.ensure_first_embeddings(depth, node)?;
    let mut sum = 0;
    while remaining_weight > 0
        && sum < exact_range.end
        && sum + remaining_weight >= exact_range.start
    {
        let weight = embeddings.get_weight(depth, host_index);
        let found = embeddings.find_map(
            depth,
            host_index,
            node,
            #[inline(always)]
            |embedding, _| {
                for from in sources.clone() {
                    let is_extended = match &targets {
                        None => embedding.match_edge(index, DfsEdge { from, ..dfs_edge }).is_some(),
                        Some(targets) => has_edge_from(embedding, from, targets.clone()),
                    };
                    if is_extended {
                        return Some(());
                    }
                }
                None
            },
        )?;
        if found.is_some() {
            sum += weight;
        }
        remaining_weight -= weight;
        host_index += 1;
    }
    Ok(sum)
}
