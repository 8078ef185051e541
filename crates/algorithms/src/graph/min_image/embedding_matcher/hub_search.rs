//! The slow path of the embedding matcher, for an edge whose source is mapped to a hub. It avoids
//! scanning the hub's neighbors by changing the assignment order and by using the `HubCache`.

use std::ops::BitOr;
use std::ops::ControlFlow::Break;

use super::{ConflictSet, EmbeddingMatcher, MatchResult, VertexRole};
use crate::graph::NONE;
use crate::graph::adjacency_lists::AdjacentEdge;
use crate::graph::dfs_code::DfsEdge;
use crate::graph::gspan_node::GspanNode;
use crate::graph::min_image::hub_cache::{Assignment, Nogood};
use crate::graph::min_image::image_sets::ImageSets;
use crate::search::SearchResult;

impl EmbeddingMatcher {
    /// Replaces a planned edge that starts at a hub by the edge with the fewest candidates. A cycle
    /// through a hub is then matched from its other vertices, and closed by one adjacency test.
    #[cold]
    pub(super) fn extend_reordered(
        &mut self,
        node: &mut GspanNode,
        allowed: &ImageSets,
        matched_count: usize,
    ) -> SearchResult<MatchResult> {
        node.resources.record_work(8 * node.pattern.dfs_edges.len())?;
        if let Some(leaf_index) =
            self.leaf_edges.iter().position(|&dfs_edge| self.is_forced(node, allowed, dfs_edge))
        {
            return self.extend_by_leaf(node, allowed, matched_count, leaf_index);
        }

        let mut best_position = matched_count;
        let mut best_edge = self.internal_edges[matched_count];
        let mut min_degree = usize::MAX;
        for (position, planned) in self.internal_edges.iter().enumerate().skip(matched_count) {
            for &edge in node.pattern.get_incident_edges(planned.to) {
                let source_image = self.images[edge.to as usize];
                if source_image == NONE {
                    continue;
                }
                let dfs_edge = node.index.reverse_edge(edge);
                let degree = node.index.count_adjacent_edges(source_image, dfs_edge.edge_type);
                if degree < min_degree {
                    best_position = position;
                    best_edge = dfs_edge;
                    min_degree = degree;
                }
            }
        }

        let planned = std::mem::replace(&mut self.internal_edges[best_position], best_edge);
        self.internal_edges[matched_count..=best_position].rotate_right(1);
        let result = if node.index.is_hub(self.images[best_edge.from as usize], best_edge.edge_type)
        {
            self.extend_from_hub(node, allowed, matched_count)
        } else {
            self.extend_by_adjacent_edges(node, allowed, matched_count)
        };
        self.internal_edges[matched_count..=best_position].rotate_left(1);
        self.internal_edges[best_position] = planned;
        result
    }

    /// Whether `dfs_edge.from` is mapped and at most one image is available for `dfs_edge.to`.
    fn is_forced(&self, node: &GspanNode, allowed: &ImageSets, dfs_edge: DfsEdge) -> bool {
        let source_image = self.images[dfs_edge.from as usize];
        let is_available = |adjacent_edge: &&AdjacentEdge| {
            allowed.contains(dfs_edge.to, adjacent_edge.to)
                && self.preimages[adjacent_edge.to as usize] == NONE
        };
        if source_image == NONE || node.index.is_hub(source_image, dfs_edge.edge_type) {
            return false;
        }
        let edges = node.index.iter_adjacent_edges(source_image, dfs_edge.edge_type);
        edges.filter(is_available).nth(1).is_none()
    }

    /// Matches a forced leaf next, as an internal vertex. A conflict set then contains the leaf and
    /// not its neighbor, so one nogood covers all neighbors that force the same image.
    fn extend_by_leaf(
        &mut self,
        node: &mut GspanNode,
        allowed: &ImageSets,
        matched_count: usize,
        leaf_index: usize,
    ) -> SearchResult<MatchResult> {
        let dfs_edge = self.leaf_edges.swap_remove(leaf_index);
        if let Some(moved) = self.leaf_edges.get(leaf_index) {
            self.roles[moved.to as usize] = VertexRole::Leaf(leaf_index);
        }
        self.internal_edges.insert(matched_count, dfs_edge);
        self.roles[dfs_edge.to as usize] =
            VertexRole::Internal { conflict_bit: 1 << self.internal_edges.len().min(63) };
        let result = self.extend_by_adjacent_edges(node, allowed, matched_count);
        self.internal_edges.remove(matched_count);
        self.roles[dfs_edge.to as usize] = VertexRole::Leaf(self.leaf_edges.len());
        self.leaf_edges.push(dfs_edge);
        result
    }

