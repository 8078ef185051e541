//! Lazily enumerated embedding lists for each pattern on the search path.
//!
//! One embedding proves that a graph contains a pattern, and it usually extends to the children
//! too, so each list starts with one embedding per graph. When a scan reaches the end of a list,
//! more embeddings are derived from the parent's list, which may in turn be extended from the
//! grandparent's.

use super::embedding::{EdgeMatch, Embedding};
use super::embedding_enumerator::{EmbeddingEnumerator, LastEdge};
use super::embedding_list::{
    END_OF_LIST, EmbeddingList, EmbeddingSource, EmbeddingView, ExtendedEmbedding, NOT_ENUMERATED,
};
use crate::graph::dfs_code::TwinKind;
use crate::graph::graph_index::VertexRef;
use crate::graph::gspan_node::GspanNode;
use crate::graph::resource_tracker::ResourceTracker;
use crate::search::SearchResult;

/// The number of embeddings that are enumerated at a time for a scan that may end early.
const LAZY_BATCH_SIZE: usize = if cfg!(test) { 2 } else { 8 };

/// The number of embeddings that are enumerated at a time if all are needed.
const EAGER_BATCH_SIZE: usize = if cfg!(test) { 4 } else { 128 };

/// A graph that contains a pattern.
#[derive(Clone, Copy)]
pub struct HostGraph {
    pub weight: u64,
    pub graph_id: u32,
}

/// An embedding, and the index of its graph among the `host_graphs` of its pattern.
#[derive(Clone, Copy)]
pub struct EmbeddingPosition {
    pub host_index: u32,
    pub offset: u32,
}

/// The first embedding in a host graph that an edge extends.
#[derive(Clone, Copy)]
pub struct Occurrence {
    /// The index in the `host_graphs` of the pattern that is extended.
    pub host_index: u32,
    pub embedding_offset: u32,
    pub edge_match: EdgeMatch,
}

impl EmbeddingSource for Occurrence {
    #[inline(always)]
    fn get_extension(self) -> ExtendedEmbedding {
        let new_image = self.edge_match.new_image;
        ExtendedEmbedding { parent_offset: self.embedding_offset, new_image }
    }

    /// The only extension of the parent's last embedding is the only embedding in its graph.
    #[inline(always)]
    fn choose_link(self, parent_link: u32, _: u32) -> u32 {
        let is_last = (parent_link == END_OF_LIST) & !self.edge_match.may_have_next;
        NOT_ENUMERATED + u32::from(is_last)
    }
}

/// The host graphs of one pattern, each with a linked list of embeddings.
#[derive(Default)]
pub struct PatternEmbeddings {
    pub host_graphs: Vec<HostGraph>,
    /// For each host graph, the last extension of a parent embedding that has been enumerated.
    pub cursors: Vec<Occurrence>,
    /// Starts with the first embedding of each host graph, in host order.
    pub list: EmbeddingList,
    pub last_edge: LastEdge,
}

impl PatternEmbeddings {
    #[inline(always)]
    pub fn view_embeddings(&self) -> EmbeddingView<'_> {
        self.list.as_view()
    }

    #[inline(never)]
    fn append_first_embeddings(
        &mut self,
        parent: &Self,
        resources: &mut ResourceTracker,
    ) -> SearchResult {
        self.list.append_extended(parent.view_embeddings(), &self.cursors, resources)?;
        resources.record_work(self.list.end_offset() as usize / 4)
    }

    /// The first embedding in `host_index`, which needs no enumeration.
    #[inline(always)]
    pub fn get_first_embedding(&self, host_index: u32) -> Embedding<'_> {
        let view = self.view_embeddings();
        view.get_embedding(view.get_offset(host_index))
    }
}

/// The embeddings of each pattern on the search path.
#[derive(Default)]
pub struct EmbeddingStack {
    /// One entry for each code length. Entries beyond the current depth are kept for reuse.
    pub levels: Vec<PatternEmbeddings>,
    /// The buffer of an [`EmbeddingEnumerator`].
    batch: Vec<ExtendedEmbedding>,
}

