//! Finds bridges: the edges that are on no cycle.

use super::NONE;
use super::adjacency_lists::AdjacentEdge;
use super::edge_type::EdgeType;
use crate::primitives::FlatLists;
use crate::search::{SearchContext, SearchResult};

/// A vertex on the stack of the depth-first search.
struct DfsFrame {
    vertex: u32,
    parent_edge: ParentEdge,
    /// The index in the adjacency lists' `values` of the next edge to visit.
    next_edge_index: usize,
    /// The minimum discovery time of a vertex that is adjacent to the subtree of `vertex`.
    low_link: u32,
}

/// The reverse of the tree edge that discovered a vertex.
#[derive(Clone, Copy, PartialEq, Eq)]
struct ParentEdge {
    to: u32,
    edge_type: u32,
}

/// The parent edge of the root of a depth-first search.
const NO_PARENT: ParentEdge = ParentEdge { to: NONE, edge_type: NONE };

/// Sets [`AdjacentEdge::is_bridge`] with an iterative version of Tarjan's algorithm.
pub fn mark_bridges(
    adjacency_lists: &mut FlatLists<AdjacentEdge>,
    edge_types: &[EdgeType],
    search: &SearchContext,
) -> SearchResult {
    let _reservation = search
        .query_context
        .try_reserve(adjacency_lists.len() * (size_of::<DfsFrame>() + size_of::<u32>()))?;
    let mut discovery_times = vec![NONE; adjacency_lists.len()];
    let mut time = 0;
    let mut stack: Vec<DfsFrame> = Vec::new();

    for root in 0..adjacency_lists.len() as u32 {
        let mut discovered = (discovery_times[root as usize] == NONE).then_some((root, NO_PARENT));
        loop {
            if let Some((vertex, parent_edge)) = discovered.take() {
                search.check_cancelled()?;
                discovery_times[vertex as usize] = time;
                let next_edge_index = adjacency_lists.get_range(vertex as usize).start;
                stack.push(DfsFrame { vertex, parent_edge, next_edge_index, low_link: time });
                time += 1;
            }

            let Some(frame) = stack.last_mut() else { break };
            let edge_range = adjacency_lists.get_range(frame.vertex as usize);
            if frame.next_edge_index < edge_range.end {
                let AdjacentEdge { to, edge_type, .. } =
                    adjacency_lists.values[frame.next_edge_index];
                frame.next_edge_index += 1;
                if discovery_times[to as usize] == NONE {
                    let edge_type = edge_types[edge_type as usize].reverse_type;
                    discovered = Some((to, ParentEdge { to: frame.vertex, edge_type }));
                } else if frame.parent_edge != (ParentEdge { to, edge_type }) {
                    frame.low_link = frame.low_link.min(discovery_times[to as usize]);
                }
            } else if let (Some(finished), Some(parent)) = (stack.pop(), stack.last_mut()) {
                parent.low_link = parent.low_link.min(finished.low_link);
                if finished.low_link > discovery_times[parent.vertex as usize] {
                    adjacency_lists.values[parent.next_edge_index - 1].is_bridge = true;
                    let reverse_edges = adjacency_lists.values[edge_range]
                        .iter_mut()
                        .filter(|edge| edge.to == parent.vertex);
                    reverse_edges.for_each(|edge| edge.is_bridge = true);
                }
            }
        }
    }
    Ok(())
}
