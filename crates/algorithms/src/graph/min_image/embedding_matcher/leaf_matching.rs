//! Assigns distinct images to the leaves of a pattern by bipartite matching with augmenting paths.

use super::{EmbeddingMatcher, MatchResult, VertexRole};
use crate::graph::NONE;
use crate::graph::dfs_code::DfsEdge;
use crate::graph::gspan_node::GspanNode;
use crate::graph::min_image::image_sets::ImageSets;
use crate::search::{SearchResult, ensure_stack};

impl EmbeddingMatcher {
    /// Assigns images to all leaves, given the images of the internal vertices.
    pub(super) fn match_leaves(
        &mut self,
        node: &mut GspanNode,
        allowed: &ImageSets,
    ) -> SearchResult<MatchResult> {
        for leaf_index in 0..self.leaf_edges.len() {
            self.epoch += 1;
            if let Err(conflict_set) = self.find_augmenting_path(node, allowed, leaf_index, 1)? {
                for matched_index in 0..leaf_index {
                    self.unassign_image(self.leaf_edges[matched_index].to);
                }
                return Ok(Err(conflict_set));
            }
        }
        Ok(Ok(()))
    }

    /// Assigns a new image to the leaf `leaf_index`, reassigning other leaves along an augmenting
    /// path if necessary.
    fn find_augmenting_path(
        &mut self,
        node: &mut GspanNode,
        allowed: &ImageSets,
        leaf_index: usize,
        depth: usize,
    ) -> SearchResult<MatchResult> {
        self.leaf_visit_epochs[leaf_index] = self.epoch;
        let DfsEdge { from, to, edge_type } = self.leaf_edges[leaf_index];
        let index = node.index;
        let source_image = self.images[from as usize];
        if index.is_hub(source_image, edge_type)
            && self.match_leaf_at_hub(node, allowed, self.leaf_edges[leaf_index])?
        {
            return Ok(Ok(()));
        }

        node.resources.record_work(4 + index.adjacency_lists[source_image as usize].len())?;
        let iter_candidates = || {
            index
                .iter_adjacent_edges(source_image, edge_type)
                .map(|edge| edge.to)
                .filter(|&image| allowed.contains(to, image))
        };
        if let Some(image) = iter_candidates().find(|&image| self.preimages[image as usize] == NONE)
        {
            self.assign_image(to, image);
            return Ok(Ok(()));
        }

        // All candidate images are in use, so try to reassign a leaf that uses one of them.
        let mut conflict_set = self.get_conflict_bit(from);
        for image in iter_candidates() {
            match self.roles[self.preimages[image as usize] as usize] {
                VertexRole::Internal { conflict_bit } => conflict_set |= conflict_bit,
                VertexRole::Leaf(other_leaf_index)
                    if self.leaf_visit_epochs[other_leaf_index] == self.epoch => {}
                VertexRole::Leaf(other_leaf_index) => {
                    let result = ensure_stack(depth, || {
                        self.find_augmenting_path(node, allowed, other_leaf_index, depth + 1)
                    })?;
                    let Err(path_conflicts) = result else {
                        self.assign_image(to, image);
                        return Ok(result);
                    };
                    conflict_set |= path_conflicts;
                }
            }
        }
        Ok(Err(conflict_set))
    }

    /// Maps the leaf `dfs_edge.to` to an unused neighbor of a hub. Returns `false` if no allowed
    /// neighbor is unused.
    #[cold]
    fn match_leaf_at_hub(
        &mut self,
        node: &mut GspanNode,
        allowed: &ImageSets,
        dfs_edge: DfsEdge,
    ) -> SearchResult<bool> {
        let hub = self.images[dfs_edge.from as usize];
        let list_index = self.hub_cache.get_list_index(node, allowed, dfs_edge, hub)?;
        for position in self.hub_cache.lists[list_index].range.clone() {
            node.resources.record_work(4)?;
            let image = self.hub_cache.candidates[position];
            if allowed.contains(dfs_edge.to, image) && self.preimages[image as usize] == NONE {
                self.assign_image(dfs_edge.to, image);
                return Ok(true);
            }
        }
        Ok(false)
    }
}
