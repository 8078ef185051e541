//! Counts one extension by searching each candidate host graph for an embedding that it extends.

use super::embedding::EdgeMatch;
use super::embedding_list::{END_OF_LIST, NOT_ENUMERATED};
use super::embedding_stack::{EmbeddingPosition, EmbeddingStack, Occurrence, PatternEmbeddings};
use crate::graph::graph_index::GraphIndex;
use crate::graph::gspan_node::GspanNode;
use crate::graph::support_counter::Extension;
use crate::search::SearchResult;

/// Searches for `extension` in each of the host graphs `host_indices` and records its occurrences.
///
/// On entry, `extension.count` must include the weights of all those graphs. The count is set to 0
/// as soon as it falls below `min_count`.
pub fn verify_extension(
    embeddings: &mut EmbeddingStack,
    depth: usize,
    extension: &mut Extension<Vec<Occurrence>>,
    mut host_indices: impl ExactSizeIterator<Item = u32>,
    min_count: u64,
    node: &mut GspanNode,
) -> SearchResult {
    let index = node.index;
    let dfs_edge = extension.dfs_edge;
    embeddings.ensure_first_embeddings(depth, node)?;
    node.resources.try_reserve(&mut extension.occurrences, host_indices.len())?;
    node.resources.record_work(16 + 8 * host_indices.len())?;

    while extension.count >= min_count {
        let level = &embeddings.levels[depth];
        let unfinished = match dfs_edge.is_forward() {
            true => scan_hosts::<true>(level, index, extension, &mut host_indices, min_count),
            false => scan_hosts::<false>(level, index, extension, &mut host_indices, min_count),
        };
        let Some(position) = unfinished else { break };

        let host_index = position.host_index;
        let occurrence = embeddings.find_map_from(
            depth,
            position,
            node,
            #[inline(always)]
            |embedding, embedding_offset| {
                let edge_match = embedding.match_edge(index, dfs_edge)?;
                Some(Occurrence { host_index, embedding_offset, edge_match })
            },
        )?;
        match occurrence {
            Some(occurrence) => extension.occurrences.push(occurrence),
            None => extension.count -= embeddings.get_weight(depth, host_index),
        }
    }
    if extension.count < min_count {
        extension.count = 0;
    }
    Ok(())
}

/// The fast path of [`verify_extension`], which reads only neighbor masks and embeddings that have
/// been enumerated. Returns the position at which those are not sufficient, if any. As a function
/// without calls, it keeps its state in registers.
#[inline(never)]
fn scan_hosts<const IS_FORWARD: bool>(
    level: &PatternEmbeddings,
    index: &GraphIndex,
    extension: &mut Extension<Vec<Occurrence>>,
    host_indices: &mut impl Iterator<Item = u32>,
    min_count: u64,
) -> Option<EmbeddingPosition> {
    let dfs_edge = extension.dfs_edge;
    let view = level.view_embeddings();
    let neighbor_masks = index.neighbor_masks.as_slice();
    'hosts: for host_index in host_indices {
        let mut offset = view.get_offset(host_index);
        let edge_match = loop {
            let position = EmbeddingPosition { host_index, offset };
            let embedding = view.get_embedding(offset);
            let masks = &neighbor_masks[embedding.get_image(dfs_edge.from) as usize];
            if IS_FORWARD {
                match embedding.select_unused_targets(masks, dfs_edge.edge_type) {
                    None => return Some(position),
                    Some(0) => {}
                    Some(targets) => break EdgeMatch::from_targets(masks, targets),
                }
            } else {
                match masks.has_edge(dfs_edge.edge_type, embedding.get_image(dfs_edge.to)) {
                    None => return Some(position),
                    Some(false) => {}
                    Some(true) => break EdgeMatch::BACKWARD,
                }
            }

            offset = embedding.next_offset();
            if offset >= NOT_ENUMERATED {
                if offset != END_OF_LIST {
                    return Some(position);
                }
                extension.count -= level.host_graphs[host_index as usize].weight;
                if extension.count < min_count {
                    return None;
                }
                continue 'hosts;
            }
        };
        // The caller has reserved the capacity. The assertion removes the call that would grow it.
        assert!(extension.occurrences.len() < extension.occurrences.capacity());
        extension.occurrences.push(Occurrence { host_index, embedding_offset: offset, edge_match });
    }
    None
}
