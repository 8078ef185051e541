//! Caches that the embedding matcher keeps for hubs while it counts one pattern.
//!
//! Every neighbor of a hub may start a search that reaches the hub, so scanning the hub's adjacency
//! list in each search is quadratic in its degree. Three techniques prevent that. If the hub is
//! part of an embedding, the neighbors that succeeded last are tried first. If the hub is part of
//! no embedding, one search that starts at the hub removes it from its domain. If all neighbors
//! fail because of the same assignments, those assignments are recorded as a nogood.

use std::ops::Range;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::image_sets::ImageSets;
use crate::graph::dfs_code::DfsEdge;
use crate::graph::gspan_node::GspanNode;
use crate::search::SearchResult;

/// A pattern vertex and its image.
#[derive(Clone, Copy)]
pub struct Assignment {
    pub vertex: u32,
    pub image: u32,
}

/// While all `assignments` are in effect, only the `exceptions` of a candidate list can be in an
/// embedding.
pub struct Nogood {
    pub assignments: Vec<Assignment>,
    pub exceptions: Vec<u32>,
}

/// The images for the target of a pattern edge whose source is mapped to a hub.
pub struct CandidateList {
    /// The range in [`HubCache::candidates`], most recently successful first.
    pub range: Range<usize>,
    /// The result of the last scan in which all candidates failed.
    pub nogood: Option<Nogood>,
}

/// The candidate lists of the hubs that searches for the current pattern have reached.
#[derive(Default)]
pub struct HubCache {
    /// The index in `lists` for each pattern edge and hub.
    list_indices: HashMap<(DfsEdge, u32), usize>,
    pub lists: Vec<CandidateList>,
    /// The concatenated images of all `lists`.
    pub candidates: Vec<u32>,
    /// Hubs that searches have reached, and that may be part of no embedding.
    pub unverified_hubs: Vec<Assignment>,
}

impl HubCache {
    pub fn clear(&mut self) {
        self.list_indices.clear();
        self.lists.clear();
        self.candidates.clear();
        self.unverified_hubs.clear();
    }

    /// The index of the list for `dfs_edge.to` when `dfs_edge.from` is mapped to `hub`. The first
    /// call collects the neighbors that are in `allowed` and adds the hub to
    /// [`Self::unverified_hubs`].
    pub fn get_list_index(
        &mut self,
        node: &mut GspanNode,
        allowed: &ImageSets,
        dfs_edge: DfsEdge,
        hub: u32,
    ) -> SearchResult<usize> {
        let entry = match self.list_indices.entry((dfs_edge, hub)) {
            Entry::Occupied(entry) => return Ok(*entry.get()),
            Entry::Vacant(entry) => entry,
        };

        let degree = node.index.count_adjacent_edges(hub, dfs_edge.edge_type);
        node.resources.record_work(2 * degree)?;
        node.resources.try_reserve(&mut self.candidates, degree)?;
        let assignment = Assignment { vertex: dfs_edge.from, image: hub };
        node.resources.try_push(&mut self.unverified_hubs, assignment)?;

        let start = self.candidates.len();
        let neighbors = node.index.iter_adjacent_edges(hub, dfs_edge.edge_type).map(|edge| edge.to);
        self.candidates.extend(neighbors.filter(|&image| allowed.contains(dfs_edge.to, image)));
        let list = CandidateList { range: start..self.candidates.len(), nogood: None };
        node.resources.try_push(&mut self.lists, list)?;
        Ok(*entry.insert(self.lists.len() - 1))
    }
}
