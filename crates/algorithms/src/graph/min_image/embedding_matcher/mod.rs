//! Finds one embedding of a pattern that maps a given vertex to a given image.
//!
//! Internal vertices are assigned by backtracking with conflict-directed backjumping, and leaves by
//! bipartite matching (`leaf_matching`). Edges at hubs have their own code path (`hub_search`).

mod hub_search;
mod leaf_matching;

use std::cmp::Reverse;
use std::ops::ControlFlow::{self, Break, Continue};

use super::hub_cache::HubCache;
use super::image_sets::ImageSets;
use crate::graph::NONE;
use crate::graph::dfs_code::DfsEdge;
use crate::graph::gspan_node::GspanNode;
use crate::search::{SearchResult, ensure_stack};

/// A bit set of the internal vertices whose images caused a failure. The search backjumps over all
/// other vertices, because reassigning one branch of a pattern rarely fixes a failure in another.
type ConflictSet = u64;

/// The outcome of matching the remaining vertices: success, or the causes of the failure.
type MatchResult = Result<(), ConflictSet>;

/// The method that assigns an image to a pattern vertex.
#[derive(Clone, Copy)]
enum VertexRole {
    /// Assigned by backtracking. Vertices from position 63 on share the last conflict bit.
    Internal { conflict_bit: ConflictSet },
    /// Assigned by bipartite matching. The value is the index in `leaf_edges`.
    Leaf(usize),
}

/// A backtracking search for embeddings, with buffers that are reused between searches.
#[derive(Default)]
pub struct EmbeddingMatcher {
    /// The image of each pattern vertex, or [`NONE`].
    pub images: Vec<u32>,
    /// The pattern vertex that is mapped to each input vertex, or [`NONE`].
    preimages: Vec<u32>,
    roles: Vec<VertexRole>,
    start_vertex: u32,
    /// The edges that reach the internal vertices other than `start_vertex`, in assignment order.
    internal_edges: Vec<DfsEdge>,
    /// The edges to the leaves. The only constraint between leaves is that their images are
    /// distinct, which is a bipartite matching problem. Backtracking would try every permutation of
    /// the equivalent leaves of a hub.
    leaf_edges: Vec<DfsEdge>,
    /// For each leaf, the last `epoch` in which an augmenting path search visited it.
    leaf_visit_epochs: Vec<u64>,
    /// Incremented for each augmenting path search.
    epoch: u64,
    pub hub_cache: HubCache,
    /// A stack with the conflict set of each failed candidate in the hub scans in progress.
    conflicts: Vec<ConflictSet>,
}

impl EmbeddingMatcher {
    /// Chooses the assignment order for searches from `start_vertex`. `get_domain_size` returns the
    /// number of candidate images of a vertex.
    pub fn plan_order(
        &mut self,
        node: &mut GspanNode,
        start_vertex: u32,
        get_domain_size: impl Fn(u32) -> usize,
    ) -> SearchResult {
        let GspanNode { pattern, resources, index, .. } = node;
        resources.try_ensure_len(&mut self.preimages, index.adjacency_lists.len(), NONE)?;
        let vertex_count = pattern.vertices.len();
        self.start_vertex = start_vertex;
        self.internal_edges.clear();
        self.leaf_edges.clear();
        self.roles.resize(vertex_count, VertexRole::Leaf(0));
        self.images.resize(vertex_count, NONE);

        // The vertex with the most edges to earlier vertices comes next, so that cycles are checked
        // early.
        let mut ordered_neighbor_counts = vec![0; vertex_count];
        let mut frontier = Vec::<DfsEdge>::new();
        let mut next_vertex = Some(start_vertex);
        ordered_neighbor_counts[start_vertex as usize] = 1;
        while let Some(vertex) = next_vertex {
            self.roles[vertex as usize] =
                VertexRole::Internal { conflict_bit: 1 << self.internal_edges.len().min(63) };
            for &edge in pattern.get_incident_edges(vertex) {
                ordered_neighbor_counts[edge.to as usize] += 1;
                if ordered_neighbor_counts[edge.to as usize] > 1 {
                    continue;
                }
                if pattern.get_incident_edges(edge.to).len() == 1 {
                    self.roles[edge.to as usize] = VertexRole::Leaf(self.leaf_edges.len());
                    self.leaf_edges.push(edge);
                } else {
                    frontier.push(edge);
                }
            }

            resources.record_work(16 + frontier.len())?;
            let get_priority = |edge: DfsEdge| {
                (ordered_neighbor_counts[edge.to as usize], Reverse(get_domain_size(edge.to)))
            };
            let next_index = (0..frontier.len()).max_by_key(|&index| get_priority(frontier[index]));
            let next_edge = next_index.map(|index| frontier.swap_remove(index));
            self.internal_edges.extend(next_edge);
            next_vertex = next_edge.map(|edge| edge.to);
        }
        self.leaf_visit_epochs.resize(self.leaf_edges.len(), 0);
        Ok(())
    }

