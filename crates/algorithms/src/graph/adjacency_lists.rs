//! The entries of adjacency lists, and the passes that prepare the lists for the search.

use crate::primitives::FlatLists;
use crate::search::{SearchContext, SearchResult};

/// An entry of an adjacency list. A self-loop has one entry, as an outgoing edge.
#[derive(Clone, Copy, Debug, Default)]
pub struct AdjacentEdge {
    pub edge_type: u32,
    pub to: u32,
    /// The number of equivalent leaves that `to` represents, and thus the number of times that one
    /// embedding can use `to`.
    pub multiplicity: u32,
    /// Whether `to` represents one vertex and no other vertex of its connected component has the
    /// same bit in the image mask of an embedding. That mask is then exact for `to`.
    pub has_unique_bit: bool,
    /// Whether the edge is on no cycle. Computed only for closed and maximal patterns.
    pub is_bridge: bool,
}

impl AdjacentEdge {
    #[inline(always)]
    fn sort_key(&self) -> u64 {
        u64::from(self.edge_type) << u32::BITS | u64::from(self.to)
    }
}

/// Returns the entries of the sorted adjacency list `edges` that have `edge_type`.
#[inline(always)]
pub fn select_edge_type(edges: &[AdjacentEdge], edge_type: u32) -> &[AdjacentEdge] {
    let edges = &edges[edges.partition_point(|edge| edge.edge_type < edge_type)..];
    &edges[..edges.partition_point(|edge| edge.edge_type == edge_type)]
}

/// Sorts an adjacency list by edge type and then by target.
#[inline]
pub fn sort_edges(edges: &mut [AdjacentEdge]) {
    edges.sort_unstable_by_key(AdjacentEdge::sort_key);
}

/// Sorts each adjacency list, and removes duplicate edges.
pub fn sort_and_deduplicate(
    adjacency_lists: &mut FlatLists<AdjacentEdge>,
    search: &SearchContext,
) -> SearchResult {
    let FlatLists { values: edges, offsets } = adjacency_lists;
    let mut start = 0;
    let mut retained_count = 0;
    for end in &mut offsets[1..] {
        search.query_context.check_cancelled()?;
        let range = start..*end as usize;
        start = range.end;
        sort_edges(&mut edges[range.clone()]);
        let mut previous_key = None;
        for edge_index in range {
            let edge = edges[edge_index];
            edges[retained_count] = edge;
            retained_count += usize::from(previous_key != Some(edge.sort_key()));
            previous_key = Some(edge.sort_key());
        }
        *end = retained_count as u32;
    }
    edges.truncate(retained_count);
    Ok(())
}

/// The number of embeddings of two-edge paths through the vertices with more than `hub_degree`
/// edges. Leaves are not counted, since equivalent leaves are merged.
pub fn count_hub_paths(adjacency_lists: &FlatLists<AdjacentEdge>, hub_degree: usize) -> u64 {
    let long_lists = adjacency_lists.iter().filter(|list| list.len() > hub_degree);
    let same_type_runs =
        long_lists.flat_map(|list| list.chunk_by(|a, b| a.edge_type == b.edge_type));
    let is_internal = |edge: &&AdjacentEdge| adjacency_lists[edge.to as usize].len() > 1;
    let degrees = same_type_runs.map(|edges| edges.iter().filter(is_internal).count() as u64);
    degrees.map(|degree| degree * degree).sum()
}
