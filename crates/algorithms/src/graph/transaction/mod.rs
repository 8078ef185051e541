//! Graph-transaction support: the total weight of the graphs that contain a pattern. These are the
//! pattern's *host graphs*.
//!
//! One embedding proves that a graph contains an extension, but proving that it does not requires
//! all embeddings of the pattern in that graph. To minimize such failures, an extension is checked
//! only in the graphs where it also extended the parent, and is abandoned as soon as it cannot
//! reach the minimum count. Embeddings are enumerated on demand (`embedding_stack`), and bit masks
//! test whether an edge extends one (`embedding`).

mod closure_checker;
mod early_termination;
mod edge_collector;
mod embedding;
mod embedding_enumerator;
mod embedding_list;
mod embedding_stack;
mod extension_list;
mod extension_verifier;
mod host_mapping;
mod sharded_counter;

use closure_checker::SubgraphClosureChecker;
use early_termination::find_early_termination_edge;
use edge_collector::{EdgeCollector, ScanPosition};
use embedding_stack::{EmbeddingStack, Occurrence};
use extension_list::ExtensionList;
use extension_verifier::verify_extension;
use host_mapping::{HostMapping, SharedHosts};
pub use sharded_counter::ShardedCounter;

use super::child_bounds::{ChildBounds, assign_ids};
use super::dfs_code::DfsEdge;
use super::graph_index::VertexRef;
use super::gspan_node::GspanNode;
use super::support_counter::{Extension, SupportCounter};
use crate::primitives::FlatLists;
use crate::search::{MemoryReservation, SearchResult};

/// With at least this many host graphs, the full minimality check is cheaper than counting an
/// extension, and therefore runs first.
const FULL_CHECK_MIN_HOSTS: usize = if cfg!(test) { 3 } else { 128 };

/// Counts the host graphs of patterns on one thread.
#[derive(Default)]
pub struct TransactionCounter {
    embeddings: EmbeddingStack,
    /// The extensions at each depth of the search path.
    extensions: Vec<ExtensionList>,
    host_mapping: HostMapping,
    edge_collector: EdgeCollector,
    closure_checker: SubgraphClosureChecker,
}

/// The count that an extension must reach in the graphs of one counter.
#[derive(Clone, Copy)]
struct SupportBound {
    min_count: u64,
    /// The maximum count that the graphs of other shards can add.
    max_external_count: u64,
}

impl SupportBound {
    /// Whether `dfs_edge`, whose count is at most `count`, passes all checks that are cheaper than
    /// counting it in `host_count` graphs.
    #[inline(always)]
    fn should_count(
        self,
        node: &mut GspanNode,
        dfs_edge: DfsEdge,
        count: u64,
        host_count: usize,
    ) -> SearchResult<bool> {
        Ok(count >= self.min_count
            && node.can_extend_with(dfs_edge, count + self.max_external_count)
            && (host_count < FULL_CHECK_MIN_HOSTS || !node.is_pruned_by_full_check(dfs_edge)?))
    }
}

/// The host graphs of a node and of its extensions. The receiving thread recomputes the embeddings.
pub struct TransactionSnapshot {
    graph_ids: Vec<u32>,
    extensions: Vec<Extension<()>>,
    /// For each extension, the indices in `graph_ids` of its host graphs.
    host_indices: FlatLists,
    _reservation: MemoryReservation,
}

impl TransactionCounter {
    /// Clears the extension list at `depth` for a pattern with `count`.
    fn reset_extensions(&mut self, depth: usize, count: u64, parent_extension_index: usize) {
        if self.extensions.len() <= depth {
            self.extensions.resize_with(depth + 1, ExtensionList::default);
        }
        let extensions = &mut self.extensions[depth];
        extensions.len = 0;
        extensions.pattern_count = count;
        extensions.parent_extension_index = parent_extension_index;
    }