    /// Searches for an embedding within `allowed` that maps the planned start vertex to `image`. On
    /// success, the embedding is in [`Self::images`] until [`Self::clear_embedding`].
    #[inline(always)]
    pub fn find_embedding(
        &mut self,
        node: &mut GspanNode,
        allowed: &ImageSets,
        image: u32,
    ) -> SearchResult<bool> {
        self.assign_image(self.start_vertex, image);
        let is_found = self.extend_embedding(node, allowed, 0)?.is_ok();
        if !is_found {
            self.unassign_image(self.start_vertex);
        }
        Ok(is_found)
    }

    /// Removes the images of all vertices.
    #[inline(always)]
    pub fn clear_embedding(&mut self) {
        (0..self.images.len() as u32).for_each(|vertex| self.unassign_image(vertex));
    }

    /// Matches the remaining vertices, given that the targets of the first `matched_count` internal
    /// edges have images. On failure, the remaining vertices stay unassigned.
    fn extend_embedding(
        &mut self,
        node: &mut GspanNode,
        allowed: &ImageSets,
        matched_count: usize,
    ) -> SearchResult<MatchResult> {
        let Some(&dfs_edge) = self.internal_edges.get(matched_count) else {
            return self.match_leaves(node, allowed);
        };
        if node.index.is_hub(self.images[dfs_edge.from as usize], dfs_edge.edge_type) {
            return self.extend_reordered(node, allowed, matched_count);
        }
        self.extend_by_adjacent_edges(node, allowed, matched_count)
    }

    /// Tries each neighbor of the image of the next edge's source as the image of its target.
    #[inline(always)]
    fn extend_by_adjacent_edges(
        &mut self,
        node: &mut GspanNode,
        allowed: &ImageSets,
        matched_count: usize,
    ) -> SearchResult<MatchResult> {
        let dfs_edge = self.internal_edges[matched_count];
        let mut conflict_set = self.get_conflict_bit(dfs_edge.from);
        let source_image = self.images[dfs_edge.from as usize];
        for edge in node.index.iter_adjacent_edges(source_image, dfs_edge.edge_type) {
            if let Break(result) =
                self.try_image(node, allowed, matched_count, dfs_edge, edge.to, &mut conflict_set)?
            {
                return Ok(result);
            }
        }
        Ok(Err(conflict_set))
    }

    /// Maps `dfs_edge.to` to `image` and matches the remaining vertices. Returns `Break` on success
    /// or a backjump; otherwise adds the causes of the failure to `conflict_set`.
    #[inline(always)]
    fn try_image(
        &mut self,
        node: &mut GspanNode,
        allowed: &ImageSets,
        matched_count: usize,
        dfs_edge: DfsEdge,
        image: u32,
        conflict_set: &mut ConflictSet,
    ) -> SearchResult<ControlFlow<MatchResult>> {
        node.resources.record_work(4)?;
        if !allowed.contains(dfs_edge.to, image) {
            return Ok(Continue(()));
        }
        if self.preimages[image as usize] != NONE {
            *conflict_set |= self.get_conflict_bit(self.preimages[image as usize]);
            return Ok(Continue(()));
        }

        let parent_edge = node.index.reverse_edge(dfs_edge);
        for &edge in node.pattern.get_incident_edges(dfs_edge.to) {
            let neighbor_image = self.images[edge.to as usize];
            if neighbor_image != NONE
                && edge != parent_edge
                && !node.index.has_edge(image, edge.edge_type, neighbor_image)
            {
                *conflict_set |= self.get_conflict_bit(edge.to);
                return Ok(Continue(()));
            }
        }

        self.assign_image(dfs_edge.to, image);
        let result = ensure_stack(matched_count + 1, || {
            self.extend_embedding(node, allowed, matched_count + 1)
        })?;
        let Err(deeper_conflicts) = result else { return Ok(Break(result)) };
        self.unassign_image(dfs_edge.to);
        if deeper_conflicts & self.get_conflict_bit(dfs_edge.to) == 0 {
            // Another image for this vertex cannot fix the failure, so backjump.
            return Ok(Break(result));
        }
        *conflict_set |= deeper_conflicts;
        Ok(Continue(()))
    }

    /// The bit of `vertex` in a [`ConflictSet`]. Leaves have none.
    fn get_conflict_bit(&self, vertex: u32) -> ConflictSet {
        match self.roles[vertex as usize] {
            VertexRole::Internal { conflict_bit } => conflict_bit,
            VertexRole::Leaf(_) => 0,
        }
    }

    fn assign_image(&mut self, vertex: u32, image: u32) {
        self.unassign_image(vertex);
        self.images[vertex as usize] = image;
        self.preimages[image as usize] = vertex;
    }

    fn unassign_image(&mut self, vertex: u32) {
        let image = std::mem::replace(&mut self.images[vertex as usize], NONE);
        if image != NONE {
            self.preimages[image as usize] = NONE;
        }
    }
}
