//! Derives further embeddings of a pattern from those of its parent.

use super::embedding::Embedding;
use super::embedding_list::{END_OF_LIST, EmbeddingView, ExtendedEmbedding, NOT_ENUMERATED};
use super::embedding_stack::{EmbeddingPosition, PatternEmbeddings};
use crate::graph::NONE;
use crate::graph::dfs_code::DfsEdge;
use crate::graph::graph_index::GraphIndex;
use crate::graph::gspan_node::GspanNode;
use crate::graph::resource_tracker::ResourceTracker;
use crate::search::{SearchResult, ensure_stack};

/// The arguments that are the same at every level of an enumeration.
pub struct EmbeddingEnumerator<'r, 'a> {
    index: &'r GraphIndex,
    resources: &'r mut ResourceTracker<'a>,
    /// The target number of embeddings that one call adds to a list.
    batch_size: usize,
    /// The embeddings to append: fewer than `batch_size` plus the length of one adjacency list.
    batch: &'r mut Vec<ExtendedEmbedding>,
}

impl<'r, 'a> EmbeddingEnumerator<'r, 'a> {
    #[inline(always)]
    pub fn new(
        node: &'r mut GspanNode<'a>,
        batch: &'r mut Vec<ExtendedEmbedding>,
        batch_size: usize,
    ) -> Self {
        Self { index: node.index, resources: &mut node.resources, batch_size, batch }
    }

    /// Enumerates more embeddings in the last of `levels`, after `tail`, the last embedding of its
    /// host graph so far. Returns the offset of the first new embedding, or [`END_OF_LIST`].
    pub fn enumerate_next_batch(
        &mut self,
        levels: &mut [PatternEmbeddings],
        tail: EmbeddingPosition,
    ) -> SearchResult<u32> {
        let [ancestors @ .., level] = levels else { return Ok(END_OF_LIST) };
        let depth = ancestors.len();
        let edge = &level.last_edge;
        let cursor = &mut level.cursors[tail.host_index as usize];
        let mut parents = ancestors[depth - 1].view_embeddings();
        let mut parent_offset = cursor.embedding_offset;
        let parent = parents.get_embedding(parent_offset);
        let mut next_offset = parent.next_offset();
        self.batch.clear();
        if std::mem::take(&mut cursor.edge_match.may_have_next) {
            let min_image = cursor.edge_match.new_image + 1;
            edge.collect_extensions(parent, parent_offset, min_image, self.index, self.batch);
        }

        let mut work = 16;
        let sentinel = loop {
            if next_offset < NOT_ENUMERATED {
                let end = self.scan_parents(parents, next_offset, edge);
                work += 8 * end.parent_count;
                parent_offset = end.last_offset;
                next_offset = end.next_offset;
            }
            // Enumerate more parent embeddings only if this call has found no embedding yet.
            if next_offset == END_OF_LIST {
                break END_OF_LIST;
            } else if !self.batch.is_empty() {
                break NOT_ENUMERATED;
            }
            let parent_tail =
                EmbeddingPosition { host_index: cursor.host_index, offset: parent_offset };
            next_offset =
                ensure_stack(depth, || self.enumerate_next_batch(ancestors, parent_tail))?;
            parents = ancestors[depth - 1].view_embeddings();
            self.batch.clear();
        };
        cursor.embedding_offset = parent_offset;

        let list = &mut level.list;
        let start_offset = list.end_offset();
        if !self.batch.is_empty() {
            list.append_extended(parents, self.batch, self.resources)?;
        }
        self.resources.record_work(work + (list.end_offset() - start_offset) as usize / 4)?;
        Ok(list.link_batch(tail.offset, start_offset, sentinel))
    }

    /// Adds the extensions by `edge` of the embeddings from `offset` on to the batch, until it is
    /// full or those embeddings end.
    #[inline(always)]
    fn scan_parents(
        &mut self,
        parents: EmbeddingView,
        mut offset: u32,
        edge: &LastEdge,
    ) -> ScanEnd {
        let index = self.index;
        let batch = &mut *self.batch;
        let batch_size = self.batch_size;
        let DfsEdge { from, edge_type, .. } = edge.dfs_edge;
        let uses_masks = edge.dfs_edge.is_forward() && !edge.has_ordered_images;
        let neighbor_masks = if uses_masks { index.neighbor_masks.as_slice() } else { &[] };
        let mut parent_count = 0;
        loop {
            let parent = parents.get_embedding(offset);
            let next_offset = parent.next_offset();
            if let Some(masks) = neighbor_masks.get(parent.get_image(from) as usize)
                && let Some(targets) = parent.select_unused_targets(masks, edge_type)
            {
                for new_image in masks.iter_targets(targets) {
                    batch.push(ExtendedEmbedding { parent_offset: offset, new_image });
                }
            } else {
                edge.collect_extensions(parent, offset, 0, index, batch);
            }
            parent_count += 1;
            if next_offset >= NOT_ENUMERATED || batch.len() >= batch_size {
                return ScanEnd { last_offset: offset, next_offset, parent_count };
            }
            offset = next_offset;
        }
    }
}

/// The position at which a scan of parent embeddings has stopped.
struct ScanEnd {
    last_offset: u32,
    /// The link of the embedding at `last_offset`.
    next_offset: u32,
    parent_count: usize,
}

/// The last edge of a pattern's DFS code.
#[derive(Clone, Copy, Default)]
pub struct LastEdge {
    pub dfs_edge: DfsEdge,
    /// Whether the edge discovered a twin, whose image must not be less than the previous vertex's.
    pub has_ordered_images: bool,
}

impl LastEdge {
    /// Appends to `batch` the extensions by this edge of `parent`, the embedding at
    /// `parent_offset`, whose new image is at least `min_image`. This is the general case, which
    /// stays out of the loop of the common one.
    #[inline(never)]
    fn collect_extensions(
        &self,
        parent: Embedding,
        parent_offset: u32,
        mut min_image: u32,
        index: &GraphIndex,
        batch: &mut Vec<ExtendedEmbedding>,
    ) {
        let DfsEdge { from, to, edge_type } = self.dfs_edge;
        if self.has_ordered_images {
            min_image = min_image.max(parent.get_image(to - 1));
        }
        let mut add_extension = |new_image| {
            if new_image >= min_image {
                batch.push(ExtendedEmbedding { parent_offset, new_image });
            }
        };

        let source = parent.get_image(from);
        let masks = &index.neighbor_masks[source as usize];
        if !self.dfs_edge.is_forward() {
            if parent.has_edge(index, self.dfs_edge) {
                add_extension(NONE);
            }
        } else if let Some(targets) = parent.select_unused_targets(masks, edge_type) {
            masks.iter_targets(targets).for_each(add_extension);
        } else {
            let edges = index.iter_adjacent_edges(source, edge_type);
            edges
                .filter(|edge| parent.is_target_unused(edge))
                .for_each(|edge| add_extension(edge.to));
        }
    }
}