    /// Resets the counter to the single-vertex pattern of `node` and returns its count. `graphs`
    /// yields the vertices with the root label in each graph.
    fn enter_root_in_graphs<'s>(
        &mut self,
        graphs: impl Iterator<Item = &'s [VertexRef]> + Clone,
        node: &mut GspanNode,
    ) -> SearchResult<u64> {
        self.embeddings.enter_root(graphs, node)?;
        let count = self.embeddings.levels[0].host_graphs.iter().map(|host| host.weight).sum();
        self.reset_extensions(0, count, 0);
        Ok(count)
    }

    /// Computes the extensions of `node` that reach `bound`.
    #[inline(always)]
    fn find_extensions_with_bound(
        &mut self,
        bound: SupportBound,
        node: &mut GspanNode,
    ) -> SearchResult {
        let depth = node.depth();
        let mut child_bounds =
            self.get_applied_bounds(depth).map_or_else(ChildBounds::default, |bounds| *bounds);
        if let Some(vertex) = node.get_extensible_new_vertex()
            && !child_bounds.is_dead_end
        {
            child_bounds.is_dead_end = !self.discover_extensions(vertex, bound, node)?;
        }
        self.inherit_extensions(bound, &mut child_bounds, node)?;
        self.extensions[depth].retain_and_sort(|extension| extension.count > 0);
        assign_ids(self.extensions[depth].as_mut_slice());

        // An edge that is infrequent in one shard may be frequent in all graphs.
        if let Some(applied_bounds) = self.get_applied_bounds(depth)
            && bound.max_external_count == 0
        {
            *applied_bounds = child_bounds;
        }
        Ok(())
    }

    /// The bounds of the extension that produced the pattern at `depth`, unless that is the root.
    fn get_applied_bounds(&mut self, depth: usize) -> Option<&mut ChildBounds> {
        let [.., parent, child] = &mut self.extensions[..=depth] else { return None };
        Some(&mut parent.entries[child.parent_extension_index].bounds)
    }

    /// Finds the extensions that start at `from`, the vertex that the last edge discovered. Returns
    /// whether there may be one, for this pattern or a supergraph with the same rightmost path.
    fn discover_extensions(
        &mut self,
        from: u32,
        bound: SupportBound,
        node: &mut GspanNode,
    ) -> SearchResult<bool> {
        let depth = node.depth();
        let min_count = bound.min_count;
        let Self { embeddings, extensions, edge_collector, .. } = self;
        let extensions = &mut extensions[depth];
        let ScanPosition { host_index, remaining_weight } =
            edge_collector.collect_edges(embeddings, from, min_count, extensions, node)?;

        // In the remaining graphs, search only for the extensions that have been found.
        let hosts = host_index..embeddings.levels[depth].host_graphs.len() as u32;
        let mut may_have_extension = false;
        for extension in extensions.as_mut_slice() {
            let dfs_edge = extension.dfs_edge;
            extension.count += remaining_weight;
            if bound.should_count(node, dfs_edge, extension.count, hosts.len())? {
                verify_extension(embeddings, depth, extension, hosts.clone(), min_count, node)?;
                may_have_extension |= extension.count > 0;
            } else {
                let max_count = std::mem::take(&mut extension.count);
                may_have_extension |= max_count >= min_count && !node.is_always_pruned(dfs_edge);
            }
        }
        Ok(may_have_extension)
    }

    /// Counts the parent's extensions from `parent_extension_index` on as extensions of `node`, and
    /// excludes the infrequent ones in `child_bounds`.
    fn inherit_extensions(
        &mut self,
        bound: SupportBound,
        child_bounds: &mut ChildBounds,
        node: &mut GspanNode,
    ) -> SearchResult {
        let depth = node.depth();
        let min_count = bound.min_count;
        let Self { embeddings, extensions, host_mapping, .. } = self;
        let [.., parent, extensions] = &mut extensions[..=depth] else { return Ok(()) };
        let applied_extension = &parent.entries[extensions.parent_extension_index];
        host_mapping.invalidate();

        // A forward extension can be applied again, to another vertex.
        let is_backward = !applied_extension.dfs_edge.is_forward();
        let first_inherited = extensions.parent_extension_index + usize::from(is_backward);
        for inherited in &parent.as_slice()[first_inherited..] {
            let dfs_edge = node.pattern.renumber_edge(inherited.dfs_edge);
            if inherited.count < min_count
                || child_bounds.excludes(inherited.bounds)
                || node.is_pruned(dfs_edge)
            {
                continue;
            }

            // The weight of the graphs that contain both extensions bounds the count.
            let parent_hosts = &embeddings.levels[depth - 1].host_graphs;
            let resources = &mut node.resources;
            let SharedHosts { host_indices, mut count } = host_mapping.intersect_hosts(
                parent_hosts,
                applied_extension,
                inherited,
                resources,
            )?;
            if bound.should_count(node, dfs_edge, count, host_indices.len())? {
                let extension = extensions.add_extension(dfs_edge, &mut node.resources)?;
                extension.count = count;
                extension.bounds = inherited.bounds;
                let hosts = host_indices.iter().copied();
                verify_extension(embeddings, depth, extension, hosts, min_count, node)?;
                count = extension.count;
            }
            if count < min_count {
                child_bounds.exclude(inherited.bounds);
            }
        }
        Ok(())
    }

    /// Adds `candidate` to the extensions at `depth` and checks it with [`verify_extension`].
    /// `candidate.count` must be the total weight of `host_indices`.
    fn count_extension(
        &mut self,
        depth: usize,
        candidate: Extension<()>,
        host_indices: impl ExactSizeIterator<Item = u32>,
        min_count: u64,
        node: &mut GspanNode,
    ) -> SearchResult {
        let extension =
            self.extensions[depth].add_extension(candidate.dfs_edge, &mut node.resources)?;
        extension.count = candidate.count;
        extension.bounds = candidate.bounds;
        verify_extension(&mut self.embeddings, depth, extension, host_indices, min_count, node)
    }
}