    /// Tries the cached candidates of a hub, and moves the successful candidate to the front of the
    /// list.
    fn extend_from_hub(
        &mut self,
        node: &mut GspanNode,
        allowed: &ImageSets,
        matched_count: usize,
    ) -> SearchResult<MatchResult> {
        let dfs_edge = self.internal_edges[matched_count];
        let hub = self.images[dfs_edge.from as usize];
        let list_index = self.hub_cache.get_list_index(node, allowed, dfs_edge, hub)?;
        let is_current =
            |assignment: &Assignment| self.images[assignment.vertex as usize] == assignment.image;
        let is_applicable = |nogood: &mut Nogood| nogood.assignments.iter().all(is_current);
        if let Some(nogood) = self.hub_cache.lists[list_index].nogood.take_if(is_applicable) {
            let result = self.extend_by_exceptions(node, allowed, matched_count, &nogood);
            self.hub_cache.lists[list_index].nogood = Some(nogood);
            return result;
        }

        let range = self.hub_cache.lists[list_index].range.clone();
        let first_conflict = self.conflicts.len();
        for position in range.clone() {
            let image = self.hub_cache.candidates[position];
            let mut conflict = 0;
            if let Break(result) =
                self.try_image(node, allowed, matched_count, dfs_edge, image, &mut conflict)?
            {
                if result.is_ok() {
                    self.hub_cache.candidates[range.start..=position].rotate_right(1);
                }
                self.conflicts.truncate(first_conflict);
                return Ok(result);
            }
            node.resources.try_push(&mut self.conflicts, conflict)?;
        }

        self.hub_cache.lists[list_index].nogood = self
            .derive_nogood(&self.hub_cache.candidates[range], &self.conflicts[first_conflict..]);
        let conflict_set = self.get_conflict_bit(dfs_edge.from);
        Ok(Err(self.conflicts.drain(first_conflict..).fold(conflict_set, BitOr::bitor)))
    }

    /// Tries only the candidates that `nogood` does not exclude.
    fn extend_by_exceptions(
        &mut self,
        node: &mut GspanNode,
        allowed: &ImageSets,
        matched_count: usize,
        nogood: &Nogood,
    ) -> SearchResult<MatchResult> {
        let dfs_edge = self.internal_edges[matched_count];
        let conflict_bits =
            nogood.assignments.iter().map(|assignment| self.get_conflict_bit(assignment.vertex));
        let mut conflict_set =
            conflict_bits.fold(self.get_conflict_bit(dfs_edge.from), BitOr::bitor);
        for &image in &nogood.exceptions {
            if let Break(result) =
                self.try_image(node, allowed, matched_count, dfs_edge, image, &mut conflict_set)?
            {
                return Ok(result);
            }
        }
        Ok(Err(conflict_set))
    }

    /// Derives a nogood from the failure of all `candidates`, whose conflict sets are `conflicts`.
    /// Most candidates have the same conflict set; the exceptions are typically images of other
    /// vertices. Returns `None` if there are more than `MAX_EXCEPTIONS` exceptions.
    fn derive_nogood(&self, candidates: &[u32], conflicts: &[ConflictSet]) -> Option<Nogood> {
        const MAX_EXCEPTIONS: usize = 32;

        // Two samples estimate the conflict set that most candidates have.
        let common_conflict =
            conflicts.get(conflicts.len() / 3)? | conflicts[2 * conflicts.len() / 3];
        let mut assignments = Vec::new();
        let mut other_bits = 0;
        for (vertex, &image) in (0..).zip(&self.images).filter(|&(_, &image)| image != NONE) {
            if self.get_conflict_bit(vertex) & common_conflict != 0 {
                assignments.push(Assignment { vertex, image });
            } else {
                other_bits |= self.get_conflict_bit(vertex);
            }
        }

        let pairs = candidates.iter().zip(conflicts);
        let exceptions = pairs.filter(|&(_, conflict)| conflict & other_bits != 0);
        let exceptions: Vec<u32> =
            exceptions.map(|(&image, _)| image).take(MAX_EXCEPTIONS + 1).collect();
        (exceptions.len() <= MAX_EXCEPTIONS).then_some(Nogood { assignments, exceptions })
    }
}