impl EmbeddingStack {
    /// Builds the list of a single-vertex pattern. `graphs` yields the vertices with the root label
    /// in each graph.
    pub fn enter_root<'s>(
        &mut self,
        graphs: impl Iterator<Item = &'s [VertexRef]> + Clone,
        node: &mut GspanNode,
    ) -> SearchResult {
        if self.levels.is_empty() {
            self.levels.push(PatternEmbeddings::default());
        }
        let PatternEmbeddings { host_graphs, list, .. } = &mut self.levels[0];
        let resources = &mut node.resources;
        host_graphs.clear();
        list.reset(1);

        for root_vertices in graphs.clone() {
            let VertexRef { graph_id, vertex } = root_vertices[0];

            let weight = node.index.weights[graph_id as usize];
            resources.try_push(host_graphs, HostGraph { weight, graph_id })?;
            list.push_root(vertex, resources)?;
        }

        for (host_index, root_vertices) in (0..).zip(graphs) {
            let start_offset = list.end_offset();
            for root_vertex in &root_vertices[1..] {
                list.push_root(root_vertex.vertex, resources)?;
            }
            list.link_batch(list.as_view().get_offset(host_index), start_offset, END_OF_LIST);
            resources.record_work(4 * root_vertices.len())?;
        }
        Ok(())
    }

    /// Initializes the list for the first `depth` edges of the pattern from `occurrences`, which
    /// belong to the edge at index `depth - 1`.
    pub fn enter_child(
        &mut self,
        depth: usize,
        occurrences: &[Occurrence],
        node: &mut GspanNode,
    ) -> SearchResult {
        if self.levels.len() == depth {
            self.levels.push(PatternEmbeddings::default());
        }
        let (ancestors, descendants) = self.levels.split_at_mut(depth);
        let parent = &ancestors[depth - 1];
        let level = &mut descendants[0];
        let dfs_edge = node.pattern.dfs_edges[depth - 1];
        let has_ordered_images = dfs_edge.is_forward()
            && node.pattern.vertices[dfs_edge.to as usize].twin_kind != TwinKind::NotTwin;
        level.last_edge = LastEdge { dfs_edge, has_ordered_images };

        let PatternEmbeddings { host_graphs, cursors, list, .. } = level;
        let resources = &mut node.resources;
        cursors.clear();
        resources.try_reserve(cursors, occurrences.len())?;
        cursors.extend_from_slice(occurrences);

        let parent_hosts = parent.host_graphs.as_slice();
        host_graphs.clear();
        resources.try_reserve(host_graphs, occurrences.len())?;
        if occurrences.len() == parent_hosts.len() {
            host_graphs.extend_from_slice(parent_hosts);
        } else {
            let get_host = |occurrence: &Occurrence| parent_hosts[occurrence.host_index as usize];
            host_graphs.extend(occurrences.iter().map(get_host));
        }

        list.reset(parent.list.vertex_count() + usize::from(dfs_edge.is_forward()));
        resources.record_work(occurrences.len())
    }

    /// Builds the first embedding in each host graph of the pattern at `depth`, unless they exist.
    /// Must precede any access to its embeddings. Most leaves of the search tree need none.
    #[inline]
    pub fn ensure_first_embeddings(&mut self, depth: usize, node: &mut GspanNode) -> SearchResult {
        match &mut self.levels[..=depth] {
            [.., parent, level] if level.list.end_offset() == 0 => {
                level.append_first_embeddings(parent, &mut node.resources)
            }
            _ => Ok(()),
        }
    }

    /// The weight of the host graph `host_index` of the pattern at `depth`.
    #[inline(always)]
    pub fn get_weight(&self, depth: usize, host_index: u32) -> u64 {
        self.levels[depth].host_graphs[host_index as usize].weight
    }

    /// Enumerates all embeddings in the first `host_count` host graphs.
    pub fn enumerate_all(
        &mut self,
        depth: usize,
        host_count: u32,
        node: &mut GspanNode,
    ) -> SearchResult {
        self.ensure_first_embeddings(depth, node)?;
        let levels = &mut self.levels[..=depth];
        let mut enumerator = EmbeddingEnumerator::new(node, &mut self.batch, EAGER_BATCH_SIZE);
        let mut view = levels[depth].view_embeddings();
        let mut embedding_count = 0;
        for host_index in 0..host_count {
            let mut offset = view.get_offset(host_index);
            while offset != END_OF_LIST {
                let tail = EmbeddingPosition { host_index, offset };
                embedding_count += 1;
                offset = view.get_next_offset(offset);
                if offset == NOT_ENUMERATED {
                    offset = enumerator.enumerate_next_batch(levels, tail)?;
                    view = levels[depth].view_embeddings();
                }
            }
        }
        // This includes the work of the caller's scan.
        node.resources.record_work(8 * embedding_count)
    }

    /// Calls `visit` with each embedding in `host_index` and its offset, until `visit` returns
    /// `Some`. Enumerates embeddings on demand.
    #[inline(always)]
    pub fn find_map<T>(
        &mut self,
        depth: usize,
        host_index: u32,
        node: &mut GspanNode,
        visit: impl FnMut(Embedding, u32) -> Option<T>,
    ) -> SearchResult<Option<T>> {
        let offset = self.levels[depth].view_embeddings().get_offset(host_index);
        self.find_map_from(depth, EmbeddingPosition { host_index, offset }, node, visit)
    }

    /// Like [`Self::find_map`], but skips the embeddings before `position`.
    #[inline(always)]
    pub fn find_map_from<T>(
        &mut self,
        depth: usize,
        mut position: EmbeddingPosition,
        node: &mut GspanNode,
        mut visit: impl FnMut(Embedding, u32) -> Option<T>,
    ) -> SearchResult<Option<T>> {
        while position.offset != END_OF_LIST {
            let view = self.levels[depth].view_embeddings();
            let mut work = 0;
            let sentinel = loop {
                let embedding = view.get_embedding(position.offset);
                work += 4;
                if let Some(result) = visit(embedding, position.offset) {
                    return node.resources.record_work(work).map(|()| Some(result));
                }
                match embedding.next_offset() {
                    sentinel @ NOT_ENUMERATED.. => break sentinel,
                    next_offset => position.offset = next_offset,
                }
            };
            node.resources.record_work(work)?;
            if sentinel == END_OF_LIST {
                break;
            }
            let mut enumerator = EmbeddingEnumerator::new(node, &mut self.batch, LAZY_BATCH_SIZE);
            position.offset =
                enumerator.enumerate_next_batch(&mut self.levels[..=depth], position)?;
        }
        Ok(None)
    }
}