/// The vertices with the root's label, as one slice for each graph.
fn group_root_vertices_by_graph<'a>(
    node: &GspanNode<'a>,
) -> impl Iterator<Item = &'a [VertexRef]> + Clone + use<'a> {
    node.index.vertices_by_label[node.root_index].chunk_by(|a, b| a.graph_id == b.graph_id)
}

impl SupportCounter for TransactionCounter {
    type Occurrences = Vec<Occurrence>;
    type NodeSnapshot = TransactionSnapshot;

    fn enter_root(&mut self, node: &mut GspanNode) -> SearchResult<u64> {
        self.enter_root_in_graphs(group_root_vertices_by_graph(node), node)
    }

    fn enter_child(&mut self, node: &mut GspanNode, extension_index: usize) -> SearchResult {
        let depth = node.depth();
        let Extension { count, ref occurrences, .. } =
            self.extensions[depth - 1].entries[extension_index];
        self.embeddings.enter_child(depth, occurrences, node)?;
        self.reset_extensions(depth, count, extension_index);
        Ok(())
    }

    fn find_extensions(&mut self, node: &mut GspanNode) -> SearchResult {
        let bound = SupportBound { min_count: node.min_count(), max_external_count: 0 };
        self.find_extensions_with_bound(bound, node)
    }

    fn extensions_mut(&mut self, depth: usize) -> &mut [Extension<Vec<Occurrence>>] {
        self.extensions[depth].as_mut_slice()
    }

    fn has_supergraph(&mut self, node: &mut GspanNode, min_count: u64) -> SearchResult<bool> {
        let count = self.extensions[node.depth()].pattern_count;
        self.closure_checker.has_frequent_edge(&mut self.embeddings, node, count, min_count)
    }

    fn is_never_closed(&mut self, node: &mut GspanNode) -> SearchResult<bool> {
        Ok(find_early_termination_edge(&mut self.embeddings, node)?.is_some())
    }

    fn iter_graph_ids(&self, depth: usize) -> impl Iterator<Item = u32> {
        self.embeddings.levels[depth].host_graphs.iter().map(|host| host.graph_id)
    }

    fn create_snapshot(&self, node: &GspanNode) -> SearchResult<TransactionSnapshot> {
        let graph_ids: Vec<u32> = self.iter_graph_ids(node.depth()).collect();
        let active_extensions = self.extensions[node.depth()].as_slice().iter();
        let host_indices: FlatLists = active_extensions
            .clone()
            .map(|extension| extension.occurrences.iter().map(|occurrence| occurrence.host_index))
            .collect();
        let extensions = active_extensions.map(Extension::without_occurrences).collect();
        let bytes = host_indices.memory_size() + size_of_val(graph_ids.as_slice());
        let _reservation = node.resources.emitter.search.query_context.try_reserve(bytes)?;
        Ok(TransactionSnapshot { graph_ids, extensions, host_indices, _reservation })
    }

    fn restore_snapshot(
        &mut self,
        node: &mut GspanNode,
        snapshot: &TransactionSnapshot,
    ) -> SearchResult {
        let mut required_ids = snapshot.graph_ids.iter().peekable();
        let is_required = move |root_vertices: &&[VertexRef]| {
            required_ids.next_if_eq(&&root_vertices[0].graph_id).is_some()
        };
        self.embeddings.enter_root(group_root_vertices_by_graph(node).filter(is_required), node)?;

        // Replay the edges of the code, in the host graphs of the complete pattern only.
        for depth in 0..node.depth() {
            self.reset_extensions(depth, 0, 0);
            let extension =
                Extension { dfs_edge: node.pattern.dfs_edges[depth], ..Extension::default() };
            self.count_extension(depth, extension, 0..snapshot.graph_ids.len() as u32, 0, node)?;
            let occurrences = &self.extensions[depth].entries[0].occurrences;
            self.embeddings.enter_child(depth + 1, occurrences, node)?;
        }

        let depth = node.depth();
        self.reset_extensions(depth, 0, 0);
        for (extension, hosts) in snapshot.extensions.iter().zip(snapshot.host_indices.iter()) {
            self.count_extension(depth, extension.clone(), hosts.iter().copied(), 0, node)?;
        }
        Ok(())
    }
}
