//! Finds the edges that may extend a pattern at one vertex, by scanning embeddings.

use std::ops::Range;

use super::embedding::{EdgeMatch, Embedding};
use super::embedding_list::END_OF_LIST;
use super::embedding_stack::{EmbeddingPosition, EmbeddingStack, Occurrence, PatternEmbeddings};
use super::extension_list::ExtensionList;
use crate::graph::NONE;
use crate::graph::dfs_code::DfsEdge;
use crate::graph::graph_index::GraphIndex;
use crate::graph::gspan_node::GspanNode;
use crate::graph::neighbor_masks::NeighborMasks;
use crate::graph::resource_tracker::ResourceTracker;
use crate::search::SearchResult;

/// The position of a scan over the host graphs of a pattern.
#[derive(Clone, Copy, Default)]
pub struct ScanPosition {
    pub host_index: u32,
    /// The total weight of the host graphs from `host_index` on.
    pub remaining_weight: u64,
}

/// The state of the forward edge of one edge type during a scan.
#[derive(Clone, Copy)]
struct ForwardEdgeState {
    /// The index of the edge in the list of extensions, or [`NONE`].
    extension_index: u32,
    /// The last host graph in which the edge has been found, or [`NONE`].
    last_host_index: u32,
}

const NOT_FOUND: ForwardEdgeState =
    ForwardEdgeState { extension_index: NONE, last_host_index: NONE };

/// The reusable buffer of [`Self::collect_edges`].
#[derive(Default)]
pub struct EdgeCollector {
    /// One entry for each edge type. All are [`NOT_FOUND`] between scans.
    forward_edges: Vec<ForwardEdgeState>,
}

impl EdgeCollector {
    /// Fills the empty list `extensions` with the edges from the vertex `from` that may reach
    /// `min_count`, and with their counts and occurrences before the returned position. Backward
    /// edges to later vertices are omitted.
    ///
    /// Embeddings are enumerated for only one order of twins, so the first vertex of each group of
    /// twins represents all of them. `from` must be such a vertex.
    pub fn collect_edges(
        &mut self,
        embeddings: &mut EmbeddingStack,
        from: u32,
        min_count: u64,
        extensions: &mut ExtensionList,
        node: &mut GspanNode,
    ) -> SearchResult<ScanPosition> {
        // Once the remaining weight is below `min_count`, an edge that has not been found yet
        // cannot be frequent.
        let depth = node.depth();
        let mut end = ScanPosition { host_index: 0, remaining_weight: extensions.pattern_count };
        while end.remaining_weight >= min_count {
            end.remaining_weight -= embeddings.get_weight(depth, end.host_index);
            end.host_index += 1;
        }
        embeddings.enumerate_all(depth, end.host_index, node)?;

        let index = node.index;
        let level = &embeddings.levels[depth];
        node.resources.try_ensure_len(
            &mut self.forward_edges,
            index.edge_types.len(),
            NOT_FOUND,
        )?;
        let twins = node.pattern.get_twin_range(from);
        let mut scan = EdgeScan { forward_edges: &mut self.forward_edges, extensions, node, from };
        match twins.len() {
            1 => scan.scan_hosts(level, index, 0..end.host_index, from)?,
            _ => (0..end.host_index).try_for_each(|host_index| {
                let hosts = host_index..host_index + 1;
                twins
                    .clone()
                    .try_for_each(|twin| scan.scan_hosts(level, index, hosts.clone(), twin))
            })?,
        }

        for extension in extensions.as_mut_slice() {
            self.forward_edges[extension.dfs_edge.edge_type as usize] = NOT_FOUND;
            let get_weight =
                |occurrence: &Occurrence| level.host_graphs[occurrence.host_index as usize].weight;
            extension.count = extension.occurrences.iter().map(get_weight).sum();
        }
        Ok(end)
    }
}

/// The state of one call of [`EdgeCollector::collect_edges`].
struct EdgeScan<'s, 'a> {
    forward_edges: &'s mut [ForwardEdgeState],
    extensions: &'s mut ExtensionList,
    node: &'s mut GspanNode<'a>,
    from: u32,
}

impl EdgeScan<'_, '_> {
    /// Records the edges that extend the embeddings in `host_indices` at `vertex`.
    #[inline(never)]
    fn scan_hosts(
        &mut self,
        level: &PatternEmbeddings,
        index: &GraphIndex,
        host_indices: Range<u32>,
        vertex: u32,
    ) -> SearchResult {
        let view = level.view_embeddings();
        let degree = self.node.pattern.get_incident_edges(vertex).len();
        for host_index in host_indices {
            let mut offset = view.get_offset(host_index);
            while offset != END_OF_LIST {
                let position = EmbeddingPosition { host_index, offset };
                let embedding = view.get_embedding(offset);
                let masks = &index.neighbor_masks[embedding.get_image(vertex) as usize];
                offset = embedding.next_offset();
                let Some(neighbors) = embedding.classify_neighbors(masks) else {
                    self.scan_adjacency_list(embedding, position, vertex)?;
                    continue;
                };
                if neighbors.has_more_used_than(degree) {
                    self.add_used_neighbors(embedding, position, vertex, masks, neighbors.used)?;
                }

                let mut unused = neighbors.unused;
                while unused != 0 {
                    let group = masks.find_first_group(unused);
                    let edge_match = EdgeMatch::from_targets(masks, group.targets & unused);
                    self.add_forward_edge(group.edge_type, position, edge_match)?;
                    unused &= !group.targets;
                }
            }
        }
        Ok(())
    }

