//! CloseGraph's early termination: prunes the subtrees that contain no closed pattern.

use super::embedding::{Embedding, Neighbors};
use super::embedding_stack::EmbeddingStack;
use crate::graph::dfs_code::DfsEdge;
use crate::graph::gspan_node::GspanNode;
use crate::search::SearchResult;

/// Finds an edge that extends every embedding but is in no descendant's code. Such an edge extends
/// every descendant with the same count, so no descendant is closed.
///
/// An edge to a new vertex must be a bridge: on a cycle, a descendant could use that vertex in some
/// embeddings and not in others.
pub fn find_early_termination_edge(
    embeddings: &mut EmbeddingStack,
    node: &mut GspanNode,
) -> SearchResult<Option<DfsEdge>> {
    let depth = node.depth();
    let index = node.index;
    let new_vertex = node.pattern.vertex_count();
    embeddings.ensure_first_embeddings(depth, node)?;
    node.resources.record_work(4 * new_vertex as usize)?;

    // The candidates are the pruned edges that extend the first embedding.
    for from in 0..new_vertex {
        let embedding = embeddings.levels[depth].get_first_embedding(0);
        let image = embedding.get_image(from) as usize;
        let degree = node.pattern.get_incident_edges(from).len();
        let has_no_candidate = |neighbors: Neighbors| {
            neighbors.unused & index.bridge_masks[image] == 0
                && !neighbors.has_more_used_than(degree)
        };
        if embedding.classify_neighbors(&index.neighbor_masks[image]).is_some_and(has_no_candidate)
        {
            continue;
        }

        let mut previous_candidate = None;
        for edge in &index.adjacency_lists[image] {
            let embedding = embeddings.levels[depth].get_first_embedding(0);
            let Some(to) = embedding.find_extension_target(&node.pattern, from, edge) else {
                continue;
            };
            let dfs_edge = DfsEdge { from, to, edge_type: edge.edge_type };
            let is_eligible = if to == new_vertex { edge.is_bridge } else { to <= from };
            if is_eligible
                && previous_candidate.replace(dfs_edge) != Some(dfs_edge)
                && node.is_pruned(dfs_edge)
                && extends_every_embedding(embeddings, node, dfs_edge)?
            {
                return Ok(Some(dfs_edge));
            }
        }
    }
    Ok(None)
}

/// Whether `dfs_edge` extends every embedding, by a bridge if it is a forward edge.
fn extends_every_embedding(
    embeddings: &mut EmbeddingStack,
    node: &mut GspanNode,
    dfs_edge: DfsEdge,
) -> SearchResult<bool> {
    let depth = node.depth();
    let index = node.index;
    let level = &embeddings.levels[depth];
    let host_indices = 0..level.host_graphs.len() as u32;
    let is_extended = |embedding: Embedding| match dfs_edge.is_forward() {
        true => embedding.is_extended_by_bridge(index, dfs_edge),
        false => embedding.has_edge(index, dfs_edge),
    };

    // The first embeddings need no enumeration, and eliminate most candidates.
    node.resources.record_work(host_indices.len())?;
    if !host_indices.clone().all(|host_index| is_extended(level.get_first_embedding(host_index))) {
        return Ok(false);
    }
    for host_index in host_indices {
        let find_counterexample = |embedding: Embedding, _| (!is_extended(embedding)).then_some(());
        if embeddings.find_map(depth, host_index, node, find_counterexample)?.is_some() {
            return Ok(false);
        }
    }
    Ok(true)
}
