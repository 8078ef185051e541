//! Builds the adjacency lists of consecutive input graphs. Parts are built in parallel, and are
//! small enough for each pass to run in the cache.

use super::NONE;
use super::adjacency_lists::{AdjacentEdge, sort_edges};
use super::edge_statistics::SearchedGraph;
use super::neighbor_masks::IMAGE_MASK_BITS;
use crate::primitives::FlatLists;
use crate::search::{SearchContext, SearchResult};

/// A part contains the graphs whose first edge is in the same block of this number of edges.
const EDGES_PER_PART: u32 = if cfg!(test) { 1 << 4 } else { 1 << 12 };

/// The adjacency lists of some graphs, with vertices numbered from 0.
#[derive(Default)]
pub struct IndexPart<'a> {
    pub graphs: &'a [SearchedGraph],
    pub adjacency_lists: FlatLists<AdjacentEdge>,
    /// The graph of each vertex.
    pub graph_ids: Vec<u32>,
}

impl<'a> IndexPart<'a> {
    /// Divides `graphs` into parts whose adjacency lists are not built yet.
    pub fn split_graphs(graphs: &'a [SearchedGraph]) -> Vec<Self> {
        let chunks =
            graphs.chunk_by(|a, b| a.first_edge / EDGES_PER_PART == b.first_edge / EDGES_PER_PART);
        chunks.map(|graphs| Self { graphs, ..Self::default() }).collect()
    }

    /// Concatenates `parts`, and numbers their vertices consecutively.
    pub fn concatenate(parts: Vec<Self>, search: &SearchContext) -> SearchResult<Self> {
        let vertex_count = parts.iter().skip(1).map(|part| part.graph_ids.len()).sum();
        let edge_count = parts.iter().skip(1).map(|part| part.adjacency_lists.values.len()).sum();
        let mut parts = parts.into_iter();
        let Self { mut adjacency_lists, mut graph_ids, .. } = parts.next().unwrap_or_default();
        adjacency_lists.values.reserve_exact(edge_count);
        adjacency_lists.offsets.reserve_exact(vertex_count);
        graph_ids.reserve_exact(vertex_count);

        for mut part in parts {
            search.check_cancelled()?;
            let first_vertex = graph_ids.len() as u32;
            part.adjacency_lists.values.iter_mut().for_each(|edge| edge.to += first_vertex);
            adjacency_lists.append(&part.adjacency_lists);
            graph_ids.extend_from_slice(&part.graph_ids);
        }
        Ok(Self { graphs: &[], adjacency_lists, graph_ids })
    }

    /// Prepares the lists for enumerating embeddings.
    ///
    /// Numbers the vertices in breadth-first order, which gives neighbors close indices, and drops
    /// the isolated ones. Replaces the leaves that have the same neighbor and edge type by one leaf
    /// with a multiplicity. They are interchangeable in an embedding, so a hub would otherwise have
    /// one embedding for each choice of leaves.
    pub fn renumber_vertices(&mut self, search: &SearchContext) -> SearchResult {
        let old_lists = &self.adjacency_lists;
        let mut renumbering = Renumbering {
            old_lists,
            new_lists: FlatLists::with_capacity(old_lists.len(), old_lists.values.len()),
            old_indices: Vec::with_capacity(old_lists.len()),
            new_indices: vec![NONE; old_lists.len()],
        };
        for root in 0..old_lists.len() as u32 {
            let can_be_root = match &old_lists[root as usize] {
                [] => false,
                // A leaf may be merged, so its component is entered at another vertex.
                [edge] => renumbering.is_leaf(edge.to),
                _ => true,
            };
            if can_be_root && renumbering.new_indices[root as usize] == NONE {
                renumbering.add_component(root, search)?;
            }
        }

        let Renumbering { new_lists, old_indices, .. } = renumbering;
        self.graph_ids = old_indices.iter().map(|&old| self.graph_ids[old as usize]).collect();
        self.adjacency_lists = new_lists;
        Ok(())
    }
}

/// The state of [`IndexPart::renumber_vertices`].
struct Renumbering<'a> {
    old_lists: &'a FlatLists<AdjacentEdge>,
    new_lists: FlatLists<AdjacentEdge>,
    /// The old index of each new vertex. Those without a list in `new_lists` are the queue.
    old_indices: Vec<u32>,
    new_indices: Vec<u32>,
}

impl Renumbering<'_> {
    #[inline(always)]
    fn is_leaf(&self, old_index: u32) -> bool {
        self.old_lists.get_range(old_index as usize).len() == 1
    }

    /// Returns the new index of a vertex, and enqueues the vertex if it had none.
    #[inline(always)]
    fn assign_index(&mut self, old_index: u32) -> u32 {
        let new_index = &mut self.new_indices[old_index as usize];
        if *new_index == NONE {
            *new_index = self.old_indices.len() as u32;
            self.old_indices.push(old_index);
        }
        *new_index
    }

    /// Appends the lists of the connected component of the old vertex `root`.
    fn add_component(&mut self, root: u32, search: &SearchContext) -> SearchResult {
        let first_edge = self.new_lists.values.len();
        let start = self.assign_index(root);
        while let Some(&old_index) = self.old_indices.get(self.new_lists.len()) {
            search.query_context.check_cancelled()?;
            self.add_list(old_index);
        }

        // An embedding is connected, so only vertices of one component can share a bit.
        let end = self.old_indices.len() as u32;
        for edge in &mut self.new_lists.values[first_edge..] {
            edge.has_unique_bit = (edge.multiplicity == 1)
                & (edge.to < start + IMAGE_MASK_BITS)
                & (edge.to + IMAGE_MASK_BITS >= end);
        }
        Ok(())
    }

    /// Appends the list of the old vertex `old_index`, with its equivalent leaves merged.
    fn add_list(&mut self, old_index: u32) {
        let first_edge = self.new_lists.values.len();
        let mut last_leaf_type = NONE;
        let mut last_leaf_edge = 0;
        for &edge in &self.old_lists[old_index as usize] {
            let is_leaf = self.is_leaf(edge.to);
            if is_leaf & (edge.edge_type == last_leaf_type) {
                self.new_lists.values[last_leaf_edge].multiplicity += 1;
                continue;
            }
            if is_leaf {
                last_leaf_type = edge.edge_type;
                last_leaf_edge = self.new_lists.values.len();
            }
            let to = self.assign_index(edge.to);
            self.new_lists.values.push(AdjacentEdge { to, ..edge });
        }
        sort_edges(&mut self.new_lists.values[first_edge..]);
        self.new_lists.finish_list();
    }
}