    /// Records the backward edges from `vertex` to `used_targets`, a mask in the window of `masks`.
    #[inline(never)]
    fn add_used_neighbors(
        &mut self,
        embedding: Embedding,
        position: EmbeddingPosition,
        vertex: u32,
        masks: &NeighborMasks,
        mut used_targets: u32,
    ) -> SearchResult {
        for edge in self.node.pattern.get_incident_edges(vertex) {
            used_targets &= !masks.get_vertex_bit(embedding.get_image(edge.to));
        }
        for target in masks.iter_targets(used_targets) {
            let edge_type = masks.find_first_group(masks.get_vertex_bit(target)).edge_type;
            let to = embedding.find_pattern_vertex(target);
            self.add_backward_edge(DfsEdge { from: vertex, to, edge_type }, position)?;
        }
        Ok(())
    }

    /// Records the edges that extend `embedding` at `vertex`, without using the neighbor masks.
    #[cold]
    #[inline(never)]
    fn scan_adjacency_list(
        &mut self,
        embedding: Embedding,
        position: EmbeddingPosition,
        vertex: u32,
    ) -> SearchResult {
        let edges = &self.node.index.adjacency_lists[embedding.get_image(vertex) as usize];
        for edge in edges {
            let edge_type = edge.edge_type;
            match embedding.find_extension_target(&self.node.pattern, vertex, edge) {
                None => {}
                Some(to) if to == self.node.pattern.vertex_count() => {
                    self.add_forward_edge(edge_type, position, EdgeMatch::from_edge(edge))?;
                }
                Some(to) => {
                    self.add_backward_edge(DfsEdge { from: vertex, to, edge_type }, position)?
                }
            }
        }
        self.node.resources.record_work(8 * edges.len())
    }

    /// Records the forward edge of `edge_type`, unless it has an occurrence in the same host graph.
    #[inline(always)]
    fn add_forward_edge(
        &mut self,
        edge_type: u32,
        position: EmbeddingPosition,
        edge_match: EdgeMatch,
    ) -> SearchResult {
        let state = &mut self.forward_edges[edge_type as usize];
        if std::mem::replace(&mut state.last_host_index, position.host_index) == position.host_index
        {
            return Ok(());
        }
        let GspanNode { pattern, resources, .. } = self.node;
        if state.extension_index == NONE {
            std::hint::cold_path();
            state.extension_index = self.extensions.len as u32;
            let dfs_edge = DfsEdge { from: self.from, to: pattern.vertex_count(), edge_type };
            self.extensions.add_extension(dfs_edge, resources)?;
        }
        let extension = &mut self.extensions.entries[state.extension_index as usize];
        push_occurrence(&mut extension.occurrences, position, edge_match, resources)
    }

    /// Records `dfs_edge`, which connects two pattern vertices, unless it has an occurrence in the
    /// same host graph or leads to a later vertex.
    #[inline(always)]
    fn add_backward_edge(
        &mut self,
        dfs_edge: DfsEdge,
        position: EmbeddingPosition,
    ) -> SearchResult {
        if dfs_edge.to > dfs_edge.from {
            return Ok(());
        }
        let GspanNode { pattern, resources, .. } = self.node;
        let to = pattern.find_first_twin(dfs_edge.to);
        // An edge between two twins is not a self-loop.
        let from = self.from + u32::from(to == self.from && dfs_edge.to != dfs_edge.from);
        let dfs_edge = DfsEdge { from, to, ..dfs_edge };

        let known_extensions = self.extensions.as_slice();
        let extension = match known_extensions.iter().position(|known| known.dfs_edge == dfs_edge) {
            Some(extension_index) => &mut self.extensions.entries[extension_index],
            None => self.extensions.add_extension(dfs_edge, resources)?,
        };
        if extension.occurrences.last().is_some_and(|last| last.host_index == position.host_index) {
            return Ok(());
        }
        push_occurrence(&mut extension.occurrences, position, EdgeMatch::BACKWARD, resources)
    }
}

#[inline(always)]
fn push_occurrence(
    occurrences: &mut Vec<Occurrence>,
    position: EmbeddingPosition,
    edge_match: EdgeMatch,
    resources: &mut ResourceTracker,
) -> SearchResult {
    let EmbeddingPosition { host_index, offset: embedding_offset } = position;
    resources.try_push(occurrences, Occurrence { host_index, embedding_offset, edge_match })
}
